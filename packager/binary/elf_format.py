"""The records and constants of 64-bit ELF, under the names that its specification gives them."""

from typing import NamedTuple

from packager.binary.records import U8, U16, U32, U64, ByteOrder, Bytes4, unpack
from packager.systems.cpus import CPUS

MAGIC = (b"\x7fELF",)
CPUS_BY_MACHINE = {cpu.elf.machine: cpu for cpu in CPUS.values()}
MACHINES = {3: "x86", 21: "ppc64", 40: "arm"} | {machine: cpu.name for machine, cpu in CPUS_BY_MACHINE.items()}
SMALLEST_PAGE = 4096
LARGEST_PAGE = 65536  # Arm kernels have pages of 4, 16 or 64 KB

ELFCLASS64 = 2
ELFDATA2LSB = 1
ELFOSABI_SYSV = 0
ELFOSABI_GNU = 3
ET_EXEC = 2
ET_DYN = 3

PT_LOAD = 1
PT_DYNAMIC = 2
PT_INTERP = 3
PT_PHDR = 6
PT_TLS = 7
PT_GNU_STACK = 0x6474E551
PF_X = 1
PF_W = 2
PF_R = 4

SHT_PROGBITS = 1
SHT_STRTAB = 3
SHT_DYNAMIC = 6
SHT_NOBITS = 8
SHT_DYNSYM = 11
SHT_GNU_VERDEF = 0x6FFFFFFD
SHT_GNU_VERNEED = 0x6FFFFFFE
SHT_GNU_VERSYM = 0x6FFFFFFF
SHF_ALLOC = 0x2
SHN_UNDEF = 0
STB_LOCAL = 0
STB_WEAK = 2
STB_GNU_UNIQUE = 10
STV_PROTECTED = 3

DT_NULL = 0
DT_NEEDED = 1
DT_PLTRELSZ = 2
DT_HASH = 4
DT_STRTAB = 5
DT_SYMTAB = 6
DT_RELA = 7
DT_RELASZ = 8
DT_STRSZ = 10
DT_SYMENT = 11
DT_SONAME = 14
DT_RPATH = 15
DT_JMPREL = 23
DT_BIND_NOW = 24
DT_RUNPATH = 29
DT_FLAGS = 30
DT_GNU_HASH = 0x6FFFFEF5
DT_VERSYM = 0x6FFFFFF0
DT_FLAGS_1 = 0x6FFFFFFB
DT_VERDEF = 0x6FFFFFFC
DT_VERDEFNUM = 0x6FFFFFFD
DT_VERNEED = 0x6FFFFFFE
DT_VERNEEDNUM = 0x6FFFFFFF
DT_AUXILIARY = 0x7FFFFFFD
DT_FILTER = 0x7FFFFFFF

DF_BIND_NOW = 0x8
DF_STATIC_TLS = 0x10
DF_1_NOW = 0x1
DF_1_NOOPEN = 0x40
DF_1_NODEFLIB = 0x800
DF_1_PIE = 0x08000000


VER_FLG_BASE = 1
VER_FLG_WEAK = 2
NO_VERSION_INDEX = 1
VERSYM_HIDDEN = 0x8000
OLDEST_VERSION_INDEX = 2  # 0 and 1 mean "local" and "no version"


class FileHeader(NamedTuple):
    ei_magic: Bytes4
    ei_class: U8
    ei_data: U8
    ei_version: U8
    ei_osabi: U8
    ei_pad: U64
    e_type: U16
    e_machine: U16
    e_version: U32
    e_entry: U64
    e_phoff: U64
    e_shoff: U64
    e_flags: U32
    e_ehsize: U16
    e_phentsize: U16
    e_phnum: U16
    e_shentsize: U16
    e_shnum: U16
    e_shstrndx: U16

    @property
    def byte_order(self) -> ByteOrder:
        return "<" if self.ei_data == ELFDATA2LSB else ">"

    @property
    def is_readable(self) -> bool:
        """Tells whether the file has 64 bits, and the byte order of its CPU."""
        cpu = CPUS_BY_MACHINE.get(self.e_machine)
        return self.ei_class == ELFCLASS64 and (self.byte_order == ">") == bool(cpu and cpu.elf.is_big_endian)


def file_header(start: bytes) -> FileHeader:
    return unpack(FileHeader, start, byte_order=unpack(FileHeader, start).byte_order)


class Segment(NamedTuple):
    """A program header."""

    p_type: U32
    p_flags: U32
    p_offset: U64 = 0
    p_vaddr: U64 = 0
    p_paddr: U64 = 0
    p_filesz: U64 = 0
    p_memsz: U64 = 0
    p_align: U64 = 0


class Section(NamedTuple):
    sh_name: U32
    sh_type: U32
    sh_flags: U64
    sh_addr: U64
    sh_offset: U64
    sh_size: U64
    sh_link: U32
    sh_info: U32
    sh_addralign: U64
    sh_entsize: U64


class DynamicEntry(NamedTuple):
    d_tag: U64
    d_val: U64


class Symbol(NamedTuple):
    st_name: U32
    st_info: U8
    st_other: U8
    st_shndx: U16
    st_value: U64
    st_size: U64

    @property
    def binding(self) -> int:
        return self.st_info >> 4


class Verneed(NamedTuple):
    """A file from which symbol versions are needed."""

    vn_version: U16
    vn_cnt: U16
    vn_file: U32
    vn_aux: U32
    vn_next: U32


class Vernaux(NamedTuple):
    """One version that is needed from that file."""

    vna_hash: U32
    vna_flags: U16
    vna_other: U16
    vna_name: U32
    vna_next: U32


class Verdef(NamedTuple):
    """A version that this file defines."""

    vd_version: U16
    vd_flags: U16
    vd_ndx: U16
    vd_cnt: U16
    vd_hash: U32
    vd_aux: U32
    vd_next: U32


class Verdaux(NamedTuple):
    vda_name: U32
    vda_next: U32


class HashHeader(NamedTuple):
    nbucket: U32
    nchain: U32


class GnuHashHeader(NamedTuple):
    nbuckets: U32
    symoffset: U32
    bloom_size: U32
    bloom_shift: U32


class Word(NamedTuple):
    value: U32
