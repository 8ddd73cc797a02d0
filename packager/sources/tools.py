"""Pinned programs that verification needs, unpacked into the cache."""

import hashlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from packager.files import cache, disk
from packager.files.archives import Archive
from packager.files.names import matches
from packager.files.resources import load_data
from packager.recipes.keys import Source
from packager.sources import download


def pinned_tools() -> dict[str, tuple[Source, ...]]:
    return load_data("systems/tools.toml", dict[str, tuple[Source, ...]])


def _is_intact(folder: Path) -> bool:
    try:
        stamps = msgspec.json.decode((folder / "contents.json").read_bytes(), type=dict[str, tuple[int, int]])
        return all(_stamp(f"{folder}/{name}") == stamp for name, stamp in stamps.items())
    except (OSError, ValueError, msgspec.DecodeError):
        return False


def _stamp(path: Path | str) -> tuple[int, int]:
    status = os.stat(path)  # noqa: PTH116 - a Path would cost more than the call, for thousands of files
    return status.st_size, int(status.st_mtime)


def unpacked(name: str, contents: object, unpack: Callable[[Path], None], part: str = "tools") -> Path:
    """Returns the folder in the cache that holds a tool. If it is absent or damaged, `unpack` fills it."""
    folder = cache.root() / part / f"{name}-{hashlib.sha256(msgspec.json.encode(contents)).hexdigest()[:12]}"
    with disk.locked(cache.lock_for(folder)):
        cache.lease(folder)
        if not _is_intact(folder):
            disk.remove(folder)
            with disk.writing(folder):
                unpack(folder)
                stamps = {file: _stamp(folder / file) for file in disk.walk(folder)}
                (folder / "contents.json").write_bytes(msgspec.json.encode(stamps))  # last, as it marks completion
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
