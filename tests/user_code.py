"""Typical code of a user, which `make lint` checks with mypy and with pyright. It is never run.

Both checkers report an `ignore` comment that is not needed. So each line of `mistakes` must stay an
error for both.
"""

from typing import Any, assert_type

import dask.array as da
import numpy as np
import pygfx as gfx
import reactivex
import wgpu
from numpy.typing import NDArray

import gpureduce as gr
import gpureduce.dask as gd
from gpureduce import ops
from gpureduce.ir import global_id
from gpureduce.pygfx import ReducePass, source
from gpureduce.results import (
    Best,
    Counts,
    CountsAndSums,
    Distinct,
    Fields,
    MinMax,
    Numbers,
    Reading,
    Stats,
)

Floats = NDArray[np.float32]


def one_call(values: Floats, labels: NDArray[np.int32]) -> float:
    assert_type(gr.reduce(values, ops.sum), Numbers)
    assert_type(gr.reduce([3, 1, 4], ops.minmax), MinMax)
    assert_type(gr.reduce(values, ops.stats(ddof=1), axis=(0, 1), keepdims=True), Stats)
    assert_type(gr.reduce(values, ops.fuse(peak=ops.max, total=ops.sum)), Fields)
    gr.reduce(values, ops.mean, 0, skip="nan", weights=values, where=values > 0)
    gr.reduce(values, ops.max, skip=["nonfinite", -9999], by=labels, groups=12)
    gr.reduce(values, ops.count, by=(gr.bins(values, 8, (0, 1)), gr.among(labels, [7, 900])))
    gr.reduce(gr.zip(values, gr.position), ops.sum, transform=lambda v, at: v * at[0])
    gr.reduce(gr.vectors(values), ops.mean, segments=[0, 2, 5])
    gr.reduce(values, ops.mean, window=(3, 3), trailing=True)
    gr.reduce(values, ops.max, regions=[(0, 0, 4, 4)], where="x > 0")
    stats = gr.reduce(values, ops.stats)
    return float(stats.mean + stats.std) + float(gr.reduce(values, ops.fuse(top=ops.max)).top)


async def a_frame_loop(texture: wgpu.GPUTexture, encoder: wgpu.GPUCommandEncoder) -> None:
    level = gr.Param(0.5)
    ends = gr.ReduceTexture(texture, ops.minmax, source_component="rgb", where=lambda x: x > level)
    ends.source, ends.region, ends.skip, level.value = [texture], (0, 0, 8, 8), "nan", 0.25
    ends.commands(encoder)
    assert_type(ends.read_sync(), MinMax)
    assert_type(await ends.reduce(), MinMax)
    with ends.stream(wait=False) as stream:
        stream.tick()
        assert_type(stream, gr.Stream[MinMax])
        assert_type(stream.latest, MinMax | None)
        assert_type(stream.readings, reactivex.Observable[Reading[MinMax]])

    tiles = gr.ReduceTextureToBuffer(texture, ops.mean, tile_size=(16, 16), out="r32float")
    tiles.op = ops.max
    of_any_operator: gr.ReduceTexture = gr.ReduceTexture(lambda: texture, ops.minmax)
    of_any_operator.op = ops.stats
    gr.Sequence(ends, tiles, gr.Histogram(texture, 64, ends)).commands(encoder)


def each_class(texture: wgpu.GPUTexture, buffer: wgpu.GPUBuffer, values: Floats) -> None:
    assert_type(gr.Histogram(texture, np.linspace(0, 1, 9)).reduce_sync(), Counts)
    assert_type(gr.Histogram(values, 8, (0, gr.Param(1.0)), axis=0).reduce_sync(), Counts)
    assert_type(gr.Histogram(buffer, dtype=np.uint8, sums=True).reduce_sync(), CountsAndSums)
    assert_type(gr.Quantiles(texture, [0.01, 0.99], method="lower").reduce_sync(), Numbers)
    assert_type(gr.ReduceBuffer(buffer, ops.stats, shape=(-1, 3), axis=0).reduce_sync(), Stats)
    assert_type(gr.PrefixScan(values, exclusive=True).reduce_sync(), Numbers)
    assert_type(gr.PrefixScan(values, ops.minmax).reduce_sync(), MinMax)
    assert_type(gr.Select(values, mask=values > 0, indices=True).reduce_sync(), Numbers)
    assert_type(gr.Sort(values, descending=True, axis=-1).reduce_sync(), Numbers)
    assert_type(gr.Unique(values).reduce_sync(), Distinct)
    assert_type(gr.TopK(values, 10, largest=False).reduce_sync(), Best)
    assert_type(gr.Map(texture, lambda v: v * v, out="rgba8unorm").reduce_sync(), Numbers)
    assert_type(gr.Accumulate(texture, ops.stats, window=30).reduce_sync(), Stats)
    assert_type(gr.Pyramid(texture, ops.minmax).reduce_sync(), list[MinMax])


def a_chain(values: Floats, buffer: wgpu.GPUBuffer) -> None:
    points = gr.asarray(values).reshape(-1, 3)
    count = gr.Array(buffer, np.uint32)[1:2]
    cells = gr.Select(points[:, 0], by=gr.bins(points[:, 1], 16), count_out=count)
    means = gr.ReduceBuffer(cells, ops.mean, segments=cells.offsets)
    assert_type(means.output, gr.Array)
    works: list[gr.Work] = [cells, means]
    gr.Sequence(*works).prepare_sync()


def functions_of_your_own(values: Floats) -> None:
    @gr.kernel
    def scale(numbers: Any, factor: float) -> None:
        numbers[global_id.x] *= factor

    scale(values, 2.0)
    low, high = gr.reduce(values, gr.BinOp(lambda a, b: (a[0] + b[0], a[1] + b[1]), (0.0, 0.0)))
    print(low, high, gr.reduce(values, gr.BinOp.from_wesl("op.wesl")).field)


def other_libraries(lazy: da.Array, texture: gfx.Texture) -> None:
    assert_type(gd.reduce(lazy, ops.stats, axis="time").compute(), Stats)
    assert_type(gd.histogram(lazy, 8, (0, 1)).compute(), Counts)
    assert_type(gd.quantiles(lazy, 0.5, skip="nan").compute(), Numbers)
    assert_type(ReducePass(ops.minmax, "depth", where=lambda z: z < 1).latest, MinMax | None)
    gr.ReduceTexture(source(texture), ops.max)


# fmt: off
def mistakes(x: Floats, texture: wgpu.GPUTexture, lazy: da.Array, top: gr.TopK) -> None:
    gr.reduce(x, ops.sum, axsi=0)  # type: ignore[call-arg]  # pyright: ignore
    gr.reduce(x, ops.sum, skip="nna")  # type: ignore[arg-type]  # pyright: ignore
    gr.reduce(x, "sum")  # type: ignore[arg-type]  # pyright: ignore
    gr.ReduceTexture(texture, ops.sum, axsi=0)  # type: ignore[call-arg]  # pyright: ignore
    gr.ReduceTexture(texture, ops.sum, skip="nna")  # type: ignore[arg-type]  # pyright: ignore
    gr.ReduceTexture(texture, ops.sum, dtype="f4")  # type: ignore[call-arg]  # pyright: ignore
    gr.Histogram(x, axsi=0)  # type: ignore[call-overload]  # pyright: ignore
    gr.Histogram(x, skip="nna")  # type: ignore[arg-type]  # pyright: ignore
    gr.Quantiles(x, 0.5, method="median")  # type: ignore[arg-type]  # pyright: ignore
    gr.TopK(x)  # type: ignore[call-arg]  # pyright: ignore
    gr.TopK(x, 3, weights=x)  # type: ignore[call-arg]  # pyright: ignore
    gr.Unique(x, axis=0)  # type: ignore[call-arg]  # pyright: ignore
    gd.reduce(lazy, ops.sum, axsi=0)  # type: ignore[call-arg]  # pyright: ignore
    top.axsi = 0  # type: ignore[attr-defined]  # pyright: ignore
    top.skip = "nna"  # type: ignore[assignment]  # pyright: ignore
    print(top.reduce_sync().counts)  # type: ignore[attr-defined]  # pyright: ignore
    print(ops.median)  # type: ignore[attr-defined]  # pyright: ignore
