"""`Node`: the base of works and bound kernels, which record dispatches and may read each other.

A node *links* to the arrays that its properties hold, or that their functions captured. A link to a
work's output puts that work upstream, in the node's *chain*.
"""

from __future__ import annotations

import contextlib
import functools
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, NoReturn, TypeVar

import wgpu

from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import Cell, Derived, Reactive, derived, graph_lock, now, transient
from gpureduce._slow_steps import WouldStall, without_stalling
from gpureduce.gpu import _native
from gpureduce.gpu._device import check_running
from gpureduce.gpu._pipelines import PipelineCache
from gpureduce.results import Rebuild
from gpureduce.runtime._array import Array
from gpureduce.runtime._bound import BoundRecording
from gpureduce.runtime._captures import Captures, arrays_in
from gpureduce.runtime._compiling import off_the_loop
from gpureduce.runtime._engine import Engine, Snapshot, compile_together
from gpureduce.runtime._fitting import fit
from gpureduce.runtime._history import CellKeys, History, Origin
from gpureduce.runtime._recording import Recording
from gpureduce.runtime._submission import Submission

T = TypeVar("T")

_TRIES_WITHOUT_THE_LOCK = 3

# For the engines of some works, the clock at which each was brought up to date.
Clocks = Mapping[Engine, int]
_NO_CLOCKS: Clocks = {}


class _Changes:
    """What has happened to a node since its last use."""

    __slots__ = ("causes", "has_new_result", "went_back")

    def __init__(self) -> None:
        self.causes: set[str] = set()
        self.has_new_result = False
        # Whether the last use came from the history, which leaves the graph's causes out of date.
        self.went_back = False


class _Found(NamedTuple):
    """What a use found of one node: an earlier bound recording, or else a snapshot to bind."""

    history: History
    key: CellKeys
    bound: BoundRecording | None
    snapshot: Snapshot | None
    origin: Origin | None


class Node(Reactive):
    """A subclass gives `_record`, `device`, `pipeline_cache` and `label`."""

    device: wgpu.GPUDevice
    pipeline_cache: PipelineCache
    label: str

    def __attrs_pre_init__(self) -> None:
        self._engine = Engine()
        # For each property, the arrays that it holds.
        self._links: dict[str, tuple[Array, ...]] = {}
        # Set anew whenever the node gets other works upstream, or other volatile sources.
        self._wiring: Cell[object] = Cell(None)
        self._has_readers = False
        # The clock and the submission of the last use. None if the chain has a volatile source.
        self._last_use: tuple[int, Submission] | None = None
        self._changes = _Changes()

    def __reduce__(self) -> NoReturn:
        # A shallow copy would share its properties with the original.
        raise ArgumentTypeError(f"{self!r} cannot be copied or pickled; make another one")

    # What subclasses provide

    def _record(self, captures: Captures) -> Recording:
        """Gives the node's recording. It is called again when anything that it read changes."""
        raise NotImplementedError

    def _late_uniforms(self, resources: Mapping[str, Any]) -> Mapping[str, Any]:
        """Uniforms that replace a dispatch's own, and can change without a new recording."""
        return {}

    def _refresh(self) -> bool:
        """Looks at the *volatile* sources, and tells whether there are any.

        Those are functions and host arrays, which can change without a property being set.
        """
        return False

    def _reruns(self) -> list[Node]:
        """Works upstream that a `Sequence` records again if their sources may have changed."""
        return []

    def _accumulated(self) -> object:
        """For an `Accumulate`, the states that each run folds into. A reset gives new states."""
        return None

    def _report(self, rebuild: Rebuild) -> None:
        """Called after each use that rebuilt something."""

    def _is_observed(self) -> bool:
        """Whether anyone listens to `_report`."""
        return False

    def _stand_in(self) -> Node:
        """A node with the same properties, whose `_record` leaves this node as it is."""
        return self

    @property
    def _result_buffer(self) -> wgpu.GPUBuffer | None:
        return None

    # The chain

    def _on_set(self, name: str, value: object) -> None:
        arrays = () if value is None or isinstance(value, wgpu.GPUObjectBase) else arrays_in(value)
        if not arrays and name not in self._links:
            return
        before = {array._work for array in self._links.get(name, ())} - {None}
        after = {array._work for array in arrays} - {None}
        for work in after - before:
            work._has_readers = True
            # Searching for each new link would make a long chain slow to build.
            if self._has_readers and self in chain_of([work]):
                raise ArgumentError(
                    f"this {name} would make a cycle: {self!r} would read its own result"
                )
        self._links = {**self._links, name: arrays}
        if before != after:
            self._wiring.set(object())

    @derived
    def _has_volatile_chain(self) -> bool:
        """Whether this node, or a node upstream, has a volatile source."""
        self._wiring.get()
        is_volatile = bool(getattr(self, "_volatile", None))
        return is_volatile or any(node._has_volatile_chain for node in self._upstream())

    def _upstream(self) -> Iterator[Node]:
        return (each._work for arrays in self._links.values() for each in arrays if each._work)

    def _settled(self, read: Callable[[], T]) -> T:
        """Calls `read` once the chain has looked at its volatile sources, as a use would."""
        chain_of([self], lambda node: node._refresh())
        return read()

    def _typed(self, name: str, captures: Captures) -> Any:
        """A property's meaning, with tables in the place of the arrays that it captured."""
        meaning = self._meaning(name)
        return captures.typed(meaning) if self._links.get(name) else meaning

    # The graph

    @transient
    def _recorded(self) -> tuple[Recording, Captures]:
        for name, arrays in self._links.items():
            if any(array._device is not self.device for array in arrays):
                raise ArgumentError(
                    f"the {name} of {self!r} belongs to another device; make both on one, by "
                    "giving device= to gr.asarray or to the work"
                )
        return self._fitted()

    def _fitted(self) -> tuple[Recording, Captures]:
        captures = Captures()
        recording = self._record(captures)
        fit(recording, captures.resources)
        return recording, captures

    @transient
    def _snapshot(self) -> Snapshot:
        recording, captures = self._recorded
        known = captures.words
        late: dict[Any, dict[str, Any]] = {}
        for kernel, resources, _ in recording.dispatches:
            if kernel not in late:
                words = [
                    known[param] if known and param in known else param._word()
                    for param in kernel.code.params
                ]
                packed = struct.pack(f"<{len(words)}I{-len(words) % 4 * 4}x", *words)
                late[kernel] = {"param_words": packed, **self._late_uniforms(resources)}
        return Snapshot(recording, self._result_buffer, late)

    def _on_rebuilt(self, name: str, causes: frozenset[str]) -> None:
        self._changes.causes |= causes
        self._changes.has_new_result |= name == "result_buffer"

    def _use(
        self, *, submits: bool = False, waits: bool = True, updated_at: Clocks = _NO_CLOCKS
    ) -> Submission:
        """Brings the chain up to date, and gives its submission.

        `submits` promises that the submission is never recorded into an encoder of the user's.
        Unless it `waits`, it raises `WouldStall` rather than translate, link or compile.
        It leaves out the works upstream whose clock in `updated_at` is the present one.
        """
        clock, last = self._last_use or (None, None)
        if (
            last is not None
            and clock == now()
            and (submits or not last.writes)
            and (not last.omitted or all(updated_at.get(each) == clock for each in last.omitted))
        ):
            return last
        # For each node, whether its sources can change without a property being set.
        volatile: dict[Node, bool] = {}
        if self._links:
            chain_of([self], lambda node: volatile.update({node: node._refresh()}), updated_at)
        else:
            volatile[self] = self._refresh()
        if waits:
            submission, rebuilds = self._new_submission(submits, volatile, updated_at)
        else:
            # Only around this call, since source functions and subscribers are free to compile.
            with without_stalling:
                submission, rebuilds = self._new_submission(submits, volatile, updated_at)
        for node, rebuild in rebuilds.items():
            if rebuild.what:
                node._report(rebuild)
        return submission or self._use(submits=submits, waits=waits)

    def _new_submission(
        self, submits: bool, volatile: Mapping[Node, bool], updated_at: Clocks
    ) -> tuple[Submission | None, dict[Node, Rebuild]]:
        """The submission, or None if another thread interfered, and what each node rebuilt."""
        notes_rebuilds = self._is_observed() or bool(self._links)
        with graph_lock:
            started = now()
            nodes = chain_of([self], updated_at=updated_at) if self._links else [self]
            chain = {node: node._find(notes_rebuilds) for node in nodes}
            upstream = (each for node in chain for each in node._upstream()) if updated_at else ()
            omitted = [each._engine for each in upstream if each not in chain]
        if len(chain) > 1:
            new = [(node, found.snapshot) for node, found in chain.items() if found.snapshot]
            works = [(node._engine, each.recording, node.pipeline_cache) for node, each in new]
            compile_together(self.device, works)
        stages, accumulations, is_volatile = [], {}, False
        rebuilds: dict[Node, Rebuild] = {}
        for node, found in chain.items():
            bound, what = node._bound_for(found, submits)
            if bound is None:
                return None, rebuilds
            stages.append((node._engine, bound))
            is_volatile = is_volatile or volatile.get(node, True)
            if (states := node._accumulated()) is not None:
                accumulations[node._engine] = states
            if notes_rebuilds:
                rebuilds[node] = node._take_rebuild(what, rebuilds)
            else:
                node._changes.causes, node._changes.has_new_result = set(), False
        label, last = self.label, self._last_use
        submission = (
            last[1].followed_by(label, stages) if last else Submission(self.device, label, stages)
        )
        submission.accumulations, submission.omitted = accumulations, omitted
        submission.clock = started
        self._last_use = None if is_volatile else (started, submission)
        return submission, rebuilds

    def _find(self, notes_causes: bool) -> _Found:
        """Looks in the history, or else takes a snapshot. Hold `graph_lock`; go upstream first."""
        history, changes = self._engine.history, self._changes
        if self._engine.is_live:
            # The history never keeps a bound recording whose uniforms are rewritten in place.
            return _Found(history, (), None, self._snapshot, None)
        key, bound = history.look_up()
        if bound is not None and bound is history.last[1]:
            return _Found(history, key, bound, None, None)
        if notes_causes and (bound is not None or changes.went_back):
            changes.causes.update([cell.name for cell in history.changed(key)])
        if bound is not None:
            self._release()
            changes.went_back = True
            return _Found(history, key, bound, None, None)
        snapshot, origin = self._snapshot, None
        if history.may_return_to(key):
            origin = Origin.of(self._derived["_snapshot"].ancestry(self._is_watched_upstream))
        changes.went_back = False
        return _Found(history, key, None, snapshot, origin)

    def _is_watched_upstream(self, value: Derived[Any]) -> bool:
        """Whether a work upstream keeps this value up to date, so that its version is enough."""
        return value.name in ("layout", "result_buffer") and value.owner() is not self

    def _release(self) -> None:
        for value in self._derived.values():
            value.release()

    def _bound_for(self, found: _Found, submits: bool) -> tuple[BoundRecording | None, set[str]]:
        """The bound recording, or None if another thread outdated it, and what was rebuilt."""
        history, key, bound, snapshot, origin = found
        if bound is None:
            assert snapshot is not None
            history.last = key, None
            return self._engine.bound(snapshot, self.device, self.pipeline_cache, submits, origin)
        if bound is history.last[1]:
            return bound, set()
        return bound if self._engine.go_back(history, key, bound) else None, {"bindings"}

    def _let_go(self) -> None:
        """Drops what refers to earlier values of the properties now, and not at the next use."""
        with graph_lock:
            self._last_use = None
            self._release()
        self._engine.let_go()

    def _take_rebuild(self, what: set[str], earlier: dict[Node, Rebuild]) -> Rebuild:
        """What this use rebuilt and why, here and upstream. It clears the noted changes."""
        changes = self._changes
        with graph_lock:
            # Cells without a name are the library's own.
            why, changes.causes = changes.causes - {""}, set()
            if changes.has_new_result:
                what.add("result")
            changes.has_new_result = False
        if earlier:
            for rebuild in filter(None, map(earlier.get, self._upstream())):
                if rebuild.what:
                    what, why = what | {*rebuild.what}, why | {*rebuild.why}
        return Rebuild(tuple(sorted(what)), tuple(sorted(why)))

    # Compiling ahead

    def prepare_sync(self) -> None:
        """Compiles what the next use needs, here and in the works that it reads, side by side."""
        compiler_of([self])()

    async def prepare(self) -> None:
        """Like `prepare_sync`, but on another thread, so that the event loop keeps running."""
        await off_the_loop(compiler_of([self]))

    # Recording

    def _checked_use(self, recorder: Any, kind: type) -> Submission:
        submission = self._use()
        check_recorder(recorder, kind, submission.device)
        submission.guard.check()
        return submission

    def commands(self, encoder: wgpu.GPUCommandEncoder) -> None:
        """Records the works that this one reads, and then this one, in one compute pass.

        It never submits or waits.

        Args:
            encoder: Your command encoder, which you submit.
        """
        self._checked_use(encoder, wgpu.GPUCommandEncoder).record_pass(encoder)

    def dispatches(self, compute_pass: wgpu.GPUComputePassEncoder) -> None:
        """Like `commands`, but records into a compute pass of yours.

        Args:
            compute_pass: Your compute pass. Its pipeline and bind group 0 are replaced.
        """
        self._checked_use(compute_pass, wgpu.GPUComputePassEncoder).record(compute_pass)


def chain_of(
    nodes: Iterable[Node], visit: Callable[[Node], object] = id, updated_at: Clocks = _NO_CLOCKS
) -> dict[Node, None]:
    """The nodes and all that they read, each after those that it reads.

    `visit` sees each node before its links are followed. For `updated_at`, see `Node._use`.
    """
    chain: dict[Node, None] = {}
    # A list and not recursion, since a chain may be longer than Python's stack is deep.
    path: list[tuple[Node | None, Iterator[Node]]] = [(None, iter(nodes))]
    while path:
        reader, unvisited = path[-1]
        if (node := next(unvisited, None)) is None:
            del path[-1]
            if reader is not None:
                chain[reader] = None
        elif node not in chain and (reader is None or updated_at.get(node._engine) != now()):
            visit(node)
            path.append((node, node._upstream()))
    return chain


def compiler_of(nodes: Iterable[Node]) -> Callable[[], None]:
    """Calls the source functions now, and gives a job that compiles, for any thread."""
    return functools.partial(compile_nodes, chain_of(nodes, lambda node: node._refresh()))


def compile_nodes(nodes: Iterable[Node]) -> None:
    """Compiles what the nodes lack, side by side. Each must come after the nodes that it reads."""
    works: dict[wgpu.GPUDevice, list[tuple[Engine, Recording, PipelineCache]]] = {}
    for node in nodes:
        recording = _recording_of(node)
        works.setdefault(node.device, []).append((node._engine, recording, node.pipeline_cache))
    for device, of_device in works.items():
        check_running(device)
        compile_together(device, of_device)


def _recording_of(node: Node) -> Recording:
    """A stand-in translates and links first, outside `graph_lock`, which fills the caches."""
    # It may take several tries, since another thread may change the node meanwhile.
    for _ in range(_TRIES_WITHOUT_THE_LOCK):
        with contextlib.suppress(WouldStall), without_stalling:
            return node._recorded[0]
        try:
            node._stand_in()._fitted()
        except Exception:
            break  # The error comes again below, if it is real.
    return node._recorded[0]


def check_recorder(recorder: Any, kind: type, device: wgpu.GPUDevice | None = None) -> None:
    if not isinstance(recorder, kind):
        raise ArgumentTypeError(
            f"commands() takes a command encoder and dispatches() a compute pass, not {recorder!r}"
        )
    if device is not None and _native.device_of(recorder) is not device:
        raise ArgumentError("the encoder belongs to another device than the source; use that one's")
