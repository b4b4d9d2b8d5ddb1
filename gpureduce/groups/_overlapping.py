"""Ranges that overlap: checks `window` and `regions`, and lowers them."""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce._axes import Axes
from gpureduce._boxes import INDEX_RANGE, Shape
from gpureduce._checks import integer
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import Interpreted
from gpureduce.groups._kinds import Groups
from gpureduce.inputs._array import ArrayInput
from gpureduce.inputs._foreign import unmasked
from gpureduce.inputs._selection import SelectedInput
from gpureduce.ir._param import Capturable
from gpureduce.runtime._array import Array
from gpureduce.runtime._on_gpu import holds_gpu_values
from gpureduce.runtime._view import check_numbers

_BOXES = "(n, 4), with each (x, y, width, height), or (n, 2), with each (start, length)"


@attrs.frozen(eq=False)
class InWindows(Groups):
    """A range around each element.

    `sizes` and `before` have a number for every axis. Both leave out any part of the window that is
    too far away to reach an element.
    """

    # The axes that arg-indices count through.
    axes: Axes
    sizes: Shape
    # How many places of a window come before its element.
    before: Shape


@attrs.frozen(eq=False)
class InRegions(Groups):
    """A range for each row of `boxes`, which are on the host or on the GPU, and not yet clipped."""

    boxes: np.ndarray[Any, Any] | ArrayInput

    @property
    def are_rectangles(self) -> bool:
        """Whether the boxes cut the last two axes. Otherwise they cut the first axis."""
        return bool(self.boxes.shape[1] == 4)


def check_window(value: Any, name: str) -> int | Shape:
    if np.iterable(value) and not isinstance(value, str):
        return tuple(integer(1)(each, f"each size in {name}") for each in value)
    size: int = integer(1)(value, name)
    return size


def check_regions(value: Any, name: str) -> Any:
    if isinstance(value, Capturable):
        return Interpreted(value, value._captured())
    if isinstance(value, wgpu.GPUObjectBase) or holds_gpu_values(value):
        raise ArgumentTypeError(f"{name} must be a host array, a gr.Array or a work")
    try:
        boxes = np.array(unmasked(value, name))
    except ValueError as error:
        raise ArgumentError(f"{name} must have the shape {_BOXES}: {error}") from None
    if not boxes.size:
        # NumPy gives an empty list one axis, and floats.
        boxes = np.zeros((0, 2) if boxes.ndim == 1 else boxes.shape, np.int64)
    _check_boxes(boxes.shape, boxes.dtype)
    # A change in place would go unnoticed.
    boxes.flags.writeable = False
    return boxes


def _check_boxes(shape: Shape, dtype: np.dtype[Any]) -> None:
    if len(shape) != 2 or shape[1] not in (2, 4):
        advice = "; for one box, write regions=[box]" * (shape in ((2,), (4,)))
        raise ArgumentError(f"regions must have the shape {_BOXES}, not {shape}{advice}")
    if dtype.kind not in "iu":
        advice = "round them" if dtype.kind == "f" else f"give the shape {_BOXES}"
        raise ArgumentTypeError(f"regions must hold integers, not {dtype}; {advice}")


def windows_of(
    input: SelectedInput, window: int | Shape, axis: int | Shape | None, trailing: bool
) -> InWindows:
    shape, axes = input.shape, Axes.of(input.shape, axis)
    chosen = range(len(shape)) if axis is None else (axis,) if isinstance(axis, int) else axis
    given = (window,) * len(chosen) if isinstance(window, int) else window
    if len(given) != len(chosen):
        named = f"of the source's shape {shape}" if axis is None else f"in axis={axis}"
        raise ArgumentError(
            f"window={window} must have a size for each axis {named}, or be one number"
        )
    sizes, before = [1] * len(shape), [0] * len(shape)
    for number, size in zip(chosen, given, strict=True):
        reach, lead = max(shape[number] - 1, 0), size - 1 if trailing else size // 2
        before[number] = min(lead, reach)
        sizes[number] = before[number] + 1 + min(size - 1 - lead, reach)
    return InWindows(shape, axes, tuple(sizes), tuple(before))


def regions_of(input: SelectedInput, given: np.ndarray[Any, Any] | Array) -> InRegions:
    if isinstance(given, Array):
        view = given._as_meant()
        check_numbers(view)
        _check_boxes(view.shape, view.dtype)
        boxes = ArrayInput.of(view, input.device).as_words()
        regions = InRegions(boxes.shape[:1], boxes, filled=boxes.filled_rows())
    else:
        regions = InRegions(given.shape[:1], given)
    if regions.are_rectangles and len(input.shape) not in (2, 3):
        raise ArgumentError(
            f"regions of (x, y, width, height) need an image of two or three axes, not the shape "
            f"{input.shape}; reshape it, or give each (start, length)"
        )
    if not input.shape:
        raise ArgumentError("regions need a source that has an axis")
    if math.prod(input.shape) >= INDEX_RANGE:
        raise ArgumentError("regions need a source of fewer than 2³² elements; take a part of it")
    return regions
