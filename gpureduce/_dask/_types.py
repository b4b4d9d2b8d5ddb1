"""The types of results, which a Dask array must declare. The client has no device to ask."""

from __future__ import annotations

import types
from typing import Any, NamedTuple

from dask.delayed import delayed

from gpureduce._boxes import Shape
from gpureduce._dask._reader import Operand, Reader
from gpureduce._dask._source import ChunkedSource
from gpureduce._errors import ArgumentError
from gpureduce._typing import DType
from gpureduce.gpu._device import default_device
from gpureduce.inputs._selection import WGSL_READS_NO_ZIP
from gpureduce.ops._binop import BinOp
from gpureduce.ops._element_function import ElementArgument, Indices, TupleArgument
from gpureduce.ops._elements import value_code, widened
from gpureduce.ops._expressions import PythonExpression, UserExpression, WgslExpression
from gpureduce.ops._instance import Instance, instantiate
from gpureduce.ops._variants import weighted_for

# Stands in for a device. Results have the same types on one that lacks these features.
_FULL_DEVICE: Any = types.SimpleNamespace(features={"shader-f64", "shader-int64"})


class Values(NamedTuple):
    """What a function gives for an element: one number, or a tuple."""

    dtype: DType
    channel_shape: Shape


def values_of(source: ChunkedSource, function: UserExpression | None) -> Values:
    reader = source.reader
    if function is None:
        return Values(reader.first.dtype, reader.first.row)
    if isinstance(function, PythonExpression):
        arguments = [_argument(each, len(source.shape)) for each in reader.members]
        translated = function.translated(arguments, frozenset(), tuples=True)
        return Values(translated.result, (translated.length,) if translated.length else ())
    if len(reader.members) > 1 or reader.first.row:
        raise ArgumentError(WGSL_READS_NO_ZIP)
    # Only a driver knows WGSL's typing rules, so a task that reads no chunk asks one.
    return Values(delayed(_type_of)(function, reader.first.dtype).compute(), ())


def _argument(member: Any, rank: int) -> ElementArgument:
    if not isinstance(member, Operand):
        return Indices(rank)
    return (
        TupleArgument(member.dtype, member.row[0], is_texel=False) if member.row else member.dtype
    )


def _type_of(function: WgslExpression, element: DType) -> DType:
    device = default_device()
    return function.apply("typed", element, 1, value_code(widened(element), device), device).result


def instance_of(op: BinOp, element: DType, reader: Reader) -> Instance:
    if weights := reader.properties.get("weights"):
        op = weighted_for(op, element, weights.dtype)
    return instantiate(op._definition, "op", element, value_code(widened(element), _FULL_DEVICE))
