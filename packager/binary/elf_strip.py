"""Removes the debugging data and the static symbol table from an ELF file, in place."""

from collections.abc import Sequence
from typing import NamedTuple

from packager.binary import elf_format as elf
from packager.binary.elf import Image
from packager.binary.elf_format import Section, Segment
from packager.binary.reader import Reader, Strings, round_down
from packager.binary.records import pack, size_of

DEBUGGING_SECTIONS = (".debug", ".zdebug", ".stab", ".gdb_index", ".symtab", ".strtab", ".rela.debug")
TABLE_ALIGNMENT = 64  # enough for whatever is not loaded
COPY_SIZE = 1 << 20
NO_SECTION = Section(*[0] * len(Section._fields))


class _Gap(NamedTuple):
    """A part of the file that is no longer needed. Only `removed` bytes of it go, since segments must stay aligned."""

    start: int
    end: int
    removed: int


def section_names(image: Image) -> list[str]:
    if not 0 < image.header.e_shstrndx < len(image.sections):
        return [""] * len(image.sections)
    table = image.sections[image.header.e_shstrndx]
    names = Strings(image.reader.read(table.sh_offset, table.sh_size))
    return [names[section.sh_name] for section in image.sections]


def _unneeded_sections(image: Image) -> set[int]:
    return {
        index
        for index, (section, name) in enumerate(zip(image.sections, section_names(image), strict=True))
        if name.startswith(DEBUGGING_SECTIONS) and index != image.header.e_shstrndx
        if not section.sh_flags & elf.SHF_ALLOC and section.sh_type != elf.SHT_NOBITS
        if not any(load.p_offset <= section.sh_offset < load.p_offset + load.p_filesz for load in image.loads)
    }


def _gaps(image: Image, unneeded: set[int]) -> list[_Gap]:
    spans: list[tuple[int, int]] = []
    for section in sorted((image.sections[index] for index in unneeded), key=lambda each: each.sh_offset):
        image.reader.require(section.sh_offset, section.sh_size)
        follows_the_last = bool(spans) and section.sh_offset - spans[-1][1] < max(section.sh_addralign, 1)
        spans.append((spans.pop()[0] if follows_the_last else section.sh_offset, section.sh_offset + section.sh_size))

    def step(end: int) -> int:
        """patchelf appends segments after the debugging data."""
        later = [max(load.p_align, elf.SMALLEST_PAGE) for load in image.loads if load.p_offset >= end]
        return max(later, default=TABLE_ALIGNMENT)

    return [_Gap(start, end, round_down(end - start, step(end))) for start, end in spans]


def _new_offset(offset: int, gaps: Sequence[_Gap]) -> int:
    return offset - sum(gap.removed for gap in gaps if gap.end <= offset)


def _close(reader: Reader, gaps: Sequence[_Gap]) -> None:
    for gap, next_start in zip(gaps, [*(gap.start for gap in gaps[1:]), reader.size], strict=True):
        kept = gap.end - gap.start - gap.removed
        reader.write(_new_offset(gap.end, gaps) - kept, bytes(kept))
        for offset in range(gap.end, next_start, COPY_SIZE):
            reader.write(_new_offset(offset, gaps), reader.read(offset, min(COPY_SIZE, next_start - offset)))
    reader.file.truncate(_new_offset(reader.size, gaps))


def strip(reader: Reader) -> None:
    """The headers of the removed sections stay as empty ones, since symbols name their sections by position."""
    image = Image(reader)
    unneeded = _unneeded_sections(image)
    if not unneeded:
        return
    gaps = _gaps(image, unneeded)
    _close(reader, gaps)
    header = image.header._replace(
        e_phoff=_new_offset(image.header.e_phoff, gaps), e_shoff=_new_offset(image.header.e_shoff, gaps)
    )
    segments: list[Segment] = [each._replace(p_offset=_new_offset(each.p_offset, gaps)) for each in image.segments]
    reader.write(0, pack(header))
    reader.write(header.e_phoff, b"".join(map(pack, segments)))
    for index, section in enumerate(image.sections):
        moved = NO_SECTION if index in unneeded else section._replace(sh_offset=_new_offset(section.sh_offset, gaps))
        reader.write(header.e_shoff + index * size_of(Section), pack(moved))
