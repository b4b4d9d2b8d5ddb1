"""Inputs whose element is a tuple: all the channels of a texel, or a row of an array."""

from __future__ import annotations

import attrs

from gpureduce._boxes import Shape
from gpureduce._errors import ArgumentError
from gpureduce._memo import memoised
from gpureduce.gpu._code import ShaderParts, flags, generated, renamed
from gpureduce.inputs._array import ArrayInput
from gpureduce.inputs._host import HostInput
from gpureduce.inputs._input import Chunk, Input, Placement, Signature, Wrapper
from gpureduce.ops._element_function import MOST_NUMBERS, TupleArgument
from gpureduce.policy._table import FEW_COPIES

# With more numbers than this, one quad for each thread keeps enough loads in flight.
_MOST_IN_BATCHES = 8
_PACKAGE = """import gpureduce::inputs::coordinates::Coordinates;
alias Element = array<numbers::Element, {length}>;
const CHANNELS = 1u;
fn enter(line: u32) {{ numbers::enter(line); }}
fn fetch(coordinates: Coordinates, together: bool) -> array<array<Element, 4>, 1> {{
    let read = {read};
    return array(array({elements}));
}}
"""


@memoised
def _signature(numbers: Signature) -> Signature:
    channels = range(numbers.channels)
    read = "numbers::fetch(coordinates, false)"
    if not numbers.is_image:
        read = f"array({', '.join(f'numbers::fetch_channel(coordinates, {k}u)' for k in channels)})"
    elements = (f"Element({', '.join(f'read[{k}][{n}]' for k in channels)})" for n in range(4))
    text = _PACKAGE.format(length=len(channels), read=read, elements=", ".join(elements))
    code = generated("source", text, scope=ShaderParts())
    code |= renamed(numbers.code, "source", "source.numbers")
    if len(channels) > _MOST_IN_BATCHES:
        code |= flags(FEW_COPIES)
    return attrs.evolve(numbers, code=code, channels=1)


@attrs.frozen(eq=False)
class Vectors(Wrapper):
    """The inner input has a channel for each number of the tuple."""

    @classmethod
    def of(cls, input: Input) -> Vectors:
        """From an input's channels or components if it has several, else from its last axis."""
        if isinstance(input, ArrayInput | HostInput):
            length = input.numbers if input.numbers > 1 or not input.shape else input.shape[-1]
            shape = *input.shape, *input.channel_shape
            check_vector_length(length if input.shape or input.numbers > 1 else 0, shape)
            input = input.with_rows_as_channels()
        signature = _signature(input.signature)
        return cls(signature, input.shape, input, samples=input.samples)

    @property
    def argument(self) -> TupleArgument:
        numbers = self.inner.signature
        return TupleArgument(numbers.element, numbers.channels, is_texel=numbers.is_image)

    def broadcast_to(self, shape: Shape) -> Vectors:
        channels = self.inner.broadcast_to(shape)
        return Vectors(_signature(channels.signature), shape, channels, samples=self.samples)

    def place(self, chunk: Chunk) -> Placement:
        placed = self.inner.place(chunk)
        return placed._replace(resources=placed.named("numbers"), loads_across_lines=False)


def check_vector_length(length: int, shape: Shape) -> None:
    if not 1 <= length <= MOST_NUMBERS:
        raise ArgumentError(
            f"vectors needs a last axis of 1 to {MOST_NUMBERS} numbers, not the shape {shape}; "
            "reshape it, or set components"
        )


def stored(input: Input) -> Input:
    """The input that holds the data."""
    return input.inner if isinstance(input, Vectors) else input
