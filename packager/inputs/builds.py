"""Reads `*.classpath.json`, in which a build tool's plug-in tells a project's class path and where each jar is from."""

import msgspec
from msgspec import Struct

from packager.errors import DamagedError
from packager.files.resources import read_text
from packager.inputs.kinds import Context, Input, Location
from packager.jvm.application import Application
from packager.jvm.jar import ClassPathEntry

ENDING = ".classpath.json"


class _Entry(Struct):
    path: str
    coordinates: str | None = None
    brought_in_by: tuple[str, ...] = ()


class _Build(Struct):
    class_path: list[_Entry]


def entries_in(location: Location) -> list[ClassPathEntry]:
    try:
        entries = msgspec.json.decode(read_text(location.path), type=_Build).class_path
    except (msgspec.DecodeError, RecursionError) as error:
        raise DamagedError(f"is no class path ({error})", "Run the build again.", file=location.label) from None
    folder = location.path.parent
    return [
        ClassPathEntry(folder / each.path, each.path, coordinates=each.coordinates, brought_in_by=each.brought_in_by)
        for each in entries
    ]


def read(location: Location, context: Context) -> Input | None:
    if location.is_file and location.text.endswith(ENDING):
        return Application(location.label, context.scratch, entries_in(location))
    return None
