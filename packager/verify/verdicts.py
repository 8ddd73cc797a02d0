"""From a load plan to its verdicts: the checks, the policy, and then a real load."""

from collections.abc import Iterator

from msgspec import structs

from packager.linker import Graph
from packager.rules import Code
from packager.verify.checks import problems_of
from packager.verify.model.coordinates import coordinates_of
from packager.verify.planning.plan import LoadPlan, Subject
from packager.verify.policy import should_load, with_problems, without_remarks
from packager.verify.results import Dependency, LoadedFile, Verdict


def _loaded_files(graph: Graph) -> Iterator[LoadedFile]:
    for library in graph.libraries:
        dependencies = (
            Dependency(edge.need.name, edge.need.kind, edge.status, edge.target.name if edge.target else None)
            for edge in graph.edges_from(library)
        )
        yield LoadedFile(library.name, library.path.stat().st_size, tuple(dependencies))


def static_verdict(plan: LoadPlan, subject: Subject) -> Verdict:
    entries = tuple(subject.paths.get(library.name, library.name) for library in subject.entries)
    verdict = Verdict(
        platform=str(plan.platform),
        system=plan.deployment.distribution.name,
        entry=entries[0] if entries else None,
        loads=tuple(library.name for library in subject.loads),
        evidence=tuple(evidence.value for evidence in subject.loads.values()),
        oldest_os=subject.floors,
        host_requirements=subject.graph.host_requirements,
        ignored=tuple(subject.ignored),
        notes=tuple(subject.notes),
        files=tuple(_loaded_files(subject.graph)),
    )
    if bundle := subject.bundle:
        verdict = structs.replace(verdict, target=bundle.label, product=bundle.product_name, version=bundle.version)
        if not (entries or bundle.platform or plan.options.platform or verdict.system):
            verdict = structs.replace(verdict, platform="unknown")
    else:
        origin = subject.jar.origin if subject.jar else plan.application.label
        verdict = structs.replace(verdict, target=origin.partition("!/")[0], origin=origin, entries=entries)
    if jar := subject.jar:
        coordinates = coordinates_of(jar, plan.selection.known)
        verdict = structs.replace(verdict, coordinates=coordinates, brought_in_by=jar.entry.brought_in_by)
    return with_problems(verdict, problems_of(plan, subject))


def _with_smoke_test(plan: LoadPlan, verdicts: dict[Subject, Verdict]) -> dict[Subject, Verdict]:
    """The application's own. If it passes, all that had loaded has run."""
    from packager.verify.runners.real import load_for_real

    whole = plan.subjects[-1]
    floors = tuple(floor for verdict in verdicts.values() for floor in verdict.oldest_os)
    drivers = tuple(dict.fromkeys(name for verdict in verdicts.values() for name in verdict.host_requirements))
    tested = load_for_real(
        plan, {whole: structs.replace(verdicts[whole], oldest_os=floors, host_requirements=drivers)}
    )[whole]
    with_entries = {subject: verdict for subject, verdict in verdicts.items() if verdict.entry and should_load(verdict)}
    if tested.level != "ran" or not with_entries:
        return verdicts | {whole: structs.replace(tested, oldest_os=())}
    reached = {"level": tested.level, "runner": tested.runner, "loaded_on": tested.loaded_on}
    ran = with_entries | ({whole: verdicts[whole]} if verdicts[whole].runner else {})
    return verdicts | {
        subject: structs.replace(verdict, **reached).with_notes(*tested.notes) for subject, verdict in ran.items()
    }


def _has_no_jvm(verdicts: dict[Subject, Verdict]) -> bool:
    findings = (finding for verdict in verdicts.values() for finding in verdict.findings)
    return any(finding.code == Code.MISSING_JVM and finding.severity == "error" for finding in findings)


def _for_real(plan: LoadPlan, verdicts: dict[Subject, Verdict]) -> dict[Subject, Verdict]:
    """A real load follows a static pass only, since after a static error it could only fail in the same way."""
    from packager.verify.runners.real import load_for_real

    has_class_path, whole = plan.application.has_class_path, plan.subjects[-1]
    tried = {subject: verdict for subject, verdict in verdicts.items() if subject.loads and should_load(verdict)}
    if has_class_path and plan.root and plan.root.start.java and (plan.application.is_an_image or plan.awt_users):
        tried[whole] = verdicts[whole]  # its JVM must start, and its java.awt must work
    if tried:
        verdicts = verdicts | load_for_real(plan, tried, with_smoke_test=not has_class_path)
    if has_class_path and plan.options.smoke.main_class and not _has_no_jvm(verdicts):
        verdicts = _with_smoke_test(plan, verdicts)
    return verdicts


def verdicts_on(plan: LoadPlan) -> list[Verdict]:
    verdicts = {subject: static_verdict(plan, subject) for subject in plan.subjects}
    if not plan.options.static and not _has_no_jvm(verdicts):
        verdicts = _for_real(plan, verdicts)
    shown = verdicts.values() if plan.options.verbose else map(without_remarks, verdicts.values())
    # A jar that has nothing for this platform, and need not have, has no verdict.
    return [
        each
        for each in shown
        if not each.origin or any((each.entry, each.findings, each.notes, each.runner, each.ignored))
    ]
