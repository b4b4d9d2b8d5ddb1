"""A source with its `axis` and its keys, and the chunks that its results then have."""

from __future__ import annotations

import math
from typing import Any

import attrs

from gpureduce._axes import Axes
from gpureduce._boxes import Box, Shape, box_shape
from gpureduce._checks import boolean
from gpureduce._dask._reader import Operand, Survey
from gpureduce._dask._source import ChunkedSource, Chunks
from gpureduce._dask._types import values_of
from gpureduce._errors import ArgumentError
from gpureduce.algorithms.histogram._records import bin_count
from gpureduce.api._by import check_groups
from gpureduce.api._keying import key_lengths
from gpureduce.api._types import Among, Bins
from gpureduce.groups._lowering import check_group_count, check_labelled
from gpureduce.inputs import _host
from gpureduce.inputs._foreign import dask_array_in
from gpureduce.inputs._side_inputs import count_groups


@attrs.frozen
class ChunkGrouping:
    axes: Axes
    keepdims: bool = False
    # The number of groups along each axis of the keys. None where only a pass over labels can tell.
    groups: tuple[int | None, ...] = ()

    @classmethod
    def of(cls, source: ChunkedSource, axis: Any, keepdims: Any, groups: Any) -> ChunkGrouping:
        keys, keepdims = source.reader.keys, boolean(keepdims, "keepdims")
        axes = Axes.of(source.shape, None if axis is None else source.axis_numbers(axis))
        check_labelled(groups, bool(keys))
        if not keys:
            return cls(axes, keepdims)
        if keepdims:
            raise ArgumentError("keepdims is for axis alone, and has no meaning for by")
        given = None if groups is None else check_groups(groups, "groups")
        lengths = key_lengths(keys, [_own_shape(source, key) for key in keys], given)
        for number, length in enumerate(lengths):
            labels = source.arrays[keys[number].number] if length is None else None
            if labels and dask_array_in(labels.data) is None:
                lengths[number] = count_groups(labels.chunks())
        check_group_count(tuple(1 if n is None else n for n in lengths))
        return cls(axes, False, tuple(lengths))

    @property
    def properties(self) -> dict[str, Any]:
        """The `axis` and `keepdims` for the work that reads one chunk."""
        is_whole = all(self.axes.is_reduced)
        axis = None if is_whole else self.axes.reduced(range(len(self.axes.shape)))
        return {"axis": axis, "keepdims": self.keepdims}

    @property
    def fewest_groups(self) -> int:
        return math.prod(n or 1 for n in self.groups)

    def fitted(self, source: ChunkedSource, result_bytes: int) -> ChunkedSource:
        """The source in chunks whose results take little memory. `result_bytes` is per group."""
        line_bytes = result_bytes * self.fewest_groups
        source = source.with_few_lines(self.axes, _host.CHUNK_BYTES // line_bytes)
        chunk_bytes = line_bytes * max(math.prod(self.axes.kept(source.largest_chunk)), 1)
        width = min(max(_host.CHUNK_BYTES // chunk_bytes, 2), source.merge_width)
        return attrs.evolve(source, merge_width=width)

    def result_chunks(self, source: ChunkedSource) -> Chunks:
        pairs = zip(source.chunks, self.axes.is_reduced, strict=True)
        kept = ((1,) if gone else own for own, gone in pairs if self.keepdims or not gone)
        return (*kept, *((math.nan if n is None else n,) for n in self.groups))

    def result_shape(self, box: Box, survey: Survey) -> Shape:
        """The shape of the results that the chunk in `box` contributes to."""
        own = attrs.evolve(self.axes, shape=box_shape(box))
        return (*own.result_shape(self.keepdims), *survey.groups)


def _own_shape(source: ChunkedSource, key: Any) -> tuple[int | None, ...]:
    if isinstance(key, Bins):
        return (bin_count(key.bins),)
    if isinstance(key, Among):
        return (len(key.wanted),)
    return (None,) * (1 if isinstance(key, Operand) else math.prod(values_of(source, key)[1]))
