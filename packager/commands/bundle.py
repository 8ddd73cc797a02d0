"""`bundle`: collects, relocates, packs and checks a product's libraries for each platform."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from packager.bundle.collect import someone_elses_jar
from packager.bundle.job import Job, jar_group_for
from packager.bundle.make import run_jobs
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
from packager.errors import UsageError
from packager.files import cache, disk
from packager.recipes.products import choose_recipes, pinning
from packager.recipes.recipe import Recipe
from packager.verify.options import Options
from packager.verify.policy import result_of
from packager.verify.results import Result


@dataclass(frozen=True, kw_only=True)
class BundlingOptions(CheckingOptions):
    """The options that `bundle` and `build` share."""

    product: ProductName = None
    version: Annotated[str | None, Option("default: the newest that is pinned, or the package's own", "V")] = None
    revision: Annotated[int | None, Option("release X.Y.Z as X.Y.Z-N, to replace a published bundle", "N")] = None
    with_cuda: Annotated[bool, Option("ship the CUDA libraries; mind NVIDIA's licence")] = False
    cuda_from: Annotated[Several, Option("take them from this toolkit folder or wheel", "PATH")] = None
    jar: Annotated[bool, Option("also write jars, to OUT/maven; --jar-group implies this")] = False
    jar_group: JarGroup = None
    sdk: Annotated[bool, Option("also write headers and .def files, to OUT/sdk")] = False
    compression: Annotated[str, Option("small is many times slower (default: fast)", "fast|small")] = "fast"
    out: Annotated[PathText, Option("the output folder (default: dist)", "DIR")] = "dist"


@dataclass(frozen=True)
class BundleRequest(BundlingOptions):
    platforms: Annotated[
        Several, Option("such as linux-cpu; see `packager list`", "P", ("--platform",), takes_several_words=True)
    ] = None
    _: KW_ONLY
    all_platforms: Annotated[bool, Option("every platform that pins the version", flags=("--all",))] = False
    recipe: Annotated[Several, Option("your own recipe or product file; may be repeated", "FILE")] = None
    source: Annotated[
        PathText | None, Option("a package, build folder, wheel or jar of your own", "PATH|URL", ("--from",))
    ] = None


def _recipes(request: BundleRequest) -> list[Recipe]:
    files, platforms = optional_paths(request.recipe), one_or_many(request.platforms)
    if request.all_platforms and platforms:
        raise UsageError("--all takes every platform, so it goes without --platform.")
    if not (request.all_platforms or files or platforms):
        if str(request.source).lower().endswith((".jar", ".war")) and not request.product:
            raise someone_elses_jar(str(request.source))
        raise UsageError("Name a platform with --platform, or use --all or --recipe", "`packager list` shows them.")
    recipes = choose_recipes(request.product, files, platforms)
    if request.source and (request.all_platforms or len(recipes) > 1):
        raise UsageError("--from is one package, so it takes one --platform.")
    return pinning(recipes, request.version) if request.all_platforms else recipes


def bundle_recipes(recipes: Sequence[Recipe], source: PathText | None, request: BundlingOptions) -> Result:
    """Without a `source`, each recipe's pinned package is bundled."""
    toolkits, folder = tuple(one_or_many(request.cuda_from)), disk.user_path(request.out)
    ships_cuda = request.with_cuda or bool(toolkits)
    if ships_cuda and not any(each.cuda for each in recipes):
        raise UsageError("--with-cuda and --cuda-from need a CUDA platform.")
    if folder.is_file():
        raise UsageError(f"--out {request.out} is a file", "Name a folder.")
    jobs = []
    for recipe in recipes:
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
        group = jar_group_for(recipe.product, request.jar_group) if request.jar or request.jar_group else None
        jobs.append((job if source else job.pinned(), group))
    results = run_jobs(jobs, folder, Options(static=request.static, timeout=request.timeout))
    return result_of(results, verbose=request.verbose)


@cache.command()
def run(request: BundleRequest) -> Result:
    """Bundles each platform into `out`. If the result is not `ok`, or an error is raised, `out` is as it was."""
    return bundle_recipes(_recipes(request), request.source, request)


make_bundles = as_function(BundleRequest, run)
