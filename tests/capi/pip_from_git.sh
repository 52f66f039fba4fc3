#!/usr/bin/env bash
# pip_from_git.sh <toolkit>: pip builds the package from a git URL. It fetches its build tools, as it
# does for a user.
# shellcheck source=tests/capi/common.sh
source "$(dirname "$0")/common.sh"

# Unoptimised and for one architecture, to save time.
commit_working_tree origin
pip_install_and_run from_git "git+file://$work/origin#subdirectory=capi/python" \
  --config-settings=cmake.build-type=None \
  --config-settings=cmake.define.{CBX_ARCHITECTURES=80,CUDAToolkit_ROOT="$1"}
