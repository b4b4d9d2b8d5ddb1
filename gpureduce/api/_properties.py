"""The sets of properties that some classes have and others lack. `Work` documents them all.

A class lists the sets that it takes among its bases, so that its signature has exactly those.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gpureduce._axes import axis_numbers
from gpureduce._checks import boolean, integer, integers, one_of
from gpureduce._errors import ArgumentError
from gpureduce._reactive import Interpreted
from gpureduce.algorithms._fold import Request
from gpureduce.api._by import check_groups
from gpureduce.api._declaring import described_prop, prop, with_properties
from gpureduce.api._side_inputs import check_function, check_side_input
from gpureduce.api._types import AspectName, Component, KeySource, Out, Source
from gpureduce.groups._lowering import check_segments, check_tile_size
from gpureduce.groups._overlapping import check_regions, check_window
from gpureduce.inputs._texture import NAMED_COMPONENTS
from gpureduce.inputs._texture_parts import Region
from gpureduce.ir._param import Capturable
from gpureduce.ops._elements import element_dtype
from gpureduce.outputs._texture import check_out
from gpureduce.runtime._on_gpu import OnGpu

# Lavapipe 22 silently stops a thread's loops after 65,535 iterations in all.
MAX_BLOCK = 16384
_MAX_COMPONENTS = 65535


def _component(value: Any, name: str) -> Interpreted:
    if isinstance(value, str) and value in NAMED_COMPONENTS:
        return Interpreted(value, value)
    if isinstance(value, str) and (value.isidentifier() or not value):
        raise ArgumentError(
            f"{name} must be one of {tuple(NAMED_COMPONENTS)}, a function of the texel or a WGSL "
            f"expression in x, not {value!r}"
        )
    return check_function(value, name)


def _aspect(value: Any, name: str) -> Interpreted:
    spelling = one_of(*get_args(AspectName))(value, name)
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


@with_properties
class Weighted:
    weights: Source | None = prop(check_side_input, default=None, takes_work=True)


@with_properties
class WithOut:
    out: Out | None = prop(check_out, default=None)


@with_properties
class Grouped:
    """The groupings of every class that has any."""

    axis: int | Sequence[int] | None = prop(axis_numbers, default=None)
    by: KeySource | Sequence[KeySource] | None = prop(
        check_side_input, default=None, takes_work=True
    )
    groups: int | Sequence[int | None] | None = prop(check_groups, default=None)
    segments: int | ArrayLike | None = prop(check_segments, default=None)


@with_properties
class GroupedInBoxes(Grouped):
    """The groupings of the classes that give a result of a fixed size for each group."""

    keepdims: bool = prop(boolean, default=False)
    tile_size: Sequence[int] | None = prop(check_tile_size, default=None)
    regions: ArrayLike | None = prop(check_regions, default=None)


@with_properties
class GroupedInWindows(GroupedInBoxes):
    """All the groupings."""

    window: int | Sequence[int] | None = prop(check_window, default=None)
    trailing: bool = prop(boolean, default=False)


@with_properties
class ReadsTextures:
    source_component: Component = prop(_component, default="r")
    region: Sequence[int] | None = prop(_region, default=None)
    mip_level: int = prop(integer(0), default=0)
    layer: int | slice | None = described_prop(_layer, default=None)
    aspect: AspectName | None = prop(_aspect, default=None)
    raw: bool = described_prop(boolean, default=False)


@with_properties
class ReadsBuffers:
    dtype: DTypeLike = described_prop(element_dtype, default=np.dtype(np.float32))
    source_offset: int = prop(integer(0), default=0)
    count: int | OnGpu | None = prop(_count, default=None)
    components: int = described_prop(integer(1, _MAX_COMPONENTS), default=1)


@with_properties
class BufferLaunch:
    """Overrides the launch shape that the policy chooses for a buffer."""

    block_length: int | None = prop(integer(1, MAX_BLOCK), default=None)
    force_workgroup_length: int | None = prop(integer(1), default=None)
    force_max_workgroups: int | None = prop(integer(1), default=None)

    @property
    def _request(self) -> Request:
        block, threads = self.block_length, self.force_workgroup_length
        return Request(
            (threads, 1) if threads else None,
            (block, 1) if block else None,
            ("force_workgroup_length", "block_length"),
            max_workgroups=self.force_max_workgroups,
        )
