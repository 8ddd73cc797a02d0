"""Compares two releases. The fields of these classes are the keys of `--json`."""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct, structs
from packageurl import PackageURL

from packager.compare.contents import Contents, Shipped
from packager.compare.releases import Release
from packager.errors import MissingError
from packager.findings import Finding
from packager.jvm.jar_words import family_of
from packager.linker.minimum_versions import MinimumVersion
from packager.recipes.keys import NO_LICENSE
from packager.rules import Code
from packager.support.text import some
from packager.support.versions import numbers
from packager.systems.distributions import lacked_somewhere
from packager.systems.kinds import Os
from packager.systems.operating_systems import operating_system
from packager.systems.platforms import Platform

# Warnings that mean it will not load on some systems.
_LIMITING_WARNINGS = (Code.PAGE_ALIGNMENT, Code.EXECUTABLE_STACK, Code.JDK_RUNTIME, Code.OLD_JDK_RUNTIME)
# Some ELF linkers export these markers of their own, and others do not.
_LINKER_SYMBOLS = frozenset(
    {"_init", "_fini", "_end", "_edata", "__bss_start", "__bss_start__", "__bss_end__", "_bss_end__", "__end__"}
)

Status = Literal["added", "removed", "changed", "same"]


class FileChange(Struct, frozen=True):
    name: str
    status: Status
    old_size: int | None
    new_size: int | None
    old_license: str | None
    new_license: str | None


class MinimumVersionChange(Struct, frozen=True):
    name: str
    old: str | None
    new: str | None
    file: str  # the one that sets the new minimum, or else the old

    @property
    def rose(self) -> bool:
        return numbers(self.new or "") > numbers(self.old or "")


class PackageChange(Struct, frozen=True):
    name: str
    old: str | None  # the version and the build
    new: str | None


class SetChange(Struct, frozen=True):
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()


class ApiChange(Struct, frozen=True):
    """Each entry is a title such as `function open`."""

    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()


class PlatformChange(Struct, frozen=True, kw_only=True):
    platform: str
    status: Status
    old_size: int | None
    new_size: int | None
    files: tuple[FileChange, ...] = ()
    packages: tuple[PackageChange, ...] = ()
    floors: tuple[MinimumVersionChange, ...] = ()
    host_requirements: SetChange = SetChange()
    system_libraries: SetChange = SetChange()
    licenses: SetChange = SetChange()
    removed_exports: dict[str, tuple[str, ...]] = {}  # by the file that had them
    api: ApiChange = ApiChange()
    regressions: tuple[str, ...] = ()


class Comparison(Struct, frozen=True, kw_only=True):
    ok: bool  # there is no regression
    old: str
    new: str
    old_version: str | None
    new_version: str | None
    platforms: tuple[PlatformChange, ...]
    lost_builds: tuple[str, ...]  # a jar's files for platforms that cannot be checked
    needs_new_version: bool = False  # both have one version, and other bytes


def _set_change(old: Iterable[str], new: Iterable[str], platform: Platform) -> SetChange:
    fold = operating_system(platform.os).fold
    before, after = ({fold(name): name for name in names} for names in (old, new))
    added = sorted(name for key, name in after.items() if key not in before)
    return SetChange(tuple(added), tuple(sorted(name for key, name in before.items() if key not in after)))


def _file_change(name: str, old: Shipped | None, new: Shipped | None) -> FileChange:
    status: Status = "removed" if old else "added"
    if old and new:
        status = "same" if (old.sha256, old.license) == (new.sha256, new.license) else "changed"
    return FileChange(
        name=name,
        status=status,
        old_size=old.size if old else None,
        new_size=new.size if new else None,
        old_license=old.license if old else None,
        new_license=new.license if new else None,
    )


def _highest(minimum_versions: Iterable[MinimumVersion]) -> dict[str, MinimumVersion]:
    return {minimum.name: minimum for minimum in sorted(minimum_versions, key=lambda minimum: numbers(minimum.version))}


def _minimum_version_changes(old: Contents, new: Contents) -> Iterator[MinimumVersionChange]:
    before, after = _highest(old.minimum_versions), _highest(new.minimum_versions)
    for name, minimum in sorted((before | after).items()):
        was, now = (
            minimum_versions[name].version if name in minimum_versions else None for minimum_versions in (before, after)
        )
        if numbers(was or "") != numbers(now or ""):
            yield MinimumVersionChange(name, was, now, minimum.file)


def _packages(contents: Contents) -> dict[str, str]:
    urls = {file.package_url for file in contents.files.values()} - {""}
    parts = (PackageURL.from_string(url).to_dict() for url in sorted(urls))
    return {
        each["name"]: f"{each['version'] or ''} {(each['qualifiers'] or {}).get('build', '')}".strip() for each in parts
    }


def _package_changes(old: Contents, new: Contents) -> Iterator[PackageChange]:
    before, after = _packages(old), _packages(new)
    for name in sorted(before | after):
        if before.get(name) != after.get(name):
            yield PackageChange(name, before.get(name), after.get(name))


def _licenses(contents: Contents) -> set[str]:
    return {file.license for file in contents.files.values()} - {"", NO_LICENSE}


def _public_exports(file: Shipped) -> set[str]:
    """A DLL's ordinals shift with every build, so they count only if it has no names."""
    # In ELF, `name@` only repeats `name@version`.
    names = {name for name in file.exports if not name.startswith("#") and not name.endswith("@")}
    return {name for name in names or file.exports if name.partition("@")[0] not in _LINKER_SYMBOLS}


def _removed_exports(old: Contents, new: Contents) -> Iterator[tuple[str, tuple[str, ...]]]:
    """An ELF symbol may move to another library. On Windows and macOS, an import names its library."""
    for name, file in sorted(old.files.items()):
        successors = [each for other, each in new.files.items() if family_of(other) == family_of(name)]
        candidates = successors if successors and old.platform.os != Os.LINUX else list(new.files.values())
        removed = _public_exports(file)
        for candidate in candidates:
            removed = {symbol for symbol in removed - candidate.exports if f"{symbol}@" not in candidate.exports}
        if removed:
            yield name, tuple(sorted(removed))


def _api_change(old: Contents, new: Contents) -> ApiChange:
    return ApiChange(
        added=tuple(sorted(new.api.keys() - old.api.keys())),
        removed=tuple(sorted(old.api.keys() - new.api.keys())),
        changed=tuple(sorted(title for title in old.api.keys() & new.api.keys() if old.api[title] != new.api[title])),
    )


def _limiting(findings: Iterable[Finding]) -> dict[str, Finding]:
    """Returns the findings that rule out some systems, by code. A missing dependency counts as a host requirement."""
    limiting = (each for each in findings if each.severity == "error" or each.code in _LIMITING_WARNINGS)
    return {finding.code: finding for finding in limiting if finding.code != Code.MISSING_DEPENDENCY}


def _regressions(change: PlatformChange, old: Contents, new: Contents) -> Iterator[str]:
    for minimum in change.floors:
        if minimum.rose:
            yield (
                f"needs {minimum.name} {minimum.new}, not {minimum.old}"
                if minimum.old
                else f"now needs {minimum.name} {minimum.new}"
            )
    if change.host_requirements.added:
        yield f"now needs the host to supply {', '.join(change.host_requirements.added)}"
    if scarce := [name for name in change.system_libraries.added if lacked_somewhere(name, new.platform)]:
        yield f"now needs {', '.join(scarce)}, which some systems lack"
    known = _limiting(old.findings)
    yield from (
        f"has a new {code}: {each.file} {each.message}"
        for code, each in _limiting(new.findings).items()
        if code not in known
    )
    if count := sum(map(len, change.removed_exports.values())):
        yield f"lacks {count:,} of the exports of {some(list(change.removed_exports))}"
    # The generated code follows a new layout or value, and a version's number changes in every release.
    if broken := [
        *change.api.removed,
        *(each for each in change.api.changed if not each.startswith(("constant", "type"))),
    ]:
        yield f"breaks callers of its API: {some(broken)}"


def _size(contents: Contents | None) -> int | None:
    return sum(file.size for file in contents.files.values()) if contents else None


def _platform_change(platform: Platform, old: Contents | None, new: Contents | None) -> PlatformChange:
    old_files, new_files = (each.files if each else {} for each in (old, new))
    files = tuple(
        _file_change(name, old_files.get(name), new_files.get(name)) for name in sorted({*old_files, *new_files})
    )
    change = PlatformChange(
        platform=str(platform), status="added", old_size=_size(old), new_size=_size(new), files=files
    )
    if old is None:
        return change
    if new is None:
        return structs.replace(change, status="removed", regressions=("is no longer shipped",))
    change = structs.replace(
        change,
        status="same" if all(file.status == "same" for file in files) else "changed",
        floors=tuple(_minimum_version_changes(old, new)),
        host_requirements=_set_change(old.host_requirements, new.host_requirements, platform),
        system_libraries=_set_change(old.system_libraries, new.system_libraries, platform),
        packages=tuple(_package_changes(old, new)),
        licenses=_set_change(_licenses(old), _licenses(new), platform),
        api=_api_change(old, new),
        removed_exports=dict(_removed_exports(old, new)),
    )
    return structs.replace(change, regressions=tuple(_regressions(change, old, new)))


def _lost_builds(old: Release, new: Release) -> tuple[str, ...]:
    """Lists the lost builds. If there are as many builds as before, they are assumed to have moved."""
    if len(new.other_builds) >= len(old.other_builds):
        return ()
    return tuple(path for key, path in sorted(old.other_builds.items()) if key not in new.other_builds)


def compare(before: Release, after: Release, only: Platform | None) -> Comparison:
    platforms = sorted({*before.platforms, *after.platforms}, key=str)
    if not platforms and not before.other_builds:
        what = f"native code for {only}" if only else "native code"
        raise MissingError(f"Neither {before.label} nor {after.label} holds {what}", "Check them, and the options.")
    changes = tuple(_platform_change(each, before.platforms.get(each), after.platforms.get(each)) for each in platforms)
    lost_builds = _lost_builds(before, after)
    return Comparison(
        ok=not lost_builds and not any(change.regressions for change in changes),
        old=before.label,
        new=after.label,
        old_version=before.version,
        new_version=after.version,
        platforms=changes,
        lost_builds=lost_builds,
        needs_new_version=bool(after.version)
        and before.version == after.version
        and not str(after.version).endswith("-SNAPSHOT")
        and any(change.status == "changed" for change in changes),
    )
