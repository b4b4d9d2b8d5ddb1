"""Exact quantiles."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpureduce._checks import one_of
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._reactive import Interpreted
from gpureduce.algorithms.quantiles._quantiles import quantiles
from gpureduce.algorithms.quantiles._ranks import METHODS, Fractions
from gpureduce.api._bins import real_numbers
from gpureduce.api._declaring import prop, with_properties
from gpureduce.api._draggable import Draggable
from gpureduce.api._properties import GroupedInWindows, ReadsBuffers, Weighted, WithOut
from gpureduce.api._types import Method
from gpureduce.groups._kinds import Groups
from gpureduce.inputs._selection import SelectedInput
from gpureduce.results import Numbers
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._length import Length
from gpureduce.runtime._recording import Recording, Result

MAX_QUANTILES = 4096


def check_fractions(value: Any, name: str = "q") -> Interpreted:
    q = real_numbers(value, name)
    if q is None:
        raise ArgumentTypeError(f"q must be a number from 0 to 1, or several, not {value!r}")
    if not 1 <= q.size <= MAX_QUANTILES:
        raise ArgumentError(f"q must have from 1 to {MAX_QUANTILES:,} numbers, not {q.size:,}")
    if (outside := q[~((q >= 0) & (q <= 1))]).size:
        raise ArgumentError(f"q must be from 0 to 1, not {outside[0]}; divide a percentile by 100")
    distinct, places = np.unique(np.abs(q.astype(np.float64)).ravel(), return_inverse=True)
    meaning = Fractions(q.shape, (*distinct.tolist(),), (*places.tolist(),))
    return Interpreted(value, meaning)


@with_properties
class Quantiles(ReadsBuffers, WithOut, GroupedInWindows, Weighted, Draggable[Numbers]):
    """Finds exact quantiles, such as the median, as `np.quantile` does.

    It gives an array with the shape of `q`, then the axes of the groups, then the channels. A
    method that picks an element gives the elements' type, at least 32 bits wide. A method that
    interpolates gives float32, or float64 for 64-bit elements. Between integers, the host gets
    float64.

    A NaN makes every quantile NaN, so give `skip="nan"` to match `np.nanquantile`. If nothing is
    selected, a weight is negative or all weights are 0, the result is NaN, or 0 for an integer.

    `Work` has the methods, and the full rules of the arguments that classes share.

    Args:
        source: A texture or a list of them, a buffer, an `Array`, a work, a host array or a zip.
        q: A number from 0 to 1, or up to 4,096 of them in any order. The source is read at most
            once for each byte of an element, however many there are. Up to two are fastest.
        method: Any of the 13 methods of `np.quantile`.
        skip: Leaves out `"nan"` or `"nonfinite"` elements, or those equal to a number.
        where: Selects the elements for which a function, or an array of bools, is true.
        transform: A function that gives the value to use in place of each element.
        mask: A second source, which selects the elements where it is not zero.
        weights: A second source, with a weight for each element. It needs `method="inverted_cdf"`.
        axis: The axes to reduce, as in NumPy.
        keepdims: Keeps the reduced axes, with the length 1.
        by: Groups the elements by labels, a function, `gr.bins`, `gr.among` or a tuple of these.
        groups: The number of groups of `by`, or their shape.
        segments: Cuts an axis into groups: at these offsets, or into this many equal runs.
        tile_size: Groups an image into tiles of `(x, y)` or `(x, y, z)` elements.
        regions: A group for each `(x, y, width, height)` or `(start, length)`. They may overlap.
        window: A result for each element, from a window of up to 4,096 elements around it. Up to 49
            elements without weights are much faster than more.
        trailing: Makes each window end at its element.
        out: A texture, a format's name or an `Array` that also gets the result.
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
        >>> print(gr.Quantiles(np.float32([3, 1, 4, 1, 5]), [0.5, 1]).reduce_sync())
        [3. 5.]
    """

    q: float | ArrayLike = prop(check_fractions, kw_only=False)
    method: Method = prop(one_of(*METHODS), default="linear")

    def _compute(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        return quantiles(recording, input, groups, self._meaning("q"), METHODS[self.method])

    def _with_rows(self, recording: Recording, result: Result, rows: Length) -> Result:
        """The axes of `q` come before the groups', and a count is only for a first axis."""
        if self._meaning("q").shape:
            return result.padded("make a Quantiles for each q, and give it q as one number")
        return super()._with_rows(recording, result, rows)
