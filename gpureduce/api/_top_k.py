"""The largest or the smallest elements."""

from __future__ import annotations

from gpureduce._checks import boolean, integer
from gpureduce.algorithms.select._top import top_k
from gpureduce.api._declaring import prop, with_properties
from gpureduce.api._properties import GroupedInBoxes, WithOut
from gpureduce.api._select import Choosing
from gpureduce.api._work import Work
from gpureduce.groups._kinds import Groups
from gpureduce.inputs._selection import SelectedInput
from gpureduce.results import Best
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording, Result


@with_properties
class TopK(WithOut, GroupedInBoxes, Choosing[Best]):
    """Finds the `k` largest elements, or the smallest. They are the first `k` of a `Sort`.

    It gives `Best`, which is `(values, indices)`. A NaN counts as the largest value. If fewer than
    `k` elements are selected, the result has fewer. With a grouping, each array has the axes of the
    groups and then `k`, and the index −1 fills a group that has fewer.

    On the GPU, `output` has records with the fields "values" and "indices". Values there have at
    least 32 bits, and indices are uint32.

    `Work` has the methods, and the full rules of the arguments that classes share.

    Args:
        source: A texture or a list of them, a buffer, an `Array`, a work, a host array or a zip.
        k: How many elements to find.
        largest: With False, finds the smallest elements.
        skip: Leaves out `"nan"` or `"nonfinite"` elements, or those equal to a number.
        where: Selects the elements for which a function, or an array of bools, is true.
        transform: A function that gives the value to use in place of each element.
        mask: A second source, which selects the elements where it is not zero.
        axis: The axes to search along. The others are kept.
        keepdims: Keeps the reduced axes, with the length 1.
        by: Groups the elements by labels, a function, `gr.bins`, `gr.among` or a tuple of these.
        groups: The number of groups of `by`, or their shape.
        segments: Cuts an axis into groups: at these offsets, or into this many equal runs.
        tile_size: Groups an image into tiles of `(x, y)` or `(x, y, z)` elements.
        regions: A group for each `(x, y, width, height)` or `(start, length)`. They may overlap.
        out: A texture, a format's name or an `Array` that also gets the result. It needs a
            grouping.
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
        >>> values, indices = gr.TopK(np.float32([3, 1, 4, 1, 5]), 2).reduce_sync()
        >>> print(values, indices)
        [5. 4.] [4 2]
    """

    k: int = prop(integer(1), kw_only=False)
    largest: bool = prop(boolean, default=True, kw_only=False)

    def _compute(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        return top_k(recording, input, groups if self._has_grouping else None, self.k, self.largest)

    def _kept_axes(self, input: SelectedInput, groups: Groups) -> tuple[bool, bool]:
        return Work._kept_axes(self, input, groups)[0], False
