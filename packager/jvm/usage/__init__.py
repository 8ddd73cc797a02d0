"""Reads from the classes whether an application can do without a native library."""

import posixpath
from collections.abc import Collection, Iterable, Sequence

from packager.jvm.jar import Jar, NativeFile
from packager.jvm.library_requests import Load
from packager.jvm.usage.effects import outermost
from packager.jvm.usage.need import Inquiry, NativeCode, Need, Needed, OwnCode, project_of
from packager.jvm.usage.references import References
from packager.systems.kinds import Os

__all__ = ["NativeCode", "Need", "Needed", "OwnCode", "Usage", "project_of"]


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
        self._needs: dict[tuple[NativeCode, Os, bool], Need] = {}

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

    def _inquiry(self, code: NativeCode, os: Os) -> Inquiry:
        return Inquiry(code, self._jars, self.own, self._references, os)

    def need(self, code: NativeCode, os: Os) -> Need:
        """Asks every class that uses the library. It counts as needed wherever it may be."""
        if (code, os, True) not in self._needs:
            self._needs[code, os, True] = self._inquiry(code, os).need()
        return self._needs[code, os, True]

    def need_of_the_application(self, code: NativeCode, os: Os) -> Need:
        """Asks only whether the application's own classes call something that is sure to fail."""
        if (code, os, False) not in self._needs:
            projects = {f"{project_of(name)}/" if "/" in name else name for _, name in code.classes | code.loaders}
            is_in_reach = any(self._references.names_any(projects, jar) for jar in self.own.jars)
            need = self._inquiry(code, os).by_the_application() if is_in_reach else Need(Needed.NOT_SHOWN)
            self._needs[code, os, False] = need
        return self._needs[code, os, False]

    def is_reached(self, code: NativeCode, os: Os) -> bool:
        return self._inquiry(code, os).is_reached()

    def use_for_this_os(self, code: NativeCode, os: Os) -> str:
        """Names a method that tests for this OS, and then cannot avoid the library. It is empty if there is none."""
        return self._inquiry(code, os).use_for_this_os()

    def minor_feature(self, code: NativeCode, os: Os) -> str:
        """Describes a library that only a small part of a large jar uses. The text is empty for any other."""
        return self._inquiry(code, os).minor_feature()

    def users_of(self, class_names: Collection[str], jar: Jar) -> set[str]:
        """Returns the other classes of a jar that refer to one of these. A nested class counts as its outer one."""
        return set(map(outermost, self._references.users_of(class_names, jar))) - set(map(outermost, class_names))

    def loads_of(self, jar: Jar, class_name: str, os: Os) -> list[Load]:
        return self._references.loads_of(jar, class_name, os)

    def names_any(self, texts: Iterable[str], jar: Jar) -> bool:
        return self._references.names_any(texts, jar)
