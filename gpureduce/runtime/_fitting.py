"""Fits each dispatch into the storage bindings that a device has. WebGPU promises only eight.

Arrays that are only read can share a binding. Parts of one buffer do so at no cost. If that is not
enough, the smallest arrays are copied into one buffer before the dispatch.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import wgpu

from gpureduce.gpu._bindings import bound_variables, name_of
from gpureduce.gpu._device import binding_limit
from gpureduce.gpu._dispatch import Slice
from gpureduce.gpu._pipelines import excess_storage, too_many_buffers
from gpureduce.gpu._sharing import STARTS, can_share
from gpureduce.runtime._compiling import linked
from gpureduce.runtime._proxies import ConstantBuffer, Persistent
from gpureduce.runtime._recording import Dispatch, Recording
from gpureduce.runtime._view import View
from gpureduce.wesl._program import Program

_U32 = np.dtype(np.uint32)


class _Bundle(NamedTuple):
    """Arrays that one binding reaches, and the byte of its buffer at which each starts."""

    span: Slice
    starts: dict[str, int]


def fit(recording: Recording, captured: Mapping[str, Slice]) -> None:
    """Adds the `captured` arrays to each dispatch, and shares bindings where it has too many."""
    device, dispatches = recording.device, []
    most = device.limits["max-storage-buffers-per-shader-stage"]
    is_tight = False
    for kernel, own, grid in recording.dispatches:
        dispatch = Dispatch(kernel, {**captured, **own} if captured else own, grid)
        # Only a dispatch near the limit is linked to count. The loop alarm may add one binding.
        if len(dispatch.resources) >= most and not kernel.options.shared_arrays:
            is_tight = True
            if (excess := excess_storage(device, linked(kernel))) > 0:
                dispatches += _sharing(device, dispatch, excess)
                continue
        dispatches.append(dispatch)
    recording.dispatches = dispatches
    if is_tight:
        recording.spares = [k for k in recording.spares if excess_storage(device, linked(k)) <= 0]


def _sharers(program: Program) -> list[str]:
    return [name_of(each) for each in bound_variables(program) if can_share(program, each)]


def _span(given: Any) -> Slice:
    if type(given) is Slice or given is None:
        return given or Slice(None, 0, 0)
    return Slice(given, 0, len(given.data) if isinstance(given, ConstantBuffer) else given.size)


def _bundles(device: wgpu.GPUDevice, dispatch: Dispatch) -> list[_Bundle]:
    """The arrays that can share a binding, bundled by buffer, the smallest bundle first."""
    bundles: dict[Any, list[_Bundle]] = {}
    for name in _sharers(linked(dispatch.kernel)):
        buffer, start, size = own = _span(dispatch.resources[name])
        same_buffer = bundles.setdefault(buffer, [])
        for number, (span, starts) in enumerate(same_buffer):
            first, end = min(span.offset, start), max(span.offset + span.size, start + size)
            if end - first <= binding_limit(device):
                span = Slice(buffer, first, end - first)
                same_buffer[number] = _Bundle(span, starts | {name: start})
                break
        else:
            same_buffer.append(_Bundle(own, {name: start}))
    return sorted(itertools.chain(*bundles.values()), key=lambda each: each.span.size)


def _copied_together(copies: Recording, bundles: list[_Bundle]) -> _Bundle:
    size = max(sum(each.span.size for each in bundles), 4)
    if size > binding_limit(copies.device):
        reason = ", and they are too large to be copied into one"
        raise too_many_buffers(copies.device, len(bundles) - 1, reason)
    buffer, at = Persistent("shared bindings", size), 0
    starts: dict[str, int] = {}
    for (source, offset, length), own in bundles:
        words = (length // 4,)
        copies.copy(View.of(source, _U32, words, offset), View.of(buffer, _U32, words, at))
        starts |= {name: start - offset + at for name, start in own.items()}
        at += length
    return _Bundle(Slice(buffer, 0, size), starts)


def _sharing(device: wgpu.GPUDevice, dispatch: Dispatch, excess: int) -> list[Dispatch]:
    """The dispatch with `excess` fewer bindings, after any copies that this takes."""
    copies, bundles = Recording(device), _bundles(device, dispatch)
    excess -= sum(len(each.starts) - 1 for each in bundles)
    if excess >= max(len(bundles), 1):
        raise too_many_buffers(device, excess - max(len(bundles) - 1, 0))
    if excess > 0:
        bundles[: excess + 1] = [_copied_together(copies, bundles[: excess + 1])]
    # In an order that does not change with their sizes, so that a resize seldom compiles.
    groups = sorted((sorted(starts.items()), span) for span, starts in bundles if len(starts) > 1)
    resources, words = dict(dispatch.resources), []
    for members, span in groups:
        for name, start in members:
            resources[name] = span if span.buffer else None
            words.append((start - span.offset) // 4)
    resources[STARTS] = np.array(words + [0] * (-len(words) % 4), _U32).tobytes()
    shared = tuple(tuple(name for name, _ in members) for members, _ in groups)
    kernel = dispatch.kernel._replace(
        options=dispatch.kernel.options._replace(shared_arrays=shared)
    )
    return [*copies.dispatches, Dispatch(kernel, resources, dispatch.grid)]
