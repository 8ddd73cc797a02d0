"""Windows' `LoadLibrary`, as HotSpot calls it: the DLL's own folder is not searched.

1. While a DLL loads, its embedded manifest redirects each name that it lists to the DLL's own folder.
2. A DLL without a manifest is loaded under that of the DLL that needs it.
3. A DLL that a manifest loaded does not answer to its bare name. Wine 8 and 10 lack this rule.
4. A DLL that was loaded in any other way does.
5. Every static import is resolved before any `DllMain` runs, that of the helper DLL included.
"""

from typing import NamedTuple

from packager.binary import Dependency, Import, Library
from packager.files.names import matches
from packager.linker.graph import Edge, Graph, Unbound
from packager.linker.process import Process, beside

MAX_FORWARDS = 32


class _Search(NamedTuple):
    """What one call of `LoadLibrary` adds to the usual search. A later call starts with neither."""

    manifest_of: Library | None = None  # the DLL whose manifest is in force
    folder_of: Library | None = None  # the DLL that was loaded with LOAD_WITH_ALTERED_SEARCH_PATH

    def redirects(self, dependency: Dependency) -> bool:
        return self.manifest_of is not None and dependency.name.lower() in (self.manifest_of.siblings or ())


_PLAIN_SEARCH = _Search()


class PeProcess(Process):
    def _is_system(self, dependency: Dependency) -> bool:
        optional = (*self.system.delay_only_patterns, *self.system.ignored_delay_loads)
        return self.system.provides(dependency.name) or (
            dependency.kind == "delay" and matches(dependency.name, optional)
        )

    def _beside(self, owner: Library, source: Library, dependency: Dependency) -> Edge:
        target = self.files.at(beside(owner, dependency.name))
        return self.found(source, dependency, target) if target else self.not_found(source, dependency)

    def resolve(self, source: Library, dependency: Dependency, search: _Search = _PLAIN_SEARCH) -> Edge:
        if dependency.kind == "preload":
            return self._beside(source, source, dependency)
        if search.manifest_of and search.redirects(dependency):
            return self._beside(search.manifest_of, source, dependency)
        if target := self.names.get(dependency.name.lower()):
            return self.found(source, dependency, target)
        folder_of = search.folder_of
        if dependency.kind == "link" and source.searches_own_folder is not None:
            folder_of = source if source.searches_own_folder else None
        if folder_of and (target := self.files.at(beside(folder_of, dependency.name))):
            return self.found(source, dependency, target)
        return (
            self.found(source, dependency, None) if self._is_system(dependency) else self.not_found(source, dependency)
        )

    def load(self, library: Library, parent: Library | None, search: _Search = _PLAIN_SEARCH) -> None:
        already_there = len(self.loaded)
        self._map(library, parent, search)
        for new in list(self.loaded)[already_there:]:
            self._run_helper(new)

    def start(self, program: Library) -> None:
        """Windows searches a program's own folder for every DLL of its process."""
        self.load(program, None, _Search(folder_of=program))
        self._delay_load(_Search(folder_of=program))

    def _run_helper(self, library: Library) -> None:
        for dependency in library.dependencies:
            if dependency.kind == "preload" and (target := self.follow(library, dependency)):
                self.load(target, library, _Search(folder_of=target))

    def _map(self, library: Library, parent: Library | None, search: _Search, *, redirected: bool = False) -> None:
        if not self.admit(library, parent):
            return
        if redirected:
            self.redirected.add(library)
        else:
            self.names.setdefault(library.name.lower(), library)
        if library.siblings is not None:
            search = search._replace(manifest_of=library)
        for dependency in library.dependencies:  # depth first
            if dependency.kind == "link":
                self._import(library, dependency, search)

    def _map_dependency(self, source: Library, dependency: Dependency, search: _Search) -> Edge:
        edge = self.record(self.resolve(source, dependency, search))
        if edge.target and edge.status != "unusable":
            self._map(edge.target, source, search, redirected=search.redirects(dependency))
        return edge

    def _import(self, source: Library, dependency: Dependency, search: _Search) -> None:
        edge = self._map_dependency(source, dependency, search)
        for symbol in source.imports:
            if symbol.library == dependency.name:
                self._bind(source, symbol, edge, search)

    def _bind(self, source: Library, symbol: Import, edge: Edge, search: _Search) -> None:
        for _ in range(MAX_FORWARDS):
            if edge.status == "host":
                self.unchecked.append(Unbound(source, symbol))
            if edge.target is None or edge.status == "unusable":
                return
            if symbol.name not in edge.target.exports:
                break
            if symbol.name not in edge.target.forwarders:
                return
            symbol = edge.target.forwarders[symbol.name]
            edge = self._map_dependency(source, Dependency(symbol.library, "forward"), search)
        self.unbound.append(Unbound(source, symbol))

    def _delay_load(self, search: _Search = _PLAIN_SEARCH) -> None:
        """Loads the delay-loaded DLLs, which may delay-load others in turn."""
        done: set[Library] = set()
        while waiting := [library for library in self.loaded if library not in done]:
            done.update(waiting)
            for library in waiting:
                for dependency in library.dependencies:
                    if dependency.kind == "delay":
                        self._import(library, dependency, search)

    def open_now(self, caller: Library, dependency: Dependency) -> None:
        super().open_now(caller, dependency)
        self._delay_load()

    def finish(self) -> Graph:
        self._delay_load()
        return super().finish()
