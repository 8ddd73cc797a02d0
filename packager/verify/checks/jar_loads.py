"""The simulated load of one jar's libraries. A jar brings its own loader, which is taken to load dependencies first."""

from collections.abc import Iterator, Sequence

from msgspec import structs

from packager.binary import Library
from packager.config.distributions import Distribution
from packager.config.jar_words import claim_of
from packager.config.names import matches
from packager.config.products import driver_patterns
from packager.config.systems import load_system
from packager.linker import AT_LOAD_TIME, Graph, base_name, fits, link
from packager.linker.floors import oldest_os
from packager.linker.jni import jni_exports
from packager.verify.checks import deployment, links
from packager.verify.checks.hazards import file_hazards
from packager.verify.inputs.selection import FilesNear, Selection
from packager.verify.results import Finding


class JarLoad:
    """Some libraries, loaded one after another into one JVM."""

    def __init__(self, selection: Selection, distribution: Distribution, entries: list[Library]) -> None:
        self.platform, self.distribution = selection.platform, distribution
        self._files = FilesNear(selection, entries)
        self._elsewhere = (*load_system(self.platform.os).in_jdk, *driver_patterns())
        self.loads = entries
        self.graph = self._link()
        out_of_reach = [edge.target for edge in self.graph.edges if edge.status == "unreachable" and edge.target]
        if out_of_reach:
            by_path = {*entries, *self.graph.dependencies_first(out_of_reach)}
            in_order = self.graph.dependencies_first([*entries, *out_of_reach], AT_LOAD_TIME)
            self.loads = [library for library in in_order if library in by_path]
            self.graph = self._link()
        self.floors = oldest_os(self.platform, self.graph)

    def _link(self) -> Graph:
        return link(
            self.platform,
            self._files,
            self.loads[-1],
            before=self.loads[:-1],
            on_host=lambda name: matches(name, self._elsewhere) and self._files.named(name) is None,
            distribution=self.distribution,
        )

    def findings(self) -> Iterator[Finding]:
        graph = self.graph
        yield from links.broken_edges(graph.edges, graph, self.platform, "jar")
        yield from links.missing_symbols(graph)
        yield from links.unchecked_imports(graph)
        yield from deployment.on_system(self.platform, graph, self.floors)
        for finding in deployment.as_it_matters_on(self.distribution, file_hazards(graph)):
            # Unlike a bundle, a jar is not meant for every glibc to come.
            is_for_later = finding.code == "executable-stack" and self.distribution.name is None
            yield structs.replace(finding, severity="warning") if is_for_later else finding

    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings() if finding.severity == "error"]


def _alternatives(entries: Sequence[Library]) -> list[list[Library]]:
    """Groups of builds of one library, such as those for the CPU and for CUDA. A loader takes one of each."""
    groups: list[list[Library]] = []
    by_exports: dict[frozenset[str], list[Library]] = {}
    by_name: dict[str, list[list[Library]]] = {}
    for library in entries:
        names = jni_exports(library).names
        namesakes = by_name.setdefault(library.name.lower(), [])
        group = by_exports.get(names) if names else None
        for other in namesakes:
            other_names = jni_exports(other[0]).names
            if names == other_names or names & other_names:
                group = other
        if group is None:
            group = []
            groups.append(group)
            namesakes.append(group)
        group.append(library)
        by_exports[names] = group
    return groups


class JarPlan:
    """Which of a jar's libraries its loader must load, which it may load, and which it passes over."""

    def __init__(self, selection: Selection, distribution: Distribution, libraries: list[Library]) -> None:
        self._selection, self._distribution = selection, distribution
        usable = [library for library in libraries if fits(library, selection.platform)]
        self.unusable = [library for library in libraries if not fits(library, selection.platform)]
        self.passed_over: list[Library] = []

        jni_libraries = [library for library in usable if jni_exports(library).is_jni]
        self.entries = self._one_of_each(jni_libraries)
        needed_names = {base_name(need.name) for library in usable for need in library.needs}
        needed = {library for name in needed_names for library in selection.all_named(name)}
        # A plain library beside a JNI library is a plug-in of that. Elsewhere, JNA or java.lang.foreign calls it.
        unneeded = [library for library in usable if library not in needed and not jni_exports(library).is_jni]
        jni_folders = {library.path.parent for library in jni_libraries}
        used_folders = {library.path.parent for library in self.entries}
        self.plug_ins = [library for library in unneeded if library.path.parent in used_folders]
        self.entries += self._one_of_each([library for library in unneeded if library.path.parent not in jni_folders])
        self.entries = self.entries or usable  # they all need each other

    def load(self, entries: list[Library]) -> JarLoad:
        return JarLoad(self._selection, self._distribution, entries)

    def _rank(self, library: Library) -> tuple[int, bool, int]:
        """Lowest is best: the fewest errors, then a path that names the CPU, then the plainest path."""
        member = self._selection.files[library].member
        return len(self.load([library]).errors()), claim_of(member).arch is None, len(member)

    def _one_of_each(self, entries: list[Library]) -> list[Library]:
        chosen = []
        for group in _alternatives(entries):
            best = group[0] if len(group) == 1 else min(group, key=self._rank)
            chosen.append(best)
            self.passed_over += [library for library in group if library is not best]
        return chosen
