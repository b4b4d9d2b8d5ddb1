"""Finds out whether a user's function needs a special launch shape.

A function with loops needs short blocks on a driver that limits loops. A function with loops or
with long soft arithmetic needs little unrolling, or it would take very long to compile.
"""

from __future__ import annotations

import wgpu

from gpureduce.gpu._code import ShaderParts, link_kernel
from gpureduce.gpu._loop_limit import has_open_loops, limits_loops
from gpureduce.policy._table import FEW_COPIES, SHORT_BLOCKS
from gpureduce.wesl._sources import SourceText

# Each takes hundreds of instructions, which a compiler copies to every call.
_LONG_FUNCTIONS = {f"gpureduce::soft::number::{name}" for name in ("product", "quotient", "root")}


def demands_of(device: wgpu.GPUDevice, code: ShaderParts, caller: SourceText) -> ShaderParts:
    """The needs, as conditions. `caller` calls the functions of `code` that a kernel would call."""
    program = link_kernel(caller, code)
    is_long = any(each.symbol.full_path in _LONG_FUNCTIONS for each in program.declarations)
    demands = {
        SHORT_BLOCKS: limits_loops(device) and has_open_loops(program),
        # The loops of `%` end early, and a Select with them runs a quarter longer if unrolled less.
        FEW_COPIES: is_long or has_open_loops(program, in_arithmetic=False),
    }
    return ShaderParts(conditions=frozenset(name for name, holds in demands.items() if holds))
