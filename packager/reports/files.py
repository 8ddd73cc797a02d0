"""The files that `--report` names."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from packager.errors import PackagerError, UsageError
from packager.files import output
from packager.reports import html, json, junit, markdown, sarif
from packager.verify.results import Result


class Format(NamedTuple):
    render: Callable[[Result], str]
    mark: bytes  # a regular expression that the start of every report in this format matches


# By the ending of the file's name.
FORMATS = {
    ".html": Format(html.page, rb"<title>Native load report</title>"),
    ".json": Format(json.json_text, rb'^\{\s*"format": 1,\s*"ok": \w+,\s*"bundles"'),
    ".md": Format(markdown.page, rb"^## Native code: "),
    ".sarif": Format(sarif.log, rb'"driver": \{\s*"name": "packager"'),
    ".xml": Format(junit.document, rb'<testsuites name="packager verify-load"'),
}


def _holds_a_report(path: Path) -> bool:
    start = output.existing_start(path)
    return any(re.search(each.mark, start) for each in FORMATS.values())


def clear_earlier_reports(paths: Iterable[Path], inputs: Sequence[Path] = ()) -> None:
    """Empties them, so that a run that stops early, however it stops, leaves no earlier pass behind."""
    for path in paths:
        with suppress(PackagerError):  # `check_report_paths` explains these
            output.refuse_to_replace_inputs(path, inputs)
            if _holds_a_report(path):
                output.write(path, b"")


def check_report_paths(paths: Iterable[Path], inputs: Sequence[Path]) -> None:
    for path in paths:
        if path.suffix.lower() not in FORMATS:
            fix = f"--report takes one file, whose name ends in {', '.join(FORMATS)}."
            raise UsageError("does not have the ending of a report", fix, file=path)
        output.refuse_to_replace_inputs(path, inputs)
        if output.existing_start(path).strip() and not _holds_a_report(path):
            raise UsageError("exists, and is not a report of verify-load", "Give --report another name.", file=path)


def write_report(overall: Result, path: Path) -> None:
    output.write(path, FORMATS[path.suffix.lower()].render(overall).encode(errors="replace"))
