#!/usr/bin/env bash
# fetch_content.sh <cmake option>...: a project fetches cbx from a git URL and builds it.
# shellcheck source=tests/capi/common.sh
source "$(dirname "$0")/common.sh"

commit_working_tree origin

build_consumer -DFETCH_FROM="file://$work/origin" -DCBX_ARCHITECTURES=80 "$@"
grep -qx 'CMAKE_BUILD_TYPE:STRING=' consumer-build/CMakeCache.txt ||
  fail "cbx set its parent's build type"
