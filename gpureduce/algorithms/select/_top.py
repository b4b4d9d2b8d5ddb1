"""The best k elements: the first k of a sort, or for a small k a selection, which is much quicker.

A selection leaves a few candidates, which are then ranked. It is a radix selection, or for the
smallest k it goes in *rounds*: in each round, a tile gives up its best remaining element. For the
top 10 of a 4K image, rounds take 28 µs on an H100, a radix selection 70, and the sort over 400.
"""

from __future__ import annotations

from collections.abc import Iterable

import attrs

from gpureduce.algorithms._privatised import Cells, PrivatisedHistogram
from gpureduce.algorithms._radix_keys import encoding_of
from gpureduce.algorithms._tiling import count_of, threads_of
from gpureduce.algorithms.quantiles._radix import LARGEST_LAST_BUCKET, RankFinder
from gpureduce.algorithms.regions._top import best_of_regions
from gpureduce.algorithms.select._layouts import best_layout
from gpureduce.algorithms.sort._groups import sorted_groups
from gpureduce.algorithms.sort._sort import check_one_number, sort_all, take_first
from gpureduce.algorithms.sort._sorted import SortedGroups, SortOptions
from gpureduce.gpu._code import constants, flags, mounted
from gpureduce.groups._kinds import Groups
from gpureduce.groups._overlapping import InRegions
from gpureduce.inputs._input import Input
from gpureduce.inputs._selection import SelectedInput
from gpureduce.ops._elements import value_code, widened
from gpureduce.runtime._recording import Kernel, Recording, Result

# The time to rank candidates grows with their square.
_MOST_SELECTED = 4096
# One tile may take a round for each of the k best, so for a larger k a radix selection is faster.
_MOST_IN_ROUNDS = 16
# In each round a tile looks at all others, in a loop that lavapipe limits.
_MOST_RIVALS = 1 << 14
# Ranking gets this many workgroups beyond k. Each takes candidates in turn until none are left.
_SPARE_WORKGROUPS = 256
_KEY_BYTES = _CANDIDATE_BYTES = 16


def _round(recording: Recording, input: Input, is_first: bool) -> PrivatisedHistogram:
    """One of the two passes of the rounds. It reads tiles as a histogram does, but has no cells."""
    binner = mounted("binner", "select/thread_best.wesl") | encoding_of(input.signature).code
    binner |= flags("TOP_K", FIRST_PASS=is_first) | constants(MOST_WANTED=_MOST_IN_ROUNDS)
    return PrivatisedHistogram(recording, input, Cells(0), binner, None, "select/rounds.wesl")


def top_k(
    recording: Recording, input: SelectedInput, groups: Groups | None, k: int, largest: bool
) -> Result:
    """With no `groups`, the result has a count. Groups of fewer than k are filled with index −1."""
    check_one_number(input, "TopK")
    element, options = input.signature.element, SortOptions(indices=True, descending=largest)
    is_full = count_of(input) >= k and not input.is_filtered
    layout = attrs.evolve(best_layout(element), shape=(k,), is_full=is_full)
    if groups is not None:
        layout = attrs.evolve(layout, shape=(*groups.shape, k), is_counted=False)
    result = recording.output(layout, "ask for a smaller k, or fewer groups")
    pieces: Iterable[SortedGroups]
    if isinstance(groups, InRegions):
        pieces = best_of_regions(recording, input, groups, options, k)
    elif groups is not None:
        pieces = sorted_groups(recording, input, groups, options)
    elif k <= _MOST_SELECTED:
        _select_best(recording, input, k, largest, result)
        return result
    else:
        (values, indices), length = sort_all(recording, input, options)
        count = recording.array("u4", (1,), "the count", "")
        for words in count, result.tail():
            recording.fill(words, attrs.evolve(length, most=min(length.most, k)))
        pieces = [SortedGroups(0, 1, count, values, indices, steps=(0, 1))]
    take_first(recording, pieces, widened(element), k, 1, result)
    return result


def _select_best(recording: Recording, input: Input, k: int, largest: bool, result: Result) -> None:
    signature, encoding = input.signature, encoding_of(input.signature)
    rounds = [_round(recording, input, is_first) for is_first in (True, False)]
    is_small = k <= _MOST_IN_ROUNDS and rounds[0].tiles <= _MOST_RIVALS
    # The most candidates there can be. In rounds, the n-th best tile gives up k + 1 - n at most.
    most = k * (k + 1) // 2 if is_small else k - 1 + LARGEST_LAST_BUCKET
    candidates = rounds[0].scratch("the candidates", (most + 1) * _CANDIDATE_BYTES)
    shared = {"top_job": {"wanted": k}, "candidates": candidates, **encoding.order(largest)}
    recording.rereads = True
    if is_small:
        bests = rounds[0].scratch("the best of each tile", _KEY_BYTES * rounds[0].tiles)
        for table in rounds:
            table.count({**shared, "tile_bests": bests})
    else:
        RankFinder(recording, input, is_top_k=True).record(shared)
    # Unless many elements are equal, the candidates are hardly more than k.
    workgroups = min(most, k + _SPARE_WORKGROUPS)
    own = {"best_words": result.buffer, "rank_job": {"workgroups": workgroups}}
    threads = threads_of(recording.device, recording.policy.shape("elements"))
    code = encoding.code | value_code(widened(signature.element), recording.device)
    kernel = Kernel("select/rank.wesl", code | flags("TOP_K") | constants(THREADS=threads))
    recording.dispatch(kernel, shared | own, (workgroups, 1, 1))
