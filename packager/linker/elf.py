"""glibc's `dlopen`, in a process that a JVM has started."""

import re
from collections.abc import Iterator
from functools import cache

from packager.binary import Import, Library, Need
from packager.linker.graph import Edge, Unbound
from packager.linker.process import Process, beside, fits
from packager.systems import linux_symbols, load_system
from packager.target import numbers

ORIGIN = re.compile(r"\$(ORIGIN(?!\w)|\{ORIGIN\})")
PRIVATE = "GLIBC_PRIVATE"


def relative_to_origin(path: str) -> str | None:
    """What follows `$ORIGIN`. Any other path depends on the machine, so it finds nothing."""
    match = ORIGIN.match(path)
    rest = path[match.end() :] if match else "?"
    return rest if rest[:1] in ("", "/") and "$" not in rest else None


@cache
def _newest_known(arch: str) -> dict[str, tuple[int, ...]]:
    newest: dict[str, tuple[int, ...]] = {}
    for version in {v for symbols in linux_symbols(arch).values() for known in symbols.values() for v in known}:
        family, _, number = version.rpartition("_")
        newest[family] = max(newest.get(family, ()), numbers(number))
    return newest


def _beyond_our_list(version: str, arch: str) -> bool:
    """Such a version raises the oldest usable OS; a private one has a finding of its own."""
    family, _, number = version.rpartition("_")
    known = family in load_system("linux").version_families
    return version == PRIVATE or (known and numbers(number) > _newest_known(arch).get(family, ()))


class ElfProcess(Process):
    def _search_paths(self, source: Library) -> Iterator[tuple[Library, str]]:
        if source.runpath is not None:
            yield from ((source, path) for path in source.runpath)
            return
        owner: Library | None = source
        while owner:
            if owner.runpath is None:
                yield from ((owner, path) for path in owner.rpath)
            owner = self.loaded[owner]

    def _candidates(self, source: Library, name: str) -> Iterator[Library]:
        places = [(source, name)] if "/" in name else [(o, f"{p}/{name}") for o, p in self._search_paths(source)]
        for owner, path in places:
            relative = relative_to_origin(path)
            if relative is not None and (library := self.files.at(beside(owner, relative))):
                yield library

    def _search(self, source: Library, need: Need) -> Edge:
        if need.name in self.system.in_jvm:
            return self.found(source, need, None)
        if need.name in self.names:
            return self.found(source, need, self.names[need.name])
        for library in self._candidates(source, need.name):
            # An ELF file for another machine is passed over. Any other bad file ends the search.
            if library.os != "linux" or fits(library, self.platform):
                return self.found(source, need, library)
        if self.system.provides(need.name):
            return self.found(source, need, None)
        return self.not_found(source, need)

    def resolve(self, source: Library, need: Need) -> Edge:
        edge = self._search(source, need)
        if edge.status in ("found", "system", "unreachable") and "/" not in need.name:
            self.names.setdefault(need.name, edge.target)
        return edge

    def _admit(self, library: Library, parent: Library | None) -> bool:
        if library.own_name:
            self.names.setdefault(library.own_name, library)
        return self.admit(library, parent)

    def load(self, library: Library, parent: Library | None) -> None:
        if not self._admit(library, parent):
            return
        self.loaded[library] = None  # what `dlopen` loads inherits no RPATH from its caller
        new = [library]
        for source in new:  # breadth first
            targets = (self.follow(source, need) for need in source.needs)
            new += [target for target in targets if target and self._admit(target, source)]
        scope, system = self._scope(library)
        for source in new:
            self.unbound += (Unbound(source, symbol) for symbol in self._unbound(source, scope, system))

    def _scope(self, root: Library) -> tuple[list[Library], set[str]]:
        """Where symbols are sought. Earlier `System.load` calls are local, so they do not count."""
        scope, system = [root], set(self.system.in_jvm)
        for library in scope:
            for need in library.needs:
                edge = self.edges[library][need.name]
                if edge.status == "system":
                    system |= {need.name, *self.system.libraries.get(need.name, ())}
                elif edge.target and edge.status != "unusable" and edge.target not in scope:
                    scope.append(edge.target)
        return scope, system

    def _unbound(self, source: Library, scope: list[Library], system: set[str]) -> Iterator[Import]:
        unknown = set[str]()  # libraries whose symbols we cannot see, where "" is any library
        for need in source.needs:
            edge = self.edges[source][need.name]
            if edge.status in ("missing", "unusable", "host"):
                unknown.add(need.name if need.versions else "")
            elif edge.target and (offered := edge.target.versions) != frozenset():
                # glibc excuses a library that defines no versions, but aborts on one with no version table.
                yield from (Import("", need.name, v) for v in need.versions if v not in (offered or ()))
        tables = [table for name, table in linux_symbols(self.platform.arch).items() if name in system]
        for symbol in source.imports:
            name, file, version = symbol
            if version and file in system and _beyond_our_list(version, self.platform.arch):
                continue
            versioned = f"{name}@{version}"
            if file in unknown or any(name in lib.exports or versioned in lib.exports for lib in scope):
                continue
            if not any(name in table and (not version or version in table[name]) for table in tables):
                yield symbol
