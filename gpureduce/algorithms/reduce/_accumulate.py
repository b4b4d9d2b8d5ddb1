"""`Accumulate`: a result for each element, over all runs. See kernels/reduce/accumulate.wesl."""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce._errors import ArgumentError
from gpureduce._memo import memoised
from gpureduce.algorithms._columns import element_tiling
from gpureduce.algorithms._fold import Fold, fold_of
from gpureduce.algorithms._tiling import MOST_CHUNK_BYTES, ChunkKernels, Tiling, tiles_of
from gpureduce.algorithms.reduce._ring import Ring
from gpureduce.gpu._code import ShaderParts, flags, generated
from gpureduce.gpu._device import binding_alignment, binding_limit
from gpureduce.gpu._dispatch import Slice, storage_buffer
from gpureduce.gpu._words import packed_words
from gpureduce.inputs._input import Signature
from gpureduce.inputs._selection import SelectedInput
from gpureduce.ops._binop import BinOp
from gpureduce.ops._elements import widened
from gpureduce.ops._instance import spelled
from gpureduce.ops._variants import leaves, weighted
from gpureduce.outputs._kept import Kept
from gpureduce.policy._table import Policy
from gpureduce.runtime._length import Length
from gpureduce.runtime._recording import Kernel, Recording, Result, split_grid
from gpureduce.runtime._view import View

_PARTS = "latest", "recent", "older"
_COUNT_RUN = Kernel("reduce/count_run.wesl", ShaderParts())


def _is_own_result(fold: Fold) -> bool:
    """Whether the result can serve as the state, which halves what a run writes."""
    return fold.traits.picks_element and fold.state_words == fold.channels


@memoised
def _kernels(
    device: wgpu.GPUDevice, policy: Policy, signature: Signature, fold: Fold
) -> tuple[Tiling, ChunkKernels]:
    tiling = element_tiling(device, policy, signature.is_image)
    readers, writers = (
        tuple((name, f"gpureduce::reduce::carried::{name}") for name in names)
        for names in (_PARTS, ("note_latest", *(f"set_{part}" for part in _PARTS)))
    )
    carried = fold.words("carried", readers=readers, writers=writers)
    code = signature.code | fold.code | carried | flags(RESULT_IS_STATE=_is_own_result(fold))
    code |= flags(CASCADE=fold.traits.rounds, OPERATOR_CAPTURES=bool(fold.code.params))
    return tiling, tiling.kernels("reduce/accumulate.wesl", code)


@attrs.define
class _States:
    """What is kept from run to run."""

    # How many runs there have been.
    runs: wgpu.GPUBuffer
    ring: Ring | None = None
    # The states without weights, and with them: a buffer for each of `_PARTS`, or for each bank of
    # the ring. Once weights have been given, only the weighted states are used.
    plain: list[wgpu.GPUBuffer] | None = None
    weighted: list[wgpu.GPUBuffer] | None = None
    # Holds 1 until the plain states have been converted to weighted ones.
    must_convert: wgpu.GPUBuffer | None = None


def accumulate(
    recording: Recording,
    input: SelectedInput,
    op: BinOp,
    kept: Kept,
    start: object,
    window: int | None,
) -> Result:
    """Folds this run into the kept states. `op` is the operator before any weights apply.

    The states start afresh when `start` changes, or the operator, type, shape or window does.
    """
    if input.is_ragged:
        raise ArgumentError("the textures of a list must have one size, to be accumulated")
    device, signature = recording.device, input.signature
    value, shape = widened(signature.element), (*input.shape, *input.channel_shape)
    key, slots = (start, op, value, shape, window), math.prod(input.extents)
    states = kept.get("states", key, lambda: _States(storage_buffer(device, 4, "the states")))
    plain = fold = fold_of(device, op, signature.element, signature.channels)
    is_weighted = input.has("weight") or states.weighted is not None
    if is_weighted:
        has_exact_products = value.kind != "f" and value.itemsize == 4
        fold = fold_of(
            device, weighted(op, has_exact_products), signature.element, signature.channels
        )
    result = fold.output(recording, shape)
    if window and not states.ring:
        states.ring = Ring.of(recording, input, fold, window)
    ring = states.ring

    def allocate() -> list[Any]:
        parts = len(_PARTS) if fold.traits.rounds else 1
        sizes = ring.buffer_sizes(recording, fold) if ring else [slots * fold.stored_bytes] * parts
        return [storage_buffer(device, size, "the states") for size in sizes]

    if _is_own_result(fold) and not ring:
        buffers = [result.buffer]
    elif not is_weighted:
        buffers = states.plain = states.plain or allocate()
    else:
        # These buffers go through `kept`, so that no recording from before the weights is used
        # again.
        buffers = states.weighted = kept.get("weighted states", key, allocate)
        if states.plain:
            _convert_once(recording, states, plain, fold)
    if not is_weighted:
        kept.drop("weighted states")
    if ring:
        ring.record(recording, input, fold, buffers, states.runs, result)
    else:
        _fold_run(recording, input, fold, buffers, states.runs, result)
    recording.dispatch(_COUNT_RUN, {"runs": states.runs}, (1, 1, 1))
    return result


def _fold_run(
    recording: Recording,
    input: SelectedInput,
    fold: Fold,
    buffers: list[Any],
    runs: wgpu.GPUBuffer,
    result: Result,
) -> None:
    device, planes = recording.device, input.planes
    tiling, kernels = _kernels(device, recording.policy, input.signature, fold)
    slot_bytes = fold.slots(result, buffers[0]).slot_bytes
    room = min(binding_limit(device) // 2, MOST_CHUNK_BYTES) // (slot_bytes * planes)
    for chunk in tiles_of(input, tiling, room) if math.prod(input.extents) else []:
        first, count = chunk.first * planes, chunk.length * planes
        resources = {**chunk.resources, "runs": runs}
        for part, buffer in zip(_PARTS, buffers, strict=False):
            bound = fold.slots(result, buffer).after(first).bound(device, count)
            resources |= {**bound, f"{part}_states": bound["fold_partials"]}
        job = {"planes": planes, "origin": (bound["slots_job"]["first"] - first) % (1 << 32)}
        for tile, grid in split_grid(device, chunk.grid):
            placed = {"accumulate_job": {**job, "first_tile": tile}}
            recording.dispatch(kernels.for_chunk(chunk), resources | placed, grid)


def _convert_once(recording: Recording, states: _States, plain: Fold, fold: Fold) -> None:
    """The next run carries the plain states over to the weighted ones, and later runs skip that."""
    device = recording.device
    if states.must_convert is None:
        states.must_convert = device.create_buffer_with_data(
            data=np.ones(1, np.uint32), usage="STORAGE"
        )
    flag = View.of(states.must_convert, np.dtype(np.uint32), ())
    sizes = [each.state_words // each.channels for each in (plain, fold)]
    bundle, starts = states.ring.bundle if states.ring else 1, [0, 0]
    step = max(binding_alignment(device), bundle)
    most = min(binding_limit(device), MOST_CHUNK_BYTES) // (4 * max(sizes) * step) * step
    for pair in zip(leaves(plain.op), leaves(fold.op), strict=True):
        old, new = (fold_of(device, each, fold.element, 1) for each in pair)
        for buffers in zip(states.plain or (), states.weighted or (), strict=True):
            accumulators = buffers[1].size // (4 * sizes[1])
            for first in range(0, accumulators, most):
                count = min(accumulators - first, most)
                old_states, new_states = (
                    Slice(buffer, 4 * size * first, 4 * size * count)
                    for buffer, size in zip(buffers, sizes, strict=True)
                )
                job = {"sizes": sizes, "starts": starts, "bundle": bundle}
                resources = {"reweigh_job": job, "old_states": old_states, "new_states": new_states}
                length = Length(1, flag).times(count)
                recording.for_each(length, "reduce/reweigh.wesl", _conversion(old, new), resources)
        starts = [starts[0] + old.state_words, starts[1] + new.state_words]
    recording.fill(flag, Length(0))


def _conversion(old: Fold, new: Fold) -> ShaderParts:
    """The code that turns an accumulator of `old` into one of `new`. Neither may be fused."""
    module = getattr(new.op._definition, "module", None)
    function = "" if old.op == new.op else f"gpureduce::ops::{module}::of_unweighted"
    before = spelled(old.instance.accumulator)
    reader = (("read", "gpureduce::reduce::carried::old_word"),)
    writer = (("write", "gpureduce::reduce::carried::set_new_word"),)
    return (
        new.instance.code
        | packed_words("old_words", old.instance.accumulator, before, readers=reader)
        | packed_words("new_words", new.instance.accumulator, "op::Acc", writers=writer)
        | generated(
            "reweighed", f"fn converted(a: {before}) -> op::Acc {{ return {function}(a); }}"
        )
    )
