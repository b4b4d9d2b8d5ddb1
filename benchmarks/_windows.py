"""GPU time of moving windows, of the last frames, and of regions, beside PyTorch and CuPy."""

from __future__ import annotations

import importlib
from functools import partial
from typing import Any

import numpy as np

import gpureduce as gr
from benchmarks._harness import FULL_HD, UHD, Array, Bench, check
from gpureduce import ops

# How many results of a filter are held against NumPy, beside the corners.
_PROBES = 200


def _check_filter(bench: Bench, work: Any, image: Array, reference: Any, tolerance: float) -> None:
    got, reach = work.reduce_sync(), work.window // 2
    corners = [(0, 0), (image.shape[0] - 1, image.shape[1] - 1)]
    for y, x in [*corners, *bench.rng.integers(0, image.shape, (_PROBES, 2))]:
        near = image[max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1]
        check(f"{work!r} at {x}, {y}", got[y, x], reference(near.astype(np.float64)), tolerance)


def _two_pools(size: int, torch: Any, image: Any) -> Any:
    pool, reach = torch.nn.functional.max_pool2d, size // 2
    return pool(pool(image[None], (1, size), 1, (0, reach)), (size, 1), 1, (reach, 0))


def _cupy_median(size: int, cupy: Any, image: Any) -> Any:
    return importlib.import_module("cupyx.scipy.ndimage").median_filter(image, size)


def _filters(bench: Bench, image: Array, frames: list[Any]) -> None:
    for size, limit in (3, 0.25), (15, 0.3), (101, 0.08):
        pools = None
        if bench.cuda:
            pools = bench.peer("two max_pool2d", image, partial(_two_pools, size), np.max)
        for name, tolerance in ("max", 0), ("mean", 1e-6):
            work = gr.ReduceTexture(frames[0], getattr(ops, name), window=size)
            _check_filter(bench, work, image, getattr(np, name), tolerance)
            us = bench.gpu_us(work, frames)
            bench.compare(f"{name} of {size} × {size}, 4K", us, pools, limit)
    for size, target in (3, 0.5), (5, 0.5), (7, None), (9, None):
        median = gr.Quantiles(frames[0], 0.5, window=size)
        _check_filter(bench, median, image, np.median, 1e-7)
        peer = bench.eager_peer("CuPy's median_filter", partial(_cupy_median, size), image)
        bench.compare(f"median of {size} × {size}, 4K", bench.gpu_us(median, frames), peer, target)


def _trailing_means(bench: Bench) -> None:
    signal = bench.rng.random(bench.length(1 << 23), np.float32)
    sources, totals = bench.buffers(signal), np.append(0, signal.cumsum(dtype=np.float64))
    peer = bench.peer("torch's x + 1", signal, lambda torch, x: x + 1, lambda x: x + 1)
    stops = np.arange(1, signal.size + 1)
    for size in 8, 64, 512, 1500, 4096, 65536:
        starts = np.maximum(stops - size, 0)
        want = (totals[stops] - totals[starts]) / (stops - starts)
        work = gr.ReduceBuffer(sources[0], ops.mean, window=size, trailing=True)
        us = bench.checked_us(work, sources, want, 1e-6)
        bench.compare(f"trailing mean of {size:,}, {signal.size:,} samples", us, peer, 4)


def _last_frames(bench: Bench) -> None:
    image = bench.noise(FULL_HD)[..., 0]
    frames = bench.textures(image, "r32float")
    for name in "max", "mean":
        op = getattr(ops, name)
        plain = bench.own("with no window", bench.gpu_us(gr.Accumulate(frames[0], op), frames))
        # A CPU driver has no room for the longer ring.
        for size in (30,) if bench.on_cpu and not bench.quick else (30, 300):
            with gr.Accumulate(frames[0], op, window=size) as work:
                # The ring fills first, so that the timed runs have frames to drop.
                encoder = bench.device.create_command_encoder()
                for _ in range(size):
                    work.commands(encoder)
                bench.device.queue.submit([encoder.finish()])
                us = bench.checked_us(work, frames, image, 1e-6)
            bench.compare(f"a 1080p frame into the {name} of the last {size}", us, plain, 3)


def _rectangles(bench: Bench, image: Array, frames: list[Any]) -> None:
    read = bench.gpu_us(gr.ReduceTexture(frames[0], ops.sum), frames) / image.size
    table = np.pad(image.cumsum(0, np.float64).cumsum(1), (1, 0))
    size = np.array(image.shape[::-1])
    for name, shrink, limit in ("1,000 random rectangles", 1, 2), ("1,000 small ones", 16, None):
        extents = bench.rng.integers(1, size // shrink + 1, (1000, 2))
        starts = bench.rng.integers(0, size - extents + 1)
        (left, top), (right, bottom) = starts.T, (starts + extents).T
        sums = table[bottom, right] - table[top, right] - table[bottom, left] + table[top, left]
        areas, boxes = extents.prod(1), np.hstack([starts, extents])
        peer = bench.own("a read of their texels", read * areas.sum())
        for label, regions in (
            (f"means of {name}", boxes),
            ("  with the boxes on the GPU", gr.asarray(boxes)),
        ):
            work = gr.ReduceTexture(frames[0], ops.mean, regions=regions)
            bench.compare(label, bench.checked_us(work, frames, sums / areas, 1e-6), peer, limit)


def run(bench: Bench) -> None:
    image = bench.noise(UHD)[..., 0]
    frames = bench.textures(image, "r32float")
    _filters(bench, image, frames)
    _trailing_means(bench)
    _last_frames(bench)
    _rectangles(bench, image, frames)
