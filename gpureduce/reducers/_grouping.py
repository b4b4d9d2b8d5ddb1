"""From the properties that group a reducer's elements to the value that algorithms take."""

from __future__ import annotations

from typing import Any

import numpy as np
import wgpu

from gpureduce._checks import integer
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import Interpreted
from gpureduce.algorithms._grouping import Along, ByLabel, Grouping, InSegments
from gpureduce.inputs._array import ArrayInput
from gpureduce.inputs._companions import (
    MOST_GROUPS,
    HostCopy,
    check_integers,
    companion,
    count_groups,
)
from gpureduce.inputs._host import host_array
from gpureduce.inputs._kinds import HOST_ARRAYS, kind_of
from gpureduce.inputs._selection import Selection
from gpureduce.ir._param import Capturable
from gpureduce.reducers._sourced import Sourced
from gpureduce.runtime._array import Array
from gpureduce.runtime._on_gpu import holds_gpu_values
from gpureduce.runtime._view import check_numbers

GROUPINGS = ("axis", "tile_size", "by", "segments")


def check_segments(value: Any, name: str) -> Any:
    if isinstance(value, Capturable):
        return Interpreted(value, value._captured())
    if isinstance(value, wgpu.GPUObjectBase) or holds_gpu_values(value) or np.ndim(value) > 1:
        raise ArgumentTypeError(
            f"{name} must be a number of equal runs, or offsets in a host array or a gr.Array of "
            "one axis"
        )
    if np.ndim(value) == 0:
        return integer(1, MOST_GROUPS)(value, name)
    offsets = np.array(value)
    if not offsets.size:
        raise ArgumentError(f"{name} needs at least one offset; n + 1 offsets make n segments")
    check_integers(name, offsets.dtype)
    if (falls := np.flatnonzero(offsets[1:] < offsets[:-1])).size:
        at = falls[0]
        raise ArgumentError(
            f"the offsets in {name} must not descend, but {offsets[at]} at {at} is followed by "
            f"{offsets[at + 1]}"
        )
    return offsets


def check_labelled(groups: int | None, has_labels: bool) -> None:
    if groups is not None and not has_labels:
        raise ArgumentError(
            "groups counts the labels of by, which is not set; set both, or neither"
        )


def grouping_of(work: Sourced, input: Selection, offered: tuple[str, ...]) -> Grouping:
    """`tile_size` gives None, since the one class that has it makes its own grouping."""
    chosen = _chosen_grouping(work)
    axis, keepdims, groups = map(work._meaning, ("axis", "keepdims", "groups"))
    check_labelled(groups, chosen == "by")
    if keepdims and (chosen not in (None, "axis") or "axis" not in offered):
        what = chosen or type(work).__name__
        raise ArgumentError(f"keepdims is for axis, and has no meaning for {what}; leave it out")
    if chosen == "by":
        return ByLabel(_group_count(work) if groups is None else groups)
    if chosen == "segments":
        return InSegments(_offsets(work, input))
    if chosen == "axis" or keepdims:
        return Along(axis, keepdims)
    return None


def _chosen_grouping(work: Sourced) -> str | None:
    chosen = [
        name
        for name in GROUPINGS
        if name in work._cells and work._is_set(name) and work._meaning(name) is not None
    ]
    if len(chosen) > 1:
        raise ArgumentError(
            f"a reducer has one grouping at a time, not {' and '.join(chosen)}; set one to None"
        )
    return chosen[0] if chosen else None


def _group_count(work: Sourced) -> int:
    labels = work._meaning("by")
    labels = labels.values if isinstance(labels, HostCopy) else work._resolved(labels).source
    if kind_of(labels) is not HOST_ARRAYS:
        raise ArgumentError("labels on the GPU need groups=, the number of results")
    return count_groups(host_array(labels).chunks())


def _offsets(work: Sourced, input: Selection) -> Any:
    if input.form.is_image or not input.shape:
        raise ArgumentError(
            "segments cuts the first axis of a buffer or an array; for a texture, use by, "
            "axis or tile_size"
        )
    given, length = work._meaning("segments"), input.shape[0]
    if isinstance(given, int):
        whole, rest = divmod(length, given)
        numbers = np.arange(given + 1, dtype=np.int64)
        return numbers * whole + numbers * rest // given
    if isinstance(given, Array):
        view = given._view()
        check_numbers(view)
        if len(view.shape) != 1 or not view.size:
            raise ArgumentError(f"segments needs one axis of offsets, not the shape {view.shape}")
        return companion("segments", ArrayInput.of(view, work.device))
    if given[0] < 0 or given[-1] > length:
        raise ArgumentError(
            f"the offsets in segments run from {given[0]} to {given[-1]}, outside the source's "
            f"{length} rows"
        )
    return given.astype(np.int64)
