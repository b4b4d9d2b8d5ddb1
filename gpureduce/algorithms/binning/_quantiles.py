"""Exact quantiles, by radix selection."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import attrs
import numpy as np
import wgpu

from gpureduce._boxes import Shape
from gpureduce.algorithms._grouping import Along, Grouping
from gpureduce.algorithms._lines import Lines
from gpureduce.algorithms._tally import FEWER_CELLS, labelled
from gpureduce.algorithms.binning._radix import RadixSelection
from gpureduce.algorithms.binning._ranks import Fractions, Method
from gpureduce.algorithms.binning._sorted_lines import longest_sorted, sort_lines
from gpureduce.gpu._code import Code, flags
from gpureduce.inputs._selection import Selection
from gpureduce.ops._elements import WGSL_NAMES, DType, widened
from gpureduce.runtime._recording import (
    RESULT,
    Constant,
    Recording,
    Scratch,
    check_bindable,
)
from gpureduce.runtime._results import layout_of
from gpureduce.wesl import Scalar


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
    selection = RadixSelection(device, source, groups, len(q.distinct), 1 + method.blends)
    resources = selection.resources(selection.passes) | results.resources
    code = selection.code | results.code
    grid = selection.tally.grid(len(q.places))
    dispatches = [
        *selection.dispatches(results.resources),
        *selection.tally.then("quantiles/finish.wesl", code, resources, grid),
    ]
    return attrs.evolve(results.recording, dispatches=dispatches, rereads=selection.passes > 1)
