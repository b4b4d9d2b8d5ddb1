"""Buffers, `Array`s and the outputs of works as inputs."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce._axes import Axis, simplified
from gpureduce._boxes import (
    INDEX_RANGE,
    Shape,
    box_end,
    box_shape,
    box_start,
    ceil_div,
    row_major_steps,
    whole_box,
)
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._memo import memoised
from gpureduce._typing import DType
from gpureduce.gpu._code import constants, flags, mounted
from gpureduce.gpu._device import binding_alignment, binding_limit
from gpureduce.gpu._dispatch import Slice
from gpureduce.gpu._guards import check_usage
from gpureduce.inputs._input import (
    ANY_PHASE,
    MOST_POSITIONS,
    Chunk,
    Input,
    Placement,
    Signature,
    channel_code,
)
from gpureduce.ops._elements import held_type, is_soft
from gpureduce.runtime._array import Array, check_reachable, counted_rows, kept_type
from gpureduce.runtime._length import Length
from gpureduce.runtime._view import View, check_numbers


@memoised
def array_signature(
    device: wgpu.GPUDevice,
    dtype: DType,
    channels: int,
    is_dense: bool,
    as_words: bool = False,
    narrow: DType | None = None,
) -> Signature:
    """`is_dense` says that the numbers along the array's innermost axis are neighbours.

    With `as_words`, a number of 64 bits is given as its two words even if the device has its type.
    `narrow` is the elements' own type, if they are stored as a wider `dtype`.
    """
    as_words = dtype.itemsize == 8 and (as_words or is_soft(dtype, device))
    scope = (
        constants(Element="vec2u" if as_words else held_type(dtype, device))
        | channel_code(channels, "INPUT_CHANNELS")
        | flags(
            PACKED_8=dtype.itemsize == 1,
            PACKED_16=dtype.itemsize == 2,
            PACKED_64=dtype.itemsize == 8,
            PACKED_SOFT=as_words,
            PACKED_BOOL=dtype.name == "bool",
            PACKED_HALF=dtype.name == "float16",
            PACKED_BFLOAT=dtype.name == "bfloat16",
            CONTIGUOUS=is_dense,
        )
    )
    element = dtype if narrow is None else narrow
    if element != dtype and dtype.kind != "f":
        greatest = 1 if element.kind == "b" else np.iinfo(element).max
        scope |= flags("PACKED_CLAMPED") | constants(GREATEST=greatest)
    code = mounted("source", "inputs/array.wesl", scope)
    return Signature(code, element, "buffer" if is_dense else "strided", channels)


@attrs.frozen(eq=False)
class ArrayInput(Input):
    device: wgpu.GPUDevice
    buffer: Any
    # The offset and the strides count *positions*: numbers, or words for numbers of 64 bits. One
    # more stride than the shape has axes leads to the next component.
    offset: int
    strides: Shape
    # The view that it was made of, which tells what the buffer holds.
    _opened: View

    @classmethod
    def of(cls, view: View, device: wgpu.GPUDevice, *, has_components: bool = False) -> ArrayInput:
        """With `has_components`, the view's last axis gets a result for each of its numbers."""
        unit = min(view.dtype.itemsize, 4)
        innermost = simplified(map(Axis, view.shape, view.strides))[0]
        is_dense = not has_components and (view.size < 2 or innermost.stride == view.dtype.itemsize)
        *shape, components = view.shape if has_components else (*view.shape, 1)
        strides = tuple(stride // unit for stride in view.strides) + (0,) * (not has_components)
        channels, planes = (components, 1) if components <= 4 else (1, components)
        signature = array_signature(device, view.dtype, channels, is_dense, False, view.narrow)
        place = view.buffer, view.offset // unit, strides
        return cls(signature, (*shape,), device, *place, view, planes=planes)

    @property
    def view(self) -> View:
        """The input as a `View`. It must have no components."""
        strides = tuple(stride * self._unit for stride in self.strides[:-1])
        return attrs.evolve(
            self._opened, shape=self.shape, strides=strides, offset=self.offset * self._unit
        )

    @property
    def _unit(self) -> int:
        """The bytes of one position."""
        return min(self._opened.dtype.itemsize, 4)

    @property
    def _width(self) -> int:
        """The positions from the start of an element to the end of its last channel."""
        last_channel = (self.signature.channels - 1) * self.strides[-1]
        return last_channel + self._opened.dtype.itemsize // self._unit

    @property
    def chunk_limit(self) -> int:
        room = (binding_limit(self.device) - binding_alignment(self.device) - 4) // self._unit
        steps = zip(self.strides, row_major_steps(self.extents), self.extents, strict=True)
        spread = max([ceil_div(stride, max(step, 1)) for stride, step, n in steps if n > 1] or [1])
        most = (min(room, MOST_POSITIONS) - self._width) // max(spread, 1)
        if box_end(whole_box(self.extents), self.strides) + self._width <= min(
            room, MOST_POSITIONS
        ):
            # One binding reaches it all, however far apart the neighbours of a transposed view lie.
            most = max(most, min(2 * math.prod(self.extents), MOST_POSITIONS))
        # A multiple of four, so that the next chunk of a long row is aligned for wide loads too.
        return most - most % 4 or max(most, 1)

    def as_words(self) -> ArrayInput:
        """Reads a number of 64 bits as its two words, which needs no device feature."""
        is_dense = self.signature.job == "buffer"
        signature = self._signature_for(self.signature.channels, is_dense, as_words=True)
        return attrs.evolve(self, signature=signature)

    def _signature_for(self, channels: int, is_dense: bool, as_words: bool) -> Signature:
        view = self._opened
        return array_signature(self.device, view.dtype, channels, is_dense, as_words, view.narrow)

    def with_rows_as_channels(self) -> ArrayInput:
        """Makes channels of the components, or else of the last axis, however many there are."""
        shape, strides, length = self.shape, self.strides, self.numbers
        if length == 1:
            shape, strides, length = shape[:-1], strides[:-1], shape[-1]
        signature = self._signature_for(length, is_dense=False, as_words=False)
        return attrs.evolve(self, signature=signature, shape=shape, strides=strides, planes=1)

    def broadcast_to(self, shape: Shape) -> ArrayInput:
        pairs = zip(self.shape, self.strides, strict=False)
        own = [0 if length == 1 else stride for length, stride in pairs]
        strides = (*[0] * (len(shape) - len(own)), *own, self.strides[-1])
        return attrs.evolve(self, shape=shape, strides=strides)

    def filled(self) -> tuple[Shape, int, Length] | None:
        """Which elements exist, if this is a view of a partly filled result such as a `Select`'s.

        Gives `steps`, `origin` and `length`. An element exists if `origin` plus its coordinates
        times `steps` is below `length`.
        """
        if not (rows := counted_rows(self._opened)):
            return None
        count, row = rows[0], rows[1] // self._unit
        room = count.offset // self._unit
        if room >= INDEX_RANGE:
            raise ArgumentError("a work can read a selection only if that has under 2³² words")
        *strides, step = self.strides
        last = self.offset + (self.numbers - 1) * step
        reach = sum((n - 1) * stride for n, stride in zip(self.shape, strides, strict=True))
        if last - self.offset >= row > reach:
            raise ArgumentError(
                "each of these vectors runs along a Select or the like, past its count; read the "
                "output as it is, with axis=0"
            )
        inner = zip(self.shape[1:], strides[1:], strict=True)
        end = last + sum((length - 1) * stride for length, stride in inner)
        if strides and strides[0] and strides[0] % row == 0 and end // row == self.offset // row:
            length = Length(self.shape[0], count, row, end, strides[0])
            return row_major_steps(self.shape), 0, length.times(math.prod(self.shape[1:]))
        flat, *outer = simplified(map(Axis, self.shape, strides))
        if flat.stride and not outer and self.shape[0] > 1:
            # The elements are evenly spaced, so those that exist come first.
            length = Length(math.prod(self.shape), count, row, last, flat.stride)
            return row_major_steps(self.shape), 0, length
        return tuple(strides), last, Length(room, count, row)

    def filled_rows(self) -> Length | None:
        """How many rows exist in whole or in part, if only the GPU knows. See `filled`."""
        bound, shape = self.filled(), self.shape
        if bound and shape and all(shape) and bound[:2] == (row_major_steps(shape), 0):
            return bound[2].in_rows(shape[0], math.prod(shape[1:]))
        return None

    def place(self, chunk: Chunk) -> Placement:
        unit = self._unit
        strides = (*self.strides[:-1], self.strides[-1] * (self.planes > 1))
        walked = chunk.strided(strides)
        start = self.offset + box_start(chunk.box, strides)
        lead = start % (binding_alignment(self.device) // unit)
        size = (lead + self.offset + box_end(chunk.box, strides) - start + self._width) * unit
        bound = Slice(self.buffer, (start - lead) * unit, size + -size % 4)
        is_empty = 0 in box_shape(chunk.box)
        resources = {
            "strides": walked.uniform(lead, self.strides[-1]),
            "words": None if is_empty else bound,
            "fours": None if is_empty or size < 4 * unit else bound,
        }

        # How many positions one number takes: two for 64 bits, else one.
        span = self._opened.dtype.itemsize // unit

        def comes_in_fours(along: list[Axis], others: list[Axis]) -> bool:
            """Whether the first axis is dense, and all its runs are equally aligned to fours."""
            spacings = [axis.stride for axis in along[1:] + others]
            lengths = [along[0].length] if len(along) > 1 else []
            return along[0].stride == span and math.gcd(4, *spacings, *lengths) == 4

        has_wide_loads = self.signature.job == "buffer"
        fits = comes_in_fours(walked.x, walked.line) and (len(walked.x) == 1 or start % 4 == 0)
        leads = range(4 if len(walked.x) == 1 else 1)
        phases = frozenset(k for k in leads if fits and k * span % 4 == start % 4)
        inner = walked.line[0]
        loads_across_lines = (
            self.signature.channels == 1
            and span == 1
            and comes_in_fours(walked.line, walked.x)
            and start % 4 == inner.length % 4 == 0
        )
        return Placement(
            resources,
            is_nested=len(walked.x) > 1,
            phases=phases if has_wide_loads else ANY_PHASE,
            side_by_side=walked.side_by_side,
            loads_across_lines=loads_across_lines,
        )


def accept_array(source: wgpu.GPUBuffer | Array) -> list[Any]:
    """Checks the source's buffer, and gives it. A work's output may have no buffer yet."""
    if isinstance(source, Array) and source._work:
        return []
    buffer = source._root.buffer if isinstance(source, Array) else source
    check_usage(buffer, "STORAGE")
    return [buffer]


def facts_of(source: Any) -> dict[str, Any]:
    """What an `Array`, or a buffer that the library made, tells of its numbers. See `Described`."""
    if isinstance(source, Array):
        dtype = source._as_meant().element
        return {} if dtype.names else {"dtype": dtype}
    if not isinstance(source, wgpu.GPUBuffer) or (kept := kept_type(source)) is None:
        return {}
    dtype, count = kept
    facts = {"byte_size": count * dtype.itemsize}
    types = _number_types(dtype)
    return {**facts, "dtype": types.pop()} if len(types) == 1 else facts


def _number_types(dtype: DType) -> set[DType]:
    names = dtype.base.names
    return {n for name in names for n in _number_types(dtype.base[name])} if names else {dtype.base}


def open_array(
    source: wgpu.GPUBuffer | Array,
    device: wgpu.GPUDevice,
    facts: Mapping[str, Any],
    *,
    dtype: DType | None,
    source_offset: int,
    count: int | Array | None,
    components: int,
    shape: Shape | None,
) -> ArrayInput:
    """Opens a buffer or an `Array`. The caller applies a `count` that is on the GPU."""
    count = count if isinstance(count, int) else None
    if isinstance(source, Array):
        view = source._as_meant()
        if dtype is not None and view.element != dtype:
            view = _reinterpreted(view, dtype)
        check_numbers(view)
        if source_offset or count is not None:
            stop = None if count is None else source_offset + count
            view = view.take(((source_offset, stop),))
        padding = 0
    else:
        if dtype is None and (kept := kept_type(source)) and components == 1 and count is None:
            check_numbers(View.of(source, kept[0], ()))
        dtype = np.dtype(np.float32) if dtype is None else dtype
        view = _numbers_of(source, facts, dtype, source_offset, count, components)
        padding = 3 // (dtype.itemsize * components) if count is None else 0
    if components > 1 and view.shape[1:][-1:] != (components,):
        _check_divisible(view.size, view.dtype, components)
        view = view.reshaped((-1, components))
    if shape is not None:
        view = _shaped(view, shape, components, padding)
    check_reachable(view.buffer, view.offset + view.span if view.size else 0)
    return ArrayInput.of(view, device, has_components=components > 1)


def view_of(source: wgpu.GPUBuffer | Array, facts: Mapping[str, Any]) -> View:
    """All of an array, or of a buffer as its facts describe it."""
    if isinstance(source, Array):
        return source._view()
    components = facts.get("components", 1)
    view = _numbers_of(source, facts, facts.get("dtype", np.dtype(np.float32)), 0, None, components)
    return view.reshaped((-1, components)) if components > 1 else view


def _reinterpreted(view: View, dtype: DType) -> View:
    if not view.is_contiguous:
        raise ArgumentTypeError(
            f"dtype={dtype} cannot apply to this array of {view.dtype}, since it has gaps or is "
            "transposed; leave dtype out, and convert with transform"
        )
    shape = (view.span // dtype.itemsize,)
    return View(view.buffer, dtype, shape, (dtype.itemsize,), view.offset, view.is_full)


def _numbers_of(
    buffer: wgpu.GPUBuffer,
    facts: Mapping[str, Any],
    dtype: DType,
    offset: int,
    count: int | None,
    components: int,
) -> View:
    available = facts.get("byte_size", buffer.size) // dtype.itemsize - offset
    if available < (count or 0):
        raise ArgumentError(
            f"source_offset={offset} and count={count} reach past the end of the buffer, which "
            f"has {available + offset} {dtype} elements; both count elements, not bytes"
        )
    # Buffers are padded to whole words, which may leave a few small numbers over.
    if count is None and available % components * dtype.itemsize < 4:
        available -= available % components
    return View.of(buffer, dtype, (available if count is None else count,), offset * dtype.itemsize)


def _check_divisible(numbers: int, dtype: DType, components: int) -> None:
    if numbers % components:
        raise ArgumentError(
            f"{numbers} elements do not divide into groups of components={components}; "
            f"set count, which counts single {dtype} elements, to a multiple of {components}"
        )


def _shaped(view: View, shape: Shape, components: int, padding: int) -> View:
    """The shape must have as many elements as the view, less up to `padding`."""
    count, known = view.size // components, math.prod(length for length in shape if length != -1)
    whole = tuple(count // max(known, 1) if length == -1 else length for length in shape)
    if not count - padding <= math.prod(whole) <= count:
        raise ArgumentError(
            f"shape={shape} does not fit the {count:,} elements that are read; check dtype, and "
            "set source_offset and count to read only a part of the buffer"
        )
    view = view.take(((0, math.prod(whole)),)) if padding else view
    return view.reshaped((*whole, components) if components > 1 else whole)
