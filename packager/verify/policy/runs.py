"""What runs show of who needs a library. They outrank any reading of the classes."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path

from msgspec import structs

from packager.binary import read_library
from packager.findings import Finding, Needed, WarningReason
from packager.jvm.application import Application
from packager.jvm.jar import NativeFile
from packager.jvm.jar_words import family_of
from packager.jvm.usage import Need
from packager.linker import base_name
from packager.rules import Code
from packager.sandbox.own_command import MARKED_BYTES, Run, WatchedJvm, mark_of, run_watched, why_unwatchable
from packager.support.text import some
from packager.systems.kinds import Os
from packager.systems.operating_systems import operating_system
from packager.verify.planning.plan import JarSubject, LoadPlan, Subject
from packager.verify.policy.concerned import code_of, concerned_files
from packager.verify.policy.need import with_need
from packager.verify.results import TargetResult

Results = Mapping[Subject, TargetResult]
Marks = frozenset[str]
# A JVM outside an image has the system's files, and not its mounts or the versions of all its libraries.
_SHOWN_BY_ANY_SMOKE_TEST = (
    Code.MISSING_DEPENDENCY,
    Code.UNSUPPORTED_PLATFORM,
    Code.LIBRARY_NOT_FOUND,
    Code.WRONG_ARCHITECTURE,
    Code.MALFORMED_BINARY,
    Code.UNKNOWN_LIBRARY,
)


def after_passed_smoke_test(plan: LoadPlan, result: TargetResult) -> TargetResult:
    is_inside, everywhere = plan.root and plan.root.start.java, operating_system(plan.platform.os)

    def cleared(finding: Finding) -> Finding:
        was_there = finding.code == Code.MISSING_DEPENDENCY and any(map(everywhere.provides, finding.chain[-1:]))
        is_shown = is_inside or (finding.code in _SHOWN_BY_ANY_SMOKE_TEST and not was_there)
        if not is_shown or finding.need in (None, Needed.OPTIONAL):
            return finding
        return with_need(finding, Need(Needed.OPTIONAL, "the smoke test passes there"))

    return structs.replace(result, findings=tuple(map(cleared, result.findings)))


def _mark(file: NativeFile) -> str:
    if file.is_gzipped:
        content = file.jar.unpack(file.member, gunzip=True).read_bytes()
        return mark_of(content, len(content))
    (start,) = file.jar.files.starts([file.member], MARKED_BYTES)
    return mark_of(start, file.jar.files.stat(file.member).size)


def _stem(name: str) -> str:
    return base_name(name).partition(".")[0].removeprefix("lib").lower()


class Runs:
    """The runs of the user's command. Each is made once, whatever the number of systems."""

    def __init__(self, command: str, application: Application) -> None:
        self._application = application
        self._run = cache(lambda denied: run_watched(command, denied))

    def _runs_the_application(self, jvm: WatchedJvm) -> bool:
        """A build tool's own JVM has libraries too, and often some of the same dependencies."""
        own, jars = self._application.usage.own, self._application.class_path.checked_jars
        if own.jars:
            return any(own.has(jar, name) for jar in own.jars for name in jar.class_names & jvm.classes.keys())
        return any(jar.name in jvm.classes[name] for jar in jars for name in jar.class_names & jvm.classes.keys())

    @cached_property
    def _copies_of_this_machine(self) -> Marks:
        """JNA prefers an installed library to the one in a jar. Every run goes without those, if it can."""
        shipped = self._marks_of_files
        stems = {_stem(file.name) for file in shipped}
        jvms = filter(self._runs_the_application, self._run(Marks()).jvms)
        loaded = (each for jvm in jvms for each in jvm.marks.items() if not each[0].startswith(jvm.home))
        copies = Marks(mark for path, mark in loaded if _stem(path) in stems and mark not in shipped.values())
        return Marks() if self._run(copies).status else copies

    def _without(self, denied: Marks) -> Run:
        run: Run = self._run(denied | self._copies_of_this_machine)
        return run

    @cached_property
    def _jvms(self) -> list[WatchedJvm]:
        return list(filter(self._runs_the_application, self._without(Marks()).jvms))

    @cached_property
    def obstacle(self) -> Finding | None:
        if reason := why_unwatchable():
            return Finding(Code.NO_RUN, "the command", "cannot be watched on this machine", reason)
        if (run := self._without(Marks())).status:
            message = f"ends with status {run.status}, with every library in place: {run.output}"
            return Finding(Code.NO_RUN, "the command", message, "Give a command that passes on this machine.")
        fix = "Give one that runs it, on Java 9 or later. Gradle runs tests that are up to date only with --rerun."
        return None if self._jvms else Finding(Code.NO_RUN, "the command", "loads no class of the application", fix)

    @cached_property
    def _marks_of_files(self) -> dict[NativeFile, str]:
        files = (file for jar in self._application.class_path.jars for file in jar.native_files)
        return {file: _mark(file) for file in files if file.header and file.header.os == Os.LINUX}

    @cached_property
    def _loaded(self) -> dict[str, str]:
        """Returns the mark of each library but the JDK's, by its path."""
        return {path: mark for jvm in self._jvms for path, mark in jvm.marks.items() if not path.startswith(jvm.home)}

    def _marks_for(self, finding: Finding, plan: LoadPlan, subject: Subject) -> Marks:
        """Returns this machine's builds of a finding's libraries, whether they lie in a jar or in the system."""
        is_absent = finding.code in (Code.LIBRARY_NOT_FOUND, Code.UNKNOWN_LIBRARY)
        files = [] if is_absent or not isinstance(subject, JarSubject) else concerned_files(finding, plan, subject)
        families = {family_of(name) for name in (base_name(finding.file), *(file.name for file in files))}
        stems = {_stem(file.name) for file in files} or {_stem(finding.file)}
        in_jars = (mark for file, mark in self._marks_of_files.items() if family_of(file.name) in families)
        marks = Marks([*in_jars, *(mark for path, mark in self._loaded.items() if _stem(path) in stems)])
        if is_absent and any(_stem(file.name) in stems for file in plan.selection.files.values()):
            return marks - set(self._marks_of_files.values())  # a jar has it for that system too, and was taken
        return marks

    def _unforeseen(self, plan: LoadPlan, results: Results) -> Iterator[Finding]:
        """Yields the libraries that the application has opened from this machine, and that the system lacks."""
        system, shipped = plan.deployment.distribution, set(self._marks_of_files.values())
        said = {_stem(each.file) for result in results.values() for each in result.findings}
        for jvm in self._jvms:
            for path, opener in jvm.openers.items():
                is_the_jdks = path.startswith(jvm.home) or (opener.startswith(jvm.home) and "libjvm" not in opener)
                is_known = jvm.marks.get(path) in shipped or _stem(path) in said or _stem(opener) == "c"
                name = _soname_of(path)
                if not (is_the_jdks or is_known or system.provides(name) or system.has_added(name)):
                    install = system.install_command(name)
                    fix = f"Install it where the application runs{f': `{install}`' if install else ''}."
                    message = f"is loaded from {path} by the command, and {system.title} lacks it"
                    if not plan.options.ignores(name):
                        yield Finding(
                            Code.LIBRARY_NOT_FOUND, name, message, fix, install=install, need=Needed.UNDECIDED
                        )

    def _loading_class(self, finding: Finding, plan: LoadPlan, subject: Subject) -> str:
        files = concerned_files(finding, plan, subject) if isinstance(subject, JarSubject) else []
        loaders = (
            name for file in files for _, name in sorted(code_of(plan, file, None).loaders, key=lambda each: each[1])
        )
        used = [name.replace("/", ".") for name in loaders if any(name in jvm.classes for jvm in self._jvms)]
        return f"{used[0]} loads it, and " if used else ""

    def _failure_without(self, own: Marks, everything: Iterable[Marks]) -> Run | None:
        """Two libraries may stand in for each other, so that only losing both does harm."""
        everything = list(everything)
        together = self._without(Marks().union(*everything))
        if not together.status:
            return None
        alone = self._without(own)
        if alone.status:
            return alone
        another_is_the_cause = any(self._without(each).status for each in everything)
        return None if another_is_the_cause else together

    def _unless_never_bound(self, finding: Finding, plan: LoadPlan, subject: JarSubject) -> Finding:
        missing = {each.symbol.name for each in subject.graph.put_off if each.library.name == base_name(finding.file)}
        bound = {
            name for jvm in self._jvms for path, names in jvm.bound.items() if path in self._loaded for name in names
        }
        if not missing or not self._marks_for(finding, plan, subject):
            return finding
        if called := sorted(missing & bound):
            return finding.changed(need=Needed.NEEDED, evidence=f"the command calls {some(called)}")
        evidence = f"the command never calls {'them' if len(missing) > 1 else 'it'}"
        return finding.changed(need=Needed.OPTIONAL, evidence=evidence, warning_reason=WarningReason.PARTIAL)

    def _decided(self, finding: Finding, plan: LoadPlan, subject: Subject, failing: set[Marks]) -> Finding:
        is_linux = plan.platform.os == Os.LINUX  # a run on Linux says nothing of code that only another OS reaches
        if finding.need is None:
            is_lazy = finding.code == Code.MISSING_SYMBOL and finding.severity == "error" and is_linux
            return (
                self._unless_never_bound(finding, plan, subject)
                if is_lazy and isinstance(subject, JarSubject)
                else finding
            )
        marks = self._marks_for(finding, plan, subject)
        if marks not in failing:
            is_cleared = is_linux and finding.need != Needed.OPTIONAL
            cleared = with_need(finding, Need(Needed.OPTIONAL, "the command never loads it")) if is_cleared else finding
            return cleared.as_warning(
                WarningReason.AS_RELEASED, when=is_cleared and finding.code == Code.UNKNOWN_LIBRARY
            )
        if not is_linux and finding.need != Needed.UNDECIDED:
            return finding
        if failure := self._failure_without(marks, failing):
            evidence = f"{self._loading_class(finding, plan, subject)}the command fails without it: {failure.output}"
            return with_need(finding, Need(Needed.NEEDED, evidence))
        return with_need(finding, Need(Needed.OPTIONAL, "the command passes without it"))

    def applied_to(self, plan: LoadPlan, results: Results) -> dict[Subject, TargetResult]:
        results = dict(results)
        if self.obstacle:
            return results | {plan.whole: results[plan.whole].with_findings([self.obstacle])}
        if plan.platform.os == Os.LINUX:
            results[plan.whole] = results[plan.whole].with_findings(list(self._unforeseen(plan, results)))
        cases = ((each, subject) for subject, result in results.items() for each in result.findings if each.need)
        all_marks = {self._marks_for(finding, plan, subject) for finding, subject in cases}
        failing = {marks for marks in all_marks if not marks.isdisjoint(self._loaded.values())}
        return {
            subject: structs.replace(
                result, findings=tuple(self._decided(each, plan, subject, failing) for each in result.findings)
            )
            for subject, result in results.items()
        }


def _soname_of(path: str) -> str:
    """A link such as libz.so, which JNA prefers, is on few systems that have the library."""
    return (read_library(Path(path)).soname if Path(path).is_file() else "") or base_name(path)
