#!/usr/bin/env python3
"""Draws cbx-bench's results: bandwidth against chunk size, or what copies cost the compute.

cbx-bench --rows sweep busy --json results.json
bench/plot.py results.json bandwidth.png
bench/plot.py --busy results.json busy.png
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
    from matplotlib.ticker import FixedLocator
except ImportError:
    sys.exit("plot.py needs matplotlib: pip install matplotlib")

# For each contender, the GB/s at each chunk size.
Curves = dict[str, dict[int, float]]
# For each contender, the GB/s and the compute's slowdown in each workload.
Points = dict[str, list[tuple[float, float]]]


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
    "server": Style("two blocks of 1,024 threads", "#e69f00", "P"),
    "other cbx": Style("another build of cbx", "#999999", "o"),
    "memcpy": Style("memcpy loop", "#56b4e9", "s"),
}

TITLES = {
    "up pageable": "pageable to device",
    "up pinned": "pinned to device",
    "down pageable": "device to pageable",
    "down pinned": "device to pinned",
}

LOOPS = {"m=4096": "bound by arithmetic", "m=32": "bound by memory"}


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


def read_busy_panels(rows: list[dict[str, Any]]) -> dict[tuple[str, str], Points]:
    """Returns the points for each loop and direction, under the first settings that ran."""
    panels: dict[tuple[str, str], Points] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        direction = next((name for name in TITLES if name in row["name"]), None)
        if direction is None or row["settings"] != rows[0]["settings"]:
            continue
        for timing in row["timings"]:
            if timing["slowdown"] is not None:
                name = "other cbx" if timing["name"].startswith("other ") else timing["name"]
                points = panels[timing["beside"], direction]["cbx" if timing["ours"] else name]
                points.append((row["bytes"] / timing["us"] / 1000, timing["slowdown"]))
    return dict(panels)


def draw_busy_panel(axes: Axes, points: Points) -> None:
    for name, style in STYLES.items():
        if name in points:
            speeds, slowdowns = zip(*points[name], strict=True)
            axes.plot(
                speeds,
                slowdowns,
                label=style.label,
                color=style.colour,
                marker=style.marker or "*",
                linestyle="",
                alpha=0.85,
                zorder=style.width + 2,
            )
    # Linear near zero, where the good points lie, and logarithmic above.
    axes.set_yscale("symlog", linthresh=10)
    axes.yaxis.set_major_locator(FixedLocator([-10, 0, 5, 10, 20, 50, 100, 200, 500, 1000]))
    axes.yaxis.set_major_formatter("{x:g}%")
    axes.minorticks_off()
    axes.grid(color="0.9")
    axes.spines[["top", "right"]].set_visible(False)


def draw_busy(results: dict[str, Any], panels: dict[tuple[str, str], Points]) -> Figure:
    directions = [name for name in TITLES if any(name == way for _, way in panels)]
    figure = Figure(figsize=(max(3.2 * len(directions), 8), 6.8), layout="constrained")
    grid = figure.subplots(len(LOOPS), len(directions), sharex=True, sharey=True, squeeze=False)
    legend = {}
    for line, (loop, bound) in zip(grid, LOOPS.items(), strict=True):
        line[0].set_ylabel(f"slowdown of compute\n{bound} ({loop})")
        for axes, direction in zip(line, directions, strict=True):
            draw_busy_panel(axes, panels.get((loop, direction), {}))
            legend.update({drawn.get_label(): drawn for drawn in axes.get_lines()})
    for top, bottom, direction in zip(grid[0], grid[-1], directions, strict=True):
        top.set_title(TITLES[direction])
        bottom.set(xlabel="GB/s of the copy", xlim=(0, None))
    title = f"{results['device']}. A point is one workload; lower right is better."
    figure.legend(
        handles=list(legend.values()),
        loc="outside lower center",
        ncols=len(legend) if len(directions) > 3 else 3,
        frameon=False,
        title=title,
    )
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("results", type=Path, help="what cbx-bench --json wrote")
    parser.add_argument("picture", type=Path, help="a .png, .svg or .pdf file to write")
    parser.add_argument(
        "--busy", action="store_true", help="draw copy speed against the compute's slowdown"
    )
    arguments = parser.parse_args()
    try:
        results = json.loads(arguments.results.read_text(encoding="utf-8"))
        panels = read_panels(results["rows"])
        busy_panels = read_busy_panels(results["rows"]) if arguments.busy else {}
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"cannot read {arguments.results} as cbx-bench's JSON: {error}")
    if not (busy_panels if arguments.busy else panels):
        family = "busy" if arguments.busy else "sweep"
        sys.exit(f"{arguments.results} has nothing to draw: run cbx-bench --rows {family} --json")
    try:
        figure = draw_busy(results, busy_panels) if arguments.busy else draw(results, panels)
        figure.savefig(arguments.picture, dpi=130)
    except (OSError, ValueError) as error:
        sys.exit(f"cannot write {arguments.picture}: {error}")


if __name__ == "__main__":
    main()
