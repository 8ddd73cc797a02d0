"""The folder that a package was installed in, or built for, as its files have it compiled in."""

import mmap
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from packager.binary import codesign
from packager.binary.macho_image import Image
from packager.binary.reader import Reader
from packager.bundle.pool import Member
from packager.formats import root_slots
from packager.formats.root_slots import Slots

_REST_OF_PATH = re.compile(rb"(/[\w+.-]+)+")
_REST_OF_NAME = re.compile(rb"[\w-]")


@contextmanager
def _mapped(path: Path) -> Iterator[mmap.mmap | bytes]:
    if path.stat().st_size == 0:
        yield b""
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        yield content


def _offsets(content: mmap.mmap | bytes | bytearray, text: bytes) -> Iterator[int]:
    at = content.find(text)
    while at >= 0:
        is_another_folder = len(text) < root_slots.SIZE and _REST_OF_NAME.match(content, at + len(text))
        if not is_another_folder:
            yield at
        at = content.find(text, at + len(text))


def _prefixes(member: Member) -> list[bytes]:
    return [prefix.encode(errors="surrogateescape") for prefix in member.package.prefixes_in(member.name)]


def names_its_prefix(member: Member) -> bool:
    if not _prefixes(member):
        return False
    with _mapped(member.package.file(member.name)) as content:
        return any(next(_offsets(content, prefix), None) is not None for prefix in _prefixes(member))


def paths_below_prefix(member: Member) -> list[str]:
    """Returns the paths in its own package that a file names, such as `share/proj`."""
    with _mapped(member.package.file(member.name)) as content:
        ends = [at + len(prefix) for prefix in _prefixes(member) for at in _offsets(content, prefix)]
        found = (_REST_OF_PATH.match(content[end : end + root_slots.SIZE]) for end in ends)
        return sorted({match[0].decode().lstrip("/") for match in found if match})


def _with_slots(text: bytes, offsets: Sequence[int], prefix: bytes) -> bytes:
    for at in reversed(offsets):
        text = text[:at] + root_slots.EMPTY.ljust(len(prefix), b"/") + text[at + len(prefix) :]
    return text


def _replace_in_binary(content: bytearray, prefix: bytes, *, may_have_room: bool) -> bool:
    """Returns whether every place got a slot. conda leaves room for one: it pads each string that it shortens."""
    has_all, done = True, 0
    for start in list(_offsets(content, prefix)):
        if start < done:
            continue
        done = end if (end := content.find(b"\0", start)) >= 0 else len(content)
        old = bytes(content[start:done])
        offsets = list(_offsets(old, prefix))
        new = _with_slots(old, offsets, prefix)
        has_room = may_have_room and content[done : start + len(new) + 1] == bytes(len(new) - len(old) + 1)
        if len(new) == len(old) or has_room:
            content[start : start + len(new)] = new
            continue
        has_all = False
        for at in offsets:
            content[start + at : start + at + len(prefix)] = root_slots.NOWHERE.ljust(len(prefix), b"/")[: len(prefix)]
    return has_all


def _sign_again(path: Path) -> tuple[int, int]:
    """Returns where the hashes of its pages start, and where the last page ends."""
    with path.open("r+b") as file:
        reader = Reader(file)
        signature = Image(reader).signature()
        assert signature, "every edit signs the file"
        return codesign.hash_pages_again(reader, signature), signature.dataoff


def replace_prefix(member: Member, path: Path, *, is_mach_o: bool) -> tuple[Slots, bool]:
    """Replaces the prefix in our copy of a file. Returns its slots, and whether there was room for them all."""
    content, has_all = bytearray(path.read_bytes()), True
    for prefix in _prefixes(member):
        if b"\0" in content:
            has_all &= _replace_in_binary(content, prefix, may_have_room=member.package.is_conda_prefix)
        else:
            content = bytearray(_with_slots(bytes(content), list(_offsets(content, prefix)), prefix))
    path.write_bytes(content)
    offsets, signature = tuple(_offsets(content, root_slots.EMPTY)), _sign_again(path) if is_mach_o else ()
    return Slots(offsets, *(signature if offsets else ())), has_all
