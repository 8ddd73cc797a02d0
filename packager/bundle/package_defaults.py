"""Fills in what a recipe with `packages` does not say: the named packages' libraries, programs, plug-ins and data."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from msgspec import structs

from packager.binary import Library, is_library_name, read_library
from packager.binary.headers import HEAD_SIZE, Header, identify
from packager.bundle.contents import places_matching, plain_name_of
from packager.conda.environment import Environment, UnpackedPackage, named_packages
from packager.errors import PackagerError
from packager.files.names import matches
from packager.formats.manifest import ROOT, is_plain_library_name
from packager.linker import base_name
from packager.recipes.recipe import Recipe
from packager.sources.layout import WINDOWS_TOP, usual_layout
from packager.systems.kinds import BinaryFormat, Os
from packager.systems.operating_systems import operating_system

# A line of an activation script, or an entry of a JSON file, that sets a variable to a path in the prefix.
_VARIABLE = re.compile(r'(\w+)"?(?:=|:\s*)"?(?:\$\{?CONDA_PREFIX\}?|%CONDA_PREFIX%|/dev/null)([/\\][^"\s;:]+)')
_ACTIVATION_FILES = ("etc/conda/activate.d/*.sh", "etc/conda/activate.d/*.bat", "etc/conda/env_vars.d/*.json")


class _Defaults:
    def __init__(self, recipe: Recipe, environment: Environment) -> None:
        self.recipe, self.environment, self.system = recipe, environment, operating_system(recipe.target.os)
        self.packages = named_packages(recipe.packages, environment)
        self.all_places = environment.members_by_place
        owners = environment.files.package_of
        self.own = [place for place, member in self.all_places.items() if owners[member] in self.packages]

    def _path(self, place: str) -> Path:
        return self.environment.file(self.all_places[place])

    def _header(self, place: str) -> Header | None:
        with self._path(place).open("rb") as file:
            header = identify(file.read(HEAD_SIZE))
        platform = self.recipe.target
        return header if header and header.os == platform.os and platform.arch in header.arches else None

    def _needed(self, places: Iterable[str]) -> list[str]:
        return [place for place in places if not matches(place, usual_layout().not_needed)]

    def _is_with_the_code(self, place: str) -> bool:
        return posixpath.dirname(place) in ("", self.system.library_folder, *usual_layout().program_folders[:2])

    def _imports_what_it_does_not_link(self, library: Library) -> bool:
        names = (each.name for each in library.dependencies if each.name not in self.system.libraries)
        places = [f"{self.system.library_folder}/{name}" for name in names]
        if not all(place in self.all_places for place in places):
            return False
        linked = [read_library(self._path(place)) for place in places]
        unversioned = (each.name for each in library.imports if not each.library and not each.version)
        return any(not any(each.has_export(name) for each in linked) for name in unversioned)

    def _is_a_module(self, place: str) -> bool:
        """Such a file takes its functions from the program that loads it, so Java cannot."""
        library = read_library(self._path(place), self.recipe.target.arch)
        if library.format == BinaryFormat.ELF:
            return not library.soname and self._imports_what_it_does_not_link(library)
        return library.is_plug_in or any(each.name.lower().endswith(".exe") for each in library.dependencies)

    def libraries(self) -> tuple[str, ...]:
        """Of a library's names, the shortest counts, and so do those that a linker would take."""
        names_by_file = defaultdict[Path, list[str]](list)
        for place in self.own:
            is_in_place = posixpath.dirname(place) == self.system.library_folder and is_library_name(place)
            if is_in_place and self._header(place) and not self._is_a_module(place):
                names_by_file[self._path(place)].append(base_name(place))
        names = set[str]()
        for files in names_by_file.values():
            plain = {plain_name_of(file): file for file in files}
            for_linking = [name for name in plain if self.system.library_name.format(name) in files]
            names.update(for_linking, [min(plain, key=len)])
        return tuple(sorted(filter(is_plain_library_name, names)))

    def programs(self) -> tuple[str, ...]:
        places = (place for place in self.own if posixpath.dirname(place) == "bin" and not is_library_name(place))
        names = (base_name(place).removesuffix(".exe") for place in places if self._header(place))
        return tuple(sorted(filter(is_plain_library_name, names)))

    def _as_patterns(self, places: Sequence[str], among: Iterable[str]) -> tuple[str, ...]:
        """Returns the highest folders that hold nothing else, and the files that lie in no such folder."""

        def folders(place: str) -> list[str]:
            above = map(str, reversed(PurePosixPath(place).parents[:-1]))
            return [folder for folder in above if folder not in usual_layout().layout_folders]

        tops = tuple({each[0] for place in places if (each := folders(place))})
        chosen = Counter(folder for place in places for folder in folders(place))
        present = Counter(folder for place in among if place.startswith(tops) for folder in folders(place))
        patterns = (next((each for each in folders(place) if chosen[each] == present[each]), place) for place in places)
        return tuple(sorted({pattern.replace("[", "[[]") for pattern in patterns}))

    def plugins(self) -> tuple[str, ...]:
        libraries = [place for place in self.own if is_library_name(place) and not self._is_with_the_code(place)]
        places = [place for place in self._needed(libraries) if self._header(place)]
        return self._as_patterns(places, filter(is_library_name, self.all_places))

    def data(self) -> tuple[str, ...]:
        places = [place for place in self.own if not is_library_name(place) and not self._is_with_the_code(place)]
        return self._as_patterns(self._needed(places), self.all_places)

    def _activated(self, packages: Iterable[UnpackedPackage]) -> Iterator[tuple[str, str]]:
        """Yields the variables that packages set to find their data, unless their code has the folder compiled in."""
        for package in packages:
            if self.recipe.target.os != Os.WINDOWS and any(map(is_library_name, package.placeholders)):
                continue
            for name in (name for name in package.entries if matches(name, _ACTIVATION_FILES)):
                text = self.environment.files.text_of(name)
                text = text.replace(package.placeholders[name], "/dev/null") if name in package.placeholders else text
                for variable, rest in _VARIABLE.findall(text):
                    yield variable, re.sub(r"[/\\]+", "/", rest).strip("/").removeprefix(WINDOWS_TOP)

    def variables(self, patterns: Sequence[str]) -> dict[str, str]:
        shipped = [f"{place}/" for pattern in patterns for place in places_matching(pattern, self.own)]
        paths = self._activated(self.packages)
        return {name: f"{ROOT}/{path}" for name, path in paths if any(each.startswith(f"{path}/") for each in shipped)}

    def data_of_dependencies(self, shipped: Container[str]) -> dict[str, str]:
        """Returns the paths that the variables of these packages name, where the recipe has not chosen among them."""
        others = (
            each for each in self.environment.packages if each.locked.label in shipped and each not in self.packages
        )
        chosen = [place for pattern in self.recipe.data or () for place in places_matching(pattern, self.all_places)]
        return {
            name: path
            for name, path in self._activated(others)
            if self._needed(places_matching(path, self.all_places)) and path not in usual_layout().layout_folders
            if not places_matching(path, chosen)
            and not any(places_matching(each, [path]) for each in self.recipe.leave_out)
        }


def with_data_of_dependencies(recipe: Recipe, environment: Environment, shipped: Container[str]) -> Recipe:
    """On Windows no path is compiled into a library, so only its package's variables tell where its data is."""
    paths = _Defaults(recipe, environment).data_of_dependencies(shipped) if "*" not in recipe.leave_out else {}
    if not paths:
        return recipe
    variables = {name: f"{ROOT}/{path}" for name, path in paths.items()} | recipe.environment
    return structs.replace(recipe, data=(*(recipe.data or ()), *sorted(set(paths.values()))), environment=variables)


def with_defaults(recipe: Recipe, environment: Environment) -> Recipe:
    defaults = _Defaults(recipe, environment)
    if not (recipe.main or recipe.libraries or recipe.programs):
        recipe = structs.replace(recipe, libraries=defaults.libraries(), programs=defaults.programs())
        if not (recipe.libraries or recipe.programs):
            others = [each.locked.name for each in environment.packages if each.locked.name.startswith("lib")]
            fix = (
                f"Name a package that has. Its dependencies include: {', '.join(others[:8]) or 'none with libraries'}."
            )
            raise PackagerError("has no native library or program of its own", fix, file=environment.place)
    if recipe.main:  # the packages only supply what that library reaches
        recipe = structs.replace(recipe, plugins=recipe.plugins or (), data=recipe.data or ())
    plugins = defaults.plugins() if recipe.plugins is None else recipe.plugins
    data = defaults.data() if recipe.data is None else recipe.data
    variables = defaults.variables([*plugins, *data]) | recipe.environment
    return structs.replace(recipe, plugins=plugins, data=data, environment=variables)
