"""The records and constants of PE32+. Fields bear the names of Microsoft's specification, in lower case."""

from typing import Annotated, NamedTuple

from packager.binary.records import U8, U16, U32, U64, Bytes4, Bytes8, Bytes16

MAGIC = (b"MZ",)
SIGNATURE = b"PE\0\0"
MACHINES = {0x14C: "x86", 0x1C4: "arm", 0x8664: "x86_64", 0xAA64: "aarch64"}
PE32_PLUS = 0x20B
IMAGE_FILE_DLL = 0x2000
IMAGE_SCN_MEM_EXECUTE = 0x20000000
WRITABLE_DATA = 0xC0000040  # a section's characteristics
MAX_SECTIONS = 96
MAX_FILE_ALIGNMENT = 1 << 16

# Indexes of the data directories.
EXPORTS = 0
IMPORTS = 1
RESOURCES = 2
CERTIFICATE = 4
LOAD_CONFIG = 10
BOUND_IMPORTS = 11
DELAY_IMPORTS = 13
DIRECTORY_COUNT = 16

IMPORT_BY_ORDINAL = 1 << 63
ORDINAL_MASK = 0xFFFF
HINT_SIZE = 2  # an imported name follows a hint of this many bytes

# In a resource entry this bit marks a name that is text, and a target that is another table.
RESOURCE_INDIRECT = 1 << 31
RT_RCDATA = 10
RT_MANIFEST = 24
DLL_MANIFEST_ID = 2
ENGLISH = 1033

LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR = 0x100
LOAD_LIBRARY_SEARCH_ANY = 0x1F00  # any of these flags replaces the usual search


class DosHeader(NamedTuple):
    unused: Annotated[bytes, "60s"]
    e_lfanew: U32  # the offset of the file header


class FileHeader(NamedTuple):
    signature: Bytes4
    machine: U16
    number_of_sections: U16
    time_date_stamp: U32
    pointer_to_symbol_table: U32
    number_of_symbols: U32
    size_of_optional_header: U16
    characteristics: U16


class OptionalHeader(NamedTuple):
    """Without the data directories that follow it."""

    magic: U16
    major_linker_version: U8
    minor_linker_version: U8
    size_of_code: U32
    size_of_initialized_data: U32
    size_of_uninitialized_data: U32
    address_of_entry_point: U32
    base_of_code: U32
    image_base: U64
    section_alignment: U32
    file_alignment: U32
    major_operating_system_version: U16
    minor_operating_system_version: U16
    major_image_version: U16
    minor_image_version: U16
    major_subsystem_version: U16
    minor_subsystem_version: U16
    win32_version_value: U32
    size_of_image: U32
    size_of_headers: U32
    check_sum: U32
    subsystem: U16
    dll_characteristics: U16
    stack_sizes: Bytes16
    heap_sizes: Bytes16
    loader_flags: U32
    number_of_rva_and_sizes: U32


class DataDirectory(NamedTuple):
    virtual_address: U32 = 0
    size: U32 = 0


class Section(NamedTuple):
    name: Bytes8
    virtual_size: U32
    virtual_address: U32
    size_of_raw_data: U32
    pointer_to_raw_data: U32
    pointer_to_relocations: U32 = 0
    pointer_to_linenumbers: U32 = 0
    number_of_relocations: U16 = 0
    number_of_linenumbers: U16 = 0
    characteristics: U32 = 0


class ImportDescriptor(NamedTuple):
    import_lookup_table: U32 = 0
    time_date_stamp: U32 = 0
    forwarder_chain: U32 = 0
    name: U32 = 0
    import_address_table: U32 = 0


class DelayImportDescriptor(NamedTuple):
    attributes: U32
    name: U32
    module_handle: U32
    import_address_table: U32
    import_name_table: U32
    bound_import_table: U32
    unload_import_table: U32
    time_date_stamp: U32


class Thunk(NamedTuple):
    """An entry of an import table: an ordinal, or the address of a hint and a name."""

    value: U64


class ExportDirectory(NamedTuple):
    export_flags: U32
    time_date_stamp: U32
    major_version: U16
    minor_version: U16
    name: U32
    ordinal_base: U32
    address_table_entries: U32
    number_of_name_pointers: U32
    export_address_table: U32
    name_pointer_table: U32
    ordinal_table: U32


class ResourceTable(NamedTuple):
    characteristics: U32 = 0
    time_date_stamp: U32 = 0
    major_version: U16 = 0
    minor_version: U16 = 0
    number_of_name_entries: U16 = 0
    number_of_id_entries: U16 = 0


class ResourceEntry(NamedTuple):
    name_or_id: U32
    offset: U32


class ResourceData(NamedTuple):
    data_rva: U32
    size: U32
    codepage: U32
    reserved: U32 = 0


class LoadConfig(NamedTuple):
    """As far as the one field that matters here."""

    size: U32
    unused: Annotated[bytes, "74s"]
    dependent_load_flags: U16


class Word(NamedTuple):
    value: U16


class Dword(NamedTuple):
    value: U32
