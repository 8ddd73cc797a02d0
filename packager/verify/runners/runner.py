"""What every real dynamic linker has in common."""

import os
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from packager.errors import PackagerError
from packager.sources import tools
from packager.verify.runners.child import Exit, end_of, run_child
from packager.verify.runners.sandbox import Sandbox

EVENT_PREFIX = "@packager"
BIND_NOW = {"LD_BIND_NOW": "1", "DYLD_BIND_AT_LAUNCH": "1"}
SETUP_TIMEOUT = 300

# A command of `templates/launcher/PackagerLauncher.java`, with its arguments.
Command = tuple[str, ...]


class NoRunnerError(PackagerError):
    """This machine cannot load the platform. The text says how to change that."""


class JvmError(NoRunnerError):
    """The JVM of a root folder or an image does not start. The text is what it said."""


@dataclass(frozen=True)
class Transcript:
    exit: Exit
    log: list[tuple[str, str]]  # what the launcher said: each event, with its text

    @cached_property
    def events(self) -> defaultdict[str, list[str]]:
        by_kind = defaultdict[str, list[str]](list)
        for event, text in self.log:
            by_kind[event].append(text)
        return by_kind

    def sections(self) -> list["Transcript"]:
        """One for each `begin` command that was reached. Each also has what was said before the first."""
        starts = [index for index, (event, _) in enumerate(self.log) if event == "begin"] or [0]
        return [
            Transcript(self.exit, self.log[: starts[0]] + self.log[start:end])
            for start, end in pairwise([*starts, len(self.log)])
        ]


class Runner(ABC):
    name: str
    loaded_on: str | None = None  # what really runs, where the name does not say it
    has_jvm = False
    is_inside = False  # it runs in the root folder or the image itself, which is a sandbox of its own
    system_files: frozenset[Path] = frozenset()  # those that stand in for the target system's
    sandbox: Sandbox | None = None

    def __init__(self, work: Path) -> None:
        self.work = work

    @property
    def is_confined(self) -> bool:
        return self.is_inside or self.sandbox is not None

    @abstractmethod
    def own_files(self, *, with_desktop: bool) -> Iterable[Path]:
        """The programs and the libraries that it runs on, which a sandbox must show."""

    @abstractmethod
    def guest_path(self, path: Path) -> str:
        """A path of this machine, as the child must be given it."""

    def host_path(self, guest_path: str) -> Path:
        """The file of this machine behind a path that the child reports."""
        return (self.work / guest_path.removeprefix("\\\\?\\")).resolve()

    @abstractmethod
    def run(
        self, commands: Sequence[Command], timeout: float, classpath: Sequence[Path] = (), *, lazy: bool = False
    ) -> Transcript:
        """Unless it is `lazy`, as a JVM is, every symbol is bound at once."""

    def _run_child(
        self, command: Sequence[str], environment: dict[str, str], timeout: float, feed: bytes = b""
    ) -> Exit:
        if self.sandbox is None:
            return run_child(command, environment, self.work, timeout, feed)
        ending = self.sandbox.run(command, environment, timeout, feed)
        if ending.output.startswith("bwrap: "):
            raise NoRunnerError(f"The sandbox could not be set up ({end_of(ending.output)}).")
        return ending


def events_in(output: str) -> list[tuple[str, str]]:
    return re.findall(rf"^{EVENT_PREFIX} (\w+) (.*)$", output, re.MULTILINE)


def clean_environment(work: Path) -> dict[str, str]:
    """One that tells a dynamic linker nothing."""
    environment = dict.fromkeys(("HOME", "TMPDIR", "TEMP", "TMP"), str(work))
    environment["OPT_OUT_TRACKING"] = "true"  # a smoke test may use DJL, which would call a cloud metadata address
    if root := os.environ.get("SYSTEMROOT"):
        return environment | {"SYSTEMROOT": root, "PATH": rf"{root}\System32"}
    return environment | {"PATH": "/usr/bin:/bin", "LC_ALL": "C.UTF-8"}


def set_up(command: Sequence[str | Path], environment: dict[str, str], work: Path, task: str) -> None:
    status, output = run_child(command, environment, work, SETUP_TIMEOUT)
    if status != 0:
        raise NoRunnerError(f"Could not {task}: {end_of(output)}. Repair or reinstall it.")


def pinned_tool(name: str) -> Path:
    return tools.install(name, tools.pinned_tools()[name])
