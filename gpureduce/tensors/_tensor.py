"""A named array."""

from __future__ import annotations

import io
from typing import IO, Any

import numpy as np

from gpureduce._boxes import Shape, runs
from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce._typing import NumPyArray
from gpureduce.tensors._contents import (
    BoxReader,
    Contents,
    contents_of,
    copy_of,
    read_box,
)

_WRITE_BYTES = 16 << 20


class Tensor:
    """A name and an array, which is neither copied nor read until its data is asked for.

    A tensor is a source like any host array, and a work reads it a chunk at a time.

    Args:
        name: The tensor's name.
        array: An array, or an object that can be sliced, such as an HDF5 dataset. The tensor never
            changes it.

    Examples:
        >>> from gpureduce.tensors import Tensor
        >>> bias = Tensor("bias", np.float32([3, 1, 4]))
        >>> bias
        <Tensor 'bias' float32[3]>
        >>> print(gr.reduce(bias, ops.sum))
        8.0
    """

    def __init__(self, name: str, array: Any) -> None:
        if not isinstance(name, str):
            raise ArgumentTypeError(f"a tensor's name is a string, not {type(name).__name__}")
        self.name = name
        self._contents: Contents = (
            array._contents if isinstance(array, Tensor) else contents_of(array)
        )

    @classmethod
    def _of(cls, name: str, contents: Contents) -> Tensor:
        tensor = cls.__new__(cls)
        tensor.name, tensor._contents = name, contents
        return tensor

    def __repr__(self) -> str:
        origin = f" from {self._stored_type}" if self._stored_type else ""
        return f"<Tensor {self.name!r} {self.dtype}{list(self.shape)}{origin}>"

    @property
    def shape(self) -> Shape:
        """The length of each axis."""
        return self._contents.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy type that the elements have once they are read."""
        return self._contents.dtype

    @property
    def _stored_type(self) -> str | None:
        """The file's own type, such as Q4_0, where that is decoded to `dtype`."""
        return self._contents.stored_type if isinstance(self._contents, BoxReader) else None

    def numpy(self) -> NumPyArray:
        """Reads all of the tensor's data.

        Returns:
            A new row-major array. Changing it changes no tensor.

        Examples:
            >>> from gpureduce.tensors import Tensor
            >>> Tensor("bias", np.float32([3, 1, 4])).numpy()
            array([3., 1., 4.], dtype=float32)
        """
        return copy_of(self._contents)

    def clone(self) -> Tensor:
        """Makes another tensor of the same data. It reads nothing.

        Returns:
            A tensor with the same `name`, which can be changed without renaming this tensor.

        Examples:
            >>> from gpureduce.tensors import Tensor
            >>> bias = Tensor("bias", np.float32([3, 1, 4]))
            >>> other = bias.clone()
            >>> other.name = "offset"
            >>> bias, other
            (<Tensor 'bias' float32[3]>, <Tensor 'offset' float32[3]>)
        """
        return Tensor(self.name, self)

    def write_to(self, file: IO[bytes]) -> int:
        """Writes the data as row-major little-endian bytes, with no header.

        Args:
            file: A binary file that is open for writing. The bytes go at its present position.

        Returns:
            The number of bytes written.

        Examples:
            >>> from gpureduce.tensors import Tensor
            >>> with open("bias.bin", "wb") as file:
            ...     Tensor("bias", np.float32([3, 1, 4])).write_to(file)
            12
            >>> print(np.fromfile("bias.bin", "<f4"))
            [3. 1. 4.]
        """
        if isinstance(file, io.TextIOBase) or not hasattr(file, "write"):
            raise ArgumentTypeError("write_to takes an open binary file; use open(path, 'wb')")
        opened, written = self._lazy_array(), 0
        dtype = opened.dtype.newbyteorder("<")
        for box in runs(opened.shape, _WRITE_BYTES // max(dtype.itemsize, 1)):
            data = memoryview(np.asarray(read_box(opened, box), dtype).tobytes())
            written += len(data)
            # An unbuffered file may take only a part.
            while data:
                data = data[file.write(data) or len(data) :]
        return written

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NumPyArray:
        if copy is False:
            raise ArgumentError("a tensor's data can only be had as a copy; leave copy=False out")
        return np.asarray(self.numpy(), dtype)

    def _lazy_array(self) -> NumPyArray | BoxReader:
        return self._contents.open()
