"""Histograms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

import attrs
from numpy.typing import ArrayLike

from gpureduce._checks import boolean
from gpureduce._reactive import Interpreted
from gpureduce._typing import R
from gpureduce.algorithms.histogram._histogram import histogram
from gpureduce.algorithms.histogram._records import ParamRange
from gpureduce.api._bins import check_bins, check_range, opened_range
from gpureduce.api._declaring import prop, with_properties
from gpureduce.api._draggable import Draggable
from gpureduce.api._properties import GroupedInBoxes, ReadsBuffers, Weighted, WithOut
from gpureduce.api._types import Range, SharedKeywords, Source
from gpureduce.groups._kinds import Groups
from gpureduce.inputs._selection import SelectedInput
from gpureduce.results import Counts, CountsAndSums
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._node import Node
from gpureduce.runtime._recording import Recording, Result
from gpureduce.runtime._view import View


def _range(value: Any, name: str) -> Any:
    checked = check_range(value)
    return Interpreted(value, checked) if isinstance(checked, ParamRange) else checked


@with_properties
class Histogram(ReadsBuffers, WithOut, GroupedInBoxes, Weighted, Draggable[R]):
    """Counts the elements in bins, as `np.histogram` does.

    It gives `Counts`, which is `(counts, edges)`, or with `sums=True` a `CountsAndSums`. Each array
    has the axes of the groups, then the channels, then the bins. The last bin includes its right
    edge. NaN and values out of range are not counted. Edges are float32 for floats of up to 32
    bits, and otherwise float64. Edges or a float64 range that you give are never rounded.

    `result` has a record for each group and channel. In WGSL its `counts` is an `array<u32, bins>`,
    and its `edges` an `array<f32, bins + 1>`. Numbers of 64 bits, such as `sums` and weighted
    counts, are each a `vec2u`.

    `Work` has the methods, and the full rules of the arguments that classes share.

    Args:
        source: A texture or a list of them, a buffer, an `Array`, a work, a host array or a zip.
        bins: A number of equal bins from 1 to 65,536, or their rising edges. The outer edges may be
            infinite. With edges, give no `range`.
        range: `(low, high)` as numbers or `Param`s, or one `Param` of two numbers. It may also be a
            work with `ops.minmax` or `ops.stats`, which has one range for all, for each channel or
            for each result. With None, each group and channel gets the range of its finite values,
            which costs another read. Equal ends move 0.5 apart each way, as in NumPy. If nothing is
            selected, or a work's range is not finite, the range is 0 to 1.
        sums: Also gives the sum of each bin's elements. Floats are added exactly, and rounded once
            to float64.
        skip: Leaves out `"nan"` or `"nonfinite"` elements, or those equal to a number.
        where: Selects the elements for which a function, or an array of bools, is true.
        transform: A function that gives the value to use in place of each element.
        mask: A second source, which selects the elements where it is not zero.
        weights: A second source. The counts are then sums of weights, and `sums` adds weight ×
            value.
        axis: The axes to count over. The others are kept.
        keepdims: Keeps the reduced axes, with the length 1.
        by: Groups the elements by labels, a function, `gr.bins`, `gr.among` or a tuple of these.
        groups: The number of groups of `by`, or their shape.
        segments: Cuts an axis into groups: at these offsets, or into this many equal runs.
        tile_size: Groups an image into tiles of `(x, y)` or `(x, y, z)` elements.
        regions: A group for each `(x, y, width, height)` or `(start, length)`. They may overlap.
        out: A texture, a format's name or an `Array` that gets the counts, a column for each bin.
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
        >>> counts, edges = gr.Histogram(np.float32([0, 1, 1, 4]), 2).reduce_sync()
        >>> print(counts, edges)
        [3 1] [0. 2. 4.]
    """

    bins: int | ArrayLike = prop(check_bins, default=256, kw_only=False)
    range: Range | None = prop(_range, default=None, kw_only=False)
    sums: bool = prop(boolean, default=False)

    if TYPE_CHECKING:
        # The type of the result depends on `sums`.
        @overload
        def __init__(
            self: Histogram[Counts],
            source: Source,
            bins: int | ArrayLike = 256,
            range: Range | None = None,
            *,
            sums: Literal[False] = False,
            axis: int | Sequence[int] | None = None,
            **keywords: Unpack[SharedKeywords],
        ) -> None: ...
        @overload
        def __init__(
            self: Histogram[CountsAndSums],
            source: Source,
            bins: int | ArrayLike = 256,
            range: Range | None = None,
            *,
            sums: Literal[True],
            axis: int | Sequence[int] | None = None,
            **keywords: Unpack[SharedKeywords],
        ) -> None: ...
        @overload
        def __init__(
            self: Histogram[Counts | CountsAndSums],
            source: Source,
            bins: int | ArrayLike = 256,
            range: Range | None = None,
            *,
            sums: bool,
            axis: int | Sequence[int] | None = None,
            **keywords: Unpack[SharedKeywords],
        ) -> None: ...
        def __init__(self, *args: Any, **keywords: Any) -> None: ...

    def _reruns(self) -> list[Node]:
        return [self.range] if isinstance(self.range, Node) else []

    def _compute(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        ends = opened_range(self._meaning("range"))
        return histogram(recording, input, groups, self._meaning("bins"), ends, self.sums)

    def _kept_axes(self, input: SelectedInput, groups: Groups) -> tuple[bool, bool]:
        return super()._kept_axes(input, groups)[0], False

    def _numbers(self, result: Result) -> View:
        return result.view.field("counts")

    def _texels(self, result: Result) -> tuple[View, int]:
        """The counts. Their bins are the texture's columns, so channels must come after those."""
        counts = self._numbers(result)
        rank = len(counts.shape) - result.layout.has_channels
        order = [*range(rank - 1), -1, -2][: len(counts.shape)]
        shape, strides = (tuple(each[k] for k in order) for each in (counts.shape, counts.strides))
        return attrs.evolve(counts, shape=shape, strides=strides), rank
