"""Where each file of a bundle came from, and under which licence."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from packager.binary import Library
from packager.config.keys import NO_LICENSE
from packager.config.platforms import Platform
from packager.config.recipe import Recipe
from packager.errors import DamagedError
from packager.formats import manifest
from packager.formats.manifest import Manifest
from packager.sources.package import Package
from packager.support.resources import read_small_file


@dataclass(frozen=True)
class Origin:
    source: str  # the package's name, with no local path
    license: str
    texts: tuple[Path, ...]  # of the licence
    note: str = ""
    edits: tuple[str, ...] = ()  # made when it was bundled before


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


def origin_of(library: Library, package: Package, recipe: Recipe, earlier: EarlierBundle | None) -> Origin:
    component = recipe.component(library.name)
    texts = tuple(map(Path, component.texts))
    if earlier and earlier.package is package:
        for file in earlier.manifest.files:
            if file.name == library.name and file.is_at(library.path):
                return Origin(file.source, file.license, texts or (earlier.notices,), component.note, file.edits)
    texts = texts or tuple(package.licence_files())
    licence = recipe.product.license if package.license == NO_LICENSE else package.license
    return Origin(package.label, component.license or licence, texts, component.note)
