"""The operator class."""

from __future__ import annotations

import os
import reprlib
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Generic, Self

import attrs
import wgpu

from gpureduce._advice import advising, for_operator
from gpureduce._errors import ArgumentTypeError
from gpureduce._typing import DType, R
from gpureduce.gpu._code import MountedPackage, link_kernel
from gpureduce.gpu._pipelines import shader_module
from gpureduce.ops._definitions import (
    BuiltIn,
    OperatorDefinition,
    PythonFunctions,
    WeslFile,
    WeslText,
)
from gpureduce.ops._demands import demands_of
from gpureduce.ops._elements import is_soft, lacking_type, value_code, widened
from gpureduce.ops._instance import Instance, instantiate
from gpureduce.ops._python import PythonOperator, lacking_code
from gpureduce.wesl import WeslError
from gpureduce.wesl._outline import outline
from gpureduce.wesl._sources import Sources, SourceText, project_of, read_source

Function = Callable[..., Any] | str

_CALLS_ALL = SourceText(
    """fn check(x: gpureduce::element::Value) {
        _ = op::finish(op::combine(op::identity(), op::lift(x, 0u)));
    }""",
    "<generated>",
)


# It has no slots, so that each built-in operator can have a `__doc__`.
@attrs.frozen(init=False, repr=False, slots=False)
class BinOp(Generic[R]):
    """An associative operator of your own, from Python functions that are translated to a shader.

    `lift` makes an *accumulator* of each element, `combine` makes one accumulator of two, and
    `finish` makes the result of the last accumulator. An accumulator is a number, a bool, or a
    tuple of them, which may be named or nested. Its type is the widest of those of the identity, a
    lifted element and what `combine` returns. Each function may also be given as its text.

    The operators in `ops` are `BinOp`s too. In an annotation, `BinOp[Stats]` is an operator that
    gives a `Stats`. Type checkers take any result for one of yours.

    Args:
        combine: A function of two accumulators. It must be associative.
        identity: The accumulator for no elements, which `combine` must leave without effect.
        lift: A function of `x`, or of `x, index`. By default, an element is its own accumulator.
        finish: A function of the last accumulator, which gives a number, a bool or a tuple. By
            default, the accumulator is the result.
        commutative: With False, accumulators are combined in source order, which is slower.

    Examples:
        >>> squares = gr.BinOp(lambda a, b: a + b, 0.0, lift=lambda x: x * x)
        >>> print(gr.reduce(np.float32([3, 4]), squares))
        25.0
    """

    _definition: OperatorDefinition
    commutative: bool
    _name: str = attrs.field(eq=False)

    @advising
    def __init__(
        self,
        combine: Function,
        identity: Any,
        *,
        lift: Function | None = None,
        finish: Function | None = None,
        commutative: bool = True,
    ) -> None:
        definition = PythonFunctions(PythonOperator(combine, identity, lift, finish))
        self.__attrs_init__(definition, bool(commutative), "from Python")

    @classmethod
    def from_wesl(
        cls,
        source: str | os.PathLike[str],
        *,
        commutative: bool = True,
        packages: Mapping[str, Sources] | None = None,
    ) -> BinOp:
        """Makes an operator from a WESL module.

        The module declares or imports `identity`, `lift`, `combine` and optionally `finish`. A file
        may import its neighbours, and the dependencies in its wesl.toml.

        Args:
            source: The module's text, or the path of a .wesl or .wgsl file.
            commutative: With False, accumulators are combined in source order.
            packages: More packages that the module may import, by their names.

        Returns:
            The operator. A struct as its result reaches the host as a named tuple.

        Examples:
            >>> squares = gr.BinOp.from_wesl('''
            ...     fn identity() -> f32 { return 0; }
            ...     fn lift(x: f32, index: u32) -> f32 { return x * x; }
            ...     fn combine(a: f32, b: f32) -> f32 { return a + b; }
            ... ''')
            >>> print(gr.reduce(np.float32([3, 4]), squares))
            25.0
        """
        if not isinstance(source, str | os.PathLike):
            raise ArgumentTypeError(f"from_wesl takes WESL text or a path, not {type(source)}")
        named = dict(packages or {})
        definition: WeslText | WeslFile
        if isinstance(source, str) and not source.lower().endswith((".wesl", ".wgsl")):
            definition = WeslText(SourceText(source, "<operator>"), _packages(named))
        else:
            text = read_source(source)
            files, path, dependencies = project_of(source)
            definition = WeslFile(text, files, path, _packages({**dependencies, **named}))
        outline(definition.source)  # reports a syntax error where the operator is made
        return cls._of(definition, bool(commutative), definition.source.display_name)

    @classmethod
    def _of(cls, definition: OperatorDefinition, commutative: bool, name: str) -> Self:
        op = cls.__new__(cls)
        op.__attrs_init__(definition, commutative, name)
        return op

    def _instance(self, element: DType, device: wgpu.GPUDevice) -> Instance:
        """The operator as the package `op`, for elements of this type, which arrive widened."""
        takes_soft = self._definition.traits.takes_soft
        element_code = value_code(widened(element), device, always_real_64=takes_soft)
        element_code |= lacking_code(device)
        # A module that leaves its arithmetic to the library's functions works with soft numbers.
        may_lack_type = is_soft(element, device) and not takes_soft
        try:
            instance = instantiate(self._definition, "op", element, element_code)
            if may_lack_type:
                shader_module(device, link_kernel(_CALLS_ALL, instance.code))
        except WeslError as error:
            if not may_lack_type:
                raise
            raise lacking_type(repr(self), element, f"\n{error}") from None
        if isinstance(self._definition, BuiltIn):
            return instance
        demands = demands_of(device, instance.code, _CALLS_ALL)
        return attrs.evolve(instance, code=instance.code | demands)

    def __repr__(self) -> str:
        return f"<BinOp {self._name}>"

    if not TYPE_CHECKING:

        def __call__(self, *values, **keywords):
            raise ArgumentTypeError(
                f"{self!r} is an operator, not a function or a source; give it after the values, "
                "as in gr.reduce(values, ops.sum)"
            )


def check_operator(op: object, name: str = "op") -> BinOp:
    if not isinstance(op, BinOp):
        shown = getattr(op, "__name__", None) or reprlib.repr(op)
        raise ArgumentTypeError(f"{name} must be an operator, not {shown}; {for_operator(op)}")
    return op


def _packages(named: Mapping[str, Sources]) -> tuple[MountedPackage, ...]:
    return tuple(MountedPackage(name, sources) for name, sources in named.items())
