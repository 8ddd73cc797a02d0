"""An application: all that one JVM will run."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from packager.errors import MissingError
from packager.findings import Finding
from packager.jvm.class_path import ClassPath
from packager.jvm.jar import ClassPathEntry
from packager.jvm.java_command import Settings
from packager.recipes.keys import Source
from packager.sources.package import obtain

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
        for entry in self.entries:
            class_path.add(entry)
        if self.find_library:
            names = [name for jar in class_path.jars for each in jar.classes.values() for name in each[0].loaded_names]
            for entry in filter(None, map(self.find_library, dict.fromkeys(names))):
                class_path.add(entry)
        for path in (path for source in self.helpers for path in class_path_entries(source, self.scratch)):
            if path.suffix != ".java":
                class_path.add(ClassPathEntry(path, path.name, is_checked=False))
        return class_path

    @cached_property
    def main_manifest(self) -> Mapping[str, str]:
        """Returns the manifest of the jar that `java -jar` starts, if any."""
        jars = (jar for jar in self.class_path.checked_jars if self.starts_a_jar and not jar.outermost)
        return next((jar.manifest for jar in jars if "main-class" in jar.manifest), {})
