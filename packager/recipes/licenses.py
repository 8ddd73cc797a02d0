"""What an SPDX licence expression allows, and which licences are copyleft."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path

from packager.files.names import matches
from packager.files.resources import TEMPLATES, Table, load_data

_INNERMOST = re.compile(r"\(([^()]*)\)")
_SPDX_GNU_LICENSE = re.compile(r"[AL]?GPL-\d\.\d")
_GNU_LICENSE = re.compile(
    r"(GNU\s+)?((?P<letter>[AL])?GPL|((?P<word>Lesser|Library|Affero)\s+)?General Public Licen[cs]e)"
    r"\D*(?P<version>\d)?",
    re.IGNORECASE,
)
_YES, _NO = "\1", "\2"  # they stand for a part in brackets, once it is worked out


class LicenseKinds(Table, frozen=True, kw_only=True):
    """The keys are explained in the data file."""

    copyleft: tuple[str, ...]
    weak_copyleft: tuple[str, ...]
    without_text: tuple[str, ...]


@cache
def license_kinds() -> LicenseKinds:
    return load_data("defaults/licenses.toml", LicenseKinds)


def _cannot_avoid(expression: str, is_of_kind: Callable[[str], bool]) -> bool:
    """Tells whether every choice that an expression offers has a licence of some kind."""

    def without_brackets(text: str) -> bool:
        choices = (re.split(r"(?i)\s+AND\s+", choice) for choice in re.split(r"(?i)\s+OR\s+", text.strip()))
        return all(any(term == _YES or is_of_kind(term) for term in terms) for terms in choices)

    while bracket := _INNERMOST.search(expression):
        expression = expression.replace(bracket[0], _YES if without_brackets(bracket[1]) else _NO)
    return without_brackets(expression)


def _as_spdx(term: str) -> str:
    """Older packages have names such as "GPL v2" and "GNU Lesser General Public License"."""
    found = _GNU_LICENSE.match(term)
    if not found or _SPDX_GNU_LICENSE.match(term):
        return term
    kind = (found["letter"] or found["word"] or " ")[0].upper().strip()
    return f"{kind}GPL-{found['version'] or 'any'}.0-only"


def _is_named(term: str, patterns: Sequence[str]) -> bool:
    """A licence with an exception is another licence, so only a pattern with WITH matches it."""
    has_exception = " WITH " in term.upper()
    return matches(
        _as_spdx(term), (pattern for pattern in patterns if not has_exception or " WITH " in pattern.upper())
    )


def all_of(expressions: Iterable[str]) -> str:
    """Returns the expression under which all of these apply."""
    distinct, terms = list(dict.fromkeys(expressions)), list[str]()
    for expression in distinct:
        if re.search(r"(?i)\sOR\s|\(", expression):
            terms.append(f"({expression})" if len(distinct) > 1 else expression)
        else:
            terms += expression.split(" AND ")
    return " AND ".join(dict.fromkeys(terms))


def is_denied(expression: str, patterns: Sequence[str]) -> bool:
    return _cannot_avoid(expression, lambda term: _is_named(term, patterns))


def is_copyleft(expression: str) -> bool:
    return is_denied(expression, license_kinds().copyleft)


def is_weak_copyleft(expression: str) -> bool:
    kinds = license_kinds()
    has_some = _cannot_avoid(expression, lambda term: matches(_as_spdx(term), (*kinds.copyleft, *kinds.weak_copyleft)))
    return has_some and not is_copyleft(expression)


def needs_no_text(expression: str) -> bool:
    return matches(expression, license_kinds().without_text)


def standard_texts(expression: str) -> tuple[Path, ...]:
    """Returns the tool's own copies of the texts that an expression names, if it has them all."""
    identifiers = (word for word in re.findall(r"[\w.-]+", expression) if word not in ("AND", "OR", "WITH"))
    paths = tuple(TEMPLATES / "licenses" / f"{re.sub('-(only|or-later)$', '', name)}.txt" for name in identifiers)
    return paths if all(path.is_file() for path in paths) else ()
