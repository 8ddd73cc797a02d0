"""The key `compile`: compiles a product's sources into its main library, and does again only what has changed."""

import glob
import hashlib
import logging
import os
import re
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

from packager.binary import read_library
from packager.compiler.prefix import prefix_of
from packager.compiler.toolchain import Toolchain, copy_own_licenses, refuse_cpp_of_packages
from packager.conda.lock import LockedPackage
from packager.errors import RecipeError
from packager.files import cache, disk
from packager.files.names import filled_in, is_plain_name, matches
from packager.recipes.recipe import Recipe
from packager.support.parallel import run_all
from packager.systems.cross_targets import cross_target
from packager.systems.operating_systems import operating_system

C_SUFFIXES, CPP_SUFFIXES = (".c", ".s"), (".cc", ".cpp", ".cxx", ".c++")
OPTIONS = ("-O2", "-fPIC", "-ffunction-sections", "-fdata-sections")
_IN_A_DEPENDENCY_FILE = re.compile(r"(?:\\ |\S)+")

log = logging.getLogger(__name__)


def _is_cpp(source: Path) -> bool:
    return source.suffix == ".C" or source.suffix.lower() in CPP_SUFFIXES


def _sources_of(recipe: Recipe) -> list[Path]:
    sources: list[Path] = []
    for pattern in recipe.compile:
        paths = map(Path, sorted(glob.glob(pattern, recursive=True)))  # noqa: PTH207 - the pattern is absolute
        found = [path for path in paths if path.suffix.lower() in (*C_SUFFIXES, *CPP_SUFFIXES)]
        if not found:
            fix = "Correct it. It starts at the product file's folder, and ** stands for any folders."
            raise RecipeError(f"compile: No C or C++ file matches {pattern}", fix, file=recipe.file)
        sources += found
    for folder in recipe.include_dirs:
        if not Path(folder).is_dir():
            raise RecipeError(f"include_dirs: {folder} is no folder", "Correct it.", file=recipe.file)
    return list(dict.fromkeys(sources))


def _library_name(recipe: Recipe) -> str:
    ending = Path(operating_system(recipe.target.os).library_name).suffix
    for name in recipe.main:
        if matches(name, (f"*{ending}", f"*{ending}.*")) and is_plain_name(name):
            return name
    fix = "Give the file's name, with no folder and no wildcard."
    raise RecipeError(f"main: No name for {recipe.platform} ends in {ending}", fix, file=recipe.file)


def _state_of(files: Iterable[Path]) -> str:
    return ascii([disk.stamp(path) if path.exists() else None for path in files])


def _is_up_to_date(command: Sequence[str]) -> bool:
    files, state = cache.recall(command, tuple[list[str], str]) or ([], "")
    return _state_of(map(Path, files)) == state


def _remember(command: Sequence[str], inputs: Sequence[Path], output: Path, started: int) -> None:
    """A source that was saved while the compiler ran may be newer than what it read."""
    if all(path.exists() and not started < path.stat().st_mtime_ns <= time.time_ns() for path in inputs):
        cache.remember(command, (list(map(str, (*inputs, output))), _state_of((*inputs, output))))


class _Library:
    """The work for one platform. The compiler runs in the product file's folder, and gets paths relative to that."""

    def __init__(self, recipe: Recipe, packages: Sequence[LockedPackage], toolchain: Toolchain) -> None:
        self.recipe, self.sources, self._toolchain = recipe, _sources_of(recipe), toolchain
        self._top, self._prefix = Path(recipe.file).parent, prefix_of(recipe, packages)
        self.work = cache.build_folder(recipe.platform, recipe.file)
        self.folder = self.work / "files" / recipe.product.name
        self._library = self.folder / operating_system(recipe.target.os).library_folder / _library_name(recipe)
        self._outside = [toolchain.jni_headers, *([self._prefix.folder / "include"] if self._prefix else [])]

    def _relative(self, path: Path | str) -> str:
        """The compiler must not take a file for an option."""
        is_on_its_drive = Path(path).drive == self._top.drive
        relative = os.path.relpath(path, self._top) if is_on_its_drive else str(path)
        return f"./{relative}" if relative.startswith(("-", "@")) else relative

    def _object_of(self, source: Path) -> Path:
        return self.work / "objects" / f"{hashlib.sha256(os.fsencode(self._relative(source))).hexdigest()[:16]}.o"

    def _options_for(self, source: Path) -> list[str]:
        """A -std= is for its own language only."""
        recipe, is_cpp = self.recipe, _is_cpp(source)
        return [
            *OPTIONS,
            *(f"-ffile-prefix-map={folder}=." for folder in (self._top, *self._outside)),
            *(f"-I{self._relative(folder)}" for folder in recipe.include_dirs),
            *(f"-I{folder}" for folder in self._outside),
            *(f"-D{each}" for each in recipe.defines),
            *(each for each in recipe.compile_options if not each.startswith("-std=") or ("++" in each) == is_cpp),
        ]

    def compile(self, source: Path) -> None:
        output = self._object_of(source)
        listing = output.with_suffix(".d")
        command = [*self._toolchain.command(self.recipe, is_cpp=_is_cpp(source)), *self._options_for(source)]
        command += ["-MMD", "-MF", str(listing), "-c", self._relative(source), "-o", str(output)]
        if _is_up_to_date(command):
            return
        log.info("Compiling %s for %s", self._relative(source), self.recipe.platform)
        output.parent.mkdir(exist_ok=True)
        started = time.time_ns()
        self._toolchain.run(command, self.recipe, self._top)
        rule = os.fsdecode(listing.read_bytes()) if listing.exists() else ""
        names = (name for name in _IN_A_DEPENDENCY_FILE.findall(rule.partition(": ")[2]) if name != "\\")
        headers = [self._top / re.sub(r"\\([ #])|\$(\$)", r"\1\2", name) for name in names]
        _remember(command, [source, *headers], output, started)

    def _link_inputs(self) -> list[str]:
        inputs = [str(self._object_of(source)) for source in self.sources]
        if self._prefix:
            inputs += [*map(str, self._prefix.libraries_of(self.recipe)), f"-L{self._prefix.folder / 'lib'}"]
        return [*inputs, *(f"-l{name}" for name in self.recipe.link_libraries), *self.recipe.link_options]

    def link(self) -> None:
        recipe, has_cpp, new = self.recipe, any(map(_is_cpp, self.sources)), self.work / self._library.name
        command = [*self._toolchain.command(recipe, is_cpp=has_cpp), "-shared", "-O2", "-s", "-o", str(new)]
        command += (filled_in(each, {"name": new.name}) for each in cross_target(recipe.target).link_options)
        inputs = self._link_inputs()
        if not _is_up_to_date([*command, *inputs]):
            log.info("Linking %s for %s", new.name, recipe.platform)
            started = time.time_ns()
            # In a file, since Windows limits the length of a command line.
            quoted = ('"' + each.replace("\\", "\\\\").replace('"', '\\"') + '"\n' for each in inputs)
            (self.work / "inputs.txt").write_bytes(os.fsencode("".join(quoted)))
            self._toolchain.run([*command, f"@{self.work / 'inputs.txt'}"], recipe, self._top)
            refuse_cpp_of_packages(read_library(new), recipe)
            disk.remove(self.folder.parent)
            self._library.parent.mkdir(parents=True)
            new.replace(self._library)
            files = [self._top / each for each in inputs if (self._top / each).is_file()]
            _remember([*command, *inputs], files, self._library, started)
        copy_own_licenses(self._top, self.folder)
        self._toolchain.copy_runtime_licenses(recipe, self.folder, has_cpp=has_cpp)


def compile_all(wanted: Sequence[tuple[Recipe, Sequence[LockedPackage]]]) -> list[Path]:
    """Returns a folder for each recipe, with its library and the licences of all that is in it."""
    for recipe, _ in wanted:  # before the compiler is downloaded
        _sources_of(recipe)
        _library_name(recipe)
    toolchain = Toolchain()
    libraries = [_Library(recipe, packages, toolchain) for recipe, packages in wanted]
    with ExitStack() as locks:
        for work in sorted({each.work for each in libraries}):
            locks.enter_context(disk.locked(work / "lock"))
        run_all(
            lambda task: task[0].compile(task[1]), [(each, source) for each in libraries for source in each.sources]
        )
        run_all(_Library.link, libraries)
    return [each.folder for each in libraries]
