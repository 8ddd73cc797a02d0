"""Reads Mach-O files, thin or fat."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from packager.binary import codesign, dyld_rules
from packager.binary import macho_format as macho
from packager.binary.library import Defect, Dependency, Import, Library
from packager.binary.macho_format import LinkeditDataCommand, MachHeader
from packager.binary.macho_image import DEPENDENCY_COMMANDS, Image, arch_of, slice_for
from packager.binary.macho_trie import Export, read_exports
from packager.binary.reader import FormatError, Reader, Strings
from packager.rules import Code
from packager.systems.kinds import BinaryFormat, Os


class _ImportFormat(NamedTuple):
    record_type: type[macho.ChainedImport | macho.ChainedImportAddend | macho.ChainedImportAddend64]
    ordinal_bits: int
    name_shift: int


IMPORT_FORMATS = {
    1: _ImportFormat(macho.ChainedImport, ordinal_bits=8, name_shift=9),
    2: _ImportFormat(macho.ChainedImportAddend, ordinal_bits=8, name_shift=9),
    3: _ImportFormat(macho.ChainedImportAddend64, ordinal_bits=16, name_shift=32),
}


def signed_ordinal(word: int, bits: int) -> int:
    """Returns the library ordinal in the low bits of a word. Only its three highest values are negative."""
    ordinal = word % (1 << bits)
    negative = ordinal - (1 << bits)
    return negative if negative >= macho.BIND_SPECIAL_DYLIB_WEAK_LOOKUP else ordinal


def _chained_imports(reader: Reader, fixups: LinkeditDataCommand) -> Iterator[tuple[str, int]]:
    header = reader.record(macho.ChainedFixupsHeader, fixups.dataoff)
    if header.imports_format not in IMPORT_FORMATS:
        raise FormatError(f"has imports of the unknown format {header.imports_format}")
    record_type, ordinal_bits, name_shift = IMPORT_FORMATS[header.imports_format]
    strings = Strings(reader.read(fixups.dataoff + header.symbols_offset, fixups.datasize - header.symbols_offset))
    weak_flag = 1 << ordinal_bits
    for entry in reader.records(record_type, fixups.dataoff + header.imports_offset, header.imports_count):
        if not entry.bits & weak_flag:
            yield strings[entry.bits >> name_shift], signed_ordinal(entry.bits, ordinal_bits)


def _strong_imports(image: Image) -> Iterator[tuple[str, int]]:
    """Lists the imports that are not weak, each with its library ordinal."""
    if not image.header.flags & macho.MH_TWOLEVEL:
        return  # a flat-namespace file does not say which imports are the system's, so none can be checked
    if command := image.first(macho.LC_DYLD_CHAINED_FIXUPS):
        yield from _chained_imports(image.reader, command.fields(LinkeditDataCommand))
        return
    for name, symbol in image.external_symbols():
        is_defined = symbol.n_type & macho.N_TYPE
        if not is_defined and not symbol.n_desc & macho.N_WEAK_REF:
            high_byte = symbol.n_desc >> 8
            yield name, signed_ordinal(high_byte, 8)


def export_trie(image: Image) -> tuple[int, int] | None:
    """Returns the offset and the size of the export trie. Files from before 2009 have none."""
    if command := image.first(macho.LC_DYLD_EXPORTS_TRIE):
        trie = command.fields(LinkeditDataCommand)
        return trie.dataoff, trie.datasize
    if command := image.first(macho.LC_DYLD_INFO, macho.LC_DYLD_INFO_ONLY):
        info = command.fields(macho.DyldInfoCommand)
        return info.export_off, info.export_size
    return None


def _exports(image: Image) -> Iterator[Export]:
    if trie := export_trie(image):
        return read_exports(image.reader.read(*trie))
    return (Export(name) for name, symbol in image.external_symbols() if symbol.n_type & macho.N_TYPE)


def _signature_defects(image: Image, arch: str) -> Iterator[Defect]:
    fix = "Sign it again, with `codesign --force --sign -`."
    signature = image.signature()
    if signature is None and arch == "aarch64":
        yield Defect(Code.BAD_SIGNATURE, "is arm64 code without a signature", fix)
    if signature and not codesign.matches(image.reader, signature):
        yield Defect(Code.BAD_SIGNATURE, "was changed after it was signed", fix)


def read(reader: Reader, blank: Library) -> Library:
    reader = slice_for(reader, blank.arch)
    header = reader.record(MachHeader, 0)
    arch = arch_of(header.cputype, header.cpusubtype)
    if header.magic == macho.MH_MAGIC:
        return replace(blank, format=BinaryFormat.MACH_O, os=Os.MACOS, arch=f"{arch} (32-bit)")
    if header.filetype == macho.MH_EXECUTE and not blank.is_run:
        return replace(blank, is_program=True, defects=(Defect(Code.MALFORMED_BINARY, "is a program, not a library"),))
    image = Image(reader)
    dependencies = tuple(
        Dependency(command.text, command.dependency_kind) for command in image.all(*DEPENDENCY_COMMANDS)
    )
    # Imports from the file itself, the program or a weak definition are not the bundle's concern.
    libraries = {ordinal: dependency.name for ordinal, dependency in enumerate(dependencies, 1)}
    libraries[macho.BIND_SPECIAL_DYLIB_FLAT_LOOKUP] = ""
    exports = list(_exports(image))
    reexports = [export for export in exports if export.ordinal in libraries]
    # The symbol table lists what is only passed on as if it were imported. Chained fixups do not.
    passed_on = () if image.first(macho.LC_DYLD_CHAINED_FIXUPS) else {each.original or each.name for each in reexports}
    bound = ((name, ordinal) for name, ordinal in _strong_imports(image) if name not in passed_on)
    imports = [Import(name, libraries[ordinal]) for name, ordinal in bound if ordinal in libraries]
    built_for, identity, signature = image.built_for(), image.first(macho.LC_ID_DYLIB), image.signature()
    return replace(
        blank,
        format=BinaryFormat.MACH_O,
        os=None if built_for.other_platform else Os.MACOS,
        other_os=built_for.other_platform,
        arch=arch,
        soname=identity.text if identity else "",
        dependencies=dependencies,
        imports=tuple(imports),
        exports=frozenset(export.name for export in exports),
        forwarders={each.name: Import(each.original or each.name, libraries[each.ordinal]) for each in reexports},
        defects=(*dyld_rules.defects(image), *_signature_defects(image, arch)),
        rpath=tuple(command.text for command in image.all(macho.LC_RPATH)),
        min_os=built_for.min_os,
        is_program=header.filetype == macho.MH_EXECUTE,
        is_plug_in=header.filetype == macho.MH_BUNDLE,
        refuses_dlopen=bool(header.flags & macho.MH_NO_DYNAMIC_ACCESS),
        gets_fallback_paths=dyld_rules.gets_fallback_paths(built_for.sdk),
        vendor_signed=signature is not None and codesign.has_certificate(reader, signature),
    )
