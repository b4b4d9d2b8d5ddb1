import gguf
import numpy as np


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
