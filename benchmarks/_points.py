"""Computed keys, maps and matrices: GPU time, and what changing their numbers costs the host."""

from __future__ import annotations

import itertools
import linecache
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import gpureduce as gr
from benchmarks._harness import FULL_HD, UHD, Array, Bench, check
from gpureduce import ops


def _arrays(bench: Bench, data: Array) -> list[gr.Array]:
    return [gr.Array(each, data.dtype, data.shape) for each in bench.buffers(data)]


def _density(bench: Bench, name: str, points: Array) -> None:
    """The range is in Params, as in a viewer, so each run finds the edges too."""
    width, height = bench.size(FULL_HD)
    across, up = gr.Param([0.0, 1.0]), gr.Param([0.0, 1.0])
    turns = [
        {"source": x, "by": (gr.bins(y, height, up), gr.bins(x, width, across))}
        for x, y in (each.T for each in _arrays(bench, points))
    ]
    work = gr.ReduceBuffer(turns[0]["source"], ops.count, by=turns[0]["by"])
    edges = [np.linspace(0, 1, bins + 1).astype(np.float32) for bins in (height, width)]
    xs, ys = map(np.ascontiguousarray, points.T)
    ours = bench.checked_us(work, turns, np.histogram2d(ys, xs, edges)[0])

    def histogram2d(cupy: Any, y: Any, x: Any) -> Any:
        return cupy.histogram2d(y, x, (height, width), ((0, 1), (0, 1)))

    peer = bench.eager_peer("cupy.histogram2d", histogram2d, ys, xs)
    bench.compare(f"density of {len(points):,} {name} points", ours, peer, 0.025)
    work.out = "r32float"
    bench.compare("  into a texture too", bench.gpu_us(work, turns), peer)


def _joint_histogram(bench: Bench) -> None:
    first, second = (bench.noise(UHD)[..., 0] for _ in range(2))
    a, b = (bench.textures(each, "r32float") for each in (first, second))
    turns = [
        {"source": one, "by": (gr.bins(one, 256, (0, 1)), gr.bins(other, 256, (0, 1)))}
        for one, other in zip(a, b, strict=True)
    ]
    work = gr.ReduceTexture(a[0], ops.count, by=turns[0]["by"])
    want = np.histogram2d(first.ravel(), second.ravel(), 256, ((0, 1), (0, 1)))[0]
    peer = bench.own("65,536 bins", bench.gpu_us(gr.Histogram(a[0], 65536, (0, 1)), a))
    bench.compare(
        "joint histogram of two 4K images", bench.checked_us(work, turns, want), peer, 1.2
    )


def _maps(bench: Bench) -> None:
    data, curve = bench.noise(UHD)[..., 0], bench.rng.random(65536, np.float32)
    peer = bench.peer("PyTorch's x + 1", data, lambda _, x: x + 1, lambda x: x + 1)
    table = gr.asarray(curve)

    def row(name: str, values: Array, want: Array, limit: float, function: Any) -> None:
        format = "r32float" if values.dtype.kind == "f" else "r16uint"
        kinds = {"buffer": _arrays(bench, values), "texture": bench.textures(values, format)}
        for kind, sources in kinds.items():
            work = gr.Map(sources[0], function)
            ours = bench.checked_us(work, sources, want)
            bench.compare(f"Map of a 4K {kind}{name}", ours, peer, limit)
        work.out = "r32float"
        bench.compare("  into a texture too", bench.gpu_us(work, sources), peer)

    row("", data, data + 1, 1.1, lambda x: x + 1)
    for name, image in ("noise", data), ("a photograph", bench.photograph(UHD)[..., 0]):
        levels = (image.clip(0, 1) * 65535).astype(np.uint16)
        row(f", {name}, through 65,536", levels, curve[levels], 1.5, lambda v: table[v])


def _moments(bench: Bench) -> None:
    points = bench.rng.random((bench.length(1 << 23), 3), np.float32)
    sources = [gr.vectors(each) for each in _arrays(bench, points)]
    mean = bench.checked_us(
        gr.ReduceBuffer(sources[0], ops.mean), sources, points.mean(0, "f8"), 1e-5
    )
    bench.report(f"mean of {len(points):,} vectors of three", mean)
    work = gr.ReduceBuffer(sources[0], ops.mean, transform=lambda p: [a * b for a in p for b in p])
    want = (points.T.astype(np.float64) @ points).ravel() / len(points)
    ours = bench.checked_us(work, sources, want, 1e-5)
    bench.compare("  their nine products", ours, bench.own("the mean", mean))


def _changes(bench: Bench) -> None:
    """Each is held against a new value of one number in the same work."""
    points, turns = bench.rng.random((256, 3), np.float32), itertools.count()
    array, floor = gr.asarray(points), gr.Param(0.0)
    camera: Any = gr.Param(np.eye(4))
    left, right, bottom, top = (gr.Param(float(k % 2)) for k in range(4))
    x, y, _ = array.T
    pixel = gr.bins(y, 8, (bottom, top)), gr.bins(x, 8, (left, right))
    panned, scalar = (
        gr.ReduceBuffer(x, ops.count, by=pixel, where=lambda v: v > floor) for _ in "ab"
    )
    depths = gr.ReduceBuffer(
        gr.vectors(array), ops.max, transform=lambda p: np.sum(camera @ (*p, 1)) + floor
    )
    matrices = itertools.cycle(bench.rng.random((100, 4, 4)))

    def pan() -> Any:
        left.value = bottom.value = (step := next(turns) * 1e-5)
        right.value = top.value = 1 + step
        return panned.reduce_sync()

    def new_camera() -> Any:
        camera.value = next(matrices)
        return depths.reduce_sync()

    def new_param(call: Callable[[], Any]) -> Callable[[], Any]:
        def changed() -> Any:
            floor.value = next(turns) * 1e-5
            return call()

        return changed

    def new_constant() -> Any:
        bound = next(turns) * 1e-5
        return gr.reduce(x, ops.count, where=lambda v: v > bound), np.sum(points[:, 0] > bound)

    def with_param() -> Any:
        return gr.reduce(x, ops.count, where=lambda v: v > floor), np.sum(
            points[:, 0] > floor.value
        )

    for work, ours, theirs in (
        ("a pan, then reduce_sync()", pan, new_param(scalar.reduce_sync)),
        ("a new camera matrix, then reduce_sync()", new_camera, new_param(depths.reduce_sync)),
        ("gr.reduce with a changed constant", new_constant, new_param(with_param)),
    ):
        for call in ours, ours, theirs:
            call()
        before = panned.pipeline_cache.misses
        (our_us,), (their_us,) = (bench.host_us(call, repeats=500) for call in (ours, theirs))
        check(f"shaders compiled for {work}", panned.pipeline_cache.misses, before)
        bench.report(work, our_us, peer="a new scalar Param", theirs=their_us, limit=1.5)
    check("a changed constant", *new_constant())
    got = new_camera()
    want = (points @ camera.value[:, :3].T + camera.value[:, 3]).sum(1).max() + floor.value
    check("a new camera matrix", got, want, 1e-4)


def _first_culling(bench: Bench) -> None:
    spheres = bench.rng.normal(size=(1000, 4)).astype(np.float32)
    source = gr.vectors(gr.asarray(spheres))

    def first_ms(kind: Callable[[Array], Any]) -> float:
        """A margin that no earlier run had keeps the shader out of the driver's own cache."""
        numbers, margin = bench.rng.normal(size=(6, 4)) + np.array([0, 0, 0, 2]), np.random.random()
        planes = kind(numbers.astype(np.float32))
        text = f"lambda s: all(p[:3] @ s[:3] + p[3] > {margin} - s[3] for p in planes)"
        start = time.perf_counter()
        got = gr.Select(source, indices=True, where=_compiled(text, planes=planes)).reduce_sync()
        elapsed = time.perf_counter() - start
        distances = spheres[:, :3] @ numbers[:, :3].T + numbers[:, 3] + spheres[:, 3:]
        check("culled spheres", len(got), (distances > margin).all(1).sum(), 1)
        return elapsed * 1e3

    first_ms(np.asarray)
    constants = first_ms(np.asarray)
    for kind in gr.Param, gr.asarray:
        work = f"first result of six planes in gr.{kind.__name__}"
        bench.report(work, first_ms(kind), unit="ms", peer="constants", theirs=constants, limit=1.5)


def _particle_grid(bench: Bench) -> None:
    """Three searches for each element make this slow to compile."""
    points = bench.rng.random((bench.length(1 << 23), 3), np.float32)
    turns = [
        {"source": each[:, 0], "by": tuple(gr.bins(axis, 32, (0, 1)) for axis in each.T)}
        for each in _arrays(bench, points)
    ]
    # A bound that no earlier run had keeps the shader out of the driver's own cache.
    where = f"x < {2 + np.random.random()}"
    work = gr.Select(turns[0]["source"], by=turns[0]["by"], where=where, indices=True)
    start = time.perf_counter()
    work.prepare_sync()
    bench.report("compiling a particle grid", (time.perf_counter() - start) * 1e3, unit="ms")
    cells = (points * 32).astype(np.uint16) @ np.array([1024, 32, 1], np.uint16)
    ours = bench.checked_us(work, turns, np.argsort(cells, kind="stable"))
    bench.report(f"  its run, for {len(points):,} points in 32³ cells", ours)


def _compiled(text: str, **names: Any) -> Any:
    """A lambda with source of its own. A captured number that changed would go into a uniform."""
    linecache.cache[text] = len(text), None, [text], text
    return eval(compile(text, text, "eval"), names)


def run(bench: Bench) -> None:
    count = bench.noise(UHD).size
    _density(bench, "uniform", bench.rng.random((count, 2), np.float32))
    centres = bench.rng.uniform(0.1, 0.9, (5, 2))[bench.rng.integers(0, 5, count)]
    _density(bench, "clustered", bench.rng.normal(centres, 0.002).astype(np.float32))
    _joint_histogram(bench)
    _maps(bench)
    _moments(bench)
    _changes(bench)
    _first_culling(bench)
    _particle_grid(bench)
