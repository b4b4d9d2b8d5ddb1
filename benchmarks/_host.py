"""Host time of the library's calls, beside the bare wgpu calls that they need."""

from __future__ import annotations

import time
from typing import Any

import numpy as np

import gpureduce as gr
from benchmarks import _first_result
from benchmarks._harness import Bench, check, texture_of
from gpureduce import ir, ops
from gpureduce.gpu._code import library_module, link_kernel


class _Bare:
    """The reducer's own pipelines and bind groups, driven by wgpu calls alone."""

    def __init__(self, reducer: gr.ReduceTexture) -> None:
        self.device, self.result = reducer.device, reducer.result
        self.dispatches = reducer._use().dispatches
        self.staging = self.device.create_buffer(size=self.result.size, usage="MAP_READ|COPY_DST")

    def commands(self, encoder: Any) -> None:
        compute_pass = encoder.begin_compute_pass()
        for pipeline, bind_group, grid in self.dispatches:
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
    bench.report("tick()", ours, peer="bare wgpu", theirs=theirs, limit=1.3)


def _translation(bench: Bench, texture: Any) -> None:
    reducer = gr.ReduceTexture(texture, ops.stats)
    path, code, _ = reducer._recorded[0].dispatches[0].kernel
    root = library_module(path)
    (link_us,) = bench.host_us(lambda: link_kernel.__wrapped__(root, code), repeats=50)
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
    _translation(bench, texture)
