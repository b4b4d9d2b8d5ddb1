import json

import gguf
import numpy as np
from safetensors.numpy import save_file


class Watched:
    """An array that can only be sliced, and remembers how much was read."""

    def __init__(self, array):
        self._array, self.shape, self.dtype, self.reads = array, array.shape, array.dtype, []

    def __getitem__(self, box):
        self.reads.append(self._array[box].size)
        return self._array[box]


def write_gguf(path, tensors, **options):
    """A value is an array, or an array and the type to quantise it to."""
    writer = gguf.GGUFWriter(path, "llama", **options)
    for name, value in tensors.items():
        if isinstance(value, np.ndarray):
            writer.add_tensor(name, value)
        else:
            writer.add_tensor(name, gguf.quantize(*value), raw_dtype=value[1])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_shards(folder):
    """A checkpoint whose tensor h.N holds N, laid out as Transformers does. Returns its index."""
    folder.mkdir()
    weight_map = {}
    for number, layers in enumerate([(1, 10), (2,)], 1):
        shard = f"model-{number:05}-of-00002.safetensors"
        save_file({f"h.{k}": np.float32([k]) for k in layers}, folder / shard)
        weight_map |= {f"h.{k}": shard for k in layers}
    index = folder / "model.safetensors.index.json"
    index.write_text(json.dumps({"metadata": {}, "weight_map": weight_map}))
    return index
