"""Checks the libraries that nothing is known to load. Their faults are warnings, unless they are sure to be tried."""

from collections.abc import Iterator
from dataclasses import replace

from packager.binary.headers import is_stub
from packager.binary.library import Library
from packager.files.resources import read_small_file
from packager.findings import Finding, WarningReason
from packager.jvm.jar_words import claim_of
from packager.linker import Edge, Graph, fits
from packager.linker.jni import jni_exports
from packager.verify.checks import links
from packager.verify.planning.plan import BundleSubject, Evidence, JarSubject, LoadPlan, Loads


def _if_they_were_loaded(plan: LoadPlan, subject: Loads) -> tuple[list[Edge], Graph]:
    """Returns the dependencies that they would lack, and the graph with only their own unbound symbols."""
    usable = [library for library in subject.unused if fits(library, plan.platform)]
    graph = subject.link([*subject.loads, *usable]) if usable else subject.graph
    reported = {edge.dependency.name for edge in subject.graph.edges if edge.status == "missing"}
    edges = [edge for library in usable for edge in graph.edges_from(library) if edge.dependency.name not in reported]
    # Whoever loads such a library may well set a search path. That cannot fix an absolute path or a missing file.
    lacking = [edge for edge in edges if edge.status == "missing"]
    absolute = [edge for edge in edges if edge.status == "unreachable" and edge.dependency.name.startswith("/")]
    return [*lacking, *absolute], replace(
        graph, unbound=tuple(each for each in graph.unbound if each.library in usable)
    )


def _as_warning(finding: Finding, why: str) -> Finding:
    return finding.changed(message=f"{finding.message}; {why}", warning_reason=WarningReason.NOT_LOADED)


def in_bundle(plan: LoadPlan, subject: BundleSubject) -> Iterator[Finding]:
    if not subject.unused:
        return
    why = f"{subject.entries[0].name} does not load it"
    is_guessed = Evidence.ASSUMPTION in subject.loads.values()  # then a damaged file may be the real entry
    for library in (library for library in subject.unused if not fits(library, plan.platform)):
        finding = links.unusable(library, plan.platform, ())
        may_be_the_entry = is_guessed and not library.format and not is_stub(read_small_file(library.path))
        yield finding if may_be_the_entry else _as_warning(finding, why)
    edges, graph = _if_they_were_loaded(plan, subject)
    yield from (_as_warning(finding, why) for finding in links.broken_edges(edges, graph, plan.platform))


def _is_sure_to_be_tried(library: Library, plan: LoadPlan, subject: JarSubject) -> bool:
    file = plan.selection.files[library]
    if file.resource in plan.application.class_path.named_resources:
        return True
    is_essential = not subject.entries or not library.format or jni_exports(library).is_jni
    has_a_sound_namesake = library.name in (entry.name for entry in subject.entries)
    is_in_its_place = claim_of(file.member).arch == plan.platform.arch
    return is_essential and (not has_a_sound_namesake or (is_in_its_place and not library.format))


def in_jar(plan: LoadPlan, subject: JarSubject) -> Iterator[Finding]:
    why = "no JNI library links it, so it may be optional"
    for library in (library for library in subject.unused if not fits(library, plan.platform)):
        finding = links.unusable(library, plan.platform, ()).changed(file=plan.selection.files[library].member)
        yield finding if _is_sure_to_be_tried(library, plan, subject) else _as_warning(finding, why)
    edges, graph = _if_they_were_loaded(plan, subject)
    findings = (*links.broken_edges(edges, graph, plan.platform, "jar"), *links.missing_symbols(graph, plan.selection))
    yield from (_as_warning(finding, why) for finding in findings)
