"""Tells from its first bytes whether a file is native code, and for what."""

import codecs
import re
import struct
from typing import NamedTuple

from packager.binary import elf_format as elf
from packager.binary import macho_format as macho
from packager.binary import pe_format as pe
from packager.binary.macho_image import MAX_SLICES
from packager.binary.records import size_of, unpack
from packager.systems.kinds import Os

HEAD_SIZE = 4096
OTHER_CPU = "other"  # a CPU that cannot be checked
_REPLACEMENT_CHARACTER = "\ufffd".encode()
_BIG_ENDIAN_MACHO = (macho.MH_MAGIC[::-1], macho.MH_MAGIC_64[::-1])
_STUB = re.compile(rb"[\w./+-]+\.(so|dylib)(\.[\w.]*)?\s*$|/\* GNU ld|(INPUT|GROUP) ?\(")


class Header(NamedTuple):
    """Android and several BSDs have Linux's header, so `linux` here only means that it may be."""

    os: Os | None  # None for any other
    arches: tuple[str, ...]  # none if the header does not tell
    is_library: bool = True


def was_filtered(head: bytes) -> bool:
    """Tells whether a binary file was read as UTF-8 and written again, which replaces each byte that is not valid
    there.
    """
    magics = (*elf.MAGIC, *pe.MAGIC, _REPLACEMENT_CHARACTER * 2)
    if not head.startswith(magics) or _REPLACEMENT_CHARACTER not in head or b"\0" not in head:
        return False
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return False
    return True


def is_stub(head: bytes) -> bool:
    """Tells whether a file is a linker script, or a symbolic link that was packed as its target's name."""
    return bool(_STUB.match(head[:HEAD_SIZE]))


def _elf(head: bytes) -> Header | None:
    header = elf.file_header(head)
    if header.e_type not in (elf.ET_EXEC, elf.ET_DYN):
        return None
    os = Os.LINUX if header.ei_osabi in (elf.ELFOSABI_SYSV, elf.ELFOSABI_GNU) else None
    arch = elf.MACHINES.get(header.e_machine, OTHER_CPU) if header.is_readable else OTHER_CPU
    return Header(os, (arch,), is_library=header.e_type == elf.ET_DYN)


def _pe(head: bytes) -> Header | None:
    header = unpack(pe.FileHeader, head, unpack(pe.DosHeader, head).e_lfanew)
    if header.signature != pe.SIGNATURE:
        return None
    is_library = bool(header.characteristics & pe.IMAGE_FILE_DLL)
    return Header(Os.WINDOWS, (pe.MACHINES.get(header.machine, OTHER_CPU),), is_library)


def _macho(head: bytes) -> Header | None:
    header = unpack(macho.MachHeader, head)
    if header.filetype not in (macho.MH_EXECUTE, macho.MH_DYLIB, macho.MH_BUNDLE):
        return None
    return Header(Os.MACOS, (macho.MACHINES.get(header.cputype, OTHER_CPU),), header.filetype != macho.MH_EXECUTE)


def _fat_macho(head: bytes) -> Header | None:
    header = unpack(macho.FatHeader, head)
    if not 0 < header.nfat_arch <= MAX_SLICES:
        return None
    record_type = macho.FatArch if header.magic == macho.FAT_MAGIC else macho.FatArch64
    offsets = (size_of(macho.FatHeader) + index * size_of(record_type) for index in range(header.nfat_arch))
    # Both kinds of record start with the CPU type.
    return Header(
        Os.MACOS, tuple(macho.MACHINES.get(unpack(macho.FatArch, head, at).cputype, OTHER_CPU) for at in offsets)
    )


def identify(head: bytes) -> Header | None:
    """Reads a file's header. Returns None for anything but a library or a program."""
    if was_filtered(head):
        oses = (os for magic, os in ((elf.MAGIC, Os.LINUX), (pe.MAGIC, Os.WINDOWS)) if head.startswith(magic))
        return Header(next(oses, Os.MACOS), ())
    if head.startswith(_BIG_ENDIAN_MACHO):
        return Header(Os.MACOS, (OTHER_CPU,))
    readers = {
        elf.MAGIC: _elf,
        pe.MAGIC: _pe,
        (macho.MH_MAGIC, macho.MH_MAGIC_64): _macho,
        (macho.FAT_MAGIC, macho.FAT_MAGIC_64): _fat_macho,
    }
    try:
        return next((read(head) for magic, read in readers.items() if head.startswith(magic)), None)
    except struct.error:
        return None
