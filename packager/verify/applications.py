"""Judges an application: each jar that has native code, on each system."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from msgspec import structs

from packager.binary import Library
from packager.config.distributions import Distribution, clean_system
from packager.config.keys import Source
from packager.config.platforms import ARCHES, Platform, host_platform
from packager.config.recipe import Smoke
from packager.config.systems import OSES
from packager.errors import UsageError
from packager.linker.jni import jni_exports
from packager.verify.checks import floors, links
from packager.verify.checks.jar_loads import JarLoad, JarPlan
from packager.verify.checks.jni import Binding
from packager.verify.checks.simulation import is_ignored
from packager.verify.checks.static import loaded_files
from packager.verify.checks.support import Support
from packager.verify.inputs.application import Application
from packager.verify.inputs.jars import Jar, NativeFile
from packager.verify.inputs.selection import Selection
from packager.verify.load import Load, Options
from packager.verify.results import Finding, Verdict, some

# The usual advice is for whoever builds a library. This is for whoever only has it in a jar.
_ADVICE = {
    "executable-stack": "Take a later version of {jar} before you move to glibc 2.41 (Debian 13, Ubuntu 25.04).",
    "wrong-architecture": "Take another version of {jar}, and tell its authors that this file is in the wrong place.",
    "private-system-symbol": "Take another version of {jar}.",
    "no-dlopen": "Take another version of {jar}.",
    "bad-signature": "Take another version of {jar}, or check that your build does not change the file.",
    "old-jdk-runtime": "Use a JDK whose msvcp140.dll is version 14.40 or later.",
}


class Deployment(NamedTuple):
    platform: Platform
    distribution: Distribution


def deployments(platform: Platform | None, systems: Sequence[Distribution], *, every: bool) -> list[Deployment]:
    """What `--platform`, `--system` and `--all-platforms` name together."""
    if every:
        found = []
        for each in (Platform(os, arch) for os in OSES for arch in ARCHES):
            usual = [each, each._replace(musl=True)] if each.os == "linux" else [each]
            suited = [system for system in systems if system.suits(each)] or map(clean_system, usual)
            found += [Deployment(each._replace(musl=system.musl), system) for system in suited]
        return found
    if not systems:
        platform = platform or host_platform()
        return [Deployment(platform, clean_system(platform))]
    found = []
    for system in systems:
        chosen = platform or Platform(system.os, system.arch or host_platform().arch)
        if not system.suits(chosen):
            raise UsageError(f"--system {system.name} cannot run {chosen}. Leave one of the two out.")
        found.append(Deployment(chosen._replace(musl=system.musl), system))
    return found


@dataclass(frozen=True)
class Asked:
    options: Options
    static: bool
    timeout: float
    every_platform: bool  # then a platform that a jar lacks is no finding


class ApplicationJudge:
    """Of one application on one system."""

    def __init__(self, application: Application, deployment: Deployment, asked: Asked, selection: Selection) -> None:
        self.application, self.asked, self.selection = application, asked, selection
        self.platform, self.distribution = deployment
        self.binding = Binding(application, selection.files)
        self.support = Support(selection, self.is_ignored)
        self.loaded: list[Load] = []

    def is_ignored(self, file: NativeFile) -> bool:
        patterns = self.asked.options.ignore
        return is_ignored(file.jar.origin, patterns) or is_ignored(f"{file.jar.origin}!/{file.path_in_jar}", patterns)

    def blank(self, origin: str) -> Verdict:
        target = origin.partition("!/")[0]
        return Verdict(platform=str(self.platform), target=target, origin=origin, system=self.distribution.name)

    def _path_of(self, library: Library, jar: Jar) -> str:
        file = self.selection.files[library]
        return file.member if file.jar is jar else f"{file.jar.name}!/{file.member}"

    def _for_its_user(self, findings: list[Finding], libraries: list[Library], jar: Jar) -> Iterator[Finding]:
        """With each file's path in the jar, and with advice that needs no compiler."""
        paths = {library.name: self._path_of(library, jar) for library in reversed(libraries)}
        for finding in findings:
            fix = _ADVICE[finding.code].format(jar=jar.name) if finding.code in _ADVICE else finding.fix
            yield structs.replace(finding, file=paths.get(finding.file, finding.file), fix=fix)

    def _plug_in_findings(self, plan: JarPlan, load: JarLoad | None, jar: Jar) -> Iterator[Finding]:
        """Nothing is known to load these, so their faults are warnings."""
        known = {finding.message for finding in load.errors()} if load else set()
        errors = plan.load([*plan.entries, *plan.plug_ins]).errors() if plan.plug_ins else []
        for finding in self._for_its_user([each for each in errors if each.message not in known], plan.plug_ins, jar):
            message = f"{finding.message}; no JNI library links it, so it may be optional"
            yield structs.replace(finding, severity="warning", message=message)

    def _unusable_findings(self, plan: JarPlan, jar: Jar) -> Iterator[Finding]:
        entry_names = {library.name for library in plan.entries}
        for library in plan.unusable:
            is_essential = not plan.entries or not library.os or jni_exports(library).is_jni
            for finding in self._for_its_user([links.unusable(library, self.platform, ())], [library], jar):
                is_error = is_essential and library.name not in entry_names
                yield finding if is_error else structs.replace(finding, severity="warning")

    def _load_findings(self, load: JarLoad, jar: Jar) -> Iterator[Finding]:
        findings = list(load.findings())
        if min_os := (self.asked.options.min_os or {}).get(self.platform.os):
            findings += floors.above(self.platform, load.floors, min_os)
        for library in load.graph.libraries:
            if self.selection.files[library].jar is jar:
                findings += self.binding.findings(library, jar)
        return self._for_its_user(findings, list(load.graph.libraries), jar)

    def _check_real(self, load: Load, verdict: Verdict, main_class: str | None = None) -> Verdict:
        from packager.verify.runners.real import check_real

        given = self.asked.options.smoke or Smoke()
        sources = [entry for entry in given.classpath if entry.path and entry.path.endswith(".java")]
        class_path = (*(Source(path=str(path)) for path in self.application.class_path()), *sources)
        load = replace(load, smoke=Smoke(class_path, main_class))
        return check_real(load, verdict, load.entry.path.parent, self.asked.timeout)

    def _with_load(self, verdict: Verdict, plan: JarPlan, load: JarLoad, jar: Jar) -> Verdict:
        verdict = structs.replace(
            verdict.with_findings(self._load_findings(load, jar)),
            entry=self._path_of(plan.entries[0], jar),
            entries=tuple(self._path_of(library, jar) for library in plan.entries),
            loads=tuple(library.name for library in load.loads),
            oldest_os=load.floors,
            host_requirements=load.graph.host_requirements,
            files=tuple(loaded_files(load.graph)),
        )
        if self.asked.static or not verdict.ok:
            return verdict
        if any(edge.status == "unreachable" for edge in load.graph.failures()):
            return verdict.with_notes("Static only. No order of loads will do without the jar's own loader.")
        real = Load(self.platform, tuple(load.loads), plan.entries[0], load.graph, Smoke(), self.asked.options.cpu)
        verdict = self._check_real(real, verdict)
        self.loaded.append(real)
        findings = self._for_its_user(list(verdict.findings), load.loads, jar)
        return structs.replace(verdict, findings=tuple(findings))

    def _verdict_on(self, jar: Jar) -> Verdict | None:
        """None if it has nothing for this platform, and need not have."""
        verdict = self.blank(jar.origin).with_findings(() if self.asked.every_platform else self.support.findings(jar))
        offered = self.selection.libraries.get(jar, [])
        ignored = [library for library in offered if self.is_ignored(self.selection.files[library])]
        if ignored:
            verdict = verdict.with_notes(f"Ignored: {some([library.name for library in ignored])}.")
        if not offered and not verdict.findings:
            return None
        plan = JarPlan(self.selection, self.distribution, [each for each in offered if each not in ignored])
        if plan.passed_over:
            paths = [self._path_of(library, jar) for library in plan.passed_over]
            verdict = verdict.with_notes(f"Its loader is taken to pass over the other builds: {some(paths)}.")
        load = plan.load(plan.entries) if plan.entries else None
        verdict = verdict.with_findings(self._unusable_findings(plan, jar))
        if load:
            verdict = self._with_load(verdict, plan, load, jar)
        return verdict.with_findings(self._plug_in_findings(plan, load, jar))

    def verdicts(self) -> list[Verdict]:
        return list(filter(None, (self._verdict_on(jar) for jar in self.application.judged if jar.native_files)))

    def with_smoke_test(self, verdicts: list[Verdict], main_class: str, label: str) -> list[Verdict]:
        """It runs once, with nothing loaded beforehand, so each jar's own loader is tested too."""
        if not self.loaded or not all(verdict.ok for verdict in verdicts):
            return verdicts
        oldest_os = tuple(floor for verdict in verdicts for floor in verdict.oldest_os)
        drivers = tuple(dict.fromkeys(name for verdict in verdicts for name in verdict.host_requirements))
        blank = structs.replace(self.blank(label), oldest_os=oldest_os, host_requirements=drivers)
        tested = self._check_real(replace(self.loaded[0], libraries=()), blank, main_class)
        if tested.level != "ran":
            return [*verdicts, structs.replace(tested, oldest_os=())]
        reached = {"level": tested.level, "runner": tested.runner, "loaded_on": tested.loaded_on}
        return [structs.replace(verdict, **reached) if verdict.entry else verdict for verdict in verdicts]


def judge_application(
    application: Application, label: str, places: list[Deployment], asked: Asked
) -> Iterator[Verdict]:
    selections: dict[tuple[Platform, bool], Selection] = {}
    for deployment in places:
        musl_builds_only = asked.every_platform and deployment.distribution.name is None
        key = deployment.platform, musl_builds_only
        if key not in selections:
            selections[key] = Selection(application, deployment.platform, musl_builds_only=musl_builds_only)
        judge = ApplicationJudge(application, deployment, asked, selections[key])
        verdicts = judge.verdicts()
        if asked.options.smoke and asked.options.smoke.main_class:
            verdicts = judge.with_smoke_test(verdicts, asked.options.smoke.main_class, label)
        yield from verdicts
