"""Turns whatever the user has into folders of libraries to judge."""

import os
import re
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from packager.binary import is_library_name
from packager.config.clients import djl
from packager.config.platforms import Platform, parse_platform
from packager.errors import DamagedError, MissingError, PackagerError
from packager.formats import jar, manifest
from packager.formats.manifest import Manifest
from packager.formats.tree import INDEX, Item, Packed, Tree, index_lines, platform_of_folder, trees_at, trees_in
from packager.sources.archive import Archive, is_archive
from packager.sources.package import files_in, obtain
from packager.support import cache, disk, journal, net
from packager.support.resources import read_small_file, read_text
from packager.verify.inputs import integrity
from packager.verify.results import Finding, error

_CACHE_FOLDER = re.compile(r"(.*?)-?((?:cpu|mkl|cu\d+)-(?:linux|win|osx)-(?:x86_64|aarch64))", re.IGNORECASE)
_DOWNLOAD = re.compile(r"\.(zip|jar|whl|conda|tgz|tar(\.\w+)?)$", re.IGNORECASE)
_JAR_PROPERTIES = re.compile(r"native/lib/[^/]+\.properties")


@dataclass(frozen=True)
class Subject:
    label: str
    folder: Path
    platform: Platform | None = None
    version: str | None = None
    manifest: Manifest | None = None
    entry: Path | None = None  # set when the user named one library
    findings: tuple[Finding, ...] = ()
    temporary: bool = False
    for_djl: bool = False  # it lies where DJL looks for Paddle, so no other library can be its entry


def packed_subject(packed: Packed, index: bytes | None, folder: Path) -> Subject:
    findings = (*integrity.check_index(packed, index), *integrity.unpack(packed, folder))
    platform = packed.manifest.target if packed.manifest else platform_of_folder(packed.folder)
    named = re.search(r"-(\d[\w.-]*)$", packed.tree.label())
    version = packed.manifest.version if packed.manifest else named and named[1]
    return Subject(
        packed.tree.label(packed.folder),
        folder,
        platform,
        version,
        packed.manifest,
        findings=findings,
        temporary=True,
        for_djl=packed.tree.label().endswith(f"{djl().product}-{version}"),
    )


def read_index(tree: Tree) -> tuple[bytes | None, list[str]]:
    try:
        index = tree.read(INDEX)
    except MissingError:
        if net.is_url(tree.location):
            raise MissingError(
                f"{tree.label(INDEX)} is not served. Give the URL of one version's folder, or add --version."
            ) from None
        return None, []
    return index, index_lines(index, tree.label(INDEX))


def _has_version(packed: Packed, version: str) -> bool:
    if packed.manifest and packed.manifest.version == version:
        return True
    is_named_so = packed.tree.names()[0].endswith(f"-{version}") or net.is_url(packed.tree.location)
    return is_named_so and (packed.manifest is None or packed.misplacement(any_tree_name=True) is not None)


def _at_url(url: str, platform: Platform | None, version: str | None) -> Iterator[Subject]:
    *likelier, last = trees_at(url, djl().product, version)
    for tree in likelier:
        with suppress(MissingError):
            read_index(tree)
            return _in_tree(tree, platform, version)
    return _in_tree(last, platform, version)


def _in_tree(tree: Tree, platform: Platform | None, version: str | None, only: str | None = None) -> Iterator[Subject]:
    index, lines = read_index(tree)
    for folder, found in tree.folders(lines).items():
        if platform in (None, found) and only in (None, folder):
            with cache.scratch() as scratch:
                try:
                    packed = tree.bundle(folder, lines)
                    if version and not _has_version(packed, version):
                        continue
                    subject = packed_subject(packed, index, scratch)
                except DamagedError as problem:
                    finding = error("checksum-mismatch", folder, f"cannot be read: {problem}", integrity.REBUILD)
                    subject = Subject(tree.label(folder), scratch, found, findings=(finding,))
                yield subject


def _plain(folder: Path, label: str) -> Subject:
    """A folder, with whatever its name and its manifest say about it."""
    named = _CACHE_FOLDER.fullmatch(folder.name)
    for_djl = bool(named) and folder.parent.name == djl().cache_name
    subject = Subject(label, folder, named and parse_platform(named[2]), named and named[1], for_djl=for_djl)
    path = folder / manifest.NAME
    if not path.is_file():
        return subject
    data = read_small_file(path)
    if not named and b'"format"' not in data.replace(b"\0", b""):  # some other program's manifest.json
        return subject
    bundle = manifest.parse_manifest(data, path)
    findings = tuple(integrity.check_folder(folder, bundle))
    if subject.platform not in (None, bundle.target):
        message = f"is for {bundle.platform}, but lies in the cache folder of {subject.platform}"
        findings += (error("misplaced-bundle", manifest.NAME, message, integrity.REBUILD),)
    return replace(subject, platform=bundle.target, version=bundle.version, manifest=bundle, findings=findings)


def _native_jar(archive: Archive, properties: str, label: str, folder: Path) -> Subject:
    """Unpacks a jar as DJL does: the files that it lists, and no others."""
    lines = read_text(archive.file(properties)).splitlines()
    values = {key.strip(): jar.unescaped(value.strip()) for key, _, value in (line.partition("=") for line in lines)}
    if "placeholder" in values:
        raise PackagerError(f"{label} is a placeholder with no libraries. Use the jar that has a classifier.")
    findings = []
    for name in filter(None, values.get("libraries", "").split(",")):
        if not manifest.is_plain_name(name) or f"native/lib/{name}" not in archive.names():
            findings.append(error("missing-file", name, f"is listed in {properties} but absent", "Rebuild the jar."))
        elif name.endswith(".gz"):
            with archive.file(f"native/lib/{name}").open("rb") as gz, (folder / name[:-3]).open("wb") as file:
                Item(name, name).expand(disk.chunks(gz), name, file.write)
        elif not (folder / name).exists():
            disk.link_or_copy(archive.file(f"native/lib/{name}"), folder / name)
    subject = _plain(folder, label)
    platform = parse_platform("-".join(filter(None, (values.get("flavor"), values.get("classifier")))))
    version = subject.version or values.get("version")
    for_djl = properties.endswith(f"/{djl().product}.properties")
    more = [finding for finding in subject.findings if finding.file not in (other.file for other in findings)]
    return replace(subject, platform=platform, version=version, findings=(*findings, *more), for_djl=for_djl)


def _in_archive(path: Path, label: str, platform: Platform | None) -> Iterator[Subject]:
    def wanted(name: str) -> bool:
        parts = (".gz", ".zst", INDEX, manifest.NAME, "NOTICES.txt")
        return is_library_name(name) or name.startswith("native/lib/") or name.endswith(parts)

    with cache.scratch() as scratch:
        archive = Archive(path, scratch / "all", wanted)
        if properties := next(filter(_JAR_PROPERTIES.fullmatch, archive.names()), None):
            (scratch / "jar").mkdir()
            yield replace(_native_jar(archive, properties, label, scratch / "jar"), temporary=True)
            return
        for name in archive.names():
            archive.file(name)
        top = archive.folder
        while len(children := list(top.glob("*"))) == 1 and children[0].is_dir() and not trees_in(top):
            top = children[0]
        for subject in _in_folder(top, platform, None):
            yield replace(subject, label=subject.label.replace(str(top), label), temporary=True)


def _inside_a_tree(folder: Path) -> Path | None:
    """The folder as it was named, or else behind its links, if that is two levels below an index."""
    places = (Path(os.path.abspath(folder)), folder.resolve())  # noqa: PTH100 - keeps links
    return next((place for place in places if (place.parent.parent / INDEX).is_file()), None)


def _in_folder(folder: Path, platform: Platform | None, version: str | None) -> Iterator[Subject]:
    place = folder.resolve()
    if trees := trees_in(folder):
        for tree in trees:
            yield from _in_tree(tree, platform, version)
    elif (inner := _inside_a_tree(folder)) and not files_in(folder, is_library_name):
        yield from _in_tree(Tree(str(inner.parent.parent)), platform, version, f"{inner.parent.name}/{inner.name}")
    elif caches := [
        child
        for child in sorted([*folder.glob("[!.]*"), *folder.glob(f"{djl().cache_name}/[!.]*")])
        if child.is_dir() and _CACHE_FOLDER.fullmatch(child.name)
    ]:
        found = (_plain(child.resolve(), str(child)) for child in caches)
        yield from (subject for subject in found if platform in (None, subject.platform))
    else:
        yield _plain(place, str(folder))


def subjects(target: str, platform: Platform | None, version: str | None) -> Generator[Subject, None, None]:
    """Each subject's temporary files last until the next is asked for."""
    if net.is_url(target):
        name = net.file_name(target)
        if not _DOWNLOAD.search(name) and not is_library_name(name):
            yield from _at_url(target, platform, version)
            return
        with cache.scratch() as scratch:
            for subject in subjects(str(obtain(target, scratch)), platform, version):
                yield replace(subject, label=net.redacted(target), temporary=True)
        return
    path = disk.user_path(net.local_path(target))
    if path.is_dir() or (path.name in (INDEX, manifest.NAME) and path.is_file()):
        folder = path if path.is_dir() else path.parent
        journal.recover(folder)
        yield from _in_folder(folder, platform, version)
    elif not path.is_file():
        problem = "is not a regular file" if path.exists() else "does not exist"
        raise MissingError(f"{target} {problem}. Run `packager bundle` first, or name what to verify.")
    elif is_archive(path):
        yield from _in_archive(path, target, platform)
    else:
        path = path.resolve()  # as System.load does
        yield Subject(target, path.parent, entry=path)
