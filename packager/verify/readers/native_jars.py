"""Reads jars that list their own libraries: DJL's, and those that `bundle --jar` writes."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from packager.config.layouts import release_words
from packager.config.names import filled_in, is_plain_name
from packager.config.platforms import parse_platform
from packager.config.products import find_product
from packager.errors import PackagerError
from packager.formats import jar, java_properties, manifest
from packager.formats.tree import Item
from packager.rules import Code
from packager.sources.archive import Archive, explaining_damage, start_of_entry
from packager.support import cache, disk
from packager.support.resources import MAX_TEXT, read_text
from packager.verify.model.bundle import Bundle
from packager.verify.model.jar import ClassPathEntry
from packager.verify.problems import Problem
from packager.verify.readers.bundle_folders import bundle_in
from packager.verify.readers.class_paths import has_java, names_in_zip
from packager.verify.readers.reading import Context, Location, Reading

_DJL_PROPERTIES = re.compile(r"native/lib/[^/]+\.properties")


def _lists_its_libraries(path: Path, member: str) -> bool:
    """As DJL's engines do. Its other jars have a properties file that lists nothing."""
    with zipfile.ZipFile(path) as archive:
        values = java_properties.parse(start_of_entry(archive, member, MAX_TEXT).decode(errors="replace"))
    return "libraries" in values or "placeholder" in values


def _unpack(archive: Archive, listing: str, inner_folder: str, names: list[str], folder: Path) -> Iterator[Problem]:
    """As the jar's loader does: the files that it lists, and no others."""
    members = set(archive.names())
    for name in filter(None, dict.fromkeys(names)):
        member = f"{inner_folder}/{name}"
        if not is_plain_name(name) or member not in members:
            yield Problem(Code.MISSING_FILE, name, f"is listed in {listing} but absent", "Rebuild the jar.")
        elif name.endswith(".gz"):
            with archive.file(member).open("rb") as packed, (folder / name.removesuffix(".gz")).open("wb") as file:
                Item(name, name).expand(disk.chunks(packed), name, file.write)
        elif not (folder / name).exists():
            disk.link_or_copy(archive.file(member), folder / name)


def _unpacked(archive: Archive, listing: str, inner_folder: str, names: list[str], label: str, folder: Path) -> Bundle:
    absent = list(_unpack(archive, listing, inner_folder, names, folder))
    bundle = bundle_in(folder, label, temporary=True)
    others = [problem for problem in bundle.problems if problem.file not in (each.file for each in absent)]
    return replace(bundle, problems=(*absent, *others), is_in_an_application=True)


def _for_djl(archive: Archive, listing: str, label: str, folder: Path) -> Bundle:
    values = java_properties.parse(read_text(archive.file(listing)))
    if "placeholder" in values:
        raise PackagerError("is a placeholder with no libraries", "Use the jar that has a classifier.", file=label)
    product = find_product(PurePosixPath(listing).stem)
    platform = parse_platform("-".join(filter(None, (values.get("flavor"), values.get("classifier")))))
    inner_folder = str(PurePosixPath(listing).parent)
    if product and platform:
        inner_folder = filled_in(product.jar.folder, release_words(product.name, values.get("version", ""), platform))
    bundle = _unpacked(archive, listing, inner_folder, values.get("libraries", "").split(","), label, folder)
    return replace(bundle, platform=platform, version=bundle.version or values.get("version"), product=product)


def _bundles(location: Location, listings: list[str]) -> Iterator[Bundle]:
    for listing in listings:
        with cache.scratch() as members, cache.scratch() as folder:
            archive = Archive(location.path, members, lambda _: True)
            if _DJL_PROPERTIES.fullmatch(listing):
                yield _for_djl(archive, listing, location.label, folder)
            else:
                inner_folder, names = jar.parse_listing(read_text(archive.file(listing)))
                yield _unpacked(archive, listing, inner_folder, [*names, manifest.NAME], location.label, folder)


def read(location: Location, context: Context) -> Reading | None:
    """One that has classes too, or nothing for any platform that was asked about, is an ordinary jar."""
    names, is_forced = names_in_zip(location), context.options.is_for_bundles
    if has_java(names) and not is_forced:
        return None
    with explaining_damage(location.label):
        for_djl = [
            name for name in filter(_DJL_PROPERTIES.fullmatch, names) if _lists_its_libraries(location.path, name)
        ]
    ours = list(filter(jar.LISTING.fullmatch, names))
    endings = tuple(f"-{platform.os_and_arch}.txt" for platform in context.platforms)
    wanted = [name for name in ours if name.endswith(endings)]
    listings = for_djl[:1] or wanted or (ours if is_forced or not endings else [])
    if not listings:
        return None
    entry = ClassPathEntry(location.path, location.label, is_judged=False)
    return Reading(class_path=[entry], bundles=_bundles(location, listings))
