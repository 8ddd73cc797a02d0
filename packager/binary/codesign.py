"""Checks and makes the page hashes of Apple code signatures."""

import hashlib
import struct
from collections.abc import Iterator

from packager.binary.reader import Reader, round_up

SUPER_BLOB, CODE_DIRECTORY, VERSION = 0xFADE0CC0, 0xFADE0C02, 0x20400
AD_HOC_BY_LINKER, SHA256, PAGE_BITS = 0x20002, 2, 12
ALGORITHMS = {1: "sha1", SHA256: "sha256", 3: "sha256", 4: "sha384"}
DIRECTORY = ">9I4BI12xQQQQ"
DIRECTORY_AT = 24


def _page_hashes(reader: Reader, limit: int, page: int, algorithm: str) -> Iterator[bytes]:
    for at in range(0, limit, page):
        yield hashlib.new(algorithm, reader.read(at, min(page, limit - at))).digest()


def _directory_matches(reader: Reader, at: int, signed_size: int) -> bool:
    magic, hashes_at, slots, limit, size, algorithm, bits = reader.unpack(">I12xI8xIIBBxB", at)
    if magic != CODE_DIRECTORY or algorithm not in ALGORITHMS or not 12 <= bits <= 16 or size < 20:
        return False
    if limit != signed_size or slots != -(-limit >> bits):
        return False
    found = b"".join(digest[:size] for digest in _page_hashes(reader, limit, 1 << bits, ALGORITHMS[algorithm]))
    return found == reader.read(at + hashes_at, slots * size)


def matches(reader: Reader, at: int, size: int) -> bool:
    """Whether the signature at `at` covers the bytes before it. Certificates are not checked."""
    reader.require(at, size)
    magic, count = reader.unpack(">I4xI", at)
    if magic != SUPER_BLOB or count > 64:
        return False
    slots = dict(reader.table(">II", at + 12, count))
    directories = [offset for slot, offset in slots.items() if slot == 0 or 0x1000 <= slot < 0x1005]
    return bool(directories) and all(_directory_matches(reader, at + offset, at) for offset in directories)


def _hashes_at(identifier: str) -> int:
    return round_up(struct.calcsize(DIRECTORY) + len(identifier.encode()) + 1, 8)


def signature_size(limit: int, identifier: str) -> int:
    return DIRECTORY_AT + _hashes_at(identifier) + 32 * -(-limit >> PAGE_BITS)


def sign(reader: Reader, limit: int, identifier: str, code: tuple[int, int]) -> bytes:
    """An ad-hoc signature of the first `limit` bytes, in the form that linkers write."""
    hashes = b"".join(_page_hashes(reader, limit, 1 << PAGE_BITS, "sha256"))
    hashes_at = _hashes_at(identifier)
    size = hashes_at + len(hashes)
    places = (hashes_at, struct.calcsize(DIRECTORY), 0, len(hashes) // 32, limit)
    directory = struct.pack(
        DIRECTORY, CODE_DIRECTORY, size, VERSION, AD_HOC_BY_LINKER, *places, 32, SHA256, 0, PAGE_BITS, 0, 0, *code, 0
    )
    index = struct.pack(">5I4x", SUPER_BLOB, DIRECTORY_AT + size, 1, 0, DIRECTORY_AT)
    return index + (directory + identifier.encode()).ljust(hashes_at, b"\0") + hashes
