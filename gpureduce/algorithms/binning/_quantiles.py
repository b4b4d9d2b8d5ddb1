"""Exact quantiles, by radix selection. See `kernels/quantiles/goals.wesl` for the terms."""

from __future__ import annotations

import functools
from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce._boxes import ceil_div
from gpureduce.algorithms.binning._codes import Coding, coding_of
from gpureduce.algorithms.binning._tally import Cells, Tally
from gpureduce.gpu._code import Code, constants, flags, mounted
from gpureduce.inputs._input import Input
from gpureduce.ops._elements import WGSL_NAMES, widened
from gpureduce.runtime._recording import RESULT, Dispatch, Recording
from gpureduce.runtime._results import layout_of
from gpureduce.wesl import Scalar

# In the order of quantiles/ranks.wesl.
METHODS = ("linear", "lower", "higher", "inverted_cdf")
_DIGIT_BITS = 8
_FEW_GOALS = 4
_HINT_BITS = 11
# A goal with a 64-bit prefix, and a census.
_GOAL_BYTES, _CENSUS_BYTES = 16, 8


@attrs.frozen
class Fractions:
    """What `q` means."""

    shape: tuple[int, ...]
    # Rising, and distinct.
    distinct: tuple[float, ...]
    # Where each q is among those.
    places: tuple[int, ...]
    # NumPy does not interpolate for the integers 0 and 1, which shows next to an infinity.
    are_integers: bool


@functools.lru_cache(maxsize=256)
def _tallier(coding: Coding, few_goals: bool) -> Code:
    lookup = flags(FEW_GOALS=few_goals) | constants(HINT_BITS=_HINT_BITS)
    return mounted("tallier", "quantiles/tallier.wesl") | coding.code | lookup


def quantiles(device: wgpu.GPUDevice, input: Input, q: Fractions, method: str) -> Recording:
    value, coding = widened(input.form.element), coding_of(input.form)
    dtype = np.dtype(f"f{value.itemsize}") if method == "linear" else value
    method = "lower" if method == "linear" and q.are_integers else method
    goals = len(q.distinct) * (2 if method == "linear" else 1)
    words, extra = (2, "TALLY_WITNESS") if coding.needs_witness else (1, None)
    hint_bytes = 0 if goals <= _FEW_GOALS else 4 << _HINT_BITS
    # A row of digits for each goal, and one more cell that counts NaN.
    cells = Cells((goals << _DIGIT_BITS) + 1, words, extra, fixed_bytes=hint_bytes)
    tally = Tally(device, input, cells, _tallier(coding, goals <= _FEW_GOALS))
    passes = ceil_div(coding.bits, _DIGIT_BITS)
    # What is known before each pass, and after the last. The first stays zeros.
    size = _GOAL_BYTES * goals * tally.channels
    known = [tally.scratch("the goals", size, done) for done in range(passes + 1)]
    shared = {
        "sorted_fractions": tally.constant(np.array(q.distinct)),
        "fraction_places": tally.constant(np.array(q.places, np.uint32)),
        "channel_census": tally.scratch("the counts", _CENSUS_BYTES * tally.channels),
    }

    def resources(done: int) -> dict[str, Any]:
        job = {
            "side_goals": len(q.distinct),
            "channel_goals": goals,
            "shift": _DIGIT_BITS * max(passes - 1 - done, 0),
            "is_first_pass": done == 0,
            "method": METHODS.index(method),
        }
        return {"select_job": job, "known_goals": known[done], **shared}

    dispatches: list[Dispatch] = []
    for done in range(passes):
        own = {**resources(done), "next_goals": known[done + 1]}
        choose = tally.then("quantiles/choose.wesl", Code(), own, (goals, tally.channels, 1))
        dispatches += [*tally.read(resources(done)), choose]
    job = {
        "quantiles": len(q.places),
        "channels": tally.channels,
        "gives_floats": dtype.kind == "f",
    }
    own = {**resources(passes), "finish_job": job, "quantiles_result": RESULT}
    dispatches.append(
        tally.then("quantiles/finish.wesl", coding.code, own, tally.grid(len(q.places)))
    )
    layout = layout_of(Scalar(WGSL_NAMES[dtype])).shaped((*q.shape, *input.channel_shape))
    return Recording(dispatches, layout, rereads=passes > 1)
