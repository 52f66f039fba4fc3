#!/usr/bin/env bash
# Each C header stands alone as strict C99 and as C++, has no padding, and keeps the ABI's rules.
# shellcheck source=tests/capi/common.sh
source "$(dirname "$0")/common.sh"

strict=(-fsyntax-only -pedantic -Wall -Wextra -Wpadded -Wundef -Werror -I"$root/include")
for header in "$root"/include/cbx/*.h; do
  printf '#include "%s"\n' "$header" "$header" >twice.c
  "$CC" -std=c99 -Wstrict-prototypes "${strict[@]}" twice.c
  "$CXX" -std=c++11 -x c++ "${strict[@]}" twice.c
  if grep -E '^ *# *include' "$header" | grep -vE '<std(def|int)\.h>|[<"](cbx/)?[a-z_]+\.h"|<cbx/'; then
    fail "$header includes more than the C library's types"
  fi
  # What other languages cannot bind.
  if "$CC" -x c -fpreprocessed -E -P "$header" 2>/dev/null |
    grep -E '\b(union|inline|long|short|unsigned|int|bool)\b|\.\.\.|: *[0-9]+ *;'; then
    fail "$header has a union, an inline function, varargs, a bit-field or a type of no fixed width"
  fi
done
