"""Python values as the declarations of the `constants` package."""

import math
import re
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce.wesl._builtins import BUILT_IN_TYPE

ConstantValue: TypeAlias = bool | int | float | str | np.generic
Constants: TypeAlias = Mapping[str, ConstantValue]

_SUFFIXES = {"f2": "h", "f4": "f", "f8": "lf", "i8": "li", "u8": "lu"}
_TYPE_TEXT = re.compile(rf"\s*({BUILT_IN_TYPE.pattern})\s*(<.*>)?\s*", re.VERBOSE | re.DOTALL)


def declaration_of(name: str, value: ConstantValue) -> str:
    if isinstance(value, str):
        return f"{'alias' if _TYPE_TEXT.fullmatch(value) else 'const'} {name} = {value};"
    return f"const {name} = {_literal(name, value)};"


def _literal(name: str, value: ConstantValue) -> str:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    suffix = ""
    if isinstance(value, np.integer | np.floating):
        suffix = _SUFFIXES.get(value.dtype.str[1:], value.dtype.kind)
    if isinstance(value, float | np.floating):
        if not math.isfinite(value):
            raise ArgumentError(
                f"constant {name} is {value}, which a WGSL constant cannot be; "
                "pass its bits as an integer and use bitcast in a function"
            )
        return f"{float(value)!r}{suffix}"
    if not isinstance(value, int | np.integer):
        raise ArgumentTypeError(
            f"constant {name} must be a bool, an int, a float, a NumPy scalar or WGSL text, "
            f"not {type(value).__name__}"
        )
    number = int(value)
    if not suffix and not -(2**63) <= number < 2**63:
        raise ArgumentError(f"constant {name} does not fit WGSL's 64-bit signed integers")
    # A minus sign is not part of a literal, and the lowest integer has no positive twin.
    if number == -(2**31 if suffix == "i" else 2**63):
        return f"{number + 1}{suffix} - 1{suffix}"
    return f"{number}{suffix}"
