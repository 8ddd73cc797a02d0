"""Works out which program a simple shell script starts, without running it. Anything else is unclear."""

import posixpath
import re
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace

from packager.files.tree import FileTree
from packager.images.shell_words import Command, UnclearError, as_fields, as_text, commands_in
from packager.systems.conditions import plain_path, unknown_value, unknown_variable_in

ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
WITHOUT_EFFECT = ("true", ":", "umask", "ulimit", "trap", "date", "sleep")
HARMLESS_SHELL_OPTIONS = re.compile(r"[-+][euxvEo]+|pipefail|errexit|nounset|xtrace")
ONLY_ASKS_JAVA = (["-version"], ["--version"])
MAX_COMMANDS = 2000  # a script may include itself
MAX_VALUE = 1 << 17  # Linux's limit for one argument


class UnknownValueError(UnclearError):
    """What a script starts depends on a value that was not given. The text is that variable's name."""


@dataclass(frozen=True)
class Process:
    """A program that is about to start."""

    words: Sequence[str]
    environment: dict[str, str]
    folder: str

    def absolute(self, path: str) -> str:
        return plain_path(posixpath.join(self.folder, path))


@dataclass
class _If:
    is_running: bool  # the commands that follow are run
    is_decided: bool  # a branch has been taken, or the whole statement is skipped


class Shell:
    def __init__(self, files: FileTree, process: Process, unknown_prefixes: tuple[str, ...]) -> None:
        """The process's words are the script's name and its arguments."""
        self._files, self._process, self._unknown_prefixes = files, process, unknown_prefixes
        self.arguments = list(process.words)
        self._variables = process.environment | {"PWD": process.folder}
        self._exported = set(process.environment)
        self._output, self._has_succeeded, self._has_ended = "", True, False
        self._started: Process | None = None
        self._budget = iter(range(MAX_COMMANDS))

    # What words are expanded with

    def value_of(self, name: str) -> str | None:
        if name.isdigit():
            return self.arguments[int(name)] if int(name) < len(self.arguments) else None
        if name in "@*#":
            return str(len(self.arguments) - 1) if name == "#" else " ".join(self.arguments[1:])
        if name == "BASH_SOURCE":
            return self.arguments[0]
        return self._variables.get(name, unknown_value(name) if name.startswith(self._unknown_prefixes) else None)

    def assign(self, name: str, value: str) -> None:
        if name == "IFS" or len(value) > MAX_VALUE:
            raise UnclearError(f"sets {name} in a way that is not simple")
        self._variables = self._variables | {name: value}

    def output_of(self, script: str) -> str:
        inner = copy(self)
        inner._output = ""
        inner._run(script)
        if inner._started:
            raise UnclearError(f"uses the output of {posixpath.basename(inner._started.words[0])}")
        return inner._output

    def matching(self, pattern: str) -> list[str]:
        folder = "/" if pattern.startswith("/") else self._process.folder
        paths = self._files.matching(pattern.removeprefix("./"), folder)
        shown = [path for path in paths if not posixpath.basename(path).startswith(".")]
        return shown if pattern.startswith("/") else [posixpath.relpath(path, folder) for path in shown]

    # Commands

    def _test(self, words: list[str]) -> bool:
        absolute = self._process.absolute
        match words:
            case ["!", *rest] if rest:
                return not self._test(rest)
            case [] | [_]:
                return any(words)
            case ["-n" | "-z" as sign, text]:
                return bool(text) == (sign == "-n")
            case _ if name := unknown_variable_in(" ".join(words)):
                raise UnknownValueError(name)
            case [left, "=" | "==" | "!=" as sign, right] if "*" not in right:
                return (left == right) == (sign != "!=")
            case ["-f", path]:
                return self._files.has_file(absolute(path))
            case ["-d", path]:
                return self._files.has_folder(absolute(path))
            case ["-e", path]:
                return bool(self._files.stat(absolute(path)).mode)
        raise UnclearError("has a test that is not simple")

    def _printed_by(self, words: list[str]) -> str | None:
        match words:
            case ["echo", *rest]:
                return " ".join(rest)
            case ["pwd"]:
                return self._process.folder
            case ["dirname", path] | ["dirname", "--", path]:
                return posixpath.dirname(path) or "."
            case ["basename", path]:
                return posixpath.basename(path)
            case ["realpath", path] | ["readlink", "-f", path]:
                return "/" + self._files.resolve(self._process.absolute(path))
            case ["cat", path] if self._files.has_file(self._process.absolute(path)):
                return self._files.text_of(self._process.absolute(path))
        return None

    def _start(self, words: list[str], own_variables: dict[str, str]) -> None:
        exported = {name: value for name, value in self._variables.items() if name in self._exported}
        self._started = Process(words, exported | own_variables, self._process.folder)

    def _change_state(self, words: list[str]) -> bool:
        """Returns whether the words are a command that changes the shell's variables, arguments or folder."""
        match words:
            case ["export", *rest]:
                for name, has_value, value in (word.partition("=") for word in rest):
                    self._exported = self._exported | {name}
                    self._variables = self._variables | ({name: value} if has_value else {})
            case ["unset", *names]:
                self._variables = {name: value for name, value in self._variables.items() if name not in names}
            case ["cd", path] if self._files.has_folder(self._process.absolute(path)):
                self._process = replace(self._process, folder=self._process.absolute(path))
                self.assign("PWD", self._process.folder)
            case ["set", "--", *rest]:
                self.arguments = [self.arguments[0], *rest]
            case ["shift"]:
                self.arguments = [self.arguments[0], *self.arguments[2:]]
            case _:
                return words[0] == "set" and all(map(HARMLESS_SHELL_OPTIONS.fullmatch, words[1:]))
        return True

    def _execute(self, words: list[str], own_variables: dict[str, str]) -> bool:
        """Returns whether the command succeeds."""
        match words:
            case ["exec", *rest] if rest:
                self._start(rest, own_variables)
                self._has_ended = True
            case ["." | "source", path] if self._files.has_file(self._process.absolute(path)):
                self._run(self._files.text_of(self._process.absolute(path)))
            case ["test", *rest] | ["[", *rest, "]"] | ["[[", *rest, "]]"]:
                return self._test(rest)
            case [name, *rest] if name in WITHOUT_EFFECT or (name.endswith("java") and rest in ONLY_ASKS_JAVA):
                pass
            case _ if (printed := self._printed_by(words)) is not None:
                self._output += f"{printed}\n"
            case _ if not self._change_state(words):
                self._start(words, own_variables)
        return True

    def _simple_command(self, command: Command, written: list[str]) -> None:
        if written[:1] == ["exit"]:
            self._has_ended = True
            return
        if self._started:
            raise UnclearError(f"runs {posixpath.basename(self._started.words[0])}, and then goes on")
        before, words = self._variables, list[str]()
        assigned: dict[str, str] = {}
        for word in written:
            assignment = ASSIGNMENT.fullmatch(word)
            if assignment and not words:
                assigned[assignment[1]] = as_text(assignment[2], self)
                self.assign(assignment[1], assigned[assignment[1]])
                continue
            if assigned and not words:
                self._variables = before  # they are for this command alone
            words += [as_text(word, self)] if assignment and words[0] == "export" else as_fields(word, self)
        self._has_succeeded = self._execute(words, assigned) if words else True
        if command.uses_a_file and not self._started:
            raise UnclearError("reads or writes a file")

    def _follow_keyword(self, keyword: str, ifs: list[_If]) -> None:
        if keyword == "if":
            is_reached = all(each.is_running for each in ifs)
            ifs.append(_If(is_running=is_reached, is_decided=not is_reached))
        elif not ifs:
            raise UnclearError(f"has `{keyword}` without `if`")
        elif keyword == "fi":
            ifs.pop()
        elif keyword == "then":
            ifs[-1].is_running = ifs[-1].is_running and self._has_succeeded
            ifs[-1].is_decided |= ifs[-1].is_running
        else:
            ifs[-1].is_running = not ifs[-1].is_decided

    def _run(self, script: str) -> None:
        ifs: list[_If] = []
        for command in commands_in(script):
            words = command.words
            while words[:1] and words[0] in ("if", "then", "elif", "else", "fi"):
                self._follow_keyword(words.pop(0), ifs)
            if words[:1] and words[0] in ("for", "while", "until", "case", "function", "{", "!", "eval"):
                raise UnclearError(f"uses `{words[0]}`")
            if next(self._budget, None) is None:
                raise UnclearError("is too long")
            is_skipped = command.after == ("||" if self._has_succeeded else "&&")
            if words and all(each.is_running for each in ifs) and not is_skipped:
                self._simple_command(command, words)
            if self._has_ended:
                return

    def process_started_by(self, script: str) -> Process:
        try:
            self._run(script)
        except RecursionError:
            raise UnclearError("is nested too deep") from None
        if self._started is None:
            raise UnclearError("starts nothing")
        return self._started
