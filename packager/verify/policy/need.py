"""Whether the application needs a library that cannot load, as far as its classes and the known libraries tell."""

from packager.findings import Finding, Needed, WarningReason
from packager.jvm.jar import Jar, NativeFile
from packager.jvm.known_copies import KnownCopy
from packager.jvm.known_libraries import Fallback
from packager.jvm.usage import NativeCode, Need, project_of
from packager.linker import AT_LOAD_TIME
from packager.rules import Code
from packager.verify.checks.absence import Absence
from packager.verify.planning.plan import JarSubject, LoadPlan
from packager.verify.policy.concerned import code_of, concerned_files

GRAVEST_FIRST = (Needed.NEEDED, Needed.UNDECIDED, Needed.OPTIONAL)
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


def _is_its_own_demo(plan: LoadPlan, owner: KnownCopy) -> bool:
    """A library's jar may have a Main-Class, which shows its version and is no application."""
    own = plan.application.usage.own
    its_project = project_of(owner.renamed(owner.library.class_name).replace(".", "/"))
    return bool(own.main_class) and not own.is_certain and project_of(own.main_class) == its_project


def _fallback_of(owner: KnownCopy | None, *, has_a_build: bool) -> Fallback | None:
    """Returns the fallback of a known library, if it is taken whatever the library's users do."""
    fallback = owner.library.fallback if owner else None
    return fallback if fallback and (fallback.by_itself or not has_a_build) else None


def need_of(plan: LoadPlan, code: NativeCode, owner: KnownCopy | None, *, is_shipped: bool, has_a_build: bool) -> Need:
    """Gives one of the three answers. The first rule that holds decides."""
    usage, known = plan.application.usage, owner.library if owner else None
    fallback = _fallback_of(owner, has_a_build=has_a_build)
    is_a_demo = owner is not None and _is_its_own_demo(plan, owner)
    if usage.own.jars and not is_a_demo and (use := usage.inquiry(code, plan.platform.os).certain_failure()):
        return Need(Needed.NEEDED, use)
    if fallback:
        return Need(Needed.OPTIONAL, f"{'it falls' if fallback.by_itself else 'its users fall'} back to {fallback.to}")
    inquiry = usage.inquiry(code, plan.platform.os)
    # A jar that only names a library may have it for a rare use. One that ships it has been built around it.
    has_no_way_on = not known.fallback if known else is_shipped and not inquiry.has_a_way_on
    if has_no_way_on and not (usage.own.jars and not is_a_demo and inquiry.is_guarded_by_the_application()):
        for jar in filter(usage.is_asked_about, inquiry.homes):
            return Need(Needed.NEEDED, f"{jar.name} has no way on without it")
    need = inquiry.need(usage.is_asked_about if is_shipped or known else usage.was_named)
    if need.needed == Needed.UNDECIDED and known and known.needed:
        return Need(Needed.NEEDED, f"{known.name} does not work without it")
    if need.needed == Needed.UNDECIDED and known and known.fallback and inquiry.is_asked_for():
        return Need(Needed.OPTIONAL, f"its users fall back to {known.fallback.to}")
    return need


def _need_of_file(plan: LoadPlan, file: NativeFile, finding: Finding) -> Need:
    owner, usage = plan.selection.known.owner_of(file), plan.application.usage
    code = code_of(plan, file, owner)
    has_a_build = finding.code != Code.UNSUPPORTED_PLATFORM
    if code.classes or code.loaders or _fallback_of(owner, has_a_build=has_a_build):
        return need_of(plan, code, owner, is_shipped=True, has_a_build=has_a_build)
    if usage.is_asked_about(file.jar) and not usage.is_named_elsewhere(file):
        return Need(Needed.NEEDED, "")
    return Need(Needed.UNDECIDED, "the class that loads it was not found")


def _stops_the_load(finding: Finding, subject: JarSubject) -> bool:
    """A function that is bound lazily lets the library load, and kills the JVM when it is called."""
    graph = subject.graph
    refused = {each.library for each in graph.unbound if each not in graph.put_off}
    refused.update(edge.source for edge in graph.failures())
    loads = (graph.dependencies_first([entry], AT_LOAD_TIME) for entry in subject.entries)
    with_it = [libraries for libraries in loads if finding.file in (each.name for each in libraries)]
    return bool(with_it) and all(not refused.isdisjoint(libraries) for libraries in with_it)


def _can_be_caught(finding: Finding, plan: LoadPlan, subject: JarSubject) -> bool:
    is_released_so = finding.code == Code.MISSING_JNI_METHOD and subject.jar not in plan.application.usage.own.jars
    is_refused = finding.code == Code.MISSING_SYMBOL and _stops_the_load(finding, subject)
    return is_released_so or is_refused or finding.code in _CAN_BE_CAUGHT


def with_need(finding: Finding, need: Need) -> Finding:
    reason = WarningReason.FALLS_BACK if need.needed == Needed.OPTIONAL else None
    return finding.changed(need=need.needed, evidence=need.evidence, warning_reason=reason)


def _is_brought_along_for_another_os(finding: Finding, plan: LoadPlan, subject: JarSubject) -> bool:
    """Frameworks bring a jar of natives for each OS."""
    jar = subject.jar
    is_for_others = all(file.header and file.header.os != plan.platform.os for file in jar.native_files)
    is_in_an_application = bool(plan.application.usage.own.jars) and not jar.classes
    return finding.code == Code.UNSUPPORTED_PLATFORM and is_for_others and is_in_an_application


def _if_it_is_opened(jar: Jar) -> Need:
    return Need(Needed.UNDECIDED, f"{jar.name} lies inside another jar, and whether anything opens it cannot be read")


def _gravest_need(finding: Finding, plan: LoadPlan, subject: JarSubject) -> Need | None:
    """Returns None if the finding is about no library."""
    needs = []
    for file in concerned_files(finding, plan, subject):
        needs.append(_need_of_file(plan, file, finding))
        if needs[-1].needed == Needed.NEEDED:
            break
    gravest = min(needs, key=lambda each: GRAVEST_FIRST.index(each.needed), default=None)
    return (
        _if_it_is_opened(subject.jar)
        if gravest and gravest.needed == Needed.NEEDED and subject.jar.is_kept_as_data
        else gravest
    )


def weighed(finding: Finding, plan: LoadPlan, subject: JarSubject, *, was_thrown: bool = False) -> Finding:
    """Says who needs the libraries that an error is about. An error that kills the JVM stays as it is."""
    if finding.severity != "error" or not (was_thrown or _can_be_caught(finding, plan, subject)):
        return finding
    need = _gravest_need(finding, plan, subject)
    if need is None:
        return finding
    finding = with_need(finding, need)
    is_normal = finding.need == Needed.OPTIONAL and _is_brought_along_for_another_os(finding, plan, subject)
    return finding.as_warning(WarningReason.AS_RELEASED, when=is_normal)


def weighed_fatal_call(finding: Finding, plan: LoadPlan, subject: JarSubject) -> Finding:
    """Makes a missing function undecided if it cannot be read whether its library is used at all.

    Such a library loads, so no guard or fallback can make the finding optional. Only a run can.
    """
    if finding.code != Code.MISSING_SYMBOL or finding.severity != "error" or finding.need:
        return finding
    need = _if_it_is_opened(subject.jar) if subject.jar.is_kept_as_data else _gravest_need(finding, plan, subject)
    return with_need(finding, need) if need and need.needed == Needed.UNDECIDED else finding


def weighed_absence(absence: Absence, plan: LoadPlan) -> Finding:
    """Most jars that name a library have it for some rare use, so nothing is said of one that is optional."""
    need = absence.need or need_of(plan, absence.code, absence.owner, is_shipped=False, has_a_build=False)
    if need.needed == Needed.NEEDED and absence.doubt:
        return with_need(absence.finding, Need(Needed.UNDECIDED, f"{need.evidence}, but {absence.doubt}"))
    if absence.is_most_likely_found and need.needed == Needed.UNDECIDED:
        need = Need(Needed.OPTIONAL, "its jar has a loader and a library of its own")
    return with_need(absence.finding, need).as_warning(WarningReason.AS_RELEASED, when=need.needed == Needed.OPTIONAL)
