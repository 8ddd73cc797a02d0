"""Finds the files that a recipe's `libraries`, `programs`, `plugins` and `data` name."""

import difflib
import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from packager.binary import Library, is_library_name
from packager.binary.headers import HEAD_SIZE, identify
from packager.bundle.pool import Member, Pool
from packager.errors import PackagerError
from packager.files.names import matches
from packager.linker import base_name, fits
from packager.sources.layout import WINDOWS_TOP, usual_layout
from packager.systems.kinds import Os
from packager.systems.operating_systems import operating_system


@dataclass
class Contents:
    """What a bundle holds for its own sake, beside its main library. All but the first two tables are by path."""

    libraries: dict[str, Library] = field(default_factory=dict)  # by plain name
    program_paths: dict[str, str] = field(default_factory=dict)  # by plain name
    programs: dict[str, Library] = field(default_factory=dict)
    plugins: dict[str, Library] = field(default_factory=dict)
    data: dict[str, Member] = field(default_factory=dict)

    def __contains__(self, place: str) -> bool:
        return place in self.programs or place in self.plugins or place in self.data

    def add(self, place: str, file: Library | Member) -> None:
        if isinstance(file, Member):
            self.data[place] = file
        else:
            (self.programs if file.is_run else self.plugins)[place] = file


def is_for_another_os(name: str, os: Os) -> bool:
    suffixes = [Path(operating_system(other).library_name).suffix for other in Os if other != os]
    return matches(name, [pattern for suffix in suffixes for pattern in (f"*{suffix}", f"*{suffix}.[0-9]*")])


def code_or_data(pool: Pool, member: Member) -> Library | Member:
    """Native code for this platform is relocated and checked, whichever key has named it."""
    with member.package.file(member.name).open("rb") as file:
        header = identify(file.read(HEAD_SIZE))
    platform = pool.recipe.target
    if header is None or header.os != platform.os or platform.arch not in header.arches:
        return member
    library = pool.at_member(member, as_program=True)
    if library.is_program and not is_library_name(member.name):
        return library
    return pool.at_member(member) if library.format else member


def places_matching(pattern: str, places: Iterable[str]) -> list[str]:
    """A pattern names files, or folders with all that they hold."""
    pattern = pattern.replace("\\", "/").removeprefix("./").removeprefix(WINDOWS_TOP).rstrip("/")
    return [place for place in places if matches(place, (pattern, f"{pattern}/*"))]


def _not_found(pool: Pool, key: str, wanted: str, offered: Iterable[str]) -> PackagerError:
    near = difflib.get_close_matches(wanted, sorted(set(offered)), n=5, cutoff=0.5)
    fix = f"The nearest are: {', '.join(near)}." if near else f"Correct `{key}`, or the package."
    cause = f"has nothing for {pool.recipe.platform} that matches {wanted!r}, which `{key}` names"
    return PackagerError(cause, fix, file=pool.own_packages[-1].place)


def plain_name_of(file_name: str) -> str:
    """Returns the name by which Java asks for a library: `proj` for `libproj.so.25` and for `proj_9.dll`."""
    stem = re.sub(
        r"(\.so(\.[\d.]+)?|(\.[\d.]+)?\.dylib|([-_][\d_.]+)?(-x64)?\.dll)$", "", file_name, flags=re.IGNORECASE
    )
    return stem.removeprefix("lib") or stem


def _library(pool: Pool, name: str) -> Library:
    library = pool.by_plain_name(name)
    if library is None:
        offered = (plain_name_of(base_name(place)) for place in pool.places if is_library_name(place))
        raise _not_found(pool, "libraries", name, offered)
    return library


def _program_place(pool: Pool, name: str) -> str:
    ending, folders = ".exe" if pool.recipe.target.os == Os.WINDOWS else "", usual_layout().program_folders
    named = [place for place in pool.places if base_name(place).lower() == f"{name}{ending}".lower()]
    if not named:
        offered = (base_name(place) for place in pool.places if posixpath.dirname(place) in folders)
        raise _not_found(pool, "programs", name, (each.removesuffix(ending) for each in offered))
    return min(named, key=lambda place: (posixpath.dirname(place) not in folders, len(place), place))


def _program(pool: Pool, place: str) -> Library:
    program = pool.at_member(pool.places[place], as_program=True)
    if not program.format or (fits(program, pool.recipe.target) and not program.is_program):
        fix = "If it is a script, name it under `data`, and name its interpreter here."
        raise PackagerError(
            f"has {place}, which `programs` names, but it is no native program", fix, file=pool.package.place
        )
    return program


def _named_places(pool: Pool, key: str, patterns: Iterable[str]) -> Iterator[str]:
    for pattern in patterns:
        places = places_matching(pattern, pool.places)
        if key == "plugins":
            places = list(filter(is_library_name, places))
        if not places and not is_for_another_os(pattern, pool.recipe.target.os):
            folders = {posixpath.dirname(place) for place in pool.places}
            raise _not_found(pool, key, pattern, [*pool.places, *folders])
        yield from (place for place in places if not is_left_out(pool, place))


def is_left_out(pool: Pool, place: str) -> bool:
    return any(places_matching(pattern, [place, base_name(place)]) for pattern in pool.recipe.leave_out)


def named_contents(pool: Pool) -> Contents:
    recipe, contents = pool.recipe, Contents()
    contents.libraries = {name: _library(pool, name) for name in recipe.libraries}
    for name in recipe.programs:
        contents.program_paths[name] = place = _program_place(pool, name)
        contents.add(place, _program(pool, place))
    for place in _named_places(pool, "plugins", recipe.plugins or ()):
        contents.add(place, pool.at_member(pool.places[place]))
    for place in _named_places(pool, "data", recipe.data or ()):
        if place not in contents:
            contents.add(place, code_or_data(pool, pool.places[place]))
    return contents
