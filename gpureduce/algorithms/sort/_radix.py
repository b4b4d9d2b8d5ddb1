"""A stable radix sort of an array, with up to two payloads. See kernels/sort/scatter.wesl."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import wgpu

from gpureduce._boxes import ceil_div
from gpureduce._errors import ArgumentError
from gpureduce._typing import DType
from gpureduce.algorithms._radix_keys import KeyEncoding
from gpureduce.algorithms.scan._launch import tree_states
from gpureduce.algorithms.scan._scan import running_total
from gpureduce.gpu._code import ShaderParts, constants, flags, mounted, thresholds
from gpureduce.gpu._device import binding_limit, most_threads
from gpureduce.inputs._input import channel_code
from gpureduce.ops._elements import DTYPES, value_code
from gpureduce.policy._table import Policy
from gpureduce.runtime._length import Length
from gpureduce.runtime._recording import Kernel, Recording
from gpureduce.runtime._view import View

_U32 = DTYPES["u32"]
# A tile state keeps two bits of its word for flags.
_MOST_KEYS = (1 << 30) - 1
# How often a thread looks for another tile's count before it gives up: a millisecond or two.
_PATIENCE = 4096
# Each workgroup that counts digits adds its counts to one table, so there should be few of them.
_COUNTING_WORKGROUPS = 256
_MOST_TILES_EACH = 16
_NAMES = "keys", "first", "second"
_SORT_LESS = "sort a part of the source"


class _SortLaunch(NamedTuple):
    code: ShaderParts
    tile: int
    digit_bits: int


def _launch(device: wgpu.GPUDevice, policy: Policy, key: DType, words: int) -> _SortLaunch:
    """The policy's shape for an item of so many words, cut to fit the workgroup memory."""
    shape, warp = policy.shape("sort", words), policy.warp
    threads, batch, digit_bits = min(shape.workgroup[0], most_threads(device)), shape.batch, 8

    def memory() -> int:
        pool = max(4 * batch * threads, 2 * threads // warp << digit_bits)
        return 4 * (pool + (2 << digit_bits) + 2 * tree_states(threads)) + 64

    while memory() > device.limits["max-compute-workgroup-storage-size"]:
        if threads > 256:
            threads //= 2
        elif 4 * batch * warp > 2 << digit_bits:
            batch -= 1
        else:
            digit_bits -= 1
    code = constants(THREADS=threads, BATCH=batch, WARP=warp, DIGIT_BITS=digit_bits)
    code |= constants(TREE_STATES=tree_states(threads)) | thresholds("BATCH", batch, (2, 3, 4))
    code |= thresholds("THREADS_OVER", threads - 1, (4, 16, 64, 256))
    code |= mounted("op", "scan/count.wesl") | channel_code(2) | value_code(key, device)
    has_ballots = "subgroup" in device.features and not policy.is_cpu
    code |= flags(SINGLE_PASS=policy.waits, SUBGROUPS=has_ballots, TREE_LOOPS=policy.tree_loops)
    return _SortLaunch(code, 4 * batch * threads, digit_bits)


def most_sorted(device: wgpu.GPUDevice, item_bytes: int) -> int:
    return min((binding_limit(device) - 4) // item_bytes, _MOST_KEYS)


def check_sortable(device: wgpu.GPUDevice, count: int, item_bytes: int) -> None:
    if count > (most := most_sorted(device, item_bytes)):
        raise ArgumentError(
            f"this needs a sort of {count:,} elements, but the device sorts at most {most:,}, "
            f"which is what one binding holds; {_SORT_LESS}"
        )


def group_encoding(groups: int) -> KeyEncoding:
    """The encoding of the numbers of groups, from 0 up to and including `groups`."""
    return KeyEncoding(max(groups.bit_length(), 1))


def radix_sort(
    recording: Recording,
    keys: View,
    encoding: KeyEncoding,
    length: Length,
    payloads: Sequence[View | None] = (),
    *,
    descending: bool = False,
) -> list[View]:
    """The sorted keys, then each payload in the keys' order. Each has room for a count after it.

    The keys and payloads must be contiguous, and start their buffers. A first payload of None
    stands for the keys' indices.
    """
    device, room = recording.device, keys.shape[0]
    columns = [keys, *(each or View.of(None, _U32, (room,)) for each in payloads)]
    words = [each.dtype.itemsize * math.prod(each.shape[1:]) // 4 for each in columns]
    check_sortable(device, room, 4 * max(words))
    code, tile, digit_bits = _launch(device, recording.policy, keys.dtype, sum(words))
    passes, digits = ceil_div(encoding.bits, digit_bits), 1 << digit_bits
    tiles = ceil_div(room, tile) or 1
    waits, (_, first, second) = recording.policy.waits, [*words, 0, 0][:3]
    code |= encoding.code | length.code()
    # The kernel that counts reads no payload. It counts for all passes at once only if workgroups
    # may wait for each other.
    code |= constants(PASSES=passes if waits else 1)
    moving = constants(FIRST_WORDS=first, SECOND_WORDS=second)
    moving |= flags(FIRST_PAYLOAD=first, SECOND_PAYLOAD=second)
    count, scatter = Kernel("sort/count.wesl", code), Kernel("sort/scatter.wesl", code | moving)
    tiles_each = min(ceil_div(tiles, _COUNTING_WORKGROUPS), _MOST_TILES_EACH) if waits else 1
    tiles_each = 1 if length.count else tiles_each
    job = {"tiles": tiles, "tiles_each": tiles_each, "patience": _PATIENCE}
    shared = length.resources(device) | encoding.order(descending)
    grid = recording.grid(length, tile)
    state: Any = None
    for number in range(passes):
        makes_indices = len(columns) > 1 and columns[1].buffer is None
        given = {
            "sort_job": {**job, "pass_number": number, "makes_indices": makes_indices},
            **shared,
        }
        given |= {f"{name}_in": each.buffer for name, each in zip(_NAMES, columns, strict=False)}
        if not waits:
            # Workgroups past a length on the GPU must still write their zeros.
            counts = recording.array(_U32, (digits * tiles,), "the digit counts", _SORT_LESS)
            recording.dispatch(
                count, {**given, "sort_state": counts.buffer}, recording.grid(tiles, 1)
            )
            state = running_total(recording, counts).buffer
        elif number == 0:
            state = recording.scratch(
                4 * digits * (passes + 2 * tiles), "the digit counts", _SORT_LESS
            )
            recording.clear(state, 4 * digits * passes)
            counting = grid if tiles_each == 1 else recording.grid(length, tile * tiles_each)
            recording.dispatch(count, {**given, "sort_state": state}, counting)
        columns = [
            attrs.evolve(each, buffer=recording.scratch(4 * n * room + 4, "the keys", _SORT_LESS))
            for each, n in zip(columns, words, strict=True)
        ]
        given |= {f"{name}_out": each.buffer for name, each in zip(_NAMES, columns, strict=False)}
        recording.dispatch(scatter, {**given, "sort_state": state}, grid)
    return columns


def group_offsets(recording: Recording, keys: View, length: Length, groups: int) -> View:
    """Where each group starts among sorted keys, and where the last one ends."""
    offsets = recording.array(_U32, (groups + 1,), "the offsets of the groups", "ask for fewer")
    resources = {"sorted_keys": keys.buffer, "group_offsets": offsets.buffer}
    resources |= length.resources(recording.device, "key_count.")
    recording.for_each(groups + 1, "sort/offsets.wesl", length.code("key_count"), resources)
    return offsets
