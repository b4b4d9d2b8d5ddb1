"""Arrays as the source of work that may read its source several times."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import attrs
import wgpu

from gpureduce._boxes import Box, box_shape, box_start, row_major_steps, runs
from gpureduce.gpu._code import Code
from gpureduce.gpu._dispatch import Step, record_pass
from gpureduce.reducers import _array_upload
from gpureduce.reducers._array_upload import HostArray, MaskedReader, Uploader
from gpureduce.reducers._buffer_source import BufferReader
from gpureduce.reducers._tiling import Reading, Tiling, Window
from gpureduce.reducers._work import Frame

Upload = Callable[[], object]


@attrs.frozen(eq=False)
class ArrayChunks:
    """A `Reader`. Each chunk has None, or an `Upload` that must come before the work on it."""

    chunks: tuple[tuple[BufferReader, Upload | None], ...]

    @classmethod
    def resident(cls, array: HostArray, device: wgpu.GPUDevice) -> ArrayChunks:
        """All in new buffers, so that a recording that is not yet submitted keeps its values."""
        chunks = []
        for box in runs(array.shape, _array_upload.CHUNK_BYTES // array.dtype.itemsize):
            chunk = array.read(box)
            uploader = Uploader(HostArray(chunk, chunk.shape, array.dtype), device)
            chunks.append((_reader(array, box, uploader, uploader.upload(chunk)), None))
        return cls(tuple(chunks))

    @classmethod
    def in_turn(cls, array: HostArray, device: wgpu.GPUDevice) -> ArrayChunks:
        """All through the same buffers, so that memory does not grow with the array."""
        uploader = Uploader(array, device)
        boxes = list(runs(array.shape, uploader.capacity))

        def upload(box: Box) -> wgpu.GPUBuffer | None:
            return uploader.upload(array.read(box))

        mask = upload(boxes[0])
        readers = [_reader(array, box, uploader, mask) for box in boxes]
        uploads = [functools.partial(upload, box) for box in boxes]
        return cls(tuple(zip(readers, uploads, strict=True)))

    @property
    def reading(self) -> Reading:
        return self.chunks[0][0].reading

    @property
    def count(self) -> int:
        return sum(reader.count for reader, _ in self.chunks)

    def code(self, tiling: Tiling) -> Code:
        return self.chunks[0][0].code(tiling)

    def fitted(self, tiling: Tiling) -> Tiling:
        return tiling

    def windows(self, tiling: Tiling) -> list[Window]:
        # No shader has that name, so the upload only travels with each step that reads the chunk.
        return [
            Window({**window.resources, "chunk upload": upload}, window.tiles)
            for reader, upload in self.chunks
            for window in reader.windows(tiling)
        ]


def _reader(
    array: HostArray, box: Box, uploader: Uploader, mask: wgpu.GPUBuffer | None
) -> BufferReader:
    first_index = box_start(box, row_major_steps(array.shape))
    fields = uploader.values, array.dtype, 0, math.prod(box_shape(box)), 1, first_index
    return MaskedReader(*fields, mask=mask) if mask else BufferReader(*fields)


def upload_before(step: Step) -> Upload | None:
    upload: Upload | None = step.resources.get("chunk upload")
    return upload


@attrs.frozen(eq=False)
class FrameInTurns(Frame):
    """Submits each dispatch on its own, after its chunk's upload and before the given encoder."""

    uploads: tuple[Upload | None, ...]
    # Entered for the whole run.
    running: Callable[[], AbstractContextManager[Any]]

    def record(self, encoder: wgpu.GPUCommandEncoder) -> None:
        with self.running():
            for upload, dispatch in zip(self.uploads, self.dispatches, strict=True):
                if upload:
                    upload()
                own = self.device.create_command_encoder()
                record_pass(own, [dispatch], self.label)
                self.device.queue.submit([own.finish()])
