"""Downloads that resume, and the cache of pinned ones."""

import logging
import re
import shutil
from functools import partial
from http import HTTPStatus
from pathlib import Path

from packager.errors import DamagedError, MissingError, PackagerError
from packager.files import cache, disk
from packager.files.archive_streams import MAX_ARCHIVE
from packager.files.resources import refuse_web_page
from packager.recipes.keys import Source
from packager.sources import net, registries
from packager.support.parallel import progress

log = logging.getLogger(__name__)


def _continue(url: str, part: Path, access: net.Access) -> None:
    start = part.stat().st_size if part.exists() else 0
    with net.get(url, start, access) as response:
        if response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # nothing is left to send; the hash will tell if that is right
        size = start if response.status_code == HTTPStatus.PARTIAL_CONTENT else 0
        length = response.headers.get("Content-Length", "")
        total = size + int(length) if re.fullmatch(r"[0-9]{1,20}", length) else None
        with part.open("ab" if size else "wb") as file, progress(net.file_name(url), total) as advance:
            advance(size)
            for data in net.body(response):
                size += len(data)
                if max(size, total or 0) > MAX_ARCHIVE:
                    raise PackagerError(
                        f"is above the limit of {MAX_ARCHIVE >> 30} GiB", "Check the address.", file=net.redacted(url)
                    )
                file.write(data)
                advance(len(data))


def download(url: str, part: Path, access: net.Access = net.DEFAULT_ACCESS) -> None:
    """Completes `part`, which may hold the start of the file."""
    log.info("Downloading %s", net.file_name(url))
    part.parent.mkdir(parents=True, exist_ok=True)
    with disk.writing(part):
        if url.startswith("file:"):  # a mirror, or pip's find-links
            if not Path(net.local_path(url)).is_file():
                raise MissingError("does not exist", "Check the mirror.", file=net.redacted(url))
            shutil.copyfile(net.local_path(url), part)
        else:
            net.retrying(lambda: _continue(url, part, access))


def wrong_hash(name: object, expected: str, found: str) -> DamagedError:
    return DamagedError(
        f"has the SHA-256 {found}, but {expected} is pinned",
        "Get the file again; change the pin only if you trust the new file.",
        file=name,
    )


def _download_pinned(source: Source, path: Path, url: str) -> Path:
    expected, part = (source.sha256 or "").lower(), path.with_name("part")
    for _ in range(2):  # a resumed download may have had a bad start
        download(url, part, registries.access_to(source, url))
        if (found := disk.sha256(part)) == expected:
            return part.replace(path)
        part.unlink()
    disk.remove(path.parent)
    raise wrong_hash(path.name, expected, found)


def cached(source: Source) -> Path:
    """Returns the pinned file. The network is used only if the cache lacks it or holds a damaged copy."""
    expected = (source.sha256 or "").lower()
    folder = cache.root() / "downloads" / expected
    path = folder / registries.file_name(source)
    with disk.locked(cache.lock_for(folder)):
        cache.lease(folder)
        if path.is_file() and disk.sha256(path) == expected:
            return path
        disk.remove(path)
        return registries.from_any(registries.locate(source), partial(_download_pinned, source, path))


def cache_unpinned(source: Source) -> str:
    """Downloads a source whose hash is not known yet, keeps it under that hash, and returns the hash."""
    with cache.scratch() as scratch:
        urls = registries.locate(source)
        registries.from_any(urls, lambda url: download(url, scratch / "part", registries.access_to(source, url)))
        with (scratch / "part").open("rb") as file:
            refuse_web_page(file.read(disk.CHUNK), registries.file_name(source))
        digest = disk.sha256(scratch / "part")
        folder = cache.root() / "downloads" / digest
        with disk.locked(cache.lock_for(folder)):
            folder.mkdir(parents=True, exist_ok=True)
            (scratch / "part").replace(folder / registries.file_name(source))
    return digest
