"""Reads image files at their full depth, each with a library that keeps the stored values."""

from __future__ import annotations

import contextlib
import io
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from gpureduce._errors import ArgumentError
from gpureduce._extras import require_extra
from gpureduce._typing import NumPyArray
from gpureduce.cli._channels import CMYK, RGB, Image, Note, channels_of, numbered
from gpureduce.cli._tiff import read_tiff
from gpureduce.tensors import Tensor

_JPEG_SCAN, _JPEG_END = b"\xff\xda", b"\xff\xd9"
_GIF_END = b"\0;"
_COMPOSES_ANY_APNG = (2026, 11, 11)
_RADIANCE_RUN_LENGTHS = b"\2\2"
_EXR_COLOURS = dict(zip("RGBA", (*RGB, "alpha"), strict=True))


def read_photo(path: Path, note: Note) -> list[Image]:
    """The contents choose the format, since downloads often have another format's extension."""
    require_extra("cli", "an image", "PIL", "imagecodecs")
    import imagecodecs
    from PIL import Image as Pillow
    from PIL import UnidentifiedImageError

    # The limit guards servers against strangers' files. Large scans are what this command is for.
    Pillow.MAX_IMAGE_PIXELS = None
    data = path.read_bytes()
    try:
        image = Pillow.open(io.BytesIO(data), formats=["PNG", "JPEG", "GIF", "WEBP", "BMP"])
    except UnidentifiedImageError:
        if not data.startswith(b"\xff\xd8"):
            raise ValueError("it does not begin as a PNG, JPEG, GIF, WebP or BMP does") from None
        # Pillow reads only JPEGs of 8 bits. libjpeg makes up the rest of one that is cut short.
        if data.rfind(_JPEG_END) <= data.rfind(_JPEG_SCAN):
            raise ValueError("its pixels end early") from None
        pixels = np.atleast_3d(imagecodecs.jpeg_decode(data))
        return [channels_of(pixels, CMYK if pixels.shape[-1] == len(CMYK) else None)]
    frames = getattr(image, "n_frames", 1)
    # An animated PNG may begin with a picture that is only for viewers that cannot animate.
    first = int(getattr(image, "default_image", False))
    if image.format == "PNG" and (image.mode != "1" or "transparency" in image.info):
        # Pillow narrows 16-bit colour to 8 bits. libpng keeps it, and applies palettes.
        image.verify()
        if frames == 1:
            return [channels_of(np.atleast_3d(imagecodecs.png_decode(data)))]
        pixels = imagecodecs.apng_decode(data)[first:]
        pixels = pixels if pixels.ndim == 4 else pixels[..., None]
        if tuple(map(int, imagecodecs.__version__.split(".")[:3])) < _COMPOSES_ANY_APNG:
            _check_simple_composition(Pillow.open(io.BytesIO(data)), pixels)
        return [channels_of(pixels if len(pixels) > 1 else pixels[0])]
    if image.format == "MPO" and frames > 1:
        # A camera's further pictures are previews, depth maps and the like.
        note(f"only the first of its {frames} pictures is read")
        frames = 1
    if image.format == "GIF" and not data.rstrip(b"\0\r\n").endswith(_GIF_END):
        note("it does not end as a GIF does, so later frames may be missing")
    pixels = _frames(image, range(first, frames))
    return [channels_of(pixels, CMYK if image.mode == "CMYK" else None)]


def _check_simple_composition(animation: Any, frames: NumPyArray) -> None:
    """Refuses the animations whose frames the imagecodecs of Python 3.11 puts together wrongly."""
    from PIL.PngImagePlugin import Blend, Disposal

    has_alpha, last = frames.shape[-1] % 2 == 0, len(frames) - 1
    for place, frame in enumerate(frames):
        animation.seek(place + animation.default_image)
        blends = has_alpha and animation.info["blend"] == Blend.OP_OVER
        covers = animation.info["bbox"] == (0, 0, *animation.size) and not blends
        if (
            (animation.info["disposal"] == Disposal.OP_PREVIOUS and place < last)
            or (blends and np.any(frame[..., -1] % np.iinfo(frame.dtype).max))
            or (animation.default_image and place == 0 and not covers)
        ):
            raise ArgumentError(
                "this animation blends or restores frames, which needs imagecodecs "
                f"{'.'.join(map(str, _COMPOSES_ANY_APNG))} and so Python 3.12 or later"
            )


def _frames(image: Any, places: range) -> NumPyArray:
    """Each frame as it is shown, with the channels last."""
    # Each frame of a GIF may bring a palette and transparency of its own.
    has_palette, has_alpha = image.mode == "P" or image.format == "GIF", image.has_transparency_data
    frames = []
    for place in places:
        image.seek(place)
        frames.append(np.atleast_3d(np.asarray(image.convert("RGBA") if has_palette else image)))
    pixels = np.stack(frames) if len(frames) > 1 else frames[0]
    is_opaque_palette = has_palette and not has_alpha and pixels[..., 3].all()
    return pixels[..., :3] if is_opaque_palette else pixels


def read_netpbm(path: Path, note: Note) -> list[Image]:
    """Pillow would scale the values, narrow 16-bit colour to 8 bits, and refuse a colour PFM."""
    require_extra("cli", "a Netpbm file", "netpbmfile")
    import netpbmfile

    with netpbmfile.NetpbmFile(path) as file:
        if file.dtype.kind == "f":
            # netpbmfile's header goes on past its last line if the floats begin like a line end.
            taken = file.header[len(file.header.rstrip()) :].partition("\n")[2]
            size = math.prod((file.height, file.width, file.depth, file.dtype.itemsize))
            if 0 < (lacking := file.dataoffset + size - path.stat().st_size) <= len(taken):
                file.dataoffset -= lacking
        pixels = file.asarray().reshape(-1, file.height, file.width, file.depth)
    if len(pixels) > 1:
        # netpbmfile takes the headers of further images for pixels.
        note("only its first image is read")
    return [channels_of(pixels[0])]


def read_radiance(path: Path, note: Note) -> list[Image]:
    require_extra("cli", "a Radiance file", "imagecodecs")
    import imagecodecs

    data = path.read_bytes()
    header, _, rest = data.partition(b"\n\n")
    body = rest.partition(b"\n")[2]
    if not body.startswith(_RADIANCE_RUN_LENGTHS):
        # Among plain pixels, (1, 1, 1, n) repeats the last one. imagecodecs takes it for a colour.
        stored = np.frombuffer(body, np.uint8, len(body) // 4 * 4).reshape(-1, 4)
        if (stored[:, :3] == 1).all(axis=1).any():
            raise ArgumentError(
                "it has Radiance's old run-length form; convert it with Radiance's ra_rgbe -r"
            )
    is_xyz = b"FORMAT=32-bit_rle_xyze" in header
    return [channels_of(imagecodecs.rgbe_decode(data), "XYZ" if is_xyz else RGB)]


def read_openexr(path: Path, note: Note) -> list[Image]:
    """Each part is an image."""
    require_extra("cli", "an OpenEXR file", "OpenEXR")
    import OpenEXR

    # The library drops a part that it cannot read, and only says so on standard output.
    with contextlib.redirect_stdout(io.StringIO()):
        declared = len(OpenEXR.File(str(path), header_only=True).parts)
        parts = OpenEXR.File(str(path), separate_channels=True).parts
    if len(parts) < declared:
        raise ValueError("its pixels cannot all be read")
    if any(part.type() in (OpenEXR.deepscanline, OpenEXR.deeptile) for part in parts):
        raise ArgumentError("a deep image has many samples in a pixel; flatten it first")
    return numbered([_exr_channels(part.channels) for part in parts])


def _exr_channels(channels: dict[str, Any]) -> Image:
    """A name is a layer's and a component's, as in "diffuse.R". The file sorts them: A, B, G, R."""

    def place(name: str) -> tuple[str, int]:
        layer, _, component = name.rpartition(".")
        return layer, [*_EXR_COLOURS, component].index(component)

    def spelled_out(name: str) -> str:
        layer, _, component = name.rpartition(".")
        return f"{layer} {_EXR_COLOURS[component]}".strip() if component in _EXR_COLOURS else name

    return [
        Tensor(spelled_out(name), channels[name].pixels) for name in sorted(channels, key=place)
    ]


READERS: dict[str, Callable[[Path, Note], list[Image]]] = {
    **dict.fromkeys([".png", ".jpg", ".jpeg", ".jfif", ".gif", ".webp", ".bmp"], read_photo),
    **dict.fromkeys([".tif", ".tiff"], read_tiff),
    **dict.fromkeys([".ppm", ".pgm", ".pbm", ".pnm", ".pfm"], read_netpbm),
    ".exr": read_openexr,
    ".hdr": read_radiance,
}
