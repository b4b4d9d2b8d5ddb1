"""What the public classes share: the choice of elements, their grouping, and `out`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

import attrs
import numpy as np
import wgpu

from gpureduce._advice import for_keyword
from gpureduce._axes import axis_numbers
from gpureduce._checks import boolean
from gpureduce._errors import ArgumentError, ReduceError
from gpureduce._reactive import reactive
from gpureduce.algorithms._slices import in_slices
from gpureduce.algorithms._values import write_values
from gpureduce.api._by import check_groups
from gpureduce.api._properties import check_skip, expression, prop
from gpureduce.api._reading import OpenSources
from gpureduce.api._side_inputs import side_input_prop
from gpureduce.api._sourced import Sourced
from gpureduce.groups._kinds import Along, Groups
from gpureduce.groups._lowering import Grouping, check_segments, check_tile_size, lower
from gpureduce.groups._overlapping import InWindows, check_regions, check_window
from gpureduce.inputs._array import view_of
from gpureduce.inputs._selection import SelectedInput
from gpureduce.inputs._sources import Zipped, members_of
from gpureduce.ir._param import Capturable
from gpureduce.ops._binop import BinOp
from gpureduce.ops._variants import bounded, weighted_for
from gpureduce.outputs._array import paired_numbers
from gpureduce.outputs._kept import Kept
from gpureduce.outputs._texture import Canvas, check_out
from gpureduce.runtime._array import Array
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording, Result
from gpureduce.runtime._view import View

GROUPINGS = "axis", "tile_size", "by", "segments", "regions", "window"


@reactive
class Work(Sourced):
    """The base of the public classes. Each gives `_compute`, which calls its algorithm."""

    # Which of `GROUPINGS` and "out" the class accepts. Setting another is an error.
    _OFFERS: ClassVar[tuple[str, ...]] = (*GROUPINGS, "out")

    skip: Any = prop(check_skip)
    where: Any = side_input_prop()
    transform: Callable[..., Any] | str | None = prop(expression)
    mask: Any = side_input_prop()
    weights: Any = side_input_prop()
    axis: int | tuple[int, ...] | None = prop(axis_numbers)
    keepdims: bool = prop(boolean, False)
    tile_size: tuple[int, ...] | None = prop(check_tile_size)
    by: Any = side_input_prop()
    groups: int | tuple[int | None, ...] | None = prop(check_groups)
    segments: Any = prop(check_segments)
    regions: Any = prop(check_regions)
    window: int | tuple[int, ...] | None = prop(check_window)
    trailing: bool = prop(boolean, False)
    out: Any = prop(check_out)

    def __attrs_pre_init__(self) -> None:
        super().__attrs_pre_init__()
        self._kept = Kept()

    def __repr__(self) -> str:
        cells = self._cells
        parts = []
        if label := cells["label"].get():
            parts.append(repr(label))
        if "source" in cells:
            parts.append(_describe(cells["source"].get()))
        if "op" in cells:
            parts.append(cells["op"].get()._name)
        return f"<{type(self).__name__} {', '.join(parts)}>"

    def _on_set(self, name: str, value: object) -> None:
        if value is not None and name in (*GROUPINGS, "out") and name not in self._OFFERS:
            offered = [each for each in self._OFFERS if each in GROUPINGS]
            instead = f"it groups by {' or '.join(offered)}" if offered else "it has no groups"
            if name == "out":
                instead = "only the GPU knows its result's length, so read its output"
            if advice := for_keyword(type(self).__name__, name, ()):
                instead += f"; {advice}"
            raise ArgumentError(f"{type(self).__name__} takes no {name}; {instead}")
        super()._on_set(name, value)

    def _stand_in(self) -> Work:
        other = object.__new__(type(self))
        vars(other).update(vars(self), _derived={}, _kept=Kept())
        return other

    def _compute(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        raise NotImplementedError

    def _compute_all(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        """Also for a tuple of more numbers than `_compute` takes."""
        return in_slices(
            recording, input, lambda part: self._compute(recording, part, groups, captures)
        )

    def _input(self, captures: Captures) -> SelectedInput:
        return OpenSources(self, captures).selection()

    def _operator(self, input: SelectedInput, captures: Captures) -> BinOp:
        """The variant of `op` that suits the input."""
        op: BinOp = self._typed("op", captures)
        element, weights = input.signature.element, input.weights
        if weights is None:
            return bounded(op) if input.signature.is_bounded else op
        return weighted_for(op, element, weights)

    def _grouped(self, input: SelectedInput) -> tuple[SelectedInput, Groups]:
        given: dict[str, Any] = {
            name: self._meaning(name) if self._is_set(name) else None for name in Grouping._fields
        }
        if given["keepdims"] and "axis" not in self._OFFERS:
            raise ArgumentError(
                f"keepdims is for axis, and has no meaning for {type(self).__name__}"
            )
        given["groups"] = input.key_shape or given["groups"]
        return lower(input, Grouping(**given))

    @property
    def _has_grouping(self) -> bool:
        return self.keepdims or any(self._meaning(name) is not None for name in GROUPINGS)

    def _kept_axes(self, input: SelectedInput, groups: Groups) -> tuple[bool, bool]:
        """Whether the result's first axis is the source's first, and its last the source's last."""
        if isinstance(groups, InWindows):
            return bool(input.shape), bool(input.shape)
        if not isinstance(groups, Along) or not input.shape:
            return False, False
        return not groups.axes.is_reduced[0], not groups.axes.is_reduced[-1]

    def _record(self, captures: Captures) -> Recording:
        input, groups = self._grouped(self._input(captures))
        recording = captures.begin(self.device)
        result = self._compute_all(recording, input, groups, captures)
        keeps_first, keeps_last = self._kept_axes(input, groups)
        has_channels = bool(input.channel_shape) or (keeps_last and self._reads_channels(input))
        result = attrs.evolve(result, layout=attrs.evolve(result.layout, has_channels=has_channels))
        self._put(recording, input, result, captures)
        if input.filled and keeps_first and not result.layout.is_counted and input.shape[0]:
            rows = result.layout.shape[0] // input.shape[0]
            result = recording.counted(result, input.filled.times(rows))
        return recording.finish(result)

    def _out(self) -> wgpu.GPUTexture | str | View | None:
        """What `out` stands for now."""
        out = self.out
        if callable(out):
            given = self._resolved(out)
            if isinstance(given.source, wgpu.GPUBuffer):
                return view_of(given.source, given.facts)
            out = check_out(given.source, "out")
        return out._view() if isinstance(out, Array) else out

    def _put(
        self, recording: Recording, input: SelectedInput, result: Result, captures: Captures
    ) -> None:
        """Fills `out` from the result."""
        out = self._out()
        if out is not None and result.layout.is_counted:
            raise ArgumentError(
                f"out needs a result of a fixed shape, which this {type(self).__name__} has only "
                f"with {'a grouping' if 'tile_size' in self._OFFERS else 'an axis'}; read its "
                "output instead"
            )
        if out is None or isinstance(out, View):
            self._kept.drop("texture")
            for numbers, place in paired_numbers(self._numbers(result), out) if out else ():
                write_values(recording, SelectedInput.of(self.device, numbers), None, place)
        else:
            texels, rank = self._texels(result)
            Canvas.of(self.device, out, texels, rank, self._kept).fill(recording, texels)

    def _numbers(self, result: Result) -> View:
        """What `out` gets."""
        return result.view

    def _texels(self, result: Result) -> tuple[View, int]:
        """What a texture as `out` gets, and how many of its axes are the texture's."""
        return self._numbers(result), len(result.layout.shape) - result.layout.has_channels

    def _reads_channels(self, input: SelectedInput) -> bool:
        """Whether the source's last axis holds the channels that a work upstream has read."""
        source = self._resolved(members_of(self.source)[0]).source
        if (
            not isinstance(source, Array)
            or not source._work
            or not source._work._layout.has_channels
        ):
            return False
        own, whole, rank = (
            source._view(),
            source._work._output_view,
            len(source._work._layout.shape),
        )
        last = whole.shape[rank - 1], whole.strides[rank - 1]
        return (own.shape[-1:], own.strides[-1:]) == ((last[0],), (last[1],)) and input.shape[
            -1
        ] == last[0]

    @property
    def texture(self) -> wgpu.GPUTexture:
        """The texture that it fills: `out`, or its own, which is replaced only to be resized."""
        if (texture := self._settled(lambda: self._recorded and self._filled_texture())) is None:
            raise ReduceError(
                f"{self!r} fills no texture; set out to a texture, or to a format's name"
            )
        return texture

    def _filled_texture(self) -> wgpu.GPUTexture | None:
        """The texture that the latest recording fills."""
        out = self._out()
        return out if isinstance(out, wgpu.GPUTexture) else self._kept.find("texture")

    def destroy(self) -> None:
        super().destroy()
        self._kept = Kept()


def _describe(source: Any) -> str:
    if isinstance(source, wgpu.GPUTexture):
        size = source.size if source.size[2] > 1 else source.size[:2]
        return f"{source.format} {'×'.join(map(str, size))}"
    if isinstance(source, wgpu.GPUBuffer):
        return f"a buffer of {source.size:,} bytes"
    if isinstance(source, Capturable):
        array = source._captured()
        work = array._work
        return f"the output of a {type(work).__name__}" if work else f"{array.dtype} {array.shape}"
    if isinstance(source, np.ndarray):
        return f"{source.dtype} {source.shape} on the host"
    if callable(source):
        return "a function"
    if isinstance(source, Zipped) and len(source.members) == 1:
        return f"vectors of {_describe(source.members[0])}"
    return f"a {type(source).__name__.replace('tuple', 'list').replace('Zipped', 'zip')}"
