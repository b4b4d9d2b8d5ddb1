"""Reductions of Dask arrays. Each worker uses its own device, and the client needs none.

A source is a Dask array, an xarray that wraps one, or `gr.vectors` or a `gr.zip` of such. A result
is a lazy Dask array, or a named tuple of them.
"""

from __future__ import annotations

import functools
import math
import typing
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpureduce._advice import advising
from gpureduce._checks import boolean, one_of
from gpureduce._errors import ArgumentError
from gpureduce._extras import require_extra
from gpureduce.algorithms.histogram._histogram import histogram_layout
from gpureduce.algorithms.quantiles._ranks import METHODS
from gpureduce.api._bins import check_bins, check_range
from gpureduce.api._quantiles import check_fractions
from gpureduce.ops._binop import BinOp, check_operator
from gpureduce.ops._elements import widened
from gpureduce.runtime._results import Layout, layout_of

require_extra("dask", "gpureduce.dask", "dask")

from gpureduce._dask._graph import Graph  # noqa: E402
from gpureduce._dask._grouping import Grouping  # noqa: E402
from gpureduce._dask._histogram import add_histogram  # noqa: E402
from gpureduce._dask._lazy import lazy  # noqa: E402
from gpureduce._dask._params import params_in  # noqa: E402
from gpureduce._dask._quantiles import QuantileJob, add_quantiles  # noqa: E402
from gpureduce._dask._reduce import add_reduction, arranged_for  # noqa: E402
from gpureduce._dask._source import Source  # noqa: E402
from gpureduce._dask._survey import add_survey  # noqa: E402
from gpureduce._dask._types import Values, instance_of, values_of  # noqa: E402

__all__ = ["histogram", "quantiles", "reduce"]

_MOST_CHANNELS = 4
# By their numbers, or by the names of an xarray's dimensions.
_Axis = int | str | Sequence[int | str] | None
_Groups = int | Sequence[int | None] | None


@functools.partial(advising, subject="gpureduce.dask.reduce")
def reduce(
    array: Any,
    op: BinOp,
    axis: _Axis = None,
    *,
    keepdims: bool = False,
    skip: Any = None,
    where: Any = None,
    transform: Callable[..., Any] | str | None = None,
    mask: Any = None,
    weights: Any = None,
    by: Any = None,
    groups: _Groups = None,
) -> Any:
    """A lazy result, whose `compute()` gives what `gpureduce.reduce` would for the whole array."""
    choices = {"skip": skip, "where": where, "transform": transform, "mask": mask}
    source = Source.of(array, "gr.reduce", by, weights=weights, **choices)
    params = params_in(source.reader, check_operator(op))
    grouping, values = Grouping.of(source, axis, keepdims, groups), _values(source)
    instance = instance_of(op, values.dtype, source.reader)
    state_bytes = instance.accumulator.size * math.prod(values.channel_shape)
    source = arranged_for(op, grouping.fitted(source, state_bytes), grouping)

    def build(graph: Graph) -> Any:
        return add_reduction(graph, source, grouping, op, add_survey(graph, source, grouping))

    example = _example(layout_of(instance.host_result or instance.result), values)
    return lazy(build, grouping.result_chunks(source), example, params)


@functools.partial(advising, subject="gpureduce.dask.histogram")
def histogram(
    array: Any,
    bins: int | Sequence[float] = 256,
    range: Any = None,
    *,
    sums: bool = False,
    axis: _Axis = None,
    keepdims: bool = False,
    skip: Any = None,
    where: Any = None,
    transform: Callable[..., Any] | str | None = None,
    mask: Any = None,
    weights: Any = None,
    by: Any = None,
    groups: _Groups = None,
) -> Any:
    """A lazy result, whose `compute()` gives what `gpureduce.Histogram` would for the array."""
    choices = {"skip": skip, "where": where, "transform": transform, "mask": mask}
    source = Source.of(array, "gr.Histogram", by, weights=weights, **choices)
    settings: dict[str, Any] = {
        "bins": check_bins(bins).meaning,
        "range": check_range(range),
        "sums": boolean(sums, "sums"),
    }
    params = params_in(source.reader, settings)
    grouping, values = Grouping.of(source, axis, keepdims, groups), _values(source)
    layout = histogram_layout(widened(values.dtype), is_weighted=weights is not None, **settings)
    source = grouping.fitted(source, layout.dtype.itemsize * math.prod(values.channel_shape))

    def build(graph: Graph) -> Any:
        return add_histogram(graph, source, grouping, settings, add_survey(graph, source, grouping))

    return lazy(build, grouping.result_chunks(source), _example(layout, values), params)


@functools.partial(advising, subject="gpureduce.dask.quantiles")
def quantiles(
    array: Any,
    q: float | Sequence[float],
    *,
    method: str = "linear",
    axis: _Axis = None,
    keepdims: bool = False,
    skip: Any = None,
    where: Any = None,
    transform: Callable[..., Any] | str | None = None,
    mask: Any = None,
    by: Any = None,
    groups: _Groups = None,
) -> Any:
    """A lazy result, whose `compute()` gives what `gpureduce.Quantiles` would for the array."""
    choices = {"skip": skip, "where": where, "transform": transform, "mask": mask}
    source = Source.of(array, "gr.Quantiles", by, **choices)
    params = params_in(source.reader)
    fractions, method = check_fractions(q).meaning, one_of(*METHODS)(method, "method")
    grouping, values = Grouping.of(source, axis, keepdims, groups), _values(source)
    job, source = QuantileJob.of(source, grouping, values, fractions, method)

    def build(graph: Graph) -> Any:
        return add_quantiles(graph, source, job, add_survey(graph, source, grouping))

    value = widened(values.dtype)
    dtype = np.float64 if METHODS[method].blends and value.kind != "f" else value
    chunks = (*((length,) for length in fractions.shape), *grouping.result_chunks(source))
    return lazy(build, chunks, np.zeros(values.channel_shape, dtype), params)


def _values(source: Source) -> Values:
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
