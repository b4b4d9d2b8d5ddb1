"""Prefix scans of buffers. See kernels/scan/tree.wesl for the method."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import attrs
import wgpu

from gpureduce import ops
from gpureduce._checks import boolean
from gpureduce._reactive import derived, reactive
from gpureduce.gpu._code import library_module
from gpureduce.gpu._dispatch import Step
from gpureduce.gpu._pipelines import Kernel
from gpureduce.ops._binop import BinOp
from gpureduce.ops._definitions import BuiltIn, WeslText
from gpureduce.ops._instance import Instance
from gpureduce.reducers._launch import Load
from gpureduce.reducers._properties import prop
from gpureduce.reducers._reduce_buffer import BufferTiles
from gpureduce.reducers._reducer import check_operator
from gpureduce.reducers._results import Layout
from gpureduce.reducers._scan_initial import Initial, check_initial, encode_initial, initial_code
from gpureduce.reducers._scan_launch import ScanLaunch, choose_scan_launch
from gpureduce.reducers._scan_output import Output, output_of, scan_windows
from gpureduce.reducers._stages import fold_code, load_of, new_mailbox, split_grid, working_buffer
from gpureduce.reducers._tiling import Window

# As in scan/tree.wesl.
_DIGIT_BITS = 5
# A millisecond or two on a GPU.
_PATIENCE = 4096
_WRAPPING_SUM = BinOp._of(WeslText(library_module("scan/sum.wesl")), True, "sum")


@reactive
class PrefixScan(BufferTiles):
    """For each element of a buffer, the reduction of it and all that come before.

    With `exclusive`, of only those before. The scan starts from `initial`, if one is given.
    """

    op: BinOp = attrs.field(default=ops.sum, converter=check_operator, kw_only=False)
    exclusive: bool = prop(boolean, False)
    initial: float | tuple[Any, ...] | None = prop(check_initial)

    @derived
    def _instance(self) -> Instance:
        op = _WRAPPING_SUM if self.op == ops.sum else self.op
        return op._instance(self._selection.element, self.device)

    @derived
    def _load(self) -> Load:
        return load_of(self._instance, self._reading.channels, in_order=True)

    @derived
    def _launch(self) -> ScanLaunch:
        return choose_scan_launch(self.device, self._load, self._request)

    @derived
    def _output(self) -> Output:
        result, value = self._instance.result, self._selection.value
        return output_of(result, self.dtype, value, self.transform is not None, self.components)

    @derived
    def _layout(self) -> Layout:
        return self._output.layout((self._reader.count, *self._reading.shape))

    @derived
    def _scan_stage(self) -> tuple[Kernel, Kernel | None]:
        """The kernel that writes the outputs, and the one that runs ahead of it, if any."""
        launch, instance = self._launch, self._instance
        code = (
            self._reader.code(launch.tiling)
            | self._selection.code
            | fold_code(instance, self._reading.channels)
            | initial_code(instance.accumulator, self._selection.value)
            | self._output.code
            | launch.code
        )
        device, cache = self.device, self.pipeline_cache
        totals = None if launch.single_pass else cache._kernel(device, "scan_totals.wesl", code)
        return cache._kernel(device, "scan_tiles.wesl", code), totals

    @derived
    def _initial(self) -> Initial:
        is_built_in = isinstance(self.op._definition, BuiltIn)
        accumulator = None if is_built_in else self._instance.accumulator
        return encode_initial(self.initial, accumulator, self._selection.value, self.components)

    @derived
    def _initial_buffer(self) -> wgpu.GPUBuffer | None:
        words = self._initial.words
        return self.device.create_buffer_with_data(data=words, usage="STORAGE") if words else None

    @derived
    def _windows(self) -> list[Window]:
        tiling = self._launch.tiling
        return list(scan_windows(self._reader, tiling, self._output, self._result_buffer))

    @derived
    def _tree_shape(self) -> tuple[int, int]:
        """How many tiles there are in each segment, and how many segments."""
        return sum(window.tiles[0] for window in self._windows), self._reading.segments

    @derived
    def _mailbox(self) -> dict[str, wgpu.GPUBuffer]:
        self._interruption.get()
        tiles, segments = self._tree_shape
        slots = 2 * tiles * segments
        return {
            "fold_mailbox": new_mailbox(self.device, slots, self._load.state_words),
            "fold_tags": working_buffer(self.device, 4 * slots, "the partial results"),
        }

    @derived
    def _steps(self) -> tuple[Step, ...]:
        (scan, totals), windows = self._scan_stage, self._windows
        tiles, segments = self._tree_shape
        levels = max(tiles - 1, 1).bit_length() // _DIGIT_BITS + 1
        job = {
            "tiles": tiles,
            "levels": levels,
            "patience": _PATIENCE,
            "exclusive": self.exclusive,
            "initial_kind": self._initial.kind,
        }
        steps: list[Step] = []
        if totals and tiles > 1:
            steps += self._pass(totals, windows, job)
            for level in range(1, levels):
                if nodes := (tiles - 1) >> (_DIGIT_BITS * level):
                    above = Window(windows[0].resources, (nodes, segments, 1))
                    steps += self._pass(totals, [above], job | {"level": level})
        return (*steps, *self._pass(scan, windows, job))

    def _pass(self, kernel: Kernel, windows: list[Window], job: dict[str, int]) -> Iterator[Step]:
        tiles, segments = self._tree_shape
        most = self.device.limits["max-compute-workgroups-per-dimension"]
        fold_job = {"trips": self._launch.tiling.trips, "slots": 2 * tiles * segments}
        first_slot = 0
        for window in windows:
            resources = {
                **window.resources,
                "scan_job": window.resources["scan_job"] | job,
                "scan_initial": self._initial_buffer,
                **self._mailbox,
            }
            for first, grid in split_grid(window.tiles, most, self.force_max_workgroups):
                placed = fold_job | {"first_tile": first, "first_slot": first_slot}
                yield Step(kernel, resources | {"fold_job": placed}, grid)
            first_slot += window.tiles[0]
