"""The `loaded` and `ran` levels: a real dynamic linker runs the libraries' code in a child process."""

import platform as host
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from msgspec import structs

from packager.config.distributions import is_musl
from packager.config.keys import Source
from packager.config.names import matches
from packager.config.platforms import Platform, is_host
from packager.config.products import driver_patterns
from packager.config.recipe import Smoke
from packager.config.versions import numbers
from packager.kinds import Os
from packager.rules import Code
from packager.support import cache, disk
from packager.verify.load_errors import problems_in
from packager.verify.model.jar import Role
from packager.verify.planning.plan import LoadPlan, Subject
from packager.verify.policy import should_load, with_problems
from packager.verify.problems import Problem
from packager.verify.results import Verdict
from packager.verify.runners import bubblewrap
from packager.verify.runners.attempt import Attempt
from packager.verify.runners.choice import runner_for_plan
from packager.verify.runners.classpath import resolve_classpath
from packager.verify.runners.commands import Script
from packager.verify.runners.jvm import Jvm
from packager.verify.runners.musl import MuslLinker
from packager.verify.runners.runner import JvmError, NoRunnerError, Runner

Verdicts = dict[Subject, Verdict]


def _obstacle(subject: Subject, verdict: Verdict, runner: Runner) -> str | None:
    """Why this runner cannot try a subject."""
    if subject.program:
        return f"Its libraries are for its program {subject.program}, and not for a JVM."
    for edge in subject.graph.edges:
        name = edge.need.name
        if edge.need.kind == "link" and name in (verdict.host_missing or ()):
            how = (
                "Name an image that has it."
                if subject.graph.distribution.has_added(name)
                else "Add it, or bundle --with-cuda."
            )
            return f"{edge.source.name} links {name}, which is not installed. {how}"
        if subject.jar and edge.status == "unreachable" and not subject.graph.may_not_matter(edge):
            return "No order of loads will do without the jar's own loader."
        # musl's dynamic linker runs with no JDK, and with no other library unless a root folder has it.
        is_borrowed = edge.status in ("system", "host") and not is_musl(name)
        if isinstance(runner, MuslLinker) and is_borrowed and name not in runner.libraries:
            return f"No {name} for musl is at hand. Name a root folder or an image that has it."
    return None


@dataclass(frozen=True)
class _Session:
    plan: LoadPlan
    runner: Runner
    work: Path
    with_smoke_test: bool

    @cached_property
    def _classpath(self) -> list[Path]:
        application, smoke = self.plan.application, self.plan.subjects[-1].smoke
        sources = smoke.classpath
        if application.has_class_path:  # its class path has the helpers too, but not their sources
            to_compile = [each for each in sources if each.path and each.path.endswith(".java")]
            sources = (*(Source(path=str(path)) for path in application.class_path.paths()), *to_compile)
        return resolve_classpath(Smoke(sources), self.work) if self.runner.has_jvm else []

    def _script(self, subject: Subject) -> Script:
        """An application's smoke test runs once, with nothing loaded before, so each jar's own loader is tested."""
        has_smoke_test = self.with_smoke_test and subject is self.plan.subjects[-1]
        return Script(self.plan, subject, self.runner, subject.smoke.main_class if has_smoke_test else None)

    def _attempts(self, scripts: Sequence[Script]) -> list[Attempt]:
        """In one process, which ends at the first that fails."""
        if self.plan.root and not self.runner.is_inside:  # `ran` is given only on a root's own JVM
            scripts = [replace(script, main_class=None) for script in scripts]
        commands = [command for script in scripts for command in script.commands()]
        lazy = self.plan.application.has_class_path  # a bundle must have every function that it imports
        sections = self.runner.run(commands, self.plan.options.timeout, self._classpath, lazy=lazy).sections()
        return [Attempt(script, section, self.work) for script, section in zip(scripts, sections, strict=False)]

    def _found(self, names: list[str]) -> list[str]:
        """Those of the host's libraries that a real load will find."""
        if root := self.plan.root if self.runner.is_inside else None:
            return [name for name in names if not root.has_added(name) and not matches(name, driver_patterns())]
        return self.runner.run([("find", name) for name in names], self.plan.options.timeout).events["has"]

    def _with_host_missing(self, verdicts: Verdicts) -> Verdicts:
        names = list(dict.fromkeys(name for verdict in verdicts.values() for name in verdict.host_requirements))
        if not names or not self.runner.has_jvm:
            return dict(verdicts)
        found = self._found(names)
        return {
            subject: structs.replace(verdict, host_missing=tuple(name for name in needed if name not in found))
            if (needed := verdict.host_requirements)
            else verdict
            for subject, verdict in verdicts.items()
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

    def _without_leaks(self, attempt: Attempt, verdict: Verdict) -> Attempt:
        """Many a library opens another only if it is there. So it is tried again, with that one hidden."""
        sandbox = self.runner.sandbox
        if not (sandbox and attempt.has_loaded and (leaked := attempt.leaked(verdict.host_requirements))):
            return attempt
        sandbox.hidden = list(leaked.values())
        try:
            (again,) = self._attempts([attempt.script])
        finally:
            sandbox.hidden = ()
        return again if should_load(again.judge(verdict)) else attempt

    def load(self, verdicts: Verdicts) -> Verdicts:
        verdicts, pending = self._with_host_missing(verdicts), []
        for subject, verdict in verdicts.items():
            if obstacle := _obstacle(subject, verdict, self.runner):
                verdicts[subject] = verdict.with_notes(f"Static only. {obstacle}")
            else:
                pending.append(self._script(subject))
        while pending:
            attempts = self._attempts(pending)
            if not attempts[-1].has_loaded:
                attempts[-1] = self._looked_into(attempts[-1], was_alone=len(attempts) == 1)
            for attempt in attempts:
                subject = attempt.script.subject
                tried = structs.replace(verdicts[subject], runner=self.runner.name, loaded_on=self.runner.loaded_on)
                verdicts[subject] = self._without_leaks(attempt, tried).judge(tried)
            del pending[: len(attempts)]
        return verdicts


def _require_new_enough_host(platform: Platform, verdicts: Verdicts) -> None:
    can_bring_glibc = is_host(Platform(Os.LINUX))
    if can_bring_glibc or not is_host(platform):
        return
    versions = {"glibc": host.libc_ver()[1], "macOS": host.mac_ver()[0]}
    for floor in (floor for verdict in verdicts.values() for floor in verdict.oldest_os):
        if (own := versions.get(floor.name)) and numbers(own) < numbers(floor.version):
            raise NoRunnerError(
                f"This machine has {floor.name} {own}, and {floor.file} needs {floor.version}. Use a newer one."
            )


def _glibc_needed(verdict: Verdict) -> str:
    return max((floor.version for floor in verdict.oldest_os if floor.name == "glibc"), key=numbers, default="")


def _in_session(plan: LoadPlan, verdicts: Verdicts, glibc_needed: str, *, with_smoke_test: bool) -> Verdicts:
    _require_new_enough_host(plan.platform, verdicts)
    with cache.scratch() as work:
        if mount := disk.noexec_mount(work):
            raise NoRunnerError(f"The cache lies on {mount}, which is mounted noexec. Set PACKAGER_CACHE to another.")
        with runner_for_plan(plan, work, glibc_needed) as runner:
            if isinstance(runner, Jvm) and plan.application.has_class_path:
                loose = (file for file in plan.selection.files.items() if file[1].jar.entry.role != Role.CLASS_PATH)
                runner.prepare_for_application(list(dict.fromkeys(library.path.parent for library, _ in loose)))
            reached = _Session(plan, runner, work, with_smoke_test).load(verdicts)
    if runner.is_confined:
        return reached
    note = f"The code was not confined: it ran with this user's files and network. {bubblewrap.why_unavailable()}"
    return {subject: each.with_notes(note) if each.runner else each for subject, each in reached.items()}


def _notes_on(plan: LoadPlan, verdict: Verdict) -> Iterator[str]:
    if plan.platform.cuda:
        yield "No GPU was used: this check ran on the CPU alone."
    if plan.deployment.is_hardened and "hardened" not in (verdict.loaded_on or ""):
        yield "Its hardening was judged statically. A real load is hardened only inside an image."


def load_for_real(plan: LoadPlan, verdicts: Verdicts, *, with_smoke_test: bool = True) -> Verdicts:
    """Takes the verdicts as far as this machine can. While all is well, that takes one process."""
    floors = sorted(set(map(_glibc_needed, verdicts.values())), key=numbers)
    try:
        reached = _in_session(plan, verdicts, floors[-1], with_smoke_test=with_smoke_test)
    except JvmError as reason:
        java, last = str(plan.root and plan.root.start.java), list(verdicts)[-1]
        explained = problems_in(str(reason))
        fix = explained[0].fix if explained else "Correct the image's options for Java, or copy the whole JDK again."
        failed = with_problems(verdicts[last], [Problem(Code.MISSING_JVM, java, f"does not start: {reason}", fix)])
        return verdicts | {last: failed}
    except NoRunnerError as reason:
        # The reason may hold only for those that need the newest glibc.
        others = {subject: verdict for subject, verdict in verdicts.items() if _glibc_needed(verdict) != floors[-1]}
        noted = {subject: verdict.with_notes(f"Static only. {reason}") for subject, verdict in verdicts.items()}
        return noted | (load_for_real(plan, others, with_smoke_test=with_smoke_test) if others else {})
    return {
        subject: each.with_notes(*_notes_on(plan, each)) if each.level != "static" else each
        for subject, each in reached.items()
    }
