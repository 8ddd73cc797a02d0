"""Moves finished bundles into the output folder, so that a failure or a kill loses nothing."""

import logging
import shutil
from collections.abc import Sequence
from pathlib import Path

from packager.formats import jar
from packager.formats.manifest import Manifest
from packager.formats.tree import INDEX, Tree, index_bytes, lines_of
from packager.support import disk, journal

log = logging.getLogger(__name__)


def _manifests(tree: Path) -> dict[str, Manifest]:
    """By folder."""
    found = Tree(str(tree))
    bundles = (found.bundle(folder, ()) for folder in found.folders(()))
    return {packed.folder: packed.manifest for packed in bundles if packed.manifest}


def _merged_index(tree: Path, added: dict[str, Manifest]) -> bytes:
    """The lines of the new bundles, and all other lines as they were."""
    lines = Tree(str(tree)).index() if (tree / INDEX).is_file() else []
    if not lines:  # the tree is new, or its index was lost
        lines = [line for folder, bundle in _manifests(tree).items() for line in lines_of(folder, bundle)]
    for folder, bundle in added.items():
        lines = [line for line in lines if not line.startswith(f"{folder}/")] + lines_of(folder, bundle)
    return index_bytes(lines)


def _stage(source: Path, staged: Path) -> None:
    """File by file, because between disks shutil would report a folder's errors as one long list."""
    moves = [(source / name, staged / name) for name in disk.walk(source)] if source.is_dir() else [(source, staged)]
    for old, new in moves:
        new.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(old, new)


def install(parts: Sequence[tuple[Path, str]], out: Path) -> None:
    """Moves each (root, name) to that name in `out`, brings the indexes up to date, and removes outdated jars."""
    with journal.transaction(out) as changes:
        for root, name in parts:
            _stage(root / name, changes.staging / name)
            changes.to_move_in.append(name)
        trees = {name.partition("/")[0] for name in changes.to_move_in if (changes.staging / name).is_dir()}
        for tree in sorted(trees):
            added = _manifests(changes.staging / tree)
            (changes.staging / tree / INDEX).write_bytes(_merged_index(out / tree, added))
            changes.to_move_in.append(f"{tree}/{INDEX}")
            outdated = (
                path.relative_to(out).as_posix() for path in jar.outdated(list(added.values()), out / jar.FOLDER)
            )
            changes.to_remove += [name for name in outdated if name not in changes.to_move_in]
    for name in changes.to_remove:
        if name.endswith(".jar"):
            log.warning("Removed %s, which held the earlier build. Pass --jar to write a new one.", out / name)
