#!/usr/bin/env bash
# install.sh <build folder> cmake|fpm: the manual's programs run from an install that has moved.
# shellcheck source=tests/capi/common.sh
source "$(dirname "$0")/../capi/common.sh"
unset CBX_LIBRARY

for component in cbx_runtime cbx_development; do
  "$CMAKE" --install "$1" --prefix "$work/first" --component "$component" >/dev/null
done
mv first moved
library=$(find "$work/moved" -name libcbx.so.1)

mkdir app
cp "$root/docs/examples/first.f90" app
awk '/^```/ { file = "" } file { print >file } /^```fortran$/ { file = "app/manual_" ++n ".f90" }' \
  "$root/docs/fortran.md"
[[ -s app/manual_1.f90 ]] || fail "docs/fortran.md has no example"

if [[ $2 == fpm ]]; then
  mv app/first.f90 app/main.f90
  printf '%s\n' 'name = "consumer"' '[dependencies]' 'cbx.path = "moved/share/cbx_fortran"' \
    >fpm.toml
  run=("$FPM" run --compiler "$FC" --c-compiler "$CC")
  CBX_LIBRARY=$library "${run[@]}" manual_1
  LD_LIBRARY_PATH=${library%/*} "${run[@]}" consumer
  exit
fi

cp "$root/tests/fortran/consumer/CMakeLists.txt" app
"$CMAKE" -S app -B built -G Ninja -DCMAKE_PREFIX_PATH="$work/moved"
"$CMAKE" --build built -j "$(nproc)"
for program in built/first built/manual_*; do
  "$program"
done
# Only a linked library comes before CBX_LIBRARY.
CBX_LIBRARY=$work/missing.so built/linked
if readelf -d built/first | grep libcbx; then
  fail "cbx::fortran links the library"
fi
