"""What NumPy gives for any computation with any grouping, one group at a time."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from tests.arrays.support import lines_of


class Group(NamedTuple):
    # The flat index of each element, in source order, and the index that results give for it.
    elements: np.ndarray
    indices: np.ndarray


def window_slices(shape, at, window, axis=None, trailing=False):
    axes = range(len(shape)) if axis is None else np.atleast_1d(axis)
    slices = [slice(k, k + 1) for k in at]
    for number, size in zip(axes, np.broadcast_to(window, len(axes)), strict=True):
        start = at[number] - (size - 1 if trailing else size // 2)
        slices[number] = slice(max(start, 0), start + size)
    return tuple(slices)


def region_slices(box):
    starts, lengths = np.split(np.array(box, object), 2)
    spans = [slice(max(s, 0), max(s + n, 0)) for s, n in zip(starts, lengths, strict=True)]
    return (..., *spans[::-1]) if len(box) == 4 else tuple(spans)


def groups_of(
    shape, axis=None, by=None, groups=None, segments=None, tile_size=None, regions=None, **window
):
    """An array of `Group` objects, in the shape that results have."""
    flat = np.arange(math.prod(shape)).reshape(shape)
    lines = lines_of(flat, axis)
    along = np.arange(lines.shape[-1])
    if window:
        indices = np.empty(flat.size, int)
        indices[lines] = along

        def neighbours(*at):
            elements = flat[window_slices(shape, at, axis=axis, **window)].ravel()
            return elements, indices[elements]

        return _each(shape, neighbours)
    if regions is not None:
        return _each([len(regions)], lambda k: (flat[region_slices(regions[k])].ravel(),) * 2)
    if by is not None:
        labels = lines_of(np.broadcast_to(by, shape), axis)

        def labelled(*at):
            is_chosen = labels[at[:-1]] == at[-1]
            return lines[at[:-1]][is_chosen], along[is_chosen]

        return _each((*lines.shape[:-1], groups), labelled)
    if tile_size is not None:
        size = tile_size[::-1]

        def tile(*at):
            box = flat[tuple(slice(k * n, k * n + n) for k, n in zip(at, size, strict=True))]
            return box.ravel(), box.ravel()

        return _each([-(-n // b) for n, b in zip(shape, size, strict=True)], tile)
    if segments is None:
        return _each(lines.shape[:-1], lambda *at: (lines[at], along))
    spans = [slice(*ends) for ends in itertools.pairwise(segments)]
    if axis is None:
        return _each([len(spans)], lambda k: (flat[spans[k]].ravel(),) * 2)
    return _each(
        (*shape[:axis], len(spans), *shape[axis + 1 :]),
        lambda *at: (lines[at[:axis] + at[axis + 1 :]][spans[at[axis]]], along[spans[at[axis]]]),
    )


def _each(shape, make):
    groups = np.empty(shape, object)
    for at in np.ndindex(*shape):
        groups[at] = Group(*make(*at))
    return groups


def only(groups, selected):
    def kept(*at):
        is_kept = selected.ravel()[groups[at].elements]
        return groups[at].elements[is_kept], groups[at].indices[is_kept]

    return _each(groups.shape, kept)


def for_each(groups, values, compute):
    """`compute` takes a group's values and indices. Its results follow the groups' axes."""
    results = [compute(values.ravel()[each.elements], each.indices) for each in groups.flat]
    return np.reshape(results, groups.shape + np.shape(results[0]))


def padded(items, length, filling):
    return np.concatenate([items[:length], np.full(max(length - len(items), 0), filling)])
