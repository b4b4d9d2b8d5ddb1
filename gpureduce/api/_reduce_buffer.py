"""The reducer of buffers."""

from __future__ import annotations

from collections.abc import Sequence

from gpureduce._axes import array_shape
from gpureduce._typing import R
from gpureduce.api._declaring import prop, with_properties
from gpureduce.api._properties import BufferLaunch, GroupedInWindows, ReadsBuffers
from gpureduce.api._reducer import Reducer
from gpureduce.api._sourced import check_source
from gpureduce.api._types import BufferSource
from gpureduce.inputs._kinds import BUFFERS


@with_properties
class ReduceBuffer(BufferLaunch, ReadsBuffers, GroupedInWindows, Reducer[R]):
    """Reduces a buffer, an `Array` or another work's output with an operator.

    It gives the operator's result. With a grouping or several components, each number in that
    result is an array, with the axes of the groups and then the components.

    `Work` has the methods, and the full rules of the arguments that classes share.

    Args:
        source: A buffer, an `Array`, a work, or a zip that starts with one of these.
        op: The operator: one of `ops`, or a `BinOp` of your own.
        shape: Reads the elements as a row-major array of this shape. One length may be −1.
        skip: Leaves out `"nan"` or `"nonfinite"` elements, or those equal to a number.
        where: Selects the elements for which a function, or an array of bools, is true.
        transform: A function that gives the value to use in place of each element.
        mask: A second source, which selects the elements where it is not zero.
        weights: A second source, with a weight for each element.
        axis: The axes to reduce, as in NumPy.
        keepdims: Keeps the reduced axes, with the length 1.
        by: Groups the elements by labels, a function, `gr.bins`, `gr.among` or a tuple of these.
        groups: The number of groups of `by`, or their shape.
        segments: Cuts an axis into groups: at these offsets, or into this many equal runs.
        tile_size: Groups an image into tiles of `(x, y)` or `(x, y, z)` elements.
        regions: A group for each `(x, y, width, height)` or `(start, length)`. They may overlap.
        window: A result for each element, from a window of this size around it.
        trailing: Makes each window end at its element.
        out: A texture, a format's name or an `Array` that also gets the result.
        dtype: The type of the numbers in a buffer.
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
        >>> values = gr.asarray(np.float32([3, 1, 4, 1, 5, 9]))
        >>> print(gr.ReduceBuffer(values, ops.sum).reduce_sync())
        23.0
        >>> print(gr.ReduceBuffer(values, ops.max, shape=(2, 3), axis=1).reduce_sync())
        [4. 9.]
    """

    _TAKES = (BUFFERS,)

    source: BufferSource = prop(check_source, kw_only=False, takes_work=True)
    shape: int | Sequence[int] | None = prop(array_shape, default=None)
