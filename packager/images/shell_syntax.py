"""Parses a shell script, by the Shell Command Language of POSIX and with the commonest additions of bash.

What cannot be followed is parsed all the same, since it matters only if it is reached.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_BLANK = re.compile(r"(?:[ \t]+|\\\n|#[^\n]*)*")
_OPERATOR = re.compile(r"&&|\|\||;;&?|;&|\|&|[;&|()\n]")
_REDIRECTION = re.compile(r"\d?(?:<<<|<<-?|>>|>\||<>|[<>]&?)(?!\()|&>>?")
_PARAMETER = re.compile(r"\$(?:[A-Za-z_]\w*|[\d@*#?$!-])")
_PLAIN_TEXT = re.compile(r"[\w/.,:%@+-]+")
_QUOTED = re.compile(r"'[^']*+'|\$'(?:\\.|[^'\\])*+'|`(?:\\.|[^`\\])*+`", re.DOTALL)
_RESERVED = re.compile(
    r"(?:if|then|elif|else|fi|for|while|until|do|done|case|esac|in|function|\{|\}|!|\[\[)(?=[\s;&|()<>]|\Z)"
)
_FUNCTION = re.compile(r"(?:function[ \t]+([\w.:-]+)(?:[ \t]*\([ \t]*\))?|([\w.:-]+)[ \t]*\([ \t]*\))")
_ARRAY_START = re.compile(r"\w+\+?=\Z")
_CLOSING = ("then", "elif", "else", "fi", "do", "done", "esac", "}", ")", ";;", ";&", ";;&")
_WORD_END = " \t\n;&|<>()"
_STREAMS = re.compile(r"[\d-]|/dev/(null|stderr|stdout)")


class UnclearError(Exception):
    """Only running a script would tell what it starts. The text completes "The script ..."."""


class Simple(NamedTuple):
    words: list[str]  # as they are written


class Chain(NamedTuple):
    """Commands, each with the `;`, `&&` or `||` that stands before it."""

    steps: list[tuple[str, "Node"]]


class Not(NamedTuple):
    body: "Node"


class If(NamedTuple):
    condition: "Node"
    then: "Node"
    otherwise: "Node"


class While(NamedTuple):
    condition: "Node"
    body: "Node"


class For(NamedTuple):
    name: str
    words: list[str]
    body: "Node"


class Case(NamedTuple):
    word: str
    branches: list[tuple[list[str], "Node"]]


class Test(NamedTuple):
    """What stands between `[[` and `]]`."""

    words: list[str]


class Subshell(NamedTuple):
    body: "Node"


class Function(NamedTuple):
    name: str
    body: "Node"


class Redirected(NamedTuple):
    body: "Node"
    uses_a_file: bool
    hides_output: bool


class Unreadable(NamedTuple):
    what: str


Node = Simple | Chain | Not | If | While | For | Case | Test | Subshell | Function | Redirected | Unreadable
NOTHING = Chain([])


class Parser:
    def __init__(self, text: str, at: int = 0) -> None:
        self._text, self.at = text, at
        self._here_documents: list[str] = []  # the last line of each that starts after this line

    # Words

    def _pass_until(self, closing: str, *, is_quoted: bool) -> None:
        while not self._text.startswith(closing, self.at):
            self.pass_part(is_quoted=is_quoted)
        self.at += len(closing)

    def _pass_brackets(self) -> None:
        self.at += 1
        while not self._text.startswith(")", self.at):
            if self._text.startswith("(", self.at):
                self._pass_brackets()
            else:
                self.pass_part(is_quoted=False)
        self.at += 1

    def pass_part(self, *, is_quoted: bool) -> None:
        """Moves past one part of a word: plain text, an escaped character, a quoted text or an expansion."""
        text, at = self._text, self.at
        if at >= len(text):
            raise UnclearError("has a quote or a bracket that is not closed")
        if text.startswith("$((", at):
            self.at += 1
            self._pass_brackets()
        elif text.startswith("$(", at):
            self.at += 2
            self._commands_until(")")
        elif text.startswith("${", at):
            self.at += 2
            self._pass_until("}", is_quoted=is_quoted)
        elif text[at] == '"':
            self.at += 1
            self._pass_until('"', is_quoted=True)
        elif text[at] == "`" or (not is_quoted and text.startswith(("'", "$'"), at)):
            quoted = _QUOTED.match(text, at)
            self.at = quoted.end() if quoted else len(text) + 1
        elif simple := _PARAMETER.match(text, at) or _PLAIN_TEXT.match(text, at):
            self.at = simple.end()
        else:
            self.at += 2 if text[at] == "\\" else 1

    def _word(self) -> str:
        self._next()
        text, start = self._text, self.at
        while self.at != len(text):
            if text.startswith(("<(", ">("), self.at):
                self.at += 2
                self._commands_until(")")
            elif text.startswith("(", self.at) and _ARRAY_START.match(text, start, self.at):
                self.at += 1
                self._words_until(")")
            elif self.at < len(text) and text[self.at] in _WORD_END:
                break
            else:
                self.pass_part(is_quoted=False)
        if self.at == start:
            raise UnclearError("is not a valid script")
        return text[start : self.at]

    def _words_until(self, closing: str) -> list[str]:
        """Here operators are words like any other."""
        words = []
        while self._pass_lines() != closing and not self._text.startswith(closing, self.at):
            if operator := _OPERATOR.match(self._text, self.at) or _REDIRECTION.match(self._text, self.at):
                self.at = operator.end()
            words.append(operator[0] if operator else self._word())
        self.at += len(closing)
        return words

    # Operators and reserved words

    def _next(self) -> str:
        """Returns the operator or the reserved word that comes next, or an empty text."""
        blank = _BLANK.match(self._text, self.at)
        self.at = blank.end() if blank else self.at
        if _REDIRECTION.match(self._text, self.at):
            return ""
        token = _OPERATOR.match(self._text, self.at) or _RESERVED.match(self._text, self.at)
        return token[0] if token else ""

    def _take(self, *tokens: str) -> str:
        token = self._next()
        if token not in tokens:
            return ""
        self.at += len(token)
        while token == "\n" and self._here_documents:
            end = re.compile(rf"^\t*{re.escape(self._here_documents.pop(0))}$", re.MULTILINE)
            found = end.search(self._text, self.at)
            self.at = found.end() if found else len(self._text)
        return token

    def _expect(self, *tokens: str) -> str:
        if token := self._take(*tokens):
            return token
        raise UnclearError(f"lacks a `{tokens[-1]}`")

    def _pass_lines(self) -> str:
        while self._take("\n"):
            pass
        return self._next()

    def _is_at_a_word(self) -> bool:
        return not _OPERATOR.fullmatch(self._next()) and self.at < len(self._text)

    # Commands

    def _redirection(self) -> tuple[bool, bool] | None:
        """Tells whether the next one uses a file, and whether it takes standard output away."""
        self._next()
        operator = _REDIRECTION.match(self._text, self.at)
        if operator is None:
            return None
        self.at = operator.end()
        target = re.sub(r"""['"\\]""", "", self._word())
        if operator[0].lstrip("0123456789") in ("<<", "<<-"):
            self._here_documents.append(target)
        return not _STREAMS.fullmatch(target), operator[0].startswith((">", "1>", "&>"))

    def _if(self) -> Node:
        condition, then = self._commands_until("then"), Chain(list(self._steps()))
        match self._expect("elif", "else", "fi"):
            case "elif":
                return If(condition, then, self._if())
            case "else":
                return If(condition, then, self._commands_until("fi"))
        return If(condition, then, NOTHING)

    def _for(self) -> Node:
        name, words = "", ['"$@"']
        if self._next() == "(":
            self._pass_brackets()
        else:
            name = self._word()
        self._pass_lines()
        if self._take("in"):
            words = []
            while self._is_at_a_word():
                words.append(self._word())
        self._take(";")
        self._pass_lines()
        self._expect("do")
        body = self._commands_until("done")
        return For(name, words, body) if name else Unreadable("a loop that counts")

    def _case(self) -> Node:
        case, ends = Case(self._word(), []), set()
        self._pass_lines()
        self._expect("in")
        while self._pass_lines() != "esac":
            self._take("(")
            patterns = [self._word()]
            while self._expect("|", ")") == "|":
                patterns.append(self._word())
            case.branches.append((patterns, Chain(list(self._steps()))))
            ends.add(self._take(";;", ";&", ";;&"))
        self._expect("esac")
        return case if ends <= {";;", ""} else Unreadable("a `case` whose branches run on")

    def _compound(self) -> Node | None:  # noqa: C901 - one case for each keyword
        self._next()
        if function := _FUNCTION.match(self._text, self.at):
            self.at = function.end()
            self._pass_lines()
            return Function(function[1] or function[2], self._command())
        if self._text.startswith("((", self.at):
            self._pass_brackets()
            return Unreadable("arithmetic")
        node: Node | None = None
        match self._take("if", "while", "until", "for", "case", "{", "(", "[["):
            case "if":
                node = self._if()
            case "while":
                node = While(self._commands_until("do"), self._commands_until("done"))
            case "until":
                node = While(Not(self._commands_until("do")), self._commands_until("done"))
            case "for":
                node = self._for()
            case "case":
                node = self._case()
            case "{":
                node = self._commands_until("}")
            case "(":
                node = Subshell(self._commands_until(")"))
            case "[[":
                node = Test(self._words_until("]]"))
        return node

    def _command(self) -> Node:
        compound, words, redirections = self._compound(), list[str](), list[tuple[bool, bool]]()
        while True:
            if redirection := self._redirection():
                redirections.append(redirection)
            elif compound is None and (self._is_at_a_word() or not (words or redirections)):
                words.append(self._word())
            else:
                break
        node = Simple(words) if compound is None else compound
        return Redirected(node, *map(any, zip(*redirections, strict=True))) if redirections else node

    def _pipeline(self) -> Node:
        if self._take("!"):
            return Not(self._pipeline())
        node = self._command()
        while self._take("|", "|&"):
            self._pass_lines()
            self._command()
            node = Unreadable("a pipe")
        return node

    def _steps(self) -> Iterator[tuple[str, Node]]:
        while self._pass_lines() not in _CLOSING and self.at < len(self._text):
            chain = Chain([(";", self._pipeline())])
            while operator := self._take("&&", "||"):
                self._pass_lines()
                chain.steps.append((operator, self._pipeline()))
            yield ";", Unreadable("a background job") if self._take(";", "&") == "&" else chain

    def _commands_until(self, closing: str) -> Node:
        commands = Chain(list(self._steps()))
        self._expect(closing)
        return commands

    def commands(self) -> Iterator[Node]:
        """As in a shell, a command is parsed only once those before it have run. An archive may follow an `exit`."""
        yield from (node for _, node in self._steps())
        if self.at < len(self._text):
            raise UnclearError("is not a valid script")


def parts_of(word: str, *, is_quoted: bool) -> Iterator[str]:
    parser = Parser(word)
    while (start := parser.at) < len(word):
        parser.pass_part(is_quoted=is_quoted)
        yield word[start : parser.at]
