"""What the launcher is told to do for one subject."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import assert_never

from packager.binary import Library
from packager.formats.manifest import Manifest
from packager.jvm.java_calls import steps_of
from packager.jvm.jdk import jdk_facts
from packager.jvm.known_copies import KnownCopy
from packager.linker import AT_LOAD_TIME, Graph
from packager.linker.jni import class_of, jni_exports
from packager.sandbox.runner import Command, Runner
from packager.systems.kinds import Os
from packager.verify.checks.classes import is_for_another_os
from packager.verify.checks.known import is_misled_on_this_machine
from packager.verify.load_tests.own_loader import is_loaded_by_our_loader, loader_class_for
from packager.verify.planning.plan import BundleSubject, JarSubject, LoadPlan, Subject, WholeApplication

FINGERPRINTED = 1024  # bytes at the start of a file, as in PackagerMappings.java
MOST_INITIALISED = 8  # classes of one jar


def _opened_by_name(graph: Graph, loads: Iterable[Library]) -> list[str]:
    """Returns the DLLs that must answer to their names once a bundle is loaded. The helper DLL ignores failures.

    On Linux and macOS the answer depends on who asks, so only running the library can tell.
    """
    names, in_the_jvm = [], set(graph.dependencies_first(loads))
    for edge in graph.edges if graph.distribution.os == Os.WINDOWS else ():
        if (
            edge.source in in_the_jvm
            and edge.dependency.kind in ("runtime", "delay")
            and edge.status == "found"
            and edge.target
        ):
            needed = graph.dependencies_first([edge.target], AT_LOAD_TIME)
            if not any(other.status == "host" for library in needed for other in graph.edges_from(library)):
                names.append(edge.dependency.name)
    return list(dict.fromkeys(names))


def _fingerprint(library: Library) -> str:
    with library.path.open("rb") as file:
        return str(zlib.crc32(file.read(FINGERPRINTED)))


def call_name(copy: KnownCopy) -> str:
    return f"{copy.library.name}@{copy.new_package}"


@dataclass(frozen=True)
class Script:
    """The commands for one subject. A subclass adds those for its kind of subject."""

    plan: LoadPlan
    subject: Subject
    runner: Runner
    main_class: str | None = None  # of the smoke test
    asks_own_loaders: bool = True

    @cached_property
    def loads(self) -> list[Library]:
        return list(self.subject.loads)

    @cached_property
    def known_loaders(self) -> dict[Library, KnownCopy]:
        """Gives, for each entry, the known library whose call loads it."""
        return {}

    @cached_property
    def classes_to_initialise(self) -> list[str]:
        return []

    @property
    def awt_uses(self) -> list[str]:
        return []

    def _loading(self) -> Iterator[Command]:
        return (("load", self.runner.guest_path(library.path)) for library in self.loads)

    def commands(self) -> Iterator[Command]:
        yield "begin", "-"
        yield from self._loading()
        yield from (("find", name) for name in _opened_by_name(self.subject.graph, self.loads))
        yield from (("try", key, *steps_of(jdk_facts().awt[key].call)) for key in self.awt_uses)
        yield ("mapped",)
        if self.main_class:
            yield "smoke", self.main_class
            yield ("mapped",)


@dataclass(frozen=True)
class _BundleScript(Script):
    subject: BundleSubject

    @cached_property
    def loads(self) -> list[Library]:
        return list(dict.fromkeys([*self.subject.loads, *self.subject.plugins]))

    def _through_the_loader(self, manifest: Manifest) -> Iterator[Command]:
        """The loader installs the bundle, and loads it. What it has loaded already is not loaded a second time."""
        folder = self.subject.bundle.folder
        yield "loader", loader_class_for(self.subject), manifest.target.flavor, manifest.main
        yield from (("load-installed", each.path.relative_to(folder).as_posix()) for each in self.loads)

    def _loading(self) -> Iterator[Command]:
        manifest = self.subject.bundle.manifest
        if manifest and self.runner.has_jvm and is_loaded_by_our_loader(self.subject):
            yield from self._through_the_loader(manifest)
            return
        yield "property", "packager.main", self.runner.guest_path(self.subject.entries[0].path)
        yield from super()._loading()


class _ApplicationScript(Script):
    @property
    def awt_uses(self) -> list[str]:
        """Only a system's own JDK can show whether these work."""
        return list(self.plan.awt_users) if self.runner.is_inside and not self.main_class else []


@dataclass(frozen=True)
class _JarScript(Script):
    subject: JarSubject

    @cached_property
    def _preloads(self) -> list[Library]:
        """Gives the libraries of other jars, which are assumed to be loaded first."""
        return [each for each in self.subject.loads if self.plan.selection.files[each].jar is not self.subject.jar]

    @cached_property
    def loads(self) -> list[Library]:
        return list(dict.fromkeys([*self._preloads, *self.subject.loads]))

    @cached_property
    def known_loaders(self) -> dict[Library, KnownCopy]:
        owners = {entry: self.plan.selection.owner_of(entry) for entry in self.subject.entries}
        return {
            entry: owner
            for entry, owner in (owners.items() if self.asks_own_loaders and self.runner.has_jvm else ())
            if owner and owner.jar and owner.library.load
            if self.runner.is_confined or not is_misled_on_this_machine(owner)
        }

    @cached_property
    def classes_to_initialise(self) -> list[str]:
        """Returns the classes whose native methods are in the other entries. Running unknown code needs a sandbox."""
        jar, class_path = self.subject.jar, self.plan.application.class_path
        unknown = [each for each in self.subject.entries if each not in self.known_loaders and jni_exports(each).is_jni]
        can_tell_what_they_load = self.runner.has_jvm and self.plan.platform.os == Os.LINUX
        if not (unknown and self.asks_own_loaders and self.runner.is_confined and can_tell_what_they_load):
            return []
        named = {class_of(symbol) for library in unknown for symbol in jni_exports(library).names}
        holders = filter(None, (jar, *(class_path.jar_with_class(name, jar) for name in sorted(named))))
        classes = (each for holder in dict.fromkeys(holders) for each in class_path.classes_of(holder))
        web_content = (each for each in classes if each.methods and (each.name in named or not named))
        names = [each.name for each in web_content if not is_for_another_os(each, self.plan.platform)]
        return [name.replace("/", ".") for name in names[:MOST_INITIALISED]]

    def _load(self, library: Library) -> Command:
        """Returns the command to load a library, with what would prove that it has been loaded already."""
        owners = self.known_loaders
        owner = owners.get(library) if library in self.subject.entries else next(iter(owners.values()), None)
        proofs = [call_name(owner)] if owner else [_fingerprint(library)] if self.classes_to_initialise else []
        return "load", self.runner.guest_path(library.path), *proofs

    def _loading(self) -> Iterator[Command]:
        yield from (("load", self.runner.guest_path(library.path)) for library in self._preloads)
        for copy in dict.fromkeys(self.known_loaders.values()):
            calls = filter(None, (copy.library.load, copy.library.use))
            yield from (("call", call_name(copy), *copy.steps(call)) for call in calls)
        yield from (("initialise", name) for name in self.classes_to_initialise)
        yield from map(self._load, self.loads[len(self._preloads) :])


def script_for(plan: LoadPlan, subject: Subject, runner: Runner, main_class: str | None) -> Script:
    match subject:
        case BundleSubject():
            return _BundleScript(plan, subject, runner, main_class)
        case JarSubject():
            return _JarScript(plan, subject, runner, main_class)
        case WholeApplication():
            return _ApplicationScript(plan, subject, runner, main_class)
        case _:
            assert_never(subject)
