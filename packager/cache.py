"""The tool's own cache: downloads, JDKs, remembered results and scratch folders."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec
import platformdirs

from packager import disk
from packager.resources import PLATFORMS, TEMPLATES

PARTS = ("downloads", "tools", "results", "scratch")

T = TypeVar("T")


def root() -> Path:
    return Path(os.environ.get("PACKAGER_CACHE") or platformdirs.user_cache_dir("packager", False)).absolute()


def lock_for(path: Path) -> Path:
    """The lock that guards one entry of the cache."""
    return root() / "locks" / f"{path.parent.name}-{path.name}"


def _remove_idle(part: str) -> None:
    for entry in (root() / part).glob("*"):
        with disk.locked(lock_for(entry), wait=False) as idle:
            if idle:
                disk.remove(entry)


@contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder. Those that killed runs left behind are removed first."""
    _remove_idle("scratch")
    folder = root() / "scratch" / os.urandom(6).hex()
    try:
        with disk.locked(lock_for(folder)):
            try:
                folder.mkdir(parents=True)
                with disk.writing(folder):
                    yield folder
            finally:
                disk.remove(folder)
    finally:
        with suppress(OSError):
            lock_for(folder).unlink()


def usage() -> dict[str, int]:
    """Bytes in each part of the cache."""
    return {
        part: sum(Path(folder, name).lstat().st_size for folder, _, names in os.walk(root() / part) for name in names)
        for part in PARTS
    }


def clear() -> None:
    """Removes every entry that no running command has locked."""
    for part in PARTS:
        _remove_idle(part)


@cache
def _tool_digest() -> bytes:
    files = [*Path(__file__).parent.rglob("*.py"), *PLATFORMS.rglob("*.*"), *TEMPLATES.rglob("*.*")]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).digest()


def _result_path(question: object) -> Path:
    text = msgspec.json.encode(question, enc_hook=str)
    return root() / "results" / hashlib.sha256(_tool_digest() + text).hexdigest()


def remember(question: object, answer: object) -> None:
    """Keeps an answer for as long as the tool's code and data stay the same."""
    disk.write_file(_result_path(question), msgspec.json.encode(answer))


def recall(question: object, shape: type[T]) -> T | None:
    try:
        return msgspec.json.decode(_result_path(question).read_bytes(), type=shape)
    except (OSError, ValueError, msgspec.DecodeError):
        return None
