"""Findings about jars that ship native code, but not for the platform that was asked about."""

from collections.abc import Callable, Iterable, Iterator

from packager.binary.headers import OTHER
from packager.config.jar_words import claim_of, family_of, jar_words
from packager.config.names import matches
from packager.config.platforms import ARCHES, Platform
from packager.linker.jni import jni_exports
from packager.verify.inputs.jars import Jar, NativeFile
from packager.verify.inputs.selection import (
    MUSL,
    Selection,
    arches_of,
    read_native_file,
    system_by_dependencies,
    system_of,
)
from packager.verify.results import Finding, error

CODE = "unsupported-platform"
FIX = (
    "Take a version, or add a jar with a classifier, that has {platform}. "
    "If the application works without this native code, pass --ignore '{name}'."
)


def _os_of(system: str | None) -> str | None:
    return "linux" if system == MUSL else system


def _platforms_of(files: Iterable[NativeFile]) -> str:
    pairs = {(system_of(file), arch) for file in files for arch in arches_of(file) or (OTHER,)}
    known = sorted(
        Platform(_os_of(system) or "", arch, musl=system == MUSL).os_and_arch
        for system, arch in pairs
        if system != OTHER and arch in ARCHES
    )
    return ", ".join(known if len(known) == len(pairs) else [*known, "other platforms"])


class Support:
    def __init__(self, selection: Selection, is_ignored: Callable[[NativeFile], bool]) -> None:
        self._selection, self._platform, self._is_ignored = selection, selection.platform, is_ignored
        served = [jar for jar, libraries in selection.libraries.items() if libraries or jar in selection.with_programs]
        self._served_jars = {family_of(jar.name) for jar in served}
        self._served_libraries = {family_of(library.name) for library in selection.files}
        self._exported = frozenset().union(*(jni_exports(library).names for library in selection.files))

    def _finding(self, file: str, name: str, files: list[NativeFile]) -> Finding:
        wanted = self._platform.os_and_arch
        message = f"has native code for {_platforms_of(files)}, and none for {wanted}"
        return error(CODE, file, message, FIX.format(platform=wanted, name=name))

    def _is_for_another_os(self, jar: Jar) -> bool:
        """Applications list such jars for every OS, and each does nothing on the others."""
        named = _os_of(claim_of(jar.name).system)
        return named not in (None, self._platform.os) or matches(jar.name, jar_words().optional_jars)

    def _telling_build(self, files: list[NativeFile]) -> NativeFile | None:
        """A build that shows that the library is not meant for one other OS alone."""
        readable = [file for file in files if set(arches_of(file)) & set(ARCHES)]
        by_os = {_os_of(system_of(file)): file for file in readable if system_of(file) != OTHER}
        if self._platform.os in by_os:
            return by_os[self._platform.os]
        return next(iter(by_os.values())) if len(by_os) > 1 else None

    def _is_unserved_jni_library(self, file: NativeFile) -> bool:
        library = read_native_file(file, next(arch for arch in arches_of(file) if arch in ARCHES))
        exports = jni_exports(library)
        return exports.is_jni and not exports.names & self._exported and system_by_dependencies(library) != OTHER

    def findings(self, jar: Jar) -> Iterator[Finding]:
        files = [file for file in jar.native_files if file.header and file.header.is_library]
        files = [file for file in files if not self._is_ignored(file)]
        families: dict[str, list[NativeFile]] = {}
        for file in files:
            if family_of(file.name) not in self._served_libraries:
                families.setdefault(family_of(file.name), []).append(file)
        if family_of(jar.name) not in self._served_jars:
            if families and not self._is_for_another_os(jar):
                yield self._finding(jar.name, jar.name, files)
        elif self._selection.libraries[jar]:  # it may be merged from several jars, of which one lacks the platform
            for builds in families.values():
                if (build := self._telling_build(builds)) and self._is_unserved_jni_library(build):
                    yield self._finding(build.member, f"*{family_of(build.name).replace('-', '*')}*", builds)
