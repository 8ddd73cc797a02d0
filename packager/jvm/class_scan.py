"""Reads all the classes of jars. That is most of the work of a check, so large class paths get several processes.

The processes are started as programs. `multiprocessing` would run the main script of whoever uses the Python API again.
"""

import os
import pickle
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from typing import NamedTuple, Self

from packager.errors import PackagerError, TransientError
from packager.files.archive_streams import Allowance
from packager.files.tree import FileTree, PortableReader
from packager.jvm.classes import JavaClass, read_class
from packager.support.parallel import CORES

MAX_CLASS_FILE = 16 << 20
CLASSES_IN_A_BATCH = 1000
CLASSES_WITHOUT_HELP = 3000  # fewer are read sooner than a process starts
MOST_PROCESSES = 6
SHARED_DEPTH = 3  # packages whose names start alike so far count as one
PACKAGE_START = re.compile(rb"(?:[^\0- /(;]++/){1,%d}" % SHARED_DEPTH)
# In a class file, a text follows the tag 1 and two bytes of length.
_STARTS_OF_TEXTS = re.compile(rb"\x01(?=[\0-\3].(%s))" % PACKAGE_START.pattern, re.DOTALL)


# A class's file, its name, and in a multi-release jar the first Java that takes it. A plain tuple is sent much faster.
ClassEntry = tuple[str, str, int]


class Batch(NamedTuple):
    read: PortableReader
    entries: Sequence[ClassEntry]
    allowance: Allowance
    is_beside_libraries: bool


class Scanned(NamedTuple):
    classes: list[JavaClass]  # those that concern native code
    named_packages: set[bytes]  # the starts of the packages that any class refers to, each with a slash at its end
    size: int  # of all


def scan(batch: Batch) -> Scanned | PackagerError:
    classes, named_packages, size = [], set(), 0
    contents = batch.read(MAX_CLASS_FILE + 1)
    try:
        for (member, name, release), data in zip(batch.entries, contents, strict=True):
            if len(data) > MAX_CLASS_FILE:
                cause = f"has the class {member}, which is above the limit of {MAX_CLASS_FILE >> 20} MiB"
                return PackagerError(cause, "Split that class, or leave the jar out.", file=batch.allowance.label)
            size += len(data)
            batch.allowance.require_room(size)
            named_packages.update(_STARTS_OF_TEXTS.findall(data))
            if found := read_class(name, release, data, is_beside_libraries=batch.is_beside_libraries):
                classes.append(found)
    except PackagerError as error:
        return error
    return Scanned(classes, named_packages, size)


class Scanner:
    """Scans batches, at once while they are few, and then in the background."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(min(CORES, MOST_PROCESSES))
        self._of_thread = threading.local()
        self._processes: list[subprocess.Popen[bytes]] = []
        self._count = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(cancel_futures=True)
        with ExitStack() as stack:
            for process in self._processes:
                stack.enter_context(process).kill()

    def _in_a_process(self, batch: Batch) -> Scanned | PackagerError:
        if not hasattr(self._of_thread, "process"):
            environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
            command, pipe = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"], subprocess.PIPE
            self._of_thread.process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment
            )
            self._processes.append(self._of_thread.process)
        process = self._of_thread.process
        try:
            pickle.dump(batch, process.stdin)
            process.stdin.flush()
            scanned: Scanned | PackagerError = pickle.load(process.stdout)
        except (EOFError, OSError):
            return TransientError("A process that reads classes has ended early", "Check that there is enough memory.")
        return scanned

    def start(
        self, files: FileTree, entries: Sequence[ClassEntry], allowance: Allowance, *, is_beside_libraries: bool
    ) -> Callable[[], Scanned | PackagerError]:
        """Returns the function that waits for the outcome."""
        self._count += len(entries)
        members = [member for member, _, _ in entries]
        portable = files.portable_reader(members) if CORES > 1 and self._count > CLASSES_WITHOUT_HELP else None
        batch = Batch(portable or partial(files.starts, members), entries, allowance, is_beside_libraries)
        if portable:
            return self._threads.submit(self._in_a_process, batch).result
        outcome = scan(batch)
        return lambda: outcome


def serve() -> None:
    """Is the main function of a helping process, which ends with its input."""
    with suppress(EOFError):
        while True:
            pickle.dump(scan(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
            sys.stdout.buffer.flush()
