"""Chooses the reduction that fits a grouping."""

from __future__ import annotations

from gpureduce.algorithms._fold import Request, fold_of
from gpureduce.algorithms._lines import Lines
from gpureduce.algorithms._ranges_to_keys import FEWER_GROUPS, with_keys
from gpureduce.algorithms.reduce._by_key import reduce_by_key
from gpureduce.algorithms.reduce._lines import LineFolder, reduce_row_by_row
from gpureduce.algorithms.reduce._segments import reduce_segments
from gpureduce.algorithms.reduce._tiles import reduce_whole
from gpureduce.algorithms.regions._reduce import RegionFolder
from gpureduce.algorithms.windows._reduce import reduce_windows
from gpureduce.groups._kinds import Along, Groups, InBoxes, InSegments
from gpureduce.groups._overlapping import InRegions, InWindows
from gpureduce.inputs._input import Input
from gpureduce.inputs._selection import SelectedInput
from gpureduce.ops._binop import BinOp
from gpureduce.runtime._recording import Recording, Result

# If order matters, an image this high and wide is reduced row by row, which reads it faster.
_FEWEST_ROWS = 32


def _has_many_rows(input: Input) -> bool:
    is_one_image = input.signature.is_image and input.samples == 1 and len(list(input.parts())) == 1
    return is_one_image and min(input.shape) > 0 and min(input.shape[-2:]) >= _FEWEST_ROWS


def reduce(
    recording: Recording, input: SelectedInput, op: BinOp, groups: Groups, request: Request
) -> Result:
    """Reduces each group. The result has the groups' axes, and then the channels."""
    if isinstance(groups, InWindows):
        return reduce_windows(recording, input, op, groups)
    shape = (*groups.shape, *input.channel_shape)
    if groups.is_whole and input.planes == 1:
        if not op.commutative and request == Request() and _has_many_rows(input):
            return reduce_row_by_row(recording, input, op).shaped(shape)
        return reduce_whole(recording, input, op, request).shaped(shape)
    fold = fold_of(recording.device, op, input.signature.element, input.signature.channels)
    if isinstance(groups, Along | InBoxes):
        folder = LineFolder(recording.device, Lines.of(input, groups), op, request)
        result = fold.output(recording, shape)
        folder.record(recording, fold.slots(result))
        recording.spares.append(folder.merge.kernel)
        return result
    result = fold.output(recording, shape, FEWER_GROUPS)
    if not groups.count:
        return result
    if isinstance(groups, InRegions):
        RegionFolder(recording, input, fold, groups, request).record(fold.slots(result))
    elif isinstance(groups, InSegments) and groups.axis is None:
        reduce_segments(recording, input, fold, groups, fold.slots(result), request)
    else:
        keyed = with_keys(recording, input, groups, has_index=fold.traits.reads_index)
        reduce_by_key(recording, keyed, fold, groups.count, fold.slots(result))
    return result
