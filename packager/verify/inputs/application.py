"""An application: all the jars that will be on one class path."""

import os
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from packager.config.keys import Source
from packager.errors import DamagedError, MissingError, PackagerError
from packager.linker import base_name
from packager.sources.archive import explaining_damage
from packager.sources.package import obtain
from packager.support import cache
from packager.support.resources import MAX_TEXT, refuse_web_page
from packager.verify.inputs.jars import JAR_SUFFIXES, MAX_NESTING, Allowance, Jar

JAR_MANIFEST = "META-INF/MANIFEST.MF"


class Part(NamedTuple):
    """A jar or a class folder that the user named."""

    path: Path
    label: str
    is_judged: bool = True  # otherwise it only supplies classes and libraries to the others


class Application:
    def __init__(self, scratch: Path, open_files: ExitStack) -> None:
        self._scratch, self._open_files = scratch, open_files
        self._seen: set[Path] = set()
        self.jars: list[Jar] = []
        self.judged: list[Jar] = []
        self.unreadable: dict[str, PackagerError] = {}  # by origin

    def add(self, part: Part) -> None:
        if part.path.resolve() not in self._seen:
            self._seen.add(part.path.resolve())
            allowance = Allowance(part.label, part.path.stat().st_size if part.path.is_file() else 1 << 40)
            try:
                self._add(part, allowance, depth=0)
                for path in _named_in_manifest(part.path):
                    self.add(Part(path, os.path.normpath(path), part.is_judged))
            except PackagerError as error:
                self.unreadable[part.label] = error

    def _add(self, part: Part, allowance: Allowance, depth: int) -> None:
        if depth > MAX_NESTING:
            raise PackagerError(f"{part.label} is nested more than {MAX_NESTING} deep, which is the limit. Unpack it.")
        if part.path.is_file():
            with part.path.open("rb") as file:
                refuse_web_page(file.read(100), part.label)
        jar = Jar(part.label, part.path, self._scratch / str(len(self.jars)), allowance, self._open_files)
        jar.scan()
        self.jars.append(jar)
        if part.is_judged:
            self.judged.append(jar)
        for member in jar.inner_archives:
            inner = Part(jar.unpack(member), f"{part.label}!/{member}", part.is_judged)
            try:
                self._add(inner, allowance, depth + 1)
            except DamagedError as error:
                if member.lower().endswith(JAR_SUFFIXES):  # any other is data, which may be damaged on purpose
                    self.unreadable[inner.label] = error

    def jar_with_class(self, name: str) -> Jar | None:
        return next((jar for jar in self.jars if name in jar.classes), None)

    @cached_property
    def _classes_by_simple_name(self) -> dict[str, list[tuple[Jar, str]]]:
        index: dict[str, list[tuple[Jar, str]]] = {}
        for jar in self.jars:
            for name in jar.classes:
                index.setdefault(name.rpartition("/")[2], []).append((jar, name))
        return index

    def namesakes_of(self, name: str) -> list[tuple[Jar, str]]:
        """The classes of that name in other packages."""
        return [(jar, other) for jar, other in self._classes_by_simple_name.get(base_name(name), ()) if other != name]

    def class_path(self) -> list[Path]:
        return [path for jar in self.jars for path in jar.class_path()]


def _named_in_manifest(path: Path) -> Iterator[Path]:
    """The jars of its Class-Path. As in Java, those that do not exist are passed over."""
    text = ""
    if path.is_file():
        with explaining_damage(path), zipfile.ZipFile(path) as jar, suppress(KeyError), jar.open(JAR_MANIFEST) as file:
            text = re.sub(r"\r?\n ", "", file.read(MAX_TEXT).decode(errors="replace"))
    header = re.search(r"^Class-Path: (.*)", text, re.MULTILINE | re.IGNORECASE)
    for entry in header[1].split() if header else ():
        if os.path.isfile(path.parent / unquote(entry)):  # noqa: PTH113 - never raises
            yield path.parent / unquote(entry)


def class_path_entries(entry: Source, scratch: Path) -> list[Path]:
    """What one entry of a class path stands for. A pinned jar is downloaded."""
    if entry.path is None:
        return [obtain(entry, scratch)]
    path = Path(entry.path)
    if path.name in ("*", "*.jar"):  # as on Java's command line
        return sorted(jar for jar in path.parent.glob("*") if jar.suffix.lower() == ".jar")
    if not path.exists():
        raise MissingError(
            f"{path} is on the class path, and does not exist. Compile the classes first, or correct it."
        )
    return [obtain(entry, scratch)]


@contextmanager
def open_application(parts: Iterable[Part], class_path: Iterable[Source] = ()) -> Iterator[Application]:
    """What is on `class_path` is not judged."""
    with cache.scratch() as scratch, ExitStack() as open_files:
        application = Application(scratch, open_files)
        for part in parts:
            application.add(part)
        for path in (path for entry in class_path for path in class_path_entries(entry, scratch)):
            if path.suffix != ".java":
                application.add(Part(path, path.name, is_judged=False))
        yield application
