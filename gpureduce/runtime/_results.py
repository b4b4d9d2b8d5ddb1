"""What a result buffer holds, and how its bytes become NumPy values."""

from __future__ import annotations

import collections
import functools
import keyword
import math
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce.gpu._words import SOFT_NUMBERS
from gpureduce.ir._back_ends._wgsl_names import ESCAPE
from gpureduce.ops._elements import DTYPES, DType
from gpureduce.runtime._view import View
from gpureduce.wesl import Array, Matrix, Scalar, Struct, Type, Vector
from gpureduce.wesl._types import to_dtype

_SOFT_DTYPES = {path: DTYPES[name] for path, name in SOFT_NUMBERS.items()}

Decoder = Callable[[Any], Any]


@attrs.frozen
class Layout:
    """The result buffer is a C-ordered array of this dtype and shape."""

    dtype: DType
    shape: tuple[int, ...] = ()
    # Makes what the user gets from that array.
    decoder: Decoder = np.asarray
    # How many numbers of a vector at the end of `dtype` are not padding.
    vector_length: int | None = None
    # Whether a uint32 follows the array, which says how much of its first axis is filled.
    is_counted: bool = False

    @property
    def byte_size(self) -> int:
        size = self.dtype.itemsize * math.prod(self.shape)
        return max(size + -size % 4 + 4 * self.is_counted, 4)

    def shaped(self, shape: tuple[int, ...]) -> Layout:
        return Layout(self.dtype, shape, self.decoder, self.vector_length, self.is_counted)

    def decode(self, data: Any) -> Any:
        values = np.ndarray(self.shape, self.dtype, data)
        if self.is_counted:
            values = values[: np.ndarray((), np.uint32, data, self.byte_size - 4)]
        return self.decoder(values)

    def view(self, buffer: wgpu.GPUBuffer) -> View:
        view = View.of(buffer, self.dtype, self.shape)
        if self.vector_length is None:
            return view
        return attrs.evolve(view, shape=(*view.shape[:-1], self.vector_length))


@functools.lru_cache(maxsize=256)
def layout_of(type: Type) -> Layout:
    """The layout of a result that is one value of a WGSL type."""
    type = inner = _with_python_names(type)
    # As an element of an array, so that a vec3 has its padding.
    array = to_dtype(Array(type, 1), _SOFT_DTYPES)
    while isinstance(inner, Array):
        inner = inner.element
    length = inner.rows if isinstance(inner, Matrix) else getattr(inner, "length", None)
    return Layout(np.dtype((array.base, array.shape[1:])), (), _decoder(type), length)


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
        case Struct() if type.path not in _SOFT_DTYPES:
            fields = [(member.name, _decoder(member.type)) for member in type.members]
            names = tuple(name for name, _ in fields)
            return lambda values: _tuple(names, [decode(values[name]) for name, decode in fields])
        case _:
            return lambda values: values.copy() if values.ndim else values[()]


@functools.cache
def _tuple_type(names: tuple[str, ...]) -> Callable[[list[Any]], tuple[Any, ...]]:
    if names == tuple(f"_{k}" for k in range(len(names))):
        return tuple
    make_class: Any = collections.namedtuple
    kind = make_class("Result", names, rename=True)
    # Pickle could not find a class that was made at run time.
    kind.__reduce__ = lambda self: (_tuple, (names, list(self)))
    return kind._make  # type: ignore[no-any-return]


def _tuple(names: tuple[str, ...], values: list[Any]) -> tuple[Any, ...]:
    return _tuple_type(names)(values)
