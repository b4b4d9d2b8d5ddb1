"""A microscope's TIFF gives figures only for the pixels that it holds, and says what it lacks."""

import json
import struct
from pathlib import Path

import numpy as np
import pytest
import tifffile

from tests.cli.support import assert_channels

CHANNELS = ["channel 0", "channel 1"]


def write_ome(name, planes, tiff_data, *, channels=1, frames=1, uuid="a", **options):
    height, width = planes.shape[-2:]
    header = (
        '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
        f'UUID="{uuid}"><Image ID="Image:0"><Pixels DimensionOrder="XYCZT" Type="uint16" '
        f'SizeX="{width}" SizeY="{height}" SizeZ="1" SizeC="{channels}" SizeT="{frames}">'
        f"{tiff_data}</Pixels></Image></OME>"
    )
    options = {"photometric": "minisblack", "metadata": None, **options}
    tifffile.imwrite(name, planes, description=header, **options)


@pytest.fixture
def planes(rng):
    return rng.integers(100, 200, (4, 5, 6), "u2")


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_an_aborted_acquisition(command, planes, compression):
    write_ome("a.tif", planes, '<TiffData PlaneCount="7"/>', frames=7, compression=compression)
    outcome = command("stats", "--json", "a.tif")
    assert_channels(outcome, planes[..., None], notes=["3 of 7 planes missing"])


def test_an_acquisition_that_stopped_between_channels(command, planes):
    write_ome("a.tif", planes[:3], "<TiffData/>", channels=2, frames=3)
    rows = command("stats", "--json", "a.tif").json
    assert [(row["name"], row["count"], row["mean"]) for row in rows] == [
        ("channel 0", 60, pytest.approx(planes[::2].mean())),
        ("channel 1", 30, pytest.approx(planes[1].mean())),
    ]


def test_pages_that_the_header_does_not_list_are_said_to_be_left_out(command, planes):
    write_ome("a.tif", planes, '<TiffData PlaneCount="3"/>', frames=3)
    outcome = command("stats", "--json", "a.tif")
    assert_channels(outcome, planes[:3, ..., None], notes=["1 of 4 pages left out"])


@pytest.mark.parametrize("other", ["present", "absent", "damaged"])
def test_a_file_of_an_ome_set_gives_its_own_pixels(command, planes, other):
    tiff_data = "".join(
        f'<TiffData FirstC="{k}" IFD="0" PlaneCount="1"><UUID FileName="{k}.tif">{k}</UUID>'
        "</TiffData>"
        for k in range(2)
    )
    for k in range(2):
        write_ome(f"{k}.tif", planes[k], tiff_data, channels=2, uuid=k)
    if other == "absent":
        Path("0.tif").unlink()
    if other == "damaged":
        Path("0.tif").write_bytes(Path("0.tif").read_bytes()[:300])
    outcome = command("stats", "--json", "1.tif")
    assert_channels(outcome, planes[1, ..., None], ["channel 1"], ["1 of 2 planes missing"])


def test_an_aborted_micro_manager_stack(command, planes):
    """Micro-Manager writes its plan first, and an index of the planes that it took last."""
    plan = json.dumps({"MicroManagerVersion": "2", "Channels": 2, "Frames": 5}).encode()
    data, index = bytearray(40) + plan.ljust(80), b""
    for place, plane in enumerate(planes):
        start, end = len(data), len(data) + 162 + plane.nbytes
        tags = {254: 0, 256: 6, 257: 5, 258: 16, 259: 1, 262: 1, 273: start + 162, 274: 1}
        tags |= {277: 1, 278: 5, 279: plane.nbytes, 296: 1}
        data += struct.pack("<H", 13)
        data += b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
        data += struct.pack("<HHIII", 51123, 2, len(plan), 40, end if place < 3 else 0)
        data += plane.astype("<u2").tobytes()
        index += struct.pack("<5I", place % 2, 0, place // 2, 0, start)
    header = 120, 54773648, len(data), 483765892, 0, 99384722, 0, 2355492, len(plan)
    data[:40] = b"II*\0" + struct.pack("<9I", *header)
    Path("a_MMStack.tif").write_bytes(data + struct.pack("<2I", 3453623, 4) + index)
    outcome = command("stats", "--json", "a_MMStack.tif")
    pixels = np.stack([planes[::2], planes[1::2]], -1)
    assert_channels(outcome, pixels, CHANNELS, ["6 of 10 planes missing"])


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_the_tiles_that_a_microscope_never_took(command, rng, compression):
    tile = rng.integers(100, 200, (16, 16, 3), "u1")
    options = {"shape": (20, 30, 3), "dtype": "u1", "tile": (16, 16), "compression": compression}
    tifffile.imwrite("a.tif", iter([tile, None, None, tile]), ome=True, **options)
    outcome = command("stats", "--json", "a.tif")
    held = np.concatenate([tile.reshape(-1, 3), tile[:4, :14].reshape(-1, 3)])
    assert_channels(outcome, held, notes=["2 of 4 tiles missing"])
    assert (outcome.json[0]["nodata"], outcome.json[0]["nonfinite"]) == (600 - len(held), 0)


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_a_microscope_s_colour_table_is_not_applied(command, rng, planes, kind):
    pixels, table = planes[0].astype("u1"), rng.integers(0, 65536, (3, 256), "u2")
    tifffile.imwrite("a.tif", pixels, colormap=table, photometric="palette", **{kind: True})
    assert_channels(command("stats", "--json", "a.tif"), pixels[..., None])
