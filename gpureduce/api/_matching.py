"""Checks that the members of a zip, and the side inputs, fit together."""

from __future__ import annotations

from collections.abc import Sized

import numpy as np

from gpureduce._advice import for_shape
from gpureduce._boxes import Shape
from gpureduce._errors import ArgumentError
from gpureduce.inputs._input import MOST_POSITIONS

_MOST_POSITION_AXES = 3


def broadcasts(shape: Shape, target: Shape) -> bool:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(own in (1, other) for own, other in pairs)


def check_broadcasts(what: str, shape: Shape, target: Shape, *, fits: bool = True) -> None:
    if not (fits and broadcasts(shape, target)):
        raise ArgumentError(
            f"{what} must have the source's shape, {target}, or one that broadcasts to it, not "
            f"{shape}{for_shape(shape, target)}"
        )


def check_is_read(members: Sized, has_function: bool) -> None:
    if len(members) > 1 and not has_function:
        raise ArgumentError(
            "a zip needs a transform that makes a number of its members, as in lambda a, b: a - b"
        )


def check_position(shape: Shape) -> None:
    if not 1 <= len(shape) <= _MOST_POSITION_AXES or max(shape) > MOST_POSITIONS:
        raise ArgumentError(
            f"gr.position needs 1 to {_MOST_POSITION_AXES} axes of at most 2³¹, not the shape "
            f"{shape}"
        )


def common_shape(shapes: list[Shape]) -> Shape:
    try:
        return shapes[0] if len(set(shapes)) == 1 else np.broadcast_shapes(*shapes)
    except ValueError:
        raise ArgumentError(
            "the members of a zip must have one shape, or shapes that broadcast together, not "
            + " and ".join(map(str, shapes))
        ) from None
