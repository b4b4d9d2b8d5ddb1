"""Seeded random combinations of source, computation and grouping, to find those that are slow."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from functools import partial
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

import numpy as np
import wgpu

import gpureduce as gr
from benchmarks._harness import UHD, Array, Bench, check
from gpureduce import ops

_DRAWS, _LISTED = 48, 12
_TILE, _LABELS, _SEGMENTS = 16, 30, 1000


class _Source(NamedTuple):
    dtype: str
    channels: int = 1
    # None for an `Array`.
    format: str | None = None


_SOURCES = {
    **{name: _Source(name) for name in ("float32", "float16", "float64", "uint8", "int32")},
    "float32 × 3": _Source("float32", 3),
    "r32float": _Source("float32", 1, "r32float"),
    "r16uint": _Source("uint16", 1, "r16uint"),
    "rgba8uint": _Source("uint8", 4, "rgba8uint"),
    "rgba16float": _Source("float16", 4, "rgba16float"),
}


class _Computation(NamedTuple):
    # It takes the source and the properties.
    make: Callable[..., Any]
    # What is checked: a number of the first group's result, and NumPy's function for that number.
    pick: Callable[[Any], Any]
    reference: Callable[[Array], Any]
    lacks: tuple[str, ...] = ()


def _reducer(op: gr.BinOp, source: Any, **properties: Any) -> Any:
    if not isinstance(source, wgpu.GPUTexture):
        return gr.ReduceBuffer(source, op, **properties)
    reducer = gr.ReduceTextureToBuffer if "tile_size" in properties else gr.ReduceTexture
    return reducer(source, op, **properties)


_OVERLAPPING = "in windows", "in regions"
_NO_SEQUENCE = "in parts", *_OVERLAPPING
_COMPUTATIONS = {
    "sum": _Computation(partial(_reducer, ops.sum), np.asarray, np.sum),
    "max": _Computation(partial(_reducer, ops.max), np.asarray, np.max),
    "mean": _Computation(partial(_reducer, ops.mean), np.asarray, np.mean),
    "argmax": _Computation(partial(_reducer, ops.argmax), np.asarray, np.max, _OVERLAPPING),
    "stats": _Computation(partial(_reducer, ops.stats), attrgetter("std"), np.std),
    "median": _Computation(partial(gr.Quantiles, q=0.5), np.asarray, np.median),
    "histogram": _Computation(
        partial(gr.Histogram, bins=16, range=(0, 256)),
        attrgetter("counts"),
        lambda values: np.histogram(values, 16, (0, 256))[0][0],
        ("in windows",),
    ),
    "running sum": _Computation(gr.PrefixScan, np.asarray, itemgetter(0), _NO_SEQUENCE),
    "sort": _Computation(gr.Sort, np.asarray, np.min, _NO_SEQUENCE),
    "top 4": _Computation(partial(gr.TopK, k=4), attrgetter("values"), np.max, ("in windows",)),
}
_GROUPINGS = "all", "rows", "columns", "masked", "by label", "in parts", *_OVERLAPPING


def _grouped(grouping: str, source: _Source, data: Array) -> tuple[dict[str, Any], Array]:
    """The properties, and the elements of the first group."""
    height, width, _ = data.shape
    stripes = np.broadcast_to(np.arange(width) * _LABELS // width, (height, width)).astype("u1")
    if grouping == "in parts" and source.format:
        return {"tile_size": (_TILE, _TILE)}, data[:_TILE, :_TILE]
    strips = [(width * k // _LABELS, 0, width // _LABELS, height) for k in range(_LABELS)]
    choices: dict[str, tuple[dict[str, Any], Array]] = {
        "all": ({}, data),
        "rows": ({"axis": 1}, data[0]),
        "columns": ({"axis": 0}, data[:, 0]),
        "masked": ({"mask": stripes < _LABELS // 2}, data[:, stripes[0] < _LABELS // 2]),
        "by label": ({"by": stripes}, data[:, stripes[0] == 0]),
        "in parts": (
            {"segments": _SEGMENTS},
            data.reshape(height * width, -1)[: height * width // _SEGMENTS],
        ),
        "in windows": ({"window": 3}, data[:2, :2]),
        "in regions": ({"regions": strips}, data[:, : width // _LABELS]),
    }
    return choices[grouping]


def _timed(
    bench: Bench, source: _Source, data: Array, copies: list[Any], name: str, grouping: str
) -> float:
    """Its GPU time."""
    computation = _COMPUTATIONS[name]
    properties, first = _grouped(grouping, source, data)
    if source.format:
        properties["source_component"] = "rgba"[: source.channels]
    else:
        shape = (-1,) if "segments" in properties else data.shape[:2]
        channels = data.shape[2:] if source.channels > 1 else ()
        copies = [gr.Array(each, data.dtype).reshape(*shape, *channels) for each in copies]
        properties["components"] = source.channels
    with computation.make(copies[0], **properties) as work:
        got = np.ravel(computation.pick(work.reduce_sync()))[0]
        values = first[..., 0].astype(np.float64).ravel()
        if name == "argmax":
            # An index counts along a line, or else through the whole source.
            got = (values if "axis" in properties else data[..., 0].ravel())[got]
        want = computation.reference(values)
        check(f"{work!r}, {grouping}", got, want, 1e-5 * want)
        return bench.gpu_us(work, copies)


def _is_offered(source: str, computation: str, grouping: str) -> bool:
    takes_channels = computation not in ("top 4", "sort") or _SOURCES[source].channels == 1
    return takes_channels and grouping not in _COMPUTATIONS[computation].lacks


def run(bench: Bench) -> None:
    everything = [
        each
        for each in itertools.product(_SOURCES, _COMPUTATIONS, _GROUPINGS)
        if _is_offered(*each)
    ]
    chosen = np.random.default_rng(0).choice(len(everything), 4 if bench.quick else _DRAWS, False)
    times: dict[str, tuple[float, int]] = {}
    for name, draws in itertools.groupby([everything[k] for k in sorted(chosen)], lambda d: d[0]):
        source = _SOURCES[name]
        data = bench.noise(UHD, source.channels, source.dtype)
        copies = bench.textures(data, source.format) if source.format else bench.buffers(data)
        for _, computation, grouping in draws:
            us = _timed(bench, source, data, copies, computation, grouping)
            times[f"{computation} of 4K {name}, {grouping}"] = us, data.nbytes

    longest = bench.buffers(data := bench.rng.random(bench.length(1 << 26), np.float32))
    bytes_per_us = data.nbytes / bench.gpu_us(gr.ReduceBuffer(longest[0], ops.sum), longest)
    slowness = {work: us * bytes_per_us / size for work, (us, size) in times.items()}
    for work in sorted(slowness, key=slowness.__getitem__, reverse=True)[:_LISTED]:
        us, size = times[work]
        bench.compare(work, us, bench.own("a read at full bandwidth", size / bytes_per_us))
    bench.report(
        f"the median of {len(times)} draws", float(np.median([*slowness.values()])), unit="×"
    )
