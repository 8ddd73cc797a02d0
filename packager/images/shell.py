"""Works out which program a shell script starts, without running it. What cannot be followed is unclear."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import replace
from fnmatch import fnmatchcase

from packager.images import shell_syntax as syntax
from packager.images.shell_syntax import Node, Parser, UnclearError
from packager.images.shell_tools import Process, Surroundings, passes_test, printed_by
from packager.images.shell_words import STOPS, as_fields, as_pattern, as_text, known
from packager.systems.conditions import unknown_value

ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=(.*)", re.DOTALL)
DECLARATIONS = ("export", "local", "readonly")
WITHOUT_EFFECT = ("true", ":", "umask", "ulimit", "trap", "date", "sleep")
OPTION_LETTERS = {"errexit": "e", "nounset": "u", "noglob": "f", "allexport": "a", "pipefail": "", "xtrace": ""}
SET_BY_THE_SHELL = re.compile(r"BASH.*|E?UID|PPID|RANDOM|SECONDS|LINENO|OSTYPE|HOSTTYPE|KUBERNETES_\w+")
ONLY_ASKS_JAVA = (["-version"], ["--version"])
MAX_COMMANDS = 5000  # a script may include itself
MAX_VALUE = 1 << 17  # Linux's limit for one argument


class _Exit(Exception):  # noqa: N818 - it is no error
    pass


class _Return(Exception):  # noqa: N818
    pass


class _Break(Exception):  # noqa: N818
    pass


class _Continue(Exception):  # noqa: N818
    pass


class Shell:
    """No table is changed in place, so that a shallow copy of it is a subshell."""

    def __init__(self, around: Surroundings, process: Process, options: str = "") -> None:
        """The process's words are the script's name and its arguments."""
        self._around, self._files, self._process = around, around.files, process
        self.arguments, self.options = list(process.words), frozenset(options)
        self._variables = {"HOSTNAME": "localhost"} | process.environment | {"PWD": process.folder}
        self._exported, self._functions = set(process.environment), dict[str, Node]()
        self._hidden_by_locals: dict[str, str | None] = {}
        self._source = process.words[0]
        self._output, self._has_succeeded, self._is_tested = "", True, False
        self._started: Process | None = None
        self._budget = iter(range(MAX_COMMANDS))

    # What words are expanded with

    def value_of(self, name: str) -> str | None:
        if name.isdigit():
            return self.arguments[int(name)] if int(name) < len(self.arguments) else None
        special = {
            "@": " ".join(self.arguments[1:]),
            "*": " ".join(self.arguments[1:]),
            "#": str(len(self.arguments) - 1),
            "?": "0" if self._has_succeeded else "1",
            "BASH_SOURCE": self._source,
        }
        if name in special or name in self._variables:
            return special.get(name, self._variables.get(name))
        if SET_BY_THE_SHELL.fullmatch(name):
            raise UnclearError(f"uses {name}")
        return unknown_value(name) if name.startswith(self._around.unknown_prefixes) else None

    def assign(self, name: str, value: str) -> None:
        if name == "IFS" or len(value) > MAX_VALUE:
            raise UnclearError(f"sets {name} in a way that is not simple")
        self._variables = self._variables | {name: value}
        self._exported = self._exported | {name} if "a" in self.options else self._exported

    def _in_subshell(self, commands: Iterable[Node]) -> str:
        inner = copy(self)
        inner._output = ""
        with suppress(_Exit):
            inner._run_all(commands)
        if inner._started is not self._started:
            raise UnclearError("runs another program in a subshell")
        self._has_succeeded = inner._has_succeeded
        return inner._output

    def output_of(self, script: str) -> str:
        return self._in_subshell(Parser(script).commands())

    def matching(self, pattern: str) -> list[str]:
        folder = "/" if pattern.startswith("/") else self._process.folder
        self._around.known_path(posixpath.dirname(self._process.absolute(pattern)))
        paths = self._files.matching(pattern.removeprefix("./"), folder)
        shown = [path for path in paths if not posixpath.basename(path).startswith(".")]
        return shown if pattern.startswith("/") else [posixpath.relpath(path, folder) for path in shown]

    # Simple commands

    def _start(self, words: list[str], own_variables: dict[str, str]) -> None:
        exported = {name: value for name, value in self._variables.items() if name in self._exported}
        self._started = Process(words, exported | own_variables, self._process.folder)

    def _unset(self, names: Iterable[str]) -> None:
        self._variables = {name: value for name, value in self._variables.items() if name not in names}

    def _declare(self, command: str, words: list[str]) -> None:
        for name, has_value, value in (word.partition("=") for word in words):
            if not name.isidentifier():
                raise UnclearError(f"uses `{command}` in a way that is not simple")
            if command == "local":
                self._hidden_by_locals = {name: self._variables.get(name)} | self._hidden_by_locals
                self._unset([name])
            self._exported = self._exported | {name} if command == "export" else self._exported
            if has_value:
                self.assign(name, value)

    def _set(self, words: list[str]) -> None:
        while words and re.fullmatch(r"[-+][aefuxvEo]+", words[0]):
            sign, *letters = list(words.pop(0))
            if "o" in letters:
                if not words or words[0] not in OPTION_LETTERS:
                    raise UnclearError("sets an option that is not simple")
                letters.append(OPTION_LETTERS[words.pop(0)])
            self.options = self.options.union(letters) if sign == "-" else self.options.difference(letters)
        if words and words[0] != "--" and words[0].startswith(("-", "+")):
            raise UnclearError("sets an option that is not simple")
        if words:
            self.arguments = [self.arguments[0], *words[words[0] == "--" :]]

    def _change_folder(self, options: list[str], path: str) -> bool:
        folder = self._process.absolute(known(path))
        if not self._files.has_folder(folder):
            self._around.known_path(folder)
            return False
        self._process = replace(self._process, folder=f"/{self._files.resolve(folder)}" if "-P" in options else folder)
        self.assign("PWD", self._process.folder)
        return True

    def _call(self, body: Node, arguments: list[str]) -> None:
        outer, self._hidden_by_locals = (self.arguments, self._hidden_by_locals), {}
        self.arguments = [self.arguments[0], *arguments]
        with suppress(_Return):
            self._run(body)
        self._unset(self._hidden_by_locals)
        restored = {name: value for name, value in self._hidden_by_locals.items() if value is not None}
        self._variables = self._variables | restored
        self.arguments, self._hidden_by_locals = outer

    def _include(self, path: str) -> None:
        place = self._around.known_path(self._process.absolute(path))
        if not self._files.has_file(place):
            raise UnclearError("includes a file that is not in the image")
        outer, self._source = self._source, path
        with suppress(_Return):
            self._run_all(Parser(self._files.text_of(place)).commands())
        self._source = outer

    def _follow_control(self, words: list[str], own_variables: dict[str, str]) -> bool:
        """Returns whether the words are a command that decides what runs next."""
        match words:
            case [name, *rest] if name in self._functions and not own_variables:
                self._call(self._functions[name], rest)
            case ["exec", *rest] if rest:
                self._start(rest, own_variables)
                raise _Exit
            case ["exit" | "return" as name, *status]:
                self._has_succeeded = status == ["0"] if status else self._has_succeeded
                raise _Exit if name == "exit" else _Return
            case ["break" | "continue" as name]:
                raise _Break if name == "break" else _Continue
            case ["." | "source", path]:
                self._include(path)
            case ["eval", *rest] if not own_variables:
                self._run_all(Parser(" ".join(rest)).commands())
            case _:
                return False
        return True

    def _execute(self, words: list[str], own_variables: dict[str, str]) -> bool:
        """Returns whether the command succeeds."""
        match words:
            case [name, *rest] if name in DECLARATIONS:
                self._declare(name, rest)
            case ["unset", *names]:
                self._unset(names)
            case ["cd", *options, path] if set(options) <= {"-P", "--"}:
                return self._change_folder(options, path)
            case ["set", *rest]:
                self._set(rest)
            case ["shift"] if self.arguments[1:]:
                self.arguments = [self.arguments[0], *self.arguments[2:]]
            case ["test", *rest] | ["[", *rest, "]"]:
                return passes_test(rest, self._process, self._around)
            case [name, *rest] if name in (*WITHOUT_EFFECT, "false") or (
                name.endswith("java") and rest in ONLY_ASKS_JAVA
            ):
                self._output += unknown_value(name) if name in ("date", "ulimit") else ""
                return name != "false"
            case _ if printed := printed_by(words, replace(self._process, environment=self._variables), self._around):
                self._output += printed[0]
                return printed[1]
            case _:
                self._start(words, own_variables)
        return True

    def _expanded(self, written: list[str]) -> tuple[list[str], dict[str, str]]:
        """Also returns the assignments before the command. If there is no command, they last."""
        before, words, assigned = self._variables, list[str](), dict[str, str]()
        for word in written:
            assignment = ASSIGNMENT.fullmatch(word)
            if assignment and not words:
                name, start = assignment[1], self._variables.get(assignment[1], "") if assignment[2] else ""
                assigned[name] = start + as_text(assignment[3], self)
                self.assign(name, assigned[name])
                continue
            if assigned and not words:
                self._variables = before
            words += [as_text(word, self)] if assignment and words[0] in DECLARATIONS else as_fields(word, self)
        return words, assigned

    def _simple_command(self, written: list[str]) -> None:
        if self._started and written[:1] != ["exit"]:
            raise UnclearError("runs a program, and then goes on")
        has_substitution = any("$(" in word or "`" in word for word in written)
        words, assigned = self._expanded(written)
        if not words:
            self._has_succeeded = self._has_succeeded or not has_substitution
        elif not self._follow_control(words, assigned):
            self._has_succeeded = self._execute(words, assigned)

    # Compound commands

    @contextmanager
    def _tested(self, *, when: bool = True) -> Iterator[None]:
        """`set -e` passes over a command whose status is tested."""
        outer, self._is_tested = self._is_tested, self._is_tested or when
        try:
            yield
        finally:
            self._is_tested = outer

    def _holds(self, condition: Node) -> bool:
        with self._tested():
            self._run(condition)
        holds, self._has_succeeded = self._has_succeeded, True
        return holds

    def _passes_bash_test(self, words: list[str]) -> bool:
        if "(" in words or "=~" in words:
            raise UnclearError("has a test that is not simple")
        for joint, combined in (("||", any), ("&&", all)):
            if joint in words:
                at = words.index(joint)
                return combined(map(self._passes_bash_test, (words[:at], words[at + 1 :])))
        match words:
            case ["!", *rest]:
                return not self._passes_bash_test(rest)
            case [left, "=" | "==" | "!=" as sign, right]:
                return fnmatchcase(known(as_text(left, self)), as_pattern(right, self)) == (sign != "!=")
        return passes_test([as_text(word, self) for word in words], self._process, self._around)

    def _rounds(self, loop: syntax.While | syntax.For) -> Iterator[None]:
        if isinstance(loop, syntax.While):
            while self._holds(loop.condition):
                yield
            return
        for value in [field for word in loop.words for field in as_fields(word, self)]:
            self.assign(loop.name, known(value))
            yield

    def _loop(self, loop: syntax.While | syntax.For) -> None:
        with suppress(_Break):
            for _ in self._rounds(loop):
                with suppress(_Continue):
                    self._run(loop.body)

    def _case(self, case: syntax.Case) -> None:
        text, self._has_succeeded = known(as_text(case.word, self)), True
        for patterns, body in case.branches:
            if any(fnmatchcase(text, as_pattern(pattern, self)) for pattern in patterns):
                self._run(body)
                return

    def _chain(self, chain: syntax.Chain) -> None:
        for index, (operator, node) in enumerate(chain.steps):
            if operator != ("||" if self._has_succeeded else "&&"):
                with self._tested(when=any(later != ";" for later, _ in chain.steps[index + 1 : index + 2])):
                    self._run(node)

    def _redirected(self, node: syntax.Redirected) -> None:
        before = self._output
        self._run(node.body)
        self._output = before if node.hides_output else self._output
        if node.uses_a_file and not self._started:
            raise UnclearError("reads or writes a file")

    def _run(self, node: Node) -> None:  # noqa: C901 - one case for each kind
        if isinstance(node, syntax.Simple | syntax.Test) and next(self._budget, None) is None:
            raise UnclearError("is too long")
        match node:
            case syntax.Simple():
                self._simple_command(node.words)
            case syntax.Test():
                self._has_succeeded = self._passes_bash_test(node.words)
            case syntax.Chain():
                self._chain(node)
            case syntax.Not():
                self._has_succeeded = not self._holds(node.body)
            case syntax.If():
                self._run(node.then if self._holds(node.condition) else node.otherwise)
            case syntax.While() | syntax.For():
                self._loop(node)
            case syntax.Case():
                self._case(node)
            case syntax.Subshell():
                printed = self._in_subshell([node.body])
                self._output += printed
            case syntax.Function():
                self._functions = self._functions | {node.name: node.body}
            case syntax.Redirected():
                self._redirected(node)
            case syntax.Unreadable():
                raise UnclearError(f"uses {node.what}")
        is_fatal = "e" in self.options and not (self._has_succeeded or self._is_tested)
        if is_fatal and isinstance(node, syntax.Simple | syntax.Test | syntax.Subshell):
            raise UnclearError(f"{STOPS}, since a command fails and `set -e` is on")

    def _run_all(self, commands: Iterable[Node]) -> None:
        for command in commands:
            self._run(command)

    def process_started_by(self, script: str) -> Process:
        try:
            with suppress(_Exit, _Return, _Break, _Continue):
                self._run_all(Parser(script).commands())
        except RecursionError:
            raise UnclearError("is nested too deep") from None
        if self._started is None:
            raise UnclearError("starts nothing" if self._has_succeeded else STOPS)
        return self._started
