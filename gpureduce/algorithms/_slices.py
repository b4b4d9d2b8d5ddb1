"""Runs an algorithm on tuples of more than four numbers, since kernels have only four channels."""

from __future__ import annotations

from collections.abc import Callable

import attrs
import numpy as np

from gpureduce.inputs._selection import SelectedInput
from gpureduce.runtime._recording import Recording, Result
from gpureduce.runtime._view import View


def in_slices(
    recording: Recording, input: SelectedInput, compute: Callable[[SelectedInput], Result]
) -> Result:
    """Calls `compute` for four numbers at a time, and joins the results along their last axis."""
    whole = None
    for first, part in input.slices():
        recording.rereads = True
        result = compute(part)
        whole = whole or _room(recording, result, input.numbers)
        _copy(recording, result, whole, first)
    return whole or compute(input)


def _room(recording: Recording, part: Result, numbers: int) -> Result:
    layout = part.layout.shaped((*part.layout.shape[:-1], numbers))
    result = recording.output(layout, "give fewer numbers in a tuple, or read a part of the source")
    return attrs.evolve(result, for_host=part.for_host and _room(recording, part.for_host, numbers))


def _copy(recording: Recording, part: Result, whole: Result, first: int) -> None:
    source, destination = (
        View.of(each.buffer, np.dtype((np.void, each.layout.dtype.itemsize)), each.layout.shape)
        for each in (part, whole)
    )
    length = part.length if part.layout.is_counted else None
    recording.copy(source, destination.take((..., (first, first + source.shape[-1]))), length)
    if length and not first:
        recording.copy(part.tail(), whole.tail())
    if part.for_host and whole.for_host:
        _copy(recording, part.for_host, whole.for_host, first)
