"""Finds the classes that refer to others.

The scan of a jar has listed the packages that it refers to. It is read again for each of those that is asked about.
"""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from packager.binary.bytecode import Body
from packager.binary.class_file import ClassFile
from packager.binary.reader import FormatError
from packager.files.resources import MAX_TEXT
from packager.jvm.class_scan import PACKAGE_START, SHARED_DEPTH
from packager.jvm.jar import Jar
from packager.jvm.library_requests import Load, loads_in
from packager.jvm.usage.os_tests import os_tests_in
from packager.jvm.usage.paths import follow
from packager.systems.kinds import Os

LONGEST_NAME = 1000
SERVICE_LISTS = ("META-INF/services/", "META-INF/spring", "META-INF/micronaut/")


class Code(NamedTuple):
    superclass: str = ""
    bodies: tuple[Body, ...] = ()


def _start_of(class_name: str) -> bytes:
    package = class_name.split("/")[:-1]
    return "/".join(package[:SHARED_DEPTH] or [class_name]).encode(errors="replace")


def _constants_from(start: bytes, data: bytes) -> Iterator[bytes]:
    """Yields the texts of a class that start so. Each is stored after its length."""
    at = data.find(start)
    while at >= 0:
        yield data[at : at + min(int.from_bytes(data[at - 2 : at]), LONGEST_NAME)]
        at = data.find(start, at + 1)


def _may_refer_to(class_name: str, jar: Jar) -> bool:
    start = _start_of(class_name) + b"/"
    return "/" not in class_name or not PACKAGE_START.fullmatch(start) or start in jar.named_packages


class References:
    def __init__(self) -> None:
        self._naming: dict[tuple[Jar, bytes], list[str]] = {}  # the classes in which the start of a package occurs
        self._code: dict[tuple[Jar, str], Code] = {}
        self._loads: dict[tuple[Jar, str, Os], list[Load]] = {}
        self._services: dict[Jar, bytes] = {}
        self._last_read: tuple[Jar | None, dict[str, bytes]] = None, {}

    def _search(self, jar: Jar, starts: set[bytes]) -> dict[str, bytes]:
        """Notes in which classes each of these occurs. Returns those of the classes that had to be read."""
        found: dict[bytes, list[str]] = {start: [] for start in starts if (jar, start) not in self._naming}
        read = {}
        for name, data in jar.read_classes() if found else ():
            for start, names in found.items():
                if start in data:
                    names.append(name)
                    read[name] = data
        self._naming.update(((jar, start), names) for start, names in found.items())
        return read

    def _candidates(self, jar: Jar, starts: set[bytes]) -> dict[str, bytes]:
        """Returns the classes in which one of these occurs. Only the last jar's are kept in memory."""
        kept = (self._last_read[1] if self._last_read[0] is jar else {}) | self._search(jar, starts)
        names = {name for start in starts for name in self._naming[jar, start]}
        if names:
            kept.update(jar.read_classes(names - kept.keys()))
            self._last_read = jar, kept
        return {name: kept[name] for name in sorted(names)}

    def users_of(self, class_names: Collection[str], jar: Jar) -> Iterator[str]:
        """Yields the classes of a jar that refer to one of these."""
        wanted = {name.encode(errors="replace") for name in class_names}
        starts = set(map(_start_of, class_names))
        if not jar.class_names.isdisjoint(class_names):  # for Class.forName
            wanted |= {name.replace(b"/", b".") for name in wanted}
            starts |= {start.replace(b"/", b".") for start in starts}
        else:
            starts = {_start_of(name) for name in class_names if _may_refer_to(name, jar)}
        for name, data in self._candidates(jar, starts).items():
            if not wanted.isdisjoint(constant for start in starts for constant in _constants_from(start, data)):
                yield name

    def is_a_service(self, jar: Jar, class_name: str) -> bool:
        """Tells whether a file of its jar offers the class to ServiceLoader, Spring or their like."""
        if jar not in self._services:
            lists = [member for member in jar.members if member.startswith(SERVICE_LISTS)]
            self._services[jar] = b"\n".join(jar.files.starts(lists, MAX_TEXT))
        return class_name.replace("/", ".").encode(errors="replace") in self._services[jar]

    def names_any(self, texts: Iterable[str], jar: Jar) -> bool:
        """Tells whether one of these texts occurs in some class of a jar."""
        starts = {text.encode(errors="replace") for text in texts}
        self._search(jar, starts)
        return any(self._naming[jar, start] for start in starts)

    def code_of(self, jar: Jar, name: str) -> Code:
        if (jar, name) not in self._code:
            kept = self._last_read[1] if self._last_read[0] is jar else {}
            data = kept.get(name) or dict(jar.read_classes({name})).get(name, b"")
            try:
                file = ClassFile(data)
                self._code[jar, name] = Code(file.superclass, tuple(file.bodies(name)))
            except FormatError:
                self._code[jar, name] = Code()
        return self._code[jar, name]

    def loads_of(self, jar: Jar, name: str, os: Os) -> list[Load]:
        """Returns a class's loads with the names that they get on one OS, also from other classes of its jar."""

        def bodies_of(owner: str) -> tuple[Body, ...]:
            return self.code_of(jar, owner).bodies if owner in jar.class_names else ()

        def reached_in(body: Body) -> set[int]:
            return follow(body, {}, os_tests_in(body, os)).reached

        if (jar, name, os) not in self._loads:
            by_member = {body.member: body for body in bodies_of(name)}
            loads = loads_in(bodies_of(name), bodies_of, reached_in)
            self._loads[jar, name, os] = [each for each in loads if each.position in reached_in(by_member[each.method])]
        return self._loads[jar, name, os]
