"""Generates WGSL that converts a number from one type to another, on any device.

A number of up to 32 bits is held as an f32, i32 or u32, and a number of 64 bits as a vec2u of its
low and high words.
"""

from __future__ import annotations

import numpy as np

from gpureduce._typing import DType
from gpureduce.ir._back_ends._wgsl_loads import held_name as held_name
from gpureduce.ir._back_ends._wgsl_loads import loaded as loaded
from gpureduce.ir._back_ends._wgsl_loads import low_bits

_CONVERT = "gpureduce::convert::"


def converted(number: str, source: DType, target: DType, *, clamps: bool = False) -> str:
    """WGSL that converts as `astype` does.

    A float that does not fit an integer type is clamped. With `clamps`, so is an integer.
    """
    is_float, is_long = source.kind not in "biu", source.itemsize == 8
    is_signed = str(source.kind == "i").lower()
    if source == target:
        return number
    if target.kind == "b":
        return f"u32({is_nonzero(number, source)})"
    if is_float:
        double = number if is_long else f"{_CONVERT}double_of_single({number})"
        if target.kind in "iu":
            return _clamped(f"{_CONVERT}truncated({double})", target)
        if target.itemsize == 8:
            return double
        return f"{_CONVERT}single_of_double({number})" if is_long else number
    words = number if is_long else f"gpureduce::wide::from_{held_name(source)}({number})"
    if target.kind not in "iu":
        if target.itemsize == 8:
            return f"{_CONVERT}double_of_integer({words}, {is_signed})"
        return f"{_CONVERT}single_of_integer({words}, {is_signed})" if is_long else f"f32({number})"
    if clamps and not np.can_cast(source, target):
        return _clamped(f"{_CONVERT}exact_integer({words}, {is_signed})", target)
    return words if target.itemsize == 8 else low_bits(f"{words}.x", target)


def is_nonzero(number: str, dtype: DType) -> str:
    """WGSL that tests the bits, less a float's sign, since a GPU may flush subnormals."""
    signless = "" if dtype.kind in "biu" else " << 1u"
    if dtype.itemsize == 8:
        return f"(({number}.y{signless}) | {number}.x) != 0u"
    return f"(bitcast<u32>({number}){signless}) != 0u"


def _clamped(exact: str, target: DType) -> str:
    limits = np.iinfo(target)
    least, greatest = (
        "vec2({1}u, {0}u)".format(*divmod(end % 2**64, 2**32)) for end in (limits.min, limits.max)
    )
    words = f"{_CONVERT}clamped({exact}, {least}, {greatest})"
    return words if target.itemsize == 8 else f"bitcast<{held_name(target)}>({words}.x)"
