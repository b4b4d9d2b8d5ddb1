"""Quantiles of long rows, each of which a GPU gives to one workgroup."""

import numpy as np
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
