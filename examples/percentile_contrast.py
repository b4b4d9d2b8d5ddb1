"""Auto-contrast for a live camera with hot pixels, from its exact 1st and 99th percentiles.

Each frame is one submit: the percentiles, the histogram, and a kernel that takes its display limits
straight from the percentiles' buffer. Nothing waits for the GPU until the picture is saved.

Usage: python examples/percentile_contrast.py [folder]
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
from matplotlib.figure import Figure

import gpureduce as gr
from gpureduce.ir import global_id

SIDE, FRAMES, HOT_PIXELS, SATURATED = 384, 10, 12, 65535
PERCENTILES = [0.01, 0.99]

Array = npt.NDArray[Any]


class Camera:
    """Drifting cells under a fading lamp, with shot noise and a few saturated pixels."""

    def __init__(self) -> None:
        self._rng = np.random.default_rng(3)
        self._centres = self._rng.uniform(0, SIDE, (40, 2))
        self._radii = self._rng.uniform(7, 22, 40)
        self._hot = self._rng.integers(0, SIDE * SIDE, HOT_PIXELS)

    def expose(self, frame: int) -> Array:
        self._centres += self._rng.normal(0, 1, self._centres.shape)
        distances = (np.arange(SIDE) - self._centres[..., None]) / self._radii[:, None, None]
        down, across = np.exp(-(distances**2)).transpose(1, 0, 2)
        light = (100 + 700 * np.tanh(down.T @ across)) * 0.96**frame
        image: Array = self._rng.poisson(light).astype(np.uint32)
        image.flat[self._hot] = SATURATED
        return image


@gr.kernel
def stretch(shown: Any, pixels: npt.NDArray[np.uint32], limits: Any) -> None:
    i = global_id.x
    shown[i] = min(max((pixels[i] - limits[0]) / (limits[1] - limits[0]), 0.0), 1.0)


def save_figure(path: Path, image: Array, shown: Array, histogram: Any, limits: Array) -> None:
    figure = Figure(figsize=(13, 4.4), layout="constrained")
    by_extremes, by_percentiles, plot = figure.subplots(1, 3, width_ratios=[1, 1, 1.25])
    by_extremes.imshow(image, cmap="gray", interpolation="nearest")
    by_extremes.set_title(f"Minimum to maximum: {image.min()} to {image.max()}")
    by_percentiles.imshow(shown, cmap="gray", vmin=0, vmax=1)
    by_percentiles.set_title(f"1st to 99th percentile: {limits[0]:.0f} to {limits[1]:.0f}")
    by_extremes.set_axis_off()
    by_percentiles.set_axis_off()
    plot.axvspan(*limits, color="tab:orange", alpha=0.2, label="display limits")
    plot.stairs(histogram.counts, histogram.edges, fill=True, label="pixels")
    beyond = image.size - histogram.counts.sum()
    plot.set(yscale="log", xlabel="photons", title=f"Histogram ({beyond} hot pixels lie beyond it)")
    plot.legend()
    figure.savefig(path, dpi=100)


def main(folder: Path) -> None:
    device, camera = gr.default_device(), Camera()
    pixels = device.create_buffer(size=4 * SIDE * SIDE, usage="STORAGE|COPY_DST")
    shown = device.create_buffer(size=4 * SIDE * SIDE, usage="STORAGE|COPY_SRC")

    limits = gr.Quantiles(pixels, PERCENTILES, dtype=np.uint32)
    histogram = gr.Histogram(pixels, 256, (0, 768), dtype=np.uint32)
    work = gr.Sequence(limits, histogram, stretch.bind(shown, pixels, limits.result))

    # Room for every frame, so that the plot is of the last one however slow the device is.
    streams = limits.stream(max_in_flight=FRAMES), histogram.stream(max_in_flight=FRAMES)
    for frame in range(FRAMES):
        image = camera.expose(frame)
        device.queue.write_buffer(pixels, 0, image)
        encoder = device.create_command_encoder()
        work.commands(encoder)
        device.queue.submit([encoder.finish()])
        for stream in streams:
            stream.tick(run=False)

    for stream in streams:
        stream.flush()
    last_limits, last_histogram = streams[0].latest, streams[1].latest
    assert last_limits is not None
    print("GPU:  ", *last_limits)
    print("NumPy:", *np.quantile(image, PERCENTILES).astype(np.float32))

    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "percentile_contrast.png"
    picture = np.frombuffer(device.queue.read_buffer(shown), np.float32).reshape(SIDE, SIDE)
    save_figure(path, image, picture, last_histogram, last_limits)
    print("Wrote", path)


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "out"))
