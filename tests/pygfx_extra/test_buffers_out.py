"""Results and kernels that write to what pygfx draws."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpureduce as gr
from gpureduce import ops
from gpureduce.ir import global_id

gfx = pytest.importorskip("pygfx")

from gpureduce.pygfx import source  # noqa: E402


def line_of(heights):
    positions = np.zeros((len(heights), 3), "f4")
    positions[:, 0], positions[:, 1] = np.arange(len(heights)), heights
    return gfx.Line(gfx.Geometry(positions=positions), gfx.LineMaterial(thickness=2))


def picture(renderer, line):
    camera = gfx.OrthographicCamera(maintain_aspect=False)
    camera.show_rect(0, 8, 0, 30)
    renderer.render(line, camera)
    return renderer.snapshot()


def test_a_histogram_is_drawn_as_a_line(renderer, rng):
    values, line = rng.random(100, "f4"), line_of(np.zeros(8))
    work = gr.Histogram(values, 8, (0, 1), out=source(line)[:, 1], device=renderer.device)
    want = picture(renderer, line_of(np.histogram(values, 8, (0, 1))[0]))
    for _ in range(2):
        work.run()
        assert_array_equal(picture(renderer, line), want)
        line.geometry.positions = line_of(np.ones(8)).geometry.positions
    assert (picture(renderer, line) != want).any()


def test_a_whole_buffer_as_vectors_as_out_and_in_a_kernel(renderer):
    given, line = line_of([1, 2, 3]), line_of([0, 0, 0])

    def lift(heights):
        heights[global_id.x] += 10

    turned = gr.Map(gr.vectors(source(given)), lambda p: (p[1], -p[0], 7), out=source(line))
    bound = gr.kernel(lift).bind(source(line)[:, 2])
    for _ in range(2):
        encoder = renderer.device.create_command_encoder()
        gr.Sequence(turned, bound).commands(encoder)
        renderer.device.queue.submit([encoder.finish()])
        assert_array_equal(gr.reduce(source(line), ops.sum), [6, -3, 51])
        line.geometry.positions = line_of([5, 5, 5]).geometry.positions
