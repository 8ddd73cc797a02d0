"""`publish`: libraries, then the manifest, then the index, so that no name is seen before its bytes."""

import logging
import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packager import cache, manifest, net
from packager.dist import folder_digest
from packager.errors import DamagedError, MissingError, PackagerError
from packager.manifest import Manifest
from packager.parallel import Progress, progress, run_all
from packager.stores import Store, open_store
from packager.tree import INDEX, SUFFIXES, Item, Packed, index_bytes, index_lines, lines_of, trees_in

CLAIM = ".claim"
UPLOADS = 6
MERGE_ATTEMPTS = 60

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
        done = "already published" if not self.uploaded else "would upload" if self.dry_run else "uploaded"
        count = f" {len(self.uploaded)} files" if self.uploaded else ""
        listing = "".join(f"\n  {key}" for key in self.uploaded if self.dry_run)
        return f"{self.platform} {self.version}: {done}{count} at {self.location}{listing}"


@dataclass(frozen=True)
class _Object:
    key: str
    path: Path
    item: Item


class _Release:
    """One bundle on its way into a store."""

    def __init__(self, store: Store, packed: Packed, bundle: Manifest) -> None:
        self.store, self.packed, self.bundle = store, packed, bundle
        tree = Path(packed.tree.location)
        name = tree.resolve().name
        self.folder, self.index = f"{name}/{packed.folder}", f"{name}/{INDEX}"
        self.manifest, self.claim = f"{self.folder}/{manifest.NAME}", f"{self.folder}/{CLAIM}"
        self.lines = lines_of(packed.folder, bundle)
        self.described_otherwise = False
        self.objects = [
            _Object(f"{name}/{item.stem}{suffix}", tree / (item.stem + suffix), item)
            for item in packed.items()
            for suffix in SUFFIXES
        ]

    def _immutable(self, why: str) -> PackagerError:
        return PackagerError(
            f"{self.store.label(self.folder)} {why}. Clients cache a published platform for good, "
            "so it cannot change: publish under another version or prefix."
        )

    def _listed(self) -> tuple[list[str], str | None]:
        stored = self.store.get(self.index)
        return (index_lines(stored.data, self.store.label(self.index)), stored.tag) if stored else ([], None)

    def _has_manifest(self) -> bool:
        """Whether this bundle's manifest is published. Raises if another's is."""
        stored = self.store.get(self.manifest)
        if stored is None:
            return False
        try:
            theirs = manifest.parse_manifest(stored.data, self.store.label(self.manifest))
        except DamagedError as error:
            raise DamagedError(f"{error} If it is damaged, delete it and publish the same bundle again.") from None
        if (theirs.identity, theirs.libraries) != (self.bundle.identity, self.bundle.libraries):
            raise self._immutable("holds a different bundle")
        self.described_otherwise = stored.data != self.packed.manifest_bytes
        return True

    def _is_claimed(self) -> bool:
        stored = self.store.get(self.claim)
        # Once the manifest is ours, a rival's claim is about to be withdrawn.
        if stored and stored.data != self.bundle.identity.encode() and not self._has_manifest():
            raise PackagerError(
                f"{self.store.label(self.folder)} is being published with a different bundle. "
                f"Finish that publish or, if it was abandoned, delete {self.store.label(self.claim)}."
            )
        return stored is not None

    def _is_sound(self, each: _Object) -> bool:
        """Whether the store has the right contents, however they were compressed."""
        state = self.store.compare(each.key, each.path)
        if state == "unknown":
            with suppress(DamagedError, MissingError), self.store.open(each.key) as pieces:
                each.item.expand(pieces, each.key)
                return True
            log.warning("%s is damaged or left over", self.store.label(each.key))
        return state == "same"

    def _unsound(self) -> list[_Object]:
        sound = run_all(lambda each: net.retrying(lambda: self._is_sound(each)), self.objects, UPLOADS)
        return [each for each, good in zip(self.objects, sound, strict=True) if not good]

    def plan(self) -> list[str]:
        """The keys to write, in order. It only reads, and raises if the platform is someone else's."""
        lines, _ = self._listed()  # read first: whoever adds lines has written a manifest by then
        published = self._has_manifest()
        keys = [each.key for each in self._unsound()]
        if not published:
            self._is_claimed()
            listed = {line for line in lines if line.startswith(f"{self.packed.folder}/")}
            if listed and (keys or listed != set(self.lines)):  # otherwise just the manifest was lost
                raise self._immutable("was published by another tool, with no manifest")
        return keys + [self.manifest] * (not published) + [self.index] * (not set(self.lines) <= set(lines))

    def _stake_claim(self) -> None:
        """Keeps a different bundle out until the manifest does, and tests the store's conditional writes."""
        mine = self.bundle.identity.encode()
        for _ in range(10):  # a twin of this run may remove the claim at any moment
            self.store.put_if(self.claim, mine, None)
            if not self._is_claimed() and not self._has_manifest():
                continue
            if not self.store.put_if(self.claim, mine, None) and not self.store.put_if(self.claim, mine, '"0"'):
                return
        self.store.delete(self.claim)
        raise PackagerError(
            f"{self.store.label('')} ignores If-None-Match or If-Match, so parallel jobs could lose lines of "
            f"{INDEX}. Use a store with conditional writes, or publish to a folder and copy that."
        )

    def _send(self, each: _Object, advance: Progress) -> None:
        self.store.upload(each.key, each.path, advance)
        with self.store.open(each.key) as pieces, each.path.open("rb") as file:
            same = all(data == file.read(len(data)) for data in pieces) and not file.read(1)
        if not same:  # a twin of this run may have written the same contents, compressed otherwise
            try:
                with self.store.open(each.key) as pieces:
                    each.item.expand(pieces, self.store.label(each.key))
            except DamagedError as error:
                raise DamagedError(f"{error} when read back. Check the store, then run this again.") from None

    def _merge_index(self) -> None:
        for attempt in range(MERGE_ATTEMPTS):
            lines, tag = self._listed()
            if set(self.lines) <= set(lines) or self.store.put_if(self.index, index_bytes(lines + self.lines), tag):
                return
            time.sleep(random.uniform(0, min(2, 0.05 * (attempt + 1))))
        raise PackagerError(f"{self.store.label(self.index)} keeps changing. Run this again.")

    def carry_out(self, keys: list[str]) -> None:
        if keys:
            self._stake_claim()
            try:
                self._has_manifest()
            except PackagerError:
                self.store.delete(self.claim)
                raise
            pending = [each for each in self.objects if each.key in keys]
            with progress(f"Uploading {self.bundle.platform}", sum(o.path.stat().st_size for o in pending)) as advance:
                run_all(lambda each: net.retrying(lambda: self._send(each, advance), (DamagedError,)), pending, UPLOADS)
            self.store.put_if(self.manifest, self.packed.manifest_bytes, None)
            if not self._has_manifest():
                raise PackagerError(f"{self.store.label(self.manifest)} was not stored. Run this again.")
            self._merge_index()
            if left := self.plan():
                raise PackagerError(f"{self.store.label(left[0])} did not read back. Run this again.")
        if self.store.get(self.claim):
            self.store.delete(self.claim)
        if self.described_otherwise:
            label = self.store.label(self.manifest)
            log.warning("%s describes the same files in other words, and stays. Generate loaders from that one.", label)


def _checked(dist: Path) -> Iterator[tuple[Packed, Manifest]]:
    """The bundles in `dist`. Bytes that `bundle` has passed are recognised by their hash."""
    trees = trees_in(dist)
    for tree in trees:
        lines = tree.index() if Path(tree.location, INDEX).is_file() else []
        for folder in tree.folders(lines):
            packed, place = tree.bundle(folder, lines), Path(tree.location, folder)
            if packed.manifest is None:
                raise PackagerError(f"{place} has no {manifest.NAME}. Publish what `packager bundle` wrote.")
            if not (packed.is_listed and cache.recall(("passed", folder_digest(place)), bool)):
                _verify(Path(tree.location), packed.manifest.platform)
            yield packed, packed.manifest


def _verify(tree: Path, platform: str) -> None:
    from packager.verify.check import verify_load
    from packager.verify.summary import summary

    result = verify_load([tree], platform=platform, static=True)
    if not result.ok:
        raise PackagerError(f"{tree} does not pass, so nothing was published.\n{summary(result)}")


def publish_dist(destination: str | Path, *, dist: str | Path = "dist", dry_run: bool = False) -> list[Publication]:
    """Publishes every bundle in `dist` to `s3://bucket/prefix` or a folder. It is safe to run again."""
    with ThreadPoolExecutor(1) as background:  # boto3 takes as long to start as the tree takes to hash
        opening = background.submit(open_store, str(destination))
        bundles = list(_checked(Path(dist)))
    if not bundles:
        raise MissingError(f"{dist} holds no bundle. Run `packager bundle` first, or name the folder with --dist.")
    store = opening.result()
    releases = [_Release(store, *pair) for pair in bundles]
    plans = [(release, release.plan()) for release in releases]  # every refusal comes before the first write
    for release, keys in [] if dry_run else plans:
        release.carry_out(keys)
    return [
        Publication(release.bundle.platform, release.bundle.version, store.label(release.folder), tuple(keys), dry_run)
        for release, keys in plans
    ]
