"""Reads Mach-O's export table, a trie in which each edge adds some letters to a name."""

from collections.abc import Iterator
from typing import NamedTuple

from packager.binary.macho_format import EXPORT_SYMBOL_FLAGS_REEXPORT
from packager.binary.reader import Budget, FormatError

ULEB_VALUE_BITS = 7
ULEB_CONTINUES = 0x80
ULEB_MAX_BYTES = 10


class Export(NamedTuple):
    name: str
    ordinal: int = 0  # for a re-export, that of its library
    original: str = ""  # its name there, if that differs
    ordinal_offset: int = 0  # where that ordinal lies in the trie


def uleb128(data: bytes | bytearray, offset: int) -> tuple[int, int]:
    """Returns a number of variable length, and the offset that follows it."""
    value = 0
    for index in range(ULEB_MAX_BYTES):
        byte = data[offset + index]
        value |= (byte & ~ULEB_CONTINUES) << (ULEB_VALUE_BITS * index)
        if not byte & ULEB_CONTINUES:
            return value, offset + index + 1
    raise FormatError("has a damaged export table")


def _export(name: str, terminal: bytes, start: int) -> Export:
    flags, offset = uleb128(terminal, 0)
    if not flags & EXPORT_SYMBOL_FLAGS_REEXPORT:
        return Export(name)
    ordinal, end = uleb128(terminal, offset)
    return Export(name, ordinal, terminal[end:].rstrip(b"\0").decode(errors="replace"), start + offset)


def read_exports(trie: bytes) -> Iterator[Export]:
    """A node is its terminal information, if a name ends there, and then its edges."""
    budget = Budget(16 * len(trie))
    pending = [(0, b"")] if trie else []
    seen = set()
    while pending:
        node, prefix = pending.pop()
        if node in seen:
            raise FormatError("has a loop in its export table")
        seen.add(node)
        terminal_size, offset = uleb128(trie, node)
        if terminal_size:
            budget.spend(terminal_size)
            yield _export(prefix.decode(errors="replace"), trie[offset : offset + terminal_size], offset)
            offset += terminal_size
        edge_count = trie[offset]
        offset += 1
        for _ in range(edge_count):
            label_end = trie.index(b"\0", offset)
            name = prefix + trie[offset:label_end]
            budget.spend(len(name))
            child, offset = uleb128(trie, label_end + 1)
            pending.append((child, name))
