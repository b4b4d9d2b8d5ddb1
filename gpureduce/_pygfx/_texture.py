"""Shows the texture that a work fills, as a pygfx texture."""

from __future__ import annotations

import weakref

import pygfx as gfx
from pygfx.renderers.wgpu import get_shared

from gpureduce._checks import one_of
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._pygfx._upload import BorrowedTexture
from gpureduce.api._work import Work
from gpureduce.gpu._guards import check_usage


def texture(work: Work, *, colorspace: str = "srgb") -> gfx.Texture:
    """A pygfx texture that shows what `work` last wrote to its `texture`. It copies nothing.

    It follows each run or recording of the work, also to another size or format. Drawing it does
    not run the work. `colorspace` is "physical" for linear colours, as for any pygfx texture.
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
