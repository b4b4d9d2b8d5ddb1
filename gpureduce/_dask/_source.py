"""Dask arrays with their masks, weights and keys, checked and cut into the same chunks."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import dask.array
import numpy as np

from gpureduce._axes import Axes, axis_numbers
from gpureduce._boxes import Box, Shape, run_shape
from gpureduce._dask._reader import Operand, Reader
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce.api._by import Keying
from gpureduce.api._matching import check_broadcasts, check_is_read, check_position, common_shape
from gpureduce.api._reduce_host import MERGE_WIDTH
from gpureduce.api._side_inputs import check_is_no_name
from gpureduce.inputs._foreign import dask_array_in
from gpureduce.inputs._host import HostArray, host_array, is_host_array
from gpureduce.inputs._side_inputs import check_dtype
from gpureduce.inputs._skip import skip_of
from gpureduce.inputs._sources import Zipped, members_of, position
from gpureduce.inputs._vectors import check_vector_length
from gpureduce.ops._expressions import UserExpression, expression_of

# The lengths of the chunks along each axis, as Dask gives them.
Chunks = tuple[tuple[Any, ...], ...]


class _Collector:
    """Numbers the arrays, and lines their named dimensions up with the first that has any."""

    def __init__(self) -> None:
        self.arrays: list[HostArray] = []
        self.labelled: HostArray | None = None

    def member(self, given: Any, is_vectors: bool) -> Any:
        if given is position:
            return given
        name = "a member of the zip" if self.arrays else "the source"
        operand, array = self.operand(given, name, is_vectors), self.arrays[-1]
        if array.labels and not self.labelled:
            self.labelled = attrs.evolve(array, labels=array.labels[: len(operand.shape)])
        return operand

    def operand(self, given: Any, name: str, is_vectors: bool = False) -> Operand:
        if not is_host_array(given):
            raise ArgumentTypeError(
                f"{name} must be a Dask array or a host array, not {type(given).__name__}"
            )
        array = host_array(given, name)
        check_dtype(name, array.dtype)
        if is_vectors:
            check_vector_length(array.shape[-1] if array.shape else 0, array.shape)
        if self.labelled:
            labels = self.labelled.labels + array.labels[-1:] * is_vectors
            array = array.aligned_with(attrs.evolve(self.labelled, labels=labels), name)
        self.arrays.append(array)
        rank = len(array.shape) - is_vectors
        return Operand(len(self.arrays) - 1, array.dtype, array.shape[:rank], array.shape[rank:])


@attrs.frozen(eq=False)
class ChunkedSource:
    # The arrays, by `Operand.number`.
    arrays: Mapping[int, HostArray]
    reader: Reader
    # How the common shape is cut.
    chunks: Chunks
    # The name of each axis, or None.
    names: tuple[Any, ...] = ()
    # How many chunks' results are merged at once. Nearly so many wait at each level of the tree.
    merge_width: int = MERGE_WIDTH

    @classmethod
    def of(cls, given: Any, instead: str, by: Any, **properties: Any) -> ChunkedSource:
        """`instead` names what to call for an array that is not Dask's, for the error message."""
        if all(dask_array_in(each) is None for each in members_of(given)):
            found = "a zip without one" if isinstance(given, Zipped) else type(given).__name__
            raise ArgumentTypeError(
                f"array must be a Dask array or a zip with one, not {found}; {instead} takes "
                "other arrays"
            )
        collector = _Collector()
        zipped = given if isinstance(given, Zipped) else Zipped((given,), (False,))
        members = tuple(map(collector.member, zipped.members, zipped.are_vectors))
        shape = common_shape([each.shape for each in members if each is not position])
        if position in members:
            check_position(shape)

        def beside(value: Any, name: str) -> Operand:
            operand = collector.operand(value, name)
            check_broadcasts(name, operand.shape, shape)
            return operand

        def meaning(name: str, value: Any) -> Any:
            if name == "skip":
                return skip_of(value, name)
            is_array = is_host_array(value) and not np.isscalar(value)
            if name == "transform" or (name == "where" and not is_array):
                # Python functions are captured here, since a worker cannot read their source.
                return expression_of(value, name)
            return beside(value, name)

        meanings = {name: meaning(name, v) for name, v in properties.items() if v is not None}
        keys: tuple[Any, ...] = ()
        if by is not None:
            check_is_no_name("by", by)
            keys = keying.keys if (keying := Keying.of(by, None, beside)) else (beside(by, "by"),)
        functions = [*meanings.values(), *Keying(keys).values]
        check_is_read(members, any(isinstance(each, UserExpression) for each in functions))
        labels = collector.labelled.labels if collector.labelled else ()
        names = (None,) * (len(shape) - len(labels)) + tuple(label.name for label in labels)
        arrays, reader = dict(enumerate(collector.arrays)), Reader(members, meanings, keys)
        return cls(arrays, reader, _common_chunks(arrays, reader.operands, shape), names)

    @property
    def shape(self) -> Shape:
        return tuple(map(sum, self.chunks))

    def axis_numbers(self, axis: Any) -> int | tuple[int, ...]:
        """`axis` may give an xarray's dimensions by name."""

        def number(each: Any) -> Any:
            if not isinstance(each, str):
                return each
            if each not in self.names:
                named = tuple(name for name in self.names if name is not None)
                raise ArgumentError(f"axis names {each!r}, but the array's dimensions are {named}")
            return self.names.index(each)

        is_several = isinstance(axis, tuple | list)
        return axis_numbers(list(map(number, axis)) if is_several else number(axis), "axis")

    def reading(self, reader: Reader) -> ChunkedSource:
        """This source with another reader, which reads some of the same operands."""
        return attrs.evolve(self, reader=reader)

    def alone(self, operand: Operand, *, heeds_masks: bool) -> ChunkedSource:
        """A source of one operand, in its own shape.

        With `heeds_masks`, it leaves out the elements that are masked in any member of the zip.
        """
        array, chunks = self.arrays[operand.number], self._chunks_of(operand.shape)
        arrays, properties = {operand.number: array}, {}
        members = (each for each in self.reader.members if each is not position)
        if masked := [m for m in members if heeds_masks and self.arrays[m.number].is_masked]:
            is_read = ~functools.reduce(operator.or_, map(self._mask_of, masked))
            # An element that is broadcast counts if any of its copies does.
            lengths = ((1,) * is_read.ndim + operand.shape)[len(operand.shape) :]
            is_read = is_read.any(tuple(k for k, n in enumerate(lengths) if n == 1), keepdims=True)
            is_read = is_read[(0,) * max(is_read.ndim - len(operand.shape), 0)]
            arrays[-1] = host_array(is_read)
            properties["mask"] = Operand(-1, arrays[-1].dtype, arrays[-1].shape)
        return ChunkedSource(arrays, Reader((operand,), properties), chunks)

    def _mask_of(self, member: Operand) -> Any:
        mask = self.cut[member.number].map_blocks(np.ma.getmaskarray, meta=np.empty(0, bool))
        return mask.any(-1) if member.row else mask

    # Cutting

    @property
    def largest_chunk(self) -> Shape:
        return tuple(map(max, self.chunks))

    def has_whole_lines(self, axes: Axes) -> bool:
        return all(len(own) == 1 for own in axes.reduced(self.chunks))

    def in_order(self, axes: Axes) -> ChunkedSource:
        """Rechunked, unless each chunk's part of a line follows the last in row-major order."""
        extents = axes.reduced(self.largest_chunk)
        consecutive = run_shape(axes.reduced(self.shape), math.prod(extents))
        if consecutive == extents or 0 in self.shape:
            return self
        reduced = [
            _split((n,), e) for n, e in zip(axes.reduced(self.shape), consecutive, strict=True)
        ]
        return attrs.evolve(self, chunks=axes.joined(axes.kept(self.chunks), reduced))

    def with_whole_lines(self, axes: Axes) -> ChunkedSource:
        """Rechunked, so that no line spans chunks, and no chunk is larger than before."""
        whole = [(length,) for length in axes.reduced(self.shape)]
        joined = attrs.evolve(self, chunks=axes.joined(axes.kept(self.chunks), whole))
        return joined.with_few_lines(
            axes, math.prod(self.largest_chunk) // max(axes.line_length, 1)
        )

    def with_few_lines(self, axes: Axes, most: int) -> ChunkedSource:
        """Rechunked, so that no chunk has a part in more than `most` lines."""
        extents = run_shape(axes.kept(self.largest_chunk), most)
        kept = list(map(_split, axes.kept(self.chunks), extents))
        return attrs.evolve(self, chunks=axes.joined(kept, axes.reduced(self.chunks)))

    def _chunks_of(self, shape: Shape) -> Chunks:
        along = zip(shape, self.chunks[len(self.chunks) - len(shape) :], strict=True)
        return tuple(own if sum(own) == length else (1,) for length, own in along)

    @functools.cached_property
    def cut(self) -> dict[int, Any]:
        """Each array as a Dask array in these chunks. An axis that broadcasts has one chunk."""
        return {
            each.number: _in_chunks(
                self.arrays[each.number], self._chunks_of(each.shape) + (each.row,) * len(each.row)
            )
            for each in self.reader.operands
        }

    def places(self) -> Iterator[tuple[tuple[int, ...], Box]]:
        """Each chunk's number along each axis, and the elements it covers, in row-major order."""
        cuts = [
            enumerate(itertools.starmap(slice, itertools.pairwise([0, *itertools.accumulate(own)])))
            for own in self.chunks
        ]
        for each in itertools.product(*cuts):
            yield tuple(number for number, _ in each), tuple(part for _, part in each)


def _common_chunks(
    arrays: Mapping[int, HostArray], operands: list[Operand], shape: Shape
) -> Chunks:
    """Along each axis, the chunks of the first Dask array that does not broadcast along it."""
    lazy = [
        data.chunks[: len(each.shape)]
        for each in operands
        if (data := dask_array_in(arrays[each.number].data)) is not None
    ]

    def along(axis: int) -> Any:
        own = (chunks[axis] for chunks in lazy if len(chunks) >= -axis)
        return next((each for each in own if sum(each) == shape[axis] != 1), (shape[axis],))

    return tuple(map(along, range(-len(shape), 0)))


def _split(lengths: tuple[int, ...], most: int) -> tuple[int, ...]:
    return tuple(min(n - start, most) for n in lengths for start in range(0, max(n, 1), most))


def _in_chunks(array: HostArray, chunks: Chunks) -> Any:
    if dask_array_in(array.data) is None:
        return dask.array.from_array(array.data, chunks, name=False)  # type: ignore[no-untyped-call]
    if array.data.chunks == chunks:
        return array.data
    # Dask leaves an array with no elements as it is cut.
    if not array.size:
        return dask.array.empty(array.shape, dtype=array.dtype, chunks=chunks)
    return array.data.rechunk(chunks)
