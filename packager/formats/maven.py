"""The Maven repository in the output folder: jars, POMs, checksums and `maven-metadata.xml`."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from msgspec import structs

from packager.files import disk
from packager.files.resources import render
from packager.files.zip_writer import deflated, write_zip
from packager.formats import engine_jar, gradle_metadata, jar, sbom
from packager.formats.manifest import Manifest
from packager.formats.release_directory import PackedBundle
from packager.recipes.bridges import Bridge, bridge_of
from packager.recipes.keys import NO_LICENSE
from packager.recipes.layouts import Maven
from packager.recipes.licenses import all_of
from packager.recipes.recipe import Product
from packager.support.parallel import run_all
from packager.support.text import xml_safe
from packager.support.versions import oldest_first
from packager.systems.kinds import Libc

FOLDER = "maven"
OWN_LICENSE = "Apache-2.0"  # of the classes that this tool supplies
METADATA = "maven-metadata.xml"
CHECKSUMS = ("md5", "sha1", "sha256")  # Maven Central asks for the first two
# Maven Central asks for these beside any main jar, and accepts placeholders where there is no Java code.
PLACEHOLDER_JARS = ("sources", "javadoc")
PLACEHOLDER_TEXT = b"This artifact holds native libraries. Its POM says where their source is.\n"


@dataclass(frozen=True)
class Artifact:
    group: str
    name: str
    version: str

    @property
    def folder(self) -> PurePosixPath:
        return PurePosixPath(*self.group.split("."), self.name, self.version)

    def file(self, extension: str, classifier: str = "") -> PurePosixPath:
        return self.folder / f"{'-'.join(filter(None, (self.name, self.version, classifier)))}.{extension}"


def artifact_name(bundle: Manifest) -> str:
    return f"{bundle.name}-native-{bundle.target.flavor}"


def with_checksums(name: PurePosixPath) -> list[PurePosixPath]:
    return [name, *(name.with_name(f"{name.name}.{algorithm}") for algorithm in CHECKSUMS)]


def write_checksums(paths: Sequence[Path]) -> None:
    def write(task: tuple[Path, str]) -> None:
        path, algorithm = task
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False))
        path.with_name(f"{path.name}.{algorithm}").write_text(digest.hexdigest())

    run_all(write, [(path, algorithm) for path in paths for algorithm in CHECKSUMS])


def _pom(artifact: Artifact, product: Product, bundles: Sequence[Manifest]) -> bytes:
    licences = [product.license, *(file.license for bundle in bundles for file in bundle.files)]
    text = render(
        "pom.xml.j2",
        artifact=artifact,
        maven=product.maven,
        packaging="jar" if product.jar.all_platforms else "pom",
        licence=all_of(licence for licence in licences if licence not in ("", NO_LICENSE)),
    )
    return xml_safe(text).encode()


def _gradle_metadata(artifact: Artifact, bundles: Sequence[Manifest], repositories: Sequence[Path]) -> bytes:
    """Gradle has no attribute for the C library, so a build for musl is only in the main jar."""
    jars = {each.target: artifact.file("jar", each.target.os_and_arch) for each in bundles}
    present = {
        platform: path.name
        for platform, path in jars.items()
        if platform.libc != Libc.MUSL and any((repository / path).is_file() for repository in repositories)
    }
    return gradle_metadata.encode(artifact.group, artifact.name, artifact.version, artifact.file("jar").name, present)


def write_artifact(
    repository: Path,
    earlier: Path,
    group: str,
    product: Product,
    bundles: Sequence[PackedBundle],
    rebuilt: Sequence[PackedBundle],
    sources: Mapping[str, str],
) -> None:
    """`bundles` are all of one version and flavor. Those that are `rebuilt` get a jar of their own.

    The files in `repository` will be laid over those in `earlier`.
    """
    manifests = [packed.manifest for packed in bundles if packed.manifest]
    artifact = Artifact(group, artifact_name(manifests[0]), manifests[0].version)
    written = [repository / artifact.file("pom")]
    disk.write_file(written[0], _pom(artifact, product, manifests))
    for packed in rebuilt:
        assert packed.manifest
        if (bill := Path(packed.directory.location, packed.folder, sbom.NAME)).is_file():
            written.append(repository / artifact.file("json", f"{packed.manifest.target.os_and_arch}-cyclonedx"))
            disk.write_file(written[-1], bill.read_bytes())
    for packed in rebuilt if product.jar.per_platform or not product.jar.all_platforms else ():
        assert packed.manifest
        written.append(repository / artifact.file("jar", packed.manifest.target.os_and_arch))
        jar.write_jar(written[-1], [packed], product, group, all_platforms=False)
    if product.jar.all_platforms:
        written.append(repository / artifact.file("jar"))
        jar.write_jar(written[-1], bundles, product, group, all_platforms=True)
        written.append(repository / artifact.file("module"))
        written[-1].write_bytes(_gradle_metadata(artifact, manifests, [repository, earlier]))
        for classifier in PLACEHOLDER_JARS if product.maven.scm else ():
            written.append(repository / artifact.file("jar", classifier))
            java = [(name, text.encode()) for name, text in sources.items() if classifier == "sources"]
            _write_jar(written[-1], [("README.txt", PLACEHOLDER_TEXT), *java])
    write_checksums(written)


def _write_jar(path: Path, files: Iterable[tuple[str, bytes]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        write_zip(file, ((name, deflated(data)) for name, data in files))


def api_artifact(natives: Artifact, product: str) -> Artifact:
    return Artifact(natives.group, f"{product}-api", natives.version)


def write_api(
    repository: Path, natives: Artifact, product: Product, licence: str, jars: Mapping[str, Mapping[str, bytes]]
) -> None:
    """`jars` has the files of each jar, by its classifier."""
    artifact = api_artifact(natives, product.name)
    facts = structs.replace(product.maven, description=f"A Java API for {product.name}, generated from its C headers.")
    licence = all_of([OWN_LICENSE, *([licence] if licence != NO_LICENSE else [])])
    text = render("pom.xml.j2", artifact=artifact, maven=facts, packaging="", licence=licence, dependency=natives)
    disk.write_file(repository / artifact.file("pom"), xml_safe(text).encode())
    for classifier, files in jars.items():
        _write_jar(repository / artifact.file("jar", classifier), files.items())
    write_checksums(
        [repository / name for name in (artifact.file("pom"), *(artifact.file("jar", each) for each in jars))]
    )


def _engine_artifact(bridge: Bridge, version: str) -> Artifact:
    return Artifact(bridge.engine.group, bridge.engine.artifact, version)


def _engine_files(artifact: Artifact) -> tuple[PurePosixPath, ...]:
    """Returns the paths of its POM, its jar and its sources."""
    return artifact.file("pom"), artifact.file("jar"), artifact.file("jar", "sources")


def write_engine(
    repository: Path, bridge: Bridge, bundles: Sequence[Manifest], listings: Sequence[str], loaders: Mapping[str, str]
) -> None:
    """Writes the Java library that calls these bundles, which are all of one version."""
    artifact = _engine_artifact(bridge, bundles[0].version)
    pom, main, sources = (repository / name for name in _engine_files(artifact))
    java_manifest = "META-INF/MANIFEST.MF", jar.java_manifest(bridge.engine.package)
    _write_jar(main, [java_manifest, *engine_jar.classes(bridge, bundles, listings)])
    _write_jar(sources, engine_jar.sources(bridge, bundles, loaders))
    facts = Maven(description=bridge.engine.description)
    text = render("pom.xml.j2", artifact=artifact, maven=facts, packaging="", licence=OWN_LICENSE)
    disk.write_file(pom, text.encode())
    write_checksums([pom, main, sources])


def _outdated_engines(repository: Path, bundles: Sequence[Manifest]) -> Iterator[PurePosixPath]:
    for bundle in bundles:
        bridge = bridge_of(bundle.name)
        artifact = _engine_artifact(bridge, bundle.version) if bridge else None
        if bridge and artifact and engine_jar.lists_another_build(repository / artifact.file("jar"), bridge, bundle):
            for name in _engine_files(artifact):
                yield from with_checksums(name)


def metadata(artifact_folder: PurePosixPath, versions: Sequence[str]) -> bytes:
    """It holds no time, so the same versions give the same bytes."""
    ordered = sorted(versions, key=oldest_first)
    return render(
        "maven-metadata.xml.j2",
        group=".".join(artifact_folder.parent.parts),
        artifact=artifact_folder.name,
        versions=ordered,
        releases=[version for version in ordered if not version.endswith("-SNAPSHOT")],
    ).encode()


def outdated(repository: Path, bundles: Sequence[Manifest]) -> Iterator[PurePosixPath]:
    """Yields the jars, of any group, that hold an earlier build of these bundles, and the files that belong to them."""
    yield from dict.fromkeys(_outdated_engines(repository, bundles))
    folders: dict[PurePosixPath, list[PurePosixPath]] = {}
    for name in map(PurePosixPath, disk.walk(repository)):
        if any(name.parent.match(f"{artifact_name(bundle)}/{bundle.version}") for bundle in bundles):
            folders.setdefault(name.parent, []).append(name)
    current = {(bundle.name, bundle.version, bundle.platform): bundle for bundle in bundles}
    for names in folders.values():
        contents = {name: jar.manifests_in(repository / name) for name in names if name.suffix == ".jar"}
        stale = [
            name
            for name, manifests in contents.items()
            if any(current.get((each.name, each.version, each.platform), each) != each for each in manifests)
        ]
        placeholders = [name for name in contents if name.stem.endswith(PLACEHOLDER_JARS)]
        if stale and contents.keys() <= {*stale, *placeholders}:
            stale += [*placeholders, *(name for name in names if name.suffix == ".pom")]
        endings = tuple(f"{each.target.os_and_arch}-cyclonedx.json" for each in bundles)
        stale += [name for name in names if stale and name.name.endswith((".module", *endings))]
        yield from (each for name in stale for each in with_checksums(name))
        if stale:  # its API describes the earlier build too
            natives = stale[0].parent
            api = natives.parent.with_name(f"{natives.parent.name.rpartition('-native-')[0]}-api") / natives.name
            yield from (api / name for name in disk.walk(repository / api))
