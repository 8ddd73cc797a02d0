"""pip's `trusted-host` for requests: only those hosts' certificates go unchecked, even after a redirect."""

import warnings
from collections.abc import Iterable
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import InsecureRequestWarning
from urllib3.util import parse_url

HTTPS_PORT = 443


class _UncheckedAdapter(HTTPAdapter):
    def send(self, *arguments: Any, **options: Any) -> requests.Response:
        with warnings.catch_warnings(action="ignore", category=InsecureRequestWarning):
            options["verify"] = False
            return super().send(*arguments, **options)


class _Session(requests.Session):
    def __init__(self, trusted: Iterable[str]) -> None:
        super().__init__()
        self._trusted = {host.lower() for host in trusted}
        self.mount("unchecked", _UncheckedAdapter())

    def get_adapter(self, url: str) -> Any:
        parts = parse_url(url)
        if self._trusted & {parts.host, f"{parts.host}:{parts.port or HTTPS_PORT}"}:
            return self.adapters["unchecked"]
        return super().get_adapter(url)


def session_trusting(hosts: Iterable[str]) -> requests.Session:
    """Returns a session that does not check these hosts' certificates. Each is `host` or `host:port`."""
    return _Session(hosts)
