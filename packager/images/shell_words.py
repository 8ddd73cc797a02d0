"""Expands the words of a shell command."""

import glob
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple, Protocol

from packager.images.shell_syntax import UnclearError, parts_of
from packager.systems.conditions import unknown_variable_in

_PARAMETER = re.compile(
    r"(?P<name>\w+|[@*#?])(?:\[0\])?(?:(?P<colon>:?)(?P<sign>[-+=?]|(?<!:)(?:##?|%%?))(?P<word>.*))?", re.DOTALL
)
LONGEST_TRIMMED = 4096  # trimming takes a time that grows with the square of the length
MOST_WILDCARDS = 8
STOPS = "stops before it starts Java"


class UnknownValueError(UnclearError):
    """What a script starts depends on a value that was not given. The text names its variable or its volume."""


class Scope(Protocol):
    """What words are expanded with."""

    arguments: list[str]  # from $0 on
    options: frozenset[str]  # the letters that `set` has switched on

    def value_of(self, name: str) -> str | None: ...
    def assign(self, name: str, value: str) -> None: ...
    def output_of(self, script: str) -> str: ...
    def matching(self, pattern: str) -> list[str]: ...


class _Piece(NamedTuple):
    text: str
    is_quoted: bool


_Pieces = Iterator[_Piece | None]  # None ends a field


def known(text: str) -> str:
    """Returns a text on which a decision is about to rest."""
    if name := unknown_variable_in(text):
        raise UnknownValueError(name)
    return text


def _split(text: str) -> _Pieces:
    return (None if part.isspace() else _Piece(part, is_quoted=False) for part in re.findall(r"\s+|\S+", text))


def _trimmed(value: str, sign: str, pattern: str) -> str:
    if len(value) > LONGEST_TRIMMED:
        raise UnclearError("trims a long value")
    cuts = range(len(known(value)) + 1)
    for cut in cuts if sign in ("#", "%%") else reversed(cuts):
        removed, kept = (value[:cut], value[cut:]) if sign.startswith("#") else (value[cut:], value[:cut])
        if fnmatchcase(removed, pattern):
            return kept
    return value


def _replacement(word: str, scope: Scope, *, is_quoted: bool, splits: bool) -> _Pieces:
    for piece in _pieces(word, scope, splits=splits, is_quoted=is_quoted):
        if piece and (piece.is_quoted or not splits):
            yield piece._replace(is_quoted=True)
        else:
            yield from _split(piece.text) if piece else [None]


def _parameter(found: re.Match[str], scope: Scope, *, is_quoted: bool, splits: bool) -> _Pieces:
    name, sign, word = found["name"], found["sign"] or "", found["word"]
    value = scope.value_of(name)
    is_set = bool(value) if found["colon"] else value is not None
    if not is_set and (sign == "?" or ("u" in scope.options and sign not in ("-", "+", "="))):
        raise UnclearError(f"{STOPS}, since {name} is not set")
    if sign in ("-", "+", "=") and is_set == (sign == "+"):
        if sign == "=":
            scope.assign(name, as_text(word, scope))
        yield from _replacement(word, scope, is_quoted=is_quoted, splits=splits)
        return
    value = _trimmed(value or "", sign, as_pattern(word, scope)) if sign.startswith(("#", "%")) else value or ""
    yield from _split(value) if splits and not is_quoted else [_Piece(value, is_quoted)]


def _expansion(text: str, scope: Scope, *, is_quoted: bool, splits: bool) -> _Pieces:
    if text.startswith("`") or (text.startswith("$(") and not text.startswith("$((")):
        script = re.sub(r"\\([$`\\])", r"\1", text[1:-1]) if text.startswith("`") else text[2:-1]
        output = scope.output_of(script).rstrip("\n")
        yield from _split(output) if splits and not is_quoted else [_Piece(output, is_quoted)]
    elif not (found := _PARAMETER.fullmatch(text[2:-1] if text.startswith("${") else text[1:])):
        raise UnclearError("uses a kind of expansion that is not simple")
    elif found[0] == "@" and is_quoted and splits:
        for index, argument in enumerate(scope.arguments[1:]):
            yield from (*([None] if index else []), _Piece(argument, is_quoted=True))
    else:
        yield from [_Piece("", is_quoted=True)] if is_quoted else []
        yield from _parameter(found, scope, is_quoted=is_quoted, splits=splits)


def _pieces(word: str, scope: Scope, *, splits: bool, is_quoted: bool = False) -> _Pieces:
    for part in parts_of(word, is_quoted=is_quoted):
        if part.startswith(("$", "`")) and len(part) > 1:
            yield from _expansion(part, scope, is_quoted=is_quoted, splits=splits)
        elif part.startswith("\\") and (not is_quoted or part[1:] in '$`"\\\n'):
            yield from [] if part == "\\\n" else [_Piece(part[1:], is_quoted=True)]
        elif part == '""' or (part.startswith("'") and not is_quoted):
            yield _Piece(part[1:-1], is_quoted=True)
        elif part.startswith('"'):
            yield from _pieces(part[1:-1], scope, splits=splits, is_quoted=True)
        else:
            yield _Piece(part, is_quoted)


def _expanded(word: str, scope: Scope, *, splits: bool) -> _Pieces:
    bare = [part for part in parts_of(word, is_quoted=False) if len(part) == 1]
    if word.startswith("~") or "(" in bare or ("{" in bare and re.search(r"\{.*(,|\.\.)", word)):
        raise UnclearError("uses an array, braces or the sign ~")
    return _pieces(word, scope, splits=splits)


def _pattern(pieces: list[_Piece]) -> str:
    pattern = "".join(glob.escape(each.text) if each.is_quoted else each.text for each in pieces)
    if "[:" in pattern or "[^" in pattern or pattern.count("*") > MOST_WILDCARDS:
        raise UnclearError("has a pattern that is not simple")
    return pattern


def as_text(word: str, scope: Scope) -> str:
    """Expands the value of an assignment, which is not split."""
    return "".join(piece.text for piece in _expanded(word, scope, splits=False) if piece)


def as_pattern(word: str, scope: Scope) -> str:
    """Returns a pattern for `fnmatch`."""
    return known(_pattern([piece for piece in _expanded(word, scope, splits=False) if piece]))


def as_fields(word: str, scope: Scope) -> Iterator[str]:
    field: list[_Piece] = []
    for piece in (*_expanded(word, scope, splits=True), None):
        if piece:
            field.append(piece)
        elif field:
            has_wildcard = any(not each.is_quoted and re.search(r"[*?\[]", each.text) for each in field)
            found = scope.matching(_pattern(field)) if has_wildcard and "f" not in scope.options else []
            yield from found or ["".join(each.text for each in field)]
            field = []
