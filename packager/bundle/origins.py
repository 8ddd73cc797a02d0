"""Where each file of a bundle came from, and under which licence."""

import re
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from packager.binary import Library
from packager.bundle.pool import Pool
from packager.errors import DamagedError
from packager.files.resources import read_small_file
from packager.formats import manifest
from packager.formats.manifest import Manifest
from packager.recipes.keys import NO_LICENSE
from packager.sources.owners import Owner
from packager.sources.package import Package
from packager.systems.platforms import Platform

# auditwheel, delvewheel and PyTorch put a hash in the names of the other projects' libraries that they ship.
HASHED_NAME = re.compile(r"-[0-9a-f]{8}\.so|-[0-9a-f]{32}\.dll")


@dataclass(frozen=True)
class Origin:
    source: str  # the package's name, with no local path
    license: str
    texts: tuple[Path, ...]  # of the licence
    note: str = ""
    edits: tuple[str, ...] = ()  # made when it was bundled before
    package_url: str = ""  # set if a package manager has recorded where the file is from


@dataclass(frozen=True)
class EarlierBundle:
    """A source that is itself a bundle. What it says about its files is carried over."""

    package: Package
    manifest: Manifest
    notices: Path


def earlier_bundle(package: Package, main_member: str, platform: Platform) -> EarlierBundle | None:
    folder = PurePosixPath(main_member).parent
    manifest_member, notices_member = str(folder / manifest.NAME), str(folder / manifest.NOTICES)
    if manifest_member not in package.names or notices_member not in package.names:
        return None
    try:
        bundle = manifest.parse_manifest(read_small_file(package.file(manifest_member)), manifest_member)
    except DamagedError:  # some other program's manifest.json
        return None
    return EarlierBundle(package, bundle, package.file(notices_member)) if bundle.target == platform else None


def _owner(library: Library, pool: Pool) -> Owner | None:
    package, member = pool.members[library]
    return package.owner_of(package.file(member))


def _origin_by_records(library: Library, main: Library, pool: Pool) -> Origin:
    """The product's licence is only for the files of its own package that nothing shows to be someone else's."""
    package, owner = pool.members[library].package, _owner(library, pool)
    is_the_products = package is pool.package and (owner is None or owner == _owner(main, pool))
    declared = package.license
    if declared == NO_LICENSE and is_the_products and (library is main or not HASHED_NAME.search(library.name)):
        declared = pool.recipe.product.license
    if owner is None or (owner.is_a_release and (is_the_products or package is not pool.package)):
        is_vendored = bool(HASHED_NAME.search(library.name))
        licence = owner.license if owner and declared == NO_LICENSE and not is_vendored else declared
        return Origin(package.label, licence, tuple(package.licence_files()))
    # A source that holds only someone else's files may declare what their own records leave out.
    licence = (
        declared if owner.license == NO_LICENSE and (library is main or package is not pool.package) else owner.license
    )
    return Origin(owner.label, licence, owner.texts, package_url=owner.package_url)


def origin_of(library: Library, main: Library, pool: Pool, earlier: EarlierBundle | None) -> Origin:
    """A component of the recipe has the last word."""
    component = pool.recipe.component(library.name)
    texts = tuple(map(Path, component.texts))
    if earlier and earlier.package is pool.members[library].package:
        for file in earlier.manifest.files:
            if file.name == library.name and file.is_at(library.path):
                return Origin(file.source, file.license, texts or (earlier.notices,), component.note, file.edits)
    origin = _origin_by_records(library, main, pool)
    return replace(
        origin, license=component.license or origin.license, texts=texts or origin.texts, note=component.note
    )
