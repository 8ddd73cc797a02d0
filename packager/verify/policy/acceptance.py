"""Applies what the user has accepted, and writes today's errors into the configuration."""

import glob
import logging
import re
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from msgspec import structs

from packager.binary import is_library_name
from packager.files import cache
from packager.files.names import matches
from packager.findings import Finding
from packager.linker import base_name
from packager.recipes.verify_table import Acceptance
from packager.rules import Code
from packager.verify.configuration import Configuration
from packager.verify.results import TargetResult

ADOPTED = "It was so when the check was adopted."
# These say that a question was not answered, which no baseline should hide.
NEVER_ADOPTED = (Code.UNREADABLE_TARGET, Code.LEVEL_NOT_REACHED)
_UNDECODABLE = re.compile("[\ud800-\udfff]")  # a byte of a file's name that is not UTF-8, which TOML cannot hold

log = logging.getLogger(__name__)


def _names_of_system(result: TargetResult) -> list[str]:
    return list(filter(None, (result.place, result.system, result.platform)))


def _is_for_its_system(acceptance: Acceptance, result: TargetResult) -> bool:
    return not acceptance.system or any(matches(name, [acceptance.system]) for name in _names_of_system(result))


def _exact_name(pattern: str) -> str | None:
    """Returns the only name that a pattern matches, in lower case. Returns None if it has a wildcard."""
    return None if not pattern or glob.escape(pattern) != pattern else pattern.lower()


def _may_accept(acceptance: Acceptance, finding: Finding) -> bool:
    if finding.code == Code.UNREADABLE_TARGET and finding.severity == "error":
        return False
    if finding.code == Code.LEVEL_NOT_REACHED or finding.code.severity == "incomplete":  # an entry must name the code
        return acceptance.code == finding.code
    return acceptance.code in (None, finding.code)


class Acceptances:
    """The accept entries, indexed by the exact names in them, since a baseline can have thousands."""

    def __init__(self, entries: Sequence[Acceptance]) -> None:
        self._entries = entries
        self._positions: dict[tuple[str | None, ...], list[int]] = {}
        for position, entry in enumerate(entries):
            names = tuple(map(_exact_name, (entry.jar, entry.library, entry.system)))
            self._positions.setdefault(names, []).append(position)

    def matching(self, result: TargetResult, finding: Finding) -> Iterator[Acceptance]:
        """Yields the entries that match a finding, in the order of the file. Those that have expired are among them."""
        source = result.origin or result.target
        jars = [source, base_name(source), result.coordinates or ""]
        libraries = list(map(base_name, (finding.file, *finding.chain)))
        groups = (jars, libraries, _names_of_system(result))
        keys = product(*({None, *map(str.lower, names)} for names in groups))
        for position in sorted(position for key in keys for position in self._positions.get(key, ())):
            entry = self._entries[position]
            patterns = zip((entry.jar, entry.library, entry.system), groups, strict=True)
            if _may_accept(entry, finding) and all(
                any(matches(name, [pattern]) for name in names) for pattern, names in patterns if pattern
            ):
                yield entry

    def applied_to(self, result: TargetResult) -> TargetResult:
        def applied(finding: Finding) -> Finding:
            reason = next((each.reason for each in self.matching(result, finding) if not each.has_expired), None)
            return finding.changed(reason=reason) if reason else finding

        return structs.replace(result, findings=tuple(map(applied, result.findings)))

    def in_use(self, results: Sequence[TargetResult]) -> dict[Acceptance, None]:
        """Returns the entries that match some finding, in order."""
        findings = ((result, finding) for result in results for finding in result.findings)
        return dict.fromkeys(entry for result, finding in findings for entry in self.matching(result, finding))


def _keys_of(acceptance: Acceptance) -> dict[str, str]:
    keys = {name: str(getattr(acceptance, name) or "") for name in ("code", "jar", "library", "system", "reason")}
    return {name: value for name, value in keys.items() if value}


def _described(acceptance: Acceptance) -> str:
    return ", ".join(f"{name} {value}" for name, value in _keys_of(acceptance).items() if name != "reason")


def _unused(acceptance: Acceptance, file: Path) -> Finding:
    fix = "Remove it, or correct its patterns."
    if acceptance.code == Code.UNREADABLE_TARGET:
        fix = "Remove it. A target that cannot be read cannot be accepted."
    return Finding(Code.UNUSED_ACCEPTANCE, str(file), f"accepts what was not found: {_described(acceptance)}", fix)


def _expired(acceptance: Acceptance, file: Path) -> Finding:
    message = f"has an accept entry that expired on {acceptance.expires}: {_described(acceptance)}"
    return Finding(Code.EXPIRED_ACCEPTANCE, str(file), message, "Fix the finding, or give the entry a later `expires`.")


def _pattern_for(name: str) -> str:
    return _UNDECODABLE.sub("?", glob.escape(name))


def _acceptances_of_errors(results: Sequence[TargetResult], existing: Acceptances) -> list[Acceptance]:
    """Makes a narrow entry for each error, so that a new fault of the same jar is still an error."""
    found = []
    for result in results:
        for finding in result.findings:
            is_open = finding.severity == "error" or (finding.severity == "incomplete" and finding.need is not None)
            is_new_error = is_open and not any(existing.matching(result, finding))
            if is_new_error and finding.code not in NEVER_ADOPTED:
                library = base_name(finding.chain[-1] if finding.chain else finding.file)
                is_a_jar = (result.origin or result.target).lower().endswith((".jar", ".war"))
                acceptance = Acceptance(
                    code=finding.code,
                    jar=_pattern_for(base_name(result.origin or result.target)) if is_a_jar else "",
                    library=_pattern_for(library) if finding.chain or is_library_name(library) else "",
                    system=_pattern_for(result.place),
                    reason=ADOPTED,
                )
                found.append(acceptance)
    return list(dict.fromkeys(found))


def _write_acceptances(acceptances: Sequence[Acceptance], path: Path) -> None:
    """The modules of one build may write to the same file at once, so it is read again under a lock."""
    import tomlkit
    from tomlkit.items import Array, InlineTable

    from packager.recipes.toml_editing import load, save

    with cache.locking_users_file(path):
        document = load(path) if path.exists() else tomlkit.document()
        expected = document.unwrap()
        entries = expected.setdefault("verify", {}).setdefault("accept", [])
        present = {repr(entry) for entry in entries}
        new = [keys for keys in map(_keys_of, acceptances) if repr(keys) not in present]
        entries += new
        table = document.get("verify", {})
        if isinstance(table, InlineTable) or isinstance(table.get("accept"), Array):  # these cannot be extended later
            table.setdefault("accept", tomlkit.array())
            table["accept"].extend(new)
            text = document.as_string()
        else:
            tables = (f"[[verify.accept]]\n{tomlkit.dumps(keys)}" for keys in new)
            text = "\n".join([document.as_string().rstrip("\n") + "\n", *tables]).lstrip("\n")
        save(text, path, expected)


def with_exceptions(
    results: list[TargetResult], configuration: Configuration, unused_patterns: Sequence[str], *, has_own_systems: bool
) -> list[TargetResult]:
    """Applies what is accepted, and reports the exceptions that match nothing. A flag may have left a system out."""
    accepted, path = Acceptances(configuration.table.accept), configuration.path
    in_use = accepted.in_use(results)
    findings = [_expired(each, path) for each in in_use if each.has_expired]
    by_place = {result.place: result for result in results}.values()
    # A shared baseline has entries for other projects too, so only the file's own entries must be in use.
    asked = (each for each in configuration.own_acceptances if each not in in_use)
    asked = (each for each in asked if has_own_systems or any(_is_for_its_system(each, v) for v in by_place))
    findings += (_unused(each, path) for each in asked)
    idle = (f"--ignore {pattern}" for pattern in unused_patterns)
    findings += (Finding(Code.UNUSED_ACCEPTANCE, each, "matches nothing", "Remove or correct it.") for each in idle)
    about_them = [TargetResult(platform="unknown", target="the exceptions").with_findings(findings)] if findings else []
    return [*map(accepted.applied_to, results), *about_them]


def accepting_all(results: list[TargetResult], configuration: Configuration) -> list[TargetResult]:
    if new := _acceptances_of_errors(results, Acceptances(configuration.table.accept)):
        _write_acceptances(new, configuration.path)
        log.info("Wrote %d accepted findings into %s. Give each its real reason.", len(new), configuration.path)
    return list(map(Acceptances(new).applied_to, results))
