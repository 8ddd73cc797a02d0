"""Hashes, locks and replacements that leave nothing half-written."""

import errno
import hashlib
import mmap
import os
import shutil
import stat
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from packager.errors import NoSpaceError, PackagerError, UsageError
from packager.support.parallel import stop_if_abandoned

CHUNK = 1 << 20
LONGEST_NAME_PART = 50  # of a temporary name, which must stay within the limit of 255 bytes
LOCK = ".packager.lock"  # guards a folder that several runs may write to

_thread_locks: dict[Path, threading.Lock] = {}


def user_path(text: str | Path) -> Path:
    """Returns the path that a user typed. As in a shell, `~name` stays as it is if there is no such user."""
    if "\0" in str(text):
        raise UsageError(f"The path {str(text)!r} holds a NUL character", "Correct it.")
    return Path(os.path.expanduser(text))  # noqa: PTH111 - Path.expanduser would raise


def chunks(stream: IO[bytes]) -> Iterator[bytes]:
    while data := stream.read(CHUNK):
        stop_if_abandoned()
        yield data


def pieces_between(file: IO[bytes], start: int, end: int) -> Iterator[bytes]:
    for offset in range(file.seek(start), end, CHUNK):
        yield file.read(min(CHUNK, end - offset))


def pieces_of(path: Path, start: int = 0, end: int | None = None) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from pieces_between(file, start, path.stat().st_size if end is None else end)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def holds(path: Path, texts: Iterable[str]) -> set[str]:
    """Returns those of the texts that end a C string in a file. The file must not be empty."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return {text for text in set(texts) if content.find(text.encode("utf-8", "surrogatepass") + b"\0") >= 0}


def walk(folder: Path) -> Iterator[str]:
    """Yields the regular files below a folder, through symbolic links, visiting each folder once."""
    seen = set()
    for parent, children, names in os.walk(folder, followlinks=True):
        seen.add(os.path.realpath(parent))
        children.sort()
        children[:] = [child for child in children if os.path.realpath(Path(parent, child)) not in seen]
        start = "".join(f"{part}/" for part in Path(parent).relative_to(folder).parts)
        for name in sorted(names):
            if os.path.isfile(f"{parent}/{name}"):  # noqa: PTH113 - never raises; a FIFO would block its reader
                yield start + name


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
        for folder, inner_folders, _ in os.walk(path):  # what is left lies in read-only folders
            for each in (Path(folder, name) for name in (".", *inner_folders)):
                with suppress(OSError):
                    if not each.is_symlink():
                        each.chmod(0o700)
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
        raise NoSpaceError(f"Cannot write {path}: {error.strerror}", "Make room, then run this again.") from None


def overwrite(path: Path, new: Path) -> None:
    """Gives an existing file the content of `new`, for the cases where a rename would not keep it the same file.

    The part that makes the file longer is written first. So if the disk is full, the old content is still whole.
    """
    with new.open("rb") as source, path.open("r+b") as file:
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX)  # two runs at once take turns
        old_size = file.seek(0, os.SEEK_END)
        try:
            source.seek(old_size)
            with path.open("ab") as end:
                shutil.copyfileobj(source, end)
        except OSError:
            file.truncate(old_size)
            raise
        source.seek(0)
        file.seek(0)
        shutil.copyfileobj(source, file)
        file.truncate()


def _take_over_permissions(new: Path, old: Path) -> None:
    """Gives `new` the mode, the access lists and, as far as this user may, the owner of `old`."""
    status, times = old.stat(), new.stat()
    with suppress(OSError):
        if sys.platform != "win32":
            os.chown(new, status.st_uid, status.st_gid)
    with suppress(PermissionError):  # some file systems have no modes
        shutil.copystat(old, new)
        os.utime(new, ns=(times.st_atime_ns, times.st_mtime_ns))


def _move_between_disks(new: Path, path: Path) -> None:
    if new.is_dir() and not new.is_symlink():
        path.mkdir(exist_ok=True)
        for entry in sorted(new.iterdir()):
            move_into_place(entry, path / entry.name)
    else:
        with replacing(path, "new") as beside:
            shutil.copy(new, beside, follow_symlinks=False)


def move_into_place(new: Path, path: Path) -> None:
    """Renames a finished file or folder. A file that is there passes on its permissions, and a mount point stays."""
    if path.is_file() and not path.is_symlink():
        _take_over_permissions(new, path)
    try:
        new.replace(path)
    except OSError as error:
        if error.errno == errno.EBUSY:  # the file is a mount point
            overwrite(path, new)
        elif error.errno == errno.EXDEV:
            _move_between_disks(new, path)
        else:
            raise
        remove(new)


@contextmanager
def replacing(path: Path, suffix: str = "") -> Iterator[Path]:
    """Yields a hidden name to write a file to, and moves that file into place if all goes well.

    Give a `suffix` only while holding a lock. It makes the name a fixed one, so a later run removes what a kill left.
    """
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary = path.with_name(f".{path.name[:LONGEST_NAME_PART]}.{suffix or os.urandom(6).hex()}.tmp")
        temporary.unlink(missing_ok=True)
        try:
            yield temporary
            move_into_place(temporary, path)
        finally:
            temporary.unlink(missing_ok=True)


def write_file(path: Path, data: bytes) -> None:
    """Writes a file of the tool's own. For a file that the user has named, use `output.write`."""
    with replacing(path) as temporary:
        temporary.write_bytes(data)


@contextmanager
def _locked_between_processes(path: Path, *, wait: bool) -> Iterator[bool]:
    import fasteners

    while True:
        lock = fasteners.InterProcessLock(path)
        if not lock.acquire(blocking=wait):
            lock.lockfile.close()  # fasteners leaves it open after a failed attempt
            yield False
            return
        try:
            if os.fstat(lock.lockfile.fileno()).st_nlink:  # otherwise its last holder has removed this lock file
                yield True
                return
        finally:
            lock.release()


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[bool]:
    """Holds a lock that Java's `FileChannel.lock` honours too. It dies with its process."""
    with suppress(FileNotFoundError):  # one look only, since its last holder may remove it at any moment
        if not stat.S_ISREG(path.stat().st_mode):
            raise PackagerError("must be a lock file, and is something else", "Remove it.", file=path)

    # POSIX record locks belong to a process, so its own threads need a second lock.
    between_threads = _thread_locks.setdefault(path.resolve(), threading.Lock())
    if not between_threads.acquire(blocking=wait):
        yield False
        return
    try:
        with _locked_between_processes(path, wait=wait) as held:
            yield held
    finally:
        between_threads.release()


@contextmanager
def temporarily_locked(path: Path) -> Iterator[None]:
    """Holds a lock, and removes its file afterwards."""
    try:
        with locked(path):
            try:
                yield
            finally:
                if sys.platform != "win32":
                    path.unlink(missing_ok=True)
    finally:
        if sys.platform == "win32":  # there, removing it fails while anyone has it open
            with suppress(OSError):
                path.unlink()


def noexec_mount(folder: Path) -> Path | None:
    """Returns the mount that holds a folder, if it forbids execution."""
    if sys.platform != "linux" or not os.statvfs(folder).f_flag & os.ST_NOEXEC:
        return None
    mounts = (line.split()[1] for line in Path("/proc/self/mounts").read_bytes().splitlines())
    places = {Path(os.fsdecode(mount.replace(rb"\040", b" "))) for mount in mounts}
    return next((place for place in (folder.resolve(), *folder.resolve().parents) if place in places), folder)


def stamp(path: Path) -> tuple[bytes, int, int, int, int]:
    """Returns what differs once the file has been written again, or replaced."""
    status = path.stat()
    return os.fsencode(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
