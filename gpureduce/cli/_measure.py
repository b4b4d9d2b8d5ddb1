"""What `gpureduce stats` computes for one channel or tensor, all of it on the GPU."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

import gpureduce as gr
from gpureduce import ops
from gpureduce._typing import NumPyArray
from gpureduce.inputs._host import host_array
from gpureduce.results import Numbers
from gpureduce.tensors import Tensor

_MOST_BINS = 256
_FLOAT64_BITS = 53


@attrs.frozen
class Measured:
    """The statistics of the finite values of a channel or tensor. With no such values, all None."""

    name: str
    shape: tuple[int, ...]
    dtype: str
    count: int
    nonfinite: int
    # The pixels that the file marks as having no value, or None if the file has no such marks.
    nodata: int | None
    statistics: dict[str, Any]
    quantiles: dict[float, Any]
    histogram: tuple[NumPyArray, NumPyArray] | None


def measure(
    tensor: Tensor,
    quantiles: Sequence[float],
    *,
    with_histogram: bool,
    progress: Callable[[float], object],
) -> Measured:
    """`progress` is told the share of the work that is done."""
    size, steps = math.prod(tensor.shape), 1 + bool(quantiles) + with_histogram
    # Opened once, so that an archive's member is not unpacked again for each statistic.
    array = tensor._lazy_array()
    data = Tensor(tensor.name, array)
    nodata = int(np.count_nonzero(array.mask)) if isinstance(array, np.ma.MaskedArray) else None
    done = 0

    def on_read(elements: int) -> None:
        nonlocal done
        done += elements
        progress(done / (size or 1) / steps)

    stats = gr.reduce(attrs.evolve(host_array(data), on_read=on_read), ops.stats, skip="nonfinite")
    count, values, histogram = int(stats.count), [None] * len(quantiles), None
    if count and quantiles:
        with gr.Quantiles(data, list(quantiles), skip="nonfinite") as selector:
            values = list(selector.reduce_sync())
        progress(2 / steps)
    if count and with_histogram:
        with gr.Histogram(data, *_bins(stats.min, stats.max), skip="nonfinite") as counter:
            histogram = counter.reduce_sync()
    progress(1)
    names = ("min", "max", "mean", "std")
    return Measured(
        tensor.name,
        tensor.shape,
        tensor._stored_type or tensor.dtype.name,
        count,
        size - count - (nodata or 0),
        nodata,
        {name: getattr(stats, name) if count else None for name in names},
        dict(zip(quantiles, values, strict=True)),
        histogram,
    )


def _bins(
    low: Numbers | np.generic, high: Numbers | np.generic
) -> tuple[int, tuple[float, float] | None]:
    """The number of bins and their range. Integers get whole widths, to avoid false spikes."""
    if not isinstance(low, np.integer) or not isinstance(high, np.integer):
        return _MOST_BINS, None
    # Edges are float64, which beyond 2**53 holds only the multiples of a power of two.
    grain = 1 << max(0, (max(-int(low), int(high)).bit_length() + 1) - _FLOAT64_BITS)
    start = int(low) // grain * grain
    span = int(high) - start + 1
    width = -(-span // (_MOST_BINS * grain)) * grain
    bins = -(-span // width)
    return bins, (float(start), float(start + bins * width))
