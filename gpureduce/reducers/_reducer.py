"""What the public classes share: a source, its device, and the choice of its elements."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import attrs
import wgpu

from gpureduce._boxes import row_major_steps
from gpureduce._checks import instance_of
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import Cell, derived, graph_lock, reactive
from gpureduce.gpu import _native
from gpureduce.gpu._device import default_device
from gpureduce.gpu._guards import check_device
from gpureduce.gpu._pipelines import PipelineCache, shared_cache
from gpureduce.inputs._array import facts_of
from gpureduce.inputs._described import Described, call_source, is_from_renderer
from gpureduce.inputs._host import HostInput
from gpureduce.inputs._input import MOST_POSITIONS, Input
from gpureduce.inputs._kinds import HOST_ARRAYS, KINDS, Kind, kind_of
from gpureduce.inputs._selection import Choices, Filter, select
from gpureduce.inputs._zip import Position
from gpureduce.ir._param import Capturable
from gpureduce.reducers._properties import check_skip, converter, expression, prop
from gpureduce.runtime._array import Array
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._work import Work

_TAKEN_BY = {
    "textures": "; ReduceTexture takes textures",
    "buffers": "; ReduceBuffer takes buffers",
    "arrays": "; gr.reduce takes arrays, and gr.asarray uploads one",
}


class _Calling(threading.local):
    """The works whose source functions are running on this thread."""

    works: tuple[Reducer, ...] = ()


_calling = _Calling()


def _frozen(source: Any) -> Any:
    """Lists become tuples, so that changing one later cannot go unnoticed."""
    return tuple(map(_frozen, source)) if isinstance(source, list | tuple) else source


def _accepted(source: Any, work: Reducer) -> Any:
    return source if callable(source) else work._accept(source)


_DEVICE = converter(instance_of(wgpu.GPUDevice, "a wgpu.GPUDevice"), optional=True)
_CACHE = converter(instance_of(PipelineCache, "a PipelineCache"), optional=True)
_SOURCE: Any = attrs.Converter(_accepted, takes_self=True)  # type: ignore[call-overload]


@reactive
class Reducer(Work):
    """A subclass gives `_record`, which passes `_input` to an algorithm."""

    _TAKES: ClassVar[tuple[Kind, ...]] = KINDS

    _device: wgpu.GPUDevice | None = attrs.field(
        alias="device", default=None, converter=_DEVICE, kw_only=True
    )
    _pipeline_cache: PipelineCache | None = attrs.field(
        alias="pipeline_cache", default=None, converter=_CACHE, kw_only=True
    )
    label: str = prop(instance_of(str, "a string"), "")
    source: Any = attrs.field(converter=_SOURCE, kw_only=False)
    skip: str | None = prop(check_skip)
    where: Callable[[Any], Any] | str | None = prop(expression)
    transform: Callable[[Any], Any] | str | None = prop(expression)

    def __attrs_pre_init__(self) -> None:
        super().__attrs_pre_init__()
        # A source that is a function, what it last gave, and its facts.
        self._called: Cell[tuple[Any, Any, Mapping[str, Any]] | None] = Cell(None, "source")
        # Nothing tells when a host array's contents change, so this changes at each use.
        self._occasion: Cell[object] = Cell(None, "source")

    @property
    def device(self) -> wgpu.GPUDevice:
        """The device given, else that of the first source."""
        if self._device is None:
            self._refresh()
        return self._device

    @property
    def pipeline_cache(self) -> PipelineCache:  # type: ignore[override]
        given = self._pipeline_cache
        return shared_cache(self.device) if given is None else given

    def _accept(self, given: Any) -> Any:
        source = _frozen(given)
        plain = source._captured() if isinstance(source, Capturable) else source
        if (kind := kind_of(plain, self._TAKES)) is None:
            kind = kind_of(plain)
            nouns = " or ".join(each.noun for each in reversed(self._TAKES))
            hint = _TAKEN_BY.get(kind.name, "") if kind else ""
            hint = "; wrap it in gpureduce.pygfx.source()" if is_from_renderer(source) else hint
            raise ArgumentTypeError(f"source must be {nouns}, not {type(given).__name__}{hint}")
        if isinstance(source, Capturable) and (upstream := source._captured()._work):
            # A work whose source is a function has no device until that is called.
            self._device = self._device or upstream._device
            if upstream._device not in (None, self._device):
                raise ArgumentError(
                    f"the source {upstream!r} belongs to another device; make both on one"
                )
            return source
        resources = kind.accept(source)
        device = self._device or (
            _native.device_of(resources[0]) if resources else default_device()
        )
        for resource in resources:
            check_device(resource, device)
        self._device = device
        return source

    def _on_set(self, name: str, value: object) -> None:
        super()._on_set(name, value)
        if name == "source" and not callable(value):
            self._called.set(None)

    def _refresh(self) -> bool:
        self._check_not_destroyed()
        source = function = self.source
        if callable(function):
            source = self._call(function)
        if self._device is None:
            self._device = source._captured()._device
        if (
            is_on_host := not isinstance(source, wgpu.GPUObjectBase)
            and kind_of(source) is HOST_ARRAYS
        ):
            self._occasion.set(object())
        return is_on_host or callable(function)

    def _call(self, function: Any) -> Any:
        if self in _calling.works:
            raise ArgumentError(
                f"the source of {self!r} makes a cycle: a reducer cannot read its own result"
            )
        _calling.works += (self,)
        try:
            called = call_source(function)
        finally:
            _calling.works = _calling.works[:-1]
        last = self._called.get()
        is_known = last and called.source is last[1]
        source = called.source if is_known else self._accept(called.source)
        with graph_lock:
            if self.source is function:
                Work._on_set(self, "source", source)
                self._called.set((function, source, called.facts))
        return source

    @derived
    def _described(self) -> Described:
        source = self.source
        facts: Mapping[str, Any] = {}
        if callable(source):
            called = self._called.get()
            if called is None or called[0] is not source:
                self._call(source)  # Another thread has only just set it.
                called = self._called.get()
            _, source, facts = called or (None, None, {})
        return Described(source._captured() if isinstance(source, Capturable) else source, facts)

    @derived
    def _facts(self) -> Mapping[str, Any]:
        if callable(self.source) and self._called.get() is None:
            return {}
        return {**facts_of(self._described.source), **self._described.facts}

    def _open(self, captures: Captures) -> Input:
        """The source, as the properties of its kind describe it."""
        source = self._described.source
        kind = kind_of(source)
        assert kind is not None
        if kind is HOST_ARRAYS:
            self._occasion.get()
        properties = dict(kind.properties)
        for other in self._TAKES:
            for name, idle in other.properties.items():
                if name not in self._cells:
                    continue
                if other is kind:
                    properties[name] = self._typed(name, captures)
                elif (value := getattr(self, name)) != idle:
                    raise ArgumentError(
                        f"{name}={value!r} is for {other.name}, not for {kind.name}; "
                        f"leave it out, or set it to {idle!r}"
                    )
        if "dtype" in properties and not self._is_set("dtype") and "dtype" not in self._facts:
            properties["dtype"] = None
        return kind.open(source, self.device, self._facts, **properties)

    def _typed(self, name: str, captures: Captures) -> Any:
        if not self._is_set(name):
            return getattr(self, name)
        return self._meaning(name) if name == "count" else super()._typed(name, captures)

    def _input(self, captures: Captures) -> Input:
        """The source's selected elements."""
        values, filters = self._open(captures), []
        if isinstance(values, HostInput) and values.array.is_masked:
            filters.append(Filter(values.hidden, " == 0u"))
        if "count" in self._cells and isinstance(count := self._meaning("count"), Array):
            filters.append(self._count_filter(values, count, captures))
        functions = (self._typed(name, captures) for name in ("where", "transform"))
        return select(self.device, values, Choices(self.skip, *functions), filters)

    def _count_filter(self, values: Input, count: Array, captures: Captures) -> Filter:
        """Selects the elements before a count that only the GPU knows."""
        view, source = count._view(), self._described.source
        if view.size != 1 or view.dtype.kind not in "iu":
            raise ArgumentError(
                f"count must hold one integer, not {view.dtype} with the shape {view.shape}"
            )
        shape, numbers = values.shape, values.form.channels * values.planes
        if row_major_steps((1, *shape, numbers))[0] > MOST_POSITIONS:
            raise ArgumentError("a count on the GPU can apply to at most 2³¹ elements")
        if isinstance(source, Array) and len(source._view().shape) > 1:
            if shape[0] + self._typed("source_offset", captures) != source._view().shape[0]:
                raise ArgumentError(
                    "a count on the GPU applies to an array's first axis, which shape and "
                    "components must then keep"
                )
            position = Position.of(shape, (1, *[0] * (len(shape) - 1)))
        else:
            # An element is selected if the last of its components is.
            position = Position.of(shape, row_major_steps((*shape, numbers))[:-1], numbers - 1)
        return Filter(position, " < BOUND", captures.param(view, as_count=True))

    def destroy(self) -> None:
        super().destroy()
        self._called.set(None)
