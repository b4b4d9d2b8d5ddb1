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
        """The layout in a buffer, padding included: its `itemsize` is the type's `size`."""
        assert isinstance(self, Type)
        return to_dtype(self)


@attrs.frozen
class Scalar(_Layout):
    """`name` is as in WGSL, such as "f32". A bool takes four bytes."""

    name: str

    @property
    def size(self) -> int:
        return SCALAR_SIZES[self.name]

    @property
    def alignment(self) -> int:
        return self.size


@attrs.frozen
class Atomic(_Layout):
    element: Scalar

    @property
    def size(self) -> int:
        return self.element.size

    @property
    def alignment(self) -> int:
        return self.element.size


@attrs.frozen
class Vector(_Layout):
    element: Scalar
    length: int

    @property
    def size(self) -> int:
        return self.element.size * self.length

    @property
    def alignment(self) -> int:
        return self.element.size * (2 if self.length == 2 else 4)


@attrs.frozen
class Matrix(_Layout):
    """Stored by columns, `stride` bytes apart."""

    element: Scalar
    columns: int
    rows: int

    @property
    def size(self) -> int:
        return self.stride * self.columns

    @property
    def alignment(self) -> int:
        return Vector(self.element, self.rows).alignment

    @property
    def stride(self) -> int:
        return self.alignment


@attrs.frozen
class Array(_Layout):
    """`length` is None if it is set at run time; `size` then counts one element."""

    element: "Type"
    length: int | None

    @property
    def size(self) -> int:
        return self.stride * (1 if self.length is None else self.length)

    @property
    def alignment(self) -> int:
        return self.element.alignment

    @property
    def stride(self) -> int:
        return round_up(self.element.size, self.element.alignment)


@attrs.frozen
class Member:
    name: str
    type: "Type"
    offset: int


@attrs.frozen
class Struct(_Layout):
    """`path` is the declaration's full path, such as "package::shapes::Circle"."""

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
