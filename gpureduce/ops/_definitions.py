"""The ways to define an operator. Each comes down to a WESL module at some path."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from typing import Protocol

import attrs
import numpy as np

from gpureduce._typing import DType
from gpureduce.gpu._code import MountedModule, MountedPackage, ShaderParts, flags, library_module
from gpureduce.ops._python import PythonOperator
from gpureduce.ops._traits import BUILT_IN_TRAITS, Traits
from gpureduce.wesl._sources import Files, SourceText

_WITH_DDOF = """import gpureduce::ops::{module};
import gpureduce::ops::{folding}::{{Acc, combine, identity, lift}};
fn finish(a: Acc) -> {result} {{ return {module}::finish_with(a, {ddof}); }}
"""
# For each operator with a `ddof`: the module that declares its accumulator, and its result's type.
_DDOF_PARTS = {
    "variance": ("variance", "gpureduce::element::Real"),
    "deviation": ("variance", "gpureduce::element::Real"),
    "stats": ("stats", "stats::Stats"),
}


@attrs.frozen
class Placed:
    """A module, the path that reaches it, and the code that makes that path exist."""

    source: SourceText
    path: tuple[str, ...]
    code: ShaderParts
    # False for a user's module, which may give any meaning to the names that the built-ins use.
    is_ours: bool = False

    @classmethod
    def of(cls, package: str, text: str, imported: ShaderParts) -> Placed:
        """A generated module, as a package of its own."""
        source = SourceText(text, "<generated operator>")
        return cls(
            source,
            (package,),
            imported | ShaderParts(modules=(MountedModule(package, source),)),
            True,
        )


class OperatorDefinition(Hashable, Protocol):
    @property
    def traits(self) -> Traits: ...

    def place(self, package: str, element: DType, element_code: ShaderParts) -> Placed:
        """`package` is a free package name, and so is any name that starts with it."""


def _real_literal(number: float, element_code: ShaderParts) -> str:
    if "REAL_SOFT" not in element_code.conditions:
        return repr(number)
    low, high = np.array([number], "<f8").view("<u4")
    return f"gpureduce::element::Real(vec2({low}u, {high}u))"


@attrs.frozen
class BuiltIn:
    module: str
    # A variance is divided by the count less this. Only modules with `finish_with` take it.
    ddof: float = 0.0
    # The `@if` conditions to set in the module.
    conditions: tuple[str, ...] = ()

    @property
    def traits(self) -> Traits:
        return BUILT_IN_TRAITS[self.module]

    def place(self, package: str, element: DType, element_code: ShaderParts) -> Placed:
        code = flags(*self.conditions)
        if not self.ddof:
            source = library_module(f"ops/{self.module}.wesl")
            return Placed(source, ("gpureduce", "ops", self.module), code, True)
        folding, result = _DDOF_PARTS[self.module]
        ddof = _real_literal(self.ddof, element_code)
        text = _WITH_DDOF.format(module=self.module, folding=folding, result=result, ddof=ddof)
        text = f"@if(!VALUE_64) import gpureduce::ops::{folding}::lift_four;\n{text}"
        if self.module == "stats":
            text = f"@if(!VALUE_INTEGER) import gpureduce::ops::stats::capped;\n{text}"
        return Placed.of(package, text, code)


@attrs.frozen
class WeslText:
    source: SourceText
    packages: tuple[MountedPackage, ...] = ()
    traits = Traits()

    def place(self, package: str, element: DType, element_code: ShaderParts) -> Placed:
        code = ShaderParts(modules=(MountedModule(package, self.source),), packages=self.packages)
        return Placed(self.source, (package,), code)


@attrs.frozen(eq=False)
class _WithFile(Mapping[str, str | SourceText]):
    files: Files
    path: str
    source: SourceText

    def __getitem__(self, path: str) -> str | SourceText:
        return self.source if path == self.path else self.files[path]

    def __iter__(self) -> Iterator[str]:
        return iter(self.files)

    def __len__(self) -> int:
        return len(self.files)


@attrs.frozen(eq=False)
class WeslFile:
    """A module that may import others in `files`. Those may change, so it equals only itself."""

    source: SourceText
    files: Files
    path: str
    packages: tuple[MountedPackage, ...]
    traits = Traits()

    def place(self, package: str, element: DType, element_code: ShaderParts) -> Placed:
        # It is placed under a fixed name, since a file's own need not be an identifier.
        inner = (*self.path.split("/")[:-1], "operator_file")
        files = _WithFile(self.files, "/".join(inner) + ".wesl", self.source)
        code = ShaderParts(packages=(MountedPackage(package, files), *self.packages))
        return Placed(self.source, (package, *inner), code)


@attrs.frozen
class PythonFunctions:
    functions: PythonOperator
    traits = Traits(takes_soft=True, only_arithmetic=True)

    def place(self, package: str, element: DType, element_code: ShaderParts) -> Placed:
        snippet = self.functions.snippet(element, element_code.conditions)
        source = SourceText(snippet.text, "<generated operator>")
        return Placed(
            source,
            (package,),
            ShaderParts(modules=(MountedModule(package, source, snippet.params),)),
        )
