"""The text that is compiled into a file. It shows what the file may open or look up by name."""

from packager.binary import elf_format as elf
from packager.binary.elf import Image
from packager.binary.elf_strip import section_names
from packager.binary.library import Library
from packager.binary.reader import Reader
from packager.files import disk
from packager.systems.kinds import BinaryFormat

_CONSTANT_SECTIONS = (".rodata", ".lrodata", ".data")


def constant_data(library: Library) -> bytes:
    """Of an ELF file that lists its sections, the code and the symbols are left out. Any other file is read whole."""
    with library.path.open("rb") as file:
        if library.format == BinaryFormat.ELF and (library.dependencies or not library.is_program):
            image = Image(Reader(file))
            if sections := [
                section
                for section, name in zip(image.sections, section_names(image), strict=True)
                if section.sh_type == elf.SHT_PROGBITS and name.startswith(_CONSTANT_SECTIONS)
            ]:
                spans = ((each.sh_offset, each.sh_offset + each.sh_size) for each in sections)
                return b"".join(piece for span in spans for piece in (*disk.pieces_between(file, *span), b"\0"))
        file.seek(0)
        return file.read()
