"""Moves finished bundles into the output folder, so that a failure or a kill loses nothing."""

import hashlib
import shutil
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from packager import disk, manifest
from packager.parallel import run_all
from packager.sources.package import walk
from packager.tree import INDEX, Tree, index_bytes, lines_of

INCOMING, OLD = ".incoming", ".old"


def digests(root: Path, names: Sequence[str]) -> dict[str, str]:
    return dict(zip(names, run_all(lambda name: disk.sha256(root / name), names), strict=True))


def folder_digest(folder: Path) -> str:
    listing = digests(folder, list(walk(folder)))
    return hashlib.sha256(repr(sorted(listing.items())).encode()).hexdigest()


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


def _replace(new: Path, target: Path, spare: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.is_dir():
        spare.parent.mkdir(parents=True, exist_ok=True)
        target.rename(spare)
    new.replace(target)


def _roll_forward(out: Path) -> None:
    """Carries out the moves listed in the incoming folder. A run that was killed midway left the list."""
    journal = out / INCOMING / "journal"
    if journal.is_file():
        for name in journal.read_text("utf-8").splitlines():
            if (out / INCOMING / "new" / name).exists():
                _replace(out / INCOMING / "new" / name, out / name, out / INCOMING / OLD / name)
        journal.unlink()
    disk.remove(out / INCOMING)


def _merged_index(tree: Path, new: Path) -> bytes:
    """The lines of the new bundles, and all other lines as they were."""
    added = Tree(str(new))
    lines = Tree(str(tree)).index() if (tree / INDEX).is_file() else []
    for path in tree.glob(f"*/*/{manifest.NAME}") if not lines else ():  # the index was lost
        folder = path.parent.relative_to(tree).as_posix()
        lines += lines_of(folder, manifest.parse_manifest(path.read_bytes(), path))
    for folder in added.folders(()):
        bundle = added.bundle(folder, ()).manifest
        assert bundle
        lines = [line for line in lines if not line.startswith(f"{folder}/")] + lines_of(folder, bundle)
    return index_bytes(lines)


def is_settled(out: Path) -> bool:
    return not (out / INCOMING).exists()


def install(parts: Sequence[tuple[Path, str]], out: Path) -> None:
    """Moves each (root, name) to that name in `out`. A folder replaces the one that is there."""
    new = out / INCOMING / "new"
    out.mkdir(parents=True, exist_ok=True)
    with disk.locked(out / disk.LOCK), disk.writing(out):
        _roll_forward(out)
        try:
            # Whatever can run out of space happens before the first rename.
            for root, name in parts:
                (new / name).parent.mkdir(parents=True, exist_ok=True)
                disk.remove(new / name)
                shutil.move(root / name, new / name)
            names = [name for _, name in parts]
            for tree in sorted({name.partition("/")[0] for name in names if (new / name).is_dir()}):
                (new / tree / INDEX).write_bytes(_merged_index(out / tree, new / tree))
                names.append(f"{tree}/{INDEX}")
            disk.write_file(out / INCOMING / "journal", "\n".join(dict.fromkeys(names)).encode())
        finally:
            with _uninterrupted():
                _roll_forward(out)
