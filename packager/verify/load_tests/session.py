"""The `loaded` and `ran` levels: a real dynamic linker runs the libraries' code in a child process."""

import platform as host
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from msgspec import structs

from packager.files import cache, disk
from packager.files.names import matches
from packager.findings import Finding
from packager.images.class_path import main_class_of, named_paths
from packager.jvm.jar import Role
from packager.jvm.java_command import options_granted_by
from packager.jvm.load_errors import findings_in
from packager.recipes.keys import Source
from packager.recipes.products import driver_patterns
from packager.recipes.recipe import Smoke
from packager.rules import Code
from packager.sandbox import bubblewrap
from packager.sandbox.choice import Setup, confined_runner
from packager.sandbox.compiler import resolve_classpath
from packager.sandbox.confinement import with_linked_code
from packager.sandbox.events import EventKind
from packager.sandbox.jvm import Jvm
from packager.sandbox.musl import MuslLinker
from packager.sandbox.runner import JvmError, NoRunnerError, Runner
from packager.sources import net
from packager.support.versions import numbers
from packager.systems.conditions import Conditions
from packager.systems.distributions import is_musl
from packager.systems.kinds import Os
from packager.systems.platforms import Platform, is_host
from packager.verify.load_tests.outcome import Attempt, not_made
from packager.verify.load_tests.own_loader import class_path_entry, is_loaded_by_our_loader
from packager.verify.load_tests.script import Script, script_for
from packager.verify.planning.plan import BundleSubject, JarSubject, LoadPlan, Subject
from packager.verify.policy.levels import should_load
from packager.verify.results import TargetResult

Results = dict[Subject, TargetResult]


def _obstacle(subject: Subject, result: TargetResult, runner: Runner) -> str | None:
    """Returns why this runner cannot try a subject."""
    for edge in subject.graph.edges:
        name = edge.dependency.name
        if edge.dependency.kind == "link" and name in (result.host_missing or ()):
            how = (
                "Name an image that has it."
                if subject.graph.distribution.has_added(name)
                else "Add it, or bundle --with-cuda."
            )
            return f"{edge.source.name} links {name}, which is not installed. {how}"
        if isinstance(subject, JarSubject) and edge.status == "unreachable" and not subject.graph.may_not_matter(edge):
            return "No order of loads works without the jar's own loader."
        # musl's dynamic linker runs with no JDK, and with no other library unless a root folder has it.
        is_borrowed = edge.status in ("system", "host") and not is_musl(name)
        if isinstance(runner, MuslLinker) and is_borrowed and name not in runner.libraries:
            return f"There is no musl build of {name} here. Name a root folder or an image that has it."
    return None


@dataclass(frozen=True)
class _Session:
    plan: LoadPlan
    runner: Runner
    work: Path
    with_smoke_test: bool

    @cached_property
    def _classpath(self) -> list[Path]:
        application, smoke = self.plan.application, self.plan.whole.smoke
        sources = smoke.classpath
        if (image := self.plan.image) and self.with_smoke_test and smoke.main_class == main_class_of(image):
            named = (image.files.top / image.files.resolve(path) for path in named_paths(image))
            return [path for path in named if path.exists()]  # its launcher adds the rest, as it does in production
        if self.plan.bundle is None:  # its class path has the helpers too, but not their sources
            to_compile = [each for each in sources if each.path and each.path.endswith(".java")]
            sources = (*(Source(path=str(path)) for path in application.class_path.paths()), *to_compile)
        elif (
            isinstance(whole := self.plan.whole, BundleSubject)
            and is_loaded_by_our_loader(whole)
            and self.runner.has_jvm
        ):
            sources = (Source(path=str(class_path_entry(whole, self.work / "bundle"))), *sources)
        return resolve_classpath(Smoke(sources), self.work) if self.runner.has_jvm else []

    def _script(self, subject: Subject) -> Script:
        """An application's smoke test runs once, with nothing loaded before, so each jar's own loader is tested."""
        has_smoke_test = self.with_smoke_test and subject is self.plan.whole
        return script_for(self.plan, subject, self.runner, self.plan.whole.smoke.main_class if has_smoke_test else None)

    def _attempts(self, scripts: Sequence[Script]) -> list[Attempt]:
        """Runs the scripts in one process, which ends at the first that fails."""
        if self.plan.root and not self.runner.is_inside:  # `ran` is given only on a root's own JVM
            scripts = [replace(script, main_class=None) for script in scripts]
        commands = [command for script in scripts for command in script.commands()]
        lazy = self.plan.bundle is None  # a bundle must have every function that it imports
        sections = self.runner.run(commands, self.plan.options.timeout, self._classpath, lazy=lazy).sections()
        return [Attempt(script, section, self.work) for script, section in zip(scripts, sections, strict=False)]

    def _found(self, names: list[str]) -> list[str]:
        """Returns those of the host's libraries that a load test will find."""
        if root := self.plan.root if self.runner.is_inside else None:
            return [name for name in names if not root.has_added(name) and not matches(name, driver_patterns())]
        return self.runner.run([("find", name) for name in names], self.plan.options.timeout).texts(EventKind.HAS)

    def _with_host_missing(self, results: Results) -> Results:
        names = list(dict.fromkeys(name for result in results.values() for name in result.host_requirements))
        if not names or not self.runner.has_jvm:
            return dict(results)
        found = self._found(names)
        return {
            subject: structs.replace(result, host_missing=tuple(name for name in needed if name not in found))
            if (needed := result.host_requirements)
            else result
            for subject, result in results.items()
        }

    def _looked_into(self, failed: Attempt, *, was_alone: bool) -> Attempt:
        if failed.proves_nothing or failed.may_lack_a_class:
            (plain,) = self._attempts([replace(failed.script, asks_own_loaders=False)])
            if failed.proves_nothing or not plain.has_loaded:
                return replace(plain, own_loader_said=failed.cause)
        if was_alone:
            return failed
        (alone,) = self._attempts([failed.script])  # its cause shows more clearly there
        return failed if alone.has_loaded else alone

    def _without_leaks(self, attempt: Attempt, result: TargetResult) -> Attempt:
        """Many libraries open another only if it is there. So the load is tried again, with that one hidden."""
        sandbox = self.runner.sandbox
        if not (sandbox and attempt.has_loaded and (leaked := attempt.leaked(result.host_requirements))):
            return attempt
        sandbox.hidden = list(leaked.values())
        try:
            (again,) = self._attempts([attempt.script])
        finally:
            sandbox.hidden = ()
        return again if should_load(again.applied_to(result)) else attempt

    def load(self, results: Results) -> Results:
        results, pending = self._with_host_missing(results), []
        for subject, result in results.items():
            if isinstance(subject, JarSubject) and subject.program:
                reason = f"Its libraries are for its program {subject.program}, and not for a JVM."
                results[subject] = result.with_notes(f"Load test skipped. {reason}")
            elif obstacle := _obstacle(subject, result, self.runner):
                results[subject] = not_made(self.plan, result, obstacle)
            else:
                pending.append(self._script(subject))
        while pending:
            attempts = self._attempts(pending)
            if not attempts[-1].has_loaded:
                attempts[-1] = self._looked_into(attempts[-1], was_alone=len(attempts) == 1)
            for attempt in attempts:
                subject = attempt.script.subject
                tried = structs.replace(results[subject], runner=self.runner.name, loaded_on=self.runner.loaded_on)
                results[subject] = self._without_leaks(attempt, tried).applied_to(tried)
            del pending[: len(attempts)]
        return results


def _require_new_enough_host(platform: Platform, results: Results) -> None:
    can_bring_glibc = is_host(Platform(Os.LINUX))
    if can_bring_glibc or not is_host(platform):
        return
    versions = {"glibc": host.libc_ver()[1], "macOS": host.mac_ver()[0]}
    for minimum in (minimum for result in results.values() for minimum in result.oldest_os):
        if (own := versions.get(minimum.name)) and numbers(own) < numbers(minimum.version):
            raise NoRunnerError(
                f"This machine has {minimum.name} {own}, and {minimum.file} needs {minimum.version}. Use a newer one."
            )


def _glibc_needed(result: TargetResult) -> str:
    return max((minimum.version for minimum in result.oldest_os if minimum.name == "glibc"), key=numbers, default="")


def _input_files(plan: LoadPlan) -> list[Path]:
    """Returns the native files of a plan, and the folders that belong to them. A single library's folder does not."""
    paths = [plan.application.class_path.scratch]
    if bundle := plan.bundle:
        paths += bundle.paths if bundle.entry else with_linked_code(bundle.folder)
    folders = {path for path in paths if path.is_dir()}
    libraries = (each.path for each in plan.libraries() if folders.isdisjoint(each.path.parents))
    return list(dict.fromkeys([*paths, *libraries]))


def _is_trusted(plan: LoadPlan) -> bool:
    """The user's own code is, and so are the files that a built-in product pins. What was downloaded is not."""
    bundle = plan.bundle
    if bundle is None or bundle.is_in_an_application or plan.options.is_downloaded or net.is_url(bundle.label):
        return False
    from_registries = (file.package_url for file in (bundle.whole_package.files if bundle.whole_package else ()))
    return plan.options.just_bundled or not any(from_registries)


def _setup_for(plan: LoadPlan, glibc_needed: str) -> Setup:
    return Setup(
        deployment=plan.deployment,
        inputs=_input_files(plan),
        host_requirements=[name for subject in plan.subjects for name in subject.graph.host_requirements],
        granted_options=options_granted_by(plan.application.main_manifest),
        glibc_needed=glibc_needed,
        older_cpu=plan.options.cpu,
        has_smoke_test=bool(plan.whole.smoke.main_class),
        may_run_unconfined=_is_trusted(plan) or plan.options.run_was_asked_for,
    )


def _added_folders(plan: LoadPlan, result: TargetResult) -> list[str]:
    """Returns a result's folder of loose libraries, if the load test has it on java.library.path and nobody said so."""
    is_told = plan.image or any(name in plan.settings for name in ("java.library.path", "$LD_LIBRARY_PATH"))
    loose = (each.jar for each in plan.jars if each.jar.entry.role == Role.LOOSE_LIBRARIES and not is_told)
    return [jar.origin for jar in loose if jar.origin == result.origin]


def _with_notes(result: TargetResult, plan: LoadPlan, runner: Runner) -> TargetResult:
    """Says how the load test differed from the real deployment."""
    notes = []
    if result.runner and not runner.is_confined:
        why = bubblewrap.why_unavailable()
        notes.append(f"The code was not confined: it ran with this user's files and network. {why}")
    if result.level != "static" and (folders := _added_folders(plan, result)):
        notes.append(f"The load test had the libraries in {folders[0]} on java.library.path. Production must too.")
    if result.level != "static" and plan.platform.cuda:
        notes.append("No GPU was used: this check ran on the CPU alone.")
    if result.level != "static" and plan.deployment.conditions != Conditions() and not runner.is_inside:
        notes.append("Its user, mounts and options were checked statically. A load test has them only inside an image.")
    return result.with_notes(*notes)


def _in_session(plan: LoadPlan, results: Results, glibc_needed: str, *, with_smoke_test: bool) -> Results:
    _require_new_enough_host(plan.platform, results)
    with cache.scratch() as work:
        if mount := disk.noexec_mount(work):
            raise NoRunnerError(f"The cache lies on {mount}, which is mounted noexec. Set PACKAGER_CACHE to another.")
        with confined_runner(_setup_for(plan, glibc_needed), work) as runner:
            if isinstance(runner, Jvm) and plan.bundle is None:
                loose = (file for file in plan.selection.files.items() if file[1].jar.entry.role != Role.CLASS_PATH)
                runner.prepare_for_application(list(dict.fromkeys(library.path.parent for library, _ in loose)))
            reached = _Session(plan, runner, work, with_smoke_test).load(results)
    return {subject: _with_notes(result, plan, runner) for subject, result in reached.items()}


def run_load_tests(plan: LoadPlan, results: Results, *, with_smoke_test: bool = True) -> Results:
    """Takes the results as far as this machine can. While all is well, that takes one process."""
    minimum_versions = sorted(set(map(_glibc_needed, results.values())), key=numbers)
    try:
        return _in_session(plan, results, minimum_versions[-1], with_smoke_test=with_smoke_test)
    except JvmError as reason:
        java, last = str(plan.root and plan.root.start.java), list(results)[-1]
        explained = findings_in(reason.cause)
        fix = explained[0].fix if explained else "Correct the image's options for Java, or copy the whole JDK again."
        failed = results[last].with_findings([Finding(Code.MISSING_JVM, java, f"does not start: {reason}", fix)])
        return results | {last: failed}
    except NoRunnerError as reason:
        # The reason may hold only for those that need the newest glibc.
        others = {
            subject: result for subject, result in results.items() if _glibc_needed(result) != minimum_versions[-1]
        }
        noted = {subject: not_made(plan, result, str(reason)) for subject, result in results.items()}
        return noted | (run_load_tests(plan, others, with_smoke_test=with_smoke_test) if others else {})
