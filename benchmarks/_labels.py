"""GPU time of results by label, for few and many groups, beside PyTorch, CuPy and CUB."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import gpureduce as gr
from benchmarks._harness import UHD, Array, Bench, Peer, check
from benchmarks._memory import working_bytes
from gpureduce import ops

# The rows and columns of blobs.
_GRIDS = (18, 32), (50, 100), (250, 400), (1080, 1920)
_PYTHON_SUM = gr.BinOp(combine=lambda a, b: a + b, identity=0.0)


def patterns(bench: Bench, down: int, across: int) -> Iterator[tuple[str, Array]]:
    """Rectangles, noise, and Zipf's law with the exponent 1.3."""
    (width, height), groups = bench.size(UHD), down * across
    y, x = np.indices((height, width), sparse=True)
    yield "blobs", (y * down // height * across + x * across // width).astype(np.uint32)
    yield "uniform", bench.rng.integers(0, groups, (height, width), np.uint32)
    yield (
        "skewed",
        (bench.rng.zipf(1.3, (height, width)) % groups * 7919 % groups).astype(np.uint32),
    )


def _scatter(how: str, groups: int, torch: Any, values: Any, labels: Any) -> Any:
    return values.new_zeros(groups).scatter_reduce_(0, labels, values, how, include_self=False)


def _median(groups: int, cupy: Any, values: Any, labels: Any) -> Any:
    ndimage = importlib.import_module("cupyx.scipy.ndimage")
    return ndimage.median(values, labels, cupy.arange(groups))


def _case(
    bench: Bench, name: str, frames: list[Any], data: Array, labels: Array, groups: int, sort: Peer
) -> None:
    flat = data.ravel(), labels.ravel().astype(np.int64)
    maxima = bench.eager_peer("torch's max", partial(_scatter, "amax", groups), *flat)
    means = bench.eager_peer("torch's mean", partial(_scatter, "mean", groups), *flat)
    medians = bench.eager_peer("cupyx's median", partial(_median, groups), *flat)
    textures = bench.textures(labels, "r32uint")
    turns = [{"source": a, "by": b} for a, b in zip(frames, textures, strict=True)]
    label = int(labels[-1, -1])
    own = data[labels == label].astype(np.float64)
    extremes = 1.3 if name == "blobs" and groups > 1_000_000 else 1.0

    def reducer(op: gr.BinOp) -> Any:
        return gr.ReduceTexture(frames[0], op, by=textures[0], groups=groups)

    rows = [
        ("count", reducer(ops.count), own.size, maxima, extremes),
        ("max", reducer(ops.max), own.max(), maxima, extremes),
        ("sum", reducer(ops.sum), own.sum(), means, 2),
        ("mean", reducer(ops.mean), own.mean(), means, 2),
        ("argmax", reducer(ops.argmax), np.flatnonzero(labels == label)[own.argmax()], sort, 5),
        ("stats", reducer(ops.stats), own.std(), sort, 5),
        ("a sum in Python", reducer(_PYTHON_SUM), own.sum(), sort, 5),
        (
            "median",
            gr.Quantiles(frames[0], 0.5, by=textures[0], groups=groups),
            np.median(own),
            medians,
            0.1,
        ),
    ]
    most = 0
    for what, work, want, peer, limit in rows:
        most = max(most, working_bytes(work) - work.result.size)
        got: Any = work.read_sync()
        check(
            what,
            (got.std if what == "stats" else got)[label],
            want,
            1e-5 * want * (what != "argmax"),
        )
        bench.compare(f"{what} by label, {groups:,} {name}", bench.gpu_us(work, turns), peer, limit)
    bench.report(
        "  the most working memory",
        most / 2**20,
        unit="MiB",
        peer="the source",
        theirs=data.nbytes / 2**20,
        limit=5,
    )


def _stats_of_bytes(bench: Bench) -> None:
    data, (_, labels) = bench.noise(UHD, 1, np.uint8)[..., 0], next(patterns(bench, *_GRIDS[0]))
    sources = [gr.Array(each, data.dtype, data.shape) for each in bench.buffers(data)]
    work = gr.ReduceBuffer(
        sources[0], ops.stats, by=gr.asarray(labels.astype(np.uint16)), groups=576
    )
    check("stats of bytes", work.reduce_sync().std[7], data[labels == 7].std(), 1e-3)
    long = bench.buffers(words := np.zeros(bench.length(1 << 26), np.float32))
    read = bench.gpu_us(gr.ReduceBuffer(long[0], ops.sum), long) * data.nbytes / words.nbytes
    bench.compare(
        "stats of uint8 by 576 blobs", bench.gpu_us(work, sources), bench.own("a read", read), 12
    )


def run(bench: Bench) -> None:
    data = bench.noise(UHD)[..., 0]
    frames, grids = bench.textures(data, "r32float"), _GRIDS[:1] if bench.quick else _GRIDS
    many = bench.rng.integers(0, 1080 * 1920, data.size, np.int32)
    sort = bench.cub("sort_labels", many, np.sort, count=21, offsets=many)
    for down, across in grids:
        for name, labels in patterns(bench, down, across):
            _case(bench, name, frames, data, labels, down * across, sort)
    _stats_of_bytes(bench)
