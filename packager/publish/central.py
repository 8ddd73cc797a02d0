"""Hands releases to Maven Central's publisher portal. It validates them, and the user then releases them there."""

import base64
import logging
import os
import time
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import msgspec
from msgspec import Struct

from packager.errors import PackagerError, TransientError, UsageError
from packager.publish.maven_releases import SIGNATURE, MavenRelease
from packager.publish.maven_upload import MavenPublication
from packager.sources import maven_settings, net
from packager.support.text import size_text, some

NAME = "central"
URL_VARIABLE = "CENTRAL_PORTAL_URL"
FREE_BYTES_A_MONTH = 80_000_000
MOST_BYTES = 1_000_000_000
PAUSE, LONGEST_WAIT = 5.0, 1800  # seconds
# The elements that a POM must have, each with the key of a product file that gives it.
POM_ELEMENTS = {"url": "maven.url", "licenses": "license", "developers": "maven.developers", "scm": "maven.scm"}

log = logging.getLogger(__name__)


class _Status(Struct, rename="camel"):
    deployment_state: str
    errors: Any = None


def _shortcomings(release: MavenRelease) -> Iterator[str]:
    names = release.files
    pom = ElementTree.parse(next(file.path for key, file in names.items() if key.endswith(".pom"))).getroot()
    yield from (f"the key `{key}`" for element, key in POM_ELEMENTS.items() if pom.find(f"{{*}}{element}") is None)
    if release.is_a_snapshot:
        yield "a version that is no snapshot"
    if pom.findtext("{*}packaging", "jar") != "pom":
        jars = (kind for kind in ("sources", "javadoc") if not any(key.endswith(f"-{kind}.jar") for key in names))
        yield from (f"a {kind} jar, which is written once `maven.scm` is set" for kind in jars)
    if any(key + SIGNATURE not in names for key in release.artifacts):
        yield "signatures, from --sign"


def _require_fit(releases: Sequence[MavenRelease]) -> None:
    for release in releases:
        if lacking := list(_shortcomings(release)):
            raise PackagerError(f"Central would refuse {release.coordinates}", f"It needs {'; '.join(lacking)}.")
    size = sum(file.size for release in releases for file in release.files.values())
    fix = "`jar.per_platform = false` halves it."
    if size > MOST_BYTES:
        raise PackagerError(f"The upload would be {size_text(size)}, and Central takes {size_text(MOST_BYTES)}", fix)
    if size > FREE_BYTES_A_MONTH:
        log.warning(
            "The upload is %s. Central's free limit is about %s a month. %s",
            size_text(size),
            size_text(FREE_BYTES_A_MONTH),
            fix,
        )


class _Portal:
    def __init__(self, server: str) -> None:
        user, password = maven_settings.credentials_for(server)
        if not user:
            fix = f"Put it into the <server> {server} of Maven's settings, or into MAVEN_USERNAME and MAVEN_PASSWORD."
            raise UsageError("Central needs the portal's user token", fix)
        if not os.environ.get(URL_VARIABLE):
            raise UsageError("The address of Central's portal is not set", f"Put it into {URL_VARIABLE}.")
        self._url = net.checked_mirror(os.environ[URL_VARIABLE], URL_VARIABLE)
        self._headers = {"Authorization": f"Bearer {base64.b64encode(f'{user}:{password}'.encode()).decode()}"}

    def post(self, operation: str, **options: Any) -> bytes:
        url, access = f"{self._url}/api/v1/publisher/{operation}", net.Access(proxy=maven_settings.proxy_for(self._url))
        with net.request("POST", url, access, headers=self._headers, **options) as response:
            return response.content

    def status_of(self, deployment: str) -> _Status:
        try:
            return msgspec.json.decode(
                net.retrying(lambda: self.post("status", params={"id": deployment})), type=_Status
            )
        except msgspec.DecodeError:
            raise TransientError("The portal's answer is no status", f"Check {URL_VARIABLE}.") from None


def _await_validation(portal: _Portal, deployment: str) -> None:
    deadline = time.monotonic() + LONGEST_WAIT
    while (status := portal.status_of(deployment)).deployment_state in ("PENDING", "VALIDATING"):
        if time.monotonic() > deadline:
            raise TransientError(
                f"Central has not yet validated the deployment {deployment}", "Look for it in the portal."
            )
        time.sleep(PAUSE)
    if status.deployment_state == "FAILED":
        reasons = msgspec.json.encode(status.errors).decode()[:2000]
        raise PackagerError(
            f"Central has refused the deployment {deployment}: {reasons}", "Correct that, and drop it there."
        )


def upload_to_central(
    releases: Sequence[MavenRelease], server: str, scratch: Path, *, dry_run: bool
) -> list[MavenPublication]:
    _require_fit(releases)
    if dry_run:
        return [MavenPublication(each.coordinates, "meets Central's requirements") for each in releases]
    portal, path = _Portal(server), scratch / "bundle.zip"
    with zipfile.ZipFile(path, "w") as archive:
        for key, file in (pair for release in releases for pair in release.files.items()):
            with archive.open(key, "w") as entry:
                entry.writelines(file.parts())
    log.info("Uploading %s", size_text(path.stat().st_size))
    with path.open("rb") as bundle:
        parameters = {"name": some([each.coordinates for each in releases]), "publishingType": "USER_MANAGED"}
        answer = portal.post(
            "upload", params=parameters, files={"bundle": (path.name, bundle, "application/octet-stream")}
        )
    deployment = answer.decode(errors="replace").strip()[:100]
    _await_validation(portal, deployment)
    outcome = f"is validated. To release it, publish the deployment {deployment} in the portal"
    return [MavenPublication(each.coordinates, outcome) for each in releases]
