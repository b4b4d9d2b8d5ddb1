"""NumPy's .npy and .npz files."""

from __future__ import annotations

import functools
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from gpureduce._boxes import Shape
from gpureduce._errors import ArgumentError
from gpureduce._typing import NumPyArray
from gpureduce.tensors._contents import Contents, Whole, contents_of
from gpureduce.tensors._reading import reading


def open_npy(path: Path) -> dict[str, Contents]:
    """Its one array, mapped, under the file's stem."""
    with path.open("rb") as file:
        _refuse_pickles(path, _header(file)[1])
    return {path.stem: contents_of(np.asarray(npy.open_memmap(path, mode="r")))}


def open_npz(path: Path) -> dict[str, Contents]:
    """Members may be compressed, so each is loaded whole when it is read."""
    # The archive stays open while a tensor needs it, so a rename or a chdir does no harm.
    archive = zipfile.ZipFile(path)

    def load(member: str, dtype: np.dtype[Any]) -> NumPyArray:
        _refuse_pickles(path, dtype)
        with reading(path), archive.open(member) as file:
            return npy.read_array(file, allow_pickle=False)

    found: dict[str, Contents] = {}
    for member in archive.namelist():
        if member.endswith(".npy"):
            with archive.open(member) as file:
                shape, dtype = _header(file)
            load_member = functools.partial(load, member, dtype)
            found[member.removesuffix(".npy")] = Whole(shape, dtype, load_member)
    if archive.namelist() and not found:
        raise ValueError("the archive holds no arrays")
    return found


def _header(file: IO[bytes]) -> tuple[Shape, np.dtype[Any]]:
    is_first_version = npy.read_magic(file) == (1, 0)
    read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype


def _refuse_pickles(path: Path, dtype: np.dtype[Any]) -> None:
    if dtype.hasobject:
        raise ArgumentError(
            f"{path}: the array holds pickled Python objects, which are never loaded; "
            "save it as numbers"
        )
