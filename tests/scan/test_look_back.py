"""The tree of totals, and the single pass when workgroups run in the worst orders."""

import numpy as np
import pytest

from gpureduce import BinOp, ops
from tests.back_doors import as_adapter, patience
from tests.scan.support import AFFINE, assert_float_sums, assert_same, composed, scan_of
from tests.support import LONG, dispatches_of, random_values, read_result, record

# Small tiles, so that a short source has a tree of three levels.
SMALL_TILES = {"force_workgroup_length": 40, "block_length": 4}
TILE = 160
PYTHON_SUM = BinOp(combine=lambda a, b: a + b, identity=0.0)


@pytest.fixture(autouse=True)
def little_patience():
    with patience(2):
        yield


def run_in_order(scan, order):
    """Runs each workgroup alone, so that one which waits for another waits in vain."""
    dispatches = dispatches_of(scan)
    assert sorted(order) == list(range(len(dispatches)))
    encoder = scan.device.create_command_encoder()
    compute_pass = encoder.begin_compute_pass()
    record(compute_pass, [dispatches[k] for k in order])
    compute_pass.end()
    scan.device.queue.submit([encoder.finish()])
    return read_result(scan).copy()


# Over 1,024 tiles, the built-in sum's loops would pass lavapipe's limit.
@pytest.mark.parametrize(("op", "tiles"), [(ops.sum, 100), (PYTHON_SUM, 1100)])
def test_workgroups_that_never_see_the_others_run_get_the_same_bits(device, rng, op, tiles):
    with as_adapter("DISCRETE"):
        scan = scan_of(device, np.zeros(TILE * tiles, np.float32), op, **SMALL_TILES)
        scan.force_max_workgroups = 1
        in_turn = range(len(dispatches_of(scan)))
        for order in in_turn[::-1], rng.permutation(in_turn):
            # New values, so that totals left from the last run would show.
            values = random_values(rng, np.float32, TILE * tiles)
            device.queue.write_buffer(scan.source, 0, values)
            got = run_in_order(scan, order)
            assert_float_sums(got, values)
            assert run_in_order(scan, in_turn).tobytes() == got.tobytes()


def test_late_tiles_are_taken_up_in_source_order(device, rng):
    values = random_values(rng, np.uint32, 4096 * 35 - 1)
    with as_adapter("DISCRETE"):
        scan = scan_of(device, values, AFFINE, force_max_workgroups=1)
        got = run_in_order(scan, range(len(dispatches_of(scan)))[::-1])
    assert_same(np.array([got["a"], got["b"]]), composed(values))


def test_totals_cross_windows_in_run_after_run(device, rng, monkeypatch):
    monkeypatch.setitem(device.limits, "max-storage-buffer-binding-size", 40_000)
    with as_adapter("DISCRETE"):
        scan = scan_of(device, np.zeros(25_000, np.float32), **SMALL_TILES)
        for _ in range(3):
            values = random_values(rng, np.float32, 25_000)
            device.queue.write_buffer(scan.source, 0, values)
            assert_float_sums(scan.reduce_sync(), values)


@pytest.mark.parametrize("adapter", ["INTEGRATED", "CPU", "DISCRETE"][: 3 if LONG else 1])
@pytest.mark.parametrize(
    ("threads", "block"), [(5, 3)] + [(1, 1), (40, 4), (17, 100), (64, 16384), (256, 64)] * LONG
)
def test_forced_shapes_give_the_same_scan(device, rng, adapter, threads, block):
    tile = -(-threads * block // 4) * 4
    with as_adapter(adapter):
        for tiles in 1, 2, 31, 32, 33, 1024, 1025, 1100:
            values = random_values(rng, np.int32, (min(tiles * tile, 3_000_000), 5))
            scan = scan_of(device, values, ops.sum, force_workgroup_length=threads)
            scan.block_length, scan.force_max_workgroups = block, 500
            assert_same(scan.reduce_sync(), values.cumsum(axis=0, dtype=np.int32))
