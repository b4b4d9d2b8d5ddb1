"""GPU time of pyramids, tiles, projections, medians of lines and running results."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import gpureduce as gr
from benchmarks._harness import UHD, Array, Bench, check
from gpureduce import ops


def _tile_maxima(side: int, image: Array) -> Array:
    for axis in 0, 1:
        image = np.maximum.reduceat(image, np.arange(0, image.shape[axis], side), axis)
    return image


def _pooled(torch: Any, image: Any) -> Any:
    return torch.nn.functional.max_pool2d(image[None], 2)[0]


def _pooled_to_the_end(torch: Any, image: Any) -> None:
    while min(image.shape) > 1:
        image = _pooled(torch, image)


def _pyramid(bench: Bench, image: Array, frames: list[Any]) -> None:
    pyramid = gr.Pyramid(frames[0], ops.max)
    levels = pyramid.reduce_sync()
    height, width = (side - 1 for side in levels[0].shape)
    check("pyramid", levels[0][:height, :width], _tile_maxima(2, image)[:height, :width])
    check("its top", levels[-1], [[image.max()]])
    peer = bench.peer("chained max_pool2d", image, _pooled_to_the_end, partial(_tile_maxima, 2))
    bench.compare("max pyramid, 4K r32float", bench.gpu_us(pyramid, frames), peer, 0.45)


def _tiles(bench: Bench, image: Array, frames: list[Any]) -> None:
    whole_us = bench.checked_us(gr.ReduceTexture(frames[0], ops.max), frames, image.max())
    whole = bench.own("the whole", whole_us)
    pool = bench.peer("max_pool2d", image, _pooled, partial(_tile_maxima, 2))
    for side in 2, 4, 5, 8, 16, 24, 32, 64, 100, 256:
        tiles = gr.ReduceTextureToBuffer(frames[0], ops.max, tile_size=(side, side))
        us = bench.checked_us(tiles, frames, _tile_maxima(side, image))
        bench.compare(
            f"max of {side}×{side} tiles, 4K", us, *(pool, 0.8) if side == 2 else (whole, 1.5)
        )


def _projections(bench: Bench) -> None:
    shape = (8, 32, 32) if bench.quick else (256, 512, 512)
    volume = bench.rng.integers(0, 1 << 16, shape, np.uint16)
    sources, whole = bench.textures(volume[..., None], "r16uint"), None
    for axis in None, 0, 1, 2:
        work = gr.ReduceTexture(sources[0], ops.max, axis=axis)
        us = bench.checked_us(work, sources, volume.max(axis))
        bench.compare(f"max of 512×512×256 r16uint, axis={axis}", us, whole, 1.15)
        whole = whole or bench.own("the whole", us)


def _torch_median(axis: int, torch: Any, x: Any) -> Any:
    return torch.median(x, axis)


def _medians(bench: Bench) -> None:
    for full_shape, axis, limit in ((64, 1024, 1024), 0, 0.2), ((8192, 8192), 1, None):
        shape = (64, *[side // 64 for side in full_shape[1:]]) if bench.quick else full_shape
        data = bench.rng.random(shape, np.float32)
        sources = [gr.Array(each, data.dtype, shape) for each in bench.buffers(data)]
        work = gr.Quantiles(sources[0], 0.5, method="lower", axis=axis)
        # NumPy would take long over all the lines.
        first_lines = data[:, :8] if axis == 0 else data[:8]
        check(
            "medians", work.reduce_sync()[:8], np.quantile(first_lines, 0.5, axis, method="lower")
        )
        peer = bench.eager_peer("torch.median", partial(_torch_median, axis), data)
        name = f"median of {'×'.join(map(str, full_shape))} along axis {axis}"
        bench.compare(name, bench.gpu_us(work, sources), peer, limit)


class _Brightening:
    """A running max whose every frame is brighter than the last, so that every texel changes."""

    def __init__(self, source: Any) -> None:
        self.source, self._level = source, gr.Param(0.0)
        level = self._level
        self._work = gr.Accumulate(source, ops.max, transform=lambda x: x + level)
        self.device, self.prepare_sync = self._work.device, self._work.prepare_sync

    def dispatches(self, compute_pass: Any) -> None:
        self._work.source, self._level.value = self.source, self._level.value + 1
        self._work.dispatches(compute_pass)


def _running_max(bench: Bench, image: Array, frames: list[Any]) -> None:
    us = bench.checked_us(gr.Accumulate(frames[0], ops.max), frames, image)
    held = bench.cuda.torch.zeros(image.shape, device="cuda") if bench.cuda else None
    peer = bench.peer(
        "torch.maximum",
        image,
        lambda torch, x: torch.maximum(held, x, out=held),
        lambda x: np.maximum(x, x),
    )
    bench.compare("one more 4K frame into a running max, if none rises", us, peer, 1.5)
    bench.compare(
        "  if every texel rises", bench.gpu_us(_Brightening(frames[0]), frames), peer, 1.5
    )


def run(bench: Bench) -> None:
    image = bench.noise(UHD)[..., 0]
    frames = bench.textures(image, "r32float")
    _pyramid(bench, image, frames)
    _tiles(bench, image, frames)
    _running_max(bench, image, frames)
    _projections(bench)
    _medians(bench)
