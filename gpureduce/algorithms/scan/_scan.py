"""The dispatches of a prefix scan. See kernels/scan/tree.wesl for the method."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import wgpu

from gpureduce import ops
from gpureduce._axes import Axes
from gpureduce._boxes import (
    box_end,
    box_start,
    ceil_power_of_two,
    floor_power_of_two,
    row_major_steps,
)
from gpureduce.algorithms._fold import Fold, Request, fold_of, partials
from gpureduce.algorithms._lines import Lines
from gpureduce.algorithms._tiling import Tiles, run_tiles, tiles_along
from gpureduce.algorithms.scan._initial import encode_initial, initial_code
from gpureduce.algorithms.scan._launch import ScanLaunch, choose_scan_launch
from gpureduce.algorithms.scan._output import Output
from gpureduce.gpu._code import Code, flags, library_module, renamed
from gpureduce.gpu._device import binding_limit, cached_on_device
from gpureduce.inputs._input import Form, Input
from gpureduce.inputs._zip import Position
from gpureduce.ops._binop import BinOp
from gpureduce.ops._definitions import BuiltIn, WeslText
from gpureduce.ops._elements import widened
from gpureduce.policy import _table
from gpureduce.runtime._recording import Constant, Dispatch, Kernel, Recording, split_grid

# As in scan/tree.wesl.
_DIGIT_BITS = 5
# How often a workgroup looks for another's state before it gives up: a millisecond or two.
_PATIENCE = 4096
_MOST_MAILBOX_BYTES = 32 << 20
# By whether the scan is flat, and whether a window's x is several axes.
_MANNERS = {
    (is_flat, is_nested): flags(NESTED=is_nested, LINES=not is_flat)
    | (Code() if is_flat else renamed(Position.of((), ()).form.code, "source", "outputs"))
    for is_flat in (False, True)
    for is_nested in (False, True)
}
_WRAPPING_SUM = BinOp._of(WeslText(library_module("scan/sum.wesl")), True, "sum")


def scan_launch(
    device: wgpu.GPUDevice, form: Form, op: BinOp, request: Request, length: int | None = None
) -> tuple[Fold, ScanLaunch]:
    """For lines of a known `length`, tiles are no longer than they need be."""
    longest = None if length is None else ceil_power_of_two(max(length, 2))
    fold = fold_of(device, _WRAPPING_SUM if op == ops.sum else op, form.element, form.channels)
    policy = _table.policy_for(device, form.code.conditions | fold.conditions)
    return fold, choose_scan_launch(device, policy, fold, request, longest)


@cached_on_device
def _kernels(
    device: wgpu.GPUDevice, form: Form, fold: Fold, launch: ScanLaunch, output: Output, manner: Code
) -> tuple[Kernel, Kernel]:
    """The kernel that writes the outputs, and the one that may have to run ahead of it."""
    code = form.code | fold.code | launch.tiling.walk(False) | launch.code | output.code | manner
    code |= initial_code(device, fold.instance.accumulator, widened(form.element))
    return Kernel("scan/tiles.wesl", code), Kernel("scan/totals.wesl", code)


def scan_job(launch: ScanLaunch) -> dict[str, Any]:
    """The fields of kernels/scan/job.wesl that neither a window nor `scan_lines` has to give."""
    idle = dict.fromkeys(
        ["row_slots", "exclusive", "initial_kind", "count", "wide_quads", "origin"], 0
    )
    tiling = launch.tiling
    return idle | {"trips": tiling.trips, "tile_quads": tiling.tile[0] // 4, "patience": _PATIENCE}


def scan(
    device: wgpu.GPUDevice,
    input: Input,
    op: BinOp,
    axis: int | None,
    exclusive: bool,
    initial: Any,
    request: Request,
) -> Recording:
    """With no `axis`, it scans the flattened input, as NumPy does."""
    axes = Axes.of(input.shape, axis)
    is_flat = all(axes.is_reduced)
    fold, launch = scan_launch(
        device, input.form, op, request, None if is_flat else axes.line_length
    )
    output = Output.of(fold.instance.result, input, is_flat)
    accumulator = None if isinstance(op._definition, BuiltIn) else fold.instance.accumulator
    start = encode_initial(initial, accumulator, widened(fold.element), output.per_element)
    job = scan_job(launch) | {"exclusive": exclusive, "initial_kind": start.kind}
    shared = {"scan_job": job, "scan_initial": Constant(start.words) if start.words else None}
    # A power of two keeps windows aligned.
    most = floor_power_of_two(min(input.most // input.planes, output.most(device)))
    if is_flat:
        runs = [_flat_windows(device, input, output, launch, most)]
    else:
        runs = list(_line_runs(device, input, axes, output, launch, most, fold))
    dispatches: list[Dispatch] = []
    spares: tuple[Kernel, ...] = ()
    for windows in runs:
        manner = _MANNERS[is_flat, any(window.is_nested for window in windows)]
        kernels = _kernels(device, input.form, fold, launch, output, manner)
        dispatches += scan_lines(device, fold, launch, kernels, windows, shared, request)
        spares = () if launch.single_pass else kernels[1:]
    shape = (math.prod(input.shape),) if axis is None else input.shape
    return Recording(
        dispatches,
        output.layout.shaped((*shape, *input.channel_shape)),
        spares,
        rereads=not launch.single_pass,
    )


def _flat_windows(
    device: wgpu.GPUDevice, input: Input, output: Output, launch: ScanLaunch, most: int
) -> list[Tiles]:
    windows = []
    for tiles in run_tiles(input, launch.tiling, most, from_quad=True):
        bound = output.bound(device, tiles.first, tiles.length, tiles.length)
        windows.append(tiles._replace(resources=tiles.resources | bound))
    return windows


def _line_runs(
    device: wgpu.GPUDevice,
    input: Input,
    axes: Axes,
    output: Output,
    launch: ScanLaunch,
    most: int,
    fold: Fold,
) -> Iterator[list[Tiles]]:
    """The windows of each run of lines."""
    lines = Lines(input, axes.with_kept_axis(input.planes), most=most * input.planes)
    steps = (*row_major_steps(input.shape), 0)
    # Each tile of each line takes two slots of the mailbox, and a window may end a tile early.
    window_length = min(max(most // lines.most_results, 1), launch.tiling.tile[0])
    line_bytes = 2 * (2 * axes.line_length // window_length + 1) * 8 * fold.state_words
    most_lines = min(binding_limit(device), _MOST_MAILBOX_BYTES) // line_bytes
    if not axes.line_length:
        return
    for _, results in lines.result_runs(most_lines):
        windows = []
        for window in lines.windows(results):
            index = box_start(window.box, lines.indexing.steps)
            tiles = tiles_along(input, window, index, launch.tiling, from_quad=True)
            first, last = box_start(window.box, steps), box_end(window.box, steps)
            # Where each element's outputs go, counted from those of the window's first element.
            output_steps = (*(step * output.per_element for step in steps[:-1]), 1)
            origin = Position.of(input.shape, (), -first * output.per_element)
            places = attrs.evolve(origin, steps=output_steps)
            bound = output.bound(device, first, last + 1 - first, tiles.length)
            resources = {**tiles.resources, **bound, **places.place(window).named("outputs")}
            windows.append(tiles._replace(resources=resources))
        yield windows


def scan_lines(
    device: wgpu.GPUDevice,
    fold: Fold,
    launch: ScanLaunch,
    kernels: tuple[Kernel, Kernel],
    windows: list[Tiles],
    shared: Mapping[str, Any],
    request: Request,
) -> Iterator[Dispatch]:
    """Scans some lines, given the windows that follow each other along them."""
    write, post_totals = kernels
    lines = windows[0].grid[1]
    tiles = sum(window.grid[0] * window.grid[2] for window in windows)
    levels = max(tiles - 1, 1).bit_length() // _DIGIT_BITS + 1
    slots = 2 * tiles * lines
    job = {**shared["scan_job"], "slots": slots, "tiles": tiles, "levels": levels}
    mailbox = {
        "fold_mailbox": fold.mailbox(device, slots, lines),
        "fold_tags": partials(device, 4 * slots, ("tags", fold.state_words, lines)),
    }

    def sweep(kernel: Kernel, over: list[Tiles], level: int = 0) -> Iterator[Dispatch]:
        first_slot = 0
        for window in over:
            placed = {**job, "level": level, "first_slot": first_slot}
            placed |= window.resources.get("scan_job", {})
            for first, grid in split_grid(device, window.grid, request.max_workgroups):
                own = {"scan_job": {**placed, "first_tile": first}}
                yield Dispatch(kernel, {**shared, **window.resources, **mailbox, **own}, grid)
            first_slot += window.grid[0]

    if not launch.single_pass and tiles > 1:
        yield from sweep(post_totals, windows)
        for level in range(1, levels):
            if nodes := (tiles - 1) >> (_DIGIT_BITS * level):
                yield from sweep(post_totals, [windows[0]._replace(grid=(nodes, lines, 1))], level)
    yield from sweep(write, windows)
