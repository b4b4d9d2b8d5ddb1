"""Reduces by key without a sort, for operators that integer atomics can combine.

Integers may be combined in any order, and floats are added as long integers, so every run gives the
same bits. For 576 groups of a 4K image it takes a third of the time that sorting does, or less.
"""

from __future__ import annotations

from gpureduce.algorithms._fold import Fold, fold_of
from gpureduce.algorithms._privatised import MAX_ELEMENTS, Cells, PrivatisedHistogram, Sums
from gpureduce.algorithms._tiling import count_of
from gpureduce.gpu._code import ShaderParts, flags, mounted
from gpureduce.gpu._device import binding_limit
from gpureduce.gpu._words import packed_words
from gpureduce.inputs._input import Input
from gpureduce.ops._binop import BinOp
from gpureduce.ops._definitions import BuiltIn
from gpureduce.ops._elements import widened
from gpureduce.outputs._slots import Slots
from gpureduce.runtime._recording import Recording

_READ_TWICE = "index of extreme", "first or last"
_FROM_MOMENTS = "moments", "moments and extremes"
_MOMENTS = BinOp._of(BuiltIn("moments"), True, "moments")


def _cells(fold: Fold, is_stored: bool) -> tuple[Cells, ShaderParts] | None:
    """The cell that holds one accumulator, and its code. None if atomics cannot combine them."""
    value, atomic = widened(fold.element), fold.traits.atomic
    if atomic == "count":
        return Cells(1, may_spread=False), ShaderParts()
    if atomic == "exact sum":
        sums, binner = Sums(value, are_finite=False), mounted("binner", "reduce/exact_binner.wesl")
        code = sums.code | binner | flags("EXACT_SUM")
        return (sums.cells(1), code) if value.kind == "f" else None
    if atomic is None or value.itemsize == 8:
        return None
    if atomic in _FROM_MOMENTS:
        # A count, two extremes and two sums of two words each.
        cells, code = Cells(1, 7, "CELL_SUMS"), flags("MOMENTS")
        is_short = value.kind != "f" and fold.element.itemsize <= 2 and is_stored
        return (cells, code) if is_short else None
    if atomic in _READ_TWICE:
        code = flags("READS_TWICE", FIRST_OR_LAST=atomic == "first or last")
        return Cells(1, 2, "CELL_MAXIMA", may_spread=False), code
    if atomic == "extremes":
        words = packed_words("accumulator_words", fold.instance.accumulator, "op::Acc")
        return Cells(1, fold.state_words // fold.channels, "CELL_MAXIMA", may_spread=False), words
    sums = Sums(value, are_finite=value.kind != "f")
    return sums.cells(1), sums.code | flags(SUM_AND_COUNT=atomic == "sum and count")


def reduce_atomically(
    recording: Recording, input: Input, fold: Fold, groups: int, into: Slots
) -> bool:
    """Records the reduction and gives True, unless the operator or the size rules that out."""
    if not (found := _cells(fold, input.signature.is_stored)):
        return False
    cells, cell_code = found
    table_bytes = 4 * cells.words * groups * input.numbers
    if count_of(input) > MAX_ELEMENTS or table_bytes > binding_limit(recording.device):
        return False
    added = fold
    if fold.traits.atomic in _FROM_MOMENTS:
        added = fold_of(recording.device, _MOMENTS, fold.element, fold.channels)
    code = cell_code | added.code
    root = "privatised/tiles.wesl"
    if fold.traits.atomic != "exact sum":
        # Neighbouring texels tend to share a label.
        code, root = code | flags("SQUARE_QUADS"), "reduce/atomic_tiles.wesl"
    table = PrivatisedHistogram(recording, input, cells, code, groups, root)
    table.count({})
    if fold.traits.atomic in _READ_TWICE:
        recording.rereads, second = True, code | flags("SECOND_READ")
        PrivatisedHistogram(recording, input, cells, second, groups, root).count({})
    slots = into.bound(recording.device, groups * input.planes)
    table.drain("reduce/atomic_results.wesl", cell_code | fold.code, slots, table.grid(1))
    return True
