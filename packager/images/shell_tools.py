"""The commands of a start script that only look at files or print something: `test`, `dirname` and their like."""

import operator
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass

from packager.files.tree import FileTree
from packager.images.shell_syntax import UnclearError
from packager.images.shell_words import UnknownValueError, known
from packager.images.users import EXECUTE, READ, User, what_bars
from packager.systems.conditions import Content, Mount, plain_path

_COMPARISONS = {f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_BUILT_IN = ("echo", "printf", "pwd", "command")
_RIGHTS = {"-r": READ, "-x": EXECUTE}


@dataclass(frozen=True)
class Process:
    """A program that is about to start."""

    words: Sequence[str]
    environment: dict[str, str]
    folder: str

    def absolute(self, path: str) -> str:
        return plain_path(posixpath.join(self.folder, path))


@dataclass(frozen=True)
class Surroundings:
    """Where a script runs."""

    files: FileTree
    user: User = User()  # noqa: RUF009 - it cannot change
    mounts: Sequence[Mount] = ()
    unknown_prefixes: tuple[str, ...] = ()  # any variable whose name starts with one of these may be set

    def known_path(self, path: str) -> str:
        """Returns an absolute path, unless it lies on a volume whose files were not given."""
        real = f"/{self.files.resolve(known(path))}"
        covering = max((each for each in self.mounts if each.covers(real)), key=lambda each: each.path, default=None)
        if covering and covering.content == Content.UNKNOWN:
            raise UnknownValueError(covering.path)
        return path

    def path_of_program(self, name: str, process: Process) -> str | None:
        if "/" in name:
            return next(filter(self.files.has_file, [self.known_path(process.absolute(name))]), None)
        on_path = (f"{folder or '.'}/{name}" for folder in process.environment.get("PATH", "").split(":"))
        return next(filter(self.files.has_file, map(process.absolute, on_path)), None)


def _file_test(sign: str, path: str, around: Surroundings) -> bool:
    files = around.files
    if sign == "-d" and any(mount.path == path and not mount.is_a_file for mount in around.mounts):
        return True
    entry = files.stat(around.known_path(path))
    match sign:
        case "-f":
            return files.has_file(path)
        case "-d":
            return files.has_folder(path)
        case "-e":
            return bool(entry.mode)
        case "-s":
            return entry.size > 0 or files.has_folder(path)
        case "-h" | "-L":
            folder, name = posixpath.split(path)
            return files.link_target(posixpath.join(files.resolve(folder), name)) is not None
        case "-r" | "-x":
            return bool(entry.mode) and not what_bars(files, path, around.user, _RIGHTS[sign])
    raise UnclearError("has a test that is not simple")


def passes_test(words: list[str], process: Process, around: Surroundings) -> bool:
    match words:
        case [left, "=" | "==" | "!=" as sign, right]:
            return (known(left) == known(right)) == (sign != "!=")
        case [left, sign, right] if sign in _COMPARISONS:
            if not re.fullmatch(r"-?\d{1,18} -?\d{1,18}", known(f"{left} {right}")):
                raise UnclearError("compares a text as a number")
            return bool(_COMPARISONS[sign](int(left), int(right)))
        case [] | [_]:
            return any(words)
        case ["-n" | "-z" as sign, text]:
            return bool(text) == (sign == "-n")
        case _ if "-o" in words[1:-1] or "-a" in words[1:-1]:
            joint = "-o" if "-o" in words[1:-1] else "-a"
            at = words.index(joint, 1)
            results = [passes_test(part, process, around) for part in (words[:at], words[at + 1 :])]
            return any(results) if joint == "-o" else all(results)
        case ["!", *rest]:
            return not passes_test(rest, process, around)
        case ["-t", _]:
            return False  # a container has no terminal
        case [sign, path]:
            return bool(path) and _file_test(sign, process.absolute(path), around)
    raise UnclearError("has a test that is not simple")


def printed_by(words: list[str], process: Process, around: Surroundings) -> tuple[str, bool] | None:  # noqa: C901
    """Returns a command's output and whether it succeeds, or None if it is not one of those that only print."""
    files, line = around.files, None
    if words[0] not in _BUILT_IN and not around.path_of_program(words[0], process):
        return None
    match words:
        case ["echo", "-n", *rest]:
            return " ".join(rest), True
        case ["echo", *rest]:
            line = " ".join(rest[rest[:1] == ["-e"] :])
        case ["printf", "%s\\n" | "%s" as form, text]:
            return text + "\n" * (form != "%s"), True
        case ["pwd"]:
            line = process.folder
        case ["pwd", "-P"]:
            line = f"/{files.resolve(process.folder)}"
        case ["dirname", path] | ["dirname", "--", path]:
            line = posixpath.dirname(path.rstrip("/")) or ("/" if path.startswith("/") else ".")
        case ["basename", path] | ["basename", "--", path]:
            line = posixpath.basename(path.rstrip("/"))
        case ["realpath", path] | ["readlink", "-f", path]:
            line = "/" + files.resolve(process.absolute(path))
        case ["cat", path] if files.has_file(around.known_path(process.absolute(path))):
            return files.text_of(process.absolute(path)), True
        case ["uname"] | ["uname", "-s"]:
            line = "Linux"
        case ["id", "-u"]:
            line = str(around.user.number)
        case ["tty"]:
            return "not a tty\n", False
        case ["command", "-v", name] | ["which", name]:
            path_found = around.path_of_program(name, process)
            return (f"{path_found}\n", True) if path_found else ("", False)
    return None if line is None else (f"{line}\n", True)
