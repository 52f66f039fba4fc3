#!/usr/bin/env bash
# packages.sh <folder> <sysroot>: the .deb and the tarball there work without a CUDA toolkit, fmt or
# spdlog, both here and on the glibc 2.28 in <sysroot>.
# shellcheck source=tests/capi/common.sh
source "$(dirname "$0")/common.sh"

dpkg-deb --field "$1"/cbx_*.deb Depends | tee depends
grep -q libc6 depends || fail "the .deb names no dependencies"
if grep -E 'cuda|nvidia|fmt|spdlog|stdc' depends; then
  fail "the .deb depends on too much"
fi

dpkg-deb --extract "$1"/cbx_*.deb deb
tar -xf "$1"/cbx-*.tar.gz
for prefix in "$work/deb/usr" "$work"/cbx-*; do
  "$root/tests/capi/exports.sh" "$(find "$prefix" -name libcbx.so.1)"
  check_portable "$prefix"/bin/* "$prefix"/lib*/{libcbx.so.1,libcbx_preload.so}
  check_manual "$prefix/share/doc/cbx"
  "$prefix/bin/cbx-info" >info
  grep -q 'route kernel *works' info || fail "the kernel route is off: $(<info)"
  "$prefix/bin/cbx-bench" --copy 'up-pageable,down-pinned 256 64'
  "$prefix/bin/cbx-run" grep -q libcbx_preload.so /proc/self/maps
  for part in cbx.pc cbx_fortran/fpm.toml cbx_julia/Project.toml; do
    [[ -n $(find "$prefix" -path "*/$part") ]] || fail "the package lacks $part"
  done
  rm -rf consumer-build
  build_consumer -DCMAKE_PREFIX_PATH="$prefix"
done

# The sysroot has no libgcc_s, and the folder of the compiler's has a libstdc++ too.
cp "$2/../lib/libgcc_s.so.1" .
old_loader=("$2"/lib64/ld-2.28.so --inhibit-cache --library-path "$2/lib64:$work")
export LD_BIND_NOW=1
"${old_loader[@]}" "$prefix/bin/cbx-info" >info
"${old_loader[@]}" "$prefix/bin/cbx-run" --version
LD_PRELOAD=$(find "$prefix" -name libcbx_preload.so) \
  "${old_loader[@]}" "$prefix/bin/cbx-bench" --copy 'up-pageable,down-pinned 256 64'
