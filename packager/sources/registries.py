"""Turns a package's name into its URL, through the registry's client library and the user's settings."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from packager.errors import DamagedError, MissingError, TransientError
from packager.recipes.keys import Source
from packager.sources import maven_settings, net, pypi
from packager.sources.conda_settings import conda_settings
from packager.sources.package_urls import package_url

T = TypeVar("T")
log = logging.getLogger(__name__)


def file_name(source: Source) -> str:
    if source.maven:
        _group, *artifact_version_classifier = source.maven.split(":")
        return "-".join(artifact_version_classifier) + ".jar"
    if source.url:
        return net.file_name(source.url) or "download"
    return Path(source.pypi or source.conda or source.path or "").name


def _default_url(source: Source) -> str:
    from packageurl.contrib.purl2url import get_download_url

    return str(get_download_url(package_url(source)))  # type: ignore[no-untyped-call]


def conda_channels() -> list[str]:
    """Returns the URLs of the user's mirrors of conda-forge, or else that of the channel itself."""
    any_package = Source(conda="noarch/any-1-0.conda", sha256="0" * 64)
    public = _default_url(any_package).rsplit("/", 2)[0]
    return sorted(conda_settings().mirrors, key=public.__eq__) or [public]


def from_any(urls: Sequence[str], read: Callable[[str], T]) -> T:
    """Tries each mirror in turn. If none works, the first one's error is raised."""
    errors = []
    for url in urls:
        try:
            return read(url)
        except (MissingError, TransientError, DamagedError, net.RefusedError) as error:
            log.info("%s", error.statement)
            errors.append(error)
    raise errors[0]


def _maven_path(coordinates: str) -> str:
    group, artifact, version, *_ = coordinates.split(":")
    return f"{group.replace('.', '/')}/{artifact}/{version}"


def locate(source: Source) -> list[str]:
    """Returns its URL on each mirror. A URL holds the password, if the user's settings have one for it."""
    if wheel := source.pypi:
        return [net.retrying(lambda: pypi.wheel_url(wheel))]
    if source.conda:
        return [f"{channel}/{source.conda}" for channel in conda_channels()]
    if source.maven and (mirror := maven_settings.mirror_of_central()):
        return [f"{net.checked_mirror(mirror, 'The mirror of Maven')}/{_maven_path(source.maven)}/{file_name(source)}"]
    return [source.url or _default_url(source)]


def access_to(source: Source, url: str) -> net.Access:
    if source.maven:
        return net.Access(proxy=maven_settings.proxy_for(url))
    if source.conda:
        return conda_settings().access(url)
    return pypi.pip_settings().access if source.pypi else net.DEFAULT_ACCESS
