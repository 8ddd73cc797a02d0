"""The bundles of a dist folder that are fit to publish, with the hashes of the very bytes that were checked."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from packager.errors import PackagerError
from packager.files import cache
from packager.files.checksums import HashedFile, changed_error, digest_of, hash_files
from packager.formats import manifest, sbom
from packager.formats.manifest import Manifest
from packager.formats.release_directory import INDEX, PackedBundle, release_directories_in
from packager.recipes.products import is_product

if TYPE_CHECKING:
    from packager.inputs.bundle import Bundle


@dataclass(frozen=True)
class CheckedBundle:
    packed: PackedBundle
    manifest: Manifest
    directory_name: str
    files: Mapping[str, HashedFile]  # by key in the release directory
    sbom: bytes | None  # a bundle of an earlier release has none


def require_passing(bundle: "Bundle", consequence: str, jni_libraries: Mapping[str, bytes]) -> None:
    """Raises unless the bundle passes the static check, and has all that these JNI libraries import."""
    from packager.verify.options import Options
    from packager.verify.targets import check_bundle

    with cache.scratch() as scratch:
        for name, data in jni_libraries.items():
            (scratch / name).write_bytes(data)
        consumers = tuple(scratch / name for name in jni_libraries)
        (result,) = check_bundle(bundle, Options(consumers=consumers, static=True))
    if errors := [each for each in result.findings if each.severity == "error"]:
        lines = [f"  error {each.code}: {each.file} {each.message}\n    fix: {each.fix}" for each in errors]
        raise PackagerError("\n".join([f"does not pass, so {consequence}.", *lines]), file=bundle.label)


def _verify(place: object, packed: PackedBundle, jni_libraries: Mapping[str, bytes]) -> None:
    from packager.inputs.release_directories import read_index, unpacked

    with cache.scratch() as scratch:
        bundle = unpacked(packed, read_index(packed.directory)[0], scratch)
        require_passing(replace(bundle, label=str(place)), "nothing was published", jni_libraries)


def require_fit(checked: CheckedBundle, name: str, jni_library: bytes) -> None:
    """Raises unless the bundle has all that a JNI library imports."""
    place = f"{checked.packed.directory.label(checked.packed.folder)} with the file of --jni"
    _verify(place, checked.packed, {name: jni_library})


def _sbom(file: HashedFile, bundle: Manifest) -> bytes:
    data = file.read_part(0)
    if not sbom.describes(data, bundle):
        raise PackagerError(
            "does not list the files of its manifest. Nothing was published", "Bundle it again.", file=file.path
        )
    return data


def _check(packed: PackedBundle) -> CheckedBundle:
    place = Path(packed.directory.location, packed.folder)
    if packed.manifest is None:
        raise PackagerError(f"has no {manifest.NAME}", "Publish what `packager bundle` wrote.", file=place)
    if problem := packed.misplacement(any_directory_name=False):
        raise PackagerError(f"{problem}. Nothing was published", "Move it there, or bundle it again.", file=place)
    files = hash_files(place)
    manifest_file = files.get(manifest.NAME)
    if manifest_file is None or manifest_file.digests != (hashlib.sha256(packed.manifest_bytes).digest(),):
        raise changed_error(place / manifest.NAME)
    # `bundle` has compared these bytes with the manifest's hashes already, if it remembers them.
    if not (packed.is_listed and cache.recall(("passed", digest_of(files)), bool)):
        _verify(place, packed, {})
        if hash_files(place) != files:
            raise changed_error(place)
    by_key = {f"{packed.folder}/{name}": file for name, file in files.items()}
    sbom_bytes = _sbom(files[sbom.NAME], packed.manifest) if sbom.NAME in files else None
    return CheckedBundle(packed, packed.manifest, packed.directory_name, by_key, sbom_bytes)


def checked_bundles(dist: Path, product: str | None) -> Iterator[CheckedBundle]:
    for directory in release_directories_in(dist):
        lines = directory.index() if Path(directory.location, INDEX).is_file() else []
        for folder in directory.folders(lines):
            packed = directory.bundle(folder, lines)
            if packed.manifest is None or is_product(product, packed.manifest.name):
                yield _check(packed)
