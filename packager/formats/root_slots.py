"""The places in a bundle's files where the folder that it is installed in must be written.

A package has its folder compiled in, and finds its data there. In a bundle each such path starts with a slot of a
fixed size. It leads nowhere until the bundle is installed, and the real folder, padded with slashes, is written there.
"""

import hashlib
import mmap
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from packager.errors import UsageError

SIZE = 255  # that of conda's placeholder
NOWHERE = b"/dev/null"  # nobody can put a file below it
EMPTY = NOWHERE.ljust(SIZE, b"/")
SIGNED_PAGE = 4096
HASH_SIZE = 32


class Slots(NamedTuple):
    offsets: Sequence[int]
    page_hashes: int = 0  # in a Mach-O file, the offset of the signature's hash of its first page
    signed_size: int = 0  # and where its last page ends

    def fit_in(self, size: int) -> bool:
        ends = [0, *(offset + SIZE for offset in self.offsets)]
        are_in_order = all(end <= offset for end, offset in zip(ends, self.offsets, strict=False))
        hashes_end = self.page_hashes + HASH_SIZE * (ends[-1] // SIGNED_PAGE + 1)
        return (
            are_in_order
            and ends[-1] <= size
            and (not self.page_hashes or ends[-1] <= self.page_hashes < hashes_end <= size)
        )

    def _write(self, content: mmap.mmap, text: bytes) -> None:
        for offset in self.offsets:
            content[offset : offset + SIZE] = text
        pages = {(offset + step) // SIGNED_PAGE for offset in self.offsets for step in (0, SIZE - 1)}
        for page in pages if self.page_hashes else ():
            start, at = page * SIGNED_PAGE, self.page_hashes + page * HASH_SIZE
            end = min(start + SIGNED_PAGE, self.signed_size or len(content))
            content[at : at + HASH_SIZE] = hashlib.sha256(content[start:end]).digest()

    def fill(self, path: Path, root: str) -> None:
        if self.offsets:
            with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
                self._write(content, text_for(root))

    def text_in(self, path: Path) -> bytes:
        with path.open("rb") as file:
            file.seek(self.offsets[0])
            return file.read(SIZE)

    def hash_when_empty(self, path: Path, text: bytes) -> str | None:
        """Returns the SHA-256 that a file had in its bundle, or None unless it was filled with exactly this text."""
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) as content:
            as_it_is = hashlib.sha256(content).digest()
            self._write(content, text)
            if hashlib.sha256(content).digest() != as_it_is:
                return None
            self._write(content, EMPTY)
            return hashlib.sha256(content).hexdigest()


def _in_bytes(root: str) -> bytes:
    return (root if root.startswith("/") else root.replace("\\", "/")).encode(errors="surrogateescape")


def suffix_for(root: str) -> str:
    """Returns what a folder's name ends in where the usual one is for another path. The Java loader does the same."""
    return f"-at{zlib.crc32(_in_bytes(root)):x}"


def text_for(root: str) -> bytes:
    text = _in_bytes(root)
    if len(text) > SIZE:
        raise UsageError(
            f"is longer than the {SIZE} bytes that the bundle has room for", "Name a shorter one.", file=root
        )
    return text.ljust(SIZE, b"/")
