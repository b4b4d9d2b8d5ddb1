"""Work that takes every kind of source: textures, a buffer or an array."""

from __future__ import annotations

from typing import Any

import attrs
import wgpu

from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import Cell, derived, track_fields
from gpureduce.gpu._code import Code
from gpureduce.reducers import _array_upload
from gpureduce.reducers._array_boxes import runs
from gpureduce.reducers._array_upload import HostArray, MaskedReader, Uploader, host_array, is_array
from gpureduce.reducers._buffer_source import BufferReader, ReadsBuffers, buffer_reading
from gpureduce.reducers._texture_parts import check_textures
from gpureduce.reducers._texture_source import ReadsTextures
from gpureduce.reducers._tiling import Reader, Reading, Tiling, Window

# Counts are 32-bit.
MAX_ELEMENTS = (1 << 32) - 1

# The properties of each kind of source, with the values that ask for nothing.
_OWN_PROPERTIES: dict[str, dict[str, Any]] = {
    "textures": {
        "source_component": "r",
        "region": None,
        "mip_level": 0,
        "layer": None,
        "aspect": None,
        "raw": False,
    },
    "buffers": {"dtype": "float32", "source_offset": 0, "count": None, "components": 1},
}


@attrs.frozen
class UploadedArray:
    """An array on the GPU, as a `Reader`."""

    chunks: tuple[BufferReader, ...]

    @classmethod
    def of(cls, array: HostArray, device: wgpu.GPUDevice) -> UploadedArray:
        """Into new buffers, so that a recording that is not yet submitted keeps its values."""
        chunks = []
        for box in runs(array.shape, _array_upload.CHUNK_BYTES // array.dtype.itemsize):
            chunk = array.read(box)
            uploader = Uploader(HostArray(chunk, chunk.shape, array.dtype), device)
            mask = uploader.upload(chunk)
            fields = (uploader.values, array.dtype, 0, chunk.size)
            chunks.append(MaskedReader(*fields, mask=mask) if mask else BufferReader(*fields))
        return cls(tuple(chunks))

    @property
    def reading(self) -> Reading:
        return self.chunks[0].reading

    @property
    def count(self) -> int:
        return sum(chunk.count for chunk in self.chunks)

    def code(self, tiling: Tiling) -> Code:
        return self.chunks[0].code(tiling)

    def fitted(self, tiling: Tiling) -> Tiling:
        return tiling

    def windows(self, tiling: Tiling) -> list[Window]:
        return [window for chunk in self.chunks for window in chunk.windows(tiling)]


@track_fields
@attrs.define(slots=False, eq=False, repr=False)
class ReadsAnything(ReadsTextures, ReadsBuffers):
    """Nothing tells when an array's contents change, so it is uploaded at each use."""

    def __attrs_pre_init__(self) -> None:
        super().__attrs_pre_init__()
        self._occasion: Cell[object] = Cell(None, "source")

    def _check_source(self, source: Any) -> None:
        is_from_renderer = type(source).__module__.startswith(("pygfx", "fastplotlib"))
        if is_array(source):
            self._check_count(host_array(source).size)
        elif isinstance(source, wgpu.GPUTexture | wgpu.GPUTextureView | tuple) or is_from_renderer:
            check_textures(source)
        elif not isinstance(source, wgpu.GPUBuffer):
            raise ArgumentTypeError(
                "source must be a wgpu.GPUTexture, a wgpu.GPUBuffer or an array, "
                f"not {type(source).__name__}"
            )

    def _check_count(self, count: int) -> None:
        if count > MAX_ELEMENTS:
            raise ArgumentError(
                f"the source has {count:,} elements, but {type(self).__name__} counts at most "
                f"{MAX_ELEMENTS:,}; take a part of it"
            )

    def _begin_use(self) -> None:
        super()._begin_use()
        if self._source_kind == "arrays":
            self._occasion.set(object())

    def _changes_unseen(self) -> bool:
        return super()._changes_unseen() or self._source_kind == "arrays"

    @derived
    def _source_kind(self) -> str:
        if isinstance(self._source, wgpu.GPUBuffer):
            return "buffers"
        return "arrays" if is_array(self._source) else "textures"

    @derived
    def _array(self) -> HostArray:
        self._occasion.get()
        return host_array(self._source)

    @derived
    def _reading(self) -> Reading:
        if self._source_kind == "arrays":
            return buffer_reading(self._array.dtype, 1, self.device)
        return self._reader.reading

    @derived
    def _reader(self) -> Reader:
        self._check_properties_apply()
        reader: Reader
        if self._source_kind == "arrays":
            reader = UploadedArray.of(self._array, self.device)
        elif self._source_kind == "buffers":
            reader = self._buffer_reader(self._source)
        else:
            reader = self._texture_reader(self._source)
        self._check_count(reader.count)
        return reader

    def _check_properties_apply(self) -> None:
        for kind, properties in _OWN_PROPERTIES.items():
            for name, idle in properties.items():
                if kind != self._source_kind and (value := getattr(self, name)) != idle:
                    raise ArgumentError(
                        f"{name}={value!r} is for {kind}, not for {self._source_kind}; "
                        f"leave it out, or set it to {idle!r}"
                    )
