"""What every report for people leads with: each system's outcome, what to do, and each cause once."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from packager.linker import base_name
from packager.rules import Code, Severity
from packager.support.text import counted, some
from packager.verify.results import Finding, Result, Suggestion, Verdict

SEVERITIES: tuple[Severity, ...] = ("error", "warning", "accepted")
NAMED_JARS = 2  # in one action
INSTALLER_WORDS = 2  # as in `apk add`; the packages follow


class Outcome(NamedTuple):
    place: str
    word: str  # ok, accepted or FAILED
    counts: str


class Action(NamedTuple):
    text: str
    errors: int  # that it mends


@dataclass
class Cause:
    """Findings that have one reason and one fix."""

    cases: list[tuple[Verdict, Finding]] = field(default_factory=list)

    @property
    def finding(self) -> Finding:
        return self.cases[0][1]

    @property
    def places(self) -> list[str]:
        return list(dict.fromkeys(verdict.place for verdict, _ in self.cases if verdict.place))

    @property
    def statement(self) -> str:
        first = self.finding
        if len({(finding.file, finding.message) for _, finding in self.cases}) == 1:
            return f"{first.file} {first.message}"
        return f"{first.chain[-1]} is missing"

    @property
    def jars(self) -> list[str]:
        verdicts = {title_of(verdict): verdict for verdict, _ in self.cases}
        return [
            f"{title}, through {' > '.join(verdict.brought_in_by)}" if verdict.brought_in_by else title
            for title, verdict in verdicts.items()
        ]


def title_of(verdict: Verdict) -> str:
    return verdict.coordinates or verdict.origin or verdict.target


def has_passed(verdict: Verdict) -> bool:
    return bool(verdict.entry) and not verdict.has_failed


def _outcome(place: str, verdicts: Sequence[Verdict]) -> Outcome:
    severities = Counter(finding.severity for verdict in verdicts for finding in verdict.findings)
    passing = list(filter(has_passed, verdicts))
    are_jars = all((verdict.origin or "").lower().endswith((".jar", ".war")) for verdict in passing)
    noun = "jar" if are_jars else "target"
    passed, ignored = len(passing), sum(len(verdict.ignored) for verdict in verdicts)
    parts = [counted(severities[each], each) for each in ("error", "warning") if severities[each]]
    parts += [
        f"{count} {word}" for word, count in (("accepted", severities["accepted"]), ("ignored", ignored)) if count
    ]
    parts += [f"{counted(passed, noun)} passed"] if passed else []
    word = "FAILED" if severities["error"] else "accepted" if severities["accepted"] else "ok"
    return Outcome(place, word, ", ".join(parts) or "nothing to load")


def _action(fix: str, verdicts: Sequence[Verdict]) -> Action:
    """A verdict comes once for each of its errors that the fix mends."""
    jars = some(list(dict.fromkeys(base_name(title_of(verdict)) for verdict in verdicts)), NAMED_JARS)
    places = list(dict.fromkeys(verdict.place for verdict in verdicts if verdict.place))
    return Action(f"On {some(places)}, for {jars}: {fix}" if places else f"For {jars}: {fix}", len(verdicts))


def _cause_key(finding: Finding) -> tuple[object, ...]:
    is_a_lack = finding.code == Code.MISSING_DEPENDENCY and len(finding.chain) > 1 and finding.severity != "warning"
    what = finding.chain[-1] if is_a_lack else (finding.file, finding.message)
    return finding.severity, finding.code, what, finding.fix, finding.reason


class Digest:
    def __init__(self, verdicts: Sequence[Verdict], suggestions: Sequence[Suggestion] = ()) -> None:
        self.verdicts, self.suggestions = verdicts, suggestions
        self.cases = [(verdict, finding) for verdict in verdicts for finding in verdict.findings]

    @classmethod
    def of(cls, result: Result) -> "Digest":
        return cls(result.bundles, result.suggestions)

    def outcomes(self) -> list[Outcome]:
        by_place: dict[str, list[Verdict]] = {}
        for verdict in self.verdicts:
            if verdict.place or not verdict.ok:
                by_place.setdefault(verdict.place or base_name(verdict.target), []).append(verdict)
        return [_outcome(place, verdicts) for place, verdicts in by_place.items()]

    def _installs(self, errors: Sequence[tuple[Verdict, Finding]]) -> Iterator[Action]:
        """One command for each system, and one action for the systems that take the same."""
        commands: dict[str, list[str]] = {}
        for verdict, finding in errors:
            if finding.install:
                commands.setdefault(verdict.place, []).append(finding.install)
        places: dict[str, list[str]] = {}
        for place, own in commands.items():
            packages = sorted({package for command in own for package in command.split()[INSTALLER_WORDS:]})
            places.setdefault(" ".join([*own[0].split()[:INSTALLER_WORDS], *packages]), []).append(place)
        for command, names in places.items():
            yield Action(f"On {some(names)}, run `{command}`.", sum(len(commands[name]) for name in names))

    def actions(self) -> list[Action]:
        """Those that mend the most come first."""
        errors = [case for case in self.cases if case[1].severity == "error"]
        later = {each.coordinates: each.version for each in self.suggestions if each.version}
        others: dict[str, list[Verdict]] = {}
        for verdict, finding in errors:
            if not finding.install:
                version = later.get(verdict.coordinates or "")
                fix = f"Take version {version}." if version else finding.remedy or finding.fix
                others.setdefault(fix, []).append(verdict)
        by_fix = (_action(fix, verdicts) for fix, verdicts in others.items())
        return sorted([*self._installs(errors), *by_fix], key=lambda action: -action.errors)

    def causes(self) -> list[Cause]:
        by_key: dict[object, Cause] = {}
        for verdict, finding in self.cases:
            by_key.setdefault(_cause_key(finding), Cause()).cases.append((verdict, finding))
        return sorted(by_key.values(), key=lambda each: (SEVERITIES.index(each.finding.severity), -len(each.cases)))

    def notes(self) -> dict[str, list[str]]:
        """Each with the jars that it is about."""
        by_note: dict[str, dict[str, None]] = {}
        for verdict in self.verdicts:
            needed = ", ".join(verdict.host_requirements)
            for note in (
                *verdict.notes,
                *([f"The JDK, a driver or a package must supply {needed}."] if needed else []),
            ):
                by_note.setdefault(note, {})[base_name(title_of(verdict))] = None
        for each in self.suggestions:
            by_note.setdefault(f"{each.outcome[0].upper()}{each.outcome[1:]}.", {})[each.coordinates] = None
        return {note: list(jars) for note, jars in by_note.items()}
