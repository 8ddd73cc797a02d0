"""Results as one self-contained HTML page."""

from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from packager.files.resources import render
from packager.linker import base_name
from packager.reports.digest import Digest, title_of
from packager.reports.table import table_of
from packager.reports.text import level_text, minimum_versions_text
from packager.rules import Code
from packager.verify.results import ResolvedDependency, Result, TargetResult

WIDTH, HEIGHT, COLUMN, ROW, MARGIN = 200, 38, 270, 52, 8
BROKEN = ("missing", "unreachable", "unusable")


class Node(NamedTuple):
    name: str
    state: str
    caption: str
    x: int
    y: int


class Arrow(NamedTuple):
    start: Node
    end: Node
    style: str
    title: str


class Drawing(NamedTuple):
    nodes: list[Node]
    arrows: list[Arrow]
    width: int
    height: int


def _columns(names: list[str], links: list[tuple[str, str]]) -> dict[str, int]:
    """Puts each library to the right of all that need it, except where they form a cycle."""
    needed_by: dict[str, list[str]] = {name: [] for name in names}
    for source, target in links:
        needed_by[target].append(source)
    while True:
        try:
            order = list(TopologicalSorter(needed_by).static_order())
            break
        except CycleError as error:
            cycle = error.args[1]
            needed_by[cycle[-1]].remove(cycle[-2])
    column: dict[str, int] = {}
    for name in order:
        column[name] = max((column[source] + 1 for source in needed_by[name]), default=0)
    return column


def _arrow_style(dependency: ResolvedDependency) -> str:
    if dependency.status in BROKEN:
        return "broken"
    return "later" if dependency.kind in ("runtime", "delay") else ""


def draw(result: TargetResult) -> Drawing:
    """Returns the dependency graph, without the system's libraries."""
    errors = (finding for finding in result.findings if finding.severity == "error")
    faulty = {
        base_name(finding.file)
        for finding in errors
        if finding.code not in (Code.MISSING_DEPENDENCY, Code.UNREACHABLE_DEPENDENCY)
    }
    boxes = {
        file.name: ("broken" if file.name in faulty else "found", f"{file.size / 1e6:,.1f} MB") for file in result.files
    }
    edges = []
    for file in result.files:
        for dependency in file.dependencies:
            if dependency.status != "system":
                name = dependency.file or base_name(dependency.name)
                name = next((known for known in boxes if known.lower() == name.lower()), name)
                caption = "from the host" if dependency.status == "host" else dependency.status
                boxes.setdefault(name, ("broken" if dependency.status in BROKEN else "host", caption))
                edges.append((file.name, name, dependency))
    column = _columns(list(boxes), [(source, target) for source, target, _ in edges])
    filled = defaultdict[int, int](int)
    nodes = {}
    for name, box in boxes.items():
        # Odd columns sit half a row lower, so that long edges pass between their boxes.
        top = MARGIN + ROW // 2 if column[name] % 2 else MARGIN
        y = top + ROW * filled[column[name]]
        nodes[name] = Node(name, *box, MARGIN + COLUMN * column[name], y)
        filled[column[name]] += 1
    arrows = [
        Arrow(
            nodes[source],
            nodes[target],
            _arrow_style(dependency),
            f"{source} to {dependency.name}: {dependency.status}",
        )
        for source, target, dependency in sorted(edges, key=lambda edge: edge[2].status in BROKEN)
    ]
    right = max((node.x for node in nodes.values()), default=0) + WIDTH
    bottom = max((node.y for node in nodes.values()), default=0) + HEIGHT
    return Drawing(list(nodes.values()), arrows, right + MARGIN, bottom + MARGIN)


def page(overall: Result) -> str:
    digest = Digest.of(overall)
    causes = digest.causes()
    numbers = {
        (result.place, finding): number for number, each in enumerate(causes, 1) for result, finding in each.cases
    }
    filters = {
        "level": level_text,
        "minimum_versions": minimum_versions_text,
        "draw": draw,
        "title": title_of,
        "name": base_name,
    }
    values = {"digest": digest, "causes": causes, "cause_numbers": numbers, "table": table_of(overall.bundles)}
    return render("report.html.j2", filters, result=overall, width=WIDTH, height=HEIGHT, **values)
