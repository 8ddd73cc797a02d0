"""Renames several files and folders into a folder as one step, which a kill can only put off."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from packager import disk

INCOMING = ".incoming"


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Puts off Ctrl-C until the renames are done."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    before = {n: signal.signal(n, lambda number, _: caught.append(number)) for n in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    for pending in caught:
        signal.raise_signal(pending)


def _roll_forward(out: Path) -> None:
    """Carries out the moves in the journal, if one was written, and clears up."""
    journal = out / INCOMING / "journal"
    if journal.is_file():
        for name in journal.read_text("utf-8", "replace").splitlines():
            new, target, old = out / INCOMING / "new" / name, out / name, out / INCOMING / "old" / name
            # The folder may have come from anyone, so its journal is not trusted to stay inside it.
            if new.exists() and all(path.resolve().is_relative_to(out.resolve()) for path in (new, old, target.parent)):
                target.parent.mkdir(parents=True, exist_ok=True)
                if target.is_dir():
                    old.parent.mkdir(parents=True, exist_ok=True)
                    target.rename(old)
                new.replace(target)
        journal.unlink()
    disk.remove(out / INCOMING)


def recover(out: Path) -> None:
    """Finishes what a killed run began, or waits for a running one. Readers call this first."""
    if (out / INCOMING).exists() and (out / disk.LOCK).exists():
        with disk.locked(out / disk.LOCK):
            _roll_forward(out)


@contextmanager
def transaction(out: Path) -> Iterator[tuple[Path, list[str]]]:
    """Yields a folder to fill and a list of names in it, each of which then replaces its namesake in `out`.

    All that can run out of space therefore happens before the first rename.
    """
    names: list[str] = []
    out.mkdir(parents=True, exist_ok=True)
    with disk.locked(out / disk.LOCK), disk.writing(out):
        _roll_forward(out)
        try:
            yield out / INCOMING / "new", names
            disk.write_file(out / INCOMING / "journal", "\n".join(dict.fromkeys(names)).encode())
        finally:
            with _uninterrupted():
                _roll_forward(out)
