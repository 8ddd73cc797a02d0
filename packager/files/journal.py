"""Changes several files of an output folder as one step, which a kill can only put off.

The folder itself and the user's other files in it are never touched, so it may be a link or a mount point.
"""

import os
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from packager.errors import PackagerError, UsageError
from packager.files import cache, disk, output

INCOMING = ".incoming"
REMOVE = "- "  # in the journal, before a name to remove; any other line is a name to move in
RECORD = ".packager-files"  # in a folder that has no manifest, the files that the tool wrote there, with their hashes
_NOT_CONTENT = (INCOMING, disk.LOCK, "lost+found")


def names_in(folder: Path) -> list[str]:
    """Returns what an output folder holds, apart from what the tool or the file system keeps there for itself."""
    return sorted(path.name for path in folder.glob("*") if path.name not in _NOT_CONTENT)


def _recorded_files(folder: Path) -> set[str]:
    """Returns the files that an earlier run wrote into a folder, and that nobody has changed since."""
    lines = os.fsdecode((folder / RECORD).read_bytes()).splitlines() if (folder / RECORD).is_file() else []
    hashes = {name: digest for digest, _, name in (line.partition("  ") for line in lines)}
    return {name for name in disk.walk(folder) if name in hashes and disk.sha256(folder / name) == hashes[name]}


@dataclass
class Transaction:
    out: Path
    to_move_in: list[str] = field(default_factory=list)  # files, or folders that stand for all their files
    to_remove: list[str] = field(default_factory=list)

    @property
    def staging(self) -> Path:
        """It holds the new files, under the names that they will have."""
        return self.out / INCOMING / "new"

    def update_folder(self, name: str) -> None:
        """Moves a staged folder in, and removes what an earlier run wrote there and this one does not."""
        staged, folder = self.staging / name, self.out / name
        hashes = {file: disk.sha256(staged / file) for file in disk.walk(staged)}
        ours = _recorded_files(folder)
        for file in hashes.keys() - ours if (folder / RECORD).exists() else ():
            if (folder / file).is_file() and disk.sha256(folder / file) != hashes[file]:
                cause = "is in the way. This tool did not write it, or it has been changed since"
                raise UsageError(cause, "Move it away, or give --out another name.", file=folder / file)
        (staged / RECORD).write_bytes(os.fsencode("".join(f"{digest}  {file}\n" for file, digest in hashes.items())))
        self.to_remove += [f"{name}/{file}" for file in sorted(ours - hashes.keys())]
        self.to_move_in.append(name)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Puts off Ctrl-C until the renames are done."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    handlers = {
        number: signal.signal(number, lambda received, _: caught.append(received))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    for number_caught in caught:
        signal.raise_signal(number_caught)


def _paths_to_move_in(out: Path, name: str) -> Iterator[str]:
    """A staged folder moves in whole if its place is free, and otherwise entry by entry.

    Inner folders go first, so that a manifest or a record follows the files that it lists.
    """
    staged = out / INCOMING / "new" / name
    if not os.path.lexists(out / name) or staged.is_symlink() or not staged.is_dir():
        yield name
        return
    for entry in sorted(staged.iterdir(), key=lambda entry: (not entry.is_dir(), entry.name == RECORD, entry.name)):
        yield from _paths_to_move_in(out, f"{name}/{entry.name}")


def _place_of(out: Path, name: str) -> Path:
    """Returns where a file is written. A link at its place stays, and the file that it leads to is replaced."""
    return Path(os.path.realpath(out / name))


def _remove(out: Path, name: str) -> None:
    (out / name).unlink(missing_ok=True)
    with suppress(OSError):  # the first folder that is not empty ends it
        for folder in Path(name).parents[:-1]:
            (out / folder).rmdir()


def _journal_key(out: Path, journal: bytes) -> object:
    return "journal", out.resolve(), journal


def _require_inside(out: Path, place: Path) -> None:
    if not place.is_relative_to(out.resolve()):
        raise PackagerError(
            f"holds an unfinished change to {place}, outside {out}, that was not begun on this machine",
            "Delete it, and run `packager bundle` again.",
            file=out / INCOMING,
        )


def _carry_out(out: Path, journal: bytes, *, is_ours: bool) -> None:
    """The folder may have come from anyone, so only a journal written here may lead out of it, through a link."""
    for line in os.fsdecode(journal).split("\n"):
        name = line.removeprefix(REMOVE)
        if not name or "\0" in name or ".." in Path(name).parts or Path(name).anchor:
            continue
        if line.startswith(REMOVE):
            if not is_ours:
                _require_inside(out, (out / name).parent.resolve())
            _remove(out, name)
            continue
        for file in list(_paths_to_move_in(out, name)):
            new, place = out / INCOMING / "new" / file, _place_of(out, file)
            if not is_ours:
                _require_inside(out, place)
            is_still_staged = os.path.lexists(new) and new.parent.resolve().is_relative_to(out.resolve())
            if is_still_staged and (is_ours or new.resolve().is_relative_to(out.resolve())):
                place.parent.mkdir(parents=True, exist_ok=True)
                disk.move_into_place(new, place)


def _finish(out: Path, own_journal: bytes | None = None) -> None:
    """Carries out the journal, if one was written, and clears up."""
    path = out / INCOMING / "journal"
    if path.is_file():
        journal = path.read_bytes()
        _carry_out(out, journal, is_ours=journal == own_journal or bool(cache.recall(_journal_key(out, journal), bool)))
        path.unlink()
    disk.remove(out / INCOMING)


def recover(out: Path) -> None:
    """Finishes what a killed run began, or waits for a running one. Commands call this before they read `out`."""
    if (out / INCOMING / "journal").is_file() or ((out / INCOMING).exists() and (out / disk.LOCK).is_file()):
        with disk.temporarily_locked(out / disk.LOCK):
            _finish(out)


def _refuse_losses(changes: Transaction, new_files: Sequence[str], inputs: Sequence[Path]) -> None:
    for name in (*changes.to_remove, *new_files):
        output.refuse_to_replace_inputs(changes.out / name, inputs)
    for name in new_files:
        folders = (changes.out / folder for folder in Path(name).parents)
        in_the_way = [folder for folder in folders if os.path.lexists(folder) and not folder.is_dir()]
        if (changes.out / name).exists() and not (changes.out / name).is_file():
            in_the_way.append(changes.out / name)
        if in_the_way:
            raise UsageError("is in the way", "Move it away, or give --out another name.", file=in_the_way[0])


def _write_journal(changes: Transaction, inputs: Sequence[Path]) -> bytes:
    out = changes.out
    new_files = [file for name in changes.to_move_in for file in _paths_to_move_in(out, name)]
    _refuse_losses(changes, new_files, inputs)
    journal = os.fsencode(
        "\n".join(dict.fromkeys([*(REMOVE + name for name in changes.to_remove), *changes.to_move_in]))
    )
    if not all(_place_of(out, name).is_relative_to(out.resolve()) for name in new_files):
        cache.remember(_journal_key(out, journal), True)
    disk.write_file(out / INCOMING / "journal", journal)
    return journal


@contextmanager
def transaction(out: Path, inputs: Sequence[Path] = ()) -> Iterator[Transaction]:
    """Everything is staged first, so that a full disk is met before the first rename. None of `inputs` is replaced."""
    if out.exists() and not out.is_dir():
        raise UsageError("is in the way, and is not a folder", "Give --out another name.", file=out)
    with disk.writing(out):
        out.resolve().mkdir(parents=True, exist_ok=True)
        with disk.temporarily_locked(out / disk.LOCK):
            _finish(out)
            changes, journal = Transaction(out), None
            try:
                changes.staging.mkdir(parents=True)
                yield changes
                journal = _write_journal(changes, inputs)
            finally:
                with _uninterrupted():
                    _finish(out, journal)
