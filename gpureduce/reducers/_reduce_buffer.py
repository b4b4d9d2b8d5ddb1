"""The reducer of buffers."""

from __future__ import annotations

from typing import Any

import attrs

from gpureduce._reactive import derived, track_fields
from gpureduce.reducers._buffer_source import BufferReader, ReadsBuffers, check_buffer
from gpureduce.reducers._launch import MAX_BLOCK, Request
from gpureduce.reducers._properties import integer, prop
from gpureduce.reducers._reducer import Reducer


@track_fields
@attrs.define(slots=False, eq=False, repr=False)
class BufferTiles(ReadsBuffers):
    """A buffer source, and the properties that shape its launch."""

    block_length: int | None = prop(integer(1, MAX_BLOCK))
    force_workgroup_length: int | None = prop(integer(1))
    force_max_workgroups: int | None = prop(integer(1))

    def _check_source(self, source: Any) -> None:
        check_buffer(source)

    @derived
    def _reader(self) -> BufferReader:
        return self._buffer_reader(self._source)

    @derived
    def _request(self) -> Request:
        block, threads = self.block_length, self.force_workgroup_length
        return Request(
            (threads, 1) if threads else None,
            (block, 1) if block else None,
            ("force_workgroup_length", "block_length"),
            max_workgroups=self.force_max_workgroups,
        )


@track_fields
@attrs.define(slots=False, eq=False, repr=False)
class ReduceBuffer(BufferTiles, Reducer):
    """Reduces the numbers in a buffer to one value, or to one for each interleaved component."""
