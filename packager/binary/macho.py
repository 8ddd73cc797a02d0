"""Reads Mach-O files, thin or fat."""

import struct
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from packager.binary import codesign
from packager.binary.library import Defect, Import, Library, Need, NeedKind
from packager.binary.reader import MAX_NEEDS, Budget, FormatError, Reader, Strings

THIN, THIN_32 = b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe"
FAT = {b"\xca\xfe\xba\xbe": ">I4xII4x", b"\xca\xfe\xba\xbf": ">I4xQQ8x"}
MAGIC = (THIN, THIN_32, *FAT)
MACHINES = {7: "x86", 12: "arm", 0x1000007: "x86_64", 0x100000C: "aarch64"}
HEADER_SIZE, MH_DYLIB, MH_BUNDLE, MH_TWOLEVEL, MACOS = 32, 6, 8, 0x80, 1
LC_SYMTAB, LC_LOAD_DYLIB, LC_ID_DYLIB, LC_SEGMENT, LC_CODE_SIGNATURE = 0x2, 0xC, 0xD, 0x19, 0x1D
LC_VERSION_MIN, LC_BUILD_VERSION, LC_RPATH = 0x24, 0x32, 0x8000001C
LC_DYLD_INFO, LC_DYLD_INFO_ONLY, LC_EXPORTS_TRIE, LC_CHAINED_FIXUPS = 0x22, 0x80000022, 0x80000033, 0x80000034
DYLIBS: dict[int, NeedKind] = {
    LC_LOAD_DYLIB: "link",
    0x20: "link",  # lazy
    0x80000018: "weak",
    0x8000001F: "reexport",
    0x80000023: "link",  # upward
}
FLAT_LOOKUP, N_EXT, N_TYPE, N_STAB, N_WEAK_REF, EXPORT_REEXPORT = -2, 0x01, 0x0E, 0xE0, 0x40, 0x08


class Command(NamedTuple):
    type: int
    data: bytes

    def unpack(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack_from(layout, self.data, 8)

    @property
    def text(self) -> str:
        return Strings(self.data + b"\0")[self.unpack("<I")[0]]


def slice_for(reader: Reader, arch: str) -> Reader:
    """The slice of a fat file for `arch`, or its first if it has none."""
    layout = FAT.get(reader.read(0, 4))
    if layout is None:
        return reader
    (count,) = reader.unpack(">I", 4)
    if not 0 < count < 32:  # a Java class starts with the same four bytes
        raise FormatError("is not a native library")
    slices = list(reader.table(layout, 8, count))
    _, start, size = next((row for row in slices if MACHINES.get(row[0]) == arch), slices[0])
    reader.require(start, size)
    return Reader(reader.file, start, size)


class Image:
    """The load commands of one 64-bit slice."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        magic, kind, count, self.commands_size, self.flags = reader.unpack("<4s8xIIII", 0)
        if magic != THIN or kind not in (MH_DYLIB, MH_BUNDLE):
            raise FormatError("is not a dynamic library")
        data, at = reader.read(HEADER_SIZE, self.commands_size), 0
        self.commands: list[Command] = []
        for _ in range(count):
            command, size = struct.unpack_from("<II", data, at)
            if size < 8 or size % 8 or at + size > len(data) or count > MAX_NEEDS:
                raise FormatError("has a damaged load command")
            self.commands.append(Command(command, data[at : at + size]))
            at += size
        for segment in self.all(LC_SEGMENT):
            reader.require(*segment.unpack("<32xQQ"))

    def all(self, *types: int) -> list[Command]:
        return [command for command in self.commands if command.type in types]

    def symbols(self) -> Iterator[tuple[str, bool, int]]:
        """Each external symbol's name, whether it is defined here, and its description bits."""
        for command in self.all(LC_SYMTAB)[:1]:
            symbols_at, count, strings_at, size = command.unpack("<IIII")
            strings = Strings(self.reader.read(strings_at, size))
            for name_at, kind, description in self.reader.table("<IBxH8x", symbols_at, count):
                if kind & N_EXT and not kind & N_STAB:
                    yield strings[name_at], bool(kind & N_TYPE), description


def _strong_imports(image: Image) -> Iterator[tuple[str, int]]:
    """Names, each with the position of its library or a negative special value."""
    for command in image.all(LC_CHAINED_FIXUPS)[:1]:
        at, size = command.unpack("<II")
        imports_at, names_at, count, form = image.reader.unpack("<8xIIII", at)
        if form not in (1, 2, 3):
            raise FormatError(f"has imports of the unknown format {form}")
        layout, bits, shift = (("<I", 8, 9), ("<I4x", 8, 9), ("<Q8x", 16, 32))[form - 1]
        strings = Strings(image.reader.read(at + names_at, size - names_at))
        for (word,) in image.reader.table(layout, at + imports_at, count):
            if not word >> bits & 1:
                yield strings[word >> shift], (word + 3) % (1 << bits) - 3
        return
    for name, defined, description in image.symbols():
        if not defined and not description & N_WEAK_REF:
            yield name, ((description >> 8) + 2) % 256 - 2


def _number(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        value |= (data[at] & 0x7F) << shift
        at += 1
        if data[at - 1] < 0x80:
            return value, at
    raise FormatError("has a damaged export table")


def _trie(data: bytes) -> Iterator[tuple[str, int, str]]:
    """Each export's name and, if it is re-exported, its library's position and its name there."""
    budget, pending, seen = Budget(16 * len(data)), [(0, b"")] if data else [], set()
    while pending:
        start, prefix = pending.pop()
        if start in seen:
            raise FormatError("has a loop in its export table")
        seen.add(start)
        size, at = _number(data, start)
        if size:
            name, position, original = prefix.decode(errors="replace"), 0, ""
            if data[at] & EXPORT_REEXPORT:
                position, name_at = _number(data, _number(data, at)[1])
                original = data[name_at : at + size].rstrip(b"\0").decode(errors="replace")
                budget.spend(size)
            yield name, position, original or name
        at += size + 1
        for _ in range(data[at - 1]):
            end = data.index(b"\0", at)
            label = prefix + data[at:end]
            budget.spend(len(label))
            child, at = _number(data, end + 1)
            pending.append((child, label))


def _exports(image: Image) -> Iterator[tuple[str, int, str]]:
    for command in image.all(LC_EXPORTS_TRIE, LC_DYLD_INFO, LC_DYLD_INFO_ONLY):
        span = command.unpack("<II" if command.type == LC_EXPORTS_TRIE else "<32xII")
        return _trie(image.reader.read(*span))
    return ((name, 0, name) for name, defined, _ in image.symbols() if defined)


def _defects(image: Image, arch: str) -> Iterator[Defect]:
    for what, types in (("rpath", (LC_RPATH,)), ("library", tuple(DYLIBS))):
        for text, times in Counter(command.text for command in image.all(*types)).items():
            if times > 1:
                yield Defect("malformed-binary", f"names the {what} {text} twice, which dyld refuses")
    signatures = image.all(LC_CODE_SIGNATURE)
    if not signatures and arch == "aarch64":
        yield Defect("bad-signature", "is arm64 code without a signature")
    if signatures and not codesign.matches(image.reader, *signatures[0].unpack("<II")):
        yield Defect("bad-signature", "was changed after it was signed")


def _target(image: Image) -> tuple[str, str]:
    rows = [command.unpack("<II") for command in image.all(LC_BUILD_VERSION)]
    rows += [(MACOS, *command.unpack("<I")) for command in image.all(LC_VERSION_MIN)]
    versions = [f"{packed >> 16}.{packed >> 8 & 0xFF}" for system, packed in rows if system == MACOS]
    if rows and not versions:
        return f"Apple platform {rows[0][0]}", ""
    return "osx", versions[0] if versions else ""


def read(reader: Reader, blank: Library) -> Library:
    reader = slice_for(reader, blank.arch)
    magic, machine = reader.unpack("<4sI", 0)
    arch = MACHINES.get(machine, f"machine {machine:#x}")
    if magic == THIN_32:
        return replace(blank, os="osx", arch=f"{arch} (32-bit)")
    image = Image(reader)
    needs = tuple(Need(command.text, DYLIBS[command.type]) for command in image.all(*DYLIBS))
    providers = {FLAT_LOOKUP: ""} | {position: need.name for position, need in enumerate(needs, 1)}
    # Imports from the file itself, the program or a weak definition are not the bundle's concern.
    # A flat-namespace file does not say which imports are the system's, so none can be checked.
    wanted = _strong_imports(image) if image.flags & MH_TWOLEVEL else ()
    exports = list(_exports(image))
    system, min_os = _target(image)
    return replace(
        blank,
        os=system,
        arch=arch,
        own_name="".join(command.text for command in image.all(LC_ID_DYLIB)[:1]),
        needs=needs,
        imports=tuple(Import(name, providers[at]) for name, at in wanted if at in providers),
        exports=frozenset(name for name, _, _ in exports),
        forwarders={name: Import(there, providers[at]) for name, at, there in exports if at in providers},
        defects=tuple(_defects(image, arch)),
        rpath=tuple(command.text for command in image.all(LC_RPATH)),
        min_os=min_os,
    )
