"""Edits PE by appending one section with new resources, imports and names. No code or data moves."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple
from xml.dom import minidom

from packager.binary import pe_format as pe
from packager.binary.library import Edit, Import
from packager.binary.pe import MANIFEST, PRELOAD_LIST, Image, ResourcePath, dll_name, imported_symbols, listed_files
from packager.binary.pe_format import DataDirectory, DelayImportDescriptor, ImportDescriptor, ResourceEntry, Section
from packager.binary.reader import FormatError, Reader, round_up
from packager.binary.records import pack, size_of

SECTION_NAME = b".bundle"
ALIGNMENT = 8
XML_DECLARATION = b'<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n'
EMPTY_MANIFEST = '<assembly xmlns="urn:schemas-microsoft-com:asm.v1" manifestVersion="1.0"/>'


class _Resource(NamedTuple):
    data: bytes
    codepage: int = 0


class _NewSection:
    def __init__(self, address: int) -> None:
        self.address = address
        self.data = bytearray()

    @property
    def end(self) -> int:
        return self.address + len(self.data)

    def add(self, data: bytes) -> int:
        """Appends `data`, and returns its address."""
        address = self.end
        self.data += data.ljust(round_up(len(data), ALIGNMENT), b"\0")
        return address

    def add_text(self, text: str) -> int:
        return self.add(text.encode() + b"\0")

    def overwrite(self, address: int, data: bytes) -> None:
        offset = address - self.address
        self.data[offset : offset + len(data)] = data


def _merged_manifest(image: Image, siblings: tuple[str, ...]) -> bytes:
    root = image.manifest() or minidom.parseString(EMPTY_MANIFEST).documentElement
    assert root is not None
    listed = listed_files(root)
    for name in siblings:
        if name.lower() not in listed:
            tag = f"{root.prefix}:file" if root.prefix else "file"
            element = minidom.Document().createElementNS(root.namespaceURI, tag)
            element.setAttribute("name", name)
            root.appendChild(element)
    return XML_DECLARATION + root.toxml().encode()


def _add_resource_tree(section: _NewSection, resources: Mapping[ResourcePath, _Resource], parent: ResourcePath) -> int:
    """Writes what lies at and below `parent`, and returns the value by which an entry refers to it.

    Those values count from the root table, which must be the first thing in the section.
    """
    if parent in resources:
        data, codepage = resources[parent]
        return section.add(pack(pe.ResourceData(section.add(data), len(data), codepage))) - section.address
    depth = len(parent)
    keys = dict.fromkeys(path[depth] for path in resources if path[:depth] == parent)
    names = [key for key in keys if isinstance(key, bytes)]
    numbers = sorted(key for key in keys if isinstance(key, int))
    table = pack(pe.ResourceTable(number_of_name_entries=len(names), number_of_id_entries=len(numbers)))
    table_address = section.add(table + bytes(size_of(ResourceEntry) * len(keys)))
    in_order: list[int | bytes] = [*names, *numbers]
    entries = []
    for key in in_order:
        if isinstance(key, int):
            name_or_id = key
        else:
            length = pack(pe.Word(len(key) // size_of(pe.Word)))
            name_or_id = (section.add(length + key) - section.address) | pe.RESOURCE_INDIRECT
        entries.append(ResourceEntry(name_or_id, _add_resource_tree(section, resources, (*parent, key))))
    section.overwrite(table_address + len(table), b"".join(map(pack, entries)))
    return (table_address - section.address) | pe.RESOURCE_INDIRECT


def _set_resource(resources: dict[ResourcePath, _Resource], type_and_name: ResourcePath, data: bytes) -> None:
    in_every_language = [path for path in resources if path[:-1] == type_and_name]
    for path in in_every_language or [(*type_and_name, pe.ENGLISH)]:
        resources[path] = _Resource(data)


def _add_resources(image: Image, section: _NewSection, edit: Edit) -> DataDirectory:
    resources = {path: _Resource(image.read(old.data_rva, old.size), old.codepage) for path, old in image.resources()}
    _set_resource(resources, MANIFEST, _merged_manifest(image, edit.siblings))
    if edit.preload:
        names = "".join(f"{name}\0" for name in (*edit.preload, ""))
        _set_resource(resources, PRELOAD_LIST, names.encode("utf-16-le"))
    _add_resource_tree(section, resources, ())
    return DataDirectory(section.address, len(section.data))


def _thunks(section: _NewSection, symbols: Sequence[Import]) -> bytes:
    def thunk(symbol: Import) -> int:
        if symbol.name.startswith("#"):
            return pe.IMPORT_BY_ORDINAL | int(symbol.name.removeprefix("#"))
        return section.add(bytes(pe.HINT_SIZE) + symbol.name.encode() + b"\0")

    return b"".join(pack(pe.Thunk(value)) for value in (*map(thunk, symbols), 0))


def _redirected(image: Image, section: _NewSection, old: ImportDescriptor, edit: Edit) -> Iterator[ImportDescriptor]:
    """Splits a descriptor into one for each run of imports from one DLL. No address that code reads moves."""
    name, table = dll_name(image.text(old.name)), old.import_lookup_table or old.import_address_table
    replacements = {(before.name, before.library.lower()): after for before, after in edit.redirect.items()}
    before = list(imported_symbols(image, table, name)) if replacements else []
    after = [replacements.get((symbol.name, name.lower()), symbol) for symbol in before]
    if after == before:
        yield old
        return
    address = old.import_address_table
    for library, group in groupby(after, key=lambda symbol: symbol.library):
        run = list(group)
        lookup_table = section.add(_thunks(section, run))
        yield ImportDescriptor(lookup_table, name=section.add_text(library), import_address_table=address)
        address += len(run) * size_of(pe.Thunk)


def _add_import(section: _NewSection, symbol: Import) -> ImportDescriptor:
    table = _thunks(section, [symbol])
    return ImportDescriptor(
        import_lookup_table=section.add(table),
        name=section.add_text(symbol.library),
        import_address_table=section.add(table),
    )


def _add_import_directory(image: Image, section: _NewSection, edit: Edit, renamed: Mapping[str, str]) -> DataDirectory:
    # Added DLLs go first, so that they are initialised before any other.
    descriptors = [_add_import(section, symbol) for symbol in edit.link]
    for _, old in image.descriptors(ImportDescriptor, pe.IMPORTS):
        new_name = renamed.get(dll_name(image.text(old.name)).lower())
        name = section.add_text(new_name) if new_name else old.name
        unbound = old._replace(time_date_stamp=0, forwarder_chain=0)
        descriptors += [unbound._replace(name=name)] if new_name else _redirected(image, section, unbound, edit)
    table = b"".join(map(pack, [*descriptors, ImportDescriptor()]))
    return DataDirectory(section.add(table), len(table))


def _rename_delay_imports(image: Image, section: _NewSection, renamed: Mapping[str, str]) -> None:
    """Renames delay imports in place, because code refers to these descriptors by address."""
    for address, old in image.descriptors(DelayImportDescriptor, pe.DELAY_IMPORTS):
        if new_name := renamed.get(dll_name(image.text(old.name)).lower()):
            image.write(address, pack(old._replace(name=section.add_text(new_name), time_date_stamp=0)))


def _rename_forwarders(image: Image, section: _NewSection, renamed: Mapping[str, str]) -> DataDirectory:
    """A forwarder's text must lie in the export directory, so that moves too, with every forwarder."""
    old = image.directory(pe.EXPORTS)
    if not old.virtual_address:
        return old
    directory = image.record(pe.ExportDirectory, old.virtual_address)
    addresses = image.records(pe.Dword, directory.export_address_table, directory.address_table_entries)
    forwarders = {index: image.forwarder(at) for index, (at,) in enumerate(addresses) if image.is_forwarder(at)}
    if not any(forwarder.library.lower() in renamed for forwarder in forwarders.values()):
        return old
    start = section.add(pack(directory))
    for index, forwarder in forwarders.items():
        library = renamed.get(forwarder.library.lower(), forwarder.library)
        if library.lower().endswith(".dll") and library.count(".") == 1:
            library = library.partition(".")[0]  # as linkers write it
        text_address = section.add_text(f"{library}.{forwarder.name}")
        image.write(directory.export_address_table + size_of(pe.Dword) * index, pack(pe.Dword(text_address)))
    return DataDirectory(start, section.end - start)


def _with_room_for_a_section(image: Image) -> Image:
    """Frees a slot in the section table. If no padding is left, the headers move up over the DOS stub."""
    reader, limit = image.reader, image.optional.size_of_headers
    table_end = image.sections_offset + size_of(Section) * len(image.sections)
    stub_size = image.header_offset - size_of(pe.DosHeader)
    lacking = table_end + size_of(Section) - limit
    if len(image.directories) <= pe.BOUND_IMPORTS or lacking > stub_size or len(image.sections) == pe.MAX_SECTIONS:
        raise FormatError("has no room in its header for another section")
    if lacking <= 0:
        return image
    dos_header = reader.record(pe.DosHeader, 0)._replace(e_lfanew=size_of(pe.DosHeader))
    headers = reader.read(image.header_offset, table_end - image.header_offset)
    reader.write(0, (pack(dos_header) + headers).ljust(limit, b"\0"))
    return Image(reader)


def _append(image: Image, section: _NewSection) -> None:
    reader, optional = image.reader, image.optional
    header = Section(
        name=SECTION_NAME,
        virtual_size=len(section.data),
        virtual_address=section.address,
        size_of_raw_data=round_up(len(section.data), optional.file_alignment),
        pointer_to_raw_data=round_up(reader.size, optional.file_alignment),
        characteristics=pe.WRITABLE_DATA,
    )
    reader.write(header.pointer_to_raw_data, section.data.ljust(header.size_of_raw_data, b"\0"))
    reader.write(image.sections_offset + size_of(Section) * len(image.sections), pack(header))
    reader.write(image.header_offset, pack(image.header._replace(number_of_sections=len(image.sections) + 1)))
    # Windows asks for a checksum in drivers only.
    optional = optional._replace(size_of_image=round_up(section.end, optional.section_alignment), check_sum=0)
    reader.write(image.optional_offset, pack(optional))


def apply(reader: Reader, edit: Edit, _name: str) -> None:
    image = _with_room_for_a_section(Image(reader))
    section = _NewSection(round_up(image.optional.size_of_image, image.optional.section_alignment))
    renamed = {old.lower(): new for old, new in edit.rename.items()}
    directories = {pe.BOUND_IMPORTS: DataDirectory()}
    if edit.siblings or edit.preload:
        directories[pe.RESOURCES] = _add_resources(image, section, edit)
    if edit.link or renamed or edit.redirect:
        directories[pe.IMPORTS] = _add_import_directory(image, section, edit, renamed)
    if renamed:
        _rename_delay_imports(image, section, renamed)
        directories[pe.EXPORTS] = _rename_forwarders(image, section, renamed)
    _append(image, section)
    for index, directory in directories.items():
        reader.write(image.directories_offset + size_of(DataDirectory) * index, pack(directory))
