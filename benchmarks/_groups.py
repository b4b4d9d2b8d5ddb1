"""GPU time of several inputs, tiles, lines and segments, beside PyTorch and CUB."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import gpureduce as gr
from benchmarks._harness import UHD, Array, Bench, check
from gpureduce import ops


def _two_inputs(bench: Bench, data: Array, frames: list[Any]) -> None:
    other = bench.noise(UHD)
    pairs = list(map(gr.zip, frames, bench.textures(other, "r32float")))
    error = gr.ReduceTexture(pairs[0], ops.mean, transform=lambda a, b: (a - b) ** 2)
    us = bench.checked_us(error, pairs, np.mean((data - other) ** 2, dtype=np.float64), 1e-6)
    both = np.stack([data.ravel(), other.ravel()])
    dot = bench.peer("torch.dot", both, lambda torch, x: torch.dot(*x), lambda x: np.dot(*x))
    bench.compare("mean squared difference of two 4K textures", us, dot, 1.0)

    shown, total = bench.noise(UHD, 1, np.uint8) % 2, data.sum(dtype=np.float64)
    masks = bench.textures(shown, "r8uint")
    plain = bench.checked_us(gr.ReduceTexture(frames[0], ops.sum), frames, total, 1e-6 * total)
    masked = gr.ReduceTexture(frames[0], ops.sum, mask=masks[0])
    turns = [{"source": frame, "mask": mask} for frame, mask in zip(frames, masks, strict=False)]
    us = bench.checked_us(masked, turns, data[shown != 0].sum(dtype=np.float64), 1e-6 * total)
    bench.compare("sum under an r8uint mask, 4K", us, bench.own("our sum", plain), 1.4)


def _tiles(bench: Bench, data: Array, frames: list[Any]) -> None:
    width, height = (-(-length // 8) for length in bench.size(UHD))
    plain = bench.own("our histogram", bench.gpu_us(gr.Histogram(frames[0], 256, (0, 1)), frames))
    work = gr.Histogram(frames[0], 256, (0, 1), tile_size=(width, height))
    want = np.histogram(data[:height, width : 2 * width], 256, (0, 1))[0]
    check("a tile's histogram", work.reduce_sync().counts[0, 1], want)
    bench.compare("256 bins for each of 8 × 8 tiles of 4K", bench.gpu_us(work, frames), plain, 2)


def _medians_of_lines(bench: Bench, data: Array, frames: list[Any]) -> None:
    for name, axis, limit in ("rows", 1, 0.6), ("columns", 0, None):
        work = gr.Quantiles(frames[0], 0.5, axis=axis, method="lower")
        want = np.sort(data, axis).take((data.shape[axis] - 1) // 2, axis)
        on_gpu, on_host = partial(_torch_median, axis), partial(np.median, axis=axis)
        peer = bench.peer("torch.median", data, on_gpu, on_host)
        bench.compare(
            f"medians of the {name} of 4K", bench.checked_us(work, frames, want), peer, limit
        )


def _torch_median(axis: int, torch: Any, x: Any) -> Any:
    return torch.median(x, axis)


def _segment_sums(offsets: Array, data: Array) -> Array:
    return np.diff(np.pad(data.cumsum(dtype=np.float64), (1, 0))[offsets])


def _segments(bench: Bench, data: Array) -> None:
    sources = bench.buffers(data)
    aligned = data.size // 400 * 4
    # With each, the start of the last segment. CUB reads a long one faster if that is aligned.
    cases = [
        ("2,000 random", 2000, data.size - 1, 1.0),
        ("200,000 random", 200_000, data.size - 1, 0.2),
        ("2,000, one with nearly all", 2000, aligned + 1, 0.01),
        ("the same, if that one is aligned", 2000, aligned, 0.01),
    ]
    for name, count, last, limit in cases:
        cuts = np.sort(bench.rng.integers(0, last, count - 2))
        offsets = np.concatenate([[0], cuts, [last, data.size]]).astype(np.uint32)
        sums = partial(_segment_sums, offsets)
        work, want = gr.ReduceBuffer(sources[0], ops.sum, segments=offsets), sums(data)
        us = bench.checked_us(work, sources, want, 1e-6 * want.max())
        cub = bench.cub("segments", data, sums, count=count, offsets=offsets)
        bench.compare(f"segment sums of 4K: {name}", us, cub, limit)
        work.segments = gr.asarray(offsets)
        us = bench.checked_us(work, sources, want, 1e-6 * want.max())
        bench.compare("  with the offsets on the GPU", us, cub)


def run(bench: Bench) -> None:
    data = bench.noise(UHD)
    frames = bench.textures(data, "r32float")
    _two_inputs(bench, data, frames)
    _tiles(bench, data[..., 0], frames)
    _medians_of_lines(bench, data[..., 0], frames)
    _segments(bench, data.ravel())
