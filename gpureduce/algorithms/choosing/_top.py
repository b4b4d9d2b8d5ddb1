"""The best k elements: rounds or a radix selection leave a few finalists, which are then ranked."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

import numpy as np
import wgpu

from gpureduce._errors import ArgumentError
from gpureduce.algorithms._tally import Cells, Tally
from gpureduce.algorithms._tiling import threads_of
from gpureduce.algorithms.binning._codes import Coding, coding_of
from gpureduce.algorithms.binning._radix import MOST_SHARERS, RadixSelection
from gpureduce.gpu._code import Code, constants, flags, mounted
from gpureduce.gpu._device import cached_on_device
from gpureduce.inputs._input import Input
from gpureduce.ops._elements import DType, value_code, widened
from gpureduce.policy import _table
from gpureduce.policy._table import Policy
from gpureduce.runtime._recording import RESULT, Dispatch, Kernel, Recording, Scratch
from gpureduce.runtime._results import Layout

# One tile may take a round for each of the k best, so for a larger k a radix selection is faster.
_MOST_IN_ROUNDS = 16
# In each round a tile looks at all others, in a loop that lavapipe limits.
_MOST_RIVALS = 1 << 14
# Ranking gets this many workgroups beyond k. Each takes finalists in turn until none are left.
_SPARE_WORKGROUPS = 256
_CODE_BYTES = _FINALIST_BYTES = 16


class Best(NamedTuple):
    values: np.ndarray[Any, Any]
    indices: np.ndarray[Any, Any]


@functools.cache
def _layout(element: DType) -> Layout:
    dtype = np.dtype([("values", widened(element)), ("indices", np.uint32)], align=True)

    def decode(best: Any) -> Best:
        return Best(best["values"].astype(element), best["indices"].astype(np.int64))

    return Layout(dtype, (), decode, is_counted=True)


@functools.lru_cache(maxsize=256)
def _contender(coding: Coding, is_first: bool) -> Code:
    code = coding.code | flags("TOP", FIRST_PASS=is_first) | constants(MOST_WANTED=_MOST_IN_ROUNDS)
    return mounted("tallier", "choosing/contender.wesl") | code


def _round_tally(device: wgpu.GPUDevice, input: Input, is_first: bool) -> Tally:
    """The rounds borrow a tally's way of reading tiles, but have no table."""
    tallier = _contender(coding_of(input.form), is_first)
    return Tally(device, input, Cells(0), tallier, None, "choosing/rounds.wesl")


@cached_on_device
def _rank_kernel(device: wgpu.GPUDevice, policy: Policy, coding: Coding, value: DType) -> Kernel:
    threads = threads_of(device, policy.shape("elements"))
    code = coding.code | value_code(value, device) | flags("TOP") | constants(THREADS=threads)
    return Kernel("choosing/rank.wesl", code)


def top_k(device: wgpu.GPUDevice, input: Input, k: int, largest: bool) -> Recording:
    if input.numbers > 1:
        raise ArgumentError(
            f"TopK ranks one number for each element, not {input.numbers}; choose a channel or a "
            "component, or make one number of them"
        )
    form, coding = input.form, coding_of(input.form)
    # Codes are ranked from the least, so the largest values come first once their bits are flipped.
    flips = (1 << min(coding.bits, 32)) - 1 if largest else 0
    job = {"top_job": {"wanted": k, "flips": flips}}
    rounds = [_round_tally(device, input, is_first) for is_first in (True, False)]
    is_small = k <= _MOST_IN_ROUNDS and rounds[0].tiles <= _MOST_RIVALS
    # The most finalists there can be. In rounds, the n-th best tile gives up k + 1 - n at most.
    most = k * (k + 1) // 2 if is_small else k - 1 + MOST_SHARERS
    shared = {**job, "finalists": Scratch("the finalists", (most + 1) * _FINALIST_BYTES)}
    if is_small:
        bests = {"tile_bests": Scratch("the best of each tile", _CODE_BYTES * rounds[0].tiles)}
        dispatches = [each for tally in rounds for each in tally.read(shared | bests)]
    else:
        dispatches = list(RadixSelection(device, input, is_top=True).dispatches(shared))
    # Unless many elements are equal, the finalists are hardly more than k.
    workgroups = min(most, k + _SPARE_WORKGROUPS)
    own = {"best_words": RESULT, "rank_job": {"workgroups": workgroups}}
    kernel = _rank_kernel(device, _table.policy_of(device), coding, widened(form.element))
    dispatches.append(Dispatch(kernel, shared | own, (workgroups, 1, 1)))
    return Recording(dispatches, _layout(form.element).shaped((k,)), rereads=True)
