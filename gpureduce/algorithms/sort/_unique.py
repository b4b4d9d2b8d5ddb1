"""The distinct values and their counts: a sort, then the first of each run of equal values."""

from __future__ import annotations

from gpureduce.algorithms._radix_keys import KeyEncoding
from gpureduce.algorithms.select._layouts import unique_layout
from gpureduce.algorithms.select._select import compact
from gpureduce.algorithms.sort._sort import check_one_number, sort_all
from gpureduce.algorithms.sort._sorted import SortOptions
from gpureduce.gpu._code import flags
from gpureduce.inputs._array import ArrayInput
from gpureduce.inputs._selection import SelectedInput
from gpureduce.inputs._side_inputs import side_input
from gpureduce.ops._elements import DTYPES, value_code
from gpureduce.runtime._recording import Recording, Result

_REMEDY = "take a part of the source"


def unique(recording: Recording, input: SelectedInput) -> Result:
    check_one_number(input, "Unique")
    device = recording.device
    (values,), length = sort_all(recording, input, SortOptions())
    result = recording.output(unique_layout(input.signature.element).shaped(values.shape), _REMEDY)
    code = value_code(values.dtype, device)
    order = KeyEncoding(8 * values.dtype.itemsize).order(descending=False)
    is_first = recording.array(DTYPES["u32"], values.shape, "the runs of values", _REMEDY)
    resources = {"sorted_values": values.buffer, "unique_words": is_first.buffer, **order}
    recording.for_each(length, "sort/unique.wesl", code | flags("MARKS"), resources)

    marked = SelectedInput.of(device, is_first, length).beside(
        side_input("mask", ArrayInput.of(is_first, device))
    )
    starts = compact(recording, marked, "indices")
    resources |= {"run_starts": starts.buffer, "unique_words": result.buffer}
    resources |= length.resources(device, "value_count.")
    recording.for_each(
        starts.length, "sort/unique.wesl", code | length.code("value_count"), resources
    )
    recording.fill(result.tail(), starts.length)
    return result
