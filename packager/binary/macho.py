"""Reads Mach-O files, thin or fat."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from packager.binary import codesign
from packager.binary import macho_format as macho
from packager.binary.library import Defect, Import, Library, Need, NeedKind
from packager.binary.macho_format import LinkeditDataCommand, MachHeader, SegmentCommand
from packager.binary.macho_trie import Export, read_exports
from packager.binary.reader import MAX_NEEDS, FormatError, Reader, Strings
from packager.binary.records import Record, size_of, unpack

DEPENDENCY_COMMANDS: dict[int, NeedKind] = {
    macho.LC_LOAD_DYLIB: "link",
    macho.LC_LAZY_LOAD_DYLIB: "link",
    macho.LC_LOAD_UPWARD_DYLIB: "link",
    macho.LC_LOAD_WEAK_DYLIB: "weak",
    macho.LC_REEXPORT_DYLIB: "reexport",
}
MAX_SLICES = 31  # a Java class starts with the same four bytes as a fat file, and then has a higher number

# dyld refuses a repeated rpath or dependency by the SDK that a file was built with (its Policy.cpp).
FIRST_SDK_WITHOUT_REPEATS = (15, 4)
# The dyld of macOS 15.4, and no later one, also refuses a repeated dependency from this SDK on.
FIRST_SDK_AT_RISK = (15, 0)


class _ImportFormat(NamedTuple):
    record_type: type[macho.ChainedImport | macho.ChainedImportAddend | macho.ChainedImportAddend64]
    ordinal_bits: int
    name_shift: int


_IMPORT_FORMATS = {
    1: _ImportFormat(macho.ChainedImport, ordinal_bits=8, name_shift=9),
    2: _ImportFormat(macho.ChainedImportAddend, ordinal_bits=8, name_shift=9),
    3: _ImportFormat(macho.ChainedImportAddend64, ordinal_bits=16, name_shift=32),
}


class Command(NamedTuple):
    """A load command. `data` is all of it."""

    cmd: int
    data: bytes

    def fields(self, record_type: type[Record]) -> Record:
        return unpack(record_type, self.data)

    @property
    def text(self) -> str:
        """The path in a dylib's or an rpath's command."""
        return Strings(self.data + b"\0")[self.fields(macho.TextCommand).text_offset]


class _Target(NamedTuple):
    os: str
    min_os: str = ""
    sdk: tuple[int, int] = (0, 0)


def slice_for(reader: Reader, arch: str) -> Reader:
    """The slice of a fat file for `arch`, or its first if it has none. Any other file is its own slice."""
    header = reader.record(macho.FatHeader, 0)
    if header.magic not in (macho.FAT_MAGIC, macho.FAT_MAGIC_64):
        return reader
    if not 0 < header.nfat_arch <= MAX_SLICES:
        raise FormatError("is not a native library")
    slices: list[macho.FatArch | macho.FatArch64]
    if header.magic == macho.FAT_MAGIC:
        slices = list(reader.records(macho.FatArch, size_of(macho.FatHeader), header.nfat_arch))
    else:
        slices = list(reader.records(macho.FatArch64, size_of(macho.FatHeader), header.nfat_arch))
    chosen = next((each for each in slices if macho.MACHINES.get(each.cputype) == arch), slices[0])
    reader.require(chosen.offset, chosen.size)
    return Reader(reader.file, chosen.offset, chosen.size)


class Image:
    """The load commands of one 64-bit slice."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.header = reader.record(MachHeader, 0)
        if self.header.magic != macho.MH_MAGIC_64 or self.header.filetype not in (macho.MH_DYLIB, macho.MH_BUNDLE):
            raise FormatError("is not a dynamic library")
        self.commands = list(self._read_commands())
        for command in self.all(macho.LC_SEGMENT_64):
            segment = command.fields(SegmentCommand)
            reader.require(segment.fileoff, segment.filesize)

    def _read_commands(self) -> Iterator[Command]:
        if self.header.ncmds > MAX_NEEDS:
            raise FormatError("has a damaged load command")
        data = self.reader.read(size_of(MachHeader), self.header.sizeofcmds)
        offset = 0
        for _ in range(self.header.ncmds):
            cmd, size = unpack(macho.LoadCommand, data, offset)
            if size == 0 or size % macho.COMMAND_ALIGNMENT or offset + size > len(data):
                raise FormatError("has a damaged load command")
            yield Command(cmd, data[offset : offset + size])
            offset += size

    def all(self, *kinds: int) -> list[Command]:
        return [command for command in self.commands if command.cmd in kinds]

    def first(self, *kinds: int) -> Command | None:
        return next(iter(self.all(*kinds)), None)

    def signature(self) -> LinkeditDataCommand | None:
        command = self.first(macho.LC_CODE_SIGNATURE)
        return command.fields(LinkeditDataCommand) if command else None

    def external_symbols(self) -> Iterator[tuple[str, macho.Nlist]]:
        if command := self.first(macho.LC_SYMTAB):
            table = command.fields(macho.SymtabCommand)
            strings = Strings(self.reader.read(table.stroff, table.strsize))
            for symbol in self.reader.records(macho.Nlist, table.symoff, table.nsyms):
                if symbol.n_type & macho.N_EXT and not symbol.n_type & macho.N_STAB:
                    yield strings[symbol.n_strx], symbol


def _signed_ordinal(word: int, bits: int) -> int:
    """The library ordinal in the low bits of a word. Only its three highest values are negative."""
    ordinal = word % (1 << bits)
    negative = ordinal - (1 << bits)
    return negative if negative >= macho.BIND_SPECIAL_DYLIB_WEAK_LOOKUP else ordinal


def _chained_imports(reader: Reader, fixups: LinkeditDataCommand) -> Iterator[tuple[str, int]]:
    header = reader.record(macho.ChainedFixupsHeader, fixups.dataoff)
    if header.imports_format not in _IMPORT_FORMATS:
        raise FormatError(f"has imports of the unknown format {header.imports_format}")
    record_type, ordinal_bits, name_shift = _IMPORT_FORMATS[header.imports_format]
    strings = Strings(reader.read(fixups.dataoff + header.symbols_offset, fixups.datasize - header.symbols_offset))
    weak_flag = 1 << ordinal_bits
    for entry in reader.records(record_type, fixups.dataoff + header.imports_offset, header.imports_count):
        if not entry.bits & weak_flag:
            yield strings[entry.bits >> name_shift], _signed_ordinal(entry.bits, ordinal_bits)


def _strong_imports(image: Image) -> Iterator[tuple[str, int]]:
    """Names, each with its library ordinal."""
    if not image.header.flags & macho.MH_TWOLEVEL:
        return  # a flat-namespace file does not say which imports are the system's, so none can be checked
    if command := image.first(macho.LC_DYLD_CHAINED_FIXUPS):
        yield from _chained_imports(image.reader, command.fields(LinkeditDataCommand))
        return
    for name, symbol in image.external_symbols():
        is_defined = symbol.n_type & macho.N_TYPE
        if not is_defined and not symbol.n_desc & macho.N_WEAK_REF:
            high_byte = symbol.n_desc >> 8
            yield name, _signed_ordinal(high_byte, 8)


def _exports(image: Image) -> Iterator[Export]:
    if command := image.first(macho.LC_DYLD_EXPORTS_TRIE):
        trie = command.fields(LinkeditDataCommand)
        return read_exports(image.reader.read(trie.dataoff, trie.datasize))
    if command := image.first(macho.LC_DYLD_INFO, macho.LC_DYLD_INFO_ONLY):
        info = command.fields(macho.DyldInfoCommand)
        return read_exports(image.reader.read(info.export_off, info.export_size))
    return (Export(name) for name, symbol in image.external_symbols() if symbol.n_type & macho.N_TYPE)


def _repeated(commands: list[Command]) -> list[str]:
    return [text for text, times in Counter(command.text for command in commands).items() if times > 1]


def _repeat_defects(image: Image, sdk: tuple[int, int]) -> Iterator[Defect]:
    fix = "Link it again, naming each rpath and library once."
    libraries = [f"the library {path}" for path in _repeated(image.all(*DEPENDENCY_COMMANDS))]
    rpaths = [f"the rpath {path}" for path in _repeated(image.all(macho.LC_RPATH))]
    if sdk >= FIRST_SDK_WITHOUT_REPEATS:
        for what in rpaths + libraries:
            yield Defect("malformed-binary", f"names {what} twice, which dyld refuses from the 2025 SDKs on", fix)
    elif sdk >= FIRST_SDK_AT_RISK:
        for what in libraries:
            yield Defect("malformed-binary", f"names {what} twice, which macOS 15.4's dyld refuses", fix, "warning")


def _signature_defects(image: Image, arch: str) -> Iterator[Defect]:
    fix = "Sign it again, with `codesign --force --sign -`."
    signature = image.signature()
    if signature is None and arch == "aarch64":
        yield Defect("bad-signature", "is arm64 code without a signature", fix)
    if signature and not codesign.matches(image.reader, signature):
        yield Defect("bad-signature", "was changed after it was signed", fix)


def _major_and_minor(packed: int) -> tuple[int, int]:
    return packed >> 16, (packed >> 8) & 0xFF


def _macos(min_os: int, sdk: int) -> _Target:
    major, minor = _major_and_minor(min_os)
    return _Target("osx", f"{major}.{minor}", _major_and_minor(sdk))


def _target(image: Image) -> _Target:
    builds = [command.fields(macho.BuildVersionCommand) for command in image.all(macho.LC_BUILD_VERSION)]
    for build in builds:
        if build.platform == macho.PLATFORM_MACOS:
            return _macos(build.minos, build.sdk)
    if command := image.first(macho.LC_VERSION_MIN_MACOSX):
        oldest = command.fields(macho.VersionMinCommand)
        return _macos(oldest.version, oldest.sdk)
    return _Target(f"Apple platform {builds[0].platform}" if builds else "osx")


def read(reader: Reader, blank: Library) -> Library:
    reader = slice_for(reader, blank.arch)
    header = reader.record(MachHeader, 0)
    arch = macho.MACHINES.get(header.cputype, f"machine {header.cputype:#x}")
    if header.magic == macho.MH_MAGIC:
        return replace(blank, os="osx", arch=f"{arch} (32-bit)")
    if header.filetype == macho.MH_EXECUTE:
        return replace(blank, is_program=True, defects=(Defect("malformed-binary", "is a program, not a library"),))
    image = Image(reader)
    needs = tuple(Need(command.text, DEPENDENCY_COMMANDS[command.cmd]) for command in image.all(*DEPENDENCY_COMMANDS))
    # Imports from the file itself, the program or a weak definition are not the bundle's concern.
    libraries = {ordinal: need.name for ordinal, need in enumerate(needs, 1)}
    libraries[macho.BIND_SPECIAL_DYLIB_FLAT_LOOKUP] = ""
    imports = [Import(name, libraries[ordinal]) for name, ordinal in _strong_imports(image) if ordinal in libraries]
    exports = list(_exports(image))
    reexports = [export for export in exports if export.ordinal in libraries]
    target, identity, signature = _target(image), image.first(macho.LC_ID_DYLIB), image.signature()
    return replace(
        blank,
        os=target.os,
        arch=arch,
        own_name=identity.text if identity else "",
        needs=needs,
        imports=tuple(imports),
        exports=frozenset(export.name for export in exports),
        forwarders={name: Import(original or name, libraries[ordinal]) for name, ordinal, original in reexports},
        defects=(*_repeat_defects(image, target.sdk), *_signature_defects(image, arch)),
        rpath=tuple(command.text for command in image.all(macho.LC_RPATH)),
        min_os=target.min_os,
        vendor_signed=signature is not None and codesign.has_certificate(reader, signature),
    )
