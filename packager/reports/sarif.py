"""Results as SARIF 2.1.0, for code scanning."""

import hashlib
import json
import os
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import quote

from packager.findings import Finding
from packager.recipes.verify_table import CONFIG_FILE
from packager.reports.digest import title_of
from packager.rules import Code
from packager.verify.results import Result, TargetResult
from packager.version import __version__

SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
# A viewer shows a result only at a file of the repository, and a jar is seldom one.
PROJECT_FILES = ("pom.xml", "build.gradle", "build.gradle.kts", CONFIG_FILE)


LEVELS = {"error": "error", "incomplete": "warning", "warning": "warning"}


def _text(text: str) -> dict[str, str]:
    """In a message, square brackets would make a link and braces a placeholder."""
    for sign, escaped in (("\\", "\\\\"), ("[", "\\["), ("]", "\\]"), ("{", "{{"), ("}", "}}")):
        text = text.replace(sign, escaped)
    return {"text": text}


def _rule(code: Code) -> dict[str, Any]:
    return {
        "id": code.value,
        "shortDescription": _text(code.heading),
        "fullDescription": _text(code.explanation),
        "help": {"text": f"{code.explanation} Each alert names its fix. To keep one, accept it in {CONFIG_FILE}."},
        "defaultConfiguration": {"level": LEVELS[code.severity]},
    }


def _path_in_repository(target: str) -> str:
    """GitHub takes a path from the repository's root, and a build may run in a module's folder."""
    here = Path.cwd()
    root = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
    folders = (folder for folder in (here, *here.parents) if folder.is_relative_to(root))
    files = (folder / name for folder in folders for name in PROJECT_FILES)
    path = next(filter(Path.is_file, files), None) or Path(os.path.abspath(target))  # noqa: PTH100 - links stay
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else path.name


def _result(result: TargetResult, finding: Finding, seen: Counter[str]) -> dict[str, Any]:
    where = f" on {result.place}" if result.place else ""
    identity = (Path(title_of(result)).name, result.place, finding.code, finding.file, finding.chain)
    fingerprint = hashlib.sha256(ascii(identity).encode()).hexdigest()
    seen[fingerprint] += 1
    uri = quote(_path_in_repository(result.target), errors="replace")
    location = {
        "physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": 1}},
        "logicalLocations": [{"name": title_of(result), "kind": "module"}],
    }
    return {
        "ruleId": finding.code,
        "level": LEVELS[finding.severity],
        "message": _text(f"{title_of(result)}{where}: {finding.file} {finding.explanation}. {finding.fix}"),
        "locations": [location],
        # GitHub tells results apart by this key alone, and would otherwise fill it in from their common line.
        "partialFingerprints": {"primaryLocationLineHash": f"{fingerprint[:16]}:{seen[fingerprint]}"},
    }


def log(overall: Result) -> str:
    """Accepted findings are left out. GitHub does not read SARIF's suppressions, and would open an alert for each."""
    driver, seen = {"name": "packager", "version": __version__, "rules": list(map(_rule, Code))}, Counter[str]()
    cases = ((result, finding) for result in overall.bundles for finding in result.findings)
    results = [_result(result, finding, seen) for result, finding in cases if finding.severity != "accepted"]
    invocation = {"executionSuccessful": overall.outcome != "incomplete"}
    run = {"tool": {"driver": driver}, "invocations": [invocation], "results": results}
    return json.dumps({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)
