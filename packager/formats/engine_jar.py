"""The jars of an engine: the Java library that calls a product through its bridge.

`scripts/build_bridge.py` compiles its classes once, so making the jar takes no JDK.
"""

import hashlib
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from packager.binary.class_file import with_texts_replaced
from packager.files import disk
from packager.formats.manifest import Manifest
from packager.recipes.bridges import Bridge

# In the product's folder.
CLASSES, SOURCES = "engine/classes.zip", "engine/src"
# In the engine's package, for its downloading loader.
LISTINGS = "bundles.txt"


def _placeholders(bundles: Sequence[Manifest]) -> dict[str, str]:
    flavors = sorted({bundle.target.flavor for bundle in bundles}, reverse=True)
    return {"@flavors@": " ".join(flavors), "@version@": bundles[0].version}


def _listings_path(bridge: Bridge) -> str:
    return f"{bridge.engine.package.replace('.', '/')}/{LISTINGS}"


def lists_another_build(path: Path, bridge: Bridge, bundle: Manifest) -> bool:
    """Tells whether an engine's jar has the hashes of another bundle for the same platform."""
    try:
        with zipfile.ZipFile(path) as jar:
            listings = jar.read(_listings_path(bridge)).decode()
    except (OSError, KeyError, zipfile.BadZipFile):
        return False
    manifest_hash = hashlib.sha256(bundle.encode()).hexdigest()
    return f"platform {bundle.target.classifier}\n" in listings and manifest_hash not in listings


def classes(bridge: Bridge, bundles: Sequence[Manifest], listings: Sequence[str]) -> Iterator[tuple[str, bytes]]:
    """Yields the files of the main jar. `listings` tells where the bundles' files are published."""
    with zipfile.ZipFile(bridge.folder / CLASSES) as compiled:
        for name in compiled.namelist():
            yield name, with_texts_replaced(compiled.read(name), _placeholders(bundles))
    for name in disk.walk(bridge.folder / SOURCES):
        if not name.endswith(".java"):
            yield name, (bridge.folder / SOURCES / name).read_bytes()
    yield _listings_path(bridge), "".join(f"{line}\n" for line in listings).encode()


def sources(bridge: Bridge, bundles: Sequence[Manifest], loaders: Mapping[str, str]) -> Iterator[tuple[str, bytes]]:
    """Yields the files of the sources jar. `loaders` are the generated classes."""
    folder = bridge.folder / SOURCES
    texts = {name: (folder / name).read_text("utf-8") for name in disk.walk(folder) if name.endswith(".java")}
    for name, text in sorted((texts | dict(loaders)).items()):
        filled = text
        for placeholder, value in _placeholders(bundles).items():
            filled = filled.replace(placeholder, value)
        yield name, filled.encode()
