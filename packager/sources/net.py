"""HTTP reads with time-outs and retries. Proxies and certificates follow the usual variables."""

import logging
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import IO, TYPE_CHECKING, Any, TypeVar, cast
from urllib.parse import SplitResult, unquote, urlsplit

from packager.credentials import without_credentials
from packager.errors import ForbiddenError, MissingError, PackagerError, TransientError, UsageError
from packager.files import disk
from packager.support.parallel import stop_if_abandoned

if TYPE_CHECKING:
    import requests

TIMEOUT = (15, 120)  # seconds to connect, and to wait for data
PAUSES = (0.2, 0.5, 1.5, 4.0)

T = TypeVar("T")
log = logging.getLogger(__name__)


class NotFoundError(MissingError):
    """The server says that there is no such file, and not only that it may not be read."""


class RefusedError(PackagerError):
    """The server refused the request, and would again."""


@dataclass(frozen=True)
class Access:
    """What a private package index asks of a connection, beyond a password."""

    ca_bundle: str | None = None
    client_certificate: str | None = None
    trusted_hosts: tuple[str, ...] = ()  # their certificates are not checked
    proxy: str | None = None


DEFAULT_ACCESS = Access()


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def split(url: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        _ = parts.port  # checked only when it is read
    except ValueError:
        raise UsageError("is not a valid URL", "Correct it.", file=redacted(url)) from None
    return parts


def local_path(location: str) -> str:
    """Returns the path of a `file:` URL. Anything else is returned as it is."""
    if not location.lower().startswith("file:"):
        return location
    from urllib.request import url2pathname

    return url2pathname(split(location).path)


def redacted(url: str) -> str:
    """Returns the URL without its password and query, either of which can be a credential."""
    if "://" not in url:
        return url
    scheme, _, rest = url.partition("://")
    user_part, _, after = rest.replace("@sha256:", "\0").rpartition("@")
    if "/" not in user_part or ":" in re.sub(r"^[^/]*:\d+/", "", user_part):
        rest = after.replace("\0", "@sha256:")  # whatever its password holds
    return without_credentials(f"{scheme}://{rest}").partition("?")[0].partition("#")[0]


def checked_mirror(url: str, setting: str) -> str:
    """Refuses an address whose password could be taken for a host or a path. The error shows none of it."""
    has_plain_form = re.fullmatch(r"https?://([^/@?#\s\[\]\\]*@)?[\w.:\[\]-]+(/[^@\s]*)?|file:/.*", url, re.IGNORECASE)
    with suppress(UsageError):
        if has_plain_form and split(url):
            return url.rstrip("/")
    fix = "Start it with https://. In its user name and password, write signs as %2F, %40 and so on."
    raise UsageError(f"{setting} is not a valid URL", fix)


def file_name(url: str) -> str:
    return split(redacted(url)).path.rpartition("/")[2]


def retrying(attempt: Callable[[], T], also: tuple[type[PackagerError], ...] = ()) -> T:
    worth_retrying: tuple[type[PackagerError], ...] = (TransientError, *also)
    for pause in PAUSES:
        try:
            return attempt()
        except worth_retrying as error:
            stop_if_abandoned()
            log.info("Trying again: %s", error)
            time.sleep(pause)
    return attempt()


def _check_status(url: str, status: int) -> None:
    if status in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
        error_type = ForbiddenError if status == HTTPStatus.FORBIDDEN else NotFoundError
        raise error_type(f"is not available (HTTP {status})", "Check the address and your access to it.", file=url)
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in (
        HTTPStatus.REQUEST_TIMEOUT,
        HTTPStatus.TOO_MANY_REQUESTS,
    ):
        raise TransientError(f"answered HTTP {status}", "Try again later.", file=url)
    if status >= HTTPStatus.BAD_REQUEST and status != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
        raise RefusedError(f"was refused (HTTP {status})", "Check the address and your credentials.", file=url)


def _credentials(url: str) -> "requests.auth.HTTPBasicAuth | None":
    """Returns the credentials in a URL. They are passed on their own, because requests would prefer ~/.netrc."""
    from requests.auth import HTTPBasicAuth

    parts = split(url)
    if parts.username is None:
        return None
    return HTTPBasicAuth(unquote(parts.username).encode(), unquote(parts.password or "").encode())


def get(
    url: str, start: int = 0, access: Access = DEFAULT_ACCESS, conditions: Mapping[str, str] | None = None
) -> AbstractContextManager["requests.Response"]:
    """Asks for a file from the byte `start` on."""
    headers = {"Accept-Encoding": "identity", **(conditions or {})} | ({"Range": f"bytes={start}-"} if start else {})
    return request("GET", url, access, headers=headers)


def _keeping_its_header(prepared: "requests.PreparedRequest") -> "requests.PreparedRequest":
    return prepared


@contextmanager
def request(method: str, url: str, access: Access, **options: Any) -> Iterator["requests.Response"]:
    """Yields a streamed reply. Faults while its body is read are translated too."""
    import requests
    import urllib3

    from packager.sources.trusted_hosts import session_trusting

    try:
        with (
            session_trusting(access.trusted_hosts) as session,
            session.request(
                method,
                url,
                auth=_keeping_its_header if "Authorization" in options.get("headers", ()) else _credentials(url),
                verify=access.ca_bundle or True,
                cert=access.client_certificate,
                proxies={"http": access.proxy, "https": access.proxy} if access.proxy else None,
                allow_redirects=method == "GET",
                stream=True,
                timeout=TIMEOUT,
                **options,
            ) as response,
        ):
            stop_if_abandoned()
            _check_status(redacted(url), response.status_code)
            yield response
    except (requests.exceptions.InvalidURL, urllib3.exceptions.LocationValueError):
        raise UsageError("is not a valid URL", "Correct it.", file=redacted(url)) from None
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        fix = "Check the network and proxy settings."
        if isinstance(error, requests.exceptions.SSLError):
            fix = "If its certificate is a private one, name its authority in REQUESTS_CA_BUNDLE or pip's `cert`."
        raise TransientError(f"Cannot read {redacted(url)} ({type(error).__name__})", fix) from None


def body(response: "requests.Response") -> Iterator[bytes]:
    """Yields the bytes as stored, even where a server labels a `.gz` file with a Content-Encoding."""
    return disk.chunks(cast("IO[bytes]", response.raw))
