"""Reads downloads, archives and single libraries."""

import re
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packager.binary import is_library_name
from packager.files.archive_streams import is_archive
from packager.files.archives import Archive
from packager.formats import manifest
from packager.formats.release_directory import INDEX, SUFFIXES, release_directories_in
from packager.inputs.bundle import Bundle
from packager.inputs.class_paths import has_java
from packager.inputs.kinds import Bundles, Context, Input, Location
from packager.jvm.application import Application
from packager.jvm.jar import JAR_SUFFIXES, ClassPathEntry
from packager.jvm.linked_modules import LINKED_MODULES
from packager.sources import net
from packager.sources.package import obtain

ARCHIVE_NAME = re.compile(r"\.(zip|jar|war|ear|whl|conda|tgz|tar(\.\w+)?)$", re.IGNORECASE)


def read_download(location: Location, context: Context) -> Input | None:
    name = net.file_name(location.text) if net.is_url(location.text) else ""
    if not ARCHIVE_NAME.search(name) and not is_library_name(name):
        return None
    path = obtain(location.text, context.scratch)
    return context.read(Location(str(path), path, location.label, is_temporary=True), context)


def _matters_in_archive(member: str) -> bool:
    endings = (*SUFFIXES, INDEX, manifest.NAME, manifest.NOTICES, manifest.FILE_LIST, ".class", LINKED_MODULES)
    return is_library_name(member) or member.endswith(endings) or member.lower().endswith(JAR_SUFFIXES)


def _label_inside(archive: Location, member: Path) -> str:
    return f"{archive.label}!/{member.as_posix()}" if member.parts else archive.label


def read_archive(location: Location, context: Context) -> Input | None:
    if not location.is_file or not is_archive(location.path):
        return None
    top = Path(tempfile.mkdtemp(dir=context.scratch))
    archive = Archive(location.path, top, _matters_in_archive)
    if any(name.endswith(manifest.FILE_LIST) for name in archive.paths):  # a whole package has files of any name
        archive = Archive(location.path, top, lambda _: True)
    for name in archive.paths:
        archive.file(name)
    holds_java = has_java(archive.paths) or any(name.endswith(LINKED_MODULES) for name in archive.paths)
    while (
        not holds_java
        and len(children := list(top.glob("*"))) == 1
        and children[0].is_dir()
        and not release_directories_in(top)
    ):
        top = children[0]
    any_version = replace(context, options=replace(context.options, version=None))
    inside = context.read(Location(str(top), top, location.label, is_temporary=True), any_version)

    def labelled(entries: Sequence[ClassPathEntry]) -> list[ClassPathEntry]:
        return [each._replace(label=_label_inside(location, each.path.relative_to(top))) for each in entries]

    match inside:
        case Application():
            return replace(inside, entries=labelled(inside.entries))
        case Bundles():
            bundles = (replace(each, label=each.label.replace(str(top), location.label)) for each in inside.bundles)
            return Bundles(location.label, bundles, labelled(inside.jars))
    return inside


def read_library(location: Location, _context: Context) -> Input | None:
    """Reads any other file as a library. If it is not one, a finding says so."""
    if not location.is_file:
        return None
    library = location.path.resolve()  # as System.load does
    return Bundles(
        location.label, [Bundle(location.label, library.parent, entry=library, temporary=location.is_temporary)]
    )
