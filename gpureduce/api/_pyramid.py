"""Pyramids of reductions."""

from __future__ import annotations

from gpureduce._checks import integer
from gpureduce._errors import ArgumentError
from gpureduce._typing import R
from gpureduce.algorithms.reduce._pyramid import pyramid
from gpureduce.api._declaring import prop, with_properties
from gpureduce.api._properties import ReadsBuffers, ReadsTextures, Weighted, WithOut
from gpureduce.api._work import Work
from gpureduce.groups._lowering import as_image
from gpureduce.ops._binop import BinOp, check_operator
from gpureduce.outputs._texture import OutputTexture, format_for, texels_of
from gpureduce.runtime._captures import Captures
from gpureduce.runtime._recording import Recording
from gpureduce.runtime._view import View


@with_properties
class Pyramid(ReadsBuffers, ReadsTextures, WithOut, Weighted, Work[list[R]]):
    """Reduces an image to half its size, then to half of that, and so on down to 1×1.

    It gives a list with the operator's result for each level. The levels have the sizes of WebGPU's
    mip levels, and each layer gets a pyramid of its own. Every level is the operator over the
    source's texels, so a mean is not a mean of means.

    `texture` has the levels as its mip chain, unless there are several layers or a texel would need
    more than four numbers. `result` and `output` have the levels one after another, each row-major.

    The source's texel `x` belongs to the texel `min(x >> (k + 1), size - 1)` of level k, and
    likewise in y. Look texels up with that formula. Normalised coordinates land on a neighbour
    where a size is not a power of two.

    `Work` has the methods, and the full rules of the arguments that classes share.

    Args:
        source: One texture, or an array of two or three axes, or a zip that starts with one.
        op: The operator: one of `ops`, or a `BinOp` of your own.
        levels: How many levels to make. The default is all.
        skip: Leaves out `"nan"` or `"nonfinite"` elements, or those equal to a number.
        where: Selects the elements for which a function, or an array of bools, is true.
        transform: A function that gives the value to use in place of each element.
        mask: A second source, which selects the elements where it is not zero.
        weights: A second source, with a weight for each element.
        out: A texture with mip levels, or a format's name. The default format has 32 bits.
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
        >>> image = np.arange(16, dtype=np.float32).reshape(4, 4)
        >>> [level.tolist() for level in gr.Pyramid(image, ops.max).reduce_sync()]
        [[[5.0, 7.0], [13.0, 15.0]], [[15.0]]]
    """

    op: BinOp[R] = prop(check_operator, kw_only=False)
    levels: int | None = prop(integer(1), default=None, kw_only=False)

    @property
    def _cuts_an_image(self) -> bool:
        return True

    def _record(self, captures: Captures) -> Recording:
        recording = Recording(self.device)
        input = as_image(self._grouped(self._input(captures))[0], "a pyramid")
        if input.numbers > 4:
            raise ArgumentError(f"a pyramid has up to four channels, not {input.numbers}")
        rank = len(input.shape)
        if isinstance(given := self._out(), View):
            raise ArgumentError("a pyramid's levels differ in shape, so its out must be a texture")
        if rank > 2 and given is not None:
            raise ArgumentError("the pyramids of several layers fit no texture; choose a layer")

        def texture_for(level: View, levels: int) -> OutputTexture | None:
            if rank == 2 and (out := given or format_for(texels_of(level, rank))):
                return OutputTexture.of(self.device, out, level, rank, self._kept, levels)
            self._kept.drop("texture")
            return None

        op = self._operator(input, captures)
        result = pyramid(recording, input, op, self.levels, texture_for)
        if input.filled or input.uncounted_axes:
            result = result.padded("reduce with tile_size for the level that you need")
        return recording.finish(result)
