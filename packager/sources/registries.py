"""Turns a package's name into its URL, through the registry's client library and the user's settings."""

import ast
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

from packager import net
from packager.errors import MissingError, PackagerError, TransientError
from packager.recipe import Source


def file_name(source: Source) -> str:
    if source.maven:
        return "-".join(source.maven.split(":")[1:]) + ".jar"
    if source.url:
        return net.file_name(source.url) or "download"
    return Path(source.pypi or source.conda or source.path or "").name


def _pip_settings() -> dict[str, list[str]]:
    command = [sys.executable, "-m", "pip", "config", "list"]
    listing = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    values = dict(line.split("=", 1) for line in listing.splitlines() if "=" in line)
    return {
        key.removeprefix(section): ast.literal_eval(value).split()
        for section in ("global.", "download.", "install.", ":env:.")  # the last one wins
        for key, value in values.items()
        if key.startswith(section)
    }


def _pypi_url(file: str) -> str:
    import unearth

    settings = _pip_settings()
    indexes = settings.get("index-url") or [source["url"] for source in unearth.PackageFinder().sources]
    indexes += settings.get("extra-index-url", [])
    offline = "".join(settings.get("no-index", [])).lower() in ("1", "true", "yes", "on")
    finder = unearth.PackageFinder(
        index_urls=indexes,
        find_links=settings.get("find-links", []),
        trusted_hosts=settings.get("trusted-host", []),
        ignore_compatibility=True,
    )
    finder.sources = [source for source in finder.sources if not offline or source["type"] != "index"]
    try:
        packages = list(finder.find_all_packages(file.partition("-")[0], allow_yanked=True))
    except Exception as error:  # noqa: BLE001 - unearth passes on the errors of whichever HTTP client it has
        raise TransientError(
            f"Cannot look up {file} ({type(error).__name__}). Check the network, the proxy and pip's index-url."
        ) from None
    links = [package.link for package in packages if package.link.filename.lower() == file.lower()]
    if not links:
        raise MissingError(f"No package index offers {file}. Check the name, the network and pip's index-url.")
    return min(links, key=lambda link: not link.is_file).url_without_fragment


def _conda_mirror() -> str | None:
    import yaml

    if alias := os.environ.get("CONDA_CHANNEL_ALIAS") or os.environ.get("MAMBA_CHANNEL_ALIAS"):
        return alias
    path = Path(os.environ.get("CONDARC") or Path.home() / ".condarc")
    try:
        settings = (yaml.safe_load(path.read_bytes()) if path.is_file() else None) or {}
        mirror = (settings.get("custom_channels") or {}).get("conda-forge") or settings.get("channel_alias")
    except (yaml.YAMLError, AttributeError):
        raise PackagerError(f"{path} is not a YAML table of conda settings. Correct it.") from None
    return str(mirror) if mirror else None


def _maven_mirror() -> str | None:
    if url := os.environ.get("MVNW_REPOURL"):
        return url
    path = Path.home() / ".m2" / "settings.xml"
    try:
        mirrors = ElementTree.parse(path).findall(".//{*}mirror") if path.is_file() else []
    except ElementTree.ParseError as error:
        raise PackagerError(f"{path} is not valid XML ({error}). Correct it.") from None
    for mirror in mirrors:
        serves = {name.strip() for name in mirror.findtext("{*}mirrorOf", "").split(",")}
        if serves & {"central", "*", "external:*"} and "!central" not in serves:
            return mirror.findtext("{*}url", "").strip()
    return None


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
    if mirror := _maven_mirror():
        return f"{mirror.rstrip('/')}/{group.replace('.', '/')}/{artifact}/{version}/{file}"
    return _default_url(f"pkg:maven/{group}/{artifact}@{version}" + "".join(f"?classifier={c}" for c in classifier))


def locate(source: Source) -> str:
    if wheel := source.pypi:
        return net.retrying(lambda: _pypi_url(wheel))
    if source.conda:
        return _conda_url(source.conda)
    return _maven_url(source.maven, file_name(source)) if source.maven else source.url or ""
