"""Functions of one element, for `where`, `transform` and `source_component`."""

from __future__ import annotations

import re
import reprlib
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import wgpu

from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._memo import memoised
from gpureduce._typing import DType
from gpureduce.gpu._code import MountedModule, ShaderParts, generated, link_kernel
from gpureduce.gpu._pipelines import shader_module
from gpureduce.ir._back_ends._wgsl_soft import soft_types
from gpureduce.ir._capture import capture
from gpureduce.ir._core._types import Scalar
from gpureduce.ir._errors import TranslationError
from gpureduce.ir._front_end._library import library_name
from gpureduce.ir._front_end._source import is_python_text
from gpureduce.ir._front_end._values import Captured
from gpureduce.ir._param import Word
from gpureduce.ir._stand_ins import with_stand_ins
from gpureduce.ops._demands import demands_of
from gpureduce.ops._element_function import (
    ElementArgument,
    ElementFunction,
    Returns,
    Texel,
    element_function,
)
from gpureduce.ops._elements import DTYPES, WGSL_NAMES, is_soft, lacking_type, widened
from gpureduce.ops._remedies import remedy
from gpureduce.wesl import WeslError
from gpureduce.wesl._sources import SourceText

# A comment that starts like an operand: "x // 256" would quietly mean "x".
_FLOOR_DIVISION = re.compile(r"//\s*(?:[-(.\d]|x\b|texel\b|\w+\()")


@attrs.frozen
class Applied:
    """`code` has a package with `fn apply(x)`, which returns a `result`.

    An argument or a result of fewer than 32 bits is held widened, but a result may be a `bool`.
    A soft number is held as a `vec2u`.
    """

    code: ShaderParts
    result: DType
    # The length of the tuple that the function returns, or None for a plain number.
    length: int | None = None
    # `result` has an int32 for an int8 or an int16. This is the type before that widening.
    narrowest: DType | None = None


@attrs.frozen
class PythonExpression:
    captured: Captured
    # Whether only the truth of its result counts.
    is_predicate: bool = False
    # A function such as `np.hypot`, which takes as many arguments as it is given.
    library_function: Callable[..., Any] | None = None

    def with_stand_ins(self, words: dict[Word, int]) -> PythonExpression:
        captured = with_stand_ins(self.captured, words)
        return self if captured is self.captured else PythonExpression(captured, self.is_predicate)

    def apply(
        self, package: str, x: DType, lanes: int, context: ShaderParts, device: wgpu.GPUDevice
    ) -> Applied:
        return self.apply_to(package, [Texel(x) if lanes == 4 else x], device)

    def apply_to(
        self,
        package: str,
        arguments: Sequence[ElementArgument],
        device: wgpu.GPUDevice,
        *,
        tuples: bool = False,
    ) -> Applied:
        """The function for these arguments. With `tuples`, the function may return a tuple."""
        function = self.translated(arguments, soft_types(device.features), tuples=tuples)
        code = generated(package, function.snippet.text, function.snippet.params)
        caller = SourceText(f"fn check() {{ _ = {package}::apply(); }}", "<generated>")
        code |= demands_of(device, code, caller)
        return Applied(code, function.result, function.length, function.narrowest)

    def translated(
        self, arguments: Sequence[ElementArgument], soft: frozenset[Scalar], *, tuples: bool
    ) -> ElementFunction:
        captured = capture(self.library_function or self.captured, len(arguments))
        wanted: Returns = "truth" if self.is_predicate else "numbers" if tuples else "number"
        try:
            return element_function(captured, tuple(arguments), wanted, soft)
        except TranslationError as error:
            if len(arguments) == 1 < captured.definition.positional:
                error.add_note(
                    "A function gets an argument for each member of gr.zip(a, b). A vector is one "
                    "argument, as in lambda p: p[0] * p[1]."
                )
            raise


@attrs.frozen
class WgslExpression:
    text: str
    # The name of the property that the expression was given for, such as "where".
    role: str

    def apply(
        self, package: str, x: DType, lanes: int, context: ShaderParts, device: wgpu.GPUDevice
    ) -> Applied:
        """`context` has the conditions for the library modules that the expression may name."""
        if is_soft(x, device):
            raise lacking_type(f"{self.role}={self.text!r}", x)
        return _typed(device, self, package, widened(x), lanes, context)


@memoised
def _typed(
    device: wgpu.GPUDevice,
    expression: WgslExpression,
    package: str,
    x: DType,
    lanes: int,
    context: ShaderParts,
) -> Applied:
    """Only the driver knows WGSL's typing rules, so it is offered each result type in turn."""
    own = WGSL_NAMES[x]
    usual = ["bool"] if expression.role == "where" else [own, "f32", "i32", "u32", "bool"]
    wide = {"f64": "shader-f64", "i64": "shader-int64", "u64": "shader-int64"}
    if expression.role != "where":
        usual += [name for name, feature in wide.items() if feature in device.features]
    argument = own if lanes == 1 else f"vec{lanes}<{own}>"
    alias = "" if lanes == 1 else "let texel = x; "
    caller = SourceText(f"fn check(x: {argument}) {{ _ = {package}::apply(x); }}", "<generated>")
    errors = []
    for result in dict.fromkeys(usual):
        # wgpu would log a `return` of the wrong type, but not a `let`.
        body = f"{alias}let y: {result} = {expression.text}\n; return y;"
        text = f"fn apply(x: {argument}) -> {result} {{ {body} }}"
        code = ShaderParts(
            modules=(MountedModule(package, SourceText(text, f"<{expression.role}>")),)
        )
        try:
            shader_module(device, link_kernel(caller, context | code))
        except WeslError as error:
            errors.append(error)
        else:
            return Applied(code, DTYPES[result])
    wanted = "a bool" if expression.role == "where" else "one number"
    raise ArgumentError(
        f"{expression.role}={expression.text!r} must be a WGSL expression that gives {wanted} "
        f"from `x: {argument}`. {remedy(expression.text, x)}\n{errors[0]}"
    )


UserExpression = PythonExpression | WgslExpression


def _wgsl_expression(text: str, role: str) -> WgslExpression:
    if not text.strip():
        raise ArgumentError(f"{role} is an empty string; give a WGSL expression in x")
    if _FLOOR_DIVISION.search(text):
        raise ArgumentError(
            f"{role}={text!r} is WGSL, where // starts a comment; to divide, use / or a Python "
            "function"
        )
    return WgslExpression(text, role)


def expression_of(given: object, role: str) -> UserExpression:
    """Reads a Python function's captured values now."""
    if isinstance(given, UserExpression):
        return given
    if isinstance(given, str) and not is_python_text(given):
        return _wgsl_expression(given, role)
    if callable(given) and library_name(given):
        return PythonExpression(capture(given), role == "where", given)
    if isinstance(given, str) or callable(given):
        return PythonExpression(capture(given), role == "where")
    advice = "; to look values up in an array, write lambda i: table[i]"
    raise ArgumentTypeError(
        f"{role} must be a Python function of one value or a WGSL expression in x, not "
        f"{reprlib.repr(given)}{advice * hasattr(given, '__array__')}"
    )
