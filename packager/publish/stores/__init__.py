"""Places to publish to. All that `publish` needs of one is the `Store` interface."""

import random
import time
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager
from typing import Literal, NamedTuple, Protocol

from packager.errors import PackagerError, UsageError
from packager.files import disk
from packager.files.checksums import HashedFile
from packager.formats.release_directory import index_bytes, index_lines
from packager.support.parallel import Progress

MERGE_ATTEMPTS = 60

State = Literal["absent", "same", "unknown"]


class Stored(NamedTuple):
    data: bytes
    tag: str  # changes whenever the data does


class FileStore(Protocol):
    """All that a Maven repository needs."""

    def label(self, key: str) -> str: ...

    def get(self, key: str) -> Stored | None:
        """Reads a small object."""

    def put_if(self, key: str, data: bytes, tag: str | None) -> bool:
        """Writes a small object only if it still has `tag` or, for None, does not exist."""

    def upload(self, key: str, file: HashedFile, advance: Progress) -> None:
        """Writes the bytes that were hashed, or else nothing."""

    def open(self, key: str) -> AbstractContextManager[Iterator[bytes]]: ...


class Store(FileStore, Protocol):
    def delete(self, key: str) -> None: ...

    def compare(self, key: str, file: HashedFile) -> State:
        """Returns what the store's own checksum says about an object and a local file."""

    def folders_in(self, folder: str) -> list[str]:
        """Lists the names of the folders in `folder`, which is empty or ends in a slash."""


def read_lines(store: Store, key: str) -> tuple[list[str], str | None]:
    """Returns the lines of an index, with its tag."""
    stored = store.get(key)
    if stored is None:
        return [], None
    return index_lines(stored.data, store.label(key)), stored.tag


def add_lines(store: Store, key: str, new_lines: Collection[str]) -> None:
    """Keeps those that other jobs add at the same time."""
    for attempt in range(1, MERGE_ATTEMPTS + 1):
        lines, tag = read_lines(store, key)
        if set(new_lines) <= set(lines) or store.put_if(key, index_bytes([*lines, *new_lines]), tag):
            return
        time.sleep(random.uniform(0, min(2, 0.05 * attempt)))
    raise PackagerError("keeps changing", "Run this again.", file=store.label(key))


def is_bucket(location: str) -> bool:
    return location.lower().startswith("s3://")


def open_store(destination: str) -> Store:
    if is_bucket(destination):
        from packager.publish.stores.s3 import S3Store

        return S3Store(destination)
    if "://" in destination or not destination:
        raise UsageError("DEST is s3://bucket/prefix or a folder", "For another S3 service, set AWS_ENDPOINT_URL.")
    from packager.publish.stores.folder import FolderStore

    return FolderStore(disk.user_path(destination))
