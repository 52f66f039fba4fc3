#!/usr/bin/env python3
"""check_header.py <c++ compiler> <command>...: compares a binding with the C headers.

The command prints the binding's structs and function signatures as C, and these lines:

    constant <name> <value>
    function <name in the header> <name of its signature>

The binding must have every constant but the log's, and every struct whole.
"""

import re
import subprocess
import sys
from pathlib import Path

INCLUDE = Path(__file__).resolve().parents[2] / "include"

HEADERS = "".join(f'#include "{path}"\n' for path in sorted(INCLUDE.glob("cbx/*.h")))

# Fortran has no unsigned integers, and both languages pass some typed pointers as plain addresses.
COMPARISONS = """
#include <cstddef>
#include <type_traits>
template <class Ours, class Theirs> constexpr bool alike() {
  if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    using target = std::remove_pointer_t<Ours>;
    if constexpr (std::is_void_v<target>) return true;
    else if constexpr (std::is_void_v<std::remove_pointer_t<Theirs>>) return false;
    else return alike<target, std::remove_pointer_t<Theirs>>();
  } else {
    return sizeof(Ours) == sizeof(Theirs) && std::is_pointer_v<Ours> == std::is_pointer_v<Theirs> &&
           std::is_integral_v<Ours> == std::is_integral_v<Theirs>;
  }
}
template <class R, class... A, class S, class... B>
constexpr bool same_signature(R (*)(A...), S (*)(B...)) {
  if constexpr (sizeof...(A) != sizeof...(B)) return false;
  else return alike<R, S>() && (alike<A, B>() && ...);
}
"""


def struct_claims(declarations: str) -> list[tuple[str, str]]:
    claims = []
    for name, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", declarations, re.S):
        claims.append((f"sizeof(ours::{name}) == sizeof({name})", f"the size of {name}"))
        for field in re.findall(r"(\w+)(?:\[\d+\])?;", body):
            claim = (
                f"offsetof(ours::{name}, {field}) == offsetof({name}, {field}) && "
                f"alike<decltype(ours::{name}::{field}), decltype({name}::{field})>()"
            )
            claims.append((claim, f"{name}.{field}"))
    return claims


def main() -> None:
    compiler = [sys.argv[1], "-x", "c++", "-std=c++17", f"-I{INCLUDE}", "-"]
    mirror = subprocess.check_output(sys.argv[2:], text=True)
    constants = dict(re.findall(r"^constant (\w+) (\S+)$", mirror, re.M))
    functions = dict(re.findall(r"^function (\w+) (\w+)$", mirror, re.M))
    declarations = re.sub(r"^(constant|function) .*$", "", mirror, flags=re.M)

    header = subprocess.check_output([*compiler, "-E", "-P"], input=HEADERS, text=True)
    wanted = set(re.findall(r"\bCBX_(?!LOG_)\w+|(?<=typedef struct )cbx_\w+(?= \{)", header))
    missing = wanted - set(constants) - set(re.findall(r"typedef struct (\w+)", declarations))
    if missing or "cbx_copy_bytes_ex" not in functions:
        sys.exit(f"the binding lacks {sorted(missing) or 'its functions'}")

    claims = struct_claims(declarations)
    claims += [(f"{name} == {value}", name) for name, value in constants.items()]
    claims += [(f"same_signature(ours::{ours}, {name})", name) for name, ours in functions.items()]
    program = f"{HEADERS}{COMPARISONS}namespace ours {{\n{declarations}\n}}\n"
    program += "".join(f'static_assert({claim}, "{what} differs");\n' for claim, what in claims)
    if subprocess.run([*compiler, "-fsyntax-only"], input=program, text=True).returncode != 0:
        sys.exit("the binding and the headers differ")
    print(f"{len(claims)} sizes, fields, constants and signatures agree")


if __name__ == "__main__":
    main()
