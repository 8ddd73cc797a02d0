"""The `loaded` and `ran` levels: a real loader runs the library's code in a child process."""

import platform as host
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import structs

from packager.config.platforms import Platform, is_host
from packager.config.systems import load_system, matches
from packager.config.versions import numbers
from packager.linker import AT_LOAD_TIME, base_name
from packager.sources import tools
from packager.support import cache
from packager.support.resources import PLATFORMS
from packager.verify.checks.static import Load
from packager.verify.results import Finding, Verdict, error
from packager.verify.runners.jvm import Jvm, native_jdk
from packager.verify.runners.model import Command, load_probe
from packager.verify.runners.qemu import Qemu
from packager.verify.runners.runner import NoRunnerError, Runner, Transcript
from packager.verify.runners.wine import wine_session

_TELLING = re.compile(r"err:module|error|exception|what\(\)|^# .*(SIG|frame|\+0x)", re.IGNORECASE)


@contextmanager
def runner_for(platform: Platform, work: Path) -> Iterator[Runner]:
    if is_host(platform):
        yield Jvm(native_jdk(platform, work), work)
    elif platform.system == "win":
        with wine_session(work) as wine:
            yield wine
    elif is_host(Platform("linux")) and f"root-{platform.system}" in tools.pinned_tools():
        yield Qemu(platform, work)
    else:
        title = load_system(platform.os).title
        raise NoRunnerError(
            f"A real load needs {title} on {platform.arch}. Run verify-load there; see `packager workflow`."
        )


def _cause(transcript: Transcript, timeout: float) -> str:
    status, output = transcript.exit
    if status is None:
        return f"it hung, and was stopped after {timeout:g} s"
    lines = [line.strip() for line in output.splitlines() if line.strip() and not line.startswith("@probe")]
    telling = " ".join(dict.fromkeys([line for line in lines if _TELLING.search(line)][-4:] or lines[-2:]))[:600]
    if failed := transcript.events["failed"]:
        return " ".join(dict.fromkeys((failed[0], telling))).strip()
    return f"the process ended with status {status}. {telling}".strip()


def _is_expected(path: str, platform: Platform, host_requirements: tuple[str, ...]) -> bool:
    system, name = load_system(platform.os), base_name(path)
    # The kernel shows libz.so.1.2.13 or libm-2.28.so where the loader was asked for libz.so.1.
    stem = re.sub(r"(-[\d.]+)?\.so(\.[\d.]+)?$", "", name) + ".so"
    return any(known.startswith(stem) for known in (*system.libraries, *host_requirements)) or any(
        system.provides(text) or matches(text, (*system.incidental, *host_requirements)) for text in (name, path)
    )


def _leaks(load: Load, verdict: Verdict, transcript: Transcript, runner: Runner, folder: Path) -> Iterator[Finding]:
    """Libraries that the load mapped, and that are not the bundle's, the JDK's or a clean system's."""
    homes = [folder.resolve(), *(library.path.resolve().parent for library in load.graph.libraries)]
    homes += map(runner.locate, transcript.events["started"])
    for mapped in transcript.events["mapped"]:
        path = runner.locate(mapped)
        ours = any(path.is_relative_to(home) for home in homes)
        if not ours and not _is_expected(path.as_posix(), load.platform, verdict.host_requirements):
            message = f"was loaded from {mapped}, which a clean {load_system(load.platform.os).title} does not have"
            yield error("host-leak", path.name, message, "Ship it, and declare it under `runtime` in the recipe.")


def _too_old(load: Load, verdict: Verdict) -> Iterator[str]:
    versions = {"glibc": host.libc_ver()[1], "macOS": host.mac_ver()[0]} if is_host(load.platform) else {}
    for floor in verdict.oldest_os:
        if (have := versions.get(floor.name)) and numbers(have) < numbers(floor.version):
            yield f"This machine has {floor.name} {have}, and {floor.file} needs {floor.version}. Use a newer one."


def _noted(verdict: Verdict, *notes: str) -> Verdict:
    return structs.replace(verdict, notes=(*verdict.notes, *notes))


def _failed(verdict: Verdict, finding: Finding) -> Verdict:
    return structs.replace(verdict, findings=(*verdict.findings, finding))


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


def _attempt(load: Load, verdict: Verdict, runner: Runner, work: Path, folder: Path, timeout: float) -> Verdict:
    entry = load.entry
    probe = load_probe(load.probe) if load.probe and runner.runs_models else None
    api = probe.api_of(entry) if probe else None
    commands: list[Command] = [*(("load", runner.spell(library.path)) for library in load.libraries), ("mapped",)]
    if probe and api:
        commands += [("entry", runner.spell(entry.path)), *probe.commands(api), ("mapped",)]
        for name in probe.files:
            shutil.copyfile(PLATFORMS / "paddle/smoke" / name, work / name)
    commands += [("find", name) for name in _opened_by_name(load)]
    transcript = runner.run(commands, timeout)
    verdict = structs.replace(verdict, runner=runner.name)
    if (done := len(transcript.events["loaded"])) < len(load.libraries):
        fix = "If its start-up code is at fault, use another build; if it is only slow, raise --timeout."
        return _failed(
            verdict,
            error("load-failed", load.libraries[done].name, f"did not load: {_cause(transcript, timeout)}", fix),
        )
    if leaks := tuple(_leaks(load, verdict, transcript, runner, folder)):
        return structs.replace(verdict, findings=verdict.findings + leaks)
    for name in transcript.events["lacks"]:
        message = "is opened by name at run time, and that failed after the bundle had loaded"
        return _failed(verdict, error("load-failed", name, message, f"Run verify-load on {name} itself for the cause."))
    verdict = structs.replace(verdict, level="loaded")
    if not (probe and api):
        why = f"{entry.name} exports none of the C++ APIs that the probe knows" if probe else "no JVM runs under QEMU"
        return _noted(verdict, f"No model was run: {why}.") if load.probe else verdict
    values = [float(value) for value in transcript.events["value"]]
    if probe.accepts(values):
        return structs.replace(verdict, level="ran")
    cause = f"it gave {values}, not {probe.expected}" if values else _cause(transcript, timeout)
    fix = "Ship each library that it opens by name, and declare it under `runtime` in the recipe."
    return _failed(verdict, error("run-failed", entry.name, f"loaded, but failed to run a model: {cause}", fix))


def check_real(load: Load, verdict: Verdict, folder: Path, timeout: float) -> Verdict:
    """Takes a verdict as far as this machine can. `folder` is the one that was asked about."""
    for reason in _too_old(load, verdict):
        return _noted(verdict, f"Static only. {reason}")
    try:
        with cache.scratch() as work, runner_for(load.platform, work) as runner:
            if verdict.host_requirements and runner.runs_models:
                search = runner.run([("find", name) for name in verdict.host_requirements], timeout)
                lacking = tuple(name for name in verdict.host_requirements if name not in search.events["has"])
                verdict = structs.replace(verdict, host_missing=lacking)
                for edge in load.graph.edges:
                    if edge.need.kind == "link" and edge.need.name in lacking:
                        raise NoRunnerError(
                            f"{edge.source.name} links {edge.need.name}, which this machine lacks. "
                            "Install it, or bundle --with-cuda."
                        )
            verdict = _attempt(load, verdict, runner, work, folder, timeout)
    except NoRunnerError as reason:
        return _noted(verdict, f"Static only. {reason}")
    on_cpu = load.platform.flavor.startswith("cu") and verdict.level != "static"
    return _noted(verdict, "No GPU was used: this check ran on the CPU alone.") if on_cpu else verdict
