"""Recognises what the user has named as a release, and reads it one platform at a time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from packager.compare import contents
from packager.compare.contents import Contents
from packager.errors import MissingError, UsageError
from packager.files import cache
from packager.formats.release_directory import PackedBundle
from packager.inputs.kinds import Bundles, ErrorLog, Image, InputOptions, Unreadable
from packager.inputs.read import read_inputs
from packager.inputs.release_directories import read_index, unpacked
from packager.jvm.application import Application
from packager.jvm.jar_words import BuiltFor
from packager.publish.listing import Published, bundles_at
from packager.publish.stores import is_bucket
from packager.sources import net
from packager.support.versions import oldest_first
from packager.systems.cpus import COMMON_CPUS
from packager.systems.platforms import Platform, parse_platform
from packager.verify.planning.selection import arches_of, system_of

_VERSION_IN_NAME = re.compile(r"[0-9]+(\.[0-9]+)+(-[0-9]+)?")


@dataclass
class Release:
    label: str
    platforms: dict[Platform, Contents] = field(default_factory=dict)
    # A jar's builds for platforms that cannot be checked, such as FreeBSD. Each is under its path without versions.
    other_builds: dict[str, str] = field(default_factory=dict)

    @property
    def version(self) -> str | None:
        return max(filter(None, (each.version for each in self.platforms.values())), key=oldest_first, default=None)

    def add(self, found: Contents) -> None:
        if self.platforms.setdefault(found.platform, found) is not found:
            raise UsageError(f"holds several bundles for {found.platform}", "Name one of them.", file=self.label)


def _choose_version(bundles: list[Published], wanted: str | None, before: str | None) -> str:
    """`bundles` are newest first."""
    versions = [bundle.version for bundle in bundles]
    earlier = [version for version in versions if before and oldest_first(version) < oldest_first(before)]
    return wanted or (earlier or versions)[0]


def _packed_bundles(location: str, wanted: InputOptions, before: str | None) -> list[PackedBundle]:
    found = bundles_at(location, wanted.product)
    found = [(each, packed) for each, packed in found if wanted.platform in (None, parse_platform(each.platform))]
    products = sorted({each.product for each, _ in found})
    if len(products) > 1:
        raise UsageError(f"holds {' and '.join(products)}", "Choose one with --product.", file=net.redacted(location))
    version = _choose_version([each for each, _ in found], wanted.version, before) if found else None
    # A release directory can hold a platform in two layouts.
    return list({each.platform: packed for each, packed in found if each.version == version}.values())


def _other_builds(application: Application) -> Iterator[tuple[str, str]]:
    for file in (file for each in application.class_path.checked_jars for file in each.native_files):
        is_known = system_of(file) not in (BuiltFor.OTHER, None) and set(arches_of(file)) & set(COMMON_CPUS)
        if not is_known:
            yield _VERSION_IN_NAME.sub("", file.member), file.member


def _add_application(release: Release, application: Application, only: Platform | None) -> None:
    application.class_path.require_readable()
    release.other_builds = {} if only else dict(_other_builds(application))
    for each in contents.of_application(application, only):
        release.add(each)


def _add_published(release: Release, location: str, wanted: InputOptions, before: str | None) -> None:
    for packed in _packed_bundles(location, wanted, before):
        with cache.scratch() as scratch:
            release.add(contents.of_bundle(unpacked(packed, read_index(packed.directory)[0], scratch), scratch))
    if not release.platforms and not wanted.platform:
        description = " ".join(filter(None, (wanted.product, wanted.version, "bundle")))
        raise MissingError(f"holds no {description}", "`packager list` shows what it holds.", file=release.label)


def read_release(location: str, wanted: InputOptions, before: str | None = None) -> Release:
    """Reads a release. Of several versions it takes the newest, or the newest before `before` if there is one."""
    release = Release(net.redacted(location))
    with cache.scratch() as scratch:
        match [] if is_bucket(location) else read_inputs([location], wanted, scratch):
            case [] | [Bundles(are_in_release_directories=True)]:
                _add_published(release, location, wanted, before)
            case [Unreadable(error=error)]:
                raise error
            case [*_, (Application() as found) | Image(application=found)] if any(e.is_checked for e in found.entries):
                _add_application(release, found, wanted.platform)
            case [Bundles(bundles=bundles) | Image(cached_bundles=bundles) | ErrorLog(libraries=bundles), *_]:
                for each in (contents.of_bundle(bundle, scratch) for bundle in bundles):
                    if wanted.platform in (None, each.platform):
                        release.add(each)
    return release
