"""One or two quantiles, each found by one workgroup: within a bracket from a sample, or of a row.

On an H200 that takes about half the time of a radix selection, or of sorting the rows of 4K.
See kernels/quantiles/brackets.wesl.
"""

from __future__ import annotations

import math
from typing import Any

from gpureduce.algorithms._codes import coding_of
from gpureduce.algorithms._tiling import Tiles, Tiling, count_of, threads_of, tiles_of
from gpureduce.algorithms.scan._launch import tree_states
from gpureduce.gpu._code import ShaderParts, constants, flags, mounted
from gpureduce.gpu._device import most_threads
from gpureduce.groups._kinds import Along, Groups
from gpureduce.inputs._selection import SelectedInput
from gpureduce.runtime._proxies import Persistent, Scratch
from gpureduce.runtime._recording import Kernel, Recording

# A smaller source stays in the cache between reads. A larger one would take too long after a miss.
_ELEMENTS = range(1 << 21, (1 << 27) + 1)
# In standard deviations. A bracket then misses about once in a million runs.
_REACH = 4.0
# One workgroup selects among the candidates, which only pays while they are this share of all.
_MOST_CANDIDATES = 0.03
_SAMPLES_EACH, _GATHER_THREADS = 8, 32
# Shorter rows are quicker to sort, and longer or fewer ones to share out among workgroups.
_ROW_LENGTHS, _ROWS = range(1025, 1 << 16), range(64, 1 << 16)


def select_in_workgroups(
    recording: Recording,
    input: SelectedInput,
    groups: Groups,
    q: tuple[float, ...],
    code: ShaderParts,
    resources: dict[str, Any],
) -> bool:
    """False, with nothing recorded, if the source or the distinct fractions `q` do not suit."""
    signature, policy = input.signature, recording.policy_for(input.signature.code)
    is_plain = input.numbers == input.samples == 1 and coding_of(signature).bits == 32
    if not (policy.waits and is_plain and len(q) <= 2 and isinstance(groups, Along)):
        return False
    shape, is_image = policy.shape("brackets"), signature.is_image
    tile = shape.workgroup[0] * shape.block[0], shape.workgroup[1] * shape.block[1]
    manner = {"square_quads": signature.gathers[0], "patch": shape.workgroup} if is_image else {}
    tiling = Tiling.of(
        threads_of(input.device, shape), tile, shape.batch, is_image=is_image, **manner
    )
    chunk, *others = tiles_of(input, tiling)
    if others or tiling.batch != 4 or input.has("end"):
        return False
    job = {"shares": (0, 0), "flips": (0, 0), "reach": 0, "room": 0, "layers": chunk.grid[2]}
    resources = {**resources, **chunk.resources, "bracket_job": job}
    if groups.is_whole:
        return _in_brackets(recording, input, tiling, chunk, q, code, resources)
    length, is_reduced = groups.axes.line_length, list(groups.axes.is_reduced)
    if is_reduced != sorted(is_reduced) or length not in _ROW_LENGTHS or groups.count not in _ROWS:
        return False
    code |= _workgroup_code(input, chunk, tiling.threads) | flags("ROWS")
    resources["row_job"] = {"length": length}
    recording.dispatch(Kernel("quantiles/select.wesl", code), resources, (len(q), groups.count, 1))
    return True


def _workgroup_code(input: SelectedInput, chunk: Tiles, threads: int) -> ShaderParts:
    """For a kernel that fetches elements one by one, and calls quantiles/narrow.wesl."""
    code = Tiling(threads, (2, 2), 1, 1, input.signature.is_image).walk(chunk.is_nested)
    code |= constants(TREE_STATES=tree_states(threads), BIN_BITS=(4 * threads).bit_length() - 1)
    return code | input.signature.code | mounted("op", "sort/counts.wesl")


def _in_brackets(
    recording: Recording,
    input: SelectedInput,
    tiling: Tiling,
    chunk: Tiles,
    q: tuple[float, ...],
    code: ShaderParts,
    resources: dict[str, Any],
) -> bool:
    count, threads = count_of(input), min(most_threads(input.device), 1024)
    shares, samples = [min(each, 1 - each) for each in q], _SAMPLES_EACH * threads
    # As in sample.wesl, in places of the sample.
    width = 2 * _REACH * (math.sqrt(max(shares) * samples) + 1.5) + 1
    if count not in _ELEMENTS or width > _MOST_CANDIDATES * samples:
        return False
    room = int((width + 6 * math.sqrt(width) + 8) * count / samples) // 4 * 4 + 4
    flips = [0xFFFFFFFF * (each > 0.5) for each in q]
    resources["bracket_job"] |= {
        "shares": (*shares, 0)[:2],
        "flips": (*flips, 0)[:2],
        "reach": _REACH,
        "room": room,
    }
    sizes = {
        "bracket_ends": 16,
        "bracket_counts": 48,
        "sampled_codes": 8 * samples,
        "candidates": 4 * room * len(q),
    }
    resources |= {name: Scratch(size) for name, size in sizes.items()}
    resources["sample_seed"] = Persistent("the seed of a sample", 4)
    alone, collects = _workgroup_code(input, chunk, threads), tiling.walk(chunk.is_nested)
    collects |= input.signature.code | flags(TWO_BRACKETS=len(q) == 2)
    gathers = Kernel("quantiles/gather.wesl", _workgroup_code(input, chunk, _GATHER_THREADS))
    recording.dispatch(gathers, resources, (samples // 4 // _GATHER_THREADS, 1, 1))
    recording.dispatch(Kernel("quantiles/sample.wesl", alone), resources, (2 * len(q), 1, 1))
    recording.dispatch(Kernel("quantiles/collect.wesl", collects), resources, chunk.grid)
    recording.dispatch(Kernel("quantiles/select.wesl", alone | code), resources, (len(q), 1, 1))
    return True
