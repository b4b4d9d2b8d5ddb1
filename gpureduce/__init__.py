"""Fast, reactive reductions of GPU textures, buffers and arrays."""

import typing as _typing

from gpureduce import ops, results
from gpureduce._advice import refuse_attribute as _refuse_attribute
from gpureduce._errors import ReduceError
from gpureduce._reduce import reduce
from gpureduce.api._accumulate import Accumulate
from gpureduce.api._asarray import asarray
from gpureduce.api._by import among, bins
from gpureduce.api._histogram import Histogram
from gpureduce.api._kernel import kernel
from gpureduce.api._map import Map
from gpureduce.api._pyramid import Pyramid
from gpureduce.api._quantiles import Quantiles
from gpureduce.api._reduce_buffer import ReduceBuffer
from gpureduce.api._reduce_texture import ReduceTexture, ReduceTextureToBuffer
from gpureduce.api._scan import PrefixScan
from gpureduce.api._select import Select
from gpureduce.api._sort import Sort, Unique
from gpureduce.api._top_k import TopK
from gpureduce.api._work import Work
from gpureduce.gpu._device import default_device
from gpureduce.gpu._pipelines import PipelineCache
from gpureduce.inputs._sources import position, vectors, zip
from gpureduce.ir import Param
from gpureduce.ops._binop import BinOp
from gpureduce.plan._plan import Plan
from gpureduce.runtime._array import Array
from gpureduce.runtime._sequence import Sequence
from gpureduce.runtime._stream import Stream
from gpureduce.tuning._tune import tune

__all__ = [
    "Accumulate",
    "Array",
    "BinOp",
    "Histogram",
    "Map",
    "Param",
    "PipelineCache",
    "Plan",
    "PrefixScan",
    "Pyramid",
    "Quantiles",
    "ReduceBuffer",
    "ReduceError",
    "ReduceTexture",
    "ReduceTextureToBuffer",
    "Select",
    "Sequence",
    "Sort",
    "Stream",
    "TopK",
    "Unique",
    "Work",
    "among",
    "asarray",
    "bins",
    "default_device",
    "kernel",
    "ops",
    "position",
    "reduce",
    "results",
    "tune",
    "vectors",
    "zip",
]

# Type checkers would take any name for known.
if not _typing.TYPE_CHECKING:

    def __getattr__(name):
        _refuse_attribute(__name__, name, __all__)
