"""One read-only view of files, whether they lie in a folder, a zip, a tar, an image's layers or a jlink image.

Paths are relative to the tree's root. An absolute symbolic link starts at that root, and no link leads out of it.
"""

import posixpath
import stat
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple

from packager.errors import MissingError
from packager.files import disk
from packager.files.resources import MAX_TEXT

MAX_LINK_DEPTH = 16
NOWHERE = "\0"  # where a loop of links leads


PortableReader = Callable[[int], Iterator[bytes]]


class Entry(NamedTuple):
    """A file, a folder or a symbolic link in a tree."""

    mode: int  # as `stat` gives it, with the bits for the type
    size: int = 0
    link_target: str = ""
    user: int = 0
    group: int = 0


FOLDER = Entry(stat.S_IFDIR | 0o755)


def file_entry(size: int, mode: int = 0o644) -> Entry:
    return Entry(stat.S_IFREG | stat.S_IMODE(mode), size)


def link_entry(target: str) -> Entry:
    return Entry(stat.S_IFLNK | 0o777, link_target=target)


class FileTree(ABC):
    top: Path  # the folder of this machine in which its files lie, or into which they are unpacked

    @abstractmethod
    def entry(self, path: str) -> Entry | None:
        """Returns what lies at exactly this path. No symbolic link is followed."""

    @abstractmethod
    def names_in(self, folder: str) -> list[str]:
        """Lists a folder whose path has no symbolic link in it, in alphabetical order."""

    @abstractmethod
    def open(self, path: str) -> AbstractContextManager[IO[bytes]]: ...

    @cached_property
    def paths(self) -> Sequence[str]:
        """Lists every file, including the symbolic links that lead to one."""
        return list(filter(self.has_file, self.walk("")))

    def link_target(self, path: str) -> str | None:
        entry = self.entry(path)
        return entry.link_target if entry and stat.S_ISLNK(entry.mode) else None

    def resolve(self, path: str) -> str:
        """Follows every symbolic link in a path."""
        done: list[str] = []
        pending, links = path.split("/")[::-1], 0
        while pending:
            step = pending.pop()
            if step == "..":
                done = done[:-1]
            elif step not in ("", "."):
                target = self.link_target("/".join([*done, step]))
                if target is None:
                    done.append(step)
                elif (links := links + 1) > MAX_LINK_DEPTH:
                    return NOWHERE
                else:
                    done = [] if target.startswith("/") else done
                    pending += target.split("/")[::-1]
        return "/".join(done)

    def stat(self, path: str) -> Entry:
        """Returns what a path leads to. The mode is 0 if nothing is there."""
        return self.entry(self.resolve(path)) or Entry(0)

    def has_file(self, path: str) -> bool:
        return stat.S_ISREG(self.stat(path).mode)

    def has_folder(self, path: str) -> bool:
        return stat.S_ISDIR(self.stat(path).mode)

    def is_executable(self, path: str) -> bool:
        return bool(self.stat(path).mode & stat.S_IXUSR)

    def starts(self, paths: Sequence[str], size: int) -> Iterator[bytes]:
        """Reads the first bytes of each of these files."""
        for path in paths:
            with self.open(path) as file:
                yield file.read(size)

    def portable_reader(self, _paths: Sequence[str], /) -> PortableReader | None:
        """Returns `starts` for these files as a function that another process can run, if there is such a thing."""
        return None

    def text_of(self, path: str) -> str:
        """Reads a small text file. The result is empty if there is no such file."""
        start = b"".join(self.starts([self.resolve(path)], MAX_TEXT)) if self.has_file(path) else b""
        return start.decode(errors="replace")

    def unpacked(self, path: str) -> Path | None:
        """Puts a file at its own path below `top`, even if that path is a link. Returns None if there is no file."""
        if not self.has_file(path):
            return None
        if not (self.top / path).exists():
            with self.open(path) as content:
                write_entry(self.top / path, disk.chunks(content), self.stat(path))
        return self.top / path

    def file(self, path: str) -> Path:
        """Does the same for a file that must exist."""
        if place := self.unpacked(path):
            return place
        raise MissingError("does not exist", "Check the path.", file=self.top / path)

    def file_at(self, path: str) -> Path | None:
        """Returns the file of this machine that a path leads to."""
        return self.unpacked(self.resolve(path))

    def matching(self, pattern: str, folder: str = "/") -> list[str]:
        """Returns the absolute paths that a shell pattern finds."""
        paths = [folder]
        for step in filter(None, pattern.split("/")):
            listings = ((path, self.names_in(self.resolve(path))) for path in paths)
            paths = [
                posixpath.join(path, name) for path, names in listings for name in names if fnmatchcase(name, step)
            ]
        return paths

    def walk(self, folder: str, leaving_out: tuple[str, ...] = ()) -> Iterator[str]:
        """Lists the files and links below a folder. No link is followed."""
        pending = [folder]
        while pending:
            path = pending.pop()
            if not stat.S_ISDIR((self.entry(path) or Entry(0)).mode):
                yield path
            elif path not in leaving_out:
                pending += (posixpath.join(path, name) for name in reversed(self.names_in(path)))


def write_entry(place: Path, pieces: Iterable[bytes], entry: Entry) -> None:
    place.parent.mkdir(parents=True, exist_ok=True)
    with place.open("wb") as file:
        file.writelines(pieces)
    place.chmod(0o755 if entry.mode & stat.S_IXUSR else 0o644)


class ListedTree(FileTree):
    """A tree that is given as a list of files and links, as in an archive. Its folders follow from their paths."""

    entries: dict[str, Entry]

    @cached_property
    def _names_by_folder(self) -> dict[str, set[str]]:
        folders: dict[str, set[str]] = {"": set()}
        for parts in (path.split("/") for path in self.entries):
            for depth, name in enumerate(parts):
                folders.setdefault("/".join(parts[:depth]), set()).add(name)
        return folders

    @cached_property
    def paths(self) -> Sequence[str]:
        return [path for path, entry in self.entries.items() if not entry.link_target or self.has_file(path)]

    def entry(self, path: str) -> Entry | None:
        return self.entries.get(path) or (FOLDER if path in self._names_by_folder else None)

    def link_target(self, path: str) -> str | None:
        return self.entries.get(path, FOLDER).link_target or None

    def has_file(self, path: str) -> bool:
        return self.resolve(path) in self.entries

    def resolve(self, path: str) -> str:
        return path if stat.S_ISREG(self.entries.get(path, FOLDER).mode) else super().resolve(path)

    def names_in(self, folder: str) -> list[str]:
        return sorted(self._names_by_folder.get(folder, ()))
