"""The types of the arguments that several classes and functions take."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypedDict

import attrs
import numpy as np
import wgpu
from numpy.typing import ArrayLike, DTypeLike, NDArray

from gpureduce.gpu._pipelines import PipelineCache
from gpureduce.inputs._sources import Zipped
from gpureduce.ir._param import Param
from gpureduce.runtime._array import Array
from gpureduce.runtime._on_gpu import OnGpu


@attrs.frozen(eq=False, repr=False)
class Bins:
    """What `gr.bins` gives."""

    # A source, or a function that was captured.
    values: Any
    # The number of bins, or their edges.
    bins: int | tuple[float, ...]
    range: Any

    def __repr__(self) -> str:
        return f"gr.bins(..., {self.bins if isinstance(self.bins, int) else 'edges'})"


@attrs.frozen(eq=False, repr=False)
class Among:
    """What `gr.among` gives."""

    values: Any
    wanted: np.ndarray[Any, Any]

    def __repr__(self) -> str:
        return f"gr.among(..., {len(self.wanted)} ids)"


class _DaskCollection(Protocol):
    def __dask_graph__(self) -> Any: ...


class _HasArrayInterface(Protocol):
    @property
    def __array_interface__(self) -> Any: ...


HostSource: TypeAlias = ArrayLike | _DaskCollection | _HasArrayInterface
# A Python function, its text, or a WGSL expression.
Function: TypeAlias = Callable[..., Any] | str
# A zip, vectors, or a function that gives a source at each use.
_OfAnyKind: TypeAlias = Zipped | Callable[[], Any]
TextureSource: TypeAlias = (
    wgpu.GPUTexture | Sequence[wgpu.GPUTexture | Sequence[wgpu.GPUTexture]] | _OfAnyKind
)
BufferSource: TypeAlias = wgpu.GPUBuffer | OnGpu | _OfAnyKind
Source: TypeAlias = TextureSource | BufferSource | HostSource

_Skipped: TypeAlias = Literal["nan", "nonfinite"] | float | np.number[Any]
Skip: TypeAlias = _Skipped | Sequence[_Skipped] | NDArray[Any]
Component: TypeAlias = Literal["r", "g", "b", "a", "rgb", "rgba", "luminance"] | Function
AspectName: TypeAlias = Literal["depth", "stencil", "depth-only", "stencil-only", "all"]
KeySource: TypeAlias = Source | Function | Bins | Among
Range: TypeAlias = Sequence[Param | ArrayLike] | NDArray[Any] | Param | OnGpu
Out: TypeAlias = wgpu.GPUTexture | str | Array | Callable[[], Any]
Method: TypeAlias = Literal[
    "linear",
    "lower",
    "higher",
    "nearest",
    "midpoint",
    "inverted_cdf",
    "averaged_inverted_cdf",
    "closest_observation",
    "interpolated_inverted_cdf",
    "hazen",
    "weibull",
    "median_unbiased",
    "normal_unbiased",
]


class SharedKeywords(TypedDict, total=False):
    """The keywords that both `gr.reduce` and `Histogram` take."""

    device: wgpu.GPUDevice | None
    pipeline_cache: PipelineCache | None
    label: str
    skip: Skip | None
    where: Function | Source | None
    transform: Function | None
    mask: Source | None
    weights: Source | None
    by: KeySource | Sequence[KeySource] | None
    groups: int | Sequence[int | None] | None
    segments: int | ArrayLike | None
    keepdims: bool
    tile_size: Sequence[int] | None
    regions: ArrayLike | None
    out: Out | None
    source_component: Component
    region: Sequence[int] | None
    mip_level: int
    layer: int | slice | None
    aspect: AspectName | None
    raw: bool
    dtype: DTypeLike
    source_offset: int
    count: int | OnGpu | None
    components: int


class ReduceKeywords(SharedKeywords, total=False):
    """The keywords of `gr.reduce`, which are those of `ReduceTexture` and `ReduceBuffer`."""

    window: int | Sequence[int] | None
    trailing: bool
    shape: int | Sequence[int] | None
    block_size: Sequence[int] | None
    force_workgroup_size: Sequence[int] | None
    buffer_block_length: int | None
    block_length: int | None
    force_workgroup_length: int | None
    force_max_workgroups: int | None
