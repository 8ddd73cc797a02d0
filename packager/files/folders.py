"""Folders of this machine as file trees."""

import os
import stat
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO

from packager.files import disk
from packager.files.tree import Entry, FileTree


class RootFolder(FileTree):
    """The root of another system. Its symbolic links are followed within it."""

    def __init__(self, top: Path) -> None:
        self.top = top

    def entry(self, path: str) -> Entry | None:
        try:
            status = (self.top / path).lstat()
            target = (self.top / path).readlink().as_posix() if stat.S_ISLNK(status.st_mode) else ""
        except (OSError, ValueError):
            return None
        return Entry(status.st_mode, status.st_size, target, status.st_uid, status.st_gid)

    def names_in(self, folder: str) -> list[str]:
        return sorted(path.name for path in (self.top / folder).glob("*")) if self.has_folder(folder) else []

    def open(self, path: str) -> AbstractContextManager[IO[bytes]]:
        return (self.top / self.resolve(path)).open("rb")

    def unpacked(self, path: str) -> Path | None:
        """An absolute link cannot be used, since this machine would follow it into its own files."""
        real = self.resolve(path)
        is_usable = self.has_file(real) and (real == path or (self.top / path).resolve() == (self.top / real).resolve())
        return self.top / path if is_usable else None


class Folder(RootFolder):
    """An ordinary folder, whose symbolic links may lead anywhere. With `only`, just those files are listed."""

    def __init__(self, top: Path, only: Sequence[str] | None = None) -> None:
        super().__init__(top)
        self.paths = list(disk.walk(top)) if only is None else only

    def entry(self, path: str) -> Entry | None:
        try:
            status = os.stat(f"{self.top}/{path}")  # noqa: PTH116 - a Path would cost more than the call
        except (OSError, ValueError):
            return None
        return Entry(status.st_mode, status.st_size)

    def resolve(self, path: str) -> str:
        return path
