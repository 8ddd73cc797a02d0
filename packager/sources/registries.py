"""Turns a package's name into its URL, through the registry's client library and the user's settings."""

import os
from pathlib import Path

from packager.config.keys import Source
from packager.errors import PackagerError
from packager.sources import maven_settings, pypi
from packager.support import disk, net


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
        raise PackagerError(f"{path} is not a YAML table of conda settings. Correct it.") from None
    return str(mirror) if mirror else None


def _default_url(purl: str) -> str:
    from packageurl.contrib.purl2url import get_download_url

    return str(get_download_url(purl))  # type: ignore[no-untyped-call]


def _conda_url(reference: str) -> str:
    if mirror := _conda_mirror():
        return f"{mirror.rstrip('/')}/conda-forge/{reference}"
    subdir, _, file = reference.partition("/")
    kind = "conda" if file.endswith(".conda") else "tar.bz2"
    name, version, build = file.removesuffix(f".{kind}").rsplit("-", 2)
    return _default_url(f"pkg:conda/{name}@{version}?build={build}&channel=conda-forge&subdir={subdir}&type={kind}")


def _maven_url(coordinates: str, file: str) -> str:
    group, artifact, version, *classifier = coordinates.split(":")
    if mirror := maven_settings.mirror_of_central():
        return f"{mirror.rstrip('/')}/{group.replace('.', '/')}/{artifact}/{version}/{file}"
    query = f"?classifier={classifier[0]}" if classifier else ""
    return _default_url(f"pkg:maven/{group}/{artifact}@{version}{query}")


def locate(source: Source) -> str:
    """The URL holds the password, if the user's settings have one for it."""
    if wheel := source.pypi:
        return net.retrying(lambda: pypi.wheel_url(wheel))
    if source.conda:
        return _conda_url(source.conda)
    if source.maven:
        return _maven_url(source.maven, file_name(source))
    return source.url or ""


def access_to(source: Source) -> net.Access:
    return pypi.pip_settings().access if source.pypi else net.DEFAULT_ACCESS
