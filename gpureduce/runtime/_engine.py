"""Makes the GPU objects of a recording, and keeps them for the next one."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import attrs
import wgpu

from gpureduce._errors import ArgumentError
from gpureduce.gpu._code import library_module, link_kernel
from gpureduce.gpu._dispatch import BoundDispatch, Slice, bind
from gpureduce.gpu._guards import Guard, Resource
from gpureduce.gpu._pipelines import Pipeline, PipelineCache
from gpureduce.runtime._recording import (
    RESULT,
    Kernel,
    Proxy,
    Recording,
    Scratch,
    TextureView,
    Upload,
)
from gpureduce.runtime._results import Layout

# A larger host array is uploaded again for each read, unless the caller is the one to submit.
RESIDENT_BYTES = 128 << 20

Uploads = tuple[tuple[Upload, wgpu.GPUBuffer], ...]


@attrs.frozen(eq=False)
class Snapshot:
    """All that one run of a work depends on, read at one moment."""

    recording: Recording
    result: wgpu.GPUBuffer | None
    # For each kernel, the resources that give it what its Python functions captured.
    captured: Mapping[Kernel, Mapping[str, Any]]


class Frame(NamedTuple):
    """A snapshot, ready to record."""

    dispatches: tuple[BoundDispatch, ...]
    resources: tuple[Resource, ...]
    result: wgpu.GPUBuffer | None
    # What the host reads, and its layout.
    readout: tuple[wgpu.GPUBuffer, Layout] | None
    # If chunks take turns: what each dispatch needs uploaded, once those before it are submitted.
    turns: tuple[Uploads, ...] = ()


class Engine:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self.last_recorded: Frame | None = None
        self._pipelines: dict[Kernel, Pipeline] = {}
        self.forget()

    def forget(self) -> None:
        """Drops the scratch buffers. A run that stopped half way has left them in a bad state."""
        self._latest: tuple[Snapshot, Frame] | None = None
        self._objects: dict[Proxy, Any] = {}
        self._bound: list[tuple[Any, BoundDispatch]] = []

    def frame(
        self, snapshot: Snapshot, device: wgpu.GPUDevice, cache: PipelineCache, may_take_turns: bool
    ) -> tuple[Frame, set[str]]:
        """The frame, and what had to be rebuilt for it."""
        with self._lock:
            if self._latest and self._latest[0] is snapshot:
                return self._latest[1], set()
            resources = _resources_of(snapshot)
            guard = Guard(device, resources)
            guard.check()
            rebuilt = {"pipelines"} if self._compile(snapshot.recording, device, cache) else set()
            before = self._bound
            try:
                frame = self._bind(snapshot, device, resources, may_take_turns)
            except wgpu.GPUValidationError:
                guard.check()  # Another thread may just have destroyed something.
                raise
            self._latest = snapshot, frame
            return frame, rebuilt | ({"bindings"} if self._bound != before else set())

    def _compile(self, recording: Recording, device: wgpu.GPUDevice, cache: PipelineCache) -> bool:
        kernels = dict.fromkeys(
            [*(each.kernel for each in recording.dispatches), *recording.spares]
        )
        before = self._pipelines
        self._pipelines = {k: before.get(k) or pipeline_of(k, device, cache) for k in kernels}
        return set(self._pipelines.values()) != set(before.values())

    def _bind(
        self,
        snapshot: Snapshot,
        device: wgpu.GPUDevice,
        resources: tuple[Resource, ...],
        may_take_turns: bool,
    ) -> Frame:
        recording = snapshot.recording
        shared = _shared_buffers(recording, device) if may_take_turns else {}
        # A run in turns takes many submits, so it shares no scratch with another thread's run.
        kept, objects = {} if shared else self._objects, {RESULT: snapshot.result, **shared}

        def made(given: Any) -> Any:
            if not isinstance(given, Proxy):
                return given
            if given not in objects:
                objects[given] = kept.get(given) or given.make(device)
            return objects[given]

        def resolved(given: Any) -> Any:
            return (
                given._replace(buffer=made(given.buffer)) if type(given) is Slice else made(given)
            )

        bound, earlier = [], iter(self._bound)
        for kernel, given, grid in recording.dispatches:
            pipeline, given = self._pipelines[kernel], {**given, **snapshot.captured[kernel]}
            wanted = pipeline, {name: resolved(each) for name, each in given.items()}, grid
            before = next(earlier, None)
            bound.append(
                before if before and before[0] == wanted else (wanted, bind(device, *wanted))
            )
        readout, layout = recording.readout or (RESULT, recording.layout)
        frame = Frame(
            tuple(dispatch for _, dispatch in bound),
            resources,
            snapshot.result,
            (resolved(readout), layout) if snapshot.result else None,
            _turns(recording, shared) if shared else (),
        )
        self._objects, self._bound = {} if shared else objects, bound
        return frame


def pipeline_of(kernel: Kernel, device: wgpu.GPUDevice, cache: PipelineCache) -> Pipeline:
    root = library_module(kernel.root) if isinstance(kernel.root, str) else kernel.root
    return cache._pipeline(device, link_kernel(root, kernel.code, kernel.root_params))


def _buffers_in(resources: Mapping[str, Any]) -> list[Any]:
    return [each.buffer if type(each) is Slice else each for each in resources.values()]


def _resources_of(snapshot: Snapshot) -> tuple[Resource, ...]:
    """Those that the user could destroy."""
    found: dict[Resource, None] = {}
    dispatches = snapshot.recording.dispatches
    for resources in *(each.resources for each in dispatches), *snapshot.captured.values():
        for given in _buffers_in(resources):
            if isinstance(given, wgpu.GPUBuffer | TextureView):
                found[getattr(given, "texture", given)] = None
    if snapshot.result in found:
        raise ArgumentError("a reducer cannot read its own result; use a second reducer")
    return (*found, snapshot.result) if snapshot.result else (*found,)


def _uploads_in(resources: Mapping[str, Any]) -> list[Upload]:
    return list({each: None for each in _buffers_in(resources) if type(each) is Upload})


def _shared_buffers(recording: Recording, device: wgpu.GPUDevice) -> dict[Any, wgpu.GPUBuffer]:
    """One buffer for all the chunks of each host array, or none if they can all be resident."""
    uploads = {u for each in recording.dispatches for u in _uploads_in(each.resources)}
    sizes: dict[object, int] = {}
    for upload in uploads:
        sizes[upload.array] = max(sizes.get(upload.array, 0), upload.size)
    resident = RESIDENT_BYTES if recording.rereads else 0
    if len(uploads) == len(sizes) or sum(upload.size for upload in uploads) <= resident:
        return {}
    buffers = {array: Scratch("a chunk", size).make(device) for array, size in sizes.items()}
    return {upload: buffers[upload.array] for upload in uploads}


def _turns(recording: Recording, buffers: Mapping[Any, wgpu.GPUBuffer]) -> tuple[Uploads, ...]:
    held: dict[object, Upload] = {}
    turns = []
    for dispatch in recording.dispatches:
        missing = [u for u in _uploads_in(dispatch.resources) if held.get(u.array) is not u]
        held |= {upload.array: upload for upload in missing}
        turns.append(tuple((upload, buffers[upload]) for upload in missing))
    return tuple(turns)
