"""Findings of jars that ship native code, but not for the platform that was asked about."""

import glob
import shlex
from collections.abc import Container, Iterable, Iterator

from packager.files.names import matches
from packager.findings import Finding
from packager.formats.jar import OUR_FOLDER
from packager.jvm.jar import Jar, NativeFile
from packager.jvm.jar_words import BuiltFor, claim_of, family_of, renamed_for
from packager.linker.jni import jni_exports
from packager.rules import Code
from packager.systems.cpus import COMMON_CPUS
from packager.systems.kinds import Libc, Os
from packager.systems.platforms import Platform
from packager.verify.checks.known import takes_the_systems
from packager.verify.planning.for_jars import is_ignored
from packager.verify.planning.plan import JarSubject, LoadPlan
from packager.verify.planning.selection import (
    arches_of,
    is_a_program,
    read_native_file,
    system_by_dependencies,
    system_of,
)

FIX = (
    "Take a version, or add a jar with a classifier, that has {platform}. "
    "If the application works without this native code, pass --ignore {name} or add that to `ignore`."
)


def _os_of(system: BuiltFor | None) -> Os | None:
    return system.os if system else None


def _built_for(file: NativeFile) -> BuiltFor | None:
    """A file whose path names no system may be for musl or Android, which only its dependencies show."""
    system, arch = system_of(file), next((arch for arch in arches_of(file) if arch in COMMON_CPUS), None)
    if system == BuiltFor.LINUX and arch and not is_a_program(file):
        return system_by_dependencies(read_native_file(file, arch)) or system
    return system


def platforms_of(files: Iterable[NativeFile]) -> str:
    pairs = {(_built_for(file), arch) for file in files for arch in arches_of(file) or ("",)}
    known = sorted(
        Platform(os, arch, libc=Libc.MUSL if system == BuiltFor.MUSL else Libc.GLIBC).os_and_arch
        for system, arch in pairs
        if (os := _os_of(system)) and arch in COMMON_CPUS
    )
    return ", ".join(known if len(known) == len(pairs) else [*known, "other platforms"])


def _finding(file: str, name: str, files: list[NativeFile], platform: Platform) -> Finding:
    message = f"has native code for {platforms_of(files)}, and none for {platform.os_and_arch}"
    return Finding(
        Code.UNSUPPORTED_PLATFORM, file, message, FIX.format(platform=platform.os_and_arch, name=shlex.quote(name))
    )


def _is_for_another_os(jar: Jar, platform: Platform) -> bool:
    if any(OUR_FOLDER in file.member for file in jar.native_files):
        return False  # the generated loader needs one of its product's jars to be for this platform
    named = claim_of(jar.name).system
    return named is not None and named.os != platform.os


def _is_optional(file: NativeFile, plan: LoadPlan) -> bool:
    owner = plan.selection.known.owner_of(file)
    return file in plan.selection.switched_off or bool(owner and matches(file.name, owner.library.optional))


def _libraries_in(jar: Jar, plan: LoadPlan, leaving_out: Container[str] = ()) -> list[NativeFile]:
    """Telling a program from a library may need it unpacked, so the families that do not matter are left out first."""
    files = (file for file in jar.native_files if file.header and family_of(file.name) not in leaving_out)
    used = (file for file in files if not is_ignored(file, plan.options) and not jar.is_web_content(file.member))
    return [file for file in used if not _is_optional(file, plan) and not is_a_program(file)]


def jar_for_another_os(plan: LoadPlan, subject: JarSubject) -> Iterator[Finding]:
    """Applications list such jars for every OS. One with no counterpart is an error, unless its code is optional."""
    jar, selection, platform = subject.jar, plan.selection, plan.platform
    if (
        plan.options.all_platforms
        or not _is_for_another_os(jar, platform)
        or family_of(jar.name) in selection.jar_families
    ):
        return
    if files := _libraries_in(jar, plan, selection.library_families):
        fix = f"Add its counterpart for this platform, most likely {renamed_for(jar.name, platform)}."
        yield _finding(jar.name, "", files, platform).changed(fix=fix)


def _telling_build(files: list[NativeFile], platform: Platform) -> NativeFile | None:
    """Returns a build that shows that the library is not meant for one other OS alone."""
    by_os = {os: file for file in files if (os := _os_of(system_of(file))) and set(arches_of(file)) & set(COMMON_CPUS)}
    return by_os.get(platform.os) or (next(iter(by_os.values())) if len(by_os) > 1 else None)


def _is_unsupported_jni_library(file: NativeFile, plan: LoadPlan) -> bool:
    library = read_native_file(file, next(arch for arch in arches_of(file) if arch in COMMON_CPUS))
    exports = jni_exports(library)
    return exports.is_jni and not exports.names & plan.jni_names and system_by_dependencies(library) != BuiltFor.OTHER


def unsupported_libraries(plan: LoadPlan, subject: JarSubject) -> Iterator[Finding]:
    jar, selection = subject.jar, plan.selection
    if plan.options.all_platforms or takes_the_systems(plan, subject):
        return
    families: dict[str, list[NativeFile]] = {}
    for file in _libraries_in(jar, plan, selection.library_families):
        families.setdefault(family_of(file.name), []).append(file)
    if family_of(jar.name) not in selection.jar_families:
        if families and not _is_for_another_os(jar, plan.platform):
            yield _finding(jar.name, glob.escape(jar.name), _libraries_in(jar, plan), plan.platform)
    elif selection.libraries.get(jar):  # it may be merged from several jars, of which one lacks the platform
        has_only_copies = all(map(selection.owner_of, selection.libraries[jar]))  # such as one of JNA
        for family, builds in families.items():
            build = _telling_build(builds, plan.platform)
            is_its_own = build and has_only_copies and not selection.known.owner_of(build)
            if build and (is_its_own or _is_unsupported_jni_library(build, plan)):
                yield _finding(build.member, f"*{family.replace('-', '*')}*", builds, plan.platform)
