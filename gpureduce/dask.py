"""Reductions of Dask arrays. Each worker uses its own device, and the client needs none."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from gpureduce._axes import Axes, axis_numbers
from gpureduce._checks import boolean, integer, one_of
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._extras import require_extra
from gpureduce.algorithms.histogram._records import check_no_range
from gpureduce.algorithms.quantiles._ranks import METHODS
from gpureduce.api._bins import check_bins, check_range
from gpureduce.api._quantiles import check_fractions
from gpureduce.groups._lowering import check_labelled
from gpureduce.inputs._side_inputs import MOST_GROUPS
from gpureduce.ops._binop import BinOp, check_operator
from gpureduce.ops._variants import weighted

require_extra("dask", "gpureduce.dask", "dask")

import dask.array  # noqa: E402
from dask.delayed import Delayed  # noqa: E402

from gpureduce._dask._histogram import add_histogram  # noqa: E402
from gpureduce._dask._lazy import lazy  # noqa: E402
from gpureduce._dask._quantiles import add_quantiles  # noqa: E402
from gpureduce._dask._reduce import add_group_count, add_reduction  # noqa: E402
from gpureduce._dask._source import Source  # noqa: E402

__all__ = ["histogram", "quantiles", "reduce"]


def reduce(
    array: dask.array.Array,
    op: BinOp,
    axis: int | Sequence[int] | None = None,
    *,
    keepdims: bool = False,
    skip: str | None = None,
    where: Any = None,
    transform: Callable[[Any], Any] | str | None = None,
    mask: Any = None,
    weights: Any = None,
    by: Any = None,
    groups: int | None = None,
) -> Delayed:
    """A lazy result, whose `compute()` gives what `gpureduce.reduce` would for the whole array."""
    source = Source.of(
        array, "gr.reduce", skip, where, transform, mask=mask, weights=weights, by=by
    )
    op, keepdims, groups = check_operator(op), boolean(keepdims, "keepdims"), _groups(groups, by)
    axes = Axes.of(source.array.shape, None if axis is None else axis_numbers(axis, "axis"))
    if axis is not None and by is not None:
        raise ArgumentError("a reduction has one grouping at a time, not axis and by")
    if weights is not None:
        weighted(op)  # Refuses an operator that has nothing to weigh.
    return lazy(
        lambda graph: add_reduction(
            graph, source, op, axes, keepdims, add_group_count(graph, source, groups)
        ),
        source.choices,
        op,
    )


def histogram(
    array: dask.array.Array,
    bins: int | Sequence[float] = 256,
    range: tuple[float, float] | None = None,
    *,
    sums: bool = False,
    skip: str | None = None,
    where: Any = None,
    transform: Callable[[Any], Any] | str | None = None,
    mask: Any = None,
    weights: Any = None,
    by: Any = None,
    groups: int | None = None,
) -> Delayed:
    """A lazy result, whose `compute()` gives what `gpureduce.Histogram` would for the array."""
    source = Source.of(
        array, "gr.Histogram", skip, where, transform, mask=mask, weights=weights, by=by
    )
    bins, sums, groups = check_bins(bins).meaning, boolean(sums, "sums"), _groups(groups, by)
    if not isinstance(ends := check_range(range), tuple | None):
        raise ArgumentTypeError(
            "range must be (low, high) or None, since no worker can read this process's GPU"
        )
    if not isinstance(bins, int):
        check_no_range(ends)
    return lazy(
        lambda graph: add_histogram(
            graph, source, bins, ends, sums, add_group_count(graph, source, groups)
        ),
        source.choices,
    )


def quantiles(
    array: dask.array.Array,
    q: float | Sequence[float],
    *,
    method: str = "linear",
    skip: str | None = None,
    where: Any = None,
    transform: Callable[[Any], Any] | str | None = None,
    mask: Any = None,
) -> Delayed:
    """A lazy result, whose `compute()` gives what `gpureduce.Quantiles` would for the array."""
    source = Source.of(array, "gr.Quantiles", skip, where, transform, mask=mask)
    fractions, rule = check_fractions(q).meaning, METHODS[one_of(*METHODS)(method, "method")]
    return lazy(lambda graph: add_quantiles(graph, source, fractions, rule), source.choices)


def _groups(groups: int | None, by: Any) -> int | None:
    check_labelled(groups, by is not None)
    return None if groups is None else int(integer(0, MOST_GROUPS)(groups, "groups"))
