#!/usr/bin/env python3
"""layers.py <src>: includes point down the list of folders, and form no circle."""

import graphlib
import re
import sys
from pathlib import Path


def problems(src: Path) -> list[str]:
    """One line for each include that points up, and for the first circle."""
    listed = re.search(r"foreach\(folder ([^)]+)\)", (src / "CMakeLists.txt").read_text())
    layers = listed.group(1).split() if listed else []
    includes = {
        path.relative_to(src).as_posix(): re.findall(r'^#include "(.+?)"', path.read_text(), re.M)
        for path in sorted(src.glob("*/**/*.[ch][pu]*"))
    }
    found = [] if includes else [f"{src} has no sources"]
    for name, included in includes.items():
        own = name.split("/")[0]
        if own not in layers:
            found.append(f"{name} is in a folder that src/CMakeLists.txt does not list")
            continue
        allowed = layers[: layers.index(own) + 1]
        # Rings move no chunks, so they stand on the back end alone.
        if own == "ring":
            allowed = ["core", "backend", "ring"]
        # The preload library reaches the engine through the public API alone.
        if own == "preload":
            allowed = ["core", "preload"]
        found += [
            f"{name} includes {other}, which is not below it"
            for other in included
            if other.split("/")[0] not in allowed
        ]
    try:
        graphlib.TopologicalSorter(includes).prepare()
    except graphlib.CycleError as circle:
        found.append("a circle: " + " <- ".join(circle.args[1]))
    return found


if __name__ == "__main__":
    sys.exit("\n".join(problems(Path(sys.argv[1]))) or None)
