"""Generates the straight-line code of kernels/windows/sorting.wesl."""

from __future__ import annotations

from collections.abc import Iterator

from gpureduce._boxes import ceil_power_of_two
from gpureduce._memo import memoised
from gpureduce.gpu._code import ShaderParts, constants, generated


def _merge(wires: range) -> Iterator[tuple[int, int]]:
    """Batcher's odd-even merge of two sorted halves."""
    if len(wires) == 2:
        yield wires[0], wires[1]
    else:
        yield from _merge(wires[::2])
        yield from _merge(wires[1::2])
        yield from zip(wires[1:-1:2], wires[2::2], strict=True)


def _sort(wires: range) -> Iterator[tuple[int, int]]:
    if half := len(wires) // 2:
        yield from _sort(wires[:half])
        yield from _sort(wires[half:])
        yield from _merge(wires)


def _chosen(entries: range) -> str:
    """The entry at `rank`, by a tree of selects. An index would put all the entries in memory."""
    if len(entries) == 1:
        return f"held[{entries[0]}]"
    bit = ceil_power_of_two(len(entries)) // 2
    return f"select({_chosen(entries[:bit])}, {_chosen(entries[bit:])}, (rank & {bit}u) != 0u)"


@memoised
def network_code(entries: int) -> ShaderParts:
    # Wires past the last entry would hold what comes last anyway, so nothing moves on them.
    pairs = [(a, b) for a, b in _sort(range(ceil_power_of_two(entries))) if b < entries]
    loads = " ".join(f"sorting::load(corner, {nth}u);" for nth in range(entries))
    comparisons = " ".join(f"sorting::order({a}u, {b}u);" for a, b in pairs)
    text = f"""import gpureduce::windows::sorting;
import gpureduce::windows::sorting::held;
fn load(corner: u32) {{ {loads} }}
fn sort() {{ {comparisons} }}
fn entry_at(rank: u32) -> gpureduce::order::Unsigned {{ return {_chosen(range(entries))}; }}
"""
    return generated("network", text) | constants(ENTRIES=entries)
