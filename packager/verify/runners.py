"""The real loaders: a JVM on this machine, a Windows JVM under Wine, and glibc under qemu-user."""

import hashlib
import logging
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol
from urllib.parse import quote

from packager import cache, disk
from packager.errors import PackagerError
from packager.resources import TEMPLATES
from packager.sources import download, tools
from packager.systems import load_system
from packager.target import Platform, is_host, parse_platform
from packager.verify.child import Exit, run_child
from packager.verify.model import Command

SETUP_TIMEOUT = 300
JVM_OPTIONS = ("-XX:-UsePerfData", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx256m", "-Djna.nosys=true")

log = logging.getLogger(__name__)


class NoRunnerError(PackagerError):
    """This machine cannot load the platform. The text says how to change that."""


@dataclass(frozen=True)
class Transcript:
    exit: Exit
    events: defaultdict[str, list[str]]


class Runner(Protocol):
    name: str
    runs_models: bool

    def spell(self, path: Path) -> str:
        """A path as the child must be given it."""

    def run(self, commands: Sequence[Command], timeout: float) -> Transcript: ...


def _scrubbed(work: Path) -> dict[str, str]:
    """An environment that tells a loader nothing, and makes it bind every symbol at once."""
    temporary = dict.fromkeys(("HOME", "TMPDIR", "TEMP", "TMP"), str(work))
    if root := os.environ.get("SYSTEMROOT"):
        return temporary | {"SYSTEMROOT": root, "PATH": rf"{root}\System32"}
    return temporary | {"PATH": "/usr/bin:/bin", "LC_ALL": "C.UTF-8", "LD_BIND_NOW": "1", "DYLD_BIND_AT_LAUNCH": "1"}


def _set_up(command: Sequence[str | Path], environment: dict[str, str], work: Path, task: str) -> str:
    status, output = run_child(command, environment, work, SETUP_TIMEOUT)
    if status != 0:
        raise NoRunnerError(f"Could not {task}: {' '.join(output.split())[-300:]}. Repair or reinstall it.")
    return output


def _pinned(name: str) -> Path:
    return tools.install(name, tools.pinned_tools()[name])


class Jvm:
    name = "native"
    runs_models = True

    def __init__(self, jdk: Path, work: Path) -> None:
        self.jdk, self.work, self.environment = jdk, work, _scrubbed(work)
        self.separator = os.pathsep

    def spell(self, path: Path) -> str:
        return str(path)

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
            _set_up([*self.command("javac"), "-cp", "jna.jar", source.name], self.environment, self.work, "run javac")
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


class Wine(Jvm):
    name = "wine"

    def __init__(self, wine: Path, prefix: Path, work: Path) -> None:
        super().__init__(_pinned("jdk-win") / "Library/lib/jvm", work)
        self.wine, self.separator, self._links = wine, ";", prefix / "drive_c" / "packager"
        hidden = ",".join(load_system("win").hidden_in_wine)
        del self.environment["LD_BIND_NOW"]
        self.environment |= {
            "WINEPREFIX": str(prefix),
            "WINEDEBUG": "-all,err+module",
            "WINEDLLOVERRIDES": f"{hidden}=n;mscoree,mshtml,winemenubuilder.exe,winedbg.exe=d",
        }

    def spell(self, path: Path) -> str:
        """Goes through a link on drive C, since the Windows JVM cannot open every Unicode path."""
        folder = self.jdk if path.is_relative_to(self.jdk) else path.parent
        link = self._links / hashlib.sha256(bytes(folder)).hexdigest()[:12]
        if not link.is_symlink():
            self._links.mkdir(exist_ok=True)
            link.symlink_to(folder)
        return "\\".join(("C:", self._links.name, link.name, *path.relative_to(folder).parts))

    def command(self, program: str) -> list[str]:
        return [str(self.wine), self.spell(self.jdk / "bin" / f"{program}.exe")]


@contextmanager
def wine_session(work: Path) -> Iterator[Wine]:
    """The tool's own Wine prefix, for one user at a time. Its server is stopped afterwards."""
    found = shutil.which("wine") or shutil.which("wine64")
    if not found or not (is_host(Platform("linux")) or is_host(Platform("osx"))):
        raise NoRunnerError("Wine is not installed, or this is not an x86_64 machine. Try `apt install wine wine64`.")
    prefix = cache.root() / "tools" / "wine"
    wine = Wine(Path(found), prefix, work)
    ready = prefix / "ready"

    def server(option: str) -> None:
        program = shutil.which("wineserver", path=f"{wine.wine.parent}{os.pathsep}{wine.wine.resolve().parent}")
        if program:
            run_child([program, option], wine.environment, work, SETUP_TIMEOUT)

    with disk.locked(cache.lock_for(prefix)):
        try:
            if not all(path.exists() for path in (ready, prefix / "system.reg", prefix / "drive_c/windows/system32")):
                log.info("Setting up Wine, once")
                disk.remove(prefix)
                _set_up([found, "wineboot", "--init"], wine.environment, work, "set up Wine")
                server("--wait")
                ready.touch()
            yield wine
        finally:
            server("--kill")
            disk.remove(prefix / "drive_c" / "packager")


class Qemu:
    """No JDK for Arm is pinned, so glibc's loader preloads the libraries into a small program."""

    name = "qemu"
    runs_models = False

    def __init__(self, platform: Platform, work: Path) -> None:
        found = shutil.which(f"qemu-{platform.arch}") or shutil.which(f"qemu-{platform.arch}-static")
        if not found:
            raise NoRunnerError(f"qemu-{platform.arch} is not installed. Try `apt install qemu-user`.")
        self.qemu, self.work = found, work
        (work / "root").symlink_to(_pinned(f"root-{platform.system}"))

    def spell(self, path: Path) -> str:
        """Goes through a link, since a preload list cannot hold a space."""
        link = self.work / "bundle"
        if not link.is_symlink():
            link.symlink_to(path.parent)
        return f"{link.name}/{path.name}"

    def run(self, commands: Sequence[Command], timeout: float) -> Transcript:
        paths = [command[1] for command in commands if command[0] == "load"]
        loader, program = (next(self.work.glob(f"root/*/sysroot/{name}")) for name in ("lib64/ld-*", "usr/bin/getconf"))
        search = f"{loader.parent.relative_to(self.work)}:root/lib"
        options = ["--inhibit-cache", "--library-path", search, "--preload", ":".join(paths)]
        command = [self.qemu, "-E", "LD_DEBUG=files", str(loader), *options, str(program), "PAGESIZE"]
        status, output = run_child(command, _scrubbed(self.work), self.work, timeout)
        mapped = re.findall(r"calling init: (.*)", output)
        events = defaultdict[str, list[str]](
            list, mapped=[str(self.work / path) for path in mapped if path != str(loader)]
        )
        events["loaded"] = [path for path in paths if path in mapped and status == 0]
        plain = [line for line in output.splitlines() if not re.match(r"\s*\d+:", line)]
        events["failed"] = [line for line in plain if "error" in line.lower()]
        return Transcript(Exit(status, "\n".join(plain)), events)


def _users_jdk(platform: Platform, work: Path) -> Path | None:
    """A JDK suits if it has a compiler and is built for this machine."""
    home = os.environ.get("JAVA_HOME")
    for java in (home and shutil.which("java", path=Path(home, "bin")), shutil.which("java")):
        if java:
            _, output = run_child([java, "-XshowSettings:properties", "-version"], _scrubbed(work), work, 60)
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
    return next(_pinned(f"jdk-{platform.system}").glob("**/jvm"))


@contextmanager
def runner_for(platform: Platform, work: Path) -> Iterator[Runner]:
    if is_host(platform):
        yield Jvm(native_jdk(platform, work), work)
    elif platform.system == "win":
        with wine_session(work) as wine:
            yield wine
    elif is_host(Platform("linux")) and f"root-{platform.system}" in tools.pinned_tools():
        yield Qemu(platform, work)
    else:
        title = load_system(platform.os).title
        raise NoRunnerError(
            f"A real load needs {title} on {platform.arch}. Run verify-load there; see `packager workflow`."
        )
