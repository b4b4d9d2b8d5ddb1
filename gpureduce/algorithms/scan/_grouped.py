"""`PrefixScan`: of any source, along several axes in turn, or within groups."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import attrs

from gpureduce import ops
from gpureduce._axes import Axes
from gpureduce._errors import ArgumentError
from gpureduce._typing import DType
from gpureduce.algorithms._columns import materialised, write_column
from gpureduce.algorithms._fold import Fold, Request, fold_of
from gpureduce.algorithms._ranges_to_keys import with_keys
from gpureduce.algorithms._tiling import count_of
from gpureduce.algorithms.scan._initial import encode_initial
from gpureduce.algorithms.scan._output import Output
from gpureduce.algorithms.scan._scan import Scan, record_scan
from gpureduce.algorithms.sort._radix import check_sortable, group_encoding, radix_sort
from gpureduce.groups._kinds import Groups, InSegments, Keys
from gpureduce.groups._lowering import index_along
from gpureduce.inputs._array import ArrayInput
from gpureduce.inputs._selection import SelectedInput
from gpureduce.inputs._side_inputs import SideInput
from gpureduce.ops._binop import BinOp
from gpureduce.ops._definitions import BuiltIn
from gpureduce.ops._elements import WGSL_NAMES, widened
from gpureduce.ops._segmented import segmented
from gpureduce.runtime._length import Length
from gpureduce.runtime._recording import Recording, Result
from gpureduce.runtime._view import View
from gpureduce.wesl import Scalar


class ScanOptions(NamedTuple):
    axis: int | tuple[int, ...] | None
    exclusive: bool
    initial: Any
    # The type of the accumulator, if that is a sum in 64 bits of narrower integers.
    wide_sum: DType | None
    # The 8- or 16-bit type that a result of the elements' own type is stored as.
    narrow: DType | None
    request: Request


def prefix_scan(
    recording: Recording, input: SelectedInput, op: BinOp, groups: Groups, options: ScanOptions
) -> Result:
    """With no axis and no grouping, it scans the flattened input, as NumPy does."""
    device, signature, axis = recording.device, input.signature, options.axis
    is_grouped = isinstance(groups, Keys | InSegments)
    shape = (
        (count_of(input),) if (axis is None and not is_grouped) or input.is_ragged else input.shape
    )
    shape, filled = (*shape, *input.channel_shape), input.filled
    fold = fold_of(device, op, signature.element, signature.channels)
    accumulator = None if isinstance(op._definition, BuiltIn) else fold.instance.accumulator
    if options.wide_sum is not None:
        accumulator = Scalar(WGSL_NAMES[options.wide_sum])
    element = widened(signature.element)
    if options.narrow is not None and fold.traits.picks_element and element.kind != "f":
        # `initial` may become an output as it is, so it must fit the outputs' type.
        element = options.narrow
    initial = encode_initial(options.initial, accumulator, element, input.whole_numbers)
    initial = initial.of_components(input.own_numbers, input.whole_numbers)
    fields: dict[str, Any] = {"exclusive": options.exclusive, "request": options.request}
    if is_grouped:
        fold = fold_of(device, segmented(op), signature.element, signature.channels)
        initial = initial.with_keys(input.numbers)
        scan = _in_groups(recording, with_keys(recording, input, groups), fold, groups, fields)
    else:
        scan = _along_axes(recording, input, fold, axis, fields)
    scan = attrs.evolve(scan, initial=initial, ends_early=filled is not None and scan.order is None)
    is_own_type = fold.instance.result == Scalar(WGSL_NAMES[widened(signature.element)])
    narrow = options.narrow if is_own_type else None
    result = record_scan(
        recording, scan, Output(fold, input.planes, fold.instance.result, False, narrow)
    )
    if host_result := fold.instance.host_result:
        recording.rereads = True
        result = attrs.evolve(
            result,
            for_host=record_scan(recording, scan, Output(fold, input.planes, host_result, True)),
        )
    return result.shaped(shape)


def _along_axes(
    recording: Recording,
    input: SelectedInput,
    fold: Fold,
    axis: int | tuple[int, ...] | None,
    fields: dict[str, Any],
) -> Scan:
    """Records the scans along all axes but the last, and gives the scan that is left to record.

    The earlier scans write states instead of finished results, so any operator will do.
    """
    if axis == ():
        raise ArgumentError("a scan needs an axis to run along, or axis=None for all in one")
    input = materialised(recording, input, 0) if input.signature.is_image else input
    # The innermost axis comes first, so that elements are combined in source order.
    first, *later = (
        sorted((k % len(input.shape) for k in axis), reverse=True)
        if isinstance(axis, tuple)
        else [axis]
    )
    scan = Scan(input, fold, Axes.of(input.shape, first), **fields)
    if later and fold.traits.reads_index:
        scan = attrs.evolve(scan, input=input.beside(index_along(Axes.of(input.shape, axis))))
    for each in later:
        states = record_scan(recording, scan, Output(fold, input.planes)).buffer
        scan = Scan.of_states(fold, states, input.shape, input.planes, each, **fields)
    return scan


def _in_groups(
    recording: Recording, input: SelectedInput, fold: Fold, groups: Groups, fields: dict[str, Any]
) -> Scan:
    """Segments are scanned where they lie. Other groups are scanned in the order of their keys."""
    count, order = count_of(input), None
    if isinstance(groups, Keys):
        check_sortable(recording.device, count, 4)
    if input.signature.is_image or (
        isinstance(groups, Keys) and input.chunk_limit < math.prod(input.extents)
    ):
        input = materialised(recording, input, groups.count)
    if isinstance(groups, Keys):
        keys = write_column(recording, input, "labels", groups.count)
        _, order = radix_sort(recording, keys, group_encoding(groups.count), Length(count), [None])
    axis = groups.axis if isinstance(groups, InSegments) else None
    return Scan(input, fold, Axes.of(input.shape, axis), groups=groups.count, order=order, **fields)


def running_sums(recording: Recording, weights: View, keys: View, groups: int) -> View:
    """The running sum of float64 weights within each run of equal keys."""
    device = recording.device
    labelled = SelectedInput.of(device, weights).beside(
        SideInput("label", (ArrayInput.of(keys, device),), "{0}")
    )
    fold = fold_of(device, segmented(ops.sum), weights.dtype, 1)
    scan = Scan(labelled, fold, Axes.of(weights.shape, None), groups=groups)
    return record_scan(recording, scan, Output(fold, 1, fold.instance.result)).view
