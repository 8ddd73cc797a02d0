"""Reads PE files. pefile is not used because it drops long names and large tables silently."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple
from xml.dom import minidom
from xml.parsers.expat import ExpatError

from packager.binary.library import Defect, Import, Library, Need, NeedKind
from packager.binary.reader import MAX_NEEDS, Budget, FormatError, Reader

MAGIC = (b"MZ",)
MACHINES = {0x14C: "x86", 0x1C4: "arm", 0x8664: "x86_64", 0xAA64: "aarch64"}
SECTION = "<8sIIII12xI"
EXPORTS, IMPORTS, RESOURCES, CERTIFICATE, LOAD_CONFIG, BOUND_IMPORTS, DELAY_IMPORTS = 0, 1, 2, 4, 10, 11, 13
PE32_PLUS, IS_DLL, SEARCH_DLL_LOAD_DIR, HIGH_BIT = 0x20B, 0x2000, 0x100, 1 << 31
MANIFEST = (24, 2)
MAX_MANIFEST = 1 << 20

ResourcePath = tuple[int | bytes, ...]  # type, name and language; a name is UTF-16


class Section(NamedTuple):
    name: bytes
    memory_size: int
    address: int
    file_size: int
    offset: int
    flags: int


class Image:
    """The headers of a PE32+ file, and its contents by relative virtual address."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        (self.header_at,) = reader.unpack("<I", 0x3C)
        sections, optional_size, self.flags = reader.unpack("<6xH12xHH", self.header_at)
        self.optional_at = self.header_at + 24
        self.sections_at = self.optional_at + optional_size
        if sections > 96:
            raise FormatError(f"has {sections} sections")
        self.sections = [Section(*row) for row in reader.table(SECTION, self.sections_at, sections)]
        for section in self.sections:
            reader.require(section.offset, section.file_size)
        self.directory_count = min(reader.unpack("<I", self.optional_at + 108)[0], 16)
        rows = list(reader.table("<II", self.optional_at + 112, self.directory_count))
        self.directories = rows + [(0, 0)] * (16 - len(rows))
        self.budget = Budget(reader.size)

    def read(self, address: int, size: int) -> bytes:
        """Reads as from the mapped file, where zeros follow a section's stored bytes."""
        self.budget.spend(size)
        for section in self.sections:
            at = address - section.address
            if 0 <= at < max(section.memory_size, section.file_size):
                stored = min(size, section.file_size - at)
                return (self.reader.read(section.offset + at, stored) if stored > 0 else b"").ljust(size, b"\0")
        raise FormatError("has a table outside its sections")

    def numbers(self, address: int, total: int, width: int = 4) -> list[int]:
        if total > 1 << 20:
            raise FormatError(f"has a table of {total:,} entries")
        data = self.read(address, total * width) if total else b""
        return [int.from_bytes(data[at : at + width], "little") for at in range(0, len(data), width)]

    def text(self, address: int) -> str:
        for size in (128, 1024, 65536):
            text, end, _ = self.read(address, size).partition(b"\0")
            if end:
                return text.decode(errors="replace")
        raise FormatError("has a name with no end")

    def descriptors(self, directory: int, words: int, name_at: int) -> Iterator[list[int]]:
        address = self.directories[directory][0]
        for index in range(MAX_NEEDS if address else 0):
            row = self.numbers(address + 4 * words * index, words)
            if not row[name_at]:
                return
            yield row

    def resources(self, at: int = 0, path: ResourcePath = ()) -> Iterator[tuple[ResourcePath, list[int]]]:
        """Each resource's path, with its address, size and code page."""
        base = self.directories[RESOURCES][0]
        if not base:
            return
        entries = self.numbers(base + at + 16, 2 * sum(self.numbers(base + at + 12, 2, 2)))
        for number, target in zip(entries[::2], entries[1::2], strict=True):
            self.budget.spend(256)
            name_at = base + number - HIGH_BIT
            key = self.read(name_at + 2, 2 * self.numbers(name_at, 1, 2)[0]) if number & HIGH_BIT else number
            if bool(target & HIGH_BIT) != (len(path) < 2):
                raise FormatError("has a damaged resource table")
            if target & HIGH_BIT:
                yield from self.resources(target - HIGH_BIT, (*path, key))
            else:
                yield (*path, key), self.numbers(base + target, 3)

    def manifest(self) -> minidom.Element | None:
        for path, (address, size, _) in self.resources():
            if path[:2] == MANIFEST:
                data = self.read(address, min(size, MAX_MANIFEST)).rstrip(b"\0 ")
                try:
                    return minidom.parseString(data + b"\0" * (b"\0" in data and len(data) % 2)).documentElement
                except (ExpatError, ValueError, LookupError) as error:
                    raise FormatError(f"has an embedded manifest that is not XML ({error})") from None
        return None


def dll_name(name: str) -> str:
    return name if "." in name else f"{name}.dll"


def listed_files(manifest: minidom.Element) -> frozenset[str]:
    elements = (node for node in manifest.childNodes if isinstance(node, minidom.Element))
    return frozenset(node.getAttribute("name").lower() for node in elements if node.localName == "file")


def _thunks(image: Image, address: int, library: str) -> Iterator[Import]:
    for at in count(address, 8):
        (thunk,) = image.numbers(at, 1, 8)
        if not thunk:
            return
        image.budget.spend(64)
        yield Import(f"#{thunk & 0xFFFF}" if thunk >> 63 else image.text(thunk + 2), library)


def _imports(image: Image) -> tuple[tuple[Need, ...], tuple[Import, ...]]:
    tables: list[tuple[NeedKind, int, int]] = [
        ("link", row[3], row[0] or row[4]) for row in image.descriptors(IMPORTS, 5, 3)
    ]
    tables += [("delay", row[1], row[4]) for row in image.descriptors(DELAY_IMPORTS, 8, 1)]
    needs, imports = dict[str, Need](), list[Import]()
    for kind, name_at, thunks_at in tables:
        name = dll_name(image.text(name_at))
        name = needs[name.lower()].name if name.lower() in needs else name
        symbols = list(_thunks(image, thunks_at, name))
        if symbols:  # the loader skips a DLL from which nothing is imported
            needs.setdefault(name.lower(), Need(name, kind))
            imports += symbols
    return tuple(needs.values()), tuple(imports)


def _exports(image: Image) -> tuple[frozenset[str], dict[str, Import]]:
    start, size = image.directories[EXPORTS]
    if not start:
        return frozenset(), {}
    first, total, named, addresses_at, names_at, indexes_at = image.numbers(start + 16, 6)
    addresses = image.numbers(addresses_at, total)
    found = {f"#{first + index}": address for index, address in enumerate(addresses) if address}
    for name_at, index in zip(image.numbers(names_at, named), image.numbers(indexes_at, named, 2), strict=True):
        if index < total and addresses[index]:
            found[image.text(name_at)] = addresses[index]
    forwarders = {}
    for name, address in found.items():
        if start <= address < start + size:
            library, _, symbol = image.text(address).rpartition(".")
            forwarders[name] = Import(symbol, dll_name(library))
    return frozenset(found), forwarders


def _dependent_load_flags(image: Image) -> int:
    address = image.directories[LOAD_CONFIG][0]
    return image.numbers(address + 78, 1, 2)[0] if address and image.numbers(address, 1)[0] >= 80 else 0


def read(reader: Reader, blank: Library) -> Library:
    signature, machine, kind, *toolset = reader.unpack("<4sH18xHBB", reader.unpack("<I", 0x3C)[0])
    if signature != b"PE\0\0":
        raise FormatError("has no PE header")
    arch = MACHINES.get(machine, f"machine {machine:#x}")
    if kind != PE32_PLUS:
        return replace(blank, os="win", arch=f"{arch} (32-bit)")
    image = Image(reader)
    reader.require(*image.directories[CERTIFICATE])
    needs, imports = _imports(image)
    exports, forwarders = _exports(image)
    manifest = image.manifest()
    return replace(
        blank,
        os="win",
        arch=arch,
        needs=needs,
        imports=imports,
        exports=exports,
        defects=() if image.flags & IS_DLL else (Defect("malformed-binary", "is a program, not a DLL"),),
        min_os="{}.{}".format(*reader.unpack("<HH", image.optional_at + 48)),
        siblings=listed_files(manifest) if manifest else None,
        forwarders=forwarders,
        searches_own_folder=bool(_dependent_load_flags(image) & SEARCH_DLL_LOAD_DIR),
        toolset=(toolset[0], toolset[1]),
        vendor_signed=bool(image.directories[CERTIFICATE][1]),
    )
