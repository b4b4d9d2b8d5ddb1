"""Python functions of elements, as WESL modules that declare `fn apply`."""

from __future__ import annotations

import functools
from typing import Literal

import attrs
import numpy as np

from gpureduce._memo import memoised
from gpureduce._typing import DType
from gpureduce.ir._back_ends._wgsl_module import WgslModule
from gpureduce.ir._core._types import Scalar
from gpureduce.ir._front_end._expressions import TEXEL_FIELDS
from gpureduce.ir._front_end._from_python import kind_for
from gpureduce.ir._front_end._kinds import HALVES, Defaults, Kind
from gpureduce.ir._front_end._spans import Span, small_span, span_of_type
from gpureduce.ir._front_end._translate import Translated, defaults_for, translate
from gpureduce.ir._front_end._values import (
    Captured,
    GroupShape,
    ValueShape,
    join,
    kinds_in,
    type_of,
)
from gpureduce.ir._param import Word
from gpureduce.ops._elements import widened

# The most numbers in a vector, and in a tuple that a function returns.
MOST_NUMBERS = 32
_NARROW_SHAPES: dict[str, ValueShape] = {
    "bool": span_of_type(1, is_signed=False),
    "uint8": span_of_type(8, is_signed=False),
    "uint16": span_of_type(16, is_signed=False),
    **HALVES,
}
_SIGNED_NARROW: dict[ValueShape, DType] = {
    span_of_type(bits, is_signed=True): np.dtype(f"int{bits}") for bits in (8, 16)
}
_NARROW_NAMES = {shape: name for name, shape in _NARROW_SHAPES.items()}


@attrs.frozen
class Texel:
    """Four channels: a `vec4` in WGSL, and a named tuple in Python."""

    channel: DType


@attrs.frozen
class Indices:
    """An element's position: a `u32`, `vec2u` or `vec3u` in WGSL, and a tuple in Python."""

    axes: int


@attrs.frozen
class TupleArgument:
    """An `array` in WGSL, and a tuple in Python. A texel's tuple has named fields."""

    number: DType
    length: int
    is_texel: bool


ElementArgument = DType | Texel | Indices | TupleArgument
# What a function's caller takes: one number, also a tuple, or whether it is true.
Returns = Literal["number", "numbers", "truth"]


@attrs.frozen
class Snippet:
    """A WESL module that reads `params[k]` as the word `FIRST_PARAM + k` of params.wesl."""

    text: str
    params: tuple[Word, ...]


@attrs.frozen
class ElementFunction:
    snippet: Snippet
    result: DType
    # How many numbers the function's tuple has, or None if it gives a plain number.
    length: int | None
    # `result` has an int32 for an int8 or an int16. This is the type before that widening.
    narrowest: DType


def param_word(number: int | str) -> str:
    """WGSL that reads one word of the captured `Param`s.

    It is inline, since calls compile slowly.
    """
    at = f"(FIRST_PARAM + {number}{'u' * isinstance(number, int)})"
    return f"gpureduce::params::param_words[{at} / 4u][{at} % 4u]"


def element_shape(element: DType) -> ValueShape:
    """The translator's type for an element, which the shader holds widened to 32 bits."""
    return small_span(element) or _NARROW_SHAPES.get(element.name) or kind_for(widened(element))


def result_shape(function: Captured, translated: Translated) -> ValueShape:
    """The shape of the result, for a function that a reducer can use."""
    definition = function.definition
    if translated.kernel.builtins:
        reason = "Thread built-ins can only be read in a function marked with @gr.kernel"
        raise definition.source.error(definition.node, reason)
    if translated.shape is None:
        raise definition.source.error(definition.node, "This function must return a value")
    return translated.shape


@memoised
def element_function(
    captured: Captured,
    arguments: tuple[ElementArgument, ...],
    wanted: Returns = "number",
    soft_types: frozenset[Scalar] = frozenset(),
) -> ElementFunction:
    """Translates a function for these arguments. The numbers of a tuple get one common type.

    A number of one of the `soft_types`, which the device lacks, comes and goes as two words.
    """
    shapes = [_argument_shape(each) for each in arguments]
    defaults = defaults_for(shapes)
    translated = translate(captured, shapes, None, defaults)
    result, length = result_shape(captured, translated), None
    if isinstance(result, GroupShape):
        _check_tuple(captured, result, wanted == "numbers")
        length = len(result.items)
        result = _promoted(result, defaults)
        translated = translate(captured, shapes, GroupShape((result,) * length), defaults)

    module = WgslModule(param_word, soft_types)
    module.add_function(translated.kernel, "body")
    module.declare(_entry(module, arguments, result_shape(captured, translated), wanted))
    module.settle_constants(captured.definition)
    dtype = _dtype_of(Kind.BOOL if wanted == "truth" else result)
    snippet = Snippet(module.text(), tuple(module.params))
    return ElementFunction(snippet, dtype, length, _SIGNED_NARROW.get(result, dtype))


def _argument_shape(argument: ElementArgument) -> ValueShape:
    if isinstance(argument, Texel):
        return GroupShape((element_shape(argument.channel),) * 4, TEXEL_FIELDS)
    if isinstance(argument, TupleArgument):
        fields = TEXEL_FIELDS[: argument.length] if argument.is_texel else None
        return GroupShape((element_shape(argument.number),) * argument.length, fields)
    if isinstance(argument, Indices):
        # Signed, like `global_id`, so that `row - 1 < 0` means what it says.
        return GroupShape((Kind.COUNT,) * argument.axes)
    return element_shape(argument)


def _check_tuple(function: Captured, result: GroupShape, is_allowed: bool) -> None:
    if not is_allowed:
        reason = "This must return one number, not a tuple"
    elif len(result.items) > MOST_NUMBERS or any(isinstance(i, GroupShape) for i in result.items):
        reason = (
            f"This must return a number or a flat tuple of up to {MOST_NUMBERS}, not "
            f"{type_of(result) if len(result.items) <= MOST_NUMBERS else len(result.items)}"
        )
    else:
        return
    raise function.definition.source.error(function.definition.node, reason)


def _promoted(result: GroupShape, defaults: Defaults) -> ValueShape:
    common = functools.reduce(join, result.items)
    # As in NumPy, a float32 is too short to stand in for a 64-bit integer.
    if kinds_in(common)[0].is_float and any(kind.is_long for kind in kinds_in(result)):
        return max(*kinds_in(common), defaults.float_kind)
    return common


def _dtype_of(result: ValueShape) -> DType:
    """A result that still has an element's narrow type keeps it for the next function."""
    if isinstance(result, Span) and result.is_within_type and result.type_bits < 2**32:
        result = span_of_type(result.type_bits.bit_length(), is_signed=False)
    return np.dtype(_NARROW_NAMES.get(result, kinds_in(result)[0].scalar.value))


def _entry(
    module: WgslModule, arguments: tuple[ElementArgument, ...], result: ValueShape, wanted: Returns
) -> str:
    """`apply`, which turns its callers' vectors into the structs of `body`, and back."""
    parameters, values = [], []
    for number, argument in enumerate(arguments):
        name, shape = f"x{number}", _argument_shape(argument)
        kinds = kinds_in(shape)
        held = module.held_name(kinds[0].scalar)
        given = "u32" if isinstance(argument, Indices) else held
        parts = [name]
        if isinstance(argument, TupleArgument) or len(kinds) > 1:
            parts, count = [f"{name}[{k}]" for k in range(len(kinds))], len(kinds)
            is_array = isinstance(argument, TupleArgument)
            given = f"array<{given}, {count}>" if is_array else f"vec{count}<{given}>"
        parameters.append(f"{name}: {given}")
        scalars = (f"{held}({part})" for part in parts)
        values.append(module.construct(type_of(shape), scalars))
    type = kinds_in(result)[0].scalar
    results = list(module.scalars_of(type_of(result), "y").values())
    if wanted == "truth":
        results, type = [module.conversion(results[0], type, Scalar.BOOL)], Scalar.BOOL
    returned = module.held_name(type)
    returned = f"array<{returned}, {len(results)}>" if len(results) > 1 else returned
    return (
        f"fn apply({', '.join(parameters)}) -> {returned} {{\n"
        f"    let y = body({', '.join(values)});\n"
        f"    return {returned}({', '.join(results)});\n}}"
    )
