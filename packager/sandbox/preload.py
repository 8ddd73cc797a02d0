"""glibc's dynamic linker for Linux on Arm under qemu-user, for machines that cannot get a JVM for Arm."""

import re
import zlib
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from packager.sandbox.events import Event, EventKind, Transcript
from packager.sandbox.guest import find_qemu, guest_files
from packager.sandbox.runner import BIND_NOW, Command, Runner, clean_environment, pinned_tool
from packager.systems.platforms import Platform

_DEBUG_LINE = re.compile(r"\s*\d+:")  # LD_DEBUG starts each line with the process's id


class Preloader(Runner):
    """The dynamic linker preloads the libraries into a small program."""

    name = "qemu"
    loaded_on = "glibc 2.34's dynamic linker, with no JVM"

    def __init__(self, platform: Platform, work: Path) -> None:
        super().__init__(work)
        self.qemu = find_qemu(platform.arch)
        (work / "root").symlink_to(pinned_tool(f"root-{platform.system}"))

    def guest_path(self, path: Path) -> str:
        """Goes through a link, since a preload list cannot hold a space."""
        link = self.work / f"folder-{zlib.crc32(bytes(path.parent))}"
        if not link.is_symlink():
            link.symlink_to(path.parent)
        return f"{link.name}/{path.name}"

    def own_files(self, *, with_desktop: bool) -> list[Path]:
        return [self.work / "root", *guest_files([self.qemu], self.work, ())]

    def run(
        self, commands: Sequence[Command], timeout: float, classpath: Sequence[Path] = (), *, lazy: bool = False
    ) -> Transcript:
        """It takes the commands of the first section only."""
        first_section = takewhile(lambda command: command[0] != "begin", commands[1:])
        paths = [arguments[0] for name, *arguments in (commands[0], *first_section) if name == "load"]
        dynamic_linker = next(self.work.glob("root/*/sysroot/lib64/ld-*"))
        program = next(self.work.glob("root/*/sysroot/usr/bin/getconf"))
        search = f"{dynamic_linker.parent.relative_to(self.work)}:root/lib"
        options = ["--inhibit-cache", "--library-path", search, "--preload", ":".join(paths)]
        command = [self.qemu, "-E", "LD_DEBUG=files", str(dynamic_linker), *options, str(program), "PAGESIZE"]
        status, output = self._run_child(command, clean_environment(self.work) | ({} if lazy else BIND_NOW), timeout)
        messages = [line for line in output.splitlines() if not _DEBUG_LINE.match(line)]
        mapped = re.findall(r"calling init: (.*)", output)
        said = [Event(EventKind.MAPPED, path) for path in mapped]
        said += [Event(EventKind.LOADED, path) for path in paths if path in mapped and status == 0]
        said += [Event(EventKind.FAILED, line) for line in messages if "error" in line.lower()]
        return Transcript(status, "\n".join(messages), said)
