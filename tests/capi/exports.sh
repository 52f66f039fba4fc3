#!/usr/bin/env bash
# exports.sh <library>: it exports what the headers declare and no more, and needs only the C and
# C++ runtimes.
# shellcheck source=tests/capi/common.sh
source "$(dirname "$0")/common.sh"
library=$1

c_declarations | grep -oE '\bcbx_[a-z0-9_]+\(' | tr -d '(' | sort -u >declared
grep -qx cbx_copy_bytes_ex declared || fail "could not read the headers"

# Absolute symbols are the version nodes themselves.
nm -D --defined-only --with-symbol-versions "$library" | awk '$2 != "A" { print $3 }' >versioned
if grep -vE '^cbx_[a-z0-9_]+@@?CBX_[0-9]+\.[0-9]+$' versioned; then
  fail "these exports are not cbx_ names under a CBX_ version"
fi
sed 's/@.*//' versioned | sort -u >exported
diff declared exported || fail "the headers (<) and the library (>) differ"

readelf -d "$library" >dynamic
grep -qF 'Library soname: [libcbx.so.1]' dynamic || fail "the soname is not libcbx.so.1"
if grep NEEDED dynamic | grep -vE '\[(libc|libm|libdl|librt|libpthread|libgcc_s|libstdc\+\+|ld-linux.*)\.so'; then
  fail "the library needs more than the C and C++ runtimes"
fi
if grep -E 'RPATH|RUNPATH' dynamic; then
  fail "the library has a search path"
fi
if nm -DC --undefined-only "$library" | grep -E ' (cu[A-Z]|cuda|nvtx)|fmt::|spdlog::'; then
  fail "the library would take these from its host program"
fi
