"""The conditions under which an application runs: its user, mounts, environment, JVM options and command."""

import posixpath
import re
from enum import Enum, auto
from typing import NamedTuple

from packager.errors import UsageError

_UNKNOWN = re.compile(r"%unknown\.([\w.-]+)%")


def unknown_value(variable: str) -> str:
    """Returns the text that stands for a value from a Secret or a ConfigMap that was not given."""
    return f"%unknown.{variable}%"


def unknown_variable_in(text: str) -> str | None:
    found = _UNKNOWN.search(text)
    return found[1] if found else None


class Content(Enum):
    """What a mounted folder holds."""

    NOTHING = auto()
    UNKNOWN = auto()
    THE_IMAGES = auto()  # it is a VOLUME, which starts with the image's files, owners and modes
    GIVEN = auto()


class GivenFile(NamedTuple):
    """A file of a ConfigMap or a Secret."""

    name: str  # its path below the mount, or nothing if the mount is this file
    content: bytes
    mode: int
    group: int = 0


class Mount(NamedTuple):
    path: str
    is_writable: bool = True
    allows_execution: bool = True
    content: Content = Content.NOTHING
    is_a_file: bool = False
    files: tuple[GivenFile, ...] = ()

    def covers(self, path: str) -> bool:
        return f"{path}/".startswith(f"{self.path}/")


def plain_path(path: str) -> str:
    return "/" + posixpath.normpath(f"/{path}").lstrip("/")


def parse_mount(text: str) -> Mount:
    path, *words = re.split("[:,]", text)
    if not path.startswith("/") or plain_path(path) == "/" or not set(words) <= {"noexec", "ro"}:
        raise UsageError(f"--mount {text} is not a mount", "Give a folder such as /tmp, /tmp:noexec or /config:ro.")
    return Mount(plain_path(path), is_writable="ro" not in words, allows_execution="noexec" not in words)


class Conditions(NamedTuple):
    """What a deployment changes about an image. A field with its default value changes nothing."""

    hardened: bool = False
    read_only: bool = False
    user: str = ""  # as Docker takes it: a name or a number, and perhaps `:group`
    is_never_root: bool = False
    group: int | None = None
    other_groups: tuple[int, ...] = ()
    mounts: tuple[Mount, ...] = ()
    ignores_volumes: bool = False
    environment: tuple[tuple[str, str], ...] = ()
    unknown_prefixes: tuple[str, ...] = ()  # any variable whose name starts with one of these may be set
    secrets: tuple[str, ...] = ()  # the values that come from a Secret
    jvm_options: tuple[str, ...] = ()
    entrypoint: tuple[str, ...] | None = None
    arguments: tuple[str, ...] | None = None
    folder: str = ""
    jdk: int | None = None

    def then(self, later: "Conditions") -> "Conditions":
        """Lists add up. Any other value of `later` replaces this one."""
        changed = {name: value for name, value in later._asdict().items() if value != self._field_defaults[name]}
        for name in ("other_groups", "mounts", "environment", "unknown_prefixes", "secrets", "jvm_options"):
            changed[name] = getattr(self, name) + getattr(later, name)
        return self._replace(**changed)

    def without_the_container(self) -> "Conditions":
        """Returns those that also hold on Windows and macOS."""
        return Conditions(environment=self.environment, jvm_options=self.jvm_options, jdk=self.jdk)

    def spelled_out(self) -> "Conditions":
        """Returns these, after what `hardened` is short for."""
        return HARDENED.then(self) if self.hardened else self


HARDENED = Conditions(
    read_only=True,
    user="54321:54321",  # no image has an account of this number
    mounts=(Mount("/tmp", allows_execution=False), Mount("/dev/shm", allows_execution=False)),
)
