"""A client is a Java library that finds and loads a product's bundle in a way of its own, as DJL's engines do."""

from collections.abc import Sequence

from packager.config.keys import Source, Table
from packager.config.layouts import Layout
from packager.config.names import matches
from packager.config.systems import load_system
from packager.config.versions import release_of


class Preloads(Table, frozen=True, kw_only=True):
    """Every file that matches, in whatever order the folder lists them."""

    files: tuple[str, ...]
    but: tuple[str, ...] = ()


class Client(Table, frozen=True, kw_only=True):
    """`docs/products.md` explains each key."""

    title: str
    names: tuple[str, ...]
    library: str
    versions: tuple[str, ...] = ()
    default: bool = False
    systems: tuple[str, ...] = ()
    cuda: bool = True
    preload: dict[str, tuple[str | Preloads, ...]] = {}
    required: tuple[str, ...] = ()
    layout: Layout | None = None
    cache_suffix: str = ""
    jni: dict[str, Source] = {}  # the jar that holds its JNI library, by the product's version
    jni_in_jar: str = ""
    jni_in_cache: str = ""

    def is_called(self, name: str) -> bool:
        wanted = name.strip().lower()
        without_patch = wanted.rpartition(".")[0]  # djl-0.27.0 is djl-0.27
        return wanted in self.names or without_patch in self.names

    def asks_for(self, version: str) -> bool:
        return release_of(version) in self.versions

    def cache_version(self, version: str) -> str:
        return version if self.cache_suffix in version else version + self.cache_suffix

    def main_name(self, os: str) -> str:
        return load_system(os).library_name.format(self.library)

    def preloads(self, os: str, listing: Sequence[str]) -> list[str]:
        """The files that it loads before the main library, from a folder that lists its files in this order."""
        names: list[str] = []
        for step in self.preload.get(os, ()):
            if isinstance(step, str):
                names.append(step)
            else:
                names += [name for name in listing if matches(name, step.files) and not matches(name, step.but)]
        return list(dict.fromkeys(names))
