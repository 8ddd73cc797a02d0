"""An application: all that one JVM will run."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from packager.errors import MissingError
from packager.findings import Finding
from packager.jvm.class_path import ClassPath
from packager.jvm.jar import ClassPathEntry, Jar
from packager.jvm.java_command import Settings
from packager.jvm.usage import OwnCode, Usage, project_of
from packager.recipes.keys import Source
from packager.sources.package import obtain

FOR_OSGI = "bundle-symbolicname"
OF_A_LIBRARY = (FOR_OSGI, "automatic-module-name")  # in a manifest
JAVAS_WILDCARDS = ("*",)
WILDCARDS = (*JAVAS_WILDCARDS, "*.jar")  # the second is for a shell that leaves it to the program


def expanded(path: Path, wildcards: tuple[str, ...] = WILDCARDS) -> list[Path]:
    """Expands a wildcard. One in a folder that does not exist stays, so that it is reported."""
    if path.name in wildcards and path.parent.is_dir():
        return sorted(jar for jar in path.parent.iterdir() if jar.suffix.lower() == ".jar")
    return [path]


def class_path_entries(entry: Source, scratch: Path) -> list[Path]:
    """Returns what one entry of a class path stands for. A pinned jar is downloaded."""
    if entry.path is None or Path(entry.path).exists():
        return [obtain(entry, scratch)]
    path = Path(entry.path)
    if expanded(path) == [path]:
        raise MissingError(
            "is on the class path, and does not exist", "Compile the classes first, or correct it.", file=path
        )
    return expanded(path)


@dataclass(frozen=True, eq=False)
class Application:
    label: str
    scratch: Path
    entries: Sequence[ClassPathEntry] = ()
    helpers: tuple[Source, ...] = ()  # more of the class path, which is not checked
    has_other_libraries: bool = False  # it was named together with bundles, which its classes may be for
    main_class: str = ""  # if a command names it
    settings: Settings = field(default_factory=dict)
    jvm_options: tuple[str, ...] = ()
    starts_a_jar: bool = True  # then its manifest counts. Unless a command tells, that is assumed
    notes: tuple[str, ...] = ()
    open_questions: tuple[Finding, ...] = ()  # what is not known of how it starts
    find_library: Callable[[str], ClassPathEntry | None] | None = None  # as System.loadLibrary would, in its image
    is_an_image: bool = False
    added_files: Path | None = None  # a folder that is laid over the system's root
    replaced: Mapping[Path, Path] = field(default_factory=dict)  # by a jar's real path, a file to read in its place

    @cached_property
    def class_path(self) -> ClassPath:
        """Read on first use, since most bundles need no class."""
        class_path = ClassPath(Path(tempfile.mkdtemp(dir=self.scratch)), self.replaced)
        class_path.add(self.entries)
        if self.find_library:
            class_path.add(filter(None, map(self.find_library, class_path.names_for_load_library())))
        helpers = (path for source in self.helpers for path in class_path_entries(source, self.scratch))
        class_path.add(ClassPathEntry(path, path.name, is_checked=False) for path in helpers if path.suffix != ".java")
        return class_path

    @cached_property
    def main_manifest(self) -> Mapping[str, str]:
        """Returns the manifest of the jar that `java -jar` starts, if any."""
        jars = (jar for jar in self.class_path.checked_jars if self.starts_a_jar and not jar.outermost)
        return next((jar.manifest for jar in jars if "main-class" in jar.manifest), {})

    def _main_jar(self) -> Jar | None:
        """Many libraries have a Main-Class too. So it is the one jar that looks like none, or else the first."""
        if self.main_class:
            return self.class_path.jar_with_class(self.main_class.replace(".", "/"))
        jars = [jar for jar in self.class_path.checked_jars if not jar.outermost and self.starts_a_jar]
        runnable = [jar for jar in jars if "main-class" in jar.manifest and not jar.entry.coordinates]
        unlike_libraries = [jar for jar in runnable if jar.manifest.keys().isdisjoint(OF_A_LIBRARY)]
        without_a_version = [jar for jar in unlike_libraries if not jar.has_a_version]
        # A versioned jar for OSGi, such as JNA's, may come first by chance, and its main class is only a tool.
        first = [jar for jar in jars[:1] if jar in runnable and not (jar.has_a_version and FOR_OSGI in jar.manifest)]
        choices = (runnable[:1],) if self.is_an_image else (unlike_libraries, without_a_version, first)
        return next((each[0] for each in choices if len(each) == 1), None)

    @cached_property
    def usage(self) -> Usage:
        """The application's own classes are those in its class folders, and those of its main class's project."""
        main_jar, jars = self._main_jar(), self.class_path.checked_jars
        manifest = main_jar.manifest if main_jar else {}
        main_class = (manifest.get("start-class") or self.main_class or manifest.get("main-class", "")).replace(
            ".", "/"
        )
        if main_jar and not main_jar.inner_jars and main_class not in main_jar.class_names:
            main_jar = self.class_path.jar_with_class(main_class)

        def is_own(jar: Jar, name: str) -> bool:
            return (jar is main_jar and project_of(name) == project_of(main_class)) or jar.is_in_class_folder(name)

        own_jars = [jar for jar in jars if jar.class_names and (jar is main_jar or jar.has_class_folders)]
        is_certain = self.is_an_image or bool(self.main_class) or "start-class" in manifest
        return Usage(self.class_path.jars, OwnCode(is_own, own_jars, main_class, is_certain))
