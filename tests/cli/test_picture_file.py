"""`--histogram` replaces only its own pictures, unless it is told to."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.axes import Axes
from PIL import Image


@pytest.fixture
def photo(command):
    """The bytes of a.png. b.png is another photo."""
    for name, grey in ("a.png", 10), ("b.png", 20):
        Image.new("L", (4, 4), grey).save(name)
    return Path("a.png").read_bytes()


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("--histogram a.png b.png", "did not draw"),
        ("--histogram link.png b.png", "did not draw"),
        ("--histogram a.png a.png --overwrite", "an input"),
        ("--histogram link.png a.png --overwrite", "an input"),
        ("--histogram a.png . --overwrite", "an input"),
        ("--histogram no/out.png a.png", "does not exist"),
        ("--histogram out.npy a.png", "writes one of"),
        (f"--histogram {'n' * 300}.png a.png", "too long"),
    ],
)
def test_a_bad_picture_path_is_refused_before_the_work(command, photo, arguments, cause):
    Path("link.png").symlink_to("a.png")
    outcome = command("stats", *arguments.split())
    assert (outcome.status, outcome.out, len(outcome.errors)) == (1, "", 1)
    assert cause in outcome.errors[0]
    assert Path("a.png").read_bytes() == photo


@pytest.mark.parametrize("name", ["out.png", "out.svg", "out.pdf"])
def test_our_own_picture_is_replaced_until_somebody_edits_it(command, photo, name):
    picture = Path(name)
    picture.touch()
    assert command("stats", "a.png", "--histogram", name).status == 0
    first = picture.read_bytes()
    assert command("stats", "b.png", "--histogram", name).status == 0
    assert picture.read_bytes() != first

    picture.write_bytes(edited := first[:500] + b"an edit" + first[500:])
    assert command("stats", "b.png", "--histogram", name).status == 1
    assert picture.read_bytes() == edited
    assert command("stats", "b.png", "--histogram", name, "--overwrite").status == 0
    assert b"an edit" not in picture.read_bytes()


def test_the_checksum_leaves_the_picture_well_formed(command, photo):
    for name in "out.png", "out.svg":
        command("stats", "a.png", "--histogram", name)
    assert ElementTree.parse("out.svg").getroot().tag.endswith("svg")
    with Image.open("out.png") as picture:
        picture.verify()
    with Image.open("out.png") as picture:
        assert np.ptp(np.asarray(picture)) > 0


def test_a_file_that_appears_during_the_work_is_kept(command, photo, monkeypatch):
    def draw_while_a_photo_is_saved(*arguments, draw=Axes.stairs, **named):
        Path("out.png").write_bytes(photo)
        return draw(*arguments, **named)

    monkeypatch.setattr(Axes, "stairs", draw_while_a_photo_is_saved)
    assert command("stats", "b.png", "--histogram", "out.png").status == 1
    assert Path("out.png").read_bytes() == photo


def test_the_picture_of_an_earlier_run_is_not_one_of_a_folder_s_inputs(command, photo):
    first, second = (command("stats", ".", "--histogram", "out.png") for _ in range(2))
    assert first.status == 0
    assert second == first
