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

    Examples:
        >>> from gpureduce.wesl import link
        >>> sources = {
        ...     "main.wesl": "import package::maths::PI; const TAU = 2 * PI;",
        ...     "maths.wesl": "@if(EXACT) const PI = 3.14159; @else const PI = 3.0;",
        ... }
        >>> print(link(sources, "main.wesl", conditions={"EXACT": True}).strip())
        const TAU = 2 * PI;
        <BLANKLINE>
        const PI = 3.14159;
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
    """Finds how a shader's type is laid out in a buffer, so that NumPy can fill or read the buffer.

    Args:
        sources: The modules of `package::`, as a `{path: text}` mapping or a folder.
        root: The path of the module that declares or imports `name`.
        name: A struct, alias or variable, by the name that `root` knows it by, or by a full path
            such as `"package::shapes::Circle"`.
        conditions: The flags of `@if`. A flag that is not given is false.
        constants: The values of `constants::NAME`.
        packages: More packages by their names, each given as `sources` is.

    Returns:
        A `Scalar`, `Atomic`, `Vector`, `Matrix`, `Array` or `Struct`. Each has a `size`, an
        `alignment` and a NumPy `dtype`.

    Raises:
        WeslError: A module is wrong or missing, or `name` has no type that a buffer can hold.

    Examples:
        >>> from gpureduce.wesl import reflect
        >>> sources = {"main.wesl": "struct Light { power: f32, colour: vec3f }"}
        >>> light = reflect(sources, "main.wesl", "Light")
        >>> lights = np.zeros(2, light.dtype)
        >>> light.size, lights.nbytes, lights["colour"].shape
        (32, 64, (2, 3))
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
