"""Opens zip and tar streams within limits, and explains their damage."""

import bz2
import lzma
import os
import re
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

import zstandard
from zlib_ng import gzip_ng, zlib_ng

from packager.errors import DamagedError, PackagerError

MAX_ARCHIVE = 16 << 30
MAX_ENTRIES = 200_000
MAX_EXPANDED = 32 << 30
MAX_RATIO = 100  # applies once an archive has expanded to FREE_EXPANSION
FREE_EXPANSION = 1 << 30
MAX_HEADER = 1 << 20  # of one tar entry
DIRECTORY_PER_ENTRY = 320  # the bytes that a zip's directory may take, on average

ZIP_MAGIC = b"PK"
ZIP_ENTRY_MAGIC = b"PK\3\4"
_LOCAL_HEADER = struct.Struct("<4s22x2H")
ENCRYPTED = 0x1
# The ZIP64 end record, its locator and the ordinary end record, which a comment may follow. See PKWARE's APPNOTE.TXT.
_ZIP64_END = re.compile(rb"PK\x06\x06.{28}(?P<entries>.{8}).{16}PK\x06\x07.{16}PK\x05\x06", re.DOTALL)
_LONGEST_ZIP_END = 98 + 0xFFFF
_TAR_MAGIC, _TAR_MAGIC_OFFSET = b"ustar", 257
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip_ng.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True),
}
LEAVES_FOLDER = re.compile(r"\0|^/|^\.\.(/|$)|(^|/)[A-Za-z]:")
_DAMAGE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    cast("type[Exception]", zlib_ng.error),  # its stubs call it an instance
    lzma.LZMAError,
    zstandard.ZstdError,
    EOFError,
    struct.error,
)


def peek(file: IO[bytes]) -> bytes:
    start = file.read(tarfile.BLOCKSIZE)
    file.seek(0)
    return start


def is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        start = peek(file)
    return start.startswith((ZIP_MAGIC, *_DECOMPRESSORS)) or start[_TAR_MAGIC_OFFSET:].startswith(_TAR_MAGIC)


def most_expanded(size: int) -> int:
    """Returns how many bytes an archive of this size may hold."""
    return min(MAX_EXPANDED, max(FREE_EXPANSION, MAX_RATIO * size))


class Allowance:
    """How much more an archive or an image may expand to, together with all that is nested in it."""

    def __init__(self, label: str, size: int, most_entries: int) -> None:
        self.label, self._most_bytes, self._most_entries = label, most_expanded(size), most_entries
        self._bytes = self._entries = 0

    def spend(self, *, entries: int = 0, size: int = 0) -> None:
        self._entries += entries
        self._bytes += size
        self.require_room(0)

    def require_room(self, size: int) -> None:
        if self._entries > self._most_entries or self._bytes + size > self._most_bytes:
            cause = f"is above the limits for its size, {self._most_entries:,} files and {self._most_bytes >> 20:,} MiB"
            raise PackagerError(cause, "Unpack it, and name the folder.", file=self.label)


class _OverBudgetError(Exception):
    pass


class _Watched:
    """A stream that can be given a budget, since zipfile and tarfile read headers of any size into memory."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.seek, self.tell, self.seekable = stream.seek, stream.tell, stream.seekable
        self.budget: int | None = None
        self.last_read = b""

    def read(self, size: int = -1) -> bytes:
        if self.budget is not None and size > 0:
            self.budget -= size
            if self.budget < 0:
                raise _OverBudgetError
        self.last_read = self._stream.read(size)
        return self.last_read


def _declared_entries(file: IO[bytes]) -> int:
    """Returns the count in the ZIP64 end record, which only a zip of over 65,535 entries needs. Otherwise 0."""
    size = file.seek(0, os.SEEK_END)
    file.seek(max(size - _LONGEST_ZIP_END, 0))
    record = _ZIP64_END.search(file.read())
    return int.from_bytes(record["entries"], "little") if record else 0


def open_zip(file: IO[bytes], label: object, most_entries: int = MAX_ENTRIES) -> zipfile.ZipFile:
    watched = _Watched(file)
    watched.budget = DIRECTORY_PER_ENTRY * most_entries
    try:
        if _declared_entries(file) > most_entries:
            raise _OverBudgetError
        archive = zipfile.ZipFile(cast("IO[bytes]", watched))
    except _OverBudgetError:
        raise PackagerError(
            f"has more than {most_entries:,} entries, which is the limit", "Split it.", file=label
        ) from None
    watched.budget = None
    return archive


def seek_to_content(file: IO[bytes], header_offset: int) -> None:
    file.seek(header_offset)
    magic, name_length, extra_length = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
    if magic != ZIP_ENTRY_MAGIC:
        raise zipfile.BadZipFile("an entry is damaged")
    file.seek(name_length + extra_length, os.SEEK_CUR)


def zip_entry_stream(file: IO[bytes], entry: zipfile.ZipInfo) -> IO[bytes]:
    """Opens an entry as `ZipFile.open` does, without reading the zip's whole directory again."""
    if entry.flag_bits & ENCRYPTED:
        raise zipfile.BadZipFile(f"{entry.filename} is encrypted")
    seek_to_content(file, entry.header_offset)
    return cast("IO[bytes]", zipfile.ZipExtFile(file, "r", entry))


def start_of_entry(archive: zipfile.ZipFile, entry: str | zipfile.ZipInfo, size: int) -> bytes:
    with archive.open(entry) as stream:
        return stream.read(size)


def decompressed(file: IO[bytes]) -> IO[bytes]:
    """Returns a stream of the decompressed bytes, or the file itself if it is not compressed."""
    start = peek(file)
    decompress = next((opener for magic, opener in _DECOMPRESSORS.items() if start.startswith(magic)), None)
    return decompress(file) if decompress else file


def tar_entries(file: IO[bytes]) -> Iterator[tuple[tarfile.TarInfo, tarfile.TarFile]]:
    """Yields the entries of a tar that may be compressed. The tar is read forwards only."""
    watched = _Watched(decompressed(file))
    watched.budget = MAX_HEADER
    try:
        with tarfile.open(fileobj=cast("IO[bytes]", watched), mode="r:") as archive:
            while entry := archive.next():
                watched.budget = None
                yield entry, archive
                watched.budget = MAX_HEADER
    except _OverBudgetError:
        raise tarfile.ReadError("oversized header") from None
    if watched.last_read != bytes(tarfile.BLOCKSIZE):  # tarfile takes any header that it cannot read for the end
        raise tarfile.ReadError("no end marker")
    watched.budget = None
    watched.read(MAX_HEADER)  # gzip's checksum comes after the tar's end, and is checked only when it is reached


@contextmanager
def explaining_damage(label: object) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, OSError, RuntimeError, ValueError, OverflowError) as error:
        if isinstance(error, OSError) and error.errno:  # gzip and bz2 report damage with no errno
            raise
        raise DamagedError(
            f"is not a complete zip, tar or conda archive ({error})", "Download it again.", file=label
        ) from None
