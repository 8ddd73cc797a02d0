"""Compresses relocated libraries into a release directory, with their manifest and SBOM."""

import posixpath
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec import structs

from packager.bundle.collect import Collection
from packager.bundle.notices import notices
from packager.bundle.origins import OUR_OWN, Origin
from packager.bundle.relocate import Relocation
from packager.bundle.shipped import Shipped
from packager.djl.index import download_notes
from packager.errors import PackagerError
from packager.files import disk
from packager.files.resources import MAX_TEXT
from packager.formats import manifest, sbom
from packager.formats.compress import EFFORTS, compress
from packager.formats.manifest import File, Manifest, RecordedLayout
from packager.formats.release_directory import INDEX, PackedBundle, ReleaseDirectory, index_bytes, lines_of
from packager.linker import base_name
from packager.linker.minimum_versions import MinimumVersion, oldest_os
from packager.recipes.clients import Client
from packager.recipes.layouts import Layout
from packager.recipes.recipe import Recipe
from packager.recipes.shapes import Shape
from packager.sources.package_urls import generic_url, package_url
from packager.sources.registries import file_name
from packager.support.parallel import CORES, progress, run_on_files

SMALLEST_LINKED = 4096  # a smaller file takes one block of a disk in any case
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
    for inner in set(map(posixpath.dirname, paths)):
        (folder / inner).mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(CORES) as pool, progress("Compressing", sum(sizes.values())) as advance:

        def compress_one(name: str) -> tuple[str, str]:
            return name, compress(paths[name], folder / name, EFFORTS[effort], pool, advance)

        for batch in _batches(sizes):
            hashes.update(
                run_on_files(compress_one, batch, (sizes[name] for name in batch), EFFORTS[effort].files_at_once)
            )
    return hashes


def _notes(collection: Collection, relocation: Relocation, version: str) -> tuple[str, ...]:
    notes = [file.origin.note for file in relocation.files if file.origin.note]
    notes += download_notes(collection.recipe.product, version, (file.name for file in relocation.files))
    return tuple(dict.fromkeys(notes))


def _notices(collection: Collection, relocation: Relocation) -> bytes:
    """A bundle that is bundled again, with nothing changed, keeps its notices and so its identity."""
    if earlier := collection.earlier:
        paths = {file.name: file.path for file in relocation.files}
        paths[manifest.NOTICES] = earlier.notices
        files = earlier.manifest.files
        if paths.keys() == {file.name for file in files} and all(file.is_at(paths[file.name]) for file in files):
            return earlier.notices.read_bytes()
    return notices(relocation.files)


def _manifest_entry(file: Shipped, sha256: str, shape: Shape) -> File:
    dependencies = file.library.dependencies if file.library else ()
    entry = File(
        name=file.name,
        size=file.path.stat().st_size,
        sha256=sha256,
        dependencies=tuple(dict.fromkeys(base_name(dependency.name) for dependency in dependencies)),
        source=file.origin.source,
        license=file.origin.license,
        edits=file.edits,
    )
    if not shape.has_data:
        return entry
    return structs.replace(
        entry,
        kind=file.kind,
        mode="755" if file.is_executable else "644",
        root_slots=tuple(file.slots.offsets),
        page_hashes=file.slots.page_hashes,
        signed_size=file.slots.signed_size,
        package_url=file.origin.package_url,
    )


def _originals(files: Sequence[Shipped]) -> dict[str, str]:
    """Returns, for each file that equals an earlier one, that one's name. A dynamic linker would confuse libraries."""
    by_size = defaultdict[tuple[int, bool], list[Shipped]](list)
    for file in sorted(files, key=lambda file: file.name):
        if file.kind in ("program", "data") and (size := file.path.stat().st_size) >= SMALLEST_LINKED:
            by_size[size, file.is_executable].append(file)
    originals: dict[str, str] = {}
    for group in (group for group in by_size.values() if len(group) > 1):
        first: dict[str, str] = {}
        originals |= {file.name: first.setdefault(disk.sha256(file.path), file.name) for file in group}
    return {name: original for name, original in originals.items() if name != original}


def _packed_files(
    collection: Collection, relocation: Relocation, scratch: Path, folder: Path, effort: str
) -> list[File]:
    """Compresses the files into `folder`, with the notices and, for a whole package, the list of them all."""
    shape = collection.recipe.shape

    def packed(files: Sequence[Shipped]) -> list[File]:
        originals = _originals(files) if shape.has_data else {}
        hashes = _compress_all({file.name: file.path for file in files if file.name not in originals}, folder, effort)
        entries = (_manifest_entry(file, hashes[originals.get(file.name, file.name)], shape) for file in files)
        return [structs.replace(each, same_as=originals.get(each.name, "")) for each in entries]

    def text_file(name: str, text: bytes) -> Shipped:
        (scratch / name).write_bytes(text)
        return Shipped(name, scratch / name, Origin("", "", ()), kind="data", is_executable=False)

    shipped = [*relocation.files, text_file(manifest.NOTICES, _notices(collection, relocation))]
    manifest.check_limits([(file.name, file.path.stat().st_size) for file in shipped], shape)
    files = packed(shipped)
    if shape.keeps_folders:
        files += packed([text_file(manifest.FILE_LIST, manifest.file_list(relocation.usage, files))])
    return files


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
    urls[OUR_OWN.source] = generic_url(OUR_OWN.source)
    urls |= {file_name(source): package_url(source) or generic_url(name) for name, source in recipe.sources.items()}
    urls |= {file_name(pin): package_url(pin) or own_url for pin in recipe.versions.values()}
    urls |= {file.origin.source: file.origin.package_url for file in relocation.files if file.origin.package_url}
    return sbom.encode(
        bundle,
        recipe.product.license,
        own_url,
        urls,
        {file.origin.package_url: file.origin.source_url for file in relocation.files},
    )


def pack(
    collection: Collection, relocation: Relocation, version: str, client: Client | None, root: Path, effort: str
) -> PackedBundle:
    """Writes, in `root`, a release directory that holds this one bundle."""
    recipe, platform = collection.recipe, collection.recipe.target
    product = recipe.product
    layout = product.layout_for(client)
    directory, folder = root / layout.directory_for(product.name, version), layout.folder_for(platform)
    directory.mkdir(parents=True)
    files = _packed_files(collection, relocation, root, directory / folder / layout.libraries, effort)
    bundle = Manifest(
        format=recipe.shape.format,
        name=product.name,
        version=version,
        platform=str(platform),
        identity=manifest.identity(files),
        main=relocation.main,
        cache_name=product.folder_in_cache,
        cache_folder=f"{client.cache_version(version) if client else version}-{platform.classifier}",
        libraries=layout.libraries,
        load_order=()
        if recipe.shape.keeps_folders
        else tuple(file.name for file in relocation.files if file.kind == "library"),
        runtime=collection.runtime,
        host_requirements=collection.graph.host_requirements,
        oldest_os=_oldest_os(collection, relocation.main),
        min_os=recipe.min_os,
        probe=product.probe,
        layout=None if layout == Layout() else RecordedLayout(**structs.asdict(layout)),
        notes=_notes(collection, relocation, version),
        files=tuple(sorted(files, key=lambda file: file.name)),
        **structs.asdict(relocation.usage),
    )
    if len(bundle.encode()) > MAX_TEXT:
        raise PackagerError(f"The manifest would be above the limit of {MAX_TEXT >> 20} MiB", "Ship fewer files.")
    (directory / folder / manifest.NAME).write_bytes(bundle.encode())
    (directory / folder / sbom.NAME).write_bytes(_sbom(bundle, recipe, relocation))
    (directory / INDEX).write_bytes(index_bytes(lines_of(folder, bundle)))
    return ReleaseDirectory(str(directory)).bundle(folder, lines_of(folder, bundle))
