"""How an image starts its application: with which JVM, class path, environment and user."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from msgspec import Struct

from packager.files.tree import FileTree
from packager.images import buildpacks
from packager.jvm import java_command
from packager.jvm.java_command import JavaCommand, Settings
from packager.jvm.jdk import jdk_facts

USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
SHELLS = ("sh", "bash", "ash", "dash")
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::?-([^}]*))?\}")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_ENDS_A_COMMAND = re.compile(r"[;&|<>]+")


class ImageSettings(Struct, rename="pascal"):
    """The settings in an image's configuration."""

    entrypoint: list[str] | None = None
    cmd: list[str] | None = None
    env: list[str] | None = None
    working_dir: str | None = None
    user: str | None = None
    volumes: dict[str, object] | None = None


class User(NamedTuple):
    number: int = 0
    group: int = 0
    home: str = "/"


@dataclass(kw_only=True)
class Start:
    environment: dict[str, str] = field(default_factory=dict)
    folder: str = "/"
    user: User = field(default_factory=User)
    volumes: tuple[str, ...] = ()
    program: str = ""  # what the configuration starts
    java: str | None = None  # where its JVM is, or should be. None if nothing names one
    command: JavaCommand = field(default_factory=JavaCommand)

    def absolute(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.folder, path))

    @property
    def settings(self) -> Settings:
        return java_command.settings_of(self.environment, self.command)


def _user(files: FileTree, text: str) -> User:
    """Looks up a user as Docker does: `name`, `number`, or either with `:group`."""
    name, _, group = (text or "0").partition(":")
    accounts = re.findall(
        r"^([^:\n]*):[^:\n]*:(\d{1,9}):(\d{1,9}):[^:\n]*:([^:\n]*)", files.text_of("etc/passwd"), re.MULTILINE
    )
    groups = dict(re.findall(r"^([^:\n]*):[^:\n]*:(\d{1,9})", files.text_of("etc/group"), re.MULTILINE))
    _, number, own_group, home = next((each for each in accounts if name in each[:2]), ("", name, "0", "/"))
    numbers = (
        int(each) if re.fullmatch("[0-9]{1,9}", each) else 0 for each in (number, groups.get(group, group) or own_group)
    )
    return User(next(numbers), next(numbers), home or "/")


def _words_of_script(script: str, start: Start) -> list[str]:
    """Splits a shell command into words. There are none if only a shell could tell."""
    if "$(" in script or "`" in script:
        return []
    expanded = _VARIABLE.sub(lambda name: start.environment.get(name[1] or name[2]) or name[3] or "", script)
    lexer = shlex.shlex(expanded, posix=True, punctuation_chars=";&|<>")
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:
        return []


def _from_java_on(words: Sequence[str], start: Start) -> list[str]:
    """Returns the words from `java` on.

    What stands before is assumed to pass them on, as `exec`, `env` and `tini` do.
    """
    for index, word in enumerate(words):
        rest = words[index + 1 :]
        if posixpath.basename(word) == "java":
            return [word, *takewhile(lambda each: not _ENDS_A_COMMAND.fullmatch(each), rest)]
        if posixpath.basename(word) in SHELLS and len(rest) > 1 and re.fullmatch(r"-\w*c\w*", rest[0]):
            return _from_java_on(_words_of_script(rest[1], start), start)
        if word == "cd" and rest:
            start.folder = start.absolute(rest[0])
        elif assignment := _ASSIGNMENT.fullmatch(word):
            start.environment[assignment[1]] = assignment[2]
    return []


def _with_argument_files(files: FileTree, words: Sequence[str], start: Start) -> Iterator[str]:
    for word in words:
        if word.startswith("@") and files.has_file(start.absolute(word[1:])):
            yield from java_command.words_of(files.text_of(start.absolute(word[1:])))
        else:
            yield word


def _java_of(files: FileTree, named: str | None, start: Start) -> str | None:
    if named and "/" in named:
        return start.absolute(named)
    on_path = [start.absolute(f"{folder}/java") for folder in start.environment["PATH"].split(":")]
    at_home = [start.absolute(f"{home}/bin/java")] if (home := start.environment.get("JAVA_HOME")) else []
    if named:
        return next((path for path in on_path if files.has_file(path)), named)
    elsewhere = (path for pattern in jdk_facts().usual_homes for path in files.matching(f"{pattern}/bin/java"))
    return next((path for path in (*at_home, *on_path, *elsewhere) if files.has_file(path)), next(iter(at_home), None))


def read_start(files: FileTree, settings: ImageSettings) -> Start:
    words = [*(settings.entrypoint or ()), *(settings.cmd or ())]
    start = Start(
        environment={"PATH": USUAL_PATH} | dict(each.partition("=")[::2] for each in settings.env or ()),
        folder=posixpath.join("/", settings.working_dir or ""),
        user=_user(files, settings.user or ""),
        volumes=tuple(posixpath.normpath(posixpath.join("/", each)) for each in settings.volumes or ()),
        program=words[0] if words else "",
    )
    if process := buildpacks.process_of(files, start.program, start.environment):
        words, start.environment, start.folder = process.words, process.environment, process.folder
    named, *arguments = _from_java_on(words, start) or [""]
    start.java = _java_of(files, named, start)
    more = java_command.words_of_variable(start.environment.get("JDK_JAVA_OPTIONS", ""))
    start.command = java_command.parse(_with_argument_files(files, [*more, *arguments], start))
    return start
