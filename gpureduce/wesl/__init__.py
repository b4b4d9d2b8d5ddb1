"""WESL, which is WGSL with imports and conditions: a linker, and the layout of its types."""

from gpureduce.wesl._diagnostics import WeslError
from gpureduce.wesl._linker import link, reflect
from gpureduce.wesl._types import Array, Atomic, Matrix, Member, Scalar, Struct, Type, Vector

__all__ = [
    "Array",
    "Atomic",
    "Matrix",
    "Member",
    "Scalar",
    "Struct",
    "Type",
    "Vector",
    "WeslError",
    "link",
    "reflect",
]
