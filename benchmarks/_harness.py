"""What every suite uses: devices, sources, clocks and the report.

A suite is a module with `run(bench)`, listed in `__main__.py`. It checks each result before it
times it, and calls `bench.report` for each figure.
"""

from __future__ import annotations

import importlib
import itertools
import statistics
import time
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import attrs
import numpy as np
import numpy.typing as npt
import wgpu

import gpureduce as gr
from benchmarks._cub import Cub
from benchmarks._cuda import Cuda, find_cuda
from gpureduce.gpu._device import request_adapter
from gpureduce.gpu._timing import Stopwatch

Array = npt.NDArray[Any]

FULL_HD, UHD, SQUARE_8K = (1920, 1080), (3840, 2160), (8192, 8192)
# Sources take turns through this much memory, so that no cache serves them.
_ROTATION_BYTES = 400 << 20
# For each operator: a name, the call with PyTorch, and NumPy's where there is no CUDA.
_PEERS: dict[str, tuple[str, Callable[[Any, Any], Any], Callable[[Array], Any]]] = {
    "minmax": ("torch.aminmax", lambda t, x: t.aminmax(x), lambda x: (x.min(), x.max())),
    "stats": ("torch.var_mean", lambda t, x: t.var_mean(x), np.var),
    "argmax": ("torch.argmax", lambda t, x: t.argmax(x), np.argmax),
}


class WrongResultError(Exception):
    pass


def check(what: str, got: Any, want: Any, tolerance: float = 0.0) -> None:
    """`tolerance` is absolute."""
    if np.array_equal(got, want):
        return
    if np.shape(got) != np.shape(want) or not np.allclose(got, want, rtol=0, atol=tolerance):
        raise WrongResultError(f"{what}: got {got}, expected {want}")


def texture_of(
    device: wgpu.GPUDevice, data: Array, format: str, usage: str = "TEXTURE_BINDING|COPY_DST"
) -> wgpu.GPUTexture:
    """With four axes, `data` is a volume: layers, rows, columns and channels."""
    layers = data if data.ndim == 4 else data[None]
    size, dimension = layers.shape[2::-1], "3d" if data.ndim == 4 else "2d"
    texture = device.create_texture(size=size, format=format, usage=usage, dimension=dimension)
    layout = {"bytes_per_row": layers[0, 0].nbytes, "rows_per_image": size[1]}
    device.queue.write_texture({"texture": texture}, data, layout, size)
    return texture


@attrs.frozen
class Row:
    """A figure. With a peer, `limit` bounds ours ÷ the peer's; without one, it bounds ours."""

    work: str
    ours: float
    unit: str = "µs"
    peer: str = ""
    theirs: float | None = None
    limit: float | None = None
    note: str = ""

    def __str__(self) -> str:
        measure = self.ours if self.theirs is None else self.ours / self.theirs
        text = f"{self.work:<54} {self.ours:>10,.2f} {self.unit:<4}"
        if self.theirs is not None:
            text += f" {measure:6.3f} × {self.peer} ({self.theirs:,.2f})"
        if self.limit is not None:
            text += f"  target ≤ {self.limit:.3g}: {'met' if measure <= self.limit else 'MISSED'}"
        return f"{text}  {self.note}".rstrip()


class Bench:
    """With `quick`, sources are tiny and runs are few: that checks the suite, not the speed."""

    def __init__(self, *, quick: bool = False) -> None:
        self.quick = quick
        # First, because without a CUDA context NVIDIA's driver lowers the clocks between runs.
        self.cuda: Cuda | None = find_cuda()
        self.device = gr.default_device()
        self.on_cpu = self.device.adapter.info["adapter_type"] == "CPU"
        self.rng = np.random.default_rng(0)
        self.rows: list[Row] = []

    @cached_property
    def plain_device(self) -> wgpu.GPUDevice:
        """No optional features but timestamps, which the shaders never see."""
        adapter = request_adapter()
        return adapter.request_device_sync(
            required_features=[*{"timestamp-query"} & adapter.features]
        )

    def compare(
        self, work: str, ours: float, peer: Peer | None, limit: float | None = None
    ) -> None:
        self.report(work, ours, **(peer.limit(limit) if peer else {}))

    def report(self, work: str, ours: float, **fields: Any) -> None:
        """Takes the fields of `Row`."""
        self.rows.append(Row(work, ours, **fields))
        print(self.rows[-1], flush=True)

    # Sources

    def size(self, size: tuple[int, int]) -> tuple[int, int]:
        return (size[0] // 16, size[1] // 16) if self.quick else size

    def length(self, length: int) -> int:
        return length // 4096 if self.quick else length

    def noise(self, size: tuple[int, int], channels: int = 1, dtype: Any = np.float32) -> Array:
        """(rows, columns, channels) of floats in 0…1, or of integers in 0…255."""
        shape = (*self.size(size)[::-1], channels)
        if np.dtype(dtype).kind == "f":
            return self.rng.random(shape, np.float32).astype(dtype, copy=False)
        return self.rng.integers(0, 256, shape, np.uint8).astype(dtype, copy=False)

    def photograph(self, size: tuple[int, int]) -> Array:
        """(rows, columns, 1) of floats in 0…1: a portrait's luminance, resized.

        It is Matplotlib's sample of Grace Hopper, a public-domain photograph by the US Navy.
        """
        cbook, image = map(importlib.import_module, ("matplotlib.cbook", "PIL.Image"))
        with cbook.get_sample_data("grace_hopper.jpg") as file:
            luminance = image.open(file).convert("F").resize(self.size(size), image.BILINEAR)
        return np.asarray(luminance, np.float32)[..., None] / np.float32(255)

    def copies(self, data: Array) -> int:
        return 1 if self.quick or self.on_cpu else max(2, -(-_ROTATION_BYTES // data.nbytes))

    def textures(self, data: Array, format: str, device: wgpu.GPUDevice | None = None) -> list[Any]:
        device = device or self.device
        return [texture_of(device, data, format) for _ in range(self.copies(data))]

    def buffers(self, data: Array, device: wgpu.GPUDevice | None = None) -> list[Any]:
        create = (device or self.device).create_buffer_with_data
        return [create(data=data, usage="STORAGE") for _ in range(self.copies(data))]

    def expected(self, call: Callable[..., Any], *arrays: Array) -> Array:
        """What NumPy's functions give. CuPy computes it where it can, which saves minutes."""
        if self.cuda is None:
            return np.asarray(call(*arrays))
        return np.asarray(call(*map(self.cuda.cupy.asarray, arrays)).get())

    # Clocks, all in microseconds

    def gpu_us(self, work: Any, sources: Sequence[Any], *, own_pass: bool = False) -> float:
        """The GPU time of one run of `work`, as its source takes turns through `sources`.

        A source may be a dict of properties. All runs write the same result buffer, so each
        waits for the one before it.
        """
        runs, repeats = (2, 1) if self.quick else (3, 3) if self.on_cpu else (50, 5)

        def record(source: Any, compute_pass: Any) -> None:
            for name, value in (source if isinstance(source, dict) else {"source": source}).items():
                setattr(work, name, value)
            work.dispatches(compute_pass)

        recorders = [partial(record, s) for s in itertools.islice(itertools.cycle(sources), runs)]
        passes = recorders if own_pass else [lambda shared: [each(shared) for each in recorders]]
        watch = Stopwatch(work.device)
        return statistics.median(watch.seconds(*passes) for _ in range(repeats)) / runs * 1e6

    def checked_us(
        self, work: Any, sources: Sequence[Any], want: Any, tolerance: float = 0
    ) -> float:
        check(repr(work), work.reduce_sync(), want, tolerance)
        return self.gpu_us(work, sources)

    def host_us(self, *calls: Callable[[], object], repeats: int = 1000) -> list[float]:
        """The median time of each call. They take turns, so that drift touches all alike."""
        times: list[list[float]] = [[] for _ in calls]
        for _ in range(2 if self.quick else repeats):
            for call, taken in zip(calls, times, strict=True):
                start = time.perf_counter()
                call()
                taken.append(time.perf_counter() - start)
        return [statistics.median(taken) * 1e6 for taken in times]

    def peer(
        self,
        name: str,
        data: Array,
        call: Callable[[Any, Any], Any],
        on_host: Callable[[Array], Any],
    ) -> Peer:
        """`call(torch, array)` in a CUDA graph. Without CUDA, `on_host`."""
        if self.cuda is None:
            return self.host_peer(data, on_host)
        return Peer(name, self.cuda.torch_us(call, data, self.copies(data)))

    def eager_peer(self, name: str, call: Callable[..., Any], *arrays: Array) -> Peer | None:
        """For a `call(torch or cupy, *arrays)` that waits for the GPU, so no graph can hold it."""
        if self.cuda is None:
            return None
        return Peer(name, self.cuda.eager_us(call, name.startswith("torch"), *arrays))

    def own(self, name: str, us: float) -> Peer:
        """Another of our own figures, as a peer."""
        return Peer(name, us, not self.on_cpu)

    @cached_property
    def _cub(self) -> Cub | None:
        return Cub.find(self.cuda.cupy) if self.cuda else None

    def cub(
        self,
        algorithm: str,
        data: Array,
        on_host: Callable[[Array], Any],
        *,
        count: int = 0,
        offsets: Array | None = None,
    ) -> Peer:
        """One of _cub.cu, checked against `on_host`. Without nvcc or CUDA, that is the peer."""
        data, cub = data.ravel(), self._cub
        if self.cuda is None or cub is None:
            return self.host_peer(data, on_host)
        cupy = self.cuda.cupy
        want = self.expected(on_host, data).reshape(-1)
        dtype = np.float32 if want.dtype.kind == "f" else np.int32
        out = cupy.zeros(2 * data.size + want.size, np.uint64 if want.dtype == np.uint64 else dtype)
        other = cupy.asarray([0, 0] if offsets is None else offsets, np.int32)
        us = self.cuda.cupy_us(
            lambda _, x: cub.run(algorithm, x, out, other, count), data, self.copies(data)
        )
        check(f"CUB's {algorithm}", out[: want.size].get(), want, 1e-3 * abs(want).max())
        return Peer("CUB", us)

    def host_peer(self, data: Array, on_host: Callable[[Array], Any]) -> Peer:
        return Peer("NumPy", self.host_us(lambda: on_host(data), repeats=5)[0], is_target=False)

    def peer_of(self, operator: str, data: Array) -> Peer:
        """What one of our operators is measured against, over all of `data`."""
        if operator == "sum":
            return self.cub("sum", data, np.sum)
        name, on_gpu, on_host = _PEERS[operator]
        return self.peer(name, data, on_gpu, on_host)


@attrs.frozen
class Peer:
    name: str
    us: float
    is_target: bool = True

    def limit(self, limit: float | None) -> dict[str, Any]:
        """Arguments for `Bench.report`. Targets are set against CUDA peers only."""
        return {"peer": self.name, "theirs": self.us, "limit": limit if self.is_target else None}
