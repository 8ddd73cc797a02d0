"""Picks, among an application's native files, those that are meant for one platform."""

import filecmp
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from weakref import WeakKeyDictionary

from packager.binary import Defect, Library, is_library_name, read_library
from packager.errors import DamagedError
from packager.files import disk
from packager.files.names import is_plain_name, matches
from packager.formats.jar import OUR_FOLDER
from packager.jvm.jar import Jar, NativeFile, Role
from packager.jvm.jar_words import BuiltFor, claim_of, family_of, jar_words, system_by_ending
from packager.jvm.java_command import Settings
from packager.jvm.known_copies import KnownCopies, KnownCopy
from packager.linker import base_name, fits, relative_part
from packager.linker.jni import jni_exports
from packager.rules import Code
from packager.support.parallel import run_all
from packager.systems.cpus import COMMON_CPUS, CPUS
from packager.systems.kinds import Libc, Os
from packager.systems.operating_systems import operating_system
from packager.systems.platforms import Platform

_AFTER_AN_ENDING = re.compile(r"(?<=\.so)[_-]\w+$")  # as in libdemo.so_linux_arm64


def system_of(file: NativeFile) -> BuiltFor | None:
    """Returns the system that a file is built for, as far as its header and its path show."""
    claimed = claim_of(file.member).system
    if file.header is None:
        return claimed or claim_of(file.jar.name).system or system_by_ending(file.name)
    claimed = claimed or claim_of(file.jar.name).system
    if claimed == BuiltFor.OTHER or (claimed == BuiltFor.MUSL and file.header.os == Os.LINUX):
        return claimed
    return BuiltFor(file.header.os or BuiltFor.OTHER)


def arches_of(file: NativeFile) -> tuple[str, ...]:
    """Returns the CPUs that a file is for. A jar's loader goes by the path, so that counts before the header."""
    claimed = claim_of(file.member).arch
    if claimed:
        return (claimed,)
    return file.header.arches if file.header else ()


_exports_elsewhere: WeakKeyDictionary[Jar, dict[Os | None, frozenset[str]]] = WeakKeyDictionary()


def exports_for_other_oses(jar: Jar, own_os: Os | None) -> frozenset[str]:
    """Returns the JNI names that a jar's builds for other OSes export.

    One build of each library for each OS is read.
    """
    known = _exports_elsewhere.setdefault(jar, {})
    if own_os not in known:
        builds = {
            (file.header.os, family_of(file.name)): (file, arch)
            for file in jar.native_files
            for arch in arches_of(file)
            if arch in COMMON_CPUS and file.header and file.header.os not in (None, own_os)
        }
        known[own_os] = frozenset().union(*(jni_exports(read_native_file(*build)).names for build in builds.values()))
    return known[own_os]


def _may_be_for(file: NativeFile, platform: Platform) -> bool:
    wanted = [BuiltFor(platform.os), *([BuiltFor.MUSL] if platform.libc == Libc.MUSL else [])]
    claim = claim_of(file.member)
    is_in_its_place = claim.system in wanted and claim.arch == platform.arch
    arches = arches_of(file)
    return is_in_its_place or (system_of(file) in wanted and (not arches or platform.arch in arches))


def system_by_dependencies(library: Library) -> BuiltFor | None:
    """Recognises musl and other Unix systems by a library's dependencies. Returns None for glibc and for other OSes."""
    words = jar_words()
    names = [dependency.name for dependency in library.dependencies]
    versions = [version for dependency in library.dependencies for version in dependency.versions]
    if library.os != Os.LINUX or any(version.startswith("GLIBC_") for version in versions):
        return None
    if any(matches(name, words.foreign_dependencies) for name in names):
        return BuiltFor.OTHER
    if any(matches(version, words.foreign_versions) for version in versions):
        return BuiltFor.OTHER
    return BuiltFor.MUSL if any(matches(name, words.musl_dependencies) for name in names) else None


def read_native_file(file: NativeFile, arch: str) -> Library:
    try:
        return read_library(file.jar.unpack(file.member, gunzip=file.is_gzipped), arch)
    except DamagedError:
        (empty := file.jar.place_of(f"{file.member}.damaged")).touch()
        defect = Defect(Code.MALFORMED_BINARY, "is cut short or damaged, so it cannot be unpacked")
        return Library(empty, file.name, arch=arch, defects=(defect,))


def is_a_program(file: NativeFile) -> bool:
    """The header of a position-independent program, or of a universal one for macOS, is that of a library."""
    if file.header is None or not file.header.is_library:
        return file.header is not None
    if is_library_name(_AFTER_AN_ENDING.sub("", file.name)):
        return False
    arch = next((arch for arch in file.header.arches if arch in CPUS), None)
    return arch is not None and read_native_file(file, arch).is_program


class Selection:
    """A class path's native files for one platform. With `musl_builds_only`, builds for glibc are not tried on musl."""

    def __init__(
        self, jars: Sequence[Jar], platform: Platform, known: KnownCopies, *, musl_builds_only: bool = False
    ) -> None:
        self.platform, self.known = platform, known
        self._musl_builds_only = musl_builds_only
        self.files: dict[Library, NativeFile] = {}
        self.libraries: dict[Jar, list[Library]] = {}
        self.programs: dict[Jar, list[NativeFile]] = {}
        self.stubs: dict[Jar, list[NativeFile]] = {}
        self.hidden_by: dict[Library, NativeFile] = {}  # where an earlier jar has another file at the same path
        self.switched_off: dict[NativeFile, str] = {}  # with the property that does it
        self._by_resource: dict[str, list[Library]] = {}
        self._by_place: dict[str, Library] = {}
        self._by_name: dict[str, list[Library]] = {}
        self._fold = operating_system(platform.os).fold
        jars = [jar for jar in jars if jar.native_files]
        for jar, found in zip(jars, run_all(self._read_jar, jars), strict=True):
            self._add(jar, found)
        for jar, libraries in self.libraries.items():
            for library in libraries if jar.entry.role == Role.CLASS_PATH else ():
                self._add_links_for(library, libraries)
                self._add_neighbours_for(library, libraries)
        web_content = [jar for jar, libraries in self.libraries.items() if libraries or jar in self.programs]
        self.jar_families = {family_of(jar.name) for jar in web_content}
        self.library_families = {family_of(library.name) for library in self.files}

    def _read_jar(self, jar: Jar) -> dict[Library, NativeFile]:
        files = [file for file in jar.native_files if _may_be_for(file, self.platform)]
        for_musl = {family_of(file.name) for file in files if system_of(file) == BuiltFor.MUSL}
        found = {}
        for file in files:
            if file.header and not file.header.is_library:
                self.programs.setdefault(jar, []).append(file)
            elif system_of(file) == BuiltFor.MUSL or family_of(file.name) not in for_musl:
                found[read_native_file(file, self.platform.arch)] = file
        return found

    def _for_this_c_library(self, found: dict[Library, NativeFile]) -> Iterator[Library]:
        """On musl, a build for glibc is tried only where there is none for musl."""
        systems = {
            library: BuiltFor.MUSL if system_of(file) == BuiltFor.MUSL else system_by_dependencies(library)
            for library, file in found.items()
        }
        for_musl = {family_of(library.name) for library, system in systems.items() if system == BuiltFor.MUSL}
        for library, system in systems.items():
            if system == BuiltFor.MUSL:
                is_meant = self.platform.libc == Libc.MUSL
            elif self.platform.libc == Libc.MUSL:
                # The generated loader never takes a build for glibc on musl.
                is_refused = self._musl_builds_only or OUR_FOLDER in found[library].member
                is_meant = not is_refused and family_of(library.name) not in for_musl
            else:
                is_meant = True
            if is_meant and system != BuiltFor.OTHER:
                yield library

    def _add(self, jar: Jar, found: dict[Library, NativeFile]) -> None:
        meant = list(self._for_this_c_library(found))
        programs = {library for library in meant if library.is_program and not is_library_name(library.name)}
        for program in (library for library in meant if library in programs):
            self.programs.setdefault(jar, []).append(found[program])
        libraries = [library for library in meant if library not in programs]
        if any(found[library].header for library in libraries):
            self.stubs[jar] = [found[library] for library in libraries if found[library].is_stub]
            libraries = [library for library in libraries if not found[library].is_stub]
        self.libraries[jar] = libraries
        for library in libraries:
            self.files[library] = found[library]
            self._note_if_hidden(library)
            self._by_place[self._fold(str(library.path))] = library
            for name in dict.fromkeys((library.name, base_name(library.soname))):
                self._by_name.setdefault(self._fold(name), []).append(library)

    def _note_if_hidden(self, library: Library) -> None:
        file = self.files[library]
        if file.jar.entry.role != Role.CLASS_PATH:
            return
        earlier = self._by_resource.setdefault(file.resource, [])
        first = next((each for each in earlier if self.files[each].jar.shares_class_path(file.jar)), None)
        if first and self.files[first].jar is not file.jar and not filecmp.cmp(first.path, library.path, shallow=False):
            self.hidden_by[library] = self.files[first]
        earlier.append(library)

    def is_surely_hidden(self, library: Library) -> bool:
        """Jars that were named separately may come in either order."""
        first = self.hidden_by.get(library)
        return first is not None and first.jar.entry.target == self.files[library].jar.entry.target

    def _add_links_for(self, library: Library, others: list[Library]) -> None:
        """Makes the links that the jar's loader would make; see `linking_loaders` in jar-words.toml."""
        needed = (base_name(dependency.name) for dependency in library.dependencies)
        for name in (name for name in needed if "_" in name and not self.all_named(name)):
            stem, dot, ending = name.partition(".")
            plain = [other for other in self.all_named(stem.rpartition("_")[0] + dot + ending) if other in others]
            if plain and is_plain_name(name) and disk.holds(library.path, jar_words().linking_loaders):
                self._by_name[self._fold(name)] = [self._copy(plain[0], plain[0].path.with_name(name))]

    def _add_neighbours_for(self, library: Library, others: list[Library]) -> None:
        """A library that searches its own folder for another of its jar relies on its loader to put that there.

        That matters on musl only. Elsewhere it is enough to load the other first.
        """
        searches_beside_itself = any(relative_part(path) in ("", "/", "/.") for path in library.search_paths)
        for dependency in library.dependencies if searches_beside_itself and self.platform.libc == Libc.MUSL else ():
            other = next((each for each in others if each.name == dependency.name and fits(each, self.platform)), None)
            if other and not self.at(library.path.with_name(other.name)):
                self._copy(other, library.path.with_name(other.name))

    def _copy(self, original: Library, place: Path) -> Library:
        copy = replace(original, path=place, name=place.name)
        if not place.exists():
            shutil.copyfile(original.path, place)
        self.files[copy] = self.files[original]
        self._by_place[self._fold(str(place))] = copy
        return copy

    def switch_off(self, settings: Settings) -> None:
        """Notes the known libraries that a property such as io.netty.transport.noNative tells not to load."""
        for file in (file for jar in self.libraries for file in jar.native_files):
            owner = self.known.owner_of(file)
            for name in map(owner.renamed, owner.library.off_switches) if owner else ():
                if settings.get(name, "false").strip().lower() in ("true", "yes", "1", ""):  # as Netty reads them
                    self.switched_off[file] = name

    def jar_of_origin(self, library: Library) -> Jar:
        """A loose library may be a copy of one in a jar, as `extract` writes it."""
        own = self.files[library].jar
        for other in self.all_named(library.name) if own.entry.role == Role.LOOSE_LIBRARIES else ():
            jar = self.files[other].jar
            if jar.entry.role == Role.CLASS_PATH and filecmp.cmp(other.path, library.path, shallow=False):
                return jar
        return own

    def owner_of(self, library: Library) -> KnownCopy | None:
        """Returns the known library that it belongs to."""
        return self.known.owner_of(self.files[library]) if library in self.files else None

    def at(self, path: Path) -> Library | None:
        return self._by_place.get(self._fold(os.path.normpath(path)))

    def all_named(self, name: str) -> list[Library]:
        """Returns the libraries with this file name, SONAME or install name."""
        return self._by_name.get(self._fold(name), [])


class FilesNear:
    """The linker's view of a selection. Of several files with one name, it takes that nearest to the given ones."""

    def __init__(self, selection: Selection, libraries: Sequence[Library]) -> None:
        self._selection = selection
        self._libraries = set(libraries)
        self._folders = {library.path.parent for library in libraries}
        self._jars = {selection.files[library].jar for library in libraries}

    def _distance(self, library: Library) -> tuple[bool, ...]:
        return (
            not fits(library, self._selection.platform),
            library not in self._libraries,
            self._selection.is_surely_hidden(library),
            library.path.parent not in self._folders,
            self._selection.files[library].jar not in self._jars,
        )

    def at(self, path: Path, /) -> Library | None:
        return self._selection.at(path)

    def named(self, name: str) -> Library | None:
        return min(self._selection.all_named(name), key=self._distance, default=None)
