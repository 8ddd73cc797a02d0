"""Pinned programs that verification needs, unpacked into the cache."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import msgspec

from packager.config.keys import Source
from packager.config.names import matches
from packager.sources import download
from packager.sources.archive import Archive
from packager.support import cache, disk
from packager.support.resources import load_data


def pinned_tools() -> dict[str, tuple[Source, ...]]:
    return load_data("systems/tools.toml", dict[str, tuple[Source, ...]])


def _is_intact(folder: Path) -> bool:
    try:
        stamps = msgspec.json.decode((folder / "contents.json").read_bytes(), type=dict[str, tuple[int, int]])
        return all(_stamp(folder / name) == stamp for name, stamp in stamps.items())
    except (OSError, ValueError, msgspec.DecodeError):
        return False


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, int(status.st_mtime)


def _unpack(source: Source, folder: Path) -> dict[str, tuple[int, int]]:
    archive = Archive(download.cached(source), folder, lambda name: matches(name, source.provides))
    return {name: _stamp(archive.file(name)) for name in archive.names()}


def install(name: str, sources: Sequence[Source]) -> Path:
    """One folder with the files that each source `provides`. A damaged one is unpacked again."""
    folder = cache.root() / "tools" / f"{name}-{hashlib.sha256(msgspec.json.encode(sources)).hexdigest()[:12]}"
    with disk.locked(cache.lock_for(folder)):
        cache.lease(folder)
        if not _is_intact(folder):
            disk.remove(folder)
            with disk.writing(folder):
                stamps = {file: stamp for source in sources for file, stamp in _unpack(source, folder).items()}
                (folder / "contents.json").write_bytes(msgspec.json.encode(stamps))  # last, as it marks completion
    return folder
