"""Reductions of Dask arrays. Each worker uses its own device, and the client needs none.

A source is a Dask array, an xarray that wraps one, or `gr.vectors` or a `gr.zip` of such. A result
is a lazy Dask array, or a named tuple of them.
"""

from __future__ import annotations

import functools
import math
import typing
from collections.abc import Sequence
from typing import Any, Literal, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from gpureduce._advice import advising
from gpureduce._checks import boolean, one_of
from gpureduce._errors import ArgumentError
from gpureduce._extras import require_extra
from gpureduce._typing import R
from gpureduce.algorithms.histogram._histogram import histogram_layout
from gpureduce.algorithms.quantiles._ranks import METHODS
from gpureduce.api._bins import check_bins, check_range
from gpureduce.api._quantiles import check_fractions
from gpureduce.api._types import Function, HostSource, KeySource, Method, Range, Skip
from gpureduce.inputs._sources import Zipped
from gpureduce.ops._binop import BinOp, check_operator
from gpureduce.ops._elements import widened
from gpureduce.results import Counts, CountsAndSums, Numbers
from gpureduce.runtime._results import Layout, layout_of

require_extra("dask", "gpureduce.dask", "dask")

from gpureduce._dask._graph import Graph  # noqa: E402
from gpureduce._dask._grouping import ChunkGrouping  # noqa: E402
from gpureduce._dask._histogram import add_histogram  # noqa: E402
from gpureduce._dask._lazy import Lazy, lazy  # noqa: E402
from gpureduce._dask._params import params_in  # noqa: E402
from gpureduce._dask._quantiles import QuantileJob, add_quantiles  # noqa: E402
from gpureduce._dask._reduce import add_reduction, arranged_for  # noqa: E402
from gpureduce._dask._source import ChunkedSource  # noqa: E402
from gpureduce._dask._survey import add_survey  # noqa: E402
from gpureduce._dask._types import Values, instance_of, values_of  # noqa: E402

__all__ = ["histogram", "quantiles", "reduce"]

_MOST_CHANNELS = 4
# By their numbers, or by the names of an xarray's dimensions.
_Axis = int | str | Sequence[int | str] | None
_Groups = int | Sequence[int | None] | None


@functools.partial(advising, subject="gpureduce.dask.reduce")
def reduce(
    array: HostSource | Zipped,
    op: BinOp[R],
    axis: _Axis = None,
    *,
    keepdims: bool = False,
    skip: Skip | None = None,
    where: Function | HostSource | None = None,
    transform: Function | None = None,
    mask: HostSource | None = None,
    weights: HostSource | None = None,
    by: KeySource | Sequence[KeySource] | None = None,
    groups: _Groups = None,
) -> Lazy[R]:
    """Reduces a Dask array with an operator, in one pass over its chunks.

    Args:
        array: A Dask array, an xarray that wraps one, or `gr.vectors` or a `gr.zip` of such.
        op: The operator: one of `ops`, or a `BinOp` of your own.
        axis: The axes to reduce, by their numbers or by the names of an xarray's dimensions.
        keepdims: Keeps the reduced axes, with the length 1.
        skip: Leaves out `"nan"` or `"nonfinite"` elements, or those equal to a number.
        where: Selects the elements for which a function, or an array of bools, is true.
        transform: A function that gives the value to use in place of each element.
        mask: A Dask or host array, which selects the elements where it is not zero.
        weights: A Dask or host array, with a weight for each element.
        by: Groups the elements by labels, a function, `gr.bins`, `gr.among` or a tuple of these.
        groups: The number of groups of `by`, or their shape. Without it, labels in a Dask array
            take a pass of their own to count.

    Returns:
        A lazy result, whose `compute()` gives what `gr.reduce` would for the whole array.

    Examples:
        >>> import dask.array as da
        >>> import gpureduce.dask as gd
        >>> values = da.from_array(np.float32([3, 1, 4, 1, 5]), chunks=2)
        >>> print(gd.reduce(values, ops.sum).compute())
        14.0
    """
    choices = {"skip": skip, "where": where, "transform": transform, "mask": mask}
    source = ChunkedSource.of(array, "gr.reduce", by, weights=weights, **choices)
    params = params_in(source.reader, check_operator(op))
    grouping, values = ChunkGrouping.of(source, axis, keepdims, groups), _values(source)
    instance = instance_of(op, values.dtype, source.reader)
    state_bytes = instance.accumulator.size * math.prod(values.channel_shape)
    source = arranged_for(op, grouping.fitted(source, state_bytes), grouping)

    def build(graph: Graph) -> Any:
        return add_reduction(graph, source, grouping, op, add_survey(graph, source, grouping))

    example = _example(layout_of(instance.host_result or instance.result), values)
    return lazy(build, grouping.result_chunks(source), example, params)


class _HistogramKeywords(TypedDict, total=False):
    axis: _Axis
    keepdims: bool
    skip: Skip | None
    where: Function | HostSource | None
    transform: Function | None
    mask: HostSource | None
    weights: HostSource | None
    by: KeySource | Sequence[KeySource] | None
    groups: _Groups


# The type of the result depends on `sums`.
@overload
def histogram(
    array: HostSource | Zipped,
    bins: int | ArrayLike = 256,
    range: Range | None = None,
    *,
    sums: Literal[False] = False,
    **keywords: Unpack[_HistogramKeywords],
) -> Lazy[Counts]: ...
@overload
def histogram(
    array: HostSource | Zipped,
    bins: int | ArrayLike = 256,
    range: Range | None = None,
    *,
    sums: Literal[True],
    **keywords: Unpack[_HistogramKeywords],
) -> Lazy[CountsAndSums]: ...
@overload
def histogram(
    array: HostSource | Zipped,
    bins: int | ArrayLike = 256,
    range: Range | None = None,
    *,
    sums: bool,
    **keywords: Unpack[_HistogramKeywords],
) -> Lazy[Counts | CountsAndSums]: ...
@functools.partial(advising, subject="gpureduce.dask.histogram")
def histogram(
    array: HostSource | Zipped,
    bins: int | ArrayLike = 256,
    range: Range | None = None,
    *,
    sums: bool = False,
    axis: _Axis = None,
    keepdims: bool = False,
    skip: Skip | None = None,
    where: Function | HostSource | None = None,
    transform: Function | None = None,
    mask: HostSource | None = None,
    weights: HostSource | None = None,
    by: KeySource | Sequence[KeySource] | None = None,
    groups: _Groups = None,
) -> Lazy[Any]:
    """Counts the elements of a Dask array in bins.

    Args:
        array: A Dask array, an xarray that wraps one, or `gr.vectors` or a `gr.zip` of such.
        bins: A number of equal bins, or their rising edges.
        range: `(low, high)` as numbers or `Param`s. With None, a first pass finds the range.
        sums: Also gives the sum of each bin's elements. Float sums are rounded once for each chunk.
        axis: The axes to reduce, by their numbers or by the names of an xarray's dimensions.
        keepdims: Keeps the reduced axes, with the length 1.
        skip: Leaves out `"nan"` or `"nonfinite"` elements, or those equal to a number.
        where: Selects the elements for which a function, or an array of bools, is true.
        transform: A function that gives the value to use in place of each element.
        mask: A Dask or host array, which selects the elements where it is not zero.
        weights: A Dask or host array, with a weight for each element.
        by: Groups the elements by labels, a function, `gr.bins`, `gr.among` or a tuple of these.
        groups: The number of groups of `by`, or their shape. Without it, labels in a Dask array
            take a pass of their own to count.

    Returns:
        A lazy result, whose `compute()` gives what `gr.Histogram` would for the whole array.

    Examples:
        >>> import dask.array as da
        >>> import gpureduce.dask as gd
        >>> values = da.from_array(np.float32([3, 1, 4, 1, 5]), chunks=2)
        >>> print(gd.histogram(values, 2, (0, 8)).compute().counts)
        [3 2]
    """
    choices = {"skip": skip, "where": where, "transform": transform, "mask": mask}
    source = ChunkedSource.of(array, "gr.Histogram", by, weights=weights, **choices)
    settings: dict[str, Any] = {
        "bins": check_bins(bins).meaning,
        "range": check_range(range),
        "sums": boolean(sums, "sums"),
    }
    params = params_in(source.reader, settings)
    grouping, values = ChunkGrouping.of(source, axis, keepdims, groups), _values(source)
    layout = histogram_layout(widened(values.dtype), is_weighted=weights is not None, **settings)
    source = grouping.fitted(source, layout.dtype.itemsize * math.prod(values.channel_shape))

    def build(graph: Graph) -> Any:
        return add_histogram(graph, source, grouping, settings, add_survey(graph, source, grouping))

    return lazy(build, grouping.result_chunks(source), _example(layout, values), params)


@functools.partial(advising, subject="gpureduce.dask.quantiles")
def quantiles(
    array: HostSource | Zipped,
    q: float | ArrayLike,
    *,
    method: Method = "linear",
    axis: _Axis = None,
    keepdims: bool = False,
    skip: Skip | None = None,
    where: Function | HostSource | None = None,
    transform: Function | None = None,
    mask: HostSource | None = None,
    by: KeySource | Sequence[KeySource] | None = None,
    groups: _Groups = None,
) -> Lazy[Numbers]:
    """Finds exact quantiles of a Dask array.

    It may pass over the array several times, and computes the chunks again each time. So
    `persist()` an array that is costly to compute, or that would not give the same values twice.

    Args:
        array: A Dask array, an xarray that wraps one, or `gr.vectors` or a `gr.zip` of such.
        q: A number from 0 to 1, or several.
        method: Any of the 13 methods of `np.quantile`.
        axis: The axes to reduce, by their numbers or by the names of an xarray's dimensions.
        keepdims: Keeps the reduced axes, with the length 1.
        skip: Leaves out `"nan"` or `"nonfinite"` elements, or those equal to a number.
        where: Selects the elements for which a function, or an array of bools, is true.
        transform: A function that gives the value to use in place of each element.
        mask: A Dask or host array, which selects the elements where it is not zero.
        by: Groups the elements by labels, a function, `gr.bins`, `gr.among` or a tuple of these.
        groups: The number of groups of `by`, or their shape. Without it, labels in a Dask array
            take a pass of their own to count.

    Returns:
        A lazy result, whose `compute()` gives what `gr.Quantiles` would for the whole array.

    Examples:
        >>> import dask.array as da
        >>> import gpureduce.dask as gd
        >>> values = da.from_array(np.float32([3, 1, 4, 1, 5]), chunks=5)
        >>> print(gd.quantiles(values, 0.5).compute())
        3.0
    """
    choices = {"skip": skip, "where": where, "transform": transform, "mask": mask}
    source = ChunkedSource.of(array, "gr.Quantiles", by, **choices)
    params = params_in(source.reader)
    fractions, method = check_fractions(q).meaning, one_of(*METHODS)(method, "method")
    grouping, values = ChunkGrouping.of(source, axis, keepdims, groups), _values(source)
    job, source = QuantileJob.of(source, grouping, values, fractions, method)

    def build(graph: Graph) -> Any:
        return add_quantiles(graph, source, job, add_survey(graph, source, grouping))

    value = widened(values.dtype)
    dtype = np.float64 if METHODS[method].blends and value.kind != "f" else value
    chunks = (*((length,) for length in fractions.shape), *grouping.result_chunks(source))
    return lazy(build, chunks, np.zeros(values.channel_shape, dtype), params)


def _values(source: ChunkedSource) -> Values:
    values = values_of(source, source.reader.properties.get("transform"))
    if (length := math.prod(values.channel_shape)) > _MOST_CHANNELS:
        raise ArgumentError(
            f"for Dask, an element may give up to four numbers, not {length}; make a call for each "
            "four, and compute them together with dask.compute"
        )
    return values


def _example(layout: Layout, values: Values) -> Any:
    layout = layout.shaped(values.channel_shape)
    return layout.decode(bytes(layout.byte_size))


if not typing.TYPE_CHECKING:

    def __getattr__(name):
        raise AttributeError(
            f"module {__name__!r} has no attribute {name!r}; it has {', '.join(__all__)}. The "
            "classes of gpureduce take a Dask array too, and read it in this process"
        )
