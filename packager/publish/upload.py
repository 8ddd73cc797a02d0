"""Uploads libraries and SBOM, then the manifest, then the index, so that no name is seen before its bytes."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from packager.errors import ChangedError, DamagedError, MissingError, PackagerError
from packager.files.checksums import HashedFile, part_digests
from packager.formats import manifest, sbom
from packager.formats.release_directory import INDEX, SUFFIXES, PackedFile, layout_of, lines_of
from packager.publish import catalog
from packager.publish.client_libraries import plan_uploads
from packager.publish.publishable import CheckedBundle
from packager.publish.stores import Store, add_lines, read_lines
from packager.sources import net
from packager.support.parallel import Progress, progress, run_all

CLAIM = ".claim"
STALE_ETAG = '"0"'  # no object has it, so a store must refuse a write that is conditional on it
UPLOADS_AT_ONCE = 6
CLAIM_ATTEMPTS = 10

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Publication:
    """What was done for one bundle or, in a dry run, what would be."""

    platform: str
    version: str
    location: str
    uploaded: tuple[str, ...]
    dry_run: bool = False

    def __str__(self) -> str:
        title = f"{self.platform} {self.version}"
        if not self.uploaded:
            return f"{title}: already published at {self.location}"
        if self.dry_run:
            return "\n  ".join([f"{title}: would upload {len(self.uploaded)} files at {self.location}", *self.uploaded])
        return f"{title}: uploaded {len(self.uploaded)} files at {self.location}"


class _ImmutableError(PackagerError):
    pass


@dataclass(frozen=True)
class _Object:
    key: str
    file: HashedFile
    item: PackedFile


class _Release:
    """One bundle on its way into a store."""

    def __init__(self, store: Store, checked: CheckedBundle) -> None:
        self.store, self.packed, self.bundle = store, checked.packed, checked.manifest
        self.directory_name = checked.directory_name
        self.folder = f"{self.directory_name}/{self.packed.folder}"
        self.index_key = f"{self.directory_name}/{INDEX}"
        self.manifest_key = f"{self.folder}/{manifest.NAME}"
        self.sbom_key, self.sbom = f"{self.folder}/{sbom.NAME}", checked.sbom
        self.claim_key = f"{self.folder}/{CLAIM}"
        self.claim = self.bundle.identity.encode()
        self.lines = lines_of(self.packed.folder, self.bundle)
        self.objects = [
            _Object(f"{self.directory_name}/{item.stem}{suffix}", checked.files[item.stem + suffix], item)
            for item in self.packed.items()
            for suffix in SUFFIXES
        ]

    def _immutable(self, why: str) -> PackagerError:
        return _ImmutableError(
            why,
            "Clients cache a published platform for good, so it cannot change: bundle it with --revision, "
            "or publish under another version or prefix.",
            file=self.store.label(self.folder),
        )

    def _has_manifest(self) -> bool:
        """Tells whether this bundle's manifest is published. Raises if another's is."""
        stored = self.store.get(self.manifest_key)
        if stored is None:
            return False
        try:
            theirs = manifest.parse_manifest(stored.data, self.store.label(self.manifest_key))
        except DamagedError as error:
            raise DamagedError(
                error.cause, "If it is damaged, delete it and publish the same bundle again.", file=error.file
            ) from None
        if (theirs.version, theirs.target) != (self.bundle.version, self.bundle.target):
            raise self._immutable(f"holds a different bundle, {theirs.platform} {theirs.version}")
        if (theirs.identity, theirs.libraries) != (self.bundle.identity, self.bundle.libraries):
            raise self._immutable("holds a different bundle")
        return True

    def _manifest_differs(self) -> bool:
        stored = self.store.get(self.manifest_key)
        return stored is not None and stored.data != self.packed.manifest_bytes

    def _is_claimed(self) -> bool:
        stored = self.store.get(self.claim_key)
        # Once the manifest is ours, a rival's claim is about to be withdrawn.
        if stored and stored.data != self.claim and not self._has_manifest():
            raise PackagerError(
                "is being published with a different bundle",
                f"Finish that publish or, if it was abandoned, delete {self.store.label(self.claim_key)}.",
                file=self.store.label(self.folder),
            )
        return stored is not None

    def _compare_with_manifest(self, each: _Object) -> None:
        """Decompresses what the store has, and raises unless it has the manifest's hash."""
        with self.store.open(each.key) as pieces:
            each.item.expand(pieces, self.store.label(each.key))

    def _is_in_store(self, each: _Object) -> bool:
        """Tells whether the store has the right contents, however they were compressed."""
        state = self.store.compare(each.key, each.file)
        if state == "unknown":
            with suppress(DamagedError, MissingError):
                self._compare_with_manifest(each)
                return True
            log.warning("%s is damaged or left over", self.store.label(each.key))
        return state == "same"

    def _keys_to_upload(self) -> list[str]:
        present = run_all(lambda each: net.retrying(lambda: self._is_in_store(each)), self.objects, UPLOADS_AT_ONCE)
        return [each.key for each, is_there in zip(self.objects, present, strict=True) if not is_there]

    def _lacks_sbom(self) -> bool:
        """Tells whether the SBOM must be written.

        One that lists the right files is kept, whichever release wrote it.
        """
        stored = self.store.get(self.sbom_key) if self.sbom else None
        return self.sbom is not None and not (stored and sbom.describes(stored.data, self.bundle))

    def _write_sbom(self) -> None:
        if self.sbom and self._lacks_sbom():
            stored = self.store.get(self.sbom_key)
            self.store.put_if(self.sbom_key, self.sbom, stored.tag if stored else None)

    def _refuse_shortened_name(self) -> None:
        """Earlier releases put 1.0.0-SNAPSHOT in the directory of 1.0.0. That can be repaired, but not begun."""
        right_name = layout_of(self.bundle).directory_for(self.bundle.name, self.bundle.version)
        if self.directory_name != right_name:
            raise PackagerError(
                f"holds {self.bundle.version}, which would take the place of {self.directory_name} for good",
                f"Rename that folder to {right_name}, or bundle it again.",
                file=self.packed.directory.label(self.packed.folder),
            )

    def plan(self) -> list[str]:
        """Returns the keys to write, in order. It only reads, and raises if the platform is someone else's."""
        lines, _ = read_lines(
            self.store, self.index_key
        )  # read first: whoever adds lines has written a manifest by then
        is_published = self._has_manifest()
        keys = self._keys_to_upload()
        if not is_published:
            self._is_claimed()
            listed = {line for line in lines if line.startswith(f"{self.packed.folder}/")}
            if not listed:
                self._refuse_shortened_name()
            elif keys or listed != set(self.lines):  # otherwise just the manifest was lost
                raise self._immutable("was published by another tool, with no manifest")
        if self._lacks_sbom():
            keys.append(self.sbom_key)
        if not is_published:
            keys.append(self.manifest_key)
        if not set(self.lines) <= set(lines):
            keys.append(self.index_key)
        return keys

    def _honours_conditions(self) -> bool:
        """Tries two writes that must both be refused while the claim exists."""
        ignores_if_none_match = self.store.put_if(self.claim_key, self.claim, None)
        return not ignores_if_none_match and not self.store.put_if(self.claim_key, self.claim, STALE_ETAG)

    def _stake_claim(self) -> None:
        """Keeps a different bundle out until the manifest does."""
        for _ in range(CLAIM_ATTEMPTS):  # another run with the same bundle may remove the claim at any moment
            self.store.put_if(self.claim_key, self.claim, None)
            if (self._is_claimed() or self._has_manifest()) and self._honours_conditions():
                return
        self.store.delete(self.claim_key)
        raise PackagerError(
            "ignores If-None-Match or If-Match, as Google Cloud Storage does, so parallel jobs could lose "
            f"lines of {INDEX}",
            "Use a store with conditional writes, or publish to a folder and copy that.",
            file=self.store.label(""),
        )

    def _send(self, each: _Object, advance: Progress) -> None:
        """The bytes that were checked have the manifest's hash, so what reads back the same has it too."""
        self.store.upload(each.key, each.file, advance)
        with self.store.open(each.key) as pieces:
            if part_digests(pieces) == each.file.digests:
                return
        try:  # another run may have written the same contents, compressed otherwise
            self._compare_with_manifest(each)
        except DamagedError as error:
            raise DamagedError(
                f"{error.cause} when read back", "Check the store, then run this again.", file=error.file
            ) from None

    def _upload(self, keys: list[str]) -> None:
        pending = [each for each in self.objects if each.key in keys]
        with progress(f"Uploading {self.bundle.platform}", sum(each.file.size for each in pending)) as advance:
            run_all(
                lambda each: net.retrying(lambda: self._send(each, advance), (DamagedError,)), pending, UPLOADS_AT_ONCE
            )

    def _write(self, keys: list[str]) -> None:
        self._stake_claim()
        try:
            self._has_manifest()  # a rival may have finished since the plan was made
            self._upload(keys)
        except (ChangedError, _ImmutableError):  # this bundle will never be finished, so it must not keep others out
            self.store.delete(self.claim_key)
            raise
        self._write_sbom()
        catalog.add_directory(self.store, self.directory_name)
        self.store.put_if(self.manifest_key, self.packed.manifest_bytes, None)
        if not self._has_manifest():
            raise PackagerError("was not stored", "Run this again.", file=self.store.label(self.manifest_key))
        add_lines(self.store, self.index_key, self.lines)
        if left := self.plan():
            raise PackagerError("did not read back", "Run this again.", file=self.store.label(left[0]))

    def carry_out(self, keys: list[str]) -> None:
        is_repair = self.manifest_key not in keys and any(each.key in keys for each in self.objects)
        if keys:
            self._write(keys)
        else:
            catalog.add_directory(self.store, self.directory_name)
        if self.store.get(self.claim_key):
            self.store.delete(self.claim_key)
        if is_repair:
            log.warning("%s was repaired. If a CDN serves it, invalidate that path.", self.store.label(self.folder))
        if self._manifest_differs():
            log.warning(
                "%s lists the same files but differs in its notes, so it was kept. Generate loaders from that one.",
                self.store.label(self.manifest_key),
            )


def upload_all(
    store: Store, bundles: Sequence[CheckedBundle], clients: Sequence[str], jni_files: Sequence[str], *, dry_run: bool
) -> list[Publication]:
    releases = [_Release(store, checked) for checked in bundles]
    plans = [release.plan() for release in releases]  # every refusal comes before the first write
    jni_plans = plan_uploads(store, bundles, clients, jni_files)
    publications = []
    for release, keys, jni_uploads in zip(releases, plans, jni_plans, strict=True):
        if not dry_run:
            release.carry_out(keys)
            for upload in jni_uploads:
                upload.carry_out()
        uploaded = (*keys, *(key for upload in jni_uploads for key in upload.keys))
        bundle = release.bundle
        publications.append(
            Publication(bundle.platform, bundle.version, store.label(release.folder), uploaded, dry_run)
        )
    return publications
