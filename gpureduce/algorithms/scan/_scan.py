"""One prefix scan of an array: flat, or of each line along an axis."""

from __future__ import annotations

import math
from typing import Any

import attrs
import wgpu

from gpureduce._axes import Axes
from gpureduce._boxes import (
    Shape,
    box_end,
    box_start,
    ceil_div,
    ceil_power_of_two,
    floor_power_of_two,
    row_major_steps,
)
from gpureduce._errors import ArgumentError
from gpureduce.algorithms._fold import Fold, Request, fold_of
from gpureduce.algorithms._lines import Lines
from gpureduce.algorithms._tiling import TiledChunk, Tiling, tiles_along, tiles_of, whole_chunk
from gpureduce.algorithms.scan._initial import Initial, initial_code
from gpureduce.algorithms.scan._launch import choose_scan_launch
from gpureduce.algorithms.scan._output import Output
from gpureduce.algorithms.scan._tiles import IDLE_JOB, TileScan
from gpureduce.gpu._code import ShaderParts, flags, renamed
from gpureduce.gpu._device import binding_limit
from gpureduce.inputs._computed import PositionInput
from gpureduce.inputs._input import Chunk, Input
from gpureduce.inputs._selection import SelectedInput
from gpureduce.ops._binop import BinOp
from gpureduce.ops._definitions import BuiltIn
from gpureduce.ops._elements import widened
from gpureduce.runtime._proxies import ConstantBuffer
from gpureduce.runtime._recording import Recording, Result
from gpureduce.runtime._view import View

WRAPPING_SUM = BinOp._of(BuiltIn("wrapping_sum"), True, "sum")
SCAN_LESS = "scan a part of the source"
_MOST_TILE_STATES_BYTES = 32 << 20
# In scan/strips.wesl, each thread scans a block of 16 elements by itself.
_STRIPS = Tiling(1, (16, 1), 4, 1)
# Rows up to this long get a thread for each block, and longer ones workgroups.
_LONGEST_STRIP_ROW = 256
# Such a thread holds a state for each element of its block, so a state must be small.
_MOST_STRIP_WORDS = 4
_LINES = flags("LINES") | renamed(PositionInput.of((), ()).signature.code, "source", "outputs")


@attrs.frozen(eq=False)
class Scan:
    """What to scan, and how."""

    input: Input
    fold: Fold
    axes: Axes
    exclusive: bool = False
    initial: Initial = attrs.Factory(Initial)
    request: Request = attrs.Factory(Request)
    # To go on from an earlier scan: the buffer of its states. `input` then gives each state's slot.
    states: Any = None
    # For a scan that starts again in each group: the number of groups.
    groups: int | None = None
    # Flat indices, in whose order the elements are taken.
    order: View | None = None
    # Whether nothing need be written past the input's length on the GPU.
    ends_early: bool = False

    @classmethod
    def of_states(
        cls, fold: Fold, states: Any, shape: Shape, planes: int, axis: int | None, **fields: Any
    ) -> Scan:
        """A scan of the states that an earlier dispatch left in the buffer `states`."""
        steps = row_major_steps((*shape, planes))
        slots = attrs.evolve(PositionInput.of(shape, ()), steps=steps, planes=planes)
        return cls(slots, fold, Axes.of(shape, axis), states=states, **fields)

    def code(self, device: wgpu.GPUDevice) -> ShaderParts:
        fold = self.fold
        code = self.input.signature.code | fold.code | fold.totals_code
        code |= initial_code(device, fold.instance.accumulator, widened(fold.element))
        is_segmented = self.groups is not None
        return code | flags(FROM_STATES=self.states, SEGMENTED=is_segmented, GATHERED=self.order)

    @property
    def resources(self) -> dict[str, Any]:
        job = {"exclusive": self.exclusive, "initial_kind": self.initial.kind}
        return {
            "scan_initial": ConstantBuffer(self.initial.words) if self.initial.words else None,
            "earlier_states": self.states,
            "gathered": self.order and self.order.buffer,
            "scan_job": job | {"groups": self.groups or 0},
        }


def running_total(
    recording: Recording, array: View, op: BinOp = WRAPPING_SUM, *, exclusive: bool = True
) -> View:
    """The prefix scan of an array of uint32, for other algorithms to use."""
    input = SelectedInput.of(recording.device, array)
    fold = fold_of(recording.device, op, array.dtype, 1)
    scan = Scan(input, fold, Axes.of(array.shape, None), exclusive)
    return record_scan(recording, scan, Output(fold, 1, fold.instance.result)).view


def record_scan(recording: Recording, scan: Scan, output: Output) -> Result:
    """The result has the input's shape, and a last axis if an element has several outputs."""
    input, axes, device = scan.input, scan.axes, recording.device
    layout = output.layout.shaped((*input.shape, *[output.per_element] * (output.per_element > 1)))
    result = recording.output(layout, None if output.type else SCAN_LESS)
    # A power of two keeps chunks aligned.
    most = floor_power_of_two(min(input.chunk_limit // input.planes, output.most(device)))
    is_one_chunk = math.prod(input.shape) <= min(
        input.chunk_limit // input.planes, output.most(device)
    )
    if not math.prod(input.shape) and not all(axes.is_reduced):
        return result
    if all(axes.is_reduced):
        if scan.order and not is_one_chunk:
            raise ArgumentError(f"a scan with by must fit one binding; {SCAN_LESS}")
        _scan_flat(
            recording, scan, output, result, max(math.prod(input.shape), 1) if scan.order else most
        )
    elif not (is_one_chunk and _scan_strips(recording, scan, output, result)):
        _scan_lines(recording, scan, output, result, most)
    return result


def _scan_flat(recording: Recording, scan: Scan, output: Output, result: Result, most: int) -> None:
    device, is_wide = recording.device, output.can_be_wide and scan.order is None
    code = scan.code(device)
    launch = choose_scan_launch(device, recording.policy_for(code), scan.fold, scan.request, None)
    chunks = []
    for tiles in tiles_of(scan.input, launch.tiling, most, from_quad=True):
        bound = output.bound(
            device, result.buffer, tiles.first, tiles.length, tiles.length, is_wide
        )
        chunks.append(tiles._replace(resources=tiles.resources | bound))
    code |= output.code(is_wide) | launch.tiling.walk(any(each.is_nested for each in chunks))
    ends_early = scan.ends_early and "COUNTED" in code.conditions and len(chunks) == 1
    tile_scan = TileScan(
        recording, scan.fold, launch, code, ends_early, scan.request.max_workgroups
    )
    tile_scan.record(chunks, scan.resources)


def _line_tiles(
    device: wgpu.GPUDevice,
    scan: Scan,
    output: Output,
    result: Result,
    chunk: Chunk,
    tiling: Tiling,
) -> TiledChunk:
    """The tiles of a chunk's lines, with the resources that say where their outputs go."""
    input, steps = scan.input, (*row_major_steps(scan.input.shape), 0)
    index = box_start(chunk.box[:-1], scan.axes.index_steps)
    tiles = tiles_along(input, chunk, index, tiling, from_quad=True)
    first, last = box_start(chunk.box, steps), box_end(chunk.box, steps)
    # Where each element's outputs go, counted from those of the chunk's first element.
    output_steps = (*(step * output.per_element for step in steps[:-1]), 1)
    origin = PositionInput.of(input.shape, (), -first * output.per_element)
    places = attrs.evolve(origin, steps=output_steps).place(chunk).named("outputs")
    bound = output.bound(
        device, result.buffer, first, last + 1 - first, tiles.length, _has_wide_rows(scan, output)
    )
    return tiles._replace(resources={**tiles.resources, **bound, **places})


def _has_wide_rows(scan: Scan, output: Output) -> bool:
    return output.can_be_wide and scan.axes.is_reduced[-1]


def _scan_lines(
    recording: Recording, scan: Scan, output: Output, result: Result, most: int
) -> None:
    """Each line gets workgroups of its own."""
    device, input, axes, fold = recording.device, scan.input, scan.axes, scan.fold
    code, longest = scan.code(device), ceil_power_of_two(max(axes.line_length, 2))
    launch = choose_scan_launch(device, recording.policy_for(code), fold, scan.request, longest)
    code |= output.code(_has_wide_rows(scan, output)) | _LINES
    lines = Lines(input, axes.with_kept_axis(input.planes), most=most * input.planes)
    # Each tile of each line takes two slots of the tile states, and a chunk may end a tile early.
    chunk_length = min(max(most // lines.most_results, 1), launch.tiling.tile[0])
    line_bytes = 2 * (2 * axes.line_length // chunk_length + 1) * 12 * fold.state_words
    most_lines = min(binding_limit(device), _MOST_TILE_STATES_BYTES) // line_bytes
    for _, results in lines.result_runs(most_lines):
        chunks = [
            _line_tiles(device, scan, output, result, each, launch.tiling)
            for each in lines.chunks(results)
        ]
        walk = launch.tiling.walk(any(each.is_nested for each in chunks))
        tile_scan = TileScan(
            recording, fold, launch, code | walk, False, scan.request.max_workgroups
        )
        tile_scan.record(chunks, scan.resources)


def _scan_strips(recording: Recording, scan: Scan, output: Output, result: Result) -> bool:
    """Gives each block of a line a thread. Gives False, with nothing recorded, if that is slower.

    For the columns of a 4K image, or for lines of 16, a workgroup for each line would take four to
    ten times as long.
    """
    device, input, fold = recording.device, scan.input, scan.fold
    axes = scan.axes.with_kept_axis(input.planes)
    chunk = Chunk(whole_chunk(input).box, axes)
    side_by_side = input.place(chunk).side_by_side > 1
    is_suited = side_by_side or axes.line_length <= _LONGEST_STRIP_ROW
    if (
        not is_suited
        or fold.state_words > _MOST_STRIP_WORDS
        or scan.request != Request(names=scan.request.names)
    ):
        return False
    tiles = _line_tiles(device, scan, output, result, chunk, _STRIPS)
    blocks, lines = ceil_div(axes.line_length, _STRIPS.tile[0]), axes.results
    code = scan.code(device) | _STRIPS.walk(tiles.is_nested) | _LINES
    code |= flags(
        CAPPED=fold.instance.has_cap,
        UNMASKED_TILES=input.signature.job == "buffer" and not scan.states,
    )
    resources = {
        **scan.resources,
        **tiles.resources,
        "scan_job": IDLE_JOB
        | scan.resources["scan_job"]
        | tiles.resources["scan_job"]
        | {"tile_quads": 4},
        "strips_job": {"lines": lines, "blocks": blocks, "side_by_side": side_by_side},
        "totals": None,
    }
    if blocks > 1:
        recording.rereads = True
        totals = fold.states(recording, blocks * lines, SCAN_LESS)
        recording.for_each(
            blocks * lines,
            "scan/strips.wesl",
            code | flags("TOTALS"),
            {**resources, "totals": totals},
        )
        shape, axis = ((blocks, lines), 0) if side_by_side else ((lines, blocks), 1)
        of_totals = Scan.of_states(fold, totals, shape, 1, axis)
        resources["totals"] = record_scan(recording, of_totals, Output(fold, 1)).buffer
    is_wide = _has_wide_rows(scan, output)
    quad_each = is_wide and not recording.policy.is_cpu and axes.line_length > 8
    code |= output.code(is_wide) | flags(QUAD_EACH=quad_each)
    recording.for_each(
        blocks * lines * (4 if quad_each else 1), "scan/strips.wesl", code, resources
    )
    return True
