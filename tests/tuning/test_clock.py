"""The clock of `tune` and the benchmarks."""

import numpy as np
import pytest

import gpureduce as gr
from gpureduce.gpu._device import request_device
from gpureduce.gpu._timing import Stopwatch, uses_timestamps
from tests.support import make_buffer, need_features

HOUR = 3600 * 10**9


@pytest.mark.parametrize("ticks", [(0, 0), (HOUR, 0), (0, HOUR), (2 * HOUR, HOUR)])
def test_the_host_s_clock_takes_over_from_broken_timestamps(monkeypatch, ticks):
    device = request_device(gr.default_device().adapter)
    need_features(device, "timestamp-query")
    reducer = gr.ReduceBuffer(make_buffer(device, np.ones(999, "float32")), gr.ops.sum)
    watch = Stopwatch(device)
    assert 0 < watch.seconds(reducer.dispatches) < 600
    assert uses_timestamps(device)

    finish = watch._finish
    monkeypatch.setattr(watch, "_finish", lambda work: finish(work) and np.array(ticks, "uint64"))
    assert 0 < watch.seconds(reducer.dispatches) < 600
    assert not uses_timestamps(device)
