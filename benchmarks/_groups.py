"""GPU time of several inputs, labels and segments, beside PyTorch, CuPy and CUB."""

from __future__ import annotations

import importlib
from functools import partial
from typing import Any

import numpy as np

import gpureduce as gr
from benchmarks._harness import UHD, Array, Bench, check
from benchmarks._memory import working_bytes
from gpureduce import ops

_GROUPS = 576
_MANY_GROUPS = 100_000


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


def _blobs(shape: tuple[int, ...], down: int, across: int) -> Array:
    y, x, _ = np.indices(shape, sparse=True)
    return (y * down // shape[0] * across + x * across // shape[1]).astype(np.uint32)


def _scipy_mean(cupy: Any, values: Any, labels: Any) -> Any:
    ndimage = importlib.import_module("cupyx.scipy.ndimage")
    return ndimage.mean(values, labels, cupy.arange(_GROUPS))


def _labels(bench: Bench, data: Array, frames: list[Any]) -> None:
    def mean_us(op: gr.BinOp, labels: Array, groups: int) -> float:
        textures = bench.textures(labels, "r32uint")
        work = gr.ReduceTexture(frames[0], op, by=textures[0], groups=groups)
        used = working_bytes(work)
        got, counts = work.read_sync(), np.bincount(labels.ravel(), None, groups)
        sums, found = np.bincount(labels.ravel(), data.ravel(), groups), counts > 0
        means = got.mean if op is ops.stats else got if op is ops.mean else got / counts.clip(1)
        check("means by label", means[found], sums[found] / counts[found], 1e-5)
        memory[op, groups] = used
        turns = [{"source": a, "by": b} for a, b in zip(frames, textures, strict=True)]
        return bench.gpu_us(work, turns)

    memory: dict[tuple[gr.BinOp, int], int] = {}
    blobs, noise = _blobs(data.shape, 18, 32), bench.rng.integers(0, _GROUPS, data.shape, np.uint32)
    for name, labels, limit in ("blobs", blobs, 0.2), ("noise", noise, 0.4):
        peer = bench.eager_peer(
            "torch.bincount",
            lambda torch, x, weights: torch.bincount(x, weights, _GROUPS),
            labels.ravel().view(np.int32),
            data.ravel(),
        )
        us = mean_us(ops.mean, labels, _GROUPS)
        bench.compare(f"mean for each of 576 labels, 4K, {name}", us, peer, limit)
    peer = bench.eager_peer("cupyx.scipy.ndimage.mean", _scipy_mean, data, blobs.view(np.int32))
    bench.compare("stats for each of 576 blobs", mean_us(ops.stats, blobs, _GROUPS), peer, 1 / 30)
    python_sum = gr.BinOp(combine=lambda a, b: a + b, identity=0.0)
    bench.report("  a sum written in Python", mean_us(python_sum, blobs, _GROUPS))
    many = _blobs(data.shape, 250, 400)
    bench.report("  stats for each of 100,000 blobs", mean_us(ops.stats, many, _MANY_GROUPS))
    for groups in _GROUPS, _MANY_GROUPS:
        used, source = memory[ops.stats, groups] / 2**20, data.nbytes / 2**20
        work = f"working memory of stats for {groups:,} labels"
        bench.report(work, used, unit="MiB", peer="the source", theirs=source)


def _segment_sums(offsets: Array, data: Array) -> Array:
    return np.diff(np.append(0, data.cumsum(dtype=np.float64))[offsets])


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
    _labels(bench, data, frames)
    _segments(bench, data.ravel())
