"""Findings of a release directory, jar or cache folder that disagrees with its manifest or index."""

from collections.abc import Iterator
from pathlib import Path

from packager.djl.index import index_findings
from packager.errors import DamagedError, MissingError
from packager.findings import Finding, WarningReason
from packager.formats.manifest import File, Manifest
from packager.formats.release_directory import INDEX, SUFFIXES, PackedBundle, PackedFile, lines_of
from packager.rules import Code
from packager.sources import net
from packager.support.parallel import run_all, run_on_files

REBUILD = "Bundle and publish it again; in a cache, run `packager fetch`."


def differs(path: Path, expected: File) -> Finding | None:
    if not path.is_file():
        return Finding(Code.MISSING_FILE, expected.name, "is in the manifest but not in the folder", REBUILD)
    if not expected.is_at(path):
        return Finding(Code.CHECKSUM_MISMATCH, expected.name, "is not the file that the manifest describes", REBUILD)
    return None


def check_folder(folder: Path, bundle: Manifest) -> list[Finding]:
    return [finding for finding in run_all(lambda f: differs(folder / f.name, f), bundle.files) if finding]


def check_root(folder: Path, bundle: Manifest) -> Iterator[Finding]:
    """A whole package has its own folder written into some of its files, so it cannot simply be copied."""
    file = next((file for file in bundle.files if file.root_slots and file.is_at(folder / file.name)), None)
    root = file.slots.text_in(folder / file.name).decode(errors="replace").rstrip("/") if file else None
    if file and root and Path(root).resolve() != folder:
        message = f"was installed for {root}, and finds its data only if this folder lies there"
        fix = "Let the loader install it, or give `packager fetch --at` the cache's place on the machine that runs it."
        yield Finding(Code.MISPLACED_BUNDLE, file.name, message, fix, warning_reason=WarningReason.UNPROVEN)


def check_index(packed: PackedBundle, index: bytes | None) -> Iterator[Finding]:
    if finding := packed.misplacement(any_directory_name=True):
        yield Finding(Code.MISPLACED_BUNDLE, packed.folder, finding, "Move it there, or bundle it again.")
    yield from index_findings(packed.lines, index, REBUILD)
    if index is None:
        return
    wanted = lines_of(packed.folder, packed.manifest) if packed.manifest else packed.lines
    for line in sorted(set(wanted) ^ set(packed.lines)):
        finding = f"lacks {line}, which the manifest has" if line in wanted else f"lists {line}, unlike the manifest"
        yield Finding(Code.MISSING_FILE, INDEX, finding, REBUILD)


def unpack(packed: PackedBundle, folder: Path) -> list[Finding]:
    """Checks both what a client would download and what `fetch` would, and unpacks the files into `folder`."""
    suffixes = SUFFIXES if packed.manifest else (".gz",)
    # Only one format is written to disk. The .zst decompresses faster, so its thread has the time for that.
    written = ".zst" if packed.manifest else ".gz"

    def one(job: tuple[PackedFile, str]) -> Finding | None:
        item, suffix = job
        target = folder / item.name if suffix == written else None
        try:
            net.retrying(lambda: packed.unpack(item, suffix, target))
        except MissingError:
            return Finding(
                Code.MISSING_FILE, item.name + suffix, "is listed, but is not in the release directory", REBUILD
            )
        except DamagedError as error:
            if target:
                target.unlink()
            return Finding(Code.CHECKSUM_MISMATCH, item.name + suffix, error.cause, REBUILD)
        return None

    jobs = [(item, suffix) for item in packed.items() for suffix in suffixes]
    if packed.manifest and not net.is_url(packed.directory.location):
        outcomes = run_on_files(one, jobs, (item.expected.size if item.expected else 0 for item, _ in jobs))
    else:
        outcomes = run_all(one, jobs)
    findings = [finding for finding in outcomes if finding]
    if packed.manifest:
        packed.manifest.link_equal_files(folder)
    return findings
