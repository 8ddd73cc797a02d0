"""Writes a folder, and the variables with which an unchanged application loads its libraries from there."""

import json
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from msgspec import Struct

from packager.binary import is_library_name, read_library
from packager.errors import DamagedError, UsageError
from packager.files import disk, journal, output
from packager.files.archives import Archive
from packager.images.dependencies import java_home
from packager.images.roots import GLIBC_FOLDERS
from packager.inputs.read import read_application
from packager.jvm import java_command
from packager.jvm.java_command import JavaCommand
from packager.jvm.jdk import jdk_facts
from packager.recipes.keys import Source
from packager.recipes.products import runtime_for
from packager.repair.placing import Placement, placement_for
from packager.repair.setting import Setting
from packager.sources import download, registries
from packager.systems.deployment import Deployment
from packager.systems.kinds import Libc, Os
from packager.verify.checks.copies import LIBRARY_PATH, NOTICES, NOTICES_START
from packager.verify.planning import plan_for
from packager.verify.planning.plan import LoadPlan
from packager.verify.results import TargetResult

USUAL_PLACE = "/opt/natives"
RUNTIMES, ENV_FILE = "runtimes", "env"
OPTIONS_VARIABLE, SEARCH_VARIABLE = "JAVA_TOOL_OPTIONS", "LD_LIBRARY_PATH"
_PLAIN_PATH = re.compile(r"(/[A-Za-z0-9_+-][A-Za-z0-9_.+-]*)+")
_PLAIN_SETTING = re.compile(r"\$?[\w.-]+")


class Extracted(Struct, frozen=True):
    """`ok` is false if some jar will still not work; `failures` are the results on those."""

    ok: bool
    folder: str
    files: tuple[str, ...]
    size: int
    environment: dict[str, str]
    dockerfile: tuple[str, ...]
    failures: tuple[TargetResult, ...]


def _lacking(plan: LoadPlan) -> list[str]:
    edges = (edge for subject in plan.subjects for edge in subject.graph.edges)
    return sorted({edge.dependency.name for edge in edges if edge.status == "missing"})


def _file_of(source: Source, name: str, scratch: Path) -> Path:
    archive = Archive(download.cached(source), scratch / f"runtime-{name}", is_library_name)
    return next(path for path in map(archive.file, archive.paths) if read_library(path).soname == name)


def _add_runtimes(placement: Placement, plan: LoadPlan, scratch: Path) -> dict[str, str]:
    """Adds the runtime libraries that a system with glibc lacks, and returns each one's licence notice."""
    notices = {}
    for name in _lacking(plan) if plan.platform.libc == Libc.GLIBC else ():
        if (found := runtime_for(name, plan.platform)) and name in found[0].provides:
            source, component = found
            placement.add(RUNTIMES, name, _file_of(source, name, scratch))
            texts = [Path(text).read_text("utf-8") for text in (component.texts if component else ())]
            licence = component.license if component else source.license
            notices[name] = "\n\n".join(
                [f"{RUNTIMES}/{name} is from {registries.file_name(source)}, under {licence}.", *texts]
            )
    return notices


def _usual_library_path(plan: LoadPlan) -> str:
    """Returns what a JVM searches unless java.library.path is set."""
    arch = plan.platform.arch
    folders = [
        plan.settings.get(f"${SEARCH_VARIABLE}", ""),
        *(pattern.replace("*", arch) for pattern in jdk_facts().jni_folders),
        *(f"/{folder.format(arch=arch)}" for folder in GLIBC_FOLDERS),
    ]
    return ":".join(filter(None, folders))


def _variable_for_options(plan: LoadPlan) -> str:
    """Picks a variable that the image does not set. The image's own options must stay, and may be secret."""
    root = plan.root
    is_java_9_or_later = root and root.files.has_file(f"{java_home(root)}/lib/modules")
    names = (OPTIONS_VARIABLE, *(["JDK_JAVA_OPTIONS"] if is_java_9_or_later else []), "_JAVA_OPTIONS")
    if free := next((name for name in names if not plan.settings.get(f"${name}")), None):
        return free
    cause = f"The image sets {', '.join(names)}, so no variable is free for the options that lead to the libraries"
    raise UsageError(cause, "Name its base image with --system, and join the options to your own.")


def _environment(placement: Placement, at: str, plan: LoadPlan, *, has_runtimes: bool) -> dict[str, str]:
    """The folders that the image has on a search path stay there."""
    settings = {
        name: f"{at}/{path}" for name, path in sorted(placement.settings.items()) if _PLAIN_SETTING.fullmatch(name)
    }
    present = plan.settings
    search_path = present.get(f"${SEARCH_VARIABLE}", "")
    if LIBRARY_PATH in settings:
        settings[LIBRARY_PATH] += f":{present.get(LIBRARY_PATH) or _usual_library_path(plan)}"
    options = [f"-D{name}={value}" for name, value in settings.items() if not name.startswith("$")]
    environment = {name[1:]: value for name, value in settings.items() if name.startswith("$")}
    if options:
        environment[_variable_for_options(plan)] = " ".join(options)
    if has_runtimes:
        environment[SEARCH_VARIABLE] = ":".join(filter(None, (search_path, f"{at}/{RUNTIMES}")))
    return {name: " ".join(value.splitlines()) for name, value in environment.items()}


def _dockerfile(out: Path, at: str, environment: Mapping[str, str]) -> Iterator[str]:
    """The working folder is assumed to be the build context, which COPY cannot leave."""
    inside = [
        path for path in (out.absolute(), out.resolve()) if path.is_relative_to(Path.cwd()) and ".." not in path.parts
    ]
    source = inside[0].relative_to(Path.cwd()).as_posix() if inside else out.resolve().name
    if not inside:
        yield f"# Put the folder {source} into the build context first."
    if re.fullmatch(r"\w[\w./-]*", source):
        yield f"COPY {source} {at}"
    else:
        yield f"COPY {json.dumps([source, at], ensure_ascii=False)}"
    for name, value in environment.items():
        escaped = re.sub(r'["$\\]', r"\\\g<0>", value)
        yield f'ENV {name}="{escaped}"'


def _write(folder: Path, placement: Placement, environment: Mapping[str, str], notices: Mapping[str, str]) -> None:
    folder.mkdir(parents=True)
    for name, source in placement.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, folder / name)
    (folder / ENV_FILE).write_text(
        "".join(f"{name}={value}\n" for name, value in environment.items()), "utf-8", newline="\n"
    )
    start = f"{NOTICES_START} Each library that is not named below has the licence of the jar that it came from."
    (folder / NOTICES).write_text("\n\n".join([start, *notices.values()]) + "\n", "utf-8", newline="\n")
    for path in (folder, *folder.rglob("*")):  # any user may run the image
        path.chmod(0o755 if path.is_dir() or is_library_name(path.name) else 0o644)


def _finish_whole_packages(folder: Path, placement: Placement, at: str) -> None:
    """Does what their loader would do when it installs them."""
    for name, (file, root) in placement.of_whole_packages.items():
        if not file.is_at(folder / name):
            raise DamagedError("is not the file that its manifest describes", "Rebuild the jar.", file=file.name)
        file.slots.fill(folder / name, f"{at}/{root}")
        file.set_mode(folder / name)


def _one_deployment(setting: Setting) -> Deployment:
    if len(setting.deployments) > 1 or setting.deployments[0].platform.os != Os.LINUX:
        raise UsageError("extract is for one system with Linux", "Name it with --system.")
    return setting.deployments[0]


def _check_place(out: Path, at: str) -> None:
    if not _PLAIN_PATH.fullmatch(at):
        raise UsageError(f"--at {at} is not a plain absolute path", f"Give one such as {USUAL_PLACE}.")
    is_ours = (out / NOTICES).is_file() and (out / NOTICES).read_bytes().startswith(NOTICES_START.encode())
    if out.exists() and not is_ours and (not out.is_dir() or journal.names_in(out)):
        raise UsageError("is in the way, and is no earlier result", "Remove it, or give --out another name.", file=out)


def _install(written: Path, out: Path) -> None:
    folders = (out / folder for name in disk.walk(written) for folder in Path(name).parents)
    new_folders = {folder for folder in folders if not folder.exists()}
    with journal.transaction(out) as changes:
        for name in disk.walk(written):
            (changes.staging / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(written / name, changes.staging / name)
        changes.update_folder(".")
    for folder in new_folders:
        folder.chmod(0o755)  # any user may run the image


def _check_with(
    setting: Setting, plan: LoadPlan, environment: Mapping[str, str], runtimes: Iterable[str]
) -> list[TargetResult]:
    """Checks the application as a JVM will see it in the new image. What its command sets wins over a variable."""
    own = plan.root.start.command.properties if plan.root else plan.application.settings
    variables = {f"${name}": value for name, value in environment.items()}
    settings = {**plan.settings, **java_command.settings_of(environment, JavaCommand()), **own, **variables}
    application = replace(plan.application, settings=settings, added_files=setting.scratch / "added")
    system = plan.deployment.distribution
    return setting.results(
        application, [plan.deployment._replace(distribution=replace(system, has=(*system.has, *runtimes)))]
    )


def extract_libraries(setting: Setting, out: Path, at: str) -> Extracted:
    """`at` is where the folder will lie in the image."""
    place = out.resolve()
    journal.recover(place)
    _check_place(place, at)
    deployment, application = (
        _one_deployment(setting),
        read_application(setting.targets, setting.options, setting.scratch),
    )
    setting.refuse_as_output(place, application)
    plan, written = plan_for(application, deployment, setting.options), setting.scratch / "added" / at[1:]
    placement = placement_for(plan)
    notices = _add_runtimes(placement, plan, setting.scratch)
    environment = _environment(placement, at, plan, has_runtimes=bool(notices))
    _write(written, placement, environment, notices)
    _finish_whole_packages(written, placement, at)
    failures = tuple(result for result in _check_with(setting, plan, environment, notices) if not result.ok)
    with output.folder(place) as folder:
        _install(written, folder)
    size = sum((place / name).stat().st_size for name in placement.files)
    lines = tuple(_dockerfile(out, at, environment))
    return Extracted(not failures, str(out), tuple(sorted(placement.files)), size, environment, lines, failures)
