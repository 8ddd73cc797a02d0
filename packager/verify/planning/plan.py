"""A load plan: what one JVM process will load, in order, and how that is known."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Literal

from packager.binary import Library
from packager.findings import Finding
from packager.images.class_path import all_jars
from packager.images.installed_jvm import installed_jvm
from packager.images.open_questions import unknown_values
from packager.images.roots import Root
from packager.images.start import Start, start_without_an_image
from packager.inputs.bundle import Bundle
from packager.jvm.application import Application
from packager.jvm.classes import JavaClass
from packager.jvm.jar import Jar
from packager.jvm.java_command import Settings, options_granted_by, properties_in
from packager.jvm.own_bundles import own_bundles
from packager.linker import Graph, base_name
from packager.linker.jni import class_of, jni_exports
from packager.linker.minimum_versions import MinimumVersion
from packager.recipes.clients import Client
from packager.recipes.recipe import Smoke
from packager.systems.deployment import Deployment
from packager.systems.platforms import Platform
from packager.verify.options import Options
from packager.verify.planning.selection import Selection


def loaded_name(library: Library) -> str:
    """Returns the name that it answers to once it is loaded."""
    return library.soname or library.name.lower()


def start_of(deployment: Deployment) -> Start:
    system = deployment.distribution
    return system.start if isinstance(system, Root) else start_without_an_image(deployment.conditions)


def settings_of(application: Application, start: Start) -> Settings:
    return {**start.settings, **application.settings, **properties_in(start.conditions.jvm_options)}


class Evidence(StrEnum):
    """What tells that `System.load` is called on a library."""

    USER = "user"
    MANIFEST = "manifest"
    CLIENT = "client"
    RECIPE = "recipe"
    CLASS = "class"  # one names its path
    EXPORTS = "exports"  # it is a JNI library, so some class needs it
    ASSUMPTION = "assumption"


# Whose files they are decides what can be done about them.
Provenance = Literal["loose files", "earlier bundle", "new bundle", "jar"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Loads:
    """Some `System.load` calls, and their simulated outcome."""

    loads: Mapping[Library, Evidence] = field(default_factory=dict)  # in order
    entries: Sequence[Library] = ()  # those that are loaded for their own sake, with the main one first
    unused: Sequence[Library] = ()  # they are there, and nothing is known to load them
    graph: Graph
    minimum_versions: tuple[MinimumVersion, ...] = ()
    min_os: str | None = None  # the oldest OS that they must run on
    link: Callable[[Sequence[Library]], Graph]  # simulates other loads of the same files
    provenance: Provenance = "loose files"
    notes: Sequence[str] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class BundleSubject(Loads):
    bundle: Bundle
    client: Client | None = None
    plugins: Sequence[Library] = ()  # a load test loads these too
    smoke: Smoke = Smoke()  # noqa: RUF009 - it is frozen
    findings: Sequence[Finding] = ()  # those that reading and planning showed


@dataclass(frozen=True, eq=False, kw_only=True)
class JarSubject(Loads):
    jar: Jar
    ignored: Sequence[str] = ()
    program: str = ""  # the one in its jar that loads its libraries, if no JVM does
    paths: Mapping[str, str] = field(default_factory=dict)  # what to call a file, where its name does not tell enough


@dataclass(frozen=True, eq=False, kw_only=True)
class WholeApplication(Loads):
    """What belongs to no single jar: the start of the JVM, `java.awt`, and the smoke test."""

    smoke: Smoke


# The part of a plan that gets one result.
Subject = BundleSubject | JarSubject | WholeApplication


@dataclass(frozen=True, eq=False)
class LoadPlan:
    application: Application  # for a bundle, just the classes of its smoke test
    deployment: Deployment
    options: Options
    selection: Selection  # the class path's native files for this platform
    whole: BundleSubject | WholeApplication  # the subject that stands for the process
    jars: Sequence[JarSubject] = ()

    @property
    def subjects(self) -> list[Subject]:
        return [*self.jars, self.whole]

    @property
    def bundle(self) -> Bundle | None:
        return self.whole.bundle if isinstance(self.whole, BundleSubject) else None

    @property
    def platform(self) -> Platform:
        return self.deployment.platform

    @property
    def root(self) -> Root | None:
        """Returns the root folder or image that it runs in."""
        system = self.deployment.distribution
        return system if isinstance(system, Root) else None

    @property
    def image(self) -> Root | None:
        """Returns the root, if the application is that root's own."""
        return (
            self.root
            if self.application.is_an_image and self.root and self.root.title == self.application.label
            else None
        )

    @cached_property
    def start(self) -> Start:
        return start_of(self.deployment)

    @cached_property
    def settings(self) -> Settings:
        return settings_of(self.application, self.start)

    @cached_property
    def jvm_options(self) -> list[str]:
        granted = options_granted_by(self.application.main_manifest)
        return [*self.application.jvm_options, *([] if self.image else self.start.jvm_options), *granted]

    @property
    def java_version(self) -> int | None:
        return (installed_jvm(self.root).version if self.root else None) or self.start.conditions.jdk

    @cached_property
    def has_unknown_options(self) -> bool:
        """An image with no command at all has no script that could add any."""
        has_a_command = not self.image or self.start.entry_point.words
        return bool(self.application.open_questions and has_a_command) or any(unknown_values(self.start))

    @cached_property
    def unchecked_jars(self) -> list[str]:
        """Returns the paths of an image's jars that are not on its class path."""
        if self.image is None:
            return []
        checked, top = {jar.entry.path for jar in self.application.class_path.jars}, self.image.files.top
        others = (
            path for path in all_jars(self.image) if checked.isdisjoint([top / path[1:], *(top / path[1:]).parents])
        )
        return [path for path in others if not self.options.ignores(path)]

    def libraries(self) -> Iterable[Library]:
        """Returns all that the process has or may get."""
        return {*self.selection.files, *(library for subject in self.subjects for library in subject.graph.libraries)}

    @cached_property
    def files_in_image(self) -> list[str]:
        """Returns the paths of all an image's files, apart from the kernel's. Without an image there are none."""
        return list(self.root.files.walk("", ("proc", "sys"))) if self.image and self.root else []

    @cached_property
    def library_folders(self) -> set[Path]:
        return {library.path.resolve().parent for library in self.libraries()}

    @cached_property
    def awt_users(self) -> dict[str, list[tuple[Jar, JavaClass]]]:
        """Returns, for each key of [awt] in jdk.toml, the classes that make that use of java.awt."""
        index: dict[str, list[tuple[Jar, JavaClass]]] = {}
        for jar in (subject.jar for subject in self.jars):
            for each in (versions[0] for versions in jar.classes.values() if not self.options.ignores(jar.origin)):
                for use in each.awt_uses:
                    index.setdefault(use, []).append((jar, each))
        return index

    @cached_property
    def names_of_own_bundles(self) -> set[str]:
        """Returns the plain names that this tool's loader makes every kind of binding find."""
        bundles = (own for jar in self.application.class_path.jars if jar.native_files for own in own_bundles(jar))
        return {name for own in bundles if own.is_for(self.platform) for name in own.listing.plain_names}

    @cached_property
    def jni_names(self) -> frozenset[str]:
        loadable = (library for library in self.libraries() if library not in self.selection.hidden_by)
        return frozenset().union(*(jni_exports(library).names for library in loadable))

    @cached_property
    def jni_classes(self) -> dict[str, dict[str, set[str]]]:
        """Returns the symbols that any library has for a class, by the class's simple name and then its whole name."""
        index: dict[str, dict[str, set[str]]] = {}
        for exports in map(jni_exports, self.libraries()):
            for symbol in exports.names | exports.mangled:
                name = class_of(symbol)
                index.setdefault(base_name(name), {}).setdefault(name, set()).add(symbol)
        return index

    @cached_property
    def by_loaded_name(self) -> dict[str, dict[Library, JarSubject]]:
        """Returns the libraries that jars load, in order, each with the subject of the first jar that does."""
        index: dict[str, dict[Library, JarSubject]] = {}
        for subject in self.jars:
            for library in subject.graph.libraries:
                index.setdefault(loaded_name(library), {}).setdefault(library, subject)
        return index
