"""A result for each element."""

from __future__ import annotations

from typing import Any

from gpureduce.algorithms._tiling import count_of, whole_chunk
from gpureduce.algorithms._values import can_write_directly, write_values
from gpureduce.api._declaring import prop, with_properties
from gpureduce.api._properties import ReadsBuffers, ReadsTextures, WithOut
from gpureduce.api._side_inputs import check_function
from gpureduce.api._types import Function
from gpureduce.api._work import Work
from gpureduce.groups._kinds import Groups
from gpureduce.inputs._input import Chunk
from gpureduce.inputs._selection import SelectedInput
from gpureduce.ops._elements import widened
from gpureduce.outputs._array import paired_numbers
from gpureduce.outputs._texture import OutputTexture
from gpureduce.results import Numbers
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording, Result
from gpureduce.runtime._results import Layout
from gpureduce.runtime._view import View


def _decoded(values: Any) -> Any:
    return values[()]


def _is_read(target: View | OutputTexture, input: SelectedInput, captures: Captures) -> bool:
    """One dispatch cannot both read and write a buffer or a texture."""
    written = target.buffer if isinstance(target, View) else target.texture
    axes = None if input.signature.is_image else whole_chunk(input).axes
    placements = [input.place(Chunk(box, axes)).resources for box in input.parts()]
    bound = (each for resources in (captures.resources, *placements) for each in resources.values())
    return any(getattr(each, "buffer", getattr(each, "texture", None)) is written for each in bound)


@with_properties
class Map(ReadsBuffers, ReadsTextures, WithOut, Work[Numbers]):
    """Gives a result for each element: a conversion, a tone curve or a gather.

    The result has the source's shape, and then its channels or the numbers of the function's tuple.
    An element that `skip`, `where` or `mask` leaves out gives 0.

    `Work` has the methods, and the full rules of the arguments that classes share.

    Args:
        source: A texture or a list of them, a buffer, an `Array`, a work, a host array or a zip.
        transform: A function of the element. It may look values up in an `Array` or a work that it
            captures. With None, the elements are copied.
        skip: Leaves out `"nan"` or `"nonfinite"` elements, or those equal to a number.
        where: Selects the elements for which a function, or an array of bools, is true.
        mask: A second source, which selects the elements where it is not zero.
        out: A texture, a format's name or an `Array` that also gets the result.
        source_component: What to read of a texel, such as `"g"`, `"rgb"` or `"luminance"`.
        region: The `(x, y, width, height)` to read of a texture.
        mip_level: The mip level to read of a texture.
        layer: The layer to read of a texture, or a slice of layers.
        aspect: `"depth"` or `"stencil"`, for a texture that has both.
        raw: Reads a normalised texture as the integers that it stores.
        dtype: The type of the result, by default that of the function. For a raw buffer it is the
            type of the buffer's numbers.
        source_offset: How many numbers to pass over at the start of a buffer.
        count: How many numbers to read of a buffer. An `Array` or a work may hold the count.
        components: How many interleaved numbers of a buffer make one element.
        device: The device to run on. The default is the source's, or else `gr.default_device()`.
        pipeline_cache: Where to keep compiled pipelines. The default is the device's shared cache.
        label: A name for error messages and GPU debuggers.

    Examples:
        >>> table = gr.asarray(np.float32([10, 20, 30]))
        >>> print(gr.Map(np.int32([2, 0, 1]), lambda i: table[i]).reduce_sync())
        [30. 10. 20.]
    """

    _CONVERTS = _IS_PER_ELEMENT = True

    transform: Function | None = prop(check_function, default=None, kw_only=False)

    def _input(self, captures: Captures) -> SelectedInput:
        input = super()._input(captures)
        function = input.choices.transform
        if function and input.choices.dtype is None and input.signature.element == "int32":
            return input.choosing(dtype=input.applied(function, "transform").narrowest)
        return input

    def _compute_all(
        self, recording: Recording, input: SelectedInput, groups: Groups, captures: Captures
    ) -> Result:
        """Only makes room, so that `_put` can fill the result and `out` in one read."""
        shape = (count_of(input),) if input.is_ragged else input.shape
        layout = Layout(input.signature.element, (*shape, *input.channel_shape), _decoded)
        return recording.output(layout)

    def _put(
        self, recording: Recording, input: SelectedInput, result: Result, captures: Captures
    ) -> None:
        out = self._out()
        target: View | OutputTexture | None = None
        if isinstance(out, View):
            self._kept.drop("texture")
            ((_, target),) = paired_numbers(result.view, out)
        elif out is not None:
            held = View.of(None, widened(result.layout.dtype), result.layout.shape)
            target = OutputTexture.of(self.device, out, held, self._texels(result)[1], self._kept)
        if target and can_write_directly(input, target) and not _is_read(target, input, captures):
            write_values(recording, input, result.view, target)
        else:
            write_values(recording, input, result.view)
            super()._put(recording, input, result, captures)

    def _kept_axes(self, input: SelectedInput, groups: Groups) -> tuple[bool, bool]:
        return bool(input.shape), bool(input.shape)
