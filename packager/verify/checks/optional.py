"""Turns the errors of a library into warnings, where the application can do without that library."""

from collections.abc import Iterable, Iterator

from packager.binary import Library
from packager.binary.bytecode import Member
from packager.files import disk
from packager.findings import Finding, WarningReason
from packager.jvm.jar import Jar, NativeFile
from packager.jvm.jar_words import claim_of, family_of
from packager.jvm.known_copies import KnownCopy
from packager.jvm.usage import NativeCode, Need, Needed, project_of
from packager.linker import AT_LOAD_TIME, base_name
from packager.linker.jni import binds, class_of, jni_exports
from packager.linker.minimum_versions import oldest_os, too_new_for
from packager.rules import Code
from packager.systems.cpus import COMMON_CPUS
from packager.verify.planning.plan import JarSubject, LoadPlan
from packager.verify.planning.selection import arches_of, read_native_file, system_of

_NEEDED, _NOT_NEEDED = ". It is needed: ", ". The application can do without it: "
# These end in an exception, which Java code can catch.
_CAN_BE_CAUGHT = (
    Code.MISSING_DEPENDENCY,
    Code.UNREACHABLE_DEPENDENCY,
    Code.NEEDS_NEWER_OS,
    Code.WRONG_ARCHITECTURE,
    Code.MALFORMED_BINARY,
    Code.UNSUPPORTED_PLATFORM,
    Code.CANNOT_EXTRACT,
    Code.HOST_LEAK,
    Code.LIBRARY_NOT_FOUND,
    Code.PAGE_ALIGNMENT,
    Code.STATIC_TLS,
    Code.EXECUTABLE_STACK,
)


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


def _find_code_of(plan: LoadPlan, file: NativeFile) -> NativeCode:
    library, jar = _read(plan, file), file.jar
    if library and (classes := _classes_of(plan, file, library)):
        return plan.application.usage.code_of(classes)
    # It is called through JNA or java.lang.foreign, or it cannot be read.
    natives = {(jar, name) for name, versions in jar.classes.items() if versions[0].methods}
    loaders = {(jar, name) for name, versions in jar.classes.items() if versions[0].loads}
    return NativeCode(frozenset(natives), frozenset(loaders))


def _code_of(plan: LoadPlan, file: NativeFile, owner: KnownCopy | None) -> NativeCode:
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


def _concerned(finding: Finding, plan: LoadPlan, subject: JarSubject) -> list[NativeFile]:
    """Returns the libraries that Java loads, and that a finding is about. It may be about the whole jar."""
    entries = [] if finding.code == Code.UNSUPPORTED_PLATFORM else subject.entries
    if hit := [entry for entry in entries if _is_hit(entry, finding, plan, subject)]:
        return [plan.selection.files[entry] for entry in hit]
    files = [file for file in subject.jar.native_files if file.header and file.header.is_library]
    return _one_of_each([file for file in files if finding.file in (file.name, file.member)] or files)


def _stops_the_load(finding: Finding, subject: JarSubject) -> bool:
    """A function that is bound lazily lets the library load, and kills the JVM when it is called."""
    graph = subject.graph
    refused = {each.library for each in graph.unbound if each not in graph.put_off}
    refused.update(edge.source for edge in graph.failures())
    loads = (graph.dependencies_first([entry], AT_LOAD_TIME) for entry in subject.entries)
    with_it = [libraries for libraries in loads if finding.file in (each.name for each in libraries)]
    return bool(with_it) and all(not refused.isdisjoint(libraries) for libraries in with_it)


def _is_a_helper_for_one_os(file: NativeFile, finding: Finding) -> bool:
    """The authors of a portable jar who build a library for one OS only mean the jar to work without it."""
    builds = (each for each in file.jar.native_files if family_of(each.name) == family_of(file.name))
    oses = {system.os for each in builds if (system := system_of(each))}
    is_as_shipped = finding.code in (Code.UNSUPPORTED_PLATFORM, Code.MISSING_JNI_METHOD)
    return is_as_shipped and len(oses) == 1 and not claim_of(file.jar.name).system


def _need_of(file: NativeFile, finding: Finding, plan: LoadPlan) -> Need:
    """A known library's entry tells what the classes do not show, and yields to the application's own classes."""
    usage, on, owner = plan.application.usage, plan.platform.os, plan.selection.known.owner_of(file)
    fallback = owner.library.fallback if owner else None
    if owner and fallback and (fallback.by_itself or finding.code == Code.UNSUPPORTED_PLATFORM):
        # Its own jar may have a Main-Class, which shows its version and is no application.
        main_project = project_of(usage.own.main_class)
        is_itself = main_project and main_project == project_of(
            owner.renamed(owner.library.class_name).replace(".", "/")
        )
        has_own_classes = usage.own.jars and (usage.own.is_certain or not is_itself)
        own = usage.need_of_the_application(_code_of(plan, file, owner), on) if has_own_classes else None
        known = Need(Needed.NO, f"{'it falls' if fallback.by_itself else 'its users fall'} back to {fallback.to}")
        return own if own and own.needed == Needed.BY_THE_APPLICATION else known
    code = _code_of(plan, file, owner)
    if _is_a_helper_for_one_os(file, finding) and (feature := usage.minor_feature(code, on)):
        own = usage.need_of_the_application(code, on)
        return own if own.needed == Needed.BY_THE_APPLICATION else Need(Needed.NO, feature)
    return usage.need(code, on)


def library_of(finding: Finding) -> str:
    """Returns the library that Java loads, and that a finding is about."""
    return finding.chain[0] if finding.chain else base_name(finding.file)


def explained(finding: Finding, need: Need) -> Finding:
    """Adds what has shown whether the application needs a library."""
    lead = _NOT_NEEDED if need.needed == Needed.NO else _NEEDED
    return finding.changed(message=f"{finding.message}{lead}{need.evidence}") if need.evidence else finding


def without_evidence(message: str) -> str:
    return message.partition(_NEEDED)[0].partition(_NOT_NEEDED)[0]


def _weighed(finding: Finding, needs: Iterable[Need]) -> Finding:
    """Makes an error a warning if nothing needs any of its libraries."""
    unneeded = []
    for need in needs:
        if need.needed != Needed.NO:
            return explained(finding, need)
        unneeded.append(need)
    if not unneeded:
        return finding
    first_step = finding.fix.partition(". ")[0].removesuffix(".")
    fix = f"Nothing has to change. To get the native code, {first_step[:1].lower()}{first_step[1:]}."
    return explained(finding, unneeded[0]).changed(fix=fix, warning_reason=WarningReason.FALLS_BACK)


def unless_optional(finding: Finding, plan: LoadPlan, subject: JarSubject, *, was_thrown: bool = False) -> Finding:
    if finding.severity != "error":
        return finding
    is_released_so = finding.code == Code.MISSING_JNI_METHOD and subject.jar not in plan.application.usage.own.jars
    is_refused = finding.code == Code.MISSING_SYMBOL and _stops_the_load(finding, subject)
    if not (was_thrown or is_released_so or is_refused or finding.code in _CAN_BE_CAUGHT):
        return finding
    return _weighed(finding, (_need_of(file, finding, plan) for file in _concerned(finding, plan, subject)))


def one_warning_for_each_library(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Where nothing needs a library, its first fault is enough. --verbose shows the others."""
    said: set[str] = set()
    for finding in findings:
        library = library_of(finding)
        is_falling_back = finding.warning_reason == WarningReason.FALLS_BACK
        yield finding.as_warning(WarningReason.AS_RELEASED, when=is_falling_back and library in said)
        said.update([library] if is_falling_back else [])
