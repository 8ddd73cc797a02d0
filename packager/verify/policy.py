"""The one place that decides how severe a problem is, and whether it is shown."""

from collections.abc import Iterable

from msgspec import structs

from packager.credentials import without_credentials
from packager.rules import Code
from packager.verify.problems import Excuse, Problem
from packager.verify.results import Finding, Result, Verdict

# Warnings that are true, but that the reader can do nothing about. --verbose shows them.
_BUNDLE_REMARKS = (Code.STATIC_TLS, Code.MULTIPLE_OPENMP)
_JAR_REMARKS = (*_BUNDLE_REMARKS, Code.FOREIGN_SEARCH_PATH, Code.UNCHECKED_IMPORTS)


class _Remark(Finding, frozen=True):
    """A warning that only --verbose shows, whatever its code."""


class _Fallback(Finding, frozen=True):
    """A warning that tells of a load that fails."""


def _finding(problem: Problem) -> Finding:
    kinds: dict[Excuse | None, type[Finding]] = {Excuse.AS_RELEASED: _Remark, Excuse.FALLS_BACK: _Fallback}
    kind = kinds.get(problem.excuse, Finding)
    severity = "warning" if problem.excuse else problem.code.severity
    return kind(
        problem.code.value,
        severity,
        without_credentials(problem.file),
        without_credentials(problem.message),
        without_credentials(problem.fix),
        problem.chain,
        problem.install,
        problem.remedy,
    )


def with_problems(verdict: Verdict, problems: Iterable[Problem]) -> Verdict:
    return verdict.with_findings(map(_finding, problems))


def should_load(verdict: Verdict) -> bool:
    return verdict.ok and not any(isinstance(each, _Fallback) for each in verdict.findings)


def without_remarks(verdict: Verdict) -> Verdict:
    """Whoever has loose files can act on every warning, so they keep them all."""
    if verdict.origin is None and verdict.product is None:
        return verdict
    remarks = _JAR_REMARKS if verdict.origin else _BUNDLE_REMARKS
    findings = (each for each in verdict.findings if not isinstance(each, _Remark))
    kept = (each for each in findings if each.severity == "error" or each.code not in remarks)
    return structs.replace(verdict, findings=tuple(kept))


def result_of(verdicts: Iterable[Verdict], *, verbose: bool = True) -> Result:
    shown = tuple(verdicts if verbose else map(without_remarks, verdicts))
    return Result(all(verdict.ok for verdict in shown), shown)
