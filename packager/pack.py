"""Compresses relocated libraries into a tree, with their manifest."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from packager import manifest, notices
from packager.clients import Client, Layout, djl
from packager.collect import Collection
from packager.compress import EFFORTS, compress
from packager.errors import PackagerError
from packager.linker import base_name
from packager.manifest import File, Manifest
from packager.parallel import CORES, progress, run_all
from packager.relocate import Relocated
from packager.tree import INDEX, Packed, Tree, index_bytes, lines_of
from packager.verify.floors import floors
from packager.verify.static import host_requirements


def _compress_all(paths: dict[str, Path], folder: Path, effort: str) -> dict[str, str]:
    sizes = {name: path.stat().st_size for name, path in paths.items()}
    for name, size in sizes.items():
        if not manifest.is_plain_name(name) or size > manifest.MAX_FILE_SIZE:
            limit = manifest.MAX_FILE_SIZE >> 30
            raise PackagerError(f"{name} needs a name that is legal on every OS, and at most {limit} GiB. Change it.")
    names = sorted(paths, key=lambda name: -sizes[name])
    folder.mkdir(parents=True)
    with ThreadPoolExecutor(CORES) as pool, progress("Compressing", sum(sizes.values())) as advance:
        # Each file uses every core. A second one at a time fills the gaps at the ends of files.
        hashes = run_all(
            lambda name: compress(paths[name], folder / name, EFFORTS[effort], pool, advance),
            names,
            workers=2 if effort == "fast" else 1,
        )
    return dict(zip(names, hashes, strict=True))


def _notes(collection: Collection, files: Sequence[Relocated], version: str) -> list[str]:
    notes = [collection.recipe.component(file.original.name).note for file in files]
    if collection.recipe.name == djl().product:
        if not re.fullmatch(djl().version_pattern, version):
            notes.append(f"DJL will not download the version {version}: it takes three numbers only.")
        notes += [
            f"DJL cannot download {f.library.name}: it does not escape names."
            for f in files
            if re.search("[+#% ]", f.library.name)
        ]
    return list(dict.fromkeys(filter(None, notes)))


def pack(
    collection: Collection, files: Sequence[Relocated], version: str, client: Client | None, tree: Path, effort: str
) -> Packed:
    """Writes a tree that holds this one bundle. `files` has dependencies first and the main library last."""
    recipe, graph, platform = collection.recipe, collection.graph, collection.recipe.target
    assert recipe.name
    layout = client.layout if client else Layout()
    folder = layout.folder.format(flavor=platform.flavor, system=platform.system)
    tree.mkdir(parents=True)
    licences = tree.with_name(notices.NAME)
    licences.write_bytes(notices.notices(collection, files))
    paths = {file.library.name: file.library.path for file in files} | {notices.NAME: licences}
    hashes = _compress_all(paths, tree / folder / layout.libraries, effort)

    listed = [File(notices.NAME, licences.stat().st_size, hashes[notices.NAME])]
    for file in files:
        name = file.library.name
        needs = tuple(dict.fromkeys(base_name(need.name) for need in file.library.needs))
        origin, licence = collection.packages[file.original].label, notices.licence_of(collection, file)
        listed.append(File(name, paths[name].stat().st_size, hashes[name], needs, origin, licence, file.edits))
    host = host_requirements(graph)
    bundle = Manifest(
        format=manifest.FORMAT,
        name=recipe.name,
        version=version,
        platform=str(platform),
        identity=manifest.identity(listed),
        main=files[-1].library.name,
        cache_name=recipe.cache_name or recipe.name,
        cache_folder=f"{client.cache_version(version) if client else version}-{platform.classifier}",
        libraries=layout.libraries,
        load_order=tuple(file.library.name for file in files),
        runtime=collection.runtime,
        host_requirements=host,
        oldest_os=tuple(
            manifest.Floor(f.name, f.version, files[-1].library.name if f.file == collection.main.name else f.file)
            for f in floors(platform, graph)
        ),
        min_os=recipe.min_os,
        probe=recipe.probe,
        notes=tuple(_notes(collection, files, version)),
        files=tuple(sorted(listed, key=lambda file: file.name)),
    )
    (tree / folder / manifest.NAME).write_bytes(bundle.encode())
    (tree / INDEX).write_bytes(index_bytes(lines_of(folder, bundle)))
    return Tree(str(tree)).bundle(folder, lines_of(folder, bundle))
