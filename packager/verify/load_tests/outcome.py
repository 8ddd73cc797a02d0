"""Turns the events of a load test into findings."""

import re
import signal
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec import structs

from packager.binary import Library, read_library
from packager.files.names import matches
from packager.findings import Finding
from packager.jvm.jdk import jdk_facts
from packager.jvm.load_errors import findings_in
from packager.linker import base_name
from packager.linker.jni import jni_exports
from packager.rules import Code
from packager.sandbox.events import Event, EventKind, Transcript
from packager.sandbox.runner import Runner
from packager.systems.operating_systems import operating_system
from packager.systems.platforms import Platform
from packager.verify.checks.jdk import awt_finding, awt_findings, fix_for_fonts
from packager.verify.load_tests.script import Script, call_name
from packager.verify.planning.plan import JarSubject, LoadPlan, Subject
from packager.verify.policy.chain import judged
from packager.verify.policy.levels import OF_THE_DEPLOYMENT
from packager.verify.results import OUR_LOADER, OWN_LOADER, TargetResult

# Lines of a child's output that may explain a failure: Wine's, a C++ exception's, and a JVM crash report's.
_ERROR_LINE = re.compile(r"err:module|error|exception|what\(\)|^# .*(SIG|frame|\+0x)", re.IGNORECASE)
_MISSING_CLASS = re.compile(r"java\.lang\.NoClassDefFoundError: ([\w/$]+)(?![\w ]*initialize)")
_NOT_ON_THE_PATH = re.compile(r"UnsatisfiedLinkError: no (\S+) in java\.library\.path")
_CRASHED_IN = re.compile(r"^# C +\[([^+\]]+)", re.MULTILINE)
_OF_THE_FILE = (Code.NEEDS_NEWER_OS, Code.MISSING_JNI_METHOD, Code.MALFORMED_BINARY, Code.STATIC_TLS)
TOO_NEW_A_CLASS = "UnsupportedClassVersionError"
MOST_QUOTED_IN_A_NOTE = 240
MOST_ERROR_LINES = 4
MOST_QUOTED = 900  # characters


def _is_on_a_clean_system(path: str, platform: Platform, host_requirements: tuple[str, ...]) -> bool:
    system, name = operating_system(platform.os), base_name(path)
    # The kernel shows libz.so.1.2.13 or libm-2.28.so where the dynamic linker was asked for libz.so.1.
    stem = re.sub(r"(-[\d.]+)?\.so(\.[\d.]+)?$", "", name) + ".so"
    if any(known.startswith(stem) for known in (*system.libraries, *host_requirements)):
        return True
    return any(
        system.provides(text) or matches(text, (*system.incidental, *host_requirements)) for text in (name, path)
    )


def not_made(plan: LoadPlan, result: TargetResult, reason: str) -> TargetResult:
    if not plan.options.owes_a_load_test:
        return result.with_notes(f"Load test skipped. {reason}")
    message = "was not loaded, although a load test was asked for"
    return result.with_findings([Finding(Code.NO_LOAD_TEST, result.entry or result.target, message, reason)])


@dataclass(frozen=True)
class Attempt:
    """The load test of one subject."""

    script: Script
    transcript: Transcript
    work: Path
    own_loader_said: str = ""  # in an earlier attempt, which proved nothing

    @property
    def plan(self) -> LoadPlan:
        return self.script.plan

    @property
    def subject(self) -> Subject:
        return self.script.subject

    @property
    def runner(self) -> Runner:
        return self.script.runner

    @property
    def has_loaded(self) -> bool:
        return len(self._texts(EventKind.LOADED)) == len(self.script.loads) and not self._failed_call

    @property
    def _failed_call(self) -> Library | None:
        """Returns the entry whose known loader threw or died."""
        has_failed = len(self._texts(EventKind.CALLING)) > len(self._texts(EventKind.CALLED)) + len(
            self._texts(EventKind.UNFIT)
        )
        owners = self.script.known_loaders.items() if has_failed else ()
        return next((entry for entry, owner in owners if call_name(owner) == self._texts(EventKind.CALLING)[-1]), None)

    @property
    def may_lack_a_class(self) -> bool:
        """A known loader may hide that JNI_OnLoad missed a class. A plain load shows it."""
        return bool(self._failed_call and self._texts(EventKind.CLASS_NOT_FOUND)) and not self.runner.is_inside

    @property
    def proves_nothing(self) -> bool:
        """Tells whether a failure proves nothing: an initialiser ended the process, or only this class path lacked a
        class.
        """
        if self._failed_call:
            is_whole = self.plan.application.is_an_image and self.runner.is_inside
            return not is_whole and bool(_MISSING_CLASS.search(self.error_text) or TOO_NEW_A_CLASS in self.error_text)
        return bool(self.script.classes_to_initialise) and not self._texts(EventKind.FAILED)

    def _texts(self, kind: EventKind) -> list[str]:
        return self.transcript.texts(kind)

    def _failing(self, result: TargetResult, *findings: Finding) -> TargetResult:
        if isinstance(subject := self.subject, JarSubject):
            was_thrown = bool(self._texts(EventKind.FAILED))
            findings = tuple(judged(each, self.plan, subject, was_thrown=was_thrown) for each in findings)
        return result.with_findings(findings)

    def _fix(self, otherwise: str) -> str:
        """Inside an image, an error means what it would mean in production. Elsewhere, the host may cause it."""
        explained = (
            each for each in findings_in(self.error_text) if self.runner.is_inside or each.code in _OF_THE_FILE
        )
        return next((each.fix for each in explained), otherwise)

    @cached_property
    def error_text(self) -> str:
        """Gives the exception and the lines of output that may explain a failure, all in the process's own words."""
        lines = [line.strip() for line in self.transcript.output.splitlines() if line.strip()]
        explaining = [line for line in lines if _ERROR_LINE.search(line)][-MOST_ERROR_LINES:] or lines[-2:]
        text, half = " ".join(dict.fromkeys([*self._texts(EventKind.FAILED)[:1], *explaining])), MOST_QUOTED // 2
        return text if len(text) <= MOST_QUOTED else f"{text[:half]} ... {text[-half:]}"  # a cause may follow a trace

    @property
    def cause(self) -> str:
        """Describes a failure for the user."""
        if self.transcript.status is None:
            return f"it hung, and was stopped after {self.plan.options.timeout:g} s"
        if self._texts(EventKind.FAILED):
            return self.error_text
        return f"the process ended with status {self.transcript.status}. {self.error_text}".rstrip()

    def _brought_by_others(self, mapped: list[Path], host_requirements: tuple[str, ...]) -> set[str]:
        """Returns the names of the system's libraries that the JDK's or the host's own have brought in."""
        homes = list(map(self.runner.host_path, self._texts(EventKind.STARTED)))
        own = [path for path in mapped if any(map(path.is_relative_to, homes)) and path.is_file()]
        names = [dependency.name for path in own for dependency in read_library(path).dependencies]
        names += host_requirements
        names += [jdk_facts().fontconfig] if any("font" in path.name for path in own) else []
        by_name = (
            {library.soname: library for library in map(read_library, filter(Path.is_file, mapped))} if names else {}
        )
        for name in names:
            names += [
                dependency.name
                for dependency in (by_name[name].dependencies if name in by_name else ())
                if dependency.name not in names
            ]
        return {by_name[name].name for name in names if name in by_name}

    def leaked(self, host_requirements: tuple[str, ...]) -> dict[str, Path]:
        """Returns libraries that the load mapped, and that are not the bundle's, the JDK's or a clean system's."""
        platform, system = self.plan.platform, self.plan.deployment.distribution
        folders = [self.work.resolve(), *([self.plan.bundle.folder.resolve()] if self.plan.bundle else [])]
        folders += map(self.runner.host_path, self._texts(EventKind.STARTED))  # the JDK's
        mapped = {text: self.runner.host_path(text) for text in self._texts(EventKind.MAPPED)}
        allowed = (*host_requirements, *system.has)
        foreign = {
            text: path
            for text, path in mapped.items()
            if path not in self.runner.system_files and not any(path.is_relative_to(folder) for folder in folders)
            if not _is_on_a_clean_system(path.as_posix(), platform, allowed)
            if self.plan.library_folders.isdisjoint(path.parents)
        }
        for_others = self._brought_by_others(list(mapped.values()), host_requirements) if foreign else set()
        return {text: path for text, path in foreign.items() if path.name not in for_others}

    def leaks(self, host_requirements: tuple[str, ...]) -> Iterator[Finding]:
        platform, system = self.plan.platform, self.plan.deployment.distribution
        for text, path in self.leaked(host_requirements).items():
            if self.plan.root:
                message = f"is opened at run time, and {system.title} lacks it"
                yield Finding(Code.MISSING_DEPENDENCY, path.name, message, "Install it there.")
            else:
                message = f"was loaded from {text}, which a clean {operating_system(platform.os).title} does not have"
                fix = "Ship it, and declare it under `runtime` in the recipe."
                if self.plan.bundle is None:
                    fix = "Install it where the application runs, and name that image with --system."
                yield Finding(Code.HOST_LEAK, path.name, message, fix)

    def lacking_cpu_feature(self, name: str) -> Finding | None:
        status, output = self.transcript.status, self.transcript.output
        was_illegal = "SIGILL" in output or status == -signal.SIGILL
        if not was_illegal or not self.plan.options.cpu:
            return None
        message = f"died on an instruction that a CPU without {self.plan.options.cpu.removeprefix('no-').upper()} lacks"
        if frame := _CRASHED_IN.search(output):
            message += f", in {frame[1]}"
        fix = "Take a build for older CPUs, or deploy on machines that have the feature; check the VM's CPU type."
        return Finding(Code.NEEDS_CPU_FEATURE, name, message, fix)

    def _missing_class(self, library: Library) -> str | None:
        if thrown := _MISSING_CLASS.match(self.error_text):
            return thrown[1].replace("/", ".")
        logged = self._texts(EventKind.CLASS_NOT_FOUND)
        was_refused_by_os = f"{library.name}: " in self.error_text
        if logged and jni_exports(library).has_on_load and not was_refused_by_os:
            return logged[0].replace("/", ".")
        return None

    def _about_the_deployment(self) -> Finding | None:
        """Another version of a library would not help against these."""
        explained = findings_in(self.error_text) if self.runner.is_inside else []
        return next((each for each in explained if each.code in OF_THE_DEPLOYMENT), None)

    def _with_failed_load(self, result: TargetResult) -> TargetResult:
        pending = self.script.loads[len(self._texts(EventKind.LOADED)) :]
        named_by_our_loader = (
            each for each in pending if re.search(rf"Cannot load \S*{re.escape(each.name)}:", self.error_text)
        )
        library = self._failed_call or next(named_by_our_loader, None) or pending[0]
        name = library.name
        if finding := self.lacking_cpu_feature(name):
            return self._failing(result, finding)
        if of_the_jvm := self._about_the_deployment():
            return self._failing(result, of_the_jvm.changed(file=name))
        if self._failed_call:
            loader = self.script.known_loaders[library].library.name
            message = f"failed in the loader of {loader}: {self.cause}"
            finding = Finding(Code.LOAD_FAILED, name, message, self._fix(f"Take another version of {loader}."))
            return self._failing(structs.replace(result, loader=loader), finding)
        if TOO_NEW_A_CLASS in self.error_text and not self.runner.is_inside:
            return not_made(self.plan, result, f"JNI_OnLoad of {name} needs classes for a later Java than this one.")
        missing = self._missing_class(library)
        if missing and not self.script.main_class:
            reason = f"JNI_OnLoad of {name} needs the class {missing}, which is in no jar or folder that was given."
            return not_made(self.plan, result, f"{reason} Add it to the class path.")
        is_slow = self.transcript.status is None
        fix = (
            "If it is only slow, raise --timeout."
            if is_slow
            else "If its start-up code is at fault, use another build."
        )
        fix = self._fix(fix)
        if missing or "JNI version" in self.error_text:
            fix = f"Its JNI_OnLoad failed. Put {missing or 'the classes that it looks up'} on the class path."
        return self._failing(result, Finding(Code.LOAD_FAILED, name, f"did not load: {self.cause}", fix))

    def _is_the_borrowed_jdks_fault(self) -> bool:
        homes = self._texts(EventKind.STARTED)
        findings = () if self.runner.is_inside else findings_in(self.error_text)
        return any(each.code == Code.MISSING_FONTS or each.file.startswith(tuple(homes)) for each in findings)

    def _with_smoke_test(self, result: TargetResult) -> TargetResult:
        main_class = self.script.main_class
        if main_class is None:
            is_barred = (
                self.plan.root
                and not self.runner.is_inside
                and self.subject is self.plan.whole
                and self.plan.whole.smoke.main_class
            )
            return result.with_notes("No smoke test was run, since it has no JVM of its own.") if is_barred else result
        if not self.runner.has_jvm:
            return result.with_notes("No smoke test was run, since there was no JVM to run it in.")
        if self._texts(EventKind.RETURNED) or (self._texts(EventKind.EXITED) and self.transcript.status == 0):
            return structs.replace(result, level="ran")
        if self._texts(EventKind.SKIPPED):
            return result.with_notes(f"No smoke test was run: {self._texts(EventKind.SKIPPED)[0]}.")
        if self._is_the_borrowed_jdks_fault():
            return result.with_notes(
                "The smoke test did not finish: the JDK that replaces the system's lacks what it needs for "
                "java.awt. That is no fault of the application. Name an image, to run it on its own JVM."
            )
        name = self.subject.entries[0].name if self.subject.entries else "the application"
        if finding := self.lacking_cpu_feature(name):
            return self._failing(result, finding)
        if self._texts(EventKind.ABSENT):
            message = f"loaded, but its smoke test cannot be started: {self._texts(EventKind.ABSENT)[0]}"
            fix = f"Put {main_class} on the class path, with a `public static void main`."
        else:
            message = f"loaded, but {main_class} failed: {self.cause}"
            fix = "If it names a library that is opened at run time, ship that, and declare it under `runtime`."
            if self.plan.bundle is None:
                fix = self._fix("If that is an UnsatisfiedLinkError, save it to a file and give that to verify-load.")
        return self._failing(result, Finding(Code.RUN_FAILED, name, message, fix))

    def _with_awt(self, result: TargetResult) -> TargetResult:
        """What really happens overrules the static check, which still names the cause of a failure better."""
        for key in self.script.awt_uses:
            static, outcome = list(awt_findings(self.plan, key)), self.transcript.after(Event(EventKind.TRYING, key))
            has_worked = outcome == Event(EventKind.WORKED, key)
            if has_worked and jdk_facts().awt[key].needs_a_font:
                kept = (each for each in result.findings if each not in static)
                result = structs.replace(result, findings=tuple(kept))
            elif not has_worked and static:
                result = result.with_findings(static)
            elif not has_worked:
                error = outcome.text if outcome and outcome.kind == EventKind.BROKE else self.error_text
                fix = next((each.fix for each in findings_in(error)), fix_for_fonts(self.plan))
                finding = awt_finding(self.plan, key, f"failed with {error[:MOST_QUOTED] or self.cause}", fix)
                result = result.with_findings([finding])
        return result

    def _never_found(self) -> Iterator[Finding]:
        """Yields the libraries that a jar's own classes have asked for in vain. Loading them by path is no help."""
        on, said = self.plan.platform.os, " ".join((*self._texts(EventKind.THREW), self.own_loader_said))
        files = {operating_system(on).library_name.format(name): name for name in _NOT_ON_THE_PATH.findall(said)}
        for entry in self.subject.entries:
            if entry.name in files and self.runner.guest_path(entry.path) not in self._texts(EventKind.OWN):
                message = f"was not found in a load test: no {files[entry.name]} in java.library.path"
                fix = "Copy it out of the jar, and start Java with -Djava.library.path=FOLDER."
                yield Finding(Code.LIBRARY_NOT_FOUND, entry.name, message, fix)

    def _with_loader(self, result: TargetResult) -> TargetResult:
        script = self.script
        if not isinstance(self.subject, JarSubject) or not self.runner.has_jvm:
            return result
        if all(self.runner.guest_path(entry.path) in self._texts(EventKind.OWN) for entry in self.subject.entries):
            names = dict.fromkeys(owner.library.name for owner in script.known_loaders.values())
            return structs.replace(result, loader=", ".join(names) or OWN_LOADER)
        threw = (text for text in self._texts(EventKind.THREW) if "UnsatisfiedLinkError" in text)
        if said := self.own_loader_said or next(iter(self._texts(EventKind.UNFIT)), "") or next(threw, ""):
            result = result.with_notes(f"Its own loader proved nothing: {said[:MOST_QUOTED_IN_A_NOTE]}")
        return structs.replace(result, loader=OUR_LOADER)

    def applied_to(self, result: TargetResult) -> TargetResult:
        if not self.has_loaded:
            return self._with_failed_load(result)
        findings = list(self.leaks(result.host_requirements))
        for name in self._texts(EventKind.LACKS):
            message = "is opened by name at run time, and that failed after the bundle had loaded"
            findings.append(
                Finding(Code.LOAD_FAILED, name, message, f"Run verify-load on {name} itself for the cause.")
            )
        if findings:
            return self._failing(result, *findings)
        if never_found := list(self._never_found()):
            return self._failing(result, *never_found)
        result = self._with_awt(self._with_loader(result))
        return self._with_smoke_test(structs.replace(result, level="loaded") if not result.has_errors else result)
