"""Linking: from a root module and its packages to one WGSL text."""

import os
from collections.abc import Mapping

from gpureduce._errors import ArgumentTypeError
from gpureduce.wesl._constants import Constants
from gpureduce.wesl._naming import Reach
from gpureduce.wesl._program import Program
from gpureduce.wesl._resolver import Resolver
from gpureduce.wesl._sources import Sources, SourceText
from gpureduce.wesl._types import Type
from gpureduce.wesl._variants import Conditions, flags_set_in


def link(
    sources: Sources,
    root: str | os.PathLike[str],
    *,
    conditions: Conditions | None = None,
    constants: Constants | None = None,
    packages: Mapping[str, Sources] | None = None,
) -> str:
    """Links a module, and all that it uses, into one WGSL text.

    Args:
        sources: The modules of `package::`, as a `{path: text}` mapping or a folder.
        root: The path of the module to link.
        conditions: The flags of `@if`. A flag that is not given is false.
        constants: The values of `constants::NAME`.
        packages: More packages by their names, each given as `sources` is.

    Returns:
        WGSL for any WebGPU device.

    Raises:
        WeslError: A module is wrong or missing.
    """
    return link_program(
        sources, root, conditions=conditions, constants=constants, packages=packages
    ).text


def reflect(
    sources: Sources,
    root: str | os.PathLike[str],
    name: str,
    *,
    conditions: Conditions | None = None,
    constants: Constants | None = None,
    packages: Mapping[str, Sources] | None = None,
) -> Type:
    """The type of the struct, alias or variable that the module `root` knows as `name`.

    The other arguments are those of `link`.
    """
    return link_program(
        sources, root, conditions=conditions, constants=constants, packages=packages
    ).type_of(name)


def link_program(
    sources: Sources,
    root: str | os.PathLike[str] | SourceText,
    *,
    conditions: Conditions | None = None,
    constants: Constants | None = None,
    packages: Mapping[str, Sources] | None = None,
    entry_point: str | None = None,
) -> Program:
    """As `link`, but keeping what is needed to reflect types and to explain the driver's errors.

    A `root` that is a text is linked as if it were a file at the top of `sources`. With an
    `entry_point`, the root's declarations that it does not use are left out.
    """
    for label, argument in (("constants", constants), ("packages", packages)):
        if not isinstance(argument, Mapping | None):
            raise ArgumentTypeError(f"{label} must be a mapping by name, not {type(argument)}")
    resolver = Resolver(sources, packages or {}, flags_set_in(conditions), constants or {})
    return Program(resolver, Reach(resolver, resolver.root(root), entry_point))
