"""Stream compaction: a scan counts the selected elements, which tells each where it goes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any, Literal

import attrs
import wgpu

from gpureduce._errors import ArgumentError
from gpureduce.algorithms._fold import Fold, Request, fold_of
from gpureduce.algorithms._tiling import TiledChunk, Tiling, count_of, in_rows, is_in_rows, tiles_of
from gpureduce.algorithms.scan._launch import ScanLaunch, choose_scan_launch
from gpureduce.algorithms.scan._tiles import TileScan
from gpureduce.algorithms.select._layouts import chosen_layout
from gpureduce.gpu._code import constants, flags, library_module, mounted
from gpureduce.gpu._device import binding_alignment, binding_limit
from gpureduce.gpu._dispatch import Slice
from gpureduce.inputs._input import MOST_POSITIONS, Signature
from gpureduce.inputs._selection import SelectedInput
from gpureduce.ops._binop import BinOp
from gpureduce.ops._definitions import WeslText
from gpureduce.policy._table import Policy
from gpureduce.runtime._recording import Recording, Result

ItemKind = Literal["values", "indices", "keys"]

_COUNT = BinOp._of(WeslText(library_module("scan/count.wesl")), True, "count")
# Tells select/items.wesl that this part of the result does not hold the count.
_NO_WORD = 0xFFFFFFFF


def _launch(
    device: wgpu.GPUDevice,
    policy: Policy,
    signature: Signature,
    item_words: int,
    item: ItemKind,
    is_grouped: bool,
) -> tuple[Fold, ScanLaunch]:
    fold = fold_of(device, _COUNT, signature.element, signature.channels)
    launch = choose_scan_launch(device, policy, fold, Request(), None, "select")
    tile = "select/blocked.wesl" if launch.tiling.in_order else "select/striped.wesl"
    code = signature.code | fold.code | launch.code | mounted("tile", tile)
    code |= flags(INDICES=item == "indices", KEYS=item == "keys", GROUPED=is_grouped)
    code |= flags(INTERLEAVED=not launch.tiling.in_order)
    code |= constants(ITEM_WORDS=item_words)
    return fold, attrs.evolve(launch, code=code)


def compact(
    recording: Recording, input: SelectedInput, item: ItemKind, groups: int | None = None
) -> Result:
    """An item for each selected element. With `groups`, elements in no group are left out."""
    device, signature, capacity = recording.device, input.signature, count_of(input)
    if input.planes > 1:
        raise ArgumentError(
            f"Select takes at most four components, not {input.planes}; select the indices of one"
        )
    if capacity > MOST_POSITIONS:
        raise ArgumentError(
            f"the source has {capacity:,} elements, but Select takes at most 2³¹; take a part of it"
        )
    result = recording.output(
        chosen_layout(signature.element, item != "values", (capacity, *input.channel_shape))
    )
    item_words = result.layout.dtype.itemsize * math.prod(result.layout.shape[1:]) // 4
    policy = recording.policy_for(signature.code)
    fold, launch = _launch(device, policy, signature, item_words, item, groups is not None)
    is_side_by_side = signature.is_image and not is_in_rows(input)
    chunks = _chunks(input, launch.tiling, is_side_by_side)
    parts = list(_parts(device, result, item_words, groups or 0))
    # A single pass must run each tile once, and after all that come before it.
    single_pass = launch.single_pass and len(parts) == 1 and not is_side_by_side
    ends_early = "COUNTED" in signature.code.conditions and len(chunks) == 1
    walk = launch.tiling.walk(any(chunk.is_nested for chunk in chunks))
    if signature.is_image:
        walk |= mounted("walk", "walks/rows.wesl") | flags(ONE_LAYER=_is_flat(input))
    scan = TileScan(
        recording, fold, attrs.evolve(launch, single_pass=single_pass), walk, ends_early
    )

    def parts_reached(chunk: TiledChunk) -> list[dict[str, Any]]:
        """Only the GPU knows where a chunk's items go, so each part in reach reads the chunk."""
        return [part for part in parts if part["items_job"]["first"] <= chunk.first + chunk.length]

    scan.record(chunks, {"items_job": parts[0]["items_job"]}, parts_reached)
    return result


def _is_flat(input: SelectedInput) -> bool:
    """Whether an image has no axis of layers: its boxes have only rows, columns and channels."""
    return all(len(box) == 3 for box in input.parts())


def _parts(
    device: wgpu.GPUDevice, result: Result, item_words: int, groups: int
) -> Iterator[dict[str, Any]]:
    """The resources for each part of the result that one binding reaches."""
    item_bytes, capacity = 4 * item_words, result.layout.shape[0]
    alignment = binding_alignment(device)
    most = (binding_limit(device) - 4) // (item_bytes * alignment) * alignment
    for first in range(0, max(capacity, 1), most):
        length, is_last = min(capacity - first, most), first + most >= capacity
        count_word = length * item_words if is_last else _NO_WORD
        words = Slice(result.buffer, first * item_bytes, length * item_bytes + 4 * is_last)
        job = {"first": first, "length": length, "count_word": count_word, "groups": groups}
        yield {"item_words": words, "items_job": job}


def _chunks(input: SelectedInput, tiling: Tiling, is_side_by_side: bool) -> list[TiledChunk]:
    is_image = input.signature.is_image
    chunks = tiles_of(input, attrs.evolve(tiling, is_image=is_image))
    if is_side_by_side:
        return list(_row_by_row(chunks, tiling, input.shape[-1]))
    return [in_rows(each, tiling) for each in chunks] if is_image else chunks


def _row_by_row(chunks: list[TiledChunk], tiling: Tiling, width: int) -> Iterator[TiledChunk]:
    """Cuts textures that lie side by side into rows, and numbers their tiles in source order."""
    across = {each.first % width: in_rows(each, tiling, 1).grid[0] for each in chunks}
    *starts, row_slots = itertools.accumulate(map(across.get, sorted(across)), initial=0)
    for chunk in chunks:
        image, column = chunk.resources["image"], chunk.first % width
        height = image["size"][1]
        for layer in range(chunk.grid[2]):
            row = (chunk.first + layer * image["layer_pitch"]) // width
            first_slot = row * row_slots + starts[sorted(across).index(column)]
            job = {"first_slot": first_slot, "row_slots": row_slots}
            tiles = in_rows(chunk, tiling, 1, layer * height)
            yield tiles._replace(
                resources={**tiles.resources, "scan_job": job}, grid=(across[column], 1, height)
            )
