"""A class path as a JVM puts it together: in order, with what its jars hold and lead to."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packager.config.jar_words import jar_words
from packager.errors import DamagedError, MissingError, PackagerError
from packager.linker import base_name
from packager.support.resources import refuse_web_page
from packager.verify.model.classes import JavaClass
from packager.verify.model.containers import Container, Folder, LinkedModules, Zip
from packager.verify.model.jar import JAR_SUFFIXES, MAX_NESTING, Allowance, ClassPathEntry, Jar, Role

NO_LIMIT = 1 << 40  # the size that a folder is taken to have


def _contents_of(entry: ClassPathEntry) -> Container:
    if entry.path.is_dir():
        return Folder(entry.path, entry.only)
    if not entry.path.is_file():
        cause = "is not a regular file" if os.path.lexists(entry.path) else "does not exist"
        raise MissingError(cause, "Build it first, or correct the class path.", file=entry.label)
    if entry.role == Role.RUNTIME_MODULES:
        return LinkedModules(entry.path, entry.label, jar_words().jdk_modules)
    with entry.path.open("rb") as file:
        refuse_web_page(file.read(100), entry.label)
    return Zip(entry.path, entry.label)


def _led_to(jar: Jar) -> Iterator[str]:
    """The paths, relative to its folder or absolute, of its Class-Path and of what its launcher adds."""
    for url in map(urlsplit, jar.manifest.get("class-path", "").replace("[", "%5B").replace("]", "%5D").split()):
        if url.scheme in ("", "file"):
            yield url2pathname(url.path)
    for pattern in jar_words().launchers.get(jar.manifest.get("main-class", ""), ()):
        yield from jar.entry.disk.matching(jar.entry.path, pattern)


class ClassPath:
    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._seen: set[tuple[str, Role]] = set()
        self.jars: list[Jar] = []
        self.unreadable: dict[str, PackagerError] = {}  # by origin
        self.absent: dict[Jar, list[str]] = {}  # what a jar's Class-Path names in vain. Java passes over that
        self.referenced: list[Path] = []  # where the jars' manifests and launchers have led, or might have

    @property
    def judged(self) -> list[Jar]:
        return [jar for jar in self.jars if jar.entry.is_judged]

    def add(self, first: ClassPathEntry) -> None:
        pending = [first]
        while pending:
            entry = pending.pop()
            if (place := (os.path.realpath(entry.path), entry.role)) in self._seen:
                continue
            self._seen.add(place)
            try:
                size = entry.path.stat().st_size if entry.path.is_file() else NO_LIMIT
                jar = self._add(entry, Allowance(entry.label, size), None, depth=0)
                pending += reversed(list(self._next_entries(jar)))
            except PackagerError as error:
                self.unreadable[entry.label] = error
            except PermissionError as error:
                self.unreadable[entry.label] = PackagerError(str(error), "Let this user read it.")

    def _next_entries(self, jar: Jar) -> Iterator[ClassPathEntry]:
        entry = jar.entry
        if jar.manifest.get("main-class", "") in jar_words().launchers:
            self.referenced.append(entry.path.parent)
        for named in _led_to(jar) if entry.path.is_file() else ():
            self.referenced.append(entry.path.resolve().parent / named)
            if found := entry.disk.at(entry.path, named):
                archive, separator, inside = entry.label.rpartition("!")
                label = archive + separator + os.path.normpath(Path(inside).parent / named)
                yield entry._replace(path=found[0], only=found[1], label=label, coordinates=None)
            else:
                self.absent.setdefault(jar, []).append(named)

    def _add(self, entry: ClassPathEntry, allowance: Allowance, outer: Jar | None, depth: int) -> Jar:
        if depth > MAX_NESTING:
            raise PackagerError(
                f"is nested more than {MAX_NESTING} deep, which is the limit", "Unpack it.", file=entry.label
            )
        jar = Jar(entry, _contents_of(entry), self._scratch / str(len(self.jars)), allowance, outer)
        jar.scan()
        self.jars.append(jar)
        for member in jar.inner_archives:
            label = f"{entry.label}!/{member}"
            try:
                inner = ClassPathEntry(jar.unpack(member), label, entry.is_judged, target=entry.target)
                jar.inner_jars[member] = self._add(inner, allowance, jar, depth + 1)
            except DamagedError as error:
                if member.lower().endswith(JAR_SUFFIXES):  # any other is data, which may be damaged on purpose
                    self.unreadable[label] = error
        return jar

    @cached_property
    def resources(self) -> set[str]:
        """The names of the native files."""
        return {file.resource for jar in self.jars for file in jar.native_files}

    @cached_property
    def named_resources(self) -> set[str]:
        """The names under which some class may ask for a library."""
        classes = (each for jar in self.jars for versions in jar.classes.values() for each in versions)
        return {place for each in classes for path in each.resources for place in each.places_of(path)}

    def jar_with_class(self, name: str, near: Jar | None = None) -> Jar | None:
        """The first, which is the one that a JVM takes it from. Those that share the class path of `near` go first."""
        having = [jar for jar in self.jars if name in jar.class_names]
        return min(having, key=lambda jar: near is not None and not jar.shares_class_path(near), default=None)

    def classes_of(self, jar: Jar) -> list[JavaClass]:
        """Those that tell of native code and that no earlier jar hides, each as the latest Java gets it."""
        return [versions[0] for name, versions in jar.classes.items() if self.jar_with_class(name, jar) is jar]

    @cached_property
    def _by_simple_name(self) -> dict[str, list[tuple[Jar, JavaClass]]]:
        index: dict[str, list[tuple[Jar, JavaClass]]] = {}
        for jar in self.jars:
            for name, versions in jar.classes.items():
                index.setdefault(base_name(name), []).append((jar, versions[0]))
        return index

    def namesakes_of(self, name: str) -> list[tuple[Jar, JavaClass]]:
        """The classes of that name in other packages."""
        return [(jar, other) for jar, other in self._by_simple_name.get(base_name(name), ()) if other.name != name]

    def paths(self) -> list[Path]:
        return [path for jar in self.jars for path in jar.class_path()]
