"""A Dask array with its mask, weights and labels, checked and cut into the same chunks."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import dask.array
import numpy as np

from gpureduce._axes import Axes
from gpureduce._boxes import Box, box_shape, run_shape
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce.api._properties import check_skip
from gpureduce.inputs._foreign import dask_array_in
from gpureduce.inputs._host import (
    HostArray,
    check_chunk,
    host_array,
    is_host_array,
    native_dtype,
)
from gpureduce.inputs._side_inputs import check_dtype
from gpureduce.ops._elements import DType
from gpureduce.ops._expressions import expression_of


class Place(NamedTuple):
    """A chunk's number along each axis, and the elements that it covers."""

    numbers: tuple[int, ...]
    box: Box


@attrs.frozen
class Reader:
    """What a worker needs to turn chunks into a reducer's arguments."""

    # The type of the source, then of each side input, by the name of its property.
    dtypes: dict[str, DType]
    choices: dict[str, Any]

    def arguments(self, box: Box, chunks: Sequence[Any]) -> dict[str, Any]:
        arrays = dict(zip(self.dtypes, map(np.asanyarray, chunks), strict=True))
        for name, chunk in arrays.items():
            check_chunk(chunk, box_shape(box), self.dtypes[name])
        return self.choices | arrays

    def empty_arguments(self) -> dict[str, Any]:
        """With no elements and no labels, for a reducer that only merges or decodes."""
        arrays = {name: np.empty(0, dtype) for name, dtype in self.dtypes.items() if name != "by"}
        return self.choices | arrays


@attrs.frozen(eq=False)
class Source:
    # The source, then each side input, by the name of its property.
    arrays: dict[str, Any]
    choices: dict[str, Any]

    @classmethod
    def of(
        cls, given: Any, instead: str, skip: Any, where: Any, transform: Any, **side_inputs: Any
    ) -> Source:
        """`instead` names what to call for an array that is not Dask's, for the error message."""
        if dask_array_in(given) is None:
            raise ArgumentTypeError(
                f"array must be a Dask array, not {type(given).__name__}; {instead} takes other "
                "arrays"
            )
        source = host_array(given)
        if is_host_array(where) and not np.isscalar(where):
            side_inputs["where"], where = where, None
        arrays = {
            name: _side_input(name, each, source)
            for name, each in side_inputs.items()
            if each is not None
        }
        # Python functions are captured here, since a worker cannot read their source.
        choices = {
            "skip": None if skip is None else check_skip(skip, "skip").meaning,
            "where": None if where is None else expression_of(where, "where"),
            "transform": None if transform is None else expression_of(transform, "transform"),
        }
        return cls({"source": source.data, **arrays}, choices)

    @property
    def array(self) -> Any:
        return self.arrays["source"]

    @property
    def reader(self) -> Reader:
        dtypes = {name: native_dtype(array.dtype) for name, array in self.arrays.items()}
        return Reader(dtypes, self.choices)

    def without(self, name: str) -> Source:
        return attrs.evolve(self, arrays={k: v for k, v in self.arrays.items() if k != name})

    def in_order(self, axes: Axes) -> Source:
        """Rechunked, unless each chunk's part of a line follows the last in row-major order."""
        array = self.array
        shape, extents = axes.reduced(array.shape), axes.reduced(tuple(map(max, array.chunks)))
        consecutive = run_shape(shape, math.prod(extents))
        if consecutive == extents or not array.size:
            return self
        chunks = dict(zip(axes.reduced(range(array.ndim)), consecutive, strict=True))
        return attrs.evolve(self, arrays={k: v.rechunk(chunks) for k, v in self.arrays.items()})

    def places(self) -> list[Place]:
        """In row-major order."""
        cuts = [
            enumerate(itertools.starmap(slice, itertools.pairwise([0, *itertools.accumulate(own)])))
            for own in self.array.chunks
        ]
        return [
            Place(tuple(number for number, _ in each), tuple(part for _, part in each))
            for each in itertools.product(*cuts)
        ]


def _side_input(name: str, given: Any, source: HostArray) -> Any:
    if not is_host_array(given):
        raise ArgumentTypeError(
            f"{name} must be a Dask array or a host array, not {type(given).__name__}"
        )
    array, chunks = host_array(given).aligned_with(source, name), source.data.chunks
    if array.shape != source.shape:
        raise ArgumentError(
            f"{name} must have the source's shape, {source.shape}, not {array.shape}"
        )
    check_dtype(name, array.dtype)
    if dask_array_in(array.data) is None:
        return dask.array.from_array(array.data, chunks, name=False)  # type: ignore[no-untyped-call]
    # Dask leaves an array with no elements as it is cut.
    if not array.size:
        return dask.array.empty(array.shape, dtype=array.dtype, chunks=chunks)
    return array.data.rechunk(chunks)
