"""The user's mirror of Maven Central, its credentials and the proxy, from Maven's own settings."""

import os
import re
from pathlib import Path
from urllib.parse import quote
from xml.etree import ElementTree

from packager.errors import PackagerError
from packager.files.names import matches
from packager.sources import net

_VARIABLE = re.compile(r"\$\{(?:env\.(\w+)|user\.home)\}")
_ENCRYPTED = re.compile(r"(?<![\\$])\{.*(?<!\\)\}", re.DOTALL)  # as `mvn --encrypt-password` prints it
USUAL_PROXY_PORT = 8080
_COVERS_CENTRAL = {"central", "*", "external:*"}


def with_credentials(url: str, user: str, password: str) -> str:
    parts = net.split(url)
    if not user or parts.username is not None:
        return url
    return parts._replace(netloc=f"{quote(user, safe='')}:{quote(password, safe='')}@{parts.netloc}").geturl()


def _value(path: Path, element: ElementTree.Element, tag: str) -> str:
    text = element.findtext(f"{{*}}{tag}", "").strip()
    for name in filter(None, _VARIABLE.findall(text)):
        if name not in os.environ:
            raise PackagerError(f"takes a <{tag}> from the environment variable {name}", "Set it.", file=path)
    return _VARIABLE.sub(lambda variable: os.environ[variable[1]] if variable[1] else Path.home().as_posix(), text)


def _credentials(path: Path, element: ElementTree.Element) -> tuple[str, str]:
    """Returns the user and the password of a server or a proxy."""
    if _ENCRYPTED.search(_VARIABLE.sub("", element.findtext("{*}password", ""))):
        raise PackagerError(
            f"has an encrypted password for {_value(path, element, 'id')}, which only Maven can read",
            "Write it as ${env.NAME}, or set MVNW_REPOURL, MVNW_USERNAME and MVNW_PASSWORD.",
            file=path,
        )
    return _value(path, element, "username"), _value(path, element, "password")


def _settings() -> tuple[Path, ElementTree.Element]:
    path = Path(os.environ.get("PACKAGER_MAVEN_SETTINGS") or Path.home() / ".m2" / "settings.xml")
    try:
        return path, ElementTree.parse(path).getroot() if path.is_file() else ElementTree.Element("settings")
    except ElementTree.ParseError as error:
        raise PackagerError(f"is not valid XML ({error})", "Correct it.", file=path) from None


def credentials_for(server: str) -> tuple[str, str]:
    """Returns the user and the password to publish with. They are empty if there are none."""
    if user := os.environ.get("MAVEN_USERNAME"):
        return user, os.environ.get("MAVEN_PASSWORD", "")
    path, settings = _settings()
    named = (each for each in settings.findall("{*}servers/{*}server") if each.findtext("{*}id", "").strip() == server)
    return next((_credentials(path, each) for each in named), ("", ""))


def mirror_of_central() -> str | None:
    if url := os.environ.get("MVNW_REPOURL"):
        return with_credentials(url, os.environ.get("MVNW_USERNAME", ""), os.environ.get("MVNW_PASSWORD", ""))
    path, settings = _settings()
    servers = {server.findtext("{*}id", "").strip(): server for server in settings.findall("{*}servers/{*}server")}
    mirrors = {mirror: _value(path, mirror, "mirrorOf") for mirror in settings.findall("{*}mirrors/{*}mirror")}
    for mirror in sorted(mirrors, key=lambda mirror: mirrors[mirror] != "central"):  # Maven prefers an exact match
        covered = {name.strip() for name in mirrors[mirror].split(",")}
        if covered & _COVERS_CENTRAL and "!central" not in covered:
            url, server = _value(path, mirror, "url"), servers.get(_value(path, mirror, "id"))
            return url if server is None else with_credentials(url, *_credentials(path, server))
    return None


def proxy_for(url: str) -> str | None:
    """Returns the first active proxy for the URL's protocol. As in Maven, a proxy for http is used for https too."""
    path, settings = _settings()
    target = net.split(url)
    usable = [
        proxy
        for proxy in settings.findall("{*}proxies/{*}proxy")
        if _value(path, proxy, "active").lower() != "false"
        and not matches(target.hostname or "", re.split(r"\s*[|,]\s*", _value(path, proxy, "nonProxyHosts")))
    ]
    for protocol in (target.scheme, "http"):
        for proxy in usable:
            if (_value(path, proxy, "protocol").lower() or "http") == protocol:
                address = f"http://{_value(path, proxy, 'host')}:{_value(path, proxy, 'port') or USUAL_PROXY_PORT}"
                return with_credentials(address, *_credentials(path, proxy))
    return None
