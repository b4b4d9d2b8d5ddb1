"""Occlusion culling against a depth pyramid, with an indirect draw and no readback.

Each frame first draws the boxes that the last one kept, and makes a pyramid of their farthest
depths. A shader tests every box against that, and those that may be visible are drawn. The host
never learns how many they are. Each frame is then checked against one that draws every box.

Usage: python examples/occlusion_culling.py [FOLDER]
"""

from pathlib import Path
from typing import Any

import numpy as np
import pygfx as gfx
import wgpu
from _scene import Picture, distance, save
from cmap import Colormap

import gpureduce as gr
from gpureduce import ops

WIDTH, HEIGHT, BLOCKS, FRAMES = 420, 315, 48, 4
MAYBE_VISIBLE = 2  # one of the shader's verdicts
rng = np.random.default_rng(2)


def city() -> Picture:
    """Each box's least corner, greatest corner and colour. The last is the ground."""
    x, z = (np.mgrid[:BLOCKS, :BLOCKS].reshape(2, -1) - BLOCKS / 2 + 0.5) * 1.5
    x += 0.9 * np.sign(x)  # an avenue
    half, height = rng.uniform(0.45, 0.62, len(x)), 0.8 + rng.gamma(3, 0.4, len(x))
    boxes = np.ones((len(x) + 1, 3, 4), np.float32)
    boxes[:-1, 0, :3] = np.column_stack([x - half, 0 * x, z - half])
    boxes[:-1, 1, :3] = np.column_stack([x + half, height, z + half])
    boxes[:-1, 2] = Colormap(["#4aa8a4", "#f0eadf", "#c9a9b8"])(rng.random(len(x))) ** 2.2
    boxes[-1, :, :3] = (-90, -1, -90), (90, 0, 90), (0.012, 0.015, 0.025)
    return boxes


device, boxes = gr.default_device(), city()
shaders = device.create_shader_module(code=Path(__file__).with_suffix(".wgsl").read_text())
colour, depth = (
    device.create_texture(
        size=(WIDTH, HEIGHT, 1), format=format, usage="RENDER_ATTACHMENT|TEXTURE_BINDING|COPY_SRC"
    )
    for format in ("rgba8unorm-srgb", "depth32float")
)
world_to_clip = device.create_buffer(size=64, usage="UNIFORM|COPY_DST")
box_array, verdicts = gr.asarray(boxes), gr.asarray(np.zeros(len(boxes), np.uint32))
every_box = gr.asarray(np.arange(len(boxes), dtype=np.uint32))
# The numbers of vertices and instances, and the first of each.
draw_arguments = device.create_buffer_with_data(
    data=np.array([36, 0, 0, 0], np.uint32), usage="INDIRECT|STORAGE"
)

pyramid = gr.Pyramid(depth, ops.max)
instances = gr.Array(draw_arguments, np.uint32)[1:2]
kept = gr.Select(verdicts, where=lambda v: v == MAYBE_VISIBLE, indices=True, count_out=instances)

culling = device.create_compute_pipeline(layout="auto", compute={"module": shaders})
drawing = device.create_render_pipeline(
    layout="auto",
    vertex={"module": shaders},
    fragment={"module": shaders, "targets": [{"format": colour.format}]},
    depth_stencil={"format": depth.format, "depth_write_enabled": True, "depth_compare": "less"},
)


def bind(recorder: Any, pipeline: Any, resources: dict[int, Any]) -> None:
    resources = {0: world_to_clip, 1: box_array.buffer, **resources}
    entries = [{"binding": number, "resource": bound} for number, bound in resources.items()]
    layout = pipeline.get_bind_group_layout(0)
    recorder.set_pipeline(pipeline)
    recorder.set_bind_group(0, device.create_bind_group(layout=layout, entries=entries))


def draw(encoder: wgpu.GPUCommandEncoder, *, culled: bool = True) -> None:
    sky = {"clear_value": (0.03, 0.05, 0.11, 1), "load_op": "clear", "store_op": "store"}
    far = {"depth_clear_value": 1, "depth_load_op": "clear", "depth_store_op": "store"}
    render_pass = encoder.begin_render_pass(
        color_attachments=[{"view": colour.create_view(), **sky}],
        depth_stencil_attachment={"view": depth.create_view(), **far},
    )
    bind(render_pass, drawing, {2: kept.result if culled else every_box.buffer})
    if culled:
        render_pass.draw_indirect(draw_arguments, 0)
    else:
        render_pass.draw(36, len(boxes))
    render_pass.end()


def cull(encoder: wgpu.GPUCommandEncoder) -> None:
    compute_pass = encoder.begin_compute_pass()
    pyramid.dispatches(compute_pass)
    bind(
        compute_pass,
        culling,
        {3: verdicts.buffer, 4: pyramid.texture.create_view(), 5: depth.create_view()},
    )
    compute_pass.dispatch_workgroups(-(-len(boxes) // 64))
    kept.dispatches(compute_pass)
    compute_pass.end()


def render(camera: gfx.PerspectiveCamera, *, culled: bool) -> Picture:
    camera.set_view_size(WIDTH, HEIGHT)
    device.queue.write_buffer(world_to_clip, 0, camera.camera_matrix.T.astype(np.float32, "C"))
    encoder = device.create_command_encoder()
    if culled:
        draw(encoder)
        cull(encoder)
    draw(encoder, culled=culled)
    device.queue.submit([encoder.finish()])

    # The frame is complete. The rest only shows and checks it.
    data = device.queue.read_texture({"texture": colour}, {"bytes_per_row": 4 * WIDTH}, colour.size)
    return np.frombuffer(data, np.uint8).reshape(HEIGHT, WIDTH, 4)


camera = gfx.PerspectiveCamera(50, depth_range=(0.3, 200))
for frame in range(FRAMES):
    camera.local.position = -0.6, 2.4, 40.5 - 0.2 * frame
    camera.look_at((8 - frame, -1, 0))
    picture = render(camera, culled=True)
    np.testing.assert_array_equal(picture, render(camera, culled=False))
    outside, hidden, drawn = np.bincount(verdicts.numpy(), minlength=3)
    print(f"frame {frame}: {outside} boxes out of view, {hidden} hidden, {drawn} drawn")

level = pyramid.read_sync()[1]
nearness = 1 - np.log(distance(level, camera) / 2) / np.log(70)
squares = Colormap("mako")(nearness, bytes=True).repeat(4, 0).repeat(4, 1)

palette = np.array([(0.035, 0.045, 0.07), (0.04, 0.2, 0.5), (1, 0.3, 0.05)])
box_array[:-1, 2, :3].write(palette[verdicts.numpy()[:-1]])
above = gfx.PerspectiveCamera(36, depth_range=(1, 400))
above.local.position = 0, 88, 62
above.look_at((0, 0, 5.5))
save(
    "occlusion_culling.png",
    {
        "the frame, the same with and without culling": picture,
        "level 1 of its depth pyramid": np.pad(squares, [(0, HEIGHT % 4), (0, 0), (0, 0)], "edge"),
        f"{drawn} boxes drawn (orange), {hidden:,} hidden (blue)": render(above, culled=False),
    },
)
