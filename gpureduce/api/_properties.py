"""Declares reactive properties, and the groups of them that several classes have."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from gpureduce._checks import Check, boolean, integer, integers, one_of
from gpureduce._errors import ArgumentError
from gpureduce._reactive import Interpreted, Unset, reactive
from gpureduce.algorithms._fold import Request
from gpureduce.inputs._foreign import unmasked
from gpureduce.inputs._skip import skip_of
from gpureduce.inputs._texture import NAMED_COMPONENTS
from gpureduce.inputs._texture_parts import Region
from gpureduce.ir._param import Capturable
from gpureduce.ops._elements import element_dtype
from gpureduce.ops._expressions import expression_of
from gpureduce.runtime._on_gpu import holds_gpu_values

# Lavapipe 22 silently stops a thread's loops after 65,535 iterations in all.
MAX_BLOCK = 16384
_MAX_COMPONENTS = 65535


def converter(check: Check, *, optional: bool) -> Any:
    def convert(value: Any, field: attrs.Attribute[Any]) -> Any:
        return None if value is None and optional else check(value, field.name.lstrip("_"))

    return attrs.Converter(convert, takes_field=True)


def prop(check: Check, default: Any = None) -> Any:
    """A keyword property. If its default is None, it may be set to None."""
    convert = converter(check, optional=default is None)
    return attrs.field(default=default, converter=convert, kw_only=True)


def source_prop(check: Check, default: Any = None) -> Any:
    """Like `prop`, but until it is set, a source that describes itself may give its value."""

    def checked(value: Any, name: str) -> Any:
        return None if value is None and default is None else check(value, name)

    def resolve(work: Any, name: str) -> Any:
        facts = work._facts
        return checked(facts[name], name) if name in facts else default

    unset = Unset(default, resolve)
    return prop(lambda value, name: value if value is unset else checked(value, name), unset)


def expression(value: Any, name: str) -> Interpreted:
    return Interpreted(value, expression_of(value, name))


def check_skip(value: Any, name: str) -> Interpreted:
    return Interpreted(value, skip_of(value, name))


def real_numbers(value: Any, name: str) -> np.ndarray[Any, Any] | None:
    """An argument as an array, if it holds only integers or floats."""
    if holds_gpu_values(value):
        return None
    try:
        array = unmasked(value, name)
    except ArgumentError:
        raise
    except (TypeError, ValueError):
        return None
    return array if array.dtype.kind in "iuf" else None


def _component(value: Any, name: str) -> Interpreted:
    if isinstance(value, str) and value in NAMED_COMPONENTS:
        return Interpreted(value, value)
    if isinstance(value, str) and (value.isidentifier() or not value):
        raise ArgumentError(
            f"{name} must be one of {tuple(NAMED_COMPONENTS)}, a function of the texel or a WGSL "
            f"expression in x, not {value!r}"
        )
    return expression(value, name)


def _aspect(value: Any, name: str) -> Interpreted:
    """wgpu's own spellings work too."""
    spelling = one_of("depth", "stencil", "depth-only", "stencil-only", "all")(value, name)
    return Interpreted(spelling, None if spelling == "all" else spelling.removesuffix("-only"))


def _region(value: Any, name: str) -> Region:
    region: Region = integers("x, y, width, height", -sys.maxsize)(value, name)
    if min(region[2:]) < 0:
        raise ArgumentError(f"the width and height of {name} must be at least 0, not {region[2:]}")
    return region


def _layer(value: Any, name: str) -> int | slice:
    if not isinstance(value, slice):
        return int(integer(0)(value, name))
    if value.step not in (None, 1):
        raise ArgumentError(f"a slice of layers must have the step 1, not {value.step}")
    ends = (
        None if end is None else integer(-sys.maxsize)(end, name)
        for end in (value.start, value.stop)
    )
    return slice(*ends)


def _count(value: Any, name: str) -> Any:
    if isinstance(value, Capturable):
        return Interpreted(value, value._captured())
    return integer(0)(value, name)


@reactive
class TextureProperties:
    """What to read of a texture."""

    source_component: str | Callable[[Any], Any] = prop(_component, "r")
    region: Region | None = prop(_region)
    mip_level: int = prop(integer(0), 0)
    layer: int | slice | None = source_prop(_layer)
    aspect: str | None = prop(_aspect)
    raw: bool = source_prop(boolean, False)


@reactive
class BufferProperties:
    """What to read of a buffer."""

    dtype: Any = source_prop(element_dtype, np.dtype(np.float32))
    source_offset: int = prop(integer(0), 0)
    count: Any = prop(_count)
    components: int = source_prop(integer(1, _MAX_COMPONENTS), 1)


@reactive
class BufferLaunch:
    """The shape of a launch over a buffer."""

    block_length: int | None = prop(integer(1, MAX_BLOCK))
    force_workgroup_length: int | None = prop(integer(1))
    force_max_workgroups: int | None = prop(integer(1))

    @property
    def _request(self) -> Request:
        block, threads = self.block_length, self.force_workgroup_length
        return Request(
            (threads, 1) if threads else None,
            (block, 1) if block else None,
            ("force_workgroup_length", "block_length"),
            max_workgroups=self.force_max_workgroups,
        )
