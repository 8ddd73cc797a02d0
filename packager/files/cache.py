"""The tool's own cache: downloads, JDKs, packages, compiled objects, layers of images, results and scratch folders.

`PACKAGER_CACHE` may name a folder that holds other things, so only what the tool made is ever removed.
"""

import atexit
import hashlib
import os
import re
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec
import platformdirs

from packager.files import disk
from packager.files.resources import PACKAGE, PLATFORMS, TEMPLATES

# The names that the tool gives to the entries of each part.
PARTS = {
    "downloads": r"[0-9a-f]{64}",
    "tools": r"[\w-]+-[0-9a-f]{12}|wine",
    "packages": r"[\w-]+-[0-9a-f]{12}",
    "builds": r"[\w-]+-[0-9a-f]{12}",
    "images": r"layers",
    "results": r"[0-9a-f]{64}",
    "scratch": r"[0-9a-f]{12}",
}

T = TypeVar("T")


def root() -> Path:
    return disk.user_path(os.environ.get("PACKAGER_CACHE") or platformdirs.user_cache_dir("packager", False)).absolute()


def lock_for(entry: Path) -> Path:
    """Returns the lock that guards one entry. It is made before the entry, and so also marks that as the tool's own."""
    return root() / "locks" / f"{entry.parent.name}-{entry.name}"


@contextmanager
def locking_users_file(path: Path) -> Iterator[None]:
    """Keeps other runs from changing a file of the user's. The lock lies in the cache, and not beside that file."""
    name = hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()
    with disk.temporarily_locked(root() / "locks" / f"file-{name}"):
        yield


def _own_entries(part: str) -> Iterator[Path]:
    for entry in sorted((root() / part).glob("*")):
        is_marked = entry.is_file() if part == "results" else lock_for(entry).is_file()
        if re.fullmatch(PARTS[part], entry.name) and is_marked:
            yield entry


class _Leases:
    """The entries that this process is using. Each has a file that names the one lock that it holds for them all."""

    def __init__(self) -> None:
        self.guard = threading.Lock()
        self.commands = 0
        self.name = ""
        self.entries: set[Path] = set()
        self.locks = ExitStack()


_leases = _Leases()
atexit.register(_leases.locks.close)  # those taken outside any command


@contextmanager
def command() -> Iterator[None]:
    """Wraps a command. What it has leased is kept until it, and any that run beside it, have ended."""
    with _leases.guard:
        _leases.commands += 1
    try:
        yield
    finally:
        with _leases.guard:
            _leases.commands -= 1
            if _leases.commands == 0:
                _leases.locks.close()
                _leases.entries.clear()


def lease(entry: Path) -> None:
    """Keeps `clear` away from an entry. Call it while holding the entry's lock."""
    with _leases.guard:
        if entry not in _leases.entries:
            if all(root() not in each.parents for each in _leases.entries):
                _leases.name = f"lease-{os.urandom(6).hex()}"
                _leases.locks.enter_context(disk.temporarily_locked(root() / "locks" / _leases.name))
            lease_file = Path(f"{lock_for(entry)}.{_leases.name}")
            lease_file.touch()
            _leases.locks.callback(lease_file.unlink, missing_ok=True)
            _leases.entries.add(entry)


def build_folder(name: str, key: object) -> Path:
    """Returns a folder that lasts between runs, for files that can be made again."""
    folder = root() / "builds" / f"{name}-{hashlib.sha256(ascii(key).encode()).hexdigest()[:12]}"
    with disk.locked(lock_for(folder)):
        lease(folder)
        folder.mkdir(parents=True, exist_ok=True)
    return folder


def _is_leased(entry: Path) -> bool:
    lock = lock_for(entry)
    for lease_file in lock.parent.glob(f"{lock.name}.lease-*"):
        holder = lease_file.with_name(lease_file.suffix.removeprefix("."))
        with disk.locked(holder, wait=False) as abandoned:
            if not abandoned:
                return True
        for path in (lease_file, holder):
            path.unlink(missing_ok=True)
    return False


def _remove_unused(part: str) -> None:
    for entry in _own_entries(part):
        if part == "results":  # each is read at once, and can be worked out again
            disk.remove(entry)
            continue
        with disk.locked(lock_for(entry), wait=False) as idle:
            if idle and not _is_leased(entry):
                disk.remove(entry)


@contextmanager
def scratch() -> Iterator[Path]:
    """Yields a temporary folder. Those that killed runs left behind are removed first."""
    _remove_unused("scratch")
    folder = root() / "scratch" / os.urandom(6).hex()
    with disk.temporarily_locked(lock_for(folder)):
        try:
            folder.mkdir(parents=True)
            with disk.writing(folder):
                yield folder
        finally:
            disk.remove(folder)


def _size(entry: Path) -> int:
    below = [Path(folder, name) for folder, _, names in os.walk(entry) for name in names]
    total = 0
    for path in below if entry.is_dir() else [entry]:
        with suppress(FileNotFoundError):  # a running command has removed it
            total += path.lstat().st_size
    return total


def usage() -> dict[str, int]:
    """Returns the number of bytes in each part of the cache."""
    return {part: sum(map(_size, _own_entries(part))) for part in PARTS}


def clear() -> None:
    """Removes every entry that no running command uses."""
    for part in PARTS:
        _remove_unused(part)


@cache
def _tool_digest() -> bytes:
    files = [*PACKAGE.rglob("*.py"), *PLATFORMS.rglob("*.*"), *TEMPLATES.rglob("*.*")]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).digest()


def _result_path(key: object) -> Path:
    return root() / "results" / hashlib.sha256(_tool_digest() + ascii(key).encode()).hexdigest()


def remember(key: object, result: object) -> None:
    """Keeps a result for as long as the tool's code and data stay the same. The key counts by its `repr`, in ASCII."""
    with suppress(UnicodeEncodeError):  # JSON cannot hold a lone surrogate, which a name in a class file may have
        disk.write_file(_result_path(key), msgspec.json.encode(result))


def recall(key: object, result_type: type[T]) -> T | None:
    try:
        return msgspec.json.decode(_result_path(key).read_bytes(), type=result_type)
    except (OSError, ValueError, msgspec.DecodeError):
        return None
