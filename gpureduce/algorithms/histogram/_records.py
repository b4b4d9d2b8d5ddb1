"""The bins for a range that is known only when the work runs: from `Param`s, or from the GPU.

A *record* has all that the shader needs to bin one channel. See kernels/histogram/ruler.wesl.
"""

from __future__ import annotations

import struct

import attrs
import numpy as np

from gpureduce._errors import ArgumentError
from gpureduce._typing import DType
from gpureduce.algorithms._fold import Request
from gpureduce.algorithms.histogram._bins import (
    KnownBins,
    check_ends,
    edge_dtype,
    guess_limits,
    known_bins,
    out_of_reach,
    ruler_dtype,
)
from gpureduce.algorithms.reduce._reduce import reduce
from gpureduce.gpu._code import ShaderParts, flags, generated, mounted
from gpureduce.groups._kinds import Groups
from gpureduce.inputs._selection import SelectedInput
from gpureduce.ir import Param
from gpureduce.ops._binop import BinOp
from gpureduce.ops._definitions import BuiltIn
from gpureduce.ops._elements import value_code
from gpureduce.runtime._proxies import Scratch
from gpureduce.runtime._recording import Recording
from gpureduce.runtime._view import View

FINITE_RANGE = BinOp._of(BuiltIn("finite_range"), True, "range")

_ENDS = """import gpureduce::params::word;
fn low() -> vec2u { return vec2(word(FIRST_PARAM), word(FIRST_PARAM + 1u)); }
fn high() -> vec2u { return vec2(word(FIRST_PARAM + 2u), word(FIRST_PARAM + 3u)); }
"""
_DOUBLES, _WORDS = struct.Struct("<2d"), struct.Struct("<4I")


@attrs.frozen
class ParamRange:
    """Two ends, each a number or a `Param`, or one `Param` that holds both."""

    ends: tuple[float | Param, ...]

    def words(self, largest: float) -> tuple[int, ...]:
        """The present ends as two float64."""
        low, high = [
            number
            for end in self.ends
            for number in (end._doubles() if isinstance(end, Param) else (end,))
        ]
        if not -largest <= low <= high <= largest:
            check_ends(low, high)
            raise out_of_reach("range", low, high, np.dtype(np.float32))
        return _WORDS.unpack(_DOUBLES.pack(low, high))


@attrs.frozen
class _RangeWord:
    range: ParamRange
    number: int
    largest: float

    def _word(self) -> int:
        return self.range.words(self.largest)[self.number]


# A `View` is a range on the GPU, with the fields min and max. None asks for the data's own range.
BinRange = tuple[float, float] | ParamRange | View | None


def bin_count(bins: int | tuple[float, ...]) -> int:
    return bins if isinstance(bins, int) else len(bins) - 1


def check_no_range(range: object) -> None:
    if range is not None:
        raise ArgumentError("bins gives the edges, so range can have no effect; set it to None")


def bins_on_host(bins: int | tuple[float, ...], range: BinRange, value: DType) -> KnownBins | None:
    """The bins, or None if the host does not know the range."""
    if isinstance(bins, tuple):
        check_no_range(range)
        return known_bins(bins, value)
    return known_bins(bins, value, *range) if isinstance(range, tuple) else None


def ruler_scope(value: DType) -> ShaderParts:
    return flags(
        BINNED_INTEGER=value.kind != "f",
        BINNED_UNSIGNED=value.kind == "u",
        BINNED_64=value.itemsize == 8,
    )


def ruler_code(value: DType) -> ShaderParts:
    return mounted("ruler", "histogram/ruler.wesl", ruler_scope(value))


def record_bytes(count: int, value: DType) -> int:
    return (
        ruler_dtype(value).itemsize
        + count * value.itemsize
        + (count + 1) * edge_dtype(value).itemsize
    )


def finite_range(recording: Recording, input: SelectedInput, groups: Groups) -> View:
    recording.rereads = True
    unweighted = input.beside(without=("weight",)) if input.has("weight") else input
    return reduce(recording, unweighted, FINITE_RANGE, groups, Request()).view


def write_records(
    recording: Recording,
    records: Scratch,
    count: int,
    value: DType,
    range: ParamRange | View,
    channels: int = 1,
) -> None:
    """Fills a record for each channel. If `range` has fewer ranges than channels, they repeat."""
    code = ruler_code(value) | value_code(value, recording.device) | guess_limits(value)
    job = {"bins": count, "ranges": 1, "min_word": 0, "max_word": 0, "channel_words": 0}
    resources = {"edges_job": job, "new_records": records}
    if isinstance(range, ParamRange):
        largest = float(np.finfo(edge_dtype(value)).max)
        words = tuple(_RangeWord(range, number, largest) for number in (0, 1, 2, 3))
        code |= generated("ends", _ENDS, words) | flags("RANGE_PARAMS")
    else:
        job |= _places(range.reshaped((-1,)), value)
        resources["range_words"] = range.buffer
    recording.for_each(channels * (count + 1), "histogram/edges.wesl", code, resources)


def check_ranges(view: View, *shapes: tuple[int, ...]) -> None:
    """Checks that a view holds one range, or an array of ranges with one of `shapes`."""
    if not {"min", "max"} <= set(view.dtype.names or ()) or view.shape not in ((), *shapes):
        others = ", or one for each channel or each result of the histogram" * bool(shapes)
        raise ArgumentError(
            f"a reducer given as range must give one min and max{others}; use ops.minmax. This one "
            f"gives {view.dtype} with shape {view.shape}"
        )


def _places(view: View, value: DType) -> dict[str, int]:
    low, high = view.field("min"), view.field("max")
    if {low.dtype, high.dtype} != {value}:
        raise ArgumentError(
            f"the reducer given as range finds {low.dtype} values, but the bins are for "
            f"{value}; give both the same raw, dtype and transform"
        )
    words = {"min_word": low.offset, "max_word": high.offset, "channel_words": view.strides[0]}
    return {"ranges": view.size, **{name: bytes // 4 for name, bytes in words.items()}}
