"""One version's release directory, in a folder or behind a URL: its index and the bundles that it lists."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote

import msgspec

from packager import older_formats
from packager.errors import DamagedError, ForbiddenError, MissingError, PackagerError, UsageError
from packager.files import disk
from packager.files.names import is_plain_name
from packager.files.resources import MAX_TEXT, decode
from packager.formats import manifest
from packager.formats.compress import expand
from packager.formats.manifest import File, Manifest
from packager.recipes.layouts import Layout
from packager.recipes.recipe import Product
from packager.recipes.shapes import FLAT
from packager.sources import net
from packager.support.parallel import Progress, no_progress, run_all
from packager.systems.platforms import Platform, parse_platform

INDEX = "files.txt"
CATALOG = "trees.txt"  # beside the release directories. It names them, since a web server cannot be asked what it has
SUFFIXES = (".gz", ".zst")


def directory_names(layout: Layout, product: str, version: str) -> list[str]:
    """Returns where a version belongs, and then any other place where an earlier release put it."""
    versions = (version, older_formats.version_in_directory_name(version))
    return list(dict.fromkeys(layout.directory_for(product, each) for each in versions))


def layout_of(bundle: Manifest) -> Layout:
    return bundle.layout or msgspec.convert(older_formats.unrecorded_layout(bundle.libraries), Layout)


def index_lines(data: bytes, label: object) -> list[str]:
    lines = (line.strip() for line in decode(data, label).splitlines())
    return list(dict.fromkeys(line for line in lines if line))


def index_bytes(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in sorted(set(lines))).encode()


def stem_of(folder: str, bundle: Manifest, name: str) -> str:
    """Returns a file's key in its release directory, without `.gz` or `.zst`."""
    return "/".join(filter(None, (folder, bundle.libraries, name)))


def lines_of(folder: str, bundle: Manifest) -> list[str]:
    escapes_names = layout_of(bundle).escapes_names
    return [
        f"{stem_of(folder, bundle, quote(file.name) if escapes_names else file.name)}.gz"
        for file in bundle.stored_files
    ]


def platform_of_folder(folder: str) -> Platform | None:
    return parse_platform(folder.replace("/", "-"))


@dataclass(frozen=True)
class ReleaseDirectory:
    location: str
    escapes_names: bool = False  # for a release directory with no manifests, which would say so themselves

    def label(self, key: str = "") -> str:
        return f"{net.redacted(self.location)}/{key}".rstrip("/")

    def names(self) -> list[str]:
        """Returns what it may be called: its last folder, and its last two.

        For a symbolic link, the same again behind that.
        """
        if net.is_url(self.location):
            paths = [PurePosixPath(net.split(self.location).path)]
        else:
            as_given = Path(os.path.abspath(self.location))  # noqa: PTH100 - keeps links
            paths = [PurePosixPath(path.as_posix()) for path in (as_given, as_given.resolve())]
        return [name for path in paths for name in (path.name, f"{path.parent.name}/{path.name}")]

    @contextmanager
    def open(self, key: str) -> Iterator[Iterator[bytes]]:
        if net.is_url(self.location):
            base, mark, query = self.location.partition("?")
            with net.get(f"{base}/{quote(key)}{mark}{query}") as response:
                yield net.body(response) if key.endswith(SUFFIXES) else response.iter_content(disk.CHUNK)
        elif (path := Path(self.location, key)).is_file():
            with path.open("rb") as file:
                yield disk.chunks(file)
        else:
            raise MissingError(
                f"{'is not a regular file' if path.exists() else 'does not exist'}", "Check the path.", file=path
            )

    def read(self, key: str, limit: int = MAX_TEXT) -> bytes:
        """Reads a small file. A large one is cut off just past the limit that its parser enforces."""

        def attempt() -> bytes:
            data = b""
            with self.open(key) as pieces:
                for piece in pieces:
                    data += piece
                    if len(data) > limit:
                        break
            return data

        return net.retrying(attempt)

    def index(self) -> list[str]:
        return index_lines(self.read(INDEX), self.label(INDEX))

    def folders(self, lines: Iterable[str]) -> dict[str, Platform]:
        """Returns the folder of each bundle that the index lists or, on disk, that has a manifest."""
        keys = [line for line in lines if line.count("/") > 1]
        if not net.is_url(self.location):
            manifests = Path(self.location).glob(f"*/*/{manifest.NAME}")
            keys += [path.relative_to(self.location).as_posix() for path in manifests]
        folders = sorted({"/".join(key.split("/")[:2]) for key in keys})
        return {folder: platform for folder in folders if (platform := platform_of_folder(folder))}

    def bundle(self, folder: str, lines: Iterable[str]) -> "PackedBundle":
        own_lines = tuple(line for line in lines if line.startswith(f"{folder}/"))
        key = f"{folder}/{manifest.NAME}"
        try:
            data = self.read(key)
        except MissingError as error:
            # A bucket that may not be listed answers 403 for a key it lacks. But a bundle with notices has a manifest.
            if isinstance(error, ForbiddenError) and any(
                line.endswith(f"/{manifest.NOTICES}.gz") for line in own_lines
            ):
                raise PackagerError(
                    f"{error.cause}. Without it, no file of the bundle can be checked", error.fix, file=error.file
                ) from None
            return PackedBundle(self, folder, own_lines)
        return PackedBundle(self, folder, own_lines, manifest.parse_manifest(data, self.label(key)), data)


@dataclass(frozen=True)
class PackedFile:
    """One file of a packed bundle. Where there is no manifest, nothing is known to expect."""

    name: str
    stem: str
    expected: File | None = None

    def expand(self, pieces: Iterable[bytes], label: str, write: Callable[[bytes], object] | None = None) -> None:
        found = expand(pieces, label, self.expected.size if self.expected else manifest.MAX_FILE_SIZE, write)
        if self.expected and found != self.expected.sha256.lower():
            raise DamagedError("does not have the SHA-256 that its manifest gives", file=label)


@dataclass(frozen=True)
class PackedBundle:
    """A bundle in a release directory."""

    directory: ReleaseDirectory
    folder: str
    lines: tuple[str, ...]
    manifest: Manifest | None = None
    manifest_bytes: bytes = b""

    @property
    def is_listed(self) -> bool:
        """Tells whether there is a manifest, and the index has exactly its files."""
        return self.manifest is not None and set(self.lines) == set(lines_of(self.folder, self.manifest))

    def _fitting_directory_names(self) -> list[str]:
        assert self.manifest
        fitting = directory_names(layout_of(self.manifest), self.manifest.name, self.manifest.version)
        return [name for name in self.directory.names() if name in fitting]

    @property
    def directory_name(self) -> str:
        """Returns the name that its release directory has in a bucket."""
        return (self._fitting_directory_names() or self.directory.names())[0]

    def misplacement(self, *, any_directory_name: bool) -> str | None:
        """Says how its place disagrees with its manifest. `any_directory_name` allows a name that has no version."""
        if self.manifest is None:
            return None
        bundle, layout = self.manifest, layout_of(self.manifest)
        right_folder = layout.folder_for(bundle.target)
        claims_a_version = re.search(r"(^|-)v?[0-9]+\.", self.directory.names()[0])
        is_in_right_directory = self._fitting_directory_names() or (any_directory_name and not claims_a_version)
        if self.folder == right_folder and is_in_right_directory:
            return None
        right_place = f"{layout.directory_for(bundle.name, bundle.version)}/{right_folder}"
        return f"holds {bundle.name} {bundle.version} for {bundle.platform}, which belongs in {right_place}"

    def _items_of_index(self) -> list[PackedFile]:
        if len(self.lines) > FLAT.most_files:
            raise DamagedError(
                f"lists more than {FLAT.most_files} files", "Correct it.", file=self.directory.label(INDEX)
            )
        items = {}
        for line in self.lines:
            stem = (unquote(line) if self.directory.escapes_names else line).removesuffix(".gz")
            if not line.endswith(".gz") or not all(map(is_plain_name, stem.split("/"))):
                raise DamagedError(
                    f"{self.directory.label(INDEX)}: {line!r} is not the path of a .gz file", "Correct it."
                )
            name = stem.rpartition("/")[2]
            items[name.lower()] = PackedFile(
                name, stem
            )  # as in a client, the folders are flattened and the last of a name wins
        return list(items.values())

    def items(self) -> list[PackedFile]:
        """Returns the files that are stored, largest first."""
        if self.manifest is None:
            return self._items_of_index()
        files = sorted(self.manifest.stored_files, key=lambda file: file.size, reverse=True)
        return [PackedFile(file.name, stem_of(self.folder, self.manifest, file.name), file) for file in files]

    def check_gz_files(self) -> None:
        """Raises unless each has its manifest's hash."""
        try:
            run_all(lambda item: self.unpack(item, ".gz", None), self.items())
        except DamagedError as error:
            raise DamagedError(error.cause, "Bundle it again.", file=error.file) from None

    def unpack(self, item: PackedFile, suffix: str, target: Path | None, advance: Progress = no_progress) -> None:
        """Checks one compressed file, and writes its contents to `target` if there is one."""
        key = item.stem + suffix
        with self.directory.open(key) as pieces:
            if target is None:
                item.expand(pieces, self.directory.label(key))
                return
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as file:
                item.expand(pieces, self.directory.label(key), lambda data: advance(file.write(data)))
            if item.expected:
                item.expected.set_mode(target)


def release_directories_in(dist: Path) -> list[ReleaseDirectory]:
    """Returns the release directories in a dist folder, or the folder itself if it is one."""

    def is_release_directory(folder: Path) -> bool:
        return (folder / INDEX).is_file() or bool(ReleaseDirectory(str(folder)).folders(()))

    if is_release_directory(dist):
        return [ReleaseDirectory(str(dist))]
    directories = []
    for folder in sorted(dist.glob("[!.]*")):
        candidates = [folder] if is_release_directory(folder) else sorted(folder.glob("[0-9v]*"))  # <product>/<version>
        directories += [ReleaseDirectory(str(candidate)) for candidate in candidates if is_release_directory(candidate)]
    return directories


def bundles_in(dist: Path) -> Iterator[tuple[PackedBundle, Manifest]]:
    """Yields the bundles that have a manifest, whatever the indexes say."""
    for directory in release_directories_in(dist):
        for packed in (directory.bundle(folder, ()) for folder in directory.folders(())):
            if packed.manifest:
                yield packed, packed.manifest


def release_directories_at(location: str, product: Product, version: str | None) -> list[ReleaseDirectory]:
    """Returns where a version may be, best first.

    `location` is the base that holds the release directories, one release directory, or a release directory's index.
    """
    location = net.local_path(location)
    if net.is_url(location):
        net.split(location)
        path, mark, query = location.partition("?")
    elif "://" in location:
        raise UsageError(
            "is not a folder or an http(s) URL", "Use the bucket's web address.", file=net.redacted(location)
        )
    else:
        path, mark, query = str(disk.user_path(location)), "", ""
    path = path.removesuffix(INDEX).rstrip("/\\")
    names = directory_names(product.layout, product.name, version) if version else []
    is_a_directory = not names or path.replace("\\", "/").endswith((*names, f"/{version}"))
    locations = [path] if is_a_directory else [f"{path}/{name}" for name in names]
    return [ReleaseDirectory(each + mark + query, product.layout.escapes_names) for each in locations]
