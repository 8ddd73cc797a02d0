"""What is known of conda-forge, and its index of packages."""

import hashlib
import logging
import time
from contextlib import suppress
from functools import cache, partial
from http import HTTPStatus
from pathlib import Path

import zstandard

from packager.errors import DamagedError, MissingError, TransientError, UsageError
from packager.files import cache as file_cache
from packager.files import disk
from packager.files.resources import Table, load_data, refuse_web_page
from packager.recipes.recipe import Recipe
from packager.sources import download, net
from packager.sources.conda_settings import conda_settings
from packager.sources.registries import conda_channels, from_any
from packager.systems.platforms import Platform

FRESH_FOR = 3600  # seconds
CONDITIONS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}

log = logging.getLogger(__name__)


class ChannelFacts(Table, frozen=True, kw_only=True):
    """The keys are explained in the data file."""

    subdirs: dict[str, str]
    usual_min_os: dict[str, str]
    packages_of_libraries: dict[str, str]
    virtual_packages: dict[str, dict[str, str]]


@cache
def channel_facts() -> ChannelFacts:
    return load_data("defaults/conda.toml", ChannelFacts)


def subdir_for(platform: Platform) -> str:
    subdirs = channel_facts().subdirs
    if subdir := subdirs.get(str(platform._replace(flavor="cpu"))):
        return subdir
    fix = f"It has them for: {', '.join(subdirs)}. For this one, set packages = [] and compile those sources too."
    raise UsageError(f"conda-forge has no packages for {platform}", fix)


def min_os_of(recipe: Recipe) -> str:
    return recipe.min_os or channel_facts().usual_min_os[recipe.target.os]


def _edition_of(url: str, known: dict[str, str], access: net.Access) -> dict[str, str]:
    """Returns the conditions that ask for anything but the server's present index. The request takes no body."""
    with suppress(MissingError), net.get(f"{url}.zst", access=access, conditions=known) as response:
        if response.status_code == HTTPStatus.NOT_MODIFIED:
            return known
        return {asked: response.headers[told] for told, asked in CONDITIONS.items() if told in response.headers}
    return {}


def _renew_index(path: Path, url: str) -> None:
    access, key = conda_settings().access(url), ("edition", net.redacted(url), path.name)
    known = file_cache.recall(key, dict[str, str]) if path.is_file() else None
    edition = net.retrying(lambda: _edition_of(url, known or {}, access)) if net.is_url(url) else {}
    if not edition or edition != known:
        _download_index(url, path, access)
        file_cache.remember(key, edition)
    file_cache.remember(("index checked", path.name), time.time())


def _download_index(url: str, path: Path, access: net.Access) -> None:
    with file_cache.scratch() as scratch, disk.replacing(path) as new, new.open("wb") as file:
        try:
            download.download(f"{url}.zst", scratch / "index", access)
        except MissingError:  # a simple mirror has the plain file only
            download.download(url, scratch / "plain", access)
            file.writelines(disk.pieces_of(scratch / "plain"))
            return
        try:
            with (scratch / "index").open("rb") as packed:
                refuse_web_page(packed.peek(), net.redacted(url))
                zstandard.ZstdDecompressor().copy_stream(packed, file)
        except zstandard.ZstdError:
            raise DamagedError("is not an index of packages", "Check the mirror.", file=net.redacted(url)) from None


def index_of(subdir: str, *, must_be_new: bool) -> Path:
    """Returns the channel's `repodata.json`. It is kept for an hour, and for longer if there is no network."""
    urls = [f"{channel}/{subdir}/repodata.json" for channel in conda_channels()]
    path = file_cache.root() / "packages" / f"index-{hashlib.sha256(urls[0].encode()).hexdigest()[:12]}"
    with disk.locked(file_cache.lock_for(path)):
        file_cache.lease(path)
        checked_at = file_cache.recall(("index checked", path.name), float) or 0
        if must_be_new or not path.is_file() or time.time() - checked_at > FRESH_FOR:
            path.parent.mkdir(exist_ok=True)
            try:
                from_any(urls, partial(_renew_index, path))
            except TransientError as error:
                if must_be_new or not path.is_file():
                    raise
                log.warning("Using an older index of %s: %s", subdir, error.cause)
    return path
