"""`manifest.json`: what a bundle holds. `docs/reference/manifest.md` explains each key."""

import hashlib
import os
import posixpath
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from packager.errors import DamagedError, PackagerError
from packager.files import disk, names
from packager.files.names import is_inner_path, is_plain_name
from packager.files.resources import decode
from packager.formats import api_model
from packager.formats.root_slots import Slots, text_for
from packager.linker.minimum_versions import MinimumVersion
from packager.recipes.clients import Client
from packager.recipes.keys import Name, OneLine, Variable
from packager.recipes.layouts import Layout
from packager.recipes.shapes import FLAT, WHOLE_PACKAGE, Shape
from packager.recipes.syntax import without
from packager.systems.kinds import Os
from packager.systems.operating_systems import operating_system
from packager.systems.platforms import Platform, parse_platform

NAME = names.MANIFEST
NOTICES = names.NOTICES
FILE_LIST = names.FILE_LIST
ROOT = "{root}"
MAX_FILE_SIZE = 8 << 30
MAX_BUNDLE_SIZE = 32 << 30


Kind = Literal["library", "program", "plugin", "data"]
# The keys that format 1 does not have.
_FILE_KEYS_OF_FORMAT_2 = frozenset(
    {"kind", "mode", "root_slots", "page_hashes", "signed_size", "package_url", "same_as"}
)
_KEYS_OF_FORMAT_2 = frozenset({"plain_names", "programs", "environment", "helper", "has_jni_library"})


def helper_name(os: Os) -> str:
    return operating_system(os).library_name.format("packager_helper")


def java_name_of(file_name: str, os: Os) -> str:
    """Returns what `System.loadLibrary` is given for a file: `calc` for `libcalc.so`."""
    start, end = operating_system(os).library_name.split("{}")
    return file_name.removeprefix(start).partition(end)[0]


def is_plain_library_name(name: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.+-]*", name, re.ASCII))


def _path_problem(path: str) -> str | None:
    if not is_inner_path(path) or not path.isprintable() or path != path.strip():
        return "is not a legal path on every OS"
    return None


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


def check_limits(files: Sequence[tuple[str, int]], shape: Shape) -> None:
    """Refuses names and sizes that a new bundle cannot have."""
    most = shape.most_files
    if len(files) > most:
        raise PackagerError(f"The bundle would have {len(files):,} files, and the limit is {most:,}", "Split it.")
    for name, size in files:
        if shape.keeps_folders and (problem := _path_problem(name)):
            raise PackagerError(f"The path {name!r} {problem}", "Rename the file, or name it under `leave_out`.")
        if not shape.keeps_folders and (problem := _naming_problem(name)):
            raise PackagerError(f"The name {name!r} {problem}", "Rename the file in its source.")
        if size > MAX_FILE_SIZE:
            raise PackagerError(f"is above the limit of {MAX_FILE_SIZE >> 30} GiB", "Strip or split it.", file=name)
    if sum(size for _, size in files) > MAX_BUNDLE_SIZE:
        raise PackagerError(f"The bundle would be above the limit of {MAX_BUNDLE_SIZE >> 30} GiB", "Split it.")


class File(Struct, frozen=True):
    name: str  # in format 2, a path
    size: Annotated[int, Meta(ge=0, le=MAX_FILE_SIZE)]
    sha256: Annotated[str, Meta(pattern="^[0-9a-fA-F]{64}$")]
    dependencies: tuple[str, ...] = ()
    source: str = ""
    license: str = ""
    edits: tuple[str, ...] = ()
    kind: Kind = "library"
    mode: Literal["644", "755"] = "644"
    root_slots: tuple[Annotated[int, Meta(ge=0)], ...] = ()
    page_hashes: Annotated[int, Meta(ge=0)] = 0
    signed_size: Annotated[int, Meta(ge=0)] = 0
    package_url: str = ""
    same_as: str = ""  # the file whose bytes it has. Only that one is stored

    @property
    def slots(self) -> Slots:
        return Slots(self.root_slots, self.page_hashes, self.signed_size)

    @property
    def content(self) -> tuple[object, ...]:
        return self.sha256.lower(), self.size, self.mode, self.root_slots

    def is_at(self, path: Path, root: str | None = None) -> bool:
        """Tells whether it is installed there for the folder `root`, or by default for any folder."""
        if not path.is_file() or path.stat().st_size != self.size:
            return False
        if not self.root_slots:
            return disk.sha256(path) == self.sha256.lower()
        text = self.slots.text_in(path) if root is None else text_for(root)
        return self.slots.hash_when_empty(path, text) == self.sha256.lower()

    def has_its_mode(self, path: Path) -> bool:
        return self.mode != "755" or os.name == "nt" or bool(path.stat().st_mode & stat.S_IXUSR)

    def set_mode(self, path: Path) -> None:
        if self.mode == "755":
            path.chmod(0o755)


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
    plain_names: dict[Name, str] = {}
    programs: dict[Name, str] = {}
    environment: dict[Variable, OneLine] = {}
    helper: str = ""
    has_jni_library: bool = False  # only format 2 has it
    files: Annotated[tuple[File, ...], Meta(max_length=WHOLE_PACKAGE.most_files)]

    def _check_names(self) -> None:
        file_names = self.file_names
        folders = self.libraries.split("/") if self.libraries else []
        used_in_paths = [self.name, self.version, self.cache_name, self.cache_folder, *filter(None, [self.probe])]
        for name in (*(() if self.is_whole_package else file_names), *folders, *used_in_paths):
            if not is_plain_name(name):
                raise ValueError(f"{name!r} is not a plain file name")
        for name in file_names if self.is_whole_package else ():
            if problem := _path_problem(name):
                raise ValueError(f"{name!r} {problem}")
        if name_clash([*file_names, NAME]):
            raise ValueError("Two files have one name")
        named = {self.main, *self.loads, *self.load_order, *self.plain_names.values(), *self.programs.values()}
        if unlisted := {*named, *filter(None, [self.helper])} - set(file_names):
            raise ValueError(f"{min(unlisted)!r} is not among the files")
        if self.main not in (*self.system_loads, *self.programs.values()):
            raise ValueError(f"{self.main!r} is not among the loads")

    def _check_file_list(self) -> None:
        """The identity covers that file, and so all that a loader acts on."""
        for file in self.files:
            if not file.slots.fit_in(file.size):
                raise ValueError(f"{file.name!r} has a root slot that lies outside it")
        stored = {file.name: file for file in self.stored_files}
        for file in (file for file in self.files if file.same_as):
            if file.same_as not in stored or stored[file.same_as].content != file.content:
                raise ValueError(f"{file.name!r} is not the same as {file.same_as!r}")
        listed = next((file.sha256.lower() for file in self.files if file.name == FILE_LIST), None)
        if listed != hashlib.sha256(file_list(usage_of(self), self.files)).hexdigest():
            raise ValueError(f"{FILE_LIST} does not agree with it")

    def __post_init__(self) -> None:
        self._check_names()
        if self.is_whole_package:
            self._check_file_list()
        elif any(file.root_slots or file.same_as or file.mode != "644" for file in self.files):
            raise ValueError("Format 1 has no modes and no root slots")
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
        return self.loads if self.is_whole_package else self.loads or (self.main,)

    @property
    def has_api(self) -> bool:
        return any(file.name == api_model.NAME for file in self.files)

    @property
    def is_whole_package(self) -> bool:
        return self.format > FLAT.format

    @property
    def file_names(self) -> list[str]:
        return [file.name for file in self.files]

    @property
    def stored_files(self) -> list[File]:
        return [file for file in self.files if not file.same_as]

    def link_equal_files(self, folder: Path) -> None:
        """Gives the stored files that a folder has their other names."""
        for file in (file for file in self.files if file.same_as and (folder / file.same_as).is_file()):
            (folder / file.name).parent.mkdir(parents=True, exist_ok=True)
            disk.link_or_copy(folder / file.same_as, folder / file.name)

    @property
    def helper_path(self) -> str:
        """Returns the path of its helper, if it has one. Format 1 has no key for that."""
        name = helper_name(self.target.os)
        return self.helper or (name if name in self.file_names else "")

    def has_jni_library_for(self, client: Client) -> bool:
        """Tells whether it brings a JNI library that takes the place of the client's own."""
        return client.is_served_by(self.file_names, self.target)

    def suits(self, client: Client) -> bool:
        return client.asks_for(self.version) or self.has_jni_library_for(client)

    def encode(self) -> bytes:
        keys = msgspec.to_builtins(self)
        if self.layout is None:
            del keys["layout"]
        if self.format == WHOLE_PACKAGE.format:
            del keys["has_jni_library"]
        if self.is_whole_package:  # it may have thousands of files, so their empty keys are left out
            keys["files"] = [
                {key: value for key, value in file.items() if value or key == "size"} for file in keys["files"]
            ]
        else:
            keys["files"] = [without(file, _FILE_KEYS_OF_FORMAT_2) for file in keys["files"]]
            keys = without(keys, _KEYS_OF_FORMAT_2)
        return msgspec.json.format(msgspec.json.encode(keys)) + b"\n"


class Usage(Struct, frozen=True, kw_only=True):
    """What a loader does with a bundle, apart from installing its files."""

    loads: tuple[str, ...]
    plain_names: dict[str, str] = {}
    programs: dict[str, str] = {}
    environment: dict[str, str] = {}
    helper: str = ""
    has_jni_library: bool = False

    def lines(self) -> Iterator[str]:
        """Each line is a key, a space, and a value."""
        yield from [f"helper {self.helper}"] if self.helper else []
        yield from (f"open {path}" for path in self.loads if path != self.helper)
        yield from (f"library {name} {path}" for name, path in sorted(self.plain_names.items()))
        yield from (f"program {name} {path}" for name, path in sorted(self.programs.items()))
        yield from (f"variable {name} {value}" for name, value in sorted(self.environment.items()))
        yield from ["jni true"] if self.has_jni_library else []


def usage_of(bundle: Manifest) -> Usage:
    return Usage(**{key: getattr(bundle, key) for key in Usage.__struct_fields__})


def file_list(usage: Usage, files: Iterable[File]) -> bytes:
    """Returns the text of `packager-files.txt`, from which the Java loader installs a whole package."""
    lines = list(usage.lines())
    for file in sorted(files, key=lambda file: (-file.size, file.name)):
        if file.name != FILE_LIST:
            lines.append(f"file {file.sha256.lower()} {file.size} {file.name}")
            lines += ["mode 755"] if file.mode == "755" else []
            lines += [f"slots {file.page_hashes} {' '.join(map(str, file.root_slots))}"] if file.root_slots else []
            lines += [f"signed {file.signed_size}"] if file.signed_size else []
            lines += [f"same {file.same_as}"] if file.same_as else []
    return "".join(f"{line}\n" for line in lines).encode()


class _Header(Struct):
    format: int


def name_clash(paths: Iterable[str]) -> str | None:
    """Returns a path that, on a disk that ignores letter case, is also that of another file or of a folder."""
    seen: set[str] = set()
    paths = list(paths)
    innermost = {PurePosixPath(folder) for folder in {posixpath.dirname(path.lower()) for path in paths}}
    folders = {str(folder) for each in innermost for folder in (each, *each.parents)}
    for path in paths:
        if path.lower() in seen or path.lower() in folders:
            return path
        seen.add(path.lower())
    return None


def identity(files: Iterable[File]) -> str:
    """Returns the SHA-256 of the `sha256sum` listing of the uncompressed files, sorted by name."""
    lines = (f"{file.sha256.lower()}  {file.name}\n" for file in sorted(files, key=lambda file: file.name))
    return hashlib.sha256("".join(lines).encode()).hexdigest()


def parse_manifest(data: bytes, label: object) -> Manifest:
    text = decode(data, label)
    try:
        if (number := msgspec.json.decode(text, type=_Header).format) > WHOLE_PACKAGE.format:
            raise DamagedError(
                f"has format {number}, and this release reads up to {WHOLE_PACKAGE.format}", "Upgrade it.", file=label
            )
        return msgspec.json.decode(text, type=Manifest)
    except (msgspec.DecodeError, RecursionError) as error:
        raise DamagedError(f"is not a valid manifest: {error}", "Bundle or fetch it again.", file=label) from None
