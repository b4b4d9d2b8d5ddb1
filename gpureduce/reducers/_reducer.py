"""What the reducers share: an operator, a launch shape, and the stages built from them."""

from __future__ import annotations

import attrs
import wgpu

from gpureduce._errors import ArgumentTypeError
from gpureduce._reactive import derived, reactive
from gpureduce.gpu._code import Code
from gpureduce.gpu._dispatch import Step
from gpureduce.ops._binop import BinOp
from gpureduce.ops._instance import Instance
from gpureduce.reducers._launch import Launch, Load, Request, choose_launch, merge_launch
from gpureduce.reducers._results import Layout, ResultLayout
from gpureduce.reducers._selection import Selecting
from gpureduce.reducers._stages import (
    MergeStage,
    TileStage,
    fold_code,
    load_of,
    merge_stage,
    new_mailbox,
    slot_count,
    tile_stage,
    working_buffer,
)
from gpureduce.reducers._tiling import Tiling, Window


def check_operator(op: object) -> BinOp:
    if not isinstance(op, BinOp):
        raise ArgumentTypeError(f"op must be an operator such as ops.sum or a BinOp, not {op!r}")
    return op


@reactive
class TileReducer(Selecting):
    """Folds each tile of a source. A subclass gives the derived value `_request`."""

    op: BinOp = attrs.field(converter=check_operator, kw_only=False)

    @derived
    def _request(self) -> Request:
        raise NotImplementedError

    @derived
    def _instance(self) -> Instance:
        return self.op._instance(self._selection.element, self.device)

    @derived
    def _load(self) -> Load:
        return load_of(
            self._instance,
            self._reading.channels,
            in_order=not self.op.commutative,
            only_arithmetic=self.op._definition.only_arithmetic,
        )

    @derived
    def _launch(self) -> Launch:
        return choose_launch(self.device, self._reading, self._load, self._request)

    @derived
    def _source_code(self) -> Code:
        return self._reader.code(self._launch.tiling) | self._selection.code

    @derived
    def _tile_stage(self) -> TileStage:
        code = self._source_code | fold_code(self._instance, self._reading.channels)
        most = self._request.max_workgroups
        return tile_stage(self.device, self.pipeline_cache, code, self._launch, most)


class Reducer(TileReducer):
    """Folds each tile of a source, and then the tiles' states."""

    @derived
    def _layout(self) -> Layout:
        return ResultLayout(self._instance.result, self._reading.shape)

    @derived
    def _merge_stage(self) -> MergeStage | None:
        """Built even while one tile covers the source, so that a resize compiles nothing."""
        if self._launch.collects:
            return None
        device, request = self.device, self._request
        launch = merge_launch(device, self._launch.tiling.threads, request.merge_block, self._load)
        code = fold_code(self._instance, self._reading.channels)
        return merge_stage(device, self.pipeline_cache, code, launch, request.max_workgroups)

    @derived
    def _tiling(self) -> Tiling:
        return self._reader.fitted(self._launch.tiling_for(self._reader.count))

    @derived
    def _windows(self) -> list[Window]:
        return self._reader.windows(self._tiling)

    @derived
    def _slots_per_segment(self) -> int:
        return slot_count(self._windows) // self._reading.segments

    @derived
    def _working_space(self) -> list[wgpu.GPUBuffer]:
        """A buffer for each layer of the merge stage. They outlive a change of source."""
        merge, state_bytes = self._merge_stage, 4 * self._load.state_words * self._reading.segments
        lengths = merge.layer_lengths(self._slots_per_segment) if merge else []
        return [
            working_buffer(self.device, state_bytes * n, "the partial results") for n in lengths
        ]

    @derived
    def _mailbox(self) -> wgpu.GPUBuffer:
        """With a spare for each slot."""
        self._interruption.get()
        return new_mailbox(self.device, 2 * self._slots_per_segment, self._load.state_words)

    @derived
    def _steps(self) -> tuple[Step, ...]:
        return self._whole_source_steps()

    def _whole_source_steps(self) -> tuple[Step, ...]:
        tiles, merge, result = self._tile_stage, self._merge_stage, self._result_buffer
        windows, tiling, space = self._windows, self._tiling, self._working_space
        segments = self._reading.segments
        if merge is None:
            return tuple(tiles.steps(windows, tiling, results=result, mailbox=self._mailbox))
        if not space:
            return tuple(tiles.steps(windows, tiling, results=result))
        return (
            *tiles.steps(windows, tiling, partials=space[0], segmented=segments > 1),
            *merge.steps(space, self._slots_per_segment, segments, result),
        )
