"""Which of an ELF library's imports a dynamic linker may leave unbound when it is asked for RTLD_LAZY."""

from packager.binary import elf_format as elf
from packager.binary.elf import Image, dynamic_symbols
from packager.binary.library import Library
from packager.binary.reader import FormatError, Reader
from packager.systems.cpus import CPUS
from packager.systems.kinds import Libc

WORDS_PER_RELOCATION = 6  # of 32 bits. r_info is the third and fourth: the type and the symbol's index
TABLES = {elf.DT_RELA: elf.DT_RELASZ, elf.DT_JMPREL: elf.DT_PLTRELSZ}


def _binds_now(image: Image) -> bool:
    tags = image.tags
    by_flags = tags.get(elf.DT_FLAGS, 0) & elf.DF_BIND_NOW or tags.get(elf.DT_FLAGS_1, 0) & elf.DF_1_NOW
    return elf.DT_BIND_NOW in tags or bool(by_flags)


def _types_and_symbols(image: Image) -> set[tuple[int, int]]:
    pairs: set[tuple[int, int]] = set()
    for table, size in TABLES.items():
        if count := image.tags.get(size, 0) // (4 * WORDS_PER_RELOCATION):
            words = image.reader.numbers("I", image.table_offset(table), WORDS_PER_RELOCATION * count)
            third, fourth = words[2::WORDS_PER_RELOCATION], words[3::WORDS_PER_RELOCATION]
            pairs.update(zip(*((third, fourth) if image.reader.byte_order == "<" else (fourth, third)), strict=True))
    return pairs


def lazy_imports(library: Library, libc: Libc) -> frozenset[str]:
    """glibc puts off what is only called, through the PLT. musl also puts off what is reached through the GOT."""
    with (library.read_from or library.path).open("rb") as file:
        try:
            image = Image(Reader(file))
            if _binds_now(image):
                return frozenset()
            facts = CPUS[library.arch].elf
            lazy_types = {facts.jump_slot, facts.glob_dat} if libc == Libc.MUSL else {facts.jump_slot}
            at_once = {index for kind, index in _types_and_symbols(image) if kind not in lazy_types}
            return frozenset(
                image.strings[symbol.st_name]
                for index, (symbol, _) in enumerate(dynamic_symbols(image))
                if symbol.st_shndx == elf.SHN_UNDEF and index not in at_once
            )
        except (FormatError, KeyError):  # no dynamic linker gets through damaged relocations
            return frozenset()
