"""HTTP reads with time-outs and retries. Proxies and certificates follow the usual variables."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, TypeVar, cast
from urllib.parse import urlsplit

from packager import disk
from packager.errors import MissingError, PackagerError, TransientError

if TYPE_CHECKING:
    import requests

TIMEOUT = (15, 120)
PAUSES = (0.2, 0.5, 1.5, 4.0)

T = TypeVar("T")
log = logging.getLogger(__name__)


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def local_path(location: str) -> str:
    """The path of a `file:` URL. Anything else is returned as it is."""
    if not location.lower().startswith("file:"):
        return location
    from urllib.request import url2pathname

    return url2pathname(urlsplit(location).path)


def redacted(url: str) -> str:
    """The URL without its password and query, either of which can be a credential."""
    scheme, _, rest = url.partition("://")
    host, slash, path = rest.partition("?")[0].partition("#")[0].partition("/")
    return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}" if rest else url


def file_name(url: str) -> str:
    return urlsplit(url).path.rpartition("/")[2]


def retrying(attempt: Callable[[], T], also: tuple[type[PackagerError], ...] = ()) -> T:
    passing: tuple[type[PackagerError], ...] = (TransientError, *also)
    for pause in PAUSES:
        try:
            return attempt()
        except passing as error:
            log.info("Trying again: %s", error)
            time.sleep(pause)
    return attempt()


def _check(url: str, status: int) -> None:
    # A bucket that may not be listed answers 403 for a key it lacks.
    if status in (403, 404, 410):
        raise MissingError(f"{url} is not served (HTTP {status}). Check the address and your access to it.")
    if status >= 500 or status in (408, 429):
        raise TransientError(f"{url} answered HTTP {status}. Try again later.")
    if status >= 400 and status != 416:
        raise PackagerError(f"{url} was refused (HTTP {status}). Check the address and your credentials.")


@contextmanager
def get(url: str, start: int = 0) -> Iterator["requests.Response"]:
    """A streamed reply. Faults while its body is read are translated too."""
    import requests
    import urllib3

    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    try:
        with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT) as response:
            _check(redacted(url), response.status_code)
            yield response
    except (requests.exceptions.InvalidURL, urllib3.exceptions.LocationValueError):
        raise PackagerError(f"{redacted(url)} is not a valid URL. Correct it.") from None
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        raise TransientError(
            f"Cannot read {redacted(url)} ({type(error).__name__}). Check the network and proxy settings."
        ) from None


def body(response: "requests.Response") -> Iterator[bytes]:
    """The bytes as stored, even where a server labels a `.gz` file with a Content-Encoding."""
    return disk.chunks(cast("IO[bytes]", response.raw))
