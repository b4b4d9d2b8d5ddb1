"""The private settings that tests change, to reach with small data what large data or a GPU would.

Other test files use public names only, unless they test one private unit.
"""

import contextlib
import threading
from unittest import mock

import attrs
import pytest

import gpureduce as gr
from gpureduce.algorithms import _values
from gpureduce.algorithms.scan import _tiles
from gpureduce.algorithms.sort import _radix
from gpureduce.gpu import _device, _dispatch, _pipelines, _readback
from gpureduce.inputs import _host
from gpureduce.plan import _batch
from gpureduce.policy import _table
from gpureduce.runtime import _engine
from tests.support import backend_of

LaunchShape = _table.LaunchShape


def policy(name, shapes=(), **fields):
    """The policy of a kind of adapter, with other launch shapes for some jobs."""
    base = getattr(_table, name)
    return attrs.evolve(base, shapes=base.shapes | dict(shapes), **fields)


def as_adapter(kind):
    """Within it, new works take the paths of "DISCRETE", "INTEGRATED", "CPU" or a `policy`."""
    chosen = getattr(_table, kind) if isinstance(kind, str) else kind
    if backend_of(gr.default_device()) == "D3D12":
        if chosen.waits:
            pytest.skip("DirectX 12: workgroups cannot wait for each other")
        chosen = _table.DIRECTX  # The others take its compiler too long.
    return mock.patch.object(_table, "policy_of", lambda device: chosen)


def launch_shapes(kind, job):
    """A policy's own table for a job, by the most words of a state."""
    return getattr(_table, kind).shapes[job]


def as_default_device(device):
    return mock.patch.object(_device, "_default", device)


def bindings_of(device, size):
    """Within it, a binding reaches at most `size` bytes of a buffer."""
    return mock.patch.dict(device.limits, {"max-storage-buffer-binding-size": size})


def chunks_of(size):
    """Within it, host arrays are uploaded in chunks of `size` bytes."""
    return mock.patch.object(_host, "CHUNK_BYTES", size)


def written_chunks_of(size):
    """Within it, one dispatch of a `Map` writes at most `size` bytes."""
    return mock.patch.object(_values, "MOST_CHUNK_BYTES", size)


def resident_up_to(size):
    """Within it, the chunks of a host array of more than `size` bytes take turns in one buffer."""
    return mock.patch.object(_engine, "RESIDENT_BYTES", size)


@contextlib.contextmanager
def patience(polls):
    """Within it, a workgroup of a scan or a sort soon stops waiting for earlier workgroups."""
    with (
        mock.patch.object(_tiles, "_PATIENCE", polls),
        mock.patch.object(_radix, "_PATIENCE", polls),
    ):
        yield


def plan_batches_of(commands):
    """Within it, a plan submits after so many commands."""
    return mock.patch.object(_batch, "LONGEST_BATCH", commands)


def spy_on_plan_submits():
    return mock.patch.object(_batch.Batch, "submit", autospec=True, side_effect=_batch.Batch.submit)


def gpu_is_behind():
    """Within it, no readback is ready unless it is waited for."""
    return mock.patch.object(_readback.Staging, "is_ready", return_value=False)


def before_each_compile(action):
    compile = _pipelines._compile
    return mock.patch.object(_pipelines, "_compile", lambda *a: (action(), compile(*a))[1])


@contextlib.contextmanager
def slow_compiler():
    """No compile ends before the block does."""
    go_on = threading.Event()
    with before_each_compile(lambda: go_on.wait(60)):
        try:
            yield
        finally:
            go_on.set()


def planned_dispatches(work):
    """The dispatches of a work's recording. Nothing is compiled or allocated for them."""
    return work._recorded[0].dispatches


def run_tiles(reducer, tiles):
    """Runs some tiles of a buffer, each in a dispatch. Tile 0 stays on as the collector."""
    reducer._use()
    (((pipeline, resources, _), _),), device = reducer._engine._dispatches, reducer.device
    encoder = device.create_command_encoder()
    for tile in tiles:
        job = resources["fold_job"] | {"first_tile": (tile, 0, 0), "finishes": tile == 0}
        _dispatch.record_pass(
            encoder, [_dispatch.bind(device, pipeline, resources | {"fold_job": job}, (1, 1, 1))]
        )
    device.queue.submit([encoder.finish()])
