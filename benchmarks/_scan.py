"""GPU time of prefix scans, beside CUB."""

from __future__ import annotations

from functools import partial

import numpy as np

import gpureduce as gr
from benchmarks._harness import Bench, check


def run(bench: Bench) -> None:
    length = bench.length(1 << 26)
    floats = bench.rng.random(length, np.float32) + np.float32(0.5)
    cub = bench.cub("scan", floats, partial(np.cumsum, dtype=np.float64))
    for data in floats, bench.rng.integers(0, 1 << 32, length, np.uint32):
        sources = bench.buffers(data)
        scan = gr.PrefixScan(sources[0], dtype=data.dtype)
        if data is floats:
            exact = data.cumsum(dtype=np.float64)
            check("float scan", np.abs(scan.reduce_sync() / exact - 1).max(), 0, 1e-6)
        else:
            check("integer scan", scan.reduce_sync(), data.cumsum(dtype=data.dtype))
        work = f"scan, {data.nbytes / 2**20:g} MiB of {scan.dtype}"
        bench.report(work, bench.gpu_us(scan, sources), **cub.limit(1.0))
