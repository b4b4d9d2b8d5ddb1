"""Weighted quantiles of regions.

One sort ranks the whole source. Each quantile's rank is then found bit by bit, from the weight that
its region has before a trial rank. See kernels/regions/bisect.wesl.
"""

from __future__ import annotations

from typing import Any

import attrs

from gpureduce import ops
from gpureduce.algorithms._columns import write_column
from gpureduce.algorithms._fold import Request, fold_of
from gpureduce.algorithms._radix_keys import encoding_of
from gpureduce.algorithms.regions._numbers import RegionNumber
from gpureduce.algorithms.regions._ranks import PAST_ALL, ranks_of
from gpureduce.algorithms.regions._reduce import RegionFolder
from gpureduce.algorithms.regions._tiles import FEWER_REGIONS
from gpureduce.algorithms.sort._radix import radix_sort
from gpureduce.gpu._code import ShaderParts
from gpureduce.groups._overlapping import InRegions
from gpureduce.inputs._array import ArrayInput
from gpureduce.inputs._selection import Choices, SelectedInput, select
from gpureduce.inputs._side_inputs import SideInput
from gpureduce.ops._elements import DTYPES, value_code
from gpureduce.runtime._length import Length
from gpureduce.runtime._recording import Recording


def weighted_quantiles(
    recording: Recording,
    input: SelectedInput,
    regions: InRegions,
    code: ShaderParts,
    resources: dict[str, Any],
) -> None:
    """`code` and `resources` come from `quantile_output`, and say which q to write where."""
    if not regions.count:
        return
    device, shape = recording.device, (*input.shape, input.numbers)
    # What is left out has the value 0 here, and no weight.
    values, weights = (
        write_column(recording, input, item) for item in ("values", "nonnegative weights")
    )
    length = Length(values.size)
    values, order = radix_sort(recording, values, encoding_of(input.signature), length, [None])
    ranks = ranks_of(recording, order, length, shape)
    count, bits = resources["result_job"]["quantiles"], max(values.size - 1, 1).bit_length()
    trials = recording.array(DTYPES["u32"], (regions.count, count), "the ranks", FEWER_REGIONS)
    adding = fold_of(device, ops.sum, weights.dtype, 1)
    greatest = fold_of(device, ops.max, ranks.dtype, 1)
    code |= value_code(values.dtype, device)
    for number in range(input.numbers):
        own = [each.reshaped(shape).take((..., number)) for each in (ranks, weights)]
        last = greatest.output(recording, regions.shape, FEWER_REGIONS)
        ranked = SelectedInput.of(device, own[0])
        RegionFolder(recording, ranked, greatest, regions, Request()).record(greatest.slots(last))

        # Each q is read as a plane: the same elements again, with a trial rank of its own.
        rank, weight = (attrs.evolve(ArrayInput.of(each, device), planes=count) for each in own)
        trial = RegionNumber.looked_up(input.shape, regions, trials)
        before = select(
            device, [weight], Choices(), (SideInput("test", (rank, trial), "{0} < {1}"),)
        )
        folder = RegionFolder(recording, before, adding, regions, Request())
        total, reached = (adding.output(recording, trials.shape, FEWER_REGIONS) for _ in range(2))
        recording.fill(trials, PAST_ALL)
        folder.record(adding.slots(total))
        recording.fill(trials, Length(1 << bits - 1))
        given = resources | {"sorted_values": values.buffer, "last_ranks": last.buffer}
        given |= {"total_weights": total.buffer, "weights_before": reached.buffer}
        for bit in reversed(range(bits)):
            folder.record(adding.slots(reached))
            job = {"bit": 1 << bit, "number": number, "numbers": input.numbers}
            step = given | {"bisect_job": job, "trials": trials.buffer}
            recording.for_each(trials.size, "regions/bisect.wesl", code, step)
