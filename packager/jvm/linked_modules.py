"""The modules of a jlink image as a file tree."""

import io
import struct
import zlib
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO

from packager.binary import jimage
from packager.binary.reader import FormatError
from packager.errors import DamagedError
from packager.files.tree import ListedTree, file_entry

LINKED_MODULES = "lib/modules"  # below the JDK's home
MAX_RESOURCE = 1 << 30  # of a jlink image, whose resources are read whole


@contextmanager
def _reading_image(path: Path, label: str) -> Iterator[IO[bytes]]:
    try:
        with path.open("rb") as file:
            yield file
    except (FormatError, struct.error, zlib.error, IndexError, ValueError) as error:
        cause = str(error) if isinstance(error, FormatError) else "is not a complete jlink image"
        raise DamagedError(cause, "Link it again, without --compress=1.", file=label) from None


class LinkedModules(ListedTree):
    """The modules of a jlink image, apart from the JDK's. Each resource lies under its module's name."""

    def __init__(self, path: Path, label: str, jdk_prefixes: tuple[str, ...]) -> None:
        self._path, self._label = path, label
        with _reading_image(path, label) as file:
            self._image = jimage.Image(file)
            own = [each for each in self._image.resources() if not each.module.startswith(jdk_prefixes)]
        self._resources = {f"{each.module}/{each.name}": each for each in own}
        self.entries = dict.fromkeys(sorted(self._resources), file_entry(0))
        self.class_folders = tuple(sorted({f"{each.module}/" for each in own}))

    def open(self, path: str) -> AbstractContextManager[IO[bytes]]:
        (content,) = self.starts([path], MAX_RESOURCE)
        return io.BytesIO(content)

    def starts(self, paths: Sequence[str], size: int) -> Iterator[bytes]:
        with _reading_image(self._path, self._label) as file:
            for path in paths:
                yield self._image.read(file, self._resources[path], size)
