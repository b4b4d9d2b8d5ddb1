"""The sweep's textures, and what each operator must give for them."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import wgpu

from benchmarks._harness import Array, Bench, check, texture_of

# The channels of each format, and how the host holds them.
FORMATS: dict[str, tuple[int, Any]] = {
    "r8unorm": (1, np.uint8),
    "r16float": (1, np.float16),
    "r16uint": (1, np.uint16),
    "r32float": (1, np.float32),
    "depth32float": (1, np.float32),
    "rgba8unorm": (4, np.uint8),
    "rgba16float": (4, np.float16),
    "rgba32float": (4, np.float32),
}
OPERATORS = ("sum", "minmax", "stats", "argmax")
_USAGE = "TEXTURE_BINDING|COPY_SRC|COPY_DST"


class Noise:
    """The contents of a texture, of which the first channel is reduced."""

    def __init__(self, bench: Bench, format: str, size: tuple[int, int]) -> None:
        self.format = format
        self.data = bench.noise(size, *FORMATS[format])
        self.size = self.data.shape[1], self.data.shape[0]
        values = self.data[..., 0].astype(np.float64).ravel()
        if format.endswith("unorm"):
            values /= 255
        total, extremes = values.sum(), (values.min(), values.max())
        mean = total / values.size
        variance = np.einsum("i,i", values, values) / values.size - mean**2
        self._expected = {
            "sum": total,
            "minmax": extremes,
            "stats": (values.size, *extremes, total, mean, variance, variance**0.5),
            "argmax": values.argmax(),
        }

    def check(self, operator: str, got: Any, what: str) -> None:
        want = np.asarray(self._expected[operator], np.float64)
        share = {"argmax": 0, "stats": 1e-4}.get(operator, 1e-6)
        for got_field, field in zip(np.ravel(got), want.ravel(), strict=True):
            check(what, got_field, field, share * field)

    def textures(self, device: wgpu.GPUDevice, count: int) -> list[wgpu.GPUTexture]:
        """One upload fills them all."""
        first = _upload(device, self.data, self.format)
        return [first, *_copies(device, first, count - 1)]


def _upload(device: wgpu.GPUDevice, data: Array, format: str) -> wgpu.GPUTexture:
    if format == "depth32float":
        return _as_depth(device, _upload(device, data, "r32float"))
    return texture_of(device, data, format, _USAGE)


def _copies(device: wgpu.GPUDevice, first: wgpu.GPUTexture, count: int) -> list[wgpu.GPUTexture]:
    size, encoder = first.size, device.create_command_encoder()
    made = [
        device.create_texture(size=size, format=first.format, usage=first.usage)
        for _ in range(count)
    ]
    for texture in made:
        encoder.copy_texture_to_texture({"texture": first}, {"texture": texture}, size)
    device.queue.submit([encoder.finish()])
    return made


def _as_depth(device: wgpu.GPUDevice, depths: wgpu.GPUTexture) -> wgpu.GPUTexture:
    code = Path(__file__).with_name("_sweep_depth.wgsl").read_text(encoding="utf-8")
    module, format = device.create_shader_module(code=code), "depth32float"
    pipeline = device.create_render_pipeline(
        layout="auto",
        vertex={"module": module, "entry_point": "cover"},
        fragment={"module": module, "entry_point": "depth_at", "targets": []},
        depth_stencil={"format": format, "depth_write_enabled": True, "depth_compare": "always"},
    )
    entries = [{"binding": 0, "resource": depths.create_view()}]
    group = device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
    usage = f"{_USAGE}|RENDER_ATTACHMENT"
    target = device.create_texture(size=depths.size, format=format, usage=usage)
    attachment = {
        "view": target.create_view(),
        "depth_clear_value": 1.0,
        "depth_load_op": "clear",
        "depth_store_op": "store",
    }
    encoder = device.create_command_encoder()
    drawing = encoder.begin_render_pass(color_attachments=[], depth_stencil_attachment=attachment)
    drawing.set_pipeline(pipeline)
    drawing.set_bind_group(0, group)
    drawing.draw(3)
    drawing.end()
    device.queue.submit([encoder.finish()])
    return target
