"""A reactive object's source, which may be a function, and the device that follows from it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NoReturn

import attrs
import wgpu

from gpureduce._checks import instance_of
from gpureduce._errors import ArgumentTypeError, ReduceError
from gpureduce._reactive import Cell, Reactive, derived, reactive
from gpureduce.gpu import _native
from gpureduce.gpu._device import default_device
from gpureduce.gpu._guards import Resource, check_device, check_usage
from gpureduce.gpu._pipelines import PipelineCache, shared_cache
from gpureduce.reducers._described import call_source
from gpureduce.reducers._properties import converter, prop


def _frozen(source: Any) -> Any:
    """Lists become tuples, so that changing one later cannot go unnoticed."""
    return tuple(map(_frozen, source)) if isinstance(source, list | tuple) else source


def resources_in(source: Any) -> list[Resource]:
    if isinstance(source, tuple):
        return [resource for part in source for resource in resources_in(part)]
    return [source] if isinstance(source, wgpu.GPUBuffer | wgpu.GPUTexture) else []


def _accepted(source: Any, work: Sourced) -> Any:
    return source if callable(source) else work._accept(_frozen(source))


_DEVICE = converter(instance_of(wgpu.GPUDevice, "a wgpu.GPUDevice"), optional=True)
_CACHE = converter(instance_of(PipelineCache, "a PipelineCache"), optional=True)
_SOURCE: Any = attrs.Converter(_accepted, takes_self=True)  # type: ignore[call-overload]


@reactive
class Sourced(Reactive):
    """A subclass gives `_check_source`. Each use starts with `_begin_use`, and reads `_source`."""

    _device: wgpu.GPUDevice | None = attrs.field(
        alias="device", default=None, converter=_DEVICE, kw_only=True
    )
    _pipeline_cache: PipelineCache | None = attrs.field(
        alias="pipeline_cache", default=None, converter=_CACHE, kw_only=True
    )
    label: str = prop(instance_of(str, "a string"), "")
    source: Any = attrs.field(converter=_SOURCE, kw_only=False)

    def __attrs_pre_init__(self) -> None:
        self._destroyed = False
        self._called_source: Cell[Any] = Cell(None, "source")
        self._called_facts: Cell[Mapping[str, Any]] = Cell({}, "source")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.label!r}>"

    def __reduce__(self) -> NoReturn:
        # A shallow copy would share its properties with the original.
        raise ArgumentTypeError(f"{self!r} cannot be copied or pickled; make another one")

    def _check_source(self, source: Any) -> None:
        """Raises unless the source is of a kind that this class takes."""
        raise NotImplementedError

    def _accept(self, source: Any) -> Any:
        self._check_source(source)
        resources = resources_in(source)
        for resource in resources:
            check_usage(
                resource, "STORAGE" if isinstance(resource, wgpu.GPUBuffer) else "TEXTURE_BINDING"
            )
        device = self._device or (
            _native.device_of(resources[0]) if resources else default_device()
        )
        for resource in resources:
            check_device(resource, device)
        self._device = device
        return source

    def _check_not_destroyed(self) -> None:
        if self._destroyed:
            raise ReduceError(f"{self!r} was destroyed; make a new one")

    def _begin_use(self) -> None:
        """Calls a source that is a function. Outside the graph, since that is a write."""
        self._check_not_destroyed()
        if callable(source := self.source):
            called = call_source(source)
            given = _frozen(called.source)
            if given is None or not self._called_source.holds(given):
                self._called_source.set(self._accept(given))
            self._called_facts.set(called.facts)

    def _changes_unseen(self) -> bool:
        """Whether `_begin_use` must run even when no property has been set."""
        return callable(self.source)

    @derived
    def _source(self) -> Any:
        return self._called_source.get() if callable(self.source) else self.source

    @derived
    def _source_facts(self) -> Mapping[str, Any]:
        return self._called_facts.get() if callable(self.source) else {}

    @property
    def device(self) -> wgpu.GPUDevice:
        """The device given, else that of the first source."""
        if self._device is None:
            self._begin_use()
        return self._device

    @property
    def pipeline_cache(self) -> PipelineCache:
        given = self._pipeline_cache
        return shared_cache(self.device) if given is None else given
