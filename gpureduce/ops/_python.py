"""Operators and element functions written in Python, as WESL modules."""

import functools
from typing import Any

import numpy as np
from attrs import evolve, field, frozen

from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce.ir import Scalar, TranslationError, TupleType, Variable
from gpureduce.ir._builder import Builder
from gpureduce.ir._capture import PythonFunction, capture, capture_value
from gpureduce.ir._errors import Refusal
from gpureduce.ir._expressions import TEXEL_FIELDS
from gpureduce.ir._from_python import kind_for
from gpureduce.ir._param import Param
from gpureduce.ir._source import is_python_text
from gpureduce.ir._translate import Translated, translate
from gpureduce.ir._values import (
    Captured,
    Group,
    GroupShape,
    Kind,
    Shape,
    Value,
    constant,
    join,
    type_of,
)
from gpureduce.ir._wgsl_module import Module
from gpureduce.ops._snippet import Snippet

__all__ = ["Captured", "PythonOperator", "capture", "element_function", "is_python_text"]


def _param_word(number: int) -> str:
    return f"gpureduce::params::word(FIRST_PARAM + {number}u)"


def _result_shape(function: Captured, translated: Translated) -> Shape:
    """The shape of the result, for a function that a reducer can use."""
    definition = function.definition
    if translated.kernel.builtins:
        reason = "Thread built-ins can only be read in a function marked with @gr.kernel"
        raise definition.source.error(definition.node, reason)
    if translated.shape is None:
        raise definition.source.error(definition.node, "This function must return a value")
    return translated.shape


@functools.lru_cache(maxsize=256)
def element_function(
    captured: Captured, argument: np.dtype[Any], lanes: int = 1
) -> tuple[Snippet, np.dtype[Any]]:
    """A module that declares `fn apply(x: T) -> R`, and R. With four lanes, x is a `vec4<T>`."""
    kind = kind_for(argument)
    texel = GroupShape((kind,) * 4, TEXEL_FIELDS)
    translated = translate(captured, [texel if lanes == 4 else kind])
    result = _result_shape(captured, translated)
    if not isinstance(result, Kind):
        definition = captured.definition
        raise definition.source.error(definition.node, "This must return one number, not a tuple")
    module = Module(
        _param_word, {TupleType((kind.scalar,) * 4, TEXEL_FIELDS): f"vec4<{kind.scalar}>"}
    )
    module.add_function(translated.kernel, "apply")
    return Snippet(module.text(), tuple(module.params)), result.scalar.dtype


def _capture_combine(function: PythonFunction | Captured) -> Captured:
    return capture(function, arity=2)


def _capture_optional(function: PythonFunction | Captured | None) -> Captured | None:
    return None if function is None else capture(function)


def _members(value: Value) -> list[Value]:
    """The scalars of a value, with each empty tuple among them."""
    if isinstance(value, Group) and value.items:
        return [member for item in value.items for member in _members(item)]
    return [value]


def _capture_identity(identity: Any) -> Captured:
    """The identity as a function of no arguments, so that it translates like the others."""
    if isinstance(identity, Captured):
        return identity
    try:
        value: Value | None = capture_value(identity)
    except Refusal:
        value = None
    scalars = _members(value) if value else []
    if not scalars or not all(isinstance(s, Param) or constant(s) is not None for s in scalars):
        raise ArgumentTypeError(
            f"identity must be a number or a tuple of numbers, not {identity!r}"
        )
    assert value is not None
    return Captured(capture("lambda identity: identity").definition, (), (("identity", value),))


def _identity_shape(identity: Captured, float_kind: Kind) -> Shape:
    builder = Builder(float_kind)
    return builder.common_shape([builder.fetch(dict(identity.defaults)["identity"])])


@frozen(cache_hash=True)
class PythonOperator:
    """An operator's Python functions, captured when it is made."""

    combine: Captured = field(converter=_capture_combine)
    identity: Captured = field(converter=_capture_identity)
    lift: Captured | None = field(default=None, converter=_capture_optional)
    finish: Captured | None = field(default=None, converter=_capture_optional)

    def snippet(self, value: np.dtype[Any]) -> Snippet:
        """The operator's module, for elements of type `value`."""
        return _operator_snippet(self, kind_for(value))


@functools.lru_cache(maxsize=256)
def _operator_snippet(operator: PythonOperator, element: Kind) -> Snippet:
    float_kind = max(element, Kind.F32)
    lift = operator.lift or capture("lambda x: x")
    takes_index = len(set(lift.definition.parameters) - dict(lift.defaults).keys()) > 1
    lift_arguments = [element, Kind.U32][: 1 + takes_index]

    def translated(function: Captured, arguments: list[Any], returns: Shape | None) -> Translated:
        result = translate(function, arguments, returns, float_kind)
        _result_shape(function, result)
        return result

    # The accumulator is the narrowest type that holds the identity, a lifted element, and what
    # combine makes of two accumulators.
    start = _identity_shape(operator.identity, float_kind)
    lifted = _result_shape(lift, translated(lift, lift_arguments, None))
    try:
        accumulator = join(start, lifted)
    except Refusal:
        maker = "lift returns" if operator.lift else "with no lift, each element is"
        raise ArgumentError(
            f"The identity is {type_of(start)}, but {maker} {type_of(lifted)}. "
            "Give a lift that turns an element into a value like the identity."
        ) from None
    while True:
        combine = translated(operator.combine, [accumulator] * 2, accumulator)
        if combine.shape == accumulator:
            break
        accumulator = _result_shape(operator.combine, combine)

    module, type = Module(_param_word), type_of(accumulator)
    if isinstance(type, Scalar):
        module.declare(f"alias Acc = {type};")
    else:
        module.add_struct(type, "Acc")
    try:
        module.add_function(translated(operator.identity, [], accumulator).kernel, "identity")
    except TranslationError as error:
        raise ArgumentError(f"The identity {error.reason}") from None
    kernel = translated(lift, lift_arguments, accumulator).kernel
    unused = () if takes_index else (Variable("<index>", Scalar.U32),)
    module.add_function(evolve(kernel, parameters=kernel.parameters + unused), "lift")
    module.add_function(combine.kernel, "combine")
    if operator.finish:
        module.add_function(translated(operator.finish, [accumulator], None).kernel, "finish")
    return Snippet(module.text(), tuple(module.params))
