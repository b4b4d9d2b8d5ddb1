"""Renders an HDR animation and tone-maps each frame by its own luminance, with no readback.

Usage: python examples/tone_mapping.py [output folder]
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import wgpu
from PIL import Image

import gpureduce as gr
from gpureduce import ops

WIDTH, HEIGHT, FRAMES = 640, 360, 30


class FullScreenPass:
    """Draws one fragment shader over a texture of its own."""

    def __init__(
        self,
        device: wgpu.GPUDevice,
        entry_point: str,
        width: int,
        format: str,
        bindings: dict[int, Any],
    ) -> None:
        usage = "RENDER_ATTACHMENT|TEXTURE_BINDING|COPY_SRC"
        self.target = device.create_texture(size=(width, HEIGHT, 1), format=format, usage=usage)
        module = device.create_shader_module(code=Path(__file__).with_suffix(".wgsl").read_text())
        self._pipeline = device.create_render_pipeline(
            layout="auto",
            vertex={"module": module},
            fragment={
                "module": module,
                "entry_point": entry_point,
                "targets": [{"format": format}],
            },
        )
        self._group = device.create_bind_group(
            layout=self._pipeline.get_bind_group_layout(0),
            entries=[{"binding": number, "resource": bound} for number, bound in bindings.items()],
        )

    def commands(self, encoder: wgpu.GPUCommandEncoder) -> None:
        attachment = {"view": self.target.create_view(), "load_op": "clear", "store_op": "store"}
        render_pass = encoder.begin_render_pass(color_attachments=[attachment])
        render_pass.set_pipeline(self._pipeline)
        render_pass.set_bind_group(0, self._group)
        render_pass.draw(3)
        render_pass.end()


def download(device: wgpu.GPUDevice, texture: wgpu.GPUTexture, dtype: type) -> Any:
    layout = {"bytes_per_row": texture.width * 4 * np.dtype(dtype).itemsize}
    data = device.queue.read_texture({"texture": texture}, layout, texture.size)
    return np.frombuffer(data, dtype).reshape(HEIGHT, texture.width, 4)


def main(folder: Path) -> None:
    device = gr.default_device()
    print(device.adapter.summary)
    uniforms = device.create_buffer(size=16, usage="UNIFORM|COPY_DST")
    scene = FullScreenPass(device, "render", WIDTH, "rgba16float", {0: uniforms})
    op = ops.fuse(range=ops.minmax, mean=ops.mean)
    luminance = gr.ReduceTexture(scene.target, op, source_component="luminance")
    bindings = {1: scene.target, 2: luminance.result}
    display = FullScreenPass(device, "before_and_after", 2 * WIDTH, "rgba8unorm-srgb", bindings)
    frame = gr.Sequence(scene, luminance, display)
    stream = luminance.stream()

    print(f"frame  {'darkest':>21} {'brightest':>21} {'mean':>21}   (GPU, NumPy)")
    pictures = []
    for number in range(FRAMES):
        time = number / (FRAMES - 1)
        device.queue.write_buffer(uniforms, 0, np.array([WIDTH, HEIGHT, time, 0], np.float32))
        encoder = device.create_command_encoder()
        frame.commands(encoder)
        device.queue.submit([encoder.finish()])

        # The frame is complete. The rest only shows and checks some of them.
        if number % 7 == 1:
            stream.tick(run=False)
            stream.flush()
            assert stream.latest is not None
            got = (*stream.latest.range, stream.latest.mean)
            values = download(device, scene.target, np.float16)[..., :3] @ [0.2126, 0.7152, 0.0722]
            want = values.min(), values.max(), values.mean()
            print(f"{number:5} ", *(f"{a:10.5g} {b:10.5g}" for a, b in zip(got, want, strict=True)))
            np.testing.assert_allclose(got, want, rtol=1e-5)
            pictures.append(download(device, display.target, np.uint8)[..., :3])

    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "tone_mapping.png"
    Image.fromarray(np.vstack([pictures[0], pictures[-1]])).save(path)
    print(f"Saved {path}: dawn and day, as rendered (left) and tone-mapped (right).")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "out"))
