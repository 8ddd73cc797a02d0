"""The form of a product's version, and the one order of versions."""

import re

VERSION = r"^[0-9A-Za-z]([0-9A-Za-z._-]{0,62}[0-9A-Za-z])?$"

_RELEASE_AND_SUFFIX = re.compile(r"([0-9.]*)(.*)", re.DOTALL)
_LATER_SUFFIX = re.compile(r"[-._]?(post)?[0-9]+")  # a revision, such as -1, or Python's .post1
_PRE_RELEASE, _RELEASE, _REVISION = range(3)


def is_version(text: str) -> bool:
    return bool(re.fullmatch(VERSION, text))


def numbers(version: str) -> tuple[int, ...]:
    """Returns the numbers of a dotted version, such as glibc's, as a sort key in which 11 equals 11.0."""
    found = [int(part) for part in re.findall(r"[0-9]{1,9}", version)]
    while found and found[-1] == 0:
        found.pop()
    return tuple(found)


def release_of(version: str) -> str:
    """Returns a version without its suffix: 2.0.0 for 2.0.0-SNAPSHOT or 2.0.0-1."""
    return version.partition("-")[0]


def oldest_first(version: str) -> tuple[tuple[int, ...], int, str, tuple[int, ...]]:
    """Returns a sort key by which 2.0.0-beta2 < 2.0.0-rc1 < 2.0.0-SNAPSHOT < 2.0.0 < 2.0.0-1 < 2.0.1."""
    match = _RELEASE_AND_SUFFIX.fullmatch(version.removeprefix("v"))
    assert match
    release, suffix = match.groups()
    if not suffix:
        stage = _RELEASE
    elif _LATER_SUFFIX.fullmatch(suffix):
        stage = _REVISION
    else:
        stage = _PRE_RELEASE
    letters = re.sub(r"[^a-z]", "", suffix.lower())
    return numbers(release), stage, letters, numbers(suffix)
