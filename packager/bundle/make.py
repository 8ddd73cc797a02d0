"""`bundle`: runs the stages for each platform, and installs the results only if all of them pass."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import structs

from packager.bundle import findings, sdk
from packager.bundle.checking import check_packed
from packager.bundle.collect import Collection, collect, someone_elses_jar
from packager.bundle.install import Placement, install
from packager.bundle.job import BuiltBundle, Job, already_built, jar_group_for
from packager.bundle.pack import pack
from packager.bundle.relocate import relocate
from packager.config.names import matches
from packager.config.products import choose_recipes, pinning
from packager.config.recipe import Recipe
from packager.config.versions import is_version
from packager.errors import UsageError
from packager.formats.tree import Packed, Tree
from packager.support import cache, disk, journal, net
from packager.support.checksums import digest_of, hash_files
from packager.support.options import one_or_many
from packager.verify.options import TIMEOUT, Options
from packager.verify.policy import result_of, with_problems
from packager.verify.results import Result, Verdict

NOTHING_WRITTEN = "nothing was written"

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


def _pack(job: Job, root: Path) -> tuple[Packed | None, Verdict, tuple[str, ...]]:
    """The bundle, unless it cannot be made; what has been found so far; and any other folders written in `root`."""
    recipe, name = job.recipe, job.recipe.product.name
    with cache.scratch() as scratch:
        collection = collect(
            recipe, job.source, scratch, with_cuda=job.with_cuda, cuda_from=job.cuda_from, headers=job.sdk
        )
        source_version = _source_version(job, collection)
        version = job.released_as(source_version)
        verdict = Verdict(platform=recipe.platform, product=name, version=version)
        verdict = with_problems(verdict, findings.of_sources(collection))
        if not verdict.ok:
            return None, verdict, ()
        relocation = relocate(collection, _main_name(job, collection, source_version), scratch / "relocated")
        packed = pack(collection, relocation, version, job.client, root, job.compression)
        verdict = with_problems(verdict, findings.of_edits(relocation)).with_notes(*findings.left_out(collection))
        if not job.sdk:
            return packed, verdict, ()
        sdk_folder = f"{sdk.FOLDER}/{name}-{version}/{recipe.platform}"
        notes = list(sdk.write_sdk(collection, relocation, root / sdk_folder))
        return packed, verdict.with_notes(f"The SDK is in {sdk_folder}, in the output folder.", *notes), (sdk_folder,)


def _verdict(job: Job, packed: Packed, from_bundling: Verdict, jar_group: str | None, options: Options) -> Verdict:
    log.info("Verifying %s", job.recipe.platform)
    verdict = check_packed(packed, job.recipe.product, job.client, jar_group, options)
    return verdict.with_findings(from_bundling.findings).with_notes(*from_bundling.notes)


def _build(job: Job, root: Path, jar_group: str | None, options: Options) -> BuiltBundle:
    """Builds a bundle under `root`, laid out as in the output folder, and verifies the packed bytes."""
    packed, from_bundling, extras = _pack(job, root)
    if packed is None:
        return BuiltBundle(from_bundling, from_bundling)
    verdict = _verdict(job, packed, from_bundling, jar_group, options)
    digest = digest_of(hash_files(Path(packed.tree.location, packed.folder)))
    if verdict.ok:
        cache.remember(("passed", digest), True)
    return BuiltBundle(verdict, from_bundling, packed.tree_name, packed.folder, digest, options.static, extras)


def _rechecked(built: BuiltBundle, job: Job, out: Path, jar_group: str | None, options: Options) -> BuiltBundle:
    """A static verdict is reused, unless it depends on the user's classes too. A real load never is."""
    product = job.recipe.product
    has_own_classes = bool(product.classpath) and not product.probe
    if options.static and built.static and not has_own_classes:
        return built
    tree = Tree(str(out / built.tree))
    packed = tree.bundle(built.folder, tree.index())
    return structs.replace(built, verdict=_verdict(job, packed, built.from_bundling, jar_group, options))


def _refuse_shared_folders(bundles: Sequence[BuiltBundle]) -> None:
    places = [built.place.lower() for built in bundles]
    for built in bundles:
        if places.count(built.place.lower()) > 1:
            raise UsageError(f"Two recipes would both write {built.place}", "Leave one out, or change its name.")


def _run(jobs: Sequence[tuple[Job, str | None]], out: Path, options: Options) -> list[Verdict]:
    """Each job comes with the group of its jar, if one is wanted."""
    bundles, placements = [], []
    journal.recover(out)
    with cache.scratch() as staging:
        for number, (job, jar_group) in enumerate(jobs):
            log.info("Bundling %s", job.recipe.platform)
            fingerprint, root = job.fingerprint(), None
            if built := already_built(fingerprint, out):
                log.info("Nothing has changed")
                built = _rechecked(built, job, out, jar_group, options)
            else:
                root = staging / str(number)
                built = _build(job, root, jar_group, options)
                if built.verdict.ok and fingerprint:
                    cache.remember(fingerprint, built)
            bundles.append(built)
            placements.append(Placement(built.tree, built.folder, job.recipe.product, jar_group, root, built.extras))
        if not all(built.verdict.ok for built in bundles):
            return [structs.replace(built.verdict, target=NOTHING_WRITTEN) for built in bundles]
        _refuse_shared_folders(bundles)
        if any(placement.built_in or placement.jar_group for placement in placements):
            for path in install(placements, out, [path for job, _ in jobs for path in job.local_sources()]):
                log.info("Wrote %s", path)
    return [structs.replace(built.verdict, target=str(out / built.place)) for built in bundles]


def _recipes(
    product: str | None, files: list[str], platforms: list[str], version: str | None, *, every: bool
) -> list[Recipe]:
    if every and platforms:
        raise UsageError("--all takes every platform, so it goes without --platform.")
    if not every and not files and not platforms:
        raise UsageError("Name a platform with --platform, or use --all or --recipe", "`packager list` shows them.")
    recipes = choose_recipes(product, [disk.user_path(file) for file in dict.fromkeys(files)], platforms)
    return pinning(recipes, version) if every else recipes


@cache.command()
def make_bundles(
    platforms: Iterable[str] = (),
    *,
    product: str | None = None,
    recipe: str | Path | Iterable[str | Path] | None = None,
    all_platforms: bool = False,
    version: str | None = None,
    revision: int | None = None,
    source: str | Path | None = None,
    client: str | None = None,
    with_cuda: bool = False,
    cuda_from: Iterable[str | Path] = (),
    jar: bool = False,
    jar_group: str | None = None,
    sdk: bool = False,
    compression: str = "fast",
    static: bool = False,
    timeout: float = TIMEOUT,
    out: str | Path = "dist",
    verbose: bool = False,
) -> Result:
    """Bundles each platform into `out`. `source` is `--from`, and a `jar_group` implies `jar`.

    If the result is not `ok`, or an error is raised, `out` is as it was.
    """
    if str(source).lower().endswith((".jar", ".war")) and not (
        product or recipe or all_platforms or one_or_many(platforms)
    ):
        raise someone_elses_jar(str(source))
    recipes = _recipes(product, one_or_many(recipe), one_or_many(platforms), version, every=all_platforms)
    toolkits, folder = tuple(one_or_many(cuda_from)), disk.user_path(out)
    ships_cuda = with_cuda or bool(toolkits)
    if source and (all_platforms or len(recipes) > 1):
        raise UsageError("--from is one package, so it takes one --platform.")
    if ships_cuda and not any(each.cuda for each in recipes):
        raise UsageError("--with-cuda and --cuda-from need a CUDA platform.")
    if folder.is_file():
        raise UsageError(f"--out {out} is a file", "Name a folder.")
    jobs = []
    for each in recipes:
        job = Job(
            recipe=each,
            source=str(source),
            version=version,
            revision=revision,
            client=each.product.client(client) if client else None,
            with_cuda=ships_cuda and each.cuda is not None,
            cuda_from=toolkits,
            compression=compression,
            sdk=sdk,
        )
        group = jar_group_for(each.product, jar_group) if jar or jar_group else None
        jobs.append((job if source else job.pinned(), group))
    return result_of(_run(jobs, folder, Options(static=static, timeout=timeout)), verbose=verbose)
