"""Writes a zip from data that is compressed already, which `zipfile` cannot do. See PKWARE's APPNOTE.TXT.

A `.gz` file holds the same deflate stream as a zip entry, so a bundle's jar costs a copy and no second compression.
For the same reason, a jar can be copied without some entries while the others stay byte for byte.
"""

import struct
import zipfile
import zlib
from collections.abc import Container, Iterable, Mapping
from functools import reduce
from itertools import chain, pairwise
from pathlib import Path
from typing import IO, NamedTuple
from zipfile import ZipInfo

from packager.files import disk

UTF8_NAME = 0x800
HAS_DESCRIPTOR = 0x8  # the checksum and the sizes follow the data
VERSION_WITH_ZIP64 = 45
MADE_ON_UNIX = 3
PLAIN_FILE = 0o100644 << 16
FIXED_DATE = (1980, 2, 1, 0, 0, 0)  # so that the same input gives the same bytes
IN_ZIP64 = 0xFFFFFFFF  # in a 32-bit field: the value is in the ZIP64 record
ZIP64_FROM = IN_ZIP64
MOST_ENTRIES = 0xFFFF
ZIP64_EXTRA = 1
# The fields that an entry's two headers share: the version needed, flags, method, time, date, CRC, both sizes,
# and the lengths of the name and the extra field.
_DESCRIPTION = struct.Struct("<5H3I2H")
_CENTRAL_END = struct.Struct("<3H2I")  # the comment's length, the disk, both attributes, and the local header's offset
_END = struct.Struct("<4s4H2IH")
_ZIP64_END, _ZIP64_LOCATOR = struct.Struct("<4sQ2H2I4Q"), struct.Struct("<4sIQI")


class Compressed(NamedTuple):
    """The content of one entry, as it is stored."""

    pieces: Iterable[bytes]
    crc32: int
    compressed_size: int
    size: int


def deflated(data: bytes) -> Compressed:
    stream = zlib.compress(data, wbits=-zlib.MAX_WBITS)
    return Compressed([stream], zlib.crc32(data), len(stream), len(data))


def _without_zip64(extra: bytes) -> bytes:
    kept = b""
    while len(extra) >= 4:
        kind, size = struct.unpack_from("<2H", extra)
        kept += b"" if kind == ZIP64_EXTRA else extra[: 4 + size]
        extra = extra[4 + size :]
    return kept + extra


def _headers(entry: ZipInfo, offset: int) -> tuple[bytes, bytes]:
    """Returns an entry's local header, and its header in the central directory."""
    name = entry.orig_filename.encode("utf-8" if entry.flag_bits & UTF8_NAME else "cp437")
    year, month, day, hour, minute, second = entry.date_time
    time, date = hour << 11 | minute << 5 | second // 2, (year - 1980) << 9 | month << 5 | day
    version, extra, sizes = entry.extract_version, _without_zip64(entry.extra), (entry.compress_size, entry.file_size)
    if max(offset, *sizes) >= ZIP64_FROM:
        extra = struct.pack("<2H3Q", ZIP64_EXTRA, 24, entry.file_size, entry.compress_size, offset) + extra
        version, sizes, offset = VERSION_WITH_ZIP64, (IN_ZIP64, IN_ZIP64), IN_ZIP64
    fields = (version, entry.flag_bits, entry.compress_type, time, date, entry.CRC, *sizes, len(name), len(extra))
    shared, made_by = _DESCRIPTION.pack(*fields), bytes((entry.create_version, entry.create_system))
    end = _CENTRAL_END.pack(len(entry.comment), 0, entry.internal_attr, entry.external_attr, offset)
    return b"PK\3\4" + shared + name + extra, b"PK\1\2" + made_by + shared + end + name + extra + entry.comment


class _Writer:
    def __init__(self, file: IO[bytes], origin: int = 0) -> None:
        """Offsets count from `origin`, which may be the end of a launch script."""
        self._file, self._origin, self._directory = file, origin, list[bytes]()

    def add(self, entry: ZipInfo, content: Compressed) -> None:
        entry.CRC, entry.compress_size, entry.file_size = content.crc32, content.compressed_size, content.size
        entry.flag_bits &= ~HAS_DESCRIPTOR
        local_header, _ = _headers(entry, self._file.tell() - self._origin)
        self.add_with_header(entry, chain([local_header], content.pieces))

    def add_with_header(self, entry: ZipInfo, pieces: Iterable[bytes]) -> None:
        self._directory.append(_headers(entry, self._file.tell() - self._origin)[1])
        self._file.writelines(pieces)

    def finish(self, comment: bytes = b"") -> None:
        count, offset = len(self._directory), self._file.tell() - self._origin
        size = self._file.write(b"".join(self._directory))
        if offset >= ZIP64_FROM or count >= MOST_ENTRIES:
            rest, versions = _ZIP64_END.size - 12, (VERSION_WITH_ZIP64, VERSION_WITH_ZIP64)
            self._file.write(_ZIP64_END.pack(b"PK\6\6", rest, *versions, 0, 0, count, count, size, offset))
            self._file.write(_ZIP64_LOCATOR.pack(b"PK\6\7", 0, offset + size, 1))
            count, offset = min(count, MOST_ENTRIES), IN_ZIP64
        self._file.write(_END.pack(b"PK\5\6", 0, 0, count, count, size, offset, len(comment)) + comment)


def write_zip(file: IO[bytes], entries: Iterable[tuple[str, Compressed]]) -> None:
    """Writes a new zip from deflated contents."""
    writer = _Writer(file)
    for name, content in entries:
        entry = ZipInfo(name, FIXED_DATE)
        entry.flag_bits, entry.compress_type, entry.external_attr = UTF8_NAME, zipfile.ZIP_DEFLATED, PLAIN_FILE
        entry.create_version, entry.create_system = VERSION_WITH_ZIP64, MADE_ON_UNIX
        writer.add(entry, content)
    writer.finish()


def _content_of(path: Path, method: int) -> Compressed:
    """A deflated copy is written beside the file, since it may be too large for memory."""
    checksum, stored = reduce(lambda crc, data: zlib.crc32(data, crc), disk.pieces_of(path), 0), path
    if method == zipfile.ZIP_DEFLATED:
        stored, packer = path.with_suffix(".deflated"), zlib.compressobj(wbits=-zlib.MAX_WBITS)
        with stored.open("wb") as file:
            file.writelines(map(packer.compress, disk.pieces_of(path)))
            file.write(packer.flush())
    return Compressed(disk.pieces_of(stored), checksum, stored.stat().st_size, path.stat().st_size)


def _origin_of_offsets(file: IO[bytes], archive: zipfile.ZipFile) -> int:
    """A zip's offsets count either from the file's start or from the end of its launch script."""
    file.seek(archive.start_dir + len(b"PK\1\2..") + _DESCRIPTION.size)
    stored = _CENTRAL_END.unpack(file.read(_CENTRAL_END.size))[-1]
    return 0 if stored == IN_ZIP64 else int(archive.infolist()[0].header_offset - stored)


def copy_zip(source: Path, target: Path, left_out: Container[str], replaced: Mapping[str, Path]) -> None:
    """Copies a zip, and leaves out or replaces some of its entries."""
    with source.open("rb") as file, zipfile.ZipFile(file) as archive, target.open("wb") as out:
        starts = sorted([*(entry.header_offset for entry in archive.infolist()), archive.start_dir])
        ends = dict(pairwise(starts))
        out.writelines(disk.pieces_between(file, 0, starts[0]))
        writer = _Writer(out, _origin_of_offsets(file, archive))
        for entry in archive.infolist():
            if entry.filename in replaced:
                writer.add(entry, _content_of(replaced[entry.filename], entry.compress_type))
            elif entry.filename not in left_out:
                writer.add_with_header(entry, disk.pieces_between(file, entry.header_offset, ends[entry.header_offset]))
        writer.finish(archive.comment)
