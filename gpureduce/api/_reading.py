"""Opens a work's sources, as its properties describe them."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce._boxes import Shape, row_major_steps
from gpureduce._errors import ArgumentError
from gpureduce.api._asarray import asarray
from gpureduce.api._by import Keying, side_input_name
from gpureduce.api._keying import KeyOpener
from gpureduce.api._matching import (
    broadcasts,
    check_broadcasts,
    check_is_read,
    check_position,
    common_shape,
)
from gpureduce.api._sourced import Sourced
from gpureduce.gpu._formats import texel_format
from gpureduce.gpu._guards import check_usage
from gpureduce.inputs._array import ArrayInput
from gpureduce.inputs._computed import PositionInput
from gpureduce.inputs._described import Described
from gpureduce.inputs._host import HostArray, HostInput, host_array
from gpureduce.inputs._input import MOST_POSITIONS, Input
from gpureduce.inputs._kinds import BUFFERS, HOST_ARRAYS, KINDS, TEXTURES, SourceKind, kind_of
from gpureduce.inputs._selection import Choices, SelectedInput, ZipMember, select
from gpureduce.inputs._side_inputs import (
    BINNED,
    SOUGHT,
    HostCopy,
    SideInput,
    below_length,
    side_input,
    unmasked_test,
)
from gpureduce.inputs._sources import Zipped, position
from gpureduce.inputs._texture_parts import Region, clipped, textures_in
from gpureduce.inputs._vectors import Vectors, stored
from gpureduce.ir._errors import NeedsConstant
from gpureduce.ir._stand_ins import keep_constants
from gpureduce.ops._expressions import PythonExpression, UserExpression
from gpureduce.runtime._array import Array, counted_rows, kept_type
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._length import Length
from gpureduce.runtime._view import Index, View

# With these values of its properties, a source is read whole.
_UNCUT = {"region": None, "source_offset": 0, "count": None, "shape": None}


class OpenSources:
    """Opens a work's source and its side inputs, and checks that their shapes agree."""

    def __init__(self, work: Sourced, captures: Captures) -> None:
        self._work, self._captures = work, captures
        source = work.source
        if callable(source) and isinstance(given := work._resolved(source).source, Zipped):
            source = given
        source = source if isinstance(source, Zipped) else Zipped((source,), (False,))
        self._members = source.members
        self._described = [
            _as_vectors(work._resolved(member)) if is_vectors else work._resolved(member)
            for member, is_vectors in zip(source.members, source.are_vectors, strict=True)
            if member is not position
        ]
        self._check_properties_apply()
        self._check_dtype_applies()
        # The first member that names its axes, as an xarray does. Later arrays are aligned with it.
        self._labelled: HostArray | None = None
        self.first = self._member(self._described[0], None)
        others = [self._member(each, self.first.shape) for each in self._described[1:]]
        self.shape = common_shape([each.shape for each in (self.first, *others)])
        self._inputs = [
            self._fitted("the members of a zip", each) for each in (self.first, *others)
        ]

    def _check_properties_apply(self) -> None:
        """Refuses a property for another kind of source, such as `layer` for a buffer."""
        work, kinds = self._work, [_kind(each) for each in self._described]
        for other in KINDS:
            for name, idle in other.properties.items() if other not in kinds else ():
                if name not in work._cells or (name == "dtype" and work._CONVERTS):
                    continue
                value = getattr(work, name)
                if name == "dtype" and work._is_set(name) and kinds[0] is HOST_ARRAYS:
                    idle = host_array(self._described[0].source).dtype
                if value != idle:
                    raise ArgumentError(
                        f"{name}={value!r} is for {other.name}, not for {kinds[0].name}; "
                        f"leave it out, or set it to {idle!r}"
                    )

    def _check_dtype_applies(self) -> None:
        """Refuses a `dtype` that only an `Array` could take, since NumPy's would convert."""
        if self._work._CONVERTS or (given := self._work._option("dtype")) is None:
            return
        buffers = [each for each in self._described if _kind(each) is BUFFERS]
        if not buffers or not all(map(_is_typed_array, buffers)):
            return
        own = buffers[0].source._view().dtype
        if given not in (own, buffers[0].facts["dtype"]):
            raise ArgumentError(
                f"dtype={given} is for plain buffers, and this array holds {own}; to convert, give "
                f"transform=lambda x: np.{given}(x), and to reinterpret, read array.buffer"
            )

    def _setting(self, name: str, source: Described, idle: Any) -> Any:
        """A property's value. If it was never set, the source's own fact, or else `idle`."""
        work = self._work
        keeps_type = name == "dtype" and (
            _has_type(source) if work._CONVERTS else _is_typed_array(source)
        )
        if name not in work._cells or not work._is_set(name) or keeps_type:
            return source.facts.get(name, None if name == "dtype" else idle)
        return work._meaning(name) if name == "count" else work._typed(name, self._captures)

    def _open(self, source: Described, what: str = "a member of the zip", /, **fixed: Any) -> Input:
        """Opens a source with the work's properties, except for those in `fixed`."""
        kind, data = _kind(source), source.source
        if kind is HOST_ARRAYS:
            self._work._occasion.get()
            data = host_array(data)
            if self._labelled and not source.facts.get("vectors"):
                data = data.aligned_with(self._labelled, what)
        properties = {
            name: fixed[name] if name in fixed else self._setting(name, source, idle)
            for name, idle in kind.properties.items()
        }
        if not source.facts.get("vectors"):
            return kind.open(data, self._work.device, source.facts, **properties)
        if kind is TEXTURES:
            properties["source_component"] = _texel_channels(source, properties)
        return Vectors.of(kind.open(data, self._work.device, source.facts, **properties))

    def _member(self, source: Described, first_shape: Shape | None) -> Input:
        fixed: dict[str, Any] = {}
        # A buffer has no shape of its own.
        if isinstance(source.source, wgpu.GPUBuffer) and first_shape and len(first_shape) > 1:
            fixed["shape"] = first_shape
        # Beside a texture of several channels, a texture of one serves them all.
        if len(self._described) > 1 and _channels(source) == 1 < max(
            map(_channels, self._described)
        ):
            component = self._setting("source_component", source, "r")
            fixed["source_component"] = "r" if isinstance(component, str) else component
        if self._is_image_with_channels(source):
            fixed["components"] = source.source._view().shape[-1]
        input = self._open(source, **fixed)
        if isinstance(host := stored(input), HostInput) and host.array.labels:
            labels = host.array.labels[: len(input.shape)]
            self._labelled = self._labelled or attrs.evolve(host.array, labels=labels)
        return input

    def _is_image_with_channels(self, source: Described) -> bool:
        """Whether the work would otherwise take another work's channels for an image's columns."""
        work, array = self._work, source.source
        if not (isinstance(array, Array) and work._cuts_an_image) or source.facts.get("vectors"):
            return False
        is_reshaped = any(work._option(name) is not None for name in ("components", "shape"))
        return not is_reshaped and len(array._view().shape) > 2 and array._ends_in_channels()

    def selection(self) -> SelectedInput:
        """The source, with its side inputs, `skip`, `where`, `transform` and keys."""
        work, inputs = self._work, iter(self._inputs)
        members: list[ZipMember] = [
            self._position() if each is position else next(inputs) for each in self._members
        ]
        by = work._option("by")
        keys = () if by is None else by.keys if isinstance(by, Keying) else (by,)
        values = by.values if isinstance(by, Keying) else keys
        key_reads = [
            []
            if isinstance(each, UserExpression)
            else self._side_inputs(side_input_name(key), each)
            for key, each in zip(keys, values, strict=True)
        ]
        is_function = isinstance(work._meaning("where"), UserExpression | None)
        side_inputs = []
        for name in ["mask", "weights"] if is_function else ["mask", "weights", "where"]:
            if (given := work._option(name)) is not None:
                side_inputs += self._side_inputs(name, given)
        absences, filled = self._absences([*side_inputs, *itertools.chain(*key_reads)])
        is_converted = work._CONVERTS and _has_type(self._described[0])
        choices = Choices(
            work._meaning("skip"),
            work._typed("where", self._captures) if is_function else None,
            work._typed("transform", self._captures),
            work._option("dtype") if is_converted else None,
        )
        check_is_read(members, bool(choices.where or choices.transform or [] in key_reads))
        input = self._selected(members, choices, (*side_inputs, *absences), filled)
        if not keys:
            return input
        return KeyOpener(work, self._captures, input, absences).labelled(keys, key_reads)

    def _selected(self, members: list[ZipMember], choices: Choices, *others: Any) -> SelectedInput:
        """Captured numbers that keep changing become uniforms, unless a constant is needed."""
        functions = {"where": choices.where, "transform": choices.transform}
        while True:
            changes: dict[str, Any] = {
                name: function.with_stand_ins(self._captures.words)
                for name, function in functions.items()
                if isinstance(function, PythonExpression)
            }
            try:
                return select(self._work.device, members, choices._replace(**changes), *others)
            except NeedsConstant as refusal:
                keep_constants(*refusal.args)

    def _absences(self, side_inputs: list[SideInput]) -> tuple[list[SideInput], Length | None]:
        """The tests that leave out masked elements, and elements past a count on the GPU.

        It also gives the number of rows that all counts reach, if there is a count.
        """
        work = self._work
        tests = [
            unmasked_test(each)
            for each in map(stored, self._inputs)
            if isinstance(each, HostInput) and each.array.is_masked
        ]
        if isinstance(count := work._option("count"), Array):
            view = count._as_meant()
            tests += [self._before(view), *self._unless_stale(view)]
        read = [*map(stored, self._inputs), *(each.inputs[0] for each in side_inputs)]
        bounds = {each.filled(): each for each in read if isinstance(each, ArrayInput)}
        tests += [below_length(work.device, self.shape, *bound) for bound in bounds if bound]
        rows = [length for each in bounds.values() if (length := each.filled_rows())]
        return tests, self._captures.shortest(rows) if rows else None

    def _fitted(self, what: str, input: Input) -> Input:
        """The input, broadcast to the source's shape."""
        first, shape = self.first, self.shape
        check_broadcasts(what, input.shape, shape, fits=input.samples == first.samples)
        if (input.is_ragged or first.is_ragged) and list(input.parts()) != list(first.parts()):
            raise ArgumentError(
                f"{what} must be a list of textures of the same sizes as the source's"
            )
        return input if input.shape == shape else input.broadcast_to(shape)

    def _position(self) -> tuple[PositionInput, ...]:
        shape = self.shape
        check_position(shape)
        if self.first.samples > 1:
            raise ArgumentError(
                "gr.position cannot tell a texel's samples apart; resolve the texture first"
            )
        starts = enumerate(self._work._origin or (0,) * len(shape))
        return tuple(
            attrs.evolve(PositionInput.along(shape, k), origin=start) for k, start in starts
        )

    def _side_inputs(self, name: str, given: Any) -> list[SideInput]:
        """The side input for a property. A masked array adds a test for its masked elements."""
        needs_test = name in ("weights", BINNED, SOUGHT)
        upload = functools.partial(asarray, device=self._work.device)
        if isinstance(given, HostCopy) and self._labelled:
            given = given.array
        if isinstance(given, HostCopy):
            found = [side_input(name, self._beside(name, given.uploaded(name, upload)))]
            if needs_test and given.array.is_masked:
                is_known = ~np.ma.getmaskarray(given.array.data)
                known = given.uploaded("mask", lambda _: upload(is_known))
                found.append(side_input("mask", self._beside(name, known)))
            return found
        input = self._beside(name, given)
        if needs_test and isinstance(input, HostInput) and input.array.is_masked:
            return [side_input(name, input), unmasked_test(input)]
        return [side_input(name, input)]

    def _beside(self, name: str, given: Any) -> Input:
        """Opens the source of a side input, so that its elements match those of the source."""
        source = self._work._resolved(given)
        kind, facts = _kind(source), source.facts
        if kind is TEXTURES:
            texture = textures_in(source.source)[0]
            fixed = {
                "source_component": "r",
                "aspect": None,
                "raw": name in ("by", SOUGHT) or facts.get("raw", False),
            }
            if name == BINNED:
                fixed["raw"] = self._setting("raw", source, False)
            # A side input with one mip level, or one layer, serves whichever the source reads.
            if texture.mip_level_count == 1:
                fixed["mip_level"] = 0
            if texture.size[2] == 1:
                fixed["layer"] = None
            if self._setting("region", source, None) is not None:
                fixed["region"] = self._region_within(self._open(source, **fixed, region=None))
            input = self._open(source, **fixed)
        elif kind is BUFFERS:
            whole = self._open(source, dtype=facts.get("dtype"), components=1, **_UNCUT)
            assert isinstance(whole, ArrayInput)
            input = self._cut_like_the_source(whole, isinstance(source.source, wgpu.GPUBuffer))
        else:
            input = self._open(source, name)
        return self._fitted(name, input)

    def _region_within(self, whole: Input) -> Region:
        """A side input's texture that is too short for the region is read whole along that axis.

        Such a texture has the region's size already, or broadcasts, so clipping would spoil it.
        """
        source = self._described[0]
        region: Region = self._setting("region", source, None)
        if _kind(source) is not TEXTURES or whole.is_ragged or whole.samples > 1:
            return region
        x, y, width, height = clipped(region, *self._open(source, **_UNCUT).shape[:-3:-1])
        rows, columns = whole.shape[-2:]
        x, width = (0, columns) if width and x + width > columns else (x, width)
        y, height = (0, rows) if height and y + height > rows else (y, height)
        return x, y, width, height

    def _cut_like_the_source(self, whole: ArrayInput, is_shapeless: bool) -> Input:
        """Cuts a side input to the part of the source that is read, unless it has that shape."""
        first, view, source = self.first, whole.view, self._described[0]
        if view.shape == self.shape or (broadcasts(view.shape, self.shape) and not is_shapeless):
            return whole
        is_texture = _kind(source) is TEXTURES
        uncut = self._open(source, **_UNCUT).shape
        all_layers = self._open(source, layer=None, **_UNCUT).shape if is_texture else uncut
        for shape in self.shape, uncut, all_layers:
            # A buffer is padded to whole words, so it may hold a few numbers too many.
            fits = 0 <= view.size - math.prod(shape) <= 3 // view.dtype.itemsize
            if is_shapeless and len(view.shape) == 1 and fits:
                view = view.take(((0, math.prod(shape)),)).reshaped(shape)
        if broadcasts(view.shape, self.shape):
            return ArrayInput.of(view, whole.device)
        if is_texture and (broadcasts(view.shape, uncut) or broadcasts(view.shape, all_layers)):
            x, y, width, height = clipped(self._setting("region", source, None), *uncut[:-3:-1])
            layer = None if broadcasts(view.shape, uncut) else self._setting("layer", source, None)
            slab = (
                layer
                if isinstance(layer, int)
                else (getattr(layer, "start", 0), getattr(layer, "stop", None))
            )
            cuts: list[Index] = [slab, (y, y + height), (x, x + width)]
            pairs = zip(cuts[-len(view.shape) :], view.shape, strict=True)
            view = view.take(tuple((0, 1) if n == 1 and c is not layer else c for c, n in pairs))
        elif view.shape == uncut:
            # An `Array`'s offset counts its rows, and a buffer's counts single numbers.
            row = source.source._view().shape[1:] if isinstance(source.source, Array) else ()
            skipped = self._setting("source_offset", source, 0) * math.prod(row)
            row_elements = max(math.prod(uncut[1:]), 1)
            start = skipped // (stored(first).numbers * row_elements)
            rows = math.prod(first.shape) // row_elements
            view = view.take(((start, start + rows),)).reshaped(first.shape)
        return ArrayInput.of(view, whole.device)

    def _before(self, view: View) -> SideInput:
        """Selects the elements before the count in `view`, which only the GPU knows."""
        shape, source = self.shape, self._described[0]
        if view.size != 1 or view.dtype.kind not in "iu":
            raise ArgumentError(
                f"count must hold one integer, not {view.dtype} with the shape {view.shape}"
            )
        numbers, size = stored(self.first).numbers, math.prod(shape)
        if size * numbers > MOST_POSITIONS:
            raise ArgumentError("a count on the GPU can apply to at most 2³¹ elements")
        check_usage(view.buffer, "STORAGE")
        if isinstance(source.source, Array) and len(own := source.source._view().shape) > 1:
            if shape[0] + self._setting("source_offset", source, 0) != own[0]:
                raise ArgumentError(
                    "a count on the GPU applies to an array's first axis, which shape and "
                    "components must then keep"
                )
            length = Length(shape[0], view).times(math.prod(shape[1:]))
        else:
            # An element is selected if the last of its components is.
            length = Length(size, view, skipped=numbers - 1, step=numbers)
        return below_length(self._work.device, shape, row_major_steps(shape), 0, length)

    def _unless_stale(self, count: View) -> list[SideInput]:
        """Selects nothing if the count is a stale element, past the end of what a `Select` kept."""
        if not (rows := counted_rows(count)):
            return []
        filled_rows, row_bytes = rows
        row, steps = count.offset // row_bytes, (0,) * len(self.shape)
        length = Length(row + 1, filled_rows)
        return [below_length(self._work.device, self.shape, steps, row, length)]


def _as_vectors(source: Described) -> Described:
    return Described(source.source, {**source.facts, "vectors": True})


def _texel_channels(source: Described, properties: dict[str, Any]) -> str:
    """The channels of a vector: all that the texture has, unless `source_component` names them."""
    component = properties["source_component"]
    if component in ("rgb", "rgba"):
        return str(component)
    if component != "r":
        raise ArgumentError(
            'for vectors, source_component can be only "rgb" or "rgba"; use transform instead'
        )
    format = textures_in(source.source)[0].format
    return str(source.facts.get("channels") or texel_format(format, properties["aspect"]).channels)


def _has_type(source: Described) -> bool:
    """False for a buffer that only `dtype` can describe."""
    is_raw = isinstance(source.source, wgpu.GPUBuffer) and kept_type(source.source)
    return _kind(source) is not BUFFERS or ("dtype" in source.facts and not is_raw)


def _is_typed_array(source: Described) -> bool:
    """False for an `Array` of structs too, whose numbers `dtype` may describe."""
    return isinstance(source.source, Array) and "dtype" in source.facts


def _channels(source: Described) -> int:
    """How many channels a texture has. It is 0 for vectors and for other kinds of source."""
    if _kind(source) is not TEXTURES or source.facts.get("vectors"):
        return 0
    format = textures_in(source.source)[0].format
    return len(source.facts.get("channels") or texel_format(format, None).channels)


def _kind(source: Described) -> SourceKind:
    kind = kind_of(source.source)
    assert kind is not None
    return kind
