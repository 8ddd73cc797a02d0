"""Gives the symbols of a bundle's ELF files a version of their own, so that they bind only among themselves.

A private SONAME is not enough. The dynamic linker looks for each symbol first in what the JVM has loaded, such as the
system's libstdc++ and zlib. So three more things change:

1. Each symbol that the bundle defines, and each reference to one, gets the bundle's version. That version is needed
   with the "hidden" flag, with which glibc refuses even a definition that has no version. A file can only need a
   version from another file, so a tiny library, the anchor, defines it too.
2. The other versions of a private library, which only its older definitions keep, are renamed.
3. STB_GNU_UNIQUE symbols become weak, since glibc keeps one of each name for the whole process, whatever its version.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from packager.binary import elf_format as elf
from packager.binary.elf import Image, NeededVersion, defined_versions, dynamic_symbols, needed_versions
from packager.binary.elf_format import Symbol, Verdaux, Verdef, Vernaux, Verneed
from packager.binary.library import Library, PrivateSymbols
from packager.binary.reader import Reader
from packager.binary.records import pack, size_of

ST_INFO_OFFSET = 4
TYPE_BITS = 0xF

AddString = Callable[[str], int]


class Definition(NamedTuple):
    name: str
    version: str  # empty if it has none
    is_default: bool


class VersionTables(NamedTuple):
    versym: bytes
    verdef: bytes
    verneed: bytes
    definitions: int
    needed_files: int


def definitions(library: Library) -> list[Definition]:
    with library.path.open("rb") as file:
        image = Image(Reader(file))
        versions = defined_versions(image) | {elf.NO_VERSION_INDEX: ""}
        return [
            Definition(
                image.strings[symbol.st_name],
                versions.get(versym & ~elf.VERSYM_HIDDEN, ""),
                is_default=not versym & elf.VERSYM_HIDDEN,
            )
            for symbol, versym in dynamic_symbols(image)
            if symbol.st_shndx != elf.SHN_UNDEF and symbol.binding != elf.STB_LOCAL
        ]


def _elf_hash(name: str) -> int:
    """This is the hash function of the System V ABI."""
    value = 0
    for byte in name.encode():
        value = (value << 4) + byte
        value = (value ^ (value >> 24 & 0xF0)) & 0x0FFFFFFF
    return value


def _verdef_table(names: dict[int, str], add: AddString) -> Iterator[bytes]:
    for position, (index, name) in enumerate(sorted(names.items()), 1):
        flags = elf.VER_FLG_BASE if index == elf.NO_VERSION_INDEX else 0
        distance = 0 if position == len(names) else size_of(Verdef) + size_of(Verdaux)
        yield pack(Verdef(1, flags, index, 1, _elf_hash(name), size_of(Verdef), distance))
        yield pack(Verdaux(add(name), 0))


def _verneed_table(by_file: dict[str, list[tuple[int, NeededVersion]]], add: AddString) -> Iterator[bytes]:
    for file_position, (file, versions) in enumerate(by_file.items(), 1):
        distance = 0 if file_position == len(by_file) else size_of(Verneed) + len(versions) * size_of(Vernaux)
        yield pack(Verneed(1, len(versions), add(file), size_of(Verneed), distance))
        for position, (index, needed) in enumerate(versions, 1):
            flags, distance = elf.VER_FLG_WEAK if needed.weak else 0, size_of(Vernaux) * (position < len(versions))
            yield pack(Vernaux(_elf_hash(needed.version), flags, index, add(needed.version), distance))


class _Versioning:
    def __init__(self, image: Image, private: PrivateSymbols) -> None:
        self.image, self.private = image, private
        self.needed, self.defined = needed_versions(image), defined_versions(image)
        # glibc gives the oldest index to any reference that has no version, even if the definition is hidden.
        self.own_index = max([elf.OLDEST_VERSION_INDEX, *self.needed, *self.defined]) + 1

    def renamed(self, version: str) -> str:
        return f"{self.private.version}_{version}"

    def index_for(self, symbol: Symbol, versym: int) -> int:
        private, name = self.private, self.image.strings[symbol.st_name]
        if symbol.binding == elf.STB_LOCAL:
            return versym
        unchanged = versym or elf.NO_VERSION_INDEX
        if name not in private.names:
            return unchanged
        if needed := self.needed.get(versym & ~elf.VERSYM_HIDDEN):  # so is a program's copy of a library's variable
            is_ours = needed.file in private.private_files and (name, needed.version) not in private.older
            return self.own_index if is_ours else unchanged
        if versym & elf.VERSYM_HIDDEN:
            return unchanged
        is_hidden = symbol.st_shndx != elf.SHN_UNDEF and private.visible is not None and name not in private.visible
        return self.own_index | (elf.VERSYM_HIDDEN if is_hidden else 0)

    def versym(self) -> bytes:
        """Also makes the unique symbols weak, in place."""
        image, table = self.image, list[int]()
        start = image.table_offset(elf.DT_SYMTAB)
        for position, (symbol, versym) in enumerate(dynamic_symbols(image)):
            table.append(self.index_for(symbol, versym))
            if symbol.binding == elf.STB_GNU_UNIQUE:
                info = elf.STB_WEAK << 4 | symbol.st_info & TYPE_BITS
                image.reader.write(start + position * size_of(Symbol) + ST_INFO_OFFSET, bytes([info]))
        return b"".join(index.to_bytes(2, "little") for index in table)

    def definitions(self, name: str) -> dict[int, str]:
        own = {index: self.renamed(each) if self.private.is_private else each for index, each in self.defined.items()}
        return own | {elf.NO_VERSION_INDEX: name, self.own_index: self.private.version}

    def needs(self, new_names: dict[str, str], name: str) -> dict[str, list[tuple[int, NeededVersion]]]:
        by_file: dict[str, list[tuple[int, NeededVersion]]] = {}
        for index, needed in self.needed.items():
            is_private = needed.file in self.private.private_files or needed.version in self.private.moved
            version = self.renamed(needed.version) if is_private else needed.version
            file = self.private.moved.get(needed.version) or new_names.get(needed.file, needed.file)
            by_file.setdefault(file, []).append((index, needed._replace(version=version)))
        if name != self.private.anchor:
            own = NeededVersion(self.private.anchor, self.private.version)
            by_file[self.private.anchor] = [(self.own_index | elf.VERSYM_HIDDEN, own)]
        return by_file


def private_tables(
    image: Image, private: PrivateSymbols, new_names: dict[str, str], name: str, add: AddString
) -> VersionTables:
    """Returns the new version tables of the file `name`. `new_names` are those of its dependencies."""
    versioning = _Versioning(image, private)
    defined, needed = versioning.definitions(name), versioning.needs(new_names, name)
    return VersionTables(
        versym=versioning.versym(),
        verdef=b"".join(_verdef_table(defined, add)),
        verneed=b"".join(_verneed_table(needed, add)),
        definitions=len(defined),
        needed_files=len(needed),
    )
