#!/usr/bin/env python3
"""mirror.py <gfortran>: prints what the Fortran module believes of cbx.h, for check_header.py."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[2] / "capi/fortran/src"


def c_prototypes(compiler: str) -> str:
    files = [SOURCES / f"{name}.f90" for name in ("constants", "structs", "signatures")]
    with tempfile.TemporaryDirectory() as work:
        command: list[str | Path] = [compiler, "-fsyntax-only", "-fc-prototypes", *files]
        text = subprocess.check_output(command, cwd=work, text=True)
    text = re.sub(r" /\*.*?\*/", "", text)
    # Each file's output repeats the structs that it uses.
    structs = dict.fromkeys(re.findall(r"^typedef struct .*?^} \w+;", text, re.M | re.S))
    functions = re.findall(r"^\w.*\(.*\);$", text, re.M)
    return re.sub(r"\bc_(?=[a-z])", "cbx_", "\n".join([*structs, *functions]))


def main() -> None:
    print(c_prototypes(sys.argv[1]))
    constants = (SOURCES / "constants.f90").read_text()
    for name, value in re.findall(r"(CBX_\w+) = (-?\d+)", constants):
        print(f"constant {name} {value}")

    library = (SOURCES / "library.f90").read_text()
    bound = re.findall(r"symbol\('(\w+)'\), lib%\1\)", library)
    for signature, names in re.findall(r"procedure\((\w+)\), pointer, nopass :: (.*)", library):
        for name in names.split(", "):
            if name not in bound:
                sys.exit(f"lib%{name} is not bound to cbx_{name}")
            print(f"function cbx_{name} {signature}")


if __name__ == "__main__":
    main()
