"""Working memory, its growth with the source, and its flatness over many frames."""

from __future__ import annotations

import gc
import tracemalloc
from typing import Any

import numpy as np
import wgpu

import gpureduce as gr
from benchmarks._harness import UHD, Bench, check
from gpureduce import ops


def _live(column: str, kind: str = "total") -> int:
    gc.collect()
    return int(wgpu.diagnostics.object_counts.get_dict()[kind].get(column, 0))


def working_bytes(work: Any) -> int:
    """Of the buffers that a new work makes for its first result."""
    before = _live("resource_mem", "Buffer")
    work.reduce_sync()
    return _live("resource_mem", "Buffer") - before


def _working_bytes(source: Any, op: gr.BinOp, **properties: Any) -> int:
    return working_bytes(gr.ReduceTexture(source, op, **properties))


def _working_memory(bench: Bench) -> None:
    for format, channels, dtype in ("r32float", 1, np.float32), ("rgba8unorm", 4, np.uint8):
        data = bench.noise(UHD, channels, dtype)
        used = _working_bytes(
            bench.textures(data, format)[0], ops.stats, source_component="rgba"[:channels]
        )
        allowed = data.nbytes / 100 + (1 << 20)
        bench.report(
            f"working memory of stats, 4K {format}", used / 1024, unit="KiB", limit=allowed / 1024
        )


def _growth(bench: Bench) -> None:
    figures = []
    for size in UHD, (2 * UHD[0], 5 * UHD[1]):
        data = bench.noise(size)
        sources = bench.textures(data, "r32float")
        reducer = gr.ReduceTexture(sources[0], ops.minmax)
        check("minmax", reducer.reduce_sync(), (data.min(), data.max()))
        figures.append((bench.gpu_us(reducer, sources), _working_bytes(sources[0], ops.minmax)))
    (time, memory), (larger_time, larger_memory) = figures
    bench.report("minmax of ten times 4K", larger_time, peer="4K", theirs=time, limit=10)
    bench.report(
        "its working memory",
        larger_memory / 1024,
        unit="KiB",
        peer="4K",
        theirs=memory / 1024,
        limit=10,
    )


def _many_frames(bench: Bench) -> None:
    def frame(number: int) -> Any:
        size = (200 + number % 7 * 50, 100 + number % 5 * 50, 1)
        return bench.device.create_texture(size=size, format="r32float", usage="TEXTURE_BINDING")

    reducer = gr.ReduceTexture(frame(0), ops.count)
    stream = reducer.stream()

    def run_frames(count: int) -> tuple[int, int]:
        for number in range(count):
            if number % 10 == 0:
                reducer.source = frame(number // 10)
            stream.tick()
        stream.flush()
        reducer.source = frame(0)
        check("count", reducer.reduce_sync(), 200 * 100)
        # How many idle staging buffers are left depends on timing, up to the ring's size.
        return _live("count") - len(reducer._idle_staging), tracemalloc.get_traced_memory()[0]

    frames = 20 if bench.quick else 10_000
    tracemalloc.start()
    (objects, memory), (later_objects, later_memory) = run_frames(frames // 10), run_frames(frames)
    tracemalloc.stop()
    work = f"after {frames:,} frames with resizes"
    bench.report(f"more GPU objects {work}", later_objects - objects, unit="", limit=0)
    bench.report(f"more Python memory {work}", (later_memory - memory) / 1024, unit="KiB", limit=64)


def run(bench: Bench) -> None:
    _working_memory(bench)
    _growth(bench)
    _many_frames(bench)
