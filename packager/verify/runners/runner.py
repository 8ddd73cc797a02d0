"""What every real loader has in common."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from packager.errors import PackagerError
from packager.sources import tools
from packager.verify.runners.child import Exit, run_child
from packager.verify.runners.model import Command

SETUP_TIMEOUT = 300


class NoRunnerError(PackagerError):
    """This machine cannot load the platform. The text says how to change that."""


@dataclass(frozen=True)
class Transcript:
    exit: Exit
    events: defaultdict[str, list[str]]


class Runner(Protocol):
    name: str
    runs_models: bool

    def spell(self, path: Path) -> str:
        """A path as the child must be given it."""

    def locate(self, spelled: str) -> Path:
        """The real file behind a path that the child reports."""

    def run(self, commands: Sequence[Command], timeout: float) -> Transcript: ...


def scrubbed(work: Path) -> dict[str, str]:
    """An environment that tells a loader nothing, and makes it bind every symbol at once."""
    temporary = dict.fromkeys(("HOME", "TMPDIR", "TEMP", "TMP"), str(work))
    if root := os.environ.get("SYSTEMROOT"):
        return temporary | {"SYSTEMROOT": root, "PATH": rf"{root}\System32"}
    return temporary | {"PATH": "/usr/bin:/bin", "LC_ALL": "C.UTF-8", "LD_BIND_NOW": "1", "DYLD_BIND_AT_LAUNCH": "1"}


def set_up(command: Sequence[str | Path], environment: dict[str, str], work: Path, task: str) -> str:
    status, output = run_child(command, environment, work, SETUP_TIMEOUT)
    if status != 0:
        raise NoRunnerError(f"Could not {task}: {' '.join(output.split())[-300:]}. Repair or reinstall it.")
    return output


def pinned(name: str) -> Path:
    return tools.install(name, tools.pinned_tools()[name])
