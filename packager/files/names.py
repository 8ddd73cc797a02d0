"""Which names a file or folder can have on every OS, and the filling in of names from templates."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

# The two files that every bundle has beside its libraries.
MANIFEST = "manifest.json"
NOTICES = "THIRD-PARTY-NOTICES.txt"
FILE_LIST = "packager-files.txt"  # only a whole package has it

_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_LEGAL_CHARACTERS = re.compile(r'[^\x00-\x1f/\\:*?"<>|]{1,200}')
PLACEHOLDER = re.compile(r"\{(\w+)\}")


def is_plain_name(name: str) -> bool:
    """Tells whether a name stays inside its folder, is not hidden, and is legal on every OS."""
    if name.startswith(".") or name.endswith((".", " ")) or _RESERVED_ON_WINDOWS.fullmatch(name):
        return False
    return bool(_LEGAL_CHARACTERS.fullmatch(name))


def is_inner_path(path: str) -> bool:
    """Tells whether a relative path stays inside its folder, and is legal on every OS. It may name hidden files."""
    return all(is_plain_name(name.removeprefix(".")) for name in path.split("/"))


def matches(name: str, patterns: Iterable[str]) -> bool:
    """Shell patterns, in which letter case does not count."""
    return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)


def filled_in(template: str, values: Mapping[str, str]) -> str:
    """Replaces each `{key}` that has a value. Unlike `str.format`, it takes all other text as it is."""
    return PLACEHOLDER.sub(lambda placeholder: values.get(placeholder[1], placeholder[0]), template)
