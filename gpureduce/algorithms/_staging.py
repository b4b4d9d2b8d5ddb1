"""Copies between views, for shaders that need their arrays in one piece."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import wgpu

from gpureduce._boxes import row_major_steps
from gpureduce._errors import ArgumentError
from gpureduce.gpu._dispatch import Slice
from gpureduce.inputs._array import ArrayInput
from gpureduce.runtime._length import Length
from gpureduce.runtime._recording import Dispatch, Recording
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
    allocate: Callable[[int, int], Any],
) -> Staged:
    """Binds each view as it is, if that can be done, or else a copy in `allocate(number, size)`.

    A binding must be contiguous and aligned, and a dispatch cannot both read and write a buffer.
    The result of a `Select` is copied too: past its count it holds what earlier runs left, and the
    copy has zeros there.
    """
    before, after = Recording(device), Recording(device)
    staged = Staged([], before.dispatches, after.dispatches)
    alignment = device.limits["min-storage-buffer-offset-alignment"]
    for number, (view, is_written) in enumerate(zip(views, writes, strict=True)):
        size = view.size * view.dtype.itemsize
        size += -size % 4
        others = [*also_read, *(each.buffer for each in views if each != view)]
        clashes = is_written and any(buffer is view.buffer for buffer in others)
        filled = None if is_written else _filled_rows(device, view)
        is_bindable = view.is_contiguous and view.offset % alignment == 0 and not clashes
        if not size or (is_bindable and not filled):
            staged.slices.append(Slice(view.buffer, view.offset, size))
            continue
        copy = View.of(allocate(number, size), view.dtype, view.shape)
        staged.slices.append(Slice(copy.buffer, 0, size))
        if filled:
            before.fill(View.of(copy.buffer, np.dtype(np.uint32), (size // 4,)), Length(0))
        before.copy(view, copy, filled)
        if is_written:
            after.copy(copy, view)
    return staged


def _filled_rows(device: wgpu.GPUDevice, view: View) -> Length | None:
    if view.dtype.names or not view.size:
        return None
    rows = view if view.shape else view.reshaped((1,))
    filled = ArrayInput.of(rows, device).filled()
    if filled is None:
        return None
    if filled[:2] != (row_major_steps(rows.shape), 0):
        raise ArgumentError("a kernel can read a selection only with its own first axis first")
    return filled[2]
