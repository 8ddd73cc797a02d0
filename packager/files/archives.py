"""Zip, tar and conda archives as file trees. No symbolic link is ever created, so no entry can escape."""

import os
import posixpath
import re
import stat
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from zlib_ng import zlib_ng

from packager.errors import DamagedError, PackagerError
from packager.files import disk
from packager.files.archive_streams import (
    ENCRYPTED,
    LEAVES_FOLDER,
    MAX_ARCHIVE,
    MAX_ENTRIES,
    ZIP_MAGIC,
    Allowance,
    explaining_damage,
    open_zip,
    peek,
    seek_to_content,
    start_of_entry,
    tar_entries,
    zip_entry_stream,
)
from packager.files.resources import refuse_web_page
from packager.files.tree import Entry, ListedTree, PortableReader, file_entry, link_entry, write_entry

MAX_LINK_TARGET = 4096
_USUAL_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_CONDA_PART = re.compile(r"(pkg|info)-[^/]*\.tar\.zst")


def _starts_in_zip(path: Path, label: str, places: Sequence[tuple[int, int, int]], size: int) -> Iterator[bytes]:
    with explaining_damage(label), path.open("rb") as file:
        for offset, packed_size, method in places:
            seek_to_content(file, offset)
            packed = file.read(min(packed_size, 2 * size))
            is_stored = method == zipfile.ZIP_STORED
            yield packed[:size] if is_stored else zlib_ng.decompressobj(-zlib.MAX_WBITS).decompress(packed, size)


class Zip(ListedTree):
    """A zip as a JVM reads it: names are taken as they are, and there are no links. The file is not kept open."""

    def __init__(self, path: Path, label: str, most_entries: int) -> None:
        self._path, self._label = path, label
        with explaining_damage(label), path.open("rb") as file, open_zip(file, label, most_entries) as archive:
            self._headers = {header.filename: header for header in archive.infolist() if not header.is_dir()}
        self.entries = {name: file_entry(header.file_size) for name, header in self._headers.items()}

    @contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        with explaining_damage(self._label), self._path.open("rb") as file:
            yield zip_entry_stream(file, self._headers[path])

    def starts(self, paths: Sequence[str], size: int) -> Iterator[bytes]:
        """This is several times faster than a stream for each file. As in a JVM, no checksum is compared."""
        reader = self.portable_reader(paths)
        return reader(size) if reader else super().starts(paths, size)

    def portable_reader(self, paths: Sequence[str]) -> PortableReader | None:
        headers = [self._headers[path] for path in paths]
        if any(each.compress_type not in _USUAL_METHODS or each.flag_bits & ENCRYPTED for each in headers):
            return None
        places = [(each.header_offset, each.compress_size, each.compress_type) for each in headers]
        return partial(_starts_in_zip, self._path, self._label, places)


class Archive(ListedTree):
    """The wanted files of a package. A tar's are unpacked at once, and a zip's when they are first asked for."""

    def __init__(self, path: Path, top: Path, wanted: Callable[[str], bool]) -> None:
        self.path, self.top, self._wanted = path, top, wanted
        self.entries = {}
        self._still_packed: dict[str, zipfile.ZipInfo] = {}
        size = path.stat().st_size
        if size > MAX_ARCHIVE:
            cause = f"is larger than {MAX_ARCHIVE >> 30} GiB, which is the limit"
            raise PackagerError(cause, "If you trust it, pass it unpacked.", file=path)
        self._allowance = Allowance(str(path), size, MAX_ENTRIES)
        with explaining_damage(path), path.open("rb") as file:
            refuse_web_page(peek(file), path)
            if peek(file).startswith(ZIP_MAGIC):
                self._scan_zip(file)
            else:
                self._scan_tar(file)
        self.entries = dict(sorted(self.entries.items()))

    def _ambiguous(self, name: str, other_kind: str) -> DamagedError:
        cause = f"has both a file and {other_kind} called {name}"
        return DamagedError(cause, "Make the archive again.", file=self.path)

    def _admit(self, stored_name: str, size: int) -> str:
        """Counts an entry against the limits, and returns its plain name."""
        self._allowance.spend(entries=1, size=size)
        name = posixpath.normpath(stored_name.replace("\\", "/"))
        if LEAVES_FOLDER.search(name) and (os.name == "nt" or LEAVES_FOLDER.match(name) or "\0" in name):
            cause = f"has the entry {stored_name!r}, which leaves its folder"
            raise PackagerError(cause, "Do not use it.", file=self.path)
        return name

    def _add(self, name: str, entry: Entry) -> None:
        if stat.S_IFMT(self.entries.get(name, entry).mode) != stat.S_IFMT(entry.mode):
            raise self._ambiguous(name, "a link")
        self.entries[name] = entry

    def _unpack(self, name: str, stream: IO[bytes]) -> None:
        try:
            write_entry(self.top / name, disk.chunks(stream), self.entries[name])
        except (FileExistsError, NotADirectoryError, IsADirectoryError):
            raise self._ambiguous(name if (self.top / name).is_dir() else posixpath.dirname(name), "a folder") from None

    def _scan_zip(self, file: IO[bytes]) -> None:
        with open_zip(file, self.path) as archive:
            for header in archive.infolist():
                name, mode = self._admit(header.filename, header.file_size), header.external_attr >> 16
                if _CONDA_PART.fullmatch(name):
                    with archive.open(header) as part:
                        self._scan_tar(part)
                elif stat.S_ISLNK(mode):
                    self._add(name, link_entry(start_of_entry(archive, header, MAX_LINK_TARGET).decode() or "."))
                elif not header.is_dir() and self._wanted(name):
                    self._add(name, file_entry(header.file_size, mode))
                    self._still_packed[name] = header

    def _scan_tar(self, file: IO[bytes]) -> None:
        for header, archive in tar_entries(file):
            name = self._admit(header.name, header.size + len(header.name))
            if header.issym():
                self._add(name, link_entry(header.linkname or "."))
            elif header.islnk():
                self._add(name, link_entry(f"/{header.linkname}"))
            elif header.isreg() and self._wanted(name) and (stream := archive.extractfile(header)):
                self._add(name, file_entry(header.size, header.mode))
                self._unpack(name, stream)

    def open(self, path: str) -> AbstractContextManager[IO[bytes]]:
        return self.file(path).open("rb")

    def unpacked(self, path: str) -> Path | None:
        original = self.resolve(path)
        if original not in self.entries:
            return None
        if header := self._still_packed.pop(original, None):
            with explaining_damage(self.path), self.path.open("rb") as file:
                self._unpack(original, zip_entry_stream(file, header))
        if not (self.top / path).exists():
            disk.link_or_copy(self.top / original, self.top / path)
        return self.top / path
