"""A *recording*: the dispatches of one run, as plain data.

Making one compiles and allocates nothing. What must be made for it is named by *proxies*. The
engine makes an object for each, and keeps that for as long as later recordings have an equal proxy.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import attrs
import numpy as np
import wgpu

from gpureduce._errors import ArgumentError
from gpureduce.gpu._code import Code
from gpureduce.gpu._device import binding_limit
from gpureduce.gpu._dispatch import Grid, storage_buffer
from gpureduce.ir import Param
from gpureduce.runtime._results import Layout
from gpureduce.wesl._sources import SourceText

_COPIES = wgpu.BufferUsage.COPY_SRC | wgpu.BufferUsage.COPY_DST
_NOTHING = Layout(np.dtype(np.uint8), (0,))


class Kernel(NamedTuple):
    """`root` has the entry point `main`. A string names a file of the library."""

    root: str | SourceText
    code: Code
    # The Params that the root reads from a uniform of its own.
    root_params: tuple[Param, ...] = ()


class Dispatch(NamedTuple):
    """See `gpu._dispatch.bind` for `resources`. Here they may be proxies, or slices of those."""

    kernel: Kernel
    resources: Mapping[str, Any]
    grid: Grid


class Proxy:
    def make(self, device: wgpu.GPUDevice) -> Any:
        raise NotImplementedError


RESULT = Proxy()
"""The work's result buffer."""


@attrs.frozen
class Scratch(Proxy):
    """A buffer that starts as zeros, and then holds whatever the last run left in it."""

    what: str
    size: int
    # Tells apart buffers of one name and size, or ways to lay out their contents.
    key: object = None

    def make(self, device: wgpu.GPUDevice) -> wgpu.GPUBuffer:
        return storage_buffer(device, self.size, self.what, _COPIES)


@attrs.frozen
class Constant(Proxy):
    data: bytes

    def make(self, device: wgpu.GPUDevice) -> wgpu.GPUBuffer:
        return device.create_buffer_with_data(data=self.data, usage=wgpu.BufferUsage.STORAGE)


@attrs.frozen(eq=False)
class Upload(Proxy):
    """A chunk of a host array. Chunks of one `array` may take turns in one buffer."""

    array: object
    size: int
    # Gives its `size` bytes.
    read: Callable[[], Any]

    def make(self, device: wgpu.GPUDevice) -> wgpu.GPUBuffer:
        return device.create_buffer_with_data(data=self.read(), usage=wgpu.BufferUsage.STORAGE)


@attrs.frozen
class TextureView(Proxy):
    texture: wgpu.GPUTexture
    dimension: str
    mip_level: int
    format: str
    aspect: str = "all"

    def make(self, device: wgpu.GPUDevice) -> wgpu.GPUTextureView:
        return self.texture.create_view(
            format=self.format,
            aspect=self.aspect,
            dimension=self.dimension,
            base_mip_level=self.mip_level,
            mip_level_count=1,
        )


@attrs.frozen
class Recording:
    dispatches: list[Dispatch]
    # The layout of `RESULT`. Work that only writes to its arguments has an empty one.
    layout: Layout = _NOTHING
    # Kernels that a source of another size would need, so that a resize compiles nothing.
    spares: tuple[Kernel, ...] = ()
    # Whether it reads its input more than once.
    rereads: bool = False
    # What the host reads in place of the result, if that is more exact.
    readout: tuple[Scratch, Layout] | None = None


def check_bindable(device: wgpu.GPUDevice, size: int, what: str, remedy: str) -> int:
    if size > (limit := binding_limit(device)):
        raise ArgumentError(
            f"{what} would take {size:,} bytes, and the device binds at most {limit:,}; {remedy}"
        )
    return size


def split_grid(
    device: wgpu.GPUDevice, grid: Grid, most_in_all: int | None = None
) -> Iterator[tuple[Grid, Grid]]:
    """The first workgroup and the size of each dispatch that a grid takes."""
    most = device.limits["max-compute-workgroups-per-dimension"]
    budget, extents = most_in_all or math.prod(grid), []
    for length in grid:
        extents.append(min(length, most, budget))
        budget //= extents[-1]
    (width, height, depth), (across, down, deep) = grid, extents
    starts = range(0, depth, deep), range(0, height, down), range(0, width, across)
    for z, y, x in itertools.product(*starts):
        yield (x, y, z), (min(across, width - x), min(down, height - y), min(deep, depth - z))
