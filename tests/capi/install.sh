#!/usr/bin/env bash
# install.sh <build folder> <whether it has the tools>: an install works after it has been moved.
# shellcheck source=tests/capi/common.sh
source "$(dirname "$0")/common.sh"

"$CMAKE" --install "$1" --prefix "$work/first"
mv first moved
if grep -rlIF -e "$root" -e "$1" -e "$work" moved; then
  fail "these files name the checkout or the prefix"
fi
diff -r "$root/include/cbx" moved/include/cbx
check_manual moved/share/doc/cbx

build_consumer -DCMAKE_PREFIX_PATH="$work/moved"
grep -q "^cbx_DIR:PATH=$work/moved" consumer-build/CMakeCache.txt || fail "found another cbx"

PKG_CONFIG_LIBDIR=$(dirname "$(find "$work/moved" -name cbx.pc)")
export PKG_CONFIG_LIBDIR
libdir=$(pkg-config --variable=libdir cbx)
read -ra flags <<<"$(pkg-config --cflags --libs cbx) -Wl,-rpath,$libdir"
"$CC" -std=c99 consumer/linked.c "${flags[@]}" -o by_pkg_config
./by_pkg_config

awk '/^```/ && inside { exit } inside { print } /^```c$/ { inside = 1 }' "$root/README.md" >readme.c
[[ -s readme.c ]] || fail "README.md has no C example"
"$CC" -std=c99 -pedantic -Wall -Wextra -Werror readme.c "${flags[@]}" -o readme
./readme

if [[ $2 == ON ]]; then
  [[ $(moved/bin/cbx-info --version) == "$(pkg-config --modversion cbx)" ]] || fail "versions differ"
  moved/bin/cbx-run grep -q "moved/.*/libcbx_preload.so" /proc/self/maps
  mkdir copied
  cp moved/bin/cbx-bench "$libdir/libcbx.so.1" copied
  moved/bin/cbx-bench --copy 'up-pageable 256 64'
  rm -r moved
  copied/cbx-bench --copy 'up-pageable 256 64'
fi
