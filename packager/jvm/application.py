"""An application: all that one JVM will run."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from packager.errors import MissingError
from packager.jvm.class_path import ClassPath
from packager.jvm.jar import ClassPathEntry
from packager.jvm.java_command import Settings
from packager.recipes.keys import Source
from packager.sources.package import obtain

WILDCARDS = ("*", "*.jar")


def expanded(path: Path) -> list[Path]:
    """Expands a wildcard as Java does. A wildcard in a folder that does not exist stays, so that it is reported."""
    if path.name in WILDCARDS and path.parent.is_dir():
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
    notes: tuple[str, ...] = ()
    is_an_image: bool = False
    added_files: Path | None = None  # a folder that is laid over the system's root
    replaced: Mapping[Path, Path] = field(default_factory=dict)  # by a jar's real path, a file to read in its place

    @cached_property
    def class_path(self) -> ClassPath:
        """Read on first use, since most bundles need no class."""
        class_path = ClassPath(Path(tempfile.mkdtemp(dir=self.scratch)), self.replaced)
        for entry in self.entries:
            class_path.add(entry)
        for path in (path for source in self.helpers for path in class_path_entries(source, self.scratch)):
            if path.suffix != ".java":
                class_path.add(ClassPathEntry(path, path.name, is_checked=False))
        return class_path
