"""Writes an ELF library that has no code and no symbols. An edit then gives it a name and dependencies."""

from pathlib import Path
from typing import NamedTuple

from packager.binary import elf_format as elf
from packager.binary.elf_format import DynamicEntry, FileHeader, HashHeader, Section, Segment, Symbol, Word
from packager.binary.library import Library
from packager.binary.records import pack, size_of

SEGMENT_COUNT = 3


def write_blank_library(like: Library, path: Path) -> None:
    """It is for the same CPU and ABI as `like`."""
    with like.path.open("rb") as file:
        model = elf.file_header(file.read(size_of(FileHeader)))
    symbols = size_of(FileHeader) + SEGMENT_COUNT * size_of(Segment)
    hashes = symbols + size_of(Symbol)
    strings = hashes + size_of(HashHeader) + 2 * size_of(Word)  # one bucket and one chain, both empty
    string_table = bytes(8)
    dynamic = strings + len(string_table)
    entries = {
        elf.DT_HASH: hashes,
        elf.DT_STRTAB: strings,
        elf.DT_STRSZ: len(string_table),
        elf.DT_SYMTAB: symbols,
        elf.DT_SYMENT: size_of(Symbol),
        elf.DT_NULL: 0,
    }
    dynamic_size, flags = len(entries) * size_of(DynamicEntry), elf.PF_R | elf.PF_W
    size, page = (
        dynamic + dynamic_size,
        elf.LARGEST_PAGE if like.largest_page > elf.SMALLEST_PAGE else like.largest_page,
    )
    header = model._replace(
        e_type=elf.ET_DYN, e_entry=0, e_phoff=size_of(FileHeader), e_phnum=SEGMENT_COUNT, e_shoff=0, e_shnum=0
    )
    records: list[NamedTuple] = [
        header._replace(e_shentsize=size_of(Section), e_shstrndx=0),
        Segment(elf.PT_LOAD, flags, 0, 0, 0, size, size, page),
        Segment(elf.PT_DYNAMIC, flags, dynamic, dynamic, dynamic, dynamic_size, dynamic_size, 8),
        Segment(elf.PT_GNU_STACK, flags),
        Symbol(0, 0, 0, 0, 0, 0),
        HashHeader(nbucket=1, nchain=1),
        Word(0),
        Word(0),
    ]
    table = b"".join(pack(DynamicEntry(*entry)) for entry in entries.items())
    path.write_bytes(b"".join(map(pack, records)) + string_table + table)
