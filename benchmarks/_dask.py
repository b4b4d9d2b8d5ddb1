"""A Dask worker's peak memory as its array grows ten times, beside Dask's own reductions and flox.

Each figure has a new worker process, which first runs the job on two chunks, to load its libraries
and compile its shaders. The chunks are computed, so nothing holds the array.
"""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import os
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import gpureduce as gr
from benchmarks._harness import Array, Bench, check
from gpureduce import ops

_DAYS = 30
_IMAGE = 270, 480
# In a merge tree, a worker holds a few more results for each further level.
_MOST_GROWTH = 1.25


class _Job(NamedTuple):
    name: str
    # Each takes an array of days × rows × columns, and gives a lazy result.
    ours: Callable[[Any], Any]
    peers: dict[str, Callable[[Any], Any]]
    # How far the peers' results may be from ours.
    tolerance: float


def _months(days: Any) -> Array:
    return np.arange(len(days)) // _DAYS % 12


def _jobs(da: Any, gd: Any) -> list[_Job]:
    def climatology(days: Any) -> Any:
        return gd.reduce(days, ops.mean, 0, by=_months(days)[:, None, None])

    def by_dask(days: Any) -> Any:
        months = _months(days)
        return da.stack([days[months == month].mean(0) for month in np.unique(months)], -1)

    def by_flox(days: Any) -> Any:
        flox = importlib.import_module("flox")
        return flox.groupby_reduce(days.transpose(1, 2, 0), _months(days), func="mean")[0]

    def coordinates(days: Any) -> tuple[Any, Any]:
        return days[:, :, ::2].reshape(-1), days[:, :, 1::2].reshape(-1)

    def density(days: Any) -> Any:
        y, x = coordinates(days)
        pixel = gr.bins(y, _IMAGE[0], (0, 1)), gr.bins(x, _IMAGE[1], (0, 1))
        return gd.reduce(x, ops.count, by=pixel)

    def histogram2d(days: Any) -> Any:
        edges = [np.linspace(0, 1, count + 1).astype(np.float32) for count in _IMAGE]
        return da.histogram2d(*coordinates(days), edges)[0]

    def percentile(days: Any) -> Any:
        return da.percentile(days.reshape(-1), [50])[0]

    flox = {"flox": by_flox} if importlib.util.find_spec("flox") else {}
    return [
        _Job("mean", lambda days: gd.reduce(days, ops.mean), {"Dask": da.mean}, 1e-5),
        _Job("monthly means", climatology, {"Dask": by_dask, **flox}, 1e-5),
        _Job("density image", density, {"Dask": histogram2d}, 0),
        _Job("median", lambda days: gd.quantiles(days, 0.5), {"Dask's estimate": percentile}, 0.02),
    ]


@contextlib.contextmanager
def _worker() -> Iterator[Any]:
    distributed = importlib.import_module("distributed")
    with (
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=1,
            memory_limit=0,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def _measured(job: Callable[[Any], Any], warm_up: Any, days: Any) -> tuple[Array, float, float]:
    """The result, the worker's peak resident MiB, and the seconds."""
    with _worker() as client:
        job(warm_up).compute()
        (pid,) = client.run(os.getpid).values()
        process, is_done = importlib.import_module("psutil").Process(pid), threading.Event()
        sizes: list[int] = []

        def watch() -> None:
            while not sizes or not is_done.wait(0.005):
                sizes.append(process.memory_info().rss)

        watcher, start = threading.Thread(target=watch), time.perf_counter()
        watcher.start()
        try:
            result = job(days).compute()
        finally:
            is_done.set()
            watcher.join()
        return result, max(sizes) / 2**20, time.perf_counter() - start


def run(bench: Bench) -> None:
    if not importlib.util.find_spec("distributed"):
        print("needs the dask extra")
        return
    da, gd = map(importlib.import_module, ("dask.array", "gpureduce.dask"))
    side, fewest = (16, 2) if bench.quick else (256 if bench.on_cpu else 512, 24)

    def array(chunks: int) -> Any:
        """A chunk for each month."""
        shape, rng = (_DAYS * chunks, side, side), da.random.default_rng(0)
        return rng.random(shape, np.float32, chunks=(_DAYS, side, side))

    small, large = array(fewest), array(10 * fewest)
    sizes = [f"{each.nbytes / 2**30:.2g} GiB" for each in (small, large)]
    for job in _jobs(da, gd)[: 2 if bench.quick else None]:
        _, before, _ = _measured(job.ours, array(2), small)
        ours, memory, seconds = _measured(job.ours, array(2), large)
        work = f"{job.name} of {sizes[1]}, a worker's memory"
        bench.report(work, memory, unit="MiB", peer=sizes[0], theirs=before, limit=_MOST_GROWTH)
        for name, peer in job.peers.items():
            theirs, their_memory, their_seconds = _measured(peer, array(2), large)
            check(job.name, ours, theirs, job.tolerance)
            bench.report(work, memory, unit="MiB", peer=name, theirs=their_memory)
            time_work = f"{job.name} of {sizes[1]}"
            bench.report(time_work, seconds, unit="s", peer=name, theirs=their_seconds)
