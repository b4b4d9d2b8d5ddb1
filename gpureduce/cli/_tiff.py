"""Reads TIFF files. tifffile sorts the pages into images and stacks; GDAL reads maps."""

from __future__ import annotations

import collections
import contextlib
import io
import logging
import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gpureduce._extras import require_extra
from gpureduce._typing import NumPyArray
from gpureduce.cli._channels import CMYK, RGB, Image, Note, numbered
from gpureduce.cli._gdal import needs_gdal, read_with_gdal
from gpureduce.tensors import Tensor

_BY_PHOTOMETRIC = {
    "MINISBLACK": ("grey",),
    "MINISWHITE": ("grey",),
    "RGB": RGB,
    "PALETTE": RGB,
    "SEPARATED": CMYK,
    "YCBCR": ("Y", "Cb", "Cr"),
}
_ALPHA_SAMPLES = (1, 2)
# tifffile's flags for the files of microscopes, and of scanners of whole slides.
_MICROSCOPES = {"imagej", "ome", "lsm", "stk", "micromanager"}
_SLIDE_SCANNERS = {"svs", "philips", "ndpi", "scn", "bif", "qpi"}
# Releases of tifffile log these at different levels. Missing planes get a note, damage an error.
_MISSING_PLANES = re.compile(r"OME series (failed to read|contains index out|is missing|expected)")
_DAMAGED_HEADER = re.compile(r"(OME series|<TiffTag.fromfile>) raised")


def read_tiff(path: Path, note: Note) -> list[Image]:
    """Pages that are alike form one stack. Others, such as a thumbnail, are images of their own."""
    require_extra("cli", "a TIFF file", "tifffile", "imagecodecs")
    import tifffile

    stacks: dict[object, list[dict[str, NumPyArray]]] = collections.defaultdict(list)
    with (
        _raising_logged_errors("tifffile"),
        _LoneFile(io.FileIO(path)) as stream,
        tifffile.TiffFile(stream) as file,
    ):
        by_gdal = bool(file.series) and not _is_microscopy(file) and needs_gdal(path, file)
        for place, series in enumerate(file.series):
            if by_gdal and place and (series.keyframe.is_mask or series.keyframe.is_reduced):
                continue  # a map's masks and overviews are no images of their own
            channels = _channels(path, series, by_gdal, note)
            form = tuple((name, data.shape, data.dtype) for name, data in channels.items())
            stacks[form].append(channels)
        _note_unlisted_pages(file, note)
    if not stacks:
        raise ValueError("it holds no image")
    return numbered(
        [
            [Tensor(name, _stacked([each[name] for each in alike])) for name in alike[0]]
            for alike in stacks.values()
        ]
    )


class _LoneFile(io.BufferedReader):
    """Looks like data in memory, so that tifffile does not add the other files of an OME set."""

    def fileno(self) -> int:
        raise io.UnsupportedOperation("fileno")


def _is_microscopy(file: Any) -> bool:
    return bool(file.flags & (_MICROSCOPES | _SLIDE_SCANNERS))


def _channels(path: Path, series: Any, by_gdal: bool, note: Note) -> dict[str, NumPyArray]:
    page, found = series.keyframe, {}
    for prefix, pixels, axes in _stored_channels(path, series, by_gdal, note):
        samples = list(np.moveaxis(pixels, axes.index("S"), 0)) if "S" in axes else [pixels]
        photometric = _photometric(page)
        if photometric == "PALETTE":
            samples[:1] = _colours(samples[0], page.colormap)
        known = [
            *_BY_PHOTOMETRIC.get(photometric, ()),
            *("alpha" if kind in _ALPHA_SAMPLES else "" for kind in page.extrasamples),
        ]
        for k, sample in enumerate(samples):
            name = known[k] if k < len(known) else ""
            name = name if name and known.index(name) == k else f"sample {k}"
            found[prefix if prefix and len(samples) == 1 else f"{prefix} {name}".strip()] = sample
    return found


def _stored_channels(
    path: Path, series: Any, by_gdal: bool, note: Note
) -> Iterator[tuple[str, NumPyArray, str]]:
    """A name, the pixels and their axes for each channel of a microscope's stack."""
    page, axes = series.keyframe, series.axes
    count = series.shape[axes.index("C")] if "C" in axes else 1
    names = [f"channel {k}" for k in range(count)] if count > 1 else [""]
    mapped = _mapped(path, series)
    if by_gdal:
        _check_lengths(series)
        pixels = read_with_gdal(path, series, mapped, note)
    elif mapped is not None:
        pixels = mapped
    else:
        planes = {place: plane for place, plane in enumerate(series) if plane is not None}
        _check_lengths(planes.values())
        if (missing := (declared := _declared_planes(series)) - len(planes)) > 0:
            note(f"{missing} of {declared} planes missing from this file, and left out")
        if len(planes) * page.size < series.size:
            step = math.prod(series.shape[axes.index("C") + 1 :]) // page.size if count > 1 else 1
            for k, name in enumerate(names):
                held = [plane for place, plane in planes.items() if place // step % count == k]
                if held:
                    pixels = np.stack([plane.asarray() for plane in held])
                    yield name, _without_gaps(pixels, held, note), "I" + page.axes
            return
        pixels = _without_gaps(series.asarray(), list(planes.values()), note)
    if "C" not in axes:
        yield "", pixels, axes
        return
    for name, channel in zip(names, np.moveaxis(pixels, axes.index("C"), 0), strict=True):
        yield name, channel, axes.replace("C", "", 1)


def _mapped(path: Path, series: Any) -> NumPyArray | None:
    """The pixels, if they lie uncompressed in one piece."""
    if not series.dataoffset:
        return None
    dtype = series.dtype.newbyteorder(series.parent.byteorder)
    pixels: NumPyArray = np.asarray(np.memmap(path, dtype, "r", series.dataoffset, series.shape))
    return series.transform(pixels) if series.transform else pixels


def _check_lengths(planes: Iterable[Any]) -> None:
    """Refuses a file that is cut short, where the JPEG codec would make up the rest of a tile."""
    for plane in planes:
        ends = map(sum, zip(plane.dataoffsets, plane.databytecounts, strict=True))
        if plane.keyframe.compression != 1 and max(ends) > plane.parent.filehandle.size:
            raise ValueError("its pixels end early")


def _declared_planes(series: Any) -> int:
    if series.kind == "mmstack":
        # tifffile shrinks a Micro-Manager stack to the part that the file holds.
        plan = series.parent.micromanager_metadata["Summary"]
        lengths = (int(plan.get(axis, 1)) for axis in ("Channels", "Slices", "Frames", "Positions"))
        return max(math.prod(lengths), len(series))
    return int(series.size // max(series.keyframe.size, 1))


def _without_gaps(pixels: NumPyArray, planes: list[Any], note: Note) -> NumPyArray:
    """Masks the tiles or strips that a microscope never took. In other files they are zeros."""
    page = planes[0].keyframe
    unwritten = [
        not (offset and length)
        for plane in planes
        for offset, length in zip(plane.dataoffsets, plane.databytecounts, strict=True)
    ]
    if not (any(unwritten) and _is_microscopy(page.parent)):
        return pixels
    kind = "tiles" if page.is_tiled else "strips"
    note(f"{sum(unwritten)} of {len(unwritten)} {kind} missing from this file, and left out")
    tile = (page.tiledepth, page.tilelength, page.tilewidth)
    sides = tile if page.is_tiled else (1, page.rowsperstrip, page.imagewidth)
    z, y, x = (np.arange(n) // side for n, side in zip(page.shaped[1:4], sides, strict=True))
    grid = np.reshape(unwritten, (-1, z[-1] + 1, y[-1] + 1, x[-1] + 1))
    mask = grid[:, z[:, None, None], y[:, None], x].repeat(page.shaped[4])
    return np.ma.MaskedArray(pixels, mask.reshape(pixels.shape))


def _photometric(page: Any) -> str:
    name: str = getattr(page.photometric, "name", "")
    if name == "YCBCR" and "JPEG" in page.compression.name:
        return "RGB"  # the codec converts
    # A microscope's colour table only tints the display. The stored numbers are the measurement.
    if name == "PALETTE" and page.parent.flags & _MICROSCOPES:
        return "MINISBLACK"
    return name


def _colours(indices: NumPyArray, colormap: NumPyArray) -> list[NumPyArray]:
    """TIFF stores 16 bits for each entry, which are nearly always 8 bits times 256 or 257."""
    high, low = np.divmod(colormap, 256)
    is_widened = np.all(low == 0) or np.all(low == high)
    palette = high.astype(np.uint8) if is_widened else colormap
    colours = list(palette[:, np.ma.getdata(indices).astype(np.uint16)])
    if np.ma.isMaskedArray(indices):
        return [np.ma.MaskedArray(colour, np.ma.getmask(indices)) for colour in colours]
    return colours


def _stacked(alike: list[NumPyArray]) -> NumPyArray:
    if len(alike) == 1:
        return alike[0]
    stack: NumPyArray = (np.ma.stack if any(map(np.ma.isMaskedArray, alike)) else np.stack)(alike)
    return stack


def _note_unlisted_pages(file: Any, note: Note) -> None:
    if not any(series.kind == "ome" for series in file.series):
        return
    listed = {plane.offset for series in file.series for plane in series if plane is not None}
    if (unlisted := len(file.pages) - len(listed)) > 0:
        note(f"{unlisted} of {len(file.pages)} pages left out, which its OME header does not list")


@contextlib.contextmanager
def _raising_logged_errors(logger_name: str) -> Iterator[None]:
    """tifffile only logs that a file ends early, and goes on with the pages before that."""

    def keep_errors(record: logging.LogRecord) -> bool:
        message = record.getMessage()
        is_error = record.levelno >= logging.ERROR and not _MISSING_PLANES.search(message)
        if is_error or _DAMAGED_HEADER.search(message):
            errors.append(message)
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
