"""Measures how often `verify-load --run` is right about the applications in `applications/`.

It builds each with Maven, and gives `mvn test` as the command. It exits with 1 if a result is wrong or undecided.
"""

import os
import shlex
import shutil
import sys
import tempfile
import tomllib
from pathlib import Path

import corpus

SOURCES = Path(__file__).with_suffix("")
SYSTEMS = [name for name in corpus.SYSTEMS if not name.startswith(("windows", "macos"))]
JUNIT = corpus.DEPENDENCY.format("junit", "junit", "4.13.2", "<scope>test</scope>")
LABELS = tomllib.loads((SOURCES / "labels.toml").read_text())


def _write_project(name: str, project: Path) -> None:
    for source, folder in (
        (SOURCES / name / "Main.java", "src/main/java/app"),
        (SOURCES / name / "app.properties", "src/main/resources"),
        (SOURCES / "MainTest.java", "src/test/java/app"),
    ):
        if source.exists():
            (project / folder).mkdir(parents=True)
            shutil.copy(source, project / folder)
    dependencies = (corpus.DEPENDENCY.format(*each.split(":"), "") for each in LABELS[name]["dependencies"])
    (project / "pom.xml").write_text(corpus.POM.format("".join([*dependencies, JUNIT])))


def outcomes_of(name: str) -> list[corpus.Outcome]:
    import packager

    label = corpus.Artifact(f"app:{name}", LABELS[name]["why"], LABELS[name].get("fails", ()))
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder)
        _write_project(name, project)
        java_8 = ("-Dmaven.compiler.source=8", "-Dmaven.compiler.target=8")
        jars = corpus.resolved(project, project / "class-path.txt", *java_8, "test")
        class_path = os.pathsep.join(map(str, [project / "target/classes", *jars]))
        command = shlex.join(corpus.maven(project, "--offline", "surefire:test"))
        return corpus.outcomes_in(
            packager.verify_load(class_path, system=SYSTEMS, static=True, run=command), label, SYSTEMS
        )


if __name__ == "__main__":
    outcomes = [outcome for name in LABELS for outcome in outcomes_of(name)]
    corpus.print_failures(outcomes)
    corpus.print_rates(f"{len(LABELS)} applications", outcomes)
    sys.exit(any(each.is_wrong or each.is_undecided for each in outcomes))
