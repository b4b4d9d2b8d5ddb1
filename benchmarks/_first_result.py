"""From a ready device and source to a first result, and what compiling does to an event loop."""

from __future__ import annotations

import asyncio
import itertools
import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np

import gpureduce as gr
from benchmarks._harness import UHD, Bench, check, texture_of
from gpureduce.gpu._code import _link

# For each: its class, its arguments, and its target in ms.
_JOBS: dict[str, tuple[Any, tuple[Any, ...], float | None]] = {
    "sum": (gr.ReduceTexture, (gr.ops.sum,), 120),
    "minmax": (gr.ReduceTexture, (gr.ops.minmax,), None),
    "stats": (gr.ReduceTexture, (gr.ops.stats,), 200),
    "histogram": (gr.Histogram, (256, (0, 1)), 200),
    "two quantiles": (gr.Quantiles, ([0.01, 0.99],), 250),
}


def _first_ms(job: str, bound: float, size: tuple[int, int] = (256, 256)) -> float:
    """A `bound` that no earlier run had keeps the shader out of the driver's own cache."""
    data = np.random.default_rng(0).random(size[::-1], np.float32)
    texture = texture_of(gr.default_device(), data, "r32float")
    gr.reduce(texture, gr.ops.count)  # The upload ends here.
    _link.cache_clear()  # type: ignore[attr-defined]
    kind, arguments, _ = _JOBS[job]
    start = time.perf_counter()
    got = kind(
        texture, *arguments, where=f"x < {bound}", pipeline_cache=gr.PipelineCache()
    ).reduce_sync()
    elapsed = time.perf_counter() - start
    if job == "sum":
        check("first sum", got, data.sum(dtype=np.float64), 1e-6 * data.size)
    elif kind is gr.Histogram:
        check("first histogram", got.counts.sum(), data.size)
    else:
        check(f"first {job}", got[1] if kind is gr.Quantiles else got.max, data.max(), 0.02)
    return elapsed * 1e3


def _stall(operator: str, bound: float) -> tuple[float, float, int]:
    """The milliseconds of `prepare` and of the longest frame, and how many values arrived."""
    data = np.random.default_rng(0).random((256, 256), np.float32)
    texture = texture_of(gr.default_device(), data, "r32float")
    other, values = gr.ReduceTexture(texture, gr.ops.max), list[Any]()
    other.reduce_sync()
    work = gr.ReduceTexture(texture, getattr(gr.ops, operator), where=f"x < {bound}")

    async def frames() -> list[float]:
        with other.stream() as stream:
            stream.values.subscribe(values.append)
            times, preparing = [time.perf_counter()], asyncio.create_task(work.prepare())
            while not preparing.done():
                stream.tick()
                await asyncio.sleep(1e-3)
                times.append(time.perf_counter())
        await preparing
        return times

    times = asyncio.run(frames())
    check("streamed maxima", values, [data.max()] * len(values))
    check(f"prepared {operator}", work.reduce_sync().max, data.max())
    longest = max(after - before for before, after in itertools.pairwise(times))
    return (times[-1] - times[0]) * 1e3, longest * 1e3, len(values)


def _new_process(*calls: tuple[Callable[[str, float], Any], str, float]) -> list[Any]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return [process.submit(call, name, bound).result() for call, name, bound in calls]


def _chain_ms(bound: float, *, together: bool) -> float:
    """Prepares four works, of which each reads the one before it."""
    data, op = np.arange(4096, dtype=np.float32), gr.ops.max
    chain: list[Any] = [gr.asarray(data)]
    for length in 512, 64, 8, 1:
        where = f"x > {-bound - length}"
        chain.append(gr.ReduceBuffer(chain[-1], op, shape=(length, 8), axis=1, where=where))
    start = time.perf_counter()
    for work in chain[-1:] if together else chain[1:]:
        work.prepare_sync()
    elapsed = time.perf_counter() - start
    check("prepared chain", chain[-1].reduce_sync(), [data.max()])
    return elapsed * 1e3


def run(bench: Bench) -> None:
    bounds = (2 + each for each in np.random.default_rng().random(100))
    caches = "new to the driver", "in the driver's cache"
    first = _first_ms, "sum", next(bounds)
    # In a process that has never linked `stats`, as at a program's start.
    new_ms, (total, longest, count) = _new_process(first, (_stall, "stats", next(bounds)))
    for cache, ms in zip(caches, [new_ms, *_new_process(first)], strict=True):
        bench.report(f"first sum of a process, shader {cache}", ms, unit="ms")
    for job, (*_, limit) in _JOBS.items():
        bound = next(bounds)
        for cache in caches:
            ms = _first_ms(job, bound, bench.size(UHD))
            bench.report(f"first {job}, shader {cache}", ms, unit="ms", limit=limit)

    note = f"it took {total:,.0f} ms, in which a stream delivered {count} values"
    bench.report("longest stall while stats is prepared", longest, unit="ms", limit=20, note=note)
    ours, theirs = (_chain_ms(next(bounds), together=each) for each in (True, False))
    bench.report("preparing a chain of four", ours, unit="ms", peer="one by one", theirs=theirs)
