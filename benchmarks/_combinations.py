"""Seeded random combinations of source, operator and grouping, to find those that are slow."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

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
# For each, NumPy's function for what is checked of its result.
_OPERATORS: dict[str, Callable[..., Any]] = {
    "sum": np.sum,
    "max": np.max,
    "mean": np.mean,
    "argmax": np.argmax,
    "stats": np.std,
}
_GROUPINGS = "all", "rows", "columns", "masked", "by label", "in parts"


def _grouped(grouping: str, source: _Source, data: Array) -> tuple[dict[str, Any], Array]:
    """The properties, and the elements of the first group."""
    height, width, _ = data.shape
    stripes = np.broadcast_to(np.arange(width) * _LABELS // width, (height, width)).astype("u1")
    if grouping == "in parts" and source.format:
        return {"tile_size": (_TILE, _TILE)}, data[:_TILE, :_TILE]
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
    }
    return choices[grouping]


def _timed(
    bench: Bench, source: _Source, data: Array, copies: list[Any], name: str, grouping: str
) -> float:
    """Its GPU time."""
    properties, first = _grouped(grouping, source, data)
    work: Any
    if source.format:
        reducer = gr.ReduceTextureToBuffer if "tile_size" in properties else gr.ReduceTexture
        channels = "rgba"[: source.channels]
        work = reducer(copies[0], getattr(ops, name), source_component=channels, **properties)
    else:
        shape = (-1,) if "segments" in properties else data.shape[:2]
        properties |= {"dtype": data.dtype, "components": source.channels, "shape": shape}
        work = gr.ReduceBuffer(copies[0], getattr(ops, name), **properties)
    got, values = work.reduce_sync(), first[..., 0].astype(np.float64).ravel()
    got = np.ravel(got.std if name == "stats" else got)[0]
    if name == "argmax":
        # An index counts along a line, or else through the whole source.
        got, name = (values if "axis" in properties else data[..., 0].ravel())[got], "max"
    want = _OPERATORS[name](values)
    check(f"{work!r}, {grouping}", got, want, 1e-5 * want)
    return bench.gpu_us(work, copies)


def run(bench: Bench) -> None:
    everything = list(itertools.product(_SOURCES, _OPERATORS, _GROUPINGS))
    chosen = np.random.default_rng(0).choice(len(everything), 4 if bench.quick else _DRAWS, False)
    times: dict[str, tuple[float, int]] = {}
    for name, draws in itertools.groupby([everything[k] for k in sorted(chosen)], lambda d: d[0]):
        source = _SOURCES[name]
        data = bench.noise(UHD, source.channels, source.dtype)
        copies = bench.textures(data, source.format) if source.format else bench.buffers(data)
        for _, operator, grouping in draws:
            us = _timed(bench, source, data, copies, operator, grouping)
            times[f"{operator} of 4K {name}, {grouping}"] = us, data.nbytes

    longest = bench.buffers(data := bench.rng.random(bench.length(1 << 26), np.float32))
    bytes_per_us = data.nbytes / bench.gpu_us(gr.ReduceBuffer(longest[0], ops.sum), longest)
    slowness = {work: us * bytes_per_us / size for work, (us, size) in times.items()}
    for work in sorted(slowness, key=slowness.__getitem__, reverse=True)[:_LISTED]:
        us, size = times[work]
        bench.compare(work, us, bench.own("a read at full bandwidth", size / bytes_per_us))
    bench.report(
        f"the median of {len(times)} draws", float(np.median([*slowness.values()])), unit="×"
    )
