"""How the IR's types of 64 bits are written for a device that lacks them.

Within a function, such a *soft* number is a `vec2u` of its bits, low word first. Between functions
it is the struct that the built-in operators use. The arithmetic is in kernels/soft and kernels/ir.
"""

from collections.abc import Collection

import numpy as np

from gpureduce.ir._core._operations import OPERATIONS
from gpureduce.ir._core._types import FLOATS, Scalar

STRUCTS = {
    Scalar.F64: "gpureduce::soft::double::F64",
    Scalar.I64: "gpureduce::wide::I64",
    Scalar.U64: "gpureduce::wide::U64",
}
HELD = "vec2u"

_INTEGERS = "gpureduce::ir::soft_integers"
_CONVERSIONS = "gpureduce::ir::soft_conversions"
_FORMATS = {
    Scalar.F32: "gpureduce::soft::number::SINGLE",
    Scalar.F64: "gpureduce::soft::number::DOUBLE",
}
_IS_LESS = {Scalar.I64: "gpureduce::wide::is_less_signed", Scalar.U64: "gpureduce::wide::is_less"}

# A row for one type comes before the row for both.
_INTEGER_TEMPLATES = {
    "add": "gpureduce::wide::add({0}, {1})",
    "subtract": _INTEGERS + "::difference({0}, {1})",
    "multiply": "gpureduce::wide::multiply({0}, {1})",
    "negate": "gpureduce::soft::words::negated({0})",
    "abs_u64": "{0}",
    "abs_i64": _INTEGERS + "::abs_i64({0})",
    "divide_u64": _INTEGERS + "::unsigned_division({0}, {1}).quotient",
    "divide_i64": _INTEGERS + "::signed_division({0}, {1}).quotient",
    **dict.fromkeys(
        ("remainder_u64", "fmod_u64"), _INTEGERS + "::unsigned_division({0}, {1}).remainder"
    ),
    "remainder_i64": _INTEGERS + "::signed_division({0}, {1}).remainder",
    "fmod_i64": _INTEGERS + "::fmod_i64({0}, {1})",
    "power_u64": _INTEGERS + "::power_u64({0}, {1})",
    "power_i64": _INTEGERS + "::power_i64({0}, {1})",
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "bit_not": "~{0}",
    "shift_left": _INTEGERS + "::shifted_left({0}, {1})",
    "shift_right_u64": "gpureduce::soft::words::shift_right({0}, {1})",
    "shift_right_i64": _INTEGERS + "::shift_right_i64({0}, {1})",
    "equal": "all({0} == {1})",
    "not_equal": "any({0} != {1})",
    "less": "{is_less}({0}, {1})",
    "less_equal": "!{is_less}({1}, {0})",
    "greater": "{is_less}({1}, {0})",
    "greater_equal": "!{is_less}({0}, {1})",
    **dict.fromkeys(("minimum", "fmin"), "select({0}, {1}, {is_less}({1}, {0}))"),
    **dict.fromkeys(("maximum", "fmax"), "select({0}, {1}, {is_less}({0}, {1}))"),
}

# From each native type to two words, and back. An i32 extends its sign.
_TO_WORDS = {
    Scalar.BOOL: "vec2(u32({0}), 0u)",
    Scalar.U32: "vec2({0}, 0u)",
    Scalar.I32: "gpureduce::wide::from_i32({0})",
    Scalar.F32: "vec2(bitcast<u32>({0}), 0u)",
    **dict.fromkeys((Scalar.I64, Scalar.U64), "words_of_u64(u64({0}))"),
}
_FROM_WORDS = {
    Scalar.BOOL: "!gpureduce::wide::is_zero({0})",
    **{type: f"bitcast<{type}>({{0}}.x)" for type in (Scalar.U32, Scalar.I32, Scalar.F32)},
    **{type: f"{type}(from_words_u64({{0}}))" for type in (Scalar.I64, Scalar.U64)},
}


def soft_types(features: Collection[str]) -> frozenset[Scalar]:
    """The types that a device with these features lacks. A double's bits are 64-bit integers."""
    if "shader-int64" not in features:
        return frozenset(STRUCTS)
    return frozenset(() if "shader-f64" in features else (Scalar.F64,))


def literal(value: float, type: Scalar) -> str:
    low, high = np.array([value], type.dtype.newbyteorder("<")).view("<u4")
    return f"vec2({low:#x}u, {high:#x}u)"


def operation(name: str, type: Scalar, operands: list[str]) -> str:
    if name == "select":
        return f"select({', '.join(operands)})"
    if type is Scalar.F64:
        structs = ", ".join(f"{STRUCTS[type]}({each})" for each in operands)
        gives_float = OPERATIONS[name].result_type(type) is type
        return f"gpureduce::ir::soft_floats::{name}_f64({structs})" + ".words" * gives_float
    template = _INTEGER_TEMPLATES.get(f"{name}_{type}") or _INTEGER_TEMPLATES[name]
    return template.format(*operands, is_less=_IS_LESS[type])


def conversion(value: str, source: Scalar, target: Scalar, soft: Collection[Scalar]) -> str:
    words = value if source in soft else _TO_WORDS[source].format(value)
    if source in FLOATS and target is Scalar.BOOL:
        return operation("not_equal", source, [words, literal(0, source)])
    if source in FLOATS and target in FLOATS:
        words = f"{_CONVERSIONS}::float_of_float({words}, {_FORMATS[source]}, {_FORMATS[target]})"
    elif source in FLOATS:
        limits = np.iinfo(target.dtype)
        ends = f"{literal(limits.min, Scalar.I64)}, {literal(limits.max, Scalar.U64)}"
        words = f"{_CONVERSIONS}::integer_of_float({words}, {_FORMATS[source]}, {ends})"
    elif target in FLOATS:
        is_signed = "true" if source.dtype.kind == "i" else "false"
        words = f"{_CONVERSIONS}::float_of_integer({words}, {is_signed}, {_FORMATS[target]})"
    return words if target in soft else _FROM_WORDS[target].format(words)
