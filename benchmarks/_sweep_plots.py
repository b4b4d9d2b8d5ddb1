"""A sweep's two pictures."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from PIL import Image

from benchmarks._sweep_results import DEFAULT, Case, Run, Times, size_text
from gpureduce.gpu._formats import texel_bytes

_DPI = 90
# The colours end at this multiple of the best time.
_SLOWEST_SHOWN = 2


def draw(run: Run, folder: Path) -> None:
    """Both show one format: r32float, whose bytes the peers read too, or else the first."""
    formats = [case.format for case in run.cases]
    format = "r32float" if "r32float" in formats else formats[0]
    cases = {case: times for case, times in run.cases.items() if case.format == format}
    title = f"{format} on {run.setup['adapter']}"
    _save(_heat_maps(cases, title), folder / "sweep_shapes.png")
    _save(_bandwidths(cases, title), folder / "sweep_bandwidth.png")


def _save(figure: Figure, path: Path) -> None:
    """With a palette, which more than halves the file."""
    figure.savefig(path, dpi=_DPI)
    with Image.open(path) as picture:
        small = picture.convert("RGB").quantize()
    small.save(path, optimize=True)


def _heat_maps(cases: dict[Case, Times], title: str) -> Figure:
    operators = list(dict.fromkeys(case.operator for case in cases))
    sizes = sorted({case.size for case in cases}, key=math.prod)
    inches = max(3.5 * len(sizes) + 1, 7), 2.6 * len(operators) + 0.8
    figure = Figure(figsize=inches, layout="constrained")
    panels = figure.subplots(len(operators), len(sizes), squeeze=False)
    for case, times in cases.items():
        panel = panels[operators.index(case.operator), sizes.index(case.size)]
        image = _heat_map(panel, times)
        heading = f"{case.operator}, {size_text(case.size)}: default {_short(times[DEFAULT])}"
        panel.set_title(heading, fontsize=10)
    bar = figure.colorbar(image, ax=panels, label="time ÷ best", extend="max", aspect=40)
    bar.set_ticks([1, 1.1, 1.25, 1.5, 2], labels=["1", "1.1", "1.25", "1.5", "2"])
    bar.minorticks_off()
    figure.suptitle(f"µs for each launch shape, {title}", wrap=True)
    figure.supxlabel("block_size")
    figure.supylabel("force_workgroup_size")
    return figure


def _heat_map(panel: Any, times: Times) -> Any:
    shapes = times.shapes
    workgroups, blocks = (sorted(set(sizes), key=math.prod) for sizes in zip(*shapes, strict=True))
    grid = np.array([[shapes.get((w, b), np.nan) for b in blocks] for w in workgroups])
    ratios = grid / times[times.best]
    image = panel.imshow(ratios, cmap="YlGnBu", norm=LogNorm(1, _SLOWEST_SHOWN), aspect="auto")
    for row, column in np.argwhere(np.isfinite(grid)):
        us = grid[row, column]
        colour = "white" if ratios[row, column] > 1.45 else "black"
        weight = "bold" if us == np.nanmin(grid) else "normal"
        panel.text(
            column, row, _short(us), ha="center", va="center", size=8, color=colour, weight=weight
        )
    panel.set_xticks(range(len(blocks)), map(size_text, blocks), fontsize=8)
    panel.set_yticks(range(len(workgroups)), map(size_text, workgroups), fontsize=8)
    return image


def _short(us: float) -> str:
    return f"{us:.1f}" if us < 100 else f"{us:,.0f}"


def _bandwidths(cases: dict[Case, Times], title: str) -> Figure:
    operators = list(dict.fromkeys(case.operator for case in cases))
    figure = Figure(figsize=(max(3.8 * len(operators), 7), 3.8), layout="constrained")
    panels = figure.subplots(1, len(operators), squeeze=False, sharey=True)[0]
    for panel, operator in zip(panels, operators, strict=True):
        sizes = {
            case: math.prod(case.size) * texel_bytes(case.format)
            for case in sorted(cases, key=lambda case: math.prod(case.size))
            if case.operator == operator
        }
        lines: dict[str, list[tuple[int, float]]] = {}
        for case, size in sizes.items():
            times = cases[case]
            ours = {"gpureduce, default": times[DEFAULT], "gpureduce, best": times[times.best]}
            for name, us in (ours | times.peers).items():
                lines.setdefault(name, []).append((size, size / us / 1e3))
        for (name, points), style in zip(lines.items(), ("o-", "x:", "s--"), strict=False):
            panel.plot(*zip(*points, strict=True), style, label=name)
        panel.set(title=operator, xscale="log")
        labels = [f"{size_text(case.size)}\n{size / 1e6:.3g} MB" for case, size in sizes.items()]
        panel.set_xticks(list(sizes.values()), labels, fontsize=8)
        panel.minorticks_off()
        panel.margins(x=0.1)
        panel.grid(alpha=0.3)
        panel.legend(fontsize=9, loc="lower right")
    panels[0].set_ylabel("GB/s")
    panels[0].set_ylim(bottom=0)
    figure.suptitle(f"Bandwidth against size, {title}", wrap=True)
    return figure
