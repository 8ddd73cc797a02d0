"""The steps that turn the checks' facts into what the user is told, in their order."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import structs

from packager.findings import Finding, Needed, WarningReason
from packager.linker import base_name
from packager.rules import Code
from packager.support.text import some
from packager.systems.distributions import packages_in
from packager.verify.checks.absence import Absence
from packager.verify.planning.plan import JarSubject, LoadPlan, Subject
from packager.verify.policy.concerned import library_of
from packager.verify.policy.levels import as_unproven, without_verbose_warnings
from packager.verify.policy.need import GRAVEST_FIRST, weighed, weighed_absence, weighed_fatal_call
from packager.verify.results import TargetResult

TO_DECIDE = "To decide, run its tests with --run or a plug-in's runTests, or accept the finding."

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


def judged(finding: Finding, plan: LoadPlan, subject: JarSubject, *, was_thrown: bool = False) -> Finding:
    """Gives a finding advice that needs no compiler, its need, and the file's path in its jar."""
    is_a_dependency = subject.jar.entry.coordinates or subject.jar.outermost
    advice = (_ADVICE_FOR_JARS | (_ADVICE_FOR_DEPENDENCIES if is_a_dependency else {})).get(finding.code)
    if advice and not finding.remedy:
        finding = finding.changed(fix=advice.format(jar=subject.jar.name))
    finding = weighed(finding, plan, subject, was_thrown=was_thrown)
    return finding.changed(file=subject.paths.get(finding.file, finding.file))


def all_judged(facts: Iterable[Finding | Absence], plan: LoadPlan, subject: JarSubject) -> Iterator[Finding]:
    """Several classes may ask for one absent library. The gravest case stands for all."""
    absent: dict[str, list[Finding]] = {}
    for fact in facts:
        if isinstance(fact, Absence):
            absent.setdefault(fact.finding.file, []).append(weighed_absence(fact, plan))
        else:
            yield judged(fact, plan, subject)
    for findings in absent.values():
        yield min(findings, key=lambda each: GRAVEST_FIRST.index(each.need or Needed.NEEDED))


def _with_advice_for_its_need(finding: Finding) -> Finding:
    finding = finding.changed(packages=tuple(packages_in(finding.install))) if finding.install else finding
    if finding.need == Needed.OPTIONAL:
        is_all_advice = finding.code in (Code.MISSING_JNI_METHOD, Code.UNKNOWN_LIBRARY)
        return finding.changed(
            fix="Nothing has to change." + ("" if is_all_advice else f" For the native code: {finding.fix}")
        )
    if finding.need == Needed.UNDECIDED:
        return finding.changed(fix=f"{TO_DECIDE} If it is needed: {finding.fix}")
    return finding


def _with_harmless_relocations_joined(findings: Sequence[Finding], subject: JarSubject) -> list[Finding]:
    """A shaded jar may have dozens of classes that cannot bind. If it works without them, one warning is enough."""
    harmless = [each for each in findings if each.code == Code.MISSING_JNI_METHOD and each.need == Needed.OPTIONAL]
    others = [each for each in findings if each not in harmless]
    if len(harmless) > 1:
        files = some(list(dict.fromkeys(base_name(finding.file) for finding in harmless)))
        example = f"{base_name(harmless[0].file)} {harmless[0].message}"
        message = f"has native methods that cannot bind to {files}. For example, {example}"
        harmless = [harmless[0].changed(file=subject.jar.name, message=message)]
    return [*others, *harmless]


def _one_warning_for_each_library(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Where nothing needs a library, its first fault is enough. --verbose shows the others."""
    said: set[str] = set()
    for finding in findings:
        library, is_falling_back = library_of(finding), finding.warning_reason == WarningReason.FALLS_BACK
        yield finding.as_warning(WarningReason.AS_RELEASED, when=is_falling_back and library in said)
        said.update([library] if is_falling_back else [])


def _concluded(plan: LoadPlan, subject: Subject, result: TargetResult) -> TargetResult:
    findings = list(result.findings)
    if isinstance(subject, JarSubject):
        findings = [weighed_fatal_call(each, plan, subject) for each in findings]
    findings = list(map(_with_advice_for_its_need, findings))
    if isinstance(subject, JarSubject):
        findings = list(_one_warning_for_each_library(_with_harmless_relocations_joined(findings, subject)))
    result = structs.replace(result, findings=tuple(findings))
    if plan.has_unknown_options and subject is not plan.whole:
        result = as_unproven(result)
    return result if plan.options.verbose else without_verbose_warnings(result, plan.java_version)


def concluded(plan: LoadPlan, results: Mapping[Subject, TargetResult]) -> Iterator[TargetResult]:
    """Call it once all evidence is in. A jar that has nothing for this platform, and need not have, gets no result."""
    for each in (_concluded(plan, subject, result) for subject, result in results.items()):
        if not each.origin or any(
            (each.entry, each.findings, each.notes, each.runner, each.ignored, each.unchecked_jars)
        ):
            yield each
