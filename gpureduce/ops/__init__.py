"""The built-in operators. Each serves every element type."""

import typing as _typing

from gpureduce._advice import refuse_attribute as _refuse_attribute
from gpureduce.ops._binop import BinOp as _BinOp
from gpureduce.ops._definitions import BuiltIn as _BuiltIn
from gpureduce.ops._fuse import fuse
from gpureduce.ops._spread import SpreadOp as _SpreadOp


def _built_in(name: str) -> _BinOp:
    return _BinOp._of(_BuiltIn(name), True, name)


def _spread(name: str, module: str) -> _SpreadOp:
    return _SpreadOp._of(_BuiltIn(module), True, name)


sum = _built_in("sum")
fsum = _built_in("fsum")
prod = _built_in("prod")
norm = _built_in("norm")
min = _built_in("min")
max = _built_in("max")
minmax = _built_in("minmax")
absmax = _built_in("absmax")
count = _built_in("count")
any = _built_in("any")
all = _built_in("all")
mean = _built_in("mean")
# WGSL reserves these two names.
var = _spread("var", "variance")
std = _spread("std", "deviation")
argmin = _built_in("argmin")
argmax = _built_in("argmax")
first = _built_in("first")
last = _built_in("last")
stats = _spread("stats", "stats")

__all__ = [
    "absmax",
    "all",
    "any",
    "argmax",
    "argmin",
    "count",
    "first",
    "fsum",
    "fuse",
    "last",
    "max",
    "mean",
    "min",
    "minmax",
    "norm",
    "prod",
    "stats",
    "std",
    "sum",
    "var",
]

# Type checkers would take any name for known.
if not _typing.TYPE_CHECKING:

    def __getattr__(name):
        _refuse_attribute(__name__, name, __all__)
