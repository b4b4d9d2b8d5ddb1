"""Draws the manual's figure of the groupings: one array, and the maximum of each of its groups.

Both the results and the shapes of the groups come from the GPU.

Usage: python examples/groupings.py [FOLDER]
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import NDArray
from PIL import Image

import gpureduce as gr

SOURCE = np.random.default_rng(3).permutation(24).reshape(4, 6).astype(np.float32)
LABELS = np.array([[0, 0, -1, 1, 1, 1], [0, 0, 0, -1, 1, 1], [0, -1, 2, 2, -1, 1], [2] * 5 + [0]])
GROUPINGS: dict[str, dict[str, Any]] = {
    "no grouping": {},
    "axis=1": {"axis": 1},
    "tile_size=(2, 2)": {"tile_size": (2, 2)},
    "segments=[0, 1, 4]": {"segments": [0, 1, 4]},
    "by=labels": {"by": LABELS},
    "by=gr.bins(source, 3)": {"by": gr.bins(SOURCE, 3)},
    "regions=[(0, 0, 4, 3),\n         (2, 1, 3, 3)]": {"regions": [(0, 0, 4, 3), (2, 1, 3, 3)]},
    "window=3\n(two of 24 shown)": {"window": 3},
}
SHOWN_WINDOWS = 0, 15
COLOURS = colormaps["tab10"]([0, 1, 2, 4, 3, 9], alpha=0.35)


def members(grouping: dict[str, Any]) -> NDArray[np.bool_]:
    """A mask of the source for each group. A lone 1 is the maximum of the groups that hold it."""
    lone_ones = np.eye(SOURCE.size, dtype=np.float32).reshape(-1, *SOURCE.shape)
    found = [np.ravel(gr.reduce(image, gr.ops.max, **grouping)) == 1 for image in lone_ones]
    return np.transpose(found).reshape(-1, *SOURCE.shape)


def draw_grid(axes: Axes, numbers: NDArray[Any], masks: NDArray[np.bool_], top: float) -> None:
    """Numbers in cells, which are tinted in one colour for each mask."""
    left = (SOURCE.shape[1] - numbers.shape[1]) / 2
    for (row, column), number in np.ndenumerate(numbers):
        x, y = left + column, top + row
        for colour in COLOURS[: len(masks)][masks[:, row, column]]:
            axes.add_patch(Rectangle((x, y), 1, 1, facecolor=colour))
        axes.add_patch(Rectangle((x, y), 1, 1, fill=False, edgecolor="0.6", linewidth=0.6))
        axes.text(x + 0.5, y + 0.54, f"{number:.0f}", ha="center", va="center")


def draw_panel(axes: Axes, title: str, grouping: dict[str, Any]) -> None:
    result, masks = np.asarray(gr.reduce(SOURCE, gr.ops.max, **grouping)), members(grouping)
    assert result.ravel().tolist() == [SOURCE[mask].max() for mask in masks]

    shown = list(SHOWN_WINDOWS if "window" in grouping else range(result.size))
    cells = np.atleast_2d(result)
    places = np.eye(result.size, dtype=bool).reshape(-1, *cells.shape)
    draw_grid(axes, SOURCE, masks[shown], 0)
    axes.text(3, 4.5, f"↓ max, shape {result.shape}", ha="center", va="center", color="0.3")
    draw_grid(axes, cells, places[shown], 5)
    axes.text(3, -0.25, title, ha="center", va="bottom", family="monospace", weight="bold")
    axes.set(xlim=(-0.4, 6.4), aspect="equal")
    axes.set_axis_off()


def main(folder: Path) -> None:
    figure, heights = Figure(figsize=(10, 6.9), dpi=100), (8.3, 10.6)
    panels = figure.subplots(2, 4, height_ratios=heights)
    figure.subplots_adjust(0, 0, 1, 1, 0, 0)
    for axes, (title, grouping) in zip(panels.flat, GROUPINGS.items(), strict=True):
        draw_panel(axes, title, grouping)
    for row, height, top in zip(panels, heights, (-1, -1.4), strict=True):
        for axes in row:
            axes.set_ylim(top + height, top)

    folder.mkdir(parents=True, exist_ok=True)
    figure.savefig(path := folder / "groupings.png")
    Image.open(path).convert("RGB").quantize(128).save(path, optimize=True)
    print(f"wrote {path}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "out"))
