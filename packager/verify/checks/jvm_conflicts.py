"""Findings of a bundle's libraries that have the same name as one that a JDK loads for itself."""

from collections.abc import Iterator

from packager.binary import Library
from packager.findings import Finding, WarningReason
from packager.jvm.jar_words import is_the_jdks
from packager.linker.minimum_versions import too_new_for, too_new_versions, versions_needed_from
from packager.rules import Code
from packager.systems.operating_systems import operating_system
from packager.verify.planning.plan import BundleSubject, LoadPlan


def _is_newer_than_the_systems(library: Library, plan: LoadPlan, subject: BundleSubject) -> bool:
    """In an image, only a load test tells what its own JDK loads."""
    graph, system = subject.graph, plan.deployment.distribution
    if plan.root or subject.provenance == "loose files":
        return False
    if system.name:
        return any(too_new_for(system, versions_needed_from(library.soname, graph)))
    return bool(too_new_versions(library.soname, plan.platform, graph, subject.min_os))


def shipped_twice(plan: LoadPlan, subject: BundleSubject) -> Iterator[Finding]:
    graph, system = subject.graph, operating_system(plan.platform.os)
    for library in graph.dependencies_first(each for each in subject.loads if each in graph.libraries):
        if library.soname not in system.loaded_by_jdks or not library.exports:
            continue
        message = "is also loaded by JDKs such as Debian's, from the system, and a process keeps only the first"
        fix = "Bundle it with this release, which gives it a private name unless a file with `keep` links it."
        finding = Finding(Code.JVM_CONFLICT, library.name, message, fix, graph.chain(library))
        if library.soname in system.cpp_runtime and _is_newer_than_the_systems(library, plan, subject):
            yield finding.changed(message=f"{message}. The system's may be too old for this bundle")
        elif library.soname != system.unwinder:
            yield finding.as_warning(WarningReason.UNPROVEN)


def plain_names(plan: LoadPlan, subject: BundleSubject) -> Iterator[Finding]:
    manifest, system = subject.bundle.whole_package, operating_system(plan.platform.os)
    for name in manifest.plain_names if manifest else ():
        if is_the_jdks(file := system.library_name.format(name)):
            message = f"is the name of one of the JDK's own libraries, so a binding that asks for {name} may get that"
            fix = f'Give the binding the path that NativeLoader.library("{name}") returns.'
            yield Finding(Code.JVM_CONFLICT, file, message, fix, warning_reason=WarningReason.PARTIAL)
