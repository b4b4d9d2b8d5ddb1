"""The dispatches of a reduction along axes.

Results are taken in consecutive runs. Each piece of a run's source leaves a row of states for
each of its tiles, and further layers merge those rows.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import wgpu

from gpureduce._boxes import box_shape, runs
from gpureduce.gpu._code import Code, constants, flags, mounted
from gpureduce.gpu._dispatch import Slice, Step
from gpureduce.gpu._pipelines import Kernel, PipelineCache
from gpureduce.ops._instance import Instance
from gpureduce.reducers._axis_sharing import Habits, Sharing, habits_of, share_out
from gpureduce.reducers._axis_view import MAX_AXES, Piece, View
from gpureduce.reducers._launch import Request, fitting_threads, trip_code
from gpureduce.reducers._results import ResultLayout
from gpureduce.reducers._stages import fold_code, load_of, split_grid, working_buffer
from gpureduce.reducers._tiling import Tiling, ceil_div

# Beyond this, a larger accumulator costs more in registers than wide loads or batches gain.
_SMALL_STATE_WORDS = 4
_MAX_WORKING_BYTES = 64 << 20


@attrs.frozen
class Target:
    """Where results, or unfinished states, go: from the slot `first` of a buffer."""

    buffer: wgpu.GPUBuffer
    finishes: bool
    first: int = 0


@attrs.frozen
class _Read:
    piece: Piece
    channels: int
    sharing: Sharing


class AxisStage:
    """An operator and a selection, with their kernels and working space. Both come on demand."""

    def __init__(
        self,
        device: wgpu.GPUDevice,
        cache: PipelineCache,
        source_code: Code,
        instance: Instance,
        in_order: bool,
        request: Request,
    ) -> None:
        """`source_code` has the type of the numbers, and the selection."""
        self._device, self._cache, self._request = device, cache, request
        self._source_code, self._instance, self._in_order = source_code, instance, in_order
        self._habits = {1: self._fitted_habits(1)}
        self.state_bytes = 4 * load_of(instance, 1, in_order=in_order).state_words
        self.result_bytes = ResultLayout(instance.result).dtype.itemsize
        if self.state_bytes <= 4 * _SMALL_STATE_WORDS and request.workgroup is None:
            self._habits[4] = self._fitted_habits(4)
        self._kernels: dict[tuple[Code, int, Tiling], Kernel] = {}
        self._layers: dict[int, wgpu.GPUBuffer] = {}

    def _fitted_habits(self, channels: int) -> Habits:
        habits, request = habits_of(self._device), self._request
        load = load_of(self._instance, channels, in_order=self._in_order)
        threads = fitting_threads(self._device, habits.threads, load, request)
        # A quad of four channels is four wide loads already.
        batch = habits.batch if channels == 1 else 1
        habits = attrs.evolve(habits, threads=threads, batch=batch)
        if request.block is None:
            return habits
        return attrs.evolve(habits, block=request.block[0], max_block=request.block[0], short_row=0)

    def steps(self, view: View, target: Target) -> Iterator[Step]:
        """Folds a view into a result or a state for each of its lines."""
        if not view.axes.results:
            return
        for results in runs(view.axes.kept(view.axes.shape), self._run_length(view, target)):
            count = math.prod(box_shape(results))
            reads = [self._read(piece, count, target) for piece in view.pieces(results)]
            rows = sum(read.sharing.tiles for read in reads)
            first_layer = into = target if rows == 1 else self._layer(0, rows * count)
            for read in reads:
                yield from self._element_steps(read, into)
                into = attrs.evolve(into, first=into.first + read.sharing.tiles * count)
            if rows > 1:
                yield from self.merge_steps(first_layer.buffer, rows, count, target)
            target = attrs.evolve(target, first=target.first + count)

    def merge_steps(
        self, states: wgpu.GPUBuffer, rows: int, count: int, target: Target
    ) -> Iterator[Step]:
        """Folds each column of `rows` × `count` states."""
        habits = self._habits[1]
        batch = habits.batch if self.state_bytes <= 4 * _SMALL_STATE_WORDS else 1
        # Narrow strips and short blocks: there is little to read, so latency is what counts.
        strip = min(max(count // 64, 1), habits.strip)
        habits = attrs.evolve(habits, batch=batch, strip=strip, block=min(habits.block, 16))
        code, layer = flags("MERGING") | mounted("source", "axes/states.wesl"), 0
        while True:
            sharing, layer = share_out(count, rows, count, habits), layer + 1
            into = target if sharing.tiles == 1 else self._layer(layer, sharing.tiles * count)
            yield from self._dispatches(code, 1, sharing, {"source_partials": states}, into)
            if into is target:
                return
            states, rows = into.buffer, sharing.tiles

    def _run_length(self, view: View, target: Target) -> int:
        """How many results to take at once, so that they and their states fit in a binding."""
        room = min(self._device.limits["max-storage-buffer-binding-size"] // 2, 1 << 30)
        most = max(min(view.most_results, room // self._slot_bytes(target)), 1)
        while most > 1:
            first_run = next(runs(view.axes.kept(view.axes.shape), most))
            count = math.prod(box_shape(first_run))
            rows = sum(self._read(p, count, target).sharing.tiles for p in view.pieces(first_run))
            if rows == 1 or rows * count * self.state_bytes <= min(room, _MAX_WORKING_BYTES):
                break
            most = count // 2
        return most

    def _read(self, piece: Piece, count: int, target: Target) -> _Read:
        in_fours = piece.comes_in_fours(piece.kept[0]) and target.first % 4 == 0
        # A mask hides single numbers, but a quad's channels are inside or outside together.
        channels = 4 if in_fours and 4 in self._habits and not piece.view.mask else 1
        lines, side_by_side = count // channels, piece.columns // channels
        sharing = share_out(lines, piece.line_length, side_by_side, self._habits[channels])
        return _Read(piece, channels, sharing)

    def _element_steps(self, read: _Read, target: Target) -> Iterator[Step]:
        piece = read.piece
        aligned = piece.comes_in_fours(piece.reduced[0])
        code = (
            self._source_code
            | mounted("source", "axes/elements.wesl")
            | constants(MAX_AXES=MAX_AXES)
            | flags(
                MASKED=piece.view.mask,
                SEVERAL_REDUCED_AXES=len(piece.reduced) > 1,
                UNMASKED_TILES=read.channels == 1,
            )
        )
        resources = piece.resources(aligned)
        return self._dispatches(code, read.channels, read.sharing, resources, target, aligned)

    def _dispatches(
        self,
        code: Code,
        channels: int,
        sharing: Sharing,
        resources: Mapping[str, Any],
        target: Target,
        aligned_quads: bool = False,
    ) -> Iterator[Step]:
        kernel = self._kernel(code, channels, sharing.batch)
        bound, first = self._binding(target, sharing.tiles * sharing.lines * channels)
        outputs = {"fold_results": None, "fold_partials": None} | {
            "fold_results" if target.finishes else "fold_partials": bound
        }
        job = sharing.job(in_order=self._in_order, aligned_quads=aligned_quads)
        job |= {"first_slot": first // channels, "finishes": target.finishes}
        most = self._device.limits["max-compute-workgroups-per-dimension"]
        for start, grid in split_grid(sharing.grid, most, self._request.max_workgroups):
            placed = job | {"first_workgroup": start[:2]}
            yield Step(kernel, {**resources, **outputs, "axis_job": placed}, grid)

    def _kernel(self, code: Code, channels: int, batch: int) -> Kernel:
        habits = self._habits[channels]
        one_thread = Tiling(1, (habits.max_block, 1), batch, ceil_div(habits.max_block, 4 * batch))
        if (key := (code, channels, one_thread)) not in self._kernels:
            code |= fold_code(self._instance, channels) | constants(WORKGROUP=habits.threads)
            code |= one_thread.code | trip_code(one_thread.trips)
            self._kernels[key] = self._cache._kernel(self._device, "reduce_axes.wesl", code)
        return self._kernels[key]

    def _slot_bytes(self, target: Target) -> int:
        return self.result_bytes if target.finishes else self.state_bytes

    def _binding(self, target: Target, slots: int) -> tuple[Slice, int]:
        """The part of the target that holds the next slots, and the first one's number there."""
        size = self._slot_bytes(target)
        alignment = self._device.limits["min-storage-buffer-offset-alignment"]
        lead = target.first % (math.lcm(alignment, 4 * size) // size)
        return Slice(target.buffer, (target.first - lead) * size, (lead + slots) * size), lead

    def _layer(self, number: int, states: int) -> Target:
        size, kept = states * self.state_bytes, self._layers.get(number)
        if kept is None or kept.size < size:
            self._layers[number] = working_buffer(self._device, size, "the partial results")
        return Target(self._layers[number], finishes=False)
