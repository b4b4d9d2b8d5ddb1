"""What the shader needs to find an element's bin, when the host knows the edges.

Elements are compared as integer keys. A bin's *threshold* is the least key that reaches its left
edge. The *ruler* has the range of keys, and a scale with which to guess a bin. If only the GPU
knows the range, kernels/histogram/edges.wesl computes the same there.
"""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from gpureduce._errors import ArgumentError
from gpureduce._memo import memoised_up_to
from gpureduce._typing import DType
from gpureduce.gpu._code import ShaderParts, constants

# Float32 arithmetic finds the nearest edge as long as it neither overflows nor meets subnormals,
# and a bin spans several steps of the edges' type.
_FARTHEST, _NARROWEST, _FEWEST_STEPS = 1e37, 1e-30, 8


def guess_limits(value: DType) -> ShaderParts:
    relative = _FEWEST_STEPS * float(np.finfo(edge_dtype(value)).eps)
    return constants(FARTHEST=_FARTHEST, NARROWEST=_NARROWEST, NARROWEST_RELATIVE=relative)


def edge_dtype(value: DType) -> DType:
    """As in NumPy, floats have edges of their own type, and integers have float64 ones."""
    return value if value.kind == "f" else np.dtype(np.float64)


def ruler_dtype(value: DType) -> DType:
    key = value if value.kind != "f" and value.itemsize == 4 else np.dtype(f"i{value.itemsize}")
    fields = [("first", key), ("last", key), ("last_bin", "u4"), ("origin", "f4"), ("scale", "f4")]
    return np.dtype(fields)


@attrs.frozen(eq=False)
class KnownBins:
    edges: NDArray[Any]
    thresholds: NDArray[Any]
    ruler: NDArray[Any]
    # The edges as they were asked for, if `edges` had to round them. The counts follow these.
    shown: NDArray[Any] | None

    @property
    def record(self) -> bytes:
        return self.ruler.tobytes() + self.thresholds.tobytes() + self.edges.tobytes()


@memoised_up_to(16)
def known_bins(bins: int | tuple[float, ...], value: DType, *range: float) -> KnownBins:
    """`bins` is the number of bins, which needs the two ends in `range`, or a tuple of edges."""
    if isinstance(bins, int):
        # As in NumPy, Python's floats adapt to the values' type, and float64 does not.
        is_float64 = isinstance(range[0], np.float64)
        return _even_bins(bins, float(range[0]), float(range[1]), value, is_float64)
    return _given_bins(np.array(bins), value)


def _even_bins(count: int, low: float, high: float, value: DType, is_float64: bool) -> KnownBins:
    """Unless the range `is_float64`, the edges are rounded to the type of the values."""
    if low == high:
        low, high = low - 0.5, high + 0.5
    # Only a range wider than the greatest float64 is halved, and that loses no bit.
    factor = 1 if math.isfinite(high - low) else 2
    spaced = np.minimum(np.linspace(low / factor, high / factor, count + 1) * factor, high)
    rounded = _rounded(spaced, value, "range")
    bins = _given_bins(spaced if is_float64 else rounded, value)
    low, high = float(bins.edges[0]), float(bins.edges[-1])
    reach, width = max(abs(low), abs(high)), (high - low) / count
    narrowest = max(reach * _FEWEST_STEPS * float(np.finfo(bins.edges.dtype).eps), _NARROWEST)
    if reach < _FARTHEST and width > narrowest:
        bins.ruler["origin"] = low if value.kind == "f" else low - int(bins.ruler["first"])
        bins.ruler["scale"] = 1 / width
    return bins


def out_of_reach(name: str, low: float, high: float, edges: DType) -> ArgumentError:
    return ArgumentError(
        f"{name} reaches from {low} to {high}, which the {edges} edges of this source cannot "
        "hold; choose a narrower one"
    )


def check_ends(low: float, high: float) -> None:
    if not (math.isfinite(low) and math.isfinite(high)):
        raise ArgumentError(
            f"range must be finite, not ({low}, {high}); None takes the data's own finite range"
        )
    if low > high:
        raise ArgumentError(f"range=({low}, {high}) is reversed; it is (low, high)")


def _rounded(wanted: NDArray[Any], value: DType, name: str) -> NDArray[Any]:
    """The edges in their own type. `name` is the property that they came from, for an error."""
    with np.errstate(over="ignore", under="ignore"):
        edges = wanted.astype(edge_dtype(value))
    if (np.isfinite(edges) != np.isfinite(wanted)).any():
        raise out_of_reach(name, wanted[0], wanted[-1], edges.dtype)
    return edges


def _given_bins(wanted: NDArray[Any], value: DType) -> KnownBins:
    """Bins of any widths, which a search finds. Counts follow `wanted`, not its rounding."""
    edges = _rounded(wanted, value, "bins")
    shown = None if np.array_equal(edges, wanted) else wanted
    ruler = np.zeros((), ruler_dtype(value))
    ruler["last_bin"] = len(edges) - 2
    if value.kind == "f" or value.itemsize == 8:
        # Both zeros are on an edge at zero. The next key is the next float.
        lowest = _float_keys(np.where((edges == 0) & (wanted <= 0), -0.0, edges)) + (edges < wanted)
        highest = _float_keys(np.where((edges == 0) & (wanted >= 0), 0.0, edges)) - (edges > wanted)
        thresholds = lowest[:-1]
        ruler["first"], ruler["last"] = lowest[0], highest[-1]
        return KnownBins(edges, thresholds, ruler, shown)
    limits = np.iinfo(value)
    low, high = edges[[0, -1]].clip(limits.min - 1, limits.max + 1)
    first, last = max(math.ceil(low), limits.min), min(math.floor(high), limits.max)
    if first > last:
        ruler["first"], ruler["last"] = 1, 0
    else:
        ruler["first"], ruler["last"] = first, last
        ruler["last_bin"] = np.searchsorted(edges[:-1], last, "right") - 1
    thresholds = np.ceil(edges[:-1]).clip(limits.min, limits.max).astype(value)
    return KnownBins(edges, thresholds, ruler, shown)


def _float_keys(floats: NDArray[Any]) -> NDArray[Any]:
    """Integers in the order of the floats, as in kernels/order.wesl."""
    bits = floats.view(f"i{floats.itemsize}")
    return np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)
