"""Plain folders and cache folders, as targets."""

import re
from dataclasses import replace
from pathlib import Path

from packager.config.platforms import Platform, parse_platform
from packager.config.products import find_product
from packager.formats import manifest
from packager.support.resources import read_small_file
from packager.verify.inputs import integrity
from packager.verify.inputs.target import Target
from packager.verify.results import error

# <version>-<flavor>-<os>-<arch>. The oldest DJL leaves the first hyphen out.
_CACHE_FOLDER = re.compile(
    r"(.*?)-?((?:cpu|mkl|cu\d+)(?:-\w+)*?-(?:linux|linux-musl|win|osx)-(?:x86_64|aarch64))", re.IGNORECASE
)


def _parse_cache_name(folder: Path) -> tuple[str, Platform] | None:
    match = _CACHE_FOLDER.fullmatch(folder.name)
    platform = parse_platform(match[2]) if match else None
    return (match[1], platform) if match and platform else None


def cache_folders_in(root: Path) -> list[Path]:
    """Those of one engine's folder, or of a cache root that holds several engines."""
    children = sorted([*root.glob("[!.]*"), *root.glob("[!.]*/[!.]*")])
    return [child for child in children if _parse_cache_name(child) and child.is_dir()]


def folder_target(folder: Path, label: str) -> Target:
    """A folder, with whatever its name and its manifest say about it."""
    target = Target(label, folder)
    if named := _parse_cache_name(folder):
        version, platform = named
        product = find_product(folder.parent.name)
        target = replace(target, platform=platform, version=version, product=product, in_cache=True)
    path = folder / manifest.NAME
    if not path.is_file():
        return target
    data = read_small_file(path)
    if not named and b'"format"' not in data.replace(b"\0", b""):  # some other program's manifest.json
        return target
    bundle = manifest.parse_manifest(data, path)
    findings = integrity.check_folder(folder, bundle)
    if target.platform not in (None, bundle.target):
        message = f"is for {bundle.platform}, but lies in the cache folder of {target.platform}"
        findings.append(error("misplaced-bundle", manifest.NAME, message, integrity.REBUILD))
    return replace(target, platform=bundle.target, version=bundle.version, manifest=bundle, findings=tuple(findings))
