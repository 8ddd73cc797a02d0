"""Finds the release directories in a bucket, in a folder or behind a URL."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from urllib.parse import unquote

from packager.errors import DamagedError, MissingError, UsageError
from packager.files import disk, journal
from packager.files.names import is_plain_name
from packager.files.resources import is_web_page
from packager.formats.release_directory import CATALOG, INDEX, ReleaseDirectory, index_lines, release_directories_in
from packager.publish.stores import Store, add_lines, is_bucket, open_store, read_lines
from packager.sources import net
from packager.support.parallel import run_all

REQUESTS_AT_ONCE = 8
_VERSION_FOLDER = re.compile(r"[0-9v]")  # as in pytorch/2.7.1
_LINK_TO_FOLDER = re.compile(r'href="([^"/?#]+)/"')


@dataclass(frozen=True, kw_only=True)
class _StoredDirectory(ReleaseDirectory):
    store: Store
    prefix: str

    def open(self, key: str) -> AbstractContextManager[Iterator[bytes]]:  # type: ignore[override]
        return self.store.open(self.prefix + key)


@dataclass(frozen=True)
class _WebFolder:
    """A server that shows a page for each folder."""

    url: str

    def directory(self, name: str) -> ReleaseDirectory:
        base, mark, query = self.url.partition("?")
        return ReleaseDirectory(f"{base.removesuffix(INDEX).rstrip('/')}/{name}".rstrip("/") + mark + query)

    def has_index(self, folder: str) -> bool:
        with suppress(MissingError):
            return not is_web_page(self.directory(folder).read(INDEX))
        return False

    def folders_in(self, folder: str) -> list[str]:
        with suppress(MissingError, net.RefusedError):
            page = self.directory(folder).read("").decode(errors="replace")
            return sorted({unquote(link) for link in _LINK_TO_FOLDER.findall(page)})
        return []


@dataclass(frozen=True)
class _StoreFolder:
    store: Store

    def directory(self, name: str) -> ReleaseDirectory:
        return _StoredDirectory(self.store.label(name).rstrip("/"), store=self.store, prefix=f"{name}/" if name else "")

    def has_index(self, folder: str) -> bool:
        return self.store.get(folder + INDEX) is not None

    def folders_in(self, folder: str) -> list[str]:
        return self.store.folders_in(folder)


def _search(place: _WebFolder | _StoreFolder) -> list[str]:
    """Returns the names of its release directories, which are one or two folders deep."""

    def directories_under(top: str) -> list[str]:
        if place.has_index(f"{top}/"):
            return [top]
        versions = filter(_VERSION_FOLDER.match, filter(is_plain_name, place.folders_in(f"{top}/")))
        return [f"{top}/{version}" for version in versions if place.has_index(f"{top}/{version}/")]

    tops = filter(is_plain_name, place.folders_in(""))
    return [name for names in run_all(directories_under, tops, REQUESTS_AT_ONCE) for name in names]


def add_directory(store: Store, name: str) -> None:
    """Brings a store's catalog up to date. It also adds the directories that an earlier release published."""
    listed, _ = read_lines(store, CATALOG)
    if name not in listed:
        add_lines(store, CATALOG, {name, *_search(_StoreFolder(store))})


def _names_at_url(place: _WebFolder) -> list[str]:
    base = place.directory("")
    try:
        names = index_lines(base.read(CATALOG), base.label(CATALOG))
    except MissingError:
        names = _search(place)
    if not names:
        raise MissingError(
            f"has neither {CATALOG} nor {INDEX}. Check the address",
            "If an earlier release published there, name one version's folder or the bucket, or run "
            "`packager publish` again.",
            file=base.label(),
        )
    if strange := [name for name in names if not all(map(is_plain_name, name.split("/")))]:
        raise DamagedError(f"{base.label(CATALOG)}: {strange[0]!r} is not a release directory's name", "Correct it.")
    # A release directory is named there just before it gets its index, and may have been deleted since.
    are_present = run_all(place.has_index, names, REQUESTS_AT_ONCE)
    return [name for name, is_present in zip(names, are_present, strict=True) if is_present]


def directories_published_at(location: str) -> list[ReleaseDirectory]:
    """`location` holds release directories, or is one."""
    location = net.local_path(location)
    place: _WebFolder | _StoreFolder
    if is_bucket(location):
        place = _StoreFolder(open_store(location))
    elif net.is_url(location):
        net.split(location)
        place = _WebFolder(location)
    elif "://" in location:
        raise UsageError("is not a folder, s3://bucket/prefix or an http(s) URL.", file=net.redacted(location))
    else:
        folder = disk.user_path(location)
        if not folder.is_dir():
            raise MissingError("is not a folder", "Check the path.", file=location)
        journal.recover(folder)
        return release_directories_in(folder)
    if place.has_index(""):
        return [place.directory("")]
    return list(map(place.directory, _names_at_url(place) if isinstance(place, _WebFolder) else _search(place)))
