"""What verification reports. These fields are the keys of `--json`."""

from collections.abc import Iterable
from typing import Literal, Self

from msgspec import Struct, structs

from packager.credentials import without_credentials
from packager.errors import PackagerError
from packager.findings import Finding
from packager.linker.minimum_versions import MinimumVersion
from packager.recipes.recipe import Level
from packager.rules import Code
from packager.systems.platforms import parse_platform

Outcome = Literal["passed", "failed", "incomplete"]
OWN_LOADER, OUR_LOADER = "its own", "packager"
LEVELS: tuple[Level, ...] = ("static", "loaded", "ran")


def _without_credentials(finding: Finding) -> Finding:
    file, message, fix = map(without_credentials, (finding.file, finding.message, finding.fix))
    return finding.changed(file=file, message=message, fix=fix)


class ResolvedDependency(Struct, frozen=True):
    name: str
    kind: str
    status: str
    file: str | None = None


class LoadedFile(Struct, frozen=True):
    name: str
    size: int
    dependencies: tuple[ResolvedDependency, ...]


class TargetResult(Struct, frozen=True, kw_only=True):
    """`level` is the highest that was passed, or `static` if not even that was; see `ok`."""

    platform: str
    level: Level = "static"
    runner: str | None = None
    findings: tuple[Finding, ...] = ()
    target: str = ""
    system: str | None = None  # as --system named it
    origin: str | None = None  # the jar of an application, with !/ for nesting
    coordinates: str | None = None  # that jar's, in Maven's form
    brought_in_by: tuple[str, ...] = ()  # the dependencies that lead to it, from the project's own on
    loaded_on: str | None = None  # what the load test ran on, where that is not simply the runner
    loader: str | None = None  # whose code made a jar's load test: a known library's name, `its own` or `packager`
    product: str | None = None
    version: str | None = None
    entry: str | None = None
    entries: tuple[str, ...] = ()  # of a jar: the path of each library that its loader must load
    ignored: tuple[str, ...] = ()  # the libraries that were not checked, because of --ignore
    unchecked_jars: tuple[str, ...] = ()  # those of an image that its JVM is not known to get
    loads: tuple[str, ...] = ()  # the `System.load` calls that were checked, in order
    evidence: tuple[str, ...] = ()  # for each of those calls, what tells that it is made
    oldest_os: tuple[MinimumVersion, ...] = ()
    host_requirements: tuple[str, ...] = ()
    host_missing: tuple[str, ...] | None = None  # None when this machine was not asked
    notes: tuple[str, ...] = ()
    files: tuple[LoadedFile, ...] = ()

    @property
    def outcome(self) -> Outcome:
        severities = {finding.severity for finding in self.findings}
        return "failed" if "error" in severities else "incomplete" if "incomplete" in severities else "passed"

    @property
    def ok(self) -> bool:
        return self.outcome == "passed"

    @property
    def has_errors(self) -> bool:
        return self.outcome == "failed"

    @property
    def has_failed(self) -> bool:
        """Tells whether it has an error, even one that was accepted."""
        return any(finding.severity != "warning" for finding in self.findings)

    @property
    def place(self) -> str:
        """Returns its system with the CPU, or else its platform. The text is empty if it is about no platform."""
        platform = parse_platform(self.platform)
        if platform is None:
            return ""
        return f"{self.system}@{platform.arch}" if self.system else f"{platform.os_and_arch}-{platform.flavor}"

    def with_findings(self, more: Iterable[Finding]) -> Self:
        """Adds those that say something new."""
        by_text: dict[tuple[str, str, str], Finding] = {}
        for finding in (*self.findings, *map(_without_credentials, more)):
            by_text.setdefault((finding.code, finding.file, finding.message), finding)
        return structs.replace(self, findings=tuple(by_text.values()))

    def with_notes(self, *more: str) -> Self:
        return structs.replace(self, notes=tuple(dict.fromkeys((*self.notes, *map(without_credentials, more)))))


class Suggestion(Struct, frozen=True):
    """What became of the search for a later version of a jar that fails."""

    coordinates: str
    version: str | None  # a later one that passes on every system
    outcome: str


class Result(Struct, frozen=True):
    ok: bool
    bundles: tuple[TargetResult, ...]
    nothing_to_load: tuple[str, ...] = ()  # the targets that were read, and needed no result of their own
    suggestions: tuple[Suggestion, ...] = ()
    product_file: str | None = None  # after `bundle --package`, the text of the file that would give the same

    @property
    def outcome(self) -> Outcome:
        outcomes = {result.outcome for result in self.bundles}
        return "passed" if self.ok else "incomplete" if outcomes - {"passed"} == {"incomplete"} else "failed"


def unreadable_result(label: str, error: PackagerError) -> TargetResult:
    message = error.cause if error.file == label else f"cannot be read: {error.statement}"
    finding = Finding(Code.UNREADABLE_TARGET, label, message, error.fix or "Check the target.")
    return TargetResult(platform="unknown", target=label).with_findings([finding])
