"""The linker's view of files on disk, by the rules of the target and not those of the host."""

import os
from collections.abc import Iterable
from pathlib import Path

from packager.binary import Library, is_library_name, read_library
from packager.config.platforms import Platform
from packager.config.systems import load_system
from packager.linker import fits


class Folder:
    def __init__(self, platform: Platform, paths: Iterable[Path], *, open_ended: bool = False) -> None:
        """`open_ended` lets relative search paths lead to files that were not listed."""
        self.paths = list(paths)
        self._platform, self._open_ended = platform, open_ended
        self._fold = load_system(platform.os).fold
        self._by_place = {self._fold(str(path)): path for path in self.paths}
        self._by_name: dict[str, list[Path]] = {}
        for path in self.paths:
            self._by_name.setdefault(self._fold(path.name), []).append(path)
        self._read: dict[Path, Library] = {}

    def add(self, library: Library) -> Library:
        """Takes a library that has been read already."""
        self._by_place.setdefault(self._fold(str(library.path)), library.path)
        return self._read.setdefault(library.path, library)

    def library(self, path: Path) -> Library:
        return self._read.get(path) or self.add(read_library(path, self._platform.arch))

    def at(self, path: Path, /) -> Library | None:
        place = _without_parent_steps(path)
        if place is None:
            return None
        if found := self._by_place.get(self._fold(str(place))):
            return self.library(found)
        return self.library(place) if self._open_ended and os.path.isfile(place) else None  # noqa: PTH113 - never raises

    def named(self, name: str) -> Library | None:
        found = [self.library(path) for path in self._by_name.get(self._fold(name), ())]
        fitting = [library for library in found if fits(library, self._platform)]
        return next(iter(fitting or found), None)

    def libraries(self) -> list[Library]:
        return [self.library(path) for path in self.paths if is_library_name(path.name)]


def _without_parent_steps(path: Path) -> Path | None:
    """As the kernel walks it: a/../b leads nowhere unless a is a folder, and if a is a link, it follows that first."""
    while ".." in path.parts:
        step = path.parts.index("..")
        folder, rest = Path(*path.parts[:step]), path.parts[step + 1 :]
        if not os.path.isdir(folder):  # noqa: PTH112 - never raises
            return None
        path = (folder.resolve() if folder.is_symlink() else folder).parent.joinpath(*rest)
    return path
