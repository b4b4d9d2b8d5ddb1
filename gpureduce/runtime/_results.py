"""What a result buffer holds, and how its bytes become NumPy values."""

from __future__ import annotations

import collections
import keyword
import math
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce._memo import memoised
from gpureduce._typing import DType
from gpureduce.gpu._words import SOFT_NUMBERS, scalars_of
from gpureduce.ir._back_ends._wgsl_names import ESCAPE
from gpureduce.ops._elements import DTYPES, widened
from gpureduce.results import Fields, MinMax, Stats
from gpureduce.runtime._length import Length
from gpureduce.runtime._view import View
from gpureduce.wesl import Array, Matrix, Member, Scalar, Struct, Type, Vector
from gpureduce.wesl._types import to_dtype

_SOFT_DTYPES = {path: DTYPES[name] for path, name in SOFT_NUMBERS.items()}
_RATIOS = "gpureduce::ops::mean::Ratio", "gpureduce::ops::weighted_mean::Ratio"
_F32 = Scalar("f32")

Decoder = Callable[[Any], Any]


@attrs.frozen
class Layout:
    """The result buffer is a C-ordered array of this dtype and shape."""

    dtype: DType
    shape: tuple[int, ...] = ()
    # Makes what the user gets from that array. It is not compared, since a work that reads the
    # buffer need not be rebuilt when only the decoder changes.
    decoder: Decoder = attrs.field(default=np.asarray, eq=False)
    # How many numbers of a vector at the end of `dtype` are not padding.
    vector_length: int | None = None
    # Whether a uint32 follows the array, which says how much of its first axis is filled.
    is_counted: bool = False
    # For groups that follow each other, that uint32 is the last of this many offsets.
    offsets: int = 1
    # How many of those groups exist, if a `Select` gave their ranges. The others are empty.
    filled_groups: Length | None = None
    # Whether the count is sure to be the whole first axis.
    is_full: bool = False
    # Set if the result is padded with empty groups past a `Select`'s count. No work may then read
    # it, and the error gives this advice.
    padding_remedy: str | None = None
    # Whether its last axis has the channels of a texel.
    has_channels: bool = False
    # The offset in `dtype`, and the type, of each narrower number that is stored in 32 bits. Works
    # downstream read it with that type, so that `~x` and `x == 0.1` mean what they do on the host.
    narrow: tuple[tuple[int, DType], ...] = ()

    @property
    def byte_size(self) -> int:
        size = self.dtype.itemsize * math.prod(self.shape)
        return max(size + -size % 4 + 4 * self.is_counted * self.offsets, 4)

    @property
    def counted_row_bytes(self) -> int:
        """The bytes that its count counts in, or 0 if it has none."""
        return self.dtype.itemsize * math.prod(self.shape[1:]) if self.is_counted else 0

    def shaped(self, shape: tuple[int, ...]) -> Layout:
        return attrs.evolve(self, shape=shape)

    def decode(self, data: Any) -> Any:
        """A counted result has its count in the last word, and may lack the unfilled rows."""
        shape = self.shape
        if self.is_counted:
            shape = (int.from_bytes(data[-4:], "little"), *shape[1:])
        return self.decoder(np.ndarray(shape, self.dtype, data))

    def view(self, buffer: wgpu.GPUBuffer) -> View:
        view = View.of(buffer, self.dtype, self.shape)
        if self.vector_length is None:
            return view
        return attrs.evolve(view, shape=(*view.shape[:-1], self.vector_length))

    def as_meant(self, part: View) -> View:
        """A part of the result, with its `narrow` and `is_full` filled in."""
        size, part = self.dtype.itemsize, attrs.evolve(part, is_full=self.is_full)
        if not self.narrow or part.offset >= size * math.prod(self.shape):
            return part
        return attrs.evolve(part, narrow=self._narrowed(part.dtype, part.offset % size))

    def _narrowed(self, dtype: DType, offset: int) -> DType:
        if dtype.fields is None:
            own = dict(self.narrow).get(offset, dtype)
            return own if widened(own) == dtype else dtype
        fields = dtype.fields.values()
        struct: Any = {
            "names": dtype.names,
            "formats": [self._narrowed(type, offset + at) for type, at, *_ in fields],
            "offsets": [at for _, at, *_ in fields],
            "itemsize": dtype.itemsize,
        }
        narrowed: DType = np.dtype(struct)
        return narrowed


@memoised
def layout_of(type: Type) -> Layout:
    """The layout of a result that is one value of a WGSL type."""
    type = inner = _with_python_names(type)
    # As an element of an array, so that a vec3 has its padding.
    array = to_dtype(Array(type, 1), _SOFT_DTYPES)
    while isinstance(inner, Array):
        inner = inner.element
    length = inner.rows if isinstance(inner, Matrix) else getattr(inner, "length", None)
    bools = tuple((at, DTYPES["bool"]) for _, each, at in scalars_of(type) if each.name == "bool")
    return Layout(np.dtype((array.base, array.shape[1:])), (), _decoder(type), length, narrow=bools)


def _python_name(member: str) -> str:
    """Drops the suffix that keeps a name such as `var` clear of WGSL's reserved words."""
    name = member.removesuffix(ESCAPE if member.endswith(ESCAPE) else "_")
    return member if keyword.iskeyword(name) else name


def _with_python_names(type: Type) -> Type:
    if isinstance(type, Array):
        return attrs.evolve(type, element=_with_python_names(type.element))
    if not isinstance(type, Struct):
        return type
    names = [_python_name(member.name) for member in type.members]
    members = tuple(
        attrs.evolve(
            member,
            name=name if names.count(name) == 1 else member.name,
            type=_with_python_names(member.type),
        )
        for member, name in zip(type.members, names, strict=True)
    )
    return attrs.evolve(type, members=members)


def _decoder(type: Type) -> Decoder:
    """Takes an array of the type's dtype. Structs become tuples, and padding goes."""
    match type:
        case Scalar("bool"):
            return lambda values: values != 0
        case Vector(element, length) | Matrix(element, _, length):
            decode_element = _decoder(element)
            return lambda values: decode_element(values[..., :length])
        case Array(element):
            return _decoder(element)
        case Struct() if type.path in _RATIOS:
            return lambda values: _quotient(values["numerator"], values["denominator"])
        case Struct() if type.path not in _SOFT_DTYPES:
            fields = [(m.name, _field_decoder(type, m)) for m in type.members]
            names = tuple(name for name, _ in fields)
            return lambda values: _tuple(names, [decode(values) for _, decode in fields])
        case _:
            return lambda values: values.copy() if values.ndim else values[()]


def _field_decoder(struct: Struct, member: Member) -> Decoder:
    """Takes an array of the struct."""
    types = {each.name: each.type for each in struct.members}
    is_mean = (struct.path, member.name) == ("gpureduce::ops::stats::Stats", "mean")
    if is_mean and types["mean"] == _F32 != types["sum"]:  # The exact sum of 32-bit integers.
        return lambda values: _quotient(values["sum"], values["count"])
    decode = _decoder(member.type)
    return lambda values: decode(values[member.name])


def _quotient(numerator: Any, denominator: Any) -> Any:
    """In float64. The mean of nothing is NaN."""
    with np.errstate(all="ignore"):
        return numerator / np.where(denominator == 0, np.nan, denominator)


@memoised
def _tuple_type(names: tuple[str, ...]) -> Callable[[list[Any]], tuple[Any, ...]]:
    if names == tuple(f"_{k}" for k in range(len(names))):
        return tuple
    for known in MinMax, Stats:
        if names == known._fields:
            return known._make
    make_class: Any = collections.namedtuple
    # Pickle could not find a class that was made at run time.
    members = {"__slots__": (), "__reduce__": lambda self: (_tuple, (names, list(self)))}
    kind: Any = type("Fields", (make_class("Fields", names, rename=True), Fields), members)
    return kind._make  # type: ignore[no-any-return]


def _tuple(names: tuple[str, ...], values: list[Any]) -> tuple[Any, ...]:
    return _tuple_type(names)(values)
