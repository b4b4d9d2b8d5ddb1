"""The parts that a kernel is linked from."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Mapping
from importlib import resources
from typing import TYPE_CHECKING, Any

import attrs

from gpureduce._errors import ArgumentError
from gpureduce.wesl._linker import link_program
from gpureduce.wesl._program import Program
from gpureduce.wesl._sources import Sources, SourceText

if TYPE_CHECKING:
    from gpureduce.ir import Param


@functools.cache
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


@attrs.frozen
class Module:
    """A package of one module. It reads its k-th parameter as `params::word(FIRST_PARAM + k)`."""

    name: str
    source: SourceText
    params: tuple[Param, ...] = ()


@attrs.frozen(eq=False)
class Package:
    """A package of many modules. It equals only itself, since a folder's files may change."""

    name: str
    sources: Sources


@attrs.frozen(cache_hash=True)
class Code:
    """Conditions, constants and packages. `a | b` has those of both."""

    conditions: frozenset[str] = frozenset()
    constants: tuple[tuple[str, Any], ...] = ()
    modules: tuple[Module, ...] = ()
    packages: tuple[Package, ...] = ()

    def __or__(self, other: Code) -> Code:
        return Code(
            self.conditions | other.conditions,
            tuple(dict(self.constants + other.constants).items()),
            tuple({module.name: module for module in self.modules + other.modules}.values()),
            tuple(dict.fromkeys(self.packages + other.packages)),
        )

    @property
    def params(self) -> tuple[Param, ...]:
        return tuple(param for module in self.modules for param in module.params)


def flags(*names: str, **switches: object) -> Code:
    """Sets the conditions in `names`, and those of `switches` that are true."""
    return Code(conditions=frozenset({*names, *(name for name, on in switches.items() if on)}))


def constants(**values: object) -> Code:
    return Code(constants=tuple(values.items()))


def thresholds(prefix: str, value: int, levels: Iterable[int]) -> Code:
    """Sets `{prefix}_{level}` for each level that `value` reaches."""
    return flags(*(f"{prefix}_{level}" for level in levels if value >= level))


def mounted(name: str, path: str) -> Code:
    """A library module under a name that kernels import, such as `source`."""
    return Code(modules=(Module(name, library_module(path)),))


def generated(name: str, text: str, params: tuple[Param, ...] = ()) -> Code:
    return Code(modules=(Module(name, SourceText(text, f"<generated {name}>"), params),))


@functools.lru_cache(maxsize=512)
def link_kernel(root: SourceText, code: Code) -> Program:
    packages: dict[str, Sources] = {}
    for package in code.packages:
        if packages.setdefault(package.name, package.sources) != package.sources:
            raise ArgumentError(f"two different shader packages are named {package.name!r}")
    first_param = 0
    for module in code.modules:
        source = module.source
        if module.params:
            text = f"{source.text}\nconst FIRST_PARAM = {first_param}u;"
            source = attrs.evolve(source, text=text)
            first_param += len(module.params)
        packages[module.name] = {"package.wesl": source}
    return link_program(
        {"main.wesl": root},
        "main.wesl",
        conditions=dict.fromkeys(code.conditions, True),
        constants={**dict(code.constants), "PARAM_VECTORS": -(-first_param // 4)},
        packages={**packages, "gpureduce": LIBRARY},
    )
