"""A plan of many small dependent steps, beside submitting each step."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

import gpureduce as gr
from benchmarks._harness import Bench, check
from gpureduce.gpu._dispatch import record
from gpureduce.gpu._readback import Staging
from gpureduce.ir import global_id

_THREADS = 256


@gr.kernel
def _advance(state: NDArray[np.uint32], step: np.uint32) -> None:
    state[global_id.x] = state[global_id.x] * 3 + step


def run(bench: Bench) -> None:
    device, steps = bench.device, 20 if bench.quick else 1000
    state = device.create_buffer(size=4 * _THREADS, usage="STORAGE|COPY_SRC|COPY_DST")
    plan = gr.Plan(device)
    with plan.loop(steps) as step:
        plan.kernel(_advance, state, step)

    # The peer's best case: bare wgpu calls, bind groups made beforehand, and one wait at the end.
    prepared = [_advance.bind(state, step)._use().dispatches for step in range(steps)]
    staging = Staging(device, 4)

    def submit_each() -> None:
        for dispatches in prepared:
            encoder = device.create_command_encoder()
            compute_pass = encoder.begin_compute_pass()
            record(compute_pass, dispatches)
            compute_pass.end()
            device.queue.submit([encoder.finish()])
        staging.submit(device.create_command_encoder(), state)
        staging.take()

    want = 0
    for number in range(steps):
        want = (want * 3 + number) % 2**32
    ways: tuple[Any, ...] = plan.execute_sync, submit_each
    for way in ways:
        device.queue.write_buffer(state, 0, bytes(state.size))
        way()
        check(
            "the state",
            np.frombuffer(device.queue.read_buffer(state), np.uint32),
            [want] * _THREADS,
        )
    ours, theirs = bench.host_us(*ways, repeats=15)
    bench.report(
        f"a plan of {steps:,} dependent steps",
        ours / 1e3,
        unit="ms",
        peer="a submit for each",
        theirs=theirs / 1e3,
        limit=None if bench.on_cpu else 1 / 3,
    )
