"""A region that moves or changes size between runs, as a selection does under the mouse."""

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from tests.back_doors import as_adapter
from tests.support import counting, make_layers, make_texture


def walk(rng, width, height, steps):
    """Mostly small steps. It includes empty regions, and the whole."""
    x, y, across, down = 10, 20, 120, 60
    for step in range(steps):
        if step % 12 == 11:
            across, down = rng.integers(0, (width, height)).tolist()
        x, y, across, down = (max(n + int(rng.integers(-3, 4)), 0) for n in (x, y, across, down))
        across, down = min(across, width), min(down, height)
        x, y = min(x, width - across), min(y, height - down)
        yield from [(x, y, across, down), *[None, (x, y, 0, down)] * (step == 20)]


@pytest.mark.parametrize("adapter", ["CPU", "DISCRETE"])
def test_each_kind_of_work_follows_it(device, rng, adapter):
    volume = rng.integers(1, 1000, (2, 150, 200)).astype("f4")
    texture = make_layers(device, volume[..., None])
    with as_adapter(adapter):
        found = gr.ReduceTexture(texture, ops.fuse(total=ops.sum, peak=ops.argmax))
        counts, median = gr.Histogram(texture, 7), gr.Quantiles(texture, 0.5, method="lower")
        for region in walk(rng, 200, 150, 40):
            found.region = counts.region = median.region = region
            x, y, width, height = region or (0, 0, 200, 150)
            part = volume[:, y : y + height, x : x + width]
            total, peak = found.reduce_sync()
            assert total == pytest.approx(part.sum(dtype="f8"), 1e-6)
            assert peak == (part.argmax() if part.size else -1)
            np.testing.assert_array_equal(counts.reduce_sync().counts, np.histogram(part, 7)[0])
            if part.size:
                assert median.reduce_sync() == np.quantile(part, 0.5, method="lower")


def test_it_follows_among_sources_of_other_sizes(device, rng):
    images = [rng.integers(1, 1000, (side, side)).astype("u4") for side in (70, 100, 200)]
    textures = [make_texture(device, image) for image in images]
    total, nth = gr.ReduceTexture(textures[0], ops.sum, region=(0, 0, 1, 1)), 0
    for _ in range(300):
        for _ in range(rng.integers(1, 4)):
            if rng.random() < 0.3:
                total.source = textures[nth := rng.integers(3)]
            else:
                total.region = (*rng.choice([0, 3], 2), *rng.choice([60, 66, 69, 90], 2))
        x, y, width, height = total.region
        assert total.reduce_sync() == images[nth][y : y + height, x : x + width].sum()


def test_it_makes_nothing_and_gives_the_bits_of_a_new_reducer(device, rng):
    texture = make_texture(device, rng.random((300, 400), "f4"))
    dragged, regions = gr.ReduceTexture(texture, ops.sum), [(k, 9, 300 - k, 200) for k in range(9)]
    for dragged.region in regions[:5]:
        dragged.reduce_sync()
    sums = []
    with counting(device) as made:
        for dragged.region in regions[5:]:
            sums.append(dragged.reduce_sync())
    assert not made
    assert sums == [gr.ReduceTexture(texture, ops.sum, region=r).reduce_sync() for r in regions[5:]]


def test_a_recording_keeps_its_own_region(device):
    values = np.arange(600, dtype="f4").reshape(20, 30)
    least = gr.ReduceTexture(make_texture(device, values), ops.min)
    encoder = device.create_command_encoder()
    for x in range(12):
        least.region = x, 1, 5, 5
        assert least.reduce_sync() == 30 + x
        if x == 6:
            least.commands(encoder)
    device.queue.submit([encoder.finish()])
    assert least.read_sync() == 36


def test_a_region_that_leaves_the_texture_is_clipped(device):
    count = gr.ReduceTexture(make_texture(device, np.ones((20, 30), "f4")), ops.count)
    for x in range(26):
        count.region = x, 0, 5, 2
        assert count.reduce_sync() == 10
    for count.region, inside in [
        ((26, 0, 5, 2), 8),
        ((-10, -10, 13, 50), 60),
        ((40, 0, 5, 2), 0),
        ((-9, 3, 5, 2), 0),
        ((26, 0, 4, 2), 8),
    ]:
        assert count.reduce_sync() == inside
