"""Holds the works that docs/recipes.md makes against NumPy and SciPy."""

import types

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from scipy.stats import binned_statistic_dd

import gpureduce as gr
from tests.test_docs import EXAMPLE, ROOT, run_examples


@pytest.fixture(scope="module")
def page():
    """The page's variables, with its sources copied to the host."""
    run_examples(ROOT / "docs" / "recipes.md", names := {})
    host = {key: names[key].numpy().astype(np.float64) for key in ("points", "spheres", "tiles")}
    for key in "frame", "levels", "reference", "volume":
        host[key] = gr.Map(names[key]).reduce_sync()
    host["sky"] = gr.Map(names["sky"], source_component="rgb").reduce_sync().astype(np.float64)
    return types.SimpleNamespace(**names | host)


def test_no_recipe_has_more_than_five_lines():
    _start, *recipes = EXAMPLE.findall((ROOT / "docs" / "recipes.md").read_text(encoding="utf-8"))
    assert [each for each in recipes if sum(map(bool, each.splitlines())) > 5] == []


def test_auto_contrast(page):
    page.limits.flush()
    assert_allclose(page.limits.latest, np.quantile(page.frame, [0.01, 0.99]), 1e-6)


def test_local_contrast(page):
    def scaled(near):
        return (near[near.size // 2] - np.nanmean(near)) / (np.nanstd(near) + 1e-3)

    want = ndimage.generic_filter(page.frame, scaled, 15, mode="constant", cval=np.nan)
    assert_allclose(page.contrast.reduce_sync(), want, atol=1e-4)


def test_peaks(page):
    is_peak = (page.frame == ndimage.maximum_filter(page.frame, 9)) & (page.frame > 0.9)
    assert_array_equal(page.peaks.reduce_sync(), np.flatnonzero(is_peak))


def test_image_error(page):
    squares, found = (page.frame - page.reference) ** 2, page.error.reduce_sync()
    assert np.isclose(found.mse, squares.mean()) and found.worst == squares.argmax()


def test_traces_and_bounding_boxes(page):
    assert_allclose(page.traces, [ndimage.mean(page.frame, page.cells, [0, 1])], 1e-6)
    rectangles = page.frame[10:30, 12:32], page.frame[15:30, 25:55]
    assert_allclose(page.probes.reduce_sync(), [each.mean() for each in rectangles], 1e-6)
    assert_array_equal(page.boxes.reduce_sync(), [[[5, 5], [20, 40]], [[9, 11], [29, 43]]])


def test_a_moving_average_over_frames(page):
    page.denoised.source = page.reference
    assert_allclose(page.denoised.reduce_sync(), (page.frame + page.reference) / 2, 1e-6)


def test_a_projection(page):
    page.projection.run()
    assert_array_equal(gr.Map(page.projection.texture).reduce_sync(), page.volume[2:5].max(0))


def test_exposure(page):
    want = np.average(np.log2(page.frame + 1e-4), weights=page.metering)
    assert np.isclose(page.exposure.reduce_sync(), want)


def test_a_depth_pyramid(page):
    assert_array_equal(page.pyramid.reduce_sync()[0], page.frame.reshape(24, 2, 32, 2).max((1, 3)))
    assert page.pyramid.texture.mip_level_count == 6


def test_depth_sorting(page):
    assert_array_equal(page.order.reduce_sync(), np.argsort(page.points[:, 2], kind="stable"))


def test_a_density_image_and_the_mean_in_each_pixel(page):
    x, y, z = page.points.T
    grid = {"bins": (27, 48), "range": [(-1, 1), (-0.5, 1)]}
    assert_array_equal(page.density.reduce_sync(), counts := np.histogram2d(y, x, **grid)[0])
    assert_array_equal(gr.Map(page.density.texture).reduce_sync(), counts)
    assert_allclose(page.height.reduce_sync(), binned_statistic_dd([y, x], z, **grid)[0], atol=1e-6)


def test_a_joint_histogram(page):
    assert_array_equal(page.joint.reduce_sync(), np.histogram2d(*page.points.T[:2], 16)[0])


def test_a_waveform(page):
    columns = [np.bincount(column, minlength=256) for column in page.levels.T]
    assert_array_equal(page.waveform.reduce_sync().T, columns)


def test_a_particle_grid(page):
    cells = ((page.points + 1) * 2).astype(int) @ [16, 4, 1]
    assert_array_equal(page.grid.reduce_sync(), np.argsort(cells, kind="stable"))
    assert_array_equal(np.diff(page.grid.offsets), np.bincount(cells))


def test_frustum_culling(page, rng):
    for _ in range(2):
        planes, centres, radii = page.planes.value, page.spheres[:, :3], page.spheres[:, 3:]
        is_inside = (centres @ planes[:, :3].T + planes[:, 3] > -radii).all(1)
        assert is_inside.any()
        assert_array_equal(page.visible.reduce_sync(), np.flatnonzero(is_inside))
        assert gr.Array(page.draw, np.uint32).numpy().tolist() == [36, is_inside.sum(), 0, 0]
        page.planes.value = planes + rng.uniform(0, 0.3, (6, 4))


def test_picking(page, rng):
    page.camera.value = matrix = rng.normal(size=(4, 4))
    x, y, _, w = matrix[:, :3] @ page.points.T + matrix[:, 3:]
    distances = np.where(w > 0, np.hypot(x / w - 0.25, y / w + 0.5), np.inf)
    assert page.picked.reduce_sync() == distances.argmin()


def test_a_covariance(page):
    want = np.cov(page.points.T, bias=True)
    assert_allclose(page.covariance.reduce_sync().reshape(3, 3), want, atol=1e-6)


def test_spherical_harmonics(page):
    terms = [
        page.harmonics(page.sky[at], *(np.add(at, 0.5) * np.pi / 16)) for at in np.ndindex(16, 32)
    ]
    # WGSL promises sines only to 2⁻¹¹.
    assert_allclose(page.lighting.reduce_sync(), np.sum(terms, 0), atol=0.1)


def test_the_lights_of_each_tile(page):
    gaps = np.linalg.norm(page.tiles[:, None] - page.spheres[:, :2], axis=2)
    is_lit = gaps < page.spheres[:, 3] + 0.7
    assert_array_equal(page.lists.reduce_sync(), np.nonzero(is_lit)[1])
    assert_array_equal(np.diff(page.lists.offsets), is_lit.sum(1))


def equalised(image):
    return np.bincount(image.ravel()).cumsum()[image] / image.size


def test_equalisation(page):
    assert_allclose(page.equalised.reduce_sync(), equalised(page.levels), 1e-6)
    tiles = [[equalised(t) for t in np.hsplit(rows, 4)] for rows in np.vsplit(page.levels, 3)]
    assert_allclose(page.tiled.reduce_sync(), np.block(tiles), 1e-6)


def test_the_cdfs_of_an_environment_map(page):
    across = (page.sky @ [0.2126, 0.7152, 0.0722]).cumsum(1)
    assert_allclose(page.conditional.reduce_sync(), across / across[:, -1:], 1e-5)
    assert_allclose(page.marginal.reduce_sync(), across[:, -1].cumsum() / across[:, -1].sum(), 1e-5)


def test_an_envelope(page):
    page.envelope.run()
    parts = page.signal.numpy()[20_000:60_000].reshape(800, -1)
    assert_array_equal(page.line.numpy()[:, 1].reshape(800, 2).T, [parts.min(1), parts.max(1)])
