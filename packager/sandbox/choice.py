"""Picks the runner that comes nearest to the system that libraries will run on."""

import platform as host
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from packager.binary import is_library_name
from packager.files.names import matches
from packager.files.resources import TEMPLATES
from packager.images.roots import Root
from packager.sandbox import bubblewrap, host_files
from packager.sandbox.compiler import native_jdk
from packager.sandbox.confinement import Sandbox
from packager.sandbox.guest import CLibrary, EmulatedJvm, pinned_glibc, x86_jvm
from packager.sandbox.inside import InsideJvm
from packager.sandbox.jvm import Jvm
from packager.sandbox.musl import MuslLinker
from packager.sandbox.preload import Preloader
from packager.sandbox.runner import NoRunnerError, Runner
from packager.sandbox.wine import wine_session
from packager.sources import debian, tools
from packager.support.versions import numbers
from packager.systems.deployment import Deployment
from packager.systems.distributions import Distribution, clean_system
from packager.systems.kinds import Libc, Os
from packager.systems.operating_systems import operating_system
from packager.systems.platforms import Platform, host_platform, is_host


def _files_of(root: Root) -> dict[str, Path]:
    """Only a name that several files have needs them to be read."""
    paths = {
        name: root.path_of(name) if len(set(each)) > 1 else each[0]
        for name, each in root.libraries.items()
        if is_library_name(name)
    }
    return {name: file for name, path in paths.items() if path and (file := root.files.file_at(path))}


def _nearest_glibc(system_has: str, libraries_need: str) -> str:
    """Returns the newest pinned one that is not above the system's, unless the libraries need one in between."""
    pinned = [name.removeprefix("glibc-") for name in tools.pinned_tools() if name.startswith("glibc-")]
    new_enough = sorted((each for each in pinned if numbers(each) >= numbers(libraries_need)), key=numbers)
    if not new_enough:
        raise NoRunnerError(f"It needs glibc {libraries_need}, which is newer than any that is pinned.")
    not_above = [each for each in new_enough if numbers(each) <= numbers(system_has)]
    return not_above[-1] if not_above else new_enough[0]


def _is_above_this_machine(glibc: str) -> bool:
    return numbers(glibc) > numbers(host.libc_ver()[1])


def _on_another_cpu(
    platform: Platform, work: Path, c_library: CLibrary | None, page_size: int, glibc_needed: str
) -> Runner:
    if packages := debian.package_sets().get(f"jvm-linux-{platform.arch}"):
        if not c_library and numbers(glibc_needed) > numbers(packages.glibc):
            cause = f"It needs glibc {glibc_needed}, and the JVM for {platform.arch} has {packages.glibc}"
            raise NoRunnerError(cause, "Name an image.")
        return EmulatedJvm(platform.arch, packages.glibc, work, c_library, page_size)
    if f"root-{platform.system}" in tools.pinned_tools():
        return Preloader(platform, work)
    raise NoRunnerError(f"No JVM for {platform.arch} can be set up on this machine. Name an image that has one.")


def _linux_guest(platform: Platform, work: Path, system: Distribution, cpu: str | None, glibc_needed: str) -> Runner:
    root = system if isinstance(system, Root) else None
    own_linker = root.files.file_at(root.dynamic_linker) if root else None
    if system.libc == Libc.MUSL:
        if cpu:
            raise NoRunnerError("--cpu needs the library's code to run, and no JVM for musl is pinned.")
        if not (TEMPLATES / "musl" / platform.arch).exists():
            raise NoRunnerError(f"There is no load test for musl on {platform.arch}. Name an image that has a JVM.")
        if not root and not debian.mirror():
            raise NoRunnerError("musl's dynamic linker is set up on Debian only. Name an image with --system.")
        return MuslLinker(platform, work, own_linker, _files_of(root) if root else {})
    c_library = None
    if root and own_linker:
        c_library = CLibrary(f"its own glibc {root.versions.get('GLIBC')}", own_linker, _files_of(root))
    if platform.arch != host_platform().arch:
        return _on_another_cpu(platform, work, c_library, system.page_size(platform), glibc_needed)
    if not root and ("GLIBC" in system.versions or _is_above_this_machine(glibc_needed)):
        c_library = pinned_glibc(_nearest_glibc(system.versions.get("GLIBC", glibc_needed), glibc_needed))
    cpu_model = platform.cpu.older_models[cpu] if cpu else None
    return x86_jvm(work, None if c_library else native_jdk(work), c_library, cpu_model)


@contextmanager
def runner_for(
    platform: Platform, work: Path, system: Distribution | None = None, cpu: str | None = None, glibc_needed: str = ""
) -> Iterator[Runner]:
    system = system or clean_system(platform)
    cpu = cpu if cpu in platform.cpu.older_models else None
    can_run_guests = platform.os == Os.LINUX and is_host(Platform(Os.LINUX))
    if cpu and not can_run_guests:
        raise NoRunnerError("--cpu emulates a CPU for Linux libraries, on Linux for x86_64 only.")
    if can_run_guests and (cpu or system.name or not is_host(platform) or _is_above_this_machine(glibc_needed)):
        yield _linux_guest(platform, work, system, cpu, glibc_needed)
    elif is_host(platform):
        jvm = Jvm(native_jdk(work), work)
        jvm.loaded_on = "this machine" if system.name else None
        yield jvm
    elif platform.system == Os.WINDOWS:
        with wine_session(work) as wine:
            yield wine
    else:
        title = operating_system(platform.os).title
        raise NoRunnerError(
            f"A load test needs {title} on {platform.arch}. Run verify-load there; see `packager workflow`."
        )


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What a load test needs from its runner."""

    deployment: Deployment
    inputs: Sequence[Path]  # the files and folders that the code may read
    host_requirements: Sequence[str]
    granted_options: Sequence[str]  # those that stand for the manifest of the main jar
    glibc_needed: str
    older_cpu: str | None
    has_smoke_test: bool
    may_run_unconfined: bool


def _sandbox_for(setup: Setup, runner: Runner) -> Sandbox:
    system = setup.deployment.distribution
    installed = [*setup.host_requirements, *system.has] if system.os == Os.LINUX else []
    needs_the_jdk = any(matches(name, operating_system(Os.LINUX).in_jdk) for name in setup.host_requirements)
    sandbox = Sandbox(runner.work)
    sandbox.show(setup.inputs)
    sandbox.show(runner.own_files(with_desktop=setup.has_smoke_test or needs_the_jdk))
    sandbox.show(host_files.of_a_clean_system(installed))
    sandbox.stand_ins = runner.stand_ins
    sandbox.devices = host_files.driver_devices(installed)
    return sandbox


@contextmanager
def confined_runner(setup: Setup, work: Path) -> Iterator[Runner]:
    """A root with a JVM is entered. A root without one lends its dynamic linker and libraries to a JVM of ours."""
    platform, system, *_ = setup.deployment
    if isinstance(system, Root) and system.start.java:
        cpu_model = platform.cpu.older_models.get(setup.older_cpu or "")
        yield InsideJvm(system, work, setup.inputs, cpu_model, setup.granted_options)
        return
    why_no_sandbox = bubblewrap.why_unavailable()
    if why_no_sandbox and not setup.may_run_unconfined:
        raise NoRunnerError(f"{why_no_sandbox} To run the code without one, pass --load-test.")
    with runner_for(platform, work, system, setup.older_cpu, setup.glibc_needed) as runner:
        runner.sandbox = None if why_no_sandbox else _sandbox_for(setup, runner)
        yield runner
