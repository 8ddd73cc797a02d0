"""Reads and edits ELF, PE and Mach-O libraries on any host."""

import re
import shutil
import struct
from dataclasses import replace
from pathlib import Path

from packager.binary import elf, elf_edit, elf_format, macho, macho_edit, macho_format, pe, pe_edit, pe_format
from packager.binary.headers import HEAD_SIZE, was_filtered
from packager.binary.library import Defect, Dependency, Edit, Import, Library, PrivateSymbols
from packager.binary.macho_image import slice_for
from packager.binary.reader import FormatError, Reader
from packager.errors import PackagerError
from packager.rules import Code
from packager.systems.cpus import DEFAULT_CPU
from packager.systems.kinds import BinaryFormat

__all__ = [
    "Defect",
    "Dependency",
    "Edit",
    "Import",
    "Library",
    "PrivateSymbols",
    "data_exports",
    "is_library_name",
    "read_library",
    "write_edited",
]

_READERS = {elf_format.MAGIC: elf.read, pe_format.MAGIC: pe.read, macho_format.MAGIC: macho.read}
_EDITORS = {BinaryFormat.ELF: elf_edit.apply, BinaryFormat.PE: pe_edit.apply, BinaryFormat.MACH_O: macho_edit.apply}
_LIBRARY_NAME = re.compile(r"\.(dll|pyd|dylib|jnilib|so(\.\d\w*)*)$", re.IGNORECASE)
_DAMAGE = (FormatError, struct.error, IndexError, ValueError)
_FILTERED = Defect(
    Code.MALFORMED_BINARY,
    "was rewritten as text, which is what resource filtering in Maven or Gradle does to a binary file",
    "Exempt native libraries from filtering: in Maven, list their extensions under nonFilteredFileExtensions.",
)
_COPY_SIZE = 1 << 20


def is_library_name(name: str) -> bool:
    return bool(_LIBRARY_NAME.search(name))


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, FormatError) else "has a table that ends early"


def read_library(path: Path, arch: str = DEFAULT_CPU, *, as_program: bool = False) -> Library:
    """Describes a file, taking the `arch` slice of a fat one. Damage is returned, in `defects`.

    To be a program is a defect too, unless the file is read `as_program`.
    """
    blank = Library(path, path.name, read_from=path, arch=arch, is_run=as_program)
    with path.open("rb") as file:
        start = file.read(HEAD_SIZE)
        if was_filtered(start):
            return replace(blank, defects=(_FILTERED,))
        try:
            for magic, read in _READERS.items():
                if start.startswith(magic):
                    return read(Reader(file), blank)
            raise FormatError("is not a native library" if start else "is empty")
        except _DAMAGE as error:
            return replace(blank, defects=(Defect(Code.MALFORMED_BINARY, _reason(error)),))


def data_exports(dll: Library) -> frozenset[str]:
    with dll.path.open("rb") as file:
        return pe.data_exports(Reader(file))


def _copy_slice(library: Library, target: Path) -> None:
    """Only a fat file has more than the library's own slice."""
    with library.path.open("rb") as source:
        content = slice_for(Reader(source), library.arch)
        if content.size == library.path.stat().st_size:
            shutil.copyfile(library.path, target)  # the OS does this several times faster
            return
        with target.open("wb") as copy:
            for offset in range(0, content.size, _COPY_SIZE):
                copy.write(content.read(offset, min(_COPY_SIZE, content.size - offset)))


def write_edited(library: Library, edit: Edit, target: Path) -> None:
    """Writes an edited copy. The library's own file is only read."""
    assert library.format, "only a file that was read is edited"
    target.touch(exist_ok=False)
    try:
        _copy_slice(library, target)
        with target.open("r+b") as copy:
            _EDITORS[library.format](Reader(copy), edit, target.name)
    except _DAMAGE as error:
        raise PackagerError(
            f"cannot be relocated: it {_reason(error)}",
            "Rebuild it, or take it from another source.",
            file=library.name,
        ) from None
