"""Native jars: the files of some bundles, with the lists by which a client and the generated loader find them."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from packager.errors import DamagedError
from packager.files.archive_streams import start_of_entry
from packager.files.names import filled_in
from packager.files.resources import MAX_TEXT
from packager.files.zip_writer import Compressed, deflated, write_zip
from packager.formats import compress, java_properties, manifest, module_info, sbom, scanner_hints
from packager.formats.compiled_loader import loader_classes, loader_package
from packager.formats.java_names import as_identifier
from packager.formats.manifest import Manifest
from packager.formats.release_directory import PackedBundle
from packager.recipes.bridges import bridge_of
from packager.recipes.layouts import release_words
from packager.recipes.recipe import Product
from packager.systems.kinds import Os

OUR_FOLDER = "META-INF/packager/"
LISTING = re.compile(rf"{OUR_FOLDER}[^/]+/[^/]+\.txt")
MANIFEST_LINE_LENGTH = 70
# A loader of format 1 tries to load this as a file, and so shows it in its error. A newer one forgets it at `format`.
FOR_OLDER_LOADERS = "load a whole package with this old loader; generate it again with packager 0.5 or later"
STAMP_DIGITS = 7  # of the identity, in hexadecimal. More would overflow the int in which a client compares versions


def listing_lines(bundle: Manifest) -> list[str]:
    """Returns what the generated loader needs to know of a bundle. Each line is a key, a space, and a value."""
    if bundle.is_whole_package:
        listed = next(file for file in bundle.files if file.name == manifest.FILE_LIST)
        return [
            FOR_OLDER_LOADERS,
            f"format {bundle.format}",
            f"main {bundle.main}",
            *manifest.usage_of(bundle).lines(),
            *(f"host {name}" for name in bundle.host_requirements),
            f"list {listed.sha256.lower()} {listed.size} {listed.name}",
        ]
    # On Windows each DLL is loaded by path, so that it answers to its name when a JNI library imports it.
    loads = bundle.load_order if bundle.target.os == Os.WINDOWS and bundle.load_order else bundle.system_loads
    largest_first = sorted(bundle.files, key=lambda file: file.size, reverse=True)
    plain_name = manifest.java_name_of(bundle.main, bundle.target.os)
    names = [f"names {bundle.helper_path}", f"library {plain_name} {bundle.main}"] if bundle.helper_path else []
    return [
        f"main {bundle.main}",
        *names,
        *(f"load {name}" for name in loads),
        *(f"host {name}" for name in bundle.host_requirements),
        *(f"file {file.sha256.lower()} {file.size} {file.name}" for file in largest_first),
    ]


class Listing(NamedTuple):
    """What a jar says of one of its bundles."""

    source: str  # the folder in the jar
    cache_folder: str  # where the generated loader puts the files, below the root of its cache
    names: list[str]  # of a flat bundle's files. Those of a whole package are in its manifest
    loads: list[str]  # of a whole package
    is_whole_package: bool
    plain_names: list[str]  # of the libraries that its loader makes findable
    group: str  # empty in a jar of 0.4.0 or earlier


def parse_listing(text: str) -> Listing:
    values = defaultdict[str, list[str]](list)
    for key, _, value in (line.partition(" ") for line in text.splitlines()):
        values[key].append(value)
    return Listing(
        source=next(iter(values["from"]), ""),
        cache_folder=next(iter(values["to"]), ""),
        names=[value.split(" ", 2)[-1] for value in values["file"]],
        loads=values["open"],
        is_whole_package=bool(values["format"]),
        plain_names=[value.partition(" ")[0] for value in values["library"]],
        group=next(iter(values["group"]), ""),
    )


def _words(bundle: Manifest) -> dict[str, str]:
    stamp = int(bundle.identity[:STAMP_DIGITS], 16)
    return release_words(bundle.name, bundle.version, bundle.target) | {"stamp": str(stamp)}


def _module_name(name: str) -> str:
    return ".".join(map(as_identifier, name.split(".")))


def java_manifest(module: str) -> bytes:
    header = f"Automatic-Module-Name: {_module_name(module)}"
    pieces = [header[start : start + MANIFEST_LINE_LENGTH] for start in range(0, len(header), MANIFEST_LINE_LENGTH)]
    folded = "\r\n ".join(pieces)
    return f"Manifest-Version: 1.0\r\n{folded}\r\n\r\n".encode()


def listing_files(bundle: Manifest, group: str, folder: str) -> dict[str, bytes]:
    """Returns the listing under its two paths: for a loader that knows the group, and for one that takes any."""
    cache_folder = f"{bundle.name}/{bundle.version}-{bundle.target.classifier}-{bundle.identity[:12]}-{group}"
    listing = "\n".join([f"from {folder}", f"to {cache_folder}", f"group {group}", *listing_lines(bundle), ""])
    owners = (f"{group}.{bundle.name}", bundle.name)
    return {f"{OUR_FOLDER}{owner}/{bundle.target.classifier}.txt": listing.encode() for owner in owners}


def sbom_path(group: str, product: str, classifier: str) -> str:
    return f"META-INF/sbom/{group}.{product}-{classifier}.cdx.json"


def is_unfit_for_clients(bundle: Manifest, product: Product) -> bool:
    """Tells whether every client would pair a bundle with a JNI library that does not fit it.

    That is known where the product has a bridge: its clients take their JNI library from their own jar.
    """
    return bool(bridge_of(product.name)) and not any(map(bundle.suits, product.clients))


def _bundle_entries(packed: PackedBundle, product: Product, group: str) -> Iterator[tuple[str, Compressed]]:
    bundle = packed.manifest
    assert bundle
    words = _words(bundle) | {"group": group}
    folder = filled_in(product.jar.folder, words)
    if product.jar.properties_file and not is_unfit_for_clients(bundle, product):
        values = {key: filled_in(template, words) for key, template in product.jar.properties.items()}
        values["libraries"] = ",".join([*(file.name for file in bundle.files), manifest.NAME])
        yield filled_in(product.jar.properties_file, words), deflated(java_properties.encode(values))
    yield from ((name, deflated(text)) for name, text in listing_files(bundle, group, folder).items())
    yield f"{folder}/{manifest.NAME}", deflated(packed.manifest_bytes)
    if bundle.is_whole_package and (bill := Path(packed.directory.location, packed.folder, sbom.NAME)).is_file():
        yield sbom_path(group, bundle.name, bundle.target.classifier), deflated(bill.read_bytes())
    for item in packed.items():
        assert item.expected
        path = Path(packed.directory.location, f"{item.stem}.gz")
        yield f"{folder}/{item.name}", compress.deflate_stream_of(path, item.expected.size)


def module_of(bundle: Manifest, product: Product, group: str, *, all_platforms: bool) -> str:
    words = _words(bundle) | {"group": group}
    if all_platforms:
        words |= {"os": "all", "arch": "all", "system": "all"}
    return _module_name(filled_in(product.jar.module, words))


def write_jar(
    path: Path, bundles: Sequence[PackedBundle], product: Product, group: str, *, all_platforms: bool
) -> None:
    """`bundles` lie in a folder, and have been checked."""
    first = bundles[0].manifest
    assert first
    module = module_of(first, product, group, all_platforms=all_platforms)
    files = [("META-INF/MANIFEST.MF", java_manifest(module))]
    has_loader = (product.jar.loader or first.has_api) and any(
        packed.manifest and packed.manifest.is_whole_package for packed in bundles
    )
    if not product.jar.properties_file:  # a client's jar stays an automatic module, as the client's own are
        packages = [loader_package(group, first)] if has_loader else []
        files.append((module_info.NAME, module_info.encode(module, packages)))
    files += loader_classes(group, first) if has_loader else []
    files += scanner_hints.jar_entries(file for each in bundles if each.manifest for file in each.manifest.files)
    entries = [(name, deflated(data)) for name, data in files]
    entries += [entry for packed in bundles for entry in _bundle_entries(packed, product, group)]
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        write_zip(file, entries)


def manifests_in(path: Path) -> list[Manifest]:
    """Returns the manifests in a jar. There are none in a jar that this tool did not write."""
    try:
        with zipfile.ZipFile(path) as jar:
            members = [name for name in jar.namelist() if name.endswith(f"/{manifest.NAME}")]
            folders = tuple(name.removesuffix(manifest.NAME) for name in members)  # any deeper one is a package's data
            members = [name for name in members if not name.rpartition("/")[0].startswith(folders)]
            return [manifest.parse_manifest(start_of_entry(jar, name, MAX_TEXT + 1), name) for name in members]
    except (zipfile.BadZipFile, DamagedError):
        return []
