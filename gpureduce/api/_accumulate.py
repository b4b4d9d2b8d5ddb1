"""Running results over frames."""

from __future__ import annotations

import numpy as np

from gpureduce import ops
from gpureduce._checks import integer
from gpureduce._reactive import Cell
from gpureduce._typing import R
from gpureduce.algorithms._columns import materialised
from gpureduce.algorithms.reduce._accumulate import accumulate
from gpureduce.api._declaring import prop, with_properties
from gpureduce.api._properties import ReadsBuffers, ReadsTextures, Weighted, WithOut
from gpureduce.api._work import Work
from gpureduce.groups._kinds import Groups
from gpureduce.groups._lowering import Grouping, lower
from gpureduce.inputs._selection import SelectedInput
from gpureduce.ops._binop import BinOp, check_operator
from gpureduce.outputs._kept import Kept
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._length import Length
from gpureduce.runtime._proxies import Scratch
from gpureduce.runtime._recording import Recording, Result
from gpureduce.runtime._view import View

_LONGEST_WINDOW = 1 << 28


@with_properties
class Accumulate(ReadsBuffers, ReadsTextures, WithOut, Weighted, Work[R]):
    """Reduces each element over time. Each run folds in the source as it is then.

    Each number in the operator's result is an array of the source's shape. An operator's index is
    the number of the run, from 0. It goes on when you set a new source or new weights. It starts
    again after `reset()`, and with another shape, type of value, operator or `window`.

    A work that reads an `Accumulate` runs it too, but at most once in each command encoder. A run
    may write only the results that changed, so do not write to its `output`.

    `Work` has the methods, and the full rules of the arguments that classes share.

    Args:
        source: A texture or a list of them, a buffer, an `Array`, a work, a host array or a zip.
        op: The operator: one of `ops`, or a `BinOp` of your own.
        window: Reduces only the last n runs. The average time of a run does not grow with n, but
            each element keeps a little more than n accumulators. These may take 16 GiB on a
            discrete GPU under Vulkan or OpenGL, 2 GiB on a CPU driver, and 4 GiB elsewhere.
        skip: Leaves out `"nan"` or `"nonfinite"` elements, or those equal to a number.
        where: Selects the elements for which a function, or an array of bools, is true.
        transform: A function that gives the value to use in place of each element.
        mask: A second source, which selects the elements where it is not zero.
        weights: A second source, with a weight for each element.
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
        >>> frame = gr.asarray(np.float32([3, 1, 4]))
        >>> peak = gr.Accumulate(frame, ops.max)
        >>> peak.run()
        >>> frame.write([2, 7, 1])
        >>> print(peak.reduce_sync())
        [3. 7. 4.]
    """

    _IS_PER_ELEMENT = True

    op: BinOp[R] = prop(check_operator, kw_only=False)
    window: int | None = prop(integer(1, _LONGEST_WINDOW), default=None)

    def __attrs_pre_init__(self) -> None:
        super().__attrs_pre_init__()
        self._start = Cell(0, "reset")

    def reset(self) -> None:
        """Forgets the runs so far. The next run is number 0 again."""
        self._check_not_destroyed()
        self._start.set(self._start.peek() + 1)

    def _accumulated(self) -> object:
        return self._kept.find("states")

    def _grouped(self, input: SelectedInput) -> tuple[SelectedInput, Groups]:
        """This `window` spans runs, so it groups none of the source's elements."""
        return lower(input, Grouping())

    def _compute(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        op = self._typed("op", captures)
        return accumulate(recording, input, op, self._kept, self._start.get(), self.window)

    def _compute_all(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        """There is one set of states, so a tuple of more than four numbers is written out first."""
        input = materialised(recording, input, 0) if input.slices() else input
        return self._compute(recording, input, groups, captures)

    def _kept_axes(self, input: SelectedInput, groups: Groups) -> tuple[bool, bool]:
        return bool(input.shape), bool(input.shape)

    def _counted(
        self, recording: Recording, input: SelectedInput, groups: Groups, result: Result
    ) -> Result:
        """The count is the greatest of those runs that the result covers."""
        # Whether there is a count is fixed at the start. Changing that needs a new result buffer,
        # and some operators would lose their accumulators with the old buffer.
        counts = self._kept.get("counts", self._accumulated(), lambda: input.filled and Kept())
        if not counts:
            remedy = "it started on a source with no count, so call its reset()"
            return result.padded(remedy) if input.filled else result
        rows, count = input.shape[0], View.of(Scratch(4), np.dtype(np.uint32), (1,))
        recording.fill(count, input.filled or Length(rows))
        # Not `max`, which keeps its running value in a result buffer. Here that lasts only one run.
        ends = accumulate(
            recording, SelectedInput.of(self.device, count), ops.minmax, counts, None, self.window
        )
        return recording.counted(result, Length(rows, ends.view.field("max")))
