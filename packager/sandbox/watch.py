"""Watches an image start: its entry point runs in the sandbox, with a recorder in the place of `java`."""

import os
import posixpath
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packager.files import cache
from packager.files.resources import TEMPLATES
from packager.images.entry_point import Trail
from packager.images.layers import Layers
from packager.images.open_questions import unknown_values
from packager.images.roots import Root, read_root
from packager.images.secrets import Secrets
from packager.images.shell_tools import Process
from packager.images.shell_words import STOPS
from packager.images.start import Start, with_java_of
from packager.sandbox.child import Exit, end_of
from packager.sandbox.container import MADE_BY_AN_ENGINE, OURS, Arguments, Container
from packager.sandbox.runner import NoRunnerError
from packager.systems.platforms import host_platform

LONGEST_START = 30  # seconds
MAX_RECORDS = 16 << 20  # bytes


def _is_worth_watching(root: Root) -> bool:
    """The sandbox has one user only, and cannot follow a program of another CPU into its children."""
    start, trail = root.start, root.start.trail
    is_plain = trail.reaches_java and not (trail.programs or trail.unclear)
    is_possible = root.arch == host_platform().arch and not trail.new_user and not any(unknown_values(start))
    return bool(start.entry_point.words) and not is_plain and is_possible


def _mounts(container: Container, root: Root, work: Path) -> Arguments:
    yield from container.files_at(f"{OURS}/root")
    yield "--bind", work / "starts", f"{OURS}/starts"
    for path in root.files.walk("", MADE_BY_AN_ENGINE):
        is_java = path.endswith("/bin/java") and not root.files.link_target(path) and root.library_at(path)
        if is_java and os.access(root.files.top / path, os.X_OK):
            yield "--ro-bind", work / "recorder", f"/{path}"


def _recorded(records: bytes) -> Iterator[Process]:
    for record in os.fsdecode(b"\0" + records).split("\0j")[1:]:
        java, *fields = record.split("\0")
        folders, arguments, variables = ([text[1:] for text in fields if text[:1] == letter] for letter in "fae")
        if posixpath.basename(java) == "java" and folders:
            yield Process([java, *arguments], dict(text.partition("=")[::2] for text in variables), folders[0])


def _next_time_of_a_file(path: Path) -> int:
    """Returns a time that is later than that of any file so far. A file system's clock moves in steps."""
    first = path.stat().st_ctime_ns
    while (now := path.stat().st_ctime_ns) == first:
        path.touch()
    return now


def _run_entry_point(root: Root, timeout: float) -> tuple[Exit, list[Process]]:
    entry_point = root.start.entry_point
    with cache.scratch() as work:
        container = Container(root, work)
        shutil.copyfile(TEMPLATES / "recorder" / root.arch, work / "recorder")
        (work / "recorder").chmod(0o755)
        (work / "starts").touch()
        before = _next_time_of_a_file(work / "starts")
        mounts = _mounts(container, root, work)
        ending = container.run(
            entry_point.words, entry_point.environment, entry_point.folder, more=mounts, timeout=timeout
        )
        if isinstance(root.files, Layers):
            root.files.take_changes(root.start.user, before)
        with (work / "starts").open("rb") as file:
            return ending, list(_recorded(file.read(MAX_RECORDS)))


def _without_a_start(root: Root, ending: Exit, timeout: float) -> Start:
    start, secrets = root.start, Secrets(root)
    if ending.output.startswith(("bwrap: ", "unshare: ", "mount: ")):
        return start  # the load test says what this machine lacks
    how = f"was stopped after {timeout:g} s" if ending.status is None else f"ended with status {ending.status}"
    text = f"With no network, its entry point {how}, before it started an application"
    if secrets.are_present:
        text += ". Its output is not shown, since that may hold part of a secret"
    elif said := end_of(secrets.hidden_in(ending.output)):
        text += f": {said}"
    if start.trail.unclear:
        why = f"{start.trail.unclear}. {text}" if STOPS in start.trail.unclear else text
        return replace(start, trail=replace(start.trail, unclear=why), was_watched=True)
    return replace(start, trail=replace(start.trail, failure=text))  # the checks may yet find the cause


def _has_reached_its_application(ending: Exit, processes: list[Process]) -> bool:
    """The recorder ends at once, and well. So a script that then fails or waits has only run a helper."""
    restarts_it = ending.status is None and len(processes) > 1 and processes[-1].words == processes[-2].words
    return ending.status == 0 or restarts_it


def watched(root: Root, timeout: float) -> Root:
    """Returns the root as it really starts its application's JVM. That is the last JVM to get a class or a jar."""
    timeout = min(timeout, LONGEST_START)
    try:
        ending, processes = _run_entry_point(root, timeout) if _is_worth_watching(root) else (None, [])
    except NoRunnerError:
        return root  # the load test says what this machine lacks
    if ending is None:
        return root
    processes = processes if _has_reached_its_application(ending, processes) else []
    trails = (Trail(process, root.start.trail.programs, root.start.trail.scripts) for process in reversed(processes))
    starts = (with_java_of(root.files, replace(root.start, trail=trail, was_watched=True)) for trail in trails)
    start = next((each for each in starts if each.command.jar or each.command.main_class), None)
    return read_root(root.files, root.title, root.arch, start or _without_a_start(root, ending, timeout))
