#!/usr/bin/env bash
# install.sh <build folder> cmake|fpm|flang: the manual's programs run from an install that has
# moved. flang, which the project's own build does not use, runs the module's tests instead.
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
  ln -s "$work/moved/share/cbx_fortran" cbx
  printf '%s\n' 'name = "consumer"' '[dependencies]' 'cbx.path = "cbx"' >fpm.toml
  run=("$FPM" run --compiler "$FC" --c-compiler "$CC")
  CBX_LIBRARY=$library "${run[@]}" manual_1
  LD_LIBRARY_PATH=${library%/*} "${run[@]}" consumer
  exit
fi

cp "$root/tests/fortran/consumer/CMakeLists.txt" app
if [[ $2 == flang ]]; then
  rm app/manual_*
  mkdir app/suite
  cp "$root"/tests/fortran/*.f90 app/suite
fi
# Compiling is most of this test's time, hence no optimisation.
"$CMAKE" -S app -B built -G Ninja -DCMAKE_PREFIX_PATH="$work/moved" -DCMAKE_BUILD_TYPE=None
"$CMAKE" --build built -j "$(nproc)" --target all cbx_check_compiler
shopt -s nullglob
for program in built/first built/manual_*; do
  "$program"
done
built/cbx_check_compiler | tee verdicts
# Only a linked library comes before CBX_LIBRARY.
CBX_LIBRARY=$work/missing.so built/linked
if readelf -d built/first | grep libcbx; then
  fail "cbx::fortran links the library"
fi

[[ $2 == flang ]] || exit 0
if grep -E 'WRONG|refused' verdicts; then
  fail "the manual says that flang passes every form rightly"
fi
built/suite
built/suite ring

other_header=$("$GFORTRAN" -print-file-name=include/ISO_Fortran_binding.h)
"$CMAKE" built -DCBX_FORTRAN_BINDING_HEADER="$other_header"
"$CMAKE" --build built --target first
if built/first 2>said || ! grep -q "another compiler's descriptor" said; then
  fail "GCC's header was not refused: $(<said)"
fi
