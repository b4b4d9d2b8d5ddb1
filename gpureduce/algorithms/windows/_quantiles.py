"""Median and rank filters. See kernels/windows/padded.wesl."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from gpureduce._boxes import Shape, ceil_power_of_two, floor_power_of_two, row_major_steps
from gpureduce._errors import ArgumentError
from gpureduce.algorithms._columns import element_tiling
from gpureduce.algorithms._radix_keys import KeyEncoding, encoding_of
from gpureduce.algorithms._tiling import tiles_of, whole_chunk
from gpureduce.algorithms.windows._network import network_code
from gpureduce.gpu._code import ShaderParts, flags
from gpureduce.groups._overlapping import InWindows
from gpureduce.inputs._computed import PositionInput
from gpureduce.inputs._selection import SelectedInput
from gpureduce.inputs._side_inputs import SideInput
from gpureduce.ops._elements import value_code, widened
from gpureduce.runtime._length import Length
from gpureduce.runtime._proxies import ConstantBuffer, Persistent
from gpureduce.runtime._recording import (
    ITEM_CODE,
    Kernel,
    Recording,
    check_bindable,
    split_grid,
)

_MOST_ELEMENTS = 4096
# The sizes of the sorting networks. A window takes the smallest that holds it.
_NETWORKS = 9, 25, 49
# The size of `Ranks` in kernels/quantiles/ranks.wesl.
_RANKS_BYTES = 16
# The elements in all windows of one dispatch. A driver may reset a GPU that takes seconds over one.
_MOST_AT_ONCE = 1 << 30


def window_quantiles(
    recording: Recording,
    input: SelectedInput,
    windows: InWindows,
    code: ShaderParts,
    resources: dict[str, Any],
) -> None:
    """`code` and `resources` are those of quantiles/ranks.wesl and result.wesl."""
    if (size := math.prod(windows.sizes)) > _MOST_ELEMENTS:
        raise ArgumentError(
            f"a window of {windows.sizes} has {size:,} elements, but Quantiles take at most "
            f"{_MOST_ELEMENTS:,}; use a smaller window"
        )
    results, count = resources["result_job"]["channels"], resources["result_job"]["quantiles"]
    if not results:
        return
    value, encoding = widened(input.signature.element), encoding_of(input.signature).reversible
    is_weighted, has_presence = input.has("weight"), value.kind != "f" and encoding.bits >= 32
    manner = encoding.code | flags(WEIGHTED=is_weighted, PRESENCE=has_presence)
    padded = tuple(n + k - 1 for n, k in zip(input.shape, windows.sizes, strict=True))
    resources = resources | _stage(recording, input, windows, padded, manner, encoding)

    steps = row_major_steps((*padded, input.numbers))
    corners = PositionInput.of((*input.shape, input.numbers), steps)
    resources |= corners.place(whole_chunk(corners)).named("source")
    offsets = np.dot(steps[:-1], np.indices(windows.sizes).reshape(len(padded), size))
    offsets = np.pad(offsets, (0, -size % 4)).astype(np.uint32)
    code |= manner | value_code(value, recording.device) | corners.signature.code | flags("NESTED")

    def kernel_for(size: int) -> Kernel:
        shared = code | ITEM_CODE | Length(0).code()
        if size > _NETWORKS[-1] or is_weighted:
            return Kernel("windows/bisect.wesl", shared)
        return Kernel(
            "windows/network.wesl", shared | network_code(min(n for n in _NETWORKS if n >= size))
        )

    def run(kernel: Kernel, threads: int, **own: Any) -> None:
        given = resources | own | Length(threads).resources(recording.device)
        recording.dispatch(kernel, given, recording.grid(threads))

    kernel, tabling = kernel_for(size), Kernel("windows/ranks.wesl", ITEM_CODE | Length(0).code())
    # So that another size within the same powers of two compiles nothing.
    least, most = _like_sizes(windows.sizes)
    recording.spares += [kernel_for(n) for n in (least, *_NETWORKS, most) if least <= n <= most]
    if least <= _NETWORKS[-1] and not is_weighted:
        recording.spares.append(tabling)
    if kernel.root == "windows/network.wesl":
        rows = (size + 1) * count
        table = recording.scratch(rows * _RANKS_BYTES, "the ranks", "ask for fewer quantiles")
        run(tabling, rows, new_rank_table=table)
        window = {"size": size, "offsets": offsets.tolist()}
        run(kernel, results, rank_table=table, small_window=window)
        return
    job, listed = (
        {"window_size": size, "code_bits": encoding.bits},
        ConstantBuffer(offsets.tobytes()),
    )
    items, at_once = results * count, _MOST_AT_ONCE // size
    for first in range(0, items, at_once):
        placed = job | {"first_item": first}
        run(kernel, min(items - first, at_once), bisect_job=placed, window_offsets=listed)


def _like_sizes(sizes: Shape) -> tuple[int, int]:
    """The fewest and most elements of windows with sides between the same powers of two."""
    sides = [side for side in sizes if side > 1]
    least = math.prod(ceil_power_of_two(side) // 2 for side in sides)
    return least, math.prod(2 * floor_power_of_two(side) for side in sides)


def _stage(
    recording: Recording,
    input: SelectedInput,
    windows: InWindows,
    padded: Shape,
    manner: ShaderParts,
    encoding: KeyEncoding,
) -> dict[str, Any]:
    """Fills the padded arrays, and gives them by their names."""
    device, places = recording.device, math.prod(padded) * input.numbers

    def array(name: str, item_bytes: int) -> Persistent:
        # Nothing writes the padding, so it stays zero for as long as the key is the same.
        size = check_bindable(device, places * item_bytes, "the padded source", "take a part of it")
        return Persistent("the padded source", size, (name, input.shape, padded, windows.before))

    arrays = {"entries": array("entries", widened(input.signature.element).itemsize)}
    if manner.conditions & {"WEIGHTED", "PRESENCE"}:
        arrays["shares"] = array("shares", 8 if input.has("weight") else 4)
    steps = row_major_steps(padded)
    origin = sum(lead * step for lead, step in zip(windows.before, steps, strict=True))
    input = input.beside(SideInput("index", (PositionInput.of(input.shape, steps, origin),), "{0}"))
    tiling = element_tiling(device, recording.policy, input.signature.is_image)
    code = input.signature.code | manner | flags("STAGES", "INTERLEAVED")
    kernels = tiling.kernels("windows/stage.wesl", code)
    for chunk in tiles_of(input, tiling):
        for first, grid in split_grid(device, chunk.grid):
            job = {"stage_job": {"first_tile": first, "lines": input.planes}}
            given = chunk.resources | arrays | job | encoding.order(descending=False)
            recording.dispatch(kernels.for_chunk(chunk), given, grid)
    return arrays
