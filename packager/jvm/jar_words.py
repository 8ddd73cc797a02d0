"""What the words in a path say about the native file that it names, from `platforms/systems/jar-words.toml`."""

import posixpath
import re
from enum import StrEnum
from functools import cache
from pathlib import PurePath
from typing import NamedTuple

from packager.binary.headers import OTHER_CPU
from packager.files.names import matches
from packager.files.resources import Table, load_data
from packager.jvm.known_libraries import HarmlessImports
from packager.systems.cpus import CPUS
from packager.systems.kinds import Os
from packager.systems.operating_systems import operating_system
from packager.systems.platforms import Platform


class BuiltFor(StrEnum):
    """The kinds of system that jars tell apart."""

    LINUX = "linux"  # with glibc, or with a C library that nothing tells
    MUSL = "musl"
    WINDOWS = "win"
    MACOS = "osx"
    OTHER = "other"

    @property
    def os(self) -> Os | None:
        if self == BuiltFor.OTHER:
            return None
        return Os.LINUX if self == BuiltFor.MUSL else Os(self)


class LoaderKind(StrEnum):
    """The ways to load a library, each of which looks in other places."""

    PATH = "path"  # System.load, which looks nowhere
    JAVA = "java"
    JNA = "jna"
    JNR = "jnr"
    FOREIGN = "foreign"


class JarWords(Table, frozen=True, kw_only=True):
    """The keys are explained in the data file."""

    not_for_loading: tuple[str, ...]
    debug_files: tuple[str, ...]
    web_folders: tuple[str, ...]
    other_binders: tuple[str, ...]
    paths_on_disk: str
    jdk_modules: tuple[str, ...]
    jdk_jars: tuple[str, ...]
    loaded_at_start: tuple[str, ...]
    jdk_libraries: tuple[str, ...]
    loaders: dict[LoaderKind, dict[str, tuple[str, ...]]]
    search_settings: dict[LoaderKind, tuple[str, ...]]
    changes_the_search: tuple[str, ...]
    tells_the_os: tuple[str, ...]
    start_scripts: tuple[str, ...]
    jna_folders: dict[Os, tuple[str, ...]]
    in_libsystem: tuple[str, ...]
    launchers: dict[str, tuple[str, ...]]
    servers: dict[str, tuple[str, ...]]
    harmless_imports: HarmlessImports
    usual_os_words: dict[Os, str]
    linking_loaders: tuple[str, ...]
    foreign_dependencies: tuple[str, ...]
    foreign_versions: tuple[str, ...]
    musl_dependencies: tuple[str, ...]
    systems: dict[BuiltFor, frozenset[str]]
    other_cpus: str

    @property
    def cpus(self) -> dict[str, str]:
        """Gives the regular expression that finds each CPU in a path."""
        return {name: cpu.in_paths for name, cpu in CPUS.items()} | {OTHER_CPU: self.other_cpus}


class Claim(NamedTuple):
    system: BuiltFor | None
    arch: str | None


@cache
def jar_words() -> JarWords:
    return load_data("systems/jar-words.toml", JarWords)


def _words(text: str) -> list[str]:
    """Splits a path into words, without those that name a CPU and without numbers at their ends."""
    rest = re.sub("|".join(jar_words().cpus.values()), " ", text.lower())
    return [word for part in re.findall("[a-z0-9]+", rest) if (word := part.rstrip("0123456789"))]


@cache
def claim_of(path: str) -> Claim:
    data, words = jar_words(), _words(path)
    system = next((name for name, known in data.systems.items() if not known.isdisjoint(words)), None)
    arches = [arch for arch, pattern in data.cpus.items() if re.search(pattern, path.lower())]
    return Claim(system, arches[0] if len(arches) == 1 else None)


def os_named_in(name: str) -> Os | None:
    """Returns the OS that a Java name is about, such as `NativeIO$Windows`, `isMac` or `IS_OS_LINUX`."""
    system = claim_of(re.sub("(?<=[a-z0-9])(?=[A-Z])", "/", name)).system
    return system.os if system else None


@cache
def family_of(file_name: str) -> str:
    """Returns what the builds of one library, or the jars of one artifact, have in common: their name without a
    platform.
    """
    stem = re.sub(r"^lib|\.(jar|dll|dylib|jnilib|so(\.\w+)*)$", "", file_name.lower())
    systems = frozenset().union(*jar_words().systems.values())
    return "-".join(word for word in _words(stem) if word not in systems)


def system_by_ending(file_name: str) -> BuiltFor | None:
    endings = {os: PurePath(operating_system(os).library_name).suffix for os in Os}
    return next((BuiltFor(os) for os, ending in endings.items() if ending in file_name.lower()), None)


def renamed_for(jar_name: str, platform: Platform) -> str:
    """Returns what a jar with a classifier would be called for another platform."""
    data = jar_words()
    systems = "|".join(sorted(frozenset().union(*data.systems.values()), key=len, reverse=True))
    name = re.sub(rf"(?<![a-z])({systems})(?![a-z])", data.usual_os_words[platform.os], jar_name)
    is_same_cpu = claim_of(jar_name).arch == platform.arch
    return name if is_same_cpu else re.sub("|".join(data.cpus.values()), platform.arch, name)


def is_the_jdks(library: str) -> bool:
    stem = posixpath.basename(library).partition(".")[0]
    return any(matches(name, jar_words().jdk_libraries) for name in (stem, stem.removeprefix("lib")))
