"""`build`: builds a Paddle checkout, here or in Docker, and hands the result to `bundle`."""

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
from pathlib import Path
from typing import Any

from packager.bundle.make import make_bundles
from packager.bundle.preflight import MANYLINUX_PYTHONS, preflight
from packager.config.platforms import is_host
from packager.config.recipe import Recipe, builtin_recipe, load_recipe
from packager.errors import PackagerError, UsageError
from packager.support import disk
from packager.support.resources import render
from packager.verify.results import Result

IN_DOCKER = ("/paddle", "/build")
PASSED_TO_DOCKER = ("CMAKE_BUILD_PARALLEL_LEVEL", "CUDNN_ROOT", "NCCL_ROOT", "http_proxy", "https_proxy", "no_proxy")

log = logging.getLogger(__name__)


def _cmd_word(text: str) -> str:
    if re.search(r'["\r\n]', text):
        raise UsageError(f"{text!r} holds a quote or a line break, which a Windows script cannot pass on. Remove it.")
    return '"' + re.sub(r"(\\+)$", r"\1\1", text).replace("%", "%%") + '"'


def _options(recipe: Recipe, defines: Iterable[str]) -> dict[str, str]:
    options = dict(recipe.cmake)
    for define in defines:
        if not (match := re.fullmatch(r"(\w+)(?::\w+)?=(.*)", define, re.DOTALL)):
            raise UsageError(f"-D {define} is not of the form NAME=VALUE.")
        options[match[1]] = match[2]
    return dict(sorted(({"CMAKE_BUILD_TYPE": "Release"} | options).items()))


def _docker(image: str, recipe: Recipe, folders: Sequence[Path]) -> list[str]:
    if recipe.target.os != "linux" or not re.fullmatch(r"\w[\w./:@-]*", image):
        raise UsageError("--docker takes the name of an image, and builds for Linux only.")
    architecture = "arm64" if recipe.target.arch == "aarch64" else "amd64"
    command = ["docker", "run", "--rm", "--init", f"--platform=linux/{architecture}", "--ulimit=nofile=65536:65536"]
    command += (f"--volume={folder}:{inside}" for folder, inside in zip(folders, IN_DOCKER, strict=True))
    return [*command, *(f"--env={name}" for name in PASSED_TO_DOCKER if name in os.environ), image]


def _run(command: Sequence[str], failure: str) -> None:
    """Its output is a log, so it goes to stderr. An interruption ends every process that it started."""
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=2, start_new_session=True) as process:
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


def build_paddle(
    source: str | Path,
    platform: str,
    *,
    docker: str | None = None,
    build_dir: str | Path | None = None,
    define: Iterable[str] = (),
    dry_run: bool = False,
    recipe: str | Path | None = None,
    version: str | None = None,
    **bundling: Any,
) -> Result | str:
    """Builds and bundles. A dry run returns the script instead. Other keywords go to `make_bundles`."""
    chosen = load_recipe(disk.user_path(recipe), platform) if recipe else builtin_recipe(platform)
    target, checkout = chosen.target, disk.user_path(source).absolute()
    if not (checkout / "CMakeLists.txt").is_file():
        raise UsageError(f"{checkout} has no CMakeLists.txt. Give --source the top of a Paddle checkout.")
    build = disk.user_path(build_dir or checkout / f"build-{target}").absolute()
    prefix = _docker(docker, chosen, (checkout, build)) if docker else []
    options, abi = _options(chosen, define), os.environ.get("PYTHON_ABI") or None
    python_folder = f"{MANYLINUX_PYTHONS}/{abi}/bin" if abi and target.os == "linux" else None
    python = f"{python_folder}/python" if python_folder else "python" if target.os == "win" else "python3"
    if python_folder:
        options.setdefault("PYTHON_EXECUTABLE", python)
    places = IN_DOCKER if docker else (str(checkout), str(build))
    kind = "cmd" if target.os == "win" else "sh"
    script = render(
        f"build.{kind}.j2",
        {"word": _cmd_word if kind == "cmd" else shlex.quote},
        platform=str(target),
        source=places[0],
        build=places[1],
        options=options,
        target=chosen.build_target,
        version=version,
        python_folder=python_folder,
        arm=target.arch == "aarch64",
    )
    path = build / f"packager-build.{kind}"
    command = [*prefix, "sh", f"{places[1]}/{path.name}"] if kind == "sh" else [str(path)]
    if dry_run:
        log.info("Would run: %s", shlex.join(command))
        return script
    if not docker and not is_host(target):
        raise UsageError(
            f"{target} cannot be built on this machine. Build it on its own OS or, for Linux, with --docker."
        )
    if docker:
        if not shutil.which("docker"):
            raise PackagerError("docker was not found. Install it, or build without --docker.")
        build.mkdir(parents=True, exist_ok=True)
        _run([*prefix, "true"], f"Docker cannot run {docker}. Check that its engine is running, and the image's name.")
    preflight(chosen, options, prefix, python, abi)
    disk.write_file(path, script.replace("\n", "\r\n" if kind == "cmd" else "\n").encode())
    _run(command, f"The build failed. Its output is above, and its script is {path}.")
    return make_bundles([platform], source=build, recipe=recipe, version=version, **bundling)
