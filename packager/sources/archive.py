"""Reads zip, tar and conda archives within limits. No link is ever created, so no entry can escape."""

import lzma
import posixpath
import re
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import zstandard

from packager.errors import DamagedError, PackagerError
from packager.support import disk
from packager.support.resources import refuse_web_page

MAX_ARCHIVE = 16 << 30
MAX_ENTRIES = 200_000
MAX_EXPANDED = 32 << 30
MAX_RATIO = 100  # applies once an archive has expanded to FREE_EXPANSION
FREE_EXPANSION = 1 << 30
MAX_HEADER = 1 << 20
MAX_LINK_DEPTH = 16

_START_SIZE = 512
_TAR_MAGIC_OFFSET = 257
_ZSTD = b"\x28\xb5\x2f\xfd"
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, zstandard.ZstdError, EOFError)


def is_archive(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(_START_SIZE)
    return start.startswith((b"PK", b"\x1f\x8b", b"BZh", b"\xfd7zXZ", _ZSTD)) or start[_TAR_MAGIC_OFFSET:].startswith(
        b"ustar"
    )


class _Header(tarfile.TarInfo):
    """Reports a tar that stops without its end marker, which tarfile takes for a complete one."""

    @classmethod
    def fromtarfile(cls, tar: tarfile.TarFile) -> "_Header":
        try:
            return super().fromtarfile(tar)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise tarfile.ReadError(error) from None

    def _proc_member(self, tar: tarfile.TarFile) -> tarfile.TarInfo:
        if not self.isreg() and self.size > MAX_HEADER:  # tarfile would read it into memory
            raise tarfile.ReadError("oversized header")
        return super()._proc_member(tar)  # type: ignore[misc,no-any-return]


class Archive:
    """The wanted files of an archive. Those of a zip are unpacked when they are first asked for."""

    def __init__(self, path: Path, folder: Path, wanted: Callable[[str], bool]) -> None:
        self.path, self.folder, self._wanted = path, folder, wanted
        self._files: dict[str, zipfile.ZipInfo | None] = {}  # None: unpacked already
        self._links: dict[str, str] = {}
        self._entries = self._expanded = 0
        self._size = path.stat().st_size
        self._limit(self._size > MAX_ARCHIVE, f"is larger than {MAX_ARCHIVE >> 30} GiB")
        with self._reading(), path.open("rb") as file:
            start = file.read(_START_SIZE)
            refuse_web_page(start, path)
            file.seek(0)
            if start.startswith(b"PK"):
                self._scan_zip(file)
            else:
                self._scan_tar(file, zstd=start.startswith(_ZSTD))
        for name in self._links.keys() & self._files.keys():
            raise self._ambiguous(name, "a link")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (*_DAMAGE, OSError, RuntimeError, ValueError, OverflowError) as error:
            if isinstance(error, OSError) and error.errno:  # gzip and bz2 report damage with no errno
                raise
            raise DamagedError(
                f"{self.path} is not a complete zip, tar or conda archive ({error}). Download it again."
            ) from None

    def _ambiguous(self, name: str, other_kind: str) -> DamagedError:
        return DamagedError(f"{self.path} has both a file and {other_kind} called {name}. Make the archive again.")

    def _limit(self, exceeded: bool, problem: str) -> None:
        if exceeded:
            raise PackagerError(f"{self.path} {problem}, which is the limit. If you trust it, pass it unpacked.")

    def _admit(self, entry: str, size: int) -> str:
        self._entries += 1
        self._expanded += size
        most = min(MAX_EXPANDED, max(FREE_EXPANSION, MAX_RATIO * self._size))
        self._limit(self._entries > MAX_ENTRIES, f"has more than {MAX_ENTRIES:,} entries")
        self._limit(self._expanded > most, f"expands to more than {most >> 20:,} MiB")
        name = posixpath.normpath(entry.replace("\\", "/"))
        if re.search(r"\0|^/|^\.\.(/|$)|(^|/)[A-Za-z]:", name):
            raise PackagerError(f"{self.path} has the entry {entry!r}, which leaves its folder. Do not use it.")
        return name

    def _link(self, name: str, target: str) -> None:
        self._links[name] = posixpath.normpath(posixpath.join(posixpath.dirname(name), target))

    def _unpack(self, name: str, stream: IO[bytes], mode: int) -> None:
        target = self.folder / name
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as file:
                file.writelines(disk.chunks(stream))
        except (FileExistsError, NotADirectoryError, IsADirectoryError):
            raise self._ambiguous(name if target.is_dir() else posixpath.dirname(name), "a folder") from None
        target.chmod(0o755 if mode & 0o100 else 0o644)
        self._files[name] = None

    def _scan_zip(self, file: IO[bytes]) -> None:
        # ZipFile holds the whole directory in memory, so its size is checked first.
        entries, size = (zipfile._EndRecData(file) or [0] * 6)[4:6]  # type: ignore[attr-defined]
        self._limit(entries > MAX_ENTRIES or size > 320 * MAX_ENTRIES, f"has more than {MAX_ENTRIES:,} entries")
        with zipfile.ZipFile(file) as archive:
            for info in archive.infolist():
                name = self._admit(info.filename, info.file_size)
                if re.fullmatch(r"(pkg|info)-[^/]*\.tar\.zst", name):  # the two parts of a .conda
                    self._scan_tar(archive.open(info), zstd=True)
                elif stat.S_ISLNK(info.external_attr >> 16):
                    self._link(name, archive.open(info).read(4096).decode())
                elif not info.is_dir() and self._wanted(name):
                    self._files[name] = info

    def _scan_tar(self, file: IO[bytes], *, zstd: bool) -> None:
        if zstd:
            file = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
        mode = "r|" if zstd else "r:*"
        with tarfile.open(fileobj=file, mode=mode, tarinfo=_Header) as archive:  # type: ignore[call-overload]
            while info := archive.next():
                archive.members.clear()  # tarfile would keep every header
                name = self._admit(info.name, info.size + len(info.name))
                if info.issym():
                    self._link(name, info.linkname)
                elif info.islnk():
                    self._links[name] = posixpath.normpath(info.linkname)
                elif info.isreg() and self._wanted(name):
                    self._unpack(name, archive.extractfile(info), info.mode)
            # gzip's checksum comes after the tar's end, and is checked only when it is reached.
            archive.fileobj.read(MAX_HEADER)

    def _behind_links(self, name: str) -> str:
        for _ in range(MAX_LINK_DEPTH):
            name = self._links.get(name, name)
        return name

    def names(self) -> list[str]:
        links = (name for name in self._links if self._behind_links(name) in self._files)
        return sorted({*self._files, *links})

    def file(self, name: str) -> Path:
        original = self._behind_links(name)
        if info := self._files[original]:
            with self._reading(), zipfile.ZipFile(self.path) as archive:
                self._unpack(original, archive.open(info), info.external_attr >> 16)
        if not (self.folder / name).exists():
            disk.link_or_copy(self.folder / original, self.folder / name)
        return self.folder / name
