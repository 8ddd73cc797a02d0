"""Findings of libraries that Java never finds: their names lead nowhere, or native methods have no library at all."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from packager.files import disk
from packager.files.names import matches
from packager.files.resources import read_small_file
from packager.findings import Finding, Needed
from packager.formats.jar import OUR_FOLDER
from packager.jvm.classes import JavaClass
from packager.jvm.jar import Jar, NativeFile, Role
from packager.jvm.jar_words import LoaderKind, claim_of, jar_words, os_named_in
from packager.jvm.library_requests import Load
from packager.jvm.usage import NativeCode, Need, project_of
from packager.rules import Code
from packager.support.text import some
from packager.systems.kinds import Os
from packager.systems.platforms import Platform
from packager.verify.checks import search_places as places
from packager.verify.checks.absence import Absence
from packager.verify.planning.plan import JarSubject, LoadPlan

_TITLES = {LoaderKind.JAVA: "System.loadLibrary", LoaderKind.JNA: "JNA", LoaderKind.JNR: "JNR"}


def _has_a_clause_for(jar: Jar, platform: Platform) -> bool:
    """An OSGi framework finds the libraries of the clause of Bundle-NativeCode that names this OS and CPU."""
    for clause in filter(None, jar.manifest.get("bundle-nativecode", "").split(",")):
        names = {key: re.findall(rf'{key}\s*=\s*"?([^;"]+)', clause) for key in ("osname", "processor")}
        oses, cpus = map(os_named_in, names["osname"]), (claim_of(each).arch for each in names["processor"])
        if platform.os in oses and (platform.arch in cpus or not names["processor"]):
            return True
    return False


def has_a_loader_of_its_own(plan: LoadPlan, jar: Jar) -> bool:
    """Tells whether a jar may get libraries in a way that cannot be followed: by itself, or by a loading library."""
    usage, loaders = plan.application.usage, plan.application.class_path.loaders_of_any_file
    for_hire = (name for other, names in loaders.items() if not other.native_files for name in names)
    ours = [other for other in loaders if any(OUR_FOLDER in file.member for file in other.native_files)]
    if jar in loaders or ours or (_has_a_clause_for(jar, plan.platform) and jar not in usage.own.jars):
        return True
    return usage.names_any({f"{project_of(name)}/" for name in for_hire if "/" in name}, jar)


def _may_change_the_search(plan: LoadPlan, jar: Jar) -> bool:
    usage = plan.application.usage
    return any(usage.names_any(jar_words().changes_the_search, each) for each in {jar, *usage.own.jars})


def _option(load: Load, folder: str) -> str:
    setting = places.search_setting(load)
    return f"{setting[1:]}={folder}" if setting.startswith("$") else f"-D{setting}={folder}"


def _how_to_point_at(plan: LoadPlan, load: Load, folder: str) -> str:
    option = _option(load, folder)
    told = f"--jvm-option={option}" if option.startswith("-") else f"--env {option}"
    return f"Start Java with {option}." if plan.image else f"Start Java with {option}, and give this check {told}."


def _has_a_script_that_may_tell(folder: Path, load: Load) -> bool:
    settings = [name.lstrip("$") for name in jar_words().search_settings[load.loader]]
    files = (folder / name for name in disk.walk(folder) if matches(name, jar_words().start_scripts))
    texts = (read_small_file(path) for path in files if path.is_file())
    return any(setting.encode() in text for text in texts for setting in settings)


def _loose_file(plan: LoadPlan, load: Load, file: NativeFile) -> tuple[str, str, bool]:
    """Returns where it lies, the fix, and whether it is sure that nothing leads the loader there."""
    folder, given = os.path.dirname(os.path.join(file.jar.origin, file.member)), places.given_folders(plan, load)  # noqa: PTH118, PTH120
    is_for_another_machine = not all(map(os.path.isdir, given))
    is_told = bool(plan.application.main_class or plan.jvm_options or given)
    is_started_plainly = plan.application.main_manifest and not _has_a_script_that_may_tell(file.jar.entry.path, load)
    is_sure = bool(is_told or is_started_plainly) and not is_for_another_machine
    return f"It lies in {folder}, which is not searched", _how_to_point_at(plan, load, folder), is_sure


def _absent_file(plan: LoadPlan, load: Load, name: str) -> tuple[str, str | None]:
    """Returns the fix, and the command that installs the library."""
    system, on = plan.deployment.distribution, plan.platform.os
    in_a_folder = f"ut it into a folder, and start Java with {_option(load, 'FOLDER')}."
    install = system.install_command_for(lambda library: load.takes(library, name, on))
    fix = f"Install it where the application runs: `{install}`. Or p{in_a_folder}" if install else f"P{in_a_folder}"
    if load.loader != LoaderKind.JAVA:  # a JNI library belongs to its classes, and is in no package
        fix += " If conda-forge has it, `packager bundle --package NAME --jar` ships it in a jar."
    if not (install or plan.root):
        fix += f" If it is installed there, pass --ignore {load.file_name(name, on)} or add that to `ignore`."
    return fix, install


def _finding(plan: LoadPlan, asking: JavaClass, load: Load, name: str) -> tuple[Finding, bool]:
    """Also tells whether it is sure that the library is not found."""
    file, files = load.file_name(name, plan.platform.os), places.own_files(plan, load, name)
    folders, system = places.searched_folders(plan, load), plan.deployment.distribution.title
    where = f"in {':'.join(folders)}" if folders and load.loader == LoaderKind.JAVA else f"on {system}"
    loader = _TITLES.get(load.loader, "java.lang.foreign")
    message = f"is what {asking.title} loads through {loader}, and is not found {where}"
    in_root = [f"/{path}" for path in plan.files_in_image if path.endswith(f"/{file}")]
    loose = next((each for each in files if each.jar.entry.role == Role.LOOSE_LIBRARIES), None)
    (fix, install), is_sure = _absent_file(plan, load, name), True
    if in_root:
        message += f". It lies at {some(in_root)}"
        fix, install = _how_to_point_at(plan, load, in_root[0].removesuffix(f"/{file}")), None
    elif loose:
        place, fix, is_sure = _loose_file(plan, load, loose)
        message, install = f"{message}. {place}", None
    elif files:
        message += f". It lies in {files[0].jar.name}, and nothing extracts it from there"
        fix = f"Copy it out of the jar, and start Java with {_option(load, 'FOLDER')}."
        fix += " Or ship it with `packager bundle --jar`, whose loader extracts it."
        install = None
    elif not plan.root and not all(map(os.path.isdir, places.given_folders(plan, load))):
        fix, is_sure = "Check that it is in one of the folders that the settings name, or check the image.", False
    return Finding(Code.LIBRARY_NOT_FOUND, file, message, fix, install=install), is_sure


def _is_for_another_os(plan: LoadPlan, load: Load, name: str) -> bool:
    """Code that asks for kernel32 is not meant to run on Linux, however it makes sure of that."""
    others = [each for each in Os if each != plan.platform.os]
    is_named_so = os_named_in(name) in others or (
        name.endswith((".dll", ".drv")) != (plan.platform.os == Os.WINDOWS) and "." in name
    )
    return is_named_so or any(
        places.is_a_clean_systems(load, name, each) for each in others if each != Os.MACOS or name[0].isupper()
    )


def _is_used_on_every_os(plan: LoadPlan, jar: Jar, asking: JavaClass) -> bool:
    """Tells whether the application's own classes use a class directly, and nowhere ask which OS they run on."""
    usage = plan.application.usage
    users = ((own, name) for own in usage.own.jars for name in usage.users_of([asking.name], own))
    is_used = usage.own.has(jar, asking.name) or any(usage.own.has(*user) for user in users)
    return is_used and not any(usage.names_any(jar_words().tells_the_os, own) for own in usage.own.jars)


def _loads_by_name(plan: LoadPlan, jar: Jar, java_class: JavaClass) -> Iterator[Load]:
    """Leaves out a load whose name the deployment's settings may replace."""
    has_some = any(each.loader != LoaderKind.PATH for each in java_class.loads)
    for load in plan.application.usage.loads_of(jar, java_class.name, plan.platform.os) if has_some else ():
        if load.loader != LoaderKind.PATH and not any(name.endswith(load.properties) for name in plan.settings):
            yield load


def _unanswered_loads(plan: LoadPlan, jar: Jar, java_class: JavaClass) -> Iterator[Load]:
    for load in _loads_by_name(plan, jar, java_class):
        names = [name for name in load.names if name and "/" not in name and "\\" not in name]
        files = (load.file_name(name, plan.platform.os) for name in names)
        if len(names) == len(load.names) and not any(map(plan.options.ignores, files)):
            meant = tuple(name for name in names if not _is_for_another_os(plan, load, name))
            if not meant and _is_used_on_every_os(plan, jar, java_class):
                meant = load.names
            if meant and not any(places.is_found(plan, load, name) for name in names):
                yield load._replace(names=meant)


def names_not_found(
    plan: LoadPlan, jar: Jar, classes: Sequence[JavaClass], without_library: Sequence[JavaClass]
) -> Iterator[Absence]:
    """Follows each name that a class gives to a loader. `without_library` are those whose native methods have none."""
    for asking, load in ((each, load) for each in classes for load in _unanswered_loads(plan, jar, each)):
        name, has_own_loader = load.names[-1], has_a_loader_of_its_own(plan, jar)
        # Most such loaders try the name before or after they extract the file.
        own_files, own_jars = places.own_files(plan, load, name), plan.application.usage.own.jars
        may_be_brought = has_own_loader and bool(own_files or any(each.header for each in jar.native_files))
        is_known_to_extract = any(file.jar is jar and plan.selection.known.owner_of(file) for file in own_files)
        if may_be_brought and (is_known_to_extract or jar in own_jars or not own_jars):
            continue
        natives = {(jar, asking.name)} if asking.methods and not has_own_loader else set()
        if load.loader == LoaderKind.JAVA and not has_own_loader:
            natives |= {(jar, each.name) for each in without_library if each.package == asking.package}
        finding, is_sure = _finding(plan, asking, load, name)
        doubt = "" if is_sure and not _may_change_the_search(plan, jar) else "something may lead the loader to it"
        code = NativeCode(frozenset(natives), frozenset([(jar, asking.name)]), load.names)
        yield Absence(finding, code, doubt=doubt, is_most_likely_found=may_be_brought)


def unknown_names(plan: LoadPlan, subject: JarSubject) -> Iterator[Absence]:
    """A jar that ships libraries is taken to work out the names of those."""
    jar, own = subject.jar, plan.application.usage.own
    if (
        jar not in own.jars
        or jar.native_files
        or plan.application.has_other_libraries
        or plan.options.ignores(jar.origin)
    ):
        return
    for each in (each for each in plan.application.class_path.classes_of(jar) if own.has(jar, each.name)):
        for load in (load for load in _loads_by_name(plan, jar, each) if not load.names):
            message = f"gives {_TITLES.get(load.loader, 'java.lang.foreign')} a name that it works out at run time"
            finding = Finding(Code.UNKNOWN_LIBRARY, each.title, message, "See that the library is there.")
            yield Absence(finding, need=Need(Needed.UNDECIDED, ""))
