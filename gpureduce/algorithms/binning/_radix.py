"""The passes of a radix selection. See `kernels/quantiles/goals.wesl` for the terms."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from gpureduce.algorithms._codes import Coding, coding_of
from gpureduce.algorithms._tally import Cells, Tally
from gpureduce.algorithms._tiling import count_of
from gpureduce.gpu._code import Code, constants, flags, mounted, thresholds
from gpureduce.inputs._input import Input
from gpureduce.runtime._recording import Recording

# TopK makes no pass for the low bits of an index, so in the end this many elements may share the
# k-th best's prefix.
MOST_SHARERS = 4096
_NARROW_BITS, _WIDE_BITS = 8, 12
_FEW_GOALS = 4
_HINT_BITS = 11
# Room for goals.wesl's `Goal`, without TOP and with it, and for its `Census`.
_GOAL_BYTES, _TOP_GOAL_BYTES, _CENSUS_BYTES = 16, 32, 8


class _Digit(NamedTuple):
    word: int
    shift: int
    bits: int


def _digits(spans: list[tuple[int, int, int]], first: int, later: int) -> Iterator[_Digit]:
    """Cuts each span, (word, top bit, bottom bit), into digits, most significant first.

    The very first digit has up to `first` bits, and the others up to `later`.
    """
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
    code = constants(DIGITS=1 << bits) | thresholds("DIGITS", 1 << bits, (2048, 4096))
    return code | flags(FIRST_PASS=is_first, TOP=is_top)


@functools.lru_cache(maxsize=256)
def _tallier(coding: Coding, row: Code, manner: Code) -> Code:
    sizes = constants(HINT_BITS=_HINT_BITS)
    return mounted("tallier", "quantiles/tallier.wesl") | coding.code | row | manner | sizes


class RadixSelection:
    """Finds `sides` times `side_goals` goals for each channel of each group.

    With `is_top`, the one goal is the k-th best element, and a last pass collects the finalists.
    """

    def __init__(
        self,
        recording: Recording,
        input: Input,
        groups: int | None = None,
        side_goals: int = 1,
        sides: int = 1,
        *,
        is_top: bool = False,
    ) -> None:
        self._recording, self._input, self._groups, self._is_top = recording, input, groups, is_top
        self._coding = coding = coding_of(input.form)
        self._side_goals, self._goals = side_goals, side_goals * sides
        # Whether the table has only one channel.
        self._is_alone = groups is None and input.numbers == 1
        # Wide digits save passes. The rows of a pass take half of the workgroup memory at most.
        room = recording.device.limits["max-compute-workgroup-storage-size"] // 8
        widest = min(_WIDE_BITS, room.bit_length() - 1) if self._is_alone else _NARROW_BITS
        first = widest if coding.bits > 2 * _NARROW_BITS else _NARROW_BITS
        later = max((widest if is_top else first) - (self._goals - 1).bit_length(), _NARROW_BITS)
        self._first_bits, self._later_bits = first, later
        words = range((coding.bits + 31) // 32)
        # With `is_top`, word 0 of a code is the index, and the value comes after it.
        spans = [(word + is_top, min(coding.bits, 32), 0) for word in reversed(words)]
        if is_top:
            index_bits = max(count_of(input) - 1, 0).bit_length()
            spans.append((0, index_bits, MOST_SHARERS.bit_length() - 1))
        self._digits = list(_digits(spans, first, later))
        self.passes = len(self._digits)
        self.tally = tally = self._tally(is_first=True)
        size = (_TOP_GOAL_BYTES if is_top else _GOAL_BYTES) * self._goals * tally.channels
        self._goal_buffers = [tally.scratch("the goals", size) for _ in range(2)]
        self._census = tally.scratch("the counts", _CENSUS_BYTES * tally.channels)

    @property
    def code(self) -> Code:
        """The code for a kernel that reads the goals after the last pass."""
        return self._coding.code | self._row(is_first=True)

    def _row(self, *, is_first: bool) -> Code:
        return _row_code(self._first_bits if is_first else self._later_bits, is_first, self._is_top)

    def _tally(self, *, is_first: bool, collects: bool = False) -> Tally:
        is_witnessed = self._coding.needs_witness and not self._is_top
        # Later passes look up the leader of each prefix: in registers if goals are few, else in a
        # table of hints. With groups they search the goals themselves.
        looks_up = not is_first and self._groups is None
        is_few = looks_up and self._goals <= (2 if self._is_alone else 1) * _FEW_GOALS
        bits = self._first_bits if is_first else self._later_bits
        cells = Cells(
            # The first pass has one row of digits, and one more cell that counts NaN.
            (1 << bits) + 1 if is_first else self._goals << bits,
            1 + is_witnessed,
            "TALLY_WITNESS" if is_witnessed else None,
            fixed_bytes=4 << _HINT_BITS if looks_up and not is_few else 0,
            is_constant=is_first,
            # Draining the copies of a wide row takes longer than they save.
            may_spread=bits == _NARROW_BITS,
            widest=max(1 << self._first_bits, self._goals << self._later_bits),
        )
        is_eight = is_few and self._goals > _FEW_GOALS
        manner = flags(FEW_GOALS=is_few, EIGHT_GOALS=is_eight, COLLECTS=collects)
        tallier = _tallier(self._coding, self._row(is_first=is_first), manner)
        root = "choosing/tiles.wesl" if self._is_top else "tally/tiles.wesl"
        return Tally(self._recording, self._input, cells, tallier, self._groups, root)

    def resources(self, done: int) -> dict[str, Any]:
        """What kernels bind once `done` passes are over. Two buffers of goals take turns."""
        digit = self._digits[done : done + 1]
        job = {
            "prefix_mask": _mask(self._digits[:done]),
            "digit_mask": _mask(digit),
            "shift": digit[0].shift if digit else 0,
            "side_goals": self._side_goals,
            "channel_goals": self._goals,
        }
        return {
            "radix_job": job,
            "known_goals": self._goal_buffers[done % 2],
            "next_goals": self._goal_buffers[(done + 1) % 2],
            "channel_census": self._census,
        }

    def record(self, given: Mapping[str, Any]) -> None:
        """`given` is for quantiles/ranks.wesl, or with `is_top` has "top_job" and "finalists"."""
        if self._is_top:
            # Every pass cuts the same tiles, so a thread finds what it noted in the first.
            bests = self.tally.scratch("the best of each thread", 4 * self.tally.threads)
            given = {**given, "thread_bests": bests}
        self._recording.rereads |= self.passes > 1 or self._is_top
        later = self._tally(is_first=False) if self.passes > 1 else self.tally
        for done in range(self.passes):
            tally, rows = (later, self._goals) if done else (self.tally, 1)
            own = {**given, **self.resources(done)}
            row = self._row(is_first=done == 0)
            tally.read(own)
            tally.then("quantiles/choose.wesl", row, own, (rows, tally.channels, 1))
        if self._is_top:
            collection = self._tally(is_first=False, collects=True)
            collection.read({**given, **self.resources(self.passes)})
