"""Rewrites the load commands of a thin Mach-O file in its header padding, then signs it.

Every edit also fixes what `dyld_rules` marks as mendable, and only where the rule holds for the file's SDK.
"""

import hashlib
from collections.abc import Iterator

from packager.binary import codesign, dyld_rules, macho_ordinals
from packager.binary import macho_format as macho
from packager.binary.library import Edit
from packager.binary.macho_format import LinkeditDataCommand, MachHeader, SegmentCommand, TextCommand
from packager.binary.macho_image import DEPENDENCY_COMMANDS, Command, Image, Segment
from packager.binary.reader import MAX_TABLE, FormatError, Reader, round_up
from packager.binary.records import pack, size_of

LARGEST_PAGE = 16384
SIGNATURE_ALIGNMENT = 16
UUID_SIZE = 16
LIB_SYSTEM = "/usr/lib/libSystem.B.dylib"
# Of two commands for one library, the one that asks for more is kept.
_STRENGTH = {"weak": 0, "link": 1, "reexport": 2}


def _text_command(cmd: int, text: str, fields: bytes = b"") -> Command:
    """`fields` are those that stand between the command's start and its text."""
    text_offset = size_of(TextCommand) + len(fields)
    terminated = text.encode() + b"\0"
    size = round_up(text_offset + len(terminated), macho.COMMAND_ALIGNMENT)
    return Command(cmd, (pack(TextCommand(cmd, size, text_offset)) + fields + terminated).ljust(size, b"\0"))


def _with_text(command: Command, text: str) -> Command:
    fields = command.data[size_of(TextCommand) : command.fields(TextCommand).text_offset]
    return _text_command(command.cmd, text, fields)


def _dylib_command(cmd: int, path: str) -> Command:
    return _text_command(cmd, path, pack(macho.DylibVersions()))


def _new_uuid(image: Image) -> Command:
    """Makes a UUID from the file's contents, so that the same input gives the same output."""
    digest = hashlib.sha256()
    for offset in range(0, image.reader.size, MAX_TABLE):
        digest.update(image.reader.read(offset, min(MAX_TABLE, image.reader.size - offset)))
    return Command(
        macho.LC_UUID, pack(macho.UuidCommand(macho.LC_UUID, size_of(macho.UuidCommand), digest.digest()[:UUID_SIZE]))
    )


def _is_unused(command: Command, image: Image) -> bool:
    """A file may have one UUID, and one install name unless it is a plug-in."""
    if command.cmd == macho.LC_ID_DYLIB and image.header.filetype == macho.MH_BUNDLE:
        return True
    return command.cmd in (macho.LC_UUID, macho.LC_ID_DYLIB) and command is not image.first(command.cmd)


def _missing_commands(image: Image, edit: Edit, name: str) -> Iterator[Command]:
    if image.header.filetype == macho.MH_DYLIB and not image.first(macho.LC_ID_DYLIB):
        yield _dylib_command(macho.LC_ID_DYLIB, edit.soname or name)
    if dyld_rules.is_broken(dyld_rules.no_uuid, image):
        yield _new_uuid(image)
    if dyld_rules.is_broken(dyld_rules.no_libraries, image):
        yield _dylib_command(macho.LC_LOAD_DYLIB, LIB_SYSTEM)


def _edited_commands(image: Image, edit: Edit, name: str) -> Iterator[Command]:
    """Returns the edited load commands, without the command for the signature."""
    for command in image.commands:
        if command.cmd in (macho.LC_RPATH, macho.LC_CODE_SIGNATURE) or _is_unused(command, image):
            continue
        if command.cmd == macho.LC_ID_DYLIB and edit.soname:
            yield _with_text(command, edit.soname)
        elif command.cmd in DEPENDENCY_COMMANDS and command.text in edit.rename:
            yield _with_text(command, edit.rename[command.text])
        else:
            yield command
    yield from _missing_commands(image, edit, name)
    # Symbols name their library by position, so added ones go last.
    yield from (_dylib_command(macho.LC_LOAD_DYLIB, added.library) for added in edit.link)
    yield from (_text_command(macho.LC_RPATH, path) for path in edit.rpath)


def _with_each_library_once(image: Image, commands: list[Command]) -> list[Command]:
    """A file may name one twice from the start, or once two references to it have been given the same form."""
    dependencies = [command for command in commands if command.cmd in DEPENDENCY_COMMANDS]
    strongest: dict[str, Command] = {}
    for command in dependencies:
        if _STRENGTH[command.dependency_kind] > _STRENGTH[strongest.setdefault(command.text, command).dependency_kind]:
            strongest[command.text] = command
    if len(strongest) == len(dependencies) or not dyld_rules.applies(dyld_rules.repeated_libraries, image):
        return commands
    ordinals = {path: ordinal for ordinal, path in enumerate(strongest, 1)}
    macho_ordinals.renumber(image, {old: ordinals[command.text] for old, command in enumerate(dependencies, 1)})
    kept = []
    for command in commands:
        if command.cmd not in DEPENDENCY_COMMANDS:
            kept.append(command)
        elif command.text in strongest:
            kept.append(strongest.pop(command.text))
    return kept


def _content_start(image: Image) -> int:
    """Returns where the header padding ends. An offset of 0 is the header's own segment, or a section of zeros."""
    offsets = [image.reader.size]
    for segment in image.segments:
        offsets += [segment.header.fileoff, *(section.offset for section in segment.sections())]
    return min(offset for offset in offsets if offset)


def _segment(image: Image, name: str) -> Segment:
    if segment := image.segment(name):
        return segment
    raise FormatError(f"has no {name} segment")


def _linkedit_ending_at(image: Image, end: int) -> Command:
    _, header, command = _segment(image, "__LINKEDIT")
    size = end - header.fileoff
    header = header._replace(filesize=size, vmsize=round_up(size, LARGEST_PAGE))
    if dyld_rules.is_broken(dyld_rules.wrong_linkedit_permissions, image):
        header = header._replace(initprot=macho.VM_PROT_READ)
    return Command(command.cmd, pack(header) + command.data[size_of(SegmentCommand) :])


def _align_strings(image: Image, command: Command, content_end: int) -> tuple[Command, int]:
    """Moves the string table, which linkers put last. Returns its new command, and where the content then ends."""
    table = command.fields(macho.SymtabCommand)
    if round_up(table.stroff + table.strsize, SIGNATURE_ALIGNMENT) < content_end:
        raise FormatError("has a misaligned string table that is not the last thing in it")
    offset = round_up(table.stroff, dyld_rules.STRING_TABLE_ALIGNMENT)
    image.reader.write(table.stroff, bytes(offset - table.stroff) + image.reader.read(table.stroff, table.strsize))
    return Command(command.cmd, pack(table._replace(stroff=offset))), offset + table.strsize


def apply(reader: Reader, edit: Edit, name: str) -> None:
    image = Image(reader)
    commands = _with_each_library_once(image, list(_edited_commands(image, edit, name)))
    replaced: dict[Command, Command] = {}

    # The signature is the last thing in the last segment, __LINKEDIT.
    linkedit, old_signature = _segment(image, "__LINKEDIT"), image.signature()
    content_end = old_signature.dataoff if old_signature else linkedit.header.fileoff + linkedit.header.filesize
    symbols = image.first(macho.LC_SYMTAB)
    if symbols and dyld_rules.is_broken(dyld_rules.misaligned_strings, image):
        replaced[symbols], content_end = _align_strings(image, symbols, content_end)
    signature_offset = round_up(content_end, SIGNATURE_ALIGNMENT)
    signature_size = codesign.signature_size(signature_offset, name)
    replaced[linkedit.command] = _linkedit_ending_at(image, signature_offset + signature_size)
    signature = LinkeditDataCommand(
        macho.LC_CODE_SIGNATURE, size_of(LinkeditDataCommand), signature_offset, signature_size
    )
    commands.append(Command(macho.LC_CODE_SIGNATURE, pack(signature)))

    table = b"".join(replaced.get(command, command).data for command in commands)
    lacking = size_of(MachHeader) + len(table) - _content_start(image)
    if lacking > 0:
        raise FormatError(f"lacks {lacking} bytes of header padding (link it with -headerpad_max_install_names)")

    reader.write(0, pack(image.header._replace(ncmds=len(commands), sizeofcmds=len(table))))
    reader.write(size_of(MachHeader), table.ljust(image.header.sizeofcmds, b"\0"))
    reader.file.truncate(content_end)
    reader.write(content_end, bytes(signature_offset - content_end))
    code, is_program = _segment(image, "__TEXT").header, image.header.filetype == macho.MH_EXECUTE
    reader.write(signature_offset, codesign.sign(Reader(reader.file), name, code, is_program=is_program))
