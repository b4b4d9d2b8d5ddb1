"""Counts, sums and means for each label, as a tally.

Integers may be added atomically in any order, and a tally adds floats as long integers. So these
operators need no turns. While the table fits in workgroup memory, scattered labels cost little.
"""

from __future__ import annotations

import wgpu

from gpureduce.algorithms._fold import Fold
from gpureduce.algorithms._tally import MAX_ELEMENTS, Cells, Sums, Tally
from gpureduce.algorithms._tiling import count_of
from gpureduce.gpu._code import Code, flags
from gpureduce.gpu._device import binding_limit
from gpureduce.inputs._input import Input
from gpureduce.ops._definitions import BuiltIn
from gpureduce.ops._elements import widened
from gpureduce.outputs._slots import Slots
from gpureduce.runtime._recording import Dispatch


def tally_labels(
    device: wgpu.GPUDevice, input: Input, fold: Fold, groups: int, into: Slots
) -> list[Dispatch] | None:
    """None for another operator, or for more than a tally can hold."""
    value, definition = widened(fold.element), fold.op._definition
    sums = Sums(value, are_finite=value.kind != "f")
    if definition == BuiltIn("count"):
        cells, code = Cells(1, may_spread=False), Code()
    elif definition in (BuiltIn("sum"), BuiltIn("mean")) and value.itemsize == 4:
        cells, code = sums.cells(1), sums.code | flags(AVERAGES=definition == BuiltIn("mean"))
    else:
        return None
    table_bytes = 4 * cells.words * groups * input.numbers
    if count_of(input) > MAX_ELEMENTS or table_bytes > binding_limit(device):
        return None
    # Neighbouring texels tend to share a label.
    code |= fold.code | flags("SQUARE_QUADS")
    tally = Tally(device, input, cells, code, groups, "reduce/label_sums.wesl")
    slots = into.bound(device, groups * input.planes)
    totals = tally.then("reduce/label_totals.wesl", code, slots, tally.grid(1))
    return [*tally.read({}), *totals]
