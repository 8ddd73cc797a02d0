"""One version's tree, in a folder or behind a URL: its index and the bundles that it lists."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from packager import disk, journal, manifest, net
from packager.clients import djl
from packager.compress import expand
from packager.errors import DamagedError, MissingError, UsageError
from packager.manifest import File, Manifest
from packager.resources import MAX_TEXT, decode
from packager.target import Platform, parse_platform

INDEX = "files.txt"
SUFFIXES = (".gz", ".zst")


def tree_name(product: str, version: str) -> str:
    match = re.fullmatch(djl().version_pattern, version)
    return f"{product}-{match[1] if match else version}"


def index_lines(data: bytes, label: object) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, decode(data, label).splitlines()))))


def index_bytes(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in sorted(set(lines))).encode()


def stem_of(folder: str, bundle: Manifest, name: str) -> str:
    """A file's key in its tree, without `.gz` or `.zst`."""
    return str(PurePosixPath(folder, bundle.libraries, name))


def lines_of(folder: str, bundle: Manifest) -> list[str]:
    return [f"{stem_of(folder, bundle, file.name)}.gz" for file in bundle.files]


@dataclass(frozen=True)
class Tree:
    location: str

    def label(self, key: str = "") -> str:
        return f"{net.redacted(self.location)}/{key}".rstrip("/")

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
            raise MissingError(f"{path} does not exist. Check the path.")

    def read(self, key: str) -> bytes:
        """A small file. A large one is cut off just past the limit that its parser enforces."""

        def attempt() -> bytes:
            data = b""
            with self.open(key) as pieces:
                for piece in pieces:
                    if len(data := data + piece) > MAX_TEXT:
                        break
            return data

        return net.retrying(attempt)

    def index(self) -> list[str]:
        return index_lines(self.read(INDEX), self.label(INDEX))

    def folders(self, lines: Iterable[str]) -> dict[str, Platform]:
        """The folder of each bundle that the index lists or, on disk, that has a manifest."""
        keys = [line for line in lines if line.count("/") > 1]
        if not net.is_url(self.location):
            keys += [p.relative_to(self.location).as_posix() for p in Path(self.location).glob(f"*/*/{manifest.NAME}")]
        folders = sorted({"/".join(key.split("/")[:2]) for key in keys})
        return {folder: platform for folder in folders if (platform := parse_platform(folder.replace("/", "-")))}

    def bundle(self, folder: str, lines: Iterable[str]) -> "Packed":
        own = tuple(line for line in lines if line.startswith(f"{folder}/"))
        key = f"{folder}/{manifest.NAME}"
        with suppress(MissingError):
            data = self.read(key)
            return Packed(self, folder, own, manifest.parse_manifest(data, self.label(key)), data)
        return Packed(self, folder, own)


@dataclass(frozen=True)
class Item:
    """One file of a packed bundle. Where there is no manifest, nothing is known to expect."""

    name: str
    stem: str
    expected: File | None = None

    def expand(self, pieces: Iterable[bytes], label: str, write: Callable[[bytes], object] = len) -> None:
        found = expand(pieces, label, self.expected.size if self.expected else manifest.MAX_FILE_SIZE, write)
        if self.expected and found != self.expected.sha256.lower():
            raise DamagedError(f"{label} does not have the SHA-256 that its manifest gives")


@dataclass(frozen=True)
class Packed:
    tree: Tree
    folder: str
    lines: tuple[str, ...]
    manifest: Manifest | None = None
    manifest_bytes: bytes = b""

    @property
    def is_listed(self) -> bool:
        """Whether there is a manifest, and the index has exactly its files."""
        return self.manifest is not None and set(self.lines) == set(lines_of(self.folder, self.manifest))

    def items(self) -> list[Item]:
        """The files, largest first."""
        if bundle := self.manifest:
            files = sorted(bundle.files, key=lambda file: -file.size)
            return [Item(file.name, stem_of(self.folder, bundle, file.name), file) for file in files]
        stems = [line.removesuffix(".gz") for line in islice(self.lines, manifest.MAX_FILES + 1)]
        for line, stem in zip(self.lines, stems, strict=False):
            if line == stem or not all(map(manifest.is_plain_name, stem.split("/"))):
                raise DamagedError(f"{self.tree.label(INDEX)}: {line!r} is not the path of a .gz file. Correct it.")
        if len(stems) > manifest.MAX_FILES:
            raise DamagedError(f"{self.tree.label(INDEX)} lists more than {manifest.MAX_FILES} files. Correct it.")
        # As in DJL, the folders are flattened and the last file of a name wins.
        return list({stem.rpartition("/")[2].lower(): Item(stem.rpartition("/")[2], stem) for stem in stems}.values())

    def unpack(self, item: Item, suffix: str, target: Path | None, advance: Callable[[int], object] = int) -> None:
        """Checks one compressed file, and writes its contents to `target` if there is one."""
        key = item.stem + suffix
        with self.tree.open(key) as pieces:
            if target is None:
                item.expand(pieces, self.tree.label(key))
                return
            with target.open("wb") as file:
                item.expand(pieces, self.tree.label(key), lambda data: advance(file.write(data)))


def trees_in(dist: Path) -> list[Tree]:
    """The trees in a dist folder, or the folder itself if it is one."""
    journal.recover(dist)
    for folders in ([dist], sorted(dist.glob("[!.]*-*"))):
        trees = [Tree(str(folder)) for folder in folders]
        if found := [tree for tree in trees if Path(tree.location, INDEX).is_file() or tree.folders(())]:
            return found
    return []


def tree_at(location: str, product: str, version: str | None) -> Tree:
    """Accepts the base that holds the trees, one tree, or a tree's index."""
    location = net.local_path(location)
    if "://" in location and not net.is_url(location):
        raise UsageError(f"{net.redacted(location)} is not a folder or an http(s) URL. Use the bucket's web address.")
    path, mark, query = location.partition("?") if net.is_url(location) else (location, "", "")
    path = path.removesuffix(INDEX).rstrip("/\\")
    if version and not path.endswith(name := tree_name(product, version)):
        path += f"/{name}"
    return Tree(path + mark + query)
