"""An operator over a moving window: a pass for each axis, innermost first.

A source that is too large for one binding is cut into *slabs*, each read with the *halo* of
neighbours that its windows reach.
"""

from __future__ import annotations

import bisect
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpureduce._boxes import (
    Box,
    Shape,
    box_end,
    box_shape,
    box_start,
    row_major_steps,
    run_shape,
    runs,
    whole_box,
)
from gpureduce._errors import ArgumentError
from gpureduce.algorithms._columns import materialised
from gpureduce.algorithms._fold import fold_of
from gpureduce.algorithms._tiling import whole_chunk
from gpureduce.algorithms.windows._passes import Port, Slider, stored_copies
from gpureduce.algorithms.windows._tiles import Pass
from gpureduce.gpu._device import binding_alignment, binding_limit
from gpureduce.groups._lowering import index_along
from gpureduce.groups._overlapping import InWindows
from gpureduce.inputs._input import Chunk
from gpureduce.inputs._selection import SelectedInput
from gpureduce.ops._binop import BinOp
from gpureduce.ops._elements import widened
from gpureduce.ops._variants import with_known_count
from gpureduce.policy._table import Extent
from gpureduce.runtime._recording import Recording, Result

_MOST_SLAB_BYTES = 1 << 30
_WIDEST_NUMBER = 8
# A slab with its halo may be this many times as large as without.
_MOST_OVERLAP = 256


def reduce_windows(
    recording: Recording, input: SelectedInput, op: BinOp, windows: InWindows
) -> Result:
    device, shape = recording.device, (*input.shape, *input.channel_shape)
    if not input.is_filtered and widened(input.signature.element).kind == "f":
        op = with_known_count(op)
    if len(list(input.parts())) > 1:
        # A window may span several textures.
        input = materialised(recording, input, 0)
    if op._definition.traits.reads_index:
        input = input.beside(index_along(windows.axes))
    fold = fold_of(device, op, input.signature.element, input.signature.channels)
    result = fold.output(recording, shape)
    slider, into = Slider(recording, input.signature, fold, input.numbers), fold.slots(result)
    slot_bytes = max(into.slot_bytes, fold.stored_bytes * stored_copies(fold), _WIDEST_NUMBER)
    # A binding may start a few slots early.
    room = (
        min(binding_limit(device), _MOST_SLAB_BYTES) // slot_bytes - binding_alignment(device) // 4
    )
    for slab in _slabs(input, windows, room // input.planes) if math.prod(shape) else ():
        first = box_start(slab, row_major_steps(input.shape)) * input.planes
        bound = into.after(first).bound(device, math.prod(box_shape(slab)) * input.planes)
        results = Port(bound, first=bound["slots_job"]["first"] * fold.channels)
        _slide(slider, input, _Slab(windows, slab), results)
    return result


def _slabs(input: SelectedInput, windows: InWindows, room: int) -> Iterator[Box]:
    """The longest runs of elements that, with their halo, have at most `room`, and can be read."""
    shape = input.shape

    def with_halo(count: int) -> Shape:
        lengths = zip(run_shape(shape, count), windows.sizes, shape, strict=True)
        return tuple(min(length + size - 1, whole) for length, size, whole in lengths)

    def is_too_long(count: int) -> bool:
        span = box_end(whole_box(with_halo(count)), row_major_steps(shape)) + 1
        is_reached = input.is_packed or span <= input.chunk_limit // input.planes
        return math.prod(with_halo(count)) > room or not is_reached

    count = math.prod(shape)
    if is_too_long(count):
        count = bisect.bisect(range(1, count), False, key=is_too_long)
        overlap = math.prod(with_halo(count)) // math.prod(run_shape(shape, count))
        if not count or overlap > _MOST_OVERLAP:
            raise ArgumentError(
                f"a window of {windows.sizes} spans more of the shape {shape} than one binding "
                "reaches; use a smaller window, or take a part of the source"
            )
    return runs(shape, count)


class _Sweep(NamedTuple):
    """A pass along up to two axes of a row-major array."""

    job: Pass
    # The shape that it leaves.
    shape: Shape
    # What a step along x, y and the layers adds to an index, in the input and in the output.
    input_steps: Shape
    output_steps: Shape
    is_transposed: bool


class _Slab:
    def __init__(self, windows: InWindows, outputs: Box) -> None:
        self._windows, self._shape = windows, box_shape(outputs)
        reach = zip(outputs, windows.before, windows.sizes, windows.shape, strict=True)
        # The slab with its halo.
        self.box = tuple(
            slice(max(own.start - lead, 0), min(own.stop + size - 1 - lead, length))
            for own, lead, size, length in reach
        )
        starts = zip(windows.before, outputs, self.box, strict=True)
        self._leads = [lead - own.start + read.start for lead, own, read in starts]

    def sweeps(self, slider: Slider, is_image: bool) -> list[_Sweep]:
        """There is at least one. The last two axes share a sweep where that is cheaper."""
        shape, last = box_shape(self.box), len(self.box) - 1
        axes = [k for k in range(last, -1, -1) if self._windows.sizes[k] > 1]
        first = self._sweep(axes[:1], shape, is_image)
        sweeps, later = [first], axes[1:]
        if axes[:2] == [last, last - 1]:
            both, second = (
                self._sweep(axes[:2], shape, is_image),
                self._sweep(axes[1:2], first.shape),
            )
            apart = slider.cost(first.job, is_image) + slider.cost(second.job)
            if slider.cost(both.job, is_image) <= apart:
                sweeps, later = [both], axes[2:]
        for axis in later:
            sweeps.append(self._sweep([axis], sweeps[-1].shape))
        return sweeps

    def _sweep(self, axes: list[int], shape: Shape, is_image: bool = False) -> _Sweep:
        # The axes that serve as x, y and the layers. An array's neighbouring axes can serve as one.
        rank, is_transposed = len(shape), is_image and axes == [len(shape) - 3]
        y = max(min([*axes, rank - 2]), -1)
        roles = range(y + 1, rank), range(max(y, 0), y + 1), range(y)
        if is_transposed:
            roles = range(2, 3), range(1), range(1, 2)
        after = tuple(self._shape[k] if k in axes else length for k, length in enumerate(shape))

        def extents(shape: Shape) -> Shape:
            return tuple(math.prod(shape[k] for k in role) for role in roles)

        def steps(shape: Shape) -> Shape:
            return tuple(row_major_steps(shape)[role[-1]] if role else 0 for role in roles)

        def in_x_and_y(per_axis: Sequence[int], otherwise: int) -> Extent:
            x, y = (next((per_axis[k] for k in role if k in axes), otherwise) for role in roles[:2])
            return x, y

        (width, height, layers), (across, down, _) = extents(shape), extents(after)
        window, lead = in_x_and_y(self._windows.sizes, 1), in_x_and_y(self._leads, 0)
        job = Pass((width, height), (across, down), layers, window, lead)
        return _Sweep(job, after, steps(shape), steps(after), is_transposed)


def _slide(slider: Slider, input: SelectedInput, slab: _Slab, results: Port) -> None:
    is_image = input.signature.is_image
    axes = None if is_image else whole_chunk(input).axes
    placed = input.place(Chunk((*slab.box, slice(0, input.planes)), axes))
    kernel = slider.source_kernel(placed.is_nested)
    source = Port(placed.named("source"), kernel=kernel, is_image=is_image)
    sweeps = slab.sweeps(slider, is_image)
    for sweep in sweeps:
        if sweep is sweeps[-1]:
            target = results._replace(steps=(*(n * input.numbers for n in sweep.output_steps), 1))
        else:
            target = slider.states(sweep.job.outputs, sweep.job.layers).with_steps(
                sweep.output_steps
            )
        source = source.with_steps(sweep.input_steps)._replace(is_transposed=sweep.is_transposed)
        slider.record(sweep.job, source, target)
        source = target
