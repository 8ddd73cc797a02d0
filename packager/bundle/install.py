"""Moves finished bundles into the output folder, so that a failure or a kill loses nothing."""

import logging
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from packager.bundle.loader import CLASS_NAME, class_path_loader, download_listings, engine_loaders
from packager.errors import DamagedError, UsageError
from packager.files import disk, journal
from packager.files.journal import Transaction
from packager.formats import maven
from packager.formats.compiled_loader import loader_package
from packager.formats.jar import is_unfit_for_clients
from packager.formats.manifest import Manifest
from packager.formats.release_directory import (
    CATALOG,
    INDEX,
    SUFFIXES,
    PackedBundle,
    ReleaseDirectory,
    index_bytes,
    lines_of,
    release_directories_in,
)
from packager.recipes.bridges import bridge_of
from packager.recipes.products import product_called
from packager.recipes.recipe import Product

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Placement:
    """One bundle's place in the output folder."""

    directory: str
    folder: str
    product: Product
    jar_group: str | None  # None if no jar is wanted
    built_in: Path | None = None  # a folder laid out like the output; None if the bundle is in place already
    extras: tuple[str, ...] = ()  # other folders to move from there


def _bundles(directory: Path) -> dict[str, PackedBundle]:
    """Returns the bundles of a release directory, by folder."""
    found = ReleaseDirectory(str(directory))
    bundles = (found.bundle(folder, ()) for folder in found.folders(()))
    return {packed.folder: packed for packed in bundles if packed.manifest}


def _lines(packed: PackedBundle) -> list[str]:
    return lines_of(packed.folder, packed.manifest) if packed.manifest else []


def _merged_index(directory: Path, added: dict[str, PackedBundle]) -> bytes:
    """Returns the lines of the new bundles, and all other lines as they were."""
    lines = ReleaseDirectory(str(directory)).index() if (directory / INDEX).is_file() else []
    if not lines:  # the release directory is new, or its index was lost
        lines = [line for packed in _bundles(directory).values() for line in _lines(packed)]
    for folder, packed in added.items():
        lines = [line for line in lines if not line.startswith(f"{folder}/")] + _lines(packed)
    return index_bytes(lines)


def _stage_folder(root: Path, name: str, changes: Transaction) -> None:
    """Between disks it moves file by file, because shutil would report a folder's errors as one long list."""
    (changes.staging / name).parent.mkdir(parents=True, exist_ok=True)
    with suppress(OSError):
        (root / name).rename(changes.staging / name)
        return
    (changes.staging / name).mkdir(exist_ok=True)
    for inner in disk.walk(root / name):
        (changes.staging / name / inner).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(root / name / inner, changes.staging / name / inner)


def _files_of_earlier_bundle(directory: Path, folder: str) -> list[str]:
    """Returns what an earlier run wrote into a bundle's folder, by paths in the release directory.

    Anything else there is the user's.
    """
    try:
        packed = ReleaseDirectory(str(directory)).bundle(folder, ())
    except DamagedError:
        return []
    return [item.stem + suffix for item in packed.items() for suffix in SUFFIXES]


def _stage_bundle(placement: Placement, built_in: Path, changes: Transaction) -> None:
    place = f"{placement.directory}/{placement.folder}"
    _stage_folder(built_in, place, changes)
    earlier = (
        f"{placement.directory}/{key}"
        for key in _files_of_earlier_bundle(changes.out / placement.directory, placement.folder)
    )
    changes.to_remove += [name for name in earlier if not (changes.staging / name).exists()]
    changes.to_move_in.append(place)
    for name in placement.extras:
        _stage_folder(built_in, name, changes)
        changes.update_folder(name)


def _stage_bundles(placements: Sequence[Placement], out: Path, changes: Transaction) -> list[Manifest]:
    manifests = []
    for placement in placements:
        if placement.built_in:
            _stage_bundle(placement, placement.built_in, changes)
    for directory in sorted({placement.directory for placement in placements if placement.built_in}):
        added = _bundles(changes.staging / directory)
        (changes.staging / directory / INDEX).write_bytes(_merged_index(out / directory, added))
        changes.to_move_in.append(f"{directory}/{INDEX}")
        manifests += [packed.manifest for packed in added.values() if packed.manifest]
    return manifests


def _stage_catalog(placements: Sequence[Placement], out: Path, changes: Transaction) -> None:
    """Stages the list of release directories, so that the output folder can be copied to a web server as it is."""
    names = {Path(directory.location).relative_to(out).as_posix() for directory in release_directories_in(out)} - {"."}
    disk.write_file(
        changes.staging / CATALOG, index_bytes([*names, *(placement.directory for placement in placements)])
    )
    changes.to_move_in.append(CATALOG)


def _artifact_of(packed: PackedBundle, product: Product, group: str) -> maven.Artifact:
    """A bundle that no client can call does not get the coordinates of the clients' own jars."""
    bundle, bridge = packed.manifest, bridge_of(product.name)
    assert bundle
    if bridge and group == product_called(product.name).maven.group and is_unfit_for_clients(bundle, product):
        group = bridge.engine.group
    return maven.Artifact(group, maven.artifact_name(bundle), bundle.version)


def _stage_engine(product: Product, version: str, bundles: Iterable[PackedBundle], repository: Path) -> None:
    """The engine gets the list of every bundle of its version, so that it can download any of them."""
    bridge = bridge_of(product.name)
    pairs = [(packed, packed.manifest) for packed in bundles if packed.manifest and packed.manifest.version == version]
    if bridge and (callable_ones := [pair for pair in pairs if bridge.is_in(pair[1].file_names, pair[1].target)]):
        manifests = [bundle for _, bundle in callable_ones]
        maven.write_engine(repository, bridge, manifests, download_listings(callable_ones), engine_loaders(bridge))


def _stage_api(product: Product, natives: maven.Artifact, bundles: Sequence[PackedBundle], repository: Path) -> None:
    """There is one API for all flavors. It is that of the CPU's, if there is one."""
    manifests = [packed.manifest for packed in bundles if packed.manifest]
    if not any(each.has_api for each in manifests):
        return
    if without := [each.platform for each in manifests if not each.has_api]:
        fix = "Bundle every platform with the same `headers`, or into another folder."
        raise UsageError(f"The bundles for {', '.join(without)} have no API, and the others have", fix)
    if (
        manifests[0].target.flavor == "cpu"
        or not (repository / maven.api_artifact(natives, product.name).folder).exists()
    ):
        from packager.api.artifact import write_api

        write_api(repository, natives, product, bundles)


def _sources_of(group: str, product: Product, bundles: Sequence[PackedBundle]) -> dict[str, str]:
    """Returns the source of the loader that a whole package's jar has."""
    bundle = bundles[0].manifest
    if not (product.maven.scm and bundle and bundle.is_whole_package and (product.jar.loader or bundle.has_api)):
        return {}
    package = loader_package(group, bundle)
    return {
        f"{package.replace('.', '/')}/{CLASS_NAME}.java": class_path_loader(package, CLASS_NAME, product.name, group)
    }


def _stage_jars(placements: Sequence[Placement], out: Path, changes: Transaction) -> None:
    """A jar of every platform also takes those that earlier runs bundled, so they are checked again."""
    done = set[maven.Artifact]()
    repository, earlier = changes.staging / maven.FOLDER, out / maven.FOLDER
    for placement in placements:
        product, group = placement.product, placement.jar_group
        if group is None:
            continue
        in_directory = _bundles(out / placement.directory) | _bundles(changes.staging / placement.directory)
        in_order = [packed for _, packed in sorted(in_directory.items())]
        artifact = _artifact_of(in_directory[placement.folder], product, group)
        if artifact in done:
            continue
        done.add(artifact)
        if artifact.group != group:
            log.warning("The jar's group is %s, and not %s: no release of DJL can call it.", artifact.group, group)
        bundles = [packed for packed in in_order if _artifact_of(packed, product, group) == artifact]
        asked_for = {each.folder for each in placements if each.directory == placement.directory}
        for packed in bundles:
            if product.jar.all_platforms and packed.folder not in asked_for:
                packed.check_gz_files()
        rebuilt = [packed for packed in bundles if packed.folder in asked_for]
        sources = _sources_of(artifact.group, product, bundles)
        maven.write_artifact(repository, earlier, artifact.group, product, bundles, rebuilt, sources)
        _stage_api(product, artifact, bundles, repository)
        _stage_engine(product, artifact.version, in_order, repository)


def _stage_metadata(artifact_folder: PurePosixPath, staged: Path, poms: set[PurePosixPath]) -> list[PurePosixPath]:
    """Returns the files to remove, if no version is left."""
    name = artifact_folder / maven.METADATA
    versions = [pom.parent.name for pom in poms if pom.parent.parent == artifact_folder]
    if not versions:
        return maven.with_checksums(name)
    disk.write_file(staged / name, maven.metadata(artifact_folder, versions))
    maven.write_checksums([staged / name])
    return []


def _stage_repository(rebuilt: Sequence[Manifest], out: Path, changes: Transaction) -> None:
    repository, staged = out / maven.FOLDER, changes.staging / maven.FOLDER
    new = set(map(PurePosixPath, disk.walk(staged)))
    removed = [name for name in maven.outdated(repository, rebuilt) if name not in new]
    remaining = {*map(PurePosixPath, disk.walk(repository)), *new} - set(removed)
    poms = {name for name in remaining if name.suffix == ".pom"}
    for artifact_folder in sorted({name.parent.parent for name in (*new, *removed)}):
        removed += _stage_metadata(artifact_folder, staged, poms)
    changes.to_move_in += [f"{maven.FOLDER}/{name}" for name in disk.walk(staged)]
    changes.to_remove += [f"{maven.FOLDER}/{name}" for name in removed]


def install(placements: Sequence[Placement], out: Path, inputs: Sequence[Path] = ()) -> list[Path]:
    """Updates the release directories and the Maven repository in one step. Returns the jars that it wrote."""
    with journal.transaction(out, inputs) as changes:
        rebuilt = _stage_bundles(placements, out, changes)
        _stage_catalog(placements, out, changes)
        _stage_jars(placements, out, changes)
        _stage_repository(rebuilt, out, changes)
    for name in changes.to_remove:
        if name.endswith(".jar"):
            log.warning("Removed %s, which held the earlier build. Pass --jar to write a new one.", out / name)
    return [out / name for name in changes.to_move_in if name.endswith(".jar")]
