"""One or two quantiles of each long row, with a workgroup for each. See quantiles/rows.wesl.

The medians of the rows of 4K take 80 µs on an H100, and 250 if the rows are sorted.
"""

from __future__ import annotations

from typing import Any

from gpureduce.algorithms._radix_keys import encoding_of
from gpureduce.algorithms._tiling import Tiling, tiles_of
from gpureduce.algorithms.scan._launch import tree_states
from gpureduce.gpu._code import ShaderParts, constants, mounted
from gpureduce.groups._kinds import Along, Groups
from gpureduce.inputs._selection import SelectedInput
from gpureduce.runtime._recording import Kernel, Recording

# Shorter rows are quicker to sort. Longer rows, or fewer rows, need several workgroups for each.
_LENGTHS, _COUNTS = range(1025, 1 << 16), range(64, 1 << 16)
_THREADS = 256


def select_in_rows(
    recording: Recording,
    input: SelectedInput,
    groups: Groups,
    distinct: int,
    code: ShaderParts,
    resources: dict[str, Any],
) -> bool:
    """Records the quantiles and gives True, or gives False if this method does not suit."""
    if recording.policy.is_cpu or distinct > 2 or not isinstance(groups, Along):
        return False
    signature, length = input.signature, groups.axes.line_length
    is_suited = groups.are_rows and length in _LENGTHS and groups.count in _COUNTS
    encoding = encoding_of(signature).reversible
    if not (is_suited and input.numbers == 1 and encoding.bits <= 32):
        return False
    tiling = Tiling(_THREADS, (2, 2), 1, 1, signature.is_image)
    chunk, *others = tiles_of(input, tiling)
    if others:
        return False
    code |= signature.code | tiling.walk(chunk.is_nested) | mounted("op", "scan/count.wesl")
    code |= constants(TREE_STATES=tree_states(_THREADS), BIN_BITS=(4 * _THREADS).bit_length() - 1)
    code |= encoding.code | constants(GREATEST_KEY=(1 << encoding.bits) - 1)
    size = input.shape[:-3:-1] if signature.is_image else (chunk.length, 1)
    job = {"size": size, "row_length": length, "has_layers": chunk.grid[2] > 1}
    resources = {**resources, **chunk.resources, "rows_job": job}
    recording.dispatch(Kernel("quantiles/rows.wesl", code), resources, (distinct, groups.count, 1))
    return True
