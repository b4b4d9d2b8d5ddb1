"""Operators written in Python, as WESL modules."""

from collections.abc import Collection
from typing import Any

import numpy as np
import wgpu
from attrs import evolve, field, frozen

from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._memo import memoised
from gpureduce.gpu._code import ShaderParts
from gpureduce.ir import Scalar, TranslationError, Variable
from gpureduce.ir._back_ends._wgsl_module import WgslModule
from gpureduce.ir._back_ends._wgsl_soft import soft_types
from gpureduce.ir._capture import PythonFunction, capture, capture_value
from gpureduce.ir._errors import Refusal
from gpureduce.ir._front_end._builder import Builder
from gpureduce.ir._front_end._kinds import Defaults, Kind
from gpureduce.ir._front_end._tables import fetched, loaded
from gpureduce.ir._front_end._translate import Translated, translate
from gpureduce.ir._front_end._values import (
    Captured,
    Group,
    Table,
    Value,
    ValueShape,
    constant,
    join,
    join_for_good,
    kinds_in,
    shape_of,
    type_of,
    without_python_floats,
)
from gpureduce.ir._param import Param
from gpureduce.ops._element_function import Snippet, element_shape, param_word, result_shape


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
    are_numbers = (isinstance(s, Param | Table) or constant(s) is not None for s in scalars)
    if not scalars or not all(are_numbers):
        raise ArgumentTypeError(
            f"identity must be a number or a tuple of numbers, not {identity!r}"
        )
    assert value is not None
    return Captured(capture("lambda identity: identity").definition, (), (("identity", value),))


def _identity_shape(identity: Captured, defaults: Defaults, lifted: ValueShape) -> ValueShape:
    builder = Builder(defaults)
    value = loaded(builder, fetched(builder, dict(identity.defaults)["identity"]))
    return without_python_floats(shape_of(value, defaults, lifted))


@frozen(cache_hash=True)
class PythonOperator:
    """An operator's Python functions, captured when it is made."""

    combine: Captured = field(converter=_capture_combine)
    identity: Captured = field(converter=_capture_identity)
    lift: Captured | None = field(default=None, converter=_capture_optional)
    finish: Captured | None = field(default=None, converter=_capture_optional)

    def snippet(self, element: np.dtype[Any], conditions: Collection[str] = ()) -> Snippet:
        """The operator's module for such elements.

        `conditions` say which types the device lacks.
        """
        soft = frozenset(type for type in Scalar if _lacks(type) in conditions)
        return _operator_snippet(self, element_shape(element), soft)


def _lacks(type: Scalar) -> str:
    return f"LACKS_{type.name}"


def lacking_code(device: wgpu.GPUDevice) -> ShaderParts:
    """Tells operators which types are soft. An accumulator may be wider than the elements."""
    return ShaderParts(conditions=frozenset(map(_lacks, soft_types(device.features))))


@memoised
def _operator_snippet(
    operator: PythonOperator, element: ValueShape, soft: frozenset[Scalar]
) -> Snippet:
    defaults = Defaults.beside(kinds_in(element))
    lift = operator.lift or capture("lambda x: x")
    takes_index = len(set(lift.definition.parameters) - dict(lift.defaults).keys()) > 1
    lift_arguments = [element, Kind.INDEX][: 1 + takes_index]

    def translated(
        function: Captured, arguments: list[Any], returns: ValueShape | None
    ) -> Translated:
        result = translate(function, arguments, returns, defaults)
        result_shape(function, result)
        return result

    # The accumulator is the narrowest type that holds the identity, a lifted element, and what
    # combine makes of two accumulators.
    lifted = result_shape(lift, translated(lift, lift_arguments, None))
    start = _identity_shape(operator.identity, defaults, lifted)
    try:
        accumulator = join(start, lifted)
    except Refusal:
        maker = "lift returns" if operator.lift else "with no lift, each element is"
        raise ArgumentError(
            f"The identity is {type_of(start)}, but {maker} {type_of(lifted)}. "
            "Give a lift that turns an element into a value like the identity."
        ) from None
    for own, widened in zip(kinds_in(lifted), kinds_in(accumulator), strict=True):
        if own is Kind.U64 and widened is Kind.I64:
            raise ArgumentError(
                "No integer type holds both a negative identity and all of a uint64. Give an "
                "identity of 0, or convert elements below 2**63, as with lift=np.int64."
            )
    while True:
        combine = translated(operator.combine, [accumulator] * 2, accumulator)
        if combine.shape == accumulator:
            break
        accumulator = join_for_good(accumulator, result_shape(operator.combine, combine))

    module, type = WgslModule(param_word, soft), type_of(accumulator)
    if isinstance(type, Scalar):
        module.declare(f"alias Acc = {module.type_name(type)};")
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
    module.settle_constants((operator.combine.definition, lift.definition))
    return Snippet(module.text(), tuple(module.params))
