"""DJL native jars, in Maven repository layout."""

import hashlib
import zipfile
from collections.abc import Iterable
from pathlib import Path

from packager import disk, manifest
from packager.manifest import Manifest
from packager.resources import render

FOLDER = "maven"
FIXED_TIME = (1980, 2, 1, 0, 0, 0)


def _add(jar: zipfile.ZipFile, name: str, pieces: Iterable[bytes], size: int = 0) -> None:
    info = zipfile.ZipInfo(name, FIXED_TIME)
    info.compress_type, info.create_system, info.external_attr = zipfile.ZIP_DEFLATED, 3, 0o100644 << 16
    info.file_size = size  # decides whether the entry needs zip64
    with jar.open(info, "w") as entry:
        for data in pieces:
            entry.write(data)


def _properties(bundle: Manifest, names: list[str]) -> bytes:
    # DJL reuses any folder of this version, unchecked, so each bundle gets a version of its own.
    stamp = int(bundle.identity[:8], 16)
    values = {
        "version": f"{bundle.version}-{stamp}",
        "classifier": bundle.target.classifier,
        "libraries": ",".join(names),
    }
    return "".join(f"{key}={value}\n" for key, value in values.items()).encode()


def write_jar(bundle: Manifest, libraries: Path, group: str, repository: Path) -> None:
    """Writes the jar, its POM and their checksums. `libraries` is the unpacked bundle."""
    platform = bundle.target
    artifact = f"{bundle.name}-native-{platform.flavor}"
    stem = repository.joinpath(*group.split("."), artifact, bundle.version, f"{artifact}-{bundle.version}")
    stem.parent.mkdir(parents=True)
    path, pom = Path(f"{stem}-{platform.os}-{platform.arch}.jar"), Path(f"{stem}.pom")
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
