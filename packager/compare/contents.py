"""What a release holds for one platform, and what that needs, as read from its files."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packager.binary import Library, is_library_name
from packager.errors import PackagerError
from packager.files import disk
from packager.findings import Finding
from packager.formats import api_model, manifest
from packager.formats.manifest import Manifest
from packager.inputs.bundle import Bundle
from packager.inputs.deployments import deployments_for
from packager.jvm.application import Application
from packager.linker import base_name
from packager.linker.minimum_versions import MinimumVersion
from packager.rules import Code
from packager.systems.deployment import clean
from packager.systems.platforms import Platform, host_platform
from packager.verify.options import Options
from packager.verify.planning import plan_for, plan_for_bundle
from packager.verify.planning.entry import own_platform
from packager.verify.results import TargetResult
from packager.verify.run_plan import run_plan

# After any of these, the files that were read are not the release's.
_DAMAGE = (Code.CHECKSUM_MISMATCH, Code.MISSING_FILE)
_TAG_IN_NAME = re.compile(r"[-.][0-9a-f]{8}(?=\.so[.\d]*$|\.\w+$)")
_OUR_OWN_FUNCTION = re.compile(r"_?packager_[0-9a-f]{8}_")  # only its own release calls it
_PRIVATE_VERSION = re.compile(r"@PACKAGER_[0-9a-f]{8}_?")


@dataclass(frozen=True)
class Shipped:
    size: int
    sha256: str
    license: str
    exports: frozenset[str]
    package_url: str = ""


@dataclass(frozen=True)
class Contents:
    platform: Platform
    version: str | None
    files: Mapping[str, Shipped]
    minimum_versions: tuple[MinimumVersion, ...]
    system_libraries: frozenset[str]  # those that it needs and a clean system has
    host_requirements: frozenset[str]  # those that it needs and must be installed
    findings: tuple[Finding, ...]
    api: Mapping[str, object] = field(default_factory=dict)  # as Api.outline gives it


def _shipped(library: Library, licence: str = "") -> Shipped:
    return Shipped(library.path.stat().st_size, disk.sha256(library.path), licence, library.exports)


def _contents(
    platform: Platform, version: str | None, files: dict[str, Shipped], results: Sequence[TargetResult]
) -> Contents:
    dependencies = [dependency for result in results for file in result.files for dependency in file.dependencies]
    return Contents(
        platform=platform,
        version=version,
        files=files,
        minimum_versions=tuple(minimum for result in results for minimum in result.oldest_os),
        system_libraries=frozenset(
            base_name(dependency.name) for dependency in dependencies if dependency.status == "system"
        ),
        host_requirements=frozenset(
            base_name(dependency.name) for dependency in dependencies if dependency.status in ("host", "missing")
        ),
        findings=tuple(finding for result in results for finding in result.findings),
    )


def _library_paths(bundle: Bundle) -> Iterable[Path]:
    if bundle.entry:
        return [bundle.entry]
    if bundle.manifest:
        return [bundle.folder / file.name for file in bundle.manifest.files if file.name != manifest.NOTICES]
    return [path for path in bundle.paths if is_library_name(path.name)]


def _of_whole_package(bundle: Bundle, listed: Manifest) -> Iterator[tuple[str, Shipped]]:
    """The tag in private names and symbol versions differs in each release, so it is left out."""
    for file in (file for file in listed.files if file.name not in (manifest.NOTICES, manifest.FILE_LIST)):
        is_code = file.kind != "data"
        exports = bundle.library(bundle.folder / file.name, listed.target.arch).exports if is_code else ()
        public = (name for name in exports if not _OUR_OWN_FUNCTION.match(name))
        plain_exports = frozenset(_PRIVATE_VERSION.sub("@", name).removesuffix("@") for name in public)
        name = _TAG_IN_NAME.sub("", file.name) if is_code else file.name
        yield name, Shipped(file.size, file.sha256, file.license, plain_exports, file.package_url)


def of_bundle(bundle: Bundle, scratch: Path) -> Contents:
    options = Options(static=True)
    platform = own_platform(bundle, options) or host_platform()
    (result,) = run_plan(plan_for_bundle(bundle, clean(platform), options, scratch))
    errors = [finding for finding in result.findings if finding.severity == "error"]
    if damage := [finding for finding in errors if not result.files or finding.code in _DAMAGE]:
        raise PackagerError(
            f"cannot be compared: {damage[0].file} {damage[0].message}", damage[0].fix, file=bundle.label
        )
    licences = {file.name: file.license for file in bundle.manifest.files} if bundle.manifest else {}
    libraries = (bundle.library(path, platform.arch) for path in _library_paths(bundle))
    if bundle.whole_package:
        files = dict(_of_whole_package(bundle, bundle.whole_package))
    else:
        files = {library.name: _shipped(library, licences.get(library.name, "")) for library in libraries}
    found = _contents(platform, result.version, files, [result])
    if bundle.manifest and bundle.manifest.has_api:
        return replace(
            found, api=api_model.parse_api((bundle.folder / api_model.NAME).read_bytes(), bundle.label).outline()
        )
    return found


def of_application(application: Application, only: Platform | None) -> Iterator[Contents]:
    """Describes an application's contents for each platform that its jars ship."""
    options = Options(static=True, all_platforms=True)
    for deployment in [clean(only)] if only else deployments_for((), options, application.scratch):
        plan = plan_for(application, deployment, options)
        names = [library.name for library in plan.selection.files]
        files = {
            library.name if names.count(library.name) == 1 else file.path_in_jar: _shipped(library)
            for library, file in plan.selection.files.items()
        }
        if files:
            yield _contents(deployment.platform, None, files, run_plan(plan))
