import numpy as np


def depth_of(renderer):
    """A pygfx renderer's depth target, copied to the host."""
    texture = renderer._blender.get_texture("depth")
    width, height, _ = texture.size
    layout = {"offset": 0, "bytes_per_row": 4 * width, "rows_per_image": height}
    data = renderer.device.queue.read_texture({"texture": texture}, layout, texture.size)
    return np.frombuffer(data, np.float32).reshape(height, width)
