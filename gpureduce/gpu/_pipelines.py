"""Compiles linked shaders into pipelines, and caches them."""

from __future__ import annotations

import math
import threading
from collections import OrderedDict
from collections.abc import Sequence

import attrs
import numpy as np
import wgpu

from gpureduce._errors import ArgumentError, DeviceError
from gpureduce._memo import memoised
from gpureduce.gpu._bindings import Binding, PipelineOptions, binding_names, numbered_bindings
from gpureduce.gpu._device import is_cpu, kept_on
from gpureduce.gpu._features import require_features
from gpureduce.gpu._loop_limit import ALARM, with_loop_alarm
from gpureduce.wesl._program import Program

_BINDING_LIMITS = {
    "storage": "max-storage-buffers-per-shader-stage",
    "uniform": "max-uniform-buffers-per-shader-stage",
}


@attrs.frozen(eq=False)
class Pipeline:
    handle: wgpu.GPUComputePipeline
    layout: wgpu.GPUBindGroupLayout
    bindings: tuple[Binding, ...]


class PipelineCache:
    """Compiled pipelines by device and shader text. The least recently used is dropped first.

    All works on a device share one cache, unless you give them another as `pipeline_cache`.

    Args:
        max_size: The most pipelines to keep.

    Attributes:
        hits: How many pipelines were found in the cache.
        misses: How many had to be compiled.

    Examples:
        >>> cache = gr.PipelineCache()
        >>> print(gr.reduce(np.float32([3, 1, 4]), ops.sum, pipeline_cache=cache), len(cache) > 0)
        8.0 True
    """

    def __init__(self, max_size: int = 256) -> None:
        if not isinstance(max_size, int | np.integer) or max_size < 1:
            raise ArgumentError(f"max_size must be a positive integer, not {max_size!r}")
        self.max_size = int(max_size)
        self.hits = 0
        self.misses = 0
        self._pipelines: OrderedDict[tuple[object, ...], Pipeline] = OrderedDict()
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._pipelines)

    def __repr__(self) -> str:
        return (
            f"<PipelineCache {len(self)}/{self.max_size}, {self.hits} hits, {self.misses} misses>"
        )

    def clear(self) -> None:
        """Forgets every pipeline. Works keep the pipelines that they are using."""
        with self._lock:
            self._pipelines.clear()

    def _has(self, device: wgpu.GPUDevice, program: Program, options: PipelineOptions) -> bool:
        return _key(device, program, options) in self._pipelines

    def _pipeline(
        self, device: wgpu.GPUDevice, program: Program, options: PipelineOptions
    ) -> Pipeline:
        key = _key(device, program, options)
        with self._lock:
            if key in self._pipelines:
                self.hits += 1
                self._pipelines.move_to_end(key)
                return self._pipelines[key]
            self.misses += 1
        # Outside the lock, so that a slow compile holds up no other thread.
        pipeline = _compile(device, program, options)
        with self._lock:
            self._pipelines[key] = pipeline
            while len(self._pipelines) > self.max_size:
                self._pipelines.popitem(last=False)
        return pipeline


def _key(device: wgpu.GPUDevice, program: Program, options: PipelineOptions) -> tuple[object, ...]:
    # Shaders of one text may differ in the packages that their variables come from.
    return device, program.text, options, binding_names(program)


def _new_cache(device: wgpu.GPUDevice) -> PipelineCache:
    return PipelineCache()


def shared_cache(device: wgpu.GPUDevice) -> PipelineCache:
    return kept_on(device, _new_cache)


def shader_module(device: wgpu.GPUDevice, program: Program) -> wgpu.GPUShaderModule:
    """The driver's complaints become errors that point into the original files."""
    program, written = program.without_aliases(), program
    try:
        return device.create_shader_module(code=program.text)
    except wgpu.GPUValidationError as error:
        require_features(program.text, device.features)
        explained = program.explain(str(error))
    if not explained.line:
        # A complaint about a type has a place only if the type has a name.
        try:
            device.create_shader_module(code=written.text)
        except wgpu.GPUValidationError as error:
            explained = written.explain(str(error))
    raise explained


def _numbered(
    device: wgpu.GPUDevice, program: Program, options: PipelineOptions, *, merges_uniforms: bool
) -> tuple[Program, tuple[Binding, ...]]:
    """The program as this device gets it, and all that the program binds."""
    # An old lavapipe writes out of bounds, and crashes, if a fourth uniform decides a branch.
    is_fragile = is_cpu(device) and device.adapter.info["description"][:7] in ("Mesa 22", "Mesa 23")
    most_uniforms = 3 if is_fragile else math.inf
    numbered, bindings = numbered_bindings(program, options, most_uniforms, merges_uniforms)
    free = max((each.number + 1 for each in bindings), default=0)
    if with_alarm := with_loop_alarm(device, numbered, options.entry_point, free):
        alarm = Binding(ALARM, free, "alarm", {"buffer": {"type": "storage"}})
        return with_alarm, (*bindings, alarm)
    return numbered, bindings


def _excess(device: wgpu.GPUDevice, bindings: Sequence[Binding], kind: str) -> int:
    """By how many buffers of a kind the bindings exceed the device's limit."""
    types = (each.layout["buffer"]["type"] for each in bindings if "buffer" in each.layout)
    return int(sum(kind in type for type in types) - device.limits[_BINDING_LIMITS[kind]])


@memoised
def excess_storage(device: wgpu.GPUDevice, program: Program) -> int:
    """How many storage bindings a kernel must save by sharing."""
    _, bindings = _numbered(device, program, PipelineOptions(), merges_uniforms=True)
    return _excess(device, bindings, "storage")


def _compile(device: wgpu.GPUDevice, program: Program, options: PipelineOptions) -> Pipeline:
    numbered, bindings = _numbered(device, program, options, merges_uniforms=False)
    if any(_excess(device, bindings, kind) > 0 for kind in _BINDING_LIMITS):
        numbered, bindings = _numbered(device, program, options, merges_uniforms=True)
    if (excess := _excess(device, bindings, "storage")) > 0:
        raise too_many_buffers(device, excess)
    module = shader_module(device, numbered)
    # An automatic layout would refuse to gather from r32float, so it is read off the declarations.
    entries = [{"binding": b.number, "visibility": "COMPUTE", **b.layout} for b in bindings]
    try:
        layout = device.create_bind_group_layout(entries=entries)
        handle = device.create_compute_pipeline(
            layout=device.create_pipeline_layout(bind_group_layouts=[layout]),
            compute={"module": module, "entry_point": options.entry_point},
        )
    except wgpu.GPUError as error:
        raise DeviceError(f"the device cannot run this shader: {error}") from None
    return Pipeline(handle, layout, bindings)


def too_many_buffers(device: wgpu.GPUDevice, excess: int, reason: str = "") -> ArgumentError:
    most = device.limits[_BINDING_LIMITS["storage"]]
    return ArgumentError(
        f"this work binds {most + excess} storage buffers, but the device allows {most}{reason}. "
        f"Drop {excess} of its arrays (zip members, mask, weights, labels or captured ones), keep "
        f"several in one buffer, or request a device with a higher {_BINDING_LIMITS['storage']}"
    )
