"""Reads `lib/modules`, in which jlink stores a runtime's classes and resources. Names are those of imageFile.hpp."""

import struct
import zlib
from collections.abc import Iterator
from typing import IO, NamedTuple

from packager.binary.reader import FormatError

MAGIC = b"\xda\xda\xfe\xca"
MAX_INDEX = 256 << 20
# After the magic, the version, the flags and the count of resources: table_length, locations_size and strings_size.
_HEADER = struct.Struct("<16x3I")
# After the magic and the compressed size: the uncompressed size and the decompressor's name.
_COMPRESSED_HEADER = struct.Struct("<12xQI5x")
END, MODULE, PARENT, BASE, EXTENSION, OFFSET, COMPRESSED, UNCOMPRESSED = range(8)
LISTINGS = ("modules", "packages", "")  # these are no modules: they describe the folders of jrt:/


class Resource(NamedTuple):
    module: str
    name: str
    offset: int
    size: int  # as it is stored
    is_compressed: bool


def _attributes(locations: bytes, at: int) -> dict[int, int]:
    """Decodes a resource's attributes. Each starts with a byte: five bits of kind, and three of length less one."""
    values = {}
    while (kind := locations[at] >> 3) != END:
        end = at + 2 + (locations[at] & 7)
        values[kind], at = int.from_bytes(locations[at + 1 : end], "big"), end
    return values


class Image:
    def __init__(self, file: IO[bytes]) -> None:
        count, locations_size, strings_size = _HEADER.unpack(file.read(_HEADER.size))
        if 8 * count + locations_size + strings_size > MAX_INDEX:
            raise FormatError("has an index that is too large")
        file.seek(_HEADER.size + 4 * count)  # past the table that finds a resource by its name
        self._offsets = struct.unpack(f"<{count}I", file.read(4 * count))
        self._locations, self._strings = file.read(locations_size), file.read(strings_size)
        self._contents_at = file.tell()

    def _text(self, at: int) -> str:
        return self._strings[at : self._strings.index(0, at)].decode(errors="replace")

    def resources(self) -> Iterator[Resource]:
        for values in (_attributes(self._locations, at) for at in self._offsets):
            module, parent, base, ending = (self._text(values.get(k, 0)) for k in (MODULE, PARENT, BASE, EXTENSION))
            if module not in LISTINGS:
                name = ".".join(filter(None, ("/".join(filter(None, (parent, base))), ending)))
                size = values.get(COMPRESSED) or values.get(UNCOMPRESSED, 0)
                yield Resource(module, name, self._contents_at + values.get(OFFSET, 0), size, COMPRESSED in values)

    def read(self, file: IO[bytes], resource: Resource, most: int) -> bytes:
        """At most that many bytes from its start."""
        file.seek(resource.offset)
        if not resource.is_compressed:
            return file.read(min(resource.size, most))
        _, decompressor = _COMPRESSED_HEADER.unpack(file.read(_COMPRESSED_HEADER.size))
        if self._text(decompressor) != "zip":
            raise FormatError(f"is compressed with {self._text(decompressor)}, and only zip can be read")
        return zlib.decompressobj().decompress(file.read(min(resource.size, 2 * most)), most)
