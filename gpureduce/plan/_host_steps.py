"""Steps that the host takes: loops, timers and text."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any

import attrs

from gpureduce._errors import ArgumentError
from gpureduce.plan._execution import Event, Execution, Segment, Step, prepare_all
from gpureduce.plan._readouts import resolve
from gpureduce.plan._text import displayed, formatted
from gpureduce.plan._values import LoopVariable, Tic, Timer, Value
from gpureduce.runtime._array import Array

NO_TIC = "toc has no tic to measure from; call plan.tic() before it"


@attrs.frozen
class Until:
    """A loop's test, run after every `every` iterations. A nonzero `verdict` ends the loop."""

    steps: tuple[Step, ...]
    verdict: Array
    every: int


@attrs.frozen
class LoopStep(Step):
    iterations: range | Value
    variable: LoopVariable
    body: tuple[Step, ...]
    until: Until | None = None

    def prepare(self) -> None:
        prepare_all([*self.body, *(self.until.steps if self.until else ())])

    def perform(self, execution: Execution) -> Iterator[Event]:
        numbers, known, until = self.iterations, execution.known, self.until
        numbers = numbers if isinstance(numbers, range) else range(numbers.evaluate(known))
        for done, known[self.variable] in enumerate(numbers, 1):
            yield from execution.perform(self.body)
            if until and done % until.every == 0:
                yield from execution.perform(until.steps)
                if (yield from resolve([until.verdict], execution))[0]:
                    return


@attrs.frozen
class StartTimer(Step):
    tic: Tic

    def perform(self, execution: Execution) -> Iterator[Event]:
        yield from execution.wait()
        execution.tics.pop(self.tic, None)
        execution.tics[self.tic] = time.perf_counter()


@attrs.frozen
class ReadTimer(Step):
    timer: Timer
    # None stands for the tic that ran last.
    since: Tic | None
    label: str
    prints: bool

    def perform(self, execution: Execution) -> Iterator[Event]:
        since = self.since or next(reversed(execution.tics), None)
        if since not in execution.tics:
            raise ArgumentError(f"{NO_TIC}, outside a loop that has no trips")
        yield from execution.wait()
        seconds = execution.known[self.timer] = time.perf_counter() - execution.tics[since]
        execution.segments.append(Segment(len(execution.segments) + 1, seconds, self.label))
        if self.prints:
            yield from execution.print(f"{self.label or 'Elapsed time'}: {seconds:.6f} seconds")


@attrs.frozen
class Emit(Step):
    format: str
    values: tuple[Any, ...]

    def perform(self, execution: Execution) -> Iterator[Event]:
        values = yield from resolve(self.values, execution)
        yield from execution.print(formatted(self.format, values))


@attrs.frozen
class Display(Step):
    label: str
    value: Any
    shape: tuple[int, ...] | None

    def perform(self, execution: Execution) -> Iterator[Event]:
        (value,) = yield from resolve([self.value], execution)
        yield from execution.print(displayed(self.label, value, self.shape))
