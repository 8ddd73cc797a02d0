"""What a release holds for one platform, and what that needs, as read from its files."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packager.binary import Library, is_library_name, read_library
from packager.config.platforms import Platform, named_platform
from packager.errors import PackagerError
from packager.formats import manifest
from packager.linker import base_name
from packager.linker.floors import Floor
from packager.support import disk
from packager.verify.applications import ApplicationJudge, Asked, deployments
from packager.verify.checks.static import check_static
from packager.verify.inputs.application import Application
from packager.verify.inputs.selection import Selection
from packager.verify.inputs.target import Target
from packager.verify.load import Options
from packager.verify.results import Finding, Verdict

# After any of these, the files that were read are not the release's.
_DAMAGE = ("checksum-mismatch", "missing-file")


@dataclass(frozen=True)
class Shipped:
    size: int
    sha256: str
    license: str
    exports: frozenset[str]


@dataclass(frozen=True)
class Contents:
    platform: Platform
    version: str | None
    files: Mapping[str, Shipped]
    floors: tuple[Floor, ...]
    system_libraries: frozenset[str]  # those that it needs and a clean system has
    host_requirements: frozenset[str]  # those that it needs and must be installed
    findings: tuple[Finding, ...]


def _shipped(library: Library, licence: str = "") -> Shipped:
    return Shipped(library.path.stat().st_size, disk.sha256(library.path), licence, library.exports)


def _contents(
    platform: Platform, version: str | None, files: dict[str, Shipped], verdicts: Sequence[Verdict]
) -> Contents:
    needs = [need for verdict in verdicts for file in verdict.files for need in file.dependencies]
    return Contents(
        platform=platform,
        version=version,
        files=files,
        floors=tuple(floor for verdict in verdicts for floor in verdict.oldest_os),
        system_libraries=frozenset(base_name(need.name) for need in needs if need.status == "system"),
        host_requirements=frozenset(base_name(need.name) for need in needs if need.status in ("host", "missing")),
        findings=tuple(finding for verdict in verdicts for finding in verdict.findings),
    )


def _library_paths(target: Target) -> Iterable[Path]:
    if target.entry:
        return [target.entry]
    if target.manifest:
        return [target.folder / file.name for file in target.manifest.files if file.name != manifest.NOTICES]
    return [target.folder / name for name in disk.walk(target.folder) if is_library_name(name)]


def of_bundle(target: Target) -> Contents:
    verdict, load = check_static(target, Options())
    errors = [finding for finding in verdict.findings if finding.severity == "error"]
    if damage := [finding for finding in errors if load is None or finding.code in _DAMAGE]:
        raise PackagerError(f"{target.label} cannot be compared: {damage[0].file} {damage[0].message}. {damage[0].fix}")
    assert load
    platform = named_platform(verdict.platform)
    licences = {file.name: file.license for file in target.manifest.files} if target.manifest else {}
    read_already = {library.path: library for library in load.graph.libraries}
    libraries = (read_already.get(path) or read_library(path, platform.arch) for path in _library_paths(target))
    files = {library.name: _shipped(library, licences.get(library.name, "")) for library in libraries}
    return _contents(platform, verdict.version, files, [verdict])


def of_application(application: Application, only: Platform | None) -> Iterator[Contents]:
    """For each platform that its jars ship."""
    asked = Asked(Options(), static=True, timeout=0, every_platform=True)
    for deployment in deployments(None, (), every=True):
        if only not in (None, deployment.platform):
            continue
        selection = Selection(application, deployment.platform, musl_builds_only=True)
        names = [library.name for library in selection.files]
        files = {
            library.name if names.count(library.name) == 1 else file.path_in_jar: _shipped(library)
            for library, file in selection.files.items()
        }
        if files:
            verdicts = ApplicationJudge(application, deployment, asked, selection).verdicts()
            yield _contents(deployment.platform, None, files, verdicts)
