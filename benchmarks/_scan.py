"""GPU time of prefix scans, beside CUB."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import gpureduce as gr
from benchmarks._harness import UHD, Bench, check


def _flat(bench: Bench) -> None:
    length = bench.length(1 << 26)
    floats = bench.rng.random(length, np.float32) + np.float32(0.5)
    integers = bench.rng.integers(0, 1 << 32, length, np.uint32)
    cub = bench.cub("scan", floats, partial(np.cumsum, dtype=np.float64))
    wide = bench.cub("widening_scan", integers, lambda x: x.cumsum(dtype=np.uint64) - x)
    for data, dtype, peer, limit in [
        (floats, np.float32, cub, 1.1),
        (integers, np.uint32, cub, 1.0),
        (integers, np.uint64, wide, 1.1),
    ]:
        sources = [gr.Array(buffer, data.dtype) for buffer in bench.buffers(data)]
        scan = gr.PrefixScan(sources[0])
        if dtype == np.uint32:
            scan.dtype = dtype
        want = bench.expected(partial(np.cumsum, dtype="f8" if data is floats else dtype), data)
        check("scan", scan.reduce_sync(), want, 1e-6 * want[-1] * (data is floats))
        work = f"scan, {data.nbytes / 2**20:g} MiB of {data.dtype}, into {np.dtype(dtype)}"
        bench.compare(work, bench.gpu_us(scan, sources), peer, limit)


def _along_axes(bench: Bench) -> None:
    data = bench.noise(UHD)[..., 0]
    buffers = bench.buffers(data)
    peers: dict[str, Callable[[Any, Any], Any]] = {
        "torch.cumsum of columns": lambda _, x: x.cumsum(0),
        "torch.cumsum of rows": lambda _, x: x.cumsum(1),
        "two torch.cumsums": lambda _, x: x.cumsum(0).cumsum(1),
        "PyTorch's x + 1": lambda _, x: x + 1,
    }
    cases: list[tuple[str, tuple[int, ...], Any, float | None]] = [
        ("scan of the columns of 4K", data.shape, 0, None),
        ("scan of its rows", data.shape, 1, None),
        ("its summed-area table", data.shape, (0, 1), 0.15),
        ("scan of 4K as lines of 16", (data.size // 16, 16), 1, 1.5),
    ]
    for (work, shape, axis, limit), (name, call) in zip(cases, peers.items(), strict=True):
        sources = [gr.Array(buffer, data.dtype, shape) for buffer in buffers]
        want = data.reshape(shape).astype(np.float64)
        for each in np.atleast_1d(axis):
            want = want.cumsum(each)
        us = bench.checked_us(
            gr.PrefixScan(sources[0], axis=axis), sources, want, 1e-6 * want.max()
        )
        bench.compare(work, us, bench.peer(name, data, call, partial(call, None)), limit)


def run(bench: Bench) -> None:
    _flat(bench)
    _along_axes(bench)
