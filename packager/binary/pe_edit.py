"""Edits PE by appending one section with new resources and a new import directory."""

import struct
from collections.abc import Mapping
from xml.dom import minidom

from packager.binary import pe
from packager.binary.library import Edit
from packager.binary.pe import HIGH_BIT, Image, ResourcePath
from packager.binary.reader import FormatError, Reader, round_up

EMPTY_MANIFEST = '<assembly xmlns="urn:schemas-microsoft-com:asm.v1" manifestVersion="1.0"/>'
ENGLISH, WRITABLE_DATA, DOS_HEADER_SIZE = 1033, 0xC0000040, 64

Resources = Mapping[ResourcePath, tuple[bytes, int]]


class _Section:
    def __init__(self, address: int) -> None:
        self.address = address
        self.data = bytearray()

    def add(self, data: bytes) -> int:
        """Appends `data`, and returns its offset in the section."""
        at = len(self.data)
        self.data += data + bytes(-len(data) % 8)
        return at


def _manifest(image: Image, siblings: tuple[str, ...]) -> bytes:
    root = image.manifest() or minidom.parseString(EMPTY_MANIFEST).documentElement
    assert root is not None
    listed = pe.listed_files(root)
    for name in siblings:
        if name.lower() not in listed:
            tag = f"{root.prefix}:file" if root.prefix else "file"
            element = minidom.Document().createElementNS(root.namespaceURI, tag)
            element.setAttribute("name", name)
            root.appendChild(element)
    return b'<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n' + root.toxml().encode()


def _write_resources(section: _Section, resources: Resources, parent: ResourcePath = ()) -> int:
    if parent in resources:
        data, code_page = resources[parent]
        return section.add(struct.pack("<III4x", section.address + section.add(data), len(data), code_page))
    keys = dict.fromkeys(path[len(parent)] for path in resources if path[: len(parent)] == parent)
    names = [key for key in keys if isinstance(key, bytes)]
    numbers = sorted(key for key in keys if isinstance(key, int))
    at = section.add(struct.pack("<12xHH", len(names), len(numbers)) + bytes(8 * len(keys)))
    ordered: list[int | bytes] = [*names, *numbers]
    for index, key in enumerate(ordered):
        label = key if isinstance(key, int) else section.add(struct.pack("<H", len(key) // 2) + key) | HIGH_BIT
        target = _write_resources(section, resources, (*parent, key))
        struct.pack_into("<II", section.data, at + 16 + 8 * index, label, target)
    return at | HIGH_BIT


def _add_resources(image: Image, section: _Section, edit: Edit) -> tuple[int, int]:
    resources = {path: (image.read(at, size), page) for path, (at, size, page) in image.resources()}
    manifest = _manifest(image, edit.siblings)
    for path in [path for path in resources if path[:2] == pe.MANIFEST] or [(*pe.MANIFEST, ENGLISH)]:
        resources[path] = (manifest, 0)
    _write_resources(section, resources)
    return section.address, len(section.data)


def _add_imports(image: Image, section: _Section, edit: Edit) -> tuple[int, int]:
    def add(data: bytes) -> int:
        return section.address + section.add(data)

    rows = []
    # Added DLLs go first, so that they are loaded before a DLL that cannot find them itself.
    for name, library, _ in edit.link:
        thunk = 1 << 63 | int(name[1:]) if name.startswith("#") else add(b"\0\0%s\0" % name.encode())
        thunks = struct.pack("<QQ", thunk, 0)
        rows.append([add(thunks), 0, 0, add(library.encode() + b"\0"), add(thunks)])
    renamed = {old.lower(): new for old, new in edit.rename.items()}
    for names_at, _time, _chain, name_at, addresses_at in image.descriptors(pe.IMPORTS, 5, 3):
        new = renamed.get(pe.dll_name(image.text(name_at)).lower())
        rows.append([names_at, 0, 0, add(new.encode() + b"\0") if new else name_at, addresses_at])
    table = b"".join(struct.pack("<5I", *row) for row in rows) + bytes(20)
    return add(table), len(table)


def _make_room(image: Image) -> Image:
    """Frees a slot in the section table, over the DOS stub if there is no padding left."""
    reader = image.reader
    end = image.sections_at + 40 * len(image.sections)
    (limit,) = reader.unpack("<I", image.optional_at + 60)
    if image.directory_count <= pe.BOUND_IMPORTS or end + 40 - (image.header_at - DOS_HEADER_SIZE) > limit:
        raise FormatError("has no room in its header for another section")
    if end + 40 <= limit:
        return image
    headers = reader.read(image.header_at, end - image.header_at)
    reader.write(0x3C, struct.pack("<I", DOS_HEADER_SIZE) + headers.ljust(limit - DOS_HEADER_SIZE, b"\0"))
    return Image(reader)


def apply(reader: Reader, edit: Edit, _: str) -> None:
    image = _make_room(Image(reader))
    memory_step, file_step, image_size = reader.unpack("<II16xI", image.optional_at + 32)
    if not memory_step or not file_step:
        raise FormatError("has no section alignment")
    section = _Section(round_up(image_size, memory_step))
    directories = {pe.BOUND_IMPORTS: (0, 0)}
    if edit.siblings:
        directories[pe.RESOURCES] = _add_resources(image, section, edit)
    if edit.link or edit.rename:
        directories[pe.IMPORTS] = _add_imports(image, section, edit)
    size, start = len(section.data), round_up(reader.size, file_step)
    stored = round_up(size, file_step)
    reader.write(start, section.data.ljust(stored, b"\0"))
    header = struct.pack(pe.SECTION, b".bundle", size, section.address, stored, start, WRITABLE_DATA)
    reader.write(image.sections_at + 40 * len(image.sections), header)
    reader.write(image.header_at + 6, struct.pack("<H", len(image.sections) + 1))
    reader.write(image.optional_at + 56, struct.pack("<I", round_up(section.address + size, memory_step)))
    reader.write(image.optional_at + 64, bytes(4))  # no checksum: Windows asks for one in drivers only
    for index, span in directories.items():
        reader.write(image.optional_at + 112 + 8 * index, struct.pack("<II", *span))
