"""Which of a jar's files no named system can use. When in doubt, a file is kept."""

import posixpath
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from packager.binary import Library, is_library_name
from packager.files.names import matches
from packager.jvm.jar import VERSIONS, Jar, NativeFile
from packager.jvm.jar_words import BuiltFor, claim_of, family_of, jar_words
from packager.jvm.own_bundles import own_bundles
from packager.linker.jni import jni_exports
from packager.systems.kinds import Libc, Os
from packager.systems.platforms import Platform
from packager.verify.planning.selection import arches_of, read_native_file, system_of

SIGNATURES = ("META-INF/*.SF",)


class Choice(NamedTuple):
    left_out: set[str]
    notes: list[str]


def _could_run_on(file: NativeFile, platform: Platform) -> bool:
    """Goes by a file's path or by its header, since a loader uses the path and the system uses the header."""
    claim, system = claim_of(file.member), system_of(file)
    oses = {each.os for each in (system, claim.system) if each}
    arches = {*arches_of(file), *(file.header.arches if file.header else ())}
    return (not oses or platform.os in oses) and (not arches or platform.arch in arches)


def _is_needless_musl_build(file: NativeFile, usable: Sequence[NativeFile], platforms: Sequence[Platform]) -> bool:
    """The reverse does not hold: many loaders take their build for glibc on musl."""
    if system_of(file) != BuiltFor.MUSL:
        return False
    on_linux = [each for each in platforms if each.os == Os.LINUX and _could_run_on(file, each)]
    for_glibc = [
        each for each in usable if system_of(each) == BuiltFor.LINUX and family_of(each.name) == family_of(file.name)
    ]
    return all(each.libc == Libc.GLIBC and any(_could_run_on(other, each) for other in for_glibc) for each in on_linux)


def _debug_files(jar: Jar, libraries: set[str], kept: set[str]) -> Iterator[str]:
    """Yields the debug files that lie beside one of the libraries, and are named for it."""

    def stems(members: set[str]) -> tuple[str, ...]:
        return tuple(f"{posixpath.splitext(member)[0]}." for member in members)

    theirs, others = stems(libraries), stems(kept)
    for member in jar.members if libraries else ():
        if member.startswith(theirs) and not member.startswith(others) and matches(member, jar_words().debug_files):
            yield member


def _is_for_loading(file: NativeFile, usable: Sequence[NativeFile]) -> bool:
    """Tells whether anything shows that the application loads this file on the platform that it is for."""
    claim = claim_of(f"{file.jar.name}/{file.resource}")
    is_in_a_dependency = file.resource == file.path_in_jar or file.member.startswith(VERSIONS)
    if is_in_a_dependency and (claim.system or claim.arch):
        return True
    if any(family_of(each.name) == family_of(file.name) for each in usable):
        return True
    beside = (
        each for each in file.jar.native_files if posixpath.dirname(each.member) == posixpath.dirname(file.member)
    )
    return any(jni_exports(_read(each)).is_jni for each in beside if each.header)


def choose(jar: Jar, platforms: Sequence[Platform]) -> Choice:
    """A program stays, and so does a file that is named like a library and whose path tells nothing."""
    packages = [each for each in own_bundles(jar) if each.listing.is_whole_package]
    in_packages = tuple(f"{each.folder}/" for each in packages)  # each goes, or stays, with all its files
    files = [file for file in jar.native_files if file.header is None or file.header.is_library]
    files = [file for file in files if not file.member.startswith(in_packages)]
    web_content = [file for file in files if jar.is_web_content(file.member)]
    files = [file for file in files if file not in web_content]
    doubtful = [file for file in files if not file.header and not claim_of(file.member).system]
    usable = [file for file in files if file in doubtful or any(_could_run_on(file, each) for each in platforms)]
    unusable = [file for file in files if file not in usable or _is_needless_musl_build(file, usable, platforms)]
    unexplained = [file for file in unusable if not _is_for_loading(file, usable)]
    libraries = {file.member for file in unusable if file not in unexplained and not _is_a_program(file)}
    notes = [f"Kept {file.member}, since nothing tells which system it is for." for file in doubtful]
    notes += [f"Kept {file.member}, since the application sends it to its web clients." for file in web_content]
    notes += [f"Kept {file.member}, since nothing shows that the application loads it." for file in unexplained]
    kept = {file.member for file in jar.native_files} - libraries
    others = [each for each in packages if not any(map(each.is_for, platforms))]
    folders = tuple(f"{each.folder}/" for each in others)
    of_others = [
        *(name for each in others for name in each.members),
        *(each for each in jar.members if each.startswith(folders)),
    ]
    return Choice({*libraries, *_debug_files(jar, libraries, kept), *of_others}, notes)


def _read(file: NativeFile) -> Library:
    return read_native_file(file, next(iter(file.header.arches if file.header else ()), ""))


def _is_a_program(file: NativeFile) -> bool:
    """On Linux, most programs have a library's header."""
    if is_library_name(file.name) or file.header is None:
        return False
    return _read(file).is_program


def is_signed(jar: Jar) -> bool:
    return any(member.startswith("META-INF/") and matches(member, SIGNATURES) for member in jar.members)
