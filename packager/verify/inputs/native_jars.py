"""Jars that list their own libraries, as targets: DJL's, and those that `bundle --jar` writes."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from packager.config.layouts import release_words
from packager.config.names import filled_in, is_plain_name
from packager.config.platforms import Platform, parse_platform
from packager.config.products import find_product
from packager.errors import PackagerError
from packager.formats import jar, java_properties, manifest
from packager.formats.tree import Item
from packager.sources.archive import Archive, start_of_entry
from packager.support import cache, disk
from packager.support.resources import MAX_TEXT, read_text
from packager.verify.inputs.folders import folder_target
from packager.verify.inputs.target import Target
from packager.verify.results import Finding, error

_DJL_PROPERTIES = re.compile(r"native/lib/[^/]+\.properties")


def is_listing(member: str) -> bool:
    return bool(_DJL_PROPERTIES.fullmatch(member) or jar.LISTING.fullmatch(member))


def lists_its_libraries(archive: zipfile.ZipFile) -> bool:
    """As DJL's engines do. Its other jars have a properties file that lists nothing."""
    members = filter(_DJL_PROPERTIES.fullmatch, archive.namelist())
    texts = (start_of_entry(archive, member, MAX_TEXT).decode(errors="replace") for member in members)
    return any({"libraries", "placeholder"} & java_properties.parse(text).keys() for text in texts)


def _unpack(archive: Archive, listing: str, inner_folder: str, names: list[str], folder: Path) -> Iterator[Finding]:
    """As the jar's loader does: the files that it lists, and no others."""
    members = set(archive.names())
    for name in filter(None, dict.fromkeys(names)):
        member = f"{inner_folder}/{name}"
        if not is_plain_name(name) or member not in members:
            yield error("missing-file", name, f"is listed in {listing} but absent", "Rebuild the jar.")
        elif name.endswith(".gz"):
            with archive.file(member).open("rb") as packed, (folder / name.removesuffix(".gz")).open("wb") as file:
                Item(name, name).expand(disk.chunks(packed), name, file.write)
        elif not (folder / name).exists():
            disk.link_or_copy(archive.file(member), folder / name)


def _unpacked_target(
    archive: Archive, listing: str, inner_folder: str, names: list[str], label: str, folder: Path
) -> Target:
    absent = list(_unpack(archive, listing, inner_folder, names, folder))
    target = folder_target(folder, label)
    others = [finding for finding in target.findings if finding.file not in (each.file for each in absent)]
    return replace(target, findings=(*absent, *others), temporary=True)


def _djl_target(archive: Archive, listing: str, label: str, folder: Path) -> Target:
    values = java_properties.parse(read_text(archive.file(listing)))
    if "placeholder" in values:
        raise PackagerError(f"{label} is a placeholder with no libraries. Use the jar that has a classifier.")
    product = find_product(PurePosixPath(listing).stem)
    platform = parse_platform("-".join(filter(None, (values.get("flavor"), values.get("classifier")))))
    inner_folder = str(PurePosixPath(listing).parent)
    if product and platform:
        inner_folder = filled_in(product.jar.folder, release_words(product.name, values.get("version", ""), platform))
    target = _unpacked_target(archive, listing, inner_folder, values.get("libraries", "").split(","), label, folder)
    return replace(target, platform=platform, version=target.version or values.get("version"), product=product)


def targets_in_native_jar(archive: Archive, label: str, platform: Platform | None) -> Iterator[Target]:
    """Without a `platform`, all that it holds."""
    listings = list(filter(is_listing, archive.names()))
    for_djl = list(filter(_DJL_PROPERTIES.fullmatch, listings))
    for_platform = [listing for listing in listings if platform and listing.endswith(f"-{platform.os_and_arch}.txt")]
    for listing in for_djl[:1] or for_platform or listings:
        with cache.scratch() as folder:
            if for_djl:
                yield _djl_target(archive, listing, label, folder)
            else:
                inner_folder, names = jar.parse_listing(read_text(archive.file(listing)))
                yield _unpacked_target(archive, listing, inner_folder, [*names, manifest.NAME], label, folder)
