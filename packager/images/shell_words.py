"""Splits a shell script into commands, and expands their words, by the Shell Command Language of POSIX."""

import glob
import re
from collections.abc import Iterator
from typing import NamedTuple, Protocol

_SUBSTITUTION = r"\$\((?:[^()]|\([^()]*+\))*+\)"
_BRACED = r"\$\{(?:[^{}]|\{[^{}]*+\})*+\}"
_DOUBLE_QUOTED = rf'"(?:\\.|{_SUBSTITUTION}|{_BRACED}|[^"\\`])*+"'
_WORD = rf"""(?:\\.|'[^']*+'|{_DOUBLE_QUOTED}|{_SUBSTITUTION}|{_BRACED}|[^ \t\n;&|<>()'"\\`])++"""
_TOKEN = re.compile(
    rf"[ \t]+|\\\n|#[^\n]*|(?P<redirection>\d?(?:>>|[<>]&?)[ \t]*{_WORD})|(?P<end>&&|\|\||[;\n])|(?P<word>{_WORD})"
    r"|(?P<other>.)",
    re.DOTALL,
)
_EXPANSION = rf"{_SUBSTITUTION}|{_BRACED}|\$(?:[A-Za-z_]\w*|[\d@*#?$!-])"
_PART = re.compile(rf"\\.|'[^']*+'|{_DOUBLE_QUOTED}|{_EXPANSION}|.", re.DOTALL)
_PART_IN_QUOTES = re.compile(rf'\\[$`"\\\n]|{_EXPANSION}|.', re.DOTALL)
_PARAMETER = re.compile(r"(?P<name>\w+|[@*#])(?:(?P<colon>:?)(?P<sign>[-+=])(?P<word>.*))?", re.DOTALL)
_HARMLESS_REDIRECTION = re.compile(r".*(&[\d-]|/dev/(null|stderr|stdout))")


class UnclearError(Exception):
    """Only running a script would tell what it starts. The text completes "The script ..."."""


class Command(NamedTuple):
    words: list[str]  # as they are written
    after: str  # the operator that stands before it
    uses_a_file: bool  # by a redirection


def commands_in(script: str) -> Iterator[Command]:
    command = Command([], ";", uses_a_file=False)
    for token in _TOKEN.finditer(f"{script}\n"):
        if token["other"]:
            raise UnclearError(f"uses the sign {token[0]}")
        if token["word"]:
            command.words.append(token[0])
        elif token["redirection"] and not _HARMLESS_REDIRECTION.fullmatch(token[0]):
            command = command._replace(uses_a_file=True)
        elif token["end"] and (command.words or command.uses_a_file):
            yield command
            command = Command([], token[0], uses_a_file=False)


class Scope(Protocol):
    """What words are expanded with."""

    arguments: list[str]  # from $0 on

    def value_of(self, name: str) -> str | None: ...
    def assign(self, name: str, value: str) -> None: ...
    def output_of(self, script: str) -> str: ...
    def matching(self, pattern: str) -> list[str]: ...


class _Piece(NamedTuple):
    text: str
    is_quoted: bool


_Pieces = Iterator[_Piece | None]  # None ends a field


def _split(text: str) -> _Pieces:
    return (None if part.isspace() else _Piece(part, is_quoted=False) for part in re.findall(r"\s+|\S+", text))


def _expansion(text: str, scope: Scope, *, is_quoted: bool, splits: bool) -> _Pieces:
    value: str | None
    if text.startswith("$("):
        value = scope.output_of(text[2:-1]).rstrip("\n")
    elif not (found := _PARAMETER.fullmatch(text[2:-1] if text.startswith("${") else text[1:])):
        raise UnclearError("uses a kind of expansion that is not simple")
    elif found[0] == "@" and is_quoted and splits:
        for index, argument in enumerate(scope.arguments[1:]):
            yield from (*([None] if index else []), _Piece(argument, is_quoted=True))
        return
    else:
        value = scope.value_of(found["name"])
        is_set = bool(value) if found["colon"] else value is not None
        if found["sign"] and is_set == (found["sign"] == "+"):
            if found["sign"] == "=":
                scope.assign(found["name"], as_text(found["word"], scope))
            for piece in _pieces(found["word"], scope, splits=splits and not is_quoted):
                if piece and (is_quoted or piece.is_quoted or not splits):
                    yield piece._replace(is_quoted=True)
                else:
                    yield from _split(piece.text) if piece else [None]
            return
    yield from _split(value or "") if splits and not is_quoted else [_Piece(value or "", is_quoted=True)]


def _pieces(word: str, scope: Scope, *, splits: bool, is_quoted: bool = False) -> _Pieces:
    for part in (_PART_IN_QUOTES if is_quoted else _PART).findall(word):
        if len(part) == 1:
            yield _Piece(part, is_quoted)
        elif part.startswith("$"):
            yield from _expansion(part, scope, is_quoted=is_quoted, splits=splits)
        elif part.startswith("\\"):
            yield from [] if part[1] == "\n" else [_Piece(part[1], is_quoted=True)]
        elif part.startswith("'") or part == '""':
            yield _Piece(part[1:-1], is_quoted=True)
        else:
            yield from _pieces(part[1:-1], scope, splits=splits, is_quoted=True)


def as_text(word: str, scope: Scope) -> str:
    """Expands the value of an assignment, which is not split."""
    return "".join(piece.text for piece in _pieces(word, scope, splits=False) if piece)


def as_fields(word: str, scope: Scope) -> Iterator[str]:
    if word.startswith("~"):
        raise UnclearError("uses the sign ~")
    field: list[_Piece] = []
    for piece in (*_pieces(word, scope, splits=True), None):
        if piece:
            field.append(piece)
        elif field:
            has_wildcard = any(not each.is_quoted and re.search(r"[*?\[]", each.text) for each in field)
            pattern = "".join(glob.escape(each.text) if each.is_quoted else each.text for each in field)
            yield from (has_wildcard and scope.matching(pattern)) or ["".join(each.text for each in field)]
            field = []
