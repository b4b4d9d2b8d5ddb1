"""A GeoTIFF gives the figures of the pixels that GDAL reads from it."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
import tifffile

from tests.cli.support import RGB, assert_channels

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

PLACED = {"crs": "EPSG:4326", "transform": rasterio.Affine(1, 0, 5, 0, -1, 50)}


def write(name, bands, mask=None, overviews=(), **options):
    count, height, width = bands.shape
    with rasterio.open(name, "w", "GTiff", width, height, count, dtype=bands.dtype, **options) as f:
        f.write(bands)
        if mask is not None:
            f.write_mask(mask)
        f.build_overviews(overviews)


def nodata_tag(text, *, first_page_only=False):
    return {"extratags": [("GDAL_NODATA", "s", 0, text, first_page_only)]}


def assert_as_gdal(command, name, *, leaves_out):
    with rasterio.open(Path(name).absolute()) as dataset:
        bands = dataset.read(masked=True)
    assert np.ma.is_masked(bands) == leaves_out
    outcome = command("stats", "--json", name)
    assert (outcome.status, outcome.errors) == (0, [])
    for row, band in zip(outcome.json, bands, strict=True):
        held = band.compressed().astype(np.float64)
        finite = held[np.isfinite(held)]
        assert (row["count"], row["min"], row["max"]) == (finite.size, finite.min(), finite.max())
        assert row["nonfinite"] == held.size - finite.size
        assert row.get("nodata", 0) == band.size - held.size
        assert row["mean"] == pytest.approx(finite.mean(), rel=1e-5)


@pytest.fixture
def bands(rng):
    return rng.integers(1, 200, (3, 40, 48), "u1")


@pytest.mark.parametrize(
    "dtype, text, value",
    [
        ("f4", "-9999", -9999),
        ("f4", "-3.4028234663852886e+38", np.finfo("f4").min),
        ("f4", "-3.402823e+38", np.finfo("f4").min),
        ("f4", "-3.40282e+38", np.finfo("f4").min),
        ("f4", "3.40282e+38", np.finfo("f4").max),
        ("f4", "-1.#INF", -np.inf),
        ("f4", "0.1", 0.1),
        ("f4", "0,5", 0.5),
        ("i2", "-9999.0", -9999),
        ("u2", "0", 0),
    ],
)
@pytest.mark.parametrize("options", [{}, {"byteorder": ">"}, {"compression": "zlib"}], ids=str)
def test_nodata_however_it_is_spelt(command, bands, dtype, text, value, options):
    pixels = bands[0].astype(dtype)
    pixels[:2] = value
    tifffile.imwrite("a.tif", pixels, **options, **nodata_tag(text))
    assert_as_gdal(command, "a.tif", leaves_out=True)


def test_nodata_is_counted_and_is_in_no_other_figure(command):
    tifffile.imwrite("a.tif", np.float32([[-9, -9, 2, np.nan]]), **nodata_tag("-9"))
    (row,) = command("stats", "--json", "a.tif", "--quantiles=0", "--histogram", "out.png").json
    assert (row["nodata"], row["nonfinite"], row["quantiles"]["0.0"]) == (2, 1, 2)
    _, headers, _, cells = command("stats", "a.tif").out.splitlines()
    assert (headers.split()[-1], cells.split()[-1]) == ("no-data", "2")


def test_nans_are_not_finite_even_as_nodata(command):
    write("a.tif", np.float32([[[np.nan, 2]]]), nodata=np.nan)
    (row,) = command("stats", "--json", "a.tif").json
    assert (row["count"], row["nonfinite"], row["nodata"]) == (1, 1, 0)


@pytest.mark.parametrize("text, notes", [("-9999", []), ("nan", []), ("none", ["not a number"])])
def test_a_nodata_that_no_pixel_can_have_leaves_zeros_in(command, text, notes):
    tifffile.imwrite("a.tif", pixels := np.uint8([[0, 241, 9]]), **nodata_tag(text))
    assert_channels(command("stats", "--json", "a.tif"), pixels[..., None], notes=notes)


def test_nodata_of_a_palette_is_an_index(command, rng):
    colours, indices = rng.integers(0, 256, (256, 3), "u2"), np.uint8([[0, 1, 2, 0]])
    tifffile.imwrite("a.tif", indices, colormap=colours.T * 257, **nodata_tag("0"))
    assert_channels(command("stats", "--json", "a.tif"), colours[1:3])


@pytest.mark.parametrize("first_page_only", [False, True])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_nodata_holds_for_each_page_of_a_stack(command, bands, first_page_only, compression):
    bands[:, 3] = 0
    tag = nodata_tag("0", first_page_only=first_page_only)
    tifffile.imwrite("a.tif", bands, photometric="minisblack", compression=compression, **tag)
    assert_channels(command("stats", "--json", "a.tif"), bands[bands != 0][:, None])


def test_nodata_in_a_side_file(command, bands):
    tifffile.imwrite("a.tif", bands[0] % 4)
    band = '<PAMRasterBand band="1"><NoDataValue>0</NoDataValue></PAMRasterBand>'
    Path("a.tif.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    assert_as_gdal(command, "a.tif", leaves_out=True)


@pytest.mark.parametrize("options", [{}, PLACED, {"nodata": 7}, {"compress": "lzw"}], ids=str)
@pytest.mark.parametrize("tiled", [False, True])
def test_blocks_that_a_sparse_file_omits_are_zeros_or_nodata(command, bands, options, tiled):
    bands[:, :16] = options.get("nodata", 0)
    write("a.tif", bands, sparse_ok=True, tiled=tiled, blockxsize=16, blockysize=16, **options)
    with tifffile.TiffFile("a.tif") as file:
        assert 0 in file.pages.first.databytecounts
    assert_as_gdal(command, "a.tif", leaves_out="nodata" in options)


@pytest.mark.parametrize("is_internal", [False, True])
@pytest.mark.parametrize(
    "options",
    [{}, {"interleave": "band"}, {"compress": "jpeg", "photometric": "ycbcr"}, {"overviews": [16]}],
    ids=str,
)
def test_a_mask_in_the_file_or_beside_it(command, bands, is_internal, options):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=is_internal):
        write("a.tif", bands, mask=bands[0] > 80, **options)
    assert Path("a.tif.msk").exists() != is_internal
    assert_as_gdal(command, "a.tif", leaves_out=True)


def test_nodata_and_a_mask_both_leave_pixels_out(command):
    write("a.tif", np.uint8([[[1, 2, 3, 9]]]), mask=np.array([[0, 1, 1, 1]], bool), nodata=9)
    assert_channels(command("stats", "--json", "a.tif"), np.array([[2], [3]]))


def test_a_map_s_transparent_pixels_hold_no_data(command, bands):
    alpha = np.where(bands[:1] > 80, bands[:1], 0)
    write("a.tif", np.concatenate([bands, alpha]), photometric="rgb", alpha="yes", **PLACED)
    assert_as_gdal(command, "a.tif", leaves_out=True)


def test_lerc_keeps_its_nans(command, bands):
    write("a.tif", np.where(bands > 80, bands, np.float32(np.nan))[:1], compress="lerc")
    assert_as_gdal(command, "a.tif", leaves_out=False)


@pytest.mark.parametrize(
    "dtype, count, options, names",
    [
        ("bool", 1, {"nbits": 1}, ["grey"]),
        ("float16", 1, {"nbits": 16}, ["grey"]),
        ("uint8", 3, {"interleave": "band"}, RGB),
        ("uint8", 4, {"photometric": "cmyk"}, ["cyan", "magenta", "yellow", "black"]),
    ],
)
def test_a_map_keeps_its_stored_type_and_channels(command, rng, dtype, count, options, names):
    stored = rng.integers(0, 2 if dtype == "bool" else 200, (count, 5, 6), "u1")
    stored = stored.astype("f4") if dtype == "float16" else stored
    write("a.tif", stored, compress="lzw", **options, **PLACED)
    outcome = command("stats", "--json", "a.tif")
    assert_channels(outcome, np.moveaxis(stored, 0, -1), names)
    assert (outcome.json[0]["dtype"], outcome.json[0]["shape"]) == (dtype, [5, 6])


@pytest.mark.parametrize("dtype", ["complex64", "complex_int16"])
def test_a_complex_map_is_refused(command, dtype):
    with rasterio.open("a.tif", "w", "GTiff", 1, 1, 1, dtype=dtype, compress="lzw", **PLACED) as f:
        f.write(np.complex64([[[1 + 2j]]]))
    outcome = command("stats", "--json", "a.tif")
    assert (outcome.status, outcome.json) == (1, [])
    assert "complex" in outcome.errors[0]


def test_a_name_is_only_a_name(command):
    tifffile.imwrite(name := "é a!b#c.tif", np.uint8([[0, 4]]), **nodata_tag("0"))
    assert_channels(command("stats", "--json", name), np.array([[4]]))


@pytest.mark.parametrize("compress", ["none", "deflate", "jpeg"])
def test_a_truncated_map_never_gives_other_numbers(command, bands, compress):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True):
        write("a.tif", bands[:1], mask=bands[0] > 80, compress=compress, **PLACED)
    whole, right = Path("a.tif").read_bytes(), command("stats", "--json", "a.tif")
    for length in range(0, len(whole), len(whole) // 40):
        Path("a.tif").write_bytes(whole[:length])
        if (outcome := command("stats", "--json", "a.tif")) != right:
            assert (outcome.status, outcome.json, len(outcome.errors)) == (1, [], 1), length
