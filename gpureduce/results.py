"""The types of what works give on the host, for annotations and for `isinstance`.

Examples:
    >>> from gpureduce.results import Stats
    >>> def spread(stats: Stats) -> float:
    ...     return float(stats.max - stats.min)
    >>> spread(gr.reduce(np.float32([3, 1, 4]), ops.stats))
    3.0
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeAlias

from numpy.typing import NDArray

from gpureduce._typing import R

__all__ = [
    "Best",
    "Counts",
    "CountsAndSums",
    "Distinct",
    "Fields",
    "MinMax",
    "Numbers",
    "Reading",
    "Rebuild",
    "Stats",
]

Numbers: TypeAlias = NDArray[Any]
"""A NumPy array with a number for each group and channel.

A result with no axes arrives as a NumPy scalar, such as `np.float32`. Only the run can tell which
of the two it is, so type checkers see an array. `float(x)` and `int(x)` give Python's numbers.
"""


class MinMax(NamedTuple):
    """What `ops.minmax` gives.

    Attributes:
        min: The least element.
        max: The greatest element.
    """

    min: Numbers
    max: Numbers


class Stats(NamedTuple):
    """What `ops.stats` gives. Each field is what the operator of its name would give.

    Attributes:
        count: How many elements were selected.
        min: The least element.
        max: The greatest element.
        sum: The sum.
        mean: The mean, which lies between `min` and `max`.
        var: The variance.
        std: The standard deviation.
    """

    count: Numbers  # type: ignore[assignment]  # It hides the method `tuple.count`.
    min: Numbers
    max: Numbers
    sum: Numbers
    mean: Numbers
    var: Numbers
    std: Numbers


class Counts(NamedTuple):
    """What a `Histogram` gives. The last axis of each array runs over the bins.

    Attributes:
        counts: The elements in each bin as int64, or the sum of their weights as float64.
        edges: The edges of the bins, of which there is one more than there are bins.
    """

    counts: Numbers
    edges: Numbers


class CountsAndSums(NamedTuple):
    """What a `Histogram` gives with `sums=True`.

    Attributes:
        counts: As in `Counts`.
        edges: As in `Counts`.
        sums: The sum of the elements in each bin, as float64, int64 or uint64.
    """

    counts: Numbers
    edges: Numbers
    sums: Numbers


class Best(NamedTuple):
    """What `TopK` gives, the best element first.

    Attributes:
        values: The elements.
        indices: Their indices as int64. The index −1 fills a group that has fewer than k.
    """

    values: Numbers
    indices: Numbers


class Distinct(NamedTuple):
    """What `Unique` gives.

    Attributes:
        values: The distinct values, in rising order.
        counts: How often each value occurs, as int64.
    """

    values: Numbers
    counts: Numbers


class Fields(tuple[Any, ...]):
    """The base of the named tuples whose fields you name, in `ops.fuse` or in your own operator."""

    __slots__ = ()

    if TYPE_CHECKING:
        # A field may also have the name of one of a tuple's methods.
        count: Any
        index: Any

        def __getattr__(self, name: str) -> Any: ...


class Reading(NamedTuple, Generic[R]):
    """An item of `Stream.readings`.

    Attributes:
        frame: The number of the tick that requested the value, from 0.
        value: The work's result.
    """

    frame: int
    value: R


class Rebuild(NamedTuple):
    """An item of `Work.rebuilds`, which tells what one use of the work had to make again.

    Attributes:
        what: Any of `"bindings"`, `"pipelines"` and `"result"`.
        why: The names of the properties that had changed.
    """

    what: tuple[str, ...]
    why: tuple[str, ...]
