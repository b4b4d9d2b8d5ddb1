"""GPU time of histograms and quantiles, beside CUB and CuPy."""

from __future__ import annotations

from typing import Any

import numpy as np

import gpureduce as gr
from benchmarks._harness import UHD, Array, Bench, Peer, check
from benchmarks._memory import _live

_BINS, _RANGE = 256, (0, 1)
_PERCENTILES = [0.01, 0.99]


def _images(bench: Bench) -> dict[str, Array]:
    noise = bench.noise(UHD)
    return {"noise": noise, "constant": np.full_like(noise, 0.5)}


def _histogram_us(bench: Bench, sources: list[Any], data: Array, **properties: Any) -> float:
    histogram = gr.Histogram(sources[0], **properties)
    got = histogram.reduce_sync()
    check("histogram", got.counts, np.histogram(data, got.edges)[0])
    return bench.gpu_us(histogram, sources)


def _histograms(bench: Bench, name: str, data: Array, sources: list[Any]) -> None:
    work = f"256 bins, 4K r32float, {name}"
    us = _histogram_us(bench, sources, data, range=_RANGE)
    cub = bench.cub("histogram", data, lambda x: np.histogram(x, _BINS, _RANGE)[0], count=_BINS)
    bench.report(work, us, **cub.limit(1.2 if name == "constant" else 1.1))
    variants: dict[str, dict[str, Any]] = {
        "  over the data's own range": {},
        "  with sums": {"range": _RANGE, "sums": True},
        "  with 65,536 bins": {"range": _RANGE, "bins": 65536},
    }
    for variant, properties in variants.items():
        bench.report(variant, _histogram_us(bench, sources, data, **properties))


def _cupy_quantile(bench: Bench, data: Array) -> Peer:
    q = np.array(_PERCENTILES)
    peer = bench.eager_peer("cupy.quantile", lambda cupy, x, q: cupy.quantile(x, q), data, q)
    return peer or bench.host_peer(data, lambda x: np.quantile(x, q))


def _quantiles_us(bench: Bench, sources: list[Any], data: Array, q: Any) -> float:
    quantiles = gr.Quantiles(sources[0], q)
    got = quantiles.reduce_sync()
    check("quantiles", got, np.quantile(data.astype(np.float64), q).astype(got.dtype))
    return bench.gpu_us(quantiles, sources)


def _quantile_memory(bench: Bench, source: Any) -> None:
    before = _live("resource_mem", "Buffer")
    quantiles = gr.Quantiles(source, _PERCENTILES)
    quantiles.reduce_sync()
    used = _live("resource_mem", "Buffer") - before
    bench.report("working memory of two quantiles, 4K", used / 1024, unit="KiB", limit=4096)


def _quantiles_beside_sum(bench: Bench, name: str, data: Array, sources: list[Any]) -> None:
    own_sum = bench.own("our sum", bench.gpu_us(gr.ReduceTexture(sources[0], gr.ops.sum), sources))
    us = _quantiles_us(bench, sources, data, _PERCENTILES)
    bench.report(f"two quantiles, 4K r32float, {name}", us, **own_sum.limit(3))
    bench.compare("  its median", _quantiles_us(bench, sources, data, 0.5), own_sum)


def run(bench: Bench) -> None:
    for name, data in _images(bench).items():
        sources = bench.textures(data, "r32float")
        _histograms(bench, name, data, sources)
        us = _quantiles_us(bench, sources, data, _PERCENTILES)
        peer = _cupy_quantile(bench, data)
        bench.report(f"two quantiles, 4K r32float, {name}", us, **peer.limit(1 / 3))
        for count in 3, 99:
            q = np.linspace(0.01, 0.99, count)
            bench.report(f"  {count} quantiles", _quantiles_us(bench, sources, data, q))
    for name, data in ("noise", bench.noise(UHD)), ("a photograph", bench.photograph(UHD)):
        _quantiles_beside_sum(bench, name, data, bench.textures(data, "r32float"))
    _quantile_memory(bench, sources[0])
    for format, dtype in ("r16uint", np.uint16), ("r8uint", np.uint8):
        data = bench.rng.integers(0, np.iinfo(dtype).max, bench.size(UHD)[::-1], dtype)
        us = _quantiles_us(bench, bench.textures(data, format), data, _PERCENTILES)
        bench.report(f"two quantiles, 4K {format}", us)
