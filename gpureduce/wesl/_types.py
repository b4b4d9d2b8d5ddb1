"""WGSL's data types, their layout in a buffer, and the NumPy dtypes that match it."""

from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any, TypeAlias

import attrs
import numpy as np
import numpy.typing as npt

from gpureduce.wesl._builtins import SCALAR_SIZES


def round_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment


class _Layout:
    __slots__ = ()

    @property
    def dtype(self) -> np.dtype[Any]:
        """The layout in a buffer, padding included: its `itemsize` is the type's `size`.

        A `vec3` in an array, or a matrix's column of three, shows its padding as a fourth element.
        """
        assert isinstance(self, Type)
        return to_dtype(self)


@attrs.frozen
class Scalar(_Layout):
    """The type of one number or bool, as `reflect` gives it. A bool takes four bytes.

    Args:
        name: The type's name in WGSL, such as `"f32"`.

    Examples:
        >>> from gpureduce.wesl import reflect
        >>> count = reflect({"main.wesl": "alias Count = u32;"}, "main.wesl", "Count")
        >>> count, count.size, count.dtype
        (Scalar(name='u32'), 4, dtype('uint32'))
    """

    name: str

    @property
    def size(self) -> int:
        """The number of bytes that the scalar takes."""
        return SCALAR_SIZES[self.name]

    @property
    def alignment(self) -> int:
        """The scalar's offset in a buffer must be a multiple of this many bytes."""
        return self.size


@attrs.frozen
class Atomic(_Layout):
    """The type `atomic<T>`, as `reflect` gives it. An atomic has the layout of its scalar.

    Args:
        element: The scalar type that the atomic holds.

    Examples:
        >>> from gpureduce.wesl import reflect
        >>> hits = reflect({"main.wesl": "alias Hits = atomic<u32>;"}, "main.wesl", "Hits")
        >>> hits.element, hits.size
        (Scalar(name='u32'), 4)
    """

    element: Scalar

    @property
    def size(self) -> int:
        """The number of bytes that the atomic takes."""
        return self.element.size

    @property
    def alignment(self) -> int:
        """The atomic's offset in a buffer must be a multiple of this many bytes."""
        return self.element.size


@attrs.frozen
class Vector(_Layout):
    """A vector type such as `vec3f`, as `reflect` gives it.

    Args:
        element: The type of each component.
        length: The number of components: 2, 3 or 4.

    Examples:
        >>> from gpureduce.wesl import reflect
        >>> point = reflect({"main.wesl": "alias Point = vec3f;"}, "main.wesl", "Point")
        >>> point.length, point.size, point.alignment
        (3, 12, 16)
    """

    element: Scalar
    length: int

    @property
    def size(self) -> int:
        """The number of bytes that the components take, with no padding."""
        return self.element.size * self.length

    @property
    def alignment(self) -> int:
        """The vector's offset in a buffer must be a multiple of this many bytes."""
        return self.element.size * (2 if self.length == 2 else 4)


@attrs.frozen
class Matrix(_Layout):
    """A matrix type such as `mat4x4f`, as `reflect` gives it.

    A matrix is stored by columns, `stride` bytes apart. So the first axis of `dtype` is the column.

    Args:
        element: The type of each number.
        columns: The number of columns: 2, 3 or 4.
        rows: The number of rows: 2, 3 or 4.

    Examples:
        >>> from gpureduce.wesl import reflect
        >>> basis = reflect({"main.wesl": "alias Basis = mat2x3f;"}, "main.wesl", "Basis")
        >>> basis.columns, basis.rows, basis.stride, basis.dtype.shape
        (2, 3, 16, (2, 4))
    """

    element: Scalar
    columns: int
    rows: int

    @property
    def size(self) -> int:
        """The number of bytes that the matrix takes, with each column's padding."""
        return self.stride * self.columns

    @property
    def alignment(self) -> int:
        """The matrix's offset in a buffer must be a multiple of this many bytes."""
        return Vector(self.element, self.rows).alignment

    @property
    def stride(self) -> int:
        """The number of bytes from the start of one column to the start of the next."""
        return self.alignment


@attrs.frozen
class Array(_Layout):
    """An array type such as `array<f32, 4>`, as `reflect` gives it.

    Args:
        element: The type of each element.
        length: The number of elements, or None if it is set at run time. `size` and `dtype` then
            count one element.

    Examples:
        >>> from gpureduce.wesl import reflect
        >>> path = reflect({"main.wesl": "alias Path = array<vec3f, 5>;"}, "main.wesl", "Path")
        >>> path.length, path.stride, path.size
        (5, 16, 80)
    """

    element: "Type"
    length: int | None

    @property
    def size(self) -> int:
        """The number of bytes that the array takes, with each element's padding."""
        return self.stride * (1 if self.length is None else self.length)

    @property
    def alignment(self) -> int:
        """The array's offset in a buffer must be a multiple of this many bytes."""
        return self.element.alignment

    @property
    def stride(self) -> int:
        """The number of bytes from the start of one element to the start of the next."""
        return round_up(self.element.size, self.element.alignment)


@attrs.frozen
class Member:
    """One of the `members` of a `Struct`.

    Args:
        name: The member's name.
        type: The member's type.
        offset: The number of bytes from the start of the struct to the member.

    Examples:
        >>> from gpureduce.wesl import reflect
        >>> sources = {"main.wesl": "struct Light { power: f32, @align(8) id: u32 }"}
        >>> reflect(sources, "main.wesl", "Light").members[1]
        Member(name='id', type=Scalar(name='u32'), offset=8)
    """

    name: str
    type: "Type"
    offset: int


@attrs.frozen
class Struct(_Layout):
    """A struct type, as `reflect` gives it. Its `dtype` has a field for each member.

    Args:
        name: The name that the struct is declared with.
        path: The declaration's full path, such as `"package::shapes::Circle"`.
        members: The members, in the order of their declaration.
        alignment: The struct's offset in a buffer must be a multiple of this many bytes. The
            default is the largest alignment of a member's type, which `@align` can exceed.
        size: The number of bytes that the struct takes, with its padding. The default is the end
            of the last member, rounded up to `alignment`, which `@size` can exceed.

    Examples:
        >>> from gpureduce.wesl import reflect
        >>> sources = {"shapes.wesl": "struct Circle { radius: f32, centre: vec2f }"}
        >>> circle = reflect(sources, "shapes.wesl", "Circle")
        >>> circle.path, circle.size, circle.alignment
        ('package::shapes::Circle', 16, 8)
        >>> {member.name: member.offset for member in circle.members}
        {'radius': 0, 'centre': 8}
    """

    name: str
    path: str
    members: tuple[Member, ...]
    # Stored, because @align and @size can make them larger than the members alone would.
    alignment: int = attrs.field()
    size: int = attrs.field()

    @alignment.default
    def _natural_alignment(self) -> int:
        return max(member.type.alignment for member in self.members)

    @size.default
    def _natural_size(self) -> int:
        return round_up(self.members[-1].offset + self.members[-1].type.size, self.alignment)


Type: TypeAlias = Scalar | Atomic | Vector | Matrix | Array | Struct
"""Any type that `reflect` gives. Each has a `size`, an `alignment` and a `dtype`."""


def to_dtype(
    type: Type, known: Mapping[str, np.dtype[Any]] = MappingProxyType({})
) -> np.dtype[Any]:
    """The padded layout of a type. A struct whose path is in `known` becomes that dtype.

    NumPy cannot leave gaps between the rows of a subarray, so a three-element column of a matrix
    or vector in an array shows its padding as a fourth element.
    """
    match type:
        case Scalar(name):
            return np.dtype("<u4" if name == "bool" else f"<{name[0]}{type.size}")
        case Atomic(element):
            return to_dtype(element)
        case Vector(element, length):
            return np.dtype((to_dtype(element), (length,)))
        case Matrix(element, columns):
            return np.dtype((to_dtype(element), (columns, type.stride // element.size)))
        case Array(element, length):
            if isinstance(element, Vector):
                element = Vector(element.element, type.stride // element.element.size)
            inner = to_dtype(element, known)
            return np.dtype((inner.base, (1 if length is None else length, *inner.shape)))
        case Struct():
            if type.path in known:
                return np.dtype(known[type.path])
            return np.dtype(
                {
                    "names": [member.name for member in type.members],
                    "formats": [to_dtype(member.type, known) for member in type.members],
                    "offsets": [member.offset for member in type.members],
                    "itemsize": type.size,
                }
            )


def open_array(type: Type) -> tuple[int, Array] | None:
    """The offset and type of the array of run-time length that ends a type, if one does."""
    offset = 0
    if isinstance(type, Struct):
        offset, type = type.members[-1].offset, type.members[-1].type
    return (offset, type) if isinstance(type, Array) and type.length is None else None


def with_length(type: Type, length: int) -> Type:
    """The type with its run-time length fixed."""
    if open_array(type) is None:
        return type
    if isinstance(type, Struct):
        *others, last = type.members
        last = attrs.evolve(last, type=with_length(last.type, length))
        return Struct(type.name, type.path, (*others, last), type.alignment)
    assert isinstance(type, Array)
    return Array(type.element, length)


def packed_dtype(type: Type) -> np.dtype[Any]:
    """The dtype of a type's values, with no padding."""
    match type:
        case Matrix(element, columns, rows):
            return np.dtype((to_dtype(element), (columns, rows)))
        case Array(element, length):
            inner = packed_dtype(element)
            return np.dtype((inner.base, (1 if length is None else length, *inner.shape)))
        case Struct():
            return np.dtype([(member.name, packed_dtype(member.type)) for member in type.members])
        case _:
            return to_dtype(type)


def unpadded(raw: bytes | bytearray | memoryview, type: Type) -> npt.NDArray[Any]:
    """The value in a buffer's bytes. A run-time length is as many elements as they hold."""
    data = np.frombuffer(raw, np.uint8)
    if tail := open_array(type):
        type = with_length(type, (len(data) - tail[0]) // tail[1].stride)
    values = np.empty((), packed_dtype(type))
    for packed, spaced in _leaves(values, np.frombuffer(data, to_dtype(type), 1)[0, ...]):
        packed[...] = spaced
    return values


def padded(values: npt.NDArray[Any], type: Type) -> bytes:
    """The inverse of `unpadded`, for values of `packed_dtype(type)`. Padding is zero."""
    data = np.zeros(type.size, np.uint8)
    for packed, spaced in _leaves(values, np.frombuffer(data, to_dtype(type), 1)[0, ...]):
        spaced[...] = packed
    return data.tobytes()


def _leaves(
    packed: npt.NDArray[Any], spaced: npt.NDArray[Any]
) -> Iterator[tuple[npt.NDArray[Any], npt.NDArray[Any]]]:
    """Matching views of each field of numbers, in a packed array and in a padded one."""
    if packed.dtype.names is None:
        yield packed, spaced[..., : packed.shape[-1]] if packed.ndim else spaced
    else:
        for name in packed.dtype.names:
            yield from _leaves(packed[name], spaced[name])
