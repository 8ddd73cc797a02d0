"""Reads jars that list their own libraries: a client's native jars, and those that `bundle --jar` writes."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packager.djl.native_jars import EngineJar, read_engine_jar
from packager.errors import DamagedError
from packager.files import cache, disk
from packager.files.archives import Archive, Zip
from packager.files.names import is_plain_name
from packager.files.resources import read_small_file, read_text
from packager.findings import Finding
from packager.formats import jar, manifest
from packager.formats.compiled_loader import BESIDE_AN_API, CLASS_FILE
from packager.formats.java_names import as_identifier
from packager.formats.release_directory import PackedFile
from packager.inputs.bundle import Bundle
from packager.inputs.bundle_folders import bundle_in
from packager.inputs.class_paths import has_java, names_in_zip
from packager.inputs.kinds import Bundles, Context, Input, Location
from packager.jvm.jar import MAX_JAR_ENTRIES, ClassPathEntry
from packager.rules import Code


def _unpack(archive: Archive, listing: str, inner_folder: str, names: list[str], folder: Path) -> Iterator[Finding]:
    """Unpacks the files that a jar lists and no others, as its loader does."""
    members = set(archive.paths)
    for name in filter(None, dict.fromkeys(names)):
        member = f"{inner_folder}/{name}"
        if not is_plain_name(name) or member not in members:
            yield Finding(Code.MISSING_FILE, name, f"is listed in {listing} but absent", "Rebuild the jar.")
        elif name.endswith(".gz"):
            with archive.file(member).open("rb") as packed, (folder / name.removesuffix(".gz")).open("wb") as file:
                PackedFile(name, name).expand(disk.chunks(packed), name, file.write)
        elif not (folder / name).exists():
            disk.link_or_copy(archive.file(member), folder / name)


def _unpack_whole_package(archive: Archive, inner_folder: str, folder: Path) -> None:
    """The paths come from its manifest, which refuses any that could leave the folder."""
    member = f"{inner_folder}/{manifest.NAME}"
    if not archive.has_file(member):
        raise DamagedError(f"lacks {member}", "Rebuild the jar.", file=archive.path)
    disk.link_or_copy(archive.file(member), folder / manifest.NAME)
    bundle = manifest.parse_manifest(read_small_file(folder / manifest.NAME), member)
    for file in bundle.stored_files:
        if unpacked := archive.unpacked(f"{inner_folder}/{file.name}"):
            disk.link_or_copy(unpacked, folder / file.name)
            file.set_mode(folder / file.name)
    bundle.link_equal_files(folder)


def _unpacked(archive: Archive, listing: str, inner_folder: str, names: list[str], label: str, folder: Path) -> Bundle:
    absent = list(_unpack(archive, listing, inner_folder, names, folder))
    bundle = bundle_in(folder, label, temporary=True)
    others = [finding for finding in bundle.findings if finding.file not in (each.file for each in absent)]
    return replace(bundle, findings=(*absent, *others), is_in_an_application=True, is_our_copy=True)


def _own_loader(archive: Archive, bundle: Bundle) -> tuple[str, Path] | None:
    folder = f"/{as_identifier(bundle.product_name or '')}"
    endings = (f"{folder}/NativeLoader.class", f"{folder}/{BESIDE_AN_API}/NativeLoader.class")
    loader = next((name for name in archive.paths if name.endswith(endings)), None)
    return (loader.removesuffix(".class").replace("/", "."), archive.path) if loader else None


def _bundles(location: Location, engine: EngineJar | None, listings: list[str]) -> Iterator[Bundle]:
    seen = set[str]()  # a listing has two paths
    for listing in [engine.listing] if engine else listings:
        with cache.scratch() as members, cache.scratch() as folder:
            archive = Archive(location.path, members, lambda _: True)
            if engine:
                bundle = _unpacked(archive, listing, engine.folder, engine.libraries, location.label, folder)
                version = bundle.version or engine.version
                yield replace(bundle, platform=engine.platform, version=version, product=engine.product)
            else:
                listed = jar.parse_listing(read_text(archive.file(listing)))
                if listed.cache_folder in seen:
                    continue
                seen.add(listed.cache_folder)
                if listed.is_whole_package:
                    _unpack_whole_package(archive, listed.source, folder)
                names = [*listed.names, manifest.NAME]
                bundle = _unpacked(archive, listing, listed.source, names, location.label, folder)
                yield replace(bundle, group=listed.group, own_loader=_own_loader(archive, bundle))


def read(location: Location, context: Context) -> Input | None:
    """A jar that has classes too, or nothing for any platform that was asked about, is an ordinary jar."""
    names, is_forced = names_in_zip(location), context.options.as_bundles
    ours = list(filter(jar.LISTING.fullmatch, names))
    # A whole package has its loader, and may have jars among its data.
    others = [name for name in names if not (ours and (CLASS_FILE.fullmatch(name) or name.startswith(jar.OUR_FOLDER)))]
    if not names or (has_java(others) and not is_forced):
        return None
    engine = read_engine_jar(Zip(location.path, location.label, MAX_JAR_ENTRIES), location.label)
    endings = tuple(f"-{platform.os_and_arch}.txt" for platform in context.platforms)
    listings = [name for name in ours if name.endswith(endings)] or (ours if is_forced or not endings else [])
    if not engine and not listings:
        return None
    entry = ClassPathEntry(location.path, location.label, is_checked=False)
    return Bundles(location.label, _bundles(location, engine, listings), [entry])
