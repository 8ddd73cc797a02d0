"""`manifest.json`: what a bundle holds. `docs/reference/manifest.md` explains each key."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from packager.errors import DamagedError, PackagerError
from packager.files import disk, names
from packager.files.names import is_plain_name
from packager.files.resources import decode
from packager.linker.minimum_versions import MinimumVersion
from packager.recipes.layouts import Layout
from packager.systems.platforms import Platform, parse_platform

FORMAT = 1
NAME = names.MANIFEST
NOTICES = names.NOTICES
MAX_FILES = 2000
MAX_FILE_SIZE = 8 << 30
MAX_BUNDLE_SIZE = 32 << 30


def _naming_problem(name: str) -> str | None:
    if not is_plain_name(name):
        return "is not a legal file name on every OS"
    if "," in name:
        return "holds a comma, which separates the names in a jar's list of libraries"
    if not name.isprintable() or name != name.strip():
        return "holds a line break, an invisible character or an outer space, which files.txt cannot hold"
    if name.lower().endswith(".gz"):
        return "ends in .gz, so a client would try to decompress it"
    return None


def check_limits(files: Sequence[tuple[str, int]]) -> None:
    """Refuses names and sizes that a new bundle cannot have."""
    if len(files) > MAX_FILES:
        raise PackagerError(f"The bundle would have {len(files):,} files, and the limit is {MAX_FILES:,}", "Split it.")
    for name, size in files:
        if problem := _naming_problem(name):
            raise PackagerError(f"The name {name!r} {problem}", "Rename the file in its source.")
        if size > MAX_FILE_SIZE:
            raise PackagerError(f"is above the limit of {MAX_FILE_SIZE >> 30} GiB", "Strip or split it.", file=name)
    if sum(size for _, size in files) > MAX_BUNDLE_SIZE:
        raise PackagerError(f"The bundle would be above the limit of {MAX_BUNDLE_SIZE >> 30} GiB", "Split it.")


class File(Struct, frozen=True):
    name: str
    size: Annotated[int, Meta(ge=0, le=MAX_FILE_SIZE)]
    sha256: Annotated[str, Meta(pattern="^[0-9a-fA-F]{64}$")]
    dependencies: tuple[str, ...] = ()
    source: str = ""
    license: str = ""
    edits: tuple[str, ...] = ()

    def is_at(self, path: Path) -> bool:
        return path.is_file() and path.stat().st_size == self.size and disk.sha256(path) == self.sha256.lower()


class RecordedLayout(Layout, frozen=True, kw_only=True, forbid_unknown_fields=False):
    """A release directory's layout. Unlike a recipe, a manifest may have keys that this release does not know."""


class Manifest(Struct, frozen=True, kw_only=True):
    format: Annotated[int, Meta(ge=1)]
    name: str
    version: str
    platform: str
    identity: str
    main: str
    cache_name: str
    cache_folder: str
    libraries: str = "native/lib"
    layout: RecordedLayout | None = None  # left out where it is the usual one
    loads: tuple[str, ...] = ()
    load_order: tuple[str, ...] = ()
    runtime: tuple[str, ...] = ()
    host_requirements: tuple[str, ...] = ()
    oldest_os: tuple[MinimumVersion, ...] = ()
    min_os: str | None = None
    probe: str | None = None
    notes: tuple[str, ...] = ()
    files: Annotated[tuple[File, ...], Meta(max_length=MAX_FILES)]

    def __post_init__(self) -> None:
        file_names = [file.name for file in self.files]
        folders = self.libraries.split("/") if self.libraries else []
        used_in_paths = [self.name, self.version, self.cache_name, self.cache_folder, *filter(None, [self.probe])]
        for name in (*file_names, *folders, *used_in_paths):
            if not is_plain_name(name):
                raise ValueError(f"{name!r} is not a plain file name")
        in_one_folder = [name.lower() for name in (*file_names, NAME)]
        if len(set(in_one_folder)) < len(in_one_folder):
            raise ValueError("Two files have one name")
        if unlisted := {self.main, *self.loads, *self.load_order} - set(file_names):
            raise ValueError(f"{min(unlisted)!r} is not among the files")
        if self.main not in self.system_loads:
            raise ValueError(f"{self.main!r} is not among the loads")
        if sum(file.size for file in self.files) > MAX_BUNDLE_SIZE:
            raise ValueError(f"The files come to more than the limit of {MAX_BUNDLE_SIZE >> 30} GiB")
        if parse_platform(self.platform) is None:
            raise ValueError(f"{self.platform!r} is not a platform")
        if self.identity.lower() != identity(self.files):
            raise ValueError("The identity is not that of the files")

    @property
    def target(self) -> Platform:
        platform = parse_platform(self.platform)
        assert platform, "checked on creation"
        return platform

    @property
    def system_loads(self) -> tuple[str, ...]:
        """Returns the files to call `System.load` on, in order."""
        return self.loads or (self.main,)

    def encode(self) -> bytes:
        keys = msgspec.to_builtins(self)
        if self.layout is None:
            del keys["layout"]
        return msgspec.json.format(msgspec.json.encode(keys)) + b"\n"


class _Header(Struct):
    format: int


def identity(files: Iterable[File]) -> str:
    """Returns the SHA-256 of the `sha256sum` listing of the uncompressed files, sorted by name."""
    lines = (f"{file.sha256.lower()}  {file.name}\n" for file in sorted(files, key=lambda file: file.name))
    return hashlib.sha256("".join(lines).encode()).hexdigest()


def parse_manifest(data: bytes, label: object) -> Manifest:
    text = decode(data, label)
    try:
        if (number := msgspec.json.decode(text, type=_Header).format) > FORMAT:
            raise DamagedError(f"has format {number}, and this release reads up to {FORMAT}", "Upgrade it.", file=label)
        return msgspec.json.decode(text, type=Manifest)
    except (msgspec.DecodeError, RecursionError) as error:
        raise DamagedError(f"is not a valid manifest: {error}", "Bundle or fetch it again.", file=label) from None
