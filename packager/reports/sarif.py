"""Results as SARIF 2.1.0, for code scanning."""

import hashlib
import json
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
        "defaultConfiguration": {"level": LEVELS[code.severity]},
    }


def _result(result: TargetResult, finding: Finding) -> dict[str, Any]:
    file = next((name for name in PROJECT_FILES if Path(name).is_file()), result.target.replace("\\", "/"))
    where = f" on {result.place}" if result.place else ""
    identity = (Path(title_of(result)).name, result.place, finding.code, finding.file, finding.chain)
    location = {
        "physicalLocation": {"artifactLocation": {"uri": quote(file, errors="replace")}, "region": {"startLine": 1}},
        "logicalLocations": [{"name": title_of(result), "kind": "module"}],
    }
    return {
        "ruleId": finding.code,
        "level": LEVELS[finding.code.severity if finding.severity == "accepted" else finding.severity],
        "message": _text(f"{title_of(result)}{where}: {finding.file} {finding.message}. {finding.fix}"),
        "locations": [location],
        "partialFingerprints": {"finding/v1": hashlib.sha256(ascii(identity).encode()).hexdigest()},
        "suppressions": [{"kind": "external", "justification": finding.reason}] if finding.reason else [],
    }


def log(overall: Result) -> str:
    driver = {"name": "packager", "version": __version__, "rules": list(map(_rule, Code))}
    results = [_result(result, finding) for result in overall.bundles for finding in result.findings]
    invocation = {"executionSuccessful": overall.outcome != "incomplete"}
    run = {"tool": {"driver": driver}, "invocations": [invocation], "results": results}
    return json.dumps({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2)
