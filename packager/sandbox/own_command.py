"""Runs the user's own command on this machine, and watches what its JVMs load. `templates/watcher/` explains how."""

import logging
import os
import platform as host
import re
import shutil
import subprocess
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from packager.credentials import without_credentials
from packager.files import cache, disk
from packager.files.resources import TEMPLATES
from packager.jvm.java_command import without_option_lines
from packager.sandbox.child import end_of
from packager.systems.platforms import host_platform

MARKED_BYTES = 1 << 16
KEPT_OUTPUT = 1 << 16
_LOADED_CLASS = re.compile(r"^(\S+) source: (.*)", re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_LOAD_ERROR = re.compile(r"UnsatisfiedLinkError: .{0,200}")

log = logging.getLogger(__name__)


def mark_of(start: bytes, size: int) -> str:
    return f"{size}-{zlib.adler32(start[:MARKED_BYTES])}"


@dataclass
class WatchedJvm:
    home: str = "\0"
    marks: dict[str, str] = field(default_factory=dict)  # of its libraries, by their paths
    openers: dict[str, str] = field(default_factory=dict)  # of those that are no dependencies
    bound: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    classes: dict[str, str] = field(default_factory=dict)  # where each came from, by its name with slashes


@dataclass(frozen=True)
class Run:
    status: int
    output: str  # its end
    jvms: list[WatchedJvm]


def _watcher() -> Path:
    return TEMPLATES / "watcher" / host_platform().arch


def why_unwatchable() -> str | None:
    return None if host.libc_ver()[0] == "glibc" and _watcher().exists() else "Watching it takes Linux with glibc."


def _jvms_in(folder: Path) -> Iterator[WatchedJvm]:
    by_process, fields = (
        defaultdict[str, WatchedJvm](WatchedJvm),
        os.fsdecode((folder / "log").read_bytes()).split("\0"),
    )
    for kind, process, path, detail in zip(*(fields[start::4] for start in range(4)), strict=False):
        jvm = by_process[process]
        if kind == "J":
            jvm.home = path.rpartition("/lib/")[0] + "/"
        elif kind == "B":
            jvm.bound[path].add(detail)
        else:
            (jvm.openers if kind == "O" else jvm.marks)[path] = detail
    for process, jvm in by_process.items():
        if (classes := folder / f"classes-{process}").is_file():
            found = _LOADED_CLASS.findall(classes.read_text("utf-8", errors="replace"))
            jvm.classes = {name.replace(".", "/"): source for name, source in found}
        yield jvm


def _telling_part_of(output: str) -> str:
    """Returns the end. A build tool ends with general advice, so the first error of a load is put before that."""
    plain = _COLOUR.sub("", output)
    error = _LOAD_ERROR.search(plain)
    return end_of(plain) if error is None or error[0] in end_of(plain) else f"{error[0]} ... {end_of(plain)}"


def run_watched(command: str, denied: Collection[str] = ()) -> Run:
    """The libraries with these marks fail to load."""
    log.info("Running the command%s", ", with libraries that are made to fail" if denied else "")
    with cache.scratch() as folder, (folder / "output").open("w+b") as output:
        for name in ("log", *(f"deny/{mark}" for mark in denied)):
            disk.write_file(folder / name, b"")
        shutil.copyfile(_watcher(), folder / "watcher.so")
        logging_classes = f"'-Xlog:class+load:file={folder}/classes-%p:none:filecount=0'"
        options = f"{os.environ.get('JAVA_TOOL_OPTIONS', '')} -XX:+IgnoreUnrecognizedVMOptions {logging_classes}"
        environment = {name: value for name, value in os.environ.items() if name != "LD_BIND_NOW"} | {
            "LD_AUDIT": str(folder / "watcher.so"),
            "PACKAGER_WATCH": str(folder),
            "JAVA_TOOL_OPTIONS": options.strip(),
        }
        # A file and not a pipe, since a daemon that the command starts would keep that open.
        done = subprocess.run(
            command, shell=True, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output, check=False
        )
        output.seek(max(output.seek(0, os.SEEK_END) - KEPT_OUTPUT, 0))
        text = without_credentials(without_option_lines(output.read().decode(errors="replace")))
        return Run(done.returncode, _telling_part_of(text), list(_jvms_in(folder)))
