"""The linker's view of files on disk, by the rules of the target and not those of the host."""

import os
from pathlib import Path

from packager.binary import Library, is_library_name
from packager.inputs.bundle import Bundle
from packager.linker import fits
from packager.systems.operating_systems import operating_system
from packager.systems.platforms import Platform


class FilesOnDisk:
    def __init__(self, bundle: Bundle, platform: Platform) -> None:
        self._bundle, self._platform = bundle, platform
        self._fold = operating_system(platform.os).fold
        self._by_place = {self._fold(str(path)): path for path in bundle.paths}
        self._by_name: dict[str, list[Path]] = {}
        for path in bundle.paths:
            self._by_name.setdefault(self._fold(path.name), []).append(path)

    def library(self, path: Path) -> Library:
        return self._bundle.library(path, self._platform.arch)

    def at(self, path: Path, /) -> Library | None:
        place = _without_parent_steps(path)
        if place is None:
            return None
        if place == self._bundle.entry:
            return self.library(place)
        if found := self._by_place.get(self._fold(str(place))):
            return self.library(found)
        # The relative search paths of a single library may lead anywhere.
        return self.library(place) if self._bundle.entry and os.path.isfile(place) else None  # noqa: PTH113 - never raises

    def named(self, name: str) -> Library | None:
        found = [self.library(path) for path in self._by_name.get(self._fold(name), ())]
        fitting = [library for library in found if fits(library, self._platform)]
        return next(iter(fitting or found), None)

    def libraries(self) -> list[Library]:
        return [self.library(path) for path in self._bundle.paths if is_library_name(path.name)]


def _without_parent_steps(path: Path) -> Path | None:
    """Resolves `..` as the kernel does: a/../b leads nowhere unless a is a folder, and a link is followed first."""
    while ".." in path.parts:
        step = path.parts.index("..")
        folder, rest = Path(*path.parts[:step]), path.parts[step + 1 :]
        if not os.path.isdir(folder):  # noqa: PTH112 - never raises
            return None
        path = (folder.resolve() if folder.is_symlink() else folder).parent.joinpath(*rest)
    return path
