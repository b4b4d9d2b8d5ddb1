"""`tune`: times launch shapes on a reducer's own source, and applies the best."""

from __future__ import annotations

import math
import numbers
import os
import statistics
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import attrs

from gpureduce._advice import advising
from gpureduce._errors import ArgumentError, ArgumentTypeError, DeviceError
from gpureduce._reactive import graph_lock
from gpureduce.api._reduce_buffer import ReduceBuffer
from gpureduce.api._reduce_texture import ReduceTexture, ReduceTextureToBuffer
from gpureduce.api._scan import PrefixScan
from gpureduce.gpu._device import is_cpu
from gpureduce.gpu._dispatch import record
from gpureduce.gpu._timing import Recorder, Stopwatch
from gpureduce.tuning._shapes import free_shapes, octaves, shapes_of_tile
from gpureduce.tuning._trial import ExpectedResult, Trials, tiling_of

Tunable = ReduceTexture | ReduceTextureToBuffer | ReduceBuffer | PrefixScan
# The values of the two properties: a workgroup and a block.
Candidate = tuple[Any, Any]

_DEFAULT: Candidate = None, None
# The search's share of the time. In the rest, the fastest few are timed against the present shape.
_SEARCH_SHARE = 0.75
_FINALISTS = 3
_SEARCH_ROUNDS, _FINAL_ROUNDS, _FEWEST_FINAL_ROUNDS = 3, 9, 3
# A smaller gain than this may be noise.
_LEAST_GAIN = 0.02
# A timed pass repeats the work until it takes about this long.
_PASS_SECONDS = 3e-3
_MOST_DISPATCHES = 256
# Each shape that is being compiled holds a result buffer.
_MOST_RESULT_BYTES = 1 << 30


@attrs.frozen
class Timing:
    """A shape, as values of the reducer's properties, and how long one run takes with it."""

    workgroup: Any
    block: Any
    seconds: float
    # Whether this shape gave the same result as the shape that the reducer had.
    agrees: bool


@attrs.frozen(repr=False)
class Tuning:
    """The table of `tune`: a sequence of `Timing`, the fastest first."""

    rows: tuple[Timing, ...]
    before: Timing
    applied: Timing
    # How many shapes there was no time for.
    untried: int
    _names: tuple[str, str]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Timing:
        return self.rows[index]

    @property
    def properties(self) -> dict[str, Any]:
        """The applied shape, as keyword arguments for another reducer."""
        return dict(zip(self._names, (self.applied.workgroup, self.applied.block), strict=True))

    def __repr__(self) -> str:
        lines = [f"{self._names[0]:<24}{self._names[1]:<14}{'µs':>12}"]
        for row in self.rows:
            notes = {
                "default": (row.workgroup, row.block) == _DEFAULT,
                "before": row is self.before,
                "applied": row is self.applied,
                "DISAGREES": not row.agrees,
            }
            noted = ", ".join(note for note, applies in notes.items() if applies)
            line = f"{row.workgroup!s:<24}{row.block!s:<14}{row.seconds * 1e6:>12,.2f}  {noted}"
            lines.append(line.rstrip())
        if self.untried:
            lines.append(f"{self.untried} more were not tried; allow more seconds")
        return "\n".join(lines)


@advising
def tune(reducer: Tunable, *, seconds: float = 4.0) -> Tuning:
    """Times launch shapes on the reducer's own source, and applies the fastest.

    The present shape stays unless another is 2% faster. A shape whose result disagrees with the
    present shape's is never applied, and causes a `RuntimeWarning`. The usual cause is an operator
    that is not associative. If `tune` fails or is interrupted, the reducer is as it was.

    The clock is the GPU's if the device has `timestamp-query`, and otherwise the host's. The source
    is read again and again, so a source that fits the GPU's cache is timed from there.

    Args:
        reducer: A `ReduceTexture`, `ReduceTextureToBuffer`, `ReduceBuffer` or `PrefixScan`.
        seconds: About how long to search, since a compile that has begun runs to its end.
            `math.inf` tries every shape.

    Returns:
        A table whose `rows` have the `workgroup`, `block`, `seconds` and `agrees` of each shape,
        the fastest first. `before` and `applied` are the rows of the reducer's old and new shape,
        and `untried` counts the shapes that there was no time for. `properties` has the keywords
        that give another reducer the applied shape. Nothing is saved.

    Examples:
        >>> values = gr.asarray(np.float32([3, 1, 4]))
        >>> table = gr.tune(gr.ReduceBuffer(values, ops.sum), seconds=0.01)
        >>> print(gr.ReduceBuffer(values, ops.sum, **table.properties).reduce_sync())
        8.0
    """
    _check_arguments(reducer, seconds)
    start = time.perf_counter()
    contest = _Contest(reducer)
    untried = contest.search(start + _SEARCH_SHARE * seconds)
    winner = contest.final(start + seconds)
    rows = tuple(sorted(contest.timings.values(), key=lambda row: row.seconds))
    table = Tuning(rows, contest.timings[contest.present], winner, untried, contest.names)
    if wrong := sum(not row.agrees for row in rows):
        warnings.warn(
            f"{wrong} of {len(rows)} launch shapes gave another result, and were ruled out; check "
            "the operator with gpureduce.testing.check_op, and that nothing writes the source",
            RuntimeWarning,
            stacklevel=2,
        )
    _apply(reducer, table.properties)
    return table


def _check_arguments(reducer: object, seconds: object) -> None:
    if not isinstance(reducer, Tunable):
        raise ArgumentTypeError(
            "tune takes a ReduceTexture, ReduceTextureToBuffer, ReduceBuffer or PrefixScan, whose "
            f"launch shape can be set, not {type(reducer).__name__}"
        )
    if isinstance(seconds, bool) or not isinstance(seconds, numbers.Real):
        raise ArgumentTypeError(f"seconds must be a number, not {seconds!r}")
    if not float(seconds) > 0:
        raise ArgumentError(f"seconds must be above 0, not {seconds}; math.inf tries every shape")


def _apply(reducer: Tunable, properties: dict[str, Any]) -> None:
    """Sets both properties or neither, even if interrupted."""
    with graph_lock:
        before = {name: getattr(reducer, name) for name in properties}
        try:
            for name, value in properties.items():
                setattr(reducer, name, value)
        except BaseException:
            for name, value in before.items():
                setattr(reducer, name, value)
            raise


class _Contest:
    def __init__(self, reducer: Tunable) -> None:
        self._trials = Trials(reducer)
        with self._trials.make({}) as trial:
            self.names: tuple[str, str] = trial._request.names
            self.present: Candidate = getattr(trial, self.names[0]), getattr(trial, self.names[1])
            self._reference = ExpectedResult(trial.reduce_sync(), self._trials)
            self._watch = Stopwatch(trial.device)
            self._waiting = self._by_promise(trial)
            # A CPU adapter compiles at the first dispatch, so threads would gain nothing.
            room = max(_MOST_RESULT_BYTES // trial.result.size, 1)
            self._at_once = 1 if is_cpu(trial.device) else min(os.cpu_count() or 1, room)
            self.timings = {self.present: Timing(*self.present, self._seconds(trial), True)}

    def _by_promise(self, present: Any) -> list[Candidate]:
        """The library's default first, and then the shapes that are most like it."""
        with self._trial(_DEFAULT) as default:
            usual = tiling_of(default)
            if isinstance(present, ReduceTextureToBuffer):
                shapes = shapes_of_tile(present.device, tuple(present.tile_size or ()))
                first = [_DEFAULT] * (default.tile_size == present.tile_size)
            else:
                shapes, first = free_shapes(present.device), [_DEFAULT]
        shapes.sort(
            key=lambda shape: (
                octaves(math.prod(shape[0]), usual.threads)
                + octaves(math.prod(shape[1]), usual.capacity / usual.threads)
            )
        )
        is_flat = isinstance(present, ReduceBuffer | PrefixScan)
        rest = [(math.prod(a), math.prod(b)) if is_flat else (a, b) for a, b in shapes]
        return [shape for shape in dict.fromkeys(first + rest) if shape != self.present]

    def _trial(self, shape: Candidate) -> Any:
        return self._trials.make(dict(zip(self.names, shape, strict=True)))

    def _compiled(self, shape: Candidate) -> Any:
        """None if the shape is past a limit of the device."""
        try:
            trial = self._trial(shape)
            trial._use()
        except (ArgumentError, DeviceError):
            return None
        return trial

    def search(self, deadline: float) -> int:
        """Returns how many shapes are left. Nothing compiles while anything is timed."""
        waiting = self._waiting

        def goes_on() -> bool:
            return bool(waiting) and (waiting[0] == _DEFAULT or time.perf_counter() < deadline)

        with ThreadPoolExecutor(self._at_once) as pool:
            while goes_on():
                compiled = list(pool.map(self._compiled, waiting[: self._at_once]))
                while compiled and goes_on():
                    shape, trial = waiting.pop(0), compiled.pop(0)
                    if trial is not None:
                        agrees = self._reference.agrees_with(trial.reduce_sync())
                        self.timings[shape] = Timing(*shape, self._seconds(trial), agrees)
        return len(waiting)

    def final(self, deadline: float) -> Timing:
        """Times the fastest again, in turns, since a GPU's clock drifts during the search."""
        timings = self.timings
        agreeing = [shape for shape in timings if timings[shape].agrees]
        fastest = sorted(agreeing, key=lambda shape: timings[shape].seconds)[:_FINALISTS]
        # In order of preference.
        shapes = [s for s in dict.fromkeys([self.present, _DEFAULT, *fastest]) if s in agreeing]
        if len(shapes) == 1:
            return timings[self.present]
        passes = [self._timed_pass(self._trial(s), timings[s].seconds) for s in shapes]
        rounds: list[list[float]] = []
        while len(rounds) < _FEWEST_FINAL_ROUNDS or (
            len(rounds) < _FINAL_ROUNDS and time.perf_counter() < deadline
        ):
            rounds.append([self._watch.seconds(timed) / runs for timed, runs in passes])
        for shape, taken in zip(shapes, zip(*rounds, strict=True), strict=True):
            timings[shape] = attrs.evolve(timings[shape], seconds=statistics.median(taken))
        best = min((timings[shape] for shape in shapes), key=lambda row: row.seconds)
        allowed = min(best.seconds * (1 + _LEAST_GAIN), timings[self.present].seconds)
        preferred = (timings[shape] for shape in shapes if shape in (self.present, _DEFAULT))
        return next((row for row in preferred if row.seconds <= allowed), best)

    def _seconds(self, trial: Any) -> float:
        timed, runs = self._timed_pass(trial, self._watch.seconds(trial.dispatches))
        return min(self._watch.seconds(timed) for _ in range(_SEARCH_ROUNDS)) / runs

    @staticmethod
    def _timed_pass(trial: Any, run_seconds: float) -> tuple[Recorder, int]:
        dispatches = trial._use().bound.dispatches
        most = _MOST_DISPATCHES // max(len(dispatches), 1)
        runs = max(min(int(_PASS_SECONDS / max(run_seconds, 1e-9)), most), 1)
        return partial(record, dispatches=dispatches * runs), runs
