"""Finds libraries by name among a recipe's sources, opening each source only when it is needed."""

import filecmp
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from packager.binary import Library, is_library_name, read_library
from packager.errors import PackagerError
from packager.files import disk
from packager.files.names import matches
from packager.linker import base_name, fits
from packager.recipes.keys import Source
from packager.recipes.recipe import Recipe
from packager.sources.package import Package, open_package
from packager.systems.kinds import BinaryFormat
from packager.systems.operating_systems import operating_system


class Member(NamedTuple):
    """Where a library came from."""

    package: Package
    name: str


class Pool:
    """The linker's view of the sources. Nothing has a place yet, so all is found by name."""

    def __init__(
        self,
        recipe: Recipe,
        source: Source | str | None,
        environment: Package | None,
        cuda_from: Sequence[str],
        wanted: Callable[[str], bool],
        scratch: Path,
    ) -> None:
        self.recipe, self._cuda_from, self._wanted, self._scratch = recipe, cuda_from, wanted, scratch
        self._opened: dict[Source | str, Package] = {}
        self._found: dict[str, Library | None] = {}
        self._fold = operating_system(recipe.target.os).fold
        self._folders_above_main: Sequence[PurePosixPath] = ()
        self.members: dict[Library, Member] = {}
        self._by_real_path: dict[Path, Library] = {}
        self._indexes: dict[Package, dict[str, list[str]]] = {}
        # The product's own files, and those of its `packages`. It may have either, or both.
        self.own_packages = [*([self._open(source)] if source else []), *filter(None, [environment])]
        self.package = self.own_packages[0]

    def _open(self, source: Source | str) -> Package:
        if source not in self._opened:
            self._opened[source] = open_package(source, self._wanted, self._scratch)
        return self._opened[source]

    def _read(self, package: Package, member: str, *, as_program: bool = False) -> Library:
        library = read_library(package.file(member), self.recipe.target.arch, as_program=as_program)
        library = replace(library, name=base_name(member))
        self.members[library] = Member(package, member)
        return library

    def _by_file_name(self, package: Package) -> dict[str, list[str]]:
        if package not in self._indexes:
            self._indexes[package] = {}
            for member in package.names:
                self._indexes[package].setdefault(self._fold(base_name(member)), []).append(member)
        return self._indexes[package]

    def _under_its_soname(self, library: Library) -> Library:
        """Returns the library under its SONAME, or an equal file that already has that name.

        Some packages have a copy of a library where others have a symbolic link.
        """
        soname = base_name(library.soname)
        for known in self._by_real_path.values():
            if known.name == soname and filecmp.cmp(known.path, library.path, shallow=False):
                return known
        return self._under_name(library, soname)

    def _once(self, library: Library) -> Library:
        """Returns one library for all the names that symbolic links give to a file."""
        package, member = self.members[library]
        follows_links = self.recipe.shape.follows_links
        if not follows_links and (library.format != BinaryFormat.ELF or library.name != base_name(member)):
            return library
        real_path = package.real_path(member)
        if real_path not in self._by_real_path:
            is_linked = library.format == BinaryFormat.ELF and library.soname and follows_links
            self._by_real_path[real_path] = self._under_its_soname(library) if is_linked else library
        return self._by_real_path[real_path]

    def at_member(self, member: Member, *, as_program: bool = False) -> Library:
        """Reads a program or a plug-in, which keeps its own name."""
        library = self._read(*member, as_program=as_program)
        return library if as_program else self._by_real_path.setdefault(member.package.real_path(member.name), library)

    @cached_property
    def places(self) -> dict[str, Member]:
        """Returns the files that a whole package can take, by their paths in it."""
        return {
            place: Member(each, name)
            for each in self.own_packages[::-1]
            for place, name in each.members_by_place.items()
        }

    def has_file(self, name: str) -> bool:
        """Tells whether the product's own packages have a file of this name."""
        return any(self._fold(name) in self._by_file_name(package) for package in self.own_packages)

    def by_plain_name(self, name: str) -> Library | None:
        """Finds the library that Java asks for by a name such as `archive`."""
        system = operating_system(self.recipe.target.os)
        pattern = re.compile(self._fold(system.plain_name_pattern).replace("{}", re.escape(self._fold(name))))
        usual_name = self._fold(system.library_name.format(name))
        files = {file for each in self.own_packages for file in filter(pattern.fullmatch, self._by_file_name(each))}
        found = filter(None, map(self.named, sorted(files, key=lambda file: (file != usual_name, len(file), file))))
        return min(found, key=lambda library: not fits(library, self.recipe.target), default=None)

    def _rank(self, member: str) -> tuple[int, ...]:
        """Ranks a candidate file, lowest first: nearest to the main library, then preferred, then the shortest name.

        In a whole package, a file in the usual folder for libraries comes before one that lies deeper.
        """
        shared_folders = len(set(self._folders_above_main) & set(PurePosixPath(member).parents))
        is_preferred = matches(f"/{member}", (f"*/{folder}/*" for folder in self.recipe.prefer))
        rank = -shared_folders, not is_preferred, len(base_name(member))
        if not self.recipe.shape.keeps_folders:
            return rank
        usual_folder = operating_system(self.recipe.target.os).library_folder
        return *rank, PurePosixPath(member).parent.name != usual_folder, member.count("/")

    def _choose(self, package: Package, members: list[str]) -> Library:
        """Returns the best of several files. It is for another machine only if they all are."""
        unusable = []
        for rank in sorted({self._rank(member) for member in members}):
            tied = [self._read(package, member) for member in members if self._rank(member) == rank]
            usable = [library for library in tied if fits(library, self.recipe.target)]
            if len(usable) > 1 and len({disk.sha256(library.path) for library in usable}) > 1:
                names = ", ".join(self.members[library].name for library in usable)
                raise PackagerError(
                    f"name-clash: {package.place} has different files for one name: {names}",
                    "Remove one, or name a folder that holds only one.",
                )
            if usable:
                return usable[0]
            unusable += tied
        return unusable[0]

    def main(self) -> Library | None:
        """Finds the main library, by the first pattern that gives one for this OS.

        One list of patterns can cover several.
        """
        matching = (self.package.ending_in(pattern) for pattern in self.recipe.main)
        chosen = None
        for library in (self._choose(self.package, members) for members in matching if members):
            if library.format is None or library.os == self.recipe.target.os:
                chosen = library
                break
            chosen = chosen or library
        if chosen:
            self._folders_above_main = PurePosixPath(self.members[chosen].name).parents
            self._found[self._fold(chosen.name)] = chosen
            if self.recipe.shape.follows_links:
                package, member = self.members[chosen]
                self._by_real_path[package.real_path(member)] = chosen
        return chosen

    def root(self, pattern: str) -> Library | None:
        """Another library of the package that is loaded for its own sake."""
        members = self.package.ending_in(pattern)
        if not members:
            return None
        library = self._choose(self.package, members)
        return self._found.setdefault(
            self._fold(library.name), self._once(library) if self.recipe.shape.follows_links else library
        )

    def _packages_for(self, name: str) -> Iterator[Package]:
        if self.recipe.component(name).supplied_by == "cuda":
            yield from map(self._open, self._cuda_from)
        yield from self.own_packages
        yield from (self._open(source) for source in self.recipe.sources.values() if matches(name, source.provides))

    def _search_in(self, package: Package, name: str) -> Library | None:
        index = self._by_file_name(package)
        if exact := index.get(self._fold(name)):
            return self._choose(package, exact)
        files = {member: file for file, members in index.items() for member in members}
        # NVIDIA's wheels, and archives that lost their links, have libx.so.1 where libx.so is wanted.
        if longer := [member for member, file in files.items() if ".so" in name and file.startswith(f"{name}.")]:
            return self._under_name(self._choose(package, longer), name)
        # Jars have the reverse: libx.so, whose SONAME is libx.so.1.
        stem = self._fold(name).partition(".")[0]
        similar = [member for member, file in files.items() if file.partition(".")[0] == stem and is_library_name(file)]
        library = self._choose(package, similar) if similar else None
        return self._under_name(library, name) if library and base_name(library.soname) == name else None

    def _under_name(self, library: Library, name: str) -> Library:
        renamed = replace(library, name=name)
        self.members[renamed] = self.members[library]
        return renamed

    def _search(self, name: str) -> Library | None:
        unusable = None
        for package in self._packages_for(name):
            library = self._search_in(package, name)
            if library and fits(library, self.recipe.target):
                return self._once(library)
            unusable = unusable or library
        return unusable

    def named(self, name: str) -> Library | None:
        if self._fold(name) not in self._found:
            self._found[self._fold(name)] = self._search(name)
        return self._found[self._fold(name)]

    def at(self, _: Path, /) -> None:
        return None

    def substitute(self, old: Library, new: Library) -> None:
        self.members[new] = self.members[old]
        self._found |= {name: new for name, library in self._found.items() if library is old}
        self._by_real_path |= {path: new for path, library in self._by_real_path.items() if library is old}
