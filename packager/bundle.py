"""`bundle`: runs the stages for each platform, and installs the results only if all of them pass."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import structs

from packager import cache, disk, dist, jar, journal, net
from packager.clients import Client, djl, load_client
from packager.collect import Collection, collect
from packager.compress import EFFORTS
from packager.errors import UsageError
from packager.job import Job, Made, already_made
from packager.pack import pack
from packager.recipe import VERSION, Recipe, builtin_recipe, load_recipe
from packager.relocate import relocate
from packager.tree import INDEX, tree_name
from packager.verify import links
from packager.verify.check import TIMEOUT, check, verify_load
from packager.verify.pairing import mismatches
from packager.verify.results import Finding, Result, Verdict, result_of
from packager.verify.static import Question
from packager.verify.subjects import packed_subject

log = logging.getLogger(__name__)


def _version(job: Job, collection: Collection) -> str:
    recorded = collection.facts.get("version")
    version = job.version or recorded
    if not version or not re.fullmatch(VERSION, version):
        raise UsageError(f"{net.redacted(str(job.source))} does not record its version. Give one with --version.")
    if isinstance(job.source, str) and recorded not in (None, version):
        log.warning("The package calls itself %s; it is bundled as %s", recorded, version)
    return version


def _natural_clients(recipe: Recipe, version: str) -> list[Client]:
    """The DJL generations that ask for this version."""
    ours = recipe.name == djl().product
    return [client for client in djl().clients if ours and client.paddle == version.partition("-")[0]]


def _early_findings(job: Job, collection: Collection, version: str) -> Iterator[Finding]:
    """What can be said before anything is edited or compressed."""
    graph, platform = collection.graph, job.recipe.target
    yield from links.broken_edges([edge for edge in graph.edges if edge.status != "unreachable"], graph, platform)
    names = [library.name for library in graph.libraries]
    for client in [job.client] if job.client else _natural_clients(job.recipe, version):
        for finding in mismatches(client, platform, version, names):
            yield finding if job.client else structs.replace(finding, code="client-mismatch", severity="warning")


def _with_findings(verdict: Verdict, more: Iterable[Finding]) -> Verdict:
    """Adds the findings that say something new."""
    known = {(finding.code, finding.file, finding.message) for finding in verdict.findings}
    new = [finding for finding in more if (finding.code, finding.file, finding.message) not in known]
    return structs.replace(verdict, findings=(*verdict.findings, *new))


def _make(job: Job, root: Path, *, static: bool, timeout: float) -> Made:
    """Builds a bundle under `root`, laid out as in the output folder, and verifies the packed bytes."""
    recipe, platform = job.recipe, job.recipe.target
    assert recipe.name
    with cache.scratch() as scratch:
        collection = collect(recipe, job.source, scratch, with_cuda=job.with_cuda, cuda_from=job.cuda_from)
        version = _version(job, collection)
        early = Verdict(platform=str(platform), version=version, target="nothing was written")
        early = structs.replace(early, findings=tuple(_early_findings(job, collection, version)))
        if not early.ok:
            return Made(early)
        clients = [job.client] if job.client else _natural_clients(recipe, version)
        preloads = [name for client in clients for name in client.preload.get(platform.os, ())]
        main = job.client.main_name(platform.os) if job.client else recipe.main_name(version)
        files = relocate(collection, main or collection.main.name, preloads, scratch / "relocated")
        tree = root / tree_name(recipe.name, version)
        packed = pack(collection, files, version, job.client, tree, job.compression)
    del collection, files  # their symbol tables are large, and verification reads its own
    with cache.scratch() as scratch:
        log.info("Verifying %s", platform)
        subject = packed_subject(packed, (tree / INDEX).read_bytes(), scratch)
        verdict = check(subject, Question(client=job.client), static=static, timeout=timeout)
        # A client's preloads must not be what makes the bundle load.
        alone = check(subject, Question(), static=True).findings if preloads and job.client else ()
        verdict = _with_findings(verdict, (*alone, *early.findings))
        if not verdict.ok:
            return Made(structs.replace(verdict, target=early.target))
        if job.jar_group and packed.manifest:
            jar.write_jar(packed.manifest, scratch, job.jar_group, root / jar.FOLDER)
    jar_files = dist.digests(root, [f"{jar.FOLDER}/{name}" for name in disk.walk(root / jar.FOLDER)])
    return Made(verdict, f"{tree.name}/{packed.folder}", dist.folder_digest(tree / packed.folder), jar_files, static)


def _run(jobs: Sequence[Job], out: Path, *, static: bool, timeout: float) -> Result:
    results, parts = list[Made](), list[tuple[Path, str]]()
    journal.recover(out)
    with cache.scratch() as staging:
        for number, job in enumerate(jobs):
            log.info("Bundling %s", job.recipe.platform)
            fingerprint = job.fingerprint()
            if made := already_made(fingerprint, out):
                log.info("Nothing has changed")
                made = structs.replace(made, verdict=_rechecked(made, job, out, static=static, timeout=timeout))
            else:
                made = _make(job, staging / str(number), static=static, timeout=timeout)
                parts += [(staging / str(number), name) for name in (made.folder, *made.jar_files)]
                if made.verdict.ok:
                    cache.remember(("passed", made.digest), True)
                if made.verdict.ok and fingerprint:
                    cache.remember(fingerprint, made)
            results.append(made)
        if not all(made.verdict.ok for made in results):
            return result_of([structs.replace(made.verdict, target="nothing was written") for made in results])
        if parts:
            dist.install(parts, out)
    return result_of([structs.replace(made.verdict, target=str(out / made.folder)) for made in results])


def _rechecked(made: Made, job: Job, out: Path, *, static: bool, timeout: float) -> Verdict:
    """A static verdict depends on the bytes alone, so it is reused. A real load never is."""
    if static and made.static:
        return made.verdict
    client = job.client.names[0] if job.client else None
    (verdict,) = verify_load([out / made.folder], client=client, static=static, timeout=timeout).bundles
    return _with_findings(verdict, (f for f in made.verdict.findings if f.code == "client-mismatch"))


def _check_options(job: Job, out: Path) -> None:
    if job.version and not re.fullmatch(VERSION, job.version):
        raise UsageError(f"--version {job.version} may hold letters, digits and ._- only.")
    if job.jar_group and not re.fullmatch(r"[\w-]+(\.[\w-]+)*", job.jar_group):
        raise UsageError(f"--jar-group {job.jar_group} is not a Maven group such as com.example.")
    if job.compression not in EFFORTS:
        raise UsageError(f"--compression is one of: {', '.join(EFFORTS)}.")
    if out.is_file():
        raise UsageError(f"--out {out} is a file. Name a folder.")


def make_bundles(
    platforms: Iterable[str] = (),
    *,
    version: str | None = None,
    source: str | Path | None = None,
    recipe: str | Path | None = None,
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
    names = [platforms] if isinstance(platforms, str) else list(platforms)
    found = [load_recipe(Path(recipe), name) for name in names or [""]] if recipe else map(builtin_recipe, names)
    recipes = list({each.platform: each for each in found}.values())
    toolkits = tuple(map(str, cuda_from))
    if not recipes:
        raise UsageError("Name a platform with --platform, or use --all or --recipe. `packager list` shows them.")
    if source and len(recipes) > 1:
        raise UsageError("--from is one package, so it takes one --platform.")
    if (with_cuda or toolkits) and not any(each.cuda for each in recipes):
        raise UsageError("--with-cuda and --cuda-from need a CUDA platform.")
    profile = load_client(client) if client else None
    jobs = []
    for each in recipes:
        cuda = bool(each.cuda and (with_cuda or toolkits))
        job = Job(each, str(source), version, profile, cuda, toolkits, jar_group, compression)
        _check_options(job, Path(out))
        jobs.append(job if source else job.pinned())
    return _run(jobs, Path(out), static=static, timeout=timeout)
