"""Builds a checkout with CMake, with this machine's compiler or in Docker."""

import logging
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packager.bundle.preflight import MANYLINUX_PYTHONS, preflight
from packager.errors import PackagerError, UsageError
from packager.files import output
from packager.files.resources import render
from packager.recipes.recipe import Recipe
from packager.systems.kinds import Os
from packager.systems.platforms import is_host

STDERR = 2
BUILD_IN_DOCKER = "/build"
PASSED_TO_DOCKER = ("CMAKE_BUILD_PARALLEL_LEVEL", "http_proxy", "https_proxy", "no_proxy")

log = logging.getLogger(__name__)


def _cmd_word(text: str) -> str:
    if re.search(r'["\r\n]', text):
        raise UsageError(f"{text!r} holds a quote or a line break, which a Windows script cannot pass on", "Remove it.")
    with_doubled_backslashes = re.sub(r"(\\+)$", r"\1\1", text)  # at the end, they would escape the closing quote
    return '"' + with_doubled_backslashes.replace("%", "%%") + '"'


def cmake_options(recipe: Recipe, defines: Iterable[str]) -> dict[str, str]:
    options = dict(recipe.cmake)
    for define in defines:
        if not (match := re.fullmatch(r"(\w+)(?::\w+)?=(.*)", define, re.DOTALL)):
            raise UsageError(f"-D {define} is not of the form NAME=VALUE.")
        options[match[1]] = match[2]
    return dict(sorted(({"CMAKE_BUILD_TYPE": "Release"} | options).items()))


def _docker(image: str, recipe: Recipe, checkout: Path, build: Path) -> list[str]:
    if recipe.target.os != Os.LINUX or not re.fullmatch(r"\w[\w./:@-]*", image):
        raise UsageError("--docker takes the name of an image, and builds for Linux only.")
    architecture = recipe.target.cpu.debian
    command = ["docker", "run", "--rm", "--init", f"--platform=linux/{architecture}", "--ulimit=nofile=65536:65536"]
    command += [f"--volume={checkout}:{recipe.build.checkout_in_docker}", f"--volume={build}:{BUILD_IN_DOCKER}"]
    command += [f"--env={name}" for name in (*PASSED_TO_DOCKER, *recipe.build.passed_to_docker) if name in os.environ]
    return [*command, image]


def _run(command: Sequence[str], failure: str) -> None:
    """Its output is a log, so it goes to stderr. An interruption ends every process that it started."""
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=STDERR, start_new_session=True) as process:
        try:
            process.wait()
        except BaseException:
            with suppress(OSError):
                if sys.platform == "win32":
                    process.terminate()
                else:
                    os.killpg(process.pid, signal.SIGTERM)
            raise
    if process.returncode:
        raise PackagerError(failure)


@dataclass(frozen=True)
class _Python:
    """The interpreter of a build that generates code. In a manylinux image, PYTHON_ABI picks one of many."""

    command: str
    abi: str | None = None
    folder: str | None = None


def _python(recipe: Recipe) -> _Python:
    abi = os.environ.get("PYTHON_ABI")
    if abi and recipe.target.os == Os.LINUX and recipe.build.uses_python:
        folder = f"{MANYLINUX_PYTHONS}/{abi}/bin"
        return _Python(f"{folder}/python", abi, folder)
    return _Python("python" if recipe.target.os == Os.WINDOWS else "python3")


def _script(recipe: Recipe, source: str, build: str, options: dict[str, str], version: str | None) -> str:
    environment = dict(recipe.build.environment)
    if version and recipe.build.version_variable:
        environment[recipe.build.version_variable] = version
    is_windows = recipe.target.os == Os.WINDOWS
    return render(
        "build.cmd.j2" if is_windows else "build.sh.j2",
        {"word": _cmd_word if is_windows else shlex.quote},
        platform=recipe.platform,
        source=source,
        build=build,
        options=options,
        target=recipe.build_target,
        builds_all=recipe.build.builds_all_first or not recipe.build_target,
        environment=environment,
        python_folder=_python(recipe).folder,
    )


def _require_a_place_to_build(recipe: Recipe, image: str | None, prefix: Sequence[str], build: Path) -> None:
    if image is None:
        if not is_host(recipe.target):
            raise UsageError(
                "needs its own compiler, so it cannot be built here",
                "Build it on its own OS or, for Linux, with --docker.",
                file=recipe.platform,
            )
        return
    if not shutil.which("docker"):
        raise PackagerError("docker was not found", "Install it, or build without --docker.")
    build.mkdir(parents=True, exist_ok=True)
    _run([*prefix, "true"], f"Docker cannot run {image}. Check that its engine is running, and the image's name.")


def build_checkout(
    recipe: Recipe,
    checkout: Path,
    build: Path,
    options: dict[str, str],
    version: str | None,
    docker: str | None,
    *,
    dry_run: bool,
) -> str:
    """Returns the script that it has run or, in a dry run, would run."""
    python = _python(recipe)
    if python.folder:
        options.setdefault("PYTHON_EXECUTABLE", python.command)
    prefix, source_inside, build_inside = [], str(checkout), str(build)
    if docker:
        prefix = _docker(docker, recipe, checkout, build)
        source_inside, build_inside = recipe.build.checkout_in_docker, BUILD_IN_DOCKER
    script = _script(recipe, source_inside, build_inside, options, version)
    if recipe.target.os == Os.WINDOWS:
        path, line_end = build / "packager-build.cmd", "\r\n"
        command = [str(path)]
    else:
        path, line_end = build / "packager-build.sh", "\n"
        command = [*prefix, "sh", f"{build_inside}/{path.name}"]
    if dry_run:
        log.info("Would run: %s", shlex.join(command))
        return script
    _require_a_place_to_build(recipe, docker, prefix, build)
    preflight(recipe, options, prefix, python.command, python.abi)
    output.write(path, script.replace("\n", line_end).encode())
    _run(command, f"The build failed. Its output is above, and its script is {path}.")
    return script
