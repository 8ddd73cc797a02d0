"""glibc's loader for Linux on Arm, under qemu-user."""

import re
import shutil
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from packager.config.platforms import Platform
from packager.verify.runners.child import Exit, run_child
from packager.verify.runners.model import Command
from packager.verify.runners.runner import NoRunnerError, Transcript, pinned, scrubbed


class Qemu:
    """No JDK for Arm is pinned, so glibc's loader preloads the libraries into a small program."""

    name = "qemu"
    runs_models = False

    def __init__(self, platform: Platform, work: Path) -> None:
        found = shutil.which(f"qemu-{platform.arch}") or shutil.which(f"qemu-{platform.arch}-static")
        if not found:
            raise NoRunnerError(f"qemu-{platform.arch} is not installed. Try `apt install qemu-user`.")
        self.qemu, self.work = found, work
        (work / "root").symlink_to(pinned(f"root-{platform.system}"))

    def spell(self, path: Path) -> str:
        """Goes through a link, since a preload list cannot hold a space."""
        link = self.work / "bundle"
        if not link.is_symlink():
            link.symlink_to(path.parent)
        return f"{link.name}/{path.name}"

    def locate(self, spelled: str) -> Path:
        return (self.work / spelled).resolve()

    def run(self, commands: Sequence[Command], timeout: float) -> Transcript:
        paths = [command[1] for command in commands if command[0] == "load"]
        loader, program = (next(self.work.glob(f"root/*/sysroot/{name}")) for name in ("lib64/ld-*", "usr/bin/getconf"))
        search = f"{loader.parent.relative_to(self.work)}:root/lib"
        options = ["--inhibit-cache", "--library-path", search, "--preload", ":".join(paths)]
        command = [self.qemu, "-E", "LD_DEBUG=files", str(loader), *options, str(program), "PAGESIZE"]
        status, output = run_child(command, scrubbed(self.work), self.work, timeout)
        mapped = re.findall(r"calling init: (.*)", output)
        events = defaultdict[str, list[str]](list, mapped=mapped)
        events["loaded"] = [path for path in paths if path in mapped and status == 0]
        plain = [line for line in output.splitlines() if not re.match(r"\s*\d+:", line)]
        events["failed"] = [line for line in plain if "error" in line.lower()]
        return Transcript(Exit(status, "\n".join(plain)), events)
