"""Reads a stack trace, a log or a crash report."""

import gzip
import json
import os
import re
import sys
import zipfile
from pathlib import Path

from packager.binary import is_library_name
from packager.binary.headers import HEAD_SIZE
from packager.errors import PackagerError
from packager.files.archive_streams import explaining_damage
from packager.files.resources import refuse_web_page
from packager.inputs.bundle import Bundle
from packager.inputs.files import ARCHIVE_NAME
from packager.inputs.kinds import Context, ErrorLog, Input, Location
from packager.jvm.java_command import without_option_lines
from packager.jvm.load_errors import findings_in

STANDARD_INPUT = "-"
SHELL_PIPES = ("/dev/fd/", "/proc/self/fd/", "/dev/stdin")  # any other pipe may never get a writer
MAX_LOG = 64 << 20
MOST_FINDINGS = 50
_LOG_NAME = re.compile(r"\.(txt|log|out|json|jsonl)(\.[0-9-]+)?(\.gz)?$", re.IGNORECASE)


def _is_log(location: Location) -> bool:
    path = location.path
    if not location.is_file:
        return location.text.startswith(SHELL_PIPES) and os.path.exists(path) and path.is_fifo()  # noqa: PTH110
    if is_library_name(path.name) or ARCHIVE_NAME.search(path.name) or zipfile.is_zipfile(path):
        return False
    with path.open("rb") as file:
        head = file.read(HEAD_SIZE)
    return bool(_LOG_NAME.search(path.name)) or b"\0" not in head or json.detect_encoding(head) == "utf-16"


def _content(location: Location) -> bytes:
    if location.text == STANDARD_INPUT:
        return sys.stdin.buffer.read(MAX_LOG + 1) if sys.stdin else b""
    opener = gzip.open if location.path.suffix.lower() == ".gz" else open
    with explaining_damage(location.label), opener(location.path, "rb") as file:
        return file.read(MAX_LOG + 1)


def read(location: Location, _context: Context) -> Input | None:
    """Reads an error log, and finds the libraries that it names and that are on this machine."""
    if location.text != STANDARD_INPUT and not _is_log(location):
        return None
    data, label = _content(location), location.label
    if len(data) > MAX_LOG:
        raise PackagerError(f"is above the limit of {MAX_LOG >> 20} MiB", "Give only the stack trace.", file=label)
    text = without_option_lines(data.decode(json.detect_encoding(data), errors="replace"))
    findings = (findings_in(text) or findings_in(text, as_last_resort=True))[:MOST_FINDINGS]
    if not findings:
        refuse_web_page(data[:HEAD_SIZE], label)
        fix = "Give the whole stack trace, with each 'Caused by', or name a jar or a library."
        raise PackagerError("is text, and holds no load error that is known" if data else "is empty", fix, file=label)
    named = dict.fromkeys(finding.file for finding in findings if os.path.isabs(finding.file))  # noqa: PTH117
    here = [Path(path).resolve() for path in named if os.path.isfile(path)]  # noqa: PTH113 - never raises
    return ErrorLog(label, findings, [Bundle(str(path), path.parent, entry=path) for path in here])
