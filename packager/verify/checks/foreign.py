"""Findings of names that a class looks up through java.lang.foreign."""

from collections.abc import Iterator, Sequence

from packager.binary import Library, is_library_name
from packager.findings import Finding, WarningReason
from packager.jvm.classes import JavaClass
from packager.jvm.jar_words import family_of
from packager.linker import base_name, fits
from packager.linker.jni import jni_exports
from packager.rules import Code
from packager.support.text import some
from packager.systems.deployment import clean
from packager.systems.kinds import Os
from packager.systems.operating_systems import operating_system
from packager.systems.platforms import Platform
from packager.verify.checks.classes import is_for_another_os
from packager.verify.planning.plan import JarSubject, LoadPlan


def _is_in_c_library(plan: LoadPlan, name: str) -> bool:
    """Linux's list is used for the other OSes too, whose names are not listed."""
    system = plan.deployment if plan.platform.os == Os.LINUX else clean(Platform(Os.LINUX))
    libraries = operating_system(Os.LINUX).in_jvm
    return any(name in system.distribution.symbols_of(each, plan.platform.arch) for each in libraries)


def _libraries_of(
    java_class: JavaClass, package: Sequence[JavaClass], plan: LoadPlan, subject: JarSubject
) -> list[Library]:
    """Guesses a class's libraries: those that its package names or has symbols of, or else its jar's plain ones."""
    named = {family_of(base_name(text)) for each in package for text in (*each.strings, *each.resources)}
    own_names = [name for each in package for name in each.lookups if not _is_in_c_library(plan, name)]
    usable = [library for library in plan.selection.files if fits(library, plan.platform)]
    meant = [each for each in usable if family_of(each.name) in named or any(map(each.has_export, own_names))]
    plain = [entry for entry in subject.entries if not jni_exports(entry).is_jni]
    return meant or ([] if java_class.uses_default_lookup else plain)


def lookups(plan: LoadPlan, subject: JarSubject) -> Iterator[Finding]:
    if plan.options.ignores(subject.jar.origin):
        return
    packages: dict[str, list[JavaClass]] = {}
    for each in plan.application.class_path.classes_of(subject.jar):
        if not is_for_another_os(each, plan.platform):
            packages.setdefault(each.package, []).append(each)
    files = [library for library in plan.selection.files if library not in plan.selection.hidden_by]
    for package in packages.values():
        for each in package:
            unexported = [name for name in each.lookups if not any(library.has_export(name) for library in files)]
            missing = [name for name in unexported if not _is_in_c_library(plan, name)]
            libraries = _libraries_of(each, package, plan, subject) if missing else []
            if not libraries or all(plan.options.ignores(library.path) for library in libraries):
                continue
            message = f"does not export {some(missing)}, which {each.title} looks up through java.lang.foreign"
            fix = "Use the library and the classes of one version, and export the function with C linkage."
            finding = Finding(Code.MISSING_SYMBOL, libraries[0].name, message, fix)
            others = {family_of(base_name(text)) for text in each.strings if is_library_name(text)}
            may_be_the_systems = bool(others - plan.selection.library_families) or (
                each.uses_default_lookup and plan.platform.os != Os.LINUX
            )
            # jextract gives each function of a header a nested class, which looks it up at its first call.
            is_generated = "$" in each.name and len(each.lookups) == 1
            yield finding.as_warning(WarningReason.UNPROVEN, when=may_be_the_systems).as_warning(
                WarningReason.PARTIAL, when=is_generated
            )
