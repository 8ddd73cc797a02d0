"""What the dynamic linkers share: the state of one process, and what to do when a search fails."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from packager.binary import Dependency, Library
from packager.linker.graph import Edge, Graph, Status, Unbound, base_name
from packager.systems.distributions import Distribution
from packager.systems.operating_systems import operating_system
from packager.systems.platforms import Platform


class Files(Protocol):
    """The libraries on offer. Asking twice gives the same object."""

    def at(self, path: Path, /) -> Library | None:
        """Returns the file at this place, which is all that a real dynamic linker can ask."""

    def named(self, name: str) -> Library | None:
        """Returns a file of this name, wherever it lies."""


def beside(library: Library, relative: str) -> Path:
    return Path(f"{library.path.parent}/{relative}")


def fits(library: Library, platform: Platform) -> bool:
    return (library.os, library.arch) == (platform.os, platform.arch)


class Process(ABC):
    def __init__(
        self, platform: Platform, files: Files, on_host: Callable[[str], bool], distribution: Distribution
    ) -> None:
        self.platform = platform
        self.distribution = distribution
        self.system = operating_system(platform.os)
        self.files = files
        self.on_host = on_host
        self.loaded: dict[Library, Library | None] = {}
        self.names: dict[str, Library | None] = {}  # names answered without a search; None is the system's
        self.edges: dict[Library, dict[str, Edge]] = {}
        self.unbound: list[Unbound] = []
        self.unchecked: list[Unbound] = []
        self.redirected: set[Library] = set()
        self._ever_loaded: dict[Library, Library | None] = {}

    @abstractmethod
    def load(self, library: Library, parent: Library | None) -> None:
        """Loads a library with its dependencies, and binds its symbols."""

    @abstractmethod
    def resolve(self, source: Library, dependency: Dependency) -> Edge:
        """Searches for one dependency."""

    def admit(self, library: Library, parent: Library | None) -> bool:
        """Adds a library to the process, unless it is there already."""
        if library in self.loaded:
            return False
        self.loaded[library] = parent
        self._ever_loaded.setdefault(library, parent)
        return True

    def found(self, source: Library, dependency: Dependency, target: Library | None) -> Edge:
        if target is None:
            return Edge(source, dependency, "system")
        return Edge(source, dependency, "found" if fits(target, self.platform) else "unusable", target)

    def not_found(self, source: Library, dependency: Dependency) -> Edge:
        name = base_name(dependency.name)
        if self.on_host(name) or self.distribution.has_added(name):
            return Edge(source, dependency, "host")
        target = self.files.named(name)
        if target is None:
            return Edge(source, dependency, "absent" if dependency.kind == "weak" else "missing")
        status: Status = "unreachable" if fits(target, self.platform) else "unusable"
        return Edge(source, dependency, status, target)

    def record(self, edge: Edge) -> Edge:
        """Keeps the first outcome of each search, unless a later one is a failure that it was not."""
        by_name = self.edges.setdefault(edge.source, {})
        first = by_name.setdefault(edge.dependency.name, edge)
        if first.status == "found" and edge.status == "unreachable":
            by_name[edge.dependency.name] = edge
        return by_name[edge.dependency.name]

    def follow(self, source: Library, dependency: Dependency) -> Library | None:
        """Records the search for a dependency, and returns the library to load, if there is one."""
        edge = self.record(self.resolve(source, dependency))
        return edge.target if edge.status != "unusable" else None

    def callers(self, main: Library) -> list[Library]:
        """Returns the libraries that may be the one to open another by name, where it matters which does."""
        return [main]

    def open_now(self, caller: Library, dependency: Dependency) -> None:
        if target := self.follow(caller, dependency):
            self.load(target, caller)

    def open_later(self, caller: Library, dependency: Dependency) -> None:
        """Simulates a load at some later time, which therefore cannot rely on any other such load."""
        loaded, names = dict(self.loaded), dict(self.names)
        self.open_now(caller, dependency)
        self.loaded, self.names = loaded, names

    def start(self, program: Library) -> None:
        self.load(program, None)

    def run(self, program: Library) -> None:
        """Simulates the start of a program, in a process of its own."""
        loaded, names = self.loaded, self.names
        self.loaded, self.names = {}, {}
        self.start(program)
        self.loaded, self.names = loaded, names

    def finish(self) -> Graph:
        return Graph(
            libraries=self._ever_loaded,
            edges=tuple(edge for by_name in self.edges.values() for edge in by_name.values()),
            unbound=tuple(dict.fromkeys(self.unbound)),
            distribution=self.distribution,
            unchecked=tuple(dict.fromkeys(self.unchecked)),
            redirected=frozenset(self.redirected),
        )
