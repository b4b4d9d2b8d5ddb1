"""`Select` with groups: the selected elements, group after group, and where each group starts."""

from __future__ import annotations

import attrs

from gpureduce.algorithms._ranges_to_keys import with_keys
from gpureduce.algorithms.select._select import compact
from gpureduce.algorithms.sort._radix import group_encoding, group_offsets, radix_sort
from gpureduce.groups._kinds import Along, Groups, InSegments
from gpureduce.inputs._selection import SelectedInput
from gpureduce.runtime._recording import Recording, Result


def select_in_groups(
    recording: Recording, input: SelectedInput, groups: Groups, indices: bool
) -> Result:
    keyed = with_keys(recording, input, groups, has_index=indices)
    selected = compact(recording, keyed, "indices" if indices else "values", groups.count)
    keys = compact(recording, keyed, "keys", groups.count).view
    items, length = selected.view, selected.length
    recording.rereads = True
    if not _follow_each_other(groups):
        keys, items = radix_sort(recording, keys, group_encoding(groups.count), length, [items])
    layout = attrs.evolve(selected.layout, offsets=groups.count + 1)
    result = recording.output(layout, "select from a part of the source")
    recording.copy(items, result.view, length)
    recording.copy(group_offsets(recording, keys, length, groups.count), result.tail())
    return result


def _follow_each_other(groups: Groups) -> bool:
    """Whether the groups follow each other in the source already, so that no sort is needed."""
    if isinstance(groups, Along):
        return groups.are_rows
    return isinstance(groups, InSegments) and groups.axis in (None, len(groups.shape) - 1)
