"""Findings about a tree, jar or cache folder that disagrees with its manifest or index."""

from collections.abc import Iterator
from pathlib import Path

from packager.errors import DamagedError, MissingError
from packager.formats.manifest import File, Manifest
from packager.formats.tree import INDEX, SUFFIXES, Item, Packed, lines_of
from packager.support import net
from packager.support.parallel import run_all
from packager.verify.results import Finding, error, warning

REBUILD = "Bundle and publish it again; in a cache, run `packager fetch`."


def differs(path: Path, expected: File) -> Finding | None:
    if not path.is_file():
        return error("missing-file", expected.name, "is in the manifest but not in the folder", REBUILD)
    if not expected.is_at(path):
        return error("checksum-mismatch", expected.name, "is not the file that the manifest describes", REBUILD)
    return None


def check_folder(folder: Path, bundle: Manifest) -> list[Finding]:
    return [finding for finding in run_all(lambda f: differs(folder / f.name, f), bundle.files) if finding]


def check_index(packed: Packed, index: bytes | None) -> Iterator[Finding]:
    if problem := packed.misplacement(any_tree_name=True):
        yield error("misplaced-bundle", packed.folder, problem, "Move it there, or bundle it again.")
    if index is None:
        yield error("missing-file", INDEX, "does not exist, so DJL finds nothing", REBUILD)
        return
    as_djl_reads_it = set(index.decode().replace("\r\n", "\n").split("\n"))
    for line in packed.lines:
        if line not in as_djl_reads_it:
            message = f"has a BOM, a space or a lone CR at {line}, so DJL misreads that line"
            yield warning("index-format", INDEX, message, "Save it as plain UTF-8 with no spaces around lines.")
            break
    wanted = lines_of(packed.folder, packed.manifest) if packed.manifest else packed.lines
    for line in sorted(set(wanted) ^ set(packed.lines)):
        problem = f"lacks {line}, which the manifest has" if line in wanted else f"lists {line}, unlike the manifest"
        yield error("missing-file", INDEX, problem, REBUILD)


def unpack(packed: Packed, folder: Path) -> list[Finding]:
    """Checks both what DJL would download and what `fetch` would, and unpacks the files into `folder`."""
    suffixes = SUFFIXES if packed.manifest else (".gz",)
    # Only one format is written to disk. The .zst decompresses faster, so its thread has the time for that.
    written = ".zst" if packed.manifest else ".gz"

    def one(job: tuple[Item, str]) -> Finding | None:
        item, suffix = job
        target = folder / item.name if suffix == written else None
        try:
            net.retrying(lambda: packed.unpack(item, suffix, target))
        except MissingError:
            return error("missing-file", item.name + suffix, "is listed, but is not in the tree", REBUILD)
        except DamagedError as problem:
            if target:
                target.unlink()
            message = str(problem).removeprefix(packed.tree.label(item.stem + suffix)).strip()
            return error("checksum-mismatch", item.name + suffix, message, REBUILD)
        return None

    jobs = [(item, suffix) for item in packed.items() for suffix in suffixes]
    return [finding for finding in run_all(one, jobs) if finding]
