"""Reduce what pygfx and fastplotlib hold and draw. Needs the extra `gpureduce[pygfx]`."""

from gpureduce._extras import require_extra as _require_extra

_require_extra("pygfx", "gpureduce.pygfx", "pygfx")

from gpureduce._pygfx._pass import ReducePass  # noqa: E402
from gpureduce._pygfx._source import source  # noqa: E402
from gpureduce._pygfx._texture import texture  # noqa: E402

__all__ = ["ReducePass", "source", "texture"]
