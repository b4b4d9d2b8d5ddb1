"""The threads of a compute kernel: how many there are, and how each learns which it is."""

from typing import Any, NamedTuple

import numpy as np
from attrs import frozen

from gpureduce._errors import ArgumentError, ArgumentTypeError

Triple = tuple[int, int, int]
Size = int | tuple[int, ...]

_DEFAULT_WORKGROUP_SIZES = {1: (256, 1, 1), 2: (16, 16, 1), 3: (8, 8, 4)}


@frozen
class ThreadAxis:
    """One axis of a thread built-in. It has a value only inside a kernel."""

    builtin: str
    axis: int


class ThreadBuiltin(NamedTuple):
    """A thread built-in, such as `global_id`. Its `x`, `y` and `z` have values only in a kernel."""

    x: Any
    y: Any
    z: Any


def _builtin(name: str) -> ThreadBuiltin:
    return ThreadBuiltin(*(ThreadAxis(name, axis) for axis in range(3)))


global_id = _builtin("global_id")
"""A thread's position in the whole grid. A kernel reads it as `.x`, `.y` and `.z`."""
local_id = _builtin("local_id")
"""A thread's position in its workgroup. A kernel reads it as `.x`, `.y` and `.z`."""
workgroup_id = _builtin("workgroup_id")
"""The position of a thread's workgroup among all workgroups, as `.x`, `.y` and `.z`."""
workgroup_size = _builtin("workgroup_size")
"""The number of threads in a workgroup along each axis, as `.x`, `.y` and `.z`."""
grid_size = _builtin("grid_size")
"""The number of threads in the whole grid along each axis, as `.x`, `.y` and `.z`."""


def as_triple(size: Size, name: str, least: int) -> Triple:
    """`size` as (x, y, z), where missing axes are 1."""
    axes = tuple(size) if isinstance(size, tuple | list) else (size,)
    whole = all(isinstance(n, int | np.integer) and not isinstance(n, bool) for n in axes)
    if not whole or not 1 <= len(axes) <= 3:
        raise ArgumentTypeError(f"{name} must be an integer, (x, y) or (x, y, z), not {size!r}")
    if not all(least <= n < 2**31 for n in axes):
        raise ArgumentError(f"{name} must be from {least} to 2**31 - 1 on each axis, not {size!r}")
    x, y, z, *_ = (*map(int, axes), 1, 1)
    return x, y, z


def workgroup_size_for(threads: Triple, requested: Size | None) -> Triple:
    """The requested size, or else 256 threads spread over the axes that the grid uses."""
    if requested is not None:
        return as_triple(requested, "workgroup_size", 1)
    return _DEFAULT_WORKGROUP_SIZES[3 if threads[2] > 1 else 2 if threads[1] > 1 else 1]
