"""Findings that jars have only with each other, because they share one class path and one process."""

import filecmp
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from packager.binary import Library
from packager.findings import Finding, WarningReason
from packager.jvm.jar import Jar, Role
from packager.jvm.jar_words import family_of
from packager.rules import Code
from packager.support.text import some
from packager.verify.checks import links
from packager.verify.planning.for_jars import is_ignored
from packager.verify.planning.plan import JarSubject, LoadPlan, loaded_name

TELLING_FOLDERS = 2  # org/bytedeco, say


def absent_class_path_entries(plan: LoadPlan, subject: JarSubject) -> Iterator[Finding]:
    """A library's Class-Path often names files of its build machine. An application's is deliberate."""
    if absent := plan.application.class_path.absent.get(subject.jar):
        message = f"has {some(absent)} in its Class-Path, and no such file is there. Java ignores it"
        is_application = subject.jar.origin == subject.jar.entry.target and "main-class" in subject.jar.manifest
        warning_reason = WarningReason.UNPROVEN if is_application else WarningReason.AS_RELEASED
        fix = "Check the jar where it lies with the others."
        yield Finding(Code.UNREADABLE_TARGET, subject.jar.name, message, fix, warning_reason=warning_reason)


def shadowed_libraries(plan: LoadPlan, subject: JarSubject) -> Iterator[Finding]:
    selection = plan.selection
    for library in selection.libraries.get(subject.jar, ()):
        file, first = selection.files[library], selection.hidden_by.get(library)
        if first and not is_ignored(file, plan.options):
            message = f"is hidden by another file at that path in {first.jar.name}, "
            message += "which comes first" if selection.is_surely_hidden(library) else "if that jar comes first"
            yield Finding(Code.SHADOWED_LIBRARY, file.member, message, "Keep one of the two on the class path.")


class _Rival(NamedTuple):
    """Another jar, which loads another file under the name of a dependency."""

    jar: Jar
    loads: tuple[Library, ...]
    is_earlier: bool


def _rival_for(own: Library, plan: LoadPlan, subject: JarSubject) -> _Rival | None:
    namesakes = plan.by_loaded_name.get(loaded_name(own), {})
    order = list(namesakes)
    for library, other in namesakes.items():
        if not other.jar.shares_class_path(subject.jar):
            continue
        if library not in subject.graph.libraries and not filecmp.cmp(library.path, own.path, shallow=False):
            return _Rival(other.jar, tuple(other.loads), is_earlier=order.index(library) < order.index(own))
    return None


def rival_dependencies(plan: LoadPlan, subject: JarSubject) -> Iterator[Finding]:
    """Of two files with one SONAME, all get the first that is loaded. That is assumed to follow the class path.

    The other jar's loads are simulated whole, since under musl it matters how a file came to be loaded.
    """
    graph = subject.graph
    contested: dict[_Rival, list[str]] = {}
    for own in dict.fromkeys(edge.target for edge in graph.edges if edge.status == "found" and edge.target):
        if rival := _rival_for(own, plan, subject):
            contested.setdefault(rival, []).append(own.name)
    for (jar, loads, is_earlier), names in contested.items():
        after_it = subject.link([*loads, *subject.loads])
        new = [each for each in after_it.unbound if each.library in graph.libraries and each not in graph.unbound]
        for finding in links.missing_symbols(replace(after_it, unbound=tuple(new))):
            message = f"{finding.message}, once {jar.name} has loaded another {some(names)}: a process has only one"
            fix = f"Take versions of the two jars that have the same {some(names)}, or run them in separate JVMs."
            yield finding.changed(message=message, fix=fix).as_warning(WarningReason.UNPROVEN, when=not is_earlier)


def _marks_of_origin(jar: Jar) -> set[str]:
    """Returns what the jars of one project have in common."""
    folders = [file.resource.split("/")[:-1] for file in jar.native_files]
    packages = {"/".join(each[:TELLING_FOLDERS]) for each in folders if each[:1] in (["org"], ["com"], ["io"], ["net"])}
    return {family_of(jar.name).partition("-")[0], *(group for group, _ in jar.maven_artifacts), *packages}


def assumed_preloads(plan: LoadPlan, subject: JarSubject) -> Iterator[Finding]:
    """A jar's loader may well know of its own project's other jars, but not of a stranger's."""
    jar, graph = subject.jar, subject.graph
    for source, dependency, status, target, _ in graph.edges:
        if status == "found" and target and plan.selection.files[source].jar is jar:
            other = plan.selection.files[target].jar
            is_stranger = other is not jar and not _marks_of_origin(jar) & _marks_of_origin(other)
            if is_stranger and other.entry.role != Role.RUNTIME_LIBRARIES:
                message = (
                    f"needs {dependency.name}, and loads only if the application has first loaded that of {other.name}"
                )
                install = links.how_to_install(dependency.name, graph)
                fix = f"{install} Or make sure of that order, and check it with --smoke."
                yield Finding(Code.ASSUMED_PRELOAD, source.name, message, fix, (*graph.chain(source), target.name))
