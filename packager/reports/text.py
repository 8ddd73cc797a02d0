"""Results as text for a terminal."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from packager.findings import Finding
from packager.linker import base_name
from packager.reports.digest import Cause, Digest
from packager.reports.table import ResultTable, table_of
from packager.support.text import counted, in_columns, printable, some
from packager.verify.results import OUR_LOADER, Result, TargetResult

WIDTH = 100
FEW_ROWS = 8
MOST_ACTIONS = 6
SHOWN_STATES = ("ok", "warning", "ignored")  # failures have their own paragraphs
_GLUE = "\0"  # `printable` lets none through
SHORT_CHAIN = 2  # the message names both its files


def level_text(result: TargetResult) -> str:
    if result.level == "static" or result.runner is None:
        return result.level
    return f"{result.level} ({', on '.join(filter(None, (result.runner, result.loaded_on)))})"


def minimum_versions_text(result: TargetResult) -> str:
    return ", ".join(
        f"{minimum.name} {minimum.version} ({minimum.file})" if minimum.file else f"{minimum.name} {minimum.version}"
        for minimum in result.oldest_os
    )


def _errors_first(finding: Finding) -> bool:
    return finding.severity != "error"


def _wrapped(text: str, first: str, rest: str) -> list[str]:
    """A command between backquotes stays on one line."""
    glued = re.sub("`[^`]*`", lambda command: command[0].replace(" ", _GLUE), printable(text))
    lines = textwrap.wrap(
        glued, WIDTH, initial_indent=first, subsequent_indent=rest, break_long_words=False, break_on_hyphens=False
    )
    return [line.replace(_GLUE, " ") for line in lines]


def _finding_lines(finding: Finding) -> Iterator[str]:
    yield f"  {finding.severity} {finding.code}: {finding.file} {finding.explanation}"
    if len(finding.chain) > SHORT_CHAIN:
        yield f"    chain: {' -> '.join(finding.chain)}"
    yield f"    reason: {finding.reason}" if finding.reason else f"    fix: {finding.fix}"


def _bundle_lines(result: TargetResult) -> Iterator[str]:
    title = " ".join(filter(None, (result.platform, result.version, result.system and f"on {result.system}")))
    if result.platform == "unknown" and result.entry is None:
        yield f"{result.target}:" if result.ok else f"{result.target}: FAILED"
    else:
        outcome = result.outcome.upper() if not result.ok else "accepted" if result.has_failed else "ok"
        yield f"{title}: {outcome}, level: {level_text(result)}"
        yield f"  {result.target}"
    if result.files:
        megabytes = sum(file.size for file in result.files) / 1e6
        count = "1 library" if len(result.files) == 1 else f"{len(result.files)} libraries"
        yield f"  loads {result.entry}: {count}, {megabytes:,.0f} MB"
    if result.oldest_os:
        yield f"  oldest OS: {minimum_versions_text(result)}"
    if result.host_requirements:
        yield f"  the host must supply: {', '.join(result.host_requirements)}"
    if result.host_missing is not None:
        yield f"  this machine lacks: {', '.join(result.host_missing) or 'none of them'}"
    for finding in sorted(result.findings, key=_errors_first):
        yield from _finding_lines(finding)
    yield from (f"  note: {note}" for note in result.notes)


def _cause_lines(cause: Cause, *, name_places: bool) -> Iterator[str]:
    finding = cause.finding
    where = f" on {', '.join(cause.places)}" if name_places else ""
    yield from _wrapped(f"{finding.severity} {finding.code}{where}: {cause.statement}", "", "    ")
    for jar in cause.jars:
        yield from _wrapped(jar, "  in ", "    ")
    if len(cause.cases) == 1 and len(finding.chain) > SHORT_CHAIN:
        yield from _wrapped(" -> ".join(finding.chain), "  chain: ", "    ")
    yield from _wrapped(finding.reason or finding.fix, "  reason: " if finding.reason else "  fix: ", "    ")


def _action_lines(digest: Digest) -> Iterator[str]:
    """With one cause, its own fix says as much."""
    actions = digest.actions()
    if sum(action.errors for action in actions) > 1:
        yield "To do:"
        for number, action in enumerate(actions[:MOST_ACTIONS], 1):
            yield from _wrapped(f"{action.text} Fixes {counted(action.errors, 'error')}.", f"  {number}. ", "     ")
        if rest := actions[MOST_ACTIONS:]:
            yield f"  The findings below explain the other {counted(sum(each.errors for each in rest), 'error')}."


def _note_lines(digest: Digest) -> Iterator[str]:
    for note, jars in digest.notes().items():
        yield from _wrapped(f"note on {some(jars)}: {note}", "", "    ")


def _table_lines(table: ResultTable) -> Iterator[str]:
    rows = [[source, library, *(cell.text for cell in cells)] for source, library, cells in table.rows]
    return in_columns([["", "library", *table.columns], *rows])


def _load_test_lines(results: Sequence[TargetResult]) -> Iterator[str]:
    """Yields what really ran, which is seldom the very system that was named."""
    return iter(dict.fromkeys(f"{each.place}: {level_text(each)}" for each in results if each.level != "static"))


def _loader_lines(results: Sequence[TargetResult]) -> Iterator[str]:
    """Says whose loader ran. Jars are named only where the tool has loaded the libraries itself."""
    loaded = [result for result in results if result.loader and result.level != "static"]
    ours = dict.fromkeys(base_name(each.origin or "") for each in loaded if each.loader == OUR_LOADER)
    own = {each.origin for each in loaded if each.loader != OUR_LOADER}
    if own:
        yield f"through the jar's own loader: {len(own)} {'jar' if len(own) == 1 else 'jars'}"
    if ours:
        yield f"by packager, without the jar's own loader: {some(list(ours))}"


def _few_rows(table: ResultTable) -> list[str]:
    """Returns the table if it is small, or else its passes one to a line if they are few."""
    lines = list(_table_lines(table))
    if len(table.rows) <= FEW_ROWS and max(map(len, lines)) <= WIDTH:
        return lines
    cells = (
        (source, library, *each) for source, library, row in table.rows for each in zip(table.columns, row, strict=True)
    )
    shown = [
        f"{cell.text} on {place}: {library} in {source}"
        for source, library, place, cell in cells
        if cell.state in SHOWN_STATES
    ]
    return [line for text in shown for line in _wrapped(text, "", "    ")] if len(shown) <= FEW_ROWS else []


def _application_blocks(overall: Result, table: ResultTable, *, verbose: bool) -> Iterator[Iterable[str]]:
    everything = Digest.of(overall)
    of_jars = Digest([result for result in overall.bundles if result.origin], overall.suggestions)
    yield in_columns(everything.outcomes())
    yield _action_lines(of_jars)
    causes, name_places = of_jars.causes(), len(table.columns) > 1
    grave = [cause for cause in causes if cause.finding.severity in ("error", "incomplete")]
    yield from (_cause_lines(cause, name_places=name_places) for cause in grave)
    yield _table_lines(table) if verbose else _few_rows(table)
    load_tests = chain(_load_test_lines(of_jars.results), _loader_lines(of_jars.results))
    yield (line for text in load_tests for line in _wrapped(text, "", "    "))
    yield from (_cause_lines(cause, name_places=name_places) for cause in causes[len(grave) :])
    yield _note_lines(of_jars)


def summary(overall: Result, *, verbose: bool = False) -> str:
    """Returns the text for a terminal. With `verbose` it has the whole table, however wide."""
    table = table_of(overall.bundles)
    blocks = list(_application_blocks(overall, table, verbose=verbose)) if table else []
    blocks += [_bundle_lines(result) for result in overall.bundles if not result.origin]
    if len(overall.nothing_to_load) > 1 or (overall.nothing_to_load and any(each.entry for each in overall.bundles)):
        blocks.append(_wrapped(f"Nothing to load in {some(list(overall.nothing_to_load))}.", "", "    "))
    return "\n\n".join(filter(None, ("\n".join(map(printable, block)) for block in blocks)))


def failures_text(overall: Result) -> str:
    """Returns the errors alone."""
    causes = (cause for cause in Digest.of(overall).causes() if cause.finding.severity == "error")
    return "\n\n".join("\n".join(_cause_lines(cause, name_places=False)) for cause in causes)
