"""Reads the native methods of a Java class. Names are those of the JVM specification, chapter 4."""

from collections.abc import Iterator
from typing import NamedTuple

from packager.binary.reader import FormatError

MAGIC = b"\xca\xfe\xba\xbe"
VERSION_SIZE = 4
CLASS_INFO_SIZE = 6  # access_flags, this_class and super_class
ACC_NATIVE = 0x100
CONSTANT_UTF8 = 1
TAKES_TWO_ENTRIES = (5, 6)  # CONSTANT_Long and CONSTANT_Double
# The size of each other kind of constant, by its tag.
CONSTANT_SIZES = {
    3: 4,
    4: 4,
    5: 8,
    6: 8,
    7: 2,
    8: 2,
    9: 4,
    10: 4,
    11: 4,
    12: 4,
    15: 3,
    16: 2,
    17: 4,
    18: 4,
    19: 2,
    20: 2,
}


class Method(NamedTuple):
    name: str
    descriptor: str  # such as (ILjava/lang/String;)V


class _Cursor:
    def __init__(self, data: bytes) -> None:
        self.data, self.offset = data, 0

    def take(self, size: int) -> bytes:
        self.offset += size
        if self.offset > len(self.data):
            raise FormatError("is truncated")
        return self.data[self.offset - size : self.offset]

    def number(self, size: int = 2) -> int:
        return int.from_bytes(self.take(size), "big")


def _utf8_constants(cursor: _Cursor) -> dict[int, bytes]:
    texts, index, count = {}, 1, cursor.number()
    while index < count:
        tag = cursor.number(1)
        if tag == CONSTANT_UTF8:
            texts[index] = cursor.take(cursor.number())
        elif tag in CONSTANT_SIZES:
            cursor.take(CONSTANT_SIZES[tag])
        else:
            raise FormatError(f"has a constant of the unknown kind {tag}")
        index += 2 if tag in TAKES_TWO_ENTRIES else 1
    return texts


def _members(cursor: _Cursor) -> Iterator[tuple[int, int, int]]:
    """The access_flags, name_index and descriptor_index of each field, or of each method."""
    for _ in range(cursor.number()):
        member = cursor.number(), cursor.number(), cursor.number()
        for _ in range(cursor.number()):
            cursor.number()  # attribute_name_index
            cursor.take(cursor.number(4))
        yield member


def native_methods(data: bytes) -> list[Method]:
    """A character beyond U+FFFF comes as its two surrogates, as JNI names spell it too."""
    cursor = _Cursor(data)
    if cursor.take(len(MAGIC)) != MAGIC:
        raise FormatError("is not a class file")
    cursor.take(VERSION_SIZE)
    texts = _utf8_constants(cursor)
    cursor.take(CLASS_INFO_SIZE)
    for _ in range(cursor.number()):  # interfaces
        cursor.number()
    list(_members(cursor))  # fields
    try:
        return [
            Method(texts[name].decode("utf-8", "surrogatepass"), texts[descriptor].decode("utf-8", "surrogatepass"))
            for flags, name, descriptor in _members(cursor)
            if flags & ACC_NATIVE
        ]
    except (KeyError, UnicodeDecodeError):
        raise FormatError("has a method with a damaged name") from None
