"""Reductions with a result for each segment.

The source is first totalled in blocks of up to three sizes. A long segment then folds a few totals
and its two ends, so it delays no other segment. The threads on one segment are its *lanes*. See
kernels/reduce/segments.wesl.
"""

from __future__ import annotations

import itertools
import math
from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce._boxes import INDEX_RANGE, ceil_div, floor_power_of_two
from gpureduce._errors import ArgumentError
from gpureduce.algorithms._fold import Fold, Request
from gpureduce.algorithms._offsets import side_reader, write_offsets
from gpureduce.algorithms._ranges_to_keys import FEWER_GROUPS
from gpureduce.algorithms._tiling import TiledChunk, Tiling, tiles_of
from gpureduce.algorithms.reduce._assignment import Assignment, lanes_job
from gpureduce.algorithms.reduce._launch import fitting_workgroup
from gpureduce.gpu._code import ShaderParts, constants, flags
from gpureduce.groups._kinds import InSegments
from gpureduce.inputs._array import ArrayInput
from gpureduce.inputs._input import Input
from gpureduce.inputs._side_inputs import SideInput, side_input
from gpureduce.outputs._slots import SlotBuffer, Slots
from gpureduce.runtime._length import Length
from gpureduce.runtime._proxies import ConstantBuffer
from gpureduce.runtime._recording import Kernel, Recording
from gpureduce.runtime._view import View

# The size of a block at each level: in elements, or in runs when a reduction by key comes here.
_BLOCKS, _RUN_BLOCKS = (256, 1 << 15), (32, 1 << 10, 1 << 15)
# Bounds the large blocks that one thread may have to fold.
_MOST_CHUNK_ELEMENTS = 1 << 27
# A lane of an average segment makes about this many loads, and a lane of a block twice as many.
_LANE_LOADS = 2
# If no lane would make more loads than this, the totals of blocks are not worth their dispatch.
_MOST_LANE_LOADS = 48
# The kernel reads one quad at a time.
QUADS = Tiling(1, (4, 1), 1, 1)


def reduce_segments(
    recording: Recording,
    input: Input,
    fold: Fold,
    groups: InSegments,
    into: Slots,
    request: Request,
) -> None:
    """The caller has checked that offsets on the host rise, and lie within the first axis."""
    device, count, row_length = recording.device, groups.count, math.prod(input.shape[1:])
    on_host, offsets = groups.host_offsets(), groups.offsets
    if on_host is None and math.prod(input.shape) + row_length >= INDEX_RANGE:
        raise ArgumentError(
            "offsets on the GPU reach fewer than 2³² elements; give them on the host"
        )
    if on_host is None and isinstance(offsets, Length):
        offsets = plain_offsets(device, write_offsets(recording, groups, input.shape[0]))
    chunks = tiles_of(input, QUADS, _MOST_CHUNK_ELEMENTS, from_quad=True)
    into = with_carry(recording, fold, into, count * input.planes, len(chunks))
    for chunk in chunks:
        if isinstance(offsets, SideInput):
            # The host cannot see these offsets, so every chunk goes through all segments.
            continued = count if chunk.first > 0 else 0
            segments = Segments(
                offsets, 0, count, continued, chunk.length, chunk.first, row_length or 1
            )
        else:
            assert on_host is not None
            segments = _segments_within(device, on_host * row_length, chunk, chunk is chunks[-1])
        if segments.count > 0:
            reader = input.signature.code | QUADS.walk(chunk.is_nested)
            folder = SegmentFolder(recording, fold, reader, chunk.resources, input.planes, request)
            folder.record(segments, Length(chunk.length), into)


def with_carry(recording: Recording, fold: Fold, into: Slots, slots: int, chunks: int) -> Slots:
    """Adds room for states if there are several chunks, so that a group can go on in the next."""
    if chunks == 1 or into.states.buffer:
        return into
    return into._replace(
        states=SlotBuffer(fold.states(recording, slots, FEWER_GROUPS), fold.stored_bytes)
    )


def plain_offsets(device: wgpu.GPUDevice, view: View) -> SideInput:
    return side_input("segments", ArrayInput.of(view, device))


@attrs.frozen(eq=False)
class Segments:
    """The consecutive segments that a chunk may add to."""

    offsets: SideInput
    first: int
    count: int
    # How many of the segments have a state from an earlier chunk.
    continued: int
    # No segment has more elements than this in the chunk.
    longest: int
    # An offset counts rows of `row_length` elements, and the chunk begins at the element `start`.
    start: int = 0
    row_length: int = 1


def _segments_within(
    device: wgpu.GPUDevice, offsets: np.ndarray[Any, Any], chunk: TiledChunk, is_last: bool
) -> Segments:
    """Uploads the offsets that concern a chunk, counted in elements from its start."""
    start, end = chunk.first, chunk.first + chunk.length
    begun = int(np.searchsorted(offsets[:-1], start))
    continued = int(begun > 0 and offsets[begun] > start)
    first = begun - continued
    stop = len(offsets) - 1 if is_last else int(np.searchsorted(offsets[:-1], end))
    local = (offsets[first : stop + 1].clip(start, end) - start).astype(np.uint32)
    view = View.of(ConstantBuffer(local.tobytes()), local.dtype, local.shape)
    return Segments(
        plain_offsets(device, view), first, len(local) - 1, continued, np.diff(local).max(initial=0)
    )


@attrs.frozen(eq=False)
class SegmentFolder:
    """Folds the segments of one chunk. `reader` is the code that reads it, with `resources`."""

    recording: Recording
    fold: Fold
    reader: ShaderParts
    resources: dict[str, Any]
    planes: int
    request: Request = attrs.Factory(Request)
    # Whether the segments are made of runs of elements with one key, not of single elements.
    has_runs: bool = False

    def record(self, segments: Segments, length: Length, into: Slots) -> None:
        """First the totals of the blocks that are worth having, then the segments themselves."""
        recording, fold, planes = self.recording, self.fold, self.planes
        usual = recording.policy.shape("segments").workgroup
        threads = math.prod(fitting_workgroup(recording.device, usual, fold, self.request)[0])

        def lanes_for(loads: int) -> int:
            return 1 if fold.in_order else min(floor_power_of_two(loads // _LANE_LOADS), threads)

        # A load brings a quad or a run, or the total of the largest block that has one.
        loads = [1 if self.has_runs else 4]
        # Runs are often much fewer than the elements that `length.most` counts.
        lanes = lanes_for(length.most // segments.count // (8 if self.has_runs else 4))
        for block in _RUN_BLOCKS if self.has_runs else _BLOCKS:
            if length.most >= block and segments.longest // loads[-1] > lanes * _MOST_LANE_LOADS:
                loads.append(block)
        sizes = [length.most // block * planes for block in loads[1:]]
        job = {
            "block_sizes": (1, *loads[1:], 1, 1, 1)[:4],
            "first_totals": (0, *itertools.accumulate(sizes, initial=0), 0, 0)[:4],
            "start": segments.start,
            "length": length.most,
            "row_length": segments.row_length,
            "planes": planes,
            "segments": segments.count,
        }
        kernel, resources = self._kernel(segments.offsets, threads, into)
        into = into._replace(first=segments.first * planes, continued=segments.continued * planes)
        resources |= into.bound(recording.device, segments.count * planes)
        resources["totals"] = fold.states(recording, sum(sizes)) if sizes else None
        for level, slots in enumerate([*sizes, segments.count * planes]):
            makes_totals = level < len(sizes)
            own_lanes = lanes
            if makes_totals:
                children = loads[level + 1] // loads[level]
                own_lanes = lanes_for(children * 2 if self.has_runs else children // 2)
            given = {
                **resources,
                "segments_job": {**job, "levels": level, "makes_totals": makes_totals},
            }
            lanes_given, each = lanes_job(slots, threads, own_lanes), threads // own_lanes
            if makes_totals and length.count:
                grid = recording.grid(length.times(planes), loads[level + 1] * each)
                recording.dispatch(kernel, {**given, "lines_job": lanes_given}, grid)
            else:
                assignment = Assignment(1, 1, (ceil_div(slots, each), 1, 1), lanes_given)
                assignment.record(recording, kernel, given, self.request.max_workgroups)

    def _kernel(
        self, offsets: SideInput, threads: int, into: Slots
    ) -> tuple[Kernel, dict[str, Any]]:
        code, resources = side_reader("offsets", "u32", offsets)
        code |= self.reader | self.fold.code | self.fold.totals_code | constants(WORKGROUP=threads)
        has_states = into.states.buffer is not None
        code |= flags(RUNS=self.has_runs, CARRIES=has_states, ONLY_RESULTS=not has_states)
        return Kernel("reduce/segments.wesl", code), resources | self.resources
