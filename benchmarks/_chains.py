"""A chain of works, beside the same parts in a `Sequence`."""

from __future__ import annotations

from typing import Any
from unittest import mock

import numpy as np

import gpureduce as gr
from benchmarks._harness import UHD, Bench, check
from gpureduce import ops


class _OnOneSource:
    """Works that take turns through the same sources, and what records them."""

    def __init__(self, recorded: Any, *readers: Any) -> None:
        self.dispatches, self.device, self._readers = (
            recorded.dispatches,
            readers[0].device,
            readers,
        )

    @property
    def source(self) -> Any:
        return self._readers[0].source

    @source.setter
    def source(self, source: Any) -> None:
        for reader in self._readers:
            reader.source = source


def _objects_made(bench: Bench, work: Any) -> int:
    encoder = bench.device.create_command_encoder()
    work.commands(encoder)
    makers = (
        "create_buffer",
        "create_buffer_with_data",
        "create_bind_group",
        "create_shader_module",
    )
    spies = {name: mock.Mock(wraps=getattr(bench.device, name)) for name in makers}
    with mock.patch.multiple(bench.device, **spies):
        work.commands(encoder)
    return sum(spy.call_count for spy in spies.values())


def run(bench: Bench) -> None:
    data = bench.noise(UHD) ** 64
    frames = bench.textures(data, "r32float")
    tiles = gr.ReduceTextureToBuffer(frames[0], ops.max)
    peak = gr.Quantiles(tiles, 0.5, method="lower")
    hot = gr.ReduceTexture(frames[0], ops.count, where=lambda x: x > peak)
    check(
        "chain",
        hot.reduce_sync(),
        (data > np.quantile(tiles.read_sync(), 0.5, method="lower")).sum(),
    )

    # The same work with no links: a plain buffer between the first two, and a Param for the level.
    level = gr.Param(peak.read_sync())
    last = gr.ReduceTexture(frames[0], ops.count, where=lambda x: x > level)
    parts = gr.Sequence(tiles, gr.Quantiles(tiles.result, 0.5, method="lower"), last)
    ours, theirs = (
        bench.gpu_us(work, frames)
        for work in (_OnOneSource(hot, tiles, hot), _OnOneSource(parts, tiles, last))
    )
    # Timings of one work differ by about a percent.
    bench.report(
        "tiles, their median, a count above it", ours, peer="a Sequence", theirs=theirs, limit=1.01
    )
    bench.report("GPU objects made to record it again", _objects_made(bench, hot), unit="", limit=0)
