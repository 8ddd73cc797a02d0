"""What the launcher is told to do for one subject."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from packager.binary import Library
from packager.config.java_calls import steps_of
from packager.config.jdk import jdk_facts
from packager.kinds import Os
from packager.linker import AT_LOAD_TIME, Graph
from packager.linker.jni import class_of, jni_exports
from packager.verify.checks.classes import is_for_another_os
from packager.verify.checks.known import is_misled_on_this_machine
from packager.verify.model.known import KnownCopy
from packager.verify.planning.plan import LoadPlan, Subject
from packager.verify.runners.runner import Command, Runner

FINGERPRINTED = 1024  # bytes at the start of a file, as in PackagerMappings.java
MOST_INITIALISED = 8  # classes of one jar


def _opened_by_name(graph: Graph) -> list[str]:
    """The DLLs that must answer to their names once a bundle is loaded. The helper DLL ignores failures.

    On Linux and macOS the answer depends on who asks, so only running the library can tell.
    """
    names = []
    for edge in graph.edges if graph.distribution.os == Os.WINDOWS else ():
        if edge.need.kind in ("runtime", "delay") and edge.status == "found" and edge.target:
            needed = graph.dependencies_first([edge.target], AT_LOAD_TIME)
            if not any(other.status == "host" for library in needed for other in graph.edges_from(library)):
                names.append(edge.need.name)
    return list(dict.fromkeys(names))


def _fingerprint(library: Library) -> str:
    with library.path.open("rb") as file:
        return str(zlib.crc32(file.read(FINGERPRINTED)))


def call_name(copy: KnownCopy) -> str:
    return f"{copy.library.name}@{copy.new_package}"


@dataclass(frozen=True)
class Script:
    plan: LoadPlan
    subject: Subject
    runner: Runner
    main_class: str | None = None  # of the smoke test
    asks_own_loaders: bool = True

    @cached_property
    def preloads(self) -> list[Library]:
        """The libraries of other jars, which are taken to be loaded first."""
        files, jar = self.plan.selection.files, self.subject.jar
        return [library for library in self.subject.loads if jar and files[library].jar is not jar]

    @cached_property
    def loads(self) -> list[Library]:
        return list(dict.fromkeys([*self.preloads, *self.subject.loads]))

    @cached_property
    def known_loaders(self) -> dict[Library, KnownCopy]:
        """By entry, the known library whose call loads it."""
        owners = {entry: self.plan.selection.owner_of(entry) for entry in self.subject.entries}
        return {
            entry: owner
            for entry, owner in (owners.items() if self.asks_own_loaders and self.runner.has_jvm else ())
            if owner and owner.jar and owner.library.load
            if self.runner.is_confined or not is_misled_on_this_machine(owner)
        }

    @cached_property
    def classes_to_initialise(self) -> list[str]:
        """Those with native methods that the other entries serve. This runs unknown code, so it needs a sandbox."""
        jar, class_path = self.subject.jar, self.plan.application.class_path
        unknown = [each for each in self.subject.entries if each not in self.known_loaders and jni_exports(each).is_jni]
        can_tell_what_they_load = self.runner.has_jvm and self.plan.platform.os == Os.LINUX
        if not (jar and unknown and self.asks_own_loaders and self.runner.is_confined and can_tell_what_they_load):
            return []
        named = {class_of(symbol) for library in unknown for symbol in jni_exports(library).names}
        holders = filter(None, (jar, *(class_path.jar_with_class(name, jar) for name in sorted(named))))
        classes = (each for holder in dict.fromkeys(holders) for each in class_path.classes_of(holder))
        served = (each for each in classes if each.methods and (each.name in named or not named))
        names = [each.name for each in served if not is_for_another_os(each, self.plan.platform)]
        return [name.replace("/", ".") for name in names[:MOST_INITIALISED]]

    @property
    def awt_uses(self) -> list[str]:
        """Only a system's own JDK can tell of those."""
        is_for_the_whole = self.subject is self.plan.subjects[-1] and not self.main_class
        return list(self.plan.awt_users) if is_for_the_whole and self.runner.is_inside else []

    def _load(self, library: Library) -> Command:
        """With what would prove that it has been loaded already. A known loader also loads the dependencies."""
        owners = self.known_loaders
        owner = owners.get(library) if library in self.subject.entries else next(iter(owners.values()), None)
        proofs = [call_name(owner)] if owner else [_fingerprint(library)] if self.classes_to_initialise else []
        return "load", self.runner.guest_path(library.path), *proofs

    def commands(self) -> Iterator[Command]:
        subject = self.subject
        yield "begin", "-"
        if subject.bundle:
            entry = self.runner.guest_path(subject.entries[0].path)
            yield "property", "packager.main", entry
            if subject.bundle.manifest:  # the generated loader then takes the bundle that is loaded already
                yield "property", f"packager.loaded.{subject.bundle.manifest.name}", entry
        yield from (("load", self.runner.guest_path(library.path)) for library in self.preloads)
        for copy in dict.fromkeys(self.known_loaders.values()):
            yield from (
                ("call", call_name(copy), *copy.steps(each)) for each in (copy.library.load, copy.library.use) if each
            )
        yield from (("initialise", name) for name in self.classes_to_initialise)
        yield from map(self._load, self.loads[len(self.preloads) :])
        yield from (("find", name) for name in _opened_by_name(subject.graph))
        yield from (("try", key, *steps_of(jdk_facts().awt[key].call)) for key in self.awt_uses)
        yield ("mapped",)
        if self.main_class:
            yield "smoke", self.main_class
            yield ("mapped",)
