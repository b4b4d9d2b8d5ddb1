"""Reduce what pygfx and fastplotlib hold and draw. Needs the extra `gpureduce[pygfx]`."""

from importlib.util import find_spec

if find_spec("pygfx") is None:
    raise ModuleNotFoundError(
        "gpureduce.pygfx needs pygfx: pip install 'gpureduce[pygfx]'", name="pygfx"
    )

from gpureduce._pygfx._pass import ReducePass
from gpureduce._pygfx._source import source

__all__ = ["ReducePass", "source"]
