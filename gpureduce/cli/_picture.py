"""Draws the histograms of `gpureduce stats --histogram`."""

from __future__ import annotations

import io
import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from gpureduce._errors import ArgumentError
from gpureduce.cli._measure import Measured
from gpureduce.cli._output import printable

MOST_PANELS = 200
_COLOURS = {
    "red": "#d62728",
    "green": "#2ca02c",
    "blue": "#1f77b4",
    "grey": "#444444",
    "alpha": "#999999",
    "cyan": "#17becf",
    "magenta": "#d43fb0",
    "yellow": "#d4b000",
    "black": "#000000",
}
# Beyond this many times the typical bin, a peak would flatten the others on a linear axis.
_STEEPEST_LINEAR = 30
_LONGEST_TITLE = 44
# matplotlib adds edges up, which overflows near the end of their type's range.
_LARGEST_DRAWN = 1e300


@attrs.frozen
class Panel:
    """The channels of an image, or one tensor."""

    file: Path
    rows: list[Measured]
    is_image: bool


def draw_histograms(panels: Sequence[Panel], suffix: str) -> bytes:
    if not panels:
        raise ArgumentError("not written, since there is nothing to draw")
    from matplotlib.figure import Figure

    columns = len(panels) if len(panels) <= 3 else math.ceil(math.sqrt(0.7 * len(panels)))
    rows = math.ceil(len(panels) / columns)
    width, height = (7, 4) if len(panels) == 1 else (4.2, 2.8)
    figure = Figure(figsize=(columns * width, rows * height))
    several_files = len({panel.file for panel in panels}) > 1
    for place, panel in enumerate(panels):
        # Margins in inches. Automatic layout takes many times as long as drawing does.
        row, column = divmod(place, columns)
        left, bottom = column + 0.8 / width, rows - 1 - row + 0.55 / height
        box = left / columns, bottom / rows, (1 - 1 / width) / columns, (1 - 1 / height) / rows
        _draw(figure.add_axes(box), panel, _title(panel, several_files))
    drawing = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(drawing, format=suffix[1:], dpi=110 if len(panels) <= 30 else 70)
    return drawing.getvalue()


def _title(panel: Panel, with_file: bool) -> str:
    title = panel.file.name if panel.is_image else panel.rows[0].name
    if with_file and not panel.is_image and title != panel.file.stem:
        title = f"{panel.file.name}: {title}"
    title = printable(title)
    return title if len(title) <= _LONGEST_TITLE else "…" + title[1 - _LONGEST_TITLE :]


def _draw(axes: Any, panel: Panel, title: str) -> None:
    axes.set_title(title, parse_math=False, fontsize=11)
    axes.spines[["top", "right"]].set_visible(False)
    drawn = [(row.name, *row.histogram) for row in panel.rows if row.histogram is not None]
    if not drawn:
        axes.text(0.5, 0.5, "no finite values", ha="center", transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
        return
    is_huge = max(float(np.abs(edges).max()) for _, _, edges in drawn) > _LARGEST_DRAWN
    for place, (name, counts, edges) in enumerate(drawn):
        colour = _COLOURS.get(name.split()[-1], f"C{place}") if panel.is_image else "C0"
        edges = edges.astype(np.float64) / (_LARGEST_DRAWN if is_huge else 1)
        axes.stairs(counts, edges, fill=True, color=colour, alpha=0.2)
        axes.stairs(counts, edges, color=colour, label=name)
    axes.ticklabel_format(axis="y", scilimits=(0, 5))
    filled = np.concatenate([counts[counts > 0] for _, counts, _ in drawn])
    if filled.max() > _STEEPEST_LINEAR * np.median(filled):
        axes.set_yscale("log")
        axes.set_ylim(bottom=0.5)
        axes.minorticks_off()
    axes.set(xlabel=f"value / {_LARGEST_DRAWN:g}" if is_huge else "value", ylabel="count")
    axes.locator_params(axis="x", nbins=6)
    if len(drawn) > 1:
        axes.legend(edgecolor="none", fontsize=9)
