"""The best k of each region.

One sort ranks the whole source. A selection finds each region's k-th rank, and the ranks up to that
are collected and sorted.
"""

from __future__ import annotations

from gpureduce.algorithms._tiling import Tiling
from gpureduce.algorithms.quantiles._quantiles import quantiles
from gpureduce.algorithms.quantiles._ranks import Fractions, Interpolation
from gpureduce.algorithms.regions._ranks import PAST_ALL, ranks_of
from gpureduce.algorithms.regions._tiles import FEWER_REGIONS, RegionTiling, region_tiles
from gpureduce.algorithms.sort._sort import sort, sort_all
from gpureduce.algorithms.sort._sorted import SortedGroups, SortOptions
from gpureduce.groups._kinds import Along
from gpureduce.groups._overlapping import InRegions
from gpureduce.inputs._selection import SelectedInput
from gpureduce.ops._elements import DTYPES, value_code
from gpureduce.runtime._length import Length
from gpureduce.runtime._recording import ITEM_THREADS, Kernel, Recording

_WHAT = "the best of each region", f"{FEWER_REGIONS}, or a smaller k"
_THREAD_QUADS = 16


def best_of_regions(
    recording: Recording, input: SelectedInput, regions: InRegions, options: SortOptions, k: int
) -> list[SortedGroups]:
    """The first k of each sorted region, as a list of one item. With no regions it is empty."""
    if not regions.count:
        return []
    device, u32, shape = recording.device, DTYPES["u32"], (regions.count, k)
    (values, order), length = sort_all(recording, input, options)
    ranks = SelectedInput.of(device, ranks_of(recording, order, length, input.shape))
    # By this method the quantile 0 is the k-th element, or else the last.
    last = quantiles(
        recording, ranks, regions, Fractions((), (0.0,), (0,)), Interpolation("down", k)
    )

    found, counts = recording.array(u32, shape, *_WHAT), recording.array(u32, shape[:1], *_WHAT)
    recording.fill(found, PAST_ALL)
    recording.fill(counts, Length(0))
    tiling = Tiling(ITEM_THREADS, (4 * ITEM_THREADS, 1), 1, 1)
    kernel = Kernel("regions/collect.wesl", ranks.signature.code | tiling.code)
    resources = {"collect_job": {"k": k}, "last_ranks": last.buffer}
    resources |= {"found_counts": counts.buffer, "found_ranks": found.buffer}
    for tiled in region_tiles(
        recording, ranks, regions, RegionTiling(ITEM_THREADS * _THREAD_QUADS)
    ):
        recording.dispatch(tiled.applied_to(kernel), tiled.resources | resources, tiled.grid)

    rows = SelectedInput.of(device, found)
    in_order = sort(recording, rows, Along.of(shape, 1), descending=False, indices=False)
    best, indices = (recording.array(each, (found.size,), *_WHAT) for each in (values.dtype, u32))
    resources = {"sorted_values": values.buffer, "sorted_indices": order.buffer}
    resources |= {
        "ranks": in_order.buffer,
        "values_out": best.buffer,
        "indices_out": indices.buffer,
    }
    recording.for_each(
        found.size, "regions/unrank.wesl", value_code(values.dtype, device), resources
    )
    return [SortedGroups(0, regions.count, counts, best, indices, steps=(k, 1))]
