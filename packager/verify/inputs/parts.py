"""Tells which of the user's targets are parts of an application."""

import os
import zipfile
from pathlib import Path
from typing import NamedTuple

from packager.binary import is_library_name
from packager.config.keys import Source
from packager.config.platforms import Platform
from packager.formats import jar
from packager.formats.tree import trees_in
from packager.sources.archive import explaining_damage, open_zip
from packager.sources.package import obtain
from packager.support import disk, net
from packager.verify.inputs.application import JAR_MANIFEST, Part, class_path_entries
from packager.verify.inputs.folders import cache_folders_in
from packager.verify.inputs.jars import JAR_SUFFIXES
from packager.verify.inputs.native_jars import lists_its_libraries


class Sorted(NamedTuple):
    parts: list[Part]
    is_bundle: bool  # it is judged as a tree, a cache, a folder or a library, whatever else it is


def _of_file(path: Path, label: str, platform: Platform) -> Sorted:
    is_named_jar = path.name.lower().endswith(JAR_SUFFIXES)
    if not zipfile.is_zipfile(path):
        return Sorted([Part(path, label)], False) if is_named_jar else Sorted([], True)
    with explaining_damage(label), path.open("rb") as file, open_zip(file, label) as archive:
        names = archive.namelist()
        is_described = lists_its_libraries(archive)
    listings = list(filter(jar.LISTING.fullmatch, names))
    is_native_jar = is_described or any(name.endswith(f"-{platform.os_and_arch}.txt") for name in listings)
    has_java = any(name.endswith((".class", *JAR_SUFFIXES)) for name in names)
    if is_native_jar and not has_java:
        return Sorted([Part(path, label, is_judged=False)], True)
    is_part = is_named_jar or has_java or JAR_MANIFEST in names
    return Sorted([Part(path, label)], False) if is_part else Sorted([], True)


def _of_folder(folder: Path, label: str) -> Sorted:
    if trees_in(folder) or cache_folders_in(folder):
        return Sorted([], True)
    names = list(disk.walk(folder))
    jars = [Part(folder / name, str(Path(label, name))) for name in names if name.lower().endswith(JAR_SUFFIXES)]
    has_libraries = any(map(is_library_name, names))
    has_classes = any(name.endswith(".class") for name in names)
    if has_classes and not has_libraries:
        return Sorted([Part(folder, label)], False)
    if has_classes:
        jars.append(Part(folder, label, is_judged=False))
    return Sorted(jars, has_libraries or not jars)


def sort_out(location: str, platform: Platform, scratch: Path) -> Sorted:
    """A jar that only holds a bundle, for `platform` or for DJL, is judged as that bundle."""
    if net.is_url(location):
        if not net.file_name(location).lower().endswith(JAR_SUFFIXES):
            return Sorted([], True)
        return _of_file(obtain(location, scratch), net.redacted(location), platform)
    path = disk.user_path(net.local_path(location))
    if os.path.isdir(path):  # noqa: PTH112 - never raises
        return _of_folder(path, location)
    if os.path.isfile(path):  # noqa: PTH113 - never raises
        return _of_file(path, location, platform)
    if os.pathsep not in location and path.name not in ("*", "*.jar"):
        return Sorted([], True)
    entries = [Source(path=str(disk.user_path(entry))) for entry in location.split(os.pathsep) if entry]
    paths = [found for entry in entries for found in class_path_entries(entry, scratch)]
    return Sorted([Part(found, str(found)) for found in paths], not paths)
