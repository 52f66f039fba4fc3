#!/usr/bin/env bash
# fetch_content.sh <toolkit>: a project fetches cbx from a git URL, and gets the library alone.
# shellcheck source=tests/capi/common.sh
source "$(dirname "$0")/common.sh"

# A repository of the working tree, so that uncommitted changes are tested too.
mkdir origin
cp -r "$root"/{CMakeLists.txt,include,src,capi} origin
git -C origin init -q -b main
git -C origin add .
git -C origin -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false \
  commit -qm "The working tree"

# Unoptimised and for one architecture, to be quick.
build_consumer -DFETCH_FROM="file://$work/origin" -DCUDAToolkit_ROOT="$1" -DCBX_ARCHITECTURES=80
grep -qx 'CMAKE_BUILD_TYPE:STRING=' consumer-build/CMakeCache.txt ||
  fail "cbx set its parent's build type"
