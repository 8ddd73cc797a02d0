"""Makes or finds the bundle of each platform, and installs the results only if all of them pass."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from packager.bundle.collector import Collector
from packager.bundle.install import Placement, install
from packager.bundle.job import BuiltBundle, Job, already_built
from packager.errors import UsageError
from packager.files import cache, disk, journal
from packager.formats import maven
from packager.formats.release_directory import ReleaseDirectory
from packager.verify.options import Options
from packager.verify.results import TargetResult

NOTHING_WRITTEN = "nothing was written"

log = logging.getLogger(__name__)


def _rechecked(built: BuiltBundle, job: Job, out: Path, jar_group: str | None, options: Options) -> BuiltBundle:
    """A static result is reused, unless it depends on the user's classes too. A load test never is."""
    product = job.recipe.product
    has_own_classes = bool(product.classpath) and not product.probe
    if options.static and built.static and not has_own_classes:
        return built
    from packager.bundle.stages import checked

    directory = ReleaseDirectory(str(out / built.directory))
    packed = directory.bundle(built.folder, directory.index())
    return structs.replace(built, result=checked(job, packed, built.from_bundling, jar_group, options))


def _refuse_shared_folders(bundles: Sequence[BuiltBundle]) -> None:
    places = [built.place.lower() for built in bundles]
    for built in bundles:
        if places.count(built.place.lower()) > 1:
            raise UsageError(f"Two recipes would both write {built.place}", "Leave one out, or change its name.")


def _install_unless_done(placements: Sequence[Placement], out: Path, inputs: Sequence[Path]) -> None:
    """Jars are written again unless nothing in the output folder has changed since they were last written."""
    wanted = [(each.directory, each.folder, each.product, each.jar_group) for each in placements]

    def state() -> object:
        folders = [out / folder for folder in (maven.FOLDER, *(each.directory for each in placements))]
        return "installed", wanted, [disk.stamp(folder / name) for folder in folders for name in disk.walk(folder)]

    has_jars = any(placement.jar_group for placement in placements)
    if any(placement.built_in for placement in placements) or (has_jars and not cache.recall(state(), bool)):
        for path in install(placements, out, inputs):
            log.info("Wrote %s", path)
        if has_jars:
            cache.remember(state(), True)


def run_jobs(
    jobs: Iterable[tuple[Job, str | None]], collector: Collector, out: Path, options: Options
) -> list[TargetResult]:
    """Each job comes with the group of its jar, if one is wanted."""
    bundles, placements, inputs = [], [], []
    journal.recover(out)
    with cache.scratch() as staging:
        for number, (job, jar_group) in enumerate(jobs):
            log.info("Bundling %s", job.recipe.platform)
            fingerprint, root = job.fingerprint(), None
            options = replace(options, is_downloaded=job.takes_someone_elses_code)
            if built := already_built(fingerprint, out):
                log.info("Nothing has changed")
                built = _rechecked(built, job, out, jar_group, options)
            else:
                from packager.bundle.stages import build  # a run that changes nothing is spared this import

                root = staging / str(number)
                built = build(job, collector, root, jar_group, options)
                if built.result.ok and fingerprint:
                    cache.remember(fingerprint, built)
            bundles.append(built)
            inputs += job.local_sources()
            placements.append(
                Placement(built.directory, built.folder, job.recipe.product, jar_group, root, built.extras)
            )
        if not all(built.result.ok for built in bundles):
            return [structs.replace(built.result, target=NOTHING_WRITTEN) for built in bundles]
        _refuse_shared_folders(bundles)
        _install_unless_done(placements, out, inputs)
    return [structs.replace(built.result, target=str(out / built.place)) for built in bundles]
