"""Times PyTorch and CuPy at their best. For GPU time, many calls are replayed as one graph."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Callable
from typing import Any

import attrs

_RUNS = 50
_REPEATS = 7


@attrs.frozen
class Cuda:
    torch: Any
    cupy: Any

    def torch_us(self, call: Callable[[Any, Any], Any], data: Any, copies: int) -> float:
        torch = self.torch
        sources = [torch.from_numpy(data).cuda() for _ in range(copies)]
        call(torch, sources[0])
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            for source in itertools.islice(itertools.cycle(sources), _RUNS):
                call(torch, source)
        return self._replay_us(graph.replay)

    def round_trip(self, data: Any) -> Callable[[], Any]:
        """A call that sums data which is on the GPU, and brings the sum to the host."""
        source = self.torch.from_numpy(data).cuda()
        return lambda: source.sum().item()

    def cupy_us(self, call: Callable[[Any, Any], Any], data: Any, copies: int) -> float:
        cupy = self.cupy
        sources = [cupy.asarray(data) for _ in range(copies)]
        cupy.cuda.Device().synchronize()
        with cupy.cuda.Stream(non_blocking=True) as stream:
            call(cupy, sources[0])
            stream.synchronize()
            stream.begin_capture()
            for source in itertools.islice(itertools.cycle(sources), _RUNS):
                call(cupy, source)
            return self._replay_us(stream.end_capture().launch)

    def eager_us(self, call: Callable[..., Any], uses_torch: bool, *arrays: Any) -> float:
        library = self.torch if uses_torch else self.cupy
        moved = [library.asarray(a, **{"device": "cuda"} if uses_torch else {}) for a in arrays]
        call(library, *moved)
        return self._replay_us(lambda: call(library, *moved), 1)

    def _replay_us(self, replay: Callable[[], object], runs: int = _RUNS) -> float:
        cuda, times = self.cupy.cuda, []
        for _ in range(_REPEATS):
            start, end = cuda.Event(), cuda.Event()
            start.record()
            replay()
            end.record()
            end.synchronize()
            times.append(cuda.get_elapsed_time(start, end))
        return float(statistics.median(times)) * 1e3 / runs


def find_cuda() -> Cuda | None:
    try:
        import cupy
        import torch
    except ImportError:
        return None
    if not torch.cuda.is_available():
        return None
    cupy.zeros(1)
    return Cuda(torch, cupy)
