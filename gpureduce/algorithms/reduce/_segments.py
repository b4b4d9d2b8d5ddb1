"""Reductions with a result for each segment. See kernels/reduce/segments.wesl for the method."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import wgpu

from gpureduce._boxes import INDEX_RANGE, ceil_div
from gpureduce._errors import ArgumentError
from gpureduce.algorithms._fold import Fold, Request, fold_of, partials
from gpureduce.algorithms._tiling import Tiles, Tiling, run_tiles, whole_window
from gpureduce.algorithms.reduce._launch import fitting_workgroup
from gpureduce.algorithms.reduce._sharing import Sharing, lanes_job
from gpureduce.gpu._code import Code, constants, flags, generated, renamed
from gpureduce.gpu._device import cached_on_device
from gpureduce.inputs._array import ArrayInput
from gpureduce.inputs._companions import Companion, companion
from gpureduce.inputs._input import Form, Input
from gpureduce.inputs._zip import zipped
from gpureduce.ops._binop import BinOp
from gpureduce.outputs._slots import Slots
from gpureduce.policy import _table
from gpureduce.runtime._recording import (
    RESULT,
    Constant,
    Dispatch,
    Kernel,
    Recording,
    check_bindable,
)
from gpureduce.runtime._view import View

_BLOCKS = 256, 1 << 15
# Bounds the large blocks that one thread may have to fold.
_MOST_WINDOW_ELEMENTS = 1 << 27
# A lane of an average segment makes about this many loads, and one of a block twice as many.
_LANE_LOADS = 2
# If no lane would make more than this many, the totals of blocks are not worth their dispatch.
_MOST_LANE_LOADS = 48
# The kernel reads one quad at a time.
_QUADS = Tiling(1, (4, 1), 1, 1)


@cached_on_device
def _kernel(
    device: wgpu.GPUDevice,
    form: Form,
    fold: Fold,
    offsets: Form,
    value: str,
    threads: int,
    nested: bool,
) -> Kernel:
    code = form.code | fold.code | _QUADS.walk(nested) | flags("CARRIES")
    code |= renamed(offsets.code, "source", "offsets")
    code |= generated("offset", f"fn of_element(x: offsets::Element) -> u32 {{ return {value}; }}")
    code |= fold.words("total_words", readers=(("read", "gpureduce::reduce::totals::read_word"),))
    sizes: Code = constants(WORKGROUP=threads, SMALL_BLOCK=_BLOCKS[0], LARGE_BLOCK=_BLOCKS[1])
    return Kernel("reduce/segments.wesl", code | sizes)


def reduce_segments(
    device: wgpu.GPUDevice,
    input: Input,
    op: BinOp,
    offsets: np.ndarray[Any, Any] | Companion,
    request: Request,
) -> Recording:
    """Offsets on the host rise, and lie within the first axis."""
    fold = fold_of(device, op, input.form.element, input.form.channels)
    usual = _table.policy_of(device).shape("segments").workgroup
    threads = math.prod(fitting_workgroup(device, usual, fold, request)[0])
    on_host, lines, row = (
        not isinstance(offsets, Companion),
        input.planes,
        math.prod(input.shape[1:]),
    )
    count = (len(offsets) if isinstance(offsets, np.ndarray) else offsets.inputs[0].shape[0]) - 1
    layout = fold.layout.shaped((count, *input.channel_shape))
    check_bindable(device, layout.byte_size, "the result", "ask for fewer segments")
    if not on_host and math.prod(input.shape) + row >= INDEX_RANGE:
        raise ArgumentError(
            "offsets on the GPU reach fewer than 2³² elements; give them on the host"
        )
    most = max(min(input.most // lines, _MOST_WINDOW_ELEMENTS), 1)
    windows = list(run_tiles(input, _QUADS, most, from_quad=True)) if count else []
    sizes = fold.slot_sizes
    carry = partials(device, count * lines * sizes[1], "carry") if len(windows) > 1 else None

    def fold_window(window: Tiles) -> Iterator[Dispatch]:
        job = {"start": 0, "length": window.length, "row_length": 1, "lines": lines}
        if isinstance(offsets, Companion):
            given, first, continued, longest = offsets, 0, count * (window.first > 0), window.length
            job |= {"start": window.first, "row_length": max(row, 1)}
        else:
            first, continued, local = _within(offsets * row, window, window is windows[-1])
            view = View.of(Constant(local.tobytes()), local.dtype, local.shape)
            given, longest = (
                companion("segments", ArrayInput.of(view, device)),
                np.diff(local).max(initial=0),
            )
        read, paths = zipped(given.inputs)
        if (segments := read.shape[0] - 1) < 1:
            return
        value = given.expression.format(*paths)
        kernel = _kernel(device, input.form, fold, read.form, value, threads, window.is_nested)
        shared = {**window.resources, **read.place(whole_window(read)).named("offsets")}
        totals: list[Any] = []

        def level(pieces: int, lanes: int, block: int, into: Slots) -> Iterator[Dispatch]:
            small, large = (*totals, None, None)[:2]
            own: dict[str, Any] = {"segments_job": {**job, "block": block, "levels": len(totals)}}
            own |= {
                "small_totals": small,
                "large_totals": large,
                **into.bound(device, pieces * lines),
            }
            grid = ceil_div(pieces * lines, threads // lanes), 1, 1
            sharing = Sharing(pieces * lines, 1, 1, grid, lanes_job(pieces * lines, threads, lanes))
            return sharing.dispatches(device, kernel, {**shared, **own}, request.max_workgroups)

        def lanes_for(loads: int) -> int:
            wanted = 1 << max(loads // _LANE_LOADS, 1).bit_length() - 1
            return 1 if fold.in_order else min(wanted, threads)

        # A load brings a quad, or the total of the largest block that has one.
        lanes, load = lanes_for(window.length // segments // 4), 4
        for block in _BLOCKS:
            if longest // load > lanes * _MOST_LANE_LOADS and (blocks := window.length // block):
                states = partials(device, blocks * lines * sizes[1], block)
                yield from level(
                    blocks, lanes_for(block // load // 2), block, Slots(None, states, sizes)
                )
                totals.append(states)
                load = block
        yield from level(
            segments, lanes, 0, Slots(RESULT, carry, sizes, first * lines, continued * lines)
        )

    return Recording([each for window in windows for each in fold_window(window)], layout)


def _within(
    offsets: np.ndarray[Any, Any], window: Tiles, is_last: bool
) -> tuple[int, int, np.ndarray[Any, Any]]:
    """A window's first segment, whether an earlier one began that, and the offsets from there."""
    start, end = window.first, window.first + window.length
    begun = int(np.searchsorted(offsets[:-1], start))
    first = begun - (begun > 0 and offsets[begun] > start)
    stop = len(offsets) - 1 if is_last else int(np.searchsorted(offsets[:-1], end))
    local = (offsets[first : stop + 1].clip(start, end) - start).astype(np.uint32)
    return int(first), int(begun - first), local
