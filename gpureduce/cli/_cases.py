"""A small case of each algorithm, on the default device, with NumPy's answer."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
import wgpu
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

import gpureduce as gr
from gpureduce import ops
from gpureduce.ir import global_id

# For float32 arithmetic on values near 1. The tests hold results to the documented accuracy.
ROUNDING = 1e-4


@attrs.frozen
class Case:
    compute: Callable[[], Any]
    expected: Any
    tolerance: float = 0

    def run(self) -> Any:
        """`compute` gives a result, or an object that has one."""
        made = self.compute()
        return made.reduce_sync() if hasattr(made, "reduce_sync") else made

    def fault(self) -> str | None:
        """Runs the case, and says how its result differs from NumPy's."""
        got, expected = _numbers(self.run()), _numbers(self.expected)
        if got.size != expected.size:
            return f"{got.size} numbers instead of {expected.size}"
        agree = np.isclose(got, expected, self.tolerance, self.tolerance, equal_nan=True)
        if agree.all():
            return None
        first = agree.argmin()
        return f"{(~agree).sum()} of {got.size} differ, first {got[first]} for {expected[first]}"


def _numbers(result: Any) -> NDArray[np.float64]:
    if isinstance(result, tuple):
        return np.concatenate([_numbers(part) for part in result])
    return np.asarray(result, np.float64).reshape(-1)


def buffer(array: NDArray[Any]) -> wgpu.GPUBuffer:
    return gr.default_device().create_buffer_with_data(data=array, usage="STORAGE")


def texture(array: NDArray[Any], format: str) -> wgpu.GPUTexture:
    device, size = gr.default_device(), (array.shape[1], array.shape[0], 1)
    made = device.create_texture(size=size, format=format, usage="TEXTURE_BINDING|COPY_DST")
    device.queue.write_texture({"texture": made}, array, {"bytes_per_row": array[0].nbytes}, size)
    return made


def stats_of(array: NDArray[Any], axis: Any = None) -> tuple[Any, ...]:
    exact = array.astype(np.float64)
    names = "min", "max", "sum", "mean", "var", "std"
    return np.ones_like(exact).sum(axis), *(getattr(exact, name)(axis) for name in names)


# Several tiles on any adapter, of which the last is not whole.
_random = np.random.default_rng(0)
FLOATS = _random.normal(1, 1, 300_003).astype(np.float32)
INTEGERS = _random.integers(-(2**31), 2**31, FLOATS.size, np.int32)
IMAGE = FLOATS[:300_000].reshape(500, 600)
BYTES = _random.integers(1, 250, IMAGE.shape, np.uint8)
COLOURS = _random.random((200, 300, 4)).astype(np.float16)
WITH_NAN = np.where(np.arange(FLOATS.size) == 200_000, np.float32("nan"), FLOATS)
LABELS = _random.integers(0, 20, IMAGE.shape, np.int32)
OFFSETS = np.array([0, 1, 70, 100_000, FLOATS.size])
PATCH = IMAGE[:70, :90].copy()
BOX, IN_BOX = np.array([(5, 7, 301, 201)], np.int32), IMAGE[7:208, 5:306]


def for_each_label(compute: Callable[[Any], Any]) -> list[Any]:
    return [compute(IMAGE[label == LABELS]) for label in range(20)]


def in_windows(values: NDArray[Any], size: int, compute: Callable[..., Any]) -> Any:
    """`compute` of each window that lies wholly within the array."""
    windows = sliding_window_view(values, (size,) * values.ndim)
    return compute(windows, tuple(range(-values.ndim, 0)))


def median_filter(size: int, **properties: Any) -> Any:
    medians = gr.Quantiles(PATCH, 0.5, window=size, trailing=True, **properties).reduce_sync()
    return medians[size - 1 :, size - 1 :]


def _tile_maxima() -> Any:
    source = texture(IMAGE, "r32float")
    return gr.ReduceTextureToBuffer(source, ops.max, force_workgroup_size=(5, 5), block_size=(4, 4))


def _running_maximum() -> Any:
    work = gr.Accumulate(IMAGE, ops.max)
    work.reduce_sync()
    work.source = -IMAGE
    return work


def _add_scaled(y: Any, x: Any, scale: Any) -> None:
    y[global_id.x] += scale * x[global_id.x]


def _kernel() -> NDArray[np.float32]:
    y = np.ones_like(FLOATS)
    gr.kernel(_add_scaled)(y, FLOATS, 2.0)
    return y


def _last_nonzero() -> gr.BinOp:
    return gr.BinOp(combine=lambda a, b: b if b != 0 else a, identity=0, commutative=False)


CASES = {
    "buffer sum": Case(lambda: gr.ReduceBuffer(buffer(FLOATS), ops.sum), FLOATS.sum(), ROUNDING),
    "buffer argmax": Case(lambda: gr.ReduceBuffer(buffer(FLOATS), ops.argmax), FLOATS.argmax()),
    "buffer stats": Case(
        lambda: gr.ReduceBuffer(buffer(FLOATS), ops.stats), stats_of(FLOATS), ROUNDING
    ),
    "texture minmax": Case(
        lambda: gr.ReduceTexture(texture(IMAGE, "r32float"), ops.minmax), (IMAGE.min(), IMAGE.max())
    ),
    "texture channels": Case(
        lambda: gr.ReduceTexture(texture(COLOURS, "rgba16float"), ops.max, source_component="rgba"),
        COLOURS.max((0, 1)),
    ),
    "texture tiles": Case(_tile_maxima, IMAGE.reshape(25, 20, 30, 20).max((1, 3))),
    "int32 sum": Case(lambda: gr.reduce(INTEGERS, ops.sum), INTEGERS.sum(dtype=np.int64)),
    "float64 sum": Case(
        lambda: gr.reduce(FLOATS.astype(np.float64), ops.sum),
        FLOATS.sum(dtype=np.float64),
        1e-12,
    ),
    "NaN in max": Case(lambda: gr.reduce(WITH_NAN, ops.max), math.nan),
    "NaN skipped": Case(
        lambda: gr.reduce(WITH_NAN, ops.mean, skip="nan"), np.nanmean(WITH_NAN), ROUNDING
    ),
    "any": Case(lambda: gr.reduce(FLOATS.max() == FLOATS, ops.any), True),
    "rows": Case(lambda: gr.reduce(IMAGE, ops.sum, axis=1), IMAGE.sum(1), ROUNDING),
    "columns": Case(lambda: gr.reduce(IMAGE, ops.max, axis=0), IMAGE.max(0)),
    "label maxima": Case(lambda: gr.reduce(IMAGE, ops.max, by=LABELS), for_each_label(np.max)),
    "label sums": Case(
        lambda: gr.reduce(BYTES, ops.sum, by=LABELS), np.bincount(LABELS.ravel(), BYTES.ravel())
    ),
    "label counts and maxima": Case(
        lambda: gr.reduce(IMAGE, ops.fuse(n=ops.count, top=ops.max), by=LABELS),
        (np.bincount(LABELS.ravel()), for_each_label(np.max)),
    ),
    "segments": Case(
        lambda: gr.reduce(gr.asarray(FLOATS), ops.max, segments=OFFSETS),
        np.maximum.reduceat(FLOATS, OFFSETS[:-1]),
    ),
    "zip": Case(
        lambda: gr.reduce(gr.zip(IMAGE, BYTES), ops.max, transform=lambda a, b: a - b),
        (IMAGE - BYTES).max(),
    ),
    "pyramid": Case(
        lambda: gr.Pyramid(texture(IMAGE, "r32float"), ops.max).reduce_sync()[1],
        IMAGE.reshape(125, 4, 150, 4).max((1, 3)),
    ),
    "accumulate": Case(_running_maximum, abs(IMAGE)),
    "histogram": Case(lambda: gr.Histogram(texture(IMAGE, "r32float")), np.histogram(IMAGE, 256)),
    "quantiles": Case(
        lambda: gr.Quantiles(FLOATS, [0.01, 0.5]), np.quantile(FLOATS, [0.01, 0.5]), 1e-6
    ),
    "medians of columns": Case(lambda: gr.Quantiles(BYTES, 0.5, axis=0), np.median(BYTES, 0)),
    "scan": Case(
        lambda: gr.PrefixScan(buffer(INTEGERS), dtype="int32"), INTEGERS.cumsum(dtype=np.int32)
    ),
    "summed-area table": Case(
        lambda: gr.PrefixScan(gr.asarray(BYTES), axis=(0, 1)), BYTES.cumsum(0).cumsum(1)
    ),
    "select": Case(lambda: gr.Select(FLOATS, where=lambda x: x > 2), FLOATS[FLOATS > 2]),
    "top k": Case(
        lambda: gr.TopK(FLOATS, 10).reduce_sync().indices, np.argsort(-FLOATS, kind="stable")[:10]
    ),
    "sort": Case(lambda: gr.Sort(WITH_NAN, indices=True), np.argsort(WITH_NAN, kind="stable")),
    "sort of rows": Case(lambda: gr.Sort(IMAGE, axis=1), np.sort(IMAGE, 1)),
    "unique": Case(lambda: gr.Unique(BYTES), np.unique(BYTES, return_counts=True)),
    "moving mean": Case(
        lambda: gr.reduce(texture(PATCH, "r32float"), ops.mean, window=9, trailing=True)[8:, 8:],
        in_windows(PATCH, 9, np.mean),
        ROUNDING,
    ),
    "median filter": Case(lambda: median_filter(3), in_windows(PATCH, 3, np.median)),
    "regions": Case(
        lambda: gr.reduce(texture(IMAGE, "r32float"), ops.max, regions=gr.asarray(BOX)),
        IN_BOX.max(),
    ),
    "map": Case(lambda: gr.Map(gr.asarray(FLOATS), lambda x: x > 0), FLOATS > 0),
    "Python filter": Case(
        lambda: gr.reduce(FLOATS, ops.count, where=lambda x: x > 2), (FLOATS > 2).sum()
    ),
    "Python operator in order": Case(lambda: gr.reduce(INTEGERS, _last_nonzero()), INTEGERS[-1]),
    "Python kernel": Case(_kernel, 1 + 2 * FLOATS),
}
