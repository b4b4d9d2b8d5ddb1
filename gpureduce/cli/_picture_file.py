"""Saves the picture of `--histogram`, and keeps it from replacing somebody's own file.

The shell turns `--histogram *.png` into a request to write over the first photo. So each picture
ends with its own checksum, and only a file with a valid checksum is replaced without --overwrite.
"""

from __future__ import annotations

import contextlib
import hashlib
import zlib
from collections.abc import Sequence
from pathlib import Path

import attrs

from gpureduce._errors import ArgumentError

_COMMENTS = {".svg": b"<!-- %s -->\n", ".pdf": b"%% %s\n"}
_FORMATS = (".png", *_COMMENTS)


def _png_chunk(kind: bytes, data: bytes) -> bytes:
    return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)


_PNG_END = _png_chunk(b"IEND", b"")


@attrs.frozen
class PictureFile:
    path: Path
    may_overwrite: bool

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    def check(self, inputs: Sequence[Path]) -> None:
        """Refuses a bad name before the statistics are computed, which may take minutes."""
        if self.suffix not in _FORMATS:
            raise self._refusal(f"--histogram writes one of {', '.join(_FORMATS)}")
        if not self.path.parent.is_dir():
            raise self._refusal(f"the folder {self.path.parent} does not exist")
        # From Python 3.14, `exists` hides the system's errors, such as a name that is too long.
        with contextlib.suppress(FileNotFoundError):
            self.path.stat()
        if any(map(self.is_at, inputs)):
            raise self._refusal("--histogram would overwrite an input; choose another name")
        self._check_that_nothing_is_lost()

    def save(self, drawing: bytes) -> None:
        self._check_that_nothing_is_lost()  # a file may have appeared during the work
        body = drawing.removesuffix(_PNG_END)
        self.path.write_bytes(body + self._seal(body))

    def is_at(self, other: Path) -> bool:
        return self.path.exists() and other.exists() and self.path.samefile(other)

    def is_ours(self) -> bool:
        """Whether the file is a picture that this command saved, and nobody has edited."""
        data, length = self.path.read_bytes(), len(self._seal(b""))
        return data[-length:] == self._seal(data[:-length])

    def _check_that_nothing_is_lost(self) -> None:
        if self.path.is_dir():
            raise self._refusal("--histogram needs the name of a file, and this is a folder")
        # Scripts reserve a name with an empty file, as `mktemp` does.
        holds_data = self.path.exists() and self.path.stat().st_size > 0
        if holds_data and not self.may_overwrite and not self.is_ours():
            raise self._refusal(
                "--histogram would overwrite this file, which gpureduce did not draw; "
                "put a new name for the picture after --histogram, or add --overwrite"
            )

    def _seal(self, body: bytes) -> bytes:
        """The end of the file: a comment, which viewers pass over."""
        comment = b"gpureduce " + hashlib.sha256(body).hexdigest().encode()
        if self.suffix in _COMMENTS:
            return _COMMENTS[self.suffix] % comment
        return _png_chunk(b"tEXt", b"Comment\0" + comment) + _PNG_END

    def _refusal(self, cause: str) -> ArgumentError:
        return ArgumentError(f"{self.path}: {cause}")
