"""Measures how often `verify-load --static` is right about popular artifacts. `corpus.toml` has the right results.

    python3 scripts/corpus.py [--run] [ARTIFACT ...]

It needs Maven, and 3 GB of disk. It prints each wrong result and the rates, and exits with 1 if a rate misses its
target. `--run` checks the corpus itself: it runs each `use` in a real JVM on the systems in its `ran`.
"""

import os
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from environment import FOLDER, hand_over, prepare

if TYPE_CHECKING:
    from packager.verify.results import Result

SYSTEMS = ("debian-12", "debian-12@aarch64", "amazonlinux-2", "alpine", "windows-11", "macos-15@aarch64")
MOST_WRONG, MOST_UNDECIDED = 1 / 50, 1 / 5
TIMEOUT = 150
POM = """<project><modelVersion>4.0.0</modelVersion><groupId>corpus</groupId><artifactId>user</artifactId>
<version>1</version><dependencies>{}</dependencies></project>"""
DEPENDENCY = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>{}</dependency>"
BUILD_CLASS_PATH = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:build-classpath"


class Artifact(NamedTuple):
    """The keys are explained in the data file."""

    coordinates: str
    why: str
    fails: Sequence[str] = ()
    ran: Sequence[str] = ()
    use: str = ""
    held_out: bool = False

    @property
    def name(self) -> str:
        return self.coordinates.split(":")[1]


class Outcome(NamedTuple):
    artifact: Artifact
    system: str
    errors: list[str]
    open_questions: list[str]

    @property
    def is_undecided(self) -> bool:
        return bool(self.open_questions) and not self.errors

    @property
    def is_wrong(self) -> bool:
        return not self.is_undecided and bool(self.errors) != (self.system in self.artifact.fails)


def artifacts() -> list[Artifact]:
    text = Path(__file__).with_name("corpus.toml").read_text()
    return [Artifact(**keys) for keys in tomllib.loads(text)["artifacts"]]


def _folder() -> Path:
    from packager.files import cache

    return cache.root() / "corpus"


def maven(project: Path, *arguments: str) -> list[str]:
    repository = f"-Dmaven.repo.local={_folder() / 'repository'}"
    return ["mvn", "--batch-mode", "--quiet", "--file", str(project), repository, *arguments]


def _class_path_in(listing: Path) -> list[Path]:
    return list(map(Path, listing.read_text().split(os.pathsep)))


def resolved(project: Path, listing: Path, *goals: str) -> list[Path]:
    """Has Maven reach any goals, and write a project's run-time dependencies into `listing`."""
    options = [f"-Dmdep.outputFile={listing}", "-DincludeScope=runtime"]
    subprocess.run(maven(project, *options, *goals, BUILD_CLASS_PATH), check=True)
    return _class_path_in(listing)


def class_path_of(artifact: Artifact) -> list[Path]:
    """Returns an artifact with its run-time dependencies, as for a project that is built on Linux."""
    listing = _folder() / f"{artifact.coordinates.replace(':', '_')}.txt"
    if listing.exists() and all(path.exists() for path in _class_path_in(listing)):
        return _class_path_in(listing)
    group, name, version, *kind = artifact.coordinates.split(":")
    with tempfile.TemporaryDirectory() as project:
        dependency = DEPENDENCY.format(group, name, version, "".join(f"<type>{each}</type>" for each in kind))
        Path(project, "pom.xml").write_text(POM.format(dependency))
        return resolved(Path(project), listing)


def outcomes_in(results: "Result", artifact: Artifact, systems: Sequence[str]) -> list[Outcome]:
    outcomes = []
    for system in systems:
        place = system if "@" in system else f"{system}@x86_64"
        findings = [finding for result in results.bundles if result.place == place for finding in result.findings]
        errors, open_questions = (
            [f"{each.code}: {each.file} ({each.evidence})" for each in findings if each.severity == severity]
            for severity in ("error", "incomplete")
        )
        outcomes.append(Outcome(artifact, system, errors, open_questions))
    return outcomes


def outcomes_of(artifact: Artifact) -> list[Outcome]:
    import packager

    results = packager.verify_load(os.pathsep.join(map(str, class_path_of(artifact))), system=SYSTEMS, static=True)
    return outcomes_in(results, artifact, SYSTEMS)


def why_it_fails(artifact: Artifact, system: str) -> str:
    """Runs an artifact's `use` in the sandbox, with no check before it. The text is empty if it works."""
    from packager.files import cache
    from packager.inputs.deployments import deployments_for
    from packager.inputs.kinds import InputOptions
    from packager.recipes.verify_table import SystemEntry
    from packager.sandbox.choice import Setup, confined_runner
    from packager.sandbox.compiler import compile_java
    from packager.sandbox.events import EventKind

    jars = [path for path in class_path_of(artifact) if path.suffix == ".jar"]
    with cache.scratch() as work:
        main = f"public static void main(String[] args) throws Throwable {{ {artifact.use}; }}"
        (work / "Use.java").write_text(f"public class Use {{ {main} }}")
        compile_java([work / "Use.java"], jars, work, into=work / "use")
        (deployment,) = deployments_for([SystemEntry(name=system)], InputOptions(), work)
        setup = Setup(
            deployment=deployment,
            inputs=jars,
            host_requirements=[],
            granted_options=[],
            glibc_needed="",
            older_cpu=None,
            has_smoke_test=True,
            may_run_unconfined=False,
        )
        with confined_runner(setup, work) as runner:
            transcript = runner.run([("smoke", "Use")], TIMEOUT, [work / "use", *jars], lazy=True)
    failures = transcript.texts(EventKind.FAILED) or [transcript.output[-300:] or "it hung"]
    return "" if transcript.texts(EventKind.RETURNED) else failures[0]


def run_uses(chosen: Sequence[Artifact]) -> bool:
    """Returns whether every run agrees with the corpus."""
    agrees = True
    for artifact, system in ((each, system) for each in chosen if each.use for system in each.ran):
        failure = why_it_fails(artifact, system)
        is_right = bool(failure) == (system in artifact.fails)
        print(
            f"{'right' if is_right else 'WRONG'}: {artifact.name} on {system}: {failure[:300] or 'works'}", flush=True
        )
        agrees &= is_right
    return agrees


def print_failures(outcomes: Sequence[Outcome]) -> None:
    for each in (each for each in outcomes if each.is_wrong or each.is_undecided):
        how = "false failure" if each.errors else "undecided" if each.is_undecided else "false pass"
        print(f"{each.artifact.name} on {each.system}: {how}", *(each.errors or each.open_questions)[:1], sep=", ")


def print_rates(title: str, outcomes: Sequence[Outcome]) -> bool:
    """Returns whether they meet the targets."""
    false_failures = sum(each.is_wrong and bool(each.errors) for each in outcomes)
    wrong, undecided = sum(each.is_wrong for each in outcomes), sum(each.is_undecided for each in outcomes)
    ran = sum(each.system in each.artifact.ran for each in outcomes)
    counts = (false_failures, wrong - false_failures, undecided)
    print(f"| {title} | {len(outcomes)} | {ran} |", *(f"{each} ({each / len(outcomes):.1%}) |" for each in counts))
    return wrong < MOST_WRONG * len(outcomes) and undecided <= MOST_UNDECIDED * len(outcomes)


def main(arguments: Sequence[str]) -> int:
    os.environ["OPT_OUT_TRACKING"] = "true"
    chosen = [each for each in artifacts() if each.name in arguments] or artifacts()
    if "--run" in arguments:
        return not run_uses(chosen)
    outcomes = [outcome for artifact in chosen for outcome in outcomes_of(artifact)]
    print_failures(outcomes)
    print("| Artifacts | Results | Ran | False failures | False passes | Undecided |")
    print("|---|--:|--:|--:|--:|--:|")
    if held_out := [each for each in outcomes if each.artifact.held_out]:
        print_rates(f"The {len(held_out) // len(SYSTEMS)} that were chosen after the rules", held_out)
    return not print_rates(f"All {len(chosen)}", outcomes)


if __name__ == "__main__":
    python = prepare("dev")
    if Path(sys.prefix) != FOLDER:
        hand_over(python, *sys.argv)
    sys.exit(main(sys.argv[1:]))
