"""The answer at a glance: each library, by system."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from packager.binary import is_library_name
from packager.findings import Finding, WarningReason
from packager.linker import base_name
from packager.reports.digest import WORDS
from packager.verify.results import TargetResult

SHOWN_MINIMUMS = ("glibc", "macOS")  # where no system is named
ABSENT = "-"
IGNORED = "ignored"
NO_LIBRARY = "(none)"


class Cell(NamedTuple):
    text: str
    state: str = ""  # ok, ignored, or a finding's severity
    finding: Finding | None = None  # the gravest


class ResultTable(NamedTuple):
    columns: list[str]
    rows: list[tuple[str, str, list[Cell]]]  # a jar or a bundle, a library, and a cell for each column


def _needed_by(result: TargetResult, library: str) -> set[str]:
    """Returns a library's name, and the names of all that it loads."""
    dependencies = {file.name: file.dependencies for file in result.files}
    names, pending = {library}, [library]
    while pending:
        for dependency in dependencies.get(pending.pop(), ()):
            if dependency.file and dependency.file not in names:
                names.add(dependency.file)
                pending.append(dependency.file)
    return names


def _cell(result: TargetResult, findings: Sequence[Finding]) -> Cell:
    for severity, word in WORDS.items():
        if finding := next((each for each in findings if each.severity == severity), None):
            return Cell(f"{word}: {finding.code}", severity, finding)
    for each in findings:
        if not result.entry or each.warning_reason == WarningReason.FALLS_BACK:  # it is not loaded, so it is not "ok"
            return Cell(f"warning: {each.code}", "warning", each)
    minimum_versions = (
        f"{minimum.name} {minimum.version}+" for minimum in result.oldest_os if minimum.name in SHOWN_MINIMUMS
    )
    words = ["ok", result.level] if result.system else ["ok", result.level, *minimum_versions]
    return Cell(", ".join(words), "warning" if findings else "ok", next(iter(findings), None))


def _cells(result: TargetResult, *, is_alone: bool) -> Iterator[tuple[str, Cell]]:
    if result.origin is None:
        yield result.entry or NO_LIBRARY, _cell(result, result.findings)
        return
    explained: set[Finding] = set()
    for entry in map(base_name, result.entries):
        if not result.findings:
            yield entry, _cell(result, ())
            continue
        names = _needed_by(result, entry)
        # One finding stands for every file that lacks the same library, so its chain may end in another's need.
        dependencies = (dependency for file in result.files if file.name in names for dependency in file.dependencies)
        lacking = {base_name(dependency.name) for dependency in dependencies if dependency.status == "missing"}
        own = [each for each in result.findings if base_name(each.file) in names or lacking & set(each.chain[-1:])]
        explained.update(own)
        yield entry, _cell(result, own)
    others = [each for each in result.findings if each not in explained and each.severity != "warning"]
    for finding in others:
        yield base_name(finding.file) if is_library_name(finding.file) else NO_LIBRARY, _cell(result, [finding])
    yield from ((name if is_library_name(name) else NO_LIBRARY, Cell(IGNORED, IGNORED)) for name in result.ignored)
    is_an_image_that_started = result.runner and not result.findings and not is_alone
    if not (others or result.entries or result.ignored or is_an_image_that_started):
        yield NO_LIBRARY, _cell(result, result.findings)


def table_of(results: Sequence[TargetResult]) -> ResultTable | None:
    """Makes the table. There is none for bundles with no named system, since their own first lines say as much."""
    shown = [result for result in results if (result.origin or result.system) and result.place]
    if not shown:
        return None
    cells: dict[tuple[str, str], dict[str, Cell]] = {}
    columns: dict[str, None] = {}
    results_by_place = Counter(result.place for result in shown)
    for result in shown:
        column = result.place
        columns[column] = None
        for library, cell in _cells(result, is_alone=results_by_place[column] == 1):
            cells.setdefault((result.origin or result.target, library), {})[column] = cell
    names = [base_name(source) for source in {source for source, _ in cells}]
    are_names_enough = len(set(names)) == len(names) and all(result.origin for result in shown)
    rows = [
        (base_name(source) if are_names_enough else source, library, [row.get(each, Cell(ABSENT)) for each in columns])
        for (source, library), row in cells.items()
    ]
    return ResultTable(list(columns), sorted(rows))
