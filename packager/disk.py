"""Hashes, locks and replacements that leave nothing half-written."""

import errno
import hashlib
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from packager.errors import PackagerError
from packager.parallel import checkpoint

CHUNK = 1 << 20
LOCK = ".packager.lock"  # guards a folder that several runs may write to

_thread_locks: dict[Path, threading.Lock] = {}


def chunks(stream: IO[bytes]) -> Iterator[bytes]:
    check = checkpoint()
    while data := stream.read(CHUNK):
        check()
        yield data


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def walk(folder: Path) -> Iterator[str]:
    """The files below a folder, through symbolic links, visiting each folder once."""
    seen = set()
    for parent, children, names in os.walk(folder, followlinks=True):
        seen.add(os.path.realpath(parent))
        children.sort()
        children[:] = [child for child in children if os.path.realpath(Path(parent, child)) not in seen]
        prefix = Path(parent).relative_to(folder).as_posix() + "/"
        yield from ((prefix + name).removeprefix("./") for name in sorted(names))


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def link_or_copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:  # another disk, or a file system without links
        shutil.copyfile(source, target)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Explains a full disk, whose error names no file, or the one that is being read."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise PackagerError(f"Cannot write {path}: {error.strerror}. Make room, then run this again.") from None


@contextmanager
def replacing(path: Path, suffix: str = "") -> Iterator[Path]:
    """Yields a hidden name to write to, and renames it to `path` if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{suffix or os.urandom(6).hex()}.tmp")
    remove(temporary)
    try:
        with writing(path):
            yield temporary
            temporary.replace(path)
    finally:
        remove(temporary)


def write_file(path: Path, data: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(data)


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[bool]:
    """Holds a lock that Java's `FileChannel.lock` honours too. It dies with its process."""
    import fasteners

    # POSIX record locks belong to a process, so its own threads need a second lock.
    inner = _thread_locks.setdefault(path.resolve(), threading.Lock())
    if not inner.acquire(blocking=wait):
        yield False
        return
    try:
        outer = fasteners.InterProcessLock(path)
        held = outer.acquire(blocking=wait)
        try:
            yield held
        finally:
            if held:
                outer.release()
    finally:
        inner.release()
