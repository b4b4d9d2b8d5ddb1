"""An operator made concrete for one element type."""

from __future__ import annotations

import functools
from collections.abc import Mapping

import attrs

from gpureduce._memo import memoised
from gpureduce._typing import DType
from gpureduce.gpu._code import ShaderParts, generated, link_kernel
from gpureduce.ops._definitions import OperatorDefinition, Placed
from gpureduce.wesl import Array, Atomic, Matrix, Scalar, Struct, Type, Vector, WeslError
from gpureduce.wesl._outline import Declared, outline
from gpureduce.wesl._sources import SourceText

_SIGNATURES = {
    "identity": (0, "fn identity() -> Acc"),
    "lift": (2, "fn lift(x: Value, index: u32) -> Acc"),
    "combine": (2, "fn combine(a: Acc, b: Acc) -> Acc"),
    "finish": (1, "fn finish(a: Acc) -> Result"),
    # The built-ins may also give the host a more exact result, keep a scan from falling, and take a
    # quad at once.
    "finish_for_host": (1, "fn finish_for_host(a: Acc) -> Result"),
    "capped": (4, "fn capped(sum: Acc, part: Acc, whole: Acc, limit: Acc) -> Acc"),
    "lift_four": (2, "fn lift_four(x: vec4<Value>, chosen: vec4<bool>) -> Acc"),
}
_REQUIRED = "identity", "lift", "combine"

# A bare bool as accumulator gave wrong results on NVIDIA's driver. So `held` converts such an
# accumulator to u32, and `own` converts it back.
_PACKAGE = """import gpureduce::element::Value;
alias Acc = {accumulator};
alias Finished = {result};
alias ForHost = {host_result};
fn identity() -> Acc {{ return {held}({identity}()); }}
fn lift(x: Value, index: u32) -> Acc {{ return {held}({lift}(x, index)); }}
fn combine(a: Acc, b: Acc) -> Acc {{ return {held}({combine}({own}(a), {own}(b))); }}
fn finish(a: Acc) -> Finished {{ return {finish}({own}(a)); }}
fn finish_for_host(a: Acc) -> ForHost {{ return {finish_for_host}({own}(a)); }}
fn capped(a: Acc, part: Acc, whole: Acc, limit: Acc) -> Acc {{ return {capped}; }}
fn lift_four(x: vec4<Value>, chosen: vec4<bool>) -> Acc {{ return {lift_four}(x, chosen); }}
"""
_BULKY_FUNCTIONS = (
    "gpureduce::soft::double::multiply",
    "gpureduce::ops::weighted_variance::combine",
    "gpureduce::ops::fsum::add_many_rows",
)
_LARGE_ACCUMULATOR_BYTES = 256
_FOLDS_ONE = SourceText(
    "fn fold(a: op::Acc, x: gpureduce::element::Value) { _ = op::combine(a, op::lift(x, 0u)); }",
    "<generated>",
)


@attrs.frozen(slots=False)
class Instance:
    """`code` has a package with `Acc`, `Finished`, `identity`, `lift`, `combine` and `finish`."""

    code: ShaderParts
    accumulator: Type
    result: Type
    # Whether the operator's own accumulator is a bool that `Acc` holds as a u32.
    is_bool: bool
    # The type that `finish_for_host` gives, if the operator has that function.
    host_result: Type | None
    # Whether the operator has `capped`, which keeps a scan's rounded sums from falling.
    has_cap: bool
    # Whether `lift_four` folds four elements in less time than `lift` and `combine` would.
    lifts_fours: bool

    @functools.cached_property
    def is_bulky(self) -> bool:
        """Whether each element takes hundreds of instructions, as a product of soft floats does."""
        is_large = self.accumulator.size > _LARGE_ACCUMULATOR_BYTES
        if not is_large and self.code.conditions.isdisjoint(("REAL_SOFT", "WEIGHTED")):
            return False
        linked = link_kernel(_FOLDS_ONE, self.code).declarations
        return any(each.symbol.full_path in _BULKY_FUNCTIONS for each in linked)


@memoised
def instantiate(
    definition: OperatorDefinition, name: str, element: DType, element_code: ShaderParts
) -> Instance:
    """The operator as the package `name`.

    `element_code` makes the shader's `Value` an `element`.
    """
    placed = definition.place(f"{name}_source", element, element_code)
    code = element_code | placed.code
    declared = outline(placed.source, dict.fromkeys(code.conditions, True))
    paths = {function: _function_path(function, declared, placed) for function in _SIGNATURES}
    type_of = link_kernel(SourceText("", "<generated>"), code).return_type_of
    accumulator = type_of(paths["identity"])
    result = type_of(paths["finish"]) if paths["finish"] else accumulator
    host_result = type_of(paths["finish_for_host"]) if paths["finish_for_host"] else None
    is_bool, cap = accumulator == Scalar("bool"), paths["capped"]
    accumulator = Scalar("u32") if is_bool else accumulator
    words = paths | {
        "finish_for_host": paths["finish_for_host"] or paths["finish"],
        "capped": f"{cap}(a, part, whole, limit)" if cap else "a",
        "lift_four": paths["lift_four"] or "Acc",
        "accumulator": spelled(accumulator),
        "result": spelled(result),
        "host_result": spelled(host_result or result),
        "held": "u32" * is_bool,
        "own": "bool" * is_bool,
    }
    code |= generated(name, _PACKAGE.format(**words))
    return Instance(
        code, accumulator, result, is_bool, host_result, bool(cap), bool(paths["lift_four"])
    )


def _function_path(function: str, declared: Mapping[str, Declared], placed: Placed) -> str:
    """The path at which the function is declared, or "" if the operator has no such function.

    The path may lead to another module, since WESL cannot export an import.
    """
    count, signature = _SIGNATURES[function]
    found = declared.get(function)
    is_private = function not in (*_REQUIRED, "finish") and not placed.is_ours
    if found is None or is_private:
        if function not in _REQUIRED:
            return ""
        file = placed.source.display_name
        raise WeslError(f"{file}: the operator has no `{function}`; add `{signature}`", file)
    if found.kind == "import":
        return "::".join(_absolute(found.import_path, placed.path))
    if found.kind != "fn" or found.parameter_count != count or not found.return_type_text:
        raise found.place.error(f"an operator's `{function}` has the form `{signature}`")
    return "::".join((*placed.path, function))


def _absolute(path: tuple[str, ...], importer: tuple[str, ...]) -> tuple[str, ...]:
    if path[0] == "package":
        return (importer[0], *path[1:])
    if steps := path.count("super"):
        return (importer[0], *importer[1:-steps], *path[steps:])
    return path


def spelled(type: Type) -> str:
    """The type as WESL source."""
    match type:
        case Scalar(name):
            return name
        case Atomic(element):
            return f"atomic<{element.name}>"
        case Vector(element, length):
            return f"vec{length}<{element.name}>"
        case Matrix(element, columns, rows):
            return f"mat{columns}x{rows}<{element.name}>"
        case Array(element, length):
            return f"array<{spelled(element)}, {length or ''}>"
        case Struct():
            return type.path
