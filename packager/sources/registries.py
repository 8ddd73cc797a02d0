"""Turns a package's name into its URL, through the registry's client library and the user's settings."""

import os
from pathlib import Path

from packager.errors import PackagerError
from packager.files import disk
from packager.recipes.keys import Source
from packager.sources import maven_settings, net, pypi
from packager.sources.package_urls import package_url


def file_name(source: Source) -> str:
    if source.maven:
        _group, *artifact_version_classifier = source.maven.split(":")
        return "-".join(artifact_version_classifier) + ".jar"
    if source.url:
        return net.file_name(source.url) or "download"
    return Path(source.pypi or source.conda or source.path or "").name


def _conda_mirror() -> str | None:
    import yaml

    if alias := os.environ.get("CONDA_CHANNEL_ALIAS") or os.environ.get("MAMBA_CHANNEL_ALIAS"):
        return alias
    path = disk.user_path(os.environ.get("CONDARC") or Path.home() / ".condarc")
    if not path.is_file():
        return None
    try:
        settings = yaml.safe_load(path.read_bytes()) or {}
        mirror = (settings.get("custom_channels") or {}).get("conda-forge") or settings.get("channel_alias")
    except (yaml.YAMLError, AttributeError, ValueError):
        raise PackagerError("is not a YAML table of conda settings", "Correct it.", file=path) from None
    return str(mirror) if mirror else None


def _default_url(source: Source) -> str:
    from packageurl.contrib.purl2url import get_download_url

    return str(get_download_url(package_url(source)))  # type: ignore[no-untyped-call]


def _maven_path(coordinates: str) -> str:
    group, artifact, version, *_ = coordinates.split(":")
    return f"{group.replace('.', '/')}/{artifact}/{version}"


def locate(source: Source) -> str:
    """The URL holds the password, if the user's settings have one for it."""
    if wheel := source.pypi:
        return net.retrying(lambda: pypi.wheel_url(wheel))
    if source.conda and (mirror := _conda_mirror()):
        return f"{mirror.rstrip('/')}/conda-forge/{source.conda}"
    if source.maven and (mirror := maven_settings.mirror_of_central()):
        return f"{mirror.rstrip('/')}/{_maven_path(source.maven)}/{file_name(source)}"
    return source.url or _default_url(source)


def access_to(source: Source) -> net.Access:
    if source.maven:
        return net.Access(proxy=maven_settings.proxy_for(locate(source)))
    return pypi.pip_settings().access if source.pypi else net.DEFAULT_ACCESS
