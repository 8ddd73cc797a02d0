"""Recognises known libraries on a class path, also where they were shaded."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from packager.files.names import filled_in, matches
from packager.jvm.jar import Jar, NativeFile
from packager.jvm.java_calls import steps_of
from packager.jvm.known_libraries import KnownLibrary
from packager.linker import base_name

# Shading keeps a class's name and its innermost package.
KEPT_BY_SHADING = 2


@dataclass(frozen=True, eq=False)
class KnownCopy:
    """One copy of a known library's classes."""

    library: KnownLibrary
    jar: Jar | None = None  # None for one that is known by its files alone
    old_package: str = ""  # shading has replaced this start of its packages
    new_package: str = ""

    def renamed(self, name: str) -> str:
        """Returns the name of a class or a property after shading, which also rewrites texts that start with the
        package.
        """
        if self.old_package and name.startswith(f"{self.old_package}."):
            return self.new_package + name.removeprefix(self.old_package)
        return name

    @property
    def prefix(self) -> str:
        """Returns what shading has put before its packages, as JNI spells it."""
        added = self.new_package.removesuffix(self.old_package) if self.new_package.endswith(self.old_package) else ""
        return added.replace("_", "_1").replace(".", "_")

    def names(self, file: NativeFile, prefix: str) -> bool:
        """Tells whether its loader would ask for that file, if it had this prefix."""
        patterns = (f"*/{filled_in(pattern, {'prefix': prefix})}" for pattern in self.library.files)
        return matches(f"/{file.path_in_jar}", patterns)

    def steps(self, call: str) -> list[str]:
        return steps_of(call, self.renamed)


def _packages(original: str, found: str) -> tuple[str, str] | None:
    """Returns the start of the first class's name, and what stands in its place in the second."""
    old, new, kept = original.split("."), found.split("/"), 0
    while len(old) > 1 and len(new) > 1 and old[-1] == new[-1]:
        old, new, kept = old[:-1], new[:-1], kept + 1
    is_unshaded = original == found.replace("/", ".")
    return (".".join(old), ".".join(new)) if kept >= KEPT_BY_SHADING or is_unshaded else None


def _copies_in(jar: Jar, by_simple_name: dict[str, list[KnownLibrary]]) -> Iterator[KnownCopy]:
    for name in sorted(name for name in jar.class_names if name.rpartition("/")[2] in by_simple_name):
        for library in by_simple_name[base_name(name)]:
            if packages := _packages(library.class_name, name):
                yield KnownCopy(library, jar, *packages)


class KnownCopies:
    def __init__(self, jars: Sequence[Jar], libraries: Sequence[KnownLibrary]) -> None:
        by_simple_name: dict[str, list[KnownLibrary]] = {}
        for library in libraries:
            by_simple_name.setdefault(library.class_name.rpartition(".")[2], []).append(library)
        self.with_classes = [copy for jar in jars for copy in _copies_in(jar, by_simple_name)]
        self._by_files_alone = [KnownCopy(library) for library in libraries]
        self.optional_classes = tuple(pattern for library in libraries for pattern in library.optional_classes)
        self._owners: dict[NativeFile, KnownCopy | None] = {}

    def in_jar(self, jar: Jar | None) -> list[KnownCopy]:
        return [copy for copy in self.with_classes if copy.jar is jar]

    def owner_of(self, file: NativeFile) -> KnownCopy | None:
        """Returns the copy whose loader takes this file: one in the same jar if there is one, and else one with
        classes.
        """
        if file not in self._owners:
            copies = (*self.in_jar(file.jar), *self.with_classes, *self._by_files_alone)
            self._owners[file] = next((copy for copy in copies if copy.names(file, copy.prefix)), None)
        return self._owners[file]
