"""The stages that make one bundle: collect, relocate, pack and check."""

import logging
from dataclasses import replace
from pathlib import Path

from packager.bundle import findings, licensing, sdk, summary
from packager.bundle.bridging import bridging_for
from packager.bundle.checking import check_packed
from packager.bundle.collect import Collection
from packager.bundle.collector import Collector
from packager.bundle.job import BuiltBundle, Job
from packager.bundle.pack import pack
from packager.bundle.relocate import relocate
from packager.errors import UsageError
from packager.files import cache
from packager.files.checksums import digest_of, hash_files
from packager.files.names import matches
from packager.formats.release_directory import PackedBundle
from packager.sources import net
from packager.support.versions import is_version
from packager.verify.options import Options
from packager.verify.results import TargetResult

log = logging.getLogger(__name__)


def _source_version(job: Job, collection: Collection) -> str:
    recorded = collection.facts.get("version")
    version = job.version or recorded
    if not version or not is_version(version):
        raise UsageError("does not record its version", "Give one with --version.", file=net.redacted(str(job.source)))
    if isinstance(job.source, str) and recorded not in (None, version):
        log.warning("The package calls itself %s; it is bundled as %s", recorded, version)
    return version


def _main_name(job: Job, collection: Collection, source_version: str) -> str:
    if job.client:
        return job.client.main_name(job.recipe.target.os)
    if matches(collection.main.name, job.recipe.not_renamed):
        return collection.main.name
    return job.recipe.main_name(source_version) or collection.main.name


def _pack(job: Job, collector: Collector, root: Path) -> tuple[PackedBundle | None, TargetResult, tuple[str, ...]]:
    """Returns the bundle, unless it cannot be made; what has been found so far; and any other folders written in
    `root`.
    """
    recipe, name = job.recipe, job.recipe.product.name
    with cache.scratch() as scratch:
        collection = collector.collection(job.wanted)
        log.info("Collected %d libraries", len(collection.graph.libraries))
        source_version = _source_version(job, collection)
        version = job.released_as(source_version)
        result = TargetResult(platform=recipe.platform, product=name, version=version)
        main_name = _main_name(job, collection, source_version)
        bridging = bridging_for(recipe, collection.main, main_name, source_version, job.client)
        result = result.with_findings([*findings.of_sources(collection), *licensing.denied(collection)])
        result = result.with_findings(bridging.findings).with_notes(*bridging.notes)
        if not result.ok:
            return None, result, ()
        relocation = relocate(collection, main_name, version, scratch / "relocated")
        relocation = replace(relocation, files=(*relocation.files, *bridging.files))
        if recipe.headers:
            from packager.bundle.api_file import api_file

            model, notes = api_file(collection, relocation, job.packages, scratch)
            relocation = replace(relocation, files=(*relocation.files, model))
            result = result.with_notes(*notes)
        packed = pack(collection, relocation, version, job.client, root, job.compression)
        result = result.with_findings(findings.of_edits(collection, relocation)).with_notes(*findings.notes(collection))
        if recipe.shape.has_data:
            result = result.with_notes(*summary.notes(collection, relocation, version), *licensing.notes(collection))
        if not job.sdk:
            return packed, result, ()
        sdk_folder = f"{sdk.FOLDER}/{name}-{version}/{recipe.platform}"
        notes = list(sdk.write_sdk(collection, relocation, root / sdk_folder))
        return packed, result.with_notes(f"The SDK is in {sdk_folder}, in the output folder.", *notes), (sdk_folder,)


def checked(
    job: Job, packed: PackedBundle, from_bundling: TargetResult, jar_group: str | None, options: Options
) -> TargetResult:
    log.info("Verifying %s", job.recipe.platform)
    result = check_packed(packed, job.recipe.product, job.client, jar_group, options)
    return result.with_findings(from_bundling.findings).with_notes(*from_bundling.notes)


def build(job: Job, collector: Collector, root: Path, jar_group: str | None, options: Options) -> BuiltBundle:
    """Builds a bundle under `root`, laid out as in the output folder, and verifies the packed bytes."""
    packed, from_bundling, extras = _pack(job, collector, root)
    collector.forget_collection()
    if packed is None:
        return BuiltBundle(from_bundling, from_bundling)
    result = checked(job, packed, from_bundling, jar_group, options)
    digest = digest_of(hash_files(Path(packed.directory.location, packed.folder)))
    if result.ok:
        cache.remember(("passed", digest), True)
    return BuiltBundle(result, from_bundling, packed.directory_name, packed.folder, digest, options.static, extras)
