"""The static level: simulates the target's loader on one subject. No library code runs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from packager.binary import Library, is_library_name, read_library
from packager.config.clients import Client
from packager.config.min_os import MinOs
from packager.config.platforms import Platform
from packager.errors import PackagerError
from packager.linker import Graph, fits, floors, link
from packager.linker.runtime import runtime_names
from packager.sources.package import files_in
from packager.verify.checks import links
from packager.verify.checks.hazards import hazards
from packager.verify.checks.pairing import mismatches
from packager.verify.inputs import infer
from packager.verify.inputs.folder import Folder
from packager.verify.inputs.targets import Subject
from packager.verify.results import Dependency, Finding, LoadedFile, Verdict, error, warning


@dataclass(frozen=True)
class Question:
    """How the user means to load a subject."""

    platform: Platform | None = None
    entry: str | None = None
    client: Client | None = None
    consumers: tuple[Path, ...] = ()
    min_os: MinOs | None = None
    just_bundled: bool = False


@dataclass(frozen=True)
class Load:
    """What a real load must do, once the simulated one has passed."""

    platform: Platform
    libraries: tuple[Library, ...]  # one System.load each
    entry: Library
    graph: Graph
    probe: str | None


class _Simulation:
    def __init__(self, subject: Subject, question: Question, platform: Platform, folder: Folder, entry: Library):
        self.subject, self.platform, self.folder, self.entry = subject, platform, folder, folder.add(entry)
        bundle = subject.manifest if subject.manifest and subject.manifest.main == entry.name else None
        self.recipe = None if bundle else infer.recipe_for(entry.path, platform)
        self.probe = bundle.probe if bundle else self.recipe.probe if self.recipe else None
        self.provenance: links.Provenance = "loose files"
        if bundle:
            self.provenance = "new bundle" if question.just_bundled else "earlier bundle"
        if question.client:
            names = (*question.client.preload.get(platform.os, ()), entry.name)
        else:
            names = bundle.system_loads if bundle else (entry.name,)
        self.loads = [library for name in names if (library := folder.at(entry.path.with_name(name)))]
        self.runtime = bundle.runtime if bundle else ()
        if self.recipe:
            self.runtime = runtime_names(self.recipe, self.link(), {}, folder.named)
        self.graph = self.link()

    def on_host(self, name: str) -> bool:
        if self.subject.manifest:
            return name.lower() in map(str.lower, self.subject.manifest.host_requirements)
        supplier = self.recipe.component(name).supplied_by if self.recipe else "bundle"
        may_be_cuda = bool(self.recipe and self.recipe.cuda) and not self.folder.named(name)
        return supplier == "driver" or (supplier == "cuda" and may_be_cuda)

    def link(self, *afterwards: Library) -> Graph:
        loads = [library for library in self.loads if fits(library, self.platform)]
        position = loads.index(self.entry)
        return link(
            self.platform,
            self.folder,
            self.entry,
            before=loads[:position],
            after=[*loads[position + 1 :], *afterwards],
            runtime=self.runtime,
            on_host=self.on_host,
        )

    def findings(self) -> Iterator[Finding]:
        everything = list(self.graph.libraries) if self.subject.entry else self.folder.libraries()
        yield from (links.unusable(lib, self.platform, ()) for lib in self.loads if not fits(lib, self.platform))
        yield from links.broken_edges(self.graph.edges, self.graph, self.platform, self.provenance)
        yield from links.missing_symbols(self.graph)
        yield from links.unchecked_imports(self.graph)
        yield from hazards(self.graph, everything)
        tried = {*self.graph.libraries, *self.loads, *(edge.target for edge in self.graph.edges)}
        for finding in self._spares([library for library in everything if library not in tried]):
            message = f"{finding.message}; {self.entry.name} does not load it"
            yield structs.replace(finding, severity="warning", message=message)
        if self.platform.os == "win" and not self.subject.temporary and not str(self.subject.folder).isascii():
            message = "lies in a path that the Windows JVM cannot load from unless the system code page can spell it"
            yield warning("non-ascii-path", self.entry.name, message, "Move it to a folder with an ASCII path.")

    def _spares(self, spares: list[Library]) -> Iterator[Finding]:
        yield from (links.unusable(lib, self.platform, ()) for lib in spares if not fits(lib, self.platform))
        if usable := [library for library in spares if fits(library, self.platform)]:
            graph = self.link(*usable)
            reported = {edge.need.name for edge in self.graph.edges if edge.status == "missing"}
            # Whoever loads a spare library may well set a search path, but cannot supply what is not there.
            edges = [
                edge
                for edge in graph.edges
                if edge.source in usable and edge.need.name not in reported
                if edge.status == "missing" or (edge.status == "unreachable" and edge.need.name.startswith("/"))
            ]
            yield from links.broken_edges(edges, graph, self.platform)

    def consumer_findings(self, path: Path) -> Iterator[Finding]:
        """Judges a JNI library as if it were copied beside the entry and loaded after it."""
        found = read_library(path, self.platform.arch)
        consumer = replace(found, path=self.entry.path.with_name(found.name))
        if not fits(consumer, self.platform):
            yield links.unusable(consumer, self.platform, ())
            return
        graph = self.link(consumer)
        edges = [edge for edge in graph.edges if edge.source not in self.graph.libraries]
        yield from links.broken_edges(edges, graph, self.platform)
        unbound = tuple(item for item in graph.unbound if item not in self.graph.unbound)
        yield from links.missing_symbols(replace(graph, unbound=unbound))


def _loaded_files(graph: Graph) -> Iterator[LoadedFile]:
    for library in graph.libraries:
        dependencies = (
            Dependency(edge.need.name, edge.need.kind, edge.status, edge.target.name if edge.target else None)
            for edge in graph.edges_from(library)
        )
        yield LoadedFile(library.name, library.path.stat().st_size, tuple(dependencies))


def _without_echoes(findings: list[Finding], causes: tuple[Finding, ...]) -> tuple[Finding, ...]:
    """Drops what follows from a file that is already reported as missing or altered."""
    damaged = {cause.file.removesuffix(".gz").lower() for cause in causes if cause.severity == "error"}
    return tuple(f for f in findings if (f.chain[-1] if f.chain else f.file).lower() not in damaged)


def _no_entry(subject: Subject, names: list[str]) -> tuple[Finding, ...]:
    if not names and all(finding.severity != "error" for finding in subject.findings):
        raise PackagerError(f"{subject.label} holds no native library. Name a bundle, a jar or a library.")
    fix = "Check --entry and --client: each DJL generation asks for its own name. In a cache, run `packager fetch`."
    missing = [error("missing-file", " or ".join(names), "is the library to load, and is not there", fix)]
    return _without_echoes(missing[: len(names)], subject.findings)


def _notes(subject: Subject, question: Question, platform: Platform) -> Iterator[str]:
    if bundle := subject.manifest:
        if len(bundle.system_loads) > 1:
            yield (
                f"One System.load is not enough. Load these by path, in order: {', '.join(bundle.system_loads)}. "
                "The manifest's `loads` records them, and the generated loader makes them."
            )
        yield from bundle.notes
    if question.min_os and platform.os not in question.min_os:
        yield "--min-os names a version of another OS, so it was not applied here."


def check_static(subject: Subject, question: Question) -> tuple[Verdict, Load | None]:
    if subject.entry:
        paths = sorted(path for path in subject.folder.iterdir() if is_library_name(path.name) and path.is_file())
    else:
        paths = [subject.folder / name for name in files_in(subject.folder, bool)]
    platform = question.platform or subject.platform
    names = infer.wanted_names(subject, question.entry, question.client, platform)
    entry = infer.find_entry(subject, paths, names, platform)
    platform = platform or (infer.platform_of(entry) if entry else None)
    verdict = Verdict(platform=str(platform or "unknown"), target=subject.label, version=subject.version)
    if entry is None or platform is None:
        return structs.replace(verdict, findings=subject.findings + _no_entry(subject, names)), None
    verdict = structs.replace(verdict, entry=entry.name)
    if not fits(entry, platform):
        found = _without_echoes([links.unusable(entry, platform, ())], subject.findings)
        return structs.replace(verdict, findings=subject.findings + found), None

    folder = Folder(platform, paths, open_ended=subject.entry is not None)
    simulation = _Simulation(subject, question, platform, folder, entry)
    graph, bundle = simulation.graph, subject.manifest
    findings, oldest = list(simulation.findings()), floors.floors(platform, graph)
    if min_os := (question.min_os or {}).get(platform.os) or (bundle and bundle.min_os):
        findings += floors.above(platform, oldest, min_os)
    if question.client:
        findings += mismatches(question.client, platform, subject.version, [path.name for path in paths])
    for consumer in question.consumers:
        findings += simulation.consumer_findings(consumer)
    verdict = structs.replace(
        verdict,
        findings=subject.findings + _without_echoes(findings, subject.findings),
        oldest_os=oldest,
        loads=tuple(library.name for library in simulation.loads),
        host_requirements=graph.host_requirements,
        notes=tuple(_notes(subject, question, platform)),
        files=tuple(_loaded_files(graph)),
    )
    return verdict, Load(platform, tuple(simulation.loads), simulation.entry, graph, simulation.probe)
