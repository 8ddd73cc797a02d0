"""Reads ELF through its program headers, as the loader does."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from packager.binary.library import Defect, Import, Library, Need
from packager.binary.reader import MAX_NEEDS, FormatError, Reader, Strings

MAGIC = (b"\x7fELF",)
MACHINES = {3: "x86", 21: "ppc64", 22: "s390x", 40: "arm", 62: "x86_64", 183: "aarch64", 243: "riscv64"}
SEGMENT, SECTION = "<IIQQQQQQ", "<IIQQQQIIQQ"
PT_LOAD, PT_DYNAMIC, PT_PHDR, PT_TLS, PT_GNU_STACK = 1, 2, 6, 7, 0x6474E551
DT_NEEDED, DT_HASH, DT_STRTAB, DT_SYMTAB, DT_STRSZ = 1, 4, 5, 6, 10
DT_SONAME, DT_RPATH, DT_RUNPATH, DT_FLAGS = 14, 15, 29, 30
DT_GNU_HASH, DT_VERSYM, DT_FLAGS_1 = 0x6FFFFEF5, 0x6FFFFFF0, 0x6FFFFFFB
DT_VERDEF, DT_VERNEED = 0x6FFFFFFC, 0x6FFFFFFE
ET_DYN, SHT_STRTAB, SHT_DYNAMIC, SHT_DYNSYM, STB_LOCAL, STB_WEAK = 3, 3, 6, 11, 0, 2
PF_X, DF_STATIC_TLS, DF_1_PIE, VER_FLG_WEAK, HIDDEN = 1, 0x10, 0x08000000, 2, 0x8000


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    physical: int
    file_size: int
    memory_size: int
    align: int


class Section(NamedTuple):
    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    align: int
    entry_size: int


class Image:
    """The tables of a 64-bit little-endian shared object."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        kind, segments_at, self.sections_at, segment_count, section_count = reader.unpack("<H14xQQ8xH2xH", 16)
        if kind != ET_DYN:
            raise FormatError("is not a shared library")
        self.segments = [Segment(*row) for row in reader.table(SEGMENT, segments_at, segment_count)]
        self.loads = [s for s in self.segments if s.type == PT_LOAD]
        for load in self.loads:
            reader.require(load.offset, load.file_size)
        self.sections = [Section(*row) for row in reader.table(SECTION, self.sections_at, section_count)]
        self.dynamic = list(self._dynamic())
        self.tags = dict(self.dynamic)
        if not {DT_STRTAB, DT_STRSZ, DT_SYMTAB} <= self.tags.keys():
            raise FormatError("has no dynamic symbol table")
        self.strings = Strings(reader.read(self.table_at(DT_STRTAB), self.tags[DT_STRSZ]))

    def segment(self, kind: int) -> Segment | None:
        return next((s for s in self.segments if s.type == kind), None)

    def offset(self, address: int) -> int:
        for load in self.loads:
            if load.address <= address < load.address + load.file_size:
                return address - load.address + load.offset
        raise FormatError("has a table outside its segments")

    def table_at(self, tag: int) -> int:
        return self.offset(self.tags[tag])

    def _dynamic(self) -> Iterator[tuple[int, int]]:
        segment = self.segment(PT_DYNAMIC)
        if segment is None:
            raise FormatError("has no dynamic section")
        count = min(segment.file_size // 16, MAX_NEEDS)
        for tag, value in self.reader.table("<QQ", self.offset(segment.address), count):
            if tag == 0:
                return
            yield tag, value
        raise FormatError("has a dynamic section with no end")

    def chain(self, offset: int, next_at: int) -> Iterator[int]:
        """Offsets of the records of a linked list in a version table."""
        while True:
            self.strings.budget.spend(64)
            yield offset
            (step,) = self.reader.unpack("<I", offset + next_at)
            if not step:
                return
            offset += step

    def version_files(self) -> Iterator[int]:
        return self.chain(self.table_at(DT_VERNEED), 12) if DT_VERNEED in self.tags else iter(())


def _needed_versions(image: Image) -> Iterator[tuple[int, str, str, bool]]:
    for at in image.version_files():
        file, first = image.reader.unpack("<4xII", at)
        for entry in image.chain(at + first, 12):
            flags, index, name = image.reader.unpack("<4xHHI", entry)
            yield index & ~HIDDEN, image.strings[file], image.strings[name], bool(flags & VER_FLG_WEAK)


def _defined_versions(image: Image) -> dict[int, str]:
    found = {}
    if DT_VERDEF in image.tags:
        for at in image.chain(image.table_at(DT_VERDEF), 16):
            index, first = image.reader.unpack("<4xH6xI", at)
            found[index] = image.strings[image.reader.unpack("<I", at + first)[0]]
    return found


def _symbol_count(image: Image) -> int:
    reader = image.reader
    for section in image.sections:
        if section.type == SHT_DYNSYM and section.address == image.tags[DT_SYMTAB]:
            return section.size // 24
    if DT_HASH in image.tags:
        return int(reader.unpack("<4xI", image.table_at(DT_HASH))[0])
    if DT_GNU_HASH not in image.tags:
        raise FormatError("has no symbol hash table")
    at = image.table_at(DT_GNU_HASH)
    buckets, first, bloom = reader.unpack("<III", at)
    at += 16 + 8 * bloom
    last: int = max((value for (value,) in reader.table("<I", at, buckets)), default=0)
    if last < first:
        return int(first)
    while not reader.unpack("<I", at + 4 * (buckets + last - first))[0] & 1:
        image.strings.budget.spend(64)
        last += 1
    return last + 1


def _symbols(
    image: Image, needed: dict[int, tuple[str, str]], defined: dict[int, str]
) -> tuple[tuple[Import, ...], frozenset[str]]:
    count = _symbol_count(image)
    rows = image.reader.table("<IBxH16x", image.table_at(DT_SYMTAB), count)
    indexes = image.reader.read(image.table_at(DT_VERSYM), 2 * count) if DT_VERSYM in image.tags else None
    imports, exports = [], []
    for (at, info, section), index in zip(rows, memoryview(indexes or bytes(2 * count)).cast("H"), strict=True):
        if info >> 4 == STB_LOCAL:
            continue
        name, number = image.strings[at], index & ~HIDDEN
        if not section:
            if info >> 4 != STB_WEAK:
                imports.append(Import(name, *needed.get(number, ("", ""))))
        elif number < 2 or number not in defined:
            exports.append(name)
        else:
            image.strings.budget.spend(len(defined[number]))
            exports.append(f"{name}@{defined[number]}")
            # An unversioned request takes the default version or the oldest one.
            if number == 2 or not index & HIDDEN:
                exports.append(f"{name}@")
    return tuple(imports), frozenset(exports)


def _defects(image: Image) -> Iterator[Defect]:
    if image.tags.get(DT_FLAGS_1, 0) & DF_1_PIE:
        yield Defect("malformed-binary", "is a program, not a library")
    if any((s.address - s.offset) % max(s.align, 4096) for s in image.loads):
        yield Defect("malformed-binary", "has a segment whose address and file offset are misaligned")
    stack = image.segment(PT_GNU_STACK)
    if stack is None or stack.flags & PF_X:
        yield Defect("executable-stack", "asks for an executable stack, which glibc 2.41 and later refuse")


def read(reader: Reader, blank: Library) -> Library:
    word_size, byte_order, abi, machine = reader.unpack("<4xBBxB10xH", 0)
    arch = MACHINES.get(machine, f"machine {machine}")
    if abi not in (0, 3):
        return replace(blank, os=f"ELF OS ABI {abi}", arch=arch)
    if (word_size, byte_order) != (2, 1):
        return replace(blank, os="linux", arch=f"{arch} (32-bit or big-endian)")
    image = Image(reader)
    text = {tag: image.strings[at] for tag, at in image.dynamic if tag in (DT_SONAME, DT_RPATH, DT_RUNPATH)}
    paths = {tag: tuple(value.split(":")) if value else () for tag, value in text.items()}
    needed, required = {}, dict[str, list[str]]()
    for index, file, version, weak in _needed_versions(image):
        needed[index] = (file, version)
        if not weak:
            required.setdefault(file, []).append(version)
    defined = _defined_versions(image)
    imports, exports = _symbols(image, needed, defined)
    names = dict.fromkeys(image.strings[at] for tag, at in image.dynamic if tag == DT_NEEDED)
    tls = image.segment(PT_TLS)
    return replace(
        blank,
        os="linux",
        arch=arch,
        own_name=text.get(DT_SONAME, ""),
        needs=tuple(Need(name, "link", tuple(required.get(name, ()))) for name in names),
        imports=imports,
        exports=exports,
        defects=tuple(_defects(image)),
        rpath=paths.get(DT_RPATH, ()),
        runpath=paths.get(DT_RUNPATH),
        versions=frozenset(defined.values()) if DT_VERSYM in image.tags else None,
        static_tls=tls.memory_size if tls and image.tags.get(DT_FLAGS, 0) & DF_STATIC_TLS else 0,
    )
