"""Moves finished bundles into the output folder, so that a failure or a kill loses nothing."""

import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path

from packager import disk, journal, manifest
from packager.parallel import run_all
from packager.tree import INDEX, Tree, index_bytes, lines_of


def digests(root: Path, names: Sequence[str]) -> dict[str, str]:
    return dict(zip(names, run_all(lambda name: disk.sha256(root / name), names), strict=True))


def folder_digest(folder: Path) -> str:
    listing = digests(folder, list(disk.walk(folder)))
    return hashlib.sha256(repr(sorted(listing.items())).encode()).hexdigest()


def _merged_index(tree: Path, new: Path) -> bytes:
    """The lines of the new bundles, and all other lines as they were."""
    added = Tree(str(new))
    lines = Tree(str(tree)).index() if (tree / INDEX).is_file() else []
    for path in tree.glob(f"*/*/{manifest.NAME}") if not lines else ():  # the index was lost
        folder = path.parent.relative_to(tree).as_posix()
        lines += lines_of(folder, manifest.parse_manifest(path.read_bytes(), path))
    for folder in added.folders(()):
        bundle = added.bundle(folder, ()).manifest
        assert bundle
        lines = [line for line in lines if not line.startswith(f"{folder}/")] + lines_of(folder, bundle)
    return index_bytes(lines)


def install(parts: Sequence[tuple[Path, str]], out: Path) -> None:
    """Moves each (root, name) to that name in `out`, and brings the indexes up to date."""
    with journal.transaction(out) as (new, names):
        for root, name in parts:
            # File by file, because between disks shutil would report a folder's errors as one long list.
            for file in [f"{name}/{inner}" for inner in disk.walk(root / name)] or [name]:
                (new / file).parent.mkdir(parents=True, exist_ok=True)
                shutil.move(root / file, new / file)
            names.append(name)
        for tree in sorted({name.partition("/")[0] for name in names if (new / name).is_dir()}):
            (new / tree / INDEX).write_bytes(_merged_index(out / tree, new / tree))
            names.append(f"{tree}/{INDEX}")
