"""Reads ELF through its program headers, as the dynamic linker does."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, TypeVar

from packager.binary import elf_format as elf
from packager.binary.elf_format import DynamicEntry, FileHeader, Section, Segment, Symbol, Verdef, Vernaux, Verneed
from packager.binary.library import Defect, Dependency, DependencyKind, Import, Library
from packager.binary.reader import ENTRY_COST, MAX_DEPENDENCIES, FormatError, Reader, Strings, round_down, round_up
from packager.binary.records import size_of
from packager.rules import Code
from packager.systems.kinds import BinaryFormat, Os

# The dynamic entries that name another library. A filter's "filtee" must load; an auxiliary one may be absent.
DEPENDENCY_TAGS: dict[int, DependencyKind] = {elf.DT_NEEDED: "link", elf.DT_FILTER: "link", elf.DT_AUXILIARY: "weak"}
BLOOM_WORD_SIZE = 8

ListEntry = TypeVar("ListEntry", Verneed, Vernaux, Verdef)


class Image:
    """The tables of a 64-bit shared object, or of a program that is dynamically linked."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.header = header = elf.file_header(reader.read(0, size_of(FileHeader)))
        reader.byte_order = header.byte_order
        if header.e_type not in (elf.ET_DYN, elf.ET_EXEC):
            raise FormatError("is not a shared library")
        self.segments = list(reader.records(Segment, header.e_phoff, header.e_phnum))
        self.loads = [segment for segment in self.segments if segment.p_type == elf.PT_LOAD]
        for load in self.loads:
            reader.require(load.p_offset, load.p_filesz)
        self.sections = list(reader.records(Section, header.e_shoff, header.e_shnum))
        self.dynamic = list(self._dynamic_entries())
        self.tags = {entry.d_tag: entry.d_val for entry in self.dynamic}
        if not {elf.DT_STRTAB, elf.DT_STRSZ, elf.DT_SYMTAB} <= self.tags.keys():
            raise FormatError("has no dynamic symbol table")
        self.strings = Strings(reader.read(self.table_offset(elf.DT_STRTAB), self.tags[elf.DT_STRSZ]))

    @property
    def page_size(self) -> int:
        """Returns the largest page that the file is aligned for, among those that kernels have."""
        alignment = max(load.p_align for load in self.loads)
        return min(round_up(max(alignment, 1), elf.SMALLEST_PAGE), elf.LARGEST_PAGE)

    def segment(self, p_type: int) -> Segment | None:
        return next((segment for segment in self.segments if segment.p_type == p_type), None)

    def file_offset(self, address: int) -> int:
        for load in self.loads:
            if load.p_vaddr <= address < load.p_vaddr + load.p_filesz:
                return address - load.p_vaddr + load.p_offset
        raise FormatError("has a table outside its segments")

    def table_offset(self, tag: int) -> int:
        return self.file_offset(self.tags[tag])

    def _dynamic_entries(self) -> Iterator[DynamicEntry]:
        segment = self.segment(elf.PT_DYNAMIC)
        if segment is None:
            raise FormatError("has no dynamic section")
        count = min(segment.p_filesz // size_of(DynamicEntry), MAX_DEPENDENCIES)
        for entry in self.reader.records(DynamicEntry, self.file_offset(segment.p_vaddr), count):
            if entry.d_tag == elf.DT_NULL:
                return
            yield entry
        raise FormatError("has a dynamic section with no end")

    def linked_list(self, entry_type: type[ListEntry], offset: int) -> Iterator[tuple[int, ListEntry]]:
        """Yields each entry of a version table, with its offset. An entry's last field is the distance to the next."""
        while True:
            self.strings.budget.spend(ENTRY_COST)
            entry = self.reader.record(entry_type, offset)
            yield offset, entry
            distance = entry[-1]
            if distance == 0:
                return
            offset += distance

    def version_needs(self) -> Iterator[tuple[int, Verneed]]:
        if elf.DT_VERNEED in self.tags:
            yield from self.linked_list(Verneed, self.table_offset(elf.DT_VERNEED))


class NeededVersion(NamedTuple):
    file: str = ""
    version: str = ""
    weak: bool = False


def needed_versions(image: Image) -> dict[int, NeededVersion]:
    """Returns the symbol versions that the file needs, by the index under which symbols refer to them."""
    needed = {}
    for offset, dependency in image.version_needs():
        for _, version in image.linked_list(Vernaux, offset + dependency.vn_aux):
            needed[version.vna_other & ~elf.VERSYM_HIDDEN] = NeededVersion(
                file=image.strings[dependency.vn_file],
                version=image.strings[version.vna_name],
                weak=bool(version.vna_flags & elf.VER_FLG_WEAK),
            )
    return needed


def defined_versions(image: Image) -> dict[int, str]:
    defined = {}
    if elf.DT_VERDEF in image.tags:
        for offset, definition in image.linked_list(Verdef, image.table_offset(elf.DT_VERDEF)):
            name = image.reader.record(elf.Verdaux, offset + definition.vd_aux)
            defined[definition.vd_ndx] = image.strings[name.vda_name]
    return defined


def _symbol_count_from_gnu_hash(image: Image) -> int:
    """The table does not give the count. The last symbol ends the chain that starts at the highest bucket."""
    reader, table_offset = image.reader, image.table_offset(elf.DT_GNU_HASH)
    header = reader.record(elf.GnuHashHeader, table_offset)
    buckets_offset = table_offset + size_of(elf.GnuHashHeader) + BLOOM_WORD_SIZE * header.bloom_size
    chains_offset = buckets_offset + size_of(elf.Word) * header.nbuckets
    last = max((bucket.value for bucket in reader.records(elf.Word, buckets_offset, header.nbuckets)), default=0)
    if last < header.symoffset:
        return header.symoffset
    while True:
        image.strings.budget.spend(ENTRY_COST)
        chain_entry = reader.record(elf.Word, chains_offset + size_of(elf.Word) * (last - header.symoffset))
        ends_chain = chain_entry.value & 1
        if ends_chain:
            return last + 1
        last += 1


def _symbol_count(image: Image) -> int:
    for section in image.sections:
        if section.sh_type == elf.SHT_DYNSYM and section.sh_addr == image.tags[elf.DT_SYMTAB]:
            return section.sh_size // size_of(Symbol)
    if elf.DT_HASH in image.tags:
        offset = image.table_offset(elf.DT_HASH)
        header = image.reader.record(elf.HashHeader, offset)
        has_wide_words = header.nbucket == 0  # as on s390x, where the first word holds the upper half of nbucket
        return image.reader.numbers("I", offset, 4)[3] if has_wide_words else header.nchain
    if elf.DT_GNU_HASH in image.tags:
        return _symbol_count_from_gnu_hash(image)
    raise FormatError("has no symbol hash table")


def dynamic_symbols(image: Image) -> Iterator[tuple[Symbol, int]]:
    """Yields each dynamic symbol, with its entry in the version table."""
    count = _symbol_count(image)
    symbols = image.reader.records(Symbol, image.table_offset(elf.DT_SYMTAB), count)
    if elf.DT_VERSYM not in image.tags:
        return ((symbol, 0) for symbol in symbols)
    return zip(symbols, image.reader.numbers("H", image.table_offset(elf.DT_VERSYM), count), strict=True)


def _imports_and_exports(
    image: Image, needed: dict[int, NeededVersion], defined: dict[int, str]
) -> tuple[tuple[Import, ...], frozenset[str]]:
    imports, exports = [], []
    for symbol, versym in dynamic_symbols(image):
        if symbol.binding == elf.STB_LOCAL:
            continue
        name = image.strings[symbol.st_name]
        index = versym & ~elf.VERSYM_HIDDEN
        if symbol.st_shndx == elf.SHN_UNDEF:
            if symbol.binding != elf.STB_WEAK:
                wanted = needed.get(index, NeededVersion())
                imports.append(Import(name, wanted.file, wanted.version))
        elif index < elf.OLDEST_VERSION_INDEX or index not in defined:
            exports.append(name)
        else:
            image.strings.budget.spend(len(defined[index]))
            exports.append(f"{name}@{defined[index]}")
            # An unversioned request takes the default version or the oldest one.
            if index == elf.OLDEST_VERSION_INDEX or not versym & elf.VERSYM_HIDDEN:
                exports.append(f"{name}@")
    return tuple(imports), frozenset(exports)


def _dependencies(image: Image, needed: dict[int, NeededVersion]) -> tuple[Dependency, ...]:
    required: dict[str, list[str]] = {}
    for file, version, weak in needed.values():
        if not weak:
            required.setdefault(file, []).append(version)
    dependencies: dict[str, Dependency] = {}
    for tag, value in image.dynamic:
        if tag in DEPENDENCY_TAGS:
            name = image.strings[value]
            if name not in dependencies or dependencies[name].kind == "weak":
                dependencies[name] = Dependency(name, DEPENDENCY_TAGS[tag], tuple(required.get(name, ())))
    return tuple(dependencies.values())


def _bss_overwrites_program_headers(image: Image) -> bool:
    """With no PT_PHDR, glibc reads the headers through the first segment whose pages hold them in the file.

    If they lie past that segment's stored bytes, its zeroed variables (.bss) can take their place in memory.
    """
    if image.segment(elf.PT_PHDR):
        return False
    start = image.header.e_phoff
    end = start + size_of(Segment) * len(image.segments)
    cpu = elf.CPUS_BY_MACHINE.get(image.header.e_machine)
    page = image.page_size if cpu and cpu.has_large_pages else elf.SMALLEST_PAGE
    for load in image.loads:
        stored_end = load.p_offset + load.p_filesz
        if round_down(load.p_offset, page) <= start and end <= round_up(stored_end, page):
            return load.p_memsz > load.p_filesz and stored_end < end and start < load.p_offset + load.p_memsz
    return False


def _defects(image: Image) -> Iterator[Defect]:
    flags = image.tags.get(elf.DT_FLAGS_1, 0)
    if flags & elf.DF_1_PIE:
        yield Defect(Code.MALFORMED_BINARY, "is a program, not a library")
    if flags & elf.DF_1_NOOPEN:
        reason = "was linked with -z nodlopen, so dlopen refuses it, and System.load with it"
        yield Defect(Code.NO_DLOPEN, reason, "Link it without -z nodlopen.")
    if any((load.p_vaddr - load.p_offset) % max(load.p_align, elf.SMALLEST_PAGE) for load in image.loads):
        yield Defect(Code.MALFORMED_BINARY, "has a segment whose address and file offset are misaligned")
    if _bss_overwrites_program_headers(image):
        yield Defect(
            Code.OVERWRITTEN_HEADERS,
            "has its program headers where .bss overwrites them, so it loads, and then a C++ exception aborts the JVM",
            "An earlier packager edited it so. Bundle it again; if it is published, release it with --revision.",
        )
    stack = image.segment(elf.PT_GNU_STACK)
    if stack is None or stack.p_flags & elf.PF_X:
        yield Defect(
            Code.EXECUTABLE_STACK,
            "asks for an executable stack, which glibc 2.41 and later refuse",
            'Link it with -z noexecstack, or put `components.stack = { files = ["*"], clear_executable_stack = true }` '
            "at the top of the recipe.",
        )


def _search_paths(image: Image, tag: int) -> tuple[str, ...] | None:
    if tag not in image.tags:
        return None
    text = image.strings[image.tags[tag]]
    return tuple(text.split(":")) if text else ()


def _static_tls(image: Image) -> int:
    tls = image.segment(elf.PT_TLS)
    if tls and image.tags.get(elf.DT_FLAGS, 0) & elf.DF_STATIC_TLS:
        return tls.p_memsz
    return 0


def _is_program(image: Image) -> bool:
    """A library may name an interpreter too, as glibc does, but it then has a SONAME."""
    names_interpreter = image.segment(elf.PT_INTERP) is not None and elf.DT_SONAME not in image.tags
    return names_interpreter or bool(image.tags.get(elf.DT_FLAGS_1, 0) & elf.DF_1_PIE)


def _interpreter(reader: Reader, image: Image) -> str:
    segment = image.segment(elf.PT_INTERP)
    return reader.read(segment.p_offset, segment.p_filesz).rstrip(b"\0").decode(errors="replace") if segment else ""


def _is_static_program(reader: Reader, header: FileHeader) -> bool:
    """Such a program names no dynamic linker."""
    types = {segment.p_type for segment in reader.records(Segment, header.e_phoff, header.e_phnum)}
    if elf.PT_INTERP in types:
        return False
    return header.e_type == elf.ET_EXEC or _is_program(Image(reader))


def read(reader: Reader, blank: Library) -> Library:
    header, blank = elf.file_header(reader.read(0, size_of(FileHeader))), replace(blank, format=BinaryFormat.ELF)
    arch = elf.MACHINES.get(header.e_machine, f"machine {header.e_machine}")
    if header.ei_osabi not in (elf.ELFOSABI_SYSV, elf.ELFOSABI_GNU):
        return replace(blank, other_os=f"ELF OS ABI {header.ei_osabi}", arch=arch)
    if not header.is_readable:
        return replace(blank, os=Os.LINUX, arch=f"{arch} (32-bit, or another byte order)")
    if blank.is_run and _is_static_program(reader, header):
        return replace(blank, os=Os.LINUX, arch=arch, is_program=True, largest_page=elf.LARGEST_PAGE)
    if header.e_type == elf.ET_EXEC and not blank.is_run:
        raise FormatError("is not a shared library")
    image = Image(reader)
    needed, defined = needed_versions(image), defined_versions(image)
    imports, exports = _imports_and_exports(image, needed, defined)
    return replace(
        blank,
        os=Os.LINUX,
        arch=arch,
        soname=image.strings[image.tags[elf.DT_SONAME]] if elf.DT_SONAME in image.tags else "",
        dependencies=_dependencies(image, needed),
        imports=imports,
        exports=exports,
        defects=() if blank.is_run else tuple(_defects(image)),
        rpath=_search_paths(image, elf.DT_RPATH) or (),
        runpath=_search_paths(image, elf.DT_RUNPATH),
        versions=frozenset(defined.values()) if elf.DT_VERSYM in image.tags else None,
        interpreter=_interpreter(reader, image) if blank.is_run else "",
        static_tls=0 if blank.is_run else _static_tls(image),
        largest_page=min(load.p_align for load in image.loads),
        is_program=_is_program(image),
        searches_system_folders=not image.tags.get(elf.DT_FLAGS_1, 0) & elf.DF_1_NODEFLIB,
    )
