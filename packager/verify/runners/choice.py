"""Picks the runner that comes nearest to the system that libraries will run on."""

import platform as host
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from packager.binary import is_library_name
from packager.config.distributions import Distribution, clean_system
from packager.config.names import matches
from packager.config.platforms import Platform, is_host
from packager.config.systems import load_system
from packager.config.versions import numbers
from packager.kinds import Libc, Os
from packager.sources import debian, tools
from packager.verify.planning.plan import LoadPlan
from packager.verify.runners import bubblewrap, host_files
from packager.verify.runners.guest import ARM_GLIBC, ArmJvm, CLibrary, pinned_glibc, x86_jvm
from packager.verify.runners.inside import InsideJvm
from packager.verify.runners.jdk import native_jdk
from packager.verify.runners.jvm import Jvm
from packager.verify.runners.musl import MuslLinker
from packager.verify.runners.preload import Preloader
from packager.verify.runners.runner import NoRunnerError, Runner
from packager.verify.runners.sandbox import Sandbox, with_linked_files
from packager.verify.runners.wine import wine_session
from packager.verify.systems.files import file_at
from packager.verify.systems.roots import Root


def _files_of(root: Root) -> dict[str, Path]:
    """Only a name that several files have needs them to be read."""
    paths = {
        name: root.path_of(name) if len(set(each)) > 1 else each[0]
        for name, each in root.libraries.items()
        if is_library_name(name)
    }
    return {name: file for name, path in paths.items() if path and (file := file_at(root.files, path))}


def _nearest_glibc(system_has: str, libraries_need: str) -> str:
    """The newest pinned one that is not above the system's, unless the libraries need one in between."""
    pinned = [name.removeprefix("glibc-") for name in tools.pinned_tools() if name.startswith("glibc-")]
    new_enough = sorted((each for each in pinned if numbers(each) >= numbers(libraries_need)), key=numbers)
    if not new_enough:
        raise NoRunnerError(f"It needs glibc {libraries_need}, which is newer than any that is pinned.")
    not_above = [each for each in new_enough if numbers(each) <= numbers(system_has)]
    return not_above[-1] if not_above else new_enough[0]


def _is_above_this_machine(glibc: str) -> bool:
    return numbers(glibc) > numbers(host.libc_ver()[1])


def _linux_guest(platform: Platform, work: Path, system: Distribution, cpu: str | None, glibc_needed: str) -> Runner:
    root = system if isinstance(system, Root) else None
    own_linker = file_at(root.files, root.dynamic_linker) if root else None
    if system.libc == Libc.MUSL:
        if cpu:
            raise NoRunnerError("--cpu needs the library's code to run, and no JVM for musl is pinned.")
        if not root and not debian.mirror():
            raise NoRunnerError(
                "musl's dynamic linker is set up on Debian only. Name a root folder or an image with --system."
            )
        return MuslLinker(platform, work, own_linker, _files_of(root) if root else {})
    c_library = None
    if root and own_linker:
        c_library = CLibrary(f"its own glibc {root.versions.get('GLIBC')}", own_linker, _files_of(root))
    if platform.arch == "aarch64":
        if not root and numbers(glibc_needed) > numbers(ARM_GLIBC):
            raise NoRunnerError(f"It needs glibc {glibc_needed}, and the JVM for Arm has {ARM_GLIBC}. Name an image.")
        return ArmJvm(work, c_library, system.page_size(platform)) if debian.mirror() else Preloader(platform, work)
    if not root and ("GLIBC" in system.versions or _is_above_this_machine(glibc_needed)):
        c_library = pinned_glibc(_nearest_glibc(system.versions.get("GLIBC", glibc_needed), glibc_needed))
    cpu_model = load_system(Os.LINUX).cpu_models[cpu] if cpu else None
    return x86_jvm(work, None if c_library else native_jdk(work), c_library, cpu_model)


@contextmanager
def runner_for(
    platform: Platform, work: Path, system: Distribution | None = None, cpu: str | None = None, glibc_needed: str = ""
) -> Iterator[Runner]:
    system = system or clean_system(platform)
    cpu = cpu if platform.arch == "x86_64" else None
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
        title = load_system(platform.os).title
        raise NoRunnerError(
            f"A real load needs {title} on {platform.arch}. Run verify-load there; see `packager workflow`."
        )


def _input_files(plan: LoadPlan) -> list[Path]:
    """The native files of a plan, and the folders that belong to them. A single library's folder does not."""
    paths = [plan.application.scratch]
    for bundle in plan.application.bundles:
        paths += bundle.paths if bundle.entry else with_linked_files(bundle.folder)
    folders = {path for path in paths if path.is_dir()}
    return list(
        dict.fromkeys([*paths, *(each.path for each in plan.libraries() if folders.isdisjoint(each.path.parents))])
    )


def _sandbox_for(plan: LoadPlan, runner: Runner) -> Sandbox:
    required = [name for subject in plan.subjects for name in subject.graph.host_requirements]
    installed = [*required, *plan.deployment.distribution.has] if plan.platform.os == Os.LINUX else []
    has_smoke_test = bool(plan.subjects[-1].smoke.main_class)
    needs_the_jdk = any(matches(name, load_system(Os.LINUX).in_jdk) for name in required)
    sandbox = Sandbox(runner.work)
    sandbox.show(_input_files(plan))
    sandbox.show(runner.own_files(with_desktop=has_smoke_test or needs_the_jdk))
    sandbox.show(host_files.of_a_clean_system(installed))
    sandbox.devices = host_files.driver_devices(installed)
    return sandbox


def _require_permission_to_run(plan: LoadPlan, why_no_sandbox: str) -> None:
    application = plan.application
    is_an_application = application.has_class_path or any(each.is_in_an_application for each in application.bundles)
    if is_an_application and not plan.options.run_was_asked_for:
        raise NoRunnerError(f"{why_no_sandbox} To run the application's code without one, pass --load-test.")


@contextmanager
def runner_for_plan(plan: LoadPlan, work: Path, glibc_needed: str) -> Iterator[Runner]:
    """A root with a JVM is entered. One with none lends its dynamic linker and libraries to a JVM of ours."""
    root, cpu = plan.root, plan.options.cpu
    if root and root.start.java:
        cpu_model = load_system(Os.LINUX).cpu_models[cpu] if cpu and root.arch == "x86_64" else None
        yield InsideJvm(root, work, _input_files(plan), cpu_model, hardened=plan.deployment.is_hardened)
        return
    if why_no_sandbox := bubblewrap.why_unavailable():
        _require_permission_to_run(plan, why_no_sandbox)
    with runner_for(plan.platform, work, plan.deployment.distribution, cpu, glibc_needed) as runner:
        runner.sandbox = None if why_no_sandbox else _sandbox_for(plan, runner)
        yield runner
