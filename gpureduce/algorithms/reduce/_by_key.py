"""Reductions with a result for each key.

Neighbouring elements with the same key form a *run*. A stable sort of the runs by key makes each
group one segment of runs, and the segments are then reduced. See kernels/reduce/runs.wesl.
"""

from __future__ import annotations

import attrs

from gpureduce._boxes import ceil_div
from gpureduce.algorithms._fold import Fold
from gpureduce.algorithms._tiling import TiledChunk, check_in_rows, in_rows, tiles_of
from gpureduce.algorithms.reduce._atomic import reduce_atomically
from gpureduce.algorithms.reduce._segments import (
    QUADS,
    SegmentFolder,
    Segments,
    plain_offsets,
    with_carry,
)
from gpureduce.algorithms.scan._scan import running_total
from gpureduce.algorithms.sort._radix import group_encoding, group_offsets, most_sorted, radix_sort
from gpureduce.gpu._code import ShaderParts, flags, mounted
from gpureduce.inputs._selection import SelectedInput
from gpureduce.ops._elements import DTYPES
from gpureduce.outputs._slots import SlotBuffer, Slots
from gpureduce.runtime._length import Length
from gpureduce.runtime._recording import Recording
from gpureduce.runtime._view import View

# No run crosses a block of this many quads.
_BLOCK_QUADS = 8
# A run's start has 27 bits. Padding each row of an image to whole quads may take two of them.
_MOST_CHUNK_ELEMENTS = 1 << 25
_WHAT = "the runs of keys", "reduce a part of the source"


def reduce_by_key(
    recording: Recording,
    input: SelectedInput,
    fold: Fold,
    groups: int,
    into: Slots,
    origin: int = 0,
) -> None:
    """For one chunk of a larger array, `origin` is the index of its first element."""
    is_placed = origin and fold.traits.reads_index
    if not is_placed and reduce_atomically(recording, input, fold, groups, into):
        return
    device, is_image = recording.device, input.signature.is_image
    most = min(_MOST_CHUNK_ELEMENTS, most_sorted(device, 16))
    if is_image and fold.in_order:
        check_in_rows(input)
    tiling = attrs.evolve(QUADS, is_image=is_image)
    chunks = tiles_of(input, tiling, most, from_quad=True, origin=origin)
    chunks = [in_rows(each, QUADS) for each in chunks] if is_image else chunks
    into = with_carry(recording, fold, into, groups * input.planes, len(chunks))
    # Each kernel binds only what it reads.
    labels, elements = input.beside(without=("test", "weight")), input.beside(without=("label",))
    for chunk in chunks:
        walk = mounted("walk", "walks/rows.wesl") if is_image else QUADS.walk(chunk.is_nested)
        keys, runs, length = _runs(recording, labels, chunk, walk, groups)
        keys, runs = radix_sort(recording, keys, group_encoding(groups - 1), length, [runs])
        offsets = plain_offsets(device, group_offsets(recording, keys, length, groups))
        resources = {**_placed(elements, chunk), "sorted_runs": runs.buffer}
        folder = SegmentFolder(
            recording, fold, elements.signature.code | walk, resources, input.planes, has_runs=True
        )
        nothing = SlotBuffer(None, 0)
        own = into if chunk is chunks[-1] else into._replace(results=nothing, host_results=nothing)
        continued = 0 if chunk is chunks[0] else groups
        folder.record(Segments(offsets, 0, groups, continued, length.most), length, own)


def _placed(input: SelectedInput, chunk: TiledChunk) -> dict[str, object]:
    """The resources that read a chunk from `input`, which may have other side inputs."""
    walk = {name: given for name, given in chunk.resources.items() if "." not in name}
    return walk | input.place(chunk.chunk).named("source")


def _runs(
    recording: Recording, input: SelectedInput, chunk: TiledChunk, walk: ShaderParts, groups: int
) -> tuple[View, View, Length]:
    """Finds the runs of a chunk. Gives the key of each run, the runs, and their number."""
    u32, quads = DTYPES["u32"], chunk.grid[0]
    blocks = ceil_div(quads, _BLOCK_QUADS)
    marks, counts = (recording.array(u32, (blocks * words,), *_WHAT) for words in (2, 1))
    code = input.signature.code | walk
    resources = {
        **_placed(input, chunk),
        "runs_job": {"groups": groups},
        "block_marks": marks.buffer,
    }
    marking = {**resources, "block_counts": counts.buffer}
    recording.for_each(quads, "reduce/find_runs.wesl", code | flags("MARKS"), marking)
    ends = running_total(recording, counts, exclusive=False)
    keys, runs = (recording.array(u32, (4 * quads,), *_WHAT) for _ in range(2))
    resources |= {"block_counts": ends.buffer, "run_keys": keys.buffer, "runs": runs.buffer}
    recording.for_each(quads, "reduce/find_runs.wesl", code, resources)
    return keys, runs, Length(keys.size, ends.take((-1,)))
