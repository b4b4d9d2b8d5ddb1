"""How each constant, conversion and operation of the IR is written in WGSL."""

import math
import re
from importlib import resources

import numpy as np

from gpureduce._memo import memoised
from gpureduce.ir._core._types import FLOATS, INDICES, INTEGERS, Scalar

COMPARISONS = {
    "equal": "==",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}

# An operation with a function in kernels/ir for its type is a call of that function.
# These are the others. A row for one type comes before the row for all types.
_TEMPLATES = {
    **{name: f"({{0}} {symbol} {{1}})" for name, symbol in COMPARISONS.items()},
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "xor_bool": "{0} != {1}",
    "not": "!{0}",
    "bit_not": "~{0}",
    "negate": "-{0}",
    "negate_u32": "0u - {0}",
    "negate_u64": "0lu - {0}",
    # On OpenGL, abs() takes an unsigned number for a signed one.
    "abs_u32": "{0}",
    "abs_u64": "{0}",
    "abs": "abs({0})",
    "minimum": "min({0}, {1})",
    "maximum": "max({0}, {1})",
    "fmin": "min({0}, {1})",
    "fmax": "max({0}, {1})",
    "select": "select({0}, {1}, {2})",
    "floor": "floor({0})",
    "ceil": "ceil({0})",
    "trunc": "trunc({0})",
}

_HELPER_FILES = ("arithmetic.wesl", "double_powers.wesl")
_CALLED = re.compile(r"(?<![\w:])(\w+_(?:[iuf]32|[iuf]64|bool))\(")


@memoised
def helpers() -> dict[str, str]:
    """The text of each function that generated code may call, by name."""
    folder = resources.files("gpureduce.kernels") / "ir"
    text = "".join((folder / name).read_text("utf-8") for name in _HELPER_FILES)
    written = {found[1]: found[0] for found in re.finditer(r"(?ms)^fn (\w+).*?^}", text)}
    doubles = {
        name.replace("f32", "f64"): body.replace("f32", "f64")
        for name, body in written.items()
        if name.endswith("f32")
    }
    longs = {
        _lengthened(name): _lengthened(body)
        for name, body in written.items()
        if name.endswith(("i32", "u32"))
    }
    opaque = {f"opaque_{t}": f"fn opaque_{t}(x: {t}) -> {t} {{ return x; }}" for t in Scalar}
    return doubles | longs | written | opaque


def _lengthened(text: str) -> str:
    """Code for 32-bit integers as code for 64-bit ones."""
    return re.sub(r"\b(\d+)([iu])\b", r"\1l\2", re.sub(r"([iu])32\b", r"\g<1>64", text))


def helpers_reached(text: str) -> list[str]:
    """The text of the helpers that `text` calls, and of those that they call."""
    reached: dict[str, str] = {}
    pending = [text]
    while pending:
        for name in _CALLED.findall(pending.pop()):
            if name in helpers() and name not in reached:
                reached[name] = helpers()[name]
                pending.append(reached[name])
    return list(reached.values())


def operation(name: str, type: Scalar, operands: list[str], may_be_nan: list[str]) -> str:
    typed = f"{name}_{type}"
    if typed in helpers():
        return f"{typed}({', '.join(operands)})"
    text = _TEMPLATES.get(typed, _TEMPLATES[name]).format(*operands)
    if name in COMPARISONS and type in FLOATS:
        # Drivers turn !(a < b) into a >= b, and x != x into false.
        join = " | " if name == "not_equal" else " & !"
        text += "".join(f"{join}isnan_{type}({each})" for each in dict.fromkeys(may_be_nan))
    return text


def conversion(value: str, source: Scalar, target: Scalar) -> str:
    if source in FLOATS and target in INTEGERS:
        return f"to_{target}_{source}({value})"
    if source in FLOATS and target is Scalar.BOOL:
        return operation("not_equal", source, [value, "0.0"], [value])
    if source in INDICES and target in (Scalar.I64, Scalar.U64):
        # naga would extend by the target's sign, not the source's.
        value = f"extended_i64({value})" if source is Scalar.I32 else f"u64({value})"
    return f"{target}({value})"


def literal(value: bool | int | float, type: Scalar) -> str:
    if type is Scalar.BOOL:
        return "true" if value else "false"
    if type in INTEGERS:
        suffix = "l" * (type.dtype.itemsize == 8) + type.dtype.kind
        # The least integer's magnitude has no literal, so it cannot be negated.
        if value == -(2**63):
            return f"i64({value + 1} - 1)"
        return f"{type}({value})" if value < 0 else f"{int(value)}{suffix}"
    rounded = float(np.array(value, type.dtype))
    if math.isfinite(rounded):
        size = f"{abs(rounded)!r}{'f' if type is Scalar.F32 else 'lf'}"
    else:
        size = f"{'nan' if math.isnan(rounded) else 'infinity'}_{type}()"
    return f"(-{size})" if math.copysign(1, rounded) < 0 else size
