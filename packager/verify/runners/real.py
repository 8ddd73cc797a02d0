"""The `loaded` and `ran` levels: a real dynamic linker runs the library's code in a child process."""

import platform as host
import re
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec import structs

from packager.binary import Library
from packager.config.distributions import is_musl
from packager.config.names import matches
from packager.config.platforms import Platform, is_host
from packager.config.systems import load_system
from packager.config.versions import numbers
from packager.linker import AT_LOAD_TIME, base_name
from packager.linker.jni import jni_exports
from packager.support import cache, disk
from packager.verify.load import Load
from packager.verify.results import Finding, Verdict, error
from packager.verify.runners.choice import runner_for
from packager.verify.runners.classpath import resolve_classpath
from packager.verify.runners.jvm import EVENT_PREFIX
from packager.verify.runners.musl import MuslLinker
from packager.verify.runners.runner import Command, NoRunnerError, Runner, Transcript

# Lines of a child's output that may explain a failure: Wine's, a C++ exception's, and a JVM crash report's.
_ERROR_LINE = re.compile(r"err:module|error|exception|what\(\)|^# .*(SIG|frame|\+0x)", re.IGNORECASE)
_MISSING_CLASS = re.compile(r"java\.lang\.NoClassDefFoundError: ([\w/$]+)(?![\w ]*initialize)")
_CRASHED_IN = re.compile(r"^# C +\[([^+\]]+)", re.MULTILINE)
MOST_ERROR_LINES = 4
MOST_QUOTED = 900  # characters


def _is_on_a_clean_system(path: str, platform: Platform, host_requirements: tuple[str, ...]) -> bool:
    system, name = load_system(platform.os), base_name(path)
    # The kernel shows libz.so.1.2.13 or libm-2.28.so where the dynamic linker was asked for libz.so.1.
    stem = re.sub(r"(-[\d.]+)?\.so(\.[\d.]+)?$", "", name) + ".so"
    if any(known.startswith(stem) for known in (*system.libraries, *host_requirements)):
        return True
    return any(
        system.provides(text) or matches(text, (*system.incidental, *host_requirements)) for text in (name, path)
    )


def _opened_by_name(load: Load) -> list[str]:
    """The bundle's DLLs that must answer to their names once it is loaded. The helper DLL ignores failures.

    On Linux and macOS the answer depends on who asks, so only running the library can tell.
    """
    if load.platform.os != "win":
        return []
    graph, names = load.graph, []
    for edge in graph.edges:
        if edge.need.kind in ("runtime", "delay") and edge.status == "found" and edge.target:
            needed = graph.dependencies_first([edge.target], AT_LOAD_TIME)
            if not any(other.status == "host" for library in needed for other in graph.edges_from(library)):
                names.append(edge.need.name)
    return list(dict.fromkeys(names))


def _commands(load: Load, runner: Runner) -> Iterator[Command]:
    yield "property", "packager.main", runner.guest_path(load.entry.path)
    for name in load.product_names:  # the generated loader then takes the bundle that is loaded already
        yield "property", f"packager.loaded.{name}", runner.guest_path(load.entry.path)
    yield from (("load", runner.guest_path(library.path)) for library in load.libraries)
    yield from (("find", name) for name in _opened_by_name(load))
    yield ("mapped",)
    if load.smoke.main_class:
        yield "smoke", load.smoke.main_class
        yield ("mapped",)


@dataclass(frozen=True)
class _Attempt:
    load: Load
    runner: Runner
    transcript: Transcript
    timeout: float
    own_folders: tuple[Path, ...]

    @property
    def cause(self) -> str:
        """Of the child's failure, in its own words."""
        status, output = self.transcript.exit
        if status is None:
            return f"it hung, and was stopped after {self.timeout:g} s"
        lines = [line.strip() for line in output.splitlines() if line.strip() and not line.startswith(EVENT_PREFIX)]
        explaining = [line for line in lines if _ERROR_LINE.search(line)][-MOST_ERROR_LINES:] or lines[-2:]
        first = self.transcript.events["failed"][:1] or [f"the process ended with status {status}."]
        return " ".join(dict.fromkeys([*first, *explaining]))[:MOST_QUOTED]

    def leaks(self, host_requirements: tuple[str, ...]) -> Iterator[Finding]:
        """Libraries that the load mapped, and that are not the bundle's, the JDK's or a clean system's."""
        platform, events = self.load.platform, self.transcript.events
        folders = [*self.own_folders, *(library.path.resolve().parent for library in self.load.graph.libraries)]
        folders += map(self.runner.host_path, events["started"])  # the JDK's
        for mapped in events["mapped"]:
            path = self.runner.host_path(mapped)
            is_ours = path in self.runner.system_files or any(path.is_relative_to(folder) for folder in folders)
            if not is_ours and not _is_on_a_clean_system(path.as_posix(), platform, host_requirements):
                message = f"was loaded from {mapped}, which a clean {load_system(platform.os).title} does not have"
                yield error("host-leak", path.name, message, "Ship it, and declare it under `runtime` in the recipe.")

    def lacking_cpu_feature(self, name: str) -> Finding | None:
        status, output = self.transcript.exit
        was_illegal = "SIGILL" in output or status == -signal.SIGILL
        if not was_illegal or not self.load.cpu:
            return None
        message = f"died on an instruction that a CPU without {self.load.cpu.removeprefix('no-').upper()} lacks"
        if frame := _CRASHED_IN.search(output):
            message += f", in {frame[1]}"
        fix = "Take a build for older CPUs, or deploy on machines that have the feature; check the VM's CPU type."
        return error("needs-cpu-feature", name, message, fix)

    def _missing_class(self, library: Library) -> str | None:
        if thrown := _MISSING_CLASS.match(self.cause):
            return thrown[1].replace("/", ".")
        logged = self.transcript.events["classes not found"]
        was_refused_by_os = f"{library.name}: " in self.cause
        if logged and jni_exports(library).has_on_load and not was_refused_by_os:
            return logged[0].replace("/", ".")
        return None

    def judge_failed_load(self, verdict: Verdict) -> Verdict:
        library = self.load.libraries[len(self.transcript.events["loaded"])]
        name = library.name
        if finding := self.lacking_cpu_feature(name):
            return verdict.with_findings([finding])
        if "UnsupportedClassVersionError" in self.cause:
            return verdict.with_notes(
                f"Static only. JNI_OnLoad of {name} needs classes for a later Java than this one."
            )
        missing = self._missing_class(library)
        if missing and not self.load.smoke.main_class:
            return verdict.with_notes(
                f"Static only. JNI_OnLoad of {name} needs the class {missing}, which is in no jar or folder that was "
                "given. Add it to the class path."
            )
        fix = "If its start-up code is at fault, use another build; if it is only slow, raise --timeout."
        if missing or "JNI version" in self.cause:
            fix = f"Its JNI_OnLoad failed. Put {missing or 'the classes that it looks up'} on the class path."
        return verdict.with_findings([error("load-failed", name, f"did not load: {self.cause}", fix)])

    def judge_smoke_test(self, verdict: Verdict) -> Verdict:
        events, main_class = self.transcript.events, self.load.smoke.main_class
        if main_class is None:
            return verdict
        if not self.runner.has_jvm:
            return verdict.with_notes("No smoke test was run, since there was no JVM to run it in.")
        if events["returned"]:
            return structs.replace(verdict, level="ran")
        if events["skipped"]:
            return verdict.with_notes(f"No smoke test was run: {events['skipped'][0]}.")
        name = self.load.entry.name if self.load.libraries else "the application"
        if finding := self.lacking_cpu_feature(name):
            return verdict.with_findings([finding])
        if events["absent"]:
            message = f"loaded, but its smoke test cannot be started: {events['absent'][0]}"
            fix = f"Put {main_class} on the class path, with a `public static void main`."
        else:
            message = f"loaded, but {main_class} failed: {self.cause}"
            fix = "If it names a library that is opened at run time, ship that, and declare it under `runtime`."
            if not self.load.libraries:
                fix = "If that is an UnsatisfiedLinkError, save it to a file and give that to verify-load."
        return verdict.with_findings([error("run-failed", name, message, fix)])

    def judge(self, verdict: Verdict) -> Verdict:
        events = self.transcript.events
        if len(events["loaded"]) < len(self.load.libraries):
            return self.judge_failed_load(verdict)
        findings = list(self.leaks(verdict.host_requirements))
        for name in events["lacks"]:
            message = "is opened by name at run time, and that failed after the bundle had loaded"
            findings.append(error("load-failed", name, message, f"Run verify-load on {name} itself for the cause."))
        if findings:
            return verdict.with_findings(findings)
        return self.judge_smoke_test(structs.replace(verdict, level="loaded"))


def _require_new_enough_host(load: Load, verdict: Verdict) -> None:
    can_bring_glibc = is_host(Platform("linux"))
    if can_bring_glibc or not is_host(load.platform):
        return
    versions = {"glibc": host.libc_ver()[1], "macOS": host.mac_ver()[0]}
    for floor in verdict.oldest_os:
        if (own := versions.get(floor.name)) and numbers(own) < numbers(floor.version):
            raise NoRunnerError(
                f"This machine has {floor.name} {own}, and {floor.file} needs {floor.version}. Use a newer one."
            )


def _with_host_missing(verdict: Verdict, runner: Runner, timeout: float) -> Verdict:
    if not verdict.host_requirements or not runner.has_jvm:
        return verdict
    found = runner.run([("find", name) for name in verdict.host_requirements], timeout).events["has"]
    return structs.replace(verdict, host_missing=tuple(name for name in verdict.host_requirements if name not in found))


def _require_linked_host_libraries(load: Load, verdict: Verdict) -> None:
    for edge in load.graph.edges:
        if edge.need.kind == "link" and edge.need.name in (verdict.host_missing or ()):
            raise NoRunnerError(
                f"{edge.source.name} links {edge.need.name}, which is not installed. Add it, or bundle --with-cuda."
            )


def _require_libraries_of_a_jvm(load: Load, runner: Runner) -> None:
    """musl's dynamic linker runs with no JDK, and with no other library unless a root folder has it."""
    if not isinstance(runner, MuslLinker):
        return
    for edge in load.graph.edges:
        if edge.status in ("system", "host") and not is_musl(edge.need.name) and edge.need.name not in runner.libraries:
            raise NoRunnerError(f"No {edge.need.name} for musl is at hand. Name a root folder or an image that has it.")


@contextmanager
def _work_folder() -> Iterator[Path]:
    with cache.scratch() as work:
        if mount := disk.noexec_mount(work):
            raise NoRunnerError(f"The cache lies on {mount}, which is mounted noexec. Set PACKAGER_CACHE to another.")
        yield work


def check_real(load: Load, verdict: Verdict, folder: Path, timeout: float) -> Verdict:
    """Takes a verdict as far as this machine can. `folder` is the one that was asked about."""
    glibc = max((floor.version for floor in verdict.oldest_os if floor.name == "glibc"), key=numbers, default="")
    try:
        _require_new_enough_host(load, verdict)
        with (
            _work_folder() as work,
            runner_for(load.platform, work, load.graph.distribution, load.cpu, glibc) as runner,
        ):
            verdict = _with_host_missing(verdict, runner, timeout)
            _require_linked_host_libraries(load, verdict)
            _require_libraries_of_a_jvm(load, runner)
            classpath = resolve_classpath(load.smoke, work) if runner.has_jvm else []
            transcript = runner.run(list(_commands(load, runner)), timeout, classpath)
            attempt = _Attempt(load, runner, transcript, timeout, (folder.resolve(), work.resolve()))
            verdict = attempt.judge(structs.replace(verdict, runner=runner.name, loaded_on=runner.loaded_on))
    except NoRunnerError as reason:
        return verdict.with_notes(f"Static only. {reason}")
    if load.platform.cuda and verdict.level != "static":
        return verdict.with_notes("No GPU was used: this check ran on the CPU alone.")
    return verdict
