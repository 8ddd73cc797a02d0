"""What a check reports of a library that is not there, so that no file tells which classes stand on it."""

from typing import NamedTuple

from packager.findings import Finding
from packager.jvm.known_copies import KnownCopy
from packager.jvm.usage import NativeCode, Need


class Absence(NamedTuple):
    finding: Finding
    code: NativeCode = NativeCode(frozenset(), frozenset())
    owner: KnownCopy | None = None
    doubt: str = ""  # why it may be found after all
    is_most_likely_found: bool = False  # another class of its jar may bring it
    need: Need | None = None  # set if no class can tell
