"""Sorts lines that are short enough for workgroup memory. See kernels/sort/lines.wesl.

For the rows of 64 of a 4K image, that is several times as fast as the radix sort.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import attrs
import wgpu

from gpureduce._boxes import box_shape, floor_power_of_two
from gpureduce.algorithms._columns import as_stored
from gpureduce.algorithms._lines import Lines
from gpureduce.algorithms._radix_keys import KeyEncoding
from gpureduce.algorithms.reduce._assignment import LineLaunch, assign_threads
from gpureduce.algorithms.sort._sorted import SortedGroups, SortOptions
from gpureduce.gpu._code import constants, flags
from gpureduce.gpu._device import binding_limit
from gpureduce.groups._kinds import Along
from gpureduce.inputs._selection import SelectedInput
from gpureduce.ops._elements import DTYPES, value_code, widened
from gpureduce.runtime._recording import Kernel, Recording

_LONGEST = 4096
# Lines are copied to a plain buffer this many bytes at a time, so that they stay in a large GPU's
# cache.
_STAGED_BYTES = 32 << 20
_WHAT = "the sorted lines", "sort fewer channels"


def _needs_places(input: SelectedInput, options: SortOptions) -> bool:
    """Whether each key must carry its place in the line.

    Places give the indices. They also tell the greatest integer from an element that is left out.
    """
    return options.indices or (input.is_filtered and widened(input.signature.element).kind != "f")


def longest_line(device: wgpu.GPUDevice, input: SelectedInput, options: SortOptions) -> int:
    """How many elements fit in workgroup memory."""
    entry_bytes = widened(input.signature.element).itemsize + 4 * _needs_places(input, options)
    room = device.limits["max-compute-workgroup-storage-size"] - 16 * _keeps_bits(input, options)
    return min(floor_power_of_two(room // entry_bytes), _LONGEST)


def _keeps_bits(input: SelectedInput, options: SortOptions) -> bool:
    return (
        options.keeps_bits and not options.indices and widened(input.signature.element).kind == "f"
    )


def sort_lines(
    recording: Recording, input: SelectedInput, groups: Along, options: SortOptions
) -> Iterator[SortedGroups]:
    """Takes some lines at a time, so the source may have any size."""
    device, length = recording.device, groups.axes.line_length
    value, held = widened(input.signature.element), longest_line(device, input, options)
    code = value_code(value, device) | constants(HELD=held)
    code |= flags(FILTERED=input.is_filtered, VALUES=options.values, INDICES=options.indices)
    code |= flags(PLACES=_needs_places(input, options), KEEPS_BITS=_keeps_bits(input, options))
    length_bits = max(length - 1, 0).bit_length()
    line_bits = held.bit_length() - 1 - length_bits
    job = {"sort_lines_job": {"length": length, "length_bits": length_bits, "line_bits": line_bits}}
    job |= KeyEncoding(8 * value.itemsize).order(options.descending)
    for piece, staged in _staged_lines(recording, input, groups):
        size = (piece.count * length,)
        piece = attrs.evolve(
            piece,
            values=recording.array(value, size, *_WHAT) if options.values else None,
            indices=recording.array(DTYPES["u32"], size, *_WHAT) if options.indices else None,
        )
        given = piece.resources
        resources = {
            "groups_job": given["groups_job"],
            "values_out": given["sorted_values"],
            "indices_out": given["sorted_indices"],
            "counts_out": given["group_bounds"],
        }
        grid = recording.grid(piece.count, 1 << line_bits)
        recording.dispatch(Kernel("sort/lines.wesl", code), resources | staged | job, grid)
        yield piece


def _staged_lines(
    recording: Recording, input: SelectedInput, groups: Along
) -> Iterator[tuple[SortedGroups, dict[str, Any]]]:
    """Runs of lines that are not sorted yet, each with the plain buffers of its elements."""
    signature, length, u32 = input.signature, groups.axes.line_length, DTYPES["u32"]

    def piece_of(first: int, count: int, side_by_side: bool) -> SortedGroups:
        steps = (1, count) if side_by_side else (length, 1)
        return SortedGroups(first, count, recording.array(u32, (count,), *_WHAT), steps=steps)

    stored, order = as_stored(input), list(groups.axes.is_reduced)
    if stored and not input.is_filtered and order in (sorted(order), sorted(order)[::-1]):
        yield piece_of(0, groups.count, order[0]), {"staged_values": stored.buffer}
        return
    lines, value = Lines.of(input, groups), widened(signature.element)
    shape = recording.policy.shape("lines")
    launch = LineLaunch(
        threads=math.prod(shape.workgroup),
        batch=1,
        block=shape.block[0] // 4,
        max_block=shape.block[0],
        short_row=0,
        workgroups=shape.fewest_tiles,
    )
    code = signature.code | flags(FILTERED=input.is_filtered) | constants(WORKGROUP=launch.threads)
    room = min(_STAGED_BYTES, binding_limit(recording.device))
    most_lines = max(room // (length * value.itemsize * signature.channels), 1)
    for first, results in lines.result_runs(most_lines):
        count = math.prod(box_shape(results)) * signature.channels
        walks = [lines.walk(chunk) for chunk in lines.chunks(results)]
        # Laid out as the source is, so that neighbouring threads write neighbouring words.
        piece = piece_of(first * signature.channels, count, walks[0].side_by_side > 2)
        staged = {
            "groups_job": piece.resources["groups_job"],
            "staged_values": recording.array(value, (count * length,), *_WHAT).buffer,
            "staged_flags": recording.array(u32, (count * length,), *_WHAT).buffer
            if input.is_filtered
            else None,
        }
        for walk in walks:
            assignment = assign_threads(
                walk.lines, walk.length, walk.side_by_side, launch, False, walk.in_quads
            )
            assignment.record(
                recording, Kernel("sort/stage.wesl", code | walk.code), walk.resources | staged
            )
        yield piece, staged
