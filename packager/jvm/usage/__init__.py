"""Reads from the classes whether an application can do without a native library."""

import posixpath
from collections.abc import Collection, Iterable, Sequence

from packager.jvm.jar import Jar, NativeFile
from packager.jvm.library_requests import Load
from packager.jvm.usage.effects import outermost
from packager.jvm.usage.need import Inquiry, NativeCode, Need, OwnCode, project_of
from packager.jvm.usage.references import References
from packager.systems.kinds import Os

__all__ = ["NativeCode", "Need", "OwnCode", "Usage", "project_of"]


def _shared_packages(first: str, second: str) -> int:
    return len(posixpath.commonprefix([first.split("/")[:-1], second.split("/")[:-1]]))


def _is_shared(jar: Jar, loader: str, nearness: int, classes: Collection[tuple[Jar, str]]) -> bool:
    packages = {posixpath.dirname(name) for _, name in classes}
    others = (name for name, each in jar.classes.items() if each[0].methods and posixpath.dirname(name) not in packages)
    return any(_shared_packages(loader, name) >= nearness for name in others)


class Usage:
    """Answers questions about one class path. It reads classes only when it is asked, and keeps each answer."""

    def __init__(self, jars: Sequence[Jar], own: OwnCode) -> None:
        self._jars, self.own = jars, own
        self.code_by_file: dict[NativeFile, NativeCode] = {}  # kept for the checks, which ask for each system
        self._references = References()
        self._inquiries: dict[tuple[NativeCode, Os], Inquiry] = {}
        self._is_used: dict[Jar, bool] = {}

    def code_of(self, classes: Collection[tuple[Jar, str]]) -> NativeCode:
        """Adds the loaders to some classes with native methods: those of their project that lie nearest to them.

        A loader that other native classes lie as near to may be for their library, and tells nothing of this one.
        """
        nearness = {
            (jar, loader): max(_shared_packages(loader, name) for _, name in classes)
            for jar in {jar for jar, _ in classes}
            for loader, versions in jar.classes.items()
            if versions[0].loads and any(project_of(loader) == project_of(name) for _, name in classes)
        }
        loaders = {loader for loader, shared in nearness.items() if shared == max(nearness.values())}
        itself = {loader for loader in loaders if any(outermost(loader[1]) == outermost(name) for _, name in classes)}
        own = {loader for loader in loaders if not _is_shared(*loader, nearness[loader], classes)}
        return NativeCode(frozenset(classes), frozenset(itself or own))

    def inquiry(self, code: NativeCode, os: Os) -> Inquiry:
        if (code, os) not in self._inquiries:
            self._inquiries[code, os] = Inquiry(code, self._jars, self.own, self._references, os)
        return self._inquiries[code, os]

    def _is_used_by_another(self, jar: Jar) -> bool:
        names = {name for name in jar.class_names if not name.endswith("-info")}
        others = (each for each in self._jars if each is not jar and each.class_names.isdisjoint(names))
        if jar not in self._is_used:
            self._is_used[jar] = bool(names) and any(any(self._references.users_of(names, each)) for each in others)
        return self._is_used[jar]

    def was_named(self, jar: Jar) -> bool:
        """Tells whether a jar is a direct dependency, a target by itself, or the first of a class path."""
        entry = jar.entry
        if entry.coordinates:
            return not entry.brought_in_by
        first = next((each for each in self._jars if each.class_names), self._jars[0])
        is_first = jar is first and not any(each.class_names for each in self.own.jars)
        return is_first or (entry.target == entry.label and not entry.was_led_to and not self._is_used_by_another(jar))

    def is_asked_about(self, jar: Jar) -> bool:
        """A jar that no other refers to must be there for its own sake too."""
        return self.was_named(jar) or not self._is_used_by_another(jar)

    def is_named_elsewhere(self, file: NativeFile) -> bool:
        """Tells whether a class of another jar holds the name of a library, plain or as a file's."""
        stem = file.name.partition(".")[0]
        plain = stem.removeprefix("lib")
        as_a_constant = f"\x01\x00{chr(len(plain))}{plain}"  # the tag of a text, and its length
        names = [as_a_constant, file.name, f"/{stem}"]
        return any(self.names_any(names, jar) for jar in self._jars if jar is not file.jar)

    def users_of(self, class_names: Collection[str], jar: Jar) -> set[str]:
        """Returns the other classes of a jar that refer to one of these. A nested class counts as its outer one."""
        return set(map(outermost, self._references.users_of(class_names, jar))) - set(map(outermost, class_names))

    def loads_of(self, jar: Jar, class_name: str, os: Os) -> list[Load]:
        return self._references.loads_of(jar, class_name, os)

    def names_any(self, texts: Iterable[str], jar: Jar) -> bool:
        return self._references.names_any(texts, jar)
