"""Puts clients' JNI libraries into a published release directory. Like a bundle, one that is there never changes."""

import hashlib
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from packager.djl import client_jni
from packager.djl.client_jni import HASH_SUFFIX
from packager.errors import DamagedError, MissingError, PackagerError, UsageError
from packager.files import cache
from packager.files.checksums import hash_file
from packager.publish.publishable import CheckedBundle, require_fit
from packager.publish.stores import Store
from packager.recipes.clients import Client, JniLibrary
from packager.recipes.products import product_called
from packager.sources import net
from packager.support.parallel import no_progress

log = logging.getLogger(__name__)


class _Place(NamedTuple):
    bundle_number: int
    library: JniLibrary


@dataclass(frozen=True)
class JniUpload:
    store: Store
    key: str
    library: JniLibrary
    data: bytes

    @property
    def keys(self) -> list[str]:
        return [self.key, self.key + HASH_SUFFIX]

    def carry_out(self) -> None:
        """The hash goes first, so of two rival files only one is ever uploaded."""
        self.store.put_if(self.key + HASH_SUFFIX, client_jni.hash_line(self.library, self.data), None)
        digest = hashlib.sha256(self.data).hexdigest()
        if _published_hash(self.store, self.key) != digest:
            raise _immutable(self.store, self.key)
        with cache.scratch() as scratch:
            (scratch / "library").write_bytes(self.data)
            net.retrying(lambda: self.store.upload(self.key, hash_file(scratch / "library"), no_progress))
        if _hash_of_stored(self.store, self.key) != digest:
            raise DamagedError(
                "did not read back", "Check the store, then run this again.", file=self.store.label(self.key)
            )


def _immutable(store: Store, key: str) -> PackagerError:
    return PackagerError(
        "is a different file, and clients keep it for good, so it cannot change",
        "Bundle with --revision, or give the new file to `packager fetch --jni`.",
        file=store.label(key),
    )


def _published_hash(store: Store, key: str) -> str | None:
    stored = store.get(key + HASH_SUFFIX)
    return client_jni.parse_hash(stored.data, store.label(key + HASH_SUFFIX)) if stored else None


def _hash_of_stored(store: Store, key: str) -> str | None:
    def attempt() -> str:
        digest = hashlib.sha256()
        with store.open(key) as pieces:
            for piece in pieces:
                digest.update(piece)
        return digest.hexdigest()

    with suppress(MissingError):
        return net.retrying(attempt)
    return None


def _upload_for(store: Store, checked: CheckedBundle, library: JniLibrary, given: bytes | None) -> JniUpload | None:
    key = f"{checked.directory_name}/{library.key_in_directory}"
    published, stored = _published_hash(store, key), _hash_of_stored(store, key)
    is_intact = published is not None and published == stored
    if is_intact and given is None:
        return None
    data = given or client_jni.from_directory(checked.packed.directory, library) or client_jni.from_pinned_jar(library)
    if data is None:
        advice = client_jni.how_to_supply(library, "publish ...")
        log.warning("missing-file: %s is not published, so `fetch` cannot install it. %s", store.label(key), advice)
        return None
    if (published or stored) not in (None, hashlib.sha256(data).hexdigest()):
        raise _immutable(store, key)
    return None if is_intact else JniUpload(store, key, library, data)


def _clients(checked: CheckedBundle, names: Sequence[str]) -> list[Client]:
    """Returns those of the named clients that can call a bundle."""
    known = product_called(checked.manifest.name).clients
    named = (each.as_called(name) for name in names for each in known if each.is_called(name))
    return list(filter(checked.manifest.suits, named))


def _can_use(checked: CheckedBundle, name: str) -> bool:
    brings_its_own = any(map(checked.manifest.has_jni_library_for, _clients(checked, [name])))
    return brings_its_own or bool(_libraries_for(checked, [name]))


def _libraries_for(checked: CheckedBundle, client_names: Sequence[str]) -> list[JniLibrary]:
    """Of the clients that were named, only those that ask for this version get a library here."""
    bundle = checked.manifest
    product = product_called(bundle.name)
    asking = [client for client in _clients(checked, client_names) if not bundle.has_jni_library_for(client)]
    if client_names and not asking:
        return []
    return client_jni.libraries_for(product, asking, bundle.version, bundle.target)


def _given_files(wanted: dict[_Place, CheckedBundle], files: Sequence[str]) -> dict[_Place, bytes]:
    client_jni.require_one_release([place.library for place in wanted])
    found: dict[_Place, bytes] = {}
    for file in files:
        suited = {
            place: data
            for place, checked in wanted.items()
            if (data := client_jni.from_file(file, place.library, checked.manifest.target))
        }
        if not suited:
            raise UsageError("holds no JNI library for any platform that is being published", "Check --jni.", file=file)
        found |= suited
    for place, data in found.items():
        require_fit(wanted[place], place.library.name_in_cache, data)
    return found


def plan_uploads(
    store: Store, bundles: Sequence[CheckedBundle], client_names: Sequence[str], files: Sequence[str]
) -> list[list[JniUpload]]:
    """Plans each bundle's uploads. It only reads, and raises if a different library is published already."""
    wanted = {
        _Place(number, library): checked
        for number, checked in enumerate(bundles)
        for library in _libraries_for(checked, client_names)
    }
    for name in client_names:
        if not any(_can_use(checked, name) for checked in bundles):
            raise UsageError(
                f"--client {name} can use none of these bundles. docs/guides/djl.md says which it can use."
            )
    given = _given_files(wanted, files) if files else {}
    uploads: list[list[JniUpload]] = [[] for _ in bundles]
    planned: set[str] = set()  # several flavors can share one library
    for place, checked in wanted.items():
        upload = _upload_for(store, checked, place.library, given.get(place))
        if upload and upload.key not in planned:
            planned.add(upload.key)
            uploads[place.bundle_number].append(upload)
    return uploads
