"""Each kind of image gives the statistics of the numbers that were written to it."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.support import random_values

imagecodecs = pytest.importorskip("imagecodecs")

RGB = ["red", "green", "blue"]
NAMES = {1: ["grey"], 2: ["grey", "alpha"], 3: RGB, 4: [*RGB, "alpha"]}


def assert_channels(outcome, pixels, names=None):
    assert (outcome.status, outcome.errors) == (0, [])
    assert [row["name"] for row in outcome.json] == (names or NAMES[pixels.shape[-1]])
    for row, channel in zip(outcome.json, np.moveaxis(pixels, -1, 0), strict=True):
        assert (row["count"], row["min"], row["max"]) == (
            channel.size,
            channel.min(),
            channel.max(),
        )
        exact = channel.astype(np.float64)
        assert row["mean"] == pytest.approx(exact.mean(), abs=2e-6 * np.abs(exact).mean())
        assert row["std"] == pytest.approx(exact.std(), rel=1e-4)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_png_keeps_its_depth(command, rng, dtype, channels):
    pixels = random_values(rng, dtype, (9, 4, channels))
    Path("a.PNG").write_bytes(imagecodecs.png_encode(pixels))
    assert_channels(command("stats", "--json", "a.PNG"), pixels)


@pytest.mark.parametrize("name, channels", [("a.png", 3), ("a.png", 4), ("a.tif", 3)])
def test_a_palette_gives_colours_and_its_transparency(command, rng, name, channels):
    palette, indices = random_values(rng, "u1", (7, channels)), rng.integers(0, 7, (9, 11), "u1")
    image = Image.fromarray(indices)
    image.putpalette(palette[:, :3].tobytes())
    image.save(name, **({"transparency": palette[:, 3].tobytes()} if channels == 4 else {}))
    assert_channels(command("stats", "--json", name), palette[indices])


def test_a_palette_tiff_keeps_its_alpha(command, rng):
    palette, stored = random_values(rng, "u1", (256, 3)), random_values(rng, "u1", (5, 6, 2))
    image = Image.frombytes("PA", (6, 5), stored.tobytes())
    image.putpalette(palette.tobytes())
    image.save("a.tif")
    pixels = np.dstack([palette[stored[..., 0]], stored[..., 1]])
    assert_channels(command("stats", "--json", "a.tif"), pixels)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_one_bit_images_are_zeros_and_ones(command, rng, name):
    Image.fromarray(bits := random_values(rng, "?", (5, 11))).save(name)
    assert_channels(command("stats", "--json", name), bits[..., None].astype(np.uint8))


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name", ["a.png", "a.tiff"])
def test_every_frame_or_page_counts(command, rng, name, channels):
    pixels = random_values(rng, "u1", (3, 9, 4, channels))
    first, *others = (Image.fromarray(page.squeeze()) for page in pixels)
    first.save(name, save_all=True, append_images=others)
    assert_channels(command("stats", "--json", name), pixels)


@pytest.mark.parametrize(
    "mode, names", [("L", None), ("RGB", None), ("CMYK", ["cyan", "magenta", "yellow", "black"])]
)
def test_jpeg(command, rng, mode, names):
    Image.fromarray(random_values(rng, "u1", (16, 24, 3))).convert(mode).save("a.JPG")
    with Image.open("a.JPG") as decoded:
        assert_channels(command("stats", "--json", "a.JPG"), np.atleast_3d(decoded), names)


@pytest.mark.parametrize("dtype", ["u2", "f4"])
@pytest.mark.parametrize(
    "options", [{}, {"compression": "lzw"}, {"byteorder": ">"}, {"tile": (16, 16)}]
)
@pytest.mark.parametrize("planar", [False, True])
def test_tiff_in_any_layout(command, rng, dtype, options, planar):
    pixels = random_values(rng, dtype, (3, 20, 4))
    stored, layout = (np.moveaxis(pixels, -1, 0), "separate") if planar else (pixels, "contig")
    tifffile.imwrite("a.tif", stored, photometric="rgb", planarconfig=layout, **options)
    assert_channels(command("stats", "--json", "a.tif"), pixels)


def test_the_channels_of_a_microscope_stack(command, rng):
    stack = random_values(rng, "u2", (4, 2, 5, 3))
    tifffile.imwrite("a.tif", stack, imagej=True, metadata={"axes": "TCYX"})
    outcome = command("stats", "--json", "a.tif")
    assert_channels(outcome, np.moveaxis(stack, 1, -1), ["channel 0", "channel 1"])


def test_pages_alike_are_one_stack_and_others_are_apart(command):
    with tifffile.TiffWriter("a.tif") as file:
        for value, side in [(1, 8), (5, 8), (9, 2)]:
            file.write(np.full((side, side), value, np.uint8))
    rows = command("stats", "--json", "a.tif").json
    assert [(row["name"], row["count"], row["mean"]) for row in rows] == [
        ("image 0 grey", 128, 3),
        ("image 1 grey", 4, 9),
    ]


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "pillow.tif", "plain.tif", "imagej.tif"])
def test_a_truncated_image_never_gives_other_numbers(command, rng, name):
    pages = random_values(rng, "u1", (5, 16, 16))
    if name in ("plain.tif", "imagej.tif"):
        tifffile.imwrite(name, pages, imagej=name == "imagej.tif")
    else:
        first, *others = map(Image.fromarray, pages)
        first.save(name, append_images=others if name.endswith("tif") else [])
    whole, right = Path(name).read_bytes(), command("stats", "--json", name)
    for length in range(0, len(whole), len(whole) // 40):
        Path(name).write_bytes(whole[:length])
        if (outcome := command("stats", "--json", name)) != right:
            assert (outcome.status, outcome.json, len(outcome.errors)) == (1, [], 1), length
            assert f"{name}: truncated" in outcome.errors[0]
