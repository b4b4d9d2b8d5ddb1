"""GPU time of prefix scans, beside PyTorch."""

from __future__ import annotations

from typing import Any

import numpy as np

import gpureduce as gr
from benchmarks._harness import Array, Bench, check


def _torch_cumsum(torch: Any, x: Any) -> Any:
    # Without `dtype`, PyTorch would widen integers to 64 bits.
    return torch.cumsum(x, 0, dtype=x.dtype)


def _scan(bench: Bench, data: Array) -> None:
    sources = bench.buffers(data)
    scan = gr.PrefixScan(sources[0], dtype=data.dtype)
    if data.dtype.kind == "f":
        exact = data.cumsum(dtype=np.float64)
        check("float scan", np.abs(scan.reduce_sync() / exact - 1).max(), 0, 1e-6)
    else:
        check("integer scan", scan.reduce_sync(), data.cumsum(dtype=data.dtype))
        # PyTorch scans no uint32. Sums of int32 have the same bits.
        data = data.view(np.int32)
    us = bench.gpu_us(scan, sources)
    peer = bench.peer("torch.cumsum", data, _torch_cumsum, lambda x: x.cumsum(dtype=x.dtype))
    bench.report(f"scan, {data.nbytes / 2**20:g} MiB of {scan.dtype}", us, **peer.limit(1.1))


def run(bench: Bench) -> None:
    length = bench.length(1 << 26)
    _scan(bench, bench.rng.random(length, np.float32) + np.float32(0.5))
    _scan(bench, bench.rng.integers(0, 1 << 32, length, np.uint32))
