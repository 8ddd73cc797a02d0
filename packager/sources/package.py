"""An opened source: the files of a folder or an archive, by their paths in it."""

import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath

from packager.binary import is_library_name
from packager.errors import MissingError, PackagerError, UsageError
from packager.files import disk
from packager.files.archive_streams import MAX_ARCHIVE
from packager.files.archives import Archive
from packager.files.folders import Folder
from packager.files.names import MANIFEST, NOTICES, matches
from packager.files.tree import FileTree
from packager.recipes.keys import NO_LICENSE, Source
from packager.recipes.recipe import Recipe
from packager.sources import download, net, registries
from packager.sources.layout import WINDOWS_TOP, usual_layout
from packager.sources.owners import RECORD_FILES, Owner, Owners, placeholders_in

LICENCE_FILES = re.compile(
    r"info/licenses/.*(?<!\.rtf)|[^/]*\.dist-info/licenses/.*"
    r"|([^/]*/)?(licen[cs]e|eula|copying|notice|thirdpartynotices)[^/]*(?<!\.rtf)",
    re.IGNORECASE,
)
HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".tcc")
MAX_FACT_FILE = 4 << 20
CONDA_PATHS = "info/paths.json"
BUNDLE_FILES = (MANIFEST, NOTICES)  # which a source has if it is itself a bundle


@dataclass(frozen=True, eq=False)
class Package:
    label: str  # for the manifest, so it holds no local path
    place: str  # for messages
    files: FileTree
    license: str = NO_LICENSE  # as its source declares it
    _owners: Owners = field(default_factory=Owners)

    @property
    def names(self) -> Sequence[str]:
        return self.files.paths

    def file(self, name: str) -> Path:
        return self.files.file(name)

    def ending_in(self, pattern: str) -> list[str]:
        return [name for name in self.names if matches(name, (pattern, f"*/{pattern}"))]

    @cached_property
    def licence_files(self) -> tuple[Path, ...]:
        return tuple(self.file(name) for name in self.names if LICENCE_FILES.fullmatch(name))

    @cached_property
    def _top_of_records(self) -> Path | None:
        """Unpacks an archive's records, and returns its folder. No record above that counts."""
        if not isinstance(self.files, Archive):
            return None
        for name in self.names:
            if matches(f"/{name}", (f"*/{pattern}" for pattern in RECORD_FILES)) or LICENCE_FILES.fullmatch(name):
                self.file(name)
        return self.files.top

    def owner_of(self, member: str) -> Owner | None:
        """Returns the package that one of its files belongs to, if conda, pip or dpkg has recorded that."""
        return self._owners.of(self.file(member), self._top_of_records)

    def real_path(self, member: str) -> Path:
        """Returns the file behind any symbolic links."""
        return self.file(self.files.resolve(member)).resolve()

    @cached_property
    def members_by_place(self) -> dict[str, str]:
        """Returns each file by its path in a whole package, which has no folder around it."""
        wrapper = ""
        while len(tops := {name.removeprefix(wrapper).partition("/")[:2] for name in self.names}) == 1:
            ((top, slash),) = tops
            if not slash or top in usual_layout().layout_folders:
                break
            wrapper += f"{top}/"
        by_depth = sorted(self.names, key=lambda name: name.startswith(wrapper + WINDOWS_TOP))
        return {name.removeprefix(wrapper).removeprefix(WINDOWS_TOP): name for name in by_depth}

    @cached_property
    def _placeholders(self) -> dict[str, str]:
        return placeholders_in(self.file(CONDA_PATHS)) if self.files.has_file(CONDA_PATHS) else {}

    @cached_property
    def is_conda_prefix(self) -> bool:
        return any(name.startswith("conda-meta/") for name in self.names)

    def prefixes_in(self, member: str) -> list[str]:
        """Returns the folders that a file may have compiled in as the one where its package is installed."""
        if placeholder := self._placeholders.get(self.files.resolve(member)):
            return [placeholder]
        return self._own_prefixes

    @cached_property
    def _own_prefixes(self) -> list[str]:
        places = (self.files.top.resolve(), self.files.top) if isinstance(self.files, Folder) else ()
        # A folder such as /app is too short to tell from other text.
        own = dict.fromkeys(place.as_posix() for place in places if len(place.parts) > 2)
        return [prefix for prefix in own if prefix not in usual_layout().system_prefixes]

    def facts(self, recipe: Recipe, member: str) -> dict[str, str]:
        """Returns what the build recorded about itself in the folders above `member`, nearest first."""
        found: dict[str, str] = {}
        candidates = [name for pattern in recipe.fact_files for name in self.ending_in(pattern)]
        for folder in PurePosixPath("/", member).parents:
            for name in candidates:
                path = PurePosixPath("/", name)
                if path.is_relative_to(folder) and _is_fact_file(path.relative_to(folder), recipe):
                    found = dict(_facts_in(self.file(name), recipe)) | found
        return found


def _is_fact_file(relative: PurePosixPath, recipe: Recipe) -> bool:
    """Here a * does not reach into another folder."""
    as_deep = [pattern for pattern in recipe.fact_files if len(PurePosixPath(pattern).parts) == len(relative.parts)]
    return matches(str(relative), as_deep)


def _facts_in(path: Path, recipe: Recipe) -> Iterator[tuple[str, str]]:
    # Only ASCII matters here, and a CMake cache holds paths in whatever encoding its machine had.
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(MAX_FACT_FILE)
    for fact, patterns in recipe.facts.items():
        for pattern in patterns:
            if match := re.search(pattern, text, re.MULTILINE | re.IGNORECASE):
                yield fact, ".".join(match.groups("")) or "yes"


def is_header(name: str) -> bool:
    return name.lower().endswith(HEADER_SUFFIXES)


def useful_to(recipe: Recipe, *, headers: bool = False) -> Callable[[str], bool]:
    named = [
        f"*/{pattern}" for pattern in (*recipe.fact_files, *recipe.main, *recipe.roots, *BUNDLE_FILES, *RECORD_FILES)
    ]

    def is_useful(name: str) -> bool:
        if (
            recipe.shape.has_data
            or is_library_name(name)
            or LICENCE_FILES.fullmatch(name)
            or (headers and is_header(name))
        ):
            return True
        return matches(f"/{name}", named)

    return is_useful


def files_in(folder: Path, wanted: Callable[[str], bool]) -> list[str]:
    return [name for name in disk.walk(folder) if wanted(name)]


def source_at(location: str) -> Source | None:
    """Returns the source that a path, or a URL ending in `#sha256=...`, names. Returns None for a URL with no pin."""
    if not net.is_url(location):
        return Source(path=str(disk.user_path(net.local_path(location)).absolute()))
    url, pinned, digest = location.partition("#sha256=")
    if pinned and not re.fullmatch(r"[0-9a-fA-F]{64}", digest):
        raise UsageError(f"The #sha256= after {net.redacted(url)} is not 64 hexadecimal digits", "Correct it.")
    return Source(url=url, sha256=digest) if pinned else None


def obtain(source: Source | str, scratch: Path) -> Path:
    """Returns the file or folder of a source, or of a location that the user typed."""
    if isinstance(source, str):
        if pinned := source_at(source):
            return obtain(pinned, scratch)
        path = Path(tempfile.mkdtemp(dir=scratch), net.file_name(source) or "download")
        download.download(source, path)
        return path
    if source.path is None:
        return download.cached(source)
    path = Path(source.path)
    if not path.exists():
        raise MissingError("does not exist", "Check the path.", file=path)
    if not path.is_dir() and not path.is_file():
        raise MissingError("is not a regular file or a folder", "Save it to a file first.", file=path)
    if path.stat().st_size > MAX_ARCHIVE:
        raise PackagerError(
            f"is above the limit of {MAX_ARCHIVE >> 30} GiB", "If you trust it, pass it unpacked.", file=path
        )
    if source.sha256 and (found := disk.sha256(path)) != source.sha256.lower():
        raise download.wrong_hash(path, source.sha256, found)
    return path


def open_package(source: Source | str, wanted: Callable[[str], bool], scratch: Path) -> Package:
    path = obtain(source, scratch)
    if isinstance(source, str):
        label, place, licence = "user-supplied package", net.redacted(source), NO_LICENSE
    else:
        label, licence = registries.file_name(source), source.license
        place = source.path or label
    if path.is_dir():
        return Package(label, place, Folder(path, files_in(path, wanted)), licence)
    if is_library_name(path.name):
        return Package(label, place, Folder(path.parent, [path.name]), licence)
    return Package(label, place, Archive(path, Path(tempfile.mkdtemp(dir=scratch)), wanted), licence)
