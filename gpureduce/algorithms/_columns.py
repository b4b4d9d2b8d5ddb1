"""Writes an input out as plain arrays, for algorithms that need random access, such as the sort.

A *column* is a flat array with one item for each element: its value, index, weight or key. The
kernel is kernels/columns.wesl.
"""

from __future__ import annotations

import math
from typing import Literal

import wgpu

from gpureduce.algorithms._tiling import MOST_CHUNK_BYTES, Tiling, count_of, threads_of, tiles_of
from gpureduce.algorithms._values import write_values
from gpureduce.gpu._code import ShaderParts, flags
from gpureduce.gpu._device import binding_alignment, binding_limit
from gpureduce.gpu._dispatch import Slice
from gpureduce.inputs._array import ArrayInput
from gpureduce.inputs._selection import Choices, SelectedInput, select
from gpureduce.inputs._side_inputs import SideInput, side_input
from gpureduce.ops._elements import DTYPES, widened
from gpureduce.policy._table import Policy
from gpureduce.runtime._proxies import Scratch
from gpureduce.runtime._recording import Recording, split_grid
from gpureduce.runtime._view import View

ColumnKind = Literal["values", "indices", "weights", "nonnegative weights", "keys", "labels"]

_ITEM_CODES: dict[ColumnKind, ShaderParts] = {
    "indices": flags("INDICES"),
    "weights": ShaderParts(),
    "nonnegative weights": flags("NONNEGATIVE"),
    "keys": flags("KEYS"),
    "labels": flags("LABELS"),
}


def element_tiling(device: wgpu.GPUDevice, policy: Policy, is_image: bool) -> Tiling:
    """A tiling that gives each thread four elements."""
    shape = policy.shape("elements")
    threads, width = threads_of(device, shape), shape.workgroup[0]
    return Tiling.of(threads, (2 * width, 2 * threads // width), 1, is_image=is_image)


def write_column(
    recording: Recording, input: SelectedInput, item: ColumnKind, groups: int = 1
) -> View:
    """A flat array with an item for each channel of each element.

    A "keys" item is `group * channels + channel`, and an element that is left out or in no group
    gets `groups * channels`. "labels" has one item for each element: the number of its group.
    """
    if item == "values" and (stored := as_stored(input)):
        return stored
    device, planes = recording.device, 1 if item == "labels" else input.planes
    dtype = DTYPES["f64" if item in ("weights", "nonnegative weights") else "u32"]
    dtype = widened(input.signature.element) if item == "values" else dtype
    items = 1 if item == "labels" else input.numbers
    size, alignment = items * dtype.itemsize, binding_alignment(device)
    column = View.of(Scratch(max(count_of(input) * size, 4)), dtype, (count_of(input) * items,))
    recording.rereads = True
    if item == "values":
        write_values(recording, input, column)
        return column
    tiling = element_tiling(device, recording.policy, input.signature.is_image)
    most = (min(binding_limit(device), MOST_CHUNK_BYTES) - alignment) // size
    for first_number, part in (item != "labels" and input.slices()) or [(0, input)]:
        code = part.signature.code | _ITEM_CODES[item] | flags("INTERLEAVED")
        kernels = tiling.kernels("columns.wesl", code)
        job = {"planes": planes, "groups": groups, "numbers": items, "first_number": first_number}
        for chunk in tiles_of(part, tiling, most) if column.size else []:
            start = chunk.first * size // alignment * alignment
            bound = Slice(column.buffer, start, (chunk.first + chunk.length) * size - start)
            placed = {**job, "origin": -start // dtype.itemsize % (1 << 32)}
            across, down, deep = chunk.grid
            for first, grid in split_grid(
                device, (across, down if input.signature.is_image else planes, deep)
            ):
                own = {"column_words": bound, "column_job": {**placed, "first_tile": first}}
                recording.dispatch(kernels.for_chunk(chunk), chunk.resources | own, grid)
    return column


def as_stored(input: SelectedInput) -> View | None:
    """A flat view of the source, if the source can serve as its own column of values."""
    array = input.members[0]
    is_plain = len(input.members) == 1 and input.signature.is_stored and input.numbers == 1
    if not is_plain or not isinstance(array, ArrayInput) or array.signature.element.itemsize < 4:
        return None
    view = array.view
    is_row_major = view.strides == View.of(None, view.dtype, view.shape).strides
    fits = view.size > 0 and view.buffer.size <= binding_limit(input.device) and view.offset == 0
    return view.reshaped((-1,)) if is_row_major and fits else None


def materialised(recording: Recording, input: SelectedInput, groups: int) -> SelectedInput:
    """A copy of the input in plain arrays, with the same weights, labels and indices."""
    device = recording.device
    shape = (count_of(input),) if input.is_ragged else input.shape

    def array(item: ColumnKind, groups: int = 1, source: SelectedInput = input) -> ArrayInput:
        column = write_column(recording, source, item, groups)
        has_components = column.size > math.prod(shape) or (not column.size and input.numbers > 1)
        wanted = (*shape, input.numbers) if has_components else shape
        return ArrayInput.of(column.reshaped(wanted), device, has_components=has_components)

    side_inputs = []
    if input.is_filtered:
        keys = array("keys", 1, input.beside(without=("label",)))
        side_inputs.append(SideInput("test", (keys,), f"{{0}} < {input.numbers}u"))
    if input.has("weight"):
        side_inputs.append(side_input("weights", array("weights")))
    if input.has("label"):
        side_inputs.append(SideInput("label", (array("labels", groups),), "{0}"))
    if input.has("index"):
        side_inputs.append(SideInput("index", (array("indices"),), "{0}"))
    return select(device, [array("values")], Choices(), tuple(side_inputs))
