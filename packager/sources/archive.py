"""Reads zip, tar and conda archives within limits. No link is ever created, so no entry can escape."""

import bz2
import lzma
import os
import posixpath
import re
import stat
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
from packager.support import disk
from packager.support.resources import refuse_web_page

MAX_ARCHIVE = 16 << 30
MAX_ENTRIES = 200_000
MAX_EXPANDED = 32 << 30
MAX_RATIO = 100  # applies once an archive has expanded to FREE_EXPANSION
FREE_EXPANSION = 1 << 30
MAX_HEADER = 1 << 20  # of one tar entry
DIRECTORY_PER_ENTRY = 320  # the bytes that a zip's directory may take, on average
MAX_LINK_DEPTH = 16
MAX_LINK_TARGET = 4096

ZIP_MAGIC = b"PK"
ZIP_ENTRY_MAGIC = b"PK\3\4"
_LOCAL_HEADER = struct.Struct("<4s22x2H")
_ENCRYPTED = 0x1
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
_CONDA_PART = re.compile(r"(pkg|info)-[^/]*\.tar\.zst")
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


def _start_of(file: IO[bytes]) -> bytes:
    start = file.read(tarfile.BLOCKSIZE)
    file.seek(0)
    return start


def is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        start = _start_of(file)
    return start.startswith((ZIP_MAGIC, *_DECOMPRESSORS)) or start[_TAR_MAGIC_OFFSET:].startswith(_TAR_MAGIC)


def most_expanded(size: int) -> int:
    """How many bytes an archive of this size may hold."""
    return min(MAX_EXPANDED, max(FREE_EXPANSION, MAX_RATIO * size))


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
    """The count in the ZIP64 end record, which only a zip of over 65,535 entries needs. Otherwise 0."""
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


def seek_to_content(file: IO[bytes], entry: zipfile.ZipInfo) -> None:
    file.seek(entry.header_offset)
    magic, name_length, extra_length = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
    if magic != ZIP_ENTRY_MAGIC or entry.flag_bits & _ENCRYPTED:
        raise zipfile.BadZipFile(f"{entry.filename} is damaged or encrypted")
    file.seek(name_length + extra_length, os.SEEK_CUR)


def zip_entry_stream(file: IO[bytes], entry: zipfile.ZipInfo) -> IO[bytes]:
    """As `ZipFile.open`, without reading the zip's whole directory again."""
    seek_to_content(file, entry)
    return cast("IO[bytes]", zipfile.ZipExtFile(file, "r", entry))


def start_of_entry(archive: zipfile.ZipFile, entry: str | zipfile.ZipInfo, size: int) -> bytes:
    with archive.open(entry) as stream:
        return stream.read(size)


def decompressed(file: IO[bytes]) -> IO[bytes]:
    """The file itself, if it is not compressed."""
    start = _start_of(file)
    decompress = next((opener for magic, opener in _DECOMPRESSORS.items() if start.startswith(magic)), None)
    return decompress(file) if decompress else file


def tar_entries(file: IO[bytes]) -> Iterator[tuple[tarfile.TarInfo, tarfile.TarFile]]:
    """Of a tar that may be compressed. It is read forwards only."""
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


class Archive:
    """The wanted files of an archive. Those of a zip are unpacked when they are first asked for."""

    def __init__(self, path: Path, folder: Path, wanted: Callable[[str], bool]) -> None:
        self.path, self.folder, self._wanted = path, folder, wanted
        self._sizes: dict[str, int] = {}
        self._still_packed: dict[str, zipfile.ZipInfo] = {}
        self._links: dict[str, str] = {}
        self._entries = self._expanded = 0
        self._size = path.stat().st_size
        if self._size > MAX_ARCHIVE:
            raise self._over_limit(f"is larger than {MAX_ARCHIVE >> 30} GiB")
        with explaining_damage(path), path.open("rb") as file:
            start = _start_of(file)
            refuse_web_page(start, path)
            if start.startswith(ZIP_MAGIC):
                self._scan_zip(file)
            else:
                self._scan_tar(file)
        if both := self._links.keys() & self._sizes.keys():
            raise self._ambiguous(min(both), "a link")

    def _ambiguous(self, name: str, other_kind: str) -> DamagedError:
        return DamagedError(
            f"has both a file and {other_kind} called {name}", "Make the archive again.", file=self.path
        )

    def _over_limit(self, problem: str) -> PackagerError:
        return PackagerError(f"{problem}, which is the limit", "If you trust it, pass it unpacked.", file=self.path)

    def _admit(self, entry: str, size: int) -> str:
        """Counts an entry against the limits, and returns its plain name."""
        self._entries += 1
        self._expanded += size
        most = most_expanded(self._size)
        if self._entries > MAX_ENTRIES:
            raise self._over_limit(f"has more than {MAX_ENTRIES:,} entries")
        if self._expanded > most:
            raise self._over_limit(f"expands to more than {most >> 20:,} MiB")
        name = posixpath.normpath(entry.replace("\\", "/"))
        if LEAVES_FOLDER.search(name):
            raise PackagerError(f"has the entry {entry!r}, which leaves its folder", "Do not use it.", file=self.path)
        return name

    def _add_symbolic_link(self, name: str, target: str) -> None:
        self._links[name] = posixpath.normpath(posixpath.join(posixpath.dirname(name), target))

    def _unpack(self, name: str, stream: IO[bytes], mode: int) -> None:
        target = self.folder / name
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as file:
                file.writelines(disk.chunks(stream))
        except (FileExistsError, NotADirectoryError, IsADirectoryError):
            raise self._ambiguous(name if target.is_dir() else posixpath.dirname(name), "a folder") from None
        target.chmod(0o755 if mode & stat.S_IXUSR else 0o644)

    def _scan_zip(self, file: IO[bytes]) -> None:
        with open_zip(file, self.path) as archive:
            for entry in archive.infolist():
                name = self._admit(entry.filename, entry.file_size)
                if _CONDA_PART.fullmatch(name):
                    with archive.open(entry) as part:
                        self._scan_tar(part)
                elif stat.S_ISLNK(_unix_mode(entry)):
                    self._add_symbolic_link(name, start_of_entry(archive, entry, MAX_LINK_TARGET).decode())
                elif not entry.is_dir() and self._wanted(name):
                    self._still_packed[name], self._sizes[name] = entry, entry.file_size

    def _scan_tar(self, file: IO[bytes]) -> None:
        for entry, archive in tar_entries(file):
            name = self._admit(entry.name, entry.size + len(entry.name))
            if entry.issym():
                self._add_symbolic_link(name, entry.linkname)
            elif entry.islnk():
                self._links[name] = posixpath.normpath(entry.linkname)
            elif entry.isreg() and self._wanted(name) and (stream := archive.extractfile(entry)):
                self._unpack(name, stream, entry.mode)
                self._sizes[name] = entry.size

    def _behind_links(self, name: str) -> str:
        for _ in range(MAX_LINK_DEPTH):
            name = self._links.get(name, name)
        return name

    def names(self) -> list[str]:
        links = (name for name in self._links if self._behind_links(name) in self._sizes)
        return sorted({*self._sizes, *links})

    def size(self, name: str) -> int:
        return self._sizes[self._behind_links(name)]

    def file(self, name: str) -> Path:
        original = self._behind_links(name)
        if entry := self._still_packed.pop(original, None):
            with explaining_damage(self.path), zipfile.ZipFile(self.path) as archive, archive.open(entry) as stream:
                self._unpack(original, stream, _unix_mode(entry))
        if not (self.folder / name).exists():
            disk.link_or_copy(self.folder / original, self.folder / name)
        return self.folder / name


def _unix_mode(entry: zipfile.ZipInfo) -> int:
    return entry.external_attr >> 16
