"""The probe in a JVM on this machine."""

import os
import re
import shutil
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from packager.config.platforms import Platform, parse_platform
from packager.sources import download, tools
from packager.support import cache, disk
from packager.support.resources import TEMPLATES
from packager.verify.runners.child import run_child
from packager.verify.runners.model import Command
from packager.verify.runners.runner import NoRunnerError, Transcript, pinned, scrubbed, set_up

JVM_OPTIONS = ("-XX:-UsePerfData", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx256m", "-Djna.nosys=true")


def _is_under_wine() -> bool:
    if sys.platform == "win32":
        import ctypes

        return hasattr(ctypes.windll.ntdll, "wine_get_version")
    return False


class Jvm:
    name = "wine" if _is_under_wine() else "native"
    runs_models = True

    def __init__(self, jdk: Path, work: Path) -> None:
        self.jdk, self.work, self.environment = jdk, work, scrubbed(work)
        self.separator = os.pathsep

    def spell(self, path: Path) -> str:
        return str(path)

    def locate(self, spelled: str) -> Path:
        return Path(spelled.removeprefix("\\\\?\\")).resolve()

    def command(self, program: str) -> list[str]:
        return [str(self.jdk / "bin" / program)]

    def _install_probe(self) -> None:
        jna = download.cached(tools.pinned_tools()["jna"][0])
        source = TEMPLATES / "Probe.java"
        question = ("probe classes", self.jdk, (self.jdk / "lib").stat().st_mtime_ns)
        # The class path is relative, so no user's path has to pass through a command line.
        disk.link_or_copy(jna, self.work / "jna.jar")
        if (classes := cache.recall(question, dict[str, bytes])) is None:
            shutil.copyfile(source, self.work / source.name)
            set_up([*self.command("javac"), "-cp", "jna.jar", source.name], self.environment, self.work, "run javac")
            classes = {path.name: path.read_bytes() for path in self.work.glob("*.class")}
            cache.remember(question, classes)
        for name, data in classes.items():
            (self.work / name).write_bytes(data)

    def run(self, commands: Sequence[Command], timeout: float) -> Transcript:
        if not (self.work / "jna.jar").exists():
            self._install_probe()
        feed = "".join(" ".join(quote(word, safe="") for word in command) + "\n" for command in commands) + "\n"
        options = [*JVM_OPTIONS, f"-Djna.tmpdir={self.spell(self.work / 'jna')}", "-cp", f".{self.separator}jna.jar"]
        result = run_child(
            [*self.command("java"), *options, "Probe"], self.environment, self.work, timeout, feed.encode()
        )
        events = defaultdict[str, list[str]](list)
        for event, text in re.findall(r"^@probe (\w+) (.*)$", result.output, re.MULTILINE):
            events[event].append(text)
        if not events["started"]:
            reason = " ".join(result.output.split())[-300:] or "no answer in time"
            raise NoRunnerError(f"The JVM in {self.jdk} did not start ({reason}). Check it, or raise --timeout.")
        return Transcript(result, events)


def _users_jdk(platform: Platform, work: Path) -> Path | None:
    """A JDK suits if it has a compiler and is built for this machine."""
    home = os.environ.get("JAVA_HOME")
    for java in (home and shutil.which("java", path=Path(home, "bin")), shutil.which("java")):
        if java:
            _, output = run_child([java, "-XshowSettings:properties", "-version"], scrubbed(work), work, 60)
            settings = dict(re.findall(r"^\s*([\w.]+) = (.*?)\s*$", output, re.MULTILINE))
            jdk = Path(settings.get("java.home", "").removesuffix("jre"))
            built_for = parse_platform(f"{platform.os}-{settings.get('os.arch')}-{platform.flavor}")
            if built_for == platform and shutil.which("javac", path=jdk / "bin"):
                return jdk
    return None


def native_jdk(platform: Platform, work: Path) -> Path:
    if jdk := _users_jdk(platform, work):
        return jdk
    if f"jdk-{platform.system}" not in tools.pinned_tools():
        raise NoRunnerError(f"No JDK was found, and none is pinned for {platform.system}. Install one, 8 or later.")
    return next(pinned(f"jdk-{platform.system}").glob("**/jvm"))
