"""Reads cache folders, and plain folders of libraries."""

from dataclasses import replace
from pathlib import Path

from packager.djl.cache import parse_cache_folder_name
from packager.files.resources import read_small_file
from packager.findings import Finding
from packager.formats import manifest
from packager.inputs import integrity
from packager.inputs.bundle import Bundle
from packager.inputs.kinds import Bundles, Context, Input, Location
from packager.recipes.products import find_product, is_product
from packager.rules import Code


def bundle_in(folder: Path, label: str, *, temporary: bool = False) -> Bundle:
    """Describes a folder as a bundle, with whatever its name and its manifest say about it."""
    folder = folder.resolve()
    bundle = Bundle(label, folder, temporary=temporary)
    if named := parse_cache_folder_name(folder):
        version, platform = named
        product = find_product(folder.parent.name)
        bundle = replace(bundle, platform=platform, version=version, product=product, in_cache=True)
    path = folder / manifest.NAME
    if not path.is_file():
        return bundle
    data = read_small_file(path)
    if not named and b'"format"' not in data.replace(b"\0", b""):  # some other program's manifest.json
        return bundle
    listed = manifest.parse_manifest(data, path)
    findings = integrity.check_folder(folder, listed)
    if bundle.platform not in (None, listed.target):
        message = f"is for {listed.platform}, but lies in the cache folder of {bundle.platform}"
        findings.append(Finding(Code.MISPLACED_BUNDLE, manifest.NAME, message, integrity.REBUILD))
    if not temporary:
        findings += integrity.check_root(folder, listed)
    return replace(bundle, platform=listed.target, version=listed.version, manifest=listed, findings=tuple(findings))


def read_cache(location: Location, context: Context) -> Bundles | None:
    """Reads one engine's folder in a cache, or a cache root that holds several engines."""
    children = sorted([*location.path.glob("[!.]*"), *location.path.glob("[!.]*/[!.]*")]) if location.is_folder else []
    folders = [child for child in children if parse_cache_folder_name(child) and child.is_dir()]

    def is_wanted(bundle: Bundle) -> bool:
        name = bundle.product_name or bundle.folder.parent.name
        return context.options.platform in (None, bundle.platform) and is_product(context.options.product, name)

    bundles = (bundle_in(folder, str(folder), temporary=location.is_temporary) for folder in folders)
    return Bundles(location.label, filter(is_wanted, bundles)) if folders else None


def read_folder(location: Location, _context: Context) -> Input | None:
    if not location.is_folder:
        return None
    return Bundles(location.label, [bundle_in(location.path, location.label, temporary=location.is_temporary)])
