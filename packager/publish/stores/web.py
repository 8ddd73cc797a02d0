"""A web server that takes PUT as a store, as Maven repositories and WebDAV do."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from urllib.parse import quote

from packager.errors import MissingError
from packager.files.checksums import HashedFile
from packager.files.resources import MAX_TEXT
from packager.publish.stores import Stored
from packager.sources import maven_settings, net
from packager.support.parallel import Progress


class _Body:
    """Has a length, so that it is sent with one."""

    def __init__(self, file: HashedFile, advance: Progress) -> None:
        self._file, self._advance = file, advance

    def __len__(self) -> int:
        return self._file.size

    def __iter__(self) -> Iterator[bytes]:
        for part in self._file.parts():
            yield part
            self._advance(len(part))


class WebStore:
    def __init__(self, url: str) -> None:
        """The URL holds the credentials."""
        self._url, self._access = url.rstrip("/"), net.Access(proxy=maven_settings.proxy_for(url))

    def _url_of(self, key: str) -> str:
        return f"{self._url}/{quote(key)}"

    def label(self, key: str) -> str:
        return net.redacted(self._url_of(key))

    def get(self, key: str) -> Stored | None:
        def attempt() -> Stored | None:
            with suppress(net.NotFoundError), net.get(self._url_of(key), access=self._access) as response:
                data = response.raw.read(MAX_TEXT + 1, decode_content=True)
                return Stored(data, hashlib.sha256(data).hexdigest())
            return None

        return net.retrying(attempt)

    def _put(self, key: str, body: bytes | _Body) -> None:
        def attempt() -> None:
            with net.request("PUT", self._url_of(key), self._access, data=body) as response:
                if response.status_code >= HTTPStatus.MULTIPLE_CHOICES:
                    raise MissingError("is redirected", "Give the repository's own address.", file=self.label(key))

        net.retrying(attempt)

    def put_if(self, key: str, data: bytes, tag: str | None) -> bool:
        """Such servers have no conditional writes, so a second publisher could come between the two requests."""
        current = self.get(key)
        if tag != (current.tag if current else None):
            return False
        self._put(key, data)
        return True

    def upload(self, key: str, file: HashedFile, advance: Progress) -> None:
        self._put(key, _Body(file, advance))

    @contextmanager
    def open(self, key: str) -> Iterator[Iterator[bytes]]:
        with net.get(self._url_of(key), access=self._access) as response:
            yield net.body(response)
