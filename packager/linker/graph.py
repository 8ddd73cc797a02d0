"""The result of a simulated load."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from packager.binary import Dependency, Import, Library
from packager.binary.elf_relocations import lazy_imports
from packager.systems.distributions import Distribution
from packager.systems.kinds import BinaryFormat

Status = Literal[
    "found",
    "system",  # a clean system has it
    "host",  # the bundle declares that the host supplies it
    "absent",  # missing, but optional
    "missing",
    "unreachable",  # among the files, where the dynamic linker would not look; followed all the same
    "unusable",  # damaged, or for another machine
]

# The kinds of need that are met while a library loads, and not at some later call.
AT_LOAD_TIME = ("link", "weak", "reexport", "forward")


class Edge(NamedTuple):
    source: Library
    dependency: Dependency
    status: Status
    target: Library | None = None
    system_path: str = ""  # the system's library that dyld takes, where the need names another path

    @property
    def is_broken(self) -> bool:
        return self.status in ("missing", "unreachable", "unusable")


class Unbound(NamedTuple):
    """An import that was not found. With an empty name, a whole symbol version is missing."""

    library: Library
    symbol: Import


@dataclass(frozen=True)
class Graph:
    libraries: Mapping[Library, Library | None]  # each loaded library, with the one that loaded it
    edges: tuple[Edge, ...]
    unbound: tuple[Unbound, ...]
    distribution: Distribution
    unchecked: tuple[Unbound, ...] = ()  # imports that a library of the host may supply
    redirected: frozenset[Library] = frozenset()  # DLLs that an embedded manifest loaded

    @cached_property
    def _edges_by_source(self) -> dict[Library, list[Edge]]:
        by_source: dict[Library, list[Edge]] = {}
        for edge in self.edges:
            by_source.setdefault(edge.source, []).append(edge)
        return by_source

    @cached_property
    def put_off(self) -> frozenset[Unbound]:
        """Returns the unbound symbols that fail at a call and not at the load, since HotSpot asks for lazy binding."""
        libraries = {each.library for each in self.unbound if each.library.format == BinaryFormat.ELF}
        lazy = {library: lazy_imports(library, self.distribution.libc) for library in libraries}
        return frozenset(
            each for each in self.unbound if each.symbol.name and each.symbol.name in lazy.get(each.library, ())
        )

    def edges_from(self, library: Library) -> list[Edge]:
        return self._edges_by_source.get(library, [])

    def may_not_matter(self, edge: Edge) -> bool:
        """A broken edge may be optional, be met by the system, or come from one of several callers of `dlopen`."""
        if edge.dependency.kind == "runtime":
            return any(other.dependency == edge.dependency and other.status == "found" for other in self.edges)
        return edge.dependency.kind == "weak" or bool(edge.system_path)

    def failures(self) -> list[Edge]:
        return [edge for edge in self.edges if edge.is_broken and not self.may_not_matter(edge)]

    def chain(self, library: Library | None) -> tuple[str, ...]:
        """Returns the names of the libraries through which this one came to be loaded, and then its own."""
        names = []
        while library:
            names.append(library.name)
            library = self.libraries.get(library)
        return tuple(reversed(names))

    def links(self, library: Library) -> list[tuple[Dependency, Library]]:
        """Returns the other loaded libraries that this one needs."""
        return [
            (edge.dependency, edge.target)
            for edge in self.edges_from(library)
            if edge.target and edge.target is not library and edge.status != "unusable"
        ]

    def dependencies_first(self, roots: Iterable[Library], kinds: Container[str] | None = None) -> list[Library]:
        """Returns the roots and all they need, each after its dependencies unless they form a cycle.

        With `kinds`, only needs of those kinds are followed.
        """
        seen: set[Library] = set()
        order: list[Library] = []
        # A stack in place of recursion, since a chain can be deeper than Python allows.
        stack = [(root, False) for root in reversed(list(roots))]
        while stack:
            library, dependencies_done = stack.pop()
            if dependencies_done:
                order.append(library)
            elif library not in seen:
                seen.add(library)
                stack.append((library, True))
                targets = [
                    target for dependency, target in self.links(library) if kinds is None or dependency.kind in kinds
                ]
                stack += [(target, False) for target in reversed(targets)]
        return order

    @property
    def host_requirements(self) -> tuple[str, ...]:
        return tuple(sorted({base_name(edge.dependency.name) for edge in self.edges if edge.status == "host"}))


def base_name(reference: str) -> str:
    return reference.replace("\\", "/").rpartition("/")[2]
