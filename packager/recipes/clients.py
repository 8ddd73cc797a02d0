"""A client is a Java library that finds and loads a product's bundle in a way of its own, as DJL's engines do."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from msgspec import structs

from packager.files.names import filled_in, matches
from packager.files.resources import Table
from packager.recipes.keys import FileName, JniFolder, Name, Source
from packager.recipes.layouts import Layout
from packager.support.versions import oldest_first, release_of
from packager.systems.kinds import Os
from packager.systems.operating_systems import operating_system
from packager.systems.platforms import Platform

_NUMBER = re.compile(r"[0-9]+\.[0-9]+(?P<patch>\.[0-9]+)?")


class Preloads(Table, frozen=True, kw_only=True):
    """Every file that matches, in whatever order the folder lists them."""

    files: tuple[str, ...]
    but: tuple[str, ...] = ()


class JniLibrary(NamedTuple):
    """The library through which one release of a client calls one version of the product, on one platform."""

    client_name: str  # as --client takes it
    name_in_cache: str
    key_in_directory: str
    jar: Source | None  # None if no jar is pinned for it
    pattern_in_jar: str


class Client(Table, frozen=True, kw_only=True):
    """`docs/reference/recipes.md` explains each key."""

    title: str
    names: tuple[str, ...]
    like: str = ""
    library: str = ""
    versions: tuple[str, ...] = ()
    default: bool = False
    systems: tuple[str, ...] = ()
    cuda: bool = True
    preload: dict[str, tuple[str | Preloads, ...]] = {}
    required: tuple[str, ...] = ()
    layout: Layout | None = None
    cache_suffix: str = ""
    # The jars that hold its JNI library, by the product's version. `jni` is for a client that names no releases.
    releases: dict[Name, dict[str, Source]] = {}
    jni: dict[str, Source] = {}
    jni_library: Name | None = None
    jni_prefix: FileName = "{client}-"
    jni_in_jar: str = ""
    jni_in_tree: JniFolder = "jnilib/{client}/{os}-{arch}/{flavor}"
    jni_in_cache: str = ""
    jni_classpath: tuple[Source, ...] = ()

    def __post_init__(self) -> None:
        if not self.library:
            raise ValueError("A client needs the key `library`, or `like` with the name of an earlier client")

    def is_called(self, name: str) -> bool:
        wanted = name.strip().lower()
        without_patch = wanted.rpartition(".")[0]  # djl-0.27.0 is djl-0.27
        return wanted in self.names or without_patch in self.names

    def as_called(self, name: str) -> Self:
        """Keeps only the releases that the name means: djl-0.35 is 0.35.0 and 0.35.1."""
        number = _NUMBER.search(name)
        if number is None or not self.releases:
            return self
        if number["patch"]:
            return self.only(number[0])
        return self.only(*(release for release in self.releases if release.startswith(f"{number[0]}.")))

    def only(self, *releases: str) -> Self:
        return structs.replace(self, releases={release: self.releases.get(release, {}) for release in releases})

    def newest_release(self, *, pinned_for: str | None = None) -> str | None:
        """Returns the newest release.

        With `pinned_for`, only those with a pinned JNI library for that version count.
        """
        releases = [each for each, jars in self.releases.items() if not pinned_for or release_of(pinned_for) in jars]
        return max(releases, key=oldest_first, default=None)

    def jni_jar(self, version: str) -> Source | None:
        """Returns the JNI jar of the newest release that has one."""
        release = self.newest_release(pinned_for=version)
        return (self.releases[release] if release else self.jni).get(release_of(version))

    def _name_in_cache(self, release: str, platform: Platform) -> str:
        prefix = filled_in(self.jni_prefix, platform.words | {"client": release})
        return prefix + operating_system(platform.os).library_name.format(self.jni_library)

    def jni_names(self, platform: Platform) -> list[str]:
        """Returns the file name under which each release looks for its JNI library."""
        return [self._name_in_cache(release, platform) for release in self.releases] if self.jni_library else []

    def is_served_by(self, file_names: Iterable[str], platform: Platform) -> bool:
        """Tells whether a bundle with these files brings a JNI library of its own for each release."""
        return bool(names := self.jni_names(platform)) and set(names) <= set(file_names)

    def jni_libraries(self, version: str, platform: Platform) -> list[JniLibrary]:
        """Returns the JNI library of each release."""
        if not self.jni_library or (self.systems and platform.system not in self.systems):
            return []
        name = operating_system(platform.os).library_name.format(self.jni_library)
        libraries = []
        for release, jars in self.releases.items():
            words = platform.words | {"client": release}
            libraries.append(
                JniLibrary(
                    client_name=f"{self.names[0].partition('-')[0]}-{release}",
                    name_in_cache=self._name_in_cache(release, platform),
                    key_in_directory=f"{filled_in(self.jni_in_tree, words)}/{name}",
                    jar=jars.get(release_of(version)),
                    pattern_in_jar=filled_in(self.jni_in_jar, words),
                )
            )
        return libraries

    def asks_for(self, version: str) -> bool:
        return release_of(version) in self.versions

    def has_own_jni_for(self, version: str, platform: Platform) -> bool:
        """Tells whether its makers built its JNI library for this version and platform."""
        return self.asks_for(version) and (not self.systems or platform.system in self.systems)

    def cache_version(self, version: str) -> str:
        return version if self.cache_suffix in version else version + self.cache_suffix

    def main_name(self, os: Os) -> str:
        return operating_system(os).library_name.format(self.library)

    def preloads(self, os: Os, listing: Sequence[str]) -> list[str]:
        """Returns the files that it loads before the main library, from a folder that lists its files in this order."""
        names: list[str] = []
        for step in self.preload.get(os, ()):
            if isinstance(step, str):
                names.append(step)
            else:
                names += [name for name in listing if matches(name, step.files) and not matches(name, step.but)]
        return list(dict.fromkeys(names))
