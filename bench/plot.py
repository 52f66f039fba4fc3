#!/usr/bin/env python3
"""Draws bandwidth against chunk size for cbx, each peer and the limit.

cbx-bench --rows sweep --json sweep.json
bench/plot.py sweep.json bandwidth.png
"""

import argparse
import json
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

try:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
except ImportError:
    sys.exit("plot.py needs matplotlib: pip install matplotlib")

# For each contender, the GB/s at each chunk size.
Curves = dict[str, dict[int, float]]


class Style(NamedTuple):
    label: str
    colour: str
    marker: str = ""
    dashes: str = "-"
    width: float = 1.4


# Okabe and Ito's colours, which colour-blind readers can tell apart.
STYLES = {
    "cbx": Style("cbx", "#d55e00", "o", width=2.6),
    "limit": Style("one contiguous copy", "#000000", dashes="--"),
    "loop": Style("cudaMemcpyAsync loop", "#56b4e9", "s"),
    "batch": Style("cudaMemcpyBatchAsync", "#0072b2", "D"),
    "CUB": Style("CUB", "#009e73", "^"),
    "plain": Style("one block a chunk", "#cc79a7", "v"),
    "memcpy": Style("memcpy loop", "#56b4e9", "s"),
}

TITLES = {
    "up pageable": "pageable to device",
    "up pinned": "pinned to device",
    "down pageable": "device to pageable",
    "down pinned": "device to pinned",
}


def read_panels(rows: list[dict[str, Any]]) -> dict[str, Curves]:
    """Returns the sweep's curves for each direction, under the first settings that it ran with."""
    panels: dict[str, Curves] = defaultdict(lambda: defaultdict(dict))
    for row in rows:
        if row["family"] != "sweep":
            continue
        direction = re.sub(r" \d.*", "", row["name"])
        for timing in row["timings"]:
            if timing["name"] in STYLES:
                curve = panels[direction][timing["name"]]
                curve.setdefault(row["bytes"] // row["count"], row["bytes"] / timing["us"] / 1000)
    return dict(panels)


def size_label(size: int) -> str:
    for unit, scale in (("MiB", 1 << 20), ("KiB", 1 << 10)):
        if size % scale == 0:
            return f"{size // scale} {unit}"
    return f"{size} B"


def draw_panel(axes: Axes, direction: str, curves: Curves) -> None:
    for name, style in STYLES.items():
        if name in curves:
            sizes = sorted(curves[name])
            axes.plot(
                sizes,
                [curves[name][size] for size in sizes],
                label=style.label,
                color=style.colour,
                marker=style.marker,
                markersize=2 + style.width,
                linestyle=style.dashes,
                linewidth=style.width,
                zorder=style.width + 2,
            )
    axes.set(title=TITLES.get(direction, direction), xscale="log", yscale="log")
    axes.set(xlabel="chunk size", ylabel="GB/s")
    ticks = sorted(curves["cbx"])[::2]
    axes.set_xticks(ticks, [size_label(size) for size in ticks])
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.grid(color="0.9")
    axes.spines[["top", "right"]].set_visible(False)


def draw(results: dict[str, Any], panels: dict[str, Curves]) -> Figure:
    # Uploads above downloads; the legend takes the cell after the last panel.
    order = [*list(TITLES)[:2], "device to device", *list(TITLES)[2:]]
    directions = [direction for direction in order if direction in panels]
    columns = min(len(directions) + 1, 3)
    lines = len(directions) // columns + 1
    figure = Figure(figsize=(4 * columns, 3.3 * lines), layout="constrained")
    legend = {}
    for cell, direction in enumerate(directions, start=1):
        axes = figure.add_subplot(lines, columns, cell)
        draw_panel(axes, direction, panels[direction])
        legend.update({line.get_label(): line for line in axes.get_lines()})
    axes = figure.add_subplot(lines, columns, len(directions) + 1)
    axes.axis("off")
    most = max(row["count"] for row in results["rows"] if row["family"] == "sweep")
    title = (
        f"{results['device']}, driver {results['driver']}\nup to {most:,} scattered chunks a call"
    )
    axes.legend(handles=list(legend.values()), loc="center", frameon=False, title=title)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("results", type=Path, help="what cbx-bench --json wrote")
    parser.add_argument("picture", type=Path, help="a .png, .svg or .pdf file to write")
    arguments = parser.parse_args()
    try:
        results = json.loads(arguments.results.read_text(encoding="utf-8"))
        panels = read_panels(results["rows"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"cannot read {arguments.results} as cbx-bench's JSON: {error}")
    if not panels:
        sys.exit(f"{arguments.results} has no sweep: run cbx-bench --rows sweep --json FILE")
    try:
        draw(results, panels).savefig(arguments.picture, dpi=130)
    except (OSError, ValueError) as error:
        sys.exit(f"cannot write {arguments.picture}: {error}")


if __name__ == "__main__":
    main()
