"""Edits ELF by appending one segment with new program headers, dynamic section and strings.

Nothing that code refers to moves, so the cost does not grow with the code. patchelf does not run
on every host, and LIEF takes minutes on Paddle's files.
"""

from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from packager.binary import elf_format as elf
from packager.binary.elf import DEPENDENCY_TAGS, Image, dynamic_symbols
from packager.binary.elf_format import DynamicEntry, Section, Segment
from packager.binary.elf_strip import strip
from packager.binary.elf_versions import private_tables
from packager.binary.library import Edit
from packager.binary.reader import FormatError, Reader, round_up
from packager.binary.records import pack, size_of

READ_WRITE = elf.PF_R | elf.PF_W
MAX_PADDING = 64 << 20
STACK_ALIGNMENT = 16
VERSYM_SIZE = 2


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

    def blank_folders(self, offset: int) -> None:
        """Overwrites a path that is no longer used. Its last part stays, since another string may be that very part."""
        end = self.data.rfind(b"/", offset, self.data.index(0, offset))
        self.data[offset : max(end, offset)] = b"_" * (end - offset)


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


def _move_section_headers(image: Image, spans: dict[int, _Span], counts: dict[int, int]) -> None:
    """The dynamic linker ignores sections, but linkers and debuggers read them. Both tables are by section type."""
    for index, section in enumerate(image.sections):
        is_another_string_table = section.sh_type == elf.SHT_STRTAB and section.sh_addr != image.tags[elf.DT_STRTAB]
        if section.sh_type in spans and not is_another_string_table:
            span, count = spans[section.sh_type], counts.get(section.sh_type, section.sh_info)
            moved = section._replace(sh_addr=span.address, sh_offset=span.offset, sh_size=span.size, sh_info=count)
            image.reader.write(image.header.e_shoff + index * size_of(Section), pack(moved))


def _add_section_headers(image: Image, spans: dict[int, _Span], counts: dict[int, int], end: int) -> None:
    """A linker refuses a file whose symbols have versions that no section defines. `end` is that of the file."""
    types = [section.sh_type for section in image.sections]
    if elf.SHT_DYNSYM not in types or spans.keys() <= set(types):
        return
    reader, symbols = image.reader, types.index(elf.SHT_DYNSYM)
    added = []
    for kind, span in spans.items():
        if kind not in types:
            is_versym = kind == elf.SHT_GNU_VERSYM
            section = Section(
                sh_name=0,
                sh_type=kind,
                sh_flags=elf.SHF_ALLOC,
                sh_addr=span.address,
                sh_offset=span.offset,
                sh_size=span.size,
                sh_link=symbols if is_versym else image.sections[symbols].sh_link,
                sh_info=counts[kind],
                sh_addralign=VERSYM_SIZE,
                sh_entsize=VERSYM_SIZE if is_versym else 0,
            )
            added.append(pack(section))
    offset = round_up(end, size_of(Section))
    reader.write(offset, reader.read(image.header.e_shoff, len(types) * size_of(Section)) + b"".join(added))
    file_header = reader.record(elf.FileHeader, 0)
    reader.write(0, pack(file_header._replace(e_shoff=offset, e_shnum=len(types) + len(added))))


class _Table(NamedTuple):
    """A table that is written anew, with the dynamic entries that give its address and its number of entries."""

    section_type: int
    data: bytes
    address_tag: int
    count_tag: int = 0
    entry_count: int = 0


def _write_symbol(image: Image, index: int, symbol: elf.Symbol) -> None:
    image.reader.write(image.table_offset(elf.DT_SYMTAB) + index * size_of(elf.Symbol), pack(symbol))


def _redirect_imports(image: Image, edit: Edit, strings: _NewStrings) -> Iterator[int]:
    """Gives imports other names, and yields their positions. No hash table is searched for an import."""
    new_names = {old.name: strings.add(new.name) for old, new in edit.redirect.items()}
    for index, (symbol, _) in enumerate(list(dynamic_symbols(image)) if new_names else []):
        if symbol.st_shndx == elf.SHN_UNDEF and (name := new_names.get(image.strings[symbol.st_name])):
            _write_symbol(image, index, symbol._replace(st_name=name))
            yield index


def _protect(image: Image, names: Set[str]) -> None:
    for index, (symbol, _) in enumerate(list(dynamic_symbols(image)) if names else []):
        if symbol.st_shndx != elf.SHN_UNDEF and image.strings[symbol.st_name] in names:
            _write_symbol(image, index, symbol._replace(st_other=symbol.st_other | elf.STV_PROTECTED))


def _with_unversioned(symbols: Sequence[int], image: Image, tables: list[_Table]) -> list[_Table]:
    """Takes the version from some symbols: in the new table of versions, or else in the file's own."""
    no_version = elf.NO_VERSION_INDEX.to_bytes(VERSYM_SIZE, "little")
    new = next((table for table in tables if table.address_tag == elf.DT_VERSYM), None)
    if new is None:
        for index in symbols if elf.DT_VERSYM in image.tags else ():
            image.reader.write(image.table_offset(elf.DT_VERSYM) + index * VERSYM_SIZE, no_version)
        return tables
    versions = bytearray(new.data)
    for index in symbols:
        versions[index * VERSYM_SIZE : (index + 1) * VERSYM_SIZE] = no_version
    return [table._replace(data=bytes(versions)) if table is new else table for table in tables]


def _version_tables(image: Image, edit: Edit, name: str, strings: _NewStrings) -> list[_Table]:
    if edit.private_symbols is None:
        return []
    name = name if ".so" in name else "program"  # so that a program's copies under other names stay equal
    new = private_tables(image, edit.private_symbols, dict(edit.rename), name, strings.add)
    tables = [
        _Table(elf.SHT_GNU_VERDEF, new.verdef, elf.DT_VERDEF, elf.DT_VERDEFNUM, new.definitions),
        _Table(elf.SHT_GNU_VERNEED, new.verneed, elf.DT_VERNEED, elf.DT_VERNEEDNUM, new.needed_files),
        _Table(elf.SHT_GNU_VERSYM, new.versym, elf.DT_VERSYM),
    ]
    return [table for table in tables if table.data]


def _with_entries_for(tables: list[_Table], entries: list[DynamicEntry]) -> list[DynamicEntry]:
    """Adds the entries that the tables need, and that the file did not have."""
    tags = [tag for table in tables for tag in (table.address_tag, table.count_tag) if tag]
    present = {entry.d_tag for entry in entries}
    return [*entries[:-1], *(DynamicEntry(tag, 0) for tag in tags if tag not in present), entries[-1]]


def _append_segment(image: Image, edit: Edit, entries: list[DynamicEntry], tables: list[_Table]) -> None:
    reader, old_segments = image.reader, _old_segments(image, edit)
    offset, address = _place_new_segment(image)
    headers_span = _Span(offset, address, size_of(Segment) * (len(old_segments) + 1))
    last = dynamic_span = headers_span.followed_by(size_of(DynamicEntry) * len(entries))
    section_spans, new_values = {elf.SHT_DYNAMIC: dynamic_span}, dict[int, int]()
    for table in tables:
        last = section_spans[table.section_type] = last.followed_by(len(table.data))
        new_values |= {table.address_tag: last.address, table.count_tag: table.entry_count}
        reader.write(last.offset, table.data)
    whole_span = _Span(offset, address, last.offset + last.size - offset)

    spans = {elf.PT_PHDR: headers_span, elf.PT_DYNAMIC: dynamic_span}
    segments = [_moved(old, spans[old.p_type]) if old.p_type in spans else old for old in old_segments]
    new_load = _moved(Segment(elf.PT_LOAD, READ_WRITE, p_align=image.page_size), whole_span)
    segments.insert(segments.index(image.loads[-1]) + 1, new_load)  # loads must be in order of address
    entries = [DynamicEntry(tag, new_values.get(tag, value)) for tag, value in entries]

    reader.write(headers_span.offset, b"".join(map(pack, segments)))
    reader.write(dynamic_span.offset, b"".join(map(pack, entries)))
    reader.write(0, pack(image.header._replace(e_phoff=offset, e_phnum=len(segments))))
    counts = {table.section_type: table.entry_count for table in tables if table.section_type != elf.SHT_STRTAB}
    _move_section_headers(image, section_spans, counts)
    _add_section_headers(image, section_spans, counts, end=whole_span.offset + whole_span.size)


def apply(reader: Reader, edit: Edit, name: str) -> None:
    if Image(reader).reader.byte_order != "<":
        raise FormatError("is big-endian, and only little-endian files can be edited")
    if edit.strip:
        strip(reader)
    image = Image(Reader(reader.file))
    strings = _NewStrings(image)
    renamed = {old: strings.add(new) for old, new in edit.rename.items()}
    entries = _new_dynamic_entries(image, edit, strings, renamed)
    tables = _version_tables(image, edit, name, strings)
    _protect(image, edit.protect)
    redirected = list(_redirect_imports(image, edit, strings))
    tables = _with_unversioned(redirected, image, tables)
    for tag, value in image.dynamic if edit.forgets_old_paths else ():
        if tag in (elf.DT_RPATH, elf.DT_RUNPATH):
            strings.blank_folders(value)
    tables.append(_Table(elf.SHT_STRTAB, bytes(strings.data), elf.DT_STRTAB, elf.DT_STRSZ, len(strings.data)))
    _rename_in_version_needs(image, renamed)
    # The old strings run to tens of megabytes; as zeros they add nothing to a download.
    reader.write(image.table_offset(elf.DT_STRTAB), bytes(len(image.strings.data)))
    _append_segment(image, edit, _with_entries_for(tables, entries), tables)
