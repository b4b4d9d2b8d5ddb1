"""Times several reducers of one source against each other."""

from __future__ import annotations

import itertools
import statistics
import time
from collections.abc import Callable, Sequence

import wgpu

import gpureduce as gr
from benchmarks._harness import Bench
from gpureduce.gpu._dispatch import BoundDispatch, bind, record
from gpureduce.gpu._timing import Stopwatch, uses_timestamps

MOST_RUNS = 50
_FEWEST_RUNS = 4
# A timed pass reads about this much.
_PASS_BYTES = 2 << 30
# After the first rounds, only the default and the shapes this close to the best go on.
_CONTENDING, _CONTENDING_ON_CPU = 1.1, 1.3


def clock_of(bench: Bench) -> str:
    if bench.on_cpu:
        return "CPU time"
    return "timestamps" if uses_timestamps(bench.device) else "host clock"


class Rotation:
    """Equal textures that take turns as the source, so that no cache serves them."""

    def __init__(self, bench: Bench, textures: Sequence[wgpu.GPUTexture], byte_size: int) -> None:
        self._bench, self._watch = bench, Stopwatch(bench.device)
        self._views = [texture.create_view() for texture in textures]
        runs = min(max(_PASS_BYTES // byte_size, _FEWEST_RUNS), MOST_RUNS)
        self._runs = 1 if bench.quick or bench.on_cpu else runs

    def microseconds(self, reducers: Sequence[gr.ReduceTexture]) -> list[float]:
        """For one run of each, the default first. They take turns, so drift touches all alike."""
        passes = [self._dispatches(reducer) for reducer in reducers]
        times: list[list[float]] = [[] for _ in passes]
        typical: Callable[[list[float]], float] = statistics.median_low
        if self._bench.on_cpu:
            # Other programs can only add to CPU time.
            typical = min
        close = _CONTENDING_ON_CPU if self._bench.on_cpu else _CONTENDING
        for number in range(1 if self._bench.quick else 8 if self._bench.on_cpu else 15):
            limit = close * min(map(typical, times)) if number >= 2 else None
            for dispatches, taken in zip(passes, times, strict=True):
                if limit is None or taken is times[0] or typical(taken) <= limit:
                    taken.append(self._seconds(dispatches))
        return [typical(taken) / self._runs * 1e6 for taken in times]

    def _seconds(self, dispatches: list[BoundDispatch]) -> float:
        start = time.process_time()
        elapsed = self._watch.seconds(lambda compute_pass: record(compute_pass, dispatches))
        return time.process_time() - start if self._bench.on_cpu else elapsed

    def _dispatches(self, reducer: gr.ReduceTexture) -> list[BoundDispatch]:
        """Only the view is swapped, since setting `source` would take most of a sweep."""
        reducer._use()
        bound = [
            [
                bind(reducer.device, pipeline, {**resources, "source.texels": view}, grid)
                for (pipeline, resources, grid), _ in reducer._engine._dispatches
            ]
            for view in self._views
        ]
        return list(itertools.chain(*itertools.islice(itertools.cycle(bound), self._runs)))
