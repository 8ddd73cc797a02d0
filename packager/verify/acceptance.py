"""Applies what the user has accepted, and writes today's errors into the configuration."""

import glob
import re
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from msgspec import structs

from packager.binary import is_library_name
from packager.config.names import matches
from packager.config.verify_table import Acceptance
from packager.linker import base_name
from packager.rules import Code
from packager.support import cache
from packager.verify.problems import Problem
from packager.verify.results import Finding, Verdict

ADOPTED = "It was so when the check was adopted."
# These say that a question was not answered, which no baseline should hide.
NEVER_ADOPTED = (Code.UNREADABLE_TARGET, Code.LEVEL_NOT_REACHED)
_UNDECODABLE = re.compile("[\ud800-\udfff]")  # a byte of a file's name that is not UTF-8, which TOML cannot hold


def _names_of_system(verdict: Verdict) -> list[str]:
    return list(filter(None, (verdict.place, verdict.system, verdict.platform)))


def is_for_its_system(acceptance: Acceptance, verdict: Verdict) -> bool:
    return not acceptance.system or any(matches(name, [acceptance.system]) for name in _names_of_system(verdict))


def _exact_name(pattern: str) -> str | None:
    """The only name that a pattern matches, in lower case. None if it has a wildcard."""
    return None if not pattern or glob.escape(pattern) != pattern else pattern.lower()


def _may_accept(acceptance: Acceptance, finding: Finding) -> bool:
    if finding.code == Code.UNREADABLE_TARGET and finding.severity == "error":
        return False
    if finding.code == Code.LEVEL_NOT_REACHED:  # an entry must name this code itself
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

    def matching(self, verdict: Verdict, finding: Finding) -> Iterator[Acceptance]:
        """In the order of the file. Those that have expired are among them."""
        source = verdict.origin or verdict.target
        jars = [source, base_name(source), verdict.coordinates or ""]
        libraries = list(map(base_name, (finding.file, *finding.chain)))
        groups = (jars, libraries, _names_of_system(verdict))
        keys = product(*({None, *map(str.lower, names)} for names in groups))
        for position in sorted(position for key in keys for position in self._positions.get(key, ())):
            entry = self._entries[position]
            patterns = zip((entry.jar, entry.library, entry.system), groups, strict=True)
            if _may_accept(entry, finding) and all(
                any(matches(name, [pattern]) for name in names) for pattern, names in patterns if pattern
            ):
                yield entry

    def applied_to(self, verdict: Verdict) -> Verdict:
        def applied(finding: Finding) -> Finding:
            reason = next((each.reason for each in self.matching(verdict, finding) if not each.has_expired), None)
            return structs.replace(finding, severity="accepted", reason=reason) if reason else finding

        return structs.replace(verdict, findings=tuple(map(applied, verdict.findings)))

    def in_use(self, verdicts: Sequence[Verdict]) -> dict[Acceptance, None]:
        """Those that match some finding, in order."""
        findings = ((verdict, finding) for verdict in verdicts for finding in verdict.findings)
        return dict.fromkeys(entry for verdict, finding in findings for entry in self.matching(verdict, finding))


def _keys_of(acceptance: Acceptance) -> dict[str, str]:
    keys = {name: str(getattr(acceptance, name) or "") for name in ("code", "jar", "library", "system", "reason")}
    return {name: value for name, value in keys.items() if value}


def _described(acceptance: Acceptance) -> str:
    return ", ".join(f"{name} {value}" for name, value in _keys_of(acceptance).items() if name != "reason")


def unused(acceptance: Acceptance, file: Path) -> Problem:
    fix = "Remove it, or correct its patterns."
    if acceptance.code == Code.UNREADABLE_TARGET:
        fix = "Remove it. A target that cannot be read cannot be accepted."
    return Problem(Code.UNUSED_ACCEPTANCE, str(file), f"accepts what was not found: {_described(acceptance)}", fix)


def expired(acceptance: Acceptance, file: Path) -> Problem:
    message = f"has an accept entry that expired on {acceptance.expires}: {_described(acceptance)}"
    return Problem(Code.EXPIRED_ACCEPTANCE, str(file), message, "Fix the finding, or give the entry a later `expires`.")


def _pattern_for(name: str) -> str:
    return _UNDECODABLE.sub("?", glob.escape(name))


def acceptances_of_errors(verdicts: Sequence[Verdict], existing: Acceptances) -> list[Acceptance]:
    """Each is narrow, so that a new fault of the same jar is still an error. No expired one is renewed."""
    found = []
    for verdict in verdicts:
        for finding in verdict.findings:
            is_new_error = finding.severity == "error" and not any(existing.matching(verdict, finding))
            if is_new_error and finding.code not in NEVER_ADOPTED:
                library = base_name(finding.chain[-1] if finding.chain else finding.file)
                is_a_jar = (verdict.origin or verdict.target).lower().endswith((".jar", ".war"))
                acceptance = Acceptance(
                    code=Code(finding.code),
                    jar=_pattern_for(base_name(verdict.origin or verdict.target)) if is_a_jar else "",
                    library=_pattern_for(library) if finding.chain or is_library_name(library) else "",
                    system=_pattern_for(verdict.place),
                    reason=ADOPTED,
                )
                found.append(acceptance)
    return list(dict.fromkeys(found))


def write_acceptances(acceptances: Sequence[Acceptance], path: Path) -> None:
    """The modules of one build may write to the same file at once, so it is read again under a lock."""
    import tomlkit
    from tomlkit.items import Array, InlineTable

    from packager.config.toml_editing import load, save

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
