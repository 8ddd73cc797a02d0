"""Rewrites the load commands of a thin Mach-O file in its header padding, then signs it."""

import struct
from collections.abc import Iterator

from packager.binary import codesign, macho
from packager.binary.library import Edit
from packager.binary.macho import HEADER_SIZE, Command, Image
from packager.binary.reader import FormatError, Reader, round_up

LARGEST_PAGE = 16384


def _with_text(kind: int, fields: bytes, text: str) -> Command:
    body = struct.pack("<I", 12 + len(fields)) + fields + text.encode()
    size = round_up(8 + len(body) + 1, 8)
    return Command(kind, (struct.pack("<II", kind, size) + body).ljust(size, b"\0"))


def _edited(image: Image, edit: Edit) -> Iterator[Command]:
    for command in image.commands:
        if command.type == macho.LC_ID_DYLIB and edit.own_name:
            yield _with_text(command.type, command.data[12:24], edit.own_name)
        elif command.type in macho.DYLIBS and command.text in edit.rename:
            yield _with_text(command.type, command.data[12 : command.unpack("<I")[0]], edit.rename[command.text])
        elif command.type not in (macho.LC_RPATH, macho.LC_CODE_SIGNATURE):
            yield command
    # Symbols name their library by position, so added ones go last.
    yield from (_with_text(macho.LC_LOAD_DYLIB, bytes(12), item.library) for item in edit.link)
    yield from (_with_text(macho.LC_RPATH, b"", path) for path in edit.rpath)


def _content_start(image: Image) -> int:
    starts = [image.reader.size]
    for segment in image.all(macho.LC_SEGMENT):
        starts.append(segment.unpack("<32xQ")[0])
        starts += [offset for (offset,) in struct.iter_unpack("<48xI28x", segment.data[72:])]
    return int(min(start for start in starts if start))


def _segment(image: Image, name: str) -> Command:
    for segment in image.all(macho.LC_SEGMENT):
        if segment.data[8:24].rstrip(b"\0") == name.encode():
            return segment
    raise FormatError(f"has no {name} segment")


def apply(reader: Reader, edit: Edit, name: str) -> None:
    image = Image(reader)
    tail = _segment(image, "__LINKEDIT")
    tail_at, tail_size = tail.unpack("<32xQQ")
    old = image.all(macho.LC_CODE_SIGNATURE)
    end = old[0].unpack("<I")[0] if old else tail_at + tail_size
    limit = round_up(end, 16)
    size = codesign.signature_size(limit, name)
    grown = bytearray(tail.data)
    tail_size = limit + size - tail_at
    struct.pack_into("<QQQ", grown, 32, round_up(tail_size, LARGEST_PAGE), tail_at, tail_size)
    commands = [bytes(grown) if command is tail else command.data for command in _edited(image, edit)]
    commands.append(struct.pack("<IIII", macho.LC_CODE_SIGNATURE, 16, limit, size))
    table = b"".join(commands)
    if (short := HEADER_SIZE + len(table) - _content_start(image)) > 0:
        raise FormatError(f"lacks {short} bytes of header padding (link it with -headerpad_max_install_names)")
    reader.write(16, struct.pack("<II", len(commands), len(table)))
    reader.write(HEADER_SIZE, table.ljust(image.commands_size, b"\0"))
    reader.file.truncate(end)
    reader.write(end, bytes(limit - end))
    code = _segment(image, "__TEXT").unpack("<32xQQ")
    reader.write(limit, codesign.sign(Reader(reader.file), limit, name, code))
