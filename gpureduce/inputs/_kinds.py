"""The kinds of source. A new kind needs an `Input`, a shader module, and a row here."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import wgpu

from gpureduce.inputs import _array, _host, _texture, _texture_parts
from gpureduce.inputs._input import Input
from gpureduce.runtime._array import Array


class SourceKind(NamedTuple):
    # What error messages call such sources: `name` in the plural, `noun` in the singular.
    name: str
    noun: str
    matches: Callable[[Any], bool]
    # Checks a source when it is set. Gives its buffers and textures, which tell its device.
    accept: Callable[[Any], list[Any]]
    # Takes the source, the device, the source's facts and the properties below.
    open: Callable[..., Input]
    # The properties that apply only to this kind, each with its default.
    properties: Mapping[str, Any]


TEXTURES = SourceKind(
    "textures",
    "a wgpu.GPUTexture or a list of them",
    _texture_parts.is_texture,
    _texture_parts.accept_textures,
    _texture.open_textures,
    {
        "source_component": "r",
        "region": None,
        "mip_level": 0,
        "layer": None,
        "aspect": None,
        "raw": False,
    },
)
BUFFERS = SourceKind(
    "buffers",
    "a wgpu.GPUBuffer, a gr.Array, a work",
    lambda source: isinstance(source, wgpu.GPUBuffer | Array),
    _array.accept_array,
    _array.open_array,
    {"dtype": "float32", "source_offset": 0, "count": None, "components": 1, "shape": None},
)
HOST_ARRAYS = SourceKind(
    "arrays", "a host array", _host.is_host_array, _host.accept_host, _host.open_host, {}
)
KINDS = HOST_ARRAYS, BUFFERS, TEXTURES


def kind_of(source: Any, among: tuple[SourceKind, ...] = KINDS) -> SourceKind | None:
    return next((kind for kind in among if kind.matches(source)), None)
