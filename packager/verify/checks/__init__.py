"""The checks. Each is a pure function from one subject of a load plan to its findings."""

from collections.abc import Callable, Iterable, Iterator

from packager.findings import Finding
from packager.rules import Code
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
    optional,
    platforms,
    process,
    programs,
    start,
    systems,
    unused,
)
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
JAR_CHECKS: tuple[Callable[[LoadPlan, JarSubject], Iterable[Finding]], ...] = (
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
)
# These are about no library of the jar, and work out by themselves whether the application needs what fails.
WEIGHED_JAR_CHECKS: tuple[Callable[[LoadPlan, JarSubject], Iterable[Finding]], ...] = (
    classes.classes_without_libraries,
    platforms.jar_for_another_os,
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

# The usual advice is for whoever builds a library. This is for whoever only has it in a jar.
_ADVICE_FOR_JARS = {
    Code.EXECUTABLE_STACK: "Take a later version of {jar} before you move to glibc 2.41 (Debian 13, Ubuntu 25.04).",
    Code.WRONG_ARCHITECTURE: "Take another version of {jar}, and tell its authors that this file is misplaced.",
    Code.PRIVATE_SYSTEM_SYMBOL: "Take another version of {jar}.",
    Code.NO_DLOPEN: "Take another version of {jar}.",
    Code.BAD_SIGNATURE: "Take another version of {jar}, or check that your build does not change the file.",
    Code.OLD_JDK_RUNTIME: "Use a JDK whose msvcp140.dll is version 14.40 or later.",
}

# The same, where the jar is surely another project's.
_ADVICE_FOR_DEPENDENCIES = dict.fromkeys(
    (Code.MALFORMED_BINARY, Code.OVERWRITTEN_HEADERS, Code.FOREIGN_SEARCH_PATH),
    "Take another version of {jar}, or check that your build does not change the file.",
) | {Code.MISSING_JNI_METHOD: "Look for a second version of it on the class path, or take another version of {jar}."}


def for_a_jar(finding: Finding, plan: LoadPlan, subject: JarSubject, *, was_thrown: bool = False) -> Finding:
    """Gives a finding advice that needs no compiler, a severity that suits its use, and the file's path in its jar."""
    is_a_dependency = subject.jar.entry.coordinates or subject.jar.outermost
    advice = (_ADVICE_FOR_JARS | (_ADVICE_FOR_DEPENDENCIES if is_a_dependency else {})).get(finding.code)
    if advice and not finding.remedy:
        finding = finding.changed(fix=advice.format(jar=subject.jar.name))
    finding = optional.unless_optional(finding, plan, subject, was_thrown=was_thrown)
    return finding.changed(file=subject.paths.get(finding.file, finding.file))


def check_jar(plan: LoadPlan, subject: JarSubject) -> Iterator[Finding]:
    findings = (for_a_jar(finding, plan, subject) for check in JAR_CHECKS for finding in check(plan, subject))
    yield from optional.one_warning_for_each_library(jni.with_harmless_relocations_joined(findings, subject.jar))
    yield from (finding for check in WEIGHED_JAR_CHECKS for finding in check(plan, subject))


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
