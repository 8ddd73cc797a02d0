"""dyld's `dlopen`."""

from collections.abc import Iterator
from pathlib import Path

from packager.binary import Import, Library, Need
from packager.linker.graph import Edge, Unbound
from packager.linker.process import Process, beside, fits

LOADER_PATH, RPATH = "@loader_path", "@rpath/"


def relative_to_loader(path: str) -> str | None:
    """What follows `@loader_path`. `@executable_path` is the JDK's folder, so it finds nothing."""
    return path.removeprefix(LOADER_PATH) if path.partition("/")[0] == LOADER_PATH else None


class MachoProcess(Process):
    def _expansions(self, source: Library, need: Need) -> Iterator[tuple[Library, str]]:
        """Each path to try, with the library that `@loader_path` means in it."""
        if not need.name.startswith(RPATH) and need.kind != "runtime":
            yield source, need.name
            return
        owner: Library | None = source
        while owner:
            yield from ((owner, f"{path.rstrip('/')}/{need.name.removeprefix(RPATH)}") for path in owner.rpath)
            owner = self.loaded[owner]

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
        before = set(self.loaded)
        if self._admit(library, parent):
            self._load_dependencies(library)
        for source in [new for new in self.loaded if new not in before]:
            self.unbound += (Unbound(source, symbol) for symbol in self._unbound(source))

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

    def _unbound(self, source: Library) -> Iterator[Import]:
        edges = self.edges.get(source, {})
        for symbol in source.imports:
            if symbol.library:
                bound = self._supplies(edges[symbol.library], symbol.name, set())
            else:  # flat lookup: HotSpot's loads are global here
                bound = any(symbol.name in library.exports for library in self.loaded)
            if not bound:
                yield symbol
