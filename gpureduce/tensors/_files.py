"""Opens a file of tensors with the reader for its extension."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from gpureduce._errors import ArgumentError, ArgumentTypeError
from gpureduce.tensors._contents import Contents
from gpureduce.tensors._gguf import open_gguf
from gpureduce.tensors._numpy_files import open_npy, open_npz
from gpureduce.tensors._reading import reading
from gpureduce.tensors._safetensors import open_safetensors
from gpureduce.tensors._shards import INDEX_SUFFIX, open_folder, open_index
from gpureduce.tensors._tensor import Tensor

OPENERS: dict[str, Callable[[Path], dict[str, Contents]]] = {
    ".npy": open_npy,
    ".npz": open_npz,
    ".safetensors": open_safetensors,
    ".gguf": open_gguf,
}


def open_tensors(path: str | os.PathLike[str]) -> dict[str, Tensor]:
    """Opens a checkpoint, and reads only its headers. Nothing is ever unpickled.

    | `path` | How its tensors are read |
    |---|---|
    | `.npy` | Memory-mapped, and named after the file |
    | `.npz` | A member is loaded whole each time it is read. |
    | `.safetensors` | In slices. bfloat16 keeps its type, and float8 becomes float32. |
    | `.gguf` | Memory-mapped. Quantised types become float32. |

    A GGUF tensor's shape is in NumPy's order, which is the reverse of the file's own. safetensors
    and GGUF files need the `tensors` extra.

    Args:
        path: Such a file, or a sharded checkpoint's folder or `model.safetensors.index.json`. A
            folder with no index gives all its `.safetensors` and `.gguf` files.

    Returns:
        The tensors by their names. Each reads its data only when a work or a method needs it.

    Raises:
        ReduceError: The file is damaged, or of another kind.
        FileNotFoundError: The file does not exist.

    Examples:
        >>> from gpureduce.tensors import open_tensors
        >>> np.savez("model.npz", weight=np.float32([[3, 1], [4, 1]]), bias=np.float32([5, 9]))
        >>> tensors = open_tensors("model.npz")
        >>> tensors
        {'weight': <Tensor 'weight' float32[2, 2]>, 'bias': <Tensor 'bias' float32[2]>}
        >>> print(gr.reduce(tensors["weight"], ops.max))
        4.0
    """
    if not isinstance(path, str | os.PathLike):
        raise ArgumentTypeError(f"open_tensors takes a file's or a folder's path, not {path!r:.60}")
    path = Path(path)
    if path.is_dir():
        return open_folder(path, _open_file)
    if path.suffix.lower() == INDEX_SUFFIX:
        return open_index(path, _open_file)
    if not path.suffix and not path.exists():
        raise ArgumentError(f"{path}: no such file or folder")
    return _open_file(path)


def _open_file(path: Path) -> dict[str, Tensor]:
    if (opener := OPENERS.get(path.suffix.lower())) is None:
        raise ArgumentError(
            f"{path}: unknown kind of file; tensors are read from {', '.join(OPENERS)}, "
            "and never from pickles such as .pt"
        )
    path.open("rb").close()  # not every library says why a file cannot be opened
    with reading(path):
        return {name: Tensor._of(name, contents) for name, contents in opener(path).items()}
