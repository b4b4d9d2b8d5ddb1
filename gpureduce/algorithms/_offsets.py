"""The offsets of segments, as kernels read them."""

from __future__ import annotations

from typing import Any

from gpureduce.algorithms._tiling import whole_chunk
from gpureduce.gpu._code import ShaderParts, flags, generated, renamed
from gpureduce.groups._kinds import InSegments
from gpureduce.inputs._side_inputs import SideInput
from gpureduce.inputs._zip import zipped
from gpureduce.ops._elements import DTYPES
from gpureduce.runtime._length import Length
from gpureduce.runtime._recording import Recording
from gpureduce.runtime._view import View


def offset_reader(offsets: SideInput) -> tuple[ShaderParts, dict[str, Any]]:
    """The input `offsets` and the package `offset`, which converts one, with their resources."""
    input, paths = zipped(offsets.inputs)
    value = offsets.expression.format(*paths)
    code = renamed(input.signature.code, "source", "offsets")
    code |= generated("offset", f"fn of_element(x: offsets::Element) -> u32 {{ return {value}; }}")
    return code, input.place(whole_chunk(input)).named("offsets")


def write_offsets(recording: Recording, segments: InSegments, rows: int) -> View:
    """Offsets that are not on the host, as uint32 within `rows`."""
    view = recording.array(DTYPES["u32"], (segments.segments + 1,), "the offsets", "ask for fewer")
    given = segments.offsets
    resources: dict[str, Any] = {}
    if isinstance(given, SideInput):
        length, (code, resources) = Length(rows), offset_reader(given)
    else:
        assert isinstance(given, Length)
        length, code = given, flags("EVEN")
    resources |= {"plain_offsets": view.buffer, **length.resources(recording.device, "rows.")}
    recording.for_each(view.size, "groups/offsets.wesl", code | length.code("rows"), resources)
    return view
