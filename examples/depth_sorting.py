"""A million transparent points, sorted by depth in each frame and drawn with no readback.

Blending is right only from back to front. `gr.Sort` gives the points' indices in that order, and
its result is the draw's index buffer.

Usage: python examples/depth_sorting.py [FOLDER [POINTS]]
"""

import sys
from pathlib import Path

import numpy as np
import pygfx as gfx
import wgpu
from _scene import Picture, save

import gpureduce as gr

WIDTH, HEIGHT, FRAMES = 560, 480, 3
POINTS = int(sys.argv[2]) if len(sys.argv) > 2 else 1_000_000
rng = np.random.default_rng(0)


def linked_rings() -> tuple[Picture, Picture]:
    """The positions and the colours of three rings of smoke, one ring after another."""
    angle, ring = rng.uniform(0, 2 * np.pi, POINTS), np.arange(POINTS) * 3 // POINTS
    centres = np.column_stack([2 * np.cos(angle), np.sin(angle), 0 * angle])
    turned = np.take_along_axis(centres, (np.arange(3) + ring[:, None]) % 3, 1)
    spread = rng.normal(0, 0.11, (POINTS, 3))
    light = np.clip(0.55 + spread @ (1.2, 2.2, 0.8), 0.05, 1.2)
    tints = np.array([(1, 0.3, 0.05), (0.04, 0.55, 0.52), (0.8, 0.78, 0.9)])
    colours = np.column_stack([tints[ring] * light[:, None], np.full(POINTS, 0.3)])
    return (turned + spread).astype(np.float32), colours.astype(np.float32)


device = gr.default_device()
positions, colours = map(gr.asarray, linked_rings())

# The direction in which the camera looks. A new value compiles nothing.
ahead = gr.Param([0.0, 0.0, -1.0])
order = gr.Sort(gr.vectors(positions), transform=lambda p: p @ ahead, descending=True, indices=True)

shaders = device.create_shader_module(code=Path(__file__).with_suffix(".wgsl").read_text())
target = device.create_texture(
    size=(WIDTH, HEIGHT, 1), format="rgba8unorm-srgb", usage="RENDER_ATTACHMENT|COPY_SRC"
)
over = {"src_factor": "src-alpha", "dst_factor": "one-minus-src-alpha", "operation": "add"}
pipeline = device.create_render_pipeline(
    layout="auto",
    vertex={"module": shaders},
    primitive={"topology": "point-list"},
    fragment={
        "module": shaders,
        "targets": [{"format": target.format, "blend": {"color": over, "alpha": over}}],
    },
)
world_to_clip = device.create_buffer(size=64, usage="UNIFORM|COPY_DST")
bound = enumerate([world_to_clip, positions.buffer, colours.buffer])
bind_group = device.create_bind_group(
    layout=pipeline.get_bind_group_layout(0),
    entries=[{"binding": number, "resource": buffer} for number, buffer in bound],
)


def draw_and_submit(encoder: wgpu.GPUCommandEncoder, indices: wgpu.GPUBuffer | None) -> None:
    night = {"clear_value": (0.008, 0.011, 0.022, 1), "load_op": "clear", "store_op": "store"}
    render_pass = encoder.begin_render_pass(
        color_attachments=[{"view": target.create_view(), **night}]
    )
    render_pass.set_pipeline(pipeline)
    render_pass.set_bind_group(0, bind_group)
    if indices is None:
        render_pass.draw(POINTS)
    else:
        render_pass.set_index_buffer(indices, "uint32")
        render_pass.draw_indexed(POINTS)
    render_pass.end()
    device.queue.submit([encoder.finish()])


def screenshot() -> Picture:
    data = device.queue.read_texture({"texture": target}, {"bytes_per_row": 4 * WIDTH}, target.size)
    return np.frombuffer(data, np.uint8).reshape(HEIGHT, WIDTH, 4)


camera = gfx.PerspectiveCamera(32, depth_range=(1, 20))
camera.set_view_size(WIDTH, HEIGHT)
for turn in np.linspace(-1, 0.7, FRAMES):
    camera.local.position = 7.2 * np.sin(turn), 4.2, 7.2 * np.cos(turn)
    camera.look_at((0, 0.15, 0))
    device.queue.write_buffer(world_to_clip, 0, camera.camera_matrix.T.astype(np.float32, "C"))
    ahead.value = camera.world.forward
    encoder = device.create_command_encoder()
    order.commands(encoder)
    draw_and_submit(encoder, order.result)

# The frames are complete. The rest only shows the last, beside the same points unsorted.
in_order = screenshot()
draw_and_submit(device.create_command_encoder(), None)
unsorted = screenshot()
save(
    "depth_sorting.png",
    {f"{POINTS:,} points, drawn as they are stored": unsorted, "sorted, farthest first": in_order},
)
