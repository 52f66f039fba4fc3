#!/usr/bin/env bash
# wheels.sh <folder> <toolkit>: makes a wheel in that build folder around its library, and installs
# the package from it and from a git URL. Pip fetches its build tools, as it does for a user.
# shellcheck source=tests/capi/common.sh
source "$(dirname "$0")/common.sh"

pip() { python3 -m pip --quiet --disable-pip-version-check "$@"; }

# install_and_run <folder> <pip argument>...
install_and_run() {
  pip install --target "$@"
  cp "$root/docs/examples/python_numpy.py" "$1"
  python3 "$1/python_numpy.py"
  "$1/bin/cbx-run" grep -q "$1/cbx/libcbx_preload.so" /proc/self/maps
}

rm -f "$1"/cbx-*.whl
pip wheel --wheel-dir "$1" "$root/capi/python" \
  "--config-settings=cmake.define.CBX_PREBUILT=$1/lib/libcbx.so.1"
install_and_run from_wheel "$1"/cbx-*.whl

# Unoptimised and for one architecture, to save time.
commit_working_tree origin
install_and_run from_git "git+file://$work/origin#subdirectory=capi/python" \
  --config-settings=cmake.build-type=None \
  --config-settings=cmake.define.{CBX_ARCHITECTURES=80,CUDAToolkit_ROOT="$2"}
