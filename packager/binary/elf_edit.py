"""Edits ELF by appending one segment with new program headers, dynamic section and strings.

Nothing that code refers to moves, so the cost does not grow with the code. patchelf does not run
on every host, and LIEF takes minutes on Paddle's files.
"""

from typing import NamedTuple

from packager.binary import elf_format as elf
from packager.binary.elf import DEPENDENCY_TAGS, Image
from packager.binary.elf_format import DynamicEntry, Section, Segment
from packager.binary.library import Edit
from packager.binary.reader import FormatError, Reader, round_up
from packager.binary.records import pack, size_of

READ_WRITE = elf.PF_R | elf.PF_W
MAX_PADDING = 64 << 20
STACK_ALIGNMENT = 16


class _Span(NamedTuple):
    """Where a table lies, in the file and in memory."""

    offset: int
    address: int
    size: int

    def followed_by(self, size: int) -> "_Span":
        return _Span(self.offset + self.size, self.address + self.size, size)


class _NewStrings:
    """The old string table, so that every offset into it still holds, with new strings at its end."""

    def __init__(self, image: Image) -> None:
        self.data = bytearray(image.strings.data)

    def add(self, text: str) -> int:
        offset = len(self.data)
        self.data += text.encode() + b"\0"
        return offset


def _rename_in_version_needs(image: Image, renamed: dict[str, int]) -> None:
    for offset, dependency in image.version_needs():
        name = image.strings[dependency.vn_file]
        if name in renamed:
            image.reader.write(offset, pack(dependency._replace(vn_file=renamed[name])))


def _new_dynamic_entries(image: Image, edit: Edit, strings: _NewStrings, renamed: dict[str, int]) -> list[DynamicEntry]:
    entries = [
        DynamicEntry(tag, renamed.get(image.strings[name], name))
        for tag, name in image.dynamic
        if tag in DEPENDENCY_TAGS
    ]
    # Added libraries go last, so they cannot take over a symbol that an existing one supplies.
    entries += [DynamicEntry(elf.DT_NEEDED, strings.add(added.library)) for added in edit.link]
    replaced = {*DEPENDENCY_TAGS, elf.DT_RPATH, elf.DT_RUNPATH}
    if edit.soname:
        replaced.add(elf.DT_SONAME)
        entries.append(DynamicEntry(elf.DT_SONAME, strings.add(edit.soname)))
    if edit.rpath:
        entries.append(DynamicEntry(elf.DT_RPATH, strings.add(":".join(edit.rpath))))
    entries += [entry for entry in image.dynamic if entry.d_tag not in replaced]
    return [*entries, DynamicEntry(elf.DT_NULL, 0)]


def _old_segments(image: Image, edit: Edit) -> list[Segment]:
    if not edit.clear_executable_stack:
        return list(image.segments)
    others = [segment for segment in image.segments if segment.p_type != elf.PT_GNU_STACK]
    return [*others, Segment(elf.PT_GNU_STACK, READ_WRITE, p_align=STACK_ALIGNMENT)]


def _place_new_segment(image: Image) -> tuple[int, int]:
    """Returns the file offset and the address for a new segment.

    It starts a file page of its own. On the last page of the data segment, glibc would read the
    program headers through that segment, where .bss overwrites them, and exceptions would abort.

    Where padding allows, it also lies as far from the ELF header in memory as in the file, since
    some code looks for its own program headers at its base address plus e_phoff.
    """
    page, first = image.page_size, image.loads[0]
    base = round_up(first.p_vaddr - first.p_offset, page)
    free_offset = round_up(image.reader.size, page)
    free_address = round_up(max(load.p_vaddr + load.p_memsz for load in image.loads), page)
    offset = max(free_offset, free_address - base)
    if offset - free_offset > MAX_PADDING:
        return free_offset, free_address
    return offset, base + offset


def _moved(segment: Segment, span: _Span) -> Segment:
    return segment._replace(
        p_offset=span.offset, p_vaddr=span.address, p_paddr=span.address, p_filesz=span.size, p_memsz=span.size
    )


def _move_section_headers(image: Image, dynamic: _Span, strings: _Span) -> None:
    """The dynamic linker ignores sections, but linkers and debuggers read them."""
    for index, section in enumerate(image.sections):
        if section.sh_type == elf.SHT_DYNAMIC:
            span = dynamic
        elif section.sh_type == elf.SHT_STRTAB and section.sh_addr == image.tags[elf.DT_STRTAB]:
            span = strings
        else:
            continue
        moved = section._replace(sh_addr=span.address, sh_offset=span.offset, sh_size=span.size)
        image.reader.write(image.header.e_shoff + index * size_of(Section), pack(moved))


def apply(reader: Reader, edit: Edit, _name: str) -> None:
    image = Image(reader)
    if reader.byte_order != "<":
        raise FormatError("is big-endian, and only little-endian files can be edited")
    strings = _NewStrings(image)
    renamed = {old: strings.add(new) for old, new in edit.rename.items()}
    entries = _new_dynamic_entries(image, edit, strings, renamed)
    old_segments = _old_segments(image, edit)

    offset, address = _place_new_segment(image)
    headers_span = _Span(offset, address, size_of(Segment) * (len(old_segments) + 1))
    dynamic_span = headers_span.followed_by(size_of(DynamicEntry) * len(entries))
    strings_span = dynamic_span.followed_by(len(strings.data))
    whole_span = _Span(offset, address, headers_span.size + dynamic_span.size + strings_span.size)

    spans = {elf.PT_PHDR: headers_span, elf.PT_DYNAMIC: dynamic_span}
    segments = [_moved(old, spans[old.p_type]) if old.p_type in spans else old for old in old_segments]
    new_load = _moved(Segment(elf.PT_LOAD, READ_WRITE, p_align=image.page_size), whole_span)
    segments.insert(segments.index(image.loads[-1]) + 1, new_load)  # loads must be in order of address
    new_values = {elf.DT_STRTAB: strings_span.address, elf.DT_STRSZ: strings_span.size}
    entries = [DynamicEntry(tag, new_values.get(tag, value)) for tag, value in entries]

    _rename_in_version_needs(image, renamed)
    reader.write(headers_span.offset, b"".join(map(pack, segments)))
    reader.write(dynamic_span.offset, b"".join(map(pack, entries)))
    reader.write(strings_span.offset, strings.data)
    reader.write(0, pack(image.header._replace(e_phoff=offset, e_phnum=len(segments))))
    # The old strings run to tens of megabytes; as zeros they add nothing to a download.
    reader.write(image.table_offset(elf.DT_STRTAB), bytes(len(image.strings.data)))
    _move_section_headers(image, dynamic_span, strings_span)
