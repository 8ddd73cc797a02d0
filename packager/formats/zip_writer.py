"""Writes a zip from data that is deflated already.

A `.gz` file holds the same deflate stream as a zip entry, and a bundle's were made on every core. So a jar costs a
copy and no second compression. `zipfile` cannot take such data. Names are those of PKWARE's APPNOTE, in lower case.
"""

import zlib
from collections.abc import Iterable
from typing import IO, NamedTuple

from packager.binary.records import U16, U32, U64, pack, size_of

DEFLATED = 8
UTF8_NAME = 0x800
VERSION = 20
VERSION_WITH_ZIP64 = 45
MADE_ON_UNIX = 3 << 8
PLAIN_FILE = 0o100644 << 16
FIXED_DATE = (2 << 5) | 1  # 1 February 1980, so that the same input gives the same bytes
IN_ZIP64 = 0xFFFFFFFF  # in a 32-bit field: the value is in the ZIP64 record
MOST_ENTRIES = 0xFFFF
ZIP64_FROM = IN_ZIP64


class Deflated(NamedTuple):
    pieces: Iterable[bytes]
    crc32: int
    compressed_size: int
    size: int


class _Description(NamedTuple):
    """The fields that an entry's two headers share."""

    version_needed: U16
    flags: U16
    method: U16
    time: U16
    date: U16
    crc32: U32
    compressed_size: U32
    size: U32
    name_length: U16
    extra_length: U16


class _LocalStart(NamedTuple):
    signature: U32 = 0x04034B50


class _CentralStart(NamedTuple):
    signature: U32 = 0x02014B50
    version_made_by: U16 = MADE_ON_UNIX | VERSION_WITH_ZIP64


class _CentralEnd(NamedTuple):
    comment_length: U16 = 0
    disk: U16 = 0
    internal_attributes: U16 = 0
    external_attributes: U32 = PLAIN_FILE
    local_header_offset: U32 = 0


class _Zip64Extra(NamedTuple):
    header_id: U16 = 1
    data_size: U16 = 24
    size: U64 = 0
    compressed_size: U64 = 0
    local_header_offset: U64 = 0


class _Zip64End(NamedTuple):
    signature: U32 = 0x06064B50
    remaining_size: U64 = 44
    version_made_by: U16 = VERSION_WITH_ZIP64
    version_needed: U16 = VERSION_WITH_ZIP64
    disk: U32 = 0
    directory_disk: U32 = 0
    entries_on_disk: U64 = 0
    entries: U64 = 0
    directory_size: U64 = 0
    directory_offset: U64 = 0


class _Zip64Locator(NamedTuple):
    signature: U32 = 0x07064B50
    disk: U32 = 0
    end_offset: U64 = 0
    disks: U32 = 1


class _End(NamedTuple):
    signature: U32 = 0x06054B50
    disk: U16 = 0
    directory_disk: U16 = 0
    entries_on_disk: U16 = 0
    entries: U16 = 0
    directory_size: U32 = 0
    directory_offset: U32 = 0
    comment_length: U16 = 0


def deflated(data: bytes) -> Deflated:
    stream = zlib.compress(data, wbits=-zlib.MAX_WBITS)
    return Deflated([stream], zlib.crc32(data), len(stream), len(data))


def _write_entry(file: IO[bytes], name: str, content: Deflated) -> bytes:
    """Returns its header for the central directory."""
    offset, encoded_name = file.tell(), name.encode()
    is_large = max(offset, content.size, content.compressed_size) >= ZIP64_FROM
    extra = _Zip64Extra(size=content.size, compressed_size=content.compressed_size, local_header_offset=offset)
    description = _Description(
        version_needed=VERSION_WITH_ZIP64 if is_large else VERSION,
        flags=UTF8_NAME,
        method=DEFLATED,
        time=0,
        date=FIXED_DATE,
        crc32=content.crc32,
        compressed_size=IN_ZIP64 if is_large else content.compressed_size,
        size=IN_ZIP64 if is_large else content.size,
        name_length=len(encoded_name),
        extra_length=size_of(_Zip64Extra) if is_large else 0,
    )
    name_and_extra = encoded_name + pack(extra) if is_large else encoded_name
    file.write(pack(_LocalStart()) + pack(description) + name_and_extra)
    file.writelines(content.pieces)
    end = _CentralEnd(local_header_offset=IN_ZIP64 if is_large else offset)
    return pack(_CentralStart()) + pack(description) + pack(end) + name_and_extra


def write_zip(file: IO[bytes], entries: Iterable[tuple[str, Deflated]]) -> None:
    headers = [_write_entry(file, name, content) for name, content in entries]
    count, offset = len(headers), file.tell()
    size = file.write(b"".join(headers))
    if offset >= ZIP64_FROM or count >= MOST_ENTRIES:
        file.write(pack(_Zip64End(entries_on_disk=count, entries=count, directory_size=size, directory_offset=offset)))
        file.write(pack(_Zip64Locator(end_offset=offset + size)))
        count, offset = min(count, MOST_ENTRIES), IN_ZIP64
    file.write(pack(_End(entries_on_disk=count, entries=count, directory_size=size, directory_offset=offset)))
