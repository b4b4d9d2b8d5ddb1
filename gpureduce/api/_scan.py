"""Prefix scans."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpureduce import ops
from gpureduce._checks import boolean
from gpureduce._errors import ArgumentError
from gpureduce._typing import ScanR
from gpureduce.algorithms.scan._grouped import ScanOptions, prefix_scan
from gpureduce.algorithms.scan._initial import check_initial
from gpureduce.algorithms.scan._scan import WRAPPING_SUM
from gpureduce.api._declaring import prop, with_properties
from gpureduce.api._properties import (
    BufferLaunch,
    Grouped,
    ReadsBuffers,
    ReadsTextures,
    Weighted,
    WithOut,
)
from gpureduce.api._work import Work
from gpureduce.groups._kinds import Groups
from gpureduce.inputs._selection import SelectedInput
from gpureduce.ops._binop import BinOp, check_operator
from gpureduce.ops._elements import DTYPES, widened
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording, Result


@with_properties
class PrefixScan(
    BufferLaunch, ReadsBuffers, ReadsTextures, WithOut, Grouped, Weighted, Work[ScanR]
):
    """Gives running results: for each element, the reduction of it and of all elements before it.

    With no grouping the scan is flat, as `np.cumsum` is. With a grouping it starts again in each
    group, and the result has the source's shape. Channels are scanned apart, and stay on the last
    axis. An element that is left out adds nothing, but still has an output. An element in no group
    gets the result for no elements.

    Integers and bools add up in 64 bits. Float sums, `min` and `max` keep the elements' type, and
    other operators give what they give in a reduction. Each output of a float sum is within
    1e-6 × Σ|x| of the float64 sum. If no element is negative, the outputs never fall.

    `Work` has the methods, and the full rules of the arguments that classes share.

    Args:
        source: A texture or a list of them, a buffer, an `Array`, a work, a host array or a zip.
        op: The operator. Elements are combined in source order.
        exclusive: Leaves each element out of its own output. The first output is then `initial`, or
            else the result for no elements, which is NaN for a float maximum.
        initial: One more element before the first, with the index −1. For an operator of your own
            it may also be an accumulator. It does not pass through `skip`, `where` or `transform`.
            A sum in 64 bits may start from any integer of that type. With components, give one for
            all or one for each.
        skip: Leaves out `"nan"` or `"nonfinite"` elements, or those equal to a number.
        where: Selects the elements for which a function, or an array of bools, is true.
        transform: A function that gives the value to use in place of each element.
        mask: A second source, which selects the elements where it is not zero.
        weights: A second source, with a weight for each element.
        axis: The axis to scan along. A tuple scans along each in turn, as a summed-area table
            needs.
        by: Groups the elements by labels, a function, `gr.bins`, `gr.among` or a tuple of these.
        groups: The number of groups of `by`, or their shape.
        segments: Cuts an axis into groups: at these offsets, or into this many equal runs.
        out: A texture, a format's name or an `Array` that also gets the result.
        source_component: What to read of a texel, such as `"g"`, `"rgb"` or `"luminance"`.
        region: The `(x, y, width, height)` to read of a texture.
        mip_level: The mip level to read of a texture.
        layer: The layer to read of a texture, or a slice of layers.
        aspect: `"depth"` or `"stencil"`, for a texture that has both.
        raw: Reads a normalised texture as the integers that it stores.
        dtype: The type of the result, in which an integer sum wraps. For a raw buffer it is also
            the type of the buffer's numbers, so scan `gr.Array(buffer, dtype)` to widen the sum.
        source_offset: How many numbers to pass over at the start of a buffer.
        count: How many numbers to read of a buffer. An `Array` or a work may hold the count.
        components: How many interleaved numbers of a buffer make one element.
        block_length: How many elements each thread reads, to override the launch shape.
        force_workgroup_length: How many threads a workgroup has, likewise.
        force_max_workgroups: The most workgroups in one dispatch.
        device: The device to run on. The default is the source's, or else `gr.default_device()`.
        pipeline_cache: Where to keep compiled pipelines. The default is the device's shared cache.
        label: A name for error messages and GPU debuggers.

    Examples:
        >>> lengths = np.uint32([3, 1, 4])
        >>> print(gr.PrefixScan(lengths).reduce_sync())
        [3 4 8]
        >>> print(gr.PrefixScan(lengths, exclusive=True).reduce_sync())
        [0 3 4]
    """

    _CONVERTS = _IS_PER_ELEMENT = True

    op: BinOp[ScanR] = prop(check_operator, default=ops.sum, kw_only=False)
    exclusive: bool = prop(boolean, default=False)
    initial: ArrayLike | Sequence[Any] | None = prop(check_initial, default=None)

    def _compute(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        op, signature = self._operator(input, captures), input.signature
        is_float, has_dtype = widened(signature.element).kind == "f", self._is_set("dtype")
        if op == ops.sum and has_dtype and self.dtype == np.bool_:
            raise ArgumentError(
                "a sum cannot be a bool; give an integer dtype, or scan with ops.any"
            )
        if op == ops.sum and not is_float and has_dtype:
            op = WRAPPING_SUM
        elif op == ops.sum and signature.element.kind == "b":
            input = input.choosing(dtype=DTYPES["i32"])  # Bools add up as int64, as in NumPy.
        # A transform gives at least 32 bits, unless its values are then converted.
        is_own = signature.is_stored or input.choices.dtype == signature.element
        is_narrow = is_own and signature.element.itemsize < 4 and signature.element.kind != "b"
        narrows = is_narrow and (is_float or has_dtype or op._definition.traits.picks_element)
        kind = widened(input.signature.element).kind
        is_widening = op == ops.sum and not is_float and signature.element.itemsize < 8
        options = ScanOptions(
            self._meaning("axis"),
            self.exclusive,
            self._meaning("initial"),
            np.dtype(f"{kind}8") if is_widening else None,
            signature.element if narrows else None,
            self._request,
        )
        return prefix_scan(recording, input, op, groups, options)

    def _kept_axes(self, input: SelectedInput, groups: Groups) -> tuple[bool, bool]:
        return bool(input.shape), bool(input.shape) and self._has_grouping
