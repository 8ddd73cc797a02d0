"""Recognises what the user has pointed at, and finds the targets in it."""

import os
import re
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path

from packager.binary import is_library_name
from packager.config.products import is_product
from packager.errors import MissingError
from packager.formats import manifest
from packager.formats.tree import INDEX, SUFFIXES, Tree, trees_in
from packager.sources.archive import Archive, is_archive
from packager.sources.package import files_in, obtain
from packager.support import cache, disk, journal, net
from packager.verify.inputs.folders import cache_folders_in, folder_target
from packager.verify.inputs.native_jars import is_listing, targets_in_native_jar
from packager.verify.inputs.target import Target
from packager.verify.inputs.trees import Wanted, targets_at_url, targets_in_tree

ARCHIVE_NAME = re.compile(r"\.(zip|jar|war|whl|conda|tgz|tar(\.\w+)?)$", re.IGNORECASE)


def _is_wanted(target: Target, wanted: Wanted) -> bool:
    name = target.product_name or target.folder.parent.name
    return wanted.platform in (None, target.platform) and is_product(wanted.product, name)


def _matters_in_archive(member: str) -> bool:
    is_part_of_a_bundle = member.endswith((*SUFFIXES, INDEX, manifest.NAME, manifest.NOTICES))
    return is_library_name(member) or is_part_of_a_bundle or is_listing(member) or member.startswith("native/lib/")


def _in_archive(path: Path, label: str, wanted: Wanted) -> Iterator[Target]:
    with cache.scratch() as scratch:
        archive = Archive(path, scratch, _matters_in_archive)
        if any(map(is_listing, archive.names())):
            yield from targets_in_native_jar(archive, label, wanted.platform or wanted.from_jar)
            return
        for name in archive.names():
            archive.file(name)
        top = archive.folder
        while len(children := list(top.glob("*"))) == 1 and children[0].is_dir() and not trees_in(top):
            top = children[0]
        for target in _in_folder(top, replace(wanted, version=None)):
            yield replace(target, label=target.label.replace(str(top), label), temporary=True)


def _inside_a_tree(folder: Path) -> Path | None:
    """The folder as it was named, or else behind its links, if that is two levels below an index."""
    places = (Path(os.path.abspath(folder)), folder.resolve())  # noqa: PTH100 - keeps links
    return next((place for place in places if (place.parent.parent / INDEX).is_file()), None)


def _in_folder(folder: Path, wanted: Wanted) -> Iterator[Target]:
    if trees := trees_in(folder):
        for tree in trees:
            yield from targets_in_tree(tree, wanted)
    elif (inner := _inside_a_tree(folder)) and not files_in(folder, is_library_name):
        yield from targets_in_tree(Tree(str(inner.parent.parent)), wanted, f"{inner.parent.name}/{inner.name}")
    elif caches := cache_folders_in(folder):
        found = (folder_target(child.resolve(), str(child)) for child in caches)
        yield from (target for target in found if _is_wanted(target, wanted))
    else:
        yield folder_target(folder.resolve(), str(folder))


def _at_url(url: str, wanted: Wanted) -> Iterator[Target]:
    name = net.file_name(url)
    if not ARCHIVE_NAME.search(name) and not is_library_name(name):
        yield from targets_at_url(url, wanted)
        return
    with cache.scratch() as scratch:
        for target in targets_at(str(obtain(url, scratch)), wanted):
            yield replace(target, label=net.redacted(url), temporary=True)


def targets_at(location: str, wanted: Wanted) -> Generator[Target, None, None]:
    """Each target's temporary files last until the next is asked for."""
    if net.is_url(location):
        yield from _at_url(location, wanted)
        return
    path = disk.user_path(net.local_path(location))
    if path.name in (INDEX, manifest.NAME) and path.is_file():
        path = path.parent
    if path.is_dir():
        journal.recover(path)
        yield from _in_folder(path, wanted)
    elif not path.is_file():
        problem = "is not a regular file" if path.exists() else "does not exist"
        raise MissingError(f"{location} {problem}. Run `packager bundle` first, or name what to verify.")
    elif is_archive(path):
        yield from _in_archive(path, location, wanted)
    else:
        library = path.resolve()  # as System.load does
        yield Target(location, library.parent, entry=library)
