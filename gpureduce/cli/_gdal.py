"""Lets GDAL read a GeoTIFF, and say which of its pixels hold no data."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from gpureduce._extras import require_extra
from gpureduce._typing import NumPyArray
from gpureduce.cli._channels import Note

_SIDE_FILES = (".aux.xml", ".msk")
# This compression keeps NaNs in a mask of its own, and tifffile reads them as zeros.
_LERC = 34887


def needs_gdal(path: Path, file: Any) -> bool:
    """Whether tifffile's `file` is a map, or may mark empty pixels in one of GDAL's ways."""
    first = file.pages.first
    return (
        first.is_geotiff
        or "GDAL_NODATA" in first.tags
        or first.compression == _LERC
        or any(series.keyframe.is_mask for series in file.series)
        or any(path.with_name(path.name + suffix).exists() for suffix in _SIDE_FILES)
    )


def read_with_gdal(path: Path, series: Any, mapped: NumPyArray | None, note: Note) -> NumPyArray:
    """The pixels of tifffile's `series`. `mapped` has their values, if those need no decoding."""
    require_extra("cli", "a GeoTIFF", "rasterio")
    from rasterio.enums import MaskFlags

    pixels = np.empty(series.shape, series.dtype) if mapped is None else mapped
    is_empty = np.zeros(series.shape, bool)
    pages = zip(series, _bands(pixels, series), _bands(is_empty, series), strict=True)
    has_mask, nodata = False, None
    for page, values, empty in pages:
        with _open(path, page) as dataset:
            if mapped is None:
                np.copyto(values, dataset.read(), "unsafe" if values.dtype == bool else "same_kind")
            if dataset.nodata == 0 and "0" not in (text := _nodata_text(page)):
                # GDAL takes a word such as "none" for 0, and 0 may be real data.
                note(f"its GDAL_NODATA, {text!r}, is not a number, so no pixel is left out")
                continue
            if any(MaskFlags.all_valid not in flags for flags in dataset.mask_flag_enums):
                has_mask = True
                np.equal(dataset.read_masks(), 0, out=empty)
            nodata = nodata if dataset.nodata is None else dataset.nodata
        # GDAL's mask omits the no-data value if a mask is stored too, and on later pages.
        if nodata is not None:
            with np.errstate(over="ignore"):
                empty |= values == nodata
        # NaNs are counted as not finite, as in every other file.
        if has_mask and values.dtype.kind == "f":
            empty &= ~np.isnan(values)
    return np.ma.MaskedArray(pixels, is_empty) if has_mask else pixels


def _bands(array: NumPyArray, series: Any) -> NumPyArray:
    """A view with the axes that GDAL reads: page, band, row and column."""
    planar, _, height, width, interleaved = series.keyframe.shaped
    pages = array.reshape(-1, planar, height, width, interleaved)
    return pages[..., 0] if interleaved == 1 else np.moveaxis(pages[:, 0], -1, 1)


def _open(path: Path, page: Any) -> Any:
    import rasterio

    # GDAL finds the first page's masks and side files only if no page is named.
    is_first = page.offset == page.parent.pages.first.offset
    directory = "" if is_first else f"GTIFF_DIR:off:{page.offset}:"
    with warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning):
        # Without GTIFF_RAW, GDAL converts CMYK to RGBA.
        return rasterio.open(f"GTIFF_RAW:{directory}{path.absolute()}", driver="GTiff")


def _nodata_text(page: Any) -> str:
    """The GDAL_NODATA tag. Without the tag, a no-data value of 0 came from a side file."""
    return str(page.aspage().tags.valueof("GDAL_NODATA", "0"))
