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


def side_reader(name: str, type: str, numbers: SideInput) -> tuple[ShaderParts, dict[str, Any]]:
    """Code and resources for a kernel that reads a small array beside its source.

    The array is the input package `name`. `{name}_number::of_element` converts to the WGSL `type`.
    """
    input, paths = zipped(numbers.inputs)
    number = numbers.expression.format(*paths)
    text = f"fn of_element(x: {name}::Element) -> {type} {{ return {number}; }}"
    code = renamed(input.signature.code, "source", name) | generated(f"{name}_number", text)
    return code, input.place(whole_chunk(input)).named(name)


def write_offsets(recording: Recording, segments: InSegments, rows: int) -> View:
    """Writes the offsets as uint32, clamped to `rows`, when the host does not have them."""
    view = recording.array(DTYPES["u32"], (segments.segments + 1,), "the offsets", "ask for fewer")
    given = segments.offsets
    resources: dict[str, Any] = {}
    if isinstance(given, SideInput):
        length, (code, resources) = Length(rows), side_reader("offsets", "u32", given)
    else:
        assert isinstance(given, Length)
        length, code = given, flags("EVEN")
    resources |= {"plain_offsets": view.buffer, **length.resources(recording.device, "rows.")}
    recording.for_each(view.size, "groups/offsets.wesl", code | length.code("rows"), resources)
    return view
