"""Reductions along axes beside PyTorch, and host arrays beside NumPy, with the upload."""

from __future__ import annotations

import concurrent.futures
import multiprocessing
import tempfile
import threading
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import gpureduce as gr
from benchmarks._harness import Array, Bench, check
from gpureduce import ops

_STATUS = Path("/proc/self/status")


def _torch_sum(axis: Any, torch: Any, x: Any) -> Any:
    return torch.sum(x, axis)


def _resident(bench: Bench) -> None:
    cases: list[tuple[tuple[int, ...], list[Any], float | None]] = [
        ((8192, 8192), [0, 1], 1.0),
        ((1_000_000, 16), [0, 1], 1.25),
        ((4099, 4099), [0, 1], None),
        ((2160, 3840, 3), [(0, 1), 2], None),
        ((64, 64, 4096), [1, (0, 2)], None),
    ]
    for full_shape, axes, limit in cases:
        shape = (full_shape[0] // 64, *full_shape[1:]) if bench.quick else full_shape
        data = bench.rng.random(shape, np.float32)
        sources = bench.buffers(data)
        for axis in axes:
            work = f"sum of {'×'.join(map(str, full_shape))} over axis {axis}"
            reducer = gr.ReduceBuffer(sources[0], ops.sum, shape=shape, axis=axis)
            want = data.sum(axis, np.float64)
            check(work, reducer.reduce_sync(), want, 1e-6 * want.max())
            on_host = partial(np.sum, axis=axis)
            peer = bench.peer("torch.sum", data, partial(_torch_sum, axis), on_host)
            bench.report(work, bench.gpu_us(reducer, sources), **peer.limit(limit))


def _numpy_stats(x: Array) -> Any:
    finite = x[np.isfinite(x)]
    return finite.size, finite.min(), finite.max(), finite.mean(), finite.std()


def _our_stats(x: Array) -> Any:
    got = gr.reduce(x, ops.stats, skip="nonfinite")
    return got.count, got.min, got.max, got.mean, got.std


def _from_the_host(bench: Bench) -> None:
    cases: list[tuple[str, Any, Any, Any]] = [
        ("sum", np.float32, partial(gr.reduce, op=ops.sum), np.sum),
        ("max", np.float32, partial(gr.reduce, op=ops.max), np.max),
        ("finite stats", np.float32, _our_stats, _numpy_stats),
        ("max", np.float16, partial(gr.reduce, op=ops.max), np.max),
        ("max per channel", np.uint8, partial(gr.reduce, op=ops.max, axis=0), lambda x: x.max(0)),
    ]
    for count in (1 << 14, 1 << 20) if bench.on_cpu else (1 << 14, 1 << 20, 1 << 26):
        # None is zero, so that results can be checked by their ratios.
        numbers = 1 + 254 * bench.rng.random((bench.length(count) // 4, 4), np.float32)
        for name, dtype, ours, theirs in cases:
            data = numbers.astype(dtype)
            work = f"{name} of {count:,} {data.dtype} on the host"
            want = np.asarray(theirs(data), np.float64)
            check(work, ours(data) / want, np.ones_like(want), 1e-4)
            calls = partial(ours, data), partial(theirs, data)
            us, numpy_us = bench.host_us(*calls, repeats=3 if count > 1 << 20 else 21)
            bench.report(work, us / 1000, unit="ms", peer="NumPy", theirs=numpy_us / 1000)


def _own_mib() -> float:
    """Resident memory that no file backs."""
    fields = dict(line.split(":", 1) for line in _STATUS.read_text().splitlines())
    return sum(int(fields[name].split()[0]) for name in ("RssAnon", "RssShmem")) / 1024


def _reduce_mapped(path: Path, axis: int | None) -> tuple[Any, float, float, float]:
    """The sums, the seconds, and the MiB before and at the peak. For a process of its own."""
    gr.default_device()
    before = peak = _own_mib()
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        start, done = time.perf_counter(), threading.Event()
        sums = pool.submit(gr.reduce, np.load(path, mmap_mode="r"), ops.sum, axis=axis)
        sums.add_done_callback(lambda _: done.set())
        while not done.wait(0.005):
            peak = max(peak, _own_mib())
    return sums.result(), time.perf_counter() - start, before, max(peak, _own_mib())


def _memory_mapped(bench: Bench) -> None:
    if not _STATUS.exists():
        print("the memory of a mapped file is measured on Linux only")
        return
    block = bench.rng.random((bench.length(1 << 14), 1024), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        path, repeats = Path(folder, "large.npy"), 64
        mapped = np.lib.format.open_memmap(path, "w+", np.float32, (repeats, *block.shape))
        mapped[:] = block
        mapped.flush()
        size = f"{mapped.nbytes / 2**30:.3g} GiB"
        del mapped
        for axis in (None,) if bench.quick else (None, 0):
            spawn = multiprocessing.get_context("spawn")
            with concurrent.futures.ProcessPoolExecutor(1, spawn) as pool:
                sums, seconds, before, peak = pool.submit(_reduce_mapped, path, axis).result()
            want = repeats * (block.sum(dtype=np.float64) if axis is None else block)
            work = f"memory to sum a mapped {size} file, axis={axis}"
            check(work, sums, want, 1e-6 * float(np.max(want)))
            note = f"the whole process; {before:.0f} before the call, which took {seconds:.1f} s"
            bench.report(work, peak, unit="MiB", limit=512, note=note)


def run(bench: Bench) -> None:
    _resident(bench)
    _from_the_host(bench)
    _memory_mapped(bench)
