"""The cross compiler: how it is called for a platform, and what it adds to a library."""

import logging
import os
import re
import subprocess
from collections.abc import Container, Iterable, Sequence
from functools import cached_property
from pathlib import Path

from packager.binary import Library
from packager.compiler.programs import pinned_folder, program_in
from packager.errors import PackagerError
from packager.files import cache, disk
from packager.files.names import filled_in
from packager.files.resources import TEMPLATES
from packager.recipes.recipe import Recipe
from packager.sandbox.compiler import native_jdk
from packager.sources.package import LICENCE_FILES
from packager.support.text import printable
from packager.systems.cross_targets import cross_facts, cross_target
from packager.systems.kinds import Os

# With no optimisation, zig would add checks that end the JVM. Debugging data would hold this machine's paths.
OPTIONS = ("-fno-sanitize=undefined", "-g0", "-fno-color-diagnostics")
LICENSES = "info/licenses"  # where a source's licence texts are looked for
_STARTS_OF_CPP_NAMES = {Os.LINUX: ("_Z",), Os.MACOS: ("__Z",), Os.WINDOWS: ("_Z", "?")}
# Settings for this machine's own compiler.
_NOT_PASSED_ON = re.compile(
    r"CC|CXX|ASM|RC|(C|CXX|CPP|LD|ASM|RC)FLAGS|CPATH|C(PLUS)?_INCLUDE_PATH|LIBRARY_PATH|SDKROOT|MACOSX_DEPLOYMENT_TARGET"
    r"|ZIG_\w+|PKG_CONFIG_\w+|CMAKE_(?!BUILD_PARALLEL_LEVEL)\w+"
)
_FIXED_DATE = "315532800"  # for __DATE__: the start of 1980

log = logging.getLogger(__name__)


def words_for(recipe: Recipe) -> dict[str, str]:
    """Returns the values for the templates of a cross target."""
    version = recipe.min_os or cross_target(recipe.target).min_os or ""
    major, _, minor = version.partition(".")
    arch = recipe.target.arch
    return {"arch": arch, "family": arch.removesuffix("_64"), "min_os": f"{major}.{minor or 0}", "minor": minor}


def write_if_changed(path: Path, data: bytes) -> bool:
    """A file that keeps its time makes no later step run again. Returns whether it was written."""
    if path.is_file() and path.read_bytes() == data:
        return False
    disk.write_file(path, data)
    return True


def copy_own_licenses(project: Path, folder: Path) -> None:
    """Puts the texts at the top of a project where bundling `folder` finds them."""
    texts = {path.name: path for path in project.iterdir() if path.is_file() and LICENCE_FILES.fullmatch(path.name)}
    for old in (folder / LICENSES / "own").glob("*"):
        if old.name not in texts:
            old.unlink()
    for name, path in texts.items():
        write_if_changed(folder / LICENSES / "own" / name, path.read_bytes())


def refuse_cpp_of_packages(library: Library, recipe: Recipe, own: Container[str] = ()) -> None:
    """Such a call may link, and would then pass objects and exceptions between two different C++ libraries."""
    starts = _STARTS_OF_CPP_NAMES[recipe.target.os]
    names = sorted(each.name for each in library.imports if each.name.startswith(starts) and each.name not in own)
    if names and recipe.packages:
        reason = next(each.reason for each in cross_facts().reasons if each.needs_packages)
        raise PackagerError(f"for {recipe.platform} calls the C++ function {names[0]}", reason, file=library.name)


class Toolchain:
    def __init__(self) -> None:
        self.folder = pinned_folder("zig") / "ziglang"
        self.program = program_in(self.folder, "zig")
        self._said: set[str] = set()

    @cached_property
    def environment(self) -> dict[str, str]:
        own_cache = str(cache.build_folder("zig", self.folder.parent.name))
        kept = {name: value for name, value in os.environ.items() if not _NOT_PASSED_ON.fullmatch(name)}
        return (
            {"SOURCE_DATE_EPOCH": _FIXED_DATE}
            | kept
            | {"ZIG_GLOBAL_CACHE_DIR": own_cache, "ZIG_LOCAL_CACHE_DIR": own_cache}
        )

    @cached_property
    def jni_headers(self) -> Path:
        """Returns a folder with a JDK's headers, and with a `jni_md.h` that suits every OS."""
        with cache.scratch() as work:
            include = native_jdk(work) / "include"
        headers = {path.name: path.read_bytes() for path in sorted(include.glob("*.h"))}
        headers["jni_md.h"] = (TEMPLATES / "compiler/jni_md.h").read_bytes()
        folder = cache.build_folder("jni", headers)
        for name, data in headers.items():
            write_if_changed(folder / name, data)
        return folder

    def command(self, recipe: Recipe, *, is_cpp: bool) -> list[str]:
        triple = filled_in(cross_target(recipe.target).triple, words_for(recipe))
        return [str(self.program), "c++" if is_cpp else "cc", "-target", triple, *OPTIONS]

    def run(self, command: Sequence[str], recipe: Recipe, folder: Path, more: Iterable[tuple[str, str]] = ()) -> None:
        """Shows a warning once, however many platforms have it. An error is raised with the compiler's own text."""
        done = subprocess.run(
            command,
            cwd=folder,
            env=self.environment | dict(more),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        )
        output = done.stdout.decode(errors="replace").replace("\r\n", "\n").expandtabs().strip()
        if done.returncode:
            reasons = (each for each in cross_facts().reasons if recipe.packages or not each.needs_packages)
            reason = next((each.reason for each in reasons if re.search(each.pattern, output, re.MULTILINE)), "")
            raise PackagerError(f"{recipe.platform} does not compile:\n{output}\n{reason}".strip())
        if "warning" in output and output not in self._said:
            self._said.add(output)
            log.warning("%s:\n%s", recipe.platform, "\n".join(map(printable, output.split("\n"))))

    def copy_runtime_licenses(self, recipe: Recipe, folder: Path, *, has_cpp: bool) -> None:
        for key, runtime in cross_facts().licenses.items():
            path = folder / LICENSES / f"runtime-{key}.txt"
            if key in cross_target(recipe.target).runtimes or (has_cpp and key == "cpp"):
                heading = f"The compiler may have linked in parts of {runtime.title}, under these terms.\n\n"
                write_if_changed(path, heading.encode() + (self.folder / runtime.file).read_bytes())
            else:
                path.unlink(missing_ok=True)
