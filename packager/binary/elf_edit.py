"""Edits ELF by appending one segment with new program headers, dynamic section and strings.

Nothing that code refers to moves, so the cost does not grow with the code. patchelf does not run
on every host, and LIEF takes minutes on Paddle's files.
"""

import struct

from packager.binary import elf
from packager.binary.elf import Image, Segment
from packager.binary.library import Edit
from packager.binary.reader import Reader, round_up

READ_WRITE = 6


def _new_tables(image: Image, edit: Edit) -> tuple[list[tuple[int, int]], bytearray]:
    strings = bytearray(image.strings.data)

    def add(text: str) -> int:
        at = len(strings)
        strings.extend(text.encode() + b"\0")
        return at

    renamed = {old: add(new) for old, new in edit.rename.items()}
    for at in image.version_files():
        name = image.strings[image.reader.unpack("<I", at + 4)[0]]
        if name in renamed:
            image.reader.write(at + 4, struct.pack("<I", renamed[name]))
    # Added libraries go last, so they cannot take over a symbol that an existing one supplies.
    needed = [renamed.get(image.strings[at], at) for tag, at in image.dynamic if tag == elf.DT_NEEDED]
    entries = [(elf.DT_NEEDED, at) for at in needed + [add(item.library) for item in edit.link]]
    dropped = {elf.DT_NEEDED, elf.DT_RPATH, elf.DT_RUNPATH}
    if edit.own_name:
        dropped.add(elf.DT_SONAME)
        entries.append((elf.DT_SONAME, add(edit.own_name)))
    if edit.rpath:
        entries.append((elf.DT_RPATH, add(":".join(edit.rpath))))
    return entries + [entry for entry in image.dynamic if entry[0] not in dropped] + [(0, 0)], strings


def _new_segments(image: Image, edit: Edit) -> list[Segment]:
    if not edit.clear_executable_stack:
        return list(image.segments)
    kept = [s for s in image.segments if s.type != elf.PT_GNU_STACK]
    return [*kept, Segment(elf.PT_GNU_STACK, READ_WRITE, 0, 0, 0, 0, 0, 16)]


def apply(reader: Reader, edit: Edit, _: str) -> None:
    image = Image(reader)
    entries, strings = _new_tables(image, edit)
    segments = _new_segments(image, edit)
    align = max(4096, *(load.align for load in image.loads))
    start = round_up(reader.size, 16)
    base = round_up(max(load.address + load.memory_size for load in image.loads), align) + start % align

    def placed(segment: Segment, at: int, size: int) -> Segment:
        return Segment(segment.type, segment.flags, start + at, base + at, base + at, size, size, segment.align)

    dynamic_at = 56 * (len(segments) + 1)
    strings_at = dynamic_at + 16 * len(entries)
    spans = {elf.PT_PHDR: (0, dynamic_at), elf.PT_DYNAMIC: (dynamic_at, strings_at - dynamic_at)}
    segments = [placed(s, *spans[s.type]) if s.type in spans else s for s in segments]
    load = placed(Segment(elf.PT_LOAD, READ_WRITE, 0, 0, 0, 0, 0, align), 0, strings_at + len(strings))
    segments.insert(segments.index(image.loads[-1]) + 1, load)
    values = {elf.DT_STRTAB: base + strings_at, elf.DT_STRSZ: len(strings)}

    reader.write(start, b"".join(struct.pack(elf.SEGMENT, *segment) for segment in segments))
    reader.write(start + dynamic_at, b"".join(struct.pack("<QQ", t, values.get(t, v)) for t, v in entries))
    reader.write(start + strings_at, strings)
    reader.write(32, struct.pack("<Q", start))
    reader.write(56, struct.pack("<H", len(segments)))
    # The old strings run to tens of megabytes; as zeros they add nothing to a download.
    reader.write(image.table_at(elf.DT_STRTAB), bytes(len(image.strings.data)))

    moved = {s.address: spans[s.type] for s in image.segments if s.type == elf.PT_DYNAMIC}
    moved[image.tags[elf.DT_STRTAB]] = (strings_at, len(strings))
    for index, section in enumerate(image.sections):
        if section.type in (elf.SHT_STRTAB, elf.SHT_DYNAMIC) and section.address in moved:
            at, size = moved[section.address]
            reader.write(image.sections_at + 64 * index + 16, struct.pack("<QQQ", base + at, start + at, size))
