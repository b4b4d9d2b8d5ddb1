"""The selected elements themselves."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce._checks import boolean
from gpureduce._errors import ArgumentError, ArgumentTypeError, ReduceError
from gpureduce._reactive import reactive
from gpureduce.algorithms.select._grouped import select_in_groups
from gpureduce.algorithms.select._select import compact
from gpureduce.api._properties import BufferProperties, TextureProperties, prop
from gpureduce.api._work import Work
from gpureduce.gpu._guards import check_usage
from gpureduce.groups._kinds import Groups
from gpureduce.inputs._selection import SelectedInput
from gpureduce.runtime._array import Array
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording, Result
from gpureduce.runtime._view import View

_EXAMPLE = "as in gr.Array(draw_arguments, np.uint32)[1:2]"


def _count_out(value: Any, name: str) -> Array:
    if not isinstance(value, Array) or value._work:
        raise ArgumentTypeError(
            f"{name} must be a gr.Array over a buffer of yours, {_EXAMPLE}, not {value!r}"
        )
    view = value._view()
    if view.size != 1 or view.dtype != np.uint32 or view.offset % 4:
        raise ArgumentError(f"{name} must be one aligned uint32, {_EXAMPLE}, not {value!r}")
    check_usage(view.buffer, "STORAGE")
    return value


@reactive
class Choosing(TextureProperties, BufferProperties, Work):
    """For the classes that give elements of the source, and combine none."""

    def _input(self, captures: Captures) -> SelectedInput:
        input = super()._input(captures)
        if input.has("weight"):
            name = type(self).__name__
            raise ArgumentError(
                f"weights would weigh nothing in {name}; zip them, and use transform"
            )
        return input.choosing(skips_rows=True) if input.choices.skip else input

    def _compute_all(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        """Only a `Select` of values has channels in its result."""
        if isinstance(self, Select) and not self.indices:
            return super()._compute_all(recording, input, groups, captures)
        return self._compute(recording, input, groups, captures)

    def _kept_axes(self, input: SelectedInput, groups: Groups) -> tuple[bool, bool]:
        return False, False

    def _numbers(self, result: Result) -> View:
        """Indices are read as signed, so that −1 stays −1 in every `out` that can hold it."""
        view, out = result.view, self._out()
        format = out.format if isinstance(out, wgpu.GPUTexture) else str(out)
        if out.dtype.kind == "u" if isinstance(out, View) else format.endswith("uint"):
            return view
        if view.dtype.names:
            signed = np.dtype([("values", view.dtype["values"]), ("indices", "i4")], align=True)
            return attrs.evolve(view, dtype=signed)
        is_index = isinstance(self, Listing) and self.indices
        return attrs.evolve(view, dtype=np.dtype("i4")) if is_index else view


@reactive
class Listing(Choosing):
    """For `Select` and `Sort`, which list the selected elements or their indices."""

    indices: bool = prop(boolean, False)
    count_out: Array | None = prop(_count_out)

    def _list(self, recording: Recording, input: SelectedInput, groups: Groups) -> Result:
        raise NotImplementedError

    def _compute(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        if self.keepdims:
            raise ArgumentError(f"keepdims has no meaning for {type(self).__name__}; leave it out")
        result = self._list(recording, input, groups)
        if self.count_out is not None:
            if not result.layout.is_counted:
                raise ArgumentError(
                    "a sort along an axis keeps the source's shape, so it has no count_out"
                )
            recording.fill(self.count_out._view(), result.length)
        return result

    @property
    def offsets(self) -> Array:
        """Where each group starts in the result, and where the last one ends.

        It serves as `segments`.
        """
        layout = self._settled(lambda: self._layout)
        if not (layout.is_counted and self._has_grouping):
            raise ReduceError(
                f"{self!r} has no groups that follow each other, and so no offsets; set by or "
                "segments"
            )
        return self.output._then("following_words", None)


@reactive
class Select(Listing):
    """The elements that `where`, `mask` and `skip` select, in source order, after `transform`.

    With `indices`, their flat indices instead. An element of several channels is selected if all of
    them are, and gives a row. With a grouping, the groups follow each other, and `offsets` says
    where.

    `result` has room for every element of the source, and all that reads it sees only the selected
    ones. Numbers there have at least 32 bits, and indices are uint32. `count_out` is an `Array` of
    one uint32 that gets their number, such as the instance count of an indirect draw.
    """

    _OFFERS = ("axis", "by", "segments")

    def _list(self, recording: Recording, input: SelectedInput, groups: Groups) -> Result:
        if self._has_grouping:
            return select_in_groups(recording, input, groups, self.indices)
        return compact(recording, input, "indices" if self.indices else "values")
