"""The answer at a glance: each library, by system."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from packager.binary import is_library_name
from packager.linker import base_name
from packager.verify.results import Finding, Verdict

SHOWN_FLOORS = ("glibc", "macOS")  # where no system is named
ABSENT = "-"
IGNORED = "ignored"
NO_LIBRARY = "(none)"


class Cell(NamedTuple):
    text: str
    state: str = ""  # ok, ignored, or a finding's severity
    finding: Finding | None = None  # the gravest


class Table(NamedTuple):
    columns: list[str]
    rows: list[tuple[str, str, list[Cell]]]  # a jar or a bundle, a library, and a cell for each column


def _needed_by(verdict: Verdict, library: str) -> set[str]:
    """Its own name, and those of all that it loads."""
    dependencies = {file.name: file.dependencies for file in verdict.files}
    names, pending = {library}, [library]
    while pending:
        for need in dependencies.get(pending.pop(), ()):
            if need.file and need.file not in names:
                names.add(need.file)
                pending.append(need.file)
    return names


def _cell(verdict: Verdict, findings: Sequence[Finding]) -> Cell:
    for severity, word in (("error", "FAILED"), ("accepted", "accepted")):
        if finding := next((each for each in findings if each.severity == severity), None):
            return Cell(f"{word}: {finding.code}", severity, finding)
    if findings and not verdict.entry:  # nothing was loaded, so nothing has passed
        return Cell(f"warning: {findings[0].code}", "warning", findings[0])
    floors = (f"{floor.name} {floor.version}+" for floor in verdict.oldest_os if floor.name in SHOWN_FLOORS)
    words = ["ok", verdict.level] if verdict.system else ["ok", verdict.level, *floors]
    return Cell(", ".join(words), "warning" if findings else "ok", next(iter(findings), None))


def _cells(verdict: Verdict, *, is_alone: bool) -> Iterator[tuple[str, Cell]]:
    if verdict.origin is None:
        yield verdict.entry or NO_LIBRARY, _cell(verdict, verdict.findings)
        return
    explained: set[Finding] = set()
    for entry in map(base_name, verdict.entries):
        if not verdict.findings:
            yield entry, _cell(verdict, ())
            continue
        names = _needed_by(verdict, entry)
        # One finding stands for every file that lacks the same library, so its chain may end in another's need.
        needs = (need for file in verdict.files if file.name in names for need in file.dependencies)
        lacking = {base_name(need.name) for need in needs if need.status == "missing"}
        own = [each for each in verdict.findings if base_name(each.file) in names or lacking & set(each.chain[-1:])]
        explained.update(own)
        yield entry, _cell(verdict, own)
    others = [each for each in verdict.findings if each not in explained and each.severity != "warning"]
    for finding in others:
        yield base_name(finding.file) if is_library_name(finding.file) else NO_LIBRARY, _cell(verdict, [finding])
    yield from ((name if is_library_name(name) else NO_LIBRARY, Cell(IGNORED, IGNORED)) for name in verdict.ignored)
    is_an_image_that_started = verdict.runner and not verdict.findings and not is_alone
    if not (others or verdict.entries or verdict.ignored or is_an_image_that_started):
        yield NO_LIBRARY, _cell(verdict, verdict.findings)


def table_of(verdicts: Sequence[Verdict]) -> Table | None:
    """None where there are only bundles and no system was named, since their own first lines say as much."""
    shown = [verdict for verdict in verdicts if (verdict.origin or verdict.system) and verdict.place]
    if not shown:
        return None
    cells: dict[tuple[str, str], dict[str, Cell]] = {}
    columns: dict[str, None] = {}
    verdicts_by_place = Counter(verdict.place for verdict in shown)
    for verdict in shown:
        column = verdict.place
        columns[column] = None
        for library, cell in _cells(verdict, is_alone=verdicts_by_place[column] == 1):
            cells.setdefault((verdict.origin or verdict.target, library), {})[column] = cell
    names = [base_name(source) for source in {source for source, _ in cells}]
    are_names_enough = len(set(names)) == len(names) and all(verdict.origin for verdict in shown)
    rows = [
        (base_name(source) if are_names_enough else source, library, [row.get(each, Cell(ABSENT)) for each in columns])
        for (source, library), row in cells.items()
    ]
    return Table(list(columns), sorted(rows))
