"""Finds in seconds what would otherwise stop a build after hours."""

import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence

from packager.errors import PackagerError
from packager.recipes.recipe import BuildCheck, Recipe
from packager.support.parallel import run_all
from packager.support.versions import numbers
from packager.systems.kinds import Os

TIMEOUT = 120
MANYLINUX_PYTHONS = "/opt/python"


def _output(command: Sequence[str]) -> str:
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=TIMEOUT, check=False
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout + done.stderr


def _problem(check: BuildCheck, output: str, cuda: str | None) -> str | None:
    match = re.search(check.pattern, output)
    version = ".".join(match.groups()) if match else ""
    if not match:
        return f"{check.name} was not found. {check.fix}"
    if check.least == "cuda":
        wrong = cuda and numbers(version) != numbers(cuda)
        return f"{check.name} is {version}, and this platform needs {cuda}. {check.fix}" if wrong else None
    if numbers(version) < numbers(check.least):
        return f"{check.name} is {version}, and must be at least {check.least}. {check.fix}"
    return None


def _python_abi(prefix: Sequence[str], abi: str | None) -> Iterator[str]:
    """A manylinux image has many Pythons, and its default one is too old to build with."""
    offered = re.findall(r"^cp\d+-cp\w+$", _output([*prefix, "ls", MANYLINUX_PYTHONS]), re.MULTILINE)
    if offered and abi not in offered:
        state = f"{abi} is not in it" if abi else "is not set"
        yield f"This is a manylinux image, and PYTHON_ABI {state}. Set it to one of: {', '.join(offered)}."


def preflight(recipe: Recipe, options: Mapping[str, str], prefix: Sequence[str], python: str, abi: str | None) -> None:
    """Raises with every problem at once. `prefix` starts a command where the build will run."""
    on = {name for name, value in options.items() if value.upper() in ("ON", "1", "TRUE", "YES")}
    checks = [
        check
        for check in recipe.build.checks
        if recipe.target.os in check.os and (not check.if_on or check.if_on in on)
    ]
    commands = [[*prefix, *(python if word == "{python}" else word for word in check.command)] for check in checks]
    outputs = run_all(_output, commands)
    problems = [problem for pair in zip(checks, outputs, strict=True) if (problem := _problem(*pair, recipe.cuda))]
    if recipe.target.os == Os.LINUX and recipe.build.uses_python:
        problems += _python_abi(prefix, abi)
    if problems:
        raise PackagerError("\n  ".join([f"{recipe.platform} cannot be built yet:", *problems]))
