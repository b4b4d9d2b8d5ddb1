"""A work's recording with its GPU objects: all that a submission needs of that work."""

from __future__ import annotations

from typing import Any, NamedTuple

import wgpu

from gpureduce.gpu._dispatch import BoundDispatch
from gpureduce.gpu._guards import Resource
from gpureduce.gpu._uniforms import Writes
from gpureduce.runtime._proxies import Upload
from gpureduce.runtime._results import Layout

Uploads = tuple[tuple[Upload, wgpu.GPUBuffer], ...]


class EncodedAhead:
    """Command buffers for a submission that repeats, encoded before they are needed."""

    __slots__ = ("has_run", "ready")

    def __init__(self) -> None:
        self.has_run = False
        # By staging buffer and label. Each is popped for use, since a second submit would abort.
        self.ready: dict[object, list[Any]] = {}


class BoundRecording(NamedTuple):
    # Buffers and textures that the user could destroy. No other field keeps a source alive.
    resources: tuple[Resource, ...]
    dispatches: tuple[BoundDispatch, ...]
    result: wgpu.GPUBuffer | None
    layout: Layout
    # The buffer that the host reads, which may be more exact than `result`, and its layout.
    readout: tuple[wgpu.GPUBuffer, Layout] | None
    # Empty unless the chunks of a host array take turns in one buffer. Then it has, for each
    # dispatch, the chunks to upload once the earlier dispatches are submitted.
    turns: tuple[Uploads, ...]
    ahead: EncodedAhead
    # Uniforms to rewrite before each submit. If there are any, only the library may submit this.
    writes: Writes = ()
