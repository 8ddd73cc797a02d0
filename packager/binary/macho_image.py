"""One slice of a Mach-O file, as its load commands describe it."""

from collections.abc import Iterator
from typing import NamedTuple

from packager.binary import macho_format as macho
from packager.binary.library import DependencyKind
from packager.binary.macho_format import LinkeditDataCommand, MachHeader, SegmentCommand
from packager.binary.reader import MAX_DEPENDENCIES, FormatError, Reader, Strings
from packager.binary.records import Record, size_of, unpack, unpack_all

DEPENDENCY_COMMANDS: dict[int, DependencyKind] = {
    macho.LC_LOAD_DYLIB: "link",
    macho.LC_LAZY_LOAD_DYLIB: "link",
    macho.LC_LOAD_UPWARD_DYLIB: "link",
    macho.LC_LOAD_WEAK_DYLIB: "weak",
    macho.LC_REEXPORT_DYLIB: "reexport",
}
MAX_SLICES = 31  # a Java class starts with the same four bytes as a fat file, and then has a higher number
PAGE_SIZES = {"x86_64": 4096, "aarch64": 16384}
_FILE_TYPES = (macho.MH_DYLIB, macho.MH_BUNDLE, macho.MH_EXECUTE)
_OTHER_PLATFORMS = {
    macho.LC_VERSION_MIN_IPHONEOS: "iOS",
    macho.LC_VERSION_MIN_TVOS: "tvOS",
    macho.LC_VERSION_MIN_WATCHOS: "watchOS",
}
# What dyld takes for the SDK of a file that names no platform (UnsafeHeader::forEachPlatformLoadCommand).
_ASSUMED_SDKS = {"x86_64": (10, 5), "aarch64": (11, 0)}

Version = tuple[int, int]


class Command(NamedTuple):
    """A load command. `data` is all of it."""

    cmd: int
    data: bytes

    def fields(self, record_type: type[Record]) -> Record:
        return unpack(record_type, self.data)

    @property
    def text(self) -> str:
        """Returns the path in a dylib's or an rpath's command."""
        return Strings(self.data + b"\0")[self.fields(macho.TextCommand).text_offset]

    @property
    def dependency_kind(self) -> DependencyKind:
        """Tells how a dependency is loaded. Its flags count if it has them (UnsafeHeader::loadCommandToDylibKind)."""
        if self.fields(macho.TextCommand).text_offset == size_of(macho.DylibUseCommand):
            use = self.fields(macho.DylibUseCommand)
            if use.marker == macho.DYLIB_USE_MARKER and use.flags & macho.DYLIB_USE_REEXPORT:
                return "reexport"
            if use.marker == macho.DYLIB_USE_MARKER:
                return "weak" if use.flags & macho.DYLIB_USE_WEAK_LINK else "link"
        return DEPENDENCY_COMMANDS[self.cmd]


class Segment(NamedTuple):
    name: str
    header: SegmentCommand
    command: Command

    def sections(self) -> Iterator[macho.Section]:
        return unpack_all(macho.Section, self.command.data[size_of(SegmentCommand) :])


class BuiltFor(NamedTuple):
    other_platform: str = ""  # empty for macOS
    min_os: str = ""
    sdk: Version = (0, 0)


def arch_of(cputype: int, cpusubtype: int) -> str:
    """A JVM is plain arm64, and such a process cannot load arm64e (GradedArchitectures.cpp)."""
    arch = macho.MACHINES.get(cputype, f"machine {cputype:#x}")
    is_arm64e = arch == "aarch64" and cpusubtype & ~macho.CPU_SUBTYPE_MASK == macho.CPU_SUBTYPE_ARM64E
    return "arm64e" if is_arm64e else arch


def slice_for(reader: Reader, arch: str) -> Reader:
    """Returns the slice of a fat file for `arch`, or its first if it has none. Any other file is its own slice."""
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
    chosen = next((each for each in slices if arch_of(each.cputype, each.cpusubtype) == arch), slices[0])
    reader.require(chosen.offset, chosen.size)
    return Reader(reader.file, chosen.offset, chosen.size)


def _major_and_minor(packed: int) -> Version:
    return packed >> 16, (packed >> 8) & 0xFF


def _macos(min_os: int, sdk: int) -> BuiltFor:
    major, minor = _major_and_minor(min_os)
    return BuiltFor("", f"{major}.{minor}", _major_and_minor(sdk))


class Image:
    """The load commands of one 64-bit slice."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.header = reader.record(MachHeader, 0)
        if self.header.magic != macho.MH_MAGIC_64 or self.header.filetype not in _FILE_TYPES:
            raise FormatError("is not a dynamic library")
        self.arch = arch_of(self.header.cputype, self.header.cpusubtype)
        self.commands = list(self._read_commands())
        self.segments = list(self._read_segments())

    def _read_commands(self) -> Iterator[Command]:
        if self.header.ncmds > MAX_DEPENDENCIES:
            raise FormatError("has a damaged load command")
        data = self.reader.read(size_of(MachHeader), self.header.sizeofcmds)
        offset = 0
        for _ in range(self.header.ncmds):
            cmd, size = unpack(macho.LoadCommand, data, offset)
            if size == 0 or size % macho.COMMAND_ALIGNMENT or offset + size > len(data):
                raise FormatError("has a damaged load command")
            yield Command(cmd, data[offset : offset + size])
            offset += size

    def _read_segments(self) -> Iterator[Segment]:
        for command in self.all(macho.LC_SEGMENT_64):
            header = command.fields(SegmentCommand)
            self.reader.require(header.fileoff, header.filesize)
            if len(command.data) != size_of(SegmentCommand) + header.nsects * size_of(macho.Section):
                raise FormatError("has a damaged load command")
            yield Segment(header.segname.partition(b"\0")[0].decode(errors="replace"), header, command)

    def segment(self, name: str) -> Segment | None:
        return next((segment for segment in self.segments if segment.name == name), None)

    def built_for(self) -> BuiltFor:
        """Mac Catalyst may stand beside macOS. Any other platform makes it unloadable (PlatformAndVersions::zip)."""
        builds = [command.fields(macho.BuildVersionCommand) for command in self.all(macho.LC_BUILD_VERSION)]
        others = [_OTHER_PLATFORMS[command.cmd] for command in self.all(*_OTHER_PLATFORMS)]
        allowed = (macho.PLATFORM_MACOS, macho.PLATFORM_MACCATALYST)
        others += [f"Apple platform {build.platform}" for build in builds if build.platform not in allowed]
        if others:
            return BuiltFor(others[0])
        for build in builds:
            if build.platform == macho.PLATFORM_MACOS:
                return _macos(build.minos, build.sdk)
        if command := self.first(macho.LC_VERSION_MIN_MACOSX):
            oldest = command.fields(macho.VersionMinCommand)
            return _macos(oldest.version, oldest.sdk or oldest.version)  # the first form had no field for the SDK
        return BuiltFor("Mac Catalyst") if builds else BuiltFor(sdk=_ASSUMED_SDKS.get(self.arch, (0, 0)))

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
