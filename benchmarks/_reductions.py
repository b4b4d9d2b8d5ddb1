"""GPU time of whole reductions, beside CUB and PyTorch."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

import gpureduce as gr
from benchmarks._harness import FULL_HD, SQUARE_8K, UHD, Array, Bench, Peer, check
from gpureduce import ops


def _sum_and_minmax(bench: Bench, name: str, data: Array, limit: float, *, texture: bool) -> None:
    cub, total = bench.peer_of("sum", data), data.sum(dtype=np.float64)
    cases = [
        ("sum", ops.sum, total, 1e-6 * total),
        ("minmax", ops.minmax, (data.min(), data.max()), 0),
    ]
    times: dict[str, float] = {}
    for device in bench.device, bench.plain_device:
        sources = (
            bench.textures(data, "r32float", device) if texture else bench.buffers(data, device)
        )
        for op_name, op, want, tolerance in cases:
            reducer = (gr.ReduceTexture if texture else gr.ReduceBuffer)(sources[0], op)
            us, work = bench.checked_us(reducer, sources, want, tolerance), f"{op_name}, {name}"
            if device is bench.device:
                times[op_name] = us
                note = f"{bench.gpu_us(reducer, sources, own_pass=True):.2f} in a pass of its own"
                bench.report(work, us, note=note, **cub.limit(limit))
            else:
                full = Peer("with features", times[op_name], cub.is_target)
                bench.report(f"{work}, no optional features", us, **full.limit(1.05))


def _float64(bench: Bench) -> None:
    data = bench.rng.random(bench.length(1 << 25))
    cases = [
        ("minmax", ops.minmax, (data.min(), data.max()), 0, 1.2),
        ("sum", ops.sum, data.sum(), 1e-12 * data.sum(), 3),
    ]
    with_features, without = bench.buffers(data), bench.buffers(data, bench.plain_device)
    for name, op, want, tolerance, limit in cases:
        native, soft = (
            bench.checked_us(gr.ReduceBuffer(each[0], op, dtype=data.dtype), each, want, tolerance)
            for each in (with_features, without)
        )
        full = bench.own("with features", native)
        bench.report(f"{name}, 256 MiB float64, no optional features", soft, **full.limit(limit))


def _operators(bench: Bench) -> None:
    data = bench.noise(UHD)
    sources, exact = bench.textures(data, "r32float"), data.astype(np.float64)
    total, squares = exact.sum(), (exact**2).sum()

    def timed(op: gr.BinOp, want: Any, tolerance: float = 0, **properties: Any) -> float:
        reducer = gr.ReduceTexture(sources[0], op, **properties)
        return bench.checked_us(reducer, sources, want, tolerance)

    own_sum = bench.own("our sum", timed(ops.sum, total, 1e-6 * total))
    aminmax = bench.peer_of("minmax", data)
    bench.report("minmax, 4K", timed(ops.minmax, (data.min(), data.max())), **aminmax.limit(0.95))
    argmax = bench.peer_of("argmax", data)
    argmax_us = timed(ops.argmax, data.argmax())
    bench.compare("argmax, 4K", argmax_us, argmax, 0.95)
    bench.compare("argmax, 4K", argmax_us, bench.cub("argmax", data, np.max))

    reducer = gr.ReduceTexture(sources[0], ops.stats)
    want = data.size, data.min(), data.max(), total, exact.mean(), exact.var(), exact.std()
    got = np.array(reducer.reduce_sync())
    check("stats", got / np.add(want, 1e-30), np.not_equal(want, 0), 1e-5)
    stats_us = bench.gpu_us(reducer, sources)
    var_mean = bench.peer_of("stats", data)
    bench.report("stats, 4K", stats_us, **var_mean.limit(1.0))
    bench.report("stats, 4K", stats_us, **own_sum.limit(1.15))

    python_sum = gr.BinOp(combine=lambda a, b: a + b, identity=0.0)
    python_squares = gr.BinOp(combine=lambda a, b: a + b, identity=0.0, lift=lambda x: x * x)
    in_order = gr.BinOp(combine=lambda a, b: a + b, identity=0.0, commutative=False)
    variants: list[tuple[str, gr.BinOp, float, dict[str, Any], float]] = [
        ("sum with commutative=False", in_order, total, {}, 1.5),
        ("sum with skip", ops.sum, total, {"skip": "nonfinite"}, 1.1),
        ("sum with where", ops.sum, exact[data < 0.5].sum(), {"where": lambda x: x < 0.5}, 1.1),
        ("sum written in Python", python_sum, total, {}, 1.05),
        ("sum of squares written in Python", python_squares, squares, {}, 1.05),
    ]
    for work, op, expected, properties, limit in variants:
        us = timed(op, expected, 1e-6 * total, **properties)
        bench.report(f"{work}, 4K", us, **own_sum.limit(limit))
    bench.report("last, 4K", timed(ops.last, data.flat[-1]), **own_sum.limit(1.2))
    bench.report("fsum, 4K", timed(ops.fsum, math.fsum(exact.flat)), **own_sum.limit(2))
    _exact_sums(bench, own_sum)
    _colours(bench, own_sum)


def _exact_sums(bench: Bench, own_sum: Peer) -> None:
    """The time of `fsum` grows with how far apart the exponents of a thread's elements are."""
    normal = bench.rng.standard_normal(bench.noise(UHD).shape, np.float32)
    scattered = np.ldexp(normal, bench.rng.integers(-120, 120, normal.shape))
    for name, data, limit in ("normal", normal, 2), ("of any exponent", scattered, None):
        sources = bench.buffers(data.ravel())
        reducer = gr.ReduceBuffer(sources[0], ops.fsum)
        us = bench.checked_us(reducer, sources, math.fsum(data.ravel().tolist()))
        bench.compare(f"fsum, a buffer of 4K floats, {name}", us, own_sum, limit)


def _colours(bench: Bench, own_sum: Peer) -> None:
    data = bench.noise(UHD, 4, np.uint8)
    sources, rgb = bench.textures(data, "rgba8unorm"), data[..., :3].reshape(-1, 3)
    stats = gr.ReduceTexture(sources[0], ops.stats, source_component="rgb")
    check("stats", stats.reduce_sync().std, rgb.std(0) / 255, 1e-5)
    bench.compare("stats of rgb, 4K rgba8unorm", bench.gpu_us(stats, sources), own_sum, 2.2)
    histogram = gr.Histogram(sources[0], 256, (0, 1), source_component="rgb")
    check("histogram", histogram.reduce_sync().counts, [np.bincount(x, None, 256) for x in rgb.T])
    bench.compare("256 bins of rgb, 4K rgba8unorm", bench.gpu_us(histogram, sources), own_sum, 2.2)


def _components(bench: Bench) -> None:
    data = bench.rng.random(bench.length(1 << 24), np.float32)
    sources, one = bench.buffers(data), None
    for components in 1, 3, 5, 8, 13, 32, 64:
        rows = data[: len(data) // components * components].reshape(-1, components)
        reducer = gr.ReduceBuffer(sources[0], ops.minmax, components=components, count=rows.size)
        us = bench.checked_us(reducer, sources, np.squeeze([rows.min(0), rows.max(0)]))
        bench.compare(f"minmax of 64 MiB, components={components}", us, one, 1.5)
        one = one or bench.own("one component", us)


def _channels(bench: Bench, bytes_per_us: float) -> None:
    data = bench.noise(UHD, 4, np.float16)
    sources, totals = bench.textures(data, "rgba16float"), data.sum((0, 1), np.float64)
    tolerance = 1e-6 * totals.max()
    one = bench.checked_us(gr.ReduceTexture(sources[0], ops.sum), sources, totals[0], tolerance)
    floor = bench.own("a read at full bandwidth", data.nbytes / bytes_per_us)
    bench.report("sum of one channel, 4K rgba16float", one, **floor.limit(1 / 0.75))
    reducer = gr.ReduceTexture(sources[0], ops.sum, source_component="rgba")
    four = bench.checked_us(reducer, sources, totals, tolerance)
    single = bench.own("one channel", one)
    bench.report("sum of four channels, 4K rgba16float", four, **single.limit(1.3))


def run(bench: Bench) -> None:
    for name, size, limit in ("1080p", FULL_HD, 1.1), ("4K", UHD, 1.0), ("8192²", SQUARE_8K, 1.0):
        _sum_and_minmax(bench, f"{name} r32float", bench.noise(size), limit, texture=True)
    data = bench.rng.random(bench.length(1 << 28), np.float32)
    first_row = len(bench.rows)
    _sum_and_minmax(bench, "1 GiB buffer", data, 1.0, texture=False)
    # The best that anything reached on the longest read stands for the card's bandwidth.
    longest = bench.rows[first_row]
    bytes_per_us = data.nbytes / min(longest.ours, longest.theirs or longest.ours)
    bench.report("read bandwidth", bytes_per_us / 1e3, unit="GB/s")
    _float64(bench)
    _operators(bench)
    _components(bench)
    _channels(bench, bytes_per_us)
