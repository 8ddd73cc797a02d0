"""dyld's `dlopen`."""

from collections.abc import Iterator
from pathlib import Path

from packager.binary import Import, Library, Need
from packager.config.names import matches
from packager.linker.graph import Edge, Unbound
from packager.linker.process import Process, beside, fits

LOADER_PATH, RPATH = "@loader_path", "@rpath/"


def relative_to_loader(path: str) -> str | None:
    """What follows `@loader_path`. `@executable_path` is the JDK's folder, so it finds nothing."""
    return path.removeprefix(LOADER_PATH) if path.partition("/")[0] == LOADER_PATH else None


class MachoProcess(Process):
    _dlopen_caller: Library | None = None

    def callers(self, main: Library) -> list[Library]:
        return [library for library in self.loaded if library.calls_dlopen] or [main]

    def open_now(self, caller: Library, need: Need) -> None:
        self._dlopen_caller = caller
        super().open_now(caller, need)

    def _rpath_owners(self, source: Library) -> Iterator[Library]:
        """The library, then each that led to it. After `dlopen`'s caller comes only the executable, `java`."""
        owner: Library | None = source
        while owner:
            yield owner
            owner = None if owner is self._dlopen_caller else self.loaded[owner]

    def _expansions(self, source: Library, need: Need) -> Iterator[tuple[Library, str]]:
        """Each path to try, with the library that `@loader_path` means in it."""
        if not need.name.startswith(RPATH) and need.kind != "runtime":
            yield source, need.name
            return
        for owner in self._rpath_owners(source):
            for path in owner.rpath:
                yield owner, f"{path.rstrip('/')}/{need.name.removeprefix(RPATH)}"

    def _places(self, source: Library, need: Need) -> Iterator[Path]:
        for owner, path in self._expansions(source, need):
            if (relative := relative_to_loader(path)) is not None:
                yield beside(owner, relative)

    def resolve(self, source: Library, need: Need) -> Edge:
        install_name = RPATH + need.name if need.kind == "runtime" else need.name
        if install_name in self.names and not install_name.startswith(LOADER_PATH):
            return self.found(source, need, self.names[install_name])
        for place in self._places(source, need):
            if (library := self.files.at(place)) and fits(library, self.platform):
                return self.found(source, need, library)
        if self.system.provides(need.name):
            return self.found(source, need, None)
        edge = self.not_found(source, need)
        return Edge(source, need, "absent") if need.kind == "weak" and edge.status == "unusable" else edge

    def load(self, library: Library, parent: Library | None) -> None:
        already_there = len(self.loaded)
        if self._admit(library, parent):
            self._load_dependencies(library)
        for source in list(self.loaded)[already_there:]:
            self._bind(source)

    def _admit(self, library: Library, parent: Library | None) -> bool:
        self.names.setdefault(library.own_name, library)
        return self.admit(library, parent)

    def _load_dependencies(self, source: Library) -> None:
        targets = [self.follow(source, need) for need in source.needs]
        for target in [target for target in targets if target and self._admit(target, source)]:
            self._load_dependencies(target)

    def _supplies(self, edge: Edge, name: str, seen: set[tuple[Library, str]]) -> bool:
        """Also true where the library cannot be inspected: it is the system's, or has its own finding."""
        library = edge.target
        if library is None or edge.status == "unusable":
            return True
        if (library, name) in seen:
            return False
        seen.add((library, name))
        edges = self.edges.get(library, {})
        if forward := library.forwarders.get(name):
            return forward.library in edges and self._supplies(edges[forward.library], forward.name, seen)
        passed_on = (edge for edge in edges.values() if edge.need.kind == "reexport")
        return name in library.exports or any(self._supplies(edge, name, seen) for edge in passed_on)

    def _bind(self, source: Library) -> None:
        edges = self.edges.get(source, {})
        for symbol in source.imports:
            if symbol.library and edges[symbol.library].status == "host":
                self.unchecked.append(Unbound(source, symbol))
            elif not self._is_bound(symbol, edges):
                may_be_the_systems = not symbol.library and matches(symbol.name, self.system.in_every_process)
                outcome = self.unchecked if may_be_the_systems else self.unbound
                outcome.append(Unbound(source, symbol))

    def _is_bound(self, symbol: Import, edges: dict[str, Edge]) -> bool:
        if symbol.library:
            return self._supplies(edges[symbol.library], symbol.name, set())
        # Flat lookup: HotSpot's loads are global here.
        return any(symbol.name in library.exports for library in self.loaded)
