"""What the public classes share: the choice of elements, their grouping, and a texture to fill."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

import attrs
import numpy as np
import wgpu

from gpureduce._axes import axis_numbers
from gpureduce._boxes import whole_box
from gpureduce._checks import boolean, integer
from gpureduce._errors import ArgumentError, ArgumentTypeError, ReduceError
from gpureduce._reactive import Interpreted, reactive
from gpureduce.algorithms._grouping import Along, ByLabel, Grouping, InSegments
from gpureduce.inputs._array import ArrayInput
from gpureduce.inputs._companions import (
    MOST_GROUPS,
    HostCopy,
    check_integers,
    companion,
    count_groups,
)
from gpureduce.inputs._host import host_array
from gpureduce.inputs._kinds import HOST_ARRAYS, kind_of
from gpureduce.inputs._selection import Selection
from gpureduce.inputs._sources import members_of
from gpureduce.ir._param import Capturable
from gpureduce.ops._binop import BinOp
from gpureduce.ops._weighted import weighted
from gpureduce.outputs._kept import Kept
from gpureduce.outputs._texture import Canvas, check_out
from gpureduce.reducers._properties import check_skip, expression, prop
from gpureduce.reducers._reading import Reading
from gpureduce.reducers._sourced import Sourced
from gpureduce.runtime._array import Array
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording
from gpureduce.runtime._view import check_numbers

GROUPINGS = ("axis", "tile_size", "by", "segments")


def _companion(value: Any, work: Reducer, field: attrs.Attribute[Any]) -> Any:
    """Checks `where`, `mask`, `weights` or `by`. Beside a GPU source, a host array is copied."""
    name = field.name
    if value is None:
        return None
    if name == "where" and (callable(value) or isinstance(value, str) or not _is_source(value)):
        return expression(value, name)
    source = work._accept(value, name, leads=False)
    if callable(source) or kind_of(source) is not HOST_ARRAYS:
        return source
    dtype = host_array(source).dtype
    if name == "where" and dtype.kind != "b":
        raise ArgumentTypeError(
            f"where takes a function or an array of bools, not one of {dtype}; mask takes any "
            "numbers"
        )
    if name == "by":
        check_integers(name, dtype)
    if kind_of(members_of(work.source)[0]) is HOST_ARRAYS:
        return source
    array = host_array(source)
    return Interpreted(value, HostCopy(array.read(whole_box(array.shape)).copy()))


def _is_source(value: Any) -> bool:
    return isinstance(value, Capturable) or (kind_of(value) is not None and not np.isscalar(value))


def _segments(value: Any, name: str) -> Any:
    if isinstance(value, Capturable):
        return Interpreted(value, value._captured())
    if isinstance(value, wgpu.GPUObjectBase) or np.ndim(value) > 1:
        raise ArgumentTypeError(
            f"{name} must be a number of equal runs, or offsets in a host array or a gr.Array of "
            "one axis"
        )
    if np.ndim(value) == 0:
        return integer(1, MOST_GROUPS)(value, name)
    offsets = np.array(value)
    if not offsets.size:
        raise ArgumentError(f"{name} needs at least one offset; n + 1 offsets make n segments")
    check_integers(name, offsets.dtype)
    if (falls := np.flatnonzero(offsets[1:] < offsets[:-1])).size:
        at = falls[0]
        raise ArgumentError(
            f"the offsets in {name} must not descend, but {offsets[at]} at {at} is followed by "
            f"{offsets[at + 1]}"
        )
    return offsets


def _companion_prop() -> Any:
    convert: Any = attrs.Converter(_companion, takes_self=True, takes_field=True)  # type: ignore[call-overload]
    return attrs.field(default=None, converter=convert, kw_only=True)


@reactive
class Reducer(Sourced):
    """The base of the public classes. Each gives `_compute`, which calls its algorithm."""

    # Which of `GROUPINGS` and "out" the class accepts. Setting another is an error.
    _OFFERS: ClassVar[tuple[str, ...]] = ()

    skip: str | None = prop(check_skip)
    where: Any = _companion_prop()
    transform: Callable[..., Any] | str | None = prop(expression)
    mask: Any = _companion_prop()
    weights: Any = _companion_prop()
    axis: int | tuple[int, ...] | None = prop(axis_numbers)
    keepdims: bool = prop(boolean, False)
    by: Any = _companion_prop()
    groups: int | None = prop(integer(0, MOST_GROUPS))
    segments: Any = prop(_segments)
    out: wgpu.GPUTexture | str | None = prop(check_out)

    def __attrs_pre_init__(self) -> None:
        super().__attrs_pre_init__()
        self._kept = Kept()

    def __repr__(self) -> str:
        cells = self._cells
        parts = [repr(cells["label"].get())] * bool(cells["label"].get())
        parts += [_describe(cells["source"].get())] if "source" in cells else []
        parts += [cells["op"].get()._name] if "op" in cells else []
        return f"<{type(self).__name__} {', '.join(parts)}>"

    def _on_set(self, name: str, value: object) -> None:
        if (
            value is not None
            and name in ("axis", "by", "segments", "out")
            and name not in self._OFFERS
        ):
            offered = ", ".join(self._OFFERS) or "none"
            raise ArgumentError(
                f"{type(self).__name__} takes no {name}; of {', '.join(GROUPINGS)} and out it "
                f"takes {offered}"
            )
        super()._on_set(name, value)

    def _stand_in(self) -> Reducer:
        other = object.__new__(type(self))
        vars(other).update(vars(self), _derived={}, _kept=Kept())
        return other

    def _compute(self, input: Selection, grouping: Grouping, captures: Captures) -> Recording:
        raise NotImplementedError

    def _input(self, captures: Captures) -> Selection:
        return Reading(self, captures).selection()

    def _operator(self, input: Selection, captures: Captures) -> BinOp:
        op: BinOp = self._typed("op", captures)
        return weighted(op) if input.has("weight") else op

    def _record(self, captures: Captures) -> Recording:
        input = self._input(captures)
        recording = self._compute(input, self._grouping(input), captures)
        if self.out is None:
            self._kept.drop("texture")
            return recording
        canvas = Canvas.of(
            self.device, self.out, recording.layout, bool(input.channel_shape), self._kept
        )
        return attrs.evolve(recording, dispatches=[*recording.dispatches, canvas.copy()])

    def _grouping(self, input: Selection) -> Grouping:
        chosen = [
            n
            for n in GROUPINGS
            if n in self._cells and self._is_set(n) and self._meaning(n) is not None
        ]
        if len(chosen) > 1:
            raise ArgumentError(
                f"a reducer has one grouping at a time, not {' and '.join(chosen)}; set one to None"
            )
        if self.groups is not None and chosen != ["by"]:
            raise ArgumentError(
                "groups counts the labels of by, which is not set; set both, or neither"
            )
        if self.keepdims and (chosen not in ([], ["axis"]) or "axis" not in self._OFFERS):
            what = chosen[0] if chosen else type(self).__name__
            raise ArgumentError(
                f"keepdims is for axis, and has no meaning for {what}; leave it out"
            )
        if chosen == ["by"]:
            return ByLabel(self._group_count() if self.groups is None else self.groups)
        if chosen == ["segments"]:
            return InSegments(self._offsets(input))
        is_along = chosen == ["axis"] or (self.keepdims and not chosen)
        return Along(self.axis, self.keepdims) if is_along else None

    def _group_count(self) -> int:
        labels = self._meaning("by")
        labels = labels.values if isinstance(labels, HostCopy) else self._resolved(labels).source
        if kind_of(labels) is not HOST_ARRAYS:
            raise ArgumentError("labels on the GPU need groups=, the number of results")
        return count_groups(host_array(labels).chunks())

    def _offsets(self, input: Selection) -> Any:
        if input.form.is_image or not input.shape:
            raise ArgumentError(
                "segments cuts the first axis of a buffer or an array; for a texture, use by, "
                "axis or tile_size"
            )
        given, length = self._meaning("segments"), input.shape[0]
        if isinstance(given, int):
            whole, rest = divmod(length, given)
            numbers = np.arange(given + 1, dtype=np.int64)
            return numbers * whole + numbers * rest // given
        if isinstance(given, Array):
            check_numbers(view := given._view())
            if len(view.shape) != 1 or not view.size:
                raise ArgumentError(
                    f"segments needs one axis of offsets, not the shape {view.shape}"
                )
            return companion("segments", ArrayInput.of(view, self.device))
        if given[0] < 0 or given[-1] > length:
            raise ArgumentError(
                f"the offsets in segments run from {given[0]} to {given[-1]}, outside the source's "
                f"{length} rows"
            )
        return given.astype(np.int64)

    @property
    def texture(self) -> wgpu.GPUTexture:
        """The texture that it fills: `out`, or its own, which is replaced only to be resized."""
        if (texture := self._settled(lambda: self._recorded and self._filled_texture())) is None:
            raise ReduceError(
                f"{self!r} fills no texture; set out to a texture, or to a format's name"
            )
        return texture

    def _filled_texture(self) -> wgpu.GPUTexture | None:
        """That of the latest recording."""
        return self.out if isinstance(self.out, wgpu.GPUTexture) else self._kept.find("texture")

    def destroy(self) -> None:
        super().destroy()
        self._kept = Kept()


def _describe(source: Any) -> str:
    if isinstance(source, wgpu.GPUTexture):
        return f"{source.format} {'×'.join(map(str, source.size[: 2 + (source.size[2] > 1)]))}"
    if isinstance(source, wgpu.GPUBuffer):
        return f"a buffer of {source.size:,} bytes"
    if isinstance(source, Capturable):
        array = source._captured()
        work = array._work
        return f"the output of a {type(work).__name__}" if work else f"{array.dtype} {array.shape}"
    if isinstance(source, np.ndarray):
        return f"{source.dtype} {source.shape} on the host"
    return (
        "a function"
        if callable(source)
        else f"a {type(source).__name__.replace('tuple', 'list').replace('Zipped', 'zip')}"
    )
