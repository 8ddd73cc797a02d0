"""Recognises what the user has named as a release, and reads it one platform at a time."""

import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from packager.binary import is_library_name
from packager.binary.headers import OTHER
from packager.compare import contents
from packager.compare.contents import Contents
from packager.config.platforms import ARCHES, Platform, parse_platform
from packager.config.versions import oldest_first
from packager.deliver.listing import Published, bundles_at
from packager.deliver.stores import is_bucket
from packager.errors import MissingError, UsageError
from packager.formats import jar
from packager.formats.tree import Packed, trees_in
from packager.sources.package import obtain
from packager.support import cache, disk, net
from packager.verify.inputs.application import Application, open_application
from packager.verify.inputs.parts import sort_out
from packager.verify.inputs.selection import arches_of, system_of
from packager.verify.inputs.targets import ARCHIVE_NAME, targets_at
from packager.verify.inputs.trees import Wanted, packed_target, read_index

_VERSION_IN_NAME = re.compile(r"[0-9]+(\.[0-9]+)+(-[0-9]+)?")


@dataclass
class Release:
    label: str
    platforms: dict[Platform, Contents] = field(default_factory=dict)
    # A jar's builds for platforms that cannot be judged, such as FreeBSD. Each is under its path without versions.
    other_builds: dict[str, str] = field(default_factory=dict)

    @property
    def version(self) -> str | None:
        return max(filter(None, (each.version for each in self.platforms.values())), key=oldest_first, default=None)

    def add(self, found: Contents) -> None:
        if self.platforms.setdefault(found.platform, found) is not found:
            raise UsageError(f"{self.label} holds several bundles for {found.platform}. Name one of them.")


def _holds_trees(location: str) -> bool:
    if net.is_url(location):
        name = net.file_name(location)
        return not ARCHIVE_NAME.search(name) and not is_library_name(name)
    path = disk.user_path(net.local_path(location))
    return is_bucket(location) or (os.path.isdir(path) and bool(trees_in(path)))  # noqa: PTH112 - never raises


def _choose_version(bundles: list[Published], wanted: str | None, before: str | None) -> str:
    """`bundles` are newest first."""
    versions = [bundle.version for bundle in bundles]
    earlier = [version for version in versions if before and oldest_first(version) < oldest_first(before)]
    return wanted or (earlier or versions)[0]


def _packed_bundles(location: str, wanted: Wanted, before: str | None) -> list[Packed]:
    found = bundles_at(location, wanted.product)
    found = [(each, packed) for each, packed in found if wanted.platform in (None, parse_platform(each.platform))]
    products = sorted({each.product for each, _ in found})
    if len(products) > 1:
        raise UsageError(f"{net.redacted(location)} holds {' and '.join(products)}. Choose one with --product.")
    version = _choose_version([each for each, _ in found], wanted.version, before) if found else None
    # A tree can hold a platform in two layouts.
    return list({each.platform: packed for each, packed in found if each.version == version}.values())


def _other_builds(application: Application) -> Iterator[tuple[str, str]]:
    for file in (file for each in application.judged for file in each.native_files):
        is_known = system_of(file) not in (OTHER, None) and set(arches_of(file)) & set(ARCHES)
        if not is_known:
            yield _VERSION_IN_NAME.sub("", file.member), file.member


def _add_files(release: Release, location: str, wanted: Wanted, scratch: Path) -> None:
    """Those of a jar, an archive, a folder or a library."""
    location = str(obtain(location, scratch)) if net.is_url(location) else location
    found = sort_out(location, Platform("linux"), scratch)
    parts = [part for part in found.parts if part.is_judged]
    is_our_jar = len(parts) == 1 and zipfile.is_zipfile(parts[0].path) and jar.manifests_in(parts[0].path)
    if parts and not is_our_jar:
        with open_application(parts) as application:
            for problem in application.unreadable.values():
                raise problem
            release.other_builds = {} if wanted.platform else dict(_other_builds(application))
            for each in contents.of_application(application, wanted.platform):
                release.add(each)
        return
    with closing(targets_at(location, wanted)) as targets:
        for each in map(contents.of_bundle, targets):
            if wanted.platform in (None, each.platform):
                release.add(each)


def read_release(location: str, wanted: Wanted, before: str | None = None) -> Release:
    """Of several versions it takes the newest, or the newest that is older than `before` if there is one."""
    release = Release(net.redacted(location))
    if _holds_trees(location):
        for packed in _packed_bundles(location, wanted, before):
            with cache.scratch() as scratch:
                release.add(contents.of_bundle(packed_target(packed, read_index(packed.tree)[0], scratch)))
        if not release.platforms and not wanted.platform:
            description = " ".join(filter(None, (wanted.product, wanted.version, "bundle")))
            raise MissingError(f"{release.label} holds no {description}. `packager list` shows what it holds.")
    else:
        with cache.scratch() as scratch:
            _add_files(release, location, wanted, scratch)
    return release
