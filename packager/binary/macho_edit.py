"""Rewrites the load commands of a thin Mach-O file in its header padding, then signs it."""

from collections.abc import Iterator

from packager.binary import codesign
from packager.binary import macho_format as macho
from packager.binary.library import Edit
from packager.binary.macho import DEPENDENCY_COMMANDS, Command, Image
from packager.binary.macho_format import LinkeditDataCommand, MachHeader, SegmentCommand, TextCommand
from packager.binary.reader import FormatError, Reader, round_up
from packager.binary.records import pack, size_of, unpack_all

LARGEST_PAGE = 16384
SIGNATURE_ALIGNMENT = 16


def _text_command(cmd: int, text: str, fields: bytes = b"") -> Command:
    """`fields` are those that stand between the command's start and its text."""
    text_offset = size_of(TextCommand) + len(fields)
    terminated = text.encode() + b"\0"
    size = round_up(text_offset + len(terminated), macho.COMMAND_ALIGNMENT)
    return Command(cmd, (pack(TextCommand(cmd, size, text_offset)) + fields + terminated).ljust(size, b"\0"))


def _with_text(command: Command, text: str) -> Command:
    fields = command.data[size_of(TextCommand) : command.fields(TextCommand).text_offset]
    return _text_command(command.cmd, text, fields)


def _edited_commands(image: Image, edit: Edit) -> Iterator[Command]:
    """Without the signature's command."""
    for command in image.commands:
        if command.cmd == macho.LC_ID_DYLIB and edit.own_name:
            yield _with_text(command, edit.own_name)
        elif command.cmd in DEPENDENCY_COMMANDS and command.text in edit.rename:
            yield _with_text(command, edit.rename[command.text])
        elif command.cmd not in (macho.LC_RPATH, macho.LC_CODE_SIGNATURE):
            yield command
    # Symbols name their library by position, so added ones go last.
    for added in edit.link:
        yield _text_command(macho.LC_LOAD_DYLIB, added.library, pack(macho.DylibVersions()))
    for path in edit.rpath:
        yield _text_command(macho.LC_RPATH, path)


def _content_start(image: Image) -> int:
    """Where the header padding ends. An offset of 0 is the header's own segment, or a section of zeros."""
    offsets = [image.reader.size]
    for command in image.all(macho.LC_SEGMENT_64):
        offsets.append(command.fields(SegmentCommand).fileoff)
        offsets += [section.offset for section in unpack_all(macho.Section, command.data[size_of(SegmentCommand) :])]
    return min(offset for offset in offsets if offset)


def _segment_command(image: Image, name: str) -> Command:
    for command in image.all(macho.LC_SEGMENT_64):
        if command.fields(SegmentCommand).segname.rstrip(b"\0") == name.encode():
            return command
    raise FormatError(f"has no {name} segment")


def _ending_at(command: Command, end: int) -> bytes:
    segment = command.fields(SegmentCommand)
    size = end - segment.fileoff
    resized = segment._replace(filesize=size, vmsize=round_up(size, LARGEST_PAGE))
    return pack(resized) + command.data[size_of(SegmentCommand) :]


def apply(reader: Reader, edit: Edit, name: str) -> None:
    image = Image(reader)
    # The signature is the last thing in the last segment, __LINKEDIT.
    linkedit_command = _segment_command(image, "__LINKEDIT")
    linkedit = linkedit_command.fields(SegmentCommand)
    old_signature = image.signature()
    content_end = old_signature.dataoff if old_signature else linkedit.fileoff + linkedit.filesize
    signature_offset = round_up(content_end, SIGNATURE_ALIGNMENT)
    signature_size = codesign.signature_size(signature_offset, name)

    commands = [
        _ending_at(command, signature_offset + signature_size) if command is linkedit_command else command.data
        for command in _edited_commands(image, edit)
    ]
    commands.append(
        pack(
            LinkeditDataCommand(macho.LC_CODE_SIGNATURE, size_of(LinkeditDataCommand), signature_offset, signature_size)
        )
    )
    table = b"".join(commands)
    lacking = size_of(MachHeader) + len(table) - _content_start(image)
    if lacking > 0:
        raise FormatError(f"lacks {lacking} bytes of header padding (link it with -headerpad_max_install_names)")

    reader.write(0, pack(image.header._replace(ncmds=len(commands), sizeofcmds=len(table))))
    reader.write(size_of(MachHeader), table.ljust(image.header.sizeofcmds, b"\0"))
    reader.file.truncate(content_end)
    reader.write(content_end, bytes(signature_offset - content_end))
    code = _segment_command(image, "__TEXT").fields(SegmentCommand)
    reader.write(signature_offset, codesign.sign(Reader(reader.file), name, code))
