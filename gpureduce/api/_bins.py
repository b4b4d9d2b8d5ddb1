"""The arguments `bins` and `range`, which `Histogram` and `gr.bins` share."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpureduce._checks import integer
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import Interpreted
from gpureduce.algorithms.histogram._bins import check_ends
from gpureduce.algorithms.histogram._records import BinRange, ParamRange
from gpureduce.inputs._foreign import unmasked
from gpureduce.ir._param import Capturable, Param
from gpureduce.runtime._on_gpu import holds_gpu_values

MAX_BINS = 65536


def real_numbers(value: Any, name: str) -> np.ndarray[Any, Any] | None:
    """An argument as an array, if it holds only integers or floats."""
    if holds_gpu_values(value):
        return None
    try:
        array = unmasked(value, name)
    except ArgumentError:
        raise
    except (TypeError, ValueError):
        return None
    return array if array.dtype.kind in "iuf" else None


def check_bins(value: Any, name: str = "bins") -> Interpreted:
    """The meaning of `bins` is their number, or a tuple of their edges."""
    edges = real_numbers(value, name)
    if edges is None or edges.ndim == 0:
        count = integer(1, MAX_BINS)(value, name)
        return Interpreted(count, count)
    if edges.ndim > 1 or not 2 <= len(edges) <= MAX_BINS + 1:
        raise ArgumentError(
            f"bins must be a number, or 2 to {MAX_BINS + 1:,} edges, not an array of {edges.shape}"
        )
    if np.isnan(edges).any() or (edges[1:] < edges[:-1]).any() or edges[0] == edges[-1]:
        joint = "; a joint histogram is ops.count with by=(gr.bins(x, ...), gr.bins(y, ...))"
        raise ArgumentError(
            f"the edges in bins must rise and not be NaN, unlike {edges}"
            + joint * (len(edges) <= 3)
        )
    meaning = tuple(edges.astype(np.float64).tolist())
    return Interpreted(meaning, meaning)


def check_range(value: Any) -> tuple[float, float] | ParamRange | Capturable | None:
    if value is None or isinstance(value, Capturable | ParamRange):
        return value
    parts = tuple(value) if isinstance(value, tuple | list) else (value,)
    has_params = any(isinstance(each, Param) for each in parts)
    numbers = [each.value if isinstance(each, Param) else each for each in parts]
    ends = real_numbers(numbers[0] if len(parts) == 1 and parts[0] is value else numbers, "range")
    if ends is None or ends.shape != (2,):
        advice = "; compute() the ends first" * any(hasattr(each, "dask") for each in parts)
        raise ArgumentTypeError(
            "range must be (low, high) as numbers or Params, a reducer with ops.minmax, or None, "
            f"not {value!r}{advice}"
        )
    if has_params:
        return ParamRange(tuple(e if isinstance(e, Param) else float(e) for e in parts))
    low, high = map(float, ends)
    check_ends(low, high)
    # As in NumPy, Python's numbers adapt to the values' type, and those of 64 bits do not.
    if np.result_type(np.float32, *value) == np.float64:
        return np.float64(low), np.float64(high)
    return low, high


def opened_range(checked: Any) -> BinRange:
    """What `check_range` gave, with a work's result in the place of the work."""
    is_on_gpu = isinstance(checked, Capturable)
    range: BinRange = checked._captured()._as_meant() if is_on_gpu else checked
    return range
