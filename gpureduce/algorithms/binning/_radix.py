"""The passes of a radix selection. See `kernels/quantiles/goals.wesl` for the terms."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import wgpu

from gpureduce.algorithms._tiling import count_of
from gpureduce.algorithms.binning._codes import Coding, coding_of
from gpureduce.algorithms.binning._tally import Cells, Tally
from gpureduce.gpu._code import Code, constants, flags, mounted, thresholds
from gpureduce.inputs._input import Input
from gpureduce.runtime._recording import Dispatch, Scratch

# Passes end when so many low bits of an index are left, which at most 2 ** that elements can share.
OPEN_INDEX_BITS = 12
_NARROW_BITS, _WIDE_BITS = 8, 12
_FEW_GOALS = 4
_HINT_BITS = 11
_CENSUS_BYTES = 8
X = {"keep": True, "back": True, "wide": 12, "later": 12}


class _Digit(NamedTuple):
    word: int
    shift: int
    bits: int


def _digits(spans: list[tuple[int, int, int]], first: int, later: int) -> Iterator[_Digit]:
    """Cuts the bits of each span, from its top down to its bottom. The first digit has its own width."""
    width = first
    for word, top, bottom in spans:
        while top > bottom:
            bits = min(width, top)
            top, width = top - bits, later
            yield _Digit(word, top, bits)


def _mask(digits: list[_Digit]) -> list[int]:
    words = [0] * 4
    for word, shift, bits in digits:
        words[word] |= (1 << bits) - 1 << shift
    return words


@functools.lru_cache(maxsize=256)
def _row_code(bits: int, is_first: bool, is_top: bool) -> Code:
    digits = 1 << bits
    code = constants(DIGITS=digits) | thresholds("DIGITS", digits, (2048, 4096))
    return code | flags(FIRST_PASS=is_first, TOP=is_top)


@functools.lru_cache(maxsize=256)
def _tallier(coding: Coding, row: Code, *conditions: str) -> Code:
    code = coding.code | row | flags(*conditions) | constants(HINT_BITS=_HINT_BITS)
    return mounted("tallier", "quantiles/tallier.wesl") | code


class RadixSelection:
    """Finds `sides` times `side_goals` goals for each channel of each group.

    With `is_top`, the one goal is the k-th best element.
    """

    def __init__(
        self,
        device: wgpu.GPUDevice,
        input: Input,
        groups: int | None = None,
        side_goals: int = 1,
        sides: int = 1,
        is_top: bool = False,
    ) -> None:
        self._device, self._input, self._groups, self._is_top = device, input, groups, is_top
        self.coding = coding = coding_of(input.form)
        self._goals = goals = side_goals * sides
        self._job = {
            "side_goals": side_goals,
            "channel_goals": goals,
        }
        self._is_alone = is_alone = groups is None and input.form.channels * input.planes == 1
        self._takes_notes = self._is_top or (is_alone and coding.bits > 2 * _NARROW_BITS and X["keep"])
        # A wide row takes half of the workgroup memory at most.
        memory = device.limits["max-compute-workgroup-storage-size"]
        widest = min(X["wide"], (memory // 8).bit_length() - 1) if is_alone else _NARROW_BITS
        first = widest if coding.bits > 2 * _NARROW_BITS else _NARROW_BITS
        later = max((widest if is_top else first) - (goals - 1).bit_length(), _NARROW_BITS)
        later = min(later, X["later"])
        words = range(is_top, is_top + (coding.bits + 31) // 32)
        spans = [(word, min(coding.bits, 32), 0) for word in reversed(words)]
        spans += [(0, max(count_of(input) - 1, 0).bit_length(), OPEN_INDEX_BITS)] * is_top
        self._digits = list(_digits(spans, first, later))
        self._bits = first, later
        self.tally = self._tally(is_first=True)

    @property
    def passes(self) -> int:
        return len(self._digits)

    def _row(self, is_first: bool) -> Code:
        return _row_code(self._bits[not is_first], is_first, self._is_top)

    @property
    def code(self) -> Code:
        """For a kernel that reads goals or makes codes after the last pass."""
        return self.coding.code | self._row(True)

    def _tally(self, *, is_first: bool, collects: bool = False) -> Tally:
        is_witnessed = self.coding.needs_witness and not self._is_top
        words, extra = (2, "TALLY_WITNESS") if is_witnessed else (1, None)
        is_few = self._goals <= _FEW_GOALS << self._is_alone and self._groups is None
        needs_hints = not (is_first or is_few) and self._groups is None
        has_own_root = self._takes_notes and (self._is_top or not is_first)
        bits = self._bits[not is_first]
        cells = Cells(
            (1 << bits) + 1 if is_first else self._goals << bits,
            words,
            extra,
            fixed_bytes=needs_hints * 4 << _HINT_BITS,
            is_constant=is_first,
            may_spread=bits == _NARROW_BITS,
        )
        conditions = {
            "FEW_GOALS": is_few and not is_first,
            "EIGHT_GOALS": is_few and not is_first and self._goals > _FEW_GOALS,
            "COLLECTS": collects,
        }
        tallier = _tallier(self.coding, self._row(is_first), *filter(conditions.get, conditions))
        root = "quantiles/tiles.wesl" if has_own_root else "tally/tiles.wesl"
        return Tally(self._device, self._input, cells, tallier, self._groups, root)

    def resources(self, done: int) -> dict[str, Any]:
        """For the kernels that come after so many passes."""
        tally, digit = self.tally, self._digits[done : done + 1]
        job = self._job | {
            "prefix_mask": _mask(self._digits[:done]),
            "digit_mask": _mask(digit),
            "shift": digit[0].shift if digit else 0,
            "last_mask": _mask(self._digits[:done][-1:]),
            "last_shift": self._digits[done - 1].shift,
            "has_notes": done > (not self._is_top),
            "back": done % 2 * X["back"],
        }
        size = (32 if self._is_top else 16) * self._goals * tally.channels
        return {
            "select_job": job,
            "known_goals": tally.scratch("the goals", size, done % 2),
            "next_goals": tally.scratch("the goals", size, (done + 1) % 2),
            "channel_census": tally.scratch("the counts", _CENSUS_BYTES * tally.channels),
        }

    def _read(self, tally: Tally, done: int, given: Mapping[str, Any]) -> Iterator[Dispatch]:
        notes = Scratch("the threads' notes", 4 * tally.threads) if self._takes_notes else None
        return tally.read({**given, **self.resources(done), "thread_notes": notes})

    def dispatches(self, given: Mapping[str, Any]) -> Iterator[Dispatch]:
        """`given` has what quantiles/ranks.wesl needs, or with `is_top`, "top_job" and "finalists"."""
        later = self._tally(is_first=False) if self.passes > 1 else self.tally
        for done in range(self.passes):
            tally, rows = (later, self._goals) if done else (self.tally, 1)
            yield from self._read(tally, done, given)
            own, grid = {**given, **self.resources(done)}, (rows, tally.channels, 1)
            yield from tally.then("quantiles/choose.wesl", self._row(not done), own, grid)
        if self._is_top:
            yield from self._read(self._tally(is_first=False, collects=True), self.passes, given)
