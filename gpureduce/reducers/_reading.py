"""Opens a work's sources, as its properties describe them."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
import wgpu

from gpureduce._boxes import INDEX_RANGE, row_major_steps
from gpureduce._errors import ArgumentError
from gpureduce.inputs._array import ArrayInput
from gpureduce.inputs._companions import Companion, HostCopy, companion
from gpureduce.inputs._described import Described
from gpureduce.inputs._host import HostInput
from gpureduce.inputs._input import MOST_POSITIONS, Input
from gpureduce.inputs._kinds import BUFFERS, HOST_ARRAYS, KINDS, TEXTURES, Kind, kind_of
from gpureduce.inputs._selection import Choices, Member, Selection, select
from gpureduce.inputs._sources import Zipped, members_of, position
from gpureduce.inputs._texture_parts import textures_in
from gpureduce.inputs._zip import Position
from gpureduce.ops._expressions import Expression
from gpureduce.reducers._asarray import asarray
from gpureduce.reducers._sourced import Sourced
from gpureduce.runtime._array import Array, counted_rows
from gpureduce.runtime._captures import Captures

_MOST_POSITION_AXES = 3
# The values of the properties that cut a source down, which leave all of it.
_UNCUT = {"region": None, "source_offset": 0, "count": None, "shape": None}


class OpenSources:
    """Opens a work's source and its companions, and checks that their shapes agree."""

    def __init__(self, work: Sourced, captures: Captures) -> None:
        self._work, self._captures = work, captures
        source = work.source
        if callable(source) and isinstance(given := work._resolved(source).source, Zipped):
            source = given
        self._members = source.members if isinstance(source, Zipped) else (source,)
        self._described = [work._resolved(member) for member in members_of(source)]
        self._check_properties_apply()
        self.first = self._open(self._described[0])

    def _check_properties_apply(self) -> None:
        kinds = [_kind(each) for each in self._described]
        for other in KINDS:
            if other in kinds:
                continue
            for name, idle in other.properties.items():
                if name in self._work._cells and (value := getattr(self._work, name)) != idle:
                    raise ArgumentError(
                        f"{name}={value!r} is for {other.name}, not for {kinds[0].name}; "
                        f"leave it out, or set it to {idle!r}"
                    )

    def _setting(self, name: str, source: Described, idle: Any) -> Any:
        """A property that was never set takes what the source tells about itself."""
        work = self._work
        if name not in work._cells or not work._is_set(name):
            return source.facts.get(name, None if name == "dtype" else idle)
        return work._meaning(name) if name == "count" else work._typed(name, self._captures)

    def _open(self, source: Described, **fixed: Any) -> Input:
        kind = _kind(source)
        if kind is HOST_ARRAYS:
            self._work._occasion.get()
        properties = {
            name: fixed[name] if name in fixed else self._setting(name, source, idle)
            for name, idle in kind.properties.items()
        }
        return kind.open(source.source, self._work.device, source.facts, **properties)

    def selection(self) -> Selection:
        work, first = self._work, self.first
        others = iter([first, *(self._member(each) for each in self._described[1:])])
        members: list[Member] = [
            self._position() if each is position else next(others) for each in self._members
        ]
        companions = [
            Companion("test", (each.converted(np.dtype(bool), np.ma.getmaskarray),), "{0} == 0u")
            for each in members
            if isinstance(each, HostInput) and each.array.is_masked
        ]
        where = work._meaning("where")
        is_function = isinstance(where, Expression | None)
        names = ["mask", "weights", "by"] if is_function else ["mask", "weights", "by", "where"]
        for name in names:
            if (given := work._meaning(name)) is not None:
                companions.append(self._companion(name, given))
        if "count" in work._cells and isinstance(count := work._meaning("count"), Array):
            companions.append(self._before(count))
        inputs = [*members, *(input for each in companions for input in each.inputs[:1])]
        companions += filter(None, map(self._filled, inputs))
        where = work._typed("where", self._captures) if is_function else None
        choices = Choices(work._meaning("skip"), where, work._typed("transform", self._captures))
        return select(work.device, members, choices, tuple(companions))

    def _member(self, source: Described) -> Input:
        # A buffer has no shape of its own.
        is_shapeless = isinstance(source.source, wgpu.GPUBuffer) and len(self.first.shape) > 1
        input = self._open(source, **({"shape": self.first.shape} if is_shapeless else {}))
        return self._checked("the members of a zip", input)

    def _checked(self, what: str, input: Input) -> Input:
        first = self.first
        if (input.shape, input.samples) != (first.shape, first.samples):
            raise ArgumentError(
                f"{what} must have the source's shape, {first.shape}, not {input.shape}"
            )
        if (input.is_ragged or first.is_ragged) and list(input.parts()) != list(first.parts()):
            raise ArgumentError(
                f"{what} must be a list of textures of the same sizes as the source's"
            )
        return input

    def _position(self) -> tuple[Position, ...]:
        shape = self.first.shape
        if not 1 <= len(shape) <= _MOST_POSITION_AXES or max(shape) > MOST_POSITIONS:
            raise ArgumentError(
                f"gr.position needs 1 to {_MOST_POSITION_AXES} axes of at most 2³¹, not the shape "
                f"{shape}"
            )
        if self.first.samples > 1:
            raise ArgumentError(
                "gr.position cannot tell a texel's samples apart; resolve the texture first"
            )
        return tuple(
            Position.of(shape, tuple(step)) for step in np.eye(len(shape), dtype=int).tolist()
        )

    def _companion(self, name: str, given: Any) -> Companion:
        is_double = self.first.form.element.itemsize == 8
        if isinstance(given, HostCopy):
            given = given.uploaded(
                name, is_double, functools.partial(asarray, device=self._work.device)
            )
        source = self._work._resolved(given)
        kind, facts = _kind(source), source.facts
        if kind is TEXTURES:
            texture = textures_in(source.source)[0]
            fixed = {
                "source_component": "r",
                "aspect": None,
                "raw": name == "by" or facts.get("raw", False),
            }
            # A companion with one mip level, or one layer, serves whichever the source reads.
            if texture.mip_level_count == 1:
                fixed["mip_level"] = 0
            if texture.size[2] == 1:
                fixed["layer"] = None
            input = self._open(source, **fixed)
        elif kind is BUFFERS:
            whole = self._open(source, dtype=facts.get("dtype"), components=1, **_UNCUT)
            assert isinstance(whole, ArrayInput)
            input = self._cut_like_the_source(whole, isinstance(source.source, wgpu.GPUBuffer))
        else:
            input = self._open(source)
        return companion(name, self._checked(name, input), is_double)

    def _cut_like_the_source(self, whole: ArrayInput, is_shapeless: bool) -> Input:
        """Cuts a companion to the part of the source that is read, unless it has that shape."""
        first, view, source = self.first, whole.view, self._described[0]
        if view.shape == first.shape:
            return whole
        uncut = self._open(source, **_UNCUT).shape
        for shape in first.shape, uncut:
            # A buffer is padded to whole words, so it may hold a few numbers too many.
            fits = 0 <= view.size - math.prod(shape) <= 3 // view.dtype.itemsize
            if is_shapeless and len(view.shape) == 1 and fits:
                view = view.take(((0, math.prod(shape)),)).reshaped(shape)
        if view.shape == uncut != first.shape:
            if _kind(source) is TEXTURES:
                x, y, width, height = self._setting("region", source, None)
                view = view.take(((None, None), (y, y + height), (x, x + width))[-len(uncut) :])
            else:
                numbers = 1 if len(uncut) > 1 else first.numbers
                start = self._setting("source_offset", source, 0) // numbers
                rows = math.prod(first.shape) // max(math.prod(uncut[1:]), 1)
                view = view.take(((start, start + rows),)).reshaped(first.shape)
        return ArrayInput.of(view, whole.device)

    def _before(self, count: Array) -> Companion:
        """Selects the elements before a count that only the GPU knows."""
        view, first, source = count._view(), self.first, self._described[0]
        if view.size != 1 or view.dtype.kind not in "iu":
            raise ArgumentError(
                f"count must hold one integer, not {view.dtype} with the shape {view.shape}"
            )
        shape, numbers = first.shape, first.numbers
        if math.prod(shape) * numbers > MOST_POSITIONS:
            raise ArgumentError("a count on the GPU can apply to at most 2³¹ elements")
        if isinstance(source.source, Array) and len(own := source.source._view().shape) > 1:
            if shape[0] + self._setting("source_offset", source, 0) != own[0]:
                raise ArgumentError(
                    "a count on the GPU applies to an array's first axis, which shape and "
                    "components must then keep"
                )
            place = Position.of(shape, (1, *[0] * (len(shape) - 1)))
        else:
            # An element is selected if the last of its components is.
            place = Position.of(shape, row_major_steps((*shape, numbers))[:-1], numbers - 1)
        return Companion("test", (place,), "{0} < BOUND", self._captures.param(view, as_count=True))

    def _filled(self, input: Member) -> Companion | None:
        """Selects the part of a `Select`'s or a `TopK`'s result that its last run filled."""
        if not isinstance(input, ArrayInput) or not (rows := counted_rows(input.buffer)):
            return None
        count, row_bytes = rows
        steps, origin, row = input.last_positions(row_bytes)
        if count.offset // row_bytes * row > INDEX_RANGE:
            raise ArgumentError("a work can read a selection only if that has under 2³² words")
        place = Position.of(input.shape, steps, origin)
        bound = self._captures.param(count, as_count=True)
        return Companion("test", (place,), f"{{0}} / {row}u < BOUND", bound)


def _kind(source: Described) -> Kind:
    kind = kind_of(source.source)
    assert kind is not None
    return kind
