"""Exact quantiles: chooses between radix selections, and sorts small or weighted groups."""

from __future__ import annotations

import math
from typing import Any

import attrs
import numpy as np

from gpureduce._boxes import Shape
from gpureduce._errors import ArgumentError
from gpureduce._typing import DType
from gpureduce.algorithms._privatised import FEWER_CELLS
from gpureduce.algorithms._ranges_to_keys import with_keys
from gpureduce.algorithms._tiling import count_of
from gpureduce.algorithms.quantiles._radix import RankFinder
from gpureduce.algorithms.quantiles._ranks import METHODS, Fractions, Interpolation
from gpureduce.algorithms.quantiles._rows import select_in_rows
from gpureduce.algorithms.regions._weighted import weighted_quantiles
from gpureduce.algorithms.scan._grouped import running_sums
from gpureduce.algorithms.sort._groups import has_short_lines, sorted_groups
from gpureduce.algorithms.sort._radix import most_sorted
from gpureduce.algorithms.sort._sorted import SortOptions
from gpureduce.algorithms.windows._quantiles import window_quantiles
from gpureduce.gpu._code import ShaderParts, flags
from gpureduce.groups._kinds import Groups
from gpureduce.groups._overlapping import InRegions, InWindows
from gpureduce.inputs._selection import SelectedInput
from gpureduce.ops._elements import WGSL_NAMES, value_code, widened
from gpureduce.runtime._proxies import ConstantBuffer
from gpureduce.runtime._recording import Recording, Result
from gpureduce.runtime._results import layout_of
from gpureduce.wesl import Scalar

# A radix selection has 256 counts for each q of each group. So it is quicker than a sort only if a
# group has more than this many elements for each q.
_ELEMENTS_FOR_EACH_Q = 2048


def quantile_output(
    recording: Recording, value: DType, shape: Shape, q: Fractions, method: Interpolation
) -> tuple[Result, ShaderParts, dict[str, Any]]:
    """Room for the quantiles, and the code and resources with which a kernel writes them.

    `shape` is that of the groups and channels.
    """
    dtype = np.dtype(f"f{value.itemsize}") if method.blends else value
    result = recording.output(
        layout_of(Scalar(WGSL_NAMES[dtype])).shaped((*q.shape, *shape)), FEWER_CELLS
    )
    if method.blends and value.kind != "f" and value.itemsize == 4:
        exact = layout_of(Scalar("f64")).shaped(result.layout.shape)
        result = attrs.evolve(result, for_host=recording.output(exact, FEWER_CELLS))
    # What quantiles/result.wesl and ranks.wesl need.
    code = flags(BLENDS=method.blends, EXACT_READOUT=result.for_host)
    has_doubles = {"shader-f64", "shader-int64"} <= recording.device.features
    code |= flags(NATIVE_DOUBLES=has_doubles and value.itemsize == 4)
    resources = {
        "method": method.uniform(),
        "fractions": ConstantBuffer(method.table(q).tobytes()),
        "fraction_places": ConstantBuffer(np.array(q.places, np.uint32).tobytes()),
        "result_job": {"quantiles": len(q.places), "channels": math.prod(shape)},
        "quantiles_result": result.buffer,
        "exact_readout": result.for_host and result.for_host.buffer,
    }
    return result, code, resources


def quantiles(
    recording: Recording, input: SelectedInput, groups: Groups, q: Fractions, method: Interpolation
) -> Result:
    value, shape = widened(input.signature.element), (*groups.shape, *input.channel_shape)
    if input.has("weight") and method != METHODS["inverted_cdf"]:
        raise ArgumentError('quantiles with weights need method="inverted_cdf", as in NumPy')
    result, code, resources = quantile_output(recording, value, shape, q, method)
    options = SortOptions(weights=input.has("weight"), keeps_bits=False)
    if not options.weights and select_in_rows(
        recording, input, groups, len(q.distinct), code, resources
    ):
        return result
    if isinstance(groups, InWindows):
        window_quantiles(recording, input, groups, code, resources)
    elif isinstance(groups, InRegions) and options.weights:
        weighted_quantiles(recording, input, groups, code, resources)
    elif options.weights or has_short_lines(input, groups, options) or _are_small(input, groups, q):
        _pick(recording, input, groups, options, len(q.places), code, resources)
    elif groups.count:
        keyed, keys = with_keys(recording, input, groups), groups.key_count
        finder = RankFinder(recording, keyed, keys, len(q.distinct), 1 + method.blends)
        finder.record(resources, code)
        resources |= finder.resources(finder.passes)
        code |= finder.code | value_code(value, recording.device)
        recording.for_each(math.prod(result.layout.shape), "quantiles/finish.wesl", code, resources)
    return result


def _are_small(input: SelectedInput, groups: Groups, q: Fractions) -> bool:
    elements, most = count_of(input), groups.count * len(q.distinct) * _ELEMENTS_FOR_EACH_Q
    sortable = most_sorted(input.device, widened(input.signature.element).itemsize)
    can_be_sorted = not groups.is_whole and not isinstance(groups, InRegions)
    return can_be_sorted and elements < most and elements * input.numbers <= sortable


def _pick(
    recording: Recording,
    input: SelectedInput,
    groups: Groups,
    options: SortOptions,
    count: int,
    code: ShaderParts,
    resources: dict[str, Any],
) -> None:
    """Sorts the groups, and then picks `count` quantiles from each."""
    code |= value_code(widened(input.signature.element), recording.device)
    code |= flags(WEIGHTED=options.weights)
    for piece in sorted_groups(recording, input, groups, options):
        given = resources | piece.resources
        if piece.weights and piece.keys:
            sums = running_sums(recording, piece.weights, piece.keys, piece.count)
            given["running_weights"] = sums.buffer
        recording.for_each(piece.count * count, "quantiles/pick.wesl", code | piece.code, given)
