"""Tries each piece of advice to install a package on the model, before anyone is told to follow it."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from msgspec import structs

from packager.findings import Finding, Needed, WarningReason
from packager.linker import base_name
from packager.rules import Code
from packager.systems.distributions import joined_install_command, packages_in
from packager.verify.planning import plan_with_packages
from packager.verify.planning.plan import JarSubject, LoadPlan, Subject
from packager.verify.policy.concerned import library_of
from packager.verify.results import TargetResult

MOST_ROUNDS = 4  # a package may only uncover that the next one is missing too

Check = Callable[[LoadPlan, Subject], TargetResult]
Results = Mapping[Subject, TargetResult]


def _is_a_failure(finding: Finding) -> bool:
    return (
        finding.severity == "error"
        or finding.need == Needed.UNDECIDED
        or finding.warning_reason == WarningReason.FALLS_BACK
    )


def _kills_the_jvm(finding: Finding) -> bool:
    return finding.code == Code.MISSING_SYMBOL and finding.severity == "error"


class _Trial:
    def __init__(self, plan: LoadPlan, results: Results, check: Check) -> None:
        self._plan, self._check = plan, check
        self._before = {
            subject.jar: failures
            for subject, result in results.items()
            if isinstance(subject, JarSubject) and (failures := list(filter(_is_a_failure, result.findings)))
        }
        self._advised: set[str] = set()  # the commands that have passed. A user runs them all
        self._tried: dict[frozenset[str], dict[object, list[Finding]]] = {}

    def _after(self, commands: Iterable[str]) -> dict[object, list[Finding]]:
        """Returns each jar's failures, once these commands have been run."""
        packages = frozenset(package for command in commands for package in packages_in(command))
        if packages not in self._tried:
            plan = plan_with_packages(self._plan, packages, self._before)
            failing = (subject for subject in plan.jars if subject.jar in self._before)
            self._tried[packages] = {
                each.jar: list(filter(_is_a_failure, self._check(plan, each).findings)) for each in failing
            }
        return self._tried[packages]

    def _new_crash(self, after: dict[object, list[Finding]]) -> Finding | None:
        """Returns the crash of a library that the application did without while it could not load."""
        for jar, before in self._before.items():
            falling_back = {library_of(each) for each in before if each.severity == "warning"}
            for each in after[jar]:
                if _kills_the_jvm(each) and library_of(each) in falling_back:
                    return each
        return None

    def tested(self, finding: Finding, subject: JarSubject) -> Finding:
        """Returns the finding with advice that leaves no failure of its library, and makes nothing worse."""
        assert finding.install
        library = library_of(finding)
        own = {each.install for each in self._before[subject.jar] if each.install and library_of(each) == library}
        commands, left = set(own), list[Finding]()
        for _ in range(MOST_ROUNDS):
            after = self._after({*commands, *self._advised})
            left = [each for each in after[subject.jar] if library_of(each) == library]
            more = {each.install for each in left if each.install} - commands
            if not more:
                break
            commands |= more
        crash = self._new_crash(after)
        # What no package is known for stays a finding with advice of its own, and does not make this advice wrong.
        left = [
            each
            for each in left
            if each.code != Code.MISSING_DEPENDENCY or each.install or not self._was_known(each, subject)
        ]
        if crash or left:
            return _without_the_install(
                finding, joined_install_command(commands), crash or left[0], is_a_crash=bool(crash)
            )
        self._advised |= commands if finding.severity == "error" else set()
        if commands == own:
            return finding
        whole = joined_install_command({finding.install, *commands - own})
        return finding.changed(install=whole, fix=finding.fix.replace(finding.install, whole))

    def _was_known(self, finding: Finding, subject: JarSubject) -> bool:
        return any(each.chain == finding.chain and each.code == finding.code for each in self._before[subject.jar])


def _without_the_install(finding: Finding, command: str, outcome: Finding, *, is_a_crash: bool) -> Finding:
    installing = f"Installing {', '.join(packages_in(command))}"
    then = f"then {base_name(outcome.file)} {outcome.message}."
    if finding.severity == "warning":
        fix = f"{installing} would {'make it worse' if is_a_crash else 'not help'}: {then}"
        return finding.changed(install=None, fix=fix)
    why = f"{installing} would {'break another library' if is_a_crash else 'not be enough'}: {then}"
    return finding.changed(install=None, fix=f"{outcome.fix} {why}", remedy=outcome.remedy or outcome.fix)


def with_tested_advice(plan: LoadPlan, results: Results, check: Check) -> dict[Subject, TargetResult]:
    trial = _Trial(plan, results, check)
    cases = [
        (subject, finding)
        for subject, result in results.items()
        for finding in result.findings
        if isinstance(subject, JarSubject) and finding.install and _is_a_failure(finding)
    ]
    # Of two commands that must not both be run, the one that fixes more errors stays.
    fixed = Counter(finding.install for _, finding in cases if finding.severity == "error")
    cases.sort(key=lambda case: (case[1].severity != "error", -fixed[case[1].install]))
    tested: dict[tuple[Subject, Finding], Finding] = {
        (subject, each): trial.tested(each, subject) for subject, each in cases
    }
    return {
        subject: structs.replace(result, findings=tuple(tested.get((subject, each), each) for each in result.findings))
        for subject, result in results.items()
    }
