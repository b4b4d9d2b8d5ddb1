"""Runs the examples offscreen, and holds their values against NumPy on the same frames."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.pygfx_extra.support import depth_of
from tests.support import run_in_a_window

pytest.importorskip("pygfx")
pytest.importorskip("fastplotlib")

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run_example(tmp_path, monkeypatch):
    def run(name, *arguments):
        monkeypatch.syspath_prepend(EXAMPLES)
        monkeypatch.setattr(sys, "argv", [name, str(tmp_path / "new"), *arguments])
        variables = runpy.run_path(str(EXAMPLES / f"{name}.py"))
        with Image.open(tmp_path / "new" / f"{name}.png") as picture:
            assert np.asarray(picture.convert("L")).std() > 10
        return variables

    return run


def test_auto_contrast_ignores_hot_pixels(run_example):
    image = run_example("auto_contrast")["image"]
    pixels = image.data.value
    assert (pixels.dtype, pixels.max()) == (np.uint16, 65535)
    assert [image.vmin, image.vmax] == pytest.approx(np.quantile(pixels, [0.005, 0.995]), 1e-5)


def test_auto_exposure_returns_to_middle_grey_and_reads_nothing_back(run_example):
    example = run_example("auto_exposure")
    encoded = np.array(example["frames"])[..., :3] / 255
    linear = np.where(encoded < 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)
    averages = np.exp(np.log(linear @ [0.2126, 0.7152, 0.0722] + 1e-4).mean((1, 2)))
    # The two bright frames keep this share of the fading mean, which is one of logarithms.
    weights = example["MEMORY"] ** np.arange(len(averages))
    bright_share = (weights[1:-1] + weights[2:]) / np.cumsum(weights)[2:]
    assert averages == pytest.approx([0.18, 0.18, *0.18 * 0.1**bright_share], 0.03)
    assert example["meter"]._stream.latest is None


def test_cell_traces_are_the_means_of_each_frame(run_example):
    example = run_example("cell_traces")
    labels, traces = example["labels"].ravel() + 1, example["traces"].data.value
    assert traces.shape == (200, example["FRAMES"])
    for frame, means in enumerate(traces.T):
        sums = np.bincount(labels, example["exposure"](frame).ravel())
        np.testing.assert_allclose(means, (sums / np.bincount(labels))[1:], 1e-5)


def test_the_envelope_follows_each_camera(run_example):
    example = run_example("envelope")
    for plot, seconds in zip(example["figure"], example["views"].values(), strict=True):
        seen = example["recording"][slice(*(int(each * example["RATE"]) for each in seconds))]
        starts = np.arange(1200) * len(seen) // 1200
        low, high = plot["envelope"].data[:, 1].reshape(-1, 2).T
        np.testing.assert_array_equal(low, np.minimum.reduceat(seen, starts))
        np.testing.assert_array_equal(high, np.maximum.reduceat(seen, starts))


def test_the_density_images_have_a_bin_for_each_pixel_of_their_views(run_example):
    example = run_example("density")
    x, y = example["positions"].reshape(-1, 2).T
    for image, (left, right, bottom, top) in zip(
        example["images"], example["views"].values(), strict=True
    ):
        (width, height), across, up = image.size, image.across.value, image.up.value
        assert (across.mean(), up.mean()) == pytest.approx(
            [(left + right) / 2, (bottom + top) / 2], abs=1e-5
        )
        assert np.ptp(across) / np.ptp(up) == pytest.approx(width / height, 1e-5)
        counts = image.counts.read_sync()
        # The ends have more digits than `value` shows, so a few points lie in a neighbouring pixel.
        want = np.histogram2d(y, x, (height, width), [up, across])[0]
        assert abs(counts - want).sum() < 1e-3 * want.sum()
        shades = np.log1p(counts) / np.log1p(counts.max() + 1)
        np.testing.assert_allclose(image.shaded.read_sync(), shades, atol=1e-5)


def test_the_density_example_follows_the_mouse_in_a_window(device):
    assert run_in_a_window(device, "tests.pygfx_extra.density_program") == ["pan", "zoom", "resize"]


def test_the_slab_projection_draws_what_numpy_projects(run_example):
    example = run_example("slab_projection")
    drawn = example["renderer"].snapshot()
    expected = example["volume"].data[example["slab"].layer].max(0).astype(np.float32)
    example["image"].geometry.grid = example["gfx"].Texture(expected, dim=2)
    example["renderer"].render(example["image"], example["camera"])
    np.testing.assert_array_equal(drawn, example["renderer"].snapshot())
    assert drawn[..., :3].std() > 10


def test_depth_range_leaves_out_the_background(run_example):
    example = run_example("depth_range")
    depth = depth_of(example["renderer"])
    assert depth.max() == 1
    distances = example["distance"](depth[depth < 1], example["camera"])
    found = example["nearest"], example["farthest"]
    assert found == pytest.approx((distances.min(), distances.max()), 1e-3)


def test_tile_depth_bounds(run_example):
    example = run_example("tile_depth_bounds")
    depth = depth_of(example["renderer"])
    tiles = np.where(depth < 1, depth, np.nan).reshape(len(depth) // 16, 16, -1, 16)
    bounds = example["bounds"].flush()
    np.testing.assert_array_equal(bounds.min, np.fmin.reduce(tiles, (1, 3)))
    np.testing.assert_array_equal(bounds.max, np.fmax.reduce(tiles, (1, 3)))
    assert 0.1 < np.isnan(bounds.min).mean() < 0.9


def test_occlusion_culling_hides_most_boxes_and_none_that_is_visible(run_example, rng):
    example = run_example("occlusion_culling")
    render, camera = example["render"], example["camera"]
    assert example["hidden"] > 2 * example["drawn"]
    # A colour for each box, and a camera that jumps, so that the last frame's boxes fit badly.
    example["box_array"][:, 2, :3].write(rng.random((len(example["boxes"]), 3)))
    for x, z in rng.uniform(-30, 30, (4, 2)):
        camera.local.position = x, 3, z
        camera.look_at((0, 0, 0))
        np.testing.assert_array_equal(render(camera, culled=True), render(camera, culled=False))
        maybe_visible = example["verdicts"].numpy() == example["MAYBE_VISIBLE"]
        np.testing.assert_array_equal(example["kept"].read_sync(), np.flatnonzero(maybe_visible))


def test_depth_sorting_draws_the_farthest_points_first(run_example):
    example = run_example("depth_sorting", "30000")
    device, order = example["device"], example["order"].read_sync()
    depths = example["positions"].numpy() @ example["camera"].world.forward
    np.testing.assert_array_equal(np.sort(order), np.arange(30000))
    np.testing.assert_allclose(depths[order], np.sort(depths)[::-1], atol=1e-5)

    uploaded = device.create_buffer_with_data(data=order.astype(np.uint32), usage="INDEX")
    example["draw_and_submit"](device.create_command_encoder(), uploaded)
    np.testing.assert_array_equal(example["in_order"], example["screenshot"]())
    assert (example["in_order"] != example["unsorted"]).any(2).sum() > 1000
