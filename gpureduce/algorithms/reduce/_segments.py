"""Reductions with a result for each segment. See kernels/reduce/segments.wesl for the method."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce._boxes import INDEX_RANGE, ceil_div, floor_power_of_two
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

# The elements of a small block, and of a large one.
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
    """The caller has checked that offsets on the host rise, and lie within the first axis."""
    fold = fold_of(device, op, input.form.element, input.form.channels)
    usual = _table.policy_of(device).shape("segments").workgroup
    threads = math.prod(fitting_workgroup(device, usual, fold, request)[0])
    count = (offsets.inputs[0].shape[0] if isinstance(offsets, Companion) else len(offsets)) - 1
    layout = fold.layout.shaped((count, *input.channel_shape))
    check_bindable(device, layout.byte_size, "the result", "ask for fewer segments")
    row_length = math.prod(input.shape[1:])
    if isinstance(offsets, Companion) and math.prod(input.shape) + row_length >= INDEX_RANGE:
        raise ArgumentError(
            "offsets on the GPU reach fewer than 2³² elements; give them on the host"
        )
    if not count:
        return Recording([], layout)

    most = max(min(input.most // input.planes, _MOST_WINDOW_ELEMENTS), 1)
    windows = list(run_tiles(input, _QUADS, most, from_quad=True))
    # A segment may span windows, so each leaves its states for the next to go on from.
    carry_bytes = count * input.planes * fold.stored_bytes
    carry = partials(device, carry_bytes, "carry") if len(windows) > 1 else None
    results = Slots(RESULT, carry, fold.slot_sizes)
    folder = _SegmentFolder(device, input, fold, threads, request)
    dispatches: list[Dispatch] = []
    for window in windows:
        if isinstance(offsets, Companion):
            segments = _all_segments(offsets, count, row_length, window)
        else:
            segments = _segments_within(device, offsets * row_length, window, window is windows[-1])
        if segments.count > 0:
            dispatches += folder.dispatches(window, segments, results)
    return Recording(dispatches, layout)


@attrs.frozen(eq=False)
class _Segments:
    """The consecutive segments that a window may add to."""

    offsets: Companion
    first: int
    count: int
    # How many of them have a state from an earlier window.
    continued: int
    # None has more elements than this in the window.
    longest: int
    # An offset counts rows of `row_length` elements, and the window begins at the element `start`.
    start: int = 0
    row_length: int = 1


def _all_segments(offsets: Companion, count: int, row_length: int, window: Tiles) -> _Segments:
    """The host cannot see offsets on the GPU, so every window goes through all segments."""
    continued = count if window.first > 0 else 0
    return _Segments(offsets, 0, count, continued, window.length, window.first, max(row_length, 1))


def _segments_within(
    device: wgpu.GPUDevice, offsets: np.ndarray[Any, Any], window: Tiles, is_last: bool
) -> _Segments:
    """Uploads the offsets that concern a window, counted in elements from its start."""
    start, end = window.first, window.first + window.length
    begun = int(np.searchsorted(offsets[:-1], start))
    continued = int(begun > 0 and offsets[begun] > start)
    first = begun - continued
    stop = len(offsets) - 1 if is_last else int(np.searchsorted(offsets[:-1], end))
    local = (offsets[first : stop + 1].clip(start, end) - start).astype(np.uint32)
    view = View.of(Constant(local.tobytes()), local.dtype, local.shape)
    uploaded = companion("segments", ArrayInput.of(view, device))
    return _Segments(uploaded, first, len(local) - 1, continued, np.diff(local).max(initial=0))


@attrs.frozen(eq=False)
class _SegmentFolder:
    device: wgpu.GPUDevice
    input: Input
    fold: Fold
    threads: int
    request: Request

    def dispatches(self, window: Tiles, segments: _Segments, results: Slots) -> Iterator[Dispatch]:
        """First the totals of the blocks that are worth having, then the segments themselves."""
        lines = self.input.planes
        totals: list[Any] = []
        # A load brings a quad, or the total of the largest block that has one.
        load = 4
        lanes = self._lanes_for(window.length // segments.count // load)
        for block in _BLOCKS:
            blocks = window.length // block
            if blocks and segments.longest // load > lanes * _MOST_LANE_LOADS:
                states = partials(self.device, blocks * lines * self.fold.stored_bytes, block)
                into = Slots(None, states, self.fold.slot_sizes)
                block_lanes = self._lanes_for(block // load // 2)
                yield from self._level(window, segments, totals, block, block_lanes, into)
                totals.append(states)
                load = block
        into = results._replace(first=segments.first * lines, continued=segments.continued * lines)
        yield from self._level(window, segments, totals, 0, lanes, into)

    def _lanes_for(self, loads: int) -> int:
        if self.fold.in_order:
            return 1
        return min(floor_power_of_two(loads // _LANE_LOADS), self.threads)

    def _level(
        self,
        window: Tiles,
        segments: _Segments,
        totals: list[Any],
        block: int,
        lanes: int,
        into: Slots,
    ) -> Iterator[Dispatch]:
        """Folds each whole block of `block` elements, or if that is 0, each segment."""
        device, input, threads = self.device, self.input, self.threads
        offsets, paths = zipped(segments.offsets.inputs)
        value = segments.offsets.expression.format(*paths)
        kernel = _kernel(
            device, input.form, self.fold, offsets.form, value, threads, window.is_nested
        )
        slots = (window.length // block if block else segments.count) * input.planes
        small_totals, large_totals = (*totals, None, None)[:2]
        resources = {
            **window.resources,
            **offsets.place(whole_window(offsets)).named("offsets"),
            **into.bound(device, slots),
            "small_totals": small_totals,
            "large_totals": large_totals,
            "segments_job": {
                "start": segments.start,
                "length": window.length,
                "row_length": segments.row_length,
                "lines": input.planes,
                "block": block,
                "levels": len(totals),
            },
        }
        grid = ceil_div(slots, threads // lanes), 1, 1
        sharing = Sharing(slots, 1, 1, grid, lanes_job(slots, threads, lanes))
        return sharing.dispatches(device, kernel, resources, self.request.max_workgroups)
