"""What every real dynamic linker has in common."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType

from packager.errors import PackagerError
from packager.sandbox.child import Exit, end_of, run_child
from packager.sandbox.confinement import Sandbox
from packager.sandbox.events import Transcript
from packager.sources import tools

BIND_NOW = {"LD_BIND_NOW": "1", "DYLD_BIND_AT_LAUNCH": "1"}
SETUP_TIMEOUT = 300

# A command of `templates/launcher/PackagerLauncher.java`, with its arguments.
Command = tuple[str, ...]


class NoRunnerError(PackagerError):
    """This machine cannot load the platform. The text says how to change that."""


class JvmError(NoRunnerError):
    """The JVM of a root folder or an image does not start. The text is what it said."""


class Runner(ABC):
    name: str
    loaded_on: str | None = None  # what really runs, where the name does not say it
    has_jvm = False
    is_inside = False  # it runs in the root folder or the image itself, which is a sandbox of its own
    stand_ins: Mapping[str, Path] = MappingProxyType({})  # parts of its glibc, which JNA opens by the usual paths
    system_files: frozenset[Path] = frozenset()  # those that replace the target system's
    sandbox: Sandbox | None = None

    def __init__(self, work: Path) -> None:
        self.work = work

    @property
    def is_confined(self) -> bool:
        return self.is_inside or self.sandbox is not None

    @abstractmethod
    def own_files(self, *, with_desktop: bool) -> Iterable[Path]:
        """Returns the programs and the libraries that it runs on, which a sandbox must show."""

    @abstractmethod
    def guest_path(self, path: Path) -> str:
        """Returns a path of this machine, as the child must be given it."""

    def host_path(self, guest_path: str) -> Path:
        """Returns the file of this machine behind a path that the child reports."""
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


def clean_environment(work: Path) -> dict[str, str]:
    """Returns an environment that has no setting for a dynamic linker."""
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
