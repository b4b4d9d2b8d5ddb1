"""Shows the texture that a work fills, as a pygfx texture."""

from __future__ import annotations

import weakref
from typing import Literal

import pygfx as gfx
from pygfx.renderers.wgpu import get_shared

from gpureduce._advice import advising
from gpureduce._checks import one_of
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._pygfx._upload import BorrowedTexture
from gpureduce.api._work import Work
from gpureduce.gpu._guards import check_usage


@advising
def texture(work: Work, *, colorspace: Literal["srgb", "physical"] = "srgb") -> gfx.Texture:
    """Makes a pygfx texture that shows what a work last wrote to its `texture`. It copies nothing.

    Drawing the texture does not run the work, so call `run()` or record it.

    Args:
        work: A work with a texture or a format as `out`, or a `Pyramid`, on pygfx's device. A
            texture of your own as `out` also needs the usage `TEXTURE_BINDING`.
        colorspace: `"physical"` for linear colours, as for any pygfx texture.

    Returns:
        The texture. It follows each run of the work, also to another size or format.

    Examples:
        >>> import pygfx as gfx
        >>> from gpureduce.pygfx import source, texture
        >>> volume = gfx.Texture(np.ones((4, 6, 8), np.float32), dim=3)
        >>> texture(gr.ReduceTexture(source(volume), ops.max, axis=0, out="r32float")).size
        (8, 6, 1)
    """
    if not isinstance(work, Work):
        raise ArgumentTypeError(
            f"texture takes a reducer with out=, or a Pyramid, not {type(work).__name__}"
            + "; pass its reducer" * hasattr(work, "reducer")
        )
    one_of("srgb", "physical")(colorspace, "colorspace")
    if work.device is not get_shared().device:
        raise ArgumentError(
            f"{work!r} is not on pygfx's device; read a gpureduce.pygfx.source(), or make it and "
            "its source with device=renderer.device"
        )
    check_usage(work.texture, "TEXTURE_BINDING")
    shown = BorrowedTexture(work.texture, colorspace)
    # Neither keeps the other alive.
    work_ref, shown_ref = weakref.ref(work), weakref.ref(shown)

    def follow(_: object) -> None:
        work, shown = work_ref(), shown_ref()
        if shown is None:
            subscription.dispose()
        elif work is not None and (filled := work._filled_texture()) is not None:
            check_usage(filled, "TEXTURE_BINDING")
            shown.borrow(filled)

    subscription = work.rebuilds.subscribe(follow)
    return shown
