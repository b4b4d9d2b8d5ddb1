"""Sorting, and the distinct values that follow from it."""

from __future__ import annotations

from gpureduce._checks import boolean
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce.algorithms.sort._sort import sort
from gpureduce.algorithms.sort._unique import unique
from gpureduce.api._declaring import prop, with_properties
from gpureduce.api._properties import WithOut
from gpureduce.api._select import Choosing, Listing
from gpureduce.groups._kinds import Along, Groups
from gpureduce.inputs._selection import SelectedInput
from gpureduce.results import Distinct
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording, Result


def _descending(value: object, name: str) -> bool:
    """`numpy.sort` takes its axis in this place, so 0 and 1 must not pass for bools."""
    if type(value) is int:
        raise ArgumentTypeError(
            f"descending must be True or False, not {value}; for an axis, write axis={value}"
        )
    return boolean(value, name)


@with_properties
class Sort(WithOut, Listing):
    """Sorts the selected elements. It gives what `Select` would give, in the order of the values.

    Equal values keep their source order in both directions. −0 equals 0, and a NaN is the greatest
    value. Each element must be one number, and all must fit one storage binding. With `by` or
    `segments` the groups follow each other, and `offsets` says where each starts.

    `Work` has the methods, and the full rules of the arguments that classes share.

    Args:
        source: A texture or a list of them, a buffer, an `Array`, a work, a host array or a zip.
        descending: Puts the greatest value first.
        indices: Gives the elements' indices instead: int64 on the host, and uint32 on the GPU.
            `result` then serves as an index buffer.
        count_out: An `Array` of one uint32 that gets the number of elements, as an indirect draw
            needs. Its buffer needs the usage `STORAGE`.
        skip: Leaves out `"nan"` or `"nonfinite"` elements, or those equal to a number.
        where: Selects the elements for which a function, or an array of bools, is true.
        transform: A function that gives the value to use in place of each element.
        mask: A second source, which selects the elements where it is not zero.
        axis: Sorts each line along this axis, as `np.sort` does, and keeps the source's shape. An
            element that is left out comes last in its line, as the index −1 or as what `ops.min`
            gives for no elements.
        by: Groups the elements by labels, a function, `gr.bins`, `gr.among` or a tuple of these.
        groups: The number of groups of `by`, or their shape.
        segments: Cuts an axis into groups: at these offsets, or into this many equal runs.
        out: A texture, a format's name or an `Array` that also gets the result. It needs `axis`.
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
        >>> print(gr.Sort(np.float32([3, 1, 4, 1, 5]), indices=True).reduce_sync())
        [1 3 0 2 4]
    """

    _IS_PER_ELEMENT = True

    descending: bool = prop(_descending, default=False, kw_only=False)

    def _list(self, recording: Recording, input: SelectedInput, groups: Groups) -> Result:
        if isinstance(groups, Along) and isinstance(self.axis, tuple):
            raise ArgumentError(
                f"a sort runs along one axis, so axis must be one number, not {self.axis}"
            )
        return sort(
            recording, input, groups if self._has_grouping else None, self.descending, self.indices
        )

    def _kept_axes(self, input: SelectedInput, groups: Groups) -> tuple[bool, bool]:
        is_in_place = isinstance(groups, Along) and self._has_grouping
        return is_in_place, is_in_place


@with_properties
class Unique(Choosing[Distinct]):
    """Finds the distinct values and how often each occurs, as `np.unique` does.

    It gives `Distinct`, which is `(values, counts)`, with the values in rising order. All NaNs
    count as one value. On the GPU, `output` has records with the fields "values" and "counts", and
    a work that reads it sees only the records that were found.

    `Work` has the methods, and the full rules of the arguments that classes share.

    Args:
        source: A texture or a list of them, a buffer, an `Array`, a work, a host array or a zip.
        skip: Leaves out `"nan"` or `"nonfinite"` elements, or those equal to a number.
        where: Selects the elements for which a function, or an array of bools, is true.
        transform: A function that gives the value to use in place of each element.
        mask: A second source, which selects the elements where it is not zero.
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
        >>> values, counts = gr.Unique(np.float32([3, 1, 4, 1])).reduce_sync()
        >>> print(values, counts)
        [1. 3. 4.] [2 1 1]
    """

    def _compute(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        return unique(recording, input)
