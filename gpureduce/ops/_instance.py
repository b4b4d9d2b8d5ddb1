"""An operator made concrete for one element type."""

from __future__ import annotations

import functools
from collections.abc import Mapping

import attrs

from gpureduce.gpu._code import Code, generated, link_kernel
from gpureduce.ops._definitions import Definition, Placed
from gpureduce.ops._elements import DType
from gpureduce.wesl import Array, Atomic, Matrix, Scalar, Struct, Type, Vector, WeslError
from gpureduce.wesl._outline import Declared, outline
from gpureduce.wesl._sources import SourceText

_SIGNATURES = {
    "identity": (0, "fn identity() -> Acc"),
    "lift": (2, "fn lift(x: Value, index: u32) -> Acc"),
    "combine": (2, "fn combine(a: Acc, b: Acc) -> Acc"),
    "finish": (1, "fn finish(a: Acc) -> Result"),
}

_PACKAGE = """import gpureduce::element::Value;
alias Acc = {accumulator};
alias Finished = {result};
fn identity() -> Acc {{ return {identity}(); }}
fn lift(x: Value, index: u32) -> Acc {{ return {lift}(x, index); }}
fn combine(a: Acc, b: Acc) -> Acc {{ return {combine}(a, b); }}
fn finish(a: Acc) -> Finished {{ return {finish}(a); }}
"""
# A bare bool gave wrong results on NVIDIA's driver, so it is held as a word.
_BOOL_PACKAGE = """import gpureduce::element::Value;
alias Acc = {accumulator};
alias Finished = {result};
fn identity() -> Acc {{ return u32({identity}()); }}
fn lift(x: Value, index: u32) -> Acc {{ return u32({lift}(x, index)); }}
fn combine(a: Acc, b: Acc) -> Acc {{ return u32({combine}(a != 0u, b != 0u)); }}
fn finish(a: Acc) -> Finished {{ return {finish}(a != 0u); }}
"""
_FOLDS_ONE = SourceText(
    "fn fold(a: op::Acc, x: gpureduce::element::Value) { _ = op::combine(a, op::lift(x, 0u)); }",
    "<generated>",
)


@attrs.frozen(slots=False)
class Instance:
    """`code` has a package with `Acc`, `Finished`, `identity`, `lift`, `combine` and `finish`."""

    code: Code
    accumulator: Type
    result: Type
    # Whether the operator's own accumulator is a bool that `Acc` holds as a u32.
    is_bool: bool

    @functools.cached_property
    def is_bulky(self) -> bool:
        """Whether it multiplies soft floats for each element, in hundreds of instructions."""
        if "REAL_SOFT" not in self.code.conditions:
            return False
        linked = link_kernel(_FOLDS_ONE, self.code).declarations
        return any(each.symbol.full_path == "gpureduce::soft::double::multiply" for each in linked)


@functools.lru_cache(maxsize=512)
def instantiate(definition: Definition, name: str, element: DType, element_code: Code) -> Instance:
    """`name` is the package's. `element_code` makes `element::Value` hold an `element`."""
    placed = definition.place(f"{name}_source", element, element_code)
    declared = outline(placed.source, dict.fromkeys(element_code.conditions, True))
    paths = {function: _function_path(function, declared, placed) for function in _SIGNATURES}
    code = element_code | placed.code
    program = link_kernel(SourceText("", "<generated>"), code)
    accumulator = program.return_type_of(paths["identity"])
    result = program.return_type_of(paths["finish"]) if paths["finish"] else accumulator
    is_bool = accumulator == Scalar("bool")
    package, accumulator = (_BOOL_PACKAGE, Scalar("u32")) if is_bool else (_PACKAGE, accumulator)
    text = package.format(accumulator=_spell(accumulator), result=_spell(result), **paths)
    return Instance(code | generated(name, text), accumulator, result, is_bool)


def _function_path(function: str, declared: Mapping[str, Declared], placed: Placed) -> str:
    """Where the function is really declared, since WESL cannot export an import. "" if left out."""
    count, signature = _SIGNATURES[function]
    found = declared.get(function)
    if found is None:
        if function == "finish":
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


def _spell(type: Type) -> str:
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
            return f"array<{_spell(element)}, {length or ''}>"
        case Struct():
            return type.path
