"""Reads a root folder or a container image: from `docker save`, Jib, an OCI archive or folder, or `docker export`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from packager.errors import DamagedError, UsageError
from packager.files.archive_streams import decompressed, explaining_damage, is_archive, tar_entries
from packager.files.folders import RootFolder
from packager.files.resources import read_small_file, refuse_web_page
from packager.files.tree import FileTree
from packager.images.layers import Layers
from packager.images.roots import Root, has_dynamic_linker, read_root
from packager.images.start import ImageSettings, read_start
from packager.systems.conditions import Conditions
from packager.systems.kinds import Os
from packager.systems.platforms import parse_platform

DOCKER_INDEX, OCI_INDEX, OCI_MARK = "manifest.json", "index.json", "oci-layout"
# Any other kind of configuration is that of an artifact, such as BuildKit's attestation.
IMAGE_CONFIGS = ("application/vnd.oci.image.config.v1+json", "application/vnd.docker.container.image.v1+json")
MAX_INDEX_DEPTH = 4
# How many entries are read to tell an image from another tar. Skipping one is cheap only if it is not compressed.
TELLING_ENTRIES, TELLING_COMPRESSED_ENTRIES = 50_000, 20
_TELLING_NAME = re.compile(
    r"(\./)?(oci-layout|blobs/sha256/.+|[0-9a-f]{64}(\.tar(\.gz)?|\.json)?|\w+/layer\.tar|\.dockerenv"
    r"|(usr/)?lib(64)?/ld-(linux|musl)-.+)"
)

T = TypeVar("T")


class _DockerImage(Struct, rename="pascal"):
    config: str
    layers: list[str]


class _Descriptor(Struct, rename="camel"):
    digest: str
    media_type: str = IMAGE_CONFIGS[0]

    @property
    def member(self) -> str:
        return f"blobs/{self.digest.replace(':', '/')}"


class _OciDocument(Struct):
    """An index, or an image's manifest."""

    manifests: list[_Descriptor] = []
    config: _Descriptor | None = None
    layers: list[_Descriptor] = []


class _Config(Struct):
    os: str = Os.LINUX
    architecture: str = "amd64"
    config: ImageSettings | None = None


def is_image(path: Path) -> bool:
    """Tells whether a path is an image or a root folder. A damaged archive counts only if its start shows it."""
    if path.is_dir():
        return (path / OCI_MARK).is_file() or has_dynamic_linker(RootFolder(path))
    if not path.is_file() or not is_archive(path):
        return False
    with suppress(DamagedError), explaining_damage(path), path.open("rb") as file:
        most = TELLING_ENTRIES if decompressed(file) is file else TELLING_COMPRESSED_ENTRIES
        file.seek(0)
        return any(_TELLING_NAME.fullmatch(entry.name) for entry, _ in islice(tar_entries(file), most))
    return False


class _Store:
    """What holds an image's index, its configuration and its layers."""

    def __init__(self, files: FileTree, label: str) -> None:
        self._files, self._label = files, label

    def file(self, member: str) -> Path:
        if path := self._files.file_at(member):
            return path
        raise DamagedError(f"lacks {member}, which it lists", "Save the image again.", file=self._label)

    def _document(self, member: str, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(read_small_file(self.file(member)), type=shape)
        except (msgspec.DecodeError, RecursionError) as error:
            raise DamagedError(f"has a damaged index ({error})", "Save the image again.", file=self._label) from None

    def _oci_images(self, member: str, seen: set[str], depth: int = 0) -> Iterator[_DockerImage]:
        """An index may list images that the archive leaves out."""
        if depth < MAX_INDEX_DEPTH and member not in seen and self._files.has_file(member):
            seen.add(member)
            document = self._document(member, _OciDocument)
            if document.config and document.config.media_type in IMAGE_CONFIGS:
                yield _DockerImage(document.config.member, [layer.member for layer in document.layers])
            for inner in document.manifests:
                yield from self._oci_images(inner.member, seen, depth + 1)

    def image_for(self, arch: str | None) -> tuple[list[str], ImageSettings, str]:
        """Returns the layers, the settings and the CPU of the one image that suits."""
        suited = {}
        for image in list(self._oci_images(OCI_INDEX, set())) or self._document(DOCKER_INDEX, list[_DockerImage]):
            config = self._document(image.config, _Config)
            platform = parse_platform(f"{config.os}-{config.architecture}")
            if platform and platform.os == Os.LINUX and arch in (None, platform.arch):
                suited[image.config] = image.layers, config.config or ImageSettings(), platform.arch
        if len(suited) != 1:
            cause = f"holds {len(suited)} images for Linux on {arch or 'any known CPU'}"
            raise UsageError(cause, "Save one image, or choose a CPU with --platform.", file=self._label)
        return next(iter(suited.values()))


def _read_folder(path: Path, label: str, arch: str | None, scratch: Path, conditions: Conditions) -> Root:
    folder = RootFolder(path.resolve())
    if has_dynamic_linker(folder) or not (folder.has_file(OCI_INDEX) or folder.has_file(DOCKER_INDEX)):
        return read_root(folder, label, arch, read_start(folder, ImageSettings(), conditions))
    store = _Store(folder, label)
    members, settings, arch = store.image_for(arch)
    files = list(map(store.file, members))
    layers = Layers(scratch, label, sum(file.stat().st_size for file in set(files)))
    layers.add(files, are_of_an_image=True)
    return read_root(layers, label, arch, read_start(layers, settings, conditions))


def read_system(path: Path, label: str, arch: str | None, scratch: Path, conditions: Conditions) -> Root:
    """Reads an image or a root folder. Its files last as long as `scratch`."""
    if path.is_dir():
        return _read_folder(path, label, arch, scratch, conditions)
    with path.open("rb") as file:
        refuse_web_page(file.read(100), label)
    archive = Layers(scratch / "archive", label, path.stat().st_size)
    archive.add([path])
    if has_dynamic_linker(archive) or not (archive.has_file(OCI_INDEX) or archive.has_file(DOCKER_INDEX)):
        return read_root(archive, label, arch, read_start(archive, ImageSettings(), conditions))
    members, settings, arch = _Store(archive, label).image_for(arch)
    layers = Layers(scratch, label, path.stat().st_size)
    layers.add([archive.open(member) for member in members], are_of_an_image=True)
    return read_root(layers, label, arch, read_start(layers, settings, conditions))
