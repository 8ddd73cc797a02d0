"""Checks and makes the page hashes of Apple code signatures. The names are those of Apple's cs_blobs.h."""

import hashlib
from typing import NamedTuple

from packager.binary.macho_format import LinkeditDataCommand, SegmentCommand
from packager.binary.reader import Reader, round_up
from packager.binary.records import U8, BigU32, BigU64, pack, size_of

CSMAGIC_EMBEDDED_SIGNATURE = 0xFADE0CC0
CSMAGIC_CODEDIRECTORY = 0xFADE0C02
CS_SUPPORTSEXECSEG = 0x20400  # a version
CS_ADHOC = 0x2
CS_LINKER_SIGNED = 0x20000
CS_EXECSEG_MAIN_BINARY = 0x1
CS_HASHTYPE_SHA256 = 2
CSSLOT_CODEDIRECTORY = 0
CSSLOT_ALTERNATE_CODEDIRECTORIES = range(0x1000, 0x1005)
CSSLOT_SIGNATURESLOT = 0x10000

HASH_TYPES = {1: "sha1", CS_HASHTYPE_SHA256: "sha256", 3: "sha256", 4: "sha384"}
SHA1_SIZE = 20
SHA256_SIZE = 32
PAGE_BITS = 12
LARGEST_PAGE_BITS = 16
MAX_BLOBS = 64
ALIGNMENT = 8


class Blob(NamedTuple):
    magic: BigU32
    length: BigU32


class SuperBlob(NamedTuple):
    magic: BigU32
    length: BigU32
    blob_count: BigU32


class BlobIndex(NamedTuple):
    slot: BigU32
    offset: BigU32


class CodeDirectory(NamedTuple):
    magic: BigU32
    length: BigU32
    version: BigU32
    flags: BigU32
    hash_offset: BigU32
    ident_offset: BigU32
    n_special_slots: BigU32
    n_code_slots: BigU32
    code_limit: BigU32
    hash_size: U8
    hash_type: U8
    platform: U8
    page_bits: U8
    spare2: BigU32 = 0
    scatter_offset: BigU32 = 0
    team_offset: BigU32 = 0
    spare3: BigU32 = 0
    code_limit64: BigU64 = 0
    exec_seg_base: BigU64 = 0
    exec_seg_limit: BigU64 = 0
    exec_seg_flags: BigU64 = 0


DIRECTORY_OFFSET = round_up(size_of(SuperBlob) + size_of(BlobIndex), ALIGNMENT)


def _page_count(size: int, page_size: int) -> int:
    return round_up(size, page_size) // page_size


def _page_hashes(reader: Reader, limit: int, page_size: int, algorithm: str) -> list[bytes]:
    pages = (reader.read(offset, min(page_size, limit - offset)) for offset in range(0, limit, page_size))
    return [hashlib.new(algorithm, page).digest() for page in pages]


def _blob_offsets(reader: Reader, signature: LinkeditDataCommand) -> dict[int, int]:
    """Returns the offset of each blob of a signature, by slot."""
    reader.require(signature.dataoff, signature.datasize)
    header = reader.record(SuperBlob, signature.dataoff)
    if header.magic != CSMAGIC_EMBEDDED_SIGNATURE or header.blob_count > MAX_BLOBS:
        return {}
    indexes = reader.records(BlobIndex, signature.dataoff + size_of(SuperBlob), header.blob_count)
    return {index.slot: signature.dataoff + index.offset for index in indexes}


def _directory_matches(reader: Reader, offset: int, signed_size: int) -> bool:
    directory = reader.record(CodeDirectory, offset)
    if directory.magic != CSMAGIC_CODEDIRECTORY or directory.hash_type not in HASH_TYPES:
        return False
    if not PAGE_BITS <= directory.page_bits <= LARGEST_PAGE_BITS or directory.hash_size < SHA1_SIZE:
        return False
    page_size = 1 << directory.page_bits
    if directory.code_limit != signed_size or directory.n_code_slots != _page_count(signed_size, page_size):
        return False
    hashes = _page_hashes(reader, signed_size, page_size, HASH_TYPES[directory.hash_type])
    recorded = reader.read(offset + directory.hash_offset, directory.n_code_slots * directory.hash_size)
    return recorded == b"".join(digest[: directory.hash_size] for digest in hashes)


def matches(reader: Reader, signature: LinkeditDataCommand) -> bool:
    """Tells whether the signature covers the bytes before it. Certificates are not checked."""
    directories = [
        offset
        for slot, offset in _blob_offsets(reader, signature).items()
        if slot == CSSLOT_CODEDIRECTORY or slot in CSSLOT_ALTERNATE_CODEDIRECTORIES
    ]
    return bool(directories) and all(_directory_matches(reader, offset, signature.dataoff) for offset in directories)


def has_certificate(reader: Reader, signature: LinkeditDataCommand) -> bool:
    """Tells whether someone signed it, with a Developer ID for example. An ad-hoc signature has this slot empty."""
    offset = _blob_offsets(reader, signature).get(CSSLOT_SIGNATURESLOT)
    return offset is not None and reader.record(Blob, offset).length > size_of(Blob)


def _hash_offset(identifier: str) -> int:
    return round_up(size_of(CodeDirectory) + len(identifier.encode()) + 1, ALIGNMENT)


def signature_size(signed_size: int, identifier: str) -> int:
    return DIRECTORY_OFFSET + _hash_offset(identifier) + SHA256_SIZE * _page_count(signed_size, 1 << PAGE_BITS)


def sign(reader: Reader, identifier: str, code: SegmentCommand, *, is_program: bool = False) -> bytes:
    """Returns an ad-hoc signature of the whole file, in the form that linkers write."""
    hashes = _page_hashes(reader, reader.size, 1 << PAGE_BITS, "sha256")
    size = signature_size(reader.size, identifier)
    directory = CodeDirectory(
        magic=CSMAGIC_CODEDIRECTORY,
        length=size - DIRECTORY_OFFSET,
        version=CS_SUPPORTSEXECSEG,
        flags=CS_ADHOC | CS_LINKER_SIGNED,
        hash_offset=_hash_offset(identifier),
        ident_offset=size_of(CodeDirectory),
        n_special_slots=0,
        n_code_slots=len(hashes),
        code_limit=reader.size,
        hash_size=SHA256_SIZE,
        hash_type=CS_HASHTYPE_SHA256,
        platform=0,
        page_bits=PAGE_BITS,
        exec_seg_base=code.fileoff,
        exec_seg_limit=code.filesize,
        exec_seg_flags=CS_EXECSEG_MAIN_BINARY if is_program else 0,
    )
    index = pack(SuperBlob(CSMAGIC_EMBEDDED_SIGNATURE, size, 1)) + pack(
        BlobIndex(CSSLOT_CODEDIRECTORY, DIRECTORY_OFFSET)
    )
    head = (pack(directory) + identifier.encode()).ljust(directory.hash_offset, b"\0")
    return index.ljust(DIRECTORY_OFFSET, b"\0") + head + b"".join(hashes)


def hash_pages_again(reader: Reader, signature: LinkeditDataCommand) -> int:
    """Updates what `sign` has written, after a change in place. Returns where the hash of the first page lies."""
    directory = _blob_offsets(reader, signature)[CSSLOT_CODEDIRECTORY]
    offset = directory + reader.record(CodeDirectory, directory).hash_offset
    reader.write(offset, b"".join(_page_hashes(reader, signature.dataoff, 1 << PAGE_BITS, "sha256")))
    return offset
