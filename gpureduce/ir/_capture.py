"""Takes a function's code and a snapshot of everything that it reads from outside."""

import ast
import builtins
import contextlib
import math
import operator
from collections import ChainMap
from collections.abc import Callable, Mapping
from types import CodeType, FunctionType, MethodType
from typing import Any, cast

import numpy as np
from attrs import field, frozen

from gpureduce._advice import for_captured
from gpureduce._errors import ArgumentTypeError
from gpureduce._memo import memoised
from gpureduce.ir import _grid
from gpureduce.ir._core._nodes import BUILTINS
from gpureduce.ir._errors import Refusal
from gpureduce.ir._front_end._definition import Definition, Reference, define
from gpureduce.ir._front_end._kinds import HALVES
from gpureduce.ir._front_end._library import library_name
from gpureduce.ir._front_end._source import (
    FunctionNode,
    SourceLines,
    locate,
    parse_text,
    stale_source,
)
from gpureduce.ir._front_end._spans import constant_span
from gpureduce.ir._front_end._values import (
    MAX_TUPLE_SIZE,
    TOO_MANY_ITEMS,
    Captured,
    Group,
    Kind,
    LibraryFunction,
    Literal,
    Table,
    TupleClass,
    Value,
)
from gpureduce.ir._param import Capturable, Param

PythonFunction = Callable[..., Any] | str

_MAX_CALL_DEPTH = 32
_UNASSIGNED = object()
_KINDS = {"float32": Kind.F32, "int32": Kind.I32, "uint32": Kind.MODULAR, **HALVES}
_TEXT_SCOPE = ChainMap[str, Any](
    {"math": math, "np": np, "numpy": np, "operator": operator},
    {name: getattr(_grid, name) for name in BUILTINS},
    vars(builtins),
)


def capture(
    function: PythonFunction | Captured, arity: int = 1, *, has_owner: bool = True
) -> Captured:
    """Read a function, or its text, and the current values of what it captures.

    A library function such as `max` or `np.log2` is taken as a function of `arity` arguments.
    With `has_owner`, a captured GPU array stays as it is, and the reducer or kernel that runs the
    function binds it later. Otherwise the array becomes a `Table` now, for the interpreter.
    """
    if isinstance(function, Captured):
        return function
    if name := library_name(function):
        parameters = ", ".join(f"x{number}" for number in range(arity))
        function = f"lambda {parameters}: {name}({parameters})"
    if isinstance(function, str):
        return _Snapshot().text(function)
    if not _is_python_function(function):
        raise ArgumentTypeError(
            f"{function!r} cannot run on the GPU. Give a def, a lambda, the text of one, "
            "or a supported function of math or NumPy."
        )
    return _Snapshot(None if has_owner else {}).function(function)


def capture_value(value: object) -> Value:
    """A snapshot of a number or tuple. Raises a Refusal if the value cannot be captured."""
    return _Snapshot().value(value)


def _numpy_literal(value: np.generic) -> Literal | None:
    """A NumPy number, which computes as its type does. None if the value is no number."""
    dtype, kind = value.dtype, _KINDS.get(type(value).__name__)
    if dtype.kind == "f" or kind is Kind.BF16:
        return Literal(float(value), kind, is_numpy_float=True)
    if dtype.kind not in "biu":
        return None
    number = value.item()
    if dtype.kind == "u" and number >= 2**32:
        return Literal(number, Kind.U64)  # A mask or a hash's factor, with which arithmetic wraps.
    return Literal(number, kind, span=constant_span(number, dtype))


def _is_python_function(value: object) -> bool:
    function = value.__func__ if isinstance(value, MethodType) else value
    if not isinstance(function, FunctionType):
        return False
    # Explaining what is wrong with NumPy's own source would help nobody.
    return (function.__module__ or "").partition(".")[0] != "numpy"


@frozen
class _Code:
    """Keys a function by its code alone. Equal code objects may come from different files."""

    code: CodeType = field(eq=id)
    bound: int
    function: list[FunctionType] = field(eq=False)


@memoised
def _definition(key: _Code) -> Definition:
    # Popped, so that the cache does not keep the function's closure alive.
    node, source, is_current = locate(key.function.pop())
    definition = define(node, source, key.bound)
    if not is_current:
        raise stale_source(key.code)
    return definition


@frozen(eq=False)
class _TextFunction:
    """A function that was given as text. `scope` has the names that it may use."""

    node: FunctionNode
    source: SourceLines
    scope: Mapping[str, Any]


class _Snapshot:
    """Turns Python objects into the translator's values, following the functions they call."""

    def __init__(self, bindings: dict[Any, int] | None = None) -> None:
        self.bindings = bindings
        self.done: dict[object, Captured] = {}
        self.active: list[object] = []

    def text(self, text: str) -> Captured:
        """The last function of the text, which may call the others."""
        nodes, source = parse_text(text)
        scope = _TEXT_SCOPE.new_child()
        for node in nodes:
            last = scope[getattr(node, "name", "<lambda>")] = _TextFunction(node, source, scope)
        return self.function(last)

    def function(self, function: Any) -> Captured:
        if function in self.active:
            raise Refusal("GPU functions cannot be recursive. Use a loop")
        if len(self.active) > _MAX_CALL_DEPTH:
            raise Refusal(f"Calls may be nested at most {_MAX_CALL_DEPTH} deep")
        if function not in self.done:
            self.active.append(function)
            parts = _text_parts if isinstance(function, _TextFunction) else _function_parts
            self.done[function] = self.captured(*parts(function))
            self.active.pop()
        return self.done[function]

    def captured(
        self, definition: Definition, scope: Mapping[str, Any], defaults: Mapping[str, Any]
    ) -> Captured:
        node: ast.AST = definition.node
        try:
            named = tuple((name, self.value(value)) for name, value in defaults.items())
            outside = []
            for reference in definition.references:
                node = reference.node
                outside.append(self.value(_resolve(reference, scope)))
        except Refusal as refusal:
            raise definition.source.error(node, refusal) from None
        return Captured(definition, tuple(outside), named)

    def value(self, value: Any, depth: int = 0) -> Value:
        if isinstance(value, np.ndarray) and np.ma.is_masked(value):
            raise Refusal("GPU functions cannot capture a masked item. Give the array's filled()")
        if isinstance(value, np.ndarray) and value.ndim == 0:
            value = value[()]
        if isinstance(value, np.generic) and (literal := _numpy_literal(value)):
            return literal
        if isinstance(value, int) and value.bit_length() > 1023:
            raise Refusal("This integer is too large for any GPU type")
        for plain in (bool, int, float, str):
            if isinstance(value, plain):
                return Literal(plain(value))
        if value is None:
            return Literal(None)
        if isinstance(value, Param) and value.shape:
            return Table.of_param(value)
        if isinstance(value, Param | Table | _grid.ThreadAxis):
            return value
        if isinstance(value, Capturable):
            array = value._captured()
            return cast(Value, array if self.bindings is None else array._table(self.bindings))
        if isinstance(value, tuple | list | range | set | frozenset | np.ndarray):
            if len(value) > MAX_TUPLE_SIZE or depth > 8:
                raise Refusal(TOO_MANY_ITEMS)
            items = tuple(self.value(item, depth + 1) for item in value)
            return Group(items, getattr(value, "_fields", None))
        if name := library_name(value):
            return LibraryFunction(name)
        if isinstance(value, type) and issubclass(value, tuple) and hasattr(value, "_fields"):
            defaults = getattr(value, "_field_defaults", {}).values()
            return TupleClass(value._fields, tuple(map(self.value, defaults)))
        if isinstance(value, _TextFunction) or _is_python_function(value):
            return self.function(value)
        advice = for_captured(value)
        if callable(value):
            name = getattr(value, "__name__", "This")
            advice = advice or "If its result is a constant, compute it outside the function"
            raise Refusal(f"{name} cannot run on the GPU. {advice}")
        name = type(value).__name__
        advice = advice or "They can capture numbers, tuples, Params, gr.Arrays and other functions"
        raise Refusal(f"GPU functions cannot capture a value of type {name}. {advice}")


# A function's code, the names that it can see, and its parameters' defaults.
_Parts = tuple[Definition, Mapping[str, Any], Mapping[str, Any]]


def _function_parts(given: FunctionType | MethodType) -> _Parts:
    function: Any = given.__func__ if isinstance(given, MethodType) else given
    code = function.__code__
    nearest = (
        {code.co_varnames[0]: given.__self__}
        if isinstance(given, MethodType) and code.co_argcount
        else {}
    )
    definition = _definition(_Code(code, len(nearest), [function]))
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        nearest[name] = _UNASSIGNED
        with contextlib.suppress(ValueError):
            nearest[name] = cell.cell_contents
    positional = definition.parameters[: definition.positional]
    pairs = zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False)
    scope = ChainMap(nearest, function.__globals__, function.__builtins__)
    return definition, scope, dict(pairs) | (function.__kwdefaults__ or {})


def _text_parts(function: _TextFunction) -> _Parts:
    definition, arguments = define(function.node, function.source), function.node.args
    missing = [None] * (definition.positional - len(arguments.defaults))
    nodes = [*missing, *arguments.defaults, *arguments.kw_defaults]
    defaults = {}
    for name, node in zip(definition.parameters, nodes, strict=True):
        if node is not None:
            try:
                defaults[name] = ast.literal_eval(node)
            except (ValueError, TypeError, ArithmeticError):
                raise function.source.error(node, "In text, a default must be a literal") from None
    return definition, function.scope, defaults


def _selects_data(owner: Capturable, step: ast.Attribute | ast.Subscript) -> bool:
    """Whether `owner.name` or `owner[k]` means part of its data. A field hides a property."""
    if isinstance(step, ast.Subscript) or step.attr not in dir(owner):
        return True
    # Listing the fields calls the work's source if that is a function, and `work.output` must not.
    return step.attr != "output" and step.attr in (owner._captured().dtype.names or ())


def _resolve(reference: Reference, scope: Mapping[str, Any]) -> object:
    value = scope.get(reference.name, _UNASSIGNED)
    if value is _UNASSIGNED:
        raise Refusal(f"The name `{reference.name}` is not defined")
    for step in reference.steps:
        if isinstance(value, Param) and getattr(step, "attr", None) == "value":
            continue  # Read on the GPU at each run, not now.
        if isinstance(value, Param) and value.shape:
            value = Table.of_param(value)
        try:
            if isinstance(value, Capturable) and _selects_data(value, step):
                key = step.attr if isinstance(step, ast.Attribute) else ast.literal_eval(step.slice)
                value = value._captured()[key]
            elif isinstance(step, ast.Attribute):
                value = getattr(value, step.attr)
            else:
                value = value[ast.literal_eval(step.slice)]
        except (AttributeError, LookupError, TypeError) as error:
            raise Refusal(f"{type(error).__name__}: {error}") from None
    return value
