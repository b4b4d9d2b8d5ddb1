"""Compiles linked shaders into pipelines, and caches them."""

from __future__ import annotations

import re
import threading
from collections import OrderedDict
from typing import TYPE_CHECKING, Any, Protocol

import attrs
import numpy as np
import wgpu

from gpureduce._errors import ArgumentError, DeviceError
from gpureduce.gpu._code import Code, library_module, link_kernel
from gpureduce.gpu._device import kept_on
from gpureduce.ir._wgsl import require_features
from gpureduce.wesl._program import Program
from gpureduce.wesl._sources import SourceText

if TYPE_CHECKING:
    from gpureduce.ir import Param

_BINDING = re.compile(
    r"@group\(0\)\s*@binding\((?P<number>\d+)\)\s*var\s*(?:<(?P<space>[^>]*)>)?\s*"
    r"(?P<name>\w+)\s*:\s*(?P<type>[^;]+);"
)
_SAMPLE_TYPES = {"f32": "unfilterable-float", "u32": "uint", "i32": "sint"}


@attrs.frozen
class Binding:
    name: str
    number: int
    # The layout of a uniform's contents.
    uniform_dtype: np.dtype[Any] | None


@attrs.frozen(eq=False)
class Pipeline:
    handle: wgpu.GPUComputePipeline
    layout: wgpu.GPUBindGroupLayout
    bindings: tuple[Binding, ...]


@attrs.frozen
class Kernel:
    """A pipeline, with the parameters that this use of it reads."""

    pipeline: Pipeline
    params: tuple[Param, ...] = ()


class Interface(Protocol):
    """For a shader that does not follow the library's conventions. It must be hashable."""

    def compile(self, device: wgpu.GPUDevice, program: Program) -> Pipeline: ...


class PipelineCache:
    """Compiled pipelines by device and shader text. The least recently used one goes first."""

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
        """Forgets every pipeline. Reducers keep those that they are using."""
        with self._lock:
            self._pipelines.clear()

    def _pipeline(
        self, device: wgpu.GPUDevice, program: Program, interface: Interface | None = None
    ) -> Pipeline:
        key = device, program.text, interface
        with self._lock:
            if key in self._pipelines:
                self.hits += 1
                self._pipelines.move_to_end(key)
                return self._pipelines[key]
            self.misses += 1
        # Outside the lock, so that a slow compile holds up no other thread.
        pipeline = interface.compile(device, program) if interface else _compile(device, program)
        with self._lock:
            self._pipelines[key] = pipeline
            while len(self._pipelines) > self.max_size:
                self._pipelines.popitem(last=False)
        return pipeline

    def _kernel(self, device: wgpu.GPUDevice, root: str | SourceText, code: Code) -> Kernel:
        """`root` has the entry point `main`. A string names a file of the library."""
        program = link_kernel(library_module(root) if isinstance(root, str) else root, code)
        return Kernel(self._pipeline(device, program), code.params)


def _new_cache(device: wgpu.GPUDevice) -> PipelineCache:
    return PipelineCache()


def shared_cache(device: wgpu.GPUDevice) -> PipelineCache:
    return kept_on(device, _new_cache)


def shader_module(device: wgpu.GPUDevice, program: Program) -> wgpu.GPUShaderModule:
    """The driver's complaints become errors that point into the original files."""
    try:
        return device.create_shader_module(code=program.text)
    except wgpu.GPUValidationError as error:
        require_features(program.text, device.features, "This shader")
        raise program.explain(str(error)) from None


def create_pipeline(
    device: wgpu.GPUDevice, program: Program, entries: list[dict[str, Any]], entry_point: str
) -> tuple[wgpu.GPUComputePipeline, wgpu.GPUBindGroupLayout]:
    """`entries` are those of the layout of group 0."""
    module = shader_module(device, program)
    try:
        layout = device.create_bind_group_layout(entries=entries)
        handle = device.create_compute_pipeline(
            layout=device.create_pipeline_layout(bind_group_layouts=[layout]),
            compute={"module": module, "entry_point": entry_point},
        )
    except wgpu.GPUError as error:
        raise DeviceError(f"the device cannot run this shader: {error}") from None
    return handle, layout


def _compile(device: wgpu.GPUDevice, program: Program) -> Pipeline:
    # An automatic layout would refuse to gather from r32float, so it is read off the declarations.
    declared = list(_BINDING.finditer(program.text))
    entries = [_layout_entry(found, program) for found in declared]
    handle, layout = create_pipeline(device, program, entries, "main")
    bindings = tuple(
        Binding(
            # The linker adds digits to a name that a user's module has taken.
            found["name"].rstrip("0123456789"),
            int(found["number"]),
            program.type_of(found["name"]).dtype if found["space"] == "uniform" else None,
        )
        for found in declared
    )
    return Pipeline(handle, layout, bindings)


def _layout_entry(found: re.Match[str], program: Program) -> dict[str, Any]:
    entry = {"binding": int(found["number"]), "visibility": wgpu.ShaderStage.COMPUTE}
    if space := found["space"]:
        storage = "storage" if "read_write" in space else "read-only-storage"
        return {**entry, "buffer": {"type": "uniform" if space == "uniform" else storage}}
    if found["type"] == "sampler":
        return {**entry, "sampler": {"type": "non-filtering"}}
    return {**entry, "texture": texture_layout(found["type"], program)}


def texture_layout(type: str, program: Program) -> dict[str, Any]:
    """For a sampled texture's type as it is written, such as "texture_2d<f32>"."""
    kind, _, sampled = type.rstrip(">").partition("<")
    if sampled not in _SAMPLE_TYPES:
        sampled = {"f": "f32", "u": "u32", "i": "i32"}[program.type_of(sampled).dtype.kind]
    dimension = kind.removeprefix("texture_").removeprefix("multisampled_").replace("_", "-")
    return {
        "sample_type": _SAMPLE_TYPES[sampled],
        "view_dimension": dimension,
        "multisampled": "multisampled" in kind,
    }
