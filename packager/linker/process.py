"""What the three loaders share: the state of one process, and what to do when a search fails."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from packager.binary import Library, Need
from packager.linker.graph import Edge, Graph, Status, Unbound
from packager.systems import load_system
from packager.target import Platform


class Files(Protocol):
    """The libraries on offer. Asking twice gives the same object."""

    def at(self, path: Path, /) -> Library | None:
        """The file at this place, which is all that a real loader can ask."""

    def named(self, name: str) -> Library | None:
        """A file of this name, wherever it lies."""


def base_name(reference: str) -> str:
    return reference.replace("\\", "/").rpartition("/")[2]


def beside(library: Library, relative: str) -> Path:
    return Path(f"{library.path.parent}/{relative}")


def fits(library: Library, platform: Platform) -> bool:
    return (library.os, library.arch) == (platform.os, platform.arch)


class Process(ABC):
    def __init__(self, platform: Platform, files: Files, on_host: Callable[[str], bool]) -> None:
        self.platform = platform
        self.system = load_system(platform.os)
        self.files = files
        self.on_host = on_host
        self.loaded: dict[Library, Library | None] = {}
        self.names: dict[str, Library | None] = {}  # names answered without a search; None is the system's
        self.edges: dict[Library, dict[str, Edge]] = {}
        self.unbound: list[Unbound] = []
        self.notes: list[str] = []
        self._ever_loaded: dict[Library, Library | None] = {}

    @abstractmethod
    def load(self, library: Library, parent: Library | None) -> None:
        """Loads a library with its dependencies, and binds its symbols."""

    @abstractmethod
    def resolve(self, source: Library, need: Need) -> Edge:
        """Searches for one dependency."""

    def admit(self, library: Library, parent: Library | None) -> bool:
        """Adds a library to the process, unless it is there already."""
        if library in self.loaded:
            return False
        self.loaded[library] = parent
        self._ever_loaded.setdefault(library, parent)
        return True

    def found(self, source: Library, need: Need, target: Library | None) -> Edge:
        if target is None:
            return Edge(source, need, "system")
        return Edge(source, need, "found" if fits(target, self.platform) else "unusable", target)

    def not_found(self, source: Library, need: Need) -> Edge:
        name = base_name(need.name)
        if self.on_host(name):
            return Edge(source, need, "host")
        target = self.files.named(name)
        if target is None:
            return Edge(source, need, "absent" if need.kind == "weak" else "missing")
        status: Status = "unreachable" if fits(target, self.platform) else "unusable"
        return Edge(source, need, status, target)

    def follow(self, source: Library, need: Need) -> Library | None:
        """Records the search for a dependency, and returns the library to load, if there is one."""
        edge = self.edges.setdefault(source, {}).setdefault(need.name, self.resolve(source, need))
        return edge.target if edge.status != "unusable" else None

    def open_later(self, source: Library, need: Need) -> None:
        """A load at some later time, which therefore cannot rely on any other such load."""
        state = dict(self.loaded), dict(self.names)
        if target := self.follow(source, need):
            self.load(target, source)
        self.loaded, self.names = state

    def finish(self) -> Graph:
        edges = tuple(edge for by_name in self.edges.values() for edge in by_name.values())
        unbound, notes = dict.fromkeys(self.unbound), dict.fromkeys(self.notes)
        return Graph(self._ever_loaded, edges, tuple(unbound), tuple(notes))
