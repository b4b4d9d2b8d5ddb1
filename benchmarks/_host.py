"""Host time of the library's calls, beside PyTorch's and the bare wgpu calls that they need."""

from __future__ import annotations

import asyncio
import functools
import inspect
import itertools
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import gpureduce as gr
from benchmarks import _first_result
from benchmarks._harness import UHD, Bench, check, texture_of
from gpureduce import ir, ops
from gpureduce.gpu._code import _link, library_module


class _Bare:
    """The reducers' own pipelines and bind groups, driven by wgpu's Python classes alone."""

    def __init__(self, *reducers: gr.ReduceTexture) -> None:
        self.device, self.result = reducers[0].device, reducers[0].result
        self.dispatches = [each for reducer in reducers for each in reducer._use().dispatches]
        self.staging = self.device.create_buffer(size=self.result.size, usage="MAP_READ|COPY_DST")

    def commands(self, encoder: Any) -> None:
        compute_pass = encoder.begin_compute_pass()
        for pipeline, bind_group, grid, _ in self.dispatches:
            compute_pass.set_pipeline(pipeline)
            compute_pass.set_bind_group(0, bind_group)
            compute_pass.dispatch_workgroups(*grid)
        compute_pass.end()

    def request(self) -> Any:
        encoder = self.device.create_command_encoder()
        self.commands(encoder)
        encoder.copy_buffer_to_buffer(self.result, 0, self.staging, 0, self.result.size)
        self.device.queue.submit([encoder.finish()])
        return self.staging.map_async("READ_NOSYNC")

    def collect(self, promise: Any) -> Any:
        promise.sync_wait()
        value = np.frombuffer(self.staging.read_mapped(), np.float32)[0]
        self.staging.unmap()
        return value


def _per_frame(bench: Bench, texture: Any, total: float) -> None:
    reducer = gr.ReduceTexture(texture, ops.sum)
    bare = _Bare(reducer)
    check("sum", [reducer.reduce_sync(), bare.collect(bare.request())], [total] * 2, 1e-6 * total)

    encoder = bench.device.create_command_encoder()
    ours, theirs = bench.host_us(lambda: reducer.commands(encoder), lambda: bare.commands(encoder))
    bench.report("commands(), unchanged reducer", ours, peer="bare wgpu", theirs=theirs, limit=1.25)

    ten = [gr.ReduceTexture(texture, ops.sum) for _ in range(10)]
    sequence, all_bare = gr.Sequence(*ten), _Bare(*ten)
    ours, theirs = bench.host_us(
        lambda: sequence.commands(encoder), lambda: all_bare.commands(encoder)
    )
    work = "commands(), ten unchanged reducers in a Sequence"
    bench.report(work, ours, peer="bare wgpu", theirs=theirs, limit=0.6)

    ours, theirs = bench.host_us(reducer.reduce_sync, lambda: bare.collect(bare.request()))
    bench.report("reduce_sync(), small texture", ours, peer="bare wgpu", theirs=theirs, limit=1.15)

    stream, pending = reducer.stream(), [bare.request()]

    def bare_tick() -> None:
        bare.collect(pending.pop())
        pending.append(bare.request())

    def rest_of_frame() -> None:
        time.sleep(1e-3)

    ours, _, theirs, _ = bench.host_us(
        stream.tick, rest_of_frame, bare_tick, rest_of_frame, repeats=300
    )
    bare.collect(pending.pop())
    stream.close()
    check("streamed sum", stream.latest, total, 1e-6 * total)
    bench.report("tick()", ours, peer="bare wgpu", theirs=theirs, limit=0.5)


def _longest_tick(bench: Bench, texture: Any, data: Any) -> None:
    """A bound that no earlier run had keeps the shaders out of the driver's own cache."""
    bound = 2 + np.random.default_rng().random()
    reducer: gr.ReduceTexture = gr.ReduceTexture(texture, ops.minmax, where=lambda x: x < bound)
    seconds, values = list[float](), list[Any]()
    with reducer.stream(wait=False) as stream:
        stream.values.subscribe(values.append)
        for op in ops.minmax, ops.stats:
            reducer.op, enough = op, len(values) + 10
            while len(values) < enough:
                start = time.perf_counter()
                stream.tick()
                seconds.append(time.perf_counter() - start)
                time.sleep(1e-3)
    check("streamed stats", values[-1][:3], (data.size, data.min(), data.max()))
    work, note = "longest tick with wait=False, across a new operator", f"{stream.dropped} dropped"
    bench.report(work, max(seconds) * 1e3, unit="ms", limit=5, note=note)


def _awaited_us(reducer: gr.ReduceTexture, repeats: int) -> float:
    async def timed() -> float:
        start = time.perf_counter()
        await reducer.reduce()
        return time.perf_counter() - start

    async def main() -> float:
        return statistics.median([await timed() for _ in range(repeats)]) * 1e6

    return asyncio.run(main())


def _round_trips(bench: Bench) -> None:
    """From a call to a value in Python. A CPU adapter gets a small texture, to show host time."""
    data = bench.noise((256, 256) if bench.on_cpu else UHD)[..., 0]
    (height, width), repeats = data.shape, 2 if bench.quick else 1000
    ring = [texture_of(bench.device, data + k, "r32float") for k in range(8)]
    small, floor, turns = data.flatten()[:1000], gr.Param(0.0), itertools.count()
    still, dragged, swapped = (gr.ReduceTexture(ring[0], ops.minmax) for _ in range(3))
    above = gr.ReduceTexture(ring[0], ops.minmax, where=lambda x: x > floor)

    def new_region() -> Any:
        y, x = divmod(next(turns), width // 32 + 1)
        dragged.region = x, y, width - x, height - y
        return dragged.reduce_sync()

    def new_param() -> Any:
        floor.value = next(turns) * 1e-5
        return above.reduce_sync()

    def next_source() -> Any:
        swapped.source = ring[next(turns) % len(ring)]
        return swapped.reduce_sync()

    def in_region() -> Any:
        x, y, _, _ = dragged.region or (0, 0, 0, 0)
        return data[y:, x:]

    def median_us(call: Callable[[], Any]) -> float:
        # Not in turns with PyTorch: the GPU takes long to switch between CUDA and Vulkan.
        return bench.host_us(call, repeats=repeats)[0]

    def report(work: str, ours: float, limit: float) -> None:
        if peer is None:
            bench.report(work, ours)
        else:
            bench.report(work, ours, peer="x.sum().item()", theirs=median_us(peer), limit=limit)

    peer = bench.cuda.round_trip(data) if bench.cuda else None
    # The call, the values that it has just reduced, and the target.
    cases: dict[str, tuple[Callable[[], Any], Callable[[], Any], float]] = {
        "reduce_sync()": (still.reduce_sync, lambda: data, 2.2),
        "a new region, then reduce_sync()": (new_region, in_region, 4.5),
        "a new Param value, then reduce_sync()": (new_param, lambda: data[data > floor.value], 4.5),
        "a source of a ring of 8, then reduce_sync()": (
            next_source,
            lambda: data + ring.index(swapped.source),
            3,
        ),
        "gr.reduce(texture), again": (lambda: gr.reduce(ring[0], ops.minmax), lambda: data, 7),
        "gr.reduce, 1,000 floats on the host": (
            lambda: gr.reduce(small, ops.minmax),
            lambda: small,
            10,
        ),
    }
    for work, (call, reduced, limit) in cases.items():
        call()
        ours, got, values = median_us(call), call(), reduced()
        check(work, got, (values.min(), values.max()))
        report(work, ours, limit)
    check("await reduce()", asyncio.run(still.reduce()), (data.min(), data.max()))
    report("await reduce(), under asyncio", _awaited_us(still, repeats), 3)


def _uploads(bench: Bench) -> None:
    whole = bench.rng.random(bench.length(64 << 20), np.float32)
    for size in 4, 32, 256:
        data = whole[: len(whole) * size // 256]
        reduce = functools.partial(gr.reduce, data, ops.sum)
        check("sum of a host array", reduce(), data.sum(dtype=float), 1e-6 * data.size)
        ours, theirs = (us / 1e3 for us in bench.host_us(reduce, data.sum, repeats=7))
        limit = 0.8 if size == 256 and not bench.on_cpu else None
        work = f"gr.reduce, sum of {size} MiB on the host"
        bench.report(work, ours, unit="ms", peer="NumPy", theirs=theirs, limit=limit)


def _translation(bench: Bench, texture: Any) -> None:
    reducer = gr.ReduceTexture(texture, ops.stats)
    path, code, _ = reducer._recorded[0].dispatches[0].kernel
    root = library_module(str(path))
    link_anew = inspect.unwrap(_link)
    (link_us,) = bench.host_us(lambda: link_anew(root, code, None), repeats=50)
    bench.report("linking the stats shader", link_us / 1e3, unit="ms", limit=5)

    def translate() -> str:
        floor = bench.rng.random()
        return ir.to_wgsl(ir.from_python(lambda x: np.log2(max(x, floor)) * 0.5, np.float32))

    (translate_us,) = bench.host_us(translate, repeats=50)
    bench.report("translating a small Python function", translate_us / 1e3, unit="ms", limit=5)


def run(bench: Bench) -> None:
    data = bench.noise((256, 256))
    texture = texture_of(bench.device, data, "r32float")
    total = data.sum(dtype=np.float64)
    _first_result.run(bench)
    _per_frame(bench, texture, total)
    _longest_tick(bench, texture, data)
    _round_trips(bench)
    _uploads(bench)
    _translation(bench, texture)
