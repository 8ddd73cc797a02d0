"""The result of a simulated load."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from packager.binary import Import, Library, Need

Status = Literal[
    "found",
    "system",  # a clean system has it
    "host",  # the bundle declares that the host supplies it
    "absent",  # missing, but optional
    "missing",
    "unreachable",  # among the files, where the loader would not look; followed all the same
    "unusable",  # damaged, or for another machine
]


class Edge(NamedTuple):
    source: Library
    need: Need
    status: Status
    target: Library | None = None


class Unbound(NamedTuple):
    """A symbol that nothing supplies. With an empty name, a whole symbol version is missing."""

    library: Library
    symbol: Import


@dataclass(frozen=True)
class Graph:
    libraries: Mapping[Library, Library | None]  # each loaded library, with the one that loaded it
    edges: tuple[Edge, ...]
    unbound: tuple[Unbound, ...]
    notes: tuple[str, ...] = ()

    def chain(self, library: Library | None) -> tuple[str, ...]:
        names = []
        while library:
            names.append(library.name)
            library = self.libraries.get(library)
        return tuple(reversed(names))

    def links(self, library: Library) -> list[tuple[Need, Library]]:
        """The other loaded libraries that this one needs."""
        return [
            (edge.need, edge.target)
            for edge in self.edges
            if edge.source is library and edge.target and edge.target is not library and edge.status != "unusable"
        ]

    def dependencies_first(self, roots: Iterable[Library], *, at_run_time: bool = True) -> list[Library]:
        """The roots and all they need, each after its dependencies unless they form a cycle."""
        seen, order = set[Library](), list[Library]()

        def visit(library: Library) -> None:
            if library not in seen:
                seen.add(library)
                for need, target in self.links(library):
                    if at_run_time or need.kind != "runtime":
                        visit(target)
                order.append(library)

        for root in roots:
            visit(root)
        return order
