"""Gives each element of a range the range's number as a key, for algorithms that go by key.

The shader computes the key from the element's position, so nothing is written out.
"""

from __future__ import annotations

import math

import numpy as np

from gpureduce import ops
from gpureduce._axes import Axes
from gpureduce._boxes import INDEX_RANGE, row_major_steps
from gpureduce._errors import ArgumentError
from gpureduce.algorithms._offsets import write_offsets
from gpureduce.algorithms.regions._numbers import RegionNumber
from gpureduce.algorithms.scan._scan import running_total
from gpureduce.groups._kinds import Along, Groups, InBoxes, InSegments
from gpureduce.groups._lowering import check_group_count, index_along, line_number
from gpureduce.groups._overlapping import InRegions
from gpureduce.inputs._computed import PositionInput
from gpureduce.inputs._selection import SelectedInput
from gpureduce.inputs._side_inputs import FOR_SPARSE_LABELS, SideInput
from gpureduce.runtime._proxies import ConstantBuffer
from gpureduce.runtime._recording import Recording, check_bindable

FEWER_GROUPS = f"ask for fewer groups or segments; {FOR_SPARSE_LABELS}"


def with_keys(
    recording: Recording, input: SelectedInput, groups: Groups, *, has_index: bool = False
) -> SelectedInput:
    """The input, labelled with the flat number of each element's group.

    With `has_index`, an element's index counts along the reduced axes, not through the whole
    source.
    """
    shape, axes = input.shape, None
    check_group_count(groups.shape)
    if isinstance(groups, Along):
        if groups.is_whole:
            return input
        axes = groups.axes
        label = SideInput("label", (line_number(axes),), "{0}")
    elif isinstance(groups, InBoxes):
        steps = enumerate(zip(groups.size, row_major_steps(groups.grid), strict=True))
        terms = tuple(
            PositionInput.along(shape, k).divided(size, step) for k, (size, step) in steps
        )
        label = SideInput("label", terms, " + ".join(f"{{{k}}}" for k in range(len(terms))))
    elif isinstance(groups, InSegments):
        label = _segment_numbers(recording, input, groups)
        axes = None if groups.axis is None else Axes.of(shape, groups.axis)
    elif isinstance(groups, InRegions):
        # Regions overlap, so this label has a value only in a kernel that reads region by region.
        label = SideInput("label", (RegionNumber.of(shape, groups),), "{0}")
    else:
        return input
    return input.beside(label, *([index_along(axes)] if axes and has_index else []))


def _segment_numbers(recording: Recording, input: SelectedInput, groups: InSegments) -> SideInput:
    shape, axis = input.shape, groups.axis or 0
    if shape[axis] >= INDEX_RANGE:
        raise ArgumentError("here segments can cut an axis of fewer than 2³² elements")
    check_bindable(recording.device, 4 * groups.segments + 4, "the offsets", FEWER_GROUPS)
    if isinstance(groups.offsets, np.ndarray):
        offsets = ConstantBuffer(groups.offsets.astype(np.uint32).tobytes())
    else:
        view = write_offsets(recording, groups, shape[axis])
        # An element has one key, so offsets that fall are raised to the greatest before them.
        may_fall = isinstance(groups.offsets, SideInput)
        offsets = (
            running_total(recording, view, ops.max, exclusive=False) if may_fall else view
        ).buffer
    inner = 1 if groups.axis is None else math.prod(shape[axis + 1 :])
    segment = PositionInput.along(shape, axis).searched(offsets, groups.segments, inner)
    if groups.axis is None:
        return SideInput("label", (segment,), "{0}")
    steps = [step * (k != axis) for k, step in enumerate(row_major_steps(groups.shape))]
    others = PositionInput.of(shape, tuple(steps))
    return SideInput("label", (segment, others), "select({0} + {1}, ~0u, {0} == ~0u)")
