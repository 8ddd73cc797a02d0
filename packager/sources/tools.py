"""Pinned programs that verification needs, unpacked into the cache."""

import hashlib
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import msgspec

from packager.files import cache, disk
from packager.files.archives import Archive
from packager.files.names import matches
from packager.files.resources import load_data
from packager.recipes.keys import Source
from packager.sources import download

RECORD = "hashes.json"
Record = dict[str, tuple[str, str]]  # each file's state when it was last hashed, and its hash


def pinned_tools() -> dict[str, tuple[Source, ...]]:
    return load_data("systems/tools.toml", dict[str, tuple[Source, ...]])


def _state(path: str) -> str:
    """Any write sets a file's change time. So does a new link to it, or restoring the cache on another machine."""
    status = os.stat(path)  # noqa: PTH116 - a Path would cost more than the call, for thousands of files
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _record(folder: Path, names: Iterable[str]) -> Record:
    return {name: (_state(f"{folder}/{name}"), disk.sha256(folder / name)) for name in names}


def _save(folder: Path, record: Record) -> None:
    with disk.replacing(folder / RECORD) as new:
        new.write_bytes(msgspec.json.encode(record))


def _is_intact(folder: Path) -> bool:
    try:
        record = msgspec.json.decode((folder / RECORD).read_bytes(), type=Record)
        touched = _record(folder, (name for name, (state, _) in record.items() if _state(f"{folder}/{name}") != state))
    except (OSError, ValueError, msgspec.DecodeError):
        return False
    is_intact = all(digest == record[name][1] for name, (_, digest) in touched.items())
    if touched and is_intact:
        _save(folder, record | touched)
    return is_intact


def unpacked(name: str, contents: object, unpack: Callable[[Path], None], part: str = "tools") -> Path:
    """Returns the folder in the cache that holds a tool. If it is absent or damaged, `unpack` fills it."""
    digest = hashlib.sha256(msgspec.json.encode([contents, RECORD])).hexdigest()
    folder = cache.root() / part / f"{name}-{digest[:12]}"
    with disk.locked(cache.lock_for(folder)):
        cache.lease(folder)
        if not _is_intact(folder):
            disk.remove(folder)
            with disk.writing(folder):
                unpack(folder)
                _save(folder, _record(folder, disk.walk(folder)))  # last, as it marks completion
    return folder


def _unpack(source: Source, folder: Path) -> None:
    archive = Archive(download.cached(source), folder, lambda name: matches(name, source.provides))
    for name in archive.paths:
        archive.file(name)


def install(name: str, sources: Sequence[Source]) -> Path:
    """Returns one folder with the files that each source `provides`."""

    def unpack_all(folder: Path) -> None:
        for source in sources:
            _unpack(source, folder)

    return unpacked(name, sources, unpack_all)
