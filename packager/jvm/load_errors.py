"""Explains the load errors in a stack trace, a log or a crash report, by `platforms/systems/load-errors.toml`.

Time is linear in the log's size: a pattern sees only a short stretch around a word that an error must have.
"""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cache

from packager.files.names import filled_in
from packager.files.resources import Table, load_data
from packager.findings import Finding
from packager.jvm.jar_words import BuiltFor
from packager.linker import base_name
from packager.rules import Code
from packager.systems.distributions import clean_system
from packager.systems.kinds import Libc, Os
from packager.systems.platforms import Platform

AROUND_A_CUE = 600  # characters
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_CONTINUED = re.compile(r"\n[ \t]*+(?=Referenced from:|Reason:|Expected in:)|(?<=Problematic frame:)\n")
_AFTER_ERROR_NAME = re.compile(r"(?:Error: |dlopen\(|library:? '?|Library )(/[^:,'\n]+|[A-Za-z]:[\\/][^:,'\n]+)")
_AFTER_FILE_NAME = re.compile(r" (already|being) loaded .*")


class _Pattern(Table, frozen=True, kw_only=True):
    code: Code
    cues: tuple[str, ...]
    pattern: str
    cause: str
    fix: str
    os: BuiltFor = BuiltFor.LINUX
    file: str = "the library"
    is_fallback: bool = False
    is_last_resort: bool = False  # it counts only in a saved error that shows nothing else


@cache
def _patterns(*, as_last_resort: bool) -> list[_Pattern]:
    patterns = load_data("systems/load-errors.toml", dict[str, list[_Pattern]])["errors"]
    return [each for each in patterns if each.is_last_resort == as_last_resort]


def _unescaped(json_string: re.Match[str]) -> str:
    try:
        return f"\n{json.loads(json_string[0], strict=False)}\n"
    except ValueError:
        return json_string[0]


def _as_plain_lines(text: str) -> str:
    """A JSON log holds a whole stack trace in one string."""
    text = re.sub(r'^[^\n{]*+\{\s?".*', lambda line: _JSON_STRING.sub(_unescaped, line[0]), text, flags=re.MULTILINE)
    return _CONTINUED.sub(" ", text.replace("\r", ""))


def _stretches(text: str, patterns: Sequence[_Pattern]) -> Iterator[str]:
    """Yields the part of its line around each cue, in the log's order. Cues that lie close together share one."""
    places = []
    for cue in {cue for known in patterns for cue in known.cues}:
        at = text.find(cue)
        while at >= 0:
            places.append(at)
            line_end = text.find("\n", at, at + AROUND_A_CUE // 2)
            at = text.find(cue, line_end if line_end >= 0 else at + AROUND_A_CUE // 2)
    for at in sorted(places):
        before = text[max(at - AROUND_A_CUE, 0) : at].rpartition("\n")[2]
        yield before + text[at : at + AROUND_A_CUE].partition("\n")[0]


def _how_to_install(needed: str, system: BuiltFor) -> str:
    platform = Platform(system.os or Os.LINUX, libc=Libc.MUSL if system == BuiltFor.MUSL else Libc.GLIBC)
    if command := clean_system(platform).install_command(base_name(needed)):
        return f"Install it where the application runs, as with `{command}`."
    return f"Install {base_name(needed)} where the application runs, or have it loaded first."


def _explained(message: str, patterns: Sequence[_Pattern]) -> tuple[Finding, bool] | None:
    """Explains a message, and tells whether it is only what a loader says when its fallbacks fail too."""
    for known in patterns:
        if any(cue in message for cue in known.cues) and (match := re.search(known.pattern, message)):
            named, values = _AFTER_ERROR_NAME.search(message), match.groupdict("")
            path = _AFTER_FILE_NAME.sub("", named[1]).rstrip() if named else ""
            if path and values.get("needed") == path:
                cause = "does not exist, or is built for another CPU"
                return Finding(Code.MISSING_FILE, path, cause, "Check the file."), False
            if values.get("needed"):
                values["install"] = _how_to_install(values["needed"], known.os)
            file = values.get("name") or path or known.file
            finding = Finding(known.code, file, filled_in(known.cause, values), filled_in(known.fix, values))
            return finding, known.is_fallback
    return None


def findings_in(text: str, *, as_last_resort: bool = False) -> list[Finding]:
    """A loader whose library was refused goes on to look elsewhere, and those failures are no causes."""
    patterns = _patterns(as_last_resort=as_last_resort)
    messages = dict.fromkeys(_stretches(_as_plain_lines(text), patterns))
    found = dict(filter(None, (_explained(message, patterns) for message in messages)))
    return [finding for finding, is_fallback in found.items() if not is_fallback] or list(found)
