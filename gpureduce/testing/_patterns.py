"""The images of `@test_texture`, as 8-bit RGBA."""

from collections.abc import Callable

import numpy as np
import numpy.typing as npt

_Colours = npt.NDArray[np.integer]
_CHECKS_PER_SIDE = 4


def _solid(width: int, height: int) -> _Colours:
    return np.array(255)


def _gradient(width: int, height: int) -> _Colours:
    return np.rint(np.linspace(0, 255, width)).astype(np.uint8)[:, None]


def _checkerboard(width: int, height: int) -> _Colours:
    row, column = (np.arange(n) // max(1, n // _CHECKS_PER_SIDE) for n in (height, width))
    return np.where(row[:, None] % 2 != column % 2, 255, 0)[..., None]


def _noise(width: int, height: int) -> _Colours:
    # NumPy keeps the stream of this generator, unlike its default one, the same in every version.
    return np.random.RandomState(0).randint(0, 256, (height, width, 3), np.uint8)


PATTERNS: dict[str, Callable[[int, int], _Colours]] = {
    "solid": _solid,
    "gradient": _gradient,
    "checkerboard": _checkerboard,
    "noise": _noise,
}


def pattern(kind: str, width: int, height: int) -> npt.NDArray[np.uint8]:
    texels = np.full((height, width, 4), 255, np.uint8)
    texels[..., :3] = PATTERNS[kind](width, height)
    return texels
