"""A *recording* builds the dispatches of one run, as plain data. It compiles and allocates nothing.

An algorithm asks the recording for scratch memory and for dispatches, and returns a `Result`.
Another algorithm can read that result, or `finish` makes it the work's own.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Self

import attrs
import numpy as np
import wgpu

from gpureduce._boxes import Shape, ceil_div
from gpureduce._errors import ArgumentError
from gpureduce.gpu._bindings import PipelineOptions
from gpureduce.gpu._code import ShaderParts, constants, flags
from gpureduce.gpu._device import binding_alignment, binding_limit
from gpureduce.gpu._dispatch import Grid, Slice
from gpureduce.policy import _table
from gpureduce.runtime._length import Length
from gpureduce.runtime._proxies import RESULT, Persistent, Proxy, Scratch
from gpureduce.runtime._results import Decoder, Layout
from gpureduce.runtime._view import View
from gpureduce.wesl._sources import SourceText

# The workgroup size of the kernels that have a thread for each of many small things.
ITEM_THREADS = 128
ITEM_CODE = constants(THREADS=ITEM_THREADS)
# The workgroups in each row of a large grid. It equals ROW in kernels/grid.wesl.
_ROW = 32768
_U32 = np.dtype(np.uint32)
# WebGPU binds an array only with room for one item, even if the source is empty.
_LEAST_SCRATCH_BYTES = 16


class Kernel(NamedTuple):
    """`root` is the module with the entry point. A string names a file of the library."""

    root: str | SourceText
    code: ShaderParts
    options: PipelineOptions = PipelineOptions()


class Dispatch(NamedTuple):
    """`resources` go by the names of the shader's variables, and may be proxies."""

    kernel: Kernel
    resources: Mapping[str, Any]
    # For an indirect dispatch, the bytes that hold the grid.
    grid: Grid | Slice


@attrs.frozen
class Result:
    """Where an algorithm has left its result, and what that holds."""

    buffer: Any
    layout: Layout
    # A more exact form, such as a mean's sum and count, which the host reads instead.
    for_host: Result | None = None

    @property
    def view(self) -> View:
        return self.layout.view(self.buffer)

    @property
    def length(self) -> Length:
        """How much of the result's first axis is filled."""
        count = View.of(self.buffer, _U32, (), self.layout.byte_size - 4)
        return Length(self.layout.shape[0], count if self.layout.is_counted else None)

    def decoded_by(self, change: Callable[[Decoder], Decoder]) -> Result:
        """The same result, with the decoder that `change` makes from its present decoder."""
        layout = attrs.evolve(self.layout, decoder=change(self.layout.decoder))
        return attrs.evolve(
            self, layout=layout, for_host=self.for_host and self.for_host.decoded_by(change)
        )

    def tail(self) -> View:
        """The words that follow a counted result: its offsets, of which the last is the count."""
        words = self.layout.offsets
        return View.of(self.buffer, _U32, (words,), self.layout.byte_size - 4 * words)

    def padded(self, remedy: str) -> Result:
        """The same result, which no work may read. See `Layout.padding_remedy`."""
        return attrs.evolve(self, layout=attrs.evolve(self.layout, padding_remedy=remedy))

    def shaped(self, shape: Shape) -> Result:
        for_host = self.for_host and self.for_host.shaped(shape)
        return Result(self.buffer, self.layout.shaped(shape), for_host)


class Recording:
    def __init__(self, device: wgpu.GPUDevice) -> None:
        self.device, self.policy = device, _table.policy_of(device)
        self.dispatches: list[Dispatch] = []
        # Kernels that a source of another size would need, so that a resize compiles nothing.
        self.spares: list[Kernel] = []
        # Whether the input is read more than once, so that a host array should stay on the GPU.
        self.rereads = False
        # Work that only writes to its arguments has an empty result.
        self.result = Result(RESULT, Layout(np.dtype(np.uint8), (0,)))
        # After `finish`: the buffer that holds each piece of scratch memory.
        self.buffers: dict[Proxy, Proxy] = {}

    def policy_for(self, *codes: ShaderParts) -> _table.Policy:
        """The policy, adjusted for any long or looping functions of the user's in this code."""
        return _table.policy_for(self.device, frozenset().union(*(c.conditions for c in codes)))

    # Memory

    def scratch(self, size: int, what: str, remedy: str) -> Scratch:
        """Memory for one binding. If it is too large, the error names `what` and `remedy`."""
        return Scratch(max(check_bindable(self.device, size + -size % 4, what, remedy), 4))

    def array(self, dtype: Any, shape: Shape, what: str, remedy: str) -> View:
        """As `scratch`, for a row-major array."""
        size = np.dtype(dtype).itemsize * math.prod(shape)
        return View.of(self.scratch(size, what, remedy), np.dtype(dtype), shape)

    def output(self, layout: Layout, remedy: str | None = None) -> Result:
        """Room for a result. With a `remedy` for the error, it must fit in one binding."""
        if remedy:
            check_bindable(self.device, layout.byte_size, "the result", remedy)
        return Result(Scratch(layout.byte_size), layout)

    # Commands

    def dispatch(self, kernel: Kernel, resources: Mapping[str, Any], grid: Grid | Slice) -> None:
        self.dispatches.append(Dispatch(kernel, resources, grid))

    def grid(self, length: Length | int, share: int = ITEM_THREADS) -> Grid | Slice:
        """A workgroup for every `share` elements, numbered as in kernels/grid.wesl.

        For a length on the GPU the grid is indirect, unless idle workgroups would cost less.
        """
        length = Length(length) if isinstance(length, int) else length
        workgroups = max(ceil_div(length.most, share), 1)
        if length.count is None or workgroups <= self.policy.most_idle_workgroups:
            return min(workgroups, _ROW), ceil_div(workgroups, _ROW), 1
        grid = Slice(Persistent("a grid", 12, len(self.dispatches)), 0, 12)
        resources = {"grid": grid, "grid_job": {"share": share}, **length.resources(self.device)}
        self.dispatch(Kernel("recording/grid.wesl", length.code()), resources, (1, 1, 1))
        return grid

    def for_each(
        self, length: Length | int, root: str, code: ShaderParts, resources: Mapping[str, Any]
    ) -> None:
        """Runs a kernel with a thread for each element. `length::value()` counts them."""
        length = Length(length) if isinstance(length, int) else length
        if length.most:
            kernel = Kernel(root, code | ITEM_CODE | length.code())
            self.dispatch(kernel, {**resources, **length.resources(self.device)}, self.grid(length))

    def fill(self, words: View, value: Length, *, keeps_less: bool = False) -> None:
        """Sets each element of a contiguous view of uint32 to `value`, or only each greater one."""
        lead, bound = self.bound(words)
        job = {"fill_job": {"first": lead // 4, "words": words.size}, "filled": bound}
        code = ITEM_CODE | value.code()
        kernel = Kernel("recording/fill.wesl", code | flags("KEEPS_LESS") if keeps_less else code)
        self.dispatch(kernel, job | value.resources(self.device), self.grid(words.size))

    def clear(self, scratch: Scratch, size: int | None = None) -> None:
        """Sets the first `size` bytes to zero, by default all."""
        self.fill(View.of(scratch, _U32, ((size or scratch.size) // 4,)), Length(0))

    def copy(self, source: View, destination: View, length: Length | None = None) -> None:
        """Copies between two views of one shape and type: all, or a `length` from the start."""
        if not source.size:
            return
        for view in source, destination:
            if math.gcd(4, view.dtype.itemsize, view.offset, *view.strides) != 4:
                raise ArgumentError(
                    f"a view of {view.dtype} with gaps, or from an odd place, cannot be bound or "
                    "copied here; use elements of 32 bits, or the whole array"
                )
        (lead_in, words_in), (lead_out, words_out) = map(self.bound, (source, destination))
        axes = [*zip(source.shape, source.strides, destination.strides, strict=True)]
        axes.append((source.dtype.itemsize // 4, 4, 4))
        table = [(n, one // 4, other // 4, 0) for n, one, other in reversed(axes) if n > 1]
        job = {"origins": (lead_in // 4, lead_out // 4), "axes": len(table), "table": table}
        resources = {"copy_job": job, "words_in": words_in, "words_out": words_out}
        words = source.size * source.dtype.itemsize // 4
        copied = length.times(words // length.most) if length else words
        self.for_each(copied, "recording/copy.wesl", ShaderParts(), resources)

    def bound(self, view: View) -> tuple[int, Slice]:
        """Gives the bytes that alignment adds before a view, and a binding for the view."""
        lead = view.offset % binding_alignment(self.device)
        size = check_bindable(self.device, lead + view.span, "the array", "pass a slice of it")
        return lead, Slice(view.buffer, view.offset - lead, max(size + -size % 4, 4))

    def counted(self, result: Result, length: Length) -> Result:
        """Appends to a work's result a word that says how much of its first axis is filled."""
        layout = attrs.evolve(result.layout, is_counted=True)
        for_host = result.for_host and self.counted(result.for_host, length)
        result.buffer.size = layout.byte_size
        result = Result(result.buffer, layout, for_host)
        self.fill(result.tail(), length)
        return result

    # The end

    def finish(self, result: Result | None = None) -> Self:
        """Makes `result` the work's own, and lets scratch memory share buffers where it can."""
        self.result = result = result or self.result
        self.buffers = _shared_buffers(self.dispatches, result, binding_limit(self.device))
        return self


def _shared_buffers(dispatches: list[Dispatch], result: Result, most: int) -> dict[Proxy, Proxy]:
    """Gives each piece of scratch memory a buffer. Pieces that are never live together share.

    It goes through the dispatches backwards, so that the result's buffer serves earlier stages too.
    """
    first_uses: dict[Scratch, int] = {}
    uses = []
    for number, dispatch in enumerate(dispatches):
        given = (
            each.buffer if type(each) is Slice else each for each in dispatch.resources.values()
        )
        uses.append(dict.fromkeys(each for each in given if type(each) is Scratch))
        for scratch in uses[-1]:
            first_uses.setdefault(scratch, number)
    # Buffers go by their number. The first is the result's, whose size is fixed.
    sizes, numbers = [result.layout.byte_size], {result.buffer: 0}
    if result.for_host:
        numbers[result.for_host.buffer] = 1
        sizes.append(result.for_host.buffer.size)
    # The host reads the whole of that second buffer, so it must not grow.
    exact_sizes = range(1, len(sizes))
    free: list[int] = []
    for number in reversed(range(len(dispatches))):
        for scratch in uses[number]:
            if scratch not in numbers:
                size = max(scratch.size, _LEAST_SCRATCH_BYTES)
                fits = [n for n in free if n or size <= sizes[0]] * (size <= most)
                best = min(fits, key=lambda n: abs(sizes[n] - size), default=len(sizes))
                if fits:
                    free.remove(best)
                else:
                    sizes.append(0)
                numbers[scratch], sizes[best] = best, max(sizes[best], size)
        ended = (numbers[each] for each in uses[number] if first_uses[each] == number)
        free += [n for n in ended if n not in exact_sizes and sizes[n] <= most]
    buffers = [RESULT, *(Persistent("scratch", size, n) for n, size in enumerate(sizes) if n)]
    return {scratch: buffers[n] for scratch, n in numbers.items()}


def check_bindable(device: wgpu.GPUDevice, size: int, what: str, remedy: str) -> int:
    if size > (limit := binding_limit(device)):
        raise ArgumentError(
            f"{what} would take {size:,} bytes, and the device binds at most {limit:,}; {remedy}"
        )
    return size


def split_grid(
    device: wgpu.GPUDevice, grid: Grid, most_in_all: int | None = None
) -> Iterator[tuple[Grid, Grid]]:
    """The first workgroup and the size of each dispatch that a grid takes."""
    most = device.limits["max-compute-workgroups-per-dimension"]
    budget, extents = most_in_all or math.prod(grid), []
    for length in grid:
        extents.append(min(length, most, budget))
        budget //= extents[-1]
    (width, height, depth), (across, down, deep) = grid, extents
    starts = range(0, depth, deep), range(0, height, down), range(0, width, across)
    for z, y, x in itertools.product(*starts):
        yield (x, y, z), (min(across, width - x), min(down, height - y), min(deep, depth - z))
