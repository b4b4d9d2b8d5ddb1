"""Opens what `by` holds, and gives each element the flat number of its group."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs

from gpureduce._errors import ArgumentError
from gpureduce.algorithms.histogram._key import bin_key
from gpureduce.api._bins import opened_range
from gpureduce.api._sourced import Sourced
from gpureduce.api._types import Among, Bins
from gpureduce.groups._keys import (
    Key,
    KeyNumbers,
    among_key,
    computed_numbers,
    flat_label,
    function_key,
)
from gpureduce.groups._lowering import check_group_count
from gpureduce.inputs._host import host_array
from gpureduce.inputs._kinds import HOST_ARRAYS, kind_of
from gpureduce.inputs._selection import Choices, SelectedInput, as_held, select
from gpureduce.inputs._side_inputs import HostCopy, SideInput, count_groups
from gpureduce.ops._expressions import UserExpression
from gpureduce.runtime._captures import Captures


@attrs.frozen
class KeyOpener:
    """Adds a work's keys to its input, as one side input."""

    work: Sourced
    captures: Captures
    # The source, before it has keys.
    input: SelectedInput
    # The tests that leave out masked elements, and those past a count.
    absences: Sequence[SideInput]

    def labelled(self, keys: Sequence[Any], reads: Sequence[list[SideInput]]) -> SelectedInput:
        """For each key, `reads` has its side input and any test of its mask, or else nothing."""
        opened = [
            self._key(key, read, f"key_{number}")
            for number, (key, read) in enumerate(zip(keys, reads, strict=True))
        ]
        lengths = key_lengths(keys, [each.shape for each in opened], self.work._meaning("groups"))
        counted = (self._counted(keys[k]) if n is None else n for k, n in enumerate(lengths))
        shape = check_group_count(tuple(counted))
        label = flat_label(self.input, [each.place for each in opened], shape)
        masks = (test for read in reads for test in read[1:])
        return attrs.evolve(self.input.beside(label, *masks), key_shape=shape)

    def _key(self, key: Any, read: list[SideInput], package: str) -> Key:
        input = self.input
        if not isinstance(key, Bins | Among):
            if read:
                return Key(read[0], (None,))
            return function_key(input, self.captures.typed(key), package)
        if read:
            (array,) = read[0].inputs
            dtype = array.signature.element
            held = read[0]._replace(expression=as_held(input.device, "{0}", dtype))
            numbers = KeyNumbers(held, dtype, input.shape)
        else:
            function = self.captures.typed(key.values)
            numbers = computed_numbers(input, function, package)
        if isinstance(key, Among):
            return among_key(numbers, key.wanted)

        # The captures keep `as_input`, so `self` in it would make a cycle that holds the source.
        tests = (*self.absences, *read[1:])

        def as_input() -> SelectedInput:
            if not read:
                return select(input.device, input.members, Choices(transform=function), tests)
            return select(input.device, [array], Choices(), tests)

        return bin_key(numbers, key.bins, opened_range(key.range), as_input, self.captures)

    def _counted(self, labels: Any) -> int:
        if isinstance(labels, HostCopy):
            return count_groups(labels.array.chunks())
        labels = self.work._resolved(labels).source
        if kind_of(labels) is not HOST_ARRAYS:
            raise ArgumentError("labels on the GPU need groups=, the number of results")
        return count_groups(host_array(labels).chunks())


def key_lengths(
    keys: Sequence[Any], shapes: Sequence[tuple[int | None, ...]], given: Any
) -> list[int | None]:
    """The number of groups along each axis, from the keys' own shapes and the `given` groups.

    None means that labels must still be counted.
    """
    if len(keys) > 1 and any(len(shape) > 1 for shape in shapes):
        raise ArgumentError("in a tuple of keys, each function must give one integer")
    known = [length for shape in shapes for length in shape]
    counts = [None] * len(known) if given is None else given
    counts = [counts] if isinstance(counts, int) else counts
    if len(counts) != len(known):
        raise ArgumentError(
            f"by gives {len(known)} key{'s' * (len(known) > 1)} for each element, so groups "
            f"must be {f'a tuple of {len(known)}' if len(known) > 1 else 'one number'}, "
            f"not {given}"
        )
    shape = []
    for axis, (count, own) in enumerate(zip(counts, known, strict=True)):
        if None not in (count, own) and count != own:
            raise ArgumentError(
                f"groups={given} contradicts {keys[axis]!r}, which has {own}; give None for it"
            )
        count = own if count is None else count
        if count is None and isinstance(keys[axis % len(keys)], UserExpression):
            raise ArgumentError("a function given as by needs groups=, the number of results")
        shape.append(count)
    return shape
