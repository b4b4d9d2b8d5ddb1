"""The dispatches of a prefix scan. See kernels/scan/tree.wesl for the method."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import wgpu

from gpureduce import ops
from gpureduce.algorithms._fold import Fold, Request, fold_of, partials
from gpureduce.algorithms._tiling import Tiles, run_tiles
from gpureduce.algorithms.scan._initial import encode_initial, initial_code
from gpureduce.algorithms.scan._launch import ScanLaunch, choose_scan_launch
from gpureduce.algorithms.scan._output import Output
from gpureduce.gpu._code import library_module
from gpureduce.gpu._device import cached_on_device
from gpureduce.inputs._input import Form, Input
from gpureduce.ops._binop import BinOp
from gpureduce.ops._definitions import BuiltIn, WeslText
from gpureduce.ops._elements import widened
from gpureduce.policy import _table
from gpureduce.runtime._recording import Constant, Dispatch, Kernel, Recording, split_grid

# As in scan/tree.wesl.
_DIGIT_BITS = 5
# A millisecond or two on a GPU.
_PATIENCE = 4096
_WRAPPING_SUM = BinOp._of(WeslText(library_module("scan/sum.wesl")), True, "sum")


def scan_launch(
    device: wgpu.GPUDevice, form: Form, op: BinOp, request: Request
) -> tuple[Fold, ScanLaunch]:
    fold = fold_of(device, _WRAPPING_SUM if op == ops.sum else op, form.element, form.channels)
    return fold, choose_scan_launch(device, _table.policy_of(device), fold, request)


@cached_on_device
def _kernels(
    device: wgpu.GPUDevice, form: Form, fold: Fold, launch: ScanLaunch, output: Output, nested: bool
) -> tuple[Kernel, Kernel]:
    """The kernel that writes the outputs, and the one that may have to run ahead of it."""
    code = form.code | fold.code | launch.tiling.walk(nested) | launch.code | output.code
    code |= initial_code(fold.instance.accumulator, widened(form.element))
    return Kernel("scan/tiles.wesl", code), Kernel("scan/totals.wesl", code)


def scan(
    device: wgpu.GPUDevice, input: Input, op: BinOp, exclusive: bool, initial: Any, request: Request
) -> Recording:
    fold, launch = scan_launch(device, input.form, op, request)
    output, lines = Output.of(fold.instance.result, input), input.planes
    # A power of two keeps windows aligned.
    most = 1 << max(min(input.most // lines, output.most(device)).bit_length() - 1, 0)
    windows = list(run_tiles(input, launch.tiling, most, from_quad=True))
    is_nested = any(window.is_nested for window in windows)
    write, post_totals = _kernels(device, input.form, fold, launch, output, is_nested)

    accumulator = None if isinstance(op._definition, BuiltIn) else fold.instance.accumulator
    start = encode_initial(initial, accumulator, widened(fold.element), output.per_element)
    tiles = sum(window.grid[0] for window in windows)
    levels, slots = max(tiles - 1, 1).bit_length() // _DIGIT_BITS + 1, 2 * tiles * lines
    shared = {
        "scan_initial": Constant(start.words) if start.words else None,
        "fold_mailbox": fold.mailbox(device, slots, lines),
        "fold_tags": partials(device, 4 * slots, ("tags", fold.state_words, lines)),
    }
    job = {
        "trips": launch.tiling.trips,
        "tile_quads": launch.tiling.tile[0] // 4,
        "slots": slots,
        "tiles": tiles,
        "levels": levels,
        "patience": _PATIENCE,
        "exclusive": exclusive,
        "initial_kind": start.kind,
    }

    def sweep(kernel: Kernel, over: list[Tiles], level: int = 0) -> Iterator[Dispatch]:
        first_slot = 0
        for window in over:
            outputs, written = output.bound(device, window.first, window.length)
            placed = {**job, **written, "level": level, "first_slot": first_slot}
            for first, grid in split_grid(device, window.grid, request.max_workgroups):
                own = {**outputs, "scan_job": {**placed, "first_tile": first}}
                yield Dispatch(kernel, {**window.resources, **shared, **own}, grid)
            first_slot += window.grid[0]

    dispatches: list[Dispatch] = []
    if not launch.single_pass and tiles > 1:
        dispatches += sweep(post_totals, windows)
        for level in range(1, levels):
            if nodes := (tiles - 1) >> (_DIGIT_BITS * level):
                dispatches += sweep(
                    post_totals, [windows[0]._replace(grid=(nodes, lines, 1))], level
                )
    layout = output.layout.shaped((math.prod(input.shape), *input.channel_shape))
    spares = () if launch.single_pass else (post_totals,)
    return Recording([*dispatches, *sweep(write, windows)], layout, spares)
