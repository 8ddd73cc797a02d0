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
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from environment import FOLDER, hand_over, prepare

SYSTEMS = ("debian-12", "debian-12@aarch64", "amazonlinux-2", "alpine", "windows-11", "macos-15@aarch64")
MOST_FALSE_FAILURES, MOST_WARNINGS = 0.1, 0.2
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
    warnings: int

    @property
    def is_wrong(self) -> bool:
        return bool(self.errors) != (self.system in self.artifact.fails)


def artifacts() -> list[Artifact]:
    text = Path(__file__).with_name("corpus.toml").read_text()
    return [Artifact(**keys) for keys in tomllib.loads(text)["artifacts"]]


def class_path_of(artifact: Artifact) -> list[Path]:
    """Has Maven resolve an artifact with its run-time dependencies, as for a project that is built on Linux."""
    from packager.files import cache

    folder = cache.root() / "corpus"
    listing = folder / f"{artifact.coordinates.replace(':', '_')}.txt"
    if not listing.exists() or not all(map(os.path.exists, listing.read_text().split(os.pathsep))):
        group, name, version, *kind = artifact.coordinates.split(":")
        with tempfile.TemporaryDirectory() as project:
            dependency = DEPENDENCY.format(group, name, version, "".join(f"<type>{each}</type>" for each in kind))
            Path(project, "pom.xml").write_text(POM.format(dependency))
            options = [f"-Dmaven.repo.local={folder / 'repository'}", f"-Dmdep.outputFile={listing}"]
            command = ["mvn", "--batch-mode", "--quiet", *options, "-DincludeScope=runtime", BUILD_CLASS_PATH]
            subprocess.run(command, cwd=project, check=True)
    return list(map(Path, listing.read_text().split(os.pathsep)))


def outcomes_of(artifact: Artifact) -> Iterator[Outcome]:
    import packager

    results = packager.verify_load(os.pathsep.join(map(str, class_path_of(artifact))), system=SYSTEMS, static=True)
    for system in SYSTEMS:
        place = system if "@" in system else f"{system}@x86_64"
        findings = [finding for result in results.bundles if result.place == place for finding in result.findings]
        errors = [f"{each.code}: {each.file}" for each in findings if each.severity != "warning"]
        yield Outcome(artifact, system, errors, len(findings) - len(errors))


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


def print_rates(title: str, outcomes: Sequence[Outcome]) -> bool:
    """Returns whether they meet the targets."""
    failures = [each for each in outcomes if each.errors]
    false_failures = sum(each.is_wrong for each in failures)
    false_passes = sum(each.is_wrong for each in outcomes) - false_failures
    warnings = sum(each.warnings for each in outcomes) / len(outcomes)
    ran = sum(each.system in each.artifact.ran for each in outcomes)
    share = f"{false_failures} ({false_failures / max(len(failures), 1):.0%})"
    print(f"| {title} | {len(outcomes)} | {ran} | {len(failures)} | {share} | {false_passes} | {warnings:.2f} |")
    return false_failures <= MOST_FALSE_FAILURES * len(failures) and not false_passes and warnings < MOST_WARNINGS


def main(arguments: Sequence[str]) -> int:
    os.environ["OPT_OUT_TRACKING"] = "true"
    chosen = [each for each in artifacts() if each.name in arguments] or artifacts()
    if "--run" in arguments:
        return not run_uses(chosen)
    outcomes = [outcome for artifact in chosen for outcome in outcomes_of(artifact)]
    for each in (each for each in outcomes if each.is_wrong):
        how = f"false failure, {each.errors[0]}" if each.errors else "false pass"
        print(f"{each.artifact.name} on {each.system}: {how}")
    print("| Artifacts | Results | Ran | Failures | False failures | False passes | Warnings for each result |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    if held_out := [each for each in outcomes if each.artifact.held_out]:
        print_rates(f"The {len(held_out) // len(SYSTEMS)} that were chosen after the rules", held_out)
    return not print_rates(f"All {len(chosen)}", outcomes)


if __name__ == "__main__":
    python = prepare("dev")
    if Path(sys.prefix) != FOLDER:
        hand_over(python, *sys.argv)
    sys.exit(main(sys.argv[1:]))
