"""Whether a root's own programs and libraries, such as its JDK's, find what they need in it."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from packager.binary import Dependency, Library
from packager.files.names import matches
from packager.images.roots import JVM, Root
from packager.jvm.jdk import jdk_facts
from packager.linker.elf import ORIGIN
from packager.systems.kinds import Libc


class MissingLibrary(NamedTuple):
    file: str
    needed: str
    version: str = ""  # set if the library is there, and too old

    def __str__(self) -> str:
        return f"{self.file} needs {self.needed}" + (f" with version {self.version}" if self.version else "")


def _folders_of(path: str, library: Library, root: Root) -> list[str]:
    folder = "/" + posixpath.dirname(root.files.resolve(path))
    return [ORIGIN.sub(lambda _: folder, each) for each in library.search_paths]


def _dependencies(
    root: Root, paths: Sequence[str], more_folders: tuple[str, ...]
) -> Iterator[tuple[str, Dependency, str | None]]:
    """Yields each file that is loaded with those at `paths`, with each of its dependencies and where that is found."""
    pending, seen = [(path, list(more_folders)) for path in paths], {JVM}
    for source, inherited in pending:
        library = root.library_at(source)
        folders = [*_folders_of(source, library, root), *inherited] if library else []
        for dependency in library.dependencies if library else ():
            found = next(
                filter(root.library_at, (f"{each}/{dependency.name}" for each in folders)),
                root.path_of(dependency.name),
            )
            yield source, dependency, found
            if found and dependency.name not in seen:
                seen.add(dependency.name)
                pending.append((found, folders))


def loaded_with(root: Root, paths: Sequence[str], inherited: tuple[str, ...] = ()) -> list[str]:
    """These files, and all that they load."""
    return list(dict.fromkeys([*paths, *(found for _, _, found in _dependencies(root, paths, inherited) if found)]))


def first_missing_library(root: Root, path: str, more_folders: tuple[str, ...] = ()) -> MissingLibrary | None:
    """Finds a library that is missing for the file at `path` or for what it loads. Every JVM has libjvm loaded."""
    for source, dependency, found in _dependencies(root, [path], more_folders):
        provider = root.library_at(found) if found else None
        if provider is None and dependency.name != JVM and not root.has_added(dependency.name):
            return MissingLibrary(posixpath.basename(source), dependency.name)
        offered = provider.versions if provider and root.libc == Libc.GLIBC else None
        if offered and (absent := [version for version in dependency.versions if version not in offered]):
            return MissingLibrary(posixpath.basename(source), dependency.name, absent[0])
    return None


def java_home(root: Root) -> str | None:
    """Returns the JDK's folder. That is None if `java` is a script, which may lead anywhere."""
    if root.start.java and root.library_at(root.start.java):
        return "/" + posixpath.dirname(posixpath.dirname(root.files.resolve(root.start.java)))
    return None


def jdk_folders(root: Root) -> tuple[str, ...]:
    home = java_home(root)
    return tuple(f"{home}/{folder}" for folder in jdk_facts().library_folders) if home else ()


def jdk_library(root: Root, name: str) -> str | None:
    return next(filter(root.library_at, (f"{folder}/{name}" for folder in jdk_folders(root))), None)


def _font_folders(root: Root) -> Iterator[str]:
    environment = root.start.environment
    folder = environment.get("FONTCONFIG_PATH", jdk_facts().fontconfig_folder)
    main = posixpath.join(folder, environment.get("FONTCONFIG_FILE", "fonts.conf"))
    for path in (main, f"{folder}/local.conf", *root.files.matching("conf.d/*.conf", folder)):
        for named in re.findall(r"<dir\b[^<>]*>\s*([/~][^<]*)</dir>", root.files.text_of(path)):
            yield re.sub("^~", lambda _: environment.get("HOME", "/"), named.strip())
    yield from jdk_facts().usual_font_folders
    if home := java_home(root):
        yield f"{home}/lib/fonts"


def has_a_font(root: Root) -> bool:
    paths = (path for folder in _font_folders(root) for path in root.files.walk(root.files.resolve(folder)))
    return any(matches(path, jdk_facts().font_files) and root.files.has_file(path) for path in paths)
