"""DJL native jars, in Maven repository layout."""

import hashlib
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from packager.formats import manifest
from packager.formats.manifest import Manifest
from packager.support import disk
from packager.support.resources import MAX_TEXT, render

FOLDER = "maven"
FIXED_TIME = (1980, 2, 1, 0, 0, 0)


def _add(jar: zipfile.ZipFile, name: str, pieces: Iterable[bytes], size: int = 0) -> None:
    info = zipfile.ZipInfo(name, FIXED_TIME)
    info.compress_type, info.create_system, info.external_attr = zipfile.ZIP_DEFLATED, 3, 0o100644 << 16
    info.file_size = size  # decides whether the entry needs zip64
    with jar.open(info, "w") as entry:
        for data in pieces:
            entry.write(data)


def _escaped(text: str) -> str:
    """Java reads a properties file as Latin-1, so other characters go as UTF-16 escapes."""
    units = memoryview(text.encode("utf-16-le")).cast("H")
    return "".join(chr(unit) if chr(unit).isascii() else f"\\u{unit:04x}" for unit in units)


def unescaped(text: str) -> str:
    halves = re.sub(r"\\u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), text)
    return halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _properties(bundle: Manifest, names: list[str]) -> bytes:
    # DJL reuses any folder of this version, unchecked, so each bundle gets a version of its own.
    stamp = int(bundle.identity[:8], 16)
    values = {
        "version": f"{bundle.version}-{stamp}",
        "classifier": bundle.target.classifier,
        "libraries": ",".join(names),
    }
    return "".join(f"{key}={_escaped(value)}\n" for key, value in values.items()).encode()


def _artifact(bundle: Manifest) -> str:
    return f"{bundle.name}-native-{bundle.target.flavor}"


def _stem(bundle: Manifest) -> str:
    """Below the group's folder."""
    return f"{_artifact(bundle)}/{bundle.version}/{_artifact(bundle)}-{bundle.version}"


def _jar_name(bundle: Manifest) -> str:
    return f"{_stem(bundle)}-{bundle.target.os}-{bundle.target.arch}.jar"


def _pom_name(bundle: Manifest) -> str:
    return f"{_stem(bundle)}.pom"


def _holds_another_build(path: Path, bundle: Manifest) -> bool:
    """False for a jar that this tool did not write."""
    try:
        with zipfile.ZipFile(path) as jar, jar.open(f"native/lib/{manifest.NAME}") as inner:
            return inner.read(MAX_TEXT) != bundle.encode()
    except (zipfile.BadZipFile, KeyError):
        return False


def outdated(bundles: Sequence[Manifest], repository: Path) -> Iterator[Path]:
    """The jars, of any group, that hold an earlier build of these bundles, with their checksums and lone POMs."""
    names = list(disk.walk(repository))
    poms: dict[Path, set[Path]] = {}
    for bundle in bundles:
        for name in names:
            if name.endswith(f"/{_jar_name(bundle)}") and _holds_another_build(repository / name, bundle):
                pom = repository / name.removesuffix(_jar_name(bundle)) / _pom_name(bundle)
                poms.setdefault(pom, set()).add(repository / name)
    for pom, jars in poms.items():
        is_alone = jars >= set(pom.parent.glob("*.jar"))
        for path in [*sorted(jars), pom] if is_alone else sorted(jars):
            yield from (path, Path(f"{path}.sha1"))


def write_jar(bundle: Manifest, libraries: Path, group: str, repository: Path) -> None:
    """Writes the jar, its POM and their checksums. `libraries` is the unpacked bundle."""
    platform, artifact = bundle.target, _artifact(bundle)
    path, pom = (repository.joinpath(*group.split("."), name) for name in (_jar_name(bundle), _pom_name(bundle)))
    path.parent.mkdir(parents=True)
    names = [file.name for file in bundle.files]
    module = f"ai.djl.{bundle.name}_native_{platform.flavor}_{platform.os}".replace("-", "_")
    header = f"Automatic-Module-Name: {module}"
    folded = "\r\n ".join(header[at : at + 70] for at in range(0, len(header), 70))
    with zipfile.ZipFile(path, "w") as jar:
        _add(jar, "META-INF/MANIFEST.MF", [f"Manifest-Version: 1.0\r\n{folded}\r\n\r\n".encode()])
        _add(jar, f"native/lib/{bundle.name}.properties", [_properties(bundle, [*names, manifest.NAME])])
        _add(jar, f"native/lib/{manifest.NAME}", [bundle.encode()])
        for file in bundle.files:
            with (libraries / file.name).open("rb") as source:
                _add(jar, f"native/lib/{file.name}", disk.chunks(source), file.size)
    pom.write_bytes(render("pom.xml.j2", group=group, artifact=artifact, version=bundle.version).encode())
    for written in (path, pom):
        with written.open("rb") as content:
            Path(f"{written}.sha1").write_text(hashlib.file_digest(content, "sha1").hexdigest())
