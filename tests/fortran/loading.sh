#!/usr/bin/env bash
# loading.sh <command>...: a program that loads cbx says what is wrong with a library it cannot use.
# shellcheck source=tests/capi/common.sh
source "$(dirname "$0")/../capi/common.sh"
program=("$@")

# refuses <library> <words>...
refuses() {
  local words
  if CBX_LIBRARY=$work/$1 "${program[@]}" >said 2>&1; then
    fail "it ran with $1"
  fi
  for words in "$work/$1" "${@:2}" "set CBX_LIBRARY"; do
    grep -qF "$words" said || fail "no \"$words\" in: $(<said)"
  done
}

for version in 900 10000; do
  echo "unsigned cbx_version(void) { return $version; }" | "$CC" -x c -shared - -o "$version.so"
done
refuses missing.so "No such file"
refuses 900.so "is cbx 0.9.0" "needs 1.x"
refuses 10000.so "is too old" "it has no cbx_"
