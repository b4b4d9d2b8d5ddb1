"""Copies between views, for shaders that need their arrays in one piece."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np
import wgpu

from gpureduce._boxes import ceil_div
from gpureduce.gpu._dispatch import Slice
from gpureduce.runtime._array import rows_to_copy
from gpureduce.runtime._length import Length
from gpureduce.runtime._recording import ITEM_CODE, Dispatch, Kernel, Recording
from gpureduce.runtime._view import View


class Staged(NamedTuple):
    """What a kernel binds for each view, and the copies that come before and after it."""

    slices: list[Slice]
    before: list[Dispatch]
    after: list[Dispatch]


def stage(
    device: wgpu.GPUDevice,
    views: Sequence[View],
    writes: Sequence[bool],
    also_read: Sequence[Any],
    allocate: Callable[[int], Any],
) -> Staged:
    """Binds each view as it is, if that can be done, or else a copy in `allocate(size)`.

    A binding must be contiguous and aligned, and a dispatch cannot both read and write a buffer.
    The result of a `Select` is copied too: past its count it holds what earlier runs left, and the
    copy has zeros there.
    """
    before, after = Recording(device), Recording(device)
    staged = Staged([], before.dispatches, after.dispatches)
    alignment = device.limits["min-storage-buffer-offset-alignment"]
    for view, is_written in zip(views, writes, strict=True):
        size = view.size * view.dtype.itemsize
        size += -size % 4
        others = [*also_read, *(each.buffer for each in views if each != view)]
        clashes = is_written and any(buffer is view.buffer for buffer in others)
        view = view if is_written else without_stale_rows(before, view, allocate)
        is_bindable = view.is_contiguous and view.offset % alignment == 0 and not clashes
        if not size or is_bindable:
            staged.slices.append(Slice(view.buffer, view.offset, size))
            continue
        copy = View.of(allocate(size), view.dtype, view.shape)
        staged.slices.append(Slice(copy.buffer, 0, size))
        before.copy(view, copy)
        if is_written:
            after.copy(copy, view)
    return staged


def without_stale_rows(recording: Recording, view: View, allocate: Callable[[int], Any]) -> View:
    """The view itself, or if it is of a `Select` or the like, a copy with zeros past the count."""
    if not (rows := rows_to_copy(view)):
        return view
    start = view.offset - view.offset % 4
    count = ceil_div(view.offset + view.span - start, 4)
    lead, words = recording.bound(View.of(view.buffer, np.dtype(np.uint32), (count,), start))
    copy, filled_bytes = allocate(4 * count), Length(4 * count, *rows, skipped=start)
    job = {"first": lead // 4, "words": count}
    resources = {"job": job, "words_in": words, "words_out": Slice(copy, 0, 4 * count)}
    resources |= filled_bytes.resources(recording.device)
    kernel = Kernel("recording/copy_filled.wesl", ITEM_CODE | filled_bytes.code())
    recording.dispatch(kernel, resources, recording.grid(count))
    return attrs.evolve(view, buffer=copy, offset=view.offset - start)
