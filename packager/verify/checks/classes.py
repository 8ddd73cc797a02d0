"""Findings that only the classes show: native methods with no library, and libraries that are not at their paths."""

import re
from collections.abc import Iterator, Sequence

from packager.files import disk
from packager.files.names import matches
from packager.findings import Finding, WarningReason
from packager.jvm.classes import JavaClass
from packager.jvm.jar import Jar
from packager.jvm.jar_words import BuiltFor, claim_of, family_of, jar_words, renamed_for, system_by_ending
from packager.linker import base_name, fits
from packager.linker.jni import binds, jni_exports
from packager.rules import Code
from packager.support.text import some
from packager.systems.kinds import Libc
from packager.systems.platforms import Platform
from packager.verify.checks.jni import UNUSED_SHARE
from packager.verify.planning.plan import JarSubject, LoadPlan
from packager.verify.planning.selection import exports_for_other_oses


def is_for_another_os(java_class: JavaClass, platform: Platform) -> bool:
    named = claim_of(re.sub("(?<=[a-z0-9])(?=[A-Z])", "/", java_class.name)).system
    return named is not None and named.os != platform.os


def _paths_for(java_class: JavaClass, platform: Platform) -> list[str]:
    """Returns the paths that a class names for a platform. On musl, it is assumed to prefer those for musl."""
    by_system: dict[BuiltFor | None, list[str]] = {}
    for path in java_class.resources:
        claim = claim_of(path)
        if claim.arch in (None, platform.arch):
            by_system.setdefault(claim.system or system_by_ending(path), []).append(path)
    for_musl = by_system.get(BuiltFor.MUSL) if platform.libc == Libc.MUSL else None
    return for_musl or by_system.get(BuiltFor(platform.os), [])


def _absent_paths(plan: LoadPlan, java_class: JavaClass) -> list[str]:
    """Returns the paths that no jar has.

    A library's paths are tried in turn, and one with no CPU may be for 32 bits.
    """
    paths, class_path = _paths_for(java_class, plan.platform), plan.application.class_path
    present = [path for path in paths if not class_path.resources.isdisjoint(java_class.places_of(path))]
    found = {family_of(base_name(path)) for path in present}
    absent = {family: path for path in reversed(paths) if (family := family_of(base_name(path))) not in found}
    return [path for path in absent.values() if claim_of(path).arch or not present]


def _absent_file(plan: LoadPlan, java_class: JavaClass, path: str) -> Finding:
    message = f"is the resource that {java_class.title} loads, and no jar has it"
    fix = f"Add the jar that holds it for {plan.platform.os_and_arch}, or have the build pack it."
    if file := next((each for each in plan.selection.files.values() if each.name == base_name(path)), None):
        message += f". It lies at /{file.resource} in {file.jar.name}"
        fix = "Move the file, or correct the path in the class."
    return Finding(Code.MISSING_FILE, path, message, fix)


def _has_a_library(plan: LoadPlan, java_class: JavaClass) -> bool:
    """Tells whether some library is meant for it. If its methods do not all bind, that has a finding of its own."""
    name = java_class.name
    for other, symbols in plan.jni_classes.get(base_name(name), {}).items():  # it may have been relocated
        if other == name or any(binds(other, method, symbols) for method in java_class.methods):
            return True
    # For RegisterNatives, a library holds the class's name. It may put a prefix before that.
    ending = "/".join(name.split("/")[-2:])
    return any(
        disk.holds(library.path, [ending])
        if jni_exports(library).is_jni
        else all(library.has_export(method.name) for method in java_class.methods)  # as JNA maps them
        for library in plan.selection.files
    )


def _jar_for_another_os(plan: LoadPlan, jar: Jar, java_class: JavaClass) -> Jar | None:
    """Returns the jar that has its library for another OS: its own, or one whose name gives that OS."""
    others = (each for each in plan.application.class_path.jars if each.native_files and claim_of(each.name).system)
    for other in (jar, *(each for each in others if not plan.selection.libraries[each])):
        exported = exports_for_other_oses(other, plan.platform.os)
        if any(binds(java_class.name, method, exported) for method in java_class.methods):
            return other
    return None


def _unsupported(jar: Jar, java_class: JavaClass, other: Jar, platform: Platform) -> Finding:
    message = (
        f"has native methods in {java_class.title}, whose library is in {other.name}, "
        f"and in no jar for {platform.os_and_arch}"
    )
    fix = f"Add that jar's counterpart for this platform, most likely {renamed_for(other.name, platform)}."
    return Finding(Code.UNSUPPORTED_PLATFORM, jar.name, message, fix)


def _without_library(jar: Jar, classes: Sequence[JavaClass]) -> Finding:
    message = f"has native methods that no library implements, in {some([each.title for each in classes])}"
    fix = "If the application calls them, add the jar or the folder that holds their library."
    return Finding(Code.NO_NATIVE_LIBRARY, jar.name, message, fix)


def _needs_class_checks(plan: LoadPlan, jar: Jar) -> bool:
    """Otherwise its libraries have said what is wrong, or nobody has asked."""
    selection, options = plan.selection, plan.options
    has_other_platforms_only = any(file.header and file.header.is_library for file in jar.native_files) and not (
        selection.libraries.get(jar) or family_of(jar.name) in selection.jar_families
    )
    is_not_shipped = options.all_platforms and not selection.libraries.get(jar)
    return not (has_other_platforms_only or is_not_shipped or options.ignores(jar.origin))


def classes_without_libraries(plan: LoadPlan, subject: JarSubject) -> Iterator[Finding]:
    jar, platform = subject.jar, plan.platform
    if not _needs_class_checks(plan, jar):
        return
    classes = [each for each in plan.application.class_path.classes_of(jar) if not is_for_another_os(each, platform)]
    native = {each.name for each in classes if each.methods and not each.is_bound_otherwise}
    may_have_a_library = plan.application.has_other_libraries or not all(
        fits(e, platform) for e in plan.selection.files
    )
    without_library, as_released, unsupported = list[JavaClass](), list[JavaClass](), dict[Jar, Finding]()
    for each in classes:
        is_normal = matches(each.name, jar_words().optional_classes)
        has_no_library = (
            each.name in native and not may_have_a_library and (is_normal or not _has_a_library(plan, each))
        )
        other = _jar_for_another_os(plan, jar, each) if has_no_library and not is_normal else None
        absent = [path for path in _absent_paths(plan, each) if not is_normal and not plan.options.ignores(path)]
        if other and other is not jar:
            unsupported.setdefault(other, _unsupported(jar, each, other, platform))
        elif absent:
            yield from (_absent_file(plan, each, path) for path in absent)
        elif has_no_library and not is_normal:
            (as_released if other else without_library).append(each)
    yield from unsupported.values()
    if without_library:
        are_few = bool(subject.entries) and len(without_library) < UNUSED_SHARE * len(native)
        may_register = any(each.has_on_load and not each.names for each in map(jni_exports, subject.entries))
        yield _without_library(jar, without_library).as_warning(WarningReason.AS_RELEASED, when=are_few or may_register)
    if as_released:
        yield _without_library(jar, as_released).as_warning(WarningReason.AS_RELEASED)
