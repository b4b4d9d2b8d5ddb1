"""What can be recorded, and may read the outputs of other works.

A node *links* to the arrays that its properties hold, or that their functions captured. A link to a
work's output puts that work upstream, in the node's *chain*.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn, TypeVar

import wgpu

from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import Reactive, derived, graph_lock, now
from gpureduce.gpu import _native
from gpureduce.gpu._pipelines import PipelineCache
from gpureduce.runtime._array import Array
from gpureduce.runtime._captures import Captures, arrays_in
from gpureduce.runtime._engine import Engine, Snapshot
from gpureduce.runtime._recording import Recording
from gpureduce.runtime._run import Run

T = TypeVar("T")


class Rebuild(NamedTuple):
    """What one use of a reducer had to rebuild, and the properties that had changed."""

    what: tuple[str, ...]
    why: tuple[str, ...]


class Node(Reactive):
    """A subclass gives `_record`, `device`, `pipeline_cache` and `label`."""

    device: wgpu.GPUDevice
    pipeline_cache: PipelineCache
    label: str

    def __attrs_pre_init__(self) -> None:
        self._engine = Engine()
        self._links: dict[str, tuple[Array, ...]] = {}
        # The clock at the last use, and its run, unless something could have changed unseen.
        self._last_use: tuple[int, Run] | None = None
        self._causes: set[str] = set()
        self._has_new_result = False

    def __reduce__(self) -> NoReturn:
        # A shallow copy would share its properties with the original.
        raise ArgumentTypeError(f"{self!r} cannot be copied or pickled; make another one")

    # What subclasses provide

    def _record(self, captures: Captures) -> Recording:
        """Called again whenever something that it read has changed."""
        raise NotImplementedError

    def _refresh(self) -> bool:
        """Looks for changes that set no property. Tells whether there can be any."""
        return False

    def _reruns(self) -> list[Node]:
        """Works upstream that a `Sequence` records again if their sources may have changed."""
        return []

    def _report(self, rebuild: Rebuild) -> None:
        pass

    @property
    def _result_buffer(self) -> wgpu.GPUBuffer | None:
        return None

    # The chain

    def _on_set(self, name: str, value: object) -> None:
        arrays = arrays_in(value)
        for array in arrays:
            if array._work and self in array._work._chain():
                raise ArgumentError(
                    f"this {name} would make a cycle: {self!r} would read its own result"
                )
        if arrays or name in self._links:
            self._links = {**self._links, name: arrays}

    def _upstream(self) -> Iterator[Node]:
        return (each._work for arrays in self._links.values() for each in arrays if each._work)

    def _chain(self, visit: Callable[[Node], object] = id) -> dict[Node, None]:
        """Each node after those that it reads. `visit` sees each before its links are followed."""
        visit(self)
        chain: dict[Node, None] = {}
        path = [(self, self._upstream())]
        while path:
            node = next(path[-1][1], None)
            if node is None:
                chain[path.pop()[0]] = None
            elif node not in chain:
                visit(node)
                path.append((node, node._upstream()))
        return chain

    def _settled(self, read: Callable[[], T]) -> T:
        """Reads derived values as the next use would find them."""
        self._chain(lambda node: node._refresh())
        return read()

    def _typed(self, name: str, captures: Captures) -> Any:
        """A property that holds functions, ready to translate."""
        meaning = self._meaning(name)
        return captures.typed(meaning) if self._links.get(name) else meaning

    # The graph

    @derived
    def _recorded(self) -> tuple[Recording, dict[str, Any]]:
        for name, arrays in self._links.items():
            if any(array._device is not self.device for array in arrays):
                raise ArgumentError(
                    f"the {name} of {self!r} belongs to another device; make both on one"
                )
        captures = Captures()
        return self._record(captures), captures.resources

    @derived
    def _snapshot(self) -> Snapshot:
        recording, arrays = self._recorded
        captured: dict[Any, dict[str, Any]] = {}
        for kernel in {dispatch.kernel for dispatch in recording.dispatches}:
            words = [param._word() for param in kernel.code.params]
            packed = struct.pack(f"<{len(words)}I{-len(words) % 4 * 4}x", *words)
            captured[kernel] = {"param_words": packed, **arrays}
        return Snapshot(recording, self._result_buffer, captured)

    def _on_rebuilt(self, name: str, causes: frozenset[str]) -> None:
        self._causes |= causes
        self._has_new_result |= name == "result_buffer"

    def _use(self, *, submits: bool = False) -> Run:
        """Brings the chain up to date. `submits` promises that the run is not recorded."""
        last = self._last_use
        if last is not None and last[0] == now():
            return last[1]
        unseen: list[bool] = []
        self._chain(lambda node: unseen.append(node._refresh()))
        with graph_lock:
            started = now()
            snapshots = {node: node._snapshot for node in self._chain()}
        stages = []
        rebuilds: dict[Node, Rebuild] = {}
        for node, snapshot in snapshots.items():
            frame, what = node._engine.frame(snapshot, node.device, node.pipeline_cache, submits)
            stages.append((node._engine, frame))
            rebuilds[node] = node._take_rebuild(what, rebuilds)
        run = Run(self.device, self.label, stages)
        self._last_use = None if any(unseen) else (started, run)
        for node, rebuild in rebuilds.items():
            if rebuild.what:
                node._report(rebuild)
        return run

    def _take_rebuild(self, what: set[str], earlier: dict[Node, Rebuild]) -> Rebuild:
        """It includes what this use rebuilt upstream."""
        with graph_lock:
            why, self._causes = self._causes, set()
            what |= {"result"} if self._has_new_result else set()
            self._has_new_result = False
        for rebuild in filter(None, map(earlier.get, self._upstream())):
            if rebuild.what:
                what, why = what | {*rebuild.what}, why | {*rebuild.why}
        return Rebuild(tuple(sorted(what)), tuple(sorted(why)))

    # Recording

    def _checked_use(self, recorder: Any, kind: type) -> Run:
        run = self._use()
        check_recorder(recorder, kind, run.device)
        run.guard.check()
        return run

    def commands(self, encoder: wgpu.GPUCommandEncoder) -> None:
        """Records the works that it reads, then itself, in one pass. It never submits or waits."""
        run = self._checked_use(encoder, wgpu.GPUCommandEncoder)
        compute_pass = encoder.begin_compute_pass(label=run.label)
        try:
            run.record(compute_pass)
        finally:
            # After a Ctrl-C, an open pass would spoil the caller's whole encoder.
            compute_pass.end()

    def dispatches(self, compute_pass: wgpu.GPUComputePassEncoder) -> None:
        """Like `commands`, in the caller's compute pass, whose pipeline and group 0 it replaces."""
        self._checked_use(compute_pass, wgpu.GPUComputePassEncoder).record(compute_pass)


def check_recorder(recorder: Any, kind: type, device: wgpu.GPUDevice | None = None) -> None:
    if not isinstance(recorder, kind):
        raise ArgumentTypeError(
            f"commands() takes a command encoder and dispatches() a compute pass, not {recorder!r}"
        )
    if device is not None and _native.device_of(recorder) is not device:
        raise ArgumentError("the encoder belongs to another device than the source; use that one's")
