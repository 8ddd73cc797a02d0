"""Bounded reads, so that a damaged binary costs neither time nor memory."""

import os
import sys
from array import array
from collections.abc import Iterator, Sequence
from typing import BinaryIO, Literal

from packager.binary.records import ByteOrder, Record, size_of, unpack, unpack_all

MAX_TABLE = 128 << 20
MAX_DEPENDENCIES = 4096
# What following one list entry costs a `Budget`, so that a list that loops runs out of it.
ENTRY_COST = 64


class FormatError(Exception):
    """The file breaks its format, or leaves no room for an edit. The text completes "<file> ..."."""


def round_up(value: int, step: int) -> int:
    return (value + step - 1) // step * step


def round_down(value: int, step: int) -> int:
    return value // step * step


class Reader:
    """A file, or one slice of it. Tables are read on demand and code never is."""

    def __init__(self, file: BinaryIO, start: int = 0, size: int | None = None) -> None:
        self.file = file
        self.start = start
        self.byte_order: ByteOrder = "<"
        self.size = file.seek(0, os.SEEK_END) if size is None else size

    def require(self, offset: int, size: int) -> None:
        if offset < 0 or size < 0 or offset + size > self.size:
            raise FormatError(f"is truncated: it has {self.size:,} bytes and refers to {offset + size:,}")

    def read(self, offset: int, size: int) -> bytes:
        self.require(offset, size)
        if size > MAX_TABLE:
            raise FormatError(f"has a table of {size:,} bytes, above the limit of {MAX_TABLE:,}")
        self.file.seek(self.start + offset)
        return self.file.read(size)

    def record(self, record_type: type[Record], offset: int) -> Record:
        return unpack(record_type, self.read(offset, size_of(record_type)), byte_order=self.byte_order)

    def records(self, record_type: type[Record], offset: int, count: int) -> Iterator[Record]:
        return unpack_all(record_type, self.read(offset, size_of(record_type) * count), self.byte_order)

    def numbers(self, type_code: Literal["H", "I"], offset: int, count: int) -> Sequence[int]:
        """Reads a large table of unsigned numbers, many times faster than `records`."""
        table = array(type_code)
        table.frombytes(self.read(offset, table.itemsize * count))
        if (self.byte_order == "<") != (sys.byteorder == "little"):
            table.byteswap()
        return table

    def write(self, offset: int, data: bytes | bytearray) -> None:
        self.file.seek(self.start + offset)
        self.file.write(data)


class Budget:
    """Limits the text taken from a file, whose entries could all point at one huge string."""

    def __init__(self, table_size: int) -> None:
        self.left = min(8 * table_size + (1 << 20), 2 * MAX_TABLE)

    def spend(self, amount: int) -> None:
        self.left -= amount
        if self.left < 0:
            raise FormatError("has a damaged table whose entries overlap")


class Strings:
    """A table of NUL-terminated strings, indexed by offset."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.budget = Budget(len(data))

    def __getitem__(self, offset: int) -> str:
        end = self.data.find(b"\0", offset)
        if end < 0:
            raise FormatError("has a name outside its string table")
        self.budget.spend(end - offset)
        return self.data[offset:end].decode(errors="replace")
