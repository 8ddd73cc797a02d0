"""Writes and reads the two compressed forms of a file, on every core and in bounded memory."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

import deflate
import zstandard
from zlib_ng import zlib_ng

from packager.binary.records import U32, pack, size_of, unpack
from packager.errors import DamagedError
from packager.files import disk
from packager.files.resources import refuse_web_page
from packager.files.zip_writer import Compressed
from packager.support.parallel import CORES, Progress, stop_if_abandoned

GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"  # no name, no time, no OS
LAST_BLOCK = b"\x03\0"  # an empty deflate block, marked as the last
RAW_DEFLATE, GZIP_FORMAT = -15, 31  # as zlib's `wbits` chooses them
DEFLATE_WINDOW = 32 << 10
GZIP_SIZE_MODULUS = 1 << 32
LARGEST_AT_ONCE = 100_000_000  # such a file is held in memory, and takes one core for about a second
SMALL_FILE = 1 << 18  # it takes longer to start threads than to compress it
MAX_ZSTD_WINDOW = 128 << 20
END_MARK = b"end"


class _GzipTrailer(NamedTuple):
    crc32: U32
    size: U32


class Effort(NamedTuple):
    """Tuned on the benchmark's package; `docs/reference/benchmarks.md` has the results."""

    libdeflate_level: int
    zlib_level: int
    zstd_level: int
    # In place of the level's own. The size of a job is fixed, so that the bytes do not depend on the number of cores.
    zstd_settings: dict[str, int]
    most_threads: int  # for each file. It keeps memory under 1 GB
    files_at_once: int  # more fill the gaps at the ends of files, but crowd the CPU's cache


EFFORTS = {
    "fast": Effort(
        libdeflate_level=5,
        zlib_level=6,
        zstd_level=6,
        zstd_settings={"window_log": 23, "job_size": 16 << 20},
        most_threads=16,
        files_at_once=2,
    ),
    "small": Effort(
        libdeflate_level=7,
        zlib_level=9,
        zstd_level=19,
        # The level's own settings search deeper, and begin each job with much of the one before.
        # They gain 0.4%, and take twice the time.
        zstd_settings={
            "window_log": 27,
            "job_size": 64 << 20,
            "overlap_log": 3,
            "enable_ldm": True,
            "chain_log": 23,
            "search_log": 5,
            "target_length": 48,
            "hash_log": 23,
        },
        most_threads=3,
        files_at_once=4,
    ),
}


def _deflate_piece(data: bytes, before: bytes, level: int) -> bytes:
    """Returns one piece of a deflate stream, which ends on a byte boundary and may refer to the piece before."""
    packer = zlib_ng.compressobj(level, wbits=RAW_DEFLATE, zdict=before)
    return packer.compress(data) + packer.flush(zlib_ng.Z_SYNC_FLUSH)


def _deflating_in_pieces(pieces: Iterable[bytes], file: IO[bytes], level: int, pool: Executor) -> Iterator[bytes]:
    """Passes the pieces on while writing them as one deflate stream."""
    pending: deque[Future[bytes]] = deque()
    before = b""
    for data in pieces:
        pending.append(pool.submit(_deflate_piece, data, before, level))
        before = data[-DEFLATE_WINDOW:]
        if len(pending) > 2 * CORES:
            file.write(pending.popleft().result())
        yield data
    file.writelines(future.result() for future in pending)
    file.write(LAST_BLOCK)


def _deflating_at_once(whole: bytes, file: IO[bytes], level: int, pool: Executor) -> Iterator[memoryview]:
    """Does the same with libdeflate, which is both faster and better, but cannot take its input in pieces."""
    if len(whole) < SMALL_FILE:
        file.write(deflate.deflate_compress(whole, level))
        yield memoryview(whole)
        return
    stream = pool.submit(deflate.deflate_compress, whole, level)
    for start in range(0, len(whole), disk.CHUNK):
        stop_if_abandoned()
        yield memoryview(whole)[start : start + disk.CHUNK]
    file.write(stream.result())


def compress(source: Path, stem: Path, effort: Effort, pool: Executor, advance: Progress) -> str:
    """Writes `stem.gz` and `stem.zst` in one pass, and returns the SHA-256 of the source.

    The `.gz` is ONE gzip member: Java may stop reading after the first.
    """
    size, digest, checksum = source.stat().st_size, hashlib.sha256(), 0
    tuning = {"threads": min(CORES, effort.most_threads), **effort.zstd_settings}
    settings = zstandard.ZstdCompressionParameters.from_level(
        effort.zstd_level, write_checksum=True, **({"source_size": size} if size < SMALL_FILE else tuning)
    )
    packer = zstandard.ZstdCompressor(compression_params=settings).compressobj(size)
    with source.open("rb") as file, Path(f"{stem}.gz").open("wb") as gz, Path(f"{stem}.zst").open("wb") as zst:
        gz.write(GZIP_HEADER)
        pieces: Iterator[bytes | memoryview]
        if size <= LARGEST_AT_ONCE:
            pieces = _deflating_at_once(file.read(), gz, effort.libdeflate_level, pool)
        else:
            pieces = _deflating_in_pieces(disk.chunks(file), gz, effort.zlib_level, pool)
        for data in pieces:
            digest.update(data)
            checksum = zlib_ng.crc32(data, checksum)
            zst.write(packer.compress(data))
            advance(len(data))
        gz.write(pack(_GzipTrailer(checksum, size % GZIP_SIZE_MODULUS)))
        zst.write(packer.flush())
    return digest.hexdigest()


def deflate_stream_of(path: Path, size: int) -> Compressed:
    """Returns what lies between the header and the trailer of one of our `.gz` files, whose contents have this size."""
    end = path.stat().st_size - size_of(_GzipTrailer)
    with path.open("rb") as file:
        if file.read(len(GZIP_HEADER)) != GZIP_HEADER:
            raise DamagedError("was compressed by another tool", "Bundle it again.", file=path)
        file.seek(end)
        trailer = unpack(_GzipTrailer, file.read())
    return Compressed(disk.pieces_of(path, len(GZIP_HEADER), end), trailer.crc32, end - len(GZIP_HEADER), size)


class _Sink:
    """Hashes and counts what is decompressed."""

    def __init__(self, label: str, limit: int, write: Callable[[bytes], object] | None) -> None:
        self.label, self.left, self.pass_on = label, limit, write
        self.digest = hashlib.sha256()
        self._diverted: bytearray | None = None

    def divert_to(self, buffer: bytearray) -> None:
        """What comes from now on is not part of the file."""
        self._diverted = buffer

    def write(self, data: bytes) -> int:
        if self._diverted is not None:
            self._diverted += data
            return len(data)
        self.left -= len(data)
        if self.left < 0:
            raise DamagedError("expands to more than it should", file=self.label)
        self.digest.update(data)
        if self.pass_on:
            self.pass_on(data)
        return len(data)


def _bounded(pieces: Iterable[bytes], label: str, limit: int) -> Iterator[bytes]:
    for index, data in enumerate(pieces):
        if index == 0:
            refuse_web_page(data, label)
        limit -= len(data)
        if limit < 0:
            raise DamagedError("is larger than it should be", file=label)
        yield data


def _gunzip(pieces: Iterable[bytes], sink: _Sink) -> None:
    unpacker = zlib_ng.decompressobj(wbits=GZIP_FORMAT)
    for data in pieces:
        sink.write(unpacker.decompress(data, disk.CHUNK))
        while unpacker.unconsumed_tail and not unpacker.eof:
            sink.write(unpacker.decompress(unpacker.unconsumed_tail, disk.CHUNK))
        if unpacker.unused_data:
            raise DamagedError("has data after its first gzip member, which Java may not read", file=sink.label)
    sink.write(unpacker.flush())
    if not unpacker.eof:
        raise DamagedError("is truncated", file=sink.label)


def _unzstd(pieces: Iterable[bytes], sink: _Sink) -> None:
    unpacker = zstandard.ZstdDecompressor(max_window_size=MAX_ZSTD_WINDOW)
    writer = unpacker.stream_writer(sink, write_size=disk.CHUNK)
    for data in pieces:
        writer.write(data)
    # The writer, unlike the decompressor objects, bounds its memory, but it cannot say whether its frame has ended.
    # A second frame gives its own contents only if the first one has, checksum included.
    after_end = bytearray()
    sink.divert_to(after_end)
    with suppress(zstandard.ZstdError):
        writer.write(zstandard.compress(END_MARK))
    if after_end != END_MARK:
        raise DamagedError("is truncated", file=sink.label)


def expand(pieces: Iterable[bytes], name: str, limit: int, write: Callable[[bytes], object] | None) -> str:
    """Decompresses a `.gz` or `.zst` into `write`, and returns the SHA-256 of the result."""
    sink = _Sink(name, limit, write)
    decompress = _gunzip if name.endswith(".gz") else _unzstd
    largest_compressed = limit + limit // 8 + 65536  # data that cannot be compressed grows a little
    try:
        decompress(_bounded(pieces, name, largest_compressed), sink)
    except (zlib_ng.error, zstandard.ZstdError) as error:  # type: ignore[misc]  # a slip in zlib-ng's stubs
        raise DamagedError(f"does not decompress ({error})", file=name) from None
    return sink.digest.hexdigest()
