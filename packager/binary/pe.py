"""Reads PE files. pefile is not used because it drops long names and large tables silently."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import TypeVar
from xml.dom import minidom
from xml.parsers.expat import ExpatError

from packager.binary import pe_format as pe
from packager.binary.library import Defect, Dependency, DependencyKind, Import, Library
from packager.binary.pe_format import DataDirectory, DelayImportDescriptor, ImportDescriptor, ResourceData, Section
from packager.binary.reader import ENTRY_COST, MAX_DEPENDENCIES, Budget, FormatError, Reader
from packager.binary.records import Record, size_of, unpack, unpack_all
from packager.rules import Code
from packager.systems.kinds import BinaryFormat, Os

# A resource's type, name and language. Each is a number, or text in UTF-16.
ResourcePath = tuple[int | bytes, ...]
RESOURCE_DEPTH = 3
MANIFEST: ResourcePath = (pe.RT_MANIFEST, pe.DLL_MANIFEST_ID)
# The files that the helper DLL loads: UTF-16 names, each ending in a NUL, and then an empty one.
PRELOAD_LIST: ResourcePath = (pe.RT_RCDATA, "PACKAGER_PRELOAD".encode("utf-16-le"))
MAX_RESOURCE = 1 << 20
MAX_ENTRIES = 1 << 20
NAME_SIZES = (128, 1024, 65536)  # tried in turn, since nearly all names are short

Descriptor = TypeVar("Descriptor", ImportDescriptor, DelayImportDescriptor)


class Image:
    """The headers of a PE32+ file, and its contents by relative virtual address."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.budget = Budget(reader.size)
        self.header_offset = reader.record(pe.DosHeader, 0).e_lfanew
        self.header = reader.record(pe.FileHeader, self.header_offset)
        self.optional_offset = self.header_offset + size_of(pe.FileHeader)
        self.optional = reader.record(pe.OptionalHeader, self.optional_offset)
        self.directories_offset = self.optional_offset + size_of(pe.OptionalHeader)
        self.sections_offset = self.optional_offset + self.header.size_of_optional_header
        if self.header.number_of_sections > pe.MAX_SECTIONS:
            raise FormatError(f"has {self.header.number_of_sections} sections")
        self.sections = list(reader.records(Section, self.sections_offset, self.header.number_of_sections))
        for section in self.sections:
            reader.require(section.pointer_to_raw_data, section.size_of_raw_data)
        directory_count = min(self.optional.number_of_rva_and_sizes, pe.DIRECTORY_COUNT)
        self.directories = list(reader.records(DataDirectory, self.directories_offset, directory_count))

    def directory(self, index: int) -> DataDirectory:
        return self.directories[index] if index < len(self.directories) else DataDirectory()

    def _section_at(self, address: int) -> tuple[Section, int]:
        """Returns the section that holds an address, and how far into it that is."""
        for section in self.sections:
            distance = address - section.virtual_address
            if 0 <= distance < max(section.virtual_size, section.size_of_raw_data):
                return section, distance
        raise FormatError("has a table outside its sections")

    def read(self, address: int, size: int) -> bytes:
        """Reads as from the mapped file, where zeros follow a section's stored bytes."""
        self.budget.spend(size)
        section, distance = self._section_at(address)
        stored = min(size, section.size_of_raw_data - distance)
        if stored <= 0:
            return bytes(size)
        return self.reader.read(section.pointer_to_raw_data + distance, stored).ljust(size, b"\0")

    def write(self, address: int, data: bytes) -> None:
        section, distance = self._section_at(address)
        if distance + len(data) > section.size_of_raw_data:
            raise FormatError("has a table outside its sections")
        self.reader.write(section.pointer_to_raw_data + distance, data)

    def record(self, record_type: type[Record], address: int) -> Record:
        return unpack(record_type, self.read(address, size_of(record_type)))

    def records(self, record_type: type[Record], address: int, total: int) -> list[Record]:
        if total > MAX_ENTRIES:
            raise FormatError(f"has a table of {total:,} entries")
        if total == 0:
            return []
        return list(unpack_all(record_type, self.read(address, size_of(record_type) * total)))

    def text(self, address: int) -> str:
        for size in NAME_SIZES:
            text, terminator, unused = self.read(address, size).partition(b"\0")
            self.budget.spend(-len(unused))
            if terminator:
                return text.decode(errors="replace")
            self.budget.spend(-len(text))  # the next try reads it again
        raise FormatError("has a name with no end")

    def descriptors(self, descriptor_type: type[Descriptor], directory: int) -> Iterator[tuple[int, Descriptor]]:
        """Yields the entries of an import directory, each with its address."""
        start = self.directory(directory).virtual_address
        if not start:
            return
        for index in range(MAX_DEPENDENCIES):
            address = start + size_of(descriptor_type) * index
            descriptor = self.record(descriptor_type, address)
            if not descriptor.name:
                return
            yield address, descriptor

    def is_forwarder(self, export_address: int) -> bool:
        """An export whose address lies in the export directory is the text "library.function"."""
        start, size = self.directory(pe.EXPORTS)
        return start <= export_address < start + size

    def forwarder(self, export_address: int) -> Import:
        library, _, symbol = self.text(export_address).rpartition(".")
        return Import(symbol, dll_name(library))

    def _resource_key(self, base: int, name_or_id: int) -> int | bytes:
        if not name_or_id & pe.RESOURCE_INDIRECT:
            return name_or_id
        address = base + name_or_id - pe.RESOURCE_INDIRECT
        length = self.record(pe.Word, address).value
        return self.read(address + size_of(pe.Word), size_of(pe.Word) * length)

    def resources(self, offset: int = 0, parent: ResourcePath = ()) -> Iterator[tuple[ResourcePath, ResourceData]]:
        base = self.directory(pe.RESOURCES).virtual_address
        if not base:
            return
        table = self.record(pe.ResourceTable, base + offset)
        total = table.number_of_name_entries + table.number_of_id_entries
        for entry in self.records(pe.ResourceEntry, base + offset + size_of(pe.ResourceTable), total):
            self.budget.spend(4 * ENTRY_COST)
            path = (*parent, self._resource_key(base, entry.name_or_id))
            leads_to_table = bool(entry.offset & pe.RESOURCE_INDIRECT)
            if leads_to_table and len(path) < RESOURCE_DEPTH:
                yield from self.resources(entry.offset - pe.RESOURCE_INDIRECT, path)
            elif not leads_to_table and len(path) == RESOURCE_DEPTH:
                yield path, self.record(ResourceData, base + entry.offset)
            else:
                raise FormatError("has a damaged resource table")

    def resource(self, type_and_name: ResourcePath) -> bytes | None:
        """Returns a small resource, in whichever language comes first."""
        for path, data in self.resources():
            if path[:-1] == type_and_name:
                return self.read(data.data_rva, min(data.size, MAX_RESOURCE))
        return None

    def manifest(self) -> minidom.Element | None:
        data = self.resource(MANIFEST)
        if data is None:
            return None
        data = data.rstrip(b"\0 ")
        is_utf16 = b"\0" in data
        if is_utf16 and len(data) % 2:
            data += b"\0"  # half of the last character went with the padding
        try:
            return minidom.parseString(data).documentElement
        except (ExpatError, ValueError, LookupError) as error:
            raise FormatError(f"has an embedded manifest that is not XML ({error})") from None


def dll_name(name: str) -> str:
    return name if "." in name else f"{name}.dll"


def listed_files(manifest: minidom.Element) -> frozenset[str]:
    elements = (node for node in manifest.childNodes if isinstance(node, minidom.Element))
    return frozenset(element.getAttribute("name").lower() for element in elements if element.localName == "file")


def imported_symbols(image: Image, table_address: int, library: str) -> Iterator[Import]:
    for address in count(table_address, size_of(pe.Thunk)):
        thunk = image.record(pe.Thunk, address).value
        if not thunk:
            return
        image.budget.spend(ENTRY_COST)
        if thunk & pe.IMPORT_BY_ORDINAL:
            yield Import(f"#{thunk & pe.ORDINAL_MASK}", library)
        else:
            yield Import(image.text(thunk + pe.HINT_SIZE), library)


def _import_tables(image: Image) -> Iterator[tuple[DependencyKind, str, int]]:
    """Lists each imported DLL: how it is loaded, its name, and the address of its table of symbols."""
    for _, linked in image.descriptors(ImportDescriptor, pe.IMPORTS):
        yield "link", dll_name(image.text(linked.name)), linked.import_lookup_table or linked.import_address_table
    for _, delayed in image.descriptors(DelayImportDescriptor, pe.DELAY_IMPORTS):
        yield "delay", dll_name(image.text(delayed.name)), delayed.import_name_table


def _needs_and_imports(image: Image) -> tuple[tuple[Dependency, ...], tuple[Import, ...]]:
    dependencies: dict[str, Dependency] = {}
    imports: list[Import] = []
    for kind, name, table_address in _import_tables(image):
        dependency = dependencies.get(
            name.lower(), Dependency(name, kind)
        )  # a DLL that is named twice keeps its first spelling
        symbols = list(imported_symbols(image, table_address, dependency.name))
        if symbols:  # the dynamic linker skips a DLL from which nothing is imported
            dependencies[name.lower()] = dependency
            imports += symbols
    return tuple(dependencies.values()), tuple(imports)


def _preloads(image: Image) -> tuple[Dependency, ...]:
    names = (image.resource(PRELOAD_LIST) or b"").decode("utf-16-le").split("\0")
    return tuple(Dependency(name, "preload") for name in names[:MAX_DEPENDENCIES] if name)


def _export_addresses(image: Image) -> dict[str, int]:
    """Returns the address of each export, by name and by `#ordinal`."""
    start = image.directory(pe.EXPORTS).virtual_address
    if not start:
        return {}
    directory = image.record(pe.ExportDirectory, start)
    addresses = image.records(pe.Dword, directory.export_address_table, directory.address_table_entries)
    names = image.records(pe.Dword, directory.name_pointer_table, directory.number_of_name_pointers)
    indexes = image.records(pe.Word, directory.ordinal_table, directory.number_of_name_pointers)
    by_index = {index: address.value for index, address in enumerate(addresses) if address.value}
    exports = {f"#{directory.ordinal_base + index}": address for index, address in by_index.items()}
    for name, index in zip(names, indexes, strict=True):
        if index.value in by_index:
            exports[image.text(name.value)] = by_index[index.value]
    return exports


def data_exports(reader: Reader) -> frozenset[str]:
    """Returns the exports that are variables, which lie in sections that hold no code."""
    image = Image(reader)
    code = [section for section in image.sections if section.characteristics & pe.IMAGE_SCN_MEM_EXECUTE]
    return frozenset(
        name
        for name, address in _export_addresses(image).items()
        if not image.is_forwarder(address)
        if not any(0 <= address - section.virtual_address < section.virtual_size for section in code)
    )


def _searches_own_folder(image: Image) -> bool | None:
    """Returns what /DEPENDENTLOADFLAG says about the DLL's imports, if it says where to search."""
    address = image.directory(pe.LOAD_CONFIG).virtual_address
    if not address:
        return None
    config = image.record(pe.LoadConfig, address)
    if config.size < size_of(pe.LoadConfig) or not config.dependent_load_flags & pe.LOAD_LIBRARY_SEARCH_ANY:
        return None
    return bool(config.dependent_load_flags & pe.LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR)


def _check_alignment(optional: pe.OptionalHeader) -> None:
    in_file, in_memory = optional.file_alignment, optional.section_alignment
    are_powers_of_two = in_file.bit_count() == 1 and in_memory.bit_count() == 1
    if not are_powers_of_two or in_file > min(in_memory, pe.MAX_FILE_ALIGNMENT):
        raise FormatError(f"has an impossible FileAlignment ({in_file:#x}) or SectionAlignment ({in_memory:#x})")


def read(reader: Reader, blank: Library) -> Library:
    header_offset = reader.record(pe.DosHeader, 0).e_lfanew
    header = reader.record(pe.FileHeader, header_offset)
    if header.signature != pe.SIGNATURE:
        raise FormatError("has no PE header")
    arch = pe.MACHINES.get(header.machine, f"machine {header.machine:#x}")
    optional = reader.record(pe.OptionalHeader, header_offset + size_of(pe.FileHeader))
    if optional.magic != pe.PE32_PLUS:
        return replace(blank, format=BinaryFormat.PE, os=Os.WINDOWS, arch=f"{arch} (32-bit)")
    _check_alignment(optional)
    image = Image(reader)
    certificate_offset, certificate_size = image.directory(pe.CERTIFICATE)  # a file offset, for once
    reader.require(certificate_offset, certificate_size)
    dependencies, imports = _needs_and_imports(image)
    exports = _export_addresses(image)
    manifest = image.manifest()
    is_dll = bool(header.characteristics & pe.IMAGE_FILE_DLL)
    return replace(
        blank,
        format=BinaryFormat.PE,
        os=Os.WINDOWS,
        arch=arch,
        dependencies=dependencies + _preloads(image),
        imports=imports,
        exports=frozenset(exports),
        defects=() if is_dll or blank.is_run else (Defect(Code.MALFORMED_BINARY, "is a program, not a DLL"),),
        is_program=not is_dll,
        min_os=f"{optional.major_subsystem_version}.{optional.minor_subsystem_version}",
        siblings=listed_files(manifest) if manifest else None,
        forwarders={name: image.forwarder(at) for name, at in exports.items() if image.is_forwarder(at)},
        searches_own_folder=_searches_own_folder(image),
        toolset=(optional.major_linker_version, optional.minor_linker_version),
        vendor_signed=certificate_size > 0,
    )
