"""The built-in operators, with NumPy on the same values as their reference.

Each serves every element type, and none needs an optional device feature. Elements of 64 bits give
results of 64 bits where these docstrings say float32. A NaN reaches the result unless it is
skipped. The same input, device and launch shape give the same bits on every run.
"""

import typing as _typing

from gpureduce import results as _results
from gpureduce._advice import refuse_attribute as _refuse_attribute
from gpureduce._docstrings import attach_docstrings as _attach_docstrings
from gpureduce.ops._binop import BinOp as _BinOp
from gpureduce.ops._definitions import BuiltIn as _BuiltIn
from gpureduce.ops._fuse import fuse
from gpureduce.ops._spread import SpreadOp as _SpreadOp


def _built_in(name: str) -> _BinOp:
    return _BinOp._of(_BuiltIn(name), True, name)


sum: _BinOp[_results.Numbers] = _built_in("sum")
"""The sum, which is 0 for no elements.

Floats give a float32 within 1e-6 × Σ|x| of the float64 sum. It overflows once a partial sum passes
3.4e38, as in NumPy. Integers and bools give an exact int64 or uint64, and sums of 64-bit integers
wrap.

Examples:
    >>> print(gr.reduce(np.float32([3, 1, 4]), ops.sum))
    8.0
"""

fsum: _BinOp[_results.Numbers] = _built_in("fsum")
"""The exact sum, rounded once to float64. It is 0 for no elements.

It gives the bits of `math.fsum`, on any adapter and with any launch shape, grouping or chunking.
Like `math.fsum`, it first makes a float64 of a 64-bit integer. Infinities of both signs give NaN.
It takes no weights. Its accumulator has 48 bytes, or 272 for float64 elements, which are much
slower to add and to compile.

Examples:
    >>> print(gr.reduce(np.float32([1e30, 1, -1e30]), ops.fsum))
    1.0
"""

prod: _BinOp[_results.Numbers] = _built_in("prod")
"""The product, which is 1 for no elements.

Floats give a float32, which overflows only if the result does. Integers give an int64 or uint64
that wraps.

Examples:
    >>> print(gr.reduce(np.float32([3, 1, 4]), ops.prod))
    12.0
"""

norm: _BinOp[_results.Numbers] = _built_in("norm")
"""The root of the sum of squares, as float32. It is 0 for no elements.

It overflows only if the result does.

Examples:
    >>> print(gr.reduce(np.float32([3, 4]), ops.norm))
    5.0
"""

min: _BinOp[_results.Numbers] = _built_in("min")
"""The least element, widened to 32 bits.

For no elements it is NaN, or the greatest integer of that type.

Examples:
    >>> print(gr.reduce(np.float32([3, 1, 4]), ops.min))
    1.0
"""

max: _BinOp[_results.Numbers] = _built_in("max")
"""The greatest element, widened to 32 bits.

For no elements it is NaN, or the least integer of that type.

Examples:
    >>> print(gr.reduce(np.float32([3, 1, 4]), ops.max))
    4.0
"""

minmax: _BinOp[_results.MinMax] = _built_in("minmax")
"""Both `min` and `max` from one read, as the named tuple `MinMax`.

Examples:
    >>> print(*gr.reduce(np.float32([3, 1, 4]), ops.minmax))
    1.0 4.0
"""

absmax: _BinOp[_results.Numbers] = _built_in("absmax")
"""The greatest magnitude, which is unsigned for integers. For no elements it is NaN, or 0.

Examples:
    >>> print(gr.reduce(np.float32([3, -5, 4]), ops.absmax))
    5.0
"""

count: _BinOp[_results.Numbers] = _built_in("count")
"""The number of selected elements, as int64.

Examples:
    >>> print(gr.reduce(np.float32([3, np.nan, 4]), ops.count, skip="nan"))
    2
"""

any: _BinOp[_results.Numbers] = _built_in("any")
"""Whether any element is not zero, as a bool. It is False for no elements.

Examples:
    >>> print(gr.reduce(np.float32([0, 1, 0]), ops.any))
    True
"""

all: _BinOp[_results.Numbers] = _built_in("all")
"""Whether no element is zero, as a bool. It is True for no elements.

Examples:
    >>> print(gr.reduce(np.float32([3, 0, 4]), ops.all))
    False
"""

mean: _BinOp[_results.Numbers] = _built_in("mean")
"""The mean, as float32. It is NaN for no elements.

A mean of integers reaches the host as float64. A mean overflows only if the result does. A mean of
floats can round to just outside their range, which the `mean` of `stats` never does.

Examples:
    >>> print(gr.reduce(np.float32([3, 1, 5]), ops.mean))
    3.0
"""

# WGSL reserves the names `var` and `std`, so their modules have others.
var: _SpreadOp[_results.Numbers] = _SpreadOp._of(_BuiltIn("variance"), True, "var")
"""The population's variance, as float32. It is NaN for no elements.

`ops.var(ddof=1)` is an operator that divides by the count less `ddof`, as NumPy does. The variance
stays accurate far from zero, and only an element that is not finite makes it NaN.

Examples:
    >>> print(gr.reduce(np.float32([3, 1, 5]), ops.var(ddof=1)))
    4.0
"""

std: _SpreadOp[_results.Numbers] = _SpreadOp._of(_BuiltIn("deviation"), True, "std")
"""The population's standard deviation, as float32. It is NaN for no elements.

`ops.std(ddof=1)` is the root of `ops.var(ddof=1)`. It overflows only if the result does.

Examples:
    >>> print(gr.reduce(np.float32([1, 5]), ops.std))
    2.0
"""

argmin: _BinOp[_results.Numbers] = _built_in("argmin")
"""The index of the least element, as int64. It is −1 for no elements.

The index counts row-major through the whole source, or with `axis` through the reduced axes. The
first of equal elements wins, and so does the first NaN.

Examples:
    >>> print(gr.reduce(np.float32([3, 1, 4]), ops.argmin))
    1
"""

argmax: _BinOp[_results.Numbers] = _built_in("argmax")
"""The index of the greatest element, by the rules of `argmin`.

Examples:
    >>> print(gr.reduce(np.float32([3, 1, 4]), ops.argmax))
    2
"""

first: _BinOp[_results.Numbers] = _built_in("first")
"""The first selected element in row-major order. For no elements it is NaN, or 0.

A NaN counts as an element unless it is skipped.

Examples:
    >>> print(gr.reduce(np.float32([3, 1, 4]), ops.first))
    3.0
"""

last: _BinOp[_results.Numbers] = _built_in("last")
"""The last selected element in row-major order. For no elements it is NaN, or 0.

A NaN counts as an element unless it is skipped. So `gr.PrefixScan(values, ops.last, skip="nan")`
fills each gap with the value before it.

Examples:
    >>> print(gr.reduce(np.float32([3, 1, 4]), ops.last))
    4.0
"""

stats: _SpreadOp[_results.Stats] = _SpreadOp._of(_BuiltIn("stats"), True, "stats")
"""`count`, `min`, `max`, `sum`, `mean`, `var` and `std` from one read, as a `Stats`.

`ops.stats(ddof=1)` is an operator whose `var` and `std` have that `ddof`.

Examples:
    >>> stats = gr.reduce(np.float32([1, 5]), ops.stats)
    >>> print(stats.count, stats.mean, stats.std)
    2 3.0 2.0
"""

__all__ = [
    "absmax",
    "all",
    "any",
    "argmax",
    "argmin",
    "count",
    "first",
    "fsum",
    "fuse",
    "last",
    "max",
    "mean",
    "min",
    "minmax",
    "norm",
    "prod",
    "stats",
    "std",
    "sum",
    "var",
]

_attach_docstrings(__name__)

# Type checkers would take any name for known.
if not _typing.TYPE_CHECKING:

    def __getattr__(name):
        _refuse_attribute(__name__, name, __all__)
