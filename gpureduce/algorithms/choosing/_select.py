"""Writes the selected elements one after another, where a scan of their number puts them."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any

import attrs
import wgpu

from gpureduce._boxes import ceil_div
from gpureduce._errors import ArgumentError
from gpureduce.algorithms._copy import copy_view
from gpureduce.algorithms._fold import Fold, Request, fold_of
from gpureduce.algorithms._tiling import Tiles, Tiling, count_of, is_in_rows, tiles_of
from gpureduce.algorithms.scan._initial import initial_code
from gpureduce.algorithms.scan._launch import ScanLaunch, choose_scan_launch
from gpureduce.algorithms.scan._scan import scan_job, scan_lines
from gpureduce.gpu._code import constants, flags, library_module, mounted
from gpureduce.gpu._device import binding_limit, cached_on_device, window_alignment
from gpureduce.gpu._dispatch import Slice
from gpureduce.inputs._input import MOST_POSITIONS, Form, Input
from gpureduce.ops._binop import BinOp
from gpureduce.ops._definitions import WeslText
from gpureduce.ops._elements import DTYPES, DType, widened
from gpureduce.policy import _table
from gpureduce.policy._table import Policy
from gpureduce.runtime._recording import RESULT, Dispatch, Kernel, Recording
from gpureduce.runtime._results import Decoder, Layout
from gpureduce.runtime._view import View

_COUNT = BinOp._of(WeslText(library_module("choosing/count.wesl")), True, "count")
# As in choosing/items.wesl.
_NO_WORD = 0xFFFFFFFF


@functools.cache
def _converter(dtype: DType) -> Decoder:
    """Cached, so that equal layouts compare equal."""
    return lambda values: values.astype(dtype)


@cached_on_device
def _launch(
    device: wgpu.GPUDevice, policy: Policy, form: Form, item_words: int, indices: bool
) -> tuple[Fold, ScanLaunch]:
    fold = fold_of(device, _COUNT, form.element, form.channels)
    launch = choose_scan_launch(device, policy, fold, Request(), None, "select")
    tile = "choosing/blocked.wesl" if launch.tiling.in_order else "choosing/striped.wesl"
    # Short items are staged in the workgroup memory that held the quads' counts, if they fit.
    fitting_stripes = launch.tiling.batch * form.channels // (4 * item_words)
    stripes = min(fitting_stripes, 2) if item_words <= 2 else 0
    code = form.code | fold.code | launch.code | mounted("tile", tile)
    code |= flags(INDICES=indices, STAGED=stripes)
    code |= constants(ITEM_WORDS=item_words, STAGED_STRIPES=stripes, OUTPUTS=form.channels)
    code |= initial_code(device, fold.instance.accumulator, widened(form.element))
    return fold, attrs.evolve(launch, code=code)


@functools.lru_cache(maxsize=256)
def _kernels(
    launch: ScanLaunch, is_image: bool, is_nested: bool, single_pass: bool
) -> tuple[Kernel, Kernel]:
    code = launch.code | launch.tiling.walk(is_nested)
    code |= mounted("walk", "walks/rows.wesl" if is_image else "walks/runs.wesl")
    if not single_pass:
        code = attrs.evolve(code, conditions=code.conditions - {"SINGLE_PASS"})
    return Kernel("scan/tiles.wesl", code), Kernel("scan/totals.wesl", code)


def select_elements(
    device: wgpu.GPUDevice, input: Input, indices: bool, count_out: View | None
) -> Recording:
    form, capacity = input.form, count_of(input)
    if input.planes > 1:
        raise ArgumentError(
            f"Select takes at most four components, not {input.planes}; select the indices of one"
        )
    if capacity > MOST_POSITIONS:
        raise ArgumentError(
            f"the source has {capacity:,} elements, but Select takes at most 2³¹; take a part of it"
        )
    if indices:
        layout = Layout(DTYPES["u32"], (capacity,), _converter(DTYPES["i64"]), is_counted=True)
    else:
        shape = capacity, *input.channel_shape
        layout = Layout(widened(form.element), shape, _converter(form.element), is_counted=True)
    item_words = layout.dtype.itemsize * math.prod(layout.shape[1:]) // 4
    fold, launch = _launch(
        device, _table.policy_for(device, form.code.conditions), form, item_words, indices
    )
    is_side_by_side = form.is_image and not is_in_rows(input)
    windows = _windows(input, launch.tiling, is_side_by_side)
    parts = list(_parts(device, capacity, item_words))
    # A single pass must run each tile once, and after all that come before it.
    single_pass = launch.single_pass and len(parts) == 1 and not is_side_by_side
    is_nested = any(window.is_nested for window in windows)
    kernels = _kernels(launch, form.is_image, is_nested, single_pass)
    shared = {"scan_job": scan_job(launch), "scan_initial": None}
    launch = attrs.evolve(launch, single_pass=single_pass)
    dispatches: list[Dispatch] = []
    for each in scan_lines(device, fold, launch, kernels, windows, shared, Request()):
        # Only the GPU knows where a window's items go, so it is read for each part they may reach.
        writes_items = each.kernel is kernels[0]
        for part in parts if writes_items else parts[:1]:
            if part["items_job"]["first"] <= each.resources["reach"]:
                dispatches.append(each._replace(resources={**each.resources, **part}))
    if count_out is not None:
        count = View.of(RESULT, DTYPES["u32"], (), layout.byte_size - 4)
        dispatches += copy_view(device, count, count_out.reshaped(()))
    return Recording(dispatches, layout, () if single_pass else kernels[1:], not single_pass)


def _parts(device: wgpu.GPUDevice, capacity: int, item_words: int) -> Iterator[dict[str, Any]]:
    """The resources for each part of the result that one binding reaches."""
    item_bytes, alignment = 4 * item_words, window_alignment(device)
    most = (binding_limit(device) - 4) // (item_bytes * alignment) * alignment
    for first in range(0, max(capacity, 1), most):
        length, is_last = min(capacity - first, most), first + most >= capacity
        count_word = length * item_words if is_last else _NO_WORD
        yield {
            "item_words": Slice(RESULT, first * item_bytes, length * item_bytes + 4 * is_last),
            "items_job": {"first": first, "length": length, "count_word": count_word},
        }


def _windows(input: Input, tiling: Tiling, is_side_by_side: bool) -> list[Tiles]:
    """The windows, each with a "reach": the place in the result that its items cannot pass."""
    is_image = input.form.is_image
    windows = tiles_of(input, attrs.evolve(tiling, is_image=is_image))
    if is_side_by_side:
        windows = list(_row_by_row(windows, tiling, input.shape[-1]))
    elif is_image:
        windows = [_in_rows(each, tiling) for each in windows]
    return [w._replace(resources={**w.resources, "reach": w.first + w.length}) for w in windows]


def _in_rows(window: Tiles, tiling: Tiling, rows: int | None = None, first_row: int = 0) -> Tiles:
    """Recuts an image's window for walks/rows.wesl. A run of tiles covers `rows` rows, or all."""
    image = window.resources["image"]
    width, height = image["size"]
    tile_quads = tiling.capacity // 4
    run_quads = ceil_div(width, 4) * (rows or height * window.grid[2])
    walk = {
        "size": (width, height or 1),
        "first_row": first_row,
        "run_quads": run_quads,
        "row_quads": ceil_div(width, 4) or 1,
        "tile_quads": tile_quads,
    }
    resources = {**window.resources, "rows": image | walk}
    return window._replace(resources=resources, grid=(ceil_div(run_quads, tile_quads) or 1, 1, 1))


def _row_by_row(windows: list[Tiles], tiling: Tiling, width: int) -> Iterator[Tiles]:
    """Textures that lie side by side take turns in each row, and so do their tiles in the scan."""
    across = {each.first % width: _in_rows(each, tiling, 1).grid[0] for each in windows}
    *starts, row_slots = itertools.accumulate(map(across.get, sorted(across)), initial=0)
    for window in windows:
        image, column = window.resources["image"], window.first % width
        height = image["size"][1]
        for layer in range(window.grid[2]):
            row = (window.first + layer * image["layer_pitch"]) // width
            first_slot = row * row_slots + starts[sorted(across).index(column)]
            job = {"first_slot": first_slot, "row_slots": row_slots}
            tiles = _in_rows(window, tiling, 1, layer * height)
            yield tiles._replace(
                resources={**tiles.resources, "scan_job": job}, grid=(across[column], 1, height)
            )
