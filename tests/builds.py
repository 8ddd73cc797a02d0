"""Real Maven and Gradle builds with the plug-ins, on a machine that seems to have no Python and no C compiler."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from build_plugins import gradle_command
from example_projects import shell_environment
from helpers import need, output_of
from image_builder import kept
from manual import ROOT
from packager.files import cache, disk

NOT_THERE = re.compile(r"^(python|pip|pypy|clang|cmake|ld|cc$|c\+\+$)|gcc|g\+\+")
SOURCES = ("plugins", "packager", "platforms", "templates")


def plugin_repository():
    """Its runtimes are for Linux and Windows. Maven's local repository keeps none of an earlier one."""
    files = [ROOT / folder / name for folder in SOURCES for name in disk.walk(ROOT / folder) if "pycache" not in name]
    with kept("plugins", [path.read_bytes() for path in files]) as (folder, is_new):
        if is_new:
            script = [sys.executable, ROOT / "scripts/build_plugins.py", "--platform", "linux-x86_64", "win-x86_64"]
            with disk.locked(cache.lock_for(cache.root() / "maven")):
                output_of(*script, "--out", folder, env=shell_environment())
                disk.remove(cache.root() / "maven/dev/packager")
            for earlier in (each for each in folder.parent.glob("plugins-*") if each != folder):
                disk.remove(earlier)
    return folder


def without_python(folder):
    """The environment of such a machine."""
    folder.mkdir()
    for program in (path for path in Path("/usr/bin").iterdir() if not NOT_THERE.search(path.name)):
        (folder / program.name).symlink_to(program)
    for name in ("java", "javac", "mvn"):
        (folder / name).unlink(missing_ok=True)
        (folder / name).symlink_to(need(name))
    assert not shutil.which("python3", path=folder)
    return shell_environment() | {"PATH": str(folder), "GRADLE_USER_HOME": str(cache.root() / "gradle")}


class Builds:
    def __init__(self, folder):
        self.repository, self.environment = plugin_repository(), without_python(folder / "bin")

    def _run(self, command, settings):
        done = subprocess.run(
            list(map(str, command)),
            env=self.environment | settings,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        return done.returncode, done.stdout

    def maven(self, *arguments, **settings):
        with disk.locked(cache.lock_for(cache.root() / "maven")):
            return self._run(
                ["mvn", "--batch-mode", f"-Dpackager.repository={self.repository.as_uri()}", *arguments], settings
            )

    def gradle(self, *arguments, **settings):
        """One daemon serves all of a run's builds."""
        options = [
            "--configuration-cache",
            "--warning-mode=fail",
            "--console=plain",
            "-Dorg.gradle.daemon.idletimeout=120000",
        ]
        return self._run(
            [*gradle_command(), *options, f"-Ppackager.repository={self.repository.as_uri()}", *arguments], settings
        )

    def stop(self):
        self._run([*gradle_command(), "--stop"], {})
