#!/usr/bin/env python3
"""trim_growth.py BASELINE CURRENT: prints CURRENT, an abidw file, less its allowed growth.

A struct that starts with struct_size loses the fields past its size in the baseline. abidiff's own
rule for such growth would also hide every other change to that struct.
"""

import sys
from collections.abc import Iterator
from xml.etree import ElementTree


def growable_structs(corpus: ElementTree.Element) -> Iterator[ElementTree.Element]:
    for struct in corpus.iter("class-decl"):
        first = struct.find("data-member/var-decl")
        if first is not None and first.get("name") == "struct_size":
            yield struct


def main() -> None:
    baseline, current = (ElementTree.parse(path).getroot() for path in sys.argv[1:3])
    sizes = {old.get("name"): int(old.attrib["size-in-bits"]) for old in growable_structs(baseline)}
    for struct in growable_structs(current):
        size = int(struct.attrib["size-in-bits"])
        old_size = sizes.get(struct.get("name"), size)
        struct.set("size-in-bits", str(min(size, old_size)))
        for field in struct.findall("data-member"):
            if int(field.attrib["layout-offset-in-bits"]) >= old_size:
                struct.remove(field)
    # abidiff knows its format by these first characters, quotes included.
    print(ElementTree.tostring(current, encoding="unicode").replace('"', "'"))


if __name__ == "__main__":
    main()
