"""A work's sources, which may be functions, and the device that follows from them."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import Any, ClassVar

import wgpu

from gpureduce._advice import for_source
from gpureduce._checks import instance_of
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import Cell, Interpreted, graph_lock, transient
from gpureduce._typing import R
from gpureduce.api._declaring import prop, with_properties
from gpureduce.api._types import Source
from gpureduce.gpu import _native
from gpureduce.gpu._device import default_device
from gpureduce.gpu._guards import check_device
from gpureduce.gpu._pipelines import PipelineCache, shared_cache
from gpureduce.inputs._array import facts_of
from gpureduce.inputs._described import Described, call_source, is_from_renderer
from gpureduce.inputs._kinds import HOST_ARRAYS, KINDS, SourceKind, kind_of
from gpureduce.inputs._sources import Composite, Zipped, frozen, members_of
from gpureduce.ir._param import Capturable
from gpureduce.runtime._work import ResultNode

# The properties that may hold sources.
_HOLDERS = ("source", "mask", "where", "weights", "by", "out")
_MOST_REMEMBERED = 16
_TAKEN_BY = {
    "textures": "; ReduceTexture takes textures",
    "buffers": "; ReduceBuffer takes buffers",
    "arrays": "; gr.reduce takes arrays, and gr.asarray uploads one",
}


class _Calling(threading.local):
    """The works whose source functions are running on this thread."""

    works: tuple[Sourced, ...] = ()


_calling = _Calling()


def check_source(source: Any, name: str, work: Sourced) -> Any:
    return work._accept(source)


@with_properties
class Sourced(ResultNode[R]):
    """The part of `Work` that checks sources, and calls those that are functions at each use."""

    # The kinds of source that the class accepts, alone or as the first member of a zip.
    _TAKES: ClassVar[tuple[SourceKind, ...]] = KINDS
    # Whether `dtype` is the type to convert to, for a source that knows its own type.
    _CONVERTS: ClassVar[bool] = False

    _device: wgpu.GPUDevice | None = prop(
        instance_of(wgpu.GPUDevice, "a wgpu.GPUDevice"), default=None, alias="device"
    )
    _pipeline_cache: PipelineCache | None = prop(
        instance_of(PipelineCache, "a PipelineCache"), default=None, alias="pipeline_cache"
    )
    label: str = prop(instance_of(str, "a string"), default="")
    source: Source = prop(check_source, kw_only=False, takes_work=True)

    def __attrs_pre_init__(self) -> None:
        super().__attrs_pre_init__()
        # Textures and buffers that passed the checks lately. Their usage and device cannot change.
        self._fit: tuple[tuple[str, bool, int], ...] = ()
        # By property, the sources that can change unseen: functions, and host arrays.
        self._volatile: dict[str, tuple[Any, ...]] = {}
        # For each source function: the function, the source that it last gave, and that source's
        # facts, which are defaults for properties such as `dtype`.
        self._called: Cell[tuple[tuple[Any, Any, Mapping[str, Any]], ...]] = Cell((), "source")
        # For a chunk of a larger array: the `gr.position` of its first element.
        self._origin: tuple[int, ...] = ()
        # Nothing tells when a host array's contents change, so this changes at each use.
        self._occasion: Cell[object] = Cell(None, "source")

    @property
    def device(self) -> wgpu.GPUDevice:
        """The device that was given, or else the source's, or else `gr.default_device()`."""
        if (device := self._device) is not None:
            return device
        self._refresh()
        return self._device

    @property
    def pipeline_cache(self) -> PipelineCache:  # type: ignore[override]
        """The cache that was given, or else the one that all works on the device share."""
        given = self._pipeline_cache
        return shared_cache(self.device) if given is None else given

    def _option(self, name: str) -> Any:
        """The meaning of a property, or None if this class lacks it or it was never set."""
        return self._meaning(name) if name in self._cells and self._is_set(name) else None

    @property
    def _cuts_an_image(self) -> bool:
        """Whether the work takes the source's last two axes for rows and columns."""
        return self._option("tile_size") is not None or self._option("regions") is not None

    def _accept(self, given: Any, name: str = "source", leads: bool = True) -> Any:
        """Checks a source, and takes its device. A function is checked when it is called.

        A source that `leads` must be of a kind that the class takes. Side inputs may be of any.
        """
        if isinstance(given, wgpu.GPUObjectBase) and (name, leads, given.uid) in self._fit:
            return given
        source = frozen(given)
        if isinstance(source, Zipped) and name != "source":
            raise ArgumentTypeError(f"{name} must be one source, not a zip or vectors")
        devices, is_settled = [], leads
        for number, member in enumerate(members_of(source)):
            if callable(member):
                is_settled = False
                continue
            kind = self._kind_of(member, given, name, leads and number == 0)
            if isinstance(member, Capturable) and (upstream := member._captured()._work):
                # A work whose source is a function has no device until that is called.
                if upstream._device is not None:
                    devices.append(upstream._device)
                    if upstream._device != (self._device or devices[0]):
                        raise ArgumentError(
                            f"the {name} {upstream!r} belongs to another device; make both on one"
                        )
                is_settled = False
            if isinstance(member, ResultNode):
                continue
            for resource in kind.accept(member):
                devices.append(_native.device_of(resource))
                check_device(resource, self._device or devices[0])
        if devices:
            self._device = self._device or devices[0]
        elif is_settled:
            self._device = self._device or default_device()
        if isinstance(given, wgpu.GPUObjectBase):
            self._fit = (*self._fit[1 - _MOST_REMEMBERED :], (name, leads, given.uid))
        return source

    def _kind_of(self, member: Any, given: Any, name: str, leads: bool) -> SourceKind:
        plain = member._captured() if isinstance(member, Capturable) else member
        kinds = self._TAKES if leads else KINDS
        if kind := kind_of(plain, kinds):
            return kind
        nouns = " or ".join(each.noun for each in reversed(kinds))
        hint = _TAKEN_BY.get(other.name, "") if (other := kind_of(plain)) else for_source(plain)
        hint = "; wrap it in gpureduce.pygfx.source()" if is_from_renderer(member) else hint
        found = type(member if isinstance(given, Zipped) else given).__name__
        raise ArgumentTypeError(f"{name} must be {nouns}, not {found}{hint}")

    def _on_set(self, name: str, value: object) -> None:
        super()._on_set(name, value)
        if name not in _HOLDERS or (isinstance(value, wgpu.GPUObjectBase) and not self._volatile):
            return
        members = () if value is None else members_of(value)
        if type(value) is Interpreted and isinstance(value.meaning, Composite):
            members = value.meaning.sources
        volatile = tuple(each for each in members if callable(each) or _is_on_host(each))
        if volatile or name in self._volatile:
            self._volatile = {
                key: each for key, each in {**self._volatile, name: volatile}.items() if each
            }
            self._wiring.set(object())
            self._remember([each for each in self._called.get() if self._holds(each[0])])

    def _holds(self, function: Any) -> bool:
        return any(each is function for held in self._volatile.values() for each in held)

    def _remember(self, called: list[tuple[Any, Any, Mapping[str, Any]]]) -> None:
        ResultNode._on_set(self, "source function", tuple(source for _, source, _ in called))
        self._called.set(tuple(called))

    def _refresh(self) -> bool:
        self._check_not_destroyed()
        if not self._volatile and self._device is not None:
            return False
        volatile, called, is_on_host = self._volatile, [], False
        for name, sources in volatile.items():
            for source in sources:
                if callable(source):
                    called.append(self._call(source, name))
                    is_on_host |= any(map(_is_on_host, members_of(called[-1][1])))
                else:
                    is_on_host = True
        if called:
            with graph_lock:
                if self._volatile is volatile:
                    self._remember(called)
        if is_on_host:
            self._occasion.set(object())
        if self._device is None:
            self._take_device_from_upstream()
        return bool(volatile)

    def _take_device_from_upstream(self) -> None:
        """This is a loop, since recursion would overflow the stack in a long chain."""
        path: list[Any] = [self]
        while (upstream := next(path[-1]._upstream(), None)) and upstream._device is None:
            if upstream._volatile:
                break
            path.append(upstream)
        device = upstream.device if upstream else default_device()
        for work in path:
            # Nothing has used another device, so nothing goes out of date.
            work._cells["_device"].set_quietly(device)

    def _call(self, function: Any, name: str) -> tuple[Any, Any, Mapping[str, Any]]:
        if self in _calling.works:
            raise ArgumentError(
                f"the {name} of {self!r} makes a cycle: a reducer cannot read its own result"
            )
        _calling.works += (self,)
        try:
            given = call_source(function)
        finally:
            _calling.works = _calling.works[:-1]
        if any(given.source is source for _, source, _ in self._called.get()):
            return function, given.source, given.facts
        if any(map(callable, members_of(given.source))):
            raise ArgumentTypeError(
                f"a function given as {name} must give data, not another function"
            )
        leads = name == "source" and members_of(self.source)[0] is function
        return function, self._accept(given.source, name, leads), given.facts

    def _resolved(self, source: Any) -> Described:
        """A function stands for what it last gave, and a work for its output."""
        facts: Mapping[str, Any] = {}
        if callable(source):
            if not any(each[0] is source for each in self._called.get()):
                self._refresh()  # Another thread has only just set it.
            _, source, facts = next(each for each in self._called._value if each[0] is source)
        source = source._captured() if isinstance(source, Capturable) else source
        return Described(source, {**facts_of(source), **facts})

    @transient
    def _facts(self) -> Mapping[str, Any]:
        """What the source, or a zip's first member, tells about its own data."""
        first = members_of(self.source)[0]
        if callable(first) and not any(each[0] is first for each in self._called.get()):
            return {}
        return self._resolved(first).facts

    def _drop_all(self) -> None:
        super()._drop_all()
        self._called.set(())


def _is_on_host(source: Any) -> bool:
    return HOST_ARRAYS.matches(source)
