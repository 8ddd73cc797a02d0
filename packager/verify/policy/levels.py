"""Decides whether a load test is worth running, which level is enough, and which warnings are shown."""

from collections.abc import Iterable, Sequence

from msgspec import structs

from packager.findings import Finding, Needed, WarningReason
from packager.rules import Code
from packager.verify.results import LEVELS, OUR_LOADER, Result, TargetResult

OF_THE_DEPLOYMENT = (Code.CANNOT_EXTRACT, Code.MISSING_MODULE, Code.NATIVE_ACCESS_DENIED)
JAVA_WITH_AN_OLD_RUNTIME = 8  # many of its builds for Windows lack vcruntime140_1.dll
# Warnings that are true, but that the reader can do nothing about. --verbose shows them.
_VERBOSE_FOR_BUNDLES = (Code.STATIC_TLS, Code.MULTIPLE_OPENMP)
_VERBOSE_FOR_JARS = (*_VERBOSE_FOR_BUNDLES, Code.FOREIGN_SEARCH_PATH, Code.UNCHECKED_IMPORTS, Code.JDK_RUNTIME)


def should_load(result: TargetResult) -> bool:
    """A library that is known to fail is not tried, whoever needs it."""
    failing = (each for each in result.findings if each.code not in (Code.UNKNOWN_LIBRARY, Code.LIBRARY_NOT_FOUND))
    return not result.has_errors and not any(
        each.warning_reason == WarningReason.FALLS_BACK or each.need == Needed.UNDECIDED for each in failing
    )


def without_predictions(result: TargetResult) -> TargetResult:
    """Leaves out the errors that rest on what is known of a jar's loader, which running that loader can disprove."""
    own_files = {*result.entries, *(file.name for file in result.files)}
    kept = (each for each in result.findings if each.code not in OF_THE_DEPLOYMENT or each.file not in own_files)
    return structs.replace(result, findings=tuple(kept))


def after_load_test(static: TargetResult, tested: TargetResult) -> TargetResult:
    """`tested` is the outcome of a load test of `without_predictions(static)`. A prediction names the cause better."""
    if without_predictions(static) == static or (tested.level != "static" and tested.loader not in (None, OUR_LOADER)):
        return tested
    return structs.replace(static, runner=tested.runner, loaded_on=tested.loaded_on)


def as_unproven(result: TargetResult) -> TargetResult:
    """Where it is not known how Java starts, an option or a variable may well prevent an error."""
    findings = (
        each.as_warning(WarningReason.UNPROVEN, when=each.severity == "error" or each.need == Needed.UNDECIDED)
        for each in result.findings
    )
    return structs.replace(result, findings=tuple(findings))


def without_verbose_warnings(result: TargetResult, java_version: int | None = None) -> TargetResult:
    """Whoever has loose files can act on every warning, so they keep them all."""
    if result.origin is None and result.product is None:
        return result
    verbose_codes: tuple[Code, ...] = _VERBOSE_FOR_JARS if result.origin else _VERBOSE_FOR_BUNDLES
    if java_version == JAVA_WITH_AN_OLD_RUNTIME:
        verbose_codes = tuple(code for code in verbose_codes if code != Code.JDK_RUNTIME)
    findings = (each for each in result.findings if each.warning_reason != WarningReason.AS_RELEASED)
    kept = (each for each in findings if each.severity == "error" or each.code not in verbose_codes)
    return structs.replace(result, findings=tuple(kept))


def result_of(results: Iterable[TargetResult], *, verbose: bool = True) -> Result:
    shown = tuple(results if verbose else map(without_verbose_warnings, results))
    return Result(all(result.ok for result in shown), shown)


def held_to_level(result: TargetResult, level: str, *, has_smoke_test: bool) -> TargetResult:
    has_nothing_to_load = result.origin and not result.entry and not (has_smoke_test and result.notes)
    if not result.ok or has_nothing_to_load or level in LEVELS[: LEVELS.index(result.level) + 1]:
        return result
    message = f"reached {result.level}, and {level} is required"
    fix = (
        "Give it a smoke test, with --recipe or --smoke."
        if result.level == "loaded"
        else "Run it where a load test is possible."
    )
    return result.with_findings([Finding(Code.LEVEL_NOT_REACHED, result.entry or result.target, message, fix)])


def without_follow_up_errors(results: Sequence[TargetResult]) -> list[TargetResult]:
    """Where a smoke test has failed, and nobody has accepted that, it is the one reason why no jar reached `ran`."""

    def errors(result: TargetResult, code: Code) -> list[Finding]:
        return [each for each in result.findings if result.origin and each.code == code and each.severity == "error"]

    failed_places = {result.place for result in results if errors(result, Code.RUN_FAILED)}

    def without_them(result: TargetResult) -> TargetResult:
        follow_ups = errors(result, Code.LEVEL_NOT_REACHED)
        return structs.replace(result, findings=tuple(each for each in result.findings if each not in follow_ups))

    return [without_them(result) if result.place in failed_places else result for result in results]
