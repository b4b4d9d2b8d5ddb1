"""Quantiles of lines that are short enough to sort in workgroup memory. See quantiles/sort.wesl."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

import wgpu

from gpureduce._boxes import box_shape, ceil_div
from gpureduce.algorithms._lines import Lines
from gpureduce.algorithms._tiling import threads_of
from gpureduce.algorithms.reduce._sharing import Habits, share_out
from gpureduce.gpu._code import Code, constants
from gpureduce.gpu._device import binding_limit, cached_on_device
from gpureduce.inputs._input import Form
from gpureduce.ops._elements import value_code, widened
from gpureduce.policy import _table
from gpureduce.runtime._recording import Dispatch, Kernel, Scratch, split_grid

# The workgroup memory that every device has.
_HELD_BYTES = 16 << 10
# The keys of this many bytes are gathered at once, so that they stay in a large GPU's cache.
_KEY_BYTES = 32 << 20


def longest_sorted(form: Form) -> int:
    return _HELD_BYTES // widened(form.element).itemsize


@cached_on_device
def _kernels(
    device: wgpu.GPUDevice, form: Form, walk: Code, results: Code, habits: Habits, threads: int
) -> tuple[Kernel, Kernel]:
    gather = form.code | walk | constants(WORKGROUP=habits.threads)
    sort = results | value_code(widened(form.element), device)
    sort |= constants(THREADS=threads, HELD=longest_sorted(form))
    return Kernel("quantiles/gather.wesl", gather), Kernel("quantiles/sort.wesl", sort)


def sort_lines(
    device: wgpu.GPUDevice, lines: Lines, code: Code, resources: Mapping[str, Any]
) -> Iterator[Dispatch]:
    """`code` and `resources` are those of quantiles/result.wesl."""
    form, length, policy = lines.input.form, lines.axes.line_length, _table.policy_of(device)
    shape, key_bytes = policy.shape("lines"), widened(form.element).itemsize
    habits = Habits(
        threads=math.prod(shape.workgroup),
        batch=1,
        block=shape.block[0] // 4,
        max_block=shape.block[0],
        short_row=0,
        workgroups=shape.fewest_tiles,
    )
    threads = threads_of(device, policy.shape("elements"))
    length_bits = max(length - 1, 0).bit_length()
    line_bits = longest_sorted(form).bit_length() - 1 - length_bits
    room = min(_KEY_BYTES, binding_limit(device)) // (max(length, 2) * key_bytes * form.channels)
    most = max(min(room, lines.axes.results), 1)
    keys = {
        "keys": Scratch("the keys", most * form.channels * length * key_bytes),
        "dropped": Scratch("the counts", most * form.channels * 8),
    }
    for first, results in lines.result_runs(most):
        count = math.prod(box_shape(results)) * form.channels
        walks = [lines.walk(window) for window in lines.windows(results)]
        # Laid out as the source is, so that neighbouring threads write neighbouring keys.
        line_step, place_step = (1, count) if walks[0].side_by_side > 1 else (length, 1)
        job = {
            "keys_job": {
                "lines": count,
                "length": length,
                "line_step": line_step,
                "place_step": place_step,
            }
        }
        for walk in walks:
            gather, sort = _kernels(device, form, walk.code, code, habits, threads)
            sharing = share_out(
                walk.lines, walk.length, walk.side_by_side, habits, False, walk.in_quads
            )
            yield from sharing.dispatches(device, gather, {**walk.resources, **keys, **job})
        bits = {
            "first_line": first * form.channels,
            "length_bits": length_bits,
            "line_bits": line_bits,
        }
        for start, grid in split_grid(device, (ceil_div(count, 1 << line_bits), 1, 1)):
            placed = {"sort_job": {**bits, "first_workgroup": start[0]}}
            yield Dispatch(sort, {**resources, **keys, **job, **placed}, grid)
