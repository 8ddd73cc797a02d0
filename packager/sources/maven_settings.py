"""The user's mirror of Maven Central, and its credentials, from Maven's own settings."""

import os
import re
from pathlib import Path
from urllib.parse import quote
from xml.etree import ElementTree

from packager.errors import PackagerError
from packager.support import net

_VARIABLE = re.compile(r"\$\{env\.(\w+)\}")
_ENCRYPTED = re.compile(r"(?<![\\$])\{.*(?<!\\)\}", re.DOTALL)  # as `mvn --encrypt-password` prints it
_COVERS_CENTRAL = {"central", "*", "external:*"}


def _with_credentials(url: str, user: str, password: str) -> str:
    parts = net.split(url)
    if not user or parts.username is not None:
        return url
    return parts._replace(netloc=f"{quote(user, safe='')}:{quote(password, safe='')}@{parts.netloc}").geturl()


def _value(path: Path, element: ElementTree.Element, tag: str) -> str:
    text = element.findtext(f"{{*}}{tag}", "").strip()
    for name in _VARIABLE.findall(text):
        if name not in os.environ:
            raise PackagerError(f"{path} takes a <{tag}> from the environment variable {name}. Set it.")
    return _VARIABLE.sub(lambda variable: os.environ[variable[1]], text)


def _credentials(path: Path, settings: ElementTree.Element, mirror_id: str) -> tuple[str, str]:
    for server in settings.findall("{*}servers/{*}server"):
        if server.findtext("{*}id", "").strip() == mirror_id:
            if _ENCRYPTED.search(_VARIABLE.sub("", server.findtext("{*}password", ""))):
                raise PackagerError(
                    f"{path} has an encrypted password for {mirror_id}, which only Maven can read. "
                    "Write it as ${env.NAME}, or set MVNW_REPOURL, MVNW_USERNAME and MVNW_PASSWORD."
                )
            return _value(path, server, "username"), _value(path, server, "password")
    return "", ""


def mirror_of_central() -> str | None:
    if url := os.environ.get("MVNW_REPOURL"):
        return _with_credentials(url, os.environ.get("MVNW_USERNAME", ""), os.environ.get("MVNW_PASSWORD", ""))
    path = Path.home() / ".m2" / "settings.xml"
    if not path.is_file():
        return None
    try:
        settings = ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise PackagerError(f"{path} is not valid XML ({error}). Correct it.") from None
    mirrors = {mirror: _value(path, mirror, "mirrorOf") for mirror in settings.findall("{*}mirrors/{*}mirror")}
    for mirror in sorted(mirrors, key=lambda mirror: mirrors[mirror] != "central"):  # Maven prefers an exact match
        covered = {name.strip() for name in mirrors[mirror].split(",")}
        if covered & _COVERS_CENTRAL and "!central" not in covered:
            credentials = _credentials(path, settings, _value(path, mirror, "id"))
            return _with_credentials(_value(path, mirror, "url"), *credentials)
    return None
