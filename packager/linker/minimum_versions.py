"""The oldest OS that a set of libraries runs on."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from msgspec import Struct

from packager.binary import Library
from packager.linker.graph import Graph
from packager.support.versions import numbers
from packager.systems.distributions import Distribution
from packager.systems.kinds import Libc, Os
from packager.systems.operating_systems import OperatingSystem, linux_symbols, operating_system
from packager.systems.platforms import Platform


class MinimumVersion(Struct, frozen=True):
    """The oldest version of a part of the OS that is enough, and the file that demands it."""

    name: str
    version: str
    file: str


def _symbol_versions(library: Library, graph: Graph, arch: str) -> set[str]:
    dependencies = [edge.dependency for edge in graph.edges_from(library) if edge.status == "system"]
    versions = {version for dependency in dependencies for version in dependency.versions}
    # An import with no version still needs the release that introduced it.
    tables = [linux_symbols(arch).get(dependency.name, {}) for dependency in dependencies]
    for name, _, version in library.imports:
        oldest = [table[name][0] for table in tables if table.get(name)]
        if oldest and not version and not any(name in other.exports for other in graph.libraries):
            versions.add(min(oldest, key=numbers))
    return versions - set(graph.distribution.markers)  # a system may have got a marker before its glibc did


class Evidence(NamedTuple):
    """Something that a library takes from macOS, and that older releases do not have."""

    library: Library
    needed: str
    version: str  # the first that has it


def evidence_of_newer_os(platform: Platform, graph: Graph) -> Iterator[Evidence]:
    system = operating_system(platform.os)
    for library in graph.libraries if system.symbols_added else ():
        edges = [
            edge for edge in graph.edges_from(library) if edge.status == "system" and edge.dependency.kind != "weak"
        ]
        from_the_system = {edge.dependency.name for edge in edges}
        for version, frameworks in system.libraries_added.items():
            paths = (path for path in from_the_system if any(f"/{name}.framework/" in path for name in frameworks))
            yield from (Evidence(library, path, version) for path in sorted(paths))
        symbols = [symbol.name for symbol in library.imports if symbol.library in from_the_system]
        for version, patterns in system.symbols_added.items():
            names = (name for pattern in patterns for name in symbols if fnmatchcase(name, pattern))
            yield from (Evidence(library, name, version) for name in names)


def as_minimum_version(symbol_version: str, library: Library) -> MinimumVersion | None:
    """Returns the part of Linux that a version such as GLIBC_2.28 belongs to, with its number."""
    system = operating_system(Os.LINUX)
    named = (numbered for pattern, numbered in system.named_versions.items() if fnmatchcase(symbol_version, pattern))
    family, _, number = next(named, symbol_version).rpartition("_")
    is_known = family in system.version_families and numbers(number)
    return MinimumVersion(system.version_families[family], number, library.name) if is_known else None


def _demands(platform: Platform, graph: Graph) -> Iterator[MinimumVersion]:
    system = operating_system(platform.os)
    has_versions = platform.os == Os.LINUX and platform.libc == Libc.GLIBC
    for library in graph.libraries:
        if library.min_os:
            yield MinimumVersion(system.title, library.min_os, library.name)
        versions = sorted(_symbol_versions(library, graph, platform.arch) if has_versions else ())
        yield from filter(None, (as_minimum_version(version, library) for version in versions))
    yield from (
        MinimumVersion(system.title, each.version, each.library.name) for each in evidence_of_newer_os(platform, graph)
    )
    if platform.arch in system.baseline:
        yield MinimumVersion(system.title, system.baseline[platform.arch], "")


def oldest_os(platform: Platform, graph: Graph) -> tuple[MinimumVersion, ...]:
    """Returns the highest minimum version of each part of the OS. The OS itself, or glibc, comes first."""
    highest: dict[str, MinimumVersion] = {}
    for demand in _demands(platform, graph):
        if demand.name not in highest or numbers(demand.version) > numbers(highest[demand.name].version):
            highest[demand.name] = demand
    return tuple(sorted(highest.values(), key=lambda minimum: minimum.name))


def too_new_for(
    distribution: Distribution, minimum_versions: Iterable[MinimumVersion]
) -> Iterator[tuple[MinimumVersion, str]]:
    """Yields the minimum versions that a system is below, each with the version that it has."""
    families = operating_system(distribution.os).version_families
    has = {families.get(family, family): version for family, version in distribution.versions.items()}
    for minimum in minimum_versions:
        if minimum.name in has and numbers(minimum.version) > numbers(has[minimum.name]):
            yield minimum, has[minimum.name]


def cpp_runtime_ceilings(system: OperatingSystem, glibc: str) -> dict[str, str]:
    """Returns the C++ runtime versions of the newest known glibc that is not above this one, or else of the oldest."""
    ceilings: dict[str, str] = {}
    for known, row in system.ceilings.items():  # oldest first
        if not ceilings or numbers(known) <= numbers(glibc):
            ceilings = row
    return ceilings


def versions_needed_from(soname: str, graph: Graph) -> list[MinimumVersion]:
    edges = (edge for edge in graph.edges if edge.dependency.name == soname)
    versions = (as_minimum_version(version, edge.source) for edge in edges for version in edge.dependency.versions)
    return list(filter(None, versions))


def too_new_versions(soname: str, platform: Platform, graph: Graph, min_os: str | None) -> set[str]:
    """Returns the symbol versions that are needed of a C++ runtime library, and that some systems lack.

    The systems are those that `min_os` allows, or else those with the oldest glibc that will do.
    """
    edges = [edge for edge in graph.edges if edge.dependency.name == soname]
    needed = {
        version: as_minimum_version(version, edge.source) for edge in edges for version in edge.dependency.versions
    }
    if not needed:
        return set()
    glibc = min_os or next((each.version for each in oldest_os(platform, graph) if each.name == "glibc"), "0")
    ceilings = cpp_runtime_ceilings(operating_system(Os.LINUX), glibc)
    return {
        version
        for version, minimum in needed.items()
        if minimum and numbers(minimum.version) > numbers(ceilings.get(minimum.name, minimum.version))
    }
