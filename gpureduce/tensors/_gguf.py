"""GGUF files."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gpureduce._boxes import Box
from gpureduce._errors import ArgumentError
from gpureduce._extras import require_extra
from gpureduce._typing import NumPyArray
from gpureduce.tensors._contents import BoxReader, Contents, contents_of

if TYPE_CHECKING:
    import gguf


def open_gguf(path: Path) -> dict[str, Contents]:
    require_extra("tensors", "a GGUF file", "gguf", "ml_dtypes")
    import gguf
    import ml_dtypes

    reader, found = gguf.GGUFReader(path), {}
    for tensor in reader.tensors:
        data = np.asarray(tensor.data)
        # GGUF has no type of unsigned bytes: the library gives bytes for what NumPy lacks.
        if data.dtype != np.uint8:
            found[tensor.name] = contents_of(data)
        elif reader.byte_order == "S":
            raise ArgumentError(
                f"{path}: {tensor.tensor_type.name} tensors of the other byte order cannot be "
                "read; convert the file with gguf-convert-endian"
            )
        elif tensor.tensor_type == gguf.GGMLQuantizationType.BF16:
            found[tensor.name] = contents_of(data.view(ml_dtypes.bfloat16))
        else:
            found[tensor.name] = _dequantised(path, data, tensor.tensor_type)
    return found


def _dequantised(path: Path, blocks: NumPyArray, kind: gguf.GGMLQuantizationType) -> BoxReader:
    """Each row is a run of blocks, and only those that a box touches are decoded."""
    import gguf

    values, size = gguf.GGML_QUANT_SIZES[kind]

    def read(box: Box) -> NumPyArray:
        first, end = box[-1].start // values, -(-box[-1].stop // values)
        touched = np.ascontiguousarray(blocks[(*box[:-1], slice(first * size, end * size))])
        try:
            decoded = gguf.dequantize(touched, kind)
        except NotImplementedError:
            raise ArgumentError(
                f"{path}: the gguf package cannot dequantise {kind.name}; try a newer one"
            ) from None
        return decoded[..., box[-1].start - first * values : box[-1].stop - first * values]

    shape = gguf.quant_shape_from_byte_shape(blocks.shape, kind)
    return BoxReader(shape, np.dtype(np.float32), read, kind.name)
