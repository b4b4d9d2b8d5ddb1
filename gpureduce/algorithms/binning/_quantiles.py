"""Exact quantiles, by radix selection. See `kernels/quantiles/goals.wesl` for the terms."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import attrs
import numpy as np
import wgpu

from gpureduce._boxes import Shape, ceil_div
from gpureduce.algorithms._grouping import Along, Grouping
from gpureduce.algorithms._lines import Lines
from gpureduce.algorithms.binning._codes import Coding, coding_of
from gpureduce.algorithms.binning._ranks import Fractions, Method
from gpureduce.algorithms.binning._sorted_lines import longest_sorted, sort_lines
from gpureduce.algorithms.binning._tally import FEWER_CELLS, Cells, Tally, labelled
from gpureduce.gpu._code import Code, constants, flags, mounted
from gpureduce.inputs._selection import Selection
from gpureduce.ops._elements import WGSL_NAMES, DType, widened
from gpureduce.runtime._recording import (
    RESULT,
    Constant,
    Dispatch,
    Recording,
    Scratch,
    check_bindable,
)
from gpureduce.runtime._results import layout_of
from gpureduce.wesl import Scalar

_DIGIT_BITS = 8
_FEW_GOALS = 4
_HINT_BITS = 11
# A goal with a 64-bit prefix, and a census.
_GOAL_BYTES, _CENSUS_BYTES = 16, 8


@functools.lru_cache(maxsize=256)
def _tallier(coding: Coding, few_goals: bool) -> Code:
    lookup = flags(FEW_GOALS=few_goals) | constants(HINT_BITS=_HINT_BITS)
    return mounted("tallier", "quantiles/tallier.wesl") | coding.code | lookup


class _Results(NamedTuple):
    """What quantiles/result.wesl and ranks.wesl need, and a recording with no dispatches."""

    code: Code
    resources: dict[str, Any]
    recording: Recording


def _results(
    device: wgpu.GPUDevice, value: DType, q: Fractions, method: Method, shape: Shape
) -> _Results:
    """`shape` is that of the results for one q."""
    dtype = np.dtype(f"f{value.itemsize}") if method.blends else value
    layout = layout_of(Scalar(WGSL_NAMES[dtype])).shaped((*q.shape, *shape))
    exact = layout_of(Scalar("f64")).shaped(layout.shape)
    is_inexact = method.blends and value.kind != "f" and value.itemsize == 4
    size = (exact if is_inexact else layout).byte_size
    readout = Scratch("the result", check_bindable(device, size, "the result", FEWER_CELLS))
    resources = {
        "method": method.uniform(),
        "fractions": Constant(method.table(q).tobytes()),
        "fraction_places": Constant(np.array(q.places, np.uint32).tobytes()),
        "result_job": {"quantiles": len(q.places), "channels": math.prod(shape)},
        "quantiles_result": RESULT,
        "exact_readout": readout if is_inexact else None,
    }
    recording = Recording([], layout, readout=(readout, exact) if is_inexact else None)
    return _Results(flags(BLENDS=method.blends, EXACT_READOUT=is_inexact), resources, recording)


def quantiles(
    device: wgpu.GPUDevice, input: Selection, grouping: Grouping, q: Fractions, method: Method
) -> Recording:
    source, shape, groups = labelled(device, input, grouping)
    results = _results(device, widened(input.form.element), q, method, shape)
    if groups is not None and isinstance(grouping, Along):
        lines = Lines.of(input, grouping)
        if not groups or lines.axes.line_length <= longest_sorted(input.form):
            sorting = sort_lines(device, lines, results.code, results.resources)
            return attrs.evolve(results.recording, dispatches=list(sorting))
    coding, goals = coding_of(input.form), len(q.distinct) * (1 + method.blends)
    words, extra = (2, "TALLY_WITNESS") if coding.needs_witness else (1, None)
    needs_hints = goals > _FEW_GOALS and groups is None
    hint_bytes = needs_hints * 4 << _HINT_BITS
    # A row of digits for each goal, and one more cell that counts NaN.
    cells = Cells((goals << _DIGIT_BITS) + 1, words, extra, fixed_bytes=hint_bytes)
    tally = Tally(device, source, cells, _tallier(coding, not needs_hints), groups)
    passes = ceil_div(coding.bits, _DIGIT_BITS)
    # What is known before each pass, and after the last. The first stays zeros.
    size = _GOAL_BYTES * goals * tally.channels
    known = [tally.scratch("the goals", size, done) for done in range(passes + 1)]
    census = tally.scratch("the counts", _CENSUS_BYTES * tally.channels)

    def resources(done: int) -> dict[str, Any]:
        job = {
            "side_goals": len(q.distinct),
            "channel_goals": goals,
            "shift": _DIGIT_BITS * max(passes - 1 - done, 0),
            "is_first_pass": done == 0,
        }
        own = {"select_job": job, "known_goals": known[done], "channel_census": census}
        return {**own, **results.resources}

    dispatches: list[Dispatch] = []
    for done in range(passes):
        dispatches += tally.read(resources(done))
        own = {**resources(done), "next_goals": known[done + 1]}
        dispatches += tally.then("quantiles/choose.wesl", Code(), own, (goals, tally.channels, 1))
    code, grid = coding.code | results.code, tally.grid(len(q.places))
    dispatches += tally.then("quantiles/finish.wesl", code, resources(passes), grid)
    return attrs.evolve(results.recording, dispatches=dispatches, rereads=passes > 1)
