"""Findings that only the classes show: native methods with no library, and libraries that are not at their paths."""

import re
from collections.abc import Iterator, Sequence

from packager.files import disk
from packager.files.names import matches
from packager.findings import Finding, Needed, WarningReason
from packager.jvm.classes import JavaClass
from packager.jvm.jar import Jar
from packager.jvm.jar_words import BuiltFor, LoaderKind, claim_of, family_of, jar_words, os_named_in, system_by_ending
from packager.jvm.known_copies import KnownCopy
from packager.jvm.usage import NativeCode, Need
from packager.linker import base_name, fits
from packager.linker.jni import binds, jni_exports
from packager.rules import Code
from packager.support.text import some
from packager.systems.kinds import Libc
from packager.systems.operating_systems import operating_system
from packager.systems.platforms import Platform
from packager.verify.checks.absence import Absence
from packager.verify.checks.not_found import has_a_loader_of_its_own, names_not_found
from packager.verify.planning.plan import JarSubject, LoadPlan
from packager.verify.planning.selection import exports_for_other_oses


def is_for_another_os(java_class: JavaClass, platform: Platform) -> bool:
    named = claim_of(re.sub("(?<=[a-z0-9])(?=[A-Z])", "/", java_class.name)).system
    named = named or claim_of(re.sub("(?i)(?<=bsd)|(?<=osx)", "/", java_class.name)).system  # FreeBsdLibc, OSXTimer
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


def _may_get_its_folder(plan: LoadPlan, jar: Jar, java_class: JavaClass, path: str) -> bool:
    """A folder may be put before a path if its class names that folder, or leaves the reading to another class."""
    folders = [each.removesuffix(path) for each in plan.application.class_path.resources if each.endswith(f"/{path}")]
    if folders and not jar.class_holds(java_class.name, "getResource"):
        return True
    return any(jar.class_holds(java_class.name, f"{chr(len(folder))}{folder}") for folder in folders)


def _absent_paths(plan: LoadPlan, jar: Jar, java_class: JavaClass) -> list[str]:
    """Returns the paths that no jar has.

    A library's paths are tried in turn, and one with no CPU may be for 32 bits.
    """
    paths, class_path = _paths_for(java_class, plan.platform), plan.application.class_path
    present = [path for path in paths if not class_path.resources.isdisjoint(java_class.places_of(path))]
    if len(present) < len(paths):
        present += (path for path in paths if _may_get_its_folder(plan, jar, java_class, path))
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


def _is_for_other_oses_only(plan: LoadPlan, jar: Jar, java_class: JavaClass) -> bool:
    """Tells whether its library is in a jar for another platform. If that matters, that jar has a finding."""
    others = (each for each in plan.application.class_path.jars if each.native_files and claim_of(each.name).system)
    return any(
        any(binds(java_class.name, method, exports_for_other_oses(other, own_os)) for method in java_class.methods)
        for other, own_os in (
            (jar, plan.platform.os),
            *((each, None) for each in others if not plan.selection.libraries[each]),
        )
    )


def _without_library(jar: Jar, classes: Sequence[JavaClass]) -> Finding:
    message = f"has native methods that no library implements, in {some([each.title for each in classes])}"
    fix = "If the application calls them, add the jar or the folder that holds their library."
    return Finding(Code.NO_NATIVE_LIBRARY, jar.name, message, fix)


def _as_not_found(finding: Finding) -> Finding:
    fix = "Add the jar that holds their library, or load it, and name its folder with -Djava.library.path=FOLDER."
    return finding.changed(code=Code.LIBRARY_NOT_FOUND, fix=fix)


def _may_be_elsewhere(plan: LoadPlan, copy: KnownCopy) -> bool:
    """Tells whether an image has one of a known library's files, or a setting may lead its loader to one."""
    known = copy.library
    if plan.image:
        patterns = [f"*/{pattern}" for pattern in known.files]
        return any(matches(path, patterns) for path in plan.files_in_image)
    own_settings = map(copy.renamed, (*known.load_from, *known.load_file))
    return any(name in plan.settings for name in (*own_settings, *jar_words().search_settings[LoaderKind.JAVA]))


def _known_without_its_files(plan: LoadPlan, jar: Jar) -> KnownCopy | None:
    """Returns a known library of a jar that has no way to work without the files which another jar should bring."""
    for copy in plan.selection.known.in_jar(jar):
        known = copy.library
        has_another_way = known.fallback or known.downloads or known.from_system
        if known.files and not has_another_way and not _may_be_elsewhere(plan, copy):
            return copy
    return None


def _absence(plan: LoadPlan, subject: JarSubject, classes: Sequence[JavaClass]) -> Finding | Absence:
    jar, finding = subject.jar, _without_library(subject.jar, classes)
    if any(each.has_on_load and not each.names for each in map(jni_exports, subject.entries)):  # it may register them
        return finding.as_warning(WarningReason.AS_RELEASED)
    code = plan.application.usage.code_of({(jar, each.name) for each in classes})._replace(loaders=frozenset())
    known = None if subject.entries else _known_without_its_files(plan, jar)
    doubt = "its own loader may get it from elsewhere" if not known and has_a_loader_of_its_own(plan, jar) else ""
    # Many bindings declare a few methods that nobody has written.
    return Absence(_as_not_found(finding), code, known, doubt, is_most_likely_found=bool(subject.entries))


def _for_this_os(plan: LoadPlan, jar: Jar, classes: Sequence[JavaClass]) -> Iterator[Absence]:
    """A library that works without its native code on most systems may have no other way on one of them."""
    usage, on = plan.application.usage, plan.platform.os
    for each in (each for each in classes if os_named_in(base_name(each.name)) == on):
        if use := usage.inquiry(usage.code_of({(jar, each.name)}), on).use_for_this_os():
            need = Need(Needed.UNDECIDED, f"on {operating_system(on).title}, {use}")
            yield Absence(_as_not_found(_without_library(jar, [each])), need=need)


def _known_to_fail_here(plan: LoadPlan, jar: Jar) -> Iterator[Absence]:
    """A binding of a system's own library finds that library on other systems too, but not the functions."""
    title = operating_system(plan.platform.os).title
    for copy in (each for each in plan.selection.known.in_jar(jar) if plan.platform.os not in each.library.works_on):
        binding = frozenset([(jar, copy.renamed(copy.library.class_name).replace(".", "/"))])
        message = f"holds {copy.library.name}, which calls native functions that {title} does not have"
        finding = Finding(Code.UNSUPPORTED_PLATFORM, jar.name, message, f"Use another library on {title}.")
        yield Absence(finding, NativeCode(binding, binding), copy)


def _needs_class_checks(plan: LoadPlan, jar: Jar) -> bool:
    """Returns false if the jar is ignored, or has no build for this platform."""
    selection, options = plan.selection, plan.options
    has_other_platforms_only = any(file.header and file.header.is_library for file in jar.native_files) and not (
        selection.libraries.get(jar) or family_of(jar.name) in selection.jar_families
    )
    is_not_shipped = options.all_platforms and not selection.libraries.get(jar)
    return not (has_other_platforms_only or is_not_shipped or options.ignores(jar.origin))


def classes_without_libraries(plan: LoadPlan, subject: JarSubject) -> Iterator[Finding | Absence]:
    jar, platform = subject.jar, plan.platform
    if not _needs_class_checks(plan, jar):
        return
    classes = [each for each in plan.application.class_path.classes_of(jar) if not is_for_another_os(each, platform)]
    native = {each.name for each in classes if each.methods and not each.is_bound_otherwise}
    may_have_a_library = plan.application.has_other_libraries or not all(
        fits(e, platform) for e in plan.selection.files
    )
    without_library, as_released, usually_without = list[JavaClass](), list[JavaClass](), list[JavaClass]()
    for each in classes:
        has_native_methods = each.name in native and not may_have_a_library
        if matches(each.name, plan.selection.known.optional_classes):
            is_for_this_os = has_native_methods and os_named_in(base_name(each.name)) == platform.os
            usually_without += [each] if is_for_this_os and not _has_a_library(plan, each) else []
        elif absent := [path for path in _absent_paths(plan, jar, each) if not plan.options.ignores(path)]:
            yield from (_absent_file(plan, each, path) for path in absent)
        elif has_native_methods and not _has_a_library(plan, each):
            (as_released if _is_for_other_oses_only(plan, jar, each) else without_library).append(each)
    asking = [each for each in classes if not matches(each.name, plan.selection.known.optional_classes)]
    not_found = (
        [] if plan.application.has_other_libraries else list(names_not_found(plan, jar, asking, without_library))
    )
    yield from not_found
    yield from _known_to_fail_here(plan, jar)
    yield from _for_this_os(plan, jar, usually_without)
    explained = {name for each in not_found for _, name in each.code.classes}
    if unexplained := [each for each in without_library if each.name not in explained]:
        yield _absence(plan, subject, unexplained)
    if as_released:
        yield _without_library(jar, as_released).as_warning(WarningReason.AS_RELEASED)
