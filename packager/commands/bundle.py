"""`bundle`: collects, relocates, packs and checks a product's libraries for each platform."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated

from msgspec import structs

from packager.bundle.collect import someone_elses_jar
from packager.bundle.collector import Collector
from packager.bundle.contents import is_for_another_os
from packager.bundle.job import Job, jar_group_for
from packager.bundle.make import run_jobs
from packager.bundle.solving import Locking, solution_for, usual_version
from packager.bundle.summary import product_file
from packager.commands.requests import (
    CheckingOptions,
    JarGroup,
    Option,
    PathText,
    ProductName,
    Several,
    as_function,
    one_or_many,
    optional_paths,
)
from packager.conda.channel import channel_facts, subdir_for
from packager.conda.lock import Solution
from packager.conda.solver import absent_package
from packager.conda.specs import name_in
from packager.errors import UsageError
from packager.files import cache, disk
from packager.jvm.application import class_path_entries
from packager.recipes.keys import Source
from packager.recipes.products import choose_recipes, pinning, recipe_of_packages
from packager.recipes.recipe import Recipe
from packager.systems.operating_systems import operating_system
from packager.systems.platforms import named_platform
from packager.verify.options import Options
from packager.verify.policy.levels import result_of
from packager.verify.results import Result

Builder = Callable[[Sequence[Job]], Sequence[Source | str]]  # it returns the folder of each job's files

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class BundlingOptions(CheckingOptions):
    """The options that `bundle` and `build` share."""

    product: ProductName = None
    version: Annotated[str | None, Option("the version (default: the newest pinned, or the package's)", "V")] = None
    revision: Annotated[int | None, Option("release X.Y.Z as X.Y.Z-N, to replace a published bundle", "N")] = None
    with_cuda: Annotated[bool, Option("ship the CUDA libraries; mind NVIDIA's licence")] = False
    cuda_from: Annotated[Several, Option("take the CUDA libraries from this toolkit or wheel", "PATH")] = None
    jar: Annotated[bool, Option("also write jars, to OUT/maven; --jar-group implies this")] = False
    jar_group: JarGroup = None
    api: Annotated[bool, Option("also write a Java API from its C headers; it implies --jar")] = False
    locked: Annotated[bool, Option("fail unless packager.lock has the recipe's packages already")] = False
    sdk: Annotated[bool, Option("also write headers and .def files, to OUT/sdk")] = False
    compression: Annotated[str, Option("the default is fast; small takes many times as long", "fast|small")] = "fast"
    out: Annotated[PathText, Option("the output folder (default: dist)", "DIR")] = "dist"


@dataclass(frozen=True)
class BundleRequest(BundlingOptions):
    platforms: Annotated[
        Several,
        Option("a platform, such as linux-cpu; see `packager list`", "P", ("--platform",), takes_several_words=True),
    ] = None
    _: KW_ONLY
    all_platforms: Annotated[bool, Option("every platform of the product", flags=("--all",))] = False
    recipe: Annotated[Several, Option("your own recipe or product file; may be repeated", "FILE")] = None
    source: Annotated[
        PathText | None, Option("a package, build folder, wheel or jar of your own", "PATH|URL", ("--from",))
    ] = None
    packages: Annotated[
        Several, Option("a package of conda-forge, such as proj; may be repeated", "SPEC", ("--package",))
    ] = None


def _recipes_of_packages(request: BundleRequest) -> list[Recipe]:
    """Without --platform, it takes each platform that has the packages."""
    if request.recipe or request.product or request.source or request.locked:
        raise UsageError("--package goes without --recipe, --product, --from and --locked", "Write a product file.")
    specs, named = one_or_many(request.packages), one_or_many(request.platforms)
    platforms = dict.fromkeys(map(named_platform, named or channel_facts().subdirs))
    recipes = [recipe_of_packages(name_in(specs[0]), specs, platform) for platform in platforms]
    if named:
        return recipes
    absent = {recipe.platform: error for recipe in recipes if (error := absent_package(recipe))}
    if len(absent) == len(recipes):
        raise next(iter(absent.values()))
    for platform, error in absent.items():
        log.warning("Leaving out %s: %s.", platform, error.cause)
    return [recipe for recipe in recipes if recipe.platform not in absent]


def _recipes(request: BundleRequest) -> list[Recipe]:
    files, platforms = optional_paths(request.recipe), one_or_many(request.platforms)
    if request.all_platforms and platforms:
        raise UsageError("--all takes every platform, so it goes without --platform.")
    if request.packages:
        return _recipes_of_packages(request)
    if not (request.all_platforms or files or platforms):
        if str(request.source).lower().endswith((".jar", ".war")) and not request.product:
            raise someone_elses_jar(str(request.source))
        raise UsageError(
            "Name a platform with --platform, or use --all, --recipe or --package", "`packager list` shows them."
        )
    recipes = choose_recipes(request.product, files, platforms)
    if request.source and (request.all_platforms or len(recipes) > 1):
        raise UsageError("--from is one package, so it takes one --platform.")
    return pinning(recipes, request.version) if request.all_platforms else recipes


def _product_file(jobs: Sequence[Job], group: str | None, collector: Collector) -> str:
    key = ("product file", [(job.recipe, job.packages) for job in jobs], group)
    text = cache.recall(key, str)
    if text is None:
        text = product_file([collector.recipe_with_defaults(job.wanted) for job in jobs], group)
        cache.remember(key, text)
    return text


class _Solving:
    """Solves each job just before it is bundled, so that what the solver has collected is still at hand."""

    def __init__(self, locking: Locking, collector: Collector) -> None:
        self._locking, self._collector = locking, collector
        self._first: Solution | None = None
        self.jobs: list[Job] = []

    def solved(self, job: Job) -> Job:
        recipe, locking, collector = job.recipe, self._locking, self._collector
        if not recipe.packages:
            return job
        solution = solution_for(recipe, locking, collector)
        self._first = self._first or solution
        version = job.version or recipe.version or usual_version(recipe, self._first, locking, collector)
        revision = job.revision or (solution.revision if solution.revises == version else None)
        self.jobs.append(replace(job, packages=solution.packages, version=version, revision=revision))
        return self.jobs[-1]


def _with_api(recipe: Recipe) -> Recipe:
    if recipe.product.jar.properties_file:
        raise UsageError("--api needs a product file or --package", "See docs/guides/api.md.")
    return structs.replace(recipe, headers=recipe.headers or ("*",))


def _check_before_building(job: Job) -> None:
    """Finds at once what would otherwise stop the bundling after the build."""
    recipe = job.recipe
    if not job.version and "version" not in recipe.facts:
        raise UsageError("has no version", 'Add one, as in version = "1.0.0", or give --version.', file=recipe.file)
    if recipe.main and all(is_for_another_os(name, recipe.target.os) for name in recipe.main):
        example = operating_system(recipe.target.os).library_name.format(recipe.product.name)
        raise UsageError(f"has no `main` for {recipe.platform}", f"Add a name such as {example}.", file=recipe.file)
    if recipe.packages:
        subdir_for(recipe.target)
    with cache.scratch() as scratch:
        for entry in recipe.product.own_smoke.classpath:
            class_path_entries(entry, scratch)


def _compiled(jobs: Sequence[Job]) -> list[Source]:
    from packager.compiler.sources import compile_all

    return [Source(path=str(folder)) for folder in compile_all([(job.recipe, job.packages) for job in jobs])]


def _prepared(jobs: Sequence[Job], solving: _Solving, builder: Builder | None) -> Iterator[Job]:
    """Yields each job with its packages and its source. All that must be built is built first, side by side."""
    to_build = [job for job in jobs if builder or (job.recipe.compile and job.source is None)]
    versioned = [replace(job, version=job.version or job.recipe.version) for job in to_build]
    for job in versioned:
        _check_before_building(job)
    solved = list(map(solving.solved, versioned))
    sources = (builder or _compiled)(solved) if solved else []
    built = (replace(job, source=source) for job, source in zip(solved, sources, strict=True))
    for job in jobs:
        yield next(built) if job in to_build else solving.solved(job)


def bundle_recipes(
    recipes: Sequence[Recipe],
    request: BundlingOptions,
    *,
    source: PathText | None = None,
    builder: Builder | None = None,
) -> Result:
    """Without a `source` or a `builder`, each recipe's sources are compiled, or its pinned package is bundled."""
    toolkits, folder = tuple(one_or_many(request.cuda_from)), disk.user_path(request.out)
    ships_cuda = request.with_cuda or bool(toolkits)
    if ships_cuda and not any(each.cuda for each in recipes):
        raise UsageError("--with-cuda and --cuda-from need a CUDA platform.")
    if folder.is_file():
        raise UsageError(f"--out {request.out} is a file", "Name a folder.")
    jobs, groups = [], []
    for recipe in map(_with_api, recipes) if request.api else recipes:
        job = Job(
            recipe=recipe,
            source=str(source),
            version=request.version,
            revision=request.revision,
            client=recipe.product.client(request.client) if request.client else None,
            with_cuda=ships_cuda and recipe.cuda is not None,
            cuda_from=toolkits,
            compression=request.compression,
            sdk=request.sdk,
        )
        groups.append(
            jar_group_for(recipe.product, request.jar_group)
            if request.jar or request.jar_group or request.api
            else None
        )
        jobs.append(job if source or builder else job.pinned())
    with cache.scratch() as scratch:
        collector = Collector(scratch)
        solving = _Solving(Locking.REQUIRE if request.locked else Locking.KEEP, collector)
        solved = zip(_prepared(jobs, solving, builder), groups, strict=True)
        options = Options(
            static=request.static,
            timeout=request.timeout,
            run_was_asked_for=request.load_test,
            owes_a_load_test=request.load_test,
        )
        results = run_jobs(solved, collector, folder, options)
        result = result_of(results, verbose=request.verbose)
        if without_file := [job for job in solving.jobs if not job.recipe.file]:
            return structs.replace(result, product_file=_product_file(without_file, request.jar_group, collector))
    return result


@cache.command()
def run(request: BundleRequest) -> Result:
    """Bundles each platform into `out`. If the result is not `ok`, or an error is raised, `out` is as it was."""
    return bundle_recipes(_recipes(request), request, source=request.source)


make_bundles = as_function(BundleRequest, run)
