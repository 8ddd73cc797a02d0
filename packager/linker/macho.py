"""dyld's `dlopen`, by Loader::getLoader and Loader::forEachPath in dyld-1378."""

import re
from collections.abc import Iterator

from packager.binary import Dependency, Import, Library
from packager.files.names import matches
from packager.linker.graph import Edge, Unbound, base_name
from packager.linker.process import Process, beside, fits
from packager.systems.operating_systems import linux_symbols, musl_symbols

LOADER_PATH, RPATH = "@loader_path", "@rpath/"
SYSTEM_LIBRARIES, SYSTEM_FRAMEWORKS = "/usr/lib", "/System/Library/Frameworks"
_IN_FRAMEWORK = re.compile(r"[^/]+\.framework/.*")


def _fallback_path(name: str) -> str:
    """Follows PathOverrides::forEachPathVariant. dyld tries /usr/local first, where a clean Mac has nothing."""
    framework = _IN_FRAMEWORK.search(name)
    return f"{SYSTEM_FRAMEWORKS}/{framework[0]}" if framework else f"{SYSTEM_LIBRARIES}/{base_name(name)}"


def relative_to_loader(path: str) -> str | None:
    """Returns what follows `@loader_path`. `@executable_path` is the JDK's folder, so it finds nothing."""
    return path.removeprefix(LOADER_PATH) if path.partition("/")[0] == LOADER_PATH else None


class MachoProcess(Process):
    _dlopen_caller: Library | None = None

    def callers(self, main: Library) -> list[Library]:
        return [library for library in self.loaded if library.calls_dlopen] or [main]

    def start(self, program: Library) -> None:
        self._dlopen_caller = None
        super().start(program)

    def open_now(self, caller: Library, dependency: Dependency) -> None:
        self._dlopen_caller = caller
        super().open_now(caller, dependency)

    def _rpath_owners(self, source: Library) -> Iterator[Library]:
        """Yields the library, then each that led to it. After `dlopen`'s caller comes only the executable, `java`."""
        owner: Library | None = source
        while owner:
            yield owner
            owner = None if owner is self._dlopen_caller else self.loaded[owner]

    def _paths(self, source: Library, dependency: Dependency) -> Iterator[tuple[Library, str]]:
        """Yields each path to try, with the library that `@loader_path` means in it."""
        if dependency.name.startswith(RPATH) or dependency.kind == "runtime":
            for owner in self._rpath_owners(source):
                yield from (
                    (owner, f"{path.rstrip('/')}/{dependency.name.removeprefix(RPATH)}") for path in owner.rpath
                )
        else:
            yield source, dependency.name
        if source.gets_fallback_paths or dependency.kind == "runtime":
            yield source, _fallback_path(dependency.name)

    def _from_the_system(self, source: Library, dependency: Dependency, path: str) -> Edge:
        """A file of that name among ours was meant to be the one, so it counts as out of reach."""
        own = self.files.named(base_name(dependency.name))
        if own and fits(own, self.platform):
            return Edge(source, dependency, "unreachable", own, system_path=path)
        return Edge(source, dependency, "system", system_path=path)

    def _search(self, source: Library, dependency: Dependency) -> Edge:
        install_name = RPATH + dependency.name if dependency.kind == "runtime" else dependency.name
        if install_name in self.names and not install_name.startswith(LOADER_PATH):
            return self.found(source, dependency, self.names[install_name])
        if self.distribution.provides(dependency.name):
            return self.found(source, dependency, None)
        for owner, path in self._paths(source, dependency):
            relative = relative_to_loader(path)
            if relative is None and self.distribution.provides(path):
                return self._from_the_system(source, dependency, path)
            library = None if relative is None else self.files.at(beside(owner, relative))
            if library and fits(library, self.platform):
                return self.found(source, dependency, library)
        return self.not_found(source, dependency)

    def resolve(self, source: Library, dependency: Dependency) -> Edge:
        edge = self._search(source, dependency)
        # JustInTimeLoader::makeJustInTimeLoaderDisk: "cannot link against bundle".
        if edge.target and edge.target.is_plug_in and dependency.kind != "runtime":
            edge = edge._replace(status="unusable")
        return Edge(source, dependency, "absent") if dependency.kind == "weak" and edge.status == "unusable" else edge

    def load(self, library: Library, parent: Library | None) -> None:
        already_there = len(self.loaded)
        if self._admit(library, parent):
            self._load_dependencies(library)
        for source in list(self.loaded)[already_there:]:
            self._bind(source)

    def _admit(self, library: Library, parent: Library | None) -> bool:
        self.names.setdefault(library.soname, library)
        return self.admit(library, parent)

    def _load_dependencies(self, source: Library) -> None:
        targets = [self.follow(source, dependency) for dependency in source.dependencies]
        for target in [target for target in targets if target and self._admit(target, source)]:
            self._load_dependencies(target)

    def _supplies(self, edge: Edge, name: str, seen: set[tuple[Library, str]]) -> bool:
        """Tells whether a library has a symbol. One that cannot be inspected is assumed to have it."""
        library = edge.target
        if library is None or edge.status == "unusable":
            return True
        if (library, name) in seen:
            return False
        seen.add((library, name))
        edges = self.edges.get(library, {})
        if forward := library.forwarders.get(name):
            return forward.library in edges and self._supplies(edges[forward.library], forward.name, seen)
        # A library may be named twice, once to link it and once to pass its exports on.
        reexported = {each.name for each in library.dependencies if each.kind == "reexport"}
        passed_on = (edge for needed, edge in edges.items() if needed in reexported)
        return name in library.exports or any(self._supplies(edge, name, seen) for edge in passed_on)

    def _bind(self, source: Library) -> None:
        edges = self.edges.get(source, {})
        for symbol in source.imports:
            if symbol.library and edges[symbol.library].status == "host":
                self.unchecked.append(Unbound(source, symbol))
            elif not self._is_bound(symbol, edges):
                may_be_the_systems = not symbol.library and self._may_be_in_every_process(symbol.name)
                outcome = self.unchecked if may_be_the_systems else self.unbound
                outcome.append(Unbound(source, symbol))

    def _may_be_in_every_process(self, name: str) -> bool:
        """No list of libSystem's exports is kept. musl's is used for those that C and POSIX define."""
        return matches(name, self.system.in_every_process) or name.removeprefix("_") in musl_symbols()

    def _is_bound(self, symbol: Import, edges: dict[str, Edge]) -> bool:
        if symbol.library:
            return self._supplies(edges[symbol.library], symbol.name, set())
        # Flat lookup: HotSpot's loads are global here. So is HotSpot, which exports the same on every OS.
        is_hotspots = symbol.name.removeprefix("_") in linux_symbols(self.platform.arch)["libjvm.so"]
        return is_hotspots or any(symbol.name in library.exports for library in self.loaded)
