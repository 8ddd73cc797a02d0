"""Chooses a library's public C headers, and parses them as one platform's compiler would."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from packager.api.libclang import Unit, bindings
from packager.compiler.prefix import Prefix
from packager.compiler.toolchain import Toolchain, words_for
from packager.conda.environment import packages_to_build_with
from packager.errors import PackagerError
from packager.files import disk
from packager.files.names import filled_in, matches
from packager.recipes.recipe import Recipe
from packager.sources import tools
from packager.sources.layout import WINDOWS_TOP
from packager.sources.package import is_header
from packager.systems.cross_targets import cross_target
from packager.systems.kinds import Os

MAIN_FILE = "packager-api.c"
IS_CPP = "it is C++"
_ERROR = 3  # a diagnostic's severity
_SKIPS_BODIES = 0x40
# Many headers rely on their users to include these first.
_FIRST = "".join(f"#include <{name}.h>\n" for name in ("stddef", "stdint", "stdarg", "stdio"))
_OPTIONS = ("-xc", "-std=gnu17", "-nostdinc", "-w", "-ferror-limit=0", "-fno-spell-checking", "-fparse-all-comments")
# These would give another API on every day and in every folder.
_UNDEFINED = tuple(f"-U__{name}__" for name in ("DATE", "TIME", "TIMESTAMP"))
_INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"\n]+)', re.MULTILINE)
_OF_CPP = re.compile(
    r"^\s*(namespace\s+\w+\s*\{|template\s*<|class\s+\w[\w :,]*\s*[{;]|#\s*include\s*<\w+>)", re.MULTILINE
)
_NOT_FOUND = re.compile(r"'(.+)' file not found")


class Fault(NamedTuple):
    header: Path  # the one that was asked for
    message: str
    place: str


def text_of(header: Path) -> str:
    return header.read_text("utf-8-sig", errors="replace")


def _normal(path: Path | str) -> Path:
    return Path(os.path.normpath(path))


def _is_cpp(header: Path) -> bool:
    text = text_of(header)
    return header.suffix != ".h" or ("__cplusplus" not in text and bool(_OF_CPP.search(text)))


def _headers_below(folder: Path) -> list[Path]:
    return [_normal(folder / name) for name in disk.walk(folder) if is_header(name)]


class Headers:
    """The headers of one platform."""

    def __init__(self, recipe: Recipe, prefix: Prefix | None, own_folder: Path | None, toolchain: Toolchain) -> None:
        self._recipe, self._prefix, self._toolchain = recipe, prefix, toolchain
        own = [*map(Path, recipe.include_dirs), *([own_folder] if own_folder and own_folder.is_dir() else [])]
        self._own_folders = list(map(_normal, own))
        self._folders = [*self._own_folders, *([prefix.folder / "include"] if prefix else [])]
        self.left_out: dict[str, str] = {}  # the reason for each header
        self.chosen: list[Path] = []

    def name_of(self, header: Path) -> str:
        folder = next((each for each in self._folders if header.is_relative_to(each)), header.parent)
        return header.relative_to(folder).as_posix()

    @cached_property
    def _of_packages(self) -> dict[Path, str]:
        """Returns the package of each header."""
        if self._prefix is None:
            return {}
        owners = self._prefix.environment.files.package_of
        paths = (
            (self._prefix.folder / name.removeprefix(WINDOWS_TOP), owners[name]) for name in owners if is_header(name)
        )
        return {path: package.locked.name for path, package in paths if path.is_file()}

    def _public(self) -> list[Path]:
        """Returns the headers among which a pattern chooses."""
        if self._recipe.main or self._prefix is None:
            beside_sources = (_normal(pattern).parent for pattern in self._recipe.compile)
            return [path for folder in self._own_folders or beside_sources for path in _headers_below(folder)]
        packages = packages_to_build_with(self._recipe.packages, self._prefix.environment)
        names = {each.locked.name for each in packages}
        include = self._prefix.folder / "include"
        return [path for path, name in self._of_packages.items() if name in names and path.is_relative_to(include)]

    def _named(self, name: str) -> Path:
        beside = [Path(self._recipe.file).parent] if self._recipe.file else []
        candidates = [folder / name for folder in (*self._folders, *beside)]
        candidates += (path for path in self._of_packages if path.as_posix().endswith(f"/{name}"))
        if found := next((path for path in candidates if path.is_file()), None):
            return _normal(found)
        fix = "Correct `headers`. Add the header's folder to `include_dirs`, or its package to `packages`."
        raise PackagerError(f"was not found for {self._recipe.platform}", fix, file=name)

    @cached_property
    def _system_folders(self) -> list[Path]:
        """Returns the folders of the system's headers: where they can be had, those that the library was built with."""
        recipe, library = self._recipe, self._toolchain.folder / "lib"
        name = f"headers-{recipe.target.os_and_libc}-{recipe.target.arch}"
        if recipe.packages and not recipe.compile and name in tools.pinned_tools():
            folders = list(tools.install(name, tools.pinned_tools()[name]).glob("*/sysroot/usr/include"))
        else:
            names = (filled_in(each, words_for(recipe)) for each in cross_target(recipe.target).header_folders)
            folders = [library / "libc/include" / each for each in names]
        return [library / "include", *folders]

    def _options(self) -> list[str]:
        recipe, target, words = self._recipe, cross_target(self._recipe.target), words_for(self._recipe)
        # Windows packages are built with Microsoft's compiler, whose long double is a double.
        is_microsofts = recipe.target.os == Os.WINDOWS and not recipe.compile
        return [
            *_OPTIONS,
            *_UNDEFINED,
            *(filled_in(each, words) for each in target.header_options),
            *(["-mlong-double-64"] if is_microsofts and recipe.target.arch == "x86_64" else []),
            *(f"-D{each}" for each in recipe.defines),
            *(f"-I{folder}" for folder in self._folders),
            *(f"-isystem{folder}" for folder in self._system_folders),
        ]

    def parse(self, more: str = "") -> Unit:
        """Parses the chosen headers, and then the text `more`."""
        text = _FIRST + "".join(f'#include "{path.as_posix()}"\n' for path in self.chosen) + more
        return bindings().Index.create().parse(MAIN_FILE, self._options(), [(MAIN_FILE, text)], _SKIPS_BODIES)

    @property
    def first_free_line(self) -> int:
        return _FIRST.count("\n") + len(self.chosen) + 1

    def _first_fault(self, unit: Unit) -> Fault | None:
        error = next((each for each in unit.diagnostics if each.severity >= _ERROR), None)
        if error is None:
            return None
        file, top, header = error.location.file, self.chosen[-1], self.chosen[-1]
        for inclusion in unit.get_includes():
            top = _normal(inclusion.include.name) if inclusion.depth == 1 else top
            if file and inclusion.include.name == file.name:
                header = top if top in self.chosen else header
                break
        place = f"{self.name_of(_normal(file.name))}:{error.location.line}" if file else ""
        return Fault(header, error.spelling, place)

    def _add_folder_for(self, fault: Fault) -> bool:
        """A package may keep its headers in a folder of its own, as in include/libxml2."""
        missing = _NOT_FOUND.search(fault.message)
        paths = (path.as_posix() for path in self._of_packages) if missing else ()
        ending = f"/{missing[1]}" if missing else ""
        folders = sorted(
            (Path(path.removesuffix(ending)) for path in paths if path.endswith(ending)),
            key=lambda each: len(each.parts),
        )
        new = [folder for folder in folders if folder not in self._folders][:1]
        self._folders += new
        return bool(new)

    def _outermost(self, candidates: Sequence[Path]) -> list[Path]:
        """A header that another includes may not work by itself. The largest is usually the one to start with."""
        included = {
            name.rpartition("/")[2]
            for path in candidates
            for name in _INCLUDE.findall(text_of(path))
            if name.rpartition("/")[2] != path.name
        }
        ranked = sorted(candidates, key=lambda path: (len(path.parts), -path.stat().st_size, path.as_posix()))
        return [path for path in ranked if path.name not in included]

    def _parse_until_sound(self, named: Sequence[Path]) -> Unit:
        """Leaves out each header that does not compile, unless it was named."""
        put_last = set[Path]()
        while fault := self._first_fault(unit := self.parse()) if self.chosen else None:
            if self._add_folder_for(fault):
                continue
            if fault.header in named:
                fix = "It must be C. Name what it needs before it in `headers`, or give it `defines`."
                cause = f"does not compile for {self._recipe.platform}: {fault.place}: {fault.message}"
                raise PackagerError(cause, fix, file=self.name_of(fault.header))
            was_last = self.chosen[-1] == fault.header
            self.chosen.remove(fault.header)
            if was_last or fault.header in put_last:
                self.left_out[self.name_of(fault.header)] = fault.message
            else:  # it may need another one first
                put_last.add(fault.header)
                self.chosen.append(fault.header)
        return unit if self.chosen else self.parse()

    def choose(self) -> set[Path]:
        """Returns the headers whose declarations belong to the API."""
        patterns = [each for each in self._recipe.headers if "*" in each]
        named = [self._named(each) for each in self._recipe.headers if each not in patterns]
        public = [path for path in self._public() if matches(self.name_of(path), patterns)] if patterns else []
        self.left_out = {self.name_of(path): IS_CPP for path in public if _is_cpp(path)}
        waiting = [path for path in public if self.name_of(path) not in self.left_out and path not in named]
        self.chosen = [*named, *self._outermost(waiting)]
        while True:
            unit = self._parse_until_sound(named)  # its files are freed with it
            reached = {_normal(each.include.name) for each in unit.get_includes()}
            waiting = [path for path in waiting if path not in reached and self.name_of(path) not in self.left_out]
            # What a chosen header names and has not included is for other settings or systems.
            waiting = list(self._not_named_by(reached & set(public), waiting))
            if not waiting:
                break
            self.chosen += self._outermost(waiting) or [max(waiting, key=lambda path: path.stat().st_size)]
        if not self.chosen:
            reasons = "".join(f" {name}: {reason}." for name, reason in list(self.left_out.items())[:3])
            fix = (
                f"Name a package that has them, which may end in -devel, or give `headers` and `include_dirs`.{reasons}"
            )
            raise PackagerError(f"has no C headers for {self._recipe.platform}", fix, file=self._recipe.product.name)
        return set(filter(self._is_of_the_library, reached))

    @staticmethod
    def _not_named_by(headers: Iterable[Path], others: Iterable[Path]) -> Iterator[Path]:
        names = {name.rpartition("/")[2] for path in headers for name in _INCLUDE.findall(text_of(path))}
        return (path for path in others if path.name not in names)

    def is_the_systems(self, header: Path | str) -> bool:
        return any(map(_normal(header).is_relative_to, self._system_folders))

    def _is_of_the_library(self, header: Path) -> bool:
        owners = self._of_packages
        if header in owners:
            return owners[header] in {owners.get(each) for each in self.chosen}
        return not self.is_the_systems(header)
