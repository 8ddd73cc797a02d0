"""Native jars: the files of some bundles, with the lists by which a client and the generated loader find them."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from packager.errors import DamagedError
from packager.files.archive_streams import start_of_entry
from packager.files.names import filled_in
from packager.files.resources import MAX_TEXT
from packager.files.zip_writer import Compressed, deflated, write_zip
from packager.formats import compress, java_properties, manifest
from packager.formats.java_names import as_identifier
from packager.formats.manifest import Manifest
from packager.formats.release_directory import PackedBundle
from packager.recipes.layouts import release_words
from packager.recipes.recipe import Product
from packager.systems.kinds import Os

LISTING = re.compile(r"META-INF/packager/[^/]+/[^/]+\.txt")
MANIFEST_LINE_LENGTH = 70
STAMP_DIGITS = 7  # of the identity, in hexadecimal. More would overflow the int in which a client compares versions


def listing_lines(bundle: Manifest) -> list[str]:
    """Returns what the generated loader needs to know of a bundle. Each line is a key, a space, and a value."""
    # On Windows each DLL is loaded by path, so that it answers to its name when a JNI library imports it.
    loads = bundle.load_order if bundle.target.os == Os.WINDOWS and bundle.load_order else bundle.system_loads
    largest_first = sorted(bundle.files, key=lambda file: file.size, reverse=True)
    return [
        f"main {bundle.main}",
        *(f"load {name}" for name in loads),
        *(f"host {name}" for name in bundle.host_requirements),
        *(f"file {file.sha256.lower()} {file.size} {file.name}" for file in largest_first),
    ]


def parse_listing(text: str) -> tuple[str, list[str]]:
    """Returns the folder in the jar, and the names of the files there."""
    pairs = [line.partition(" ")[::2] for line in text.splitlines()]
    folder = next((value for key, value in pairs if key == "from"), "")
    return folder, [value.split(" ", 2)[-1] for key, value in pairs if key == "file"]


def cache_folder_in(listing: str) -> str:
    """Returns where the generated loader puts those files, below the root of its cache."""
    return next((line.removeprefix("to ") for line in listing.splitlines() if line.startswith("to ")), "")


def _words(bundle: Manifest) -> dict[str, str]:
    stamp = int(bundle.identity[:STAMP_DIGITS], 16)
    return release_words(bundle.name, bundle.version, bundle.target) | {"stamp": str(stamp)}


def _java_manifest(module: str) -> bytes:
    header = "Automatic-Module-Name: " + ".".join(map(as_identifier, module.split(".")))
    pieces = [header[start : start + MANIFEST_LINE_LENGTH] for start in range(0, len(header), MANIFEST_LINE_LENGTH)]
    folded = "\r\n ".join(pieces)
    return f"Manifest-Version: 1.0\r\n{folded}\r\n\r\n".encode()


def _bundle_entries(packed: PackedBundle, product: Product) -> Iterator[tuple[str, Compressed]]:
    bundle = packed.manifest
    assert bundle
    words = _words(bundle)
    folder = filled_in(product.jar.folder, words)
    if product.jar.properties_file:
        values = {key: filled_in(template, words) for key, template in product.jar.properties.items()}
        values["libraries"] = ",".join([*(file.name for file in bundle.files), manifest.NAME])
        yield filled_in(product.jar.properties_file, words), deflated(java_properties.encode(values))
    cache_folder = f"{bundle.name}/{bundle.version}-{bundle.target.classifier}-{bundle.identity[:12]}"
    listing = [f"from {folder}", f"to {cache_folder}", *listing_lines(bundle), ""]
    yield f"META-INF/packager/{bundle.name}/{bundle.target.classifier}.txt", deflated("\n".join(listing).encode())
    yield f"{folder}/{manifest.NAME}", deflated(packed.manifest_bytes)
    for item in packed.items():
        assert item.expected
        path = Path(packed.directory.location, f"{item.stem}.gz")
        yield f"{folder}/{item.name}", compress.deflate_stream_of(path, item.expected.size)


def write_jar(
    path: Path, bundles: Sequence[PackedBundle], product: Product, group: str, *, all_platforms: bool
) -> None:
    """`bundles` lie in a folder, and have been checked."""
    first = bundles[0].manifest
    assert first
    words = _words(first) | {"group": group}
    if all_platforms:
        words |= {"os": "all", "arch": "all", "system": "all"}
    entries = [("META-INF/MANIFEST.MF", deflated(_java_manifest(filled_in(product.jar.module, words))))]
    entries += [entry for packed in bundles for entry in _bundle_entries(packed, product)]
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        write_zip(file, entries)


def manifests_in(path: Path) -> list[Manifest]:
    """Returns the manifests in a jar. There are none in a jar that this tool did not write."""
    try:
        with zipfile.ZipFile(path) as jar:
            members = [name for name in jar.namelist() if name.endswith(f"/{manifest.NAME}")]
            return [manifest.parse_manifest(start_of_entry(jar, name, MAX_TEXT + 1), name) for name in members]
    except (zipfile.BadZipFile, DamagedError):
        return []
