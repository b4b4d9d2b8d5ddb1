"""Inputs of one shape, read together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import attrs

from gpureduce._boxes import Box
from gpureduce._errors import ArgumentError
from gpureduce.gpu._code import mounted, renamed
from gpureduce.inputs._input import Chunk, Input, Placement, Signature, channel_code


def _pair_signature(first: Signature, second: Signature) -> Signature:
    channels = max(first.channels, second.channels)
    code = (
        mounted("source", "inputs/pair.wesl", channel_code(channels, "INPUT_CHANNELS"))
        | renamed(first.code, "source", "source.first")
        | renamed(second.code, "source", "source.second")
    )
    job = max(first.job, second.job, key=("buffer", "strided", "texture", "texels").index)
    gathers = first.gathers[0] or second.gathers[0], first.gathers[1] or second.gathers[1]
    texel_bytes = first.texel_bytes + second.texel_bytes
    return attrs.evolve(
        first, code=code, job=job, channels=channels, gathers=gathers, texel_bytes=texel_bytes
    )


@attrs.frozen(eq=False)
class _Pair(Input):
    first: Input
    second: Input

    @property
    def chunk_limit(self) -> int:
        return min(self.first.chunk_limit, self.second.chunk_limit)

    @property
    def memory_order(self) -> tuple[int, ...]:
        return self.first.memory_order

    @property
    def is_packed(self) -> bool:
        return self.first.is_packed and self.second.is_packed

    @property
    def is_ragged(self) -> bool:
        return self.first.is_ragged or self.second.is_ragged

    def parts(self) -> Iterator[Box]:
        overlaps = [
            self._overlap(one, other) for one in self.first.parts() for other in self.second.parts()
        ]
        filled = [box for box in overlaps if all(s.start < s.stop for s in box)]
        # Even an empty input has a part.
        yield from filled or overlaps[:1]

    def _overlap(self, one: Box, other: Box) -> Box:
        pairs = zip(one[:-1], other[:-1], strict=True)
        common = (slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in pairs)
        return (*common, slice(0, self.planes))

    def place(self, chunk: Chunk) -> Placement:
        first, second = self.first.place(chunk), self.second.place(chunk)
        return Placement(
            first.named("first") | second.named("second"),
            first.is_nested or second.is_nested,
            first.phases & second.phases,
            first.side_by_side,
        )


def zipped(members: Sequence[Input]) -> tuple[Input, list[str]]:
    """One input, and how WGSL reaches each member in an element `x`."""
    if len(members) == 1:
        return members[0], ["x"]
    first = members[0]
    rest, paths = zipped(members[1:])
    counts = {each.numbers for each in (first, rest)} - {1}
    if len(counts) > 1:
        raise ArgumentError(
            f"sources with {min(counts)} and {max(counts)} channels cannot be read together; "
            "give them the same number, or one"
        )
    extents = {"planes": max(first.planes, rest.planes), "samples": first.samples}
    pair = _Pair(
        _pair_signature(first.signature, rest.signature), first.shape, first, rest, **extents
    )
    if pair.signature.is_image and len(pair.shape) > 3:
        raise ArgumentError("beside a texture, a source can have at most three axes")
    if pair.signature.is_image and pair.planes > 1:
        raise ArgumentError("beside a texture, a source can have at most four components")
    return pair, ["x.first", *(f"x.second{path[1:]}" for path in paths)]
