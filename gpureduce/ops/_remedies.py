"""Advice for a string that is not the WGSL it must be. Most such strings are Python or NumPy."""

import ast
import re
import warnings

from gpureduce._typing import DType
from gpureduce.ops._elements import WGSL_NAMES

# A pattern, the kinds of element for which it is a mistake, and what to write instead.
_MISTAKES = (
    (r"\*\*", "fiu", "WGSL has no **: write x * x, or pow({real}, 2.0)."),
    (r"\b(and|or|not)\b", "fiu", "WGSL writes and, or and not as &&, || and !."),
    (r"\bif\b.*\belse\b", "fiu", "WGSL writes `a if c else b` as select(b, a, c)."),
    (r"\b(np|numpy|math)\.", "fiu", "WGSL's functions have no module: write sqrt({real})."),
    (r"\b(int|float)\(", "fiu", "WGSL converts with i32(x) and f32(x)."),
    (r"\b(True|False)\b", "fiu", "WGSL writes true and false in lower case."),
    (r"(?i)\b(is)?(nan|inf|finite)\b", "f", 'To leave out NaN or infinity, use skip="nonfinite".'),
    (r"<=?[^<>&|]+<|>=?[^<>&|]+>", "fiu", "WGSL cannot chain comparisons: write 0 < x && x < 9."),
    (
        r"\d\.|\.\d|\de[-+]?\d|\b(sqrt|exp2?|log2?|pow|sin|cos|tan|floor|ceil|round)\(",
        "iu",
        "x is an integer, which WGSL never converts by itself: write f32(x).",
    ),
    (r"(^|[-+*/<>=(,])\s*-", "u", "x is unsigned: write i32(x) beside negative numbers."),
    (r"<<|>>|~|\^", "f", "x is a float, and this operator needs an integer: write i32(x)."),
)


def remedy(text: str, x: DType) -> str:
    """`x` is the type that the shader holds the element in."""
    real = "x" if WGSL_NAMES[x] == "f32" else "f32(x)"
    advice = [
        instead.format(real=real)
        for pattern, kinds, instead in _MISTAKES
        if x.kind in kinds and re.search(pattern, text)
    ]
    function = f"lambda x: {text.strip()}" if _is_python(text) else "lambda x: ..."
    return " ".join([*advice, f"For Python's rules, give a function, not a string: {function}"])


def _is_python(text: str) -> bool:
    if re.search(r"\b([iuf](32|64)|select|bitcast|texel)\b", text):
        return False
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(text.strip(), mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True
