"""Holds the works that docs/points.md makes against NumPy and SciPy."""

import linecache
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binned_statistic_dd

import gpureduce as gr
from tests.test_docs import EXAMPLE, ROOT


@pytest.fixture(scope="module")
def page():
    name, names = "<points.md>", {}
    code = "\n".join(EXAMPLE.findall((ROOT / "docs" / "points.md").read_text(encoding="utf-8")))
    linecache.cache[name] = (len(code), None, code.splitlines(True), name)
    exec(compile(code, name, "exec"), names)
    host = {key: names[key].numpy().astype(np.float64) for key in ("points", "spheres", "tiles")}
    host["frame"] = gr.Map(names["frame"]).reduce_sync()
    host["sky"] = gr.Map(names["sky"], source_component="rgb").reduce_sync().astype(np.float64)
    return types.SimpleNamespace(**names | host)


def test_a_density_image_and_the_mean_in_each_pixel(page):
    x, y, z = page.points.T
    grid = {"bins": (27, 48), "range": [(-1, 1), (-0.5, 1)]}
    assert_array_equal(page.density.reduce_sync(), counts := np.histogram2d(y, x, **grid)[0])
    assert_array_equal(gr.Map(page.density.texture).reduce_sync(), counts)
    assert_allclose(page.height.reduce_sync(), binned_statistic_dd([y, x], z, **grid)[0], atol=1e-6)


def test_a_joint_histogram(page):
    assert_array_equal(page.joint.reduce_sync(), np.histogram2d(*page.points.T[:2], 16)[0])


def test_a_waveform(page):
    columns = [np.bincount(column, minlength=256) for column in page.frame.T]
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
    terms = [page.harmonics(page.sky[at], at) for at in np.ndindex(16, 32)]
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
    assert_allclose(page.equalised.reduce_sync(), equalised(page.frame), 1e-6)
    tiles = [[equalised(t) for t in np.hsplit(rows, 4)] for rows in np.vsplit(page.frame, 3)]
    assert_allclose(page.tiled.reduce_sync(), np.block(tiles), 1e-6)


def test_the_cdfs_of_an_environment_map(page):
    across = (page.sky @ [0.2126, 0.7152, 0.0722]).cumsum(1)
    assert_allclose(page.conditional.reduce_sync(), across / across[:, -1:], 1e-5)
    assert_allclose(page.marginal.reduce_sync(), across[:, -1].cumsum() / across[:, -1].sum(), 1e-5)


def test_an_envelope(page):
    parts = page.points[:, 2].reshape(100, -1)
    assert_array_equal(page.line.numpy()[:, 1].reshape(100, 2).T, [parts.min(1), parts.max(1)])
