"""Builds a CMake project for any platform, with the cross compiler and a pinned CMake and Ninja."""

import logging
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from packager.binary import is_library_name, read_library
from packager.compiler.prefix import Prefix
from packager.compiler.programs import pinned_folder, program_in
from packager.compiler.toolchain import Toolchain, refuse_cpp_of_packages, write_if_changed
from packager.files import disk
from packager.files.resources import TEMPLATES, render
from packager.recipes.recipe import Recipe
from packager.systems.cross_targets import cross_target

NINJA_FILE = "build.ninja"
EMPTY_ARCHIVE = b"!<arch>\n"
CPP_OBJECTS = tuple(f".{language}.{ending}" for language in ("cc", "cpp", "cxx", "C") for ending in ("o", "obj"))

log = logging.getLogger(__name__)


def _cmake_text(text: object) -> str:
    """In brackets, CMake expands nothing."""
    words, signs = text.as_posix() if isinstance(text, Path) else str(text), "="
    while f"]{signs}]" in f"{words}]":
        signs += "="
    return f"[{signs}[{words}]{signs}]"


class CrossBuild:
    def __init__(
        self,
        recipe: Recipe,
        prefix: Prefix | None,
        checkout: Path,
        folder: Path,
        options: Mapping[str, str],
        toolchain: Toolchain,
    ) -> None:
        self._recipe, self._prefix, self._toolchain = recipe, prefix, toolchain
        self._checkout, self.folder, self._options = checkout, folder, options
        self._cmake = str(program_in(pinned_folder("cmake"), "cmake/data/bin/cmake"))
        self._toolchain_file, self._empty_library = folder / "packager-toolchain.cmake", folder / "libpackager-empty.a"

    def _toolchain_text(self) -> str:
        recipe, toolchain, target = self._recipe, self._toolchain, cross_target(self._recipe.target)
        prefix = self._prefix.folder if self._prefix else self.folder / "no-packages"
        places = (toolchain.jni_headers, prefix, self._checkout, self.folder)
        flags = [
            *(f"-ffile-prefix-map={place.as_posix()}=." for place in places),
            *(f"-I{Path(folder).as_posix()}" for folder in recipe.include_dirs),
            *(f"-D{each}" for each in recipe.defines),
            *recipe.compile_options,
        ]
        return render(
            "compiler/toolchain.cmake.j2",
            {"text": _cmake_text},
            system=target.cmake_name,
            processor=target.cmake_cpus.get(recipe.target.arch, recipe.target.arch),
            zig=toolchain.program,
            arguments={
                language: toolchain.command(recipe, is_cpp=language == "CXX")[1:] for language in ("C", "CXX", "ASM")
            },
            flags=" ".join('"' + each.replace('"', '\\"') + '"' for each in flags),
            link_options=["-s", *(each for each in target.link_options if "{name}" not in each), *recipe.link_options],
            rules=TEMPLATES / "compiler/rules.cmake",
            prefix=prefix,
            jni=toolchain.jni_headers,
            empty_library=self._empty_library,
        )

    def _configuring(self) -> list[str]:
        own = {
            "CMAKE_TOOLCHAIN_FILE": self._toolchain_file.as_posix(),
            "CMAKE_MAKE_PROGRAM": program_in(pinned_folder("ninja"), "*/scripts/ninja").as_posix(),
            "CMAKE_INSTALL_PREFIX": "/usr/local",  # a project's own default may be no path on this machine
            "CMAKE_POLICY_VERSION_MINIMUM": "3.5",  # CMake 4 refuses older projects without it
        }
        options = (f"-D{name}={value}" for name, value in (own | dict(self._options)).items())
        return [
            self._cmake,
            "-G",
            "Ninja",
            "-Wno-author",
            "--log-level=WARNING",
            "-S",
            str(self._checkout),
            "-B",
            str(self.folder),
            *options,
        ]

    def _building(self, *for_ninja: str) -> list[str]:
        target = ["--target", self._recipe.build_target] if self._recipe.build_target else []
        return [self._cmake, "--build", str(self.folder), *target, "--", "--quiet", *for_ninja]

    def _run(self, command: Sequence[str]) -> None:
        settings = self._prefix.folder / "lib/pkgconfig" if self._prefix else self.folder / "no-packages"
        self._toolchain.run(command, self._recipe, self.folder, [("PKG_CONFIG_LIBDIR", str(settings))])

    def script(self) -> str:
        return f"{shlex.join(self._configuring())}\n{shlex.join(self._building())}\n"

    def _drop_idle_options(self) -> None:
        self._run([self._cmake, "--build", str(self.folder), "--target", NINJA_FILE])  # or CMake would write it again
        steps = (self.folder / NINJA_FILE).read_bytes()
        for option in cross_target(self._recipe.target).idle_options:
            steps = re.sub(rf"{re.escape(option)}(?=\s)".encode(), b"", steps)
        write_if_changed(self.folder / NINJA_FILE, steps)

    def configure(self) -> None:
        """CMake keeps a compiler and options that it was given before, so any change makes it start afresh."""
        text, done = self._toolchain_text(), self.folder / "packager-configured.txt"
        settings = f"{text}{self.script()}".encode()
        if not (done.is_file() and done.read_bytes() == settings):
            log.info("Configuring %s", self._recipe.platform)
            done.unlink(missing_ok=True)
            write_if_changed(self._toolchain_file, text.encode())
            write_if_changed(self._empty_library, EMPTY_ARCHIVE)
            self._run([*self._configuring(), "--fresh"])
            done.write_bytes(settings)
        self._drop_idle_options()
        self._run(self._building("-n"))  # it fails if there is no such target

    def build(self) -> None:
        log.info("Compiling %s", self._recipe.platform)
        self._run(self._building())
        names = list(disk.walk(self.folder))
        libraries = [read_library(self.folder / name) for name in names if is_library_name(name)]
        own = {name for library in libraries for name in library.exports}
        for library in libraries:
            refuse_cpp_of_packages(library, self._recipe, own)
        has_cpp = any(name.endswith(CPP_OBJECTS) for name in names)
        self._toolchain.copy_runtime_licenses(self._recipe, self.folder, has_cpp=has_cpp)
