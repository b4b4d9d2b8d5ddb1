"""The parts that a kernel is linked from."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator, Mapping
from importlib import resources
from typing import Any

import attrs

from gpureduce._errors import ArgumentError
from gpureduce._memo import memoised
from gpureduce._slow_steps import before_slow_step
from gpureduce.ir._back_ends._wgsl_loads import CAPTURED_PACKAGE
from gpureduce.ir._param import FixedWord, Word
from gpureduce.wesl._linker import link_program
from gpureduce.wesl._program import Program
from gpureduce.wesl._sources import Scoped, Sources, SourceText


@memoised
def library_module(path: str) -> SourceText:
    """A file of `gpureduce.kernels`, such as "ops/sum.wesl"."""
    text = resources.files("gpureduce.kernels").joinpath(path).read_text(encoding="utf-8")
    return SourceText(text, f"gpureduce/kernels/{path}")


class _Library(Mapping[str, SourceText]):
    def __getitem__(self, path: str) -> SourceText:
        try:
            return library_module(path)
        except OSError:
            raise KeyError(path) from None

    def __iter__(self) -> Iterator[str]:
        folders = [(resources.files("gpureduce.kernels"), "")]
        for folder, prefix in folders:
            for entry in folder.iterdir():
                if entry.is_dir():
                    folders.append((entry, f"{prefix}{entry.name}/"))
                elif entry.name.endswith(".wesl"):
                    yield prefix + entry.name

    def __len__(self) -> int:
        return sum(1 for _ in self)


LIBRARY: Mapping[str, SourceText] = _Library()
"""The package that shaders import as `gpureduce`."""


_BLANK = FixedWord(None, 0)


@attrs.frozen
class MountedModule:
    """A package of one module. It reads its k-th `Param` as `params::word(FIRST_PARAM + k)`."""

    name: str
    source: SourceText
    params: tuple[Word, ...] = ()
    # Conditions and constants that only this package sees. With a scope, a library module that it
    # imports through `package::` is a private copy, which sees them too.
    scope: ShaderParts | None = None


@attrs.frozen(eq=False)
class MountedPackage:
    """A package of many modules. It equals only itself, since a folder's files may change."""

    name: str
    sources: Sources


@attrs.frozen(cache_hash=True)
class ShaderParts:
    """Conditions, constants and packages. `a | b` joins two sets of parts."""

    conditions: frozenset[str] = frozenset()
    constants: tuple[tuple[str, Any], ...] = ()
    modules: tuple[MountedModule, ...] = ()
    packages: tuple[MountedPackage, ...] = ()

    def __or__(self, other: ShaderParts) -> ShaderParts:
        return ShaderParts(
            self.conditions | other.conditions,
            tuple(dict(self.constants + other.constants).items()),
            tuple({module.name: module for module in self.modules + other.modules}.values()),
            tuple(dict.fromkeys(self.packages + other.packages)),
        )

    @functools.cached_property
    def params(self) -> tuple[Word, ...]:
        return tuple(param for module in self.modules for param in module.params)

    @functools.cached_property
    def without_values(self) -> ShaderParts:
        """With blank Params, so that parts which differ only in their Params are linked once."""
        modules = (
            MountedModule(each.name, each.source, (_BLANK,) * len(each.params), each.scope)
            if each.params
            else each
            for each in self.modules
        )
        return ShaderParts(self.conditions, self.constants, tuple(modules), self.packages)


@memoised
def _known_conditions() -> frozenset[str]:
    text = "".join(source.text for source in LIBRARY.values())
    return frozenset(
        re.findall(r"\w+", " ".join(re.findall(r"@(?:el)?if\(([\w\s!&|()]*)\)", text)))
    )


def flags(*names: str, **switches: object) -> ShaderParts:
    """Sets the conditions in `names`, and each of the `switches` that is true."""
    if unknown := {*names, *switches} - _known_conditions():
        raise LookupError(f"no shader of the library has the conditions {sorted(unknown)}")
    return ShaderParts(
        conditions=frozenset({*names, *(name for name, on in switches.items() if on)})
    )


def constants(**values: object) -> ShaderParts:
    return ShaderParts(constants=tuple(values.items()))


def thresholds(prefix: str, value: int, levels: Iterable[int]) -> ShaderParts:
    """Sets `{prefix}_{level}` for each level that `value` reaches."""
    return flags(*(f"{prefix}_{level}" for level in levels if value >= level))


def mounted(name: str, path: str, scope: ShaderParts | None = None) -> ShaderParts:
    """A library module under a name that kernels import, such as `source`."""
    return ShaderParts(modules=(MountedModule(name, library_module(path), scope=scope),))


def renamed(code: ShaderParts, old: str, new: str) -> ShaderParts:
    """Renames the package `old` to `new`, and a package such as `old.first` to `new.first`."""
    modules = (attrs.evolve(m, name=m.name.replace(old, new, 1)) for m in code.modules)
    return attrs.evolve(code, modules=tuple(modules))


def generated(
    name: str, text: str, params: tuple[Word, ...] = (), scope: ShaderParts | None = None
) -> ShaderParts:
    """A package whose text Python has made."""
    return ShaderParts(
        modules=(MountedModule(name, SourceText(text, f"<generated {name}>"), params, scope),)
    )


_CAPTURED = generated("captured_arrays", CAPTURED_PACKAGE)


def link_kernel(root: SourceText, code: ShaderParts, entry_point: str | None = None) -> Program:
    return _link(root, code.without_values if code.params else code, entry_point)


@memoised
def _link(root: SourceText, code: ShaderParts, entry_point: str | None) -> Program:
    before_slow_step()
    packages: dict[str, Sources] = {}
    for package in code.packages:
        if packages.setdefault(package.name, package.sources) != package.sources:
            raise ArgumentError(f"two different shader packages are named {package.name!r}")
    code |= _CAPTURED
    first_param = 0
    for module in code.modules:
        source = module.source
        if module.name in packages:
            raise ArgumentError(f"gpureduce's shaders use the package name {module.name!r}")
        if module.params:
            text = f"{source.text}\nconst FIRST_PARAM = {first_param}u;"
            source = attrs.evolve(source, text=text)
            first_param += len(module.params)
        files: Any = {"package.wesl": source}
        if module.scope is not None:
            files = Scoped(files, LIBRARY)  # type: ignore[arg-type]
            files.flags, files.constants = module.scope.conditions, dict(module.scope.constants)
        # Shaders import the package `a.b` as `a_b`.
        packages[module.name] = packages[module.name.replace(".", "_")] = files
    return link_program(
        {"main.wesl": root},
        "main.wesl",
        conditions=dict.fromkeys(code.conditions, True),
        constants={**dict(code.constants), "PARAM_VECTORS": -(-first_param // 4)},
        packages={**packages, "gpureduce": LIBRARY},
        entry_point=entry_point,
    )
