"""The faults for which dyld refuses a file, whatever else is loaded. No dyld has been run to confirm them.

Each rule names the function of dyld-1378 that it follows. Unless it says otherwise, that is in
mach_o/UnsafeHeader.cpp, and the SDK from which the rule holds is in mach_o/Policy.cpp. dyld first made these checks in
macOS 15.4 (dyld-1284). In macOS 12 to 15.3, JustInTimeLoader.cpp has the call switched off.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

from packager.binary import macho_format as macho
from packager.binary.library import Defect
from packager.binary.macho_image import DEPENDENCY_COMMANDS, PAGE_SIZES, Command, Image, Segment, Version
from packager.binary.records import size_of
from packager.rules import Code

ANY_SDK = (0, 0)
FIRST_SDK = (10, 0)
FIRST_SDK_WITHOUT_FALLBACK = (14, 0)  # MachOFile::enforceFormat, which calls it "2022"
VALIDATING_MACOS = "15.4"
STRING_TABLE_ALIGNMENT = 8
BUILD_TOOL_SIZE = 8
READ_WRITE = macho.VM_PROT_READ | macho.VM_PROT_WRITE
READ_EXECUTE = macho.VM_PROT_READ | macho.VM_PROT_EXECUTE
FIX = "`packager bundle` fixes it. Otherwise link it again, with a current linker."
RELINK = "Link it again with a current linker, and check any tool that changes it afterwards."

_KNOWN_REQUIRED_COMMANDS = frozenset(
    {
        *DEPENDENCY_COMMANDS,
        macho.LC_RPATH,
        macho.LC_MAIN,
        macho.LC_DYLD_INFO_ONLY,
        macho.LC_DYLD_EXPORTS_TRIE,
        macho.LC_DYLD_CHAINED_FIXUPS,
    }
)
_COMMAND_SIZES = {
    macho.LC_SYMTAB: size_of(macho.SymtabCommand),
    macho.LC_DYSYMTAB: 80,
    macho.LC_UUID: size_of(macho.UuidCommand),
    macho.LC_VERSION_MIN_MACOSX: size_of(macho.VersionMinCommand),
    **dict.fromkeys((macho.LC_DYLD_INFO, macho.LC_DYLD_INFO_ONLY), size_of(macho.DyldInfoCommand)),
    **dict.fromkeys(
        (
            macho.LC_SEGMENT_SPLIT_INFO,
            macho.LC_FUNCTION_STARTS,
            macho.LC_DYLD_EXPORTS_TRIE,
            macho.LC_DYLD_CHAINED_FIXUPS,
        ),
        size_of(macho.LinkeditDataCommand),
    ),
}


class Rule(NamedTuple):
    faults: Callable[[Image], Iterator[str]]  # each completes "<file> ..."
    first_sdk: Version = ANY_SDK  # files that were built with an older one are exempt
    first_macos: str = VALIDATING_MACOS  # empty if every macOS refuses it
    accepted_again_before: Version = ANY_SDK  # macOS 26 allows the SDKs before this one, which macOS 15 does not
    is_fixable: bool = False


def _unreadable_commands(image: Image) -> Iterator[str]:
    """validStructureLoadCommands"""
    for command in image.commands:
        expected = _COMMAND_SIZES.get(command.cmd, len(command.data))
        if command.cmd == macho.LC_BUILD_VERSION:
            tools = command.fields(macho.BuildVersionCommand).ntools
            expected = size_of(macho.BuildVersionCommand) + tools * BUILD_TOOL_SIZE
        has_text = command.cmd in (*DEPENDENCY_COMMANDS, macho.LC_ID_DYLIB, macho.LC_RPATH)
        if len(command.data) != expected:
            yield f"has a load command {command.cmd:#x} of the wrong size"
        elif has_text and b"\0" not in command.data[command.fields(macho.TextCommand).text_offset :]:
            yield f"has a load command {command.cmd:#x} whose path does not end in it"
        elif command.cmd & macho.LC_REQ_DYLD and command.cmd not in _KNOWN_REQUIRED_COMMANDS:
            yield f"has the unknown, required load command {command.cmd:#x}"


def _several_uuids(image: Image) -> Iterator[str]:
    """validSemanticsUUID"""
    if len(image.all(macho.LC_UUID)) > 1:
        yield "has more than one LC_UUID"


def no_uuid(image: Image) -> Iterator[str]:
    """validSemanticsUUID"""
    if not image.first(macho.LC_UUID):
        yield "has no LC_UUID"


def _wrong_install_names(image: Image) -> Iterator[str]:
    """validSemanticsInstallName"""
    count = len(image.all(macho.LC_ID_DYLIB))
    if image.header.filetype == macho.MH_BUNDLE and count:
        yield "is an MH_BUNDLE with an install name"
    elif image.header.filetype == macho.MH_DYLIB and count != 1:
        yield f"has {count} install names, and not one"


def _repeated(commands: Sequence[Command]) -> list[str]:
    return [text for text, times in Counter(command.text for command in commands).items() if times > 1]


def repeated_libraries(image: Image) -> Iterator[str]:
    """validSemanticsLinkedDylibs"""
    return (f"names the library {path} twice" for path in _repeated(image.all(*DEPENDENCY_COMMANDS)))


def no_libraries(image: Image) -> Iterator[str]:
    """validSemanticsLinkedDylibs"""
    if not image.first(*DEPENDENCY_COMMANDS):
        yield "links no library, not even libSystem"


def _repeated_rpaths(image: Image) -> Iterator[str]:
    """validSemanticsRPath"""
    return (f"names the rpath {path} twice" for path in _repeated(image.all(macho.LC_RPATH)))


def _is_mapped(segment: Segment) -> bool:
    """Go's linker writes debugging data in a segment that takes no memory."""
    return bool(segment.header.vmsize or segment.header.initprot)


def _mapped_segments(image: Image) -> list[Segment]:
    return list(filter(_is_mapped, image.segments))


def _oversized_linkedit(image: Image) -> Iterator[str]:
    """validSegment. Tools that add a signature forget this size."""
    linkedit = image.segment("__LINKEDIT")
    if linkedit and linkedit.header.filesize > linkedit.header.vmsize:
        yield "has a __LINKEDIT segment that is larger in the file than in memory"


def _impossible_segments(image: Image) -> Iterator[str]:
    """validSegment"""
    for segment in _mapped_segments(image):
        header = segment.header
        if header.filesize > header.vmsize and segment.name != "__LINKEDIT":
            yield f"has a {segment.name} segment that is larger in the file than in memory"
        if header.initprot & ~(READ_WRITE | READ_EXECUTE):
            yield f"has unknown permissions on its {segment.name} segment"
        if any(section.addr < header.vmaddr for section in segment.sections()):
            yield f"has a section that starts before its {segment.name} segment"


def _overlong_sections(image: Image) -> Iterator[str]:
    """validSegment"""
    for segment in _mapped_segments(image):
        end = segment.header.vmaddr + segment.header.vmsize
        if any(section.addr + section.size > end for section in segment.sections()):
            yield f"has a section that ends after its {segment.name} segment"


def _permissions_other_than(wanted: int, words: str, *names: str) -> Callable[[Image], Iterator[str]]:
    """validSegment"""

    def faults(image: Image) -> Iterator[str]:
        for segment in _mapped_segments(image):
            if segment.name in names and segment.header.initprot != wanted:
                yield f"has a {segment.name} segment whose permissions are not {words}"

    return faults


wrong_linkedit_permissions = _permissions_other_than(macho.VM_PROT_READ, "r--", "__LINKEDIT")


def _constants_left_writable(image: Image) -> Iterator[str]:
    """validSegment. It allows a dylib that was prepared for the system's shared cache."""
    constants, split_info = image.segment("__DATA_CONST"), image.first(macho.LC_SEGMENT_SPLIT_INFO)
    is_for_the_cache = split_info is not None and split_info.fields(macho.LinkeditDataCommand).datasize > 0
    if constants and not constants.header.flags & macho.SG_READ_ONLY and not is_for_the_cache:
        yield "has a __DATA_CONST segment without the flag SG_READ_ONLY"


def _misplaced_text(image: Image) -> Iterator[str]:
    """validSemanticsSegments"""
    text = image.segment("__TEXT")
    if text is None:
        yield "has no __TEXT segment"
    elif text.header.fileoff != 0 or text.header.filesize < size_of(macho.MachHeader) + image.header.sizeofcmds:
        yield "has a __TEXT segment that does not hold its header and load commands"


def _overlap(start: int, size: int, other_start: int, other_size: int) -> bool:
    return other_start < start + size and start < other_start + other_size


def _overlapping_segments(image: Image) -> Iterator[str]:
    """validSemanticsSegments"""
    for first, second in combinations(image.segments, 2):
        one, other = first.header, second.header
        in_memory = _overlap(one.vmaddr, one.vmsize, other.vmaddr, other.vmsize)
        if in_memory or _overlap(one.fileoff, one.filesize, other.fileoff, other.filesize):
            yield f"has the segments {first.name} and {second.name} in one place"
            return


def _repeated_segment_names(image: Image) -> Iterator[str]:
    """validSemanticsSegments"""
    counts = Counter(segment.name for segment in image.segments)
    return (f"has two segments called {name}" for name, times in counts.items() if times > 1)


def _segments_out_of_order(image: Image) -> Iterator[str]:
    """validSemanticsSegments, which does not look at the last segment."""
    for before, after in pairwise(image.segments[:-1]):
        is_earlier_in_file = after.header.filesize > 0 and after.header.fileoff < before.header.fileoff
        if is_earlier_in_file or after.header.vmaddr < before.header.vmaddr:
            yield f"has its {after.name} segment out of order"


def _unmappable_segments(image: Image) -> Iterator[str]:
    """Loader::mapSegments in dyld/Loader.cpp, whose mmap takes whole pages only."""
    page = PAGE_SIZES.get(image.arch, 1)
    for segment in _mapped_segments(image):
        if segment.header.filesize and (segment.header.fileoff % page or segment.header.vmaddr % page):
            yield f"has a {segment.name} segment that does not start on a page of {page >> 10} KB"
            return


def _misaligned_slice(image: Image) -> Iterator[str]:
    """FatFile::isValidSlice in common/MachOFile.cpp"""
    if image.reader.start % PAGE_SIZES.get(image.arch, 1):
        yield "is a fat file whose slice for this CPU does not start on a page"


def misaligned_strings(image: Image) -> Iterator[str]:
    """The source of macOS 27's dyld was not available. This follows its message in llvm/llvm-project#203678."""
    command = image.first(macho.LC_SYMTAB)
    if command and command.fields(macho.SymtabCommand).stroff % STRING_TABLE_ALIGNMENT:
        yield "has a string table that is not aligned to 8 bytes, as llvm-strip leaves it"


RULES = (
    Rule(_unreadable_commands),
    Rule(_several_uuids, is_fixable=True),
    Rule(no_uuid, (12, 0), is_fixable=True),
    Rule(_wrong_install_names, is_fixable=True),
    Rule(repeated_libraries, (15, 0), accepted_again_before=(26, 0), is_fixable=True),
    Rule(no_libraries, (15, 4), is_fixable=True),
    Rule(_repeated_rpaths, (15, 4), accepted_again_before=(26, 0), is_fixable=True),
    Rule(_oversized_linkedit, is_fixable=True),
    Rule(_impossible_segments),
    Rule(_overlong_sections, (11, 0)),
    Rule(_permissions_other_than(READ_EXECUTE, "r-x", "__TEXT"), (10, 15)),
    Rule(wrong_linkedit_permissions, (10, 11), is_fixable=True),
    Rule(_permissions_other_than(READ_WRITE, "rw-", "__DATA", "__DATA_CONST"), (26, 0)),
    Rule(_constants_left_writable, (26, 0)),
    Rule(_misplaced_text),
    Rule(_overlapping_segments),
    Rule(_repeated_segment_names, (26, 0), first_macos="26.0"),
    Rule(_segments_out_of_order, (10, 15)),
    Rule(_unmappable_segments, first_macos=""),
    Rule(_misaligned_slice, first_macos="", is_fixable=True),
    Rule(misaligned_strings, (27, 0), first_macos="27.0", is_fixable=True),
)


def _is_at_least(sdk: Version, first: Version) -> bool:
    """An SDK of 0, as GCC's runtimes have, overflows into the far future (Platform.cpp, yearForTenMinorVersion)."""
    return sdk >= first or sdk < FIRST_SDK


def applies(faults: Callable[[Image], Iterator[str]], image: Image) -> bool:
    """Tells whether the rule with these faults holds for the SDK of this file."""
    return any(_is_at_least(image.built_for().sdk, rule.first_sdk) for rule in RULES if rule.faults is faults)


def is_broken(faults: Callable[[Image], Iterator[str]], image: Image) -> bool:
    return applies(faults, image) and any(faults(image))


def gets_fallback_paths(sdk: Version) -> bool:
    return sdk < FIRST_SDK_WITHOUT_FALLBACK


def _refusing_versions(first: str, accepted_from: str) -> str:
    if accepted_from:
        return f"macOS {first} and the later releases of macOS 15 refuse"
    return f"macOS refuses from {first} on" if first else "macOS refuses"


def defects(image: Image) -> Iterator[Defect]:
    sdk = image.built_for().sdk
    for rule in RULES:
        if _is_at_least(sdk, rule.first_sdk):
            accepted_from = "" if _is_at_least(sdk, rule.accepted_again_before) else "26.0"
            for fault in rule.faults(image):
                reason = f"{fault}, which {_refusing_versions(rule.first_macos, accepted_from)}"
                fix = FIX if rule.is_fixable else RELINK
                yield Defect(Code.MALFORMED_BINARY, reason, fix, rule.first_macos, accepted_from, rule.is_fixable)
