"""Runs a child process with a time limit, and leaves none of it running."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

MAX_OUTPUT = 4 << 20
QUOTED_OUTPUT = 300  # characters


class Exit(NamedTuple):
    status: int | None  # None when the time ran out
    output: str


def end_of(output: str) -> str:
    return " ".join(output.split())[-QUOTED_OUTPUT:]


def _end(process: "subprocess.Popen[bytes]") -> None:
    if sys.platform == "win32":
        process.kill()
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)


def run_child(
    command: Sequence[str | Path], environment: Mapping[str, str], folder: Path, timeout: float, feed: bytes = b""
) -> Exit:
    """The child's input stays open while it runs, so that it can notice the death of this process."""
    # A file, because a pipe would be held open by any server that the child starts.
    with tempfile.TemporaryFile(dir=folder) as log:
        with subprocess.Popen(
            command,
            env=environment,
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            bufsize=0,
            start_new_session=True,
        ) as process:
            try:
                with suppress(OSError):  # it has exited already
                    assert process.stdin
                    process.stdin.write(feed)
                status = process.wait(timeout)
            except subprocess.TimeoutExpired:
                status = None
            finally:
                _end(process)
        log.seek(0)
        return Exit(status, log.read(MAX_OUTPUT).decode(errors="replace"))
