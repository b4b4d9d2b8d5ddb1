"""Radix selection, which finds the elements of given ranks without sorting.

A *target* is an element that is wanted by its rank. Each pass finds one more digit of every
target's key, by counting the next digit of the elements that share the target's *prefix*: the
digits found so far. The shaders start at kernels/quantiles/targets.wesl.

Elements of 32 bits are read three times. Reading them once, within brackets from a sample, is no
quicker: for a 4K image on an H100, sampling takes 13 µs, the read 21 to 26, and selecting among the
elements that it keeps 20.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from gpureduce.algorithms._privatised import Cells, PrivatisedHistogram
from gpureduce.algorithms._radix_keys import KeyEncoding, encoding_of
from gpureduce.algorithms._tiling import count_of
from gpureduce.gpu._code import ShaderParts, constants, flags, mounted, thresholds
from gpureduce.inputs._input import Input
from gpureduce.runtime._recording import Recording

# TopK makes no pass for the low bits of an index, so in the end this many elements may share the
# k-th best's prefix.
LARGEST_LAST_BUCKET = 4096
# The bits of a digit. Wide digits take a key of 32 bits in three passes instead of four.
_NARROW_BITS, _WIDE_BITS = 8, 12
# The prefixes of this many targets stay in registers, which spares each element a look-up.
_FEW_TARGETS = 4
# More targets are found through a hash table with 2 to this power entries.
_HINT_BITS = 11
# The sizes of the shader's structs: `Target`, `Target` with TOP_K, and `ElementCounts`.
_TARGET_BYTES, _TOP_TARGET_BYTES, _COUNTS_BYTES = 16, 32, 8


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


class RankFinder:
    """Finds `side_targets` targets for each channel of each group.

    With `sides=2` it also finds the element after each target, for interpolation. With `is_top_k`,
    the target is the k-th best element, and a last pass collects the candidates for the best k.
    """

    def __init__(
        self,
        recording: Recording,
        input: Input,
        groups: int | None = None,
        side_targets: int = 1,
        sides: int = 1,
        *,
        is_top_k: bool = False,
        fixed: tuple[KeyEncoding, int] | None = None,
    ) -> None:
        """`fixed` gives the encoding and the bits of a digit, where several inputs must agree."""
        self._recording, self._input, self._groups = recording, input, groups
        self._is_top_k = is_top_k
        self._encoding = encoding = fixed[0] if fixed else encoding_of(input.signature)
        self._side_targets, self._targets = side_targets, side_targets * sides
        # Whether the table has only one channel.
        self._is_alone = groups is None and input.numbers == 1
        has_few_targets = self._is_alone and encoding.bits == 32 and self._targets <= _FEW_TARGETS
        self._takes_notes = is_top_k or (has_few_targets and not fixed)
        # Wide digits save passes. The rows of a pass take half of the workgroup memory at most.
        room = recording.device.limits["max-compute-workgroup-storage-size"] // 8
        widest = min(_WIDE_BITS, room.bit_length() - 1) if self._is_alone else _NARROW_BITS
        first = widest if encoding.bits > 2 * _NARROW_BITS else _NARROW_BITS
        later = max(
            (widest if is_top_k else first) - (self._targets - 1).bit_length(), _NARROW_BITS
        )
        first, later = (fixed[1], fixed[1]) if fixed else (first, later)
        self._first_bits, self._later_bits = first, later
        words = range((encoding.bits + 31) // 32)
        # With `is_top_k`, word 0 of a key is the index, and the value comes after it.
        spans = [(word + is_top_k, min(encoding.bits, 32), 0) for word in reversed(words)]
        if is_top_k:
            index_bits = max(count_of(input) - 1, 0).bit_length()
            spans.append((0, index_bits, LARGEST_LAST_BUCKET.bit_length() - 1))
        self._digits = list(_digits(spans, first, later))
        self.passes = len(self._digits)
        self.table = table = self._histogram(is_first=True)
        size = (_TOP_TARGET_BYTES if is_top_k else _TARGET_BYTES) * self._targets * table.channels
        self._target_buffers = [table.scratch("the targets", size) for _ in range(2)]
        self._element_counts = table.scratch("the counts", _COUNTS_BYTES * table.channels)

    @property
    def code(self) -> ShaderParts:
        """The code for a kernel that reads the targets after the last pass."""
        return self._encoding.code | flags(CELL_WITNESS=self._encoding.needs_witness)

    def table_of(self, done: int) -> PrivatisedHistogram:
        """The histogram that counts the next digit once `done` passes are over."""
        return self._histogram(is_first=False) if done else self.table

    def _row(self, *, is_first: bool) -> ShaderParts:
        digits = 1 << (self._first_bits if is_first else self._later_bits)
        code = constants(DIGITS=digits) | thresholds("DIGITS", digits, (2048, 4096))
        return code | flags(FIRST_PASS=is_first, TOP_K=self._is_top_k)

    def _histogram(self, *, is_first: bool, collects: bool = False) -> PrivatisedHistogram:
        is_witnessed = self._encoding.needs_witness and not self._is_top_k
        # Later passes look up which target has an element's prefix: in registers if the targets are
        # few, else in a hash table. With groups they search the list of targets.
        looks_up = not is_first and self._groups is None
        is_few = looks_up and self._targets <= (2 if self._is_alone else 1) * _FEW_TARGETS
        bits = self._first_bits if is_first else self._later_bits
        cells = Cells(
            # The first pass has one row of digits, and one more cell that counts NaN.
            (1 << bits) + 1 if is_first else self._targets << bits,
            1 + is_witnessed,
            "CELL_WITNESS" if is_witnessed else None,
            fixed_bytes=4 << _HINT_BITS if looks_up and not is_few else 0,
            is_constant=is_first,
            # Draining the copies of a wide row takes longer than they save.
            may_spread=bits == _NARROW_BITS,
            widest=max(1 << self._first_bits, self._targets << self._later_bits),
        )
        is_eight = is_few and self._targets > _FEW_TARGETS
        binner = mounted("binner", "quantiles/binner.wesl") | self._encoding.code
        binner |= self._row(is_first=is_first) | constants(HINT_BITS=_HINT_BITS)
        binner |= flags(FEW_TARGETS=is_few, EIGHT_TARGETS=is_eight, COLLECTS=collects)
        root = "quantiles/passes.wesl" if self._takes_notes else "privatised/tiles.wesl"
        return PrivatisedHistogram(self._recording, self._input, cells, binner, self._groups, root)

    def resources(self, done: int) -> dict[str, Any]:
        """What kernels bind once `done` passes are over. Two buffers of targets take turns."""
        digit = self._digits[done : done + 1]
        job = {
            "prefix_mask": _mask(self._digits[:done]),
            "digit_mask": _mask(digit),
            "shift": digit[0].shift if digit else 0,
            "side_targets": self._side_targets,
            "channel_targets": self._targets,
        }
        return {
            "radix_job": job,
            "known_targets": self._target_buffers[done % 2],
            "next_targets": self._target_buffers[(done + 1) % 2],
            "channel_counts": self._element_counts,
        }

    def record(self, given: Mapping[str, Any], code: ShaderParts | None = None) -> None:
        """Records all passes.

        `given` and `code` tell the kernels the target ranks, or with `is_top_k` where candidates
        go.
        """
        if self._takes_notes:
            # Each thread notes which digits it has seen, and skips later passes that want none of
            # them. Every pass cuts the same tiles, so a thread has the same elements each time.
            notes = self.table.scratch("the note of each thread", 4 * self.table.threads)
            given = {**given, "thread_notes": notes}
        self._recording.rereads |= self.passes > 1 or self._is_top_k
        later = self.table_of(self.passes - 1)
        for done in range(self.passes):
            table, rows = (later, self._targets) if done else (self.table, 1)
            own = {**given, **self.resources(done)}
            row = self._row(is_first=done == 0)
            table.count(own)
            choosing = row | code if code and not done else row
            table.drain("quantiles/choose.wesl", choosing, own, (rows, table.channels, 1))
        if self._is_top_k:
            collection = self._histogram(is_first=False, collects=True)
            collection.count({**given, **self.resources(self.passes)})
