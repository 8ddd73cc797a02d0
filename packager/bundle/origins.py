"""Where each file of a bundle came from, and under which licence."""

import re
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from packageurl import PackageURL

from packager.bundle.pool import Member, Pool
from packager.errors import DamagedError
from packager.files.resources import TEMPLATES, read_small_file
from packager.formats import manifest
from packager.formats.manifest import Manifest
from packager.recipes.keys import NO_LICENSE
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
    source_url: str = ""

    @property
    def package_name(self) -> str:
        return PackageURL.from_string(self.package_url).name if self.package_url else self.source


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


def _origin_by_records(name: str, member: Member, main: Member, pool: Pool) -> Origin:
    """The product's licence is only for the files of its own package that nothing shows to be someone else's."""
    package, owner, is_main = member.package, member.package.owner_of(member.name), member == main
    is_the_products = package is pool.package and (owner is None or owner == main.package.owner_of(main.name))
    declared = package.license
    if declared == NO_LICENSE and is_the_products and (is_main or not HASHED_NAME.search(name)):
        declared = pool.recipe.product.license
    if owner is None or (owner.is_a_release and (is_the_products or package is not pool.package)):
        is_vendored = bool(HASHED_NAME.search(name))
        licence = owner.license if owner and declared == NO_LICENSE and not is_vendored else declared
        return Origin(package.label, licence, package.licence_files)
    # A source that holds only someone else's files may declare what their own records leave out.
    licence = declared if owner.license == NO_LICENSE and (is_main or package is not pool.package) else owner.license
    return Origin(owner.label, licence, owner.texts, package_url=owner.package_url, source_url=owner.source_url)


def origin_of(name: str, member: Member, main: Member, pool: Pool, earlier: EarlierBundle | None) -> Origin:
    """`name` is the file's own. A component of the recipe has the last word."""
    component = pool.recipe.component(name)
    texts = tuple(map(Path, component.texts))
    if earlier and earlier.package is member.package:
        for file in earlier.manifest.files:
            if file.name == name and file.is_at(member.package.file(member.name)):
                return Origin(file.source, file.license, texts or (earlier.notices,), component.note, file.edits)
    origin = _origin_by_records(name, member, main, pool)
    return replace(
        origin, license=component.license or origin.license, texts=texts or origin.texts, note=component.note
    )


# The files that the tool itself writes or compiles.
OUR_OWN = Origin(source="packager", license="Apache-2.0", texts=(TEMPLATES / "licenses" / "Apache-2.0.txt",))
