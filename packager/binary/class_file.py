"""Reads what a Java class says about native code. Names are those of the JVM specification, chapters 4 and 6."""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import NamedTuple

from packager.binary.bytecode import INVOKES, LDC, LDC_W, Body, Member, constant_index, decoded, offsets_in
from packager.binary.reader import FormatError

MAGIC = b"\xca\xfe\xba\xbe"
CONSTANTS_AT = 10
CLASS_INFO_SIZE = 6  # access_flags, this_class and super_class
ACC_PRIVATE, ACC_STATIC, ACC_NATIVE = 0x2, 0x8, 0x100
ACC_ACCESS = 0x7  # public, private and protected
CONSTANT_UTF8, CONSTANT_STRING = 1, 8
TAKES_TWO_ENTRIES = (5, 6)  # CONSTANT_Long and CONSTANT_Double
# The size of each other kind of constant with its tag, by that tag.
CONSTANT_SIZES = {
    **dict.fromkeys((7, 8, 16, 19, 20), 3),
    15: 4,
    **dict.fromkeys((3, 4, 9, 10, 11, 12, 17, 18), 5),
    **dict.fromkeys(TAKES_TWO_ENTRIES, 9),
}

HANDLER_SIZE = 8
MEMBER_NAMES_SIZE = 6  # access_flags, name_index and descriptor_index
CODE_HEADER_SIZE = 8  # max_stack, max_locals and code_length

_u2, _u4 = struct.Struct(">H").unpack_from, struct.Struct(">I").unpack_from
_member_header = struct.Struct(">4H").unpack_from
_pair = struct.Struct(">2H").unpack_from


class Method(NamedTuple):
    name: str
    descriptor: str  # such as (ILjava/lang/String;)V


class Call(NamedTuple):
    owner: str  # a class's name, with slashes
    method: Method


@contextmanager
def _as_format_error() -> Iterator[None]:
    try:
        yield
    except (KeyError, IndexError, struct.error, UnicodeDecodeError):
        raise FormatError("is truncated or damaged") from None


@cache
def _native_method_info(highest_byte: int) -> re.Pattern[bytes]:
    """Matches a native method's flags, the indexes of its name and descriptor, and a few short attributes or none.

    Bytecode often looks like one with no attributes, so then what follows must fit too.
    """
    modifiers = bytes(low for low in range(256) if (low & ACC_ACCESS).bit_count() <= 1)
    index = rb"(?!\0\0)[\0-%s]." % re.escape(bytes([highest_byte]))
    # A count of 1 to 31 attributes, the index of the first one's name, and the top byte of its length.
    first_attribute = rb"\0[\x01-\x1f]%s\0" % index
    next_method = rb"..%s%s(?:\0\0|%s)" % (index, index, first_attribute)
    end_of_class = rb"\0\0\Z|%s" % first_attribute
    attributes = rb"\0(?=%s|%s)|[\x01-\x0f]%s\0\0" % (next_method, end_of_class, index)
    return re.compile(rb"\x01[%s]%s%s\0(?:%s)" % (re.escape(modifiers), index, index, attributes), re.DOTALL)


def _end_of_attributes(data: bytes, at: int) -> int:
    count, at = _u2(data, at)[0], at + 2
    for _ in range(count):
        at += 6 + _u4(data, at + 2)[0]
    return at


def _starts_the_last_methods(data: bytes, at: int) -> bool:
    """Tells whether methods lie here, one after the other, and then attributes that end with the class."""
    with suppress(struct.error):
        while True:
            at = _end_of_attributes(data, at + MEMBER_NAMES_SIZE)
            with suppress(struct.error):
                if _end_of_attributes(data, at) == len(data):
                    return True
    return False


def may_have_native_methods(data: bytes) -> bool:
    """Never wrong when it says no, apart from synthetic ones, and many times faster than reading the class."""
    if len(data) < CONSTANTS_AT:
        return True
    search, at = _native_method_info(data[CONSTANTS_AT - 2]).search, 0
    while found := search(data, at):
        if _starts_the_last_methods(data, found.start()):
            return True
        at = found.start() + 1
    return False


class ClassFile:
    """An application can have 500,000 classes, so this notes where things lie, and decodes only what is asked for."""

    def __init__(self, data: bytes) -> None:
        if not data.startswith(MAGIC):
            raise FormatError("is not a class file")
        self._data = data
        self._constants = [0]  # the offset of each, by its index
        with _as_format_error():
            self._class_info_at = self._read_constants()
            interfaces_at = self._class_info_at + CLASS_INFO_SIZE
            fields_at = interfaces_at + 2 + 2 * _u2(data, interfaces_at)[0]
            _, methods_at = self._members(fields_at)
            self._methods, _ = self._members(methods_at)

    def _read_constants(self) -> int:
        data, note, at = self._data, self._constants.append, CONSTANTS_AT
        indexes = iter(range(1, _u2(data, at - 2)[0]))
        for _ in indexes:
            note(at)
            tag = data[at]
            if tag == CONSTANT_UTF8:
                at += 3 + data[at + 1] * 256 + data[at + 2]
            else:
                at += CONSTANT_SIZES[tag]
                if tag in TAKES_TWO_ENTRIES:
                    note(next(indexes, 0))
        return at

    def _members(self, at: int) -> tuple[list[tuple[int, int]], int]:
        """Returns the access_flags and the offset of each field or method, and the offset at which they end."""
        data, members = self._data, []
        count, at = _u2(data, at)[0], at + 2
        for _ in range(count):
            flags, _, _, attribute_count = _member_header(data, at)
            members.append((flags, at))
            at += 8
            for _ in range(attribute_count):
                at += 6 + _u4(data, at + 2)[0]
        return members, at

    def _text(self, index: int) -> str:
        """A character beyond U+FFFF comes as its two surrogates, as JNI names spell it too."""
        start = self._constants[index] + 3
        raw = self._data[start : start + _u2(self._data, start - 2)[0]]
        return raw.replace(b"\xc0\x80", b"\0").decode("utf-8", "surrogatepass")

    def class_at(self, index: int) -> str:
        return self._text(_u2(self._data, self._constants[index] + 1)[0])

    def string_at(self, index: int) -> str | None:
        """Returns None for any other kind of constant. A string refers to its text as a class does."""
        return self.class_at(index) if self._data[self._constants[index]] == CONSTANT_STRING else None

    def member_at(self, index: int) -> Member:
        owner, names = _pair(self._data, self._constants[index] + 1)
        return Member(self.class_at(owner), *self._method(self._constants[names] + 1))

    @property
    def superclass(self) -> str:
        with _as_format_error():
            index = _u2(self._data, self._class_info_at + 4)[0]
            return self.class_at(index) if index else ""

    def _method(self, names_at: int) -> Method:
        return Method(*map(self._text, _pair(self._data, names_at)))

    def native_methods(self) -> list[Method]:
        offsets = [at for flags, at in self._methods if flags & ACC_NATIVE]
        if not offsets:
            return []
        with _as_format_error():
            return [self._method(at + 2) for at in offsets]

    def _code(self, method_at: int) -> tuple[bytes, bytes]:
        """Returns a method's instructions and its exception table."""
        data, at = self._data, method_at + 8
        for _ in range(_member_header(data, method_at)[3]):
            name, start = _u2(data, at)[0], at + 6
            if self._text(name) == "Code":
                code_at = start + CODE_HEADER_SIZE
                end = code_at + _u4(data, code_at - 4)[0]
                return data[code_at:end], data[end + 2 : end + 2 + HANDLER_SIZE * _u2(data, end)[0]]
            at = start + _u4(data, at + 2)[0]
        return b"", b""

    def _steps(self, code: bytes) -> Iterator[str | Call]:
        for at in offsets_in(code):
            if code[at] in (LDC, LDC_W):
                if (text := self.string_at(constant_index(code, at))) is not None:
                    yield text
            elif code[at] in INVOKES:
                owner, *method = self.member_at(constant_index(code, at))
                yield Call(owner, Method(*method))

    def steps(self, only: str = "") -> dict[Method, list[str | Call]]:
        """Returns the strings that each method pushes and the calls that it makes, in the order of its code."""
        with _as_format_error():
            with_code = (at for flags, at in self._methods if not flags & ACC_NATIVE)
            methods = ((self._method(at + 2), at) for at in with_code)
            return {method: list(self._steps(self._code(at)[0])) for method, at in methods if only in ("", method.name)}

    def bodies(self, class_name: str) -> list[Body]:
        """Returns every method, decoded. That takes many times longer than `steps`."""
        with _as_format_error():
            return [
                Body(
                    Member(class_name, *self._method(at + 2)),
                    bool(flags & ACC_STATIC),
                    bool(flags & ACC_PRIVATE),
                    *decoded(*self._code(at), self),
                )
                for flags, at in self._methods
            ]


def with_texts_replaced(data: bytes, new_texts: dict[str, str]) -> bytes:
    """Returns a class in whose constants each of some ASCII texts is replaced."""
    pieces, at, index = [data[:CONSTANTS_AT]], CONSTANTS_AT, 1
    while index < _u2(data, CONSTANTS_AT - 2)[0]:
        tag = data[at]
        size = 3 + _u2(data, at + 1)[0] if tag == CONSTANT_UTF8 else CONSTANT_SIZES[tag]
        constant = data[at : at + size]
        if tag == CONSTANT_UTF8:
            text = constant[3:]
            for old, new in new_texts.items():
                text = text.replace(old.encode(), new.encode())
            constant = struct.pack(">BH", tag, len(text)) + text
        pieces.append(constant)
        at, index = at + size, index + (2 if tag in TAKES_TWO_ENTRIES else 1)
    return b"".join([*pieces, data[at:]])
