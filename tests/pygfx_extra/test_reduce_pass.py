"""`ReducePass` against NumPy on the renderer's own targets."""

import numpy as np
import pytest

import gpureduce as gr
from gpureduce import ops
from tests.back_doors import slow_compiler
from tests.pygfx_extra.support import depth_of

gfx = pytest.importorskip("pygfx")
ReducePass = pytest.importorskip("gpureduce.pygfx").ReducePass


@pytest.fixture
def cube():
    cube = gfx.Mesh(gfx.box_geometry(), gfx.MeshBasicMaterial(color="red"))
    cube.local.euler = 0.4, 0.6, 0
    return cube


@pytest.fixture
def camera():
    camera = gfx.PerspectiveCamera(50, depth_range=(1, 20))
    camera.local.z = 3
    return camera


def depth_range():
    return ReducePass(ops.minmax, "depth", where=lambda depth: depth < 1)


def test_depth_is_right_in_each_frame_and_through_resizes(canvas, renderer, cube, camera):
    renderer.effect_passes = [depth := depth_range()]
    assert depth.latest is None
    assert depth.flush() is None
    readings, expected, results = [], [], set()
    depth.readings.subscribe(readings.append)
    for frame, size in enumerate([(48, 32), (48, 32), (301, 77), (9, 9), (48, 32)]):
        canvas.set_logical_size(*size)
        cube.local.z = -frame / 2
        renderer.render(cube, camera)
        seen = depth_of(renderer)
        assert seen.shape == size[::-1]
        expected.append((frame, (seen.min(), seen[seen < 1].max())))
        results.add(depth.reducer.result)
    assert depth.flush() == depth.latest == expected[-1][1]
    assert readings == expected
    assert len(results) == 1


def test_colour_is_linear_and_the_picture_is_unchanged(renderer, cube, camera):
    cube.material.color = "#c08040"
    renderer.render(cube, camera)
    plain = renderer.snapshot()
    renderer.effect_passes = [colour := ReducePass(ops.minmax, source_component="rgb")]
    renderer.render(cube, camera)
    assert np.array_equal(renderer.snapshot(), plain)
    np.testing.assert_allclose(colour.flush().max, cube.material.color.to_physical(), atol=0.005)
    colour.reducer.raw = True
    renderer.render(cube, camera)
    assert np.array_equal(colour.flush().max, plain[..., :3].max((0, 1)))


def test_a_later_pass_reads_only_frames_that_were_submitted(renderer, cube, camera):
    depth, seen = depth_range(), []

    class Later(gfx.renderers.wgpu.CopyPass):
        def render(self, *arguments):
            seen.append(depth.latest)
            super().render(*arguments)

    renderer.effect_passes = [depth, Later()]
    renderer.render(cube, camera)
    first = depth.flush()
    assert first.min == depth_of(renderer).min()
    renderer.render(cube, camera)
    assert seen == [None, first]


def test_latest_arrives_without_another_frame(renderer, cube, camera):
    renderer.effect_passes = [depth := depth_range()]
    renderer.render(cube, camera)
    _ = depth.latest
    nearest = depth_of(renderer).min()  # waits for the GPU
    assert depth.latest.min == nearest


def test_a_frame_keeps_its_own_value_after_a_property_changes(renderer, cube, camera):
    renderer.effect_passes = [colour := ReducePass(ops.minmax, source_component="rgb")]
    renderer.render(cube, camera)
    colour.reducer.source_component = "r"
    assert colour.flush().max.tolist() == [1, 0, 0]


def test_mistakes_are_reported_where_they_are_made():
    with pytest.raises(ValueError, match=r"'color', 'depth'"):
        ReducePass(ops.minmax, "stencil")
    with pytest.raises(TypeError, match="op must be an operator"):
        ReducePass("minmax")
    with pytest.raises(TypeError, match="must return a reducer"):
        ReducePass(lambda frame: None)
    with pytest.raises(gr.ReduceError, match="effect_passes"):
        ReducePass(ops.minmax).reducer.reduce_sync()


def test_a_region_is_clipped_when_the_canvas_shrinks(canvas, renderer, cube, camera):
    renderer.effect_passes = [depth := ReducePass(ops.count, "depth", region=(10, 10, 30, 20))]
    for size, count in ((48, 32), 600), ((25, 12), 30), ((9, 9), 0), ((48, 32), 600):
        canvas.set_logical_size(*size)
        renderer.render(cube, camera)
        assert depth.flush() == count
        assert renderer.snapshot().any()


def test_destroy_delivers_the_last_value_and_completes(renderer, cube, camera):
    renderer.effect_passes, events = [depth := depth_range()], []
    depth.values.subscribe(events.append, on_completed=lambda: events.append("done"))
    renderer.render(cube, camera)
    before = renderer.snapshot()
    depth.destroy()
    renderer.render(cube, camera)
    assert events == [depth.latest, "done"]
    assert np.array_equal(renderer.snapshot(), before)


def test_without_read_back_only_the_frames_that_are_asked_for_are_read(renderer, cube, camera):
    depth = ReducePass(ops.minmax, "depth", where=lambda depth: depth < 1, read_back=False)
    renderer.effect_passes, values = [depth], []
    depth.values.subscribe(values.append)
    for frame in range(3):
        cube.local.z = -frame
        renderer.render(cube, camera)
    assert depth.flush().min == depth_of(renderer).min()
    assert len(values) == 1


def test_without_waiting_frames_are_drawn_and_dropped_while_it_compiles(renderer, cube, camera):
    colour = ReducePass(ops.minmax, wait=False, pipeline_cache=gr.PipelineCache())
    renderer.effect_passes, readings = [colour], []
    colour.readings.subscribe(readings.append)
    for op in ops.minmax, ops.max:
        colour.reducer.op = op
        with slow_compiler():
            for _ in range(3):
                renderer.render(cube, camera)
                assert renderer.snapshot().any()
        colour.flush()
        renderer.render(cube, camera)
    colour.flush()
    assert (readings, colour.dropped) == ([(3, (0, 1)), (7, 1)], 6)


def test_without_waiting_an_error_comes_later_and_the_pass_still_ends(renderer, cube, camera):
    renderer.effect_passes = [colour := ReducePass(ops.max, wait=False, where="x >>> 1")]
    renderer.render(cube, camera)
    with pytest.raises(gr.ReduceError, match=">>>"):
        colour.destroy()
    renderer.render(cube, camera)
    assert renderer.snapshot().any()


def test_an_operator_that_takes_ddof_is_not_taken_for_a_function(renderer, cube, camera):
    renderer.effect_passes = [spread := ReducePass(ops.std, "depth")]
    renderer.render(cube, camera)
    assert spread.flush() == pytest.approx(depth_of(renderer).std(), 1e-4)
