"""Finds libraries by name among a recipe's sources, opening each source only when it is needed."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from packager.binary import Library, read_library
from packager.config.recipe import Recipe, Source
from packager.config.systems import load_system, matches
from packager.errors import PackagerError
from packager.linker import base_name, fits
from packager.sources.package import Package, open_package, useful_to
from packager.support import disk


class Pool:
    """The linker's view of the sources. Nothing has a place yet, so all is found by name."""

    def __init__(self, recipe: Recipe, source: Source | str, cuda_from: Sequence[str], scratch: Path) -> None:
        self.recipe, self._cuda_from, self._scratch = recipe, cuda_from, scratch
        self._opened: dict[Source | str, Package] = {}
        self._found: dict[str, Library | None] = {}
        self._fold = load_system(recipe.target.os).fold
        self.origins: dict[Library, tuple[Package, str]] = {}
        self.package = self._open(source)
        self._home: Sequence[PurePosixPath] = ()  # the folders above the main library

    def _open(self, source: Source | str) -> Package:
        if source not in self._opened:
            self._opened[source] = open_package(source, useful_to(self.recipe), self._scratch)
        return self._opened[source]

    def _rank(self, member: str) -> tuple[int, bool, int]:
        """Nearest to the main library first, then where the recipe prefers, then the plainest name."""
        shared = len(set(self._home) & set(PurePosixPath(member).parents))
        preferred = matches(f"/{member}", (f"*/{folder}/*" for folder in self.recipe.prefer))
        return -shared, not preferred, len(base_name(member))

    def _choose(self, package: Package, members: list[str]) -> Library:
        """The best of several files. It is for another machine only if they all are."""
        platform, first = self.recipe.target, None
        for rank in sorted({self._rank(member) for member in members}):
            tied = {m: read_library(package.file(m), platform.arch) for m in members if self._rank(m) == rank}
            self.origins |= {library: (package, member) for member, library in tied.items()}
            first = first or next(iter(tied.values()))
            usable = {member: library for member, library in tied.items() if fits(library, platform)}
            if len(usable) > 1 and len({disk.sha256(library.path) for library in usable.values()}) > 1:
                raise PackagerError(
                    f"name-clash: {package.place} has different files for one name: {', '.join(usable)}. "
                    "Remove one, or name a folder that holds only one."
                )
            if usable:
                return next(iter(usable.values()))
        assert first
        return first

    def _renamed(self, library: Library, name: str) -> Library:
        renamed = replace(library, name=name)
        self.origins[renamed] = self.origins[library]
        return renamed

    def main(self) -> Library | None:
        for pattern in self.recipe.main:
            if members := self.package.ending_in(pattern):
                library = self._choose(self.package, members)
                self._home = PurePosixPath(self.origins[library][1]).parents
                self._found[self._fold(library.name)] = library
                return library
        return None

    def _packages(self, name: str) -> Iterator[Package]:
        if self.recipe.component(name).supplied_by == "cuda":
            yield from map(self._open, self._cuda_from)
        yield self.package
        yield from (self._open(s) for s in self.recipe.sources.values() if matches(name, s.provides))

    def _search(self, name: str) -> Library | None:
        unusable = None
        for package in self._packages(name):
            files = {member: self._fold(base_name(member)) for member in package.names}
            exact = [member for member, file in files.items() if file == self._fold(name)]
            # NVIDIA's wheels, and archives that lost their links, have libx.so.1 where libx.so is wanted.
            longer = [member for member, file in files.items() if ".so" in name and file.startswith(f"{name}.")]
            if exact or longer:
                library = self._choose(package, exact or longer)
                library = library if exact else self._renamed(library, name)
                if fits(library, self.recipe.target):
                    return library
                unusable = unusable or library
        return unusable

    def named(self, name: str) -> Library | None:
        if self._fold(name) not in self._found:
            self._found[self._fold(name)] = self._search(name)
        return self._found[self._fold(name)]

    def at(self, _: Path, /) -> None:
        return None

    def substitute(self, old: Library, new: Library) -> None:
        self.origins[new] = self.origins[old]
        self._found[self._fold(old.name)] = new
