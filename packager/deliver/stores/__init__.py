"""Places to publish to. All that `publish` needs of one is the `Store` interface."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Literal, NamedTuple, Protocol

from packager.errors import UsageError
from packager.support import disk
from packager.support.checksums import HashedFile
from packager.support.parallel import Progress

State = Literal["absent", "same", "unknown"]


class Stored(NamedTuple):
    data: bytes
    tag: str  # changes whenever the data does


class Store(Protocol):
    def label(self, key: str) -> str: ...

    def get(self, key: str) -> Stored | None:
        """A small object."""

    def put_if(self, key: str, data: bytes, tag: str | None) -> bool:
        """Writes a small object only if it still has `tag` or, for None, does not exist."""

    def delete(self, key: str) -> None: ...

    def upload(self, key: str, file: HashedFile, advance: Progress) -> None:
        """Writes the bytes that were hashed, or else nothing."""

    def compare(self, key: str, file: HashedFile) -> State:
        """What the store's own checksum says about an object and a local file."""

    def open(self, key: str) -> AbstractContextManager[Iterator[bytes]]: ...


def open_store(destination: str) -> Store:
    if destination.lower().startswith("s3://"):
        from packager.deliver.stores.s3 import S3Store

        return S3Store(destination)
    if "://" in destination or not destination:
        raise UsageError("DEST is s3://bucket/prefix or a folder. For another S3 service, set AWS_ENDPOINT_URL.")
    from packager.deliver.stores.folder import FolderStore

    return FolderStore(disk.user_path(destination))
