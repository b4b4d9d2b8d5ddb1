"""What every kind of source is to an algorithm. See `kernels/inputs/coordinates.wesl`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import attrs

from gpureduce._axes import Axes, Axis, simplified
from gpureduce._boxes import Box, Shape, whole_box
from gpureduce._typing import DType
from gpureduce.gpu._code import ShaderParts, constants, thresholds

# Positions are u32, and a tile may reach past the end of a chunk.
MOST_POSITIONS = 1 << 31
ANY_PHASE = frozenset(range(4))


@attrs.frozen(cache_hash=True)
class Signature:
    """All about an input that shapes a shader. It does not change with the source's size."""

    # Links the shader package `source`, and the packages that it imports.
    code: ShaderParts
    element: DType
    # Its row in policy/_table.py: "texture" or "buffer" if one fetch brings four elements, else
    # "texels" or "strided".
    job: str
    # How many channels one read brings, at most four. Each gets a result of its own.
    channels: int = 1
    # Whether `textureGather` can read it: for any operator, and for an operator that only does
    # arithmetic, to which it does not matter that a gather flushes subnormals.
    gathers: tuple[bool, bool] = False, False
    texel_bytes: int = 0
    # Whether each element is as it was stored, and so has no more bits than its type says.
    is_stored: bool = True
    # For unorm and snorm texels: the integer for 1.0, and whether they have a sign.
    steps: tuple[int, bool] | None = None
    # If the channels are the numbers of a tuple, its length. A tuple of more than four is read in
    # several *slices* of up to four channels.
    tuple_length: int | None = None

    @property
    def is_image(self) -> bool:
        return self.job in ("texture", "texels")

    @property
    def is_bounded(self) -> bool:
        """Whether its floats are known to lie far from the ends of float32's range."""
        return self.steps is not None or self.element == "float16"


def channel_code(channels: int, name: str = "CHANNELS") -> ShaderParts:
    return constants(**{name: channels}) | thresholds(name, channels, (2, 3, 4))


class Chunk(NamedTuple):
    """A box of an input's `extents` that one dispatch reads, and the coordinates within it.

    With `axes`, x counts along the reduced axes, and a line's number along the kept axes. Without
    `axes` the input is an image, whose last three axes are z, y and x.
    """

    box: Box
    axes: Axes | None = None

    def strided(self, strides: Sequence[int]) -> Strides:
        pairs = [Axis(s.stop - s.start, n) for s, n in zip(self.box, strides, strict=True)]
        if self.axes is None:
            z, y, x = [Axis(1, 0), Axis(1, 0), *pairs][-4:-1]
            return Strides([x], [pairs[-1]], y.stride, z.stride)
        return Strides(simplified(self.axes.reduced(pairs)), simplified(self.axes.kept(pairs)))


class Strides(NamedTuple):
    """The axes of x and of the lines, innermost first. See kernels/inputs/strides.wesl."""

    x: list[Axis]
    line: list[Axis]
    y: int = 0
    z: int = 0

    @property
    def side_by_side(self) -> int:
        """How many lines are interleaved in memory, as the columns of a row-major array are."""
        inner = self.line[0]
        return inner.length if 0 < inner.stride < (self.x[0].stride or math.inf) else 1

    def uniform(self, origin: int, channel: int = 0) -> dict[str, Any]:
        return {
            "steps": (self.x[-1].stride, self.y, self.z),
            "origin": origin,
            "channel": channel,
            "line": self.line[-1].stride,
            "line_axes": len(self.line) - 1,
            "x_axes": len(self.x) - 1,
            "line_table": [(*axis, 0, 0) for axis in self.line[:-1]],
            "x_table": [(*axis, 0, 0) for axis in self.x[:-1]],
        }


class Placement(NamedTuple):
    """The bindings that read a chunk, and the loads that its layout allows."""

    # What to bind, by the names of the variables in the package `source`.
    resources: Mapping[str, Any]
    # Whether x stands for several axes.
    is_nested: bool = False
    # One load can bring four elements if the first x, plus any of these, is a multiple of four.
    phases: frozenset[int] = ANY_PHASE
    # How many lines are interleaved in memory.
    side_by_side: int = 1
    # Whether one load can bring an element of each of four such lines.
    loads_across_lines: bool = False

    def named(self, package: str) -> dict[str, Any]:
        return {f"{package}.{name}": given for name, given in self.resources.items()}


@attrs.frozen(eq=False)
class Input:
    """A subclass gives `place`, and `chunk_limit` and `parts` if one binding is not enough."""

    signature: Signature
    shape: Shape
    # More than four components cannot be channels. Each is then a *plane*, read as its own line.
    planes: int = attrs.field(default=1, kw_only=True)
    # Each sample of a multisampled texel counts as a column.
    samples: int = attrs.field(default=1, kw_only=True)

    @property
    def extents(self) -> Shape:
        """The shape, with a last axis for the planes."""
        return (*self.shape, self.planes)

    @property
    def numbers(self) -> int:
        """How many numbers an element has, whether they are channels or planes."""
        return self.signature.channels * self.planes

    @property
    def channel_shape(self) -> Shape:
        """The last axis of a result, if there are several channels or planes."""
        return () if self.numbers == 1 else (self.numbers,)

    @property
    def chunk_limit(self) -> int:
        """The most elements in a chunk, if they are consecutive in memory."""
        return MOST_POSITIONS

    @property
    def memory_order(self) -> tuple[int, ...]:
        """The axes of the shape, from the longest stride to the shortest."""
        return tuple(range(len(self.shape)))

    @property
    def is_packed(self) -> bool:
        """Whether each chunk is copied or computed, so that its elements may lie anywhere."""
        return False

    def parts(self) -> Iterator[Box]:
        """Boxes that no chunk may straddle, such as the textures of a list. Never empty."""
        yield whole_box(self.extents)

    @property
    def is_ragged(self) -> bool:
        """Whether the parts differ in size, and so leave some of the shape empty."""
        return False

    def broadcast_to(self, shape: Shape) -> Input:
        """As in NumPy, and with no copy. The caller has checked that the shapes allow it."""
        raise NotImplementedError

    def place(self, chunk: Chunk) -> Placement:
        raise NotImplementedError


@attrs.frozen(eq=False)
class Wrapper(Input):
    """An input that changes the elements of another, and is cut into chunks as that input is."""

    inner: Input

    @property
    def chunk_limit(self) -> int:
        return self.inner.chunk_limit

    @property
    def memory_order(self) -> tuple[int, ...]:
        return self.inner.memory_order

    @property
    def is_packed(self) -> bool:
        return self.inner.is_packed

    @property
    def is_ragged(self) -> bool:
        return self.inner.is_ragged

    def parts(self) -> Iterator[Box]:
        return self.inner.parts()

    def place(self, chunk: Chunk) -> Placement:
        return self.inner.place(chunk)
