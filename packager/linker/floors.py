"""The oldest OS that a set of libraries runs on."""

from collections.abc import Iterator

from packager.binary import Library
from packager.config.platforms import Platform
from packager.config.systems import System, linux_symbols, load_system
from packager.config.versions import numbers
from packager.formats.manifest import Floor
from packager.linker import Graph
from packager.verify.results import Finding, error


def _symbol_versions(library: Library, graph: Graph, arch: str) -> set[str]:
    needs = [edge.need for edge in graph.edges_from(library) if edge.status == "system"]
    versions = {version for need in needs for version in need.versions}
    # An import with no version still needs the release that introduced it.
    tables = [linux_symbols(arch).get(need.name, {}) for need in needs]
    for name, _, version in library.imports:
        known = [] if version else [table[name][0] for table in tables if table.get(name)]
        if known and not any(name in other.exports for other in graph.libraries):
            versions.add(min(known, key=numbers))
    return versions


def _demands(platform: Platform, graph: Graph) -> Iterator[Floor]:
    system = load_system(platform.os)
    for library in graph.libraries:
        if library.min_os:
            yield Floor(system.title, library.min_os, library.name)
        for version in sorted(_symbol_versions(library, graph, platform.arch) if system.version_families else ()):
            family, _, number = system.named_versions.get(version, version).rpartition("_")
            if family in system.version_families and numbers(number):
                yield Floor(system.version_families[family], number, library.name)
    if platform.arch in system.baseline:
        yield Floor(system.title, system.baseline[platform.arch], "")


def floors(platform: Platform, graph: Graph) -> tuple[Floor, ...]:
    """For each part of the OS, the highest demand. The OS itself, or glibc, comes first."""
    highest: dict[str, Floor] = {}
    for demand in _demands(platform, graph):
        if demand.name not in highest or numbers(demand.version) > numbers(highest[demand.name].version):
            highest[demand.name] = demand
    return tuple(sorted(highest.values(), key=lambda floor: floor.name))


def _cpp_runtime_ceilings(system: System, glibc: str) -> dict[str, str]:
    """Those of the newest known glibc that is not above this one, or else of the oldest."""
    ceilings: dict[str, str] = {}
    for known, row in system.ceilings.items():  # oldest first
        if not ceilings or numbers(known) <= numbers(glibc):
            ceilings = row
    return ceilings


def above(platform: Platform, found: tuple[Floor, ...], min_os: str) -> Iterator[Finding]:
    system = load_system(platform.os)
    title = system.version_families.get("GLIBC", system.title)
    allowed = {title: min_os} | _cpp_runtime_ceilings(system, min_os)
    for floor in found:
        if floor.name in allowed and numbers(floor.version) > numbers(allowed[floor.name]):
            has = "" if floor.name == title else f", whose systems may have only {allowed[floor.name]}"
            yield error(
                "needs-newer-os",
                floor.file or str(platform),
                f"needs {floor.name} {floor.version}, but the floor is {title} {min_os}{has}",
                "Raise the floor (--min-os, or min_os in the recipe), or use a build made for an older system.",
            )
