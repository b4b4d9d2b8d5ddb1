"""Reads PNG, JPEG and TIFF files into one tensor for each channel, at their full depth."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gpureduce._extras import require_extra
from gpureduce.tensors import Tensor
from gpureduce.tensors._contents import Array

_RGB = ("red", "green", "blue")
_CMYK = ("cyan", "magenta", "yellow", "black")
_BY_COUNT = {1: ("grey",), 2: ("grey", "alpha"), 3: _RGB, 4: (*_RGB, "alpha")}
_BY_PHOTOMETRIC = {
    "MINISBLACK": ("grey",),
    "MINISWHITE": ("grey",),
    "RGB": _RGB,
    "PALETTE": _RGB,
    "SEPARATED": _CMYK,
    "YCBCR": ("Y", "Cb", "Cr"),
}
_ALPHA_SAMPLES = (1, 2)

Image = list[Tensor]


def read_png_or_jpeg(path: Path) -> list[Image]:
    require_extra("cli", "a PNG or JPEG file", "PIL", "imagecodecs")
    import imagecodecs
    from PIL import Image as Pillow

    # The limit guards servers against strangers' files. Large scans are what this command is for.
    Pillow.MAX_IMAGE_PIXELS = None
    with Pillow.open(path, formats=["PNG", "JPEG"]) as image:
        if image.format != "PNG" or (image.mode == "1" and "transparency" not in image.info):
            pixels = np.atleast_3d(np.asarray(image))
            names = _CMYK if image.mode == "CMYK" else None
        else:
            # Pillow narrows 16-bit colour to 8 bits. libpng keeps it, and applies palettes.
            frames = getattr(image, "n_frames", 1)
            image.verify()
            decode = imagecodecs.apng_decode if frames > 1 else imagecodecs.png_decode
            pixels, names = decode(path.read_bytes()), None
            pixels = pixels if pixels.ndim == 3 + (frames > 1) else pixels[..., None]
    return [_channels(pixels, names or _BY_COUNT[pixels.shape[-1]])]


def read_tiff(path: Path) -> list[Image]:
    """Pages that are alike form one stack. Others, such as a thumbnail, are images of their own."""
    require_extra("cli", "a TIFF file", "tifffile", "imagecodecs")
    import tifffile

    stacks: dict[tuple[tuple[str, ...], object, object], list[Array]] = {}
    with _raising_logged_errors("tifffile"), tifffile.TiffFile(path) as file:
        for series in file.series:
            pixels, names = _tiff_series(series)
            stacks.setdefault((names, pixels.shape, pixels.dtype), []).append(pixels)
    if not stacks:
        raise ValueError("it holds no image")
    images = [
        _channels(alike[0] if len(alike) == 1 else np.stack(alike), names)
        for (names, _, _), alike in stacks.items()
    ]
    if len(images) > 1:
        for number, image in enumerate(images):
            for channel in image:
                channel.name = f"image {number} {channel.name}"
    return images


def _tiff_series(series: Any) -> tuple[Array, tuple[str, ...]]:
    """The pixels, with the channels moved to the last axis, and the channels' names."""
    page, axes = series.keyframe, series.axes
    pixels = np.asarray(series.asarray(out=None if series.dataoffset is None else "memmap"))
    photometric = getattr(page.photometric, "name", "")
    if photometric == "YCBCR" and "JPEG" in page.compression.name:
        photometric = "RGB"  # the codec converts
    for missing in {"C", "S"} - set(axes):
        pixels, axes = pixels[..., None], axes + missing
    pixels = np.moveaxis(pixels, [axes.index("C"), axes.index("S")], [-2, -1])
    if photometric == "PALETTE":
        colours = _palette(page.colormap)[pixels[..., 0].astype(np.uint16)]
        pixels = np.concatenate([colours, pixels[..., 1:]], -1) if page.extrasamples else colours
    channels, samples = pixels.shape[-2:]
    known = [
        *_BY_PHOTOMETRIC.get(photometric, ()),
        *("alpha" if kind in _ALPHA_SAMPLES else "" for kind in page.extrasamples),
    ]
    names = [name or f"sample {k}" for k, name in enumerate((known + [""] * samples)[:samples])]
    if channels > 1:
        suffixes = [f" {name}" for name in names] if samples > 1 else [""]
        names = [f"channel {k}{suffix}" for k in range(channels) for suffix in suffixes]
    return pixels.reshape(*pixels.shape[:-2], channels * samples), tuple(names)


def _palette(colormap: Array) -> Array:
    """TIFF stores 16 bits for each entry, which are nearly always 8 bits times 256 or 257."""
    high, low = np.divmod(colormap.T, 256)
    is_widened = np.all(low == 0) or np.all(low == high)
    return high.astype(np.uint8) if is_widened else colormap.T


def _channels(pixels: Array, names: Sequence[str]) -> Image:
    return [Tensor(name, pixels[..., k]) for k, name in enumerate(names)]


@contextlib.contextmanager
def _raising_logged_errors(logger_name: str) -> Iterator[None]:
    """tifffile only logs that a file ends early, and goes on with the pages before that."""

    def keep_errors(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR:
            errors.append(record.getMessage())
        return False

    errors: list[str] = []
    logger = logging.getLogger(logger_name)
    logger.addFilter(keep_errors)
    try:
        yield
    finally:
        logger.removeFilter(keep_errors)
    if errors:
        raise ValueError(errors[0])


READERS: dict[str, Callable[[Path], list[Image]]] = {
    **dict.fromkeys([".png", ".jpg", ".jpeg"], read_png_or_jpeg),
    **dict.fromkeys([".tif", ".tiff"], read_tiff),
}
