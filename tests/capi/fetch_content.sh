#!/usr/bin/env bash
# fetch_content.sh <cmake option>...: a project fetches cbx from a git URL and builds it.
# shellcheck source=tests/capi/common.sh
source "$(dirname "$0")/common.sh"

# A repository of the working tree, so that uncommitted changes are tested too.
mkdir origin
cp -r "$root"/{CMakeLists.txt,include,src,capi} origin
git -C origin init -q -b main
git -C origin add .
git -C origin -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false \
  commit -qm "The working tree"

fetching=(-DFETCH_FROM="file://$work/origin" -DFETCHCONTENT_BASE_DIR="$work/fetched"
  -DCBX_ARCHITECTURES=80 "$@")
"$CMAKE" -S "$root/tests/capi/consumer" -B first -G Ninja "${fetching[@]}"
grep -qx 'CMAKE_BUILD_TYPE:STRING=' first/CMakeCache.txt || fail "cbx set its parent's build type"

# Two levels below the sources, as the presets build, a compiler cache knows every file already.
mkdir fetched/cbx-src/build
cd fetched/cbx-src/build
CCACHE_BASEDIR=$work build_consumer "${fetching[@]}" -DCMAKE_BUILD_TYPE=Release \
  -DFETCHCONTENT_SOURCE_DIR_CBX="$work/fetched/cbx-src"
