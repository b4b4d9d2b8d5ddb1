"""Checks a work's grouping, and lowers it to keys or ranges."""

from __future__ import annotations

import math
from collections.abc import Sized
from typing import Any, NamedTuple

import attrs
import numpy as np
import wgpu

from gpureduce._axes import Axes
from gpureduce._boxes import INDEX_RANGE, Shape, row_major_steps
from gpureduce._checks import integer, integers
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import Interpreted
from gpureduce.groups._keys import flat_label
from gpureduce.groups._kinds import Along, Groups, InBoxes, InSegments, Keys
from gpureduce.groups._overlapping import regions_of, windows_of
from gpureduce.inputs._array import ArrayInput
from gpureduce.inputs._computed import PositionInput
from gpureduce.inputs._foreign import unmasked
from gpureduce.inputs._input import Input
from gpureduce.inputs._selection import SelectedInput
from gpureduce.inputs._side_inputs import (
    MOST_GROUPS,
    SideInput,
    below_length,
    check_integers,
    side_input,
)
from gpureduce.ir._param import Capturable
from gpureduce.runtime._array import Array
from gpureduce.runtime._length import Length
from gpureduce.runtime._on_gpu import holds_gpu_values
from gpureduce.runtime._view import check_numbers


class Grouping(NamedTuple):
    """The properties of a work that say how to group. The labels of `by` are part of the input."""

    axis: int | tuple[int, ...] | None = None
    keepdims: bool = False
    tile_size: Shape | None = None
    groups: Any = None
    segments: Any = None
    regions: Any = None
    window: int | Shape | None = None
    trailing: bool = False


def check_tile_size(value: Any, name: str) -> Shape:
    has_depth = isinstance(value, Sized) and len(value) == 3
    size: Shape = integers("x, y, z" if has_depth else "x, y", 1)(value, name)
    return size


def check_segments(value: Any, name: str) -> Any:
    if isinstance(value, Capturable):
        return Interpreted(value, value._captured())
    is_on_gpu = isinstance(value, wgpu.GPUObjectBase) or holds_gpu_values(value)
    offsets = None if is_on_gpu else unmasked(value, name).copy()
    if offsets is None or offsets.ndim > 1:
        raise ArgumentTypeError(
            f"{name} must be a number of equal runs, or offsets in a host array or a gr.Array of "
            "one axis"
        )
    if offsets.ndim == 0:
        return integer(1, MOST_GROUPS)(value, name)
    if not offsets.size:
        raise ArgumentError(f"{name} needs at least one offset; n + 1 offsets make n segments")
    check_integers(name, offsets.dtype)
    if (falls := np.flatnonzero(offsets[1:] < offsets[:-1])).size:
        at = falls[0]
        raise ArgumentError(
            f"the offsets in {name} must not descend, but {offsets[at]} at {at} is followed by "
            f"{offsets[at + 1]}"
        )
    return offsets


def check_labelled(groups: object, has_labels: bool) -> None:
    if groups is not None and not has_labels:
        raise ArgumentError(
            "groups counts the labels of by, which is not set; set both, or neither"
        )


def lower(input: SelectedInput, grouping: Grouping) -> tuple[SelectedInput, Groups]:
    """The input, with any side inputs that the grouping adds, and the groups."""
    axis, keepdims, tile_size, groups, segments, regions, window, trailing = grouping
    given = {"tile_size": tile_size, "by": input.has("label") or None, "segments": segments}
    given |= {"regions": regions, "window": window}
    chosen = [name for name, value in given.items() if value is not None]
    chosen += ["axis"] * ((tile_size is not None or regions is not None) and axis is not None)
    check_labelled(groups, input.has("label"))
    if len(chosen) > 1:
        raise ArgumentError(
            f"a work has one grouping at a time, not {' and '.join(chosen)}; set one to None. Only "
            "by, segments and window can have an axis too"
        )
    if keepdims and chosen:
        raise ArgumentError(f"keepdims is for axis alone, and has no meaning for {chosen[0]}")
    for name in "window", "regions", "segments", "axis":
        if getattr(grouping, name) is not None:
            _check_has_axes(input, name)
    if window is not None:
        return input, windows_of(input, window, axis, trailing)
    if trailing:
        raise ArgumentError("trailing places a window, which is not set; set both, or neither")
    if regions is not None:
        return input, regions_of(input, regions)
    if tile_size is not None:
        first = next(each for each in input.members if isinstance(each, Input))
        is_one_layer = first.signature.is_image and input.shape[:-2] == (1,)
        input = as_image(input, "tile_size")
        *outer, width = (1, *tile_size[::-1])[-len(input.shape) :]
        boxes = InBoxes.of(input.shape, (*outer, width * input.samples))
        # The tiles of a texture have no axis for a single layer. An array keeps all its axes.
        return input, attrs.evolve(boxes, shape=boxes.shape[is_one_layer:])
    if segments is not None:
        return input, _segments(input, segments, axis)
    if groups is not None:
        shape = groups if isinstance(groups, tuple) else (groups,)
        return (input, Keys(shape)) if axis is None else _keys_along(input, shape, axis)
    return input, Along.of(input.shape, axis, keepdims)


def _check_has_axes(input: SelectedInput, name: str) -> None:
    if input.is_ragged:
        raise ArgumentError(f"for {name}, the textures of a list must have one size")
    if input.samples > 1:
        raise ArgumentError(f"{name} cannot apply to a multisampled texture; resolve it first")


def as_image(input: SelectedInput, what: str) -> SelectedInput:
    if len(input.shape) not in (2, 3) or input.planes > 1:
        raise ArgumentError(
            f"{what} needs an image: two or three axes and up to four components, not the shape "
            f"{input.shape} with {input.numbers}; reshape it, or use segments"
        )
    if input.is_ragged or (input.signature.is_image and len(list(input.parts())) > 1):
        raise ArgumentTypeError(f"{what} takes one texture, not a list; make a work for each")
    return input if input.signature.is_image else input.choosing(as_image=True)


def line_number(axes: Axes) -> PositionInput:
    """For each element, the flat number of its place on the kept axes."""
    steps = row_major_steps(axes.kept(axes.shape))
    return PositionInput.of(axes.shape, axes.joined(steps, [0] * sum(axes.is_reduced)))


def index_along(axes: Axes) -> SideInput:
    """Makes indices count through the reduced axes."""
    if axes.line_length > INDEX_RANGE:
        raise ArgumentError("with groups, the reduced axes can have at most 2³² elements")
    return SideInput("index", (PositionInput.of(axes.shape, axes.index_steps),), "{0}")


def check_group_count(shape: Shape) -> Shape:
    if math.prod(shape) > MOST_GROUPS:
        raise ArgumentError(
            f"groups of the shape {shape} are more than the limit of 2²⁸; ask for fewer"
        )
    return shape


def _keys_along(
    input: SelectedInput, groups: Shape, axis: int | tuple[int, ...]
) -> tuple[SelectedInput, Keys]:
    """The keys for `by` with `axis`: each place on the kept axes has groups of its own."""
    axes = Axes.of(input.shape, axis)
    label = next(each for each in input.side_inputs if each.role == "label")
    shape = check_group_count((*axes.kept(input.shape), *groups))
    line = SideInput("label", (line_number(axes),), "{0}")
    keys = flat_label(input, (line, label), (min(axes.results, MOST_GROUPS), math.prod(groups)))
    return input.beside(keys, index_along(axes), without=("label",)), Keys(shape)


def _segments(input: SelectedInput, given: Any, axis: int | tuple[int, ...] | None) -> InSegments:
    if isinstance(axis, tuple):
        raise ArgumentError(f"segments cuts one axis, so axis must be one number, not {axis}")
    if not input.shape or (axis is None and input.signature.is_image):
        raise ArgumentError(
            "segments cuts the first axis of a buffer or an array; for a texture, give axis too"
        )
    cut = Axes.of(input.shape, axis or 0).is_reduced.index(True)
    length, offsets, filled = input.shape[cut], given, None
    if isinstance(given, int):
        count, offsets = given, input.filled if input.filled and cut == 0 else Length(length)
    elif isinstance(given, Array):
        array = _offsets_on_gpu(input.device, given)
        count = array.shape[0] - 1
        offsets = zero_past_count(side_input("segments", array), array, "0u")
        filled = given._filled_groups()
        if rows := array.filled_rows():
            # n + 1 offsets make n segments.
            filled = attrs.evolve(rows, most=count, skipped=rows.skipped + rows.step)
    elif given[0] < 0 or given[-1] > length:
        raise ArgumentError(
            f"the offsets in segments run from {given[0]} to {given[-1]}, outside the source's "
            f"{length} rows"
        )
    else:
        count, offsets = len(given) - 1, given.astype(np.int64)
    if axis is None or len(input.shape) == 1:
        return InSegments((count,), count, offsets, filled=filled)
    shape = check_group_count((*input.shape[:cut], count, *input.shape[cut + 1 :]))
    return InSegments(shape, count, offsets, cut, filled=filled)


def _offsets_on_gpu(device: wgpu.GPUDevice, array: Array) -> ArrayInput:
    view = array._as_meant()
    check_numbers(view)
    if len(view.shape) != 1 or not view.size:
        raise ArgumentError(f"segments needs one axis of offsets, not the shape {view.shape}")
    return ArrayInput.of(view, device)


def zero_past_count(numbers: SideInput, array: ArrayInput, zero: str) -> SideInput:
    """If `array` is the result of a `Select`, this makes each range past its count empty."""
    if not (bound := array.filled()):
        return numbers
    is_filled = below_length(array.device, array.shape, *bound)
    return SideInput.joined("offset", f"select({zero}, {{0}}, {{1}})", numbers, is_filled)
