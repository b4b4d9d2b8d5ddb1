"""A work's recording with its GPU objects: all that a run needs of that work."""

from __future__ import annotations

from typing import Any, NamedTuple

import wgpu

from gpureduce.gpu._dispatch import BoundDispatch
from gpureduce.gpu._guards import Resource
from gpureduce.gpu._uniforms import Writes
from gpureduce.runtime._proxies import Upload
from gpureduce.runtime._results import Layout

Uploads = tuple[tuple[Upload, wgpu.GPUBuffer], ...]


class Ahead:
    """Command buffers of a repeated run, encoded before they are needed."""

    __slots__ = ("has_run", "ready")

    def __init__(self) -> None:
        self.has_run = False
        # Keyed by staging buffer and label. Popping one ensures that it is submitted only once.
        self.ready: dict[object, list[Any]] = {}


class BoundRecording(NamedTuple):
    # Buffers and textures that the user could destroy. No other field keeps a source alive.
    resources: tuple[Resource, ...]
    dispatches: tuple[BoundDispatch, ...]
    result: wgpu.GPUBuffer | None
    layout: Layout
    # What the host reads, and its layout.
    readout: tuple[wgpu.GPUBuffer, Layout] | None
    # If chunks take turns: what each dispatch needs uploaded, once those before it are submitted.
    turns: tuple[Uploads, ...]
    ahead: Ahead
    # Uniforms to rewrite before each submit. A bound recording that has any is only for our own
    # submits.
    writes: Writes = ()
