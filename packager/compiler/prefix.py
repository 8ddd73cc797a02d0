"""Lays out a solution's packages as one folder, in which a compiler and CMake find headers and libraries."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packager.conda.environment import Environment, open_environment, packages_to_build_with
from packager.conda.lock import LockedPackage
from packager.files import disk
from packager.files.names import matches
from packager.recipes.recipe import Recipe
from packager.sources import tools
from packager.sources.layout import WINDOWS_TOP
from packager.systems.kinds import Os
from packager.systems.operating_systems import operating_system

_FOR_BUILDING = ("include/*", "lib/*", "bin/*", "cmake/*", "share/*.cmake", "share/*.pc")
_MAY_NAME_THE_PREFIX = (".cmake", ".pc")
_IN_AN_IMPORT_LIBRARY = "__NULL_IMPORT_DESCRIPTOR"


@dataclass(frozen=True)
class Prefix:
    folder: Path  # it has include/ and lib/ for every OS
    environment: Environment

    def libraries_of(self, recipe: Recipe) -> list[Path]:
        """Returns what a linker takes for the shared libraries of the named packages."""
        os, packages = recipe.target.os, packages_to_build_with(recipe.packages, self.environment)
        pattern = "*.lib" if os == Os.WINDOWS else operating_system(os).library_name.format("*")
        places = {name.removeprefix(WINDOWS_TOP) for package in packages for name in package.entries}
        in_lib = (place for place in places if posixpath.dirname(place) == "lib" and matches(place, [f"lib/{pattern}"]))
        paths = [self.folder / place for place in sorted(in_lib, key=lambda place: (len(place), place))]
        shared = [path for path in paths if os != Os.WINDOWS or disk.holds(path, [_IN_AN_IMPORT_LIBRARY])]
        return list({path.stat().st_ino: path for path in reversed(shared)}.values())[::-1]


def _lay_out(environment: Environment, folder: Path) -> None:
    (folder / "include").mkdir(parents=True)
    (folder / "lib").mkdir()
    for member in environment.names:
        place, source = member.removeprefix(WINDOWS_TOP), environment.files.unpacked(member)
        if source is None or not matches(place, _FOR_BUILDING) or (folder / place).exists():
            continue
        (folder / place).parent.mkdir(parents=True, exist_ok=True)
        placeholders = environment.prefixes_in(member) if place.endswith(_MAY_NAME_THE_PREFIX) else []
        if placeholders:
            text = source.read_bytes().replace(
                f"{placeholders[0]}/{WINDOWS_TOP}".encode(), f"{placeholders[0]}/".encode()
            )
            (folder / place).write_bytes(text.replace(placeholders[0].encode(), folder.as_posix().encode()))
        else:
            disk.link_or_copy(source, folder / place)


def prefix_of(recipe: Recipe, packages: Sequence[LockedPackage]) -> Prefix | None:
    if not packages:
        return None
    environment = open_environment(packages, f"{' + '.join(recipe.packages)} for {recipe.platform}")
    folder = tools.unpacked("prefix", packages, lambda new: _lay_out(environment, new), part="packages")
    return Prefix(folder, environment)
