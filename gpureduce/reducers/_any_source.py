"""Work that takes every kind of source: textures, a buffer or an array."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import attrs
import wgpu

from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import Cell, derived, reactive
from gpureduce.reducers._array_chunks import ArrayChunks, FrameInTurns, upload_before
from gpureduce.reducers._array_upload import HostArray, host_array, is_array
from gpureduce.reducers._buffer_source import ReadsBuffers, buffer_reading
from gpureduce.reducers._described import is_from_renderer
from gpureduce.reducers._texture_parts import check_textures
from gpureduce.reducers._texture_source import ReadsTextures
from gpureduce.reducers._tiling import Reader, Reading
from gpureduce.reducers._work import Frame

# Counts are 32-bit.
MAX_ELEMENTS = (1 << 32) - 1
# A larger array is uploaded again for each read, unless the caller is the one to submit.
RESIDENT_BYTES = 128 << 20

_submits_itself = ContextVar("submits_itself", default=False)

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


@contextlib.contextmanager
def _running(lock: threading.RLock, interrupted: Callable[[], None]) -> Iterator[None]:
    with lock:
        try:
            yield
        except BaseException:
            interrupted()
            raise


@reactive
class ReadsAnything(ReadsTextures, ReadsBuffers):
    """Nothing tells when an array's contents change, so it is uploaded at each use."""

    def __attrs_pre_init__(self) -> None:
        super().__attrs_pre_init__()
        self._occasion: Cell[object] = Cell(None, "source")
        self._may_take_turns = Cell(False, "source")

    def _check_source(self, source: Any) -> None:
        is_texture = isinstance(source, wgpu.GPUTexture | wgpu.GPUTextureView | tuple)
        if is_array(source):
            self._check_count(host_array(source).size)
        elif is_texture or is_from_renderer(source):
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
            self._may_take_turns.set(_submits_itself.get())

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
            array = self._array
            is_large = array.size * array.dtype.itemsize > RESIDENT_BYTES
            takes_turns = is_large and self._may_take_turns.get()
            upload = ArrayChunks.in_turn if takes_turns else ArrayChunks.resident
            reader = upload(array, self.device)
        elif self._source_kind == "buffers":
            reader = self._buffer_reader(self._source)
        else:
            reader = self._texture_reader(self._source)
        self._check_count(reader.count)
        return reader

    def _record_alone(self) -> tuple[Frame, wgpu.GPUCommandEncoder]:
        before = _submits_itself.set(True)
        try:
            return super()._record_alone()
        finally:
            _submits_itself.reset(before)

    def _new_frame(self) -> Frame:
        frame, uploads = super()._new_frame(), tuple(map(upload_before, self._steps))
        if not any(uploads):
            return frame
        running = functools.partial(_running, self._lock, self._interrupted)
        return FrameInTurns(**attrs.asdict(frame, recurse=False), uploads=uploads, running=running)

    def _check_properties_apply(self) -> None:
        for kind, properties in _OWN_PROPERTIES.items():
            for name, idle in properties.items():
                if kind != self._source_kind and (value := getattr(self, name)) != idle:
                    raise ArgumentError(
                        f"{name}={value!r} is for {kind}, not for {self._source_kind}; "
                        f"leave it out, or set it to {idle!r}"
                    )
