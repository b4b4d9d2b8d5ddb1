"""Sorts the elements of each group, for `Sort`, `TopK` and `Quantiles`."""

from __future__ import annotations

from collections.abc import Iterator

from gpureduce.algorithms._columns import write_column
from gpureduce.algorithms._radix_keys import encoding_of
from gpureduce.algorithms._ranges_to_keys import with_keys
from gpureduce.algorithms._tiling import count_of
from gpureduce.algorithms.sort._lines import longest_line, sort_lines
from gpureduce.algorithms.sort._radix import (
    check_sortable,
    group_encoding,
    group_offsets,
    radix_sort,
)
from gpureduce.algorithms.sort._sorted import SortedGroups, SortOptions
from gpureduce.groups._kinds import Along, Groups
from gpureduce.inputs._selection import SelectedInput
from gpureduce.ops._elements import widened
from gpureduce.runtime._length import Length
from gpureduce.runtime._recording import Recording
from gpureduce.runtime._view import View


def has_short_lines(input: SelectedInput, groups: Groups, options: SortOptions) -> bool:
    if not isinstance(groups, Along) or groups.is_whole or options.weights:
        return False
    return 0 < groups.axes.line_length <= longest_line(input.device, input, options)


def sorted_groups(
    recording: Recording, input: SelectedInput, groups: Groups, options: SortOptions
) -> Iterator[SortedGroups]:
    """All the groups, sorted, in one piece or several. Use each piece before taking the next."""
    if isinstance(groups, Along) and has_short_lines(input, groups, options):
        yield from sort_lines(recording, input, groups, options)
    elif groups.count:
        yield sort_by_key(recording, input, groups, options)


def sort_by_key(
    recording: Recording, input: SelectedInput, groups: Groups, options: SortOptions
) -> SortedGroups:
    """Sorts all elements by value, and then by group. The second sort is stable."""
    length, count = Length(count_of(input) * input.numbers), groups.count * input.numbers
    item_bytes = 8 if options.weights else widened(input.signature.element).itemsize
    check_sortable(recording.device, max(length.most, count), item_bytes)
    keyed = with_keys(recording, input, groups, has_index=options.indices)
    values = write_column(recording, keyed, "values")
    keys = write_column(recording, keyed, "keys", groups.count)
    extra: list[View | None] = []
    if options.weights:
        extra = [write_column(recording, keyed, "nonnegative weights")]
    elif options.indices:
        # For None, the sort makes the flat indices itself.
        extra = [write_column(recording, keyed, "indices") if keyed.has("index") else None]
    encoding = encoding_of(input.signature)
    values, *others, keys = radix_sort(
        recording, values, encoding, length, [*extra, keys], descending=options.descending
    )
    carried = [*others, values] if options.values else others
    keys, *carried = radix_sort(recording, keys, group_encoding(count), length, carried)
    return SortedGroups(
        0,
        count,
        group_offsets(recording, keys, length, count),
        carried[-1] if options.values else None,
        carried[0] if options.indices else None,
        carried[0] if options.weights else None,
        keys,
    )
