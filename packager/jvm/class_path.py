"""A class path as a JVM puts it together: in order, with what its jars hold and lead to."""

import itertools
import os
import posixpath
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from packager.errors import DamagedError, MissingError, PackagerError, TransientError
from packager.files import disk
from packager.files.archive_streams import Allowance
from packager.files.archives import Zip
from packager.files.folders import Folder
from packager.files.resources import refuse_web_page
from packager.files.tree import FileTree
from packager.jvm.class_scan import Scanner
from packager.jvm.classes import JavaClass
from packager.jvm.jar import JAR_SUFFIXES, MAX_JAR_ENTRIES, MAX_NESTING, ClassPathEntry, Jar, Role, is_code
from packager.jvm.jar_words import LoaderKind, jar_words
from packager.jvm.linked_modules import LinkedModules
from packager.linker import base_name
from packager.systems.kinds import Os

JMOD_MAGIC = b"JM\1\0"
WEB_CLASS_FOLDERS = ("BOOT-INF/classes/", "WEB-INF/classes/")
# Where the class path is a whole container image, these folders hold none of it.
SYSTEM_FOLDERS = ("bin", "dev", "etc", "lib", "lib64", "opt", "proc", "run", "sbin", "sys", "usr", "var")
NO_LIMIT = 1 << 40  # the size that a folder is assumed to have


def _contents_of(entry: ClassPathEntry, path: Path) -> tuple[FileTree, tuple[str, ...]]:
    """Returns an entry's files, and the folders among them that hold classes."""
    if path.is_dir():
        return Folder(path, entry.only), WEB_CLASS_FOLDERS
    if not path.is_file():
        cause = "is not a regular file" if os.path.lexists(path) else "does not exist"
        raise MissingError(cause, "Build it first, or correct the class path.", file=entry.label)
    if entry.role == Role.RUNTIME_MODULES:
        modules = LinkedModules(path, entry.label, jar_words().jdk_modules)
        return modules, modules.class_folders
    with path.open("rb") as file:
        start = file.read(100)
    refuse_web_page(start, entry.label)
    return Zip(path, entry.label, MAX_JAR_ENTRIES), ("classes/",) if start.startswith(JMOD_MAGIC) else WEB_CLASS_FOLDERS


def _is_skipped_by_java(entry: ClassPathEntry) -> bool:
    """Builds put POMs and libraries on a class path. Only a file that is named as a jar must be one."""
    is_a_plain_file = entry.role == Role.CLASS_PATH and entry.path.is_file()
    return (
        is_a_plain_file
        and not entry.path.name.lower().endswith((*JAR_SUFFIXES, ".zip"))
        and not zipfile.is_zipfile(entry.path)
    )


def entry_in_image(files: FileTree, path: str, label: str) -> ClassPathEntry | None:
    """Unpacks the jar or the folder at a path of a container image. Returns None if nothing is there."""
    real = files.resolve(path)
    if not files.has_folder(real):
        return ClassPathEntry(file, label, image=files) if (file := files.unpacked(real)) else None
    paths = filter(files.unpacked, files.walk(real, () if real else SYSTEM_FOLDERS))
    members = tuple(posixpath.relpath(each, real or ".") for each in paths)
    return ClassPathEntry(files.top / real, label, only=members, image=files) if members else None


def _folder_in_image(entry: ClassPathEntry, files: FileTree) -> str:
    return f"/{entry.path.parent.relative_to(files.top).as_posix()}"


def _code_in(folder: Path) -> Iterator[str]:
    """A jar can name any folder of the user's. Java takes no jar from it, and nothing else in it is of concern."""
    names = (name for name in disk.walk(folder) if is_code(name) and not name.lower().endswith(JAR_SUFFIXES))
    return (name for name in names if is_code((folder / name).resolve().name))


def _neighbour(entry: ClassPathEntry, path: str) -> ClassPathEntry | None:
    """Finds what lies at a path that is absolute, or relative to a jar's folder."""
    archive, separator, inside = entry.label.rpartition("!")
    label = archive + separator + os.path.normpath(Path(inside).parent / path)
    if entry.image:
        found = entry_in_image(entry.image, posixpath.join(_folder_in_image(entry, entry.image), path), label)
    else:
        place = entry.path.resolve().parent / path
        only = tuple(_code_in(place)) if os.path.isdir(place) else None  # noqa: PTH112 - never raises
        found = ClassPathEntry(place, label, only=only) if os.path.exists(place) else None  # noqa: PTH110
    if found is None:
        return None
    return entry._replace(path=found.path, only=found.only, label=label, coordinates=None, was_led_to=True)


def _led_to(jar: Jar) -> Iterator[str]:
    """Yields the paths, relative to its folder or absolute, of its Class-Path and of what its launcher adds."""
    for url in map(urlsplit, jar.manifest.get("class-path", "").replace("[", "%5B").replace("]", "%5D").split()):
        if url.scheme in ("", "file"):
            from urllib.request import url2pathname  # it takes long to import

            yield url2pathname(url.path)
    for pattern in jar_words().launchers.get(jar.manifest.get("main-class", ""), ()):
        if image := jar.entry.image:
            yield from image.matching(pattern, _folder_in_image(jar.entry, image))
        else:
            folder = jar.entry.path.parent
            yield from (str(path.relative_to(folder)) for path in sorted(folder.glob(pattern)))


class ClassPath:
    def __init__(self, scratch: Path, replaced: Mapping[Path, Path]) -> None:
        """`replaced` gives, for the real path of a jar, another file to read in its place."""
        self.scratch, self._replaced = scratch, replaced
        self._seen: set[tuple[str, Role, object]] = set()
        self._numbers = itertools.count()
        self.jars: list[Jar] = []
        self.unreadable: dict[str, PackagerError] = {}  # by origin
        self.absent: dict[Jar, list[str]] = {}  # what a jar's Class-Path names and that does not exist. Java ignores it
        self.referenced: list[Path] = []  # where the jars' manifests and launchers have led, or might have

    @property
    def checked_jars(self) -> list[Jar]:
        return [jar for jar in self.jars if jar.entry.is_checked]

    def require_readable(self) -> None:
        for error in self.unreadable.values():
            raise error

    def add(self, entries: Iterable[ClassPathEntry]) -> None:
        count, entries = len(self.jars), list(entries)
        named_folders = {os.path.realpath(each.path) for each in entries if each.role == Role.CLASS_PATH}
        with Scanner() as scanner:
            for entry in entries:
                self._add_with_its_neighbours(entry, scanner, named_folders)
            for jar in self.jars[count:]:
                self._finish(jar)

    def _finish(self, jar: Jar) -> None:
        try:
            jar.finish_scan()
        except TransientError:
            raise
        except PackagerError as error:
            self.jars.remove(jar)
            if not jar.outermost or jar.origin.lower().endswith(JAR_SUFFIXES) or not isinstance(error, DamagedError):
                self.unreadable[jar.origin] = error

    def _add_with_its_neighbours(self, first: ClassPathEntry, scanner: Scanner, named_folders: set[str]) -> None:
        pending = [first]
        while pending:
            entry = pending.pop()
            libraries = entry.only if entry.role == Role.LOOSE_LIBRARIES else None
            if _is_skipped_by_java(entry):
                continue
            if (place := (os.path.realpath(entry.path), entry.role, libraries)) in self._seen:
                continue
            if entry.was_led_to and entry.only is not None and os.path.realpath(entry.path) in named_folders:
                continue
            self._seen.add(place)
            try:
                size = entry.path.stat().st_size if entry.path.is_file() else NO_LIMIT
                jar = self._add(entry, Allowance(entry.label, size, MAX_JAR_ENTRIES), scanner, None, depth=0)
                pending += reversed(list(self._next_entries(jar)))
            except PackagerError as error:
                self.unreadable[entry.label] = error
            except PermissionError as error:
                self.unreadable[entry.label] = PackagerError(str(error), "Let this user read it.")

    def _next_entries(self, jar: Jar) -> Iterator[ClassPathEntry]:
        entry = jar.entry
        if jar.manifest.get("main-class", "") in jar_words().launchers:
            self.referenced.append(entry.path.parent)
        for named in _led_to(jar) if entry.path.is_file() else ():
            self.referenced.append(entry.path.resolve().parent / named)
            if found := _neighbour(entry, named):
                yield found
            else:
                self.absent.setdefault(jar, []).append(named)

    def _add(self, entry: ClassPathEntry, allowance: Allowance, scanner: Scanner, outer: Jar | None, depth: int) -> Jar:
        if depth > MAX_NESTING:
            raise PackagerError(
                f"is nested more than {MAX_NESTING} deep, which is the limit", "Unpack it.", file=entry.label
            )
        path = self._replaced.get(entry.path.resolve(), entry.path) if self._replaced else entry.path
        jar = Jar(entry, *_contents_of(entry, path), self.scratch / str(next(self._numbers)), allowance, outer)
        jar.start_scan(scanner)
        self.jars.append(jar)
        for member in jar.inner_archives:
            label = f"{entry.label}!/{member}"
            try:
                inner = ClassPathEntry(jar.unpack(member), label, entry.is_checked, target=entry.target)
                jar.inner_jars[member] = self._add(inner, allowance, scanner, jar, depth + 1)
            except DamagedError as error:
                if member.lower().endswith(JAR_SUFFIXES):  # any other is data, which may be damaged on purpose
                    self.unreadable[label] = error
        return jar

    @cached_property
    def resources(self) -> set[str]:
        """Returns the names of the native files."""
        return {file.resource for jar in self.jars for file in jar.native_files}

    @cached_property
    def named_resources(self) -> set[str]:
        """Returns the names under which some class may ask for a library."""
        classes = (each for jar in self.jars for versions in jar.classes.values() for each in versions)
        return {place for each in classes for path in each.resources for place in each.places_of(path)}

    @cached_property
    def loaders_of_any_file(self) -> dict[Jar, list[str]]:
        """Returns the classes that load a library by its path, or by a name that they work out at run time."""
        index: dict[Jar, list[str]] = {}
        for jar in self.jars:
            for name, versions in jar.classes.items():
                if any(
                    load.loader == LoaderKind.PATH or (load.loader == LoaderKind.JAVA and not load.names)
                    for load in versions[0].loads
                ):
                    index.setdefault(jar, []).append(name)
        return index

    def names_for_load_library(self) -> list[str]:
        loads = (load for jar in self.jars for each in jar.classes.values() for load in each[0].loads)
        return list(dict.fromkeys(name for load in loads if load.loader == LoaderKind.JAVA for name in load.names))

    def native_paths(self) -> Iterator[str]:
        """Yields every jar, every native file in one, and every library that a class asks for."""
        for jar in self.checked_jars:
            yield jar.origin
            yield from (f"{jar.origin}!/{file.path_in_jar}" for file in jar.native_files)
        yield from self.named_resources
        loads = (load for jar in self.checked_jars for versions in jar.classes.values() for load in versions[0].loads)
        yield from (load.file_name(name, on) for load in loads for name in load.names for on in Os)

    def jar_with_class(self, name: str, near: Jar | None = None) -> Jar | None:
        """Returns the jar that a JVM takes a class from. Jars that share the class path of `near` go first."""
        having = [jar for jar in self.jars if name in jar.class_names]
        return min(having, key=lambda jar: near is not None and not jar.shares_class_path(near), default=None)

    def classes_of(self, jar: Jar) -> list[JavaClass]:
        """Returns a jar's classes that concern native code and that no earlier jar hides, for the latest Java."""
        visible = (versions[0] for name, versions in jar.classes.items() if self.jar_with_class(name, jar) is jar)
        return [each for each in visible if not each.is_bound_by_our_helper]

    @cached_property
    def _by_simple_name(self) -> dict[str, list[tuple[Jar, JavaClass]]]:
        index: dict[str, list[tuple[Jar, JavaClass]]] = {}
        for jar in self.jars:
            for name, versions in jar.classes.items():
                index.setdefault(base_name(name), []).append((jar, versions[0]))
        return index

    def namesakes_of(self, name: str) -> list[tuple[Jar, JavaClass]]:
        """Returns the classes of that name in other packages."""
        return [(jar, other) for jar, other in self._by_simple_name.get(base_name(name), ()) if other.name != name]

    def paths(self) -> list[Path]:
        return [path for jar in self.jars for path in jar.class_path()]
