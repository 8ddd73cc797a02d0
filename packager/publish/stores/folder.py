"""A folder as a store. One lock makes its writes conditional."""

import hashlib
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from packager.errors import MissingError
from packager.files import disk
from packager.files.checksums import HashedFile, hash_file
from packager.formats.release_directory import ReleaseDirectory
from packager.publish.stores import State, Stored
from packager.support.parallel import Progress, stop_if_abandoned


class FolderStore:
    def __init__(self, root: Path) -> None:
        self.root, self._tree = root, ReleaseDirectory(str(root))

    def label(self, key: str) -> str:
        return str(self.root / key)

    def get(self, key: str) -> Stored | None:
        try:
            data = self._tree.read(key)
        except MissingError:
            return None
        return Stored(data, hashlib.sha256(data).hexdigest())

    def put_if(self, key: str, data: bytes, tag: str | None) -> bool:
        with disk.locked(self.root / disk.LOCK):
            current = self.get(key)
            if tag != (current.tag if current else None):
                return False
            # Under the lock one temporary name is enough, and a rerun reuses what a kill left.
            with disk.replacing((self.root / key).resolve(), "new") as temporary:
                temporary.write_bytes(data)
        return True

    def delete(self, key: str) -> None:
        with disk.locked(self.root / disk.LOCK):
            (self.root / key).unlink(missing_ok=True)

    def upload(self, key: str, file: HashedFile, advance: Progress) -> None:
        with (
            disk.locked(self.root / disk.LOCK),
            disk.replacing((self.root / key).resolve(), "new") as temporary,
            temporary.open("wb") as copy,
        ):
            for part in file.parts():
                stop_if_abandoned()
                advance(copy.write(part))

    def compare(self, key: str, file: HashedFile) -> State:
        if not (self.root / key).is_file():
            return "absent"
        return "same" if hash_file(self.root / key).digests == file.digests else "unknown"

    def open(self, key: str) -> AbstractContextManager[Iterator[bytes]]:
        return self._tree.open(key)

    def folders_in(self, folder: str) -> list[str]:
        return sorted(path.name for path in (self.root / folder).glob("*") if path.is_dir())
