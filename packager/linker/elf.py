"""glibc's `dlopen`, in a process that a JVM has started."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from packager.binary import Dependency, Import, Library
from packager.linker.graph import Edge, Unbound, base_name
from packager.linker.process import Process, beside, fits
from packager.support.versions import numbers
from packager.systems.kinds import Libc, Os
from packager.systems.operating_systems import Symbols, linux_symbols

ORIGIN = re.compile(r"\$(ORIGIN(?!\w)|\{ORIGIN\})")
PRIVATE = "GLIBC_PRIVATE"
MARKER = "GLIBC_ABI_"  # such a version has no symbols, and stands for a feature of the dynamic linker


class Scope(NamedTuple):
    """Where the symbols of one `dlopen` are sought."""

    libraries: list[Library]
    system: set[str]
    host: set[str]


def relative_to_origin(path: str) -> str | None:
    """Returns what follows `$ORIGIN`. Any other path depends on the machine, so it finds nothing."""
    match = ORIGIN.match(path)
    if not match:
        return None
    rest = path[match.end() :]
    is_below_origin = rest == "" or rest.startswith("/")
    return rest if is_below_origin and "$" not in rest else None


@cache
def _newest_known(arch: str) -> dict[str, tuple[int, ...]]:
    newest: dict[str, tuple[int, ...]] = {}
    for version in {v for symbols in linux_symbols(arch).values() for known in symbols.values() for v in known}:
        family, _, number = version.rpartition("_")
        newest[family] = max(newest.get(family, ()), numbers(number))
    return newest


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

    def _is_started_as_a_program(self, source: Library) -> bool:
        """Such a process has no JVM in it beforehand, and may bring one of its own."""
        first_file = next(iter(self.loaded), source)
        return first_file.is_run

    def _search(self, source: Library, dependency: Dependency) -> Edge:
        if dependency.name in self.system.in_jvm and not self._is_started_as_a_program(source):
            return self.found(source, dependency, None)
        if dependency.name in self.names:
            return self.found(source, dependency, self.names[dependency.name])
        for library in self._candidates(source, dependency.name):
            # An ELF file for another machine is skipped. Any other bad file ends the search.
            if library.os != Os.LINUX or fits(library, self.platform):
                return self.found(source, dependency, library)
        return self._from_the_system(source, dependency)

    def _from_the_system(self, source: Library, dependency: Dependency) -> Edge:
        if self.distribution.provides(dependency.name):
            return self.found(source, dependency, None)
        places = ((f"{path}/{dependency.name}", owner.path) for owner, path in self._search_paths(source))
        if any(self.distribution.has_library_at(*place) for place in places):
            return Edge(source, dependency, "host")
        return self.not_found(source, dependency)

    def resolve(self, source: Library, dependency: Dependency) -> Edge:
        edge = self._search(source, dependency)
        if edge.status in ("found", "system", "unreachable") and "/" not in dependency.name:
            self.names.setdefault(dependency.name, edge.target)
        return edge

    def _admit(self, library: Library, parent: Library | None) -> bool:
        if library.soname:
            self.names.setdefault(library.soname, library)
        return self.admit(library, parent)

    def load(self, library: Library, parent: Library | None) -> None:
        if not self._admit(library, parent):
            return
        self.loaded[library] = None  # what `dlopen` loads inherits no RPATH from its caller
        new = [library]
        for source in new:  # breadth first
            targets = (self.follow(source, dependency) for dependency in source.dependencies)
            new += [target for target in targets if target and self._admit(target, source)]
        scope = self._scope(library)
        for source in new:
            self.unbound += (Unbound(source, version) for version in self._missing_versions(source))
            self._bind(source, scope)

    def _scope(self, root: Library) -> Scope:
        """Earlier `System.load` calls are local, so they do not count."""
        linker = [base_name(self.platform.cpu.glibc_linker)] if self.distribution.libc == Libc.GLIBC else []
        scope, seen = Scope([root], {*self.system.in_jvm, *linker, *self.distribution.preloaded}, set()), {root}
        for library in scope.libraries:
            for dependency in library.dependencies:
                edge = self.edges[library][dependency.name]
                if edge.status == "system":
                    scope.system.update((dependency.name, *self.distribution.brought_by(dependency.name)))
                elif edge.status == "host":
                    scope.host.add(dependency.name)
                elif edge.target and edge.status != "unusable" and edge.target not in seen:
                    seen.add(edge.target)
                    scope.libraries.append(edge.target)
        return scope

    def _missing_versions(self, source: Library) -> Iterator[Import]:
        for dependency in source.dependencies:
            edge = self.edges[source][dependency.name]
            if edge.target is None or edge.status == "unusable":
                continue
            # glibc allows a library that defines no versions, but aborts on one with no version table.
            offered = edge.target.versions
            if offered != frozenset():
                yield from (
                    Import("", dependency.name, wanted)
                    for wanted in dependency.versions
                    if wanted not in (offered or ())
                )

    def _is_too_new(self, version: str) -> bool:
        """Such a version raises the oldest usable OS, which has a finding of its own, as a private version has."""
        family, _, number = version.rpartition("_")
        if version == PRIVATE or version.startswith(MARKER):
            return True
        if family not in self.system.version_families:
            return False
        newest = _newest_known(self.platform.arch).get(family, ())
        return numbers(number) > min(newest, numbers(self.distribution.versions.get(family, "")) or newest)

    def _in_system(self, symbol: Import, scope: Scope, tables: Sequence[Symbols]) -> bool:
        name, file, version = symbol
        if version and file in scope.system and self._is_too_new(version):
            return True
        return any(not version or version in table[name] for table in tables if name in table)

    def _exported_as(self, symbol: Import) -> str:
        """Returns the versioned export that would satisfy an import. One with no version would too."""
        return f"{symbol.name}@{symbol.version}"

    def _not_exported(self, imports: Sequence[Import], scope: Scope) -> list[Import]:
        """Sets do this many times faster than a search for each symbol."""
        names, versioned = {each.name for each in imports}, set(map(self._exported_as, imports))
        for library in scope.libraries:
            names, versioned = names - library.exports, versioned - library.exports
        return [each for each in imports if each.name in names and self._exported_as(each) in versioned]

    def _host_may_supply(self, symbol: Import, scope: Scope) -> bool:
        if symbol.library:
            return symbol.library in scope.host
        return any(self.system.may_export(library, symbol.name) for library in scope.host)

    def _bind(self, source: Library, scope: Scope) -> None:
        # A library that is not there has its own finding, so what it may have supplied is not reported again.
        # An import names its library only if it has a version.
        lost = [
            dependency
            for dependency in source.dependencies
            if self.edges[source][dependency.name].status in ("missing", "unusable")
        ]
        as_warning = {dependency.name if dependency.versions else "" for dependency in lost}
        tables = [self.distribution.symbols_of(library, self.platform.arch) for library in scope.system]
        for symbol in self._not_exported(source.imports, scope):
            if symbol.library in as_warning or self._in_system(symbol, scope, tables):
                continue
            outcome = self.unchecked if self._host_may_supply(symbol, scope) else self.unbound
            outcome.append(Unbound(source, symbol))
