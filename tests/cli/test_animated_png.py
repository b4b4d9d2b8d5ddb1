"""An animated PNG counts its frames as they are shown."""

import io
import itertools
import struct
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from PIL.PngImagePlugin import Blend, Disposal

from tests.cli.support import assert_channels


@pytest.mark.parametrize("mode", ["1", "L", "RGB", "RGBA"])
@pytest.mark.parametrize("count", [1, 2])
def test_the_default_image_is_no_frame(command, rng, mode, count):
    pictures = rng.integers(0, 256, (1 + count, 5, 6, 4), "u1")
    default, *frames = (Image.fromarray(picture).convert(mode) for picture in pictures)
    default.save("a.png", save_all=True, append_images=frames, default_image=True)
    pixels = np.stack([np.atleast_3d(frame) for frame in frames])
    assert_channels(command("stats", "--json", "a.png"), pixels)


def write_animation(default, patches, disposal, blend):
    """Patch k lies k pixels from the corner. Pillow would choose the patches by itself."""
    file, numbers = io.BytesIO(b"\x89PNG\r\n\x1a\n"), itertools.count()
    file.seek(0, io.SEEK_END)

    def add(kind, data):
        file.write(len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4))

    def packed(pixels):
        return zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels))

    add(b"IHDR", struct.pack(">2I5B", *default.shape[1::-1], 8, 6, 0, 0, 0))
    add(b"acTL", struct.pack(">2I", len(patches), 0))
    add(b"IDAT", packed(default))
    for k, patch in enumerate(patches):
        rules = (disposal, blend) if k else (Disposal.OP_NONE, Blend.OP_SOURCE)
        add(b"fcTL", struct.pack(">5I2H2B", next(numbers), *patch.shape[1::-1], k, k, 1, 1, *rules))
        add(b"fdAT", next(numbers).to_bytes(4) + packed(patch))
    add(b"IEND", b"")
    Path("a.png").write_bytes(file.getvalue())


@pytest.mark.parametrize(
    "first_side, disposal, blend, alpha, is_simple",
    [
        (6, Disposal.OP_NONE, Blend.OP_SOURCE, 51, True),
        (6, Disposal.OP_BACKGROUND, Blend.OP_OVER, 255, True),
        (6, Disposal.OP_PREVIOUS, Blend.OP_SOURCE, 255, False),
        (6, Disposal.OP_NONE, Blend.OP_OVER, 51, False),
        (2, Disposal.OP_NONE, Blend.OP_SOURCE, 255, False),
    ],
)
def test_frames_are_put_together_as_the_format_says(
    command, first_side, disposal, blend, alpha, is_simple
):
    # Multiples of 25, so that blending a fifth of each of two patches rounds nothing.
    patches = [np.full((side, side, 4), 25 * side, "u1") for side in (first_side, 4, 3)]
    for patch, own in zip(patches, (255, alpha, alpha), strict=True):
        patch[..., 3] = own
    write_animation(np.full((6, 6, 4), 255, "u1"), patches, disposal, blend)
    canvas, shown = np.zeros((6, 6, 4)), []
    for k, patch in enumerate(patches):
        area = canvas[k : k + len(patch), k : k + len(patch)]
        before, share = area.copy(), patch[0, 0, 3] / 255
        blended = np.round(share * np.append(patch[0, 0, :3], 255) + (1 - share) * area)
        area[:] = blended if blend == Blend.OP_OVER else patch
        shown.append(canvas.copy())
        if k and disposal != Disposal.OP_NONE:
            area[:] = before if disposal == Disposal.OP_PREVIOUS else 0
    outcome = command("stats", "--json", "a.png")
    if is_simple or sys.version_info >= (3, 12):
        assert_channels(outcome, np.stack(shown))
    else:
        assert (outcome.status, outcome.json) == (1, [])
        assert "Python 3.12" in outcome.errors[0]
