"""The launcher in a JVM on this machine."""

import os
import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from packager.files.resources import TEMPLATES, read_small_file
from packager.sandbox import host_files
from packager.sandbox.child import Exit, end_of
from packager.sandbox.compiler import compile_java, linked_classpath
from packager.sandbox.confinement import MOST_MOUNTED_JARS, is_readable_inside, with_linked_code
from packager.sandbox.events import Event, EventKind, Transcript
from packager.sandbox.runner import BIND_NOW, Command, NoRunnerError, Runner, clean_environment
from packager.sources import download, tools

# qemu must translate again what a JVM compiles. That pays only for the hottest loops, such as a loader's hashing.
UNDER_EMULATION = ("-XX:TieredStopAtLevel=1", "-XX:Tier3InvocationThreshold=20000", "-XX:Tier3CompileThreshold=50000")
# A quick start. What a library unpacks for itself must land in the working folder.
QUIET_OPTIONS = ("-XX:+IgnoreUnrecognizedVMOptions", "-XX:-UsePerfData", "-XX:TieredStopAtLevel=1")
JVM_OPTIONS = (*QUIET_OPTIONS, "-XX:+UseSerialGC", "-Djna.nosys=true")
# Native code that misses a class often crashes, or hides the exception. From Java 9 on, this log still shows it.
EXCEPTION_LOG = "exceptions.log"
LOG_OPTION = f"-Xlog:exceptions=info:file={EXCEPTION_LOG}::filecount=2,filesize=1M"
_CLASS_NOT_FOUND = re.compile(r"'java/lang/NoClassDefFoundError'[^:]*: ([\w/$]+)>")
# Otherwise, under Wine 10, listing the network adapters can fail, and with it every temporary file.
WINE_OPTIONS = ("-Djava.net.preferIPv4Stack=true",)
FOLDER_PROPERTIES = ("jna.tmpdir", "java.io.tmpdir", "user.home")


def _is_under_wine() -> bool:
    if sys.platform == "win32":
        import ctypes

        return hasattr(ctypes.windll.ntdll, "wine_get_version")
    return False


class Jvm(Runner):
    MAIN_CLASS = "PackagerLauncher"

    name = "wine" if _is_under_wine() else "native"
    has_jvm = True
    separator = os.pathsep

    def __init__(self, jdk: Path, work: Path) -> None:
        super().__init__(work)
        self.jdk, self.environment = jdk, clean_environment(work)
        self._options: list[str] = []
        self._has_launcher = False

    def own_files(self, *, with_desktop: bool) -> list[Path]:
        return host_files.of_a_jdk(self.jdk, with_desktop=with_desktop)

    def prepare_for_application(self, library_folders: Sequence[Path]) -> None:
        """Keeps this machine's JNI libraries off the application's library path."""
        path = self.separator.join(map(self.guest_path, library_folders or [self.work / "launcher"]))
        self._options.append(f"-Djava.library.path={path}")

    def guest_path(self, path: Path) -> str:
        return str(path)

    def java(self) -> list[str]:
        """Returns the start of a command line."""
        return [str(self.jdk / "bin" / "java"), *(WINE_OPTIONS if _is_under_wine() else ())]

    def _install_launcher(self) -> None:
        sources, self._has_launcher = TEMPLATES / "launcher", True
        compile_java(sorted(sources.glob("Packager*.java")), [], self.work, into=self.work / "launcher")
        if not self.is_inside:
            jna = download.cached(tools.pinned_tools()["jna"][0])
            compile_java([sources / "Inspector.java"], [jna], self.work, into=self.work / "inspector")
            (self.work / "home").mkdir(exist_ok=True)
            shutil.copyfile(jna, self.work / "jna.jar")  # through a link, the code could change the cache

    def _class_path(self, entries: Sequence[Path]) -> str:
        """A sandbox is shown the entries where they lie, and gets a copy of those that cannot be mounted."""
        to_copy: set[Path] = set()
        if self.sandbox:
            to_copy = {*entries[MOST_MOUNTED_JARS:], *(each for each in entries if not is_readable_inside(each))}
            self.sandbox.show(path for each in entries if each not in to_copy for path in with_linked_code(each))
        return self.separator.join(["launcher", *linked_classpath(entries, self.work, to_copy)])

    def _start(self, classpath: Sequence[Path], timeout: float, feed: bytes, *, lazy: bool) -> Exit:
        folders = [f"-D{name}={self.guest_path(self.work / 'home')}" for name in FOLDER_PROPERTIES]
        command = [*self.java(), *JVM_OPTIONS, LOG_OPTION, *folders, *self._options]
        environment = self.environment if lazy or self.name == "wine" else self.environment | BIND_NOW
        command += ["-cp", self._class_path(classpath), self.MAIN_CLASS]
        return self._run_child(command, environment, timeout, feed)

    def _failure_to_start(self, ending: Exit) -> NoRunnerError:
        reason = end_of(ending.output) or "no answer in time"
        return NoRunnerError(f"The JVM in {self.jdk} did not start ({reason}). Check it, or raise --timeout.")

    def run(
        self, commands: Sequence[Command], timeout: float, classpath: Sequence[Path] = (), *, lazy: bool = False
    ) -> Transcript:
        if not self._has_launcher:
            self._install_launcher()
        lines = [" ".join(quote(word, safe="") for word in command) for command in commands]
        ending = self._start(classpath, timeout, "".join(f"{line}\n" for line in [*lines, ""]).encode(), lazy=lazy)
        transcript = Transcript.of(ending)
        if not transcript.events and "Too many open files" in ending.output:
            raise NoRunnerError(f"A JVM keeps each of the {len(classpath)} jars open. Raise `ulimit -n`.")
        if not transcript.events:
            raise self._failure_to_start(ending)
        missing = []
        if (log := self.work / EXCEPTION_LOG).is_file() and not log.is_symlink():
            missing = _CLASS_NOT_FOUND.findall(read_small_file(log).decode(errors="replace"))
            log.unlink()
        events = [*transcript.events, *(Event(EventKind.CLASS_NOT_FOUND, name) for name in missing)]
        return replace(transcript, events=events)
