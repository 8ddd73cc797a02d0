"""`loader`: generates the Java class that downloads, verifies and loads published bundles."""

import hashlib
import re
from pathlib import Path
from urllib.parse import quote

from packager.config.clients import djl
from packager.config.versions import oldest_first
from packager.errors import MissingError, PackagerError, UsageError
from packager.formats import manifest
from packager.formats.manifest import Manifest
from packager.formats.tree import Packed, trees_in
from packager.support import disk, journal, net
from packager.support.resources import render

CLASS_NAME = "NativeLoader"
_RESERVED = frozenset(
    "_ abstract assert boolean break byte case catch char class const continue default do double else enum "  # noqa: SIM905
    "extends false final finally float for goto if implements import instanceof int interface long native new null "
    "package private protected public return short static strictfp super switch synchronized this throw throws "
    "transient true try void volatile while".split()
)


def _literal(text: str) -> str:
    """A Java string in ASCII. Octal escapes serve for what `\\u` would turn back into syntax."""
    units = memoryview(text.encode("utf-16-le", "surrogatepass")).cast("H")
    plain = (
        chr(u) if 32 <= u < 127 and chr(u) not in '"\\' else f"\\{u:03o}" if u < 256 else f"\\u{u:04x}" for u in units
    )
    return f'"{"".join(plain)}"'


def _describe(packed: Packed, bundle: Manifest) -> dict[str, object]:
    manifest_path = quote(f"{packed.tree_name}/{packed.folder}/{manifest.NAME}")
    manifest_digest = hashlib.sha256(packed.manifest_bytes).hexdigest()
    files = [(manifest.NAME, manifest_path, len(packed.manifest_bytes), manifest_digest)]
    files += [
        (item.name, quote(f"{packed.tree_name}/{item.stem}.gz"), item.expected.size, item.expected.sha256.lower())
        for item in packed.items()
        if item.expected
    ]
    # On Windows each DLL is loaded by path, so that it answers to its name when a JNI library imports it.
    order = bundle.load_order if bundle.target.os == "win" and bundle.load_order else bundle.system_loads
    return {"bundle": bundle, "files": files, "order": order}


def _newest_bundles(dist: Path, product: str | None, version: str | None) -> list[tuple[Packed, Manifest]]:
    """One for each platform."""
    journal.recover(dist)
    found = [tree.bundle(folder, ()) for tree in trees_in(dist) for folder in tree.folders(())]
    pairs = [
        (packed, packed.manifest)
        for packed in found
        if packed.manifest and product in (None, packed.manifest.name, packed.manifest.cache_name)
        if version in (None, packed.manifest.version)
    ]
    if not pairs:
        wanted = " ".join(filter(None, (product, version, "bundle")))
        raise MissingError(f"{dist} holds no {wanted}. Run `packager bundle` first.")
    products = sorted({bundle.name for _, bundle in pairs})
    if len(products) > 1:
        raise UsageError(f"{dist} holds {' and '.join(products)}, and a loader is for one. Choose with --product.")
    newest = {}
    for packed, bundle in sorted(pairs, key=lambda pair: oldest_first(pair[1].version)):
        if problem := packed.misplacement(any_tree_name=False):
            raise PackagerError(f"{packed.tree.label(packed.folder)} {problem}. Move it there, or bundle it again.")
        newest[bundle.platform] = (packed, bundle)
    return [newest[platform] for platform in sorted(newest)]


def generate_loader(
    package: str,
    url: str,
    *,
    dist: str | Path = "dist",
    product: str | None = None,
    version: str | None = None,
    class_name: str = CLASS_NAME,
) -> str:
    """Java 8 source that pins, for each platform in `dist`, its newest bundle or that of `version`."""
    for word in (*package.split("."), class_name):
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", word) or word in _RESERVED:
            raise UsageError(f"{word!r} is not a Java name. Give a package such as com.example.paddle.")
    if not (net.is_url(url) or url.startswith("file:")) or re.search(r"[?#]|//[^/]*@", url):
        raise UsageError("--url must be an http, https or file URL with no password or query; it goes into the source.")
    parts = net.split(url.rstrip("/"))
    return render(
        "Loader.java.j2",
        {"java": _literal},
        package=package,
        class_name=class_name,
        url=parts._replace(path=quote(parts.path, safe="/%:~")).geturl(),
        bundles=[_describe(*pair) for pair in _newest_bundles(disk.user_path(dist), product, version)],
        djl=djl(),
    )
