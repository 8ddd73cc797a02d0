"""`loader`: generates the Java class that downloads, verifies and loads published bundles."""

import hashlib
import re
from pathlib import Path
from urllib.parse import quote, urlsplit

from packager import manifest, net
from packager.clients import djl
from packager.errors import MissingError, UsageError
from packager.manifest import Manifest
from packager.resources import render
from packager.target import numbers
from packager.tree import Packed, trees_in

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
    tree = Path(packed.tree.location).resolve().name
    digest = hashlib.sha256(packed.manifest_bytes).hexdigest()
    files = [(manifest.NAME, quote(f"{tree}/{packed.folder}/{manifest.NAME}"), len(packed.manifest_bytes), digest)]
    files += [
        (i.name, quote(f"{tree}/{i.stem}.gz"), i.expected.size, i.expected.sha256.lower())
        for i in packed.items()
        if i.expected
    ]
    # Loading each DLL by path does not depend on how Windows treats embedded manifests.
    before = [name for name in bundle.load_order if name != bundle.main and bundle.target.os == "win"]
    return {"bundle": bundle, "files": files, "order": [*before, bundle.main]}


def generate_loader(
    package: str, url: str, *, dist: str | Path = "dist", version: str | None = None, class_name: str = CLASS_NAME
) -> str:
    """Java 8 source that pins, for each platform in `dist`, its newest bundle or that of `version`."""
    for word in (*package.split("."), class_name):
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", word) or word in _RESERVED:
            raise UsageError(f"{word!r} is not a Java name. Give a package such as com.example.paddle.")
    if not (net.is_url(url) or url.startswith("file:")) or re.search(r"[?#]|//[^/]*@", url):
        raise UsageError("--url must be an http, https or file URL with no password or query; it goes into the source.")
    found = [tree.bundle(folder, ()) for tree in trees_in(Path(dist)) for folder in tree.folders(())]
    pairs = [(packed, packed.manifest) for packed in found if packed.manifest]
    pairs.sort(key=lambda pair: numbers(pair[1].version))
    newest = {
        bundle.platform: _describe(packed, bundle) for packed, bundle in pairs if version in (None, bundle.version)
    }
    if not newest:
        raise MissingError(f"{dist} holds no bundle{f' of {version}' if version else ''}. Run `packager bundle` first.")
    parts = urlsplit(url.rstrip("/"))
    return render(
        "Loader.java.j2",
        {"java": _literal},
        package=package,
        class_name=class_name,
        url=parts._replace(path=quote(parts.path, safe="/%:~")).geturl(),
        bundles=[newest[name] for name in sorted(newest)],
        djl=djl(),
    )
