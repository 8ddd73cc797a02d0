"""Where each of an application's libraries must lie, and which settings lead its loader there."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packager.binary import Library
from packager.files.names import filled_in, is_plain_name
from packager.formats import java_properties, manifest
from packager.jvm.jar import Jar, Role
from packager.jvm.known_copies import KnownCopy
from packager.jvm.known_libraries import CacheLayout
from packager.jvm.own_bundles import OwnBundle, own_bundles
from packager.linker import fits
from packager.verify.checks.copies import LIBRARY_PATH
from packager.verify.checks.extraction import libraries_by_owner
from packager.verify.planning.plan import LoadPlan

LIBRARIES, OWN_CACHE, CLIENT_CACHE = "lib", "packager", "cache"
IN_OUR_LOADER = " is loaded already, and a JVM can hold only one."  # a text of every release's NativeLoader


@dataclass
class Placement:
    """Paths are relative to the folder that is written."""

    files: dict[str, Path] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    of_whole_packages: dict[str, tuple[manifest.File, str]] = field(default_factory=dict)  # each with its root

    def add(self, folder: str, name: str, source: Path) -> None:
        """Of two files for one place the first is taken, as it is on a class path. Names come from jars."""
        if all(map(is_plain_name, [*folder.split("/"), name])):
            self.files.setdefault(f"{folder}/{name}", source)


def _place_in_folder(placement: Placement, copy: KnownCopy, libraries: Sequence[Library]) -> None:
    """A setting of its own is best, since a command line may well set java.library.path."""
    known = copy.library
    own = next((each for each in known.load_from if each != LIBRARY_PATH), None)
    folder = (
        LIBRARIES
        if not (own or known.load_file)
        else re.sub(r"\W+", "-", known.name.lower(), flags=re.ASCII).strip("-") or LIBRARIES
    )
    for library in libraries:
        placement.add(folder, library.name, library.path)
    if own or not known.load_file:
        placement.settings.setdefault(copy.renamed(own or LIBRARY_PATH), folder)
    else:
        placement.settings.setdefault(copy.renamed(known.load_file[0]), f"{folder}/{libraries[0].name}")


def _place_in_cache(placement: Placement, plan: LoadPlan, copy: KnownCopy, layout: CacheLayout) -> None:
    """Fills a client's cache with the libraries of the jar that has the first file of facts, and the JNI library."""
    jars, selection = plan.application.class_path.jars, plan.selection
    holders = [jar for jar in jars if selection.libraries.get(jar) and layout.facts[0] in jar.members]
    if not holders:
        return
    facts = {"platform": plan.platform.os_and_arch}
    for member in layout.facts:
        facts |= java_properties.parse(next(filter(None, (jar.files.text_of(member) for jar in (*holders, *jars))), ""))
    folder = f"{CLIENT_CACHE}/{filled_in(layout.folder, facts)}"
    usable = [library for library in selection.files if fits(library, plan.platform)]
    for library in sorted(usable, key=lambda each: "cpu" not in selection.files[each].member):
        if selection.owner_of(library) is copy:
            placement.add(folder, filled_in(layout.file, facts | {"name": library.name}), library.path)
        elif selection.files[library].jar is holders[0]:
            placement.add(folder, library.name, library.path)
    placement.settings[copy.library.load_from[0]] = CLIENT_CACHE


def _place_whole_package(placement: Placement, jar: Jar, own: OwnBundle, folder: str) -> None:
    member = f"{own.folder}/{manifest.NAME}"
    bundle = manifest.parse_manifest(jar.files.text_of(member).encode(), f"{jar.origin}!/{member}")
    placement.add(folder, manifest.NAME, jar.unpack(member))
    if all(map(is_plain_name, folder.split("/"))):
        for file in (file for file in bundle.files if jar.files.has_file(f"{own.folder}/{file.name}")):
            placement.files.setdefault(f"{folder}/{file.name}", jar.unpack(f"{own.folder}/{file.name}"))
            placement.of_whole_packages.setdefault(f"{folder}/{file.name}", (file, folder))


def _place_our_bundles(placement: Placement, plan: LoadPlan) -> None:
    jars = (jar for jar in plan.selection.libraries if jar.entry.role == Role.CLASS_PATH)
    listings = [(jar, own) for jar in jars for own in own_bundles(jar) if own.is_for(plan.platform)]
    for jar, own in listings:
        folder = f"{OWN_CACHE}/{own.listing.cache_folder}"
        if own.listing.is_whole_package:
            _place_whole_package(placement, jar, own, folder)
        for name in (name for name in (*own.listing.names, manifest.NAME) if f"{own.folder}/{name}" in jar.members):
            placement.add(folder, name, jar.unpack(f"{own.folder}/{name}"))
    for jar in plan.application.class_path.jars if listings else ():
        for loader in jar.classes_holding(IN_OUR_LOADER):
            placement.settings[f"{loader.rpartition('/')[0].replace('/', '.')}.cache"] = OWN_CACHE


def placement_for(plan: LoadPlan) -> Placement:
    placement = Placement()
    for subject in plan.jars:
        is_packed = subject.jar.entry.role == Role.CLASS_PATH
        for copy, libraries in libraries_by_owner(plan, subject).items() if is_packed else ():
            if copy and copy.library.found_as == "{name}" and (copy.library.load_from or copy.library.load_file):
                _place_in_folder(placement, copy, libraries)
    for copy in plan.selection.known.with_classes:
        if copy.library.cache:
            _place_in_cache(placement, plan, copy, copy.library.cache)
    _place_our_bundles(placement, plan)
    return placement
