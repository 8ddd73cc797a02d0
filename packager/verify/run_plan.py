"""From a load plan to its results: the checks, the policy, and then a load test."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, assert_never

from msgspec import structs

from packager.images.class_path import NATIVE_AGENT, agent_paths
from packager.images.open_questions import failed_start
from packager.jvm.coordinates import coordinates_of
from packager.linker import Graph, base_name
from packager.rules import Code
from packager.support.text import some
from packager.verify.checks import check_bundle_files, check_jar, check_whole_application
from packager.verify.planning.plan import BundleSubject, JarSubject, LoadPlan, Loads, Subject, WholeApplication
from packager.verify.policy.chain import all_judged, concluded
from packager.verify.policy.installs import with_tested_advice
from packager.verify.policy.levels import (
    after_load_test,
    should_load,
    without_predictions,
)
from packager.verify.results import LoadedFile, ResolvedDependency, TargetResult

if TYPE_CHECKING:
    from packager.verify.policy.runs import Runs

STOPS_THE_JVM = (Code.MISSING_JVM, Code.PERMISSION_DENIED, Code.NEEDS_NEWER_JVM)


def _loaded_files(graph: Graph) -> Iterator[LoadedFile]:
    for library in graph.libraries:
        dependencies = (
            ResolvedDependency(
                edge.dependency.name, edge.dependency.kind, edge.status, edge.target.name if edge.target else None
            )
            for edge in graph.edges_from(library)
        )
        yield LoadedFile(library.name, library.path.stat().st_size, tuple(dependencies))


def _result_of_loads(plan: LoadPlan, subject: Loads) -> TargetResult:
    return TargetResult(
        platform=str(plan.platform),
        system=plan.deployment.distribution.name,
        entry=subject.entries[0].name if subject.entries else None,
        loads=tuple(library.name for library in subject.loads),
        evidence=tuple(evidence.value for evidence in subject.loads.values()),
        oldest_os=subject.minimum_versions,
        host_requirements=subject.graph.host_requirements,
        notes=tuple(subject.notes),
        files=tuple(_loaded_files(subject.graph)),
    )


def static_result(plan: LoadPlan, subject: Subject) -> TargetResult:
    """Runs the checks for this kind of subject."""
    result = _result_of_loads(plan, subject)
    match subject:
        case BundleSubject(bundle=bundle):
            result = structs.replace(result, target=bundle.label, product=bundle.product_name, version=bundle.version)
            if not (subject.entries or bundle.platform or plan.options.platform or result.system):
                result = structs.replace(result, platform="unknown")
            return result.with_findings(check_bundle_files(plan, subject))
        case JarSubject(jar=jar):
            entries = tuple(subject.paths.get(library.name, library.name) for library in subject.entries)
            return structs.replace(
                result,
                target=jar.origin.partition("!/")[0],
                origin=jar.origin,
                coordinates=coordinates_of(jar, plan.selection.known),
                brought_in_by=jar.entry.brought_in_by,
                entry=next(iter(entries), None),
                entries=entries,
                ignored=tuple(subject.ignored),
            ).with_findings(all_judged(check_jar(plan, subject), plan, subject))
        case WholeApplication():
            label, unchecked = plan.application.label, plan.unchecked_jars
            result = structs.replace(
                result, target=label.partition("!/")[0], origin=label, unchecked_jars=tuple(unchecked)
            )
            notes = [f"Not on its class path, and not checked: {some(unchecked)}."] if unchecked else []
            return result.with_findings(check_whole_application(plan, subject)).with_notes(*notes)
        case _:
            assert_never(subject)


def _with_smoke_test(plan: LoadPlan, results: dict[Subject, TargetResult]) -> dict[Subject, TargetResult]:
    """Runs the application's own smoke test. If it passes, all that had loaded has reached the level `ran`."""
    from packager.verify.load_tests.session import run_load_tests
    from packager.verify.policy.runs import after_passed_smoke_test

    whole = plan.whole
    minimum_versions = tuple(minimum for result in results.values() for minimum in result.oldest_os)
    drivers = tuple(dict.fromkeys(name for result in results.values() for name in result.host_requirements))
    tested = run_load_tests(
        plan, {whole: structs.replace(results[whole], oldest_os=minimum_versions, host_requirements=drivers)}
    )[whole]
    if tested.level == "ran":
        results = {subject: after_passed_smoke_test(plan, result) for subject, result in results.items()}
    with_entries = {subject: result for subject, result in results.items() if result.entry and should_load(result)}
    if tested.level != "ran" or not with_entries:
        return results | {whole: structs.replace(tested, oldest_os=())}
    reached = {"level": tested.level, "runner": tested.runner, "loaded_on": tested.loaded_on}
    ran = with_entries | ({whole: results[whole]} if results[whole].runner else {})
    return results | {
        subject: structs.replace(result, **reached).with_notes(*tested.notes) for subject, result in ran.items()
    }


def _cannot_start(plan: LoadPlan, results: dict[Subject, TargetResult]) -> bool:
    """Then a load test could only fail for the same reason."""
    agents = {base_name(path) for path in agent_paths(plan.root, NATIVE_AGENT)} if plan.root else set()
    errors = (each for result in results.values() for each in result.findings if each.severity == "error")
    has_broken_agent = any(result.has_errors and result.entry in agents for result in results.values())
    return has_broken_agent or any(each.code in STOPS_THE_JVM for each in errors)


def _with_load_tests(plan: LoadPlan, results: dict[Subject, TargetResult]) -> dict[Subject, TargetResult]:
    """A load test follows a static pass only, since after a static error it could only fail in the same way.

    Inside an image it also tries what was only predicted of a jar's loader.
    """
    from packager.verify.load_tests.session import run_load_tests

    has_class_path, whole = plan.bundle is None, plan.whole
    is_inside = has_class_path and plan.root and plan.root.start.java
    to_try = {subject: without_predictions(result) if is_inside else result for subject, result in results.items()}
    tried = {subject: result for subject, result in to_try.items() if subject.loads and should_load(result)}
    if isinstance(whole, BundleSubject) and whole.entries and whole.smoke.main_class and should_load(results[whole]):
        tried[whole] = results[whole]  # a bundle of programs has nothing to load, and its smoke test runs them
    if is_inside and (plan.application.is_an_image or plan.awt_users):
        tried[whole] = results[whole]  # its JVM must start, and its java.awt must work
    # Those that are predicted to fail go first, before another loader can create the folder that they lack.
    doubtful = {subject: result for subject, result in tried.items() if result != results[subject]}
    for group in filter(
        None, (doubtful, {subject: each for subject, each in tried.items() if subject not in doubtful})
    ):
        tested = run_load_tests(plan, group, with_smoke_test=not has_class_path)
        results = results | {subject: after_load_test(results[subject], result) for subject, result in tested.items()}
    if has_class_path and plan.options.smoke.main_class and not _cannot_start(plan, results):
        results = _with_smoke_test(plan, results)
    return results


def run_plan(plan: LoadPlan, runs: "Runs | None" = None) -> list[TargetResult]:
    results = {subject: static_result(plan, subject) for subject in plan.subjects}
    results = with_tested_advice(plan, results, static_result)
    if not plan.options.static and not _cannot_start(plan, results):
        results = _with_load_tests(plan, results)
    if plan.image and plan.start.trail.failure and not any(each.has_errors for each in results.values()):
        results[plan.whole] = results[plan.whole].with_findings([failed_start(plan.image)])
    return list(concluded(plan, runs.applied_to(plan, results) if runs else results))
