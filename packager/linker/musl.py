"""musl's `dlopen`, by its differences from glibc's.

1. Symbol versions are ignored, and the names of glibc's parts all mean musl. So many builds for glibc load.
2. RUNPATH is RPATH: both are inherited. A list that holds any variable but $ORIGIN is ignored whole.
3. A SONAME means nothing. A library answers to a name only once a search for that name has found it.
4. `dlopen` searches none of its caller's paths.
"""

from collections.abc import Iterator, Sequence

from packager.binary import Dependency, Import, Library
from packager.linker.elf import ORIGIN, ElfProcess, Scope
from packager.linker.graph import Edge
from packager.systems.distributions import is_musl
from packager.systems.operating_systems import Symbols


class MuslProcess(ElfProcess):
    def _search_paths(self, source: Library) -> Iterator[tuple[Library, str]]:
        owner: Library | None = source
        while owner:
            paths = owner.rpath if owner.runpath is None else owner.runpath
            if "$" not in ORIGIN.sub("", ":".join(paths)):
                yield from ((owner, path) for path in paths)
            owner = self.loaded[owner]

    def _search(self, source: Library, dependency: Dependency) -> Edge:
        if is_musl(dependency.name):
            return self.found(source, dependency, None)
        if dependency.name in self.names:
            return self.found(source, dependency, self.names[dependency.name])
        if dependency.kind != "runtime" and (library := next(self._candidates(source, dependency.name), None)):
            return self.found(source, dependency, library)  # even one for another machine
        return self._from_the_system(source, dependency)

    def _admit(self, library: Library, parent: Library | None) -> bool:
        return self.admit(library, parent)

    def _missing_versions(self, source: Library) -> Iterator[Import]:
        return iter(())

    def _exported_as(self, symbol: Import) -> str:
        return f"{symbol.name}@"

    def _in_system(self, symbol: Import, scope: Scope, tables: Sequence[Symbols]) -> bool:
        return any(symbol.name in table for table in tables)
