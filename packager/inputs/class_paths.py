"""Reads jars, folders of jars or classes, jlink images and class paths."""

import os
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from packager.binary import is_library_name
from packager.files import disk
from packager.files.archive_streams import explaining_damage, open_zip
from packager.files.names import MANIFEST
from packager.formats.manifest import FILE_LIST
from packager.inputs.bundle_folders import bundle_in
from packager.inputs.kinds import Bundles, Context, Input, Location
from packager.jvm.application import WILDCARDS, Application, expanded
from packager.jvm.jar import JAR_MANIFEST, JAR_SUFFIXES, MAX_JAR_ENTRIES, ClassPathEntry, Role
from packager.jvm.jar_words import is_the_jdks, jar_words
from packager.jvm.linked_modules import LINKED_MODULES
from packager.support.text import some


def names_in_zip(location: Location) -> list[str]:
    """Lists a zip's entries. The list is empty for any other file."""
    if not location.is_file or not zipfile.is_zipfile(location.path):
        return []
    with (
        explaining_damage(location.label),
        location.path.open("rb") as file,
        open_zip(file, location.label, MAX_JAR_ENTRIES) as archive,
    ):
        return archive.namelist()


def has_java(names: Sequence[str]) -> bool:
    return any(name.endswith((".class", *JAR_SUFFIXES)) for name in names)


def read_jar(location: Location, context: Context) -> Input | None:
    if not location.is_file or context.options.as_bundles:
        return None
    names = [] if location.path.name.lower().endswith(JAR_SUFFIXES) else names_in_zip(location)
    if location.path.name.lower().endswith(JAR_SUFFIXES) or has_java(names) or JAR_MANIFEST in names:
        return Application(location.label, context.scratch, [ClassPathEntry(location.path, location.label)])
    return None


def _entry(location: Location, name: str, role: Role = Role.CLASS_PATH, only: Sequence[str] = ()) -> ClassPathEntry:
    label = str(Path(location.label, name)) if name else location.label
    return ClassPathEntry(location.path / name, label, role=role, only=tuple(only) or None)


def _of_runtime(location: Location, home: str, names: Sequence[str]) -> Iterator[ClassPathEntry]:
    """Yields what jlink has added to the JDK's own modules and libraries."""
    yield _entry(location, home + LINKED_MODULES, Role.RUNTIME_MODULES)
    libraries = (name.removeprefix(home) for name in names if name.startswith(home) and is_library_name(name))
    if own := [name for name in libraries if not is_the_jdks(name)]:
        yield _entry(location, home, Role.RUNTIME_LIBRARIES, own)


def read_folder(location: Location, context: Context) -> Input | None:
    names = list(disk.walk(location.path)) if location.is_folder and not context.options.as_bundles else []
    homes = [name.removesuffix(LINKED_MODULES) for name in names if f"/{name}".endswith(f"/{LINKED_MODULES}")]
    runtimes = [entry for home in homes for entry in _of_runtime(location, home, names)]
    jdk_jars = tuple(home + name for home in homes for name in jar_words().jdk_jars)
    jars = [name for name in names if name.lower().endswith(JAR_SUFFIXES) and not name.startswith(jdk_jars)]
    others = [name for name in names if not name.lower().endswith(JAR_SUFFIXES) and not name.startswith(tuple(homes))]
    entries = [*runtimes, *(_entry(location, name) for name in jars)]
    has_classes, libraries = any(name.endswith(".class") for name in others), list(filter(is_library_name, others))
    if (not entries and not has_classes) or FILE_LIST in names:  # a whole package may have jars among its data
        return None
    if libraries and MANIFEST in others and (bundle := bundle_in(location.path, location.label)).manifest:
        return Bundles(location.label, [bundle], entries)
    if has_classes:
        return Application(location.label, context.scratch, [_entry(location, "", only=others), *entries])
    return Application(
        location.label,
        context.scratch,
        [*entries, *([_entry(location, "", Role.LOOSE_LIBRARIES, libraries)] if libraries else [])],
    )


def entries_of(class_path: str, wildcards: tuple[str, ...] = WILDCARDS) -> list[ClassPathEntry]:
    paths = [
        path for text in class_path.split(os.pathsep) if text for path in expanded(disk.user_path(text), wildcards)
    ]
    return [ClassPathEntry(path, str(path)) for path in paths]


def without_absent_folders(entries: list[ClassPathEntry]) -> tuple[list[ClassPathEntry], tuple[str, ...]]:
    """Builds list folders that they have not needed to make. A jar that is absent is a mistake, and stays."""
    absent = [
        each
        for each in entries
        if not os.path.lexists(each.path) and not each.path.suffix and each.path.name not in WILDCARDS
    ]
    if not absent or not any(os.path.lexists(each.path) for each in entries):
        return entries, ()
    note = f"Class path entry {some([each.label for each in absent])} does not exist. Java ignores it."
    return [each for each in entries if each not in absent], (note,)


def read_list(location: Location, context: Context) -> Input | None:
    is_list = (os.pathsep in location.text and "://" not in location.text) or location.path.name in WILDCARDS
    entries = entries_of(location.text) if is_list else []
    entries, notes = without_absent_folders(entries)
    return Application(location.label, context.scratch, entries, notes=notes) if entries else None
