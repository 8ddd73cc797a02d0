"""The checks. Each is a pure function from one subject of a load plan to its findings."""

from collections.abc import Callable, Iterable, Iterator

from packager.findings import Finding
from packager.verify.checks import (
    classes,
    clients,
    extraction,
    foreign,
    hazards,
    jdk,
    jni,
    jvm_conflicts,
    jvm_rules,
    known,
    links,
    not_found,
    platforms,
    process,
    programs,
    start,
    systems,
    unused,
)
from packager.verify.checks.absence import Absence
from packager.verify.planning.plan import BundleSubject, JarSubject, LoadPlan, Loads, WholeApplication

LIBRARY_CHECKS: tuple[Callable[[LoadPlan, Loads], Iterable[Finding]], ...] = (
    links.unusable_loads,
    links.dependencies,
    links.symbols,
    links.unchecked_imports,
    hazards.own_faults,
    hazards.old_runtimes,
    hazards.barred_from_system,
    hazards.second_openmp,
    systems.too_new,
    systems.above_min_os,
    systems.page_alignment,
    systems.broken_system_libraries,
)
BUNDLE_CHECKS: tuple[Callable[[LoadPlan, BundleSubject], Iterable[Finding]], ...] = (
    *LIBRARY_CHECKS,
    hazards.name_clashes,
    hazards.unused_copies,
    jvm_conflicts.shipped_twice,
    jvm_conflicts.plain_names,
    systems.unloadable_folder,
    jdk.jvm,
    start.permissions,
    extraction.packed_bundles,
    jni.bindings_of_bundle,
    clients.pairing,
    clients.absent_jni_library,
    clients.other_listing_order,
    clients.consumers,
    unused.in_bundle,
)
JAR_CHECKS: tuple[Callable[[LoadPlan, JarSubject], Iterable[Finding | Absence]], ...] = (
    platforms.unsupported_libraries,
    *LIBRARY_CHECKS,
    known.misnamed_after_shading,
    known.stray_musl,
    known.system_libraries,
    extraction.extracting_jars,
    extraction.other_loaders,
    jvm_rules.version_for_a_jar,
    jvm_rules.modules,
    jvm_rules.native_access,
    jni.bindings_of_jar,
    foreign.lookups,
    process.shadowed_libraries,
    process.rival_dependencies,
    process.assumed_preloads,
    process.absent_class_path_entries,
    unused.in_jar,
    classes.classes_without_libraries,
    platforms.jar_for_another_os,
    not_found.unknown_names,
    programs.in_archives,
    programs.programs,
    programs.absent_programs,
)
APPLICATION_CHECKS: tuple[Callable[[LoadPlan, WholeApplication], Iterable[Finding]], ...] = (
    start.open_questions,
    start.absent_files,
    jdk.jvm,
    start.permissions,
    jvm_rules.version_for_the_application,
    start.unchecked_jars,
    jdk.awt,
)


def check_jar(plan: LoadPlan, subject: JarSubject) -> Iterator[Finding | Absence]:
    return (fact for check in JAR_CHECKS for fact in check(plan, subject))


def check_whole_application(plan: LoadPlan, subject: WholeApplication) -> Iterator[Finding]:
    return (finding for check in APPLICATION_CHECKS for finding in check(plan, subject))


def check_bundle_files(plan: LoadPlan, subject: BundleSubject) -> Iterator[Finding]:
    """Leaves out what only follows from a file that is missing or altered."""
    damaged: set[str] = set()
    for finding in subject.findings:
        if (name := finding.file.lower()) not in damaged:
            yield finding
        if finding.severity == "error" and name.endswith((".gz", ".zst")):
            damaged.add(name.rpartition(".")[0])
    damaged |= {finding.file.lower() for finding in subject.findings if finding.severity == "error"}
    for finding in (finding for check in BUNDLE_CHECKS for finding in check(plan, subject)):
        if (finding.chain[-1] if finding.chain else finding.file).lower() not in damaged:
            yield finding
