"""The best k elements: a radix selection leaves a few finalists, which are then ranked."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np
import wgpu

from gpureduce._errors import ArgumentError
from gpureduce.algorithms._tiling import count_of
from gpureduce.algorithms.binning._radix import OPEN_INDEX_BITS, RadixSelection
from gpureduce.gpu._code import constants
from gpureduce.gpu._device import most_threads
from gpureduce.inputs._input import Input
from gpureduce.ops._elements import DType, widened
from gpureduce.policy import _table
from gpureduce.runtime._recording import RESULT, Recording, Scratch
from gpureduce.runtime._results import Layout


class Best(NamedTuple):
    values: np.ndarray[Any, Any]
    indices: np.ndarray[Any, Any]


@functools.cache
def _layout(element: DType) -> Layout:
    dtype = np.dtype([("values", widened(element)), ("indices", np.uint32)], align=True)

    def decode(best: Any) -> Best:
        return Best(best["values"].astype(element), best["indices"].astype(np.int64))

    return Layout(dtype, (), decode, is_counted=True)


def top_k(device: wgpu.GPUDevice, input: Input, k: int, largest: bool) -> Recording:
    if (numbers := input.form.channels * input.planes) > 1:
        raise ArgumentError(
            f"TopK ranks one number for each element, not {numbers}; choose a channel or a "
            "component, or make one number of them"
        )
    selection = RadixSelection(device, input, top=(k, largest))
    most = max(min(k - 1 + (1 << OPEN_INDEX_BITS), count_of(input)), 1)
    finalists = {"finalists": Scratch("the finalists", (most + 1) * selection.entry_bytes)}
    threads = math.prod(_table.policy_of(device).shape("elements").workgroup)
    code = selection.code | constants(RANKING_THREADS=min(threads, most_threads(device)))
    resources = {**finalists, **selection.resources(selection.passes), "best_words": RESULT}
    dispatches = [
        *selection.dispatches(finalists),
        *selection.tally.then("choosing/rank.wesl", code, resources, (most, 1, 1)),
    ]
    return Recording(dispatches, _layout(input.form.element).shaped((k,)), rereads=True)
