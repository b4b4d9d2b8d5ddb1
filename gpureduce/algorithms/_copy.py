"""Copies between views, for shaders that need their arrays in one piece."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import wgpu

from gpureduce._boxes import ceil_div
from gpureduce._errors import ArgumentError
from gpureduce.algorithms._tiling import whole_window
from gpureduce.gpu._code import constants, flags, renamed
from gpureduce.gpu._device import window_alignment
from gpureduce.gpu._dispatch import Slice
from gpureduce.inputs._zip import Position
from gpureduce.runtime._recording import Dispatch, Kernel, check_bindable, split_grid
from gpureduce.runtime._view import View

_THREADS = 128


def copy_view(device: wgpu.GPUDevice, source: View, destination: View) -> Iterator[Dispatch]:
    """Copies between two views of the same shape and type."""
    if not source.size:
        return
    resources: dict[str, Any] = {}
    code = constants(THREADS=_THREADS) | flags("NESTED")
    for package, binding, view in (
        ("source", "words_in", source),
        ("destination", "words_out", destination),
    ):
        if math.gcd(4, view.dtype.itemsize, view.offset, *view.strides) != 4:
            raise ArgumentError(
                f"a view of {view.dtype} with gaps, or from an odd place, cannot be bound or "
                "copied here; use elements of 32 bits, or the whole array"
            )
        lead = view.offset % window_alignment(device)
        size = check_bindable(device, lead + view.span, "the array", "pass a slice of it")
        shape = (*view.shape, view.dtype.itemsize // 4)
        words = Position.of(shape, (*(stride // 4 for stride in view.strides), 1), lead // 4)
        resources |= words.place(whole_window(words)).named(package)
        resources[binding] = Slice(view.buffer, view.offset - lead, size)
        code |= renamed(words.form.code, "source", package)
    count = math.prod(shape)
    for first, grid in split_grid(device, (ceil_div(count, _THREADS), 1, 1)):
        job = {"first_workgroup": first[0], "words": count}
        yield Dispatch(Kernel("outputs/copy.wesl", code), {**resources, "copy_job": job}, grid)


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
    """A view is bound as it is, if it can be. Else it is copied to `allocate(number, size)`.

    A binding must be contiguous and aligned, and a dispatch cannot both read and write a buffer.
    """
    staged = Staged([], [], [])
    alignment = device.limits["min-storage-buffer-offset-alignment"]
    for number, (view, is_written) in enumerate(zip(views, writes, strict=True)):
        size = view.size * view.dtype.itemsize
        size += -size % 4
        others = [*also_read, *(each.buffer for each in views if each != view)]
        clashes = is_written and any(buffer is view.buffer for buffer in others)
        if not size or (view.is_contiguous and view.offset % alignment == 0 and not clashes):
            staged.slices.append(Slice(view.buffer, view.offset, size))
            continue
        copy = View.of(allocate(number, size), view.dtype, view.shape)
        staged.slices.append(Slice(copy.buffer, 0, size))
        staged.before.extend(copy_view(device, view, copy))
        if is_written:
            staged.after.extend(copy_view(device, copy, view))
    return staged
