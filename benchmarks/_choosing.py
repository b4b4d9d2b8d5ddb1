"""GPU time of Select and TopK, beside CUB and PyTorch."""

from __future__ import annotations

from typing import Any

import numpy as np

import gpureduce as gr
from benchmarks._harness import UHD, Array, Bench, check


def _select_us(bench: Bench, sources: list[Any], data: Array, level: float) -> float:
    select = gr.Select(sources[0], where=lambda x: x > level)
    check("select", select.reduce_sync(), data[data > np.float32(level)])
    return bench.gpu_us(select, sources)


def _after_a_select(bench: Bench, sources: list[Any], data: Array) -> None:
    select = gr.Select(sources[0], where=lambda x: x > 0.99)
    want = select.reduce_sync().sum(dtype=np.float64)
    # Its `result` knows its count, and reading that does not run the `Select` again.
    us = bench.checked_us(
        gr.ReduceBuffer(select.result, gr.ops.sum), [select.result], want, 1e-6 * want
    )
    whole = bench.own(
        "the sum of all", bench.gpu_us(gr.ReduceBuffer(sources[0], gr.ops.sum), sources)
    )
    bench.compare("the sum of the hundredth that was selected", us, whole, 0.5)


def _top(bench: Bench, name: str, data: Array, k: int, limit: float) -> None:
    data, sources = data.ravel(), bench.buffers(data)
    top = gr.TopK(sources[0], k)
    check("top k", top.reduce_sync().indices, np.argsort(-data, kind="stable")[:k])
    peer = bench.peer(
        "torch.topk", data, lambda torch, x: torch.topk(x, k), lambda x: np.argpartition(x, -k)
    )
    bench.report(f"top {k:,}, 4K float32, {name}", bench.gpu_us(top, sources), **peer.limit(limit))


def run(bench: Bench) -> None:
    noise = bench.noise(UHD)
    sources, textures = bench.buffers(noise), bench.textures(noise, "r32float")
    half = bench.cub("select", noise, lambda x: x[x > 0.5], count=50)
    few = bench.cub("select", noise, lambda x: x[x > np.float32(0.99)], count=99)
    bench.compare("select half, 4K float32", _select_us(bench, sources, noise, 0.5), half, 1.15)
    bench.compare("  a hundredth", _select_us(bench, sources, noise, 0.99), few)
    bench.compare(
        "  half, from an r32float texture", _select_us(bench, textures, noise, 0.5), half, 1.4
    )
    _after_a_select(bench, sources, noise)
    for name, data in ("noise", noise), ("a photograph", bench.photograph(UHD)):
        _top(bench, name, data, 10, 0.25)
        _top(bench, name, data, 1000, 0.4)
