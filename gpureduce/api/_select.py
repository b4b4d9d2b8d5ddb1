"""The selected elements themselves."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np
import wgpu

from gpureduce._checks import boolean
from gpureduce._errors import ArgumentError, ArgumentTypeError, ReduceError
from gpureduce._typing import R
from gpureduce.algorithms.select._grouped import select_in_groups
from gpureduce.algorithms.select._select import compact
from gpureduce.api._declaring import prop, with_properties
from gpureduce.api._properties import Grouped, ReadsBuffers, ReadsTextures
from gpureduce.api._work import Work
from gpureduce.gpu._guards import check_usage
from gpureduce.groups._kinds import Groups, InSegments, Keys
from gpureduce.inputs._selection import SelectedInput
from gpureduce.results import Numbers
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


@with_properties
class Choosing(ReadsBuffers, ReadsTextures, Work[R]):
    """The base of the classes that give elements of the source, and combine none."""

    def _input(self, captures: Captures) -> SelectedInput:
        input = super()._input(captures)
        return input.choosing(skips_rows=True) if input.choices.skip else input

    def _compute_all(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        """Values keep their type for the next work. Only a `Select` of values has channels."""
        if isinstance(self, Listing) and self.indices:
            return self._compute(recording, input, groups, captures)
        compute = super()._compute_all if isinstance(self, Select) else self._compute
        result, element = compute(recording, input, groups, captures), input.signature.element
        narrow = ((0, element),) if element.itemsize < 4 else ()
        return attrs.evolve(result, layout=attrs.evolve(result.layout, narrow=narrow))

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


@with_properties
class Listing(Grouped, Choosing[Numbers]):
    """The base of `Select` and `Sort`, which list the selected elements or their indices."""

    indices: bool = prop(boolean, default=False)
    count_out: Array | None = prop(_count_out, default=None)

    def _list(self, recording: Recording, input: SelectedInput, groups: Groups) -> Result:
        raise NotImplementedError

    def _compute(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        result = self._list(recording, input, groups)
        if not (input.is_filtered or isinstance(groups, Keys | InSegments)):
            result = attrs.evolve(result, layout=attrs.evolve(result.layout, is_full=True))
        if isinstance(groups, InSegments) and groups.filled and groups.segments and not groups.axis:
            filled = groups.filled.times(groups.count // groups.segments)
            result = attrs.evolve(result, layout=attrs.evolve(result.layout, filled_groups=filled))
        if self.count_out is not None:
            if not result.layout.is_counted:
                raise ArgumentError(
                    "a sort along an axis keeps the source's shape, so it has no count_out"
                )
            recording.fill(self.count_out._view(), result.length)
        return result

    @property
    def offsets(self) -> Array:
        """Where each group starts in the result, and where the last group ends.

        These n + 1 offsets stay on the GPU, and serve as the `segments` of another work. If this
        work's own `segments` are a `Select`, n is all its room and the last offset repeats. A work
        that takes all the offsets as `segments` gives only the groups that exist.
        """
        layout = self._settled(lambda: self._layout)
        if not (layout.is_counted and self._has_grouping):
            raise ReduceError(
                f"{self!r} has no groups that follow each other, and so no offsets; set by or "
                "segments"
            )
        return self.output._offsets()


@with_properties
class Select(Listing):
    """Lists the elements that `where`, `mask` and `skip` select, as NumPy's boolean indexing does.

    It gives an array of them in source order, after `transform`. An element of several channels is
    selected if all its channels are, and gives a row. With a grouping, the groups follow each
    other, and `offsets` says where each starts.

    Only the GPU knows the count. So `result` has room for every element of the source, in numbers
    of at least 32 bits, and its last word is the count. `result_shape` and `output.shape` describe
    all the room. Other works and readbacks see only the elements before the count. Your own shader
    must stop at the count, because the rest of `result` is stale.

    `Work` has the methods, and the full rules of the arguments that classes share.

    Args:
        source: A texture or a list of them, a buffer, an `Array`, a work, a host array or a zip.
        indices: Gives the elements' indices instead: int64 on the host, and uint32 on the GPU.
        count_out: An `Array` of one uint32 that gets the number of elements, as an indirect draw
            needs. Its buffer needs the usage `STORAGE`.
        skip: Leaves out `"nan"` or `"nonfinite"` elements, or those equal to a number.
        where: Selects the elements for which a function, or an array of bools, is true.
        transform: A function that gives the value to use in place of each element.
        mask: A second source, which selects the elements where it is not zero.
        axis: Makes a group of each line along these axes. Indices then count along them.
        by: Groups the elements by labels, a function, `gr.bins`, `gr.among` or a tuple of these.
        groups: The number of groups of `by`, or their shape.
        segments: Cuts an axis into groups: at these offsets, or into this many equal runs.
        source_component: What to read of a texel, such as `"g"`, `"rgb"` or `"luminance"`.
        region: The `(x, y, width, height)` to read of a texture.
        mip_level: The mip level to read of a texture.
        layer: The layer to read of a texture, or a slice of layers.
        aspect: `"depth"` or `"stencil"`, for a texture that has both.
        raw: Reads a normalised texture as the integers that it stores.
        dtype: The type of the numbers in a buffer.
        source_offset: How many numbers to pass over at the start of a buffer.
        count: How many numbers to read of a buffer. An `Array` or a work may hold the count.
        components: How many interleaved numbers of a buffer make one element.
        device: The device to run on. The default is the source's, or else `gr.default_device()`.
        pipeline_cache: Where to keep compiled pipelines. The default is the device's shared cache.
        label: A name for error messages and GPU debuggers.

    Examples:
        >>> print(gr.Select(np.float32([3, 1, 4, 1, 5]), where=lambda x: x > 2).reduce_sync())
        [3. 4. 5.]
    """

    def _list(self, recording: Recording, input: SelectedInput, groups: Groups) -> Result:
        if self._has_grouping:
            return select_in_groups(recording, input, groups, self.indices)
        return compact(recording, input, "indices" if self.indices else "values")
