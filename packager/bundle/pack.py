"""Compresses relocated libraries into a release directory, with their manifest and SBOM."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec import structs

from packager.bundle import helper_dll
from packager.bundle.collect import Collection
from packager.bundle.notices import notices
from packager.bundle.relocate import Relocated, Relocation
from packager.djl.index import download_notes
from packager.formats import manifest, sbom
from packager.formats.compress import EFFORTS, compress
from packager.formats.manifest import File, Manifest, RecordedLayout
from packager.formats.release_directory import INDEX, PackedBundle, ReleaseDirectory, index_bytes, lines_of
from packager.linker import base_name
from packager.linker.minimum_versions import MinimumVersion, oldest_os
from packager.recipes.clients import Client
from packager.recipes.layouts import Layout
from packager.recipes.recipe import Recipe
from packager.sources.package_urls import generic_url, package_url
from packager.sources.registries import file_name
from packager.support.parallel import CORES, progress, run_all

BYTES_AT_ONCE = 200_000_000  # which keeps memory under 1 GB. A larger file goes alone, and uses every core itself


def _batches(sizes: dict[str, int]) -> list[list[str]]:
    """Returns the files to compress side by side, largest first."""
    batches: list[list[str]] = []
    room = -1
    for name in sorted(sizes, key=lambda name: sizes[name], reverse=True):
        if sizes[name] > room:
            batches.append([])
            room = BYTES_AT_ONCE
        batches[-1].append(name)
        room -= sizes[name]
    return batches


def _compress_all(paths: dict[str, Path], folder: Path, effort: str) -> dict[str, str]:
    """Returns each file's SHA-256."""
    sizes = {name: path.stat().st_size for name, path in paths.items()}
    hashes: dict[str, str] = {}
    folder.mkdir(parents=True)
    with ThreadPoolExecutor(CORES) as pool, progress("Compressing", sum(sizes.values())) as advance:

        def compress_one(name: str) -> tuple[str, str]:
            return name, compress(paths[name], folder / name, EFFORTS[effort], pool, advance)

        for batch in _batches(sizes):
            hashes.update(run_all(compress_one, batch, EFFORTS[effort].files_at_once))
    return hashes


def _notes(collection: Collection, relocation: Relocation, version: str) -> tuple[str, ...]:
    notes = [file.origin.note for file in relocation.files if file.origin.note]
    notes += download_notes(collection.recipe.product, version, (file.library.name for file in relocation.files))
    return tuple(dict.fromkeys(notes))


def _notices(collection: Collection, relocation: Relocation) -> bytes:
    """A bundle that is bundled again, with nothing changed, keeps its notices and so its identity."""
    if earlier := collection.earlier:
        paths = {file.library.name: file.library.path for file in relocation.files}
        paths[manifest.NOTICES] = earlier.notices
        files = earlier.manifest.files
        if paths.keys() == {file.name for file in files} and all(file.is_at(paths[file.name]) for file in files):
            return earlier.notices.read_bytes()
    return notices(relocation.files)


def _manifest_entry(file: Relocated, sha256: str) -> File:
    return File(
        name=file.library.name,
        size=file.library.path.stat().st_size,
        sha256=sha256,
        dependencies=tuple(dict.fromkeys(base_name(dependency.name) for dependency in file.library.dependencies)),
        source=file.origin.source,
        license=file.origin.license,
        edits=file.edits,
    )


def _oldest_os(collection: Collection, main_name: str) -> tuple[MinimumVersion, ...]:
    return tuple(
        MinimumVersion(
            minimum.name, minimum.version, main_name if minimum.file == collection.main.name else minimum.file
        )
        for minimum in oldest_os(collection.recipe.target, collection.graph)
    )


def _sbom(bundle: Manifest, recipe: Recipe, relocation: Relocation) -> bytes:
    """A file from a package that neither the recipe nor a package manager names is assumed to be the product's own."""
    own_url = generic_url(bundle.name, bundle.version)
    urls = dict.fromkeys((file.source for file in bundle.files if file.source), own_url)
    urls[helper_dll.ORIGIN.source] = generic_url(helper_dll.ORIGIN.source)
    urls |= {file_name(source): package_url(source) or generic_url(name) for name, source in recipe.sources.items()}
    urls |= {file_name(pin): package_url(pin) or own_url for pin in recipe.versions.values()}
    urls |= {file.origin.source: file.origin.package_url for file in relocation.files if file.origin.package_url}
    return sbom.encode(bundle, recipe.product.license, own_url, urls)


def pack(
    collection: Collection, relocation: Relocation, version: str, client: Client | None, root: Path, effort: str
) -> PackedBundle:
    """Writes, in `root`, a release directory that holds this one bundle."""
    recipe, platform = collection.recipe, collection.recipe.target
    product = recipe.product
    layout = product.layout_for(client)
    directory, folder = root / layout.directory_for(product.name, version), layout.folder_for(platform)
    directory.mkdir(parents=True)
    notices_path = root / manifest.NOTICES
    notices_path.write_bytes(_notices(collection, relocation))
    paths = {file.library.name: file.library.path for file in relocation.files} | {manifest.NOTICES: notices_path}
    manifest.check_limits([(name, path.stat().st_size) for name, path in paths.items()])
    hashes = _compress_all(paths, directory / folder / layout.libraries, effort)

    files = [_manifest_entry(file, hashes[file.library.name]) for file in relocation.files]
    files.append(File(manifest.NOTICES, notices_path.stat().st_size, hashes[manifest.NOTICES]))
    bundle = Manifest(
        format=manifest.FORMAT,
        name=product.name,
        version=version,
        platform=str(platform),
        identity=manifest.identity(files),
        main=relocation.main,
        cache_name=product.folder_in_cache,
        cache_folder=f"{client.cache_version(version) if client else version}-{platform.classifier}",
        libraries=layout.libraries,
        loads=relocation.loads,
        load_order=tuple(file.library.name for file in relocation.files),
        runtime=collection.runtime,
        host_requirements=collection.graph.host_requirements,
        oldest_os=_oldest_os(collection, relocation.main),
        min_os=recipe.min_os,
        probe=product.probe,
        layout=None if layout == Layout() else RecordedLayout(**structs.asdict(layout)),
        notes=_notes(collection, relocation, version),
        files=tuple(sorted(files, key=lambda file: file.name)),
    )
    (directory / folder / manifest.NAME).write_bytes(bundle.encode())
    (directory / folder / sbom.NAME).write_bytes(_sbom(bundle, recipe, relocation))
    (directory / INDEX).write_bytes(index_bytes(lines_of(folder, bundle)))
    return ReleaseDirectory(str(directory)).bundle(folder, lines_of(folder, bundle))
