"""Finds a wheel in the package indexes that pip is set to use."""

import configparser
import os
import ssl
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, cast

import platformdirs

from packager.errors import MissingError, PackagerError, TransientError
from packager.files import disk
from packager.files.resources import read_text
from packager.sources import net

if TYPE_CHECKING:
    import unearth
    from unearth.fetchers import Fetcher

_SECTIONS = ("global", "download", "install")  # a later one overrides an earlier one
_TRUE = ("1", "true", "yes", "on")


@dataclass(frozen=True)
class PipSettings:
    index_url: str | None
    extra_index_urls: list[str]
    find_links: list[str]
    no_index: bool
    access: net.Access


def _configuration_files() -> Iterator[Path]:
    """Yields pip's files as its manual lists them: the machine's, the user's, the environment's, and the one named."""
    name = "pip.ini" if sys.platform == "win32" else "pip.conf"
    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return
    for folder in platformdirs.site_config_dir("pip", False, multipath=True).split(os.pathsep):
        yield Path(folder, name)
    if sys.platform == "linux":
        yield Path("/etc", name)
    if not (named and Path(named).exists()):
        yield Path.home() / ("pip" if sys.platform == "win32" else ".pip") / name
        if sys.platform == "darwin":
            yield Path.home() / ".config" / "pip" / name
        yield platformdirs.user_config_path("pip", False, roaming=True) / name
    yield Path(sys.prefix, name)
    if named:
        yield Path(named)


def _pip_options() -> dict[str, str]:
    parser = configparser.RawConfigParser(strict=False)
    for path in filter(Path.is_file, _configuration_files()):
        try:
            parser.read_string(read_text(path))
        except configparser.Error:  # its text would quote the line, which can hold a password
            raise PackagerError("is not a valid pip configuration file", "Correct it.", file=path) from None
    options = [option for section in _SECTIONS if parser.has_section(section) for option in parser.items(section)]
    options += [(name.removeprefix("PIP_"), value) for name, value in os.environ.items() if name.startswith("PIP_")]
    return {name.lower().replace("_", "-").removeprefix("--"): value.strip() for name, value in options if value}


def _file_option(options: dict[str, str], name: str) -> str | None:
    if name not in options:
        return None
    path = disk.user_path(options[name])
    if not path.exists():
        raise PackagerError(f"pip's `{name}` setting names {path}, which does not exist", "Correct it.")
    return str(path)


def pip_settings() -> PipSettings:
    options = _pip_options()
    return PipSettings(
        index_url=options.get("index-url"),
        extra_index_urls=options.get("extra-index-url", "").split(),
        find_links=options.get("find-links", "").split(),
        no_index=options.get("no-index", "").lower() in _TRUE,
        access=net.Access(
            ca_bundle=_file_option(options, "cert"),
            client_certificate=_file_option(options, "client-cert"),
            trusted_hosts=tuple(options.get("trusted-host", "").split()),
            proxy=options.get("proxy"),
        ),
    )


def _tls_context(access: net.Access) -> ssl.SSLContext:
    import requests.certs

    authorities = access.ca_bundle or os.environ.get("REQUESTS_CA_BUNDLE")
    if authorities and Path(authorities).is_dir():
        context = ssl.create_default_context(capath=authorities)
    else:
        context = ssl.create_default_context(cafile=authorities or requests.certs.where())  # type: ignore[attr-defined]
    if not authorities:
        context.load_default_certs()
    if access.client_certificate:
        context.load_cert_chain(access.client_certificate)
    return context


def _links(settings: PipSettings, indexes: list[str], project: str) -> list["unearth.Link"]:
    import unearth
    from unearth.auth import MultiDomainBasicAuth
    from unearth.fetchers import PyPIClient

    access = settings.access
    with PyPIClient(trusted_hosts=access.trusted_hosts, verify=_tls_context(access), proxy=access.proxy) as session:
        session.auth = MultiDomainBasicAuth(prompting=False, index_urls=indexes)
        finder = unearth.PackageFinder(
            cast("Fetcher", session), index_urls=indexes, find_links=settings.find_links, ignore_compatibility=True
        )
        if settings.no_index:
            finder.sources = [source for source in finder.sources if source["type"] != "index"]
        return [package.link for package in finder.find_all_packages(project, allow_yanked=True)]


def _with_password(url: str, indexes: list[str]) -> str:
    """As pip does, the password of an index goes to that index's host and to no other."""
    parts = net.split(url)
    same_host = [
        index
        for index in map(net.split, indexes)
        if index.username is not None
        and (index.scheme, index.hostname, index.port) == (parts.scheme, parts.hostname, parts.port)
    ]
    if parts.username is not None or not same_host:
        return url
    nearest = max(same_host, key=lambda index: len(os.path.commonprefix([index.path, parts.path])))  # noqa: RUF071
    return parts._replace(netloc=nearest.netloc).geturl()


def wheel_url(file: str) -> str:
    import unearth

    settings = pip_settings()
    first_index = settings.index_url or unearth.PackageFinder().sources[0]["url"]
    indexes = [first_index, *settings.extra_index_urls]
    for index in filter(net.is_url, indexes):
        net.checked_mirror(index, "An index in pip's settings")
    try:
        links = _links(settings, indexes, project=file.partition("-")[0])
    except Exception as error:  # noqa: BLE001 - unearth passes on the errors of whichever HTTP client it has
        raise TransientError(
            f"Cannot look up {file} ({type(error).__name__})", "Check the network, and pip's index-url, proxy and cert."
        ) from None
    links = [link for link in links if link.filename.lower() == file.lower()]
    if not links:
        raise MissingError(
            f"No package index offers {file}", "Check the name, the network, and pip's index-url and its password."
        )
    local_first = min(links, key=lambda link: not link.is_file)
    return _with_password(local_first.url_without_fragment, [*indexes, *settings.find_links])
