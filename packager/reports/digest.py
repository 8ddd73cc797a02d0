"""What every report for people leads with: each system's outcome, what to do, and each cause once."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from packager.findings import Finding
from packager.linker import base_name
from packager.rules import Code, Severity
from packager.support.text import counted, some
from packager.systems.distributions import joined_install_command
from packager.verify.results import Result, Suggestion, TargetResult

SEVERITIES: tuple[Severity, ...] = ("error", "incomplete", "warning", "accepted")
WORDS: dict[Severity, str] = {
    "error": "FAILED",
    "incomplete": "INCOMPLETE",
    "accepted": "accepted",
}  # the gravest first
NAMED_JARS = 2  # in one action


class Outcome(NamedTuple):
    place: str
    word: str  # ok, accepted, INCOMPLETE or FAILED
    counts: str


class Action(NamedTuple):
    text: str
    errors: int  # that it fixes


@dataclass
class Cause:
    """Findings that have one reason and one fix."""

    cases: list[tuple[TargetResult, Finding]] = field(default_factory=list)

    @property
    def finding(self) -> Finding:
        return self.cases[0][1]

    @property
    def places(self) -> list[str]:
        return list(dict.fromkeys(result.place for result, _ in self.cases if result.place))

    @property
    def statement(self) -> str:
        first = self.finding
        if len({(finding.file, finding.explanation) for _, finding in self.cases}) == 1:
            return f"{first.file} {first.explanation}"
        return f"{first.chain[-1]} is missing"

    @property
    def jars(self) -> list[str]:
        results = {title_of(result): result for result, _ in self.cases}
        return [
            f"{title}, through {' > '.join(result.brought_in_by)}" if result.brought_in_by else title
            for title, result in results.items()
        ]


def title_of(result: TargetResult) -> str:
    return result.coordinates or result.origin or result.target


def has_passed(result: TargetResult) -> bool:
    return bool(result.entry) and not result.has_failed


def _outcome(place: str, results: Sequence[TargetResult]) -> Outcome:
    severities = Counter(finding.severity for result in results for finding in result.findings)
    passing = list(filter(has_passed, results))
    are_jars = all((result.origin or "").lower().endswith((".jar", ".war")) for result in passing)
    noun = "jar" if are_jars else "target"
    passed, ignored = len(passing), sum(len(result.ignored) for result in results)
    unchecked = sum(len(result.unchecked_jars) for result in results)
    parts = [counted(severities[each], each) for each in ("error", "warning") if severities[each]]
    parts += [
        f"{count} {word}" for word, count in (("accepted", severities["accepted"]), ("ignored", ignored)) if count
    ]
    parts += [f"{counted(passed, noun)} passed"] if passed else []
    parts += [counted(severities["incomplete"], "open question")] if severities["incomplete"] else []
    parts += [f"{counted(unchecked, 'jar')} not checked"] if unchecked else []
    word = next((word for severity, word in WORDS.items() if severities[severity]), "ok")
    return Outcome(place, word, ", ".join(parts) or "nothing to load")


def _action(fix: str, results: Sequence[TargetResult]) -> Action:
    """Describes one fix. `results` has a result once for each of its errors that this fixes."""
    jars = some(list(dict.fromkeys(base_name(title_of(result)) for result in results)), NAMED_JARS)
    places = list(dict.fromkeys(result.place for result in results if result.place))
    return Action(f"On {some(places)}, for {jars}: {fix}" if places else f"For {jars}: {fix}", len(results))


def _cause_key(finding: Finding) -> tuple[object, ...]:
    is_missing = finding.code == Code.MISSING_DEPENDENCY and len(finding.chain) > 1 and finding.severity != "warning"
    what = finding.chain[-1] if is_missing else (finding.file, finding.explanation)
    return finding.severity, finding.code, what, finding.fix, finding.reason


class Digest:
    def __init__(self, results: Sequence[TargetResult], suggestions: Sequence[Suggestion] = ()) -> None:
        self.results, self.suggestions = results, suggestions
        self.cases = [(result, finding) for result in results for finding in result.findings]

    @classmethod
    def of(cls, overall: Result) -> "Digest":
        return cls(overall.bundles, overall.suggestions)

    def outcomes(self) -> list[Outcome]:
        by_place: dict[str, list[TargetResult]] = {}
        for result in self.results:
            if result.place or not result.ok:
                by_place.setdefault(result.place or base_name(result.target), []).append(result)
        return [_outcome(place, results) for place, results in by_place.items()]

    def _installs(self, errors: Sequence[tuple[TargetResult, Finding]]) -> Iterator[Action]:
        """Yields one install command for each system, and one action for the systems that take the same command."""
        commands: dict[str, list[str]] = {}
        for result, finding in errors:
            if finding.install:
                commands.setdefault(result.place, []).append(finding.install)
        places: dict[str, list[str]] = {}
        for place, own in commands.items():
            places.setdefault(joined_install_command(own), []).append(place)
        for command, names in places.items():
            yield Action(f"On {some(names)}, run `{command}`.", sum(len(commands[name]) for name in names))

    def actions(self) -> list[Action]:
        """Returns what to do. The actions that fix the most errors come first."""
        errors = [case for case in self.cases if case[1].severity == "error"]
        later = {each.coordinates: each.version for each in self.suggestions if each.version}
        others: dict[str, list[TargetResult]] = {}
        for result, finding in errors:
            if not finding.install:
                version = later.get(result.coordinates or "")
                fix = f"Take version {version}." if version else finding.remedy or finding.fix
                others.setdefault(fix, []).append(result)
        by_fix = (_action(fix, results) for fix, results in others.items())
        return sorted([*self._installs(errors), *by_fix], key=lambda action: -action.errors)

    def causes(self) -> list[Cause]:
        by_key: dict[object, Cause] = {}
        for result, finding in self.cases:
            by_key.setdefault(_cause_key(finding), Cause()).cases.append((result, finding))
        return sorted(by_key.values(), key=lambda each: (SEVERITIES.index(each.finding.severity), -len(each.cases)))

    def notes(self) -> dict[str, list[str]]:
        """Returns each note, with the jars that it is about."""
        by_note: dict[str, dict[str, None]] = {}
        for result in self.results:
            needed = ", ".join(result.host_requirements)
            for note in (
                *result.notes,
                *([f"The JDK, a driver or a package must supply {needed}."] if needed else []),
            ):
                by_note.setdefault(note, {})[base_name(title_of(result))] = None
        for each in self.suggestions:
            by_note.setdefault(f"{each.outcome[0].upper()}{each.outcome[1:]}.", {})[each.coordinates] = None
        return {note: list(jars) for note, jars in by_note.items()}
