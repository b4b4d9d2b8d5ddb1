"""An operator as the kernels of reductions and scans use it."""

from __future__ import annotations

import functools
from typing import Any

import attrs
import wgpu

from gpureduce._boxes import ceil_div
from gpureduce._errors import ArgumentError
from gpureduce._memo import memoised
from gpureduce._typing import DType
from gpureduce.gpu._code import ShaderParts, flags, mounted
from gpureduce.gpu._device import most_threads
from gpureduce.gpu._words import laid_out_words, packed_words, scalars_of, word_count
from gpureduce.inputs._input import channel_code
from gpureduce.ops._binop import BinOp
from gpureduce.ops._elements import DTYPES, widened
from gpureduce.ops._instance import Instance
from gpureduce.ops._traits import Traits
from gpureduce.outputs._slots import SlotBuffer, Slots
from gpureduce.policy._table import Extent, LaunchShape
from gpureduce.runtime._proxies import Persistent, Scratch
from gpureduce.runtime._recording import Recording, Result, check_bindable
from gpureduce.runtime._results import Layout, layout_of
from gpureduce.wesl import Array

_LARGEST_STATE = 1 << 16
FEWER_TILES = "choose a larger block or workgroup, so that there are fewer tiles"
_LESS = "use an operator with a smaller accumulator, or reduce a part of the source"


@attrs.frozen(eq=False, slots=False)
class Fold:
    """An operator, made concrete for a type of element and a number of channels.

    To *fold* is to combine many accumulators into one. A *state* is an accumulator for each
    channel.
    """

    op: BinOp
    element: DType
    instance: Instance
    channels: int
    # The size of a state in workgroup memory.
    state_bytes: int
    # The size of a state in a buffer, where it is packed into 32-bit words.
    state_words: int
    holds_bool: bool

    @property
    def in_order(self) -> bool:
        return not self.op.commutative

    @property
    def traits(self) -> Traits:
        return self.op._definition.traits

    @property
    def only_arithmetic(self) -> bool:
        return self.traits.only_arithmetic

    @functools.cached_property
    def layout(self) -> Layout:
        """The layout of one result."""
        return layout_of(self.instance.result)

    @property
    def stored_bytes(self) -> int:
        """The size of a state in a buffer."""
        return 4 * self.state_words

    @functools.cached_property
    def host_layout(self) -> Layout | None:
        return layout_of(self.instance.host_result) if self.instance.host_result else None

    def output(
        self, recording: Recording, shape: tuple[int, ...], remedy: str | None = None
    ) -> Result:
        """Room for results of this shape. `remedy` is the advice to give if they are too large."""
        result = recording.output(self.layout.shaped(shape), remedy)
        if self.host_layout is None:
            return result
        return attrs.evolve(
            result, for_host=recording.output(self.host_layout.shaped(shape), remedy)
        )

    def slots(self, result: Result | None = None, states: Any = None) -> Slots:
        """Where a kernel writes: finished results, states for a later dispatch, or both."""
        columns = [
            SlotBuffer(each.buffer, each.layout.dtype.itemsize * self.channels)
            if each
            else SlotBuffer(None, 0)
            for each in (result, result and result.for_host)
        ]
        return Slots(columns[0], columns[1], SlotBuffer(states, self.stored_bytes))

    def states(self, recording: Recording, count: int, remedy: str = _LESS) -> Scratch:
        """Room for states that a later dispatch reads."""
        return recording.scratch(count * self.stored_bytes, "the partial results", remedy)

    def words(self, package: str, **functions: tuple[tuple[str, str], ...]) -> ShaderParts:
        """A generated package whose functions move a whole state, one word at a time.

        Each of `functions` pairs the name of a generated function with the WESL function that moves
        one word.
        """
        state = Array(self.instance.accumulator, self.channels)
        return packed_words(package, state, "gpureduce::fold::state::State", **functions)

    @functools.cached_property
    def totals_code(self) -> ShaderParts:
        """The package `total_words`, which reads and writes the buffer of reduce/totals.wesl."""
        return self.words(
            "total_words",
            readers=(("read", "gpureduce::reduce::totals::read_word"),),
            writers=(("write", "gpureduce::reduce::totals::write_word"),),
        )

    @functools.cached_property
    def code(self) -> ShaderParts:
        """The operator, and the packages that move its states and results."""
        state_words = self.words(
            "state_words",
            readers=(
                ("read_partial", "gpureduce::fold::earlier_states::read_word"),
                ("read_kept", "gpureduce::outputs::slots::read_kept_word"),
                ("receive", "gpureduce::fold::tile_states::receive_word"),
            ),
            writers=(
                ("write_partial", "gpureduce::outputs::slots::write_partial_word"),
                ("send", "gpureduce::fold::tile_states::send_word"),
            ),
            mappers=(("shuffle_down", "gpureduce::fold::subgroup::shuffle_word"),),
        )
        write_word = "gpureduce::outputs::slots::write_result_word"
        results = laid_out_words("result_words", self.instance.result, "op::Finished", write_word)
        conditions = channel_code(self.channels) | flags(
            ONLY_ARITHMETIC=self.only_arithmetic,
            BULKY=self.instance.is_bulky,
            TREE_LOOPS=self.instance.is_bulky,
            LIFTS_FOURS=self.instance.lifts_fours,
            WHOLE_STATS=self.traits.atomic == "moments and extremes",
        )
        if host_result := self.instance.host_result:
            write_word = "gpureduce::outputs::slots::write_host_word"
            results |= laid_out_words("host_words", host_result, "op::ForHost", write_word)
            results |= flags("HOST_RESULTS")
        if self.traits.batch_folder and widened(self.element) == DTYPES["f32"]:
            conditions |= mounted("batches", self.traits.batch_folder) | flags("OWN_BATCHES")
        return self.instance.code | conditions | state_words | results

    def suited(self, shape: LaunchShape) -> LaunchShape:
        """The shape, without unrolling if the operator is bulky and so slow to compile."""
        return attrs.evolve(shape, batch=1, unmasked=None) if self.instance.is_bulky else shape

    def tile_states(self, device: wgpu.GPUDevice, slots: int, key: object = None) -> Persistent:
        """The buffer through which the workgroups of one dispatch pass states to each other.

        Its words carry tags that must stay in step from run to run. So dispatches that lay out
        their slots differently must give different values of `key`.
        """
        rows, what = self.state_words + ceil_div(self.state_words, 31) + 1, "the partial results"
        size = check_bindable(device, 4 * rows * slots, what, FEWER_TILES)
        return Persistent(what, size, ("tile_states", rows, key))


@memoised
def fold_of(device: wgpu.GPUDevice, op: BinOp, element: DType, channels: int) -> Fold:
    instance = op._instance(element, device)
    state = Array(instance.accumulator, channels)
    if state.size > _LARGEST_STATE:
        raise ArgumentError(
            f"an accumulator of {state.size:,} bytes exceeds any device's workgroup memory; use a "
            "smaller accumulator"
        )
    holds_bool = instance.is_bool or any(each.name == "bool" for _, each, _ in scalars_of(state))
    return Fold(op, element, instance, channels, state.size, word_count(state), holds_bool)


@attrs.frozen
class Request:
    """The parts of a launch shape that the user has fixed. For an array, each size is (n, 1)."""

    workgroup: Extent | None = None
    block: Extent | None = None
    # The public names of `workgroup` and `block`, for error messages.
    names: tuple[str, str] = ("force_workgroup_size", "block_size")
    merge_block: int | None = None
    max_workgroups: int | None = None

    def check_threads(self, device: wgpu.GPUDevice, threads: int) -> None:
        if threads > most_threads(device):
            raise ArgumentError(
                f"{self.names[0]} asks for {threads} threads in a workgroup, but the device's "
                f"limit is {most_threads(device)}; choose a smaller one, or None"
            )
