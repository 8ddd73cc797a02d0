"""Which words can be part of the name of a Java package, class or module."""

import re

_RESERVED = frozenset(
    "_ abstract assert boolean break byte case catch char class const continue default do double else enum "  # noqa: SIM905
    "extends false final finally float for goto if implements import instanceof int interface long native new null "
    "package private protected public return short static strictfp super switch synchronized this throw throws "
    "transient true try void volatile while".split()
)


def is_identifier(word: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", word)) and word not in _RESERVED


def as_identifier(word: str) -> str:
    """Turns a word into an identifier, by the advice of the Java Language Specification, section 6.1."""
    legal = re.sub(r"\W", "_", word, flags=re.ASCII) or "_"
    if legal[0].isdigit():
        return f"_{legal}"
    return f"{legal}_" if legal in _RESERVED else legal
