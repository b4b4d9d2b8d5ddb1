"""A work's recording with its GPU objects: all that a run needs of that work."""

from __future__ import annotations

from typing import Any, NamedTuple

import wgpu

from gpureduce.gpu._dispatch import BoundDispatch
from gpureduce.gpu._guards import Resource
from gpureduce.runtime._recording import Upload
from gpureduce.runtime._results import Layout

Uploads = tuple[tuple[Upload, wgpu.GPUBuffer], ...]


class Ahead:
    """The next command buffer of a repeated run, encoded while the last one was awaited."""

    __slots__ = ("has_run", "ready")

    def __init__(self) -> None:
        self.has_run = False
        # At most one, with what it was encoded for. Popping it ensures that it is submitted once.
        self.ready: list[tuple[object, Any]] = []


class Frame(NamedTuple):
    # Those that the user could destroy. No other field keeps a source alive in Python.
    resources: tuple[Resource, ...]
    dispatches: tuple[BoundDispatch, ...]
    result: wgpu.GPUBuffer | None
    # What the host reads, and its layout.
    readout: tuple[wgpu.GPUBuffer, Layout] | None
    # If chunks take turns: what each dispatch needs uploaded, once those before it are submitted.
    turns: tuple[Uploads, ...]
    ahead: Ahead
