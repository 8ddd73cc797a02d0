"""Turns a package's name into its URL, through the registry's client library and the user's settings."""

from pathlib import Path

from packager.recipes.keys import Source
from packager.sources import maven_settings, net, pypi
from packager.sources.conda_settings import conda_settings
from packager.sources.package_urls import package_url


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


def conda_channel() -> str:
    """Returns the URL of conda-forge, or of the user's mirror of it."""
    any_package = Source(conda="noarch/any-1-0.conda", sha256="0" * 64)
    return conda_settings().mirror or _default_url(any_package).rsplit("/", 2)[0]


def _maven_path(coordinates: str) -> str:
    group, artifact, version, *_ = coordinates.split(":")
    return f"{group.replace('.', '/')}/{artifact}/{version}"


def locate(source: Source) -> str:
    """The URL holds the password, if the user's settings have one for it."""
    if wheel := source.pypi:
        return net.retrying(lambda: pypi.wheel_url(wheel))
    if source.conda:
        return f"{conda_channel()}/{source.conda}"
    if source.maven and (mirror := maven_settings.mirror_of_central()):
        return f"{mirror.rstrip('/')}/{_maven_path(source.maven)}/{file_name(source)}"
    return source.url or _default_url(source)


def access_to(source: Source) -> net.Access:
    if source.maven:
        return net.Access(proxy=maven_settings.proxy_for(locate(source)))
    if source.conda:
        return conda_settings().access(locate(source))
    return pypi.pip_settings().access if source.pypi else net.DEFAULT_ACCESS
