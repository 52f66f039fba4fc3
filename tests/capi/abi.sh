#!/usr/bin/env bash
# abi.sh check|baseline <library with debug information>
#
# Compares the ABI with the one in baseline/, or replaces that. New functions, new constants and
# fields at the end of a struct that starts with struct_size are no break.
# shellcheck source=tests/capi/common.sh
source "$(dirname "$0")/common.sh"
baseline=$root/tests/capi/baseline

abidw --exported-interfaces-only --headers-dir "$root/include/cbx" --drop-private-types \
  --drop-undefined-syms --no-show-locs --no-corpus-path --no-comp-dir-path --short-locs \
  --no-elf-needed --no-architecture --type-id-style hash "$2" >libcbx.abi
grep -q "<class-decl name='cbx_options'" libcbx.abi || fail "$2 has no debug information"

# No function's type names the constants, so abidiff does not see them.
{
  c_declarations
  echo 'int printf(const char*, ...); int main(void) {'
  c_declarations | grep -oE '\bCBX_[A-Z0-9_]+\b' | LC_ALL=C sort -u |
    sed 's/.*/printf("& %lld\\n", (long long)&);/'
  echo '}'
} | "$CC" -x c - -o print_constants
./print_constants >constants.txt

if [[ $1 == baseline ]]; then
  mkdir -p "$baseline"
  cp libcbx.abi constants.txt "$baseline"
  exit
fi

if grep -vxFf constants.txt "$baseline/constants.txt"; then
  fail "these constants have changed or gone"
fi
"$root/tests/capi/trim_growth.py" "$baseline/libcbx.abi" libcbx.abi >trimmed.abi
abidiff --no-default-suppression --no-added-syms "$baseline/libcbx.abi" trimmed.abi ||
  fail "the ABI breaks the baseline's"
echo "The ABI keeps all of the baseline's."
