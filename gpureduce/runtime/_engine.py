"""Makes the GPU objects of a recording, and keeps them for the next one."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping
from typing import Any

import attrs
import wgpu

from gpureduce._errors import ArgumentError
from gpureduce.gpu._bindings import Binding
from gpureduce.gpu._dispatch import BoundDispatch, Slice, bind
from gpureduce.gpu._guards import Guard, Resource
from gpureduce.gpu._pipelines import Pipeline, PipelineCache
from gpureduce.gpu._uniforms import LiveUniforms, Writes, packed_uniforms, uniform_alignment
from gpureduce.gpu._upload import LEAST_STAGED_BYTES, upload_to
from gpureduce.runtime._bound import BoundRecording, EncodedAhead, Uploads
from gpureduce.runtime._compiling import pipelines_of
from gpureduce.runtime._history import CellKeys, History, Origin
from gpureduce.runtime._proxies import RESULT, Persistent, Proxy, TextureView, Upload
from gpureduce.runtime._recording import Kernel, Recording

# A host array of up to this size stays on the GPU while an algorithm reads it several times. A
# larger array is uploaded again for each read, unless the user's encoder needs all of it at once.
RESIDENT_BYTES = 128 << 20

_OF_THE_USER = wgpu.GPUBuffer, wgpu.GPUTextureView, TextureView


@attrs.define(eq=False)
class Snapshot:
    """All that one run of a work depends on, read at one moment."""

    recording: Recording
    result: wgpu.GPUBuffer | None
    # For each kernel, the uniforms that can change without a new recording: the words of its
    # Params, and the position of a dragged region.
    late_uniforms: Mapping[Kernel, Mapping[str, Any]]

    def differs_only_in_uniforms(self, other: Snapshot) -> bool:
        return (
            self.recording is other.recording
            and self.result is other.result
            and [*map(len, self.late_uniforms.values())]
            == [*map(len, other.late_uniforms.values())]
        )


class Engine:
    """Turns one work's snapshots into bound recordings, reusing the GPU objects that still fit."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self.last_recorded: BoundRecording | None = None
        self._pipelines: dict[Kernel, Pipeline] = {}
        # Pipelines compiled ahead of their use. They are held here, since a cache may drop them.
        self._prepared: dict[Kernel, Pipeline] = {}
        # While late uniforms are rewritten in place: each kernel's buffer, and the bindings in it.
        self._live: dict[Kernel, tuple[LiveUniforms, list[Binding]]] = {}
        self.forget()

    def forget(self) -> None:
        """Drops the scratch buffers. A run that stopped half way has left them in a bad state."""
        with self._lock:
            self._latest: tuple[Snapshot, BoundRecording] | None = None
            self._objects: dict[Proxy, Any] = {}
            # The arguments of `bind` for each dispatch, and what it gave.
            self._dispatches: list[tuple[Any, BoundDispatch]] = []
            self.history = History()
            # The buffers and pipelines that everything in the history shares. If they change, the
            # history is emptied, since it would bring back a buffer with stale contents.
            self._common: set[Any] = set()

    @property
    def byte_size(self) -> int:
        """The total size of the buffers that the engine keeps."""
        return sum(each.size for each in self._common if isinstance(each, wgpu.GPUBuffer))

    @property
    def is_live(self) -> bool:
        """Whether the latest bound recording's late uniforms are rewritten in place."""
        latest = self._latest
        return latest is not None and bool(latest[1].writes)

    def bound(
        self,
        snapshot: Snapshot,
        device: wgpu.GPUDevice,
        cache: PipelineCache,
        submits: bool,
        origin: Origin | None,
    ) -> tuple[BoundRecording, set[str]]:
        """The snapshot's bound recording, and the names of what had to be rebuilt for it.

        With an `origin`, the history keeps the bound recording.
        """
        with self._lock:
            latest, rebuilt = self._latest, set()
            if latest and latest[0] is snapshot and (submits or not latest[1].writes):
                bound = latest[1]
            else:
                # Unset while building, so that a Ctrl-C leaves no half-updated state in use.
                self._latest = None
                if latest and latest[0].differs_only_in_uniforms(snapshot) and not latest[1].turns:
                    bound = self._with_uniforms(snapshot, device, latest[1], submits)
                    rebuilt = (
                        {"bindings"} if latest[0].late_uniforms != snapshot.late_uniforms else set()
                    )
                else:
                    bound, rebuilt = self._built(snapshot, device, cache, submits)
                self._latest = snapshot, bound
            if origin is not None and not bound.writes:
                if self.history.watched != origin.watched:
                    self.history = History(origin.watched)
                self.history.keep(origin, bound)
            return bound, rebuilt

    def _built(
        self, snapshot: Snapshot, device: wgpu.GPUDevice, cache: PipelineCache, submits: bool
    ) -> tuple[BoundRecording, set[str]]:
        resources, before = _resources_of(snapshot), self._dispatches
        with Guard(device, resources):
            rebuilt = {"pipelines"} if self._compile(snapshot.recording, device, cache) else set()
            bound = self._bind(snapshot, device, resources, submits)
        return bound, rebuilt | {"bindings"} if self._dispatches != before else rebuilt

    def go_back(self, history: History, key: CellKeys, bound: BoundRecording) -> bool:
        """Returns to an entry of the history. False if another thread has replaced that history."""
        with self._lock:
            if history is self.history:
                self._drop_sources()
                history.last = key, bound
            return history is self.history

    def let_go(self) -> None:
        """Drops what refers to a source, and keeps all else."""
        with self._lock:
            self._drop_sources()
            self.last_recorded, self.history.last = None, (self.history.last[0], None)

    def _drop_sources(self) -> None:
        if self._latest or self._dispatches:
            self._latest, self._dispatches = None, []
            self._objects = {k: v for k, v in self._objects.items() if type(k) is not TextureView}

    def _compile(self, recording: Recording, device: wgpu.GPUDevice, cache: PipelineCache) -> bool:
        kernels, before = _kernels_of(recording), self._pipelines
        if kernels.keys() == before.keys():
            return False
        known = self._prepared | before
        missing = [kernel for kernel in kernels if kernel not in known]
        known.update(zip(missing, pipelines_of(device, [(k, cache) for k in missing]), strict=True))
        self._pipelines, self._prepared = {kernel: known[kernel] for kernel in kernels}, {}
        return set(self._pipelines.values()) != set(before.values())

    def _with_uniforms(
        self, snapshot: Snapshot, device: wgpu.GPUDevice, earlier: BoundRecording, submits: bool
    ) -> BoundRecording:
        """`earlier` with new late uniforms.

        If the library submits it, they move to `LiveUniforms`, where later changes cost one write.
        """
        late = snapshot.late_uniforms
        if submits and earlier.writes:
            return BoundRecording(*earlier[:-1], self._writes(late))
        live, places = {}, {}
        # A late uniform that is merged with others has no binding of its own to rewrite.
        for kernel, given in late.items() if submits and not self._merges(late) else ():
            if bindings := [b for b in self._pipelines[kernel].bindings if b.name in given]:
                data, spans = packed_uniforms(bindings, given, uniform_alignment(device))
                uniforms = LiveUniforms(device, len(data))
                live[kernel] = uniforms, bindings
                places[kernel] = {b.name: Slice(uniforms.buffer, *span) for b, *span in spans}
        dispatches = []
        with Guard(device, earlier.resources):
            for (kernel, _, _), before in zip(
                snapshot.recording.dispatches, self._dispatches, strict=True
            ):
                (pipeline, named, grid), _ = before
                wanted = pipeline, {**named, **late[kernel], **places.get(kernel, {})}, grid
                dispatches.append(
                    before if wanted == before[0] else (wanted, bind(device, *wanted))
                )
        self._dispatches, self._live = dispatches, live
        return earlier._replace(
            dispatches=tuple([dispatch for _, dispatch in dispatches]),
            ahead=EncodedAhead(),
            writes=self._writes(late),
        )

    def _writes(self, late: Mapping[Kernel, Mapping[str, Any]]) -> Writes:
        return [
            (uniforms, packed_uniforms(bindings, late[kernel], uniforms.alignment)[0])
            for kernel, (uniforms, bindings) in self._live.items()
        ]

    def _merges(self, late: Mapping[Kernel, Mapping[str, Any]]) -> bool:
        bindings = ((b, given) for k, given in late.items() for b in self._pipelines[k].bindings)
        return any(not given.keys().isdisjoint(binding.parts) for binding, given in bindings)

    def _bind(
        self,
        snapshot: Snapshot,
        device: wgpu.GPUDevice,
        resources: tuple[Resource, ...],
        may_take_turns: bool,
    ) -> BoundRecording:
        recording = snapshot.recording
        # A dispatch reads at most one chunk of each array, so a single dispatch needs no turns.
        has_chunks = may_take_turns and len(recording.dispatches) > 1
        shared = _chunk_buffers(recording, device) if has_chunks else {}
        # Turns take many submits, between which another thread may run the work. So the scratch
        # buffers are new, and are not kept.
        kept, objects = {} if shared else self._objects, {RESULT: snapshot.result, **shared}

        def made(given: Any) -> Any:
            if not isinstance(given, Proxy):
                return given
            given = recording.buffers.get(given, given)
            if (found := objects.get(given)) is None and given is not RESULT:
                found = objects[given] = kept.get(given) or _make(given, device, may_take_turns)
            return found

        dispatches, earlier = [], iter(self._dispatches)
        for kernel, given, grid in recording.dispatches:
            named = {**given, **snapshot.late_uniforms[kernel]}
            for name, each in named.items():
                if type(each) is Slice:
                    named[name] = Slice(made(each.buffer), each.offset, each.size)
                elif isinstance(each, Proxy):
                    named[name] = made(each)
            if type(grid) is Slice:
                grid = Slice(made(grid.buffer), grid.offset, grid.size)
            wanted, before = (self._pipelines[kernel], named, grid), next(earlier, None)
            dispatches.append(
                before if before and before[0] == wanted else (wanted, bind(device, *wanted))
            )
        readout = recording.result.for_host or recording.result
        bound = BoundRecording(
            resources,
            tuple([dispatch for _, dispatch in dispatches]),
            snapshot.result,
            recording.result.layout,
            (made(readout.buffer), readout.layout) if snapshot.result else None,
            _turns(recording, shared) if shared else (),
            EncodedAhead(),
        )
        common = {each for proxy, each in objects.items() if type(proxy) is not TextureView}
        common.update(self._pipelines.values())
        if common != self._common:
            self.history, self._common = self.history.emptied(), common
        self._objects, self._dispatches = {} if shared else objects, dispatches
        return bound


def bind_once(recording: Recording, cache: PipelineCache) -> tuple[BoundDispatch, ...]:
    """Compiles and binds a recording that never changes, and has no result."""
    snapshot = Snapshot(recording, None, {kernel: {} for kernel in _kernels_of(recording)})
    return Engine().bound(snapshot, recording.device, cache, False, None)[0].dispatches


def compile_together(
    device: wgpu.GPUDevice, works: Iterable[tuple[Engine, Recording, PipelineCache]]
) -> None:
    """Compiles what the engines lack for these recordings. It waits for no engine's lock."""
    wanted = []
    for engine, recording, cache in works:
        kernels, known = _kernels_of(recording), engine._pipelines
        engine._prepared = prepared = {k: p for k, p in engine._prepared.items() if k in kernels}
        wanted += [(engine, k, cache) for k in kernels if k not in known and k not in prepared]
    if wanted:
        pipelines = pipelines_of(device, [each[1:] for each in wanted])
        for (engine, kernel, _), pipeline in zip(wanted, pipelines, strict=True):
            engine._prepared = engine._prepared | {kernel: pipeline}


def _kernels_of(recording: Recording) -> dict[Kernel, None]:
    return dict.fromkeys([*[each.kernel for each in recording.dispatches], *recording.spares])


def _make(proxy: Proxy, device: wgpu.GPUDevice, may_submit: bool) -> Any:
    if may_submit and type(proxy) is Upload and proxy.size >= LEAST_STAGED_BYTES:
        buffer = Persistent("a chunk", proxy.size).make(device)
        upload_to(buffer, proxy.read())
        return buffer
    return proxy.make(device)


def _buffers_in(resources: Mapping[str, Any]) -> list[Any]:
    return [each.buffer if type(each) is Slice else each for each in resources.values()]


def _resources_of(snapshot: Snapshot) -> tuple[Resource, ...]:
    """The buffers and textures of a snapshot that the user could destroy."""
    found: dict[Resource, None] = {}
    for dispatch in snapshot.recording.dispatches:
        for given in _buffers_in(dispatch.resources):
            if isinstance(given, _OF_THE_USER):
                found[getattr(given, "texture", given)] = None
    if snapshot.result in found:
        raise ArgumentError("a reducer cannot read its own result; use a second reducer")
    return (*found, snapshot.result) if snapshot.result else (*found,)


def _uploads_in(resources: Mapping[str, Any]) -> list[Upload]:
    return list({each: None for each in _buffers_in(resources) if type(each) is Upload})


def _chunk_buffers(recording: Recording, device: wgpu.GPUDevice) -> dict[Any, wgpu.GPUBuffer]:
    """One buffer for all the chunks of each host array, or none if they can all be resident."""
    uploads = {u for each in recording.dispatches for u in _uploads_in(each.resources)}
    sizes: dict[object, int] = {}
    for upload in uploads:
        sizes[upload.array] = max(sizes.get(upload.array, 0), upload.size)
    resident = RESIDENT_BYTES if recording.rereads else 0
    if len(uploads) == len(sizes) or sum(upload.size for upload in uploads) <= resident:
        return {}
    buffers = {array: Persistent("a chunk", size).make(device) for array, size in sizes.items()}
    return {upload: buffers[upload.array] for upload in uploads}


def _turns(recording: Recording, buffers: Mapping[Any, wgpu.GPUBuffer]) -> tuple[Uploads, ...]:
    """For each dispatch, the chunks that it reads and that their buffers do not hold yet."""
    held: dict[object, Upload] = {}
    turns = []
    for dispatch in recording.dispatches:
        missing = [u for u in _uploads_in(dispatch.resources) if held.get(u.array) is not u]
        held |= {upload.array: upload for upload in missing}
        turns.append(tuple((upload, buffers[upload]) for upload in missing))
    return tuple(turns)
