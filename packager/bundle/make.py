"""`bundle`: runs the stages for each platform, and installs the results only if all of them pass."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import structs

from packager.bundle import install as dist
from packager.bundle.collect import Collection, collect
from packager.bundle.job import BuiltBundle, Job, already_built
from packager.bundle.pack import pack
from packager.bundle.relocate import REPLACED_SIGNATURE, Relocation, relocate
from packager.config.clients import Client, djl, load_client
from packager.config.recipe import Recipe, builtin_recipe, load_recipes
from packager.config.versions import is_version, release_of
from packager.errors import UsageError
from packager.formats import jar
from packager.formats.tree import INDEX, Packed
from packager.support import cache, disk, journal, net
from packager.support.checksums import digest_of, hash_files
from packager.support.options import one_or_many
from packager.verify.checks import links
from packager.verify.checks.pairing import mismatches
from packager.verify.checks.static import Question
from packager.verify.inputs.targets import packed_subject
from packager.verify.judge import TIMEOUT, check, verify_load
from packager.verify.results import Finding, Result, Verdict, result_of, warning

NOTHING_WRITTEN = "nothing was written"
# Findings that only bundling can make, so a later check of the same bytes would lose them.
BUNDLE_TIME_CODES = ("client-mismatch", "signature-replaced")

log = logging.getLogger(__name__)


def _version(job: Job, collection: Collection) -> str:
    """That of the source, before any revision."""
    recorded = collection.facts.get("version")
    version = job.version or recorded
    if not version or not is_version(version):
        raise UsageError(f"{net.redacted(str(job.source))} does not record its version. Give one with --version.")
    if isinstance(job.source, str) and recorded not in (None, version):
        log.warning("The package calls itself %s; it is bundled as %s", recorded, version)
    return version


def _clients_asking_for(recipe: Recipe, version: str) -> list[Client]:
    if recipe.name != djl().product:
        return []
    return [client for client in djl().clients if client.paddle == release_of(version)]


def _early_findings(job: Job, collection: Collection, version: str) -> Iterator[Finding]:
    """What can be said before anything is edited or compressed."""
    graph, platform = collection.graph, job.recipe.target
    yield from links.broken_edges([edge for edge in graph.edges if edge.status != "unreachable"], graph, platform)
    names = [library.name for library in graph.libraries]
    if job.client:
        yield from mismatches(job.client, platform, version, names)
        return
    for client in _clients_asking_for(job.recipe, version):
        for finding in mismatches(client, platform, version, names):
            yield structs.replace(finding, code="client-mismatch", severity="warning")


def _replaced_signatures(relocation: Relocation) -> Iterator[Finding]:
    for file in relocation.files:
        if REPLACED_SIGNATURE in file.edits:
            message = "had to be edited, so its Developer ID signature was replaced with an ad-hoc one"
            fix = "Sign it again before you notarise an application with it. To forbid the edit, set `keep` for it."
            yield warning("signature-replaced", file.library.name, message, fix)


def _with_findings(verdict: Verdict, more: Iterable[Finding]) -> Verdict:
    """Adds the findings that say something new."""
    known = {(finding.code, finding.file, finding.message) for finding in verdict.findings}
    new = [finding for finding in more if (finding.code, finding.file, finding.message) not in known]
    return structs.replace(verdict, findings=(*verdict.findings, *new))


def _pack(job: Job, root: Path) -> tuple[Packed | None, Verdict]:
    """The bundle, unless it cannot be made, and what has been found so far."""
    recipe = job.recipe
    with cache.scratch() as scratch:
        collection = collect(recipe, job.source, scratch, with_cuda=job.with_cuda, cuda_from=job.cuda_from)
        source_version = _version(job, collection)
        version = job.released_as(source_version)
        findings = tuple(_early_findings(job, collection, version))
        verdict = Verdict(platform=recipe.platform, version=version, findings=findings)
        if not verdict.ok:
            return None, verdict
        main = job.client.main_name(recipe.target.os) if job.client else recipe.main_name(source_version)
        relocation = relocate(collection, main or collection.main.name, scratch / "relocated")
        packed = pack(collection, relocation, version, job.client, root, job.compression)
        return packed, _with_findings(verdict, _replaced_signatures(relocation))


def _build(job: Job, root: Path, *, static: bool, timeout: float) -> BuiltBundle:
    """Builds a bundle under `root`, laid out as in the output folder, and verifies the packed bytes."""
    packed, early = _pack(job, root)
    if packed is None or packed.manifest is None:
        return BuiltBundle(early)
    with cache.scratch() as scratch:
        log.info("Verifying %s", job.recipe.platform)
        subject = packed_subject(packed, packed.tree.read(INDEX), scratch)
        verdict = check(subject, Question(client=job.client, just_bundled=True), static=static, timeout=timeout)
        if job.client and job.client.preload.get(job.recipe.target.os):  # they must not be what makes the bundle load
            verdict = _with_findings(verdict, check(subject, Question(just_bundled=True), static=True).findings)
        verdict = _with_findings(verdict, early.findings)
        if not verdict.ok:
            return BuiltBundle(verdict)
        if job.jar_group:
            jar.write_jar(packed.manifest, scratch, job.jar_group, root / jar.FOLDER)
    folder = f"{packed.tree_name}/{packed.folder}"
    jar_files = tuple(f"{jar.FOLDER}/{name}" for name in disk.walk(root / jar.FOLDER))
    digest, jar_digest = digest_of(hash_files(root / folder)), digest_of(hash_files(root, jar_files))
    cache.remember(("passed", digest), True)
    return BuiltBundle(verdict, folder, digest, jar_files, jar_digest, static)


def _rechecked(built: BuiltBundle, job: Job, out: Path, *, static: bool, timeout: float) -> BuiltBundle:
    """A static verdict depends on the bytes alone, so it is reused. A real load never is."""
    if static and built.static:
        return built
    client = job.client.names[0] if job.client else None
    (verdict,) = verify_load([out / built.folder], client=client, static=static, timeout=timeout).bundles
    earlier = (finding for finding in built.verdict.findings if finding.code in BUNDLE_TIME_CODES)
    return structs.replace(built, verdict=_with_findings(verdict, earlier))


def _refuse_shared_folders(bundles: Sequence[BuiltBundle]) -> None:
    folders = [built.folder.lower() for built in bundles]
    for built in bundles:
        if folders.count(built.folder.lower()) > 1:
            raise UsageError(f"Two recipes would both write {built.folder}. Leave one out, or change its name.")


def _run(jobs: Sequence[Job], out: Path, *, static: bool, timeout: float) -> Result:
    bundles: list[BuiltBundle] = []
    to_install: list[tuple[Path, str]] = []
    journal.recover(out)
    with cache.scratch() as staging:
        for number, job in enumerate(jobs):
            log.info("Bundling %s", job.recipe.platform)
            fingerprint = job.fingerprint()
            if built := already_built(fingerprint, out):
                log.info("Nothing has changed")
                built = _rechecked(built, job, out, static=static, timeout=timeout)
            else:
                root = staging / str(number)
                built = _build(job, root, static=static, timeout=timeout)
                to_install += [(root, name) for name in (built.folder, *built.jar_files)]
                if built.verdict.ok and fingerprint:
                    cache.remember(fingerprint, built)
            bundles.append(built)
        if not all(built.verdict.ok for built in bundles):
            return result_of([structs.replace(built.verdict, target=NOTHING_WRITTEN) for built in bundles])
        _refuse_shared_folders(bundles)
        if to_install:
            dist.install(to_install, out)
    return result_of([structs.replace(built.verdict, target=str(out / built.folder)) for built in bundles])


def _recipes(files: Sequence[str], platforms: Sequence[str]) -> list[Recipe]:
    if files:
        return load_recipes([disk.user_path(file) for file in dict.fromkeys(files)], platforms)
    if not platforms:
        raise UsageError("Name a platform with --platform, or use --all or --recipe. `packager list` shows them.")
    return list({recipe.platform: recipe for recipe in map(builtin_recipe, platforms)}.values())


@cache.command()
def make_bundles(
    platforms: Iterable[str] = (),
    *,
    version: str | None = None,
    revision: int | None = None,
    source: str | Path | None = None,
    recipe: str | Path | Iterable[str | Path] | None = None,
    client: str | None = None,
    with_cuda: bool = False,
    cuda_from: Iterable[str | Path] = (),
    jar_group: str | None = None,
    compression: str = "fast",
    static: bool = False,
    timeout: float = TIMEOUT,
    out: str | Path = "dist",
) -> Result:
    """Bundles each platform into `out`. `source` is `--from`; a `jar_group` asks for jars too.

    If the result is not `ok`, or an error is raised, `out` is as it was.
    """
    recipes, toolkits = _recipes(one_or_many(recipe), one_or_many(platforms)), tuple(one_or_many(cuda_from))
    ships_cuda = with_cuda or bool(toolkits)
    folder = disk.user_path(out)
    if source and len(recipes) > 1:
        raise UsageError("--from is one package, so it takes one --platform.")
    if ships_cuda and not any(each.cuda for each in recipes):
        raise UsageError("--with-cuda and --cuda-from need a CUDA platform.")
    if folder.is_file():
        raise UsageError(f"--out {out} is a file. Name a folder.")
    jobs = [
        Job(
            recipe=each,
            source=str(source),
            version=version,
            revision=revision,
            client=load_client(client) if client else None,
            with_cuda=ships_cuda and each.cuda is not None,
            cuda_from=toolkits,
            jar_group=jar_group,
            compression=compression,
        )
        for each in recipes
    ]
    return _run(jobs if source else [job.pinned() for job in jobs], folder, static=static, timeout=timeout)
