"""Uploads releases to a Maven repository. A version that is there with other bytes is never replaced."""

import hashlib
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import NamedTuple

from packager.errors import MissingError, PackagerError
from packager.files.checksums import part_digests
from packager.formats import maven
from packager.publish.maven_releases import SIGNATURE, MavenRelease
from packager.publish.stores import MERGE_ATTEMPTS, FileStore
from packager.sources import net
from packager.support.parallel import progress, run_all

UPLOADS_AT_ONCE = 4


class MavenPublication(NamedTuple):
    coordinates: str
    outcome: str

    def __str__(self) -> str:
        return f"{self.coordinates}: {self.outcome}"


def _is_there(store: FileStore, release: MavenRelease, key: str) -> bool:
    def digests() -> tuple[bytes, ...] | None:
        with suppress(MissingError), store.open(key) as pieces:
            return part_digests(pieces)
        return None

    stored = net.retrying(digests)
    if stored is None or stored == release.files[key].digests:
        return stored is not None
    if release.is_a_snapshot:
        return False
    if key not in release.artifacts:  # no two signatures are alike, and a server may write checksums in its own form
        return True
    fix = "Nothing was uploaded. Release it under a new version, as with `bundle --revision`."
    raise PackagerError("is released already, with other bytes", fix, file=store.label(key))


def _absent_files(store: FileStore, release: MavenRelease) -> list[str]:
    keys = list(release.files)
    there = run_all(lambda key: _is_there(store, release, key), keys, UPLOADS_AT_ONCE)
    absent = [key for key, is_there in zip(keys, there, strict=True) if not is_there]
    return sorted(absent, key=lambda key: key.endswith(SIGNATURE))


def _add_version(store: FileStore, folder: PurePosixPath, version: str) -> None:
    """Keeps the versions that are listed, and those that other jobs add at the same time."""
    key = str(folder / maven.METADATA)
    for _ in range(MERGE_ATTEMPTS):
        stored = store.get(key)
        listed = re.findall(
            r"<version>\s*([\w.+-]+)\s*</version>", stored.data.decode(errors="replace") if stored else ""
        )
        data = stored.data if stored and version in listed else maven.metadata(folder, list({*listed, version}))
        if (stored and data == stored.data) or store.put_if(key, data, stored.tag if stored else None):
            break
    else:
        raise PackagerError("keeps changing", "Run this again.", file=store.label(key))
    for algorithm in maven.CHECKSUMS:
        digest, old = (
            hashlib.new(algorithm, data, usedforsecurity=False).hexdigest().encode(),
            store.get(f"{key}.{algorithm}"),
        )
        if not old or old.data != digest:
            store.put_if(f"{key}.{algorithm}", digest, old.tag if old else None)


def upload_releases(store: FileStore, releases: Sequence[MavenRelease], *, dry_run: bool) -> list[MavenPublication]:
    """A build sees a version once its POM is there, so that comes after the jars, and the list of versions last."""
    absent = [_absent_files(store, release) for release in releases]
    files = {key: release.files[key] for release, keys in zip(releases, absent, strict=True) for key in keys}
    if not dry_run:
        with progress("Uploading", sum(file.size for file in files.values())) as advance:
            for are_poms in (False, True):
                keys = [key for key in files if key.endswith(".pom") == are_poms]
                run_all(lambda key: store.upload(key, files[key], advance), keys, UPLOADS_AT_ONCE)
        for release in releases:
            _add_version(store, release.folder.parent, release.folder.name)
    verb = "would upload" if dry_run else "uploaded"
    return [
        MavenPublication(
            release.coordinates,
            f"{f'{verb} {len(keys)} files' if keys else 'is already'} at {store.label(str(release.folder))}",
        )
        for release, keys in zip(releases, absent, strict=True)
    ]
