"""An operator as the kernels of reductions and scans use it."""

from __future__ import annotations

import functools

import attrs
import wgpu

from gpureduce._boxes import ceil_div
from gpureduce._errors import ArgumentError
from gpureduce.gpu._code import Code, flags
from gpureduce.gpu._device import cached_on_device, most_threads
from gpureduce.gpu._words import laid_out_words, packed_words, scalars_of, word_count
from gpureduce.inputs._input import channel_code
from gpureduce.ops._binop import BinOp
from gpureduce.ops._elements import DType
from gpureduce.ops._instance import Instance
from gpureduce.policy._table import Shape, Size
from gpureduce.runtime._recording import Scratch, check_bindable
from gpureduce.runtime._results import Layout, layout_of
from gpureduce.wesl import Array

_LARGEST_STATE = 1 << 16
FEWER_TILES = "choose a larger block or workgroup, so that there are fewer tiles"


@attrs.frozen(eq=False, slots=False)
class Fold:
    """An operator for some type of element. A *state* is an accumulator for each channel."""

    op: BinOp
    element: DType
    instance: Instance
    channels: int
    # The size of a state in workgroup memory.
    state_bytes: int
    # Its size in a buffer, where it is packed into words.
    state_words: int
    holds_bool: bool

    @property
    def in_order(self) -> bool:
        return not self.op.commutative

    @property
    def only_arithmetic(self) -> bool:
        return self.op._definition.only_arithmetic

    @property
    def conditions(self) -> frozenset[str]:
        return self.instance.code.conditions

    @functools.cached_property
    def layout(self) -> Layout:
        """The layout of one result."""
        return layout_of(self.instance.result)

    @property
    def stored_bytes(self) -> int:
        """The size of a state in a buffer."""
        return 4 * self.state_words

    @property
    def slot_sizes(self) -> tuple[int, int]:
        """The bytes of the results for all channels, and of a state."""
        return self.layout.dtype.itemsize * self.channels, self.stored_bytes

    def words(self, package: str, **functions: tuple[tuple[str, str], ...]) -> Code:
        """A package that moves states as words. See `packed_words`."""
        state = Array(self.instance.accumulator, self.channels)
        return packed_words(package, state, "gpureduce::fold::state::State", **functions)

    @functools.cached_property
    def code(self) -> Code:
        """The operator, and the packages that move its states and results."""
        state_words = self.words(
            "state_words",
            readers=(
                ("read_partial", "walk::read_word"),
                ("read_kept", "gpureduce::outputs::slots::read_kept_word"),
                ("receive", "gpureduce::fold::mailbox::receive_word"),
            ),
            writers=(
                ("write_partial", "gpureduce::outputs::slots::write_partial_word"),
                ("send", "gpureduce::fold::mailbox::send_word"),
            ),
            mappers=(("shuffle_down", "gpureduce::fold::subgroup::shuffle_word"),),
        )
        write_word = "gpureduce::outputs::slots::write_result_word"
        results = laid_out_words("result_words", self.instance.result, "op::Finished", write_word)
        manner = channel_code(self.channels) | flags(
            ONLY_ARITHMETIC=self.only_arithmetic, BULKY=self.instance.is_bulky
        )
        return self.instance.code | manner | state_words | results

    def suited(self, shape: Shape) -> Shape:
        """A bulky operator gets few copies of its code, since each is slow to compile."""
        return attrs.evolve(shape, batch=1, unmasked=None) if self.instance.is_bulky else shape

    def mailbox(self, device: wgpu.GPUDevice, slots: int, key: object = None) -> Scratch:
        """The buffer of fold/mailbox.wesl. Its tags outlive a run, so each layout has its own."""
        rows = self.state_words + ceil_div(self.state_words, 31)
        return partials(device, 4 * rows * slots, ("mailbox", rows, key))


@cached_on_device
def fold_of(device: wgpu.GPUDevice, op: BinOp, element: DType, channels: int) -> Fold:
    instance = op._instance(element, device)
    state = Array(instance.accumulator, channels)
    # A state that fits no workgroup is refused by its size, without counting its words.
    if state.size > _LARGEST_STATE:
        return Fold(op, element, instance, channels, state.size, state.size // 4, False)
    holds_bool = instance.is_bool or any(each.name == "bool" for _, each, _ in scalars_of(state))
    return Fold(op, element, instance, channels, state.size, word_count(state), holds_bool)


def partials(device: wgpu.GPUDevice, size: int, key: object) -> Scratch:
    """A buffer for states that a later dispatch reads."""
    what = "the partial results"
    return Scratch(what, check_bindable(device, size, what, FEWER_TILES), key)


@attrs.frozen
class Request:
    """What the caller fixed of a launch shape. An array's sizes have one row."""

    workgroup: Size | None = None
    block: Size | None = None
    # The names of those two properties, for messages.
    names: tuple[str, str] = ("force_workgroup_size", "block_size")
    merge_block: int | None = None
    max_workgroups: int | None = None

    def check_threads(self, device: wgpu.GPUDevice, threads: int) -> None:
        if threads > most_threads(device):
            raise ArgumentError(
                f"{self.names[0]} asks for {threads} threads in a workgroup, but the device's "
                f"limit is {most_threads(device)}; choose a smaller one, or None"
            )
