"""What a change costs, by counting what the device creates."""

import gc
import weakref

import numpy as np
import pytest
from reactivex.subject import Subject

import gpureduce as gr
from gpureduce import ops
from tests.support import counting, make_buffer, make_texture, read_result, run, write_texture

VALUES = np.arange(600, dtype="float32").reshape(20, 30)


@pytest.fixture
def reducer(device):
    made = gr.ReduceTexture(
        make_texture(device, VALUES), ops.sum, pipeline_cache=gr.PipelineCache()
    )
    made.reduce_sync()
    return made


def events_of(reducer):
    events = []
    reducer.rebuilds.subscribe(events.append)
    return events


def test_making_and_setting_cost_nothing_until_the_next_use(device):
    texture = make_texture(device, VALUES)
    with counting(device) as made:
        reducer = gr.ReduceTexture(texture, ops.sum)
        reducer.op, reducer.block_size, reducer.where = ops.max, (2, 2), "x < 9.0"
    assert not made


def test_an_unchanged_reducer_creates_nothing(device, reducer):
    with counting(device) as made:
        run(device, reducer, reducer)
        gr.Param(1.0).value = 2.0
        assert reducer.reduce_sync() == VALUES.sum()
    assert not made


def test_several_writes_cause_one_rebuild(device, reducer):
    events, cache = events_of(reducer), gr.PipelineCache()
    gr.ReduceTexture(reducer.source, ops.max, block_size=(2, 2), pipeline_cache=cache).reduce_sync()
    per_build = cache.misses
    reducer.op, reducer.block_size = ops.min, (3, 3)
    reducer.op, reducer.block_size = ops.max, (2, 2)
    with counting(device) as made:
        assert reducer.reduce_sync() == 599
    assert made["compute_pipeline"] == per_build
    assert events == [(("bindings", "pipelines"), ("block_size", "op"))]


def test_equal_values_and_undone_writes_cause_none(device, reducer):
    reducer.region = (0, 0, 5, 5)
    reducer.reduce_sync()
    events = events_of(reducer)
    reducer.region, reducer.source = [0, 0, np.int64(5), 5], reducer.source
    reducer.op = ops.max
    reducer.op = ops.sum
    with counting(device) as made:
        reducer.reduce_sync()
    assert not made
    assert not events


def test_a_new_or_resized_source_compiles_nothing_and_keeps_the_result(device, reducer):
    result, events = reducer.result, events_of(reducer)
    for shape in (20, 30), (1, 1), (700, 900):
        reducer.source = make_texture(device, np.ones(shape, "float32"))
        with counting(device) as made:
            assert reducer.reduce_sync() == shape[0] * shape[1]
        assert made["shader_module"] == made["compute_pipeline"] == 0
    assert reducer.result is result
    assert events == [(("bindings",), ("source",))] * 3


def test_a_buffer_s_size_offset_and_count_compile_nothing(device):
    reducer = gr.ReduceBuffer(make_buffer(device, np.ones(3, "float32")), ops.sum)
    reducer.reduce_sync()
    reducer.source = make_buffer(device, np.ones(100_000, "float32"))
    reducer.source_offset, reducer.count = 7, 90_000
    misses = reducer.pipeline_cache.misses
    assert reducer.reduce_sync() == 90_000
    assert reducer.pipeline_cache.misses == misses


def test_the_result_is_replaced_only_with_its_type(reducer):
    result = reducer.result
    reducer.op = ops.max
    assert reducer.result is result
    reducer.op = ops.minmax
    assert (reducer.result.size, reducer.result_dtype.names) == (8, ("min", "max"))


@pytest.mark.parametrize(("name", "other"), [("op", ops.max), ("block_size", (2, 2))])
def test_going_back_hits_the_cache(device, reducer, name, other):
    first, cache = getattr(reducer, name), reducer.pipeline_cache
    setattr(reducer, name, other)
    reducer.reduce_sync()
    hits, misses = cache.hits, cache.misses
    setattr(reducer, name, first)
    with counting(device) as made:
        assert reducer.reduce_sync() == VALUES.sum()
    assert (cache.hits > hits, cache.misses, made["compute_pipeline"]) == (True, misses, 0)


def test_the_cache_is_keyed_by_device_and_shader_not_by_label(device, plain_device):
    shared = {"label": "same", "pipeline_cache": gr.PipelineCache()}
    for each in device, plain_device:
        texture = make_texture(each, VALUES)
        assert gr.reduce(texture, ops.sum, **shared) == VALUES.sum()
        assert gr.reduce(texture, ops.max, **shared) == 599


def test_the_cache_is_bounded(device):
    cache, texture = gr.PipelineCache(max_size=1), make_texture(device, VALUES)
    reducers = [gr.ReduceTexture(texture, op, pipeline_cache=cache) for op in (ops.sum, ops.max)]
    assert [reducer.reduce_sync() for reducer in reducers * 2] == [VALUES.sum(), 599] * 2
    assert len(cache) == 1


def test_a_source_function_is_called_once_at_each_use(device):
    textures, calls = [make_texture(device, VALUES), make_texture(device, -VALUES)], []
    reducer = gr.ReduceTexture(lambda: calls.append(1) or textures[0], ops.sum)
    assert not calls
    assert reducer.reduce_sync() == VALUES.sum()
    with counting(device) as made:
        run(device, reducer)
    assert (len(calls), made) == (2, {})
    textures.reverse()
    assert reducer.reduce_sync() == -VALUES.sum()


def test_new_contents_are_seen(device, reducer):
    write_texture(device, reducer.source, np.ones_like(VALUES))
    assert reducer.reduce_sync() == 600


@pytest.mark.directx
def test_two_recordings_before_one_submit_keep_their_own_values(device, reducer):
    kept, encoder = (
        device.create_buffer(size=8, usage="COPY_DST|COPY_SRC"),
        device.create_command_encoder(),
    )
    for offset, region in (0, (0, 0, 2, 1)), (4, (0, 1, 3, 1)):
        reducer.region = region
        reducer.commands(encoder)
        encoder.copy_buffer_to_buffer(reducer.result, 0, kept, offset, 4)
    reducer.destroy()
    device.queue.submit([encoder.finish()])
    assert np.frombuffer(device.queue.read_buffer(kept), "float32").tolist() == [1, 93]


def test_properties_follow_observables(reducer):
    regions, others = Subject(), Subject()
    reducer.bind("region", regions)
    regions.on_next((0, 0, 3, 1))
    assert reducer.reduce_sync() == 3
    binding = reducer.bind("region", others)
    regions.on_next((0, 0, 4, 1))
    binding.dispose()
    others.on_next((0, 0, 5, 1))
    assert reducer.region == (0, 0, 3, 1)
    with pytest.raises(ValueError, match="no property 'device'"):
        reducer.bind("device", regions)


@pytest.mark.directx
def test_a_sequence_chains_reducers_in_one_pass(device):
    tiles = gr.ReduceTextureToBuffer(
        make_texture(device, VALUES), ops.max, block_size=(10, 10), force_workgroup_size=(1, 1)
    )
    total = gr.ReduceBuffer(lambda: tiles.result, ops.sum)
    passes = []

    class Outside:
        def commands(self, encoder):
            passes.append("outside")

    encoder = device.create_command_encoder()
    begin = encoder.begin_compute_pass
    encoder.begin_compute_pass = lambda: passes.append("pass") or begin()
    gr.Sequence(gr.Sequence(tiles), total, Outside(), total).commands(encoder)
    device.queue.submit([encoder.finish()])
    assert passes == ["pass", "outside", "pass"]
    assert read_result(total) == VALUES[9::10, 9::10].sum()
    with pytest.raises(TypeError, match="compute pass"):
        gr.Sequence(Outside()).dispatches(None)
    with pytest.raises(TypeError, match="neither commands"):
        gr.Sequence(42)


def test_destroying_releases_what_was_made_and_spares_the_source(device):
    texture = make_texture(device, VALUES)
    with gr.ReduceTexture(texture, ops.sum) as reducer:
        reducer.reduce_sync()
        result = weakref.ref(reducer.result)
    assert result() is None
    reducer.destroy()
    with pytest.raises(gr.ReduceError, match="destroyed"):
        reducer.reduce_sync()
    assert gr.reduce(texture, ops.sum) == VALUES.sum()


def test_a_dropped_reducer_frees_its_memory_without_a_collection(device):
    gc.disable()
    try:
        reducer = gr.ReduceTexture(make_texture(device, VALUES), ops.sum)
        reducer.reduce_sync()
        held = weakref.ref(reducer.result), weakref.ref(reducer.source)
        del reducer
        assert [reference() for reference in held] == [None, None]
    finally:
        gc.enable()
