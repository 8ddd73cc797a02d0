"""Finds the libraries that a finding is about, and the classes that stand on each."""

from collections.abc import Iterable

from packager.binary import Library
from packager.binary.bytecode import Member
from packager.files import disk
from packager.findings import Finding
from packager.jvm.jar import Jar, NativeFile
from packager.jvm.jar_words import family_of
from packager.jvm.known_copies import KnownCopy
from packager.jvm.usage import NativeCode
from packager.linker import base_name
from packager.linker.jni import binds, class_of, jni_exports
from packager.linker.minimum_versions import oldest_os, too_new_for
from packager.rules import Code
from packager.systems.cpus import COMMON_CPUS
from packager.verify.planning.plan import JarSubject, LoadPlan
from packager.verify.planning.selection import arches_of, read_native_file


def _classes_of(plan: LoadPlan, file: NativeFile, library: Library) -> set[tuple[Jar, str]]:
    """Returns the classes whose native methods a library has, or had before they were shaded."""
    class_path, exports, found = plan.application.class_path, jni_exports(library), set[tuple[Jar, str]]()
    for name in set(map(class_of, exports.names)):
        jar = class_path.jar_with_class(name, near=file.jar)
        shaded = (each for each in class_path.namesakes_of(name) if each[0] is file.jar)
        found.update([(jar, name)] if jar and name in jar.classes else [])
        found.update(
            (jar, each.name) for jar, each in shaded if any(binds(name, m, exports.names) for m in each.methods)
        )
    if exports.has_on_load and not found:  # it registers its methods, and holds the ends of their classes' names
        natives = [(jar, name) for jar in class_path.jars for name, each in jar.classes.items() if each[0].methods]
        endings = {each: "/".join(each[1].split("/")[-2:]) for each in natives}
        held = disk.holds(library.path, [*endings.values(), *(name for _, name in natives)])
        found = {each for each, ending in endings.items() if ending in held}
        # A shaded copy of those classes in another jar has a library of its own.
        found = {(jar, name) for jar, name in found if jar is file.jar or name in held} or found
    return {each for each in found if each[0] is file.jar} or found


def _read(plan: LoadPlan, file: NativeFile) -> Library | None:
    for_this_platform = next((library for library, each in plan.selection.files.items() if each is file), None)
    arch = next((arch for arch in arches_of(file) if arch in COMMON_CPUS), None)
    return for_this_platform or (read_native_file(file, arch) if arch else None)


def _classes_of_other_jars(plan: LoadPlan, jar: Jar) -> set[tuple[Jar, str]]:
    """Returns the classes that other jars have a library for on this OS, if only for another CPU."""
    files = (file for each in plan.application.class_path.jars if each is not jar for file in each.native_files)
    for_this_os = (file for file in files if file.header and file.header.os == plan.platform.os)
    registering = (file for file in for_this_os if not file.jar.classes)  # a jar of natives only
    libraries = ((file, _read(plan, file)) for file in _one_of_each(registering))
    return {each for file, library in libraries if library for each in _classes_of(plan, file, library)}


def _find_code_of(plan: LoadPlan, file: NativeFile) -> NativeCode:
    library, jar = _read(plan, file), file.jar
    if library and (classes := _classes_of(plan, file, library)):
        if library.os != plan.platform.os:  # it may share some classes with a library for this OS, in another jar
            classes = classes - _classes_of_other_jars(plan, jar) or classes
        return plan.application.usage.code_of(classes)
    # It is called through JNA or java.lang.foreign, or it cannot be read.
    natives = {(jar, name) for name, versions in jar.classes.items() if versions[0].methods}
    loaders = {(jar, name) for name, versions in jar.classes.items() if versions[0].loads}
    everywhere = (
        (each, name, versions[0])
        for each in plan.application.class_path.jars
        for name, versions in each.classes.items()
    )
    on = file.header.os if file.header and file.header.os else plan.platform.os
    by_name = {
        (each, name): text
        for each, name, java_class in everywhere
        for load in java_class.loads
        for text in load.names
        if load.takes(file.name, text, on)
    }
    if by_name:
        with_methods = frozenset(each for each in by_name if each[0].classes[each[1]][0].methods)
        return NativeCode(with_methods, frozenset(by_name), tuple(sorted(set(by_name.values()))))
    return NativeCode(frozenset(natives), frozenset(loaders))


def code_of(plan: LoadPlan, file: NativeFile, owner: KnownCopy | None) -> NativeCode:
    found = plan.application.usage.code_by_file
    code = found[file] = found.get(file) or _find_code_of(plan, file)
    constants = (
        (owner.renamed(each).replace(".", "/").rpartition("/") for each in owner.library.chosen_by) if owner else ()
    )
    return code._replace(choices=tuple(Member(enum, name, f"L{enum};") for enum, _, name in constants))


def _one_of_each(files: Iterable[NativeFile]) -> list[NativeFile]:
    """The builds of one library have the same classes, so one that can be read stands for all."""
    ranked = sorted(files, key=lambda file: not set(arches_of(file)).isdisjoint(COMMON_CPUS))
    return list({family_of(file.name): file for file in ranked}.values())


def _is_hit(entry: Library, finding: Finding, plan: LoadPlan, subject: JarSubject) -> bool:
    """One finding stands for all the files that lack one library, or that are too new."""
    graph = subject.graph
    loaded = graph.dependencies_first([entry])
    if finding.code == Code.NEEDS_NEWER_OS and len(subject.entries) > 1:
        return any(too_new_for(graph.distribution, oldest_os(plan.platform, subject.link([entry]))))
    lacking = (base_name(edge.dependency.name) for edge in graph.failures() if edge.source in loaded)
    return base_name(finding.file) in (each.name for each in loaded) or not set(lacking).isdisjoint(finding.chain[-1:])


def concerned_files(finding: Finding, plan: LoadPlan, subject: JarSubject) -> list[NativeFile]:
    """Returns the libraries that Java loads, and that a finding is about. It may be about the whole jar."""
    entries = [] if finding.code == Code.UNSUPPORTED_PLATFORM else subject.entries
    if hit := [entry for entry in entries if _is_hit(entry, finding, plan, subject)]:
        return [plan.selection.files[entry] for entry in hit]
    files = [file for file in subject.jar.native_files if file.header and file.header.is_library]
    return _one_of_each([file for file in files if finding.file in (file.name, file.member)] or files)


def library_of(finding: Finding) -> str:
    """Returns the library that Java loads, and that a finding is about."""
    return finding.chain[0] if finding.chain else base_name(finding.file)
