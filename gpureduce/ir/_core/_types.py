"""The IR's types."""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import Any

import numpy as np
from attrs import frozen


class Scalar(enum.Enum):
    """The type of a register. The value of each member is the name of the NumPy type.

    Examples:
        >>> from gpureduce import ir
        >>> ir.Scalar("float32") is ir.Scalar.F32
        True
        >>> print(ir.Scalar.F32, ir.Scalar.F32.dtype)
        f32 float32
    """

    BOOL = "bool"
    I32 = "int32"
    U32 = "uint32"
    F32 = "float32"
    F64 = "float64"
    I64 = "int64"
    U64 = "uint64"

    def __str__(self) -> str:
        return self.name.lower()

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy type that holds the same values."""
        return np.dtype(self.value)


INDICES = frozenset({Scalar.I32, Scalar.U32})
INTEGERS = INDICES | {Scalar.I64, Scalar.U64}
FLOATS = frozenset({Scalar.F32, Scalar.F64})
NUMBERS = INTEGERS | FLOATS


@frozen
class TupleType:
    """The type of a parameter or result that is made of several scalars.

    Args:
        items: The type of each item, which is a `Scalar` or another `TupleType`.
        fields: The name of each item of a named tuple, or None for a plain tuple.

    Examples:
        >>> from gpureduce import ir
        >>> pair = ir.from_python(lambda x: (x, x > 0), np.float32).return_type
        >>> pair == ir.TupleType((ir.Scalar.F32, ir.Scalar.BOOL))
        True
        >>> print(pair)
        (f32, bool)
    """

    items: tuple[Type, ...]
    fields: tuple[str, ...] | None = None

    def __str__(self) -> str:
        labels = [f"{name}: " for name in self.fields] if self.fields else [""] * len(self.items)
        return f"({', '.join(f'{a}{b}' for a, b in zip(labels, self.items, strict=True))})"


Type = Scalar | TupleType
Path = tuple[int, ...]


def leaves(type: Type, path: Path = ()) -> Iterator[tuple[Path, Scalar]]:
    """Each scalar of a type, depth first, with the item numbers that lead to it."""
    if isinstance(type, Scalar):
        yield path, type
    else:
        for number, item in enumerate(type.items):
            yield from leaves(item, (*path, number))
