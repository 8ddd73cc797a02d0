"""Writes a Maven repository with the plug-ins for Maven and Gradle, and a runtime jar for each platform.

It needs a JDK, 17 or later, Maven, and LLVM's llvm-strip. Gradle is downloaded.
"""

import argparse
import hashlib
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from environment import ROOT, hand_over, prepare

RUNTIME = "packager-runtime"
RUNTIME_POM = """<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>dev.packager</groupId>
  <artifactId>{artifact}</artifactId>
  <version>{version}</version>
  <packaging>pom</packaging>
  <description>packager with a Python of its own. Each jar holds its licences.</description>
</project>
"""


def gradle_command() -> list[str]:
    """Its own launcher, with no script, so that it starts on any OS."""
    from packager.sources import tools
    from pinned import PINS

    launcher = next(tools.install("gradle", [PINS["gradle"]]).rglob("gradle-gradle-cli-main-*.jar"))
    java = shutil.which("java", path=Path(os.environ["JAVA_HOME"], "bin") if "JAVA_HOME" in os.environ else None)
    return [java or "java", "-Xmx512m", "-jar", str(launcher)]


def write_runtimes(platforms: list[str], repository: Path) -> None:
    from packager import __version__
    from runtimes import write_runtime

    folder = repository / "dev/packager" / RUNTIME / __version__
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{RUNTIME}-{__version__}.pom").write_text(RUNTIME_POM.format(artifact=RUNTIME, version=__version__))
    for platform in platforms:
        write_runtime(platform, folder / f"{RUNTIME}-{__version__}-{platform}.jar")
    for path in (*folder.glob("*.jar"), *folder.glob("*.pom")):
        for algorithm in ("md5", "sha1"):
            Path(f"{path}.{algorithm}").write_text(hashlib.new(algorithm, path.read_bytes()).hexdigest())


def write_plugins(repository: Path) -> None:
    """They are built in a copy, which leaves the checkout clean."""
    from packager import __version__
    from packager.files import cache

    maven = shutil.which("mvn") or sys.exit("Install Maven first.")
    with cache.scratch() as scratch:
        sources = shutil.copytree(ROOT / "plugins", scratch / "plugins")
        deploy = [f"-DaltDeploymentRepository=out::{repository.as_uri()}"]
        subprocess.run([maven, "--batch-mode", "--quiet", "deploy", *deploy], cwd=sources / "maven", check=True)
        publish = [
            "--quiet",
            "--no-daemon",
            "--offline",
            f"-Pversion={__version__}",
            f"-Prepository={repository.as_uri()}",
        ]
        subprocess.run([*gradle_command(), *publish, "validatePlugins", "publish"], cwd=sources / "gradle", check=True)


def main() -> None:
    from packager.systems.platforms import parse_platform
    from runtimes import PLATFORMS

    def platform(text: str) -> str:
        return found.os_and_arch if (found := parse_platform(text)) else text

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--platform", type=platform, choices=PLATFORMS, action="extend", nargs="+", help="default: all")
    arguments = parser.parse_args()
    write_runtimes(arguments.platform or PLATFORMS, arguments.out.resolve())
    write_plugins(arguments.out.resolve())
    print(arguments.out)


if __name__ == "__main__":
    if find_spec("msgspec") is None or find_spec("packager") is None:
        hand_over(prepare(), *sys.argv)
    main()
