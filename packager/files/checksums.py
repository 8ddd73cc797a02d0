"""The state of a folder's files at one moment, and reading them again with proof that they have not changed."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from packager.errors import ChangedError
from packager.files import disk
from packager.support.parallel import run_on_files

PART_SIZE = 16 << 20  # also that of the parts of an upload, whose checksums these are


def part_digests(pieces: Iterable[bytes]) -> tuple[bytes, ...]:
    """Returns the SHA-256 of each part of a stream. An empty stream has one part."""
    digests, room = [hashlib.sha256()], PART_SIZE
    for piece in pieces:
        rest = memoryview(piece)
        while rest:
            if room == 0:
                digests.append(hashlib.sha256())
                room = PART_SIZE
            taken, rest = rest[:room], rest[room:]
            digests[-1].update(taken)
            room -= len(taken)
    return tuple(digest.digest() for digest in digests)


@dataclass(frozen=True)
class HashedFile:
    path: Path
    size: int
    digests: tuple[bytes, ...]

    def read_part(self, index: int) -> bytes:
        data = b""
        if self.path.is_file():
            with self.path.open("rb") as file:
                file.seek(index * PART_SIZE)
                data = file.read(PART_SIZE)
        if hashlib.sha256(data).digest() != self.digests[index]:
            raise changed_error(self.path)
        return data

    def parts(self) -> Iterator[bytes]:
        return map(self.read_part, range(len(self.digests)))


def changed_error(path: Path) -> ChangedError:
    return ChangedError(
        "changed after it was checked, so it was not published",
        "Let `packager bundle` finish, then run this again.",
        file=path,
    )


def hash_file(path: Path) -> HashedFile:
    with path.open("rb") as file:
        digests = part_digests(disk.chunks(file))
        return HashedFile(path, file.tell(), digests)


def hash_files(folder: Path, names: Iterable[str] | None = None) -> dict[str, HashedFile]:
    """Returns the named files, or all that lie below the folder."""
    names = list(disk.walk(folder) if names is None else names)
    paths = [folder / name for name in names]
    return dict(zip(names, run_on_files(hash_file, paths, (path.stat().st_size for path in paths)), strict=True))


def digest_of(files: Mapping[str, HashedFile]) -> str:
    """Returns one hash for the names and contents of several files."""
    listing = sorted((name, file.digests) for name, file in files.items())
    return hashlib.sha256(ascii(listing).encode()).hexdigest()
