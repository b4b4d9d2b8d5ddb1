"""Variants of the built-in operators that suit what is known of the elements."""

from __future__ import annotations

from collections.abc import Callable

import attrs

from gpureduce._errors import ArgumentError
from gpureduce._typing import DType
from gpureduce.ops._binop import BinOp
from gpureduce.ops._definitions import BuiltIn, OperatorDefinition
from gpureduce.ops._elements import widened
from gpureduce.ops._fuse import Fused

_WEIGHABLE = ("sum", "mean", "variance", "deviation", "stats")


def _with_built_ins(op: BinOp, change: Callable[[BuiltIn], BuiltIn]) -> BinOp:
    def changed(definition: OperatorDefinition) -> OperatorDefinition:
        if isinstance(definition, Fused):
            return Fused(tuple((field, changed(part)) for field, part in definition.parts))
        return change(definition) if isinstance(definition, BuiltIn) else definition

    return BinOp._of(changed(op._definition), op.commutative, op._name)


def weighted(op: BinOp, has_exact_products: bool = False) -> BinOp:
    """The operator with its sums, means and variances replaced by their weighted variants."""
    conditions = ("WEIGHTED", "EXACT_PRODUCTS")[: 1 + has_exact_products]

    def weigh(built_in: BuiltIn) -> BuiltIn:
        if built_in.module == "fsum":
            raise ArgumentError(
                "ops.fsum takes no weights; multiply in a transform, as in "
                "gr.reduce(gr.zip(values, weights), ops.fsum, transform=lambda x, w: x * w)"
            )
        if built_in.module not in _WEIGHABLE:
            return built_in
        if built_in.ddof:
            raise ArgumentError("ddof has no one meaning with weights; leave one of the two out")
        return BuiltIn(f"weighted_{built_in.module}", conditions=conditions)

    if (variant := _with_built_ins(op, weigh)) == op:
        raise ArgumentError(
            f"weights would weigh nothing in {op!r}; they apply to sum, mean, var and std, also "
            "within stats and fuse. For another operator, multiply in the transform of a gr.zip"
        )
    return variant


def weighted_for(op: BinOp, element: DType, weights: DType) -> BinOp:
    is_integer = widened(element).kind != "f" and element.itemsize < 8
    return weighted(op, is_integer and (element.itemsize == 4 or weights.kind in "biu"))


def bounded(op: BinOp) -> BinOp:
    """The variant without guards, for floats whose sums and squares stay in float32's range."""

    def bound(built_in: BuiltIn) -> BuiltIn:
        if built_in.module in ("mean", "variance", "deviation", "stats"):
            return attrs.evolve(built_in, conditions=("BOUNDED",))
        return built_in

    return _with_built_ins(op, bound) if op._definition.traits.takes_soft else op


def with_known_count(op: BinOp) -> BinOp:
    """For a window of floats from which nothing is left out. See kernels/ops/window_mean.wesl."""
    definition = op._definition
    if not isinstance(definition, BuiltIn) or definition.module != "mean":
        return op
    variant = BuiltIn("window_mean", conditions=(*definition.conditions, "KNOWN_COUNT"))
    return BinOp._of(variant, op.commutative, op._name)


def leaves(op: BinOp) -> list[BinOp]:
    """The operators that `op` was fused from, in order, or else just `op`."""
    if not isinstance(op._definition, Fused):
        return [op]
    parts = (BinOp._of(part, op.commutative, name) for name, part in op._definition.parts)
    return [leaf for part in parts for leaf in leaves(part)]
