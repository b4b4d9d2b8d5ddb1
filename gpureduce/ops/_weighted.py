"""The weighted forms of the built-in operators."""

from __future__ import annotations

import functools

import attrs

from gpureduce._errors import ArgumentError
from gpureduce.ops._binop import BinOp
from gpureduce.ops._definitions import BuiltIn, Definition
from gpureduce.ops._fuse import _Fused

_WEIGHABLE = ("sum", "mean", "variance", "deviation", "stats")


@functools.lru_cache(maxsize=256)
def weighted(op: BinOp) -> BinOp:
    """Its sums, means and variances read each element's weight from kernels/weight.wesl."""
    if (definition := _weighted(op._definition)) == op._definition:
        raise ArgumentError(
            f"weights would weigh nothing in {op!r}; they apply to sum, mean, var and std, also "
            "within stats and fuse. For another operator, multiply in the transform of a gr.zip"
        )
    return BinOp._of(definition, op.commutative, op._name)


def _weighted(definition: Definition) -> Definition:
    if isinstance(definition, _Fused):
        parts = tuple((field, _weighted(part)) for field, part in definition.parts)
        return attrs.evolve(definition, parts=parts)
    if not isinstance(definition, BuiltIn) or definition.module not in _WEIGHABLE:
        return definition
    if definition.ddof:
        raise ArgumentError("ddof has no one meaning with weights; leave one of the two out")
    return BuiltIn(f"weighted_{definition.module}")


def rounds(definition: Definition) -> bool:
    """Whether it is made of built-in operators, of which some add or multiply floats."""
    if isinstance(definition, _Fused):
        parts = [part for _, part in definition.parts]
        return all(isinstance(p, BuiltIn | _Fused) for p in parts) and any(map(rounds, parts))
    exact = ("min", "max", "minmax", "absmax", "count", "any", "all", "argmin", "argmax")
    return isinstance(definition, BuiltIn) and definition.module not in exact
