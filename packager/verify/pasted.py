"""Explains the load errors in a stack trace or a log, by `platforms/systems/load-errors.toml`."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from packager.binary import is_library_name
from packager.binary.headers import HEAD_SIZE
from packager.config.distributions import clean_system
from packager.config.keys import Table
from packager.config.names import MANIFEST, filled_in
from packager.config.platforms import Platform
from packager.errors import PackagerError
from packager.formats.tree import INDEX
from packager.linker import base_name
from packager.support import disk
from packager.support.resources import decode, load_data
from packager.verify.inputs.targets import ARCHIVE_NAME
from packager.verify.results import Finding, Verdict, error

STANDARD_INPUT = "-"
MAX_LOG = 64 << 20
LONGEST_MESSAGE = 4000
MOST_FINDINGS = 50
# Only lines with one of these are looked at, which keeps a long log quick.
_MAY_BE_AN_ERROR = re.compile(r"Error|error|Exception|dlopen|\.so\b|\.dll|\.dylib|SIGILL|EXCEPTION_")
_CONTINUES_DYLD = re.compile(r"\n\s*(?=Referenced from:|Reason:|Expected in:)")
_AFTER_ERROR_NAME = re.compile(r"(?:Error: |dlopen\(|library:? '?|Library )(/[^:,'\n]+|[A-Za-z]:[\\/][^:,'\n]+)")
_FILE_NAME_ENDS = re.compile(r" (already|being) loaded .*|\s+$")


class _Pattern(Table, frozen=True, kw_only=True):
    code: str
    pattern: str
    cause: str
    fix: str
    os: str = ""


class Diagnosis(NamedTuple):
    verdict: Verdict
    libraries: list[Path]  # those that it names and that are on this machine


def is_text(location: str) -> bool:
    if location == STANDARD_INPUT:
        return True
    path = disk.user_path(location)
    claims_otherwise = is_library_name(path.name) or ARCHIVE_NAME.search(path.name) or path.name in (INDEX, MANIFEST)
    if claims_otherwise or not os.path.isfile(path):  # noqa: PTH113 - never raises
        return False
    with path.open("rb") as file:
        return path.suffix.lower() in (".txt", ".log") or b"\0" not in file.read(HEAD_SIZE)


def _how_to_install(needed: str, os_name: str) -> str:
    platform = Platform("linux", musl=True) if os_name == "musl" else Platform(os_name)
    if command := clean_system(platform).install_command(base_name(needed)):
        return f"Install it where the application runs, as with `{command}`."
    return f"Install {base_name(needed)} where the application runs, or have it loaded first."


def _finding(message: str, patterns: list[_Pattern]) -> Finding | None:
    named = _AFTER_ERROR_NAME.search(message)
    path = _FILE_NAME_ENDS.sub("", named[1]) if named else ""
    for known in patterns:
        if match := re.search(known.pattern, message):
            values = match.groupdict("")
            if path and values.get("needed") == path:
                return error("missing-file", path, "does not exist, or is built for another CPU", "Check the file.")
            if values.get("needed"):
                values["install"] = _how_to_install(values["needed"], known.os)
            file = values.get("name") or path or "the library"
            return error(known.code, file, filled_in(known.cause, values), filled_in(known.fix, values))
    return None


def _findings(text: str) -> Iterator[Finding]:
    patterns = load_data("systems/load-errors.toml", dict[str, list[_Pattern]])["errors"]
    lines = _CONTINUES_DYLD.sub(" ", text.replace("\r", "")).split("\n")
    for message in dict.fromkeys(line[:LONGEST_MESSAGE] for line in lines if _MAY_BE_AN_ERROR.search(line)):
        if finding := _finding(message, patterns):
            yield finding


def _read(location: str) -> bytes:
    if location == STANDARD_INPUT:
        return sys.stdin.buffer.read(MAX_LOG + 1)
    with disk.user_path(location).open("rb") as file:
        return file.read(MAX_LOG + 1)


def diagnose(location: str) -> Diagnosis:
    label = "standard input" if location == STANDARD_INPUT else location
    data = _read(location)
    if len(data) > MAX_LOG:
        raise PackagerError(f"{label} is above the limit of {MAX_LOG >> 20} MiB. Give only the stack trace.")
    findings = list(dict.fromkeys(_findings(data.decode("utf-8-sig", errors="replace"))))[:MOST_FINDINGS]
    if not findings:
        decode(data[:HEAD_SIZE].rpartition(b"\n")[0], label)  # says so if it is UTF-16, or a web page
        raise PackagerError(
            f"{label} is text, and holds no load error that is known. Give the whole stack trace, with each "
            "'Caused by', or name a jar or a library."
        )
    paths = dict.fromkeys(finding.file for finding in findings if os.path.isabs(finding.file))  # noqa: PTH117
    here = [Path(path) for path in paths if os.path.isfile(path)]  # noqa: PTH113 - never raises
    return Diagnosis(Verdict(platform="unknown", target=label, findings=tuple(findings)), here)
