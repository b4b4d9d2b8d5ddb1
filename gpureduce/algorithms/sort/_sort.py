"""`Sort`, and the first k of a sort."""

from __future__ import annotations

import math
from collections.abc import Iterable

import attrs

from gpureduce._errors import ArgumentError
from gpureduce._typing import DType
from gpureduce.algorithms._columns import write_column
from gpureduce.algorithms._radix_keys import encoding_of
from gpureduce.algorithms._tiling import count_of
from gpureduce.algorithms.select._layouts import chosen_layout
from gpureduce.algorithms.select._select import compact
from gpureduce.algorithms.sort._groups import sort_by_key, sorted_groups
from gpureduce.algorithms.sort._radix import check_sortable, radix_sort
from gpureduce.algorithms.sort._sorted import SortedGroups, SortOptions
from gpureduce.gpu._code import flags
from gpureduce.groups._kinds import Along, Groups
from gpureduce.inputs._selection import SelectedInput
from gpureduce.ops._elements import value_code, widened
from gpureduce.runtime._length import Length
from gpureduce.runtime._recording import Recording, Result
from gpureduce.runtime._view import View


def check_one_number(input: SelectedInput, name: str) -> None:
    if input.numbers > 1:
        raise ArgumentError(
            f"{name} orders one number for each element, not {input.numbers}; choose a channel or "
            "a component, or make one number of them with transform"
        )


def sort_all(
    recording: Recording, input: SelectedInput, options: SortOptions
) -> tuple[list[View], Length]:
    """The selected values in order, with their flat indices if asked for, and their number."""
    check_sortable(recording.device, count_of(input), widened(input.signature.element).itemsize)
    length, indices = Length(count_of(input)), None
    if input.is_filtered:
        selected = compact(recording, input, "values")
        values, length = selected.view.reshaped((-1,)), selected.length
        indices = compact(recording, input, "indices").view if options.indices else None
        recording.rereads |= options.indices
    else:
        values = write_column(recording, input, "values")
    payloads, encoding = [indices] * options.indices, encoding_of(input.signature)
    columns = radix_sort(
        recording, values, encoding, length, payloads, descending=options.descending
    )
    return columns, length


def take_first(
    recording: Recording,
    pieces: Iterable[SortedGroups],
    value: DType,
    k: int,
    inner: int,
    result: Result,
) -> None:
    """Fills `result` with the first k values of each group, their indices, or both.

    `inner` is the product of the result's axes that come after the axis of length k.
    """
    dtype = result.layout.dtype
    index_byte = dtype.fields["indices"][1] if dtype.fields else 0
    job = {"k": k, "inner": inner, "item_words": dtype.itemsize // 4, "index_word": index_byte // 4}
    for piece in pieces:
        code = piece.code | value_code(value, recording.device)
        code |= flags(VALUES=piece.values, INDICES=piece.indices)
        resources = {**piece.resources, "take_job": job, "taken": result.buffer}
        recording.for_each(piece.count * k, "sort/take.wesl", code, resources)


def sort(
    recording: Recording,
    input: SelectedInput,
    groups: Groups | None,
    descending: bool,
    indices: bool,
) -> Result:
    """With no `groups` the result is flat. Along an axis, it keeps the input's shape."""
    check_one_number(input, "Sort")
    options = SortOptions(values=not indices, indices=indices, descending=descending)
    layout = chosen_layout(input.signature.element, indices, (count_of(input),))
    if groups is None:
        columns, length = sort_all(recording, input, options)
        result = Result(columns[-1].buffer, layout)
        recording.fill(result.tail(), length)
        return result
    remedy = "sort a part of the source"
    if isinstance(groups, Along):
        layout = attrs.evolve(layout, shape=input.shape, is_counted=False)
        return _sort_along(recording, input, groups, options, recording.output(layout, remedy))
    layout = attrs.evolve(layout, offsets=groups.count + 1)
    result = recording.output(layout, f"{remedy}, or ask for fewer groups")
    ordered = sort_by_key(recording, input, groups, options)
    items = ordered.indices if indices else ordered.values
    assert items is not None
    recording.copy(items, result.view)
    recording.copy(ordered.bounds, result.tail())
    return result


def _sort_along(
    recording: Recording, input: SelectedInput, groups: Along, options: SortOptions, result: Result
) -> Result:
    length, value = groups.axes.line_length, widened(input.signature.element)
    inner = math.prod(input.shape[groups.axes.is_reduced.index(True) + 1 :])
    steps = {1: (length, 1), groups.count: (1, inner)}.get(inner)
    for piece in sorted_groups(recording, input, groups, options) if groups.count * length else ():
        items, is_all = piece.indices or piece.values, piece.count == groups.count
        if items and is_all and not input.is_filtered and (piece.steps or (length, 1)) == steps:
            return Result(items.buffer, result.layout)  # It is laid out as the result already.
        take_first(recording, [piece], value, length, inner, result)
    return result
