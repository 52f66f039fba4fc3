#!/usr/bin/env bash
# fetch_content.sh <cmake option>...: a project fetches cbx from a git URL and builds it.
# shellcheck source=tests/capi/common.sh
source "$(dirname "$0")/common.sh"

commit_working_tree origin

fetching=(-DFETCH_FROM="file://$work/origin" -DFETCHCONTENT_BASE_DIR="$work/fetched"
  -DCBX_ARCHITECTURES=80 "$@")
"$CMAKE" -S "$root/tests/capi/consumer" -B first -G Ninja "${fetching[@]}"
grep -qx 'CMAKE_BUILD_TYPE:STRING=' first/CMakeCache.txt || fail "cbx set its parent's build type"

# Two levels below the sources, as the presets build, a compiler cache knows every file already.
mkdir fetched/cbx-src/build
cd fetched/cbx-src/build
CCACHE_BASEDIR=$work build_consumer "${fetching[@]}" -DCMAKE_BUILD_TYPE=Release \
  -DFETCHCONTENT_SOURCE_DIR_CBX="$work/fetched/cbx-src"
