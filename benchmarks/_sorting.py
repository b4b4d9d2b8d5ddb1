"""GPU time and working memory of sorts, beside CUB and PyTorch."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import gpureduce as gr
from benchmarks._harness import UHD, Array, Bench, check
from benchmarks._memory import working_bytes


def _sort_us(bench: Bench, data: Array, **properties: Any) -> float:
    sources = [gr.Array(buffer, data.dtype, data.shape) for buffer in bench.buffers(data)]
    sort = gr.Sort(sources[0], **properties)
    used = working_bytes(sort)
    reference = partial(np.argsort, kind="stable") if sort.indices else np.sort
    check("sort", sort.read_sync(), bench.expected(reference, data))
    if data.shape == (bench.length(1 << 23),):
        # The result's buffer serves the passes too, so it counts.
        allowed = (2.2 * data.nbytes * (1 + sort.indices)) / 2**20 + 1
        work = f"memory to sort {data.size:,} {'indices' if sort.indices else 'keys'}"
        bench.report(work, used / 2**20, unit="MiB", limit=allowed)
    return bench.gpu_us(sort, sources)


def _torch_sort(bench: Bench, data: Array) -> Any:
    return bench.peer("torch.sort", data, lambda torch, x: torch.sort(x, stable=True), np.sort)


def run(bench: Bench) -> None:
    for power, limit in (20, 1.25), (23, 1.5), (26, 1.6):
        data = bench.rng.standard_normal(bench.length(1 << power), np.float32)
        cub = bench.cub("sort", data, np.sort)
        bench.compare(f"sort, {data.size:,} float32", _sort_us(bench, data), cub, limit)
        if power == 23:
            us = _sort_us(bench, data, indices=True)
            bench.compare("  their indices", us, _torch_sort(bench, data), 1.2)
    image = bench.noise(UHD)[..., 0]
    for work, data, limit in (
        ("the rows of 4K", image, 1.0),
        ("4K as rows of 64", image.reshape(-1, 16 if bench.quick else 64), 0.2),
    ):
        bench.compare(
            f"sort, {work}", _sort_us(bench, data, axis=1), _torch_sort(bench, data), limit
        )
