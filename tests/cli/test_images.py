"""Each kind of image gives the statistics of the numbers that were written to it."""

import struct
from pathlib import Path

import numpy as np
import OpenEXR
import pytest
import tifffile
from PIL import Image

from tests.cli.support import RGB, assert_channels
from tests.support import random_values

imagecodecs = pytest.importorskip("imagecodecs")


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


@pytest.mark.parametrize("channels", [1, 3])
def test_a_jpeg_of_12_bits(command, rng, channels):
    pixels = rng.integers(0, 4096, (16, 24, channels), "u2")
    Path("a.jpg").write_bytes(data := imagecodecs.jpeg8_encode(pixels, 95, bitspersample=12))
    outcome = command("stats", "--json", "a.jpg")
    assert_channels(outcome, np.atleast_3d(imagecodecs.jpeg8_decode(data)))
    assert outcome.json[0]["mean"] == pytest.approx(pixels[..., 0].mean(), rel=0.02)


def test_a_camera_s_further_pictures_are_said_to_be_left_out(command):
    first, preview = Image.new("L", (8, 8), 10), Image.new("L", (4, 4), 200)
    first.save("a.jfif", "MPO", save_all=True, append_images=[preview])
    outcome = command("stats", "--json", "a.jfif")
    assert_channels(outcome, np.full((8, 8, 1), 10), notes=["only the first of its 2 pictures"])


@pytest.mark.parametrize(
    "name, kind, channels",
    [
        ("a.webp", "WEBP", 3),
        ("a.webp", "WEBP", 4),
        ("a.bmp", "BMP", 1),
        ("a.bmp", "BMP", 3),
        ("a.ppm", "PPM", 3),
        ("a.pgm", "PPM", 1),
        ("misnamed.jpg", "WEBP", 3),
    ],
)
def test_formats_of_8_bits(command, rng, name, kind, channels):
    pixels = random_values(rng, "u1", (9, 11, channels))
    Image.fromarray(pixels.squeeze()).save(name, kind, lossless=True, exact=True)
    assert_channels(command("stats", "--json", name), pixels)


@pytest.mark.parametrize("name", ["a.gif", "a.webp"])
def test_an_animation_whose_frames_have_their_own_colours(command, rng, name):
    pixels = random_values(rng, "u1", (3, 9, 4, 3))
    pixels[0] = pixels[0, ..., :1]
    first, *others = map(Image.fromarray, pixels)
    first.save(name, save_all=True, append_images=others, lossless=True)
    assert_channels(command("stats", "--json", name), pixels)


def test_a_gif_s_transparency_is_an_alpha_channel(command):
    image = Image.fromarray(np.uint8([[0, 1, 1]]))
    image.putpalette([1, 2, 3, 40, 50, 60])
    image.save("a.gif", transparency=0)
    pixels = np.array([[1, 2, 3, 0], [40, 50, 60, 255], [40, 50, 60, 255]])
    assert_channels(command("stats", "--json", "a.gif"), pixels)


@pytest.mark.parametrize("most", [100, 4095, 65535])
@pytest.mark.parametrize("is_text", [False, True])
def test_a_ppm_keeps_its_stored_values(command, rng, most, is_text):
    pixels = rng.integers(0, most, (3, 5, 3)).astype(">u2" if most > 255 else "u1")
    header = f"P{3 if is_text else 6}\n# a comment\n5 3\n{most}\n".encode()
    body = " ".join(map(str, pixels.flat)).encode() if is_text else pixels.tobytes()
    Path("a.ppm").write_bytes(header + body)
    assert_channels(command("stats", "--json", "a.ppm"), pixels)


def test_the_header_of_a_second_netpbm_image_is_not_taken_for_pixels(command):
    Path("a.pgm").write_bytes(b"P5 2 1 255\n\1\3" * 2)
    outcome = command("stats", "--json", "a.pgm")
    assert_channels(outcome, np.array([[1], [3]]), notes=["only its first image"])


def test_a_float_map(command, rng):
    Image.fromarray(pixels := random_values(rng, "f4", (4, 5))).save("a.pfm")
    assert_channels(command("stats", "--json", "a.pfm"), pixels[..., None])


@pytest.mark.parametrize("start", [b"\n", b"\r", b" \n", b"\n\n\n", b"\t", b"#"])
@pytest.mark.parametrize("magic, channels", [(b"Pf", 1), (b"PF", 3)])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_floats_that_begin_like_a_line_end(command, rng, start, magic, channels, line_end):
    floats = start + (1 + rng.random(6 * channels)).astype("<f4").tobytes()[len(start) :]
    Path("a.pfm").write_bytes(line_end.join([magic, b"3 2", b"-1.0", floats]))
    pixels = np.frombuffer(floats, "<f4").reshape(2, 3, channels)
    assert_channels(command("stats", "--json", "a.pfm"), pixels)
    if (magic, line_end) == (b"Pf", b"\n"):  # Pillow reads no other form
        with Image.open("a.pfm") as image:
            assert_channels(command("stats", "--json", "a.pfm"), np.atleast_3d(image))
    Path("a.pfm").write_bytes(Path("a.pfm").read_bytes()[:-1])
    assert "truncated" in command("stats", "a.pfm").errors[0]


@pytest.mark.parametrize("repeats, rest", [(3, 0), (1, 1), (9, 12)])
def test_radiance_s_old_runs_are_not_taken_for_colours(command, repeats, rest):
    pixel, width = bytes([128, 64, 32, 129]), 1 + repeats + rest
    header = f"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 1 +X {width}\n".encode()
    Path("a.hdr").write_bytes(header + pixel + bytes([1, 1, 1, repeats]) + pixel * rest)
    outcome = command("stats", "a.hdr")
    assert (outcome.status, outcome.out) == (1, "")
    assert "old run-length form" in outcome.errors[0]


def test_radiance_s_new_runs_may_hold_any_bytes(command):
    header = b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 1 +X 8\n" + bytes([2, 2, 0, 8])
    red, others = bytes([8, *[1] * 8]), bytes([128 + 8, 128, 128 + 8, 64, 128 + 8, 136])
    Path("a.hdr").write_bytes(header + red + others)
    assert_channels(command("stats", "--json", "a.hdr"), np.tile([1, 128, 64], (8, 1)))


@pytest.mark.parametrize("space, names", [("rgbe", RGB), ("xyze", list("XYZ"))])
def test_radiance_keeps_values_above_one(command, space, names):
    header = f"#?RADIANCE\nFORMAT=32-bit_rle_{space}\n\n-Y 1 +X 2\n".encode()
    Path("a.hdr").write_bytes(header + bytes([128, 64, 32, 129, 128, 64, 32, 139]))
    pixels = np.array([[1, 0.5, 0.25], [1024, 512, 256]])
    assert_channels(command("stats", "--json", "a.hdr"), pixels, names)


def test_openexr_gives_each_channel_of_each_layer_and_part(command, rng):
    pixels = random_values(rng, "f2", (6, 5, 4))
    depth, ids = pixels[..., 0].astype("f4"), np.full((6, 5), 7, "u4")
    OpenEXR.File({}, {"RGBA": pixels, "Z": depth, "sky.R": depth, "sky.id": ids}).write("a.exr")
    outcome = command("stats", "--json", "a.exr")
    names = [*RGB, "alpha", "Z", "sky red", "sky.id"]
    assert_channels(outcome, np.dstack([pixels, depth, depth, ids]), names)
    assert [row["dtype"] for row in outcome.json[3:]] == ["float16", *["float32"] * 2, "uint32"]

    parts = [OpenEXR.Part({}, {"Z": depth}, "near"), OpenEXR.Part({}, {"Z": depth + 1}, "far")]
    OpenEXR.File(parts).write("b.exr")
    outcome = command("stats", "--json", "b.exr")
    assert_channels(outcome, np.dstack([depth, depth + 1]), ["image 0 Z", "image 1 Z"])


def test_openexr_s_subsampled_channels(command, rng):
    """Written by hand, since the library's faults in writing and in reading could cancel."""
    channels = {"BY": rng.random((2, 3), "f4") - 1, "Y": rng.random((4, 6), "f4")}
    steps, window = {"BY": 2, "Y": 1}, struct.pack("<4i", 0, 0, 5, 3)
    listed = b"".join(n.encode() + struct.pack("<xi4x2i", 2, s, s) for n, s in steps.items())
    attributes = {
        "channels\0chlist": listed + b"\0",
        "compression\0compression": b"\0",
        "dataWindow\0box2i": window,
        "displayWindow\0box2i": window,
        "lineOrder\0lineOrder": b"\0",
        "pixelAspectRatio\0float": struct.pack("<f", 1),
        "screenWindowCenter\0v2f": bytes(8),
        "screenWindowWidth\0float": struct.pack("<f", 1),
    }
    header = struct.pack("<2i", 20000630, 2)
    header += b"".join(n.encode() + struct.pack("<xi", len(v)) + v for n, v in attributes.items())
    offsets, lines = b"", b""
    for y in range(4):
        line = b"".join(channels[n][y // s].tobytes() for n, s in steps.items() if y % s == 0)
        offsets += struct.pack("<Q", len(header) + 1 + 4 * 8 + len(lines))
        lines += struct.pack("<2i", y, len(line)) + line
    Path("a.exr").write_bytes(header + b"\0" + offsets + lines)
    rows = command("stats", "--json", "a.exr").json
    assert [(row["name"], row["count"], row["mean"]) for row in rows] == [
        (name, pixels.size, pytest.approx(pixels.mean(), rel=1e-5))
        for name, pixels in channels.items()
    ]


def test_a_deep_openexr_is_refused(command):
    samples = np.empty((1, 1), object)
    samples[0, 0] = np.float32([1, 2])
    header = {"type": OpenEXR.deepscanline, "compression": OpenEXR.ZIPS_COMPRESSION}
    OpenEXR.File(header, {"Z": samples}).write("a.exr")
    outcome = command("stats", "a.exr")
    assert (outcome.status, outcome.out) == (1, "")
    assert "flatten it" in outcome.errors[0]


def write_pages(name, pages):
    match name:
        case "plain.tif" | "imagej.tif" | "a.ome.tif":
            tifffile.imwrite(name, pages, imagej=name == "imagej.tif")
        case "jpeg.tif":
            tifffile.imwrite(name, pages[0], compression="jpeg")
        case "12-bit.jpg":
            Path(name).write_bytes(
                imagecodecs.jpeg8_encode(pages[0] * np.uint16(16), bitspersample=12)
            )
        case "a.hdr":
            Path(name).write_bytes(imagecodecs.rgbe_encode(np.dstack(pages[:3]).astype("f4")))
        case "a.exr":
            parts = [OpenEXR.Part({}, {"Y": pages[k].astype("f2")}, str(k)) for k in range(2)]
            OpenEXR.File(parts).write(name)
        case _:
            first, *others = map(Image.fromarray, pages)
            first.save(name, append_images=others if name.endswith(("tif", "gif", "webp")) else [])


@pytest.mark.parametrize(
    "name",
    [
        *("a.png", "a.jpg", "12-bit.jpg", "a.gif", "a.webp", "a.bmp", "a.pgm", "a.hdr", "a.exr"),
        *("pillow.tif", "plain.tif", "imagej.tif", "jpeg.tif", "a.ome.tif"),
    ],
)
def test_a_truncated_image_never_gives_other_numbers(command, rng, name):
    write_pages(name, random_values(rng, "u1", (5, 16, 16)))
    whole, right = Path(name).read_bytes(), command("stats", "--json", name)
    assert (right.status, right.errors) == (0, [])
    for length in range(0, len(whole), len(whole) // 40):
        Path(name).write_bytes(whole[:length])
        if (outcome := command("stats", "--json", name)) != right:
            assert (outcome.status, outcome.json, len(outcome.errors)) == (1, [], 1), length
            assert f"{name}: truncated" in outcome.errors[0]


def test_a_gif_that_is_cut_between_frames_says_so(command):
    first, second = Image.new("RGB", (4, 4), (1, 2, 3)), Image.new("RGB", (4, 4), (9, 9, 9))
    first.save("a.gif", save_all=True, append_images=[second], duration=50)
    whole = Path("a.gif").read_bytes()
    Path("a.gif").write_bytes(whole[: whole.rindex(b"\x21\xf9")])
    outcome = command("stats", "--json", "a.gif")
    assert_channels(outcome, np.asarray(first), notes=["later frames may be missing"])
