"""Quantiles of long rows, each of which a GPU gives to one workgroup."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpureduce as gr
from tests.back_doors import as_adapter
from tests.support import dispatches_of, make_layers


def test_noise_ties_nans_and_rows_with_nothing_selected(device, rng):
    volume = rng.standard_normal((2, 35, 1500), "f4")
    volume[0] = volume[0].round(1)
    volume[0, 3, 77], volume[0, 4], volume[0, 5] = np.nan, 7, -9
    volume[0, 6] = np.where(np.arange(1500) % 2, 1e30, -1e-40)
    want = np.quantile(volume.astype("f8"), [0.9, 0.5, 0.9], 2).astype("f4")
    want[:, 0, 5] = np.nan
    for source in make_layers(device, volume[..., None]), gr.asarray(volume):
        with as_adapter("INTEGRATED"):
            work = gr.Quantiles(source, [0.9, 0.5, 0.9], axis=2, where=lambda v: v != -9)
            assert len(dispatches_of(work)) == 1
            assert_array_equal(work.reduce_sync(), want)


@pytest.mark.parametrize("dtype", ["u1", "i2", "f2"])
def test_narrow_types_with_their_extremes(rng, dtype):
    limits = np.finfo(dtype) if dtype == "f2" else np.iinfo(dtype)
    rows = rng.uniform(float(limits.min), float(limits.max), (64, 1100)).astype(dtype)
    rows[0], rows[1], rows[2, ::2], rows[2, 1::2] = (limits.min, limits.max) * 2
    want = np.quantile(rows.astype("f8"), [0.5, 1], 1).astype("f4")
    with as_adapter("INTEGRATED"):
        work = gr.Quantiles(gr.asarray(rows), [0.5, 1], axis=1)
        assert len(dispatches_of(work)) == 1
        assert_array_equal(work.reduce_sync(), want)
