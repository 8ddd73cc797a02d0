"""The packages of a solution as one tree of files. They stay as they were built, and none of their scripts is run."""

import posixpath
import re
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO

import msgspec

from packager.conda.lock import NAME, LockedPackage
from packager.conda.specs import HEADERS_SUFFIX, name_in
from packager.errors import RecipeError
from packager.files import cache
from packager.files.archives import Archive
from packager.files.tree import Entry, ListedTree
from packager.recipes.licenses import standard_texts
from packager.sources import download, tools
from packager.sources.conda_settings import CHANNEL
from packager.sources.owners import Owner, placeholders_in, read_conda_record
from packager.sources.package import CONDA_PATHS, Package
from packager.sources.package_urls import package_url
from packager.support.parallel import run_all
from packager.support.versions import numbers

AT_ONCE = 6
ENTRIES = "entries.json"
CONDA_INDEX, CONDA_ABOUT = "info/index.json", "info/about.json"
RECORDS, LICENCES = "info/", "info/licenses/"
CONDA_FORMAT_FILE = "metadata.json"  # it gives the format of a .conda file, and is not installed


def _is_installed(name: str) -> bool:
    return not name.startswith(RECORDS) and name != CONDA_FORMAT_FILE


@dataclass(frozen=True, eq=False)
class UnpackedPackage:
    locked: LockedPackage
    folder: Path
    entries: dict[str, Entry]

    @cached_property
    def placeholders(self) -> dict[str, str]:
        return placeholders_in(self.folder / CONDA_PATHS) if CONDA_PATHS in self.entries else {}

    @property
    def _source_url(self) -> str:
        """Returns the repository of its recipe, which names the source archive and holds the patches."""
        text = (self.folder / CONDA_ABOUT).read_text("utf-8", errors="replace") if CONDA_ABOUT in self.entries else ""
        found = re.search(r'"remote_url":\s*"(https://[\w./-]+?)(\.git)?"', text)
        commit = re.search(r'"sha":\s*"([0-9a-f]{40})"', text)
        return found[1] + (f"/tree/{commit[1]}" if commit else "") if found else ""

    @cached_property
    def dependencies(self) -> set[str]:
        record = read_conda_record(self.folder / CONDA_INDEX) if CONDA_INDEX in self.entries else None
        return set(map(name_in, record.depends)) if record else set()

    @cached_property
    def owner(self) -> Owner:
        names = (name for name, entry in self.entries.items() if name.startswith(LICENCES) and not entry.link_target)
        texts = tuple(self.folder / name for name in names if not name.endswith((".rtf", ".pdf")))
        return Owner(
            self.locked.label,
            self.locked.license,
            texts,
            package_url(self.locked.source) or "",
            source_url=self._source_url,
        )

    @property
    def is_empty(self) -> bool:
        return not any(map(_is_installed, self.entries))

    @property
    def has_post_link_script(self) -> bool:
        return any(posixpath.basename(name).startswith(f".{self.locked.name}-post-link.") for name in self.entries)


def _is_wanted(name: str) -> bool:
    return _is_installed(name) or name.startswith(LICENCES) or name in (CONDA_PATHS, CONDA_INDEX, CONDA_ABOUT)


def _require_its_name(package: LockedPackage, index: Path) -> None:
    """The cache finds a package by its hash, so no download would show that a lock gives it another name."""
    record = read_conda_record(index)
    label, subdir = f"{record.name}-{record.version}-{record.build}", package.subdir
    if label != package.label or record.subdir not in ("", "noarch", subdir):
        cause = f"{NAME} gives {package.conda} the hash of {record.subdir or subdir}/{label}"
        raise RecipeError(cause, "Restore the lock from version control, or run `packager pin --update`.")


def _unpacked(package: LockedPackage) -> UnpackedPackage:
    def unpack(folder: Path) -> None:
        archive = Archive(download.cached(package.source), folder / "files", _is_wanted)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ENTRIES).write_bytes(msgspec.json.encode(archive.entries))

    folder = tools.unpacked("conda", [package.sha256.lower(), CONDA_ABOUT], unpack, part="packages")
    entries = msgspec.json.decode((folder / ENTRIES).read_bytes(), type=dict[str, Entry])
    if CONDA_INDEX in entries:
        _require_its_name(package, folder / "files" / CONDA_INDEX)
    return UnpackedPackage(package, folder / "files", entries)


class _Files(ListedTree):
    """A symbolic link may lead from one package into another."""

    def __init__(self, packages: Sequence[UnpackedPackage]) -> None:
        self.top = cache.root() / "packages"
        # A project that was split may be there twice, with the same files. Its later version wins.
        by_age = sorted(packages, key=lambda each: numbers(each.locked.version))
        self.package_of = {name: each for each in by_age for name in each.entries if _is_installed(name)}
        self.entries = {name: self.package_of[name].entries[name] for name in sorted(self.package_of)}

    def unpacked(self, path: str) -> Path | None:
        real = self.resolve(path)
        return self.package_of[real].folder / real if real in self.entries else None

    def open(self, path: str) -> AbstractContextManager[IO[bytes]]:
        return self.file(path).open("rb")


@dataclass(frozen=True, eq=False, kw_only=True)
class Environment(Package):
    files: _Files
    packages: Sequence[UnpackedPackage]

    def package_of(self, member: str) -> UnpackedPackage:
        return self.files.package_of[self.files.resolve(member)]

    def owner_of(self, member: str) -> Owner:
        """Of the packages that one project was split into, some have no licence texts of their own."""
        package = self.package_of(member)
        release = (package.locked.version, package.locked.license)
        siblings = (each for each in self.packages if (each.locked.version, each.locked.license) == release)
        if package.owner.texts:
            return package.owner
        texts = next(filter(None, (each.owner.texts for each in siblings)), standard_texts(package.owner.license))
        return replace(package.owner, texts=texts)

    def prefixes_in(self, member: str) -> list[str]:
        placeholder = self.package_of(member).placeholders.get(self.files.resolve(member))
        return [placeholder] if placeholder else []


def open_environment(packages: Sequence[LockedPackage], description: str) -> Environment:
    """Downloads and unpacks the packages that the cache lacks, side by side."""
    unpacked = run_all(_unpacked, packages, AT_ONCE)
    return Environment(label=CHANNEL, place=description, files=_Files(unpacked), packages=unpacked)


def named_packages(specs: Sequence[str], environment: Environment) -> list[UnpackedPackage]:
    """conda-forge splits many projects, so that `sqlite` has the program and `libsqlite` the library."""
    names = set(map(name_in, specs))
    named = [each.locked for each in environment.packages if each.locked.name in names]

    def is_part_of(package: UnpackedPackage, name: str, version: str) -> bool:
        pattern = rf"(lib)?{re.escape(name.removeprefix('lib'))}-?([\d.]*|core|base)"
        return package.locked.version == version and bool(re.fullmatch(pattern, package.locked.name))

    parts = [each for each in environment.packages if any(is_part_of(each, one.name, one.version) for one in named)]
    # A package with no files, such as xz, stands for its dependencies of the same version.
    for package in parts:
        if package.is_empty:
            siblings = (each for each in environment.packages if each.locked.version == package.locked.version)
            parts += [each for each in siblings if each.locked.name in package.dependencies and each not in parts]
    return parts


def packages_to_build_with(specs: Sequence[str], environment: Environment) -> list[UnpackedPackage]:
    """Returns the named packages, and those that hold their headers."""
    named = named_packages(specs, environment)
    names = {each.locked.name + HEADERS_SUFFIX for each in named} - {each.locked.name for each in named}
    return [*named, *(each for each in environment.packages if each.locked.name in names)]
