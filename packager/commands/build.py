"""`build`: builds a checkout with CMake, and bundles the result."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated

from packager.bundle.cmake import build_checkout, cmake_options
from packager.bundle.job import Job
from packager.commands.bundle import BundlingOptions, bundle_recipes
from packager.commands.requests import Option, PathText, RecipeFile, Several, as_function, one_or_many, optional_paths
from packager.compiler.cmake_project import CrossBuild
from packager.compiler.prefix import prefix_of
from packager.compiler.toolchain import Toolchain, copy_own_licenses
from packager.conda.lock import LockedPackage
from packager.errors import UsageError
from packager.files import cache, disk
from packager.recipes.products import choose_recipes
from packager.recipes.recipe import Recipe
from packager.support.parallel import run_all
from packager.systems.platforms import is_host
from packager.verify.results import Result


@dataclass(frozen=True)
class BuildRequest(BundlingOptions):
    source: Annotated[PathText, Option("a checkout with a CMakeLists.txt", "DIR")]
    platform: Annotated[Several, Option("a platform, such as linux-cpu; may be repeated", "P")] = None
    _: KW_ONLY
    all_platforms: Annotated[bool, Option("every platform of the product file", flags=("--all",))] = False
    recipe: RecipeFile = None
    docker: Annotated[str | None, Option("build in this image, with its compiler", "IMAGE")] = None
    build_dir: Annotated[PathText | None, Option("the build folder (default: in the checkout)", "DIR")] = None
    define: Annotated[Several, Option("add or change a CMake option", "NAME=VALUE", ("-D", "--define"))] = None
    dry_run: Annotated[bool, Option("print the script and stop")] = False


def _uses_the_cross_compiler(request: BuildRequest, recipes: Sequence[Recipe]) -> bool:
    """A product with checks of its compiler needs that compiler."""
    is_several = request.all_platforms or len(recipes) > 1
    if request.docker or any(not each.file or each.build.checks or each.cuda for each in recipes):
        if is_several:
            raise UsageError(
                "Built-in products, CUDA and --docker need their own compiler", "Name one platform with --platform."
            )
        return False
    return is_several or not is_host(recipes[0].target)


class _Checkout:
    def __init__(self, request: BuildRequest) -> None:
        self._request, self._defines = request, one_or_many(request.define)
        self._top = disk.user_path(request.source).absolute()
        if not (self._top / "CMakeLists.txt").is_file():
            raise UsageError("has no CMakeLists.txt", "Give --source the top of a checkout.", file=self._top)

    def cross_build(self, recipe: Recipe, packages: Sequence[LockedPackage], toolchain: Toolchain) -> CrossBuild:
        folder = disk.user_path(self._request.build_dir or self._top).absolute() / f"build-cross-{recipe.platform}"
        options = cmake_options(recipe, self._defines)
        return CrossBuild(recipe, prefix_of(recipe, packages), self._top, folder, options, toolchain)

    def build_all(self, jobs: Sequence[Job]) -> list[str]:
        """Every platform is configured before any is compiled."""
        toolchain = Toolchain()
        builds = [self.cross_build(job.recipe, job.packages, toolchain) for job in jobs]
        run_all(CrossBuild.configure, builds)
        for build in builds:
            build.build()
            copy_own_licenses(self._top, build.folder)
        return [str(build.folder) for build in builds]

    def _own_folder(self, recipe: Recipe) -> Path:
        return disk.user_path(self._request.build_dir or self._top / f"build-{recipe.platform}").absolute()

    def with_own_compiler(self, recipe: Recipe, packages: Sequence[LockedPackage], version: str | None) -> str:
        request, options, prefix = self._request, cmake_options(recipe, self._defines), prefix_of(recipe, packages)
        if prefix and not request.docker:
            options.setdefault("CMAKE_PREFIX_PATH", prefix.folder.as_posix())
        folder = self._own_folder(recipe)
        return build_checkout(recipe, self._top, folder, options, version, request.docker, dry_run=request.dry_run)

    def build_one(self, jobs: Sequence[Job]) -> list[str]:
        (job,) = jobs
        self.with_own_compiler(job.recipe, job.packages, job.version)
        copy_own_licenses(self._top, self._own_folder(job.recipe))
        return [str(self._own_folder(job.recipe))]


@cache.command()
def run(request: BuildRequest) -> Result | str:
    """Builds any product and bundles it. A dry run returns the script instead."""
    platforms = one_or_many(request.platform)
    if bool(platforms) == request.all_platforms:
        raise UsageError("Give either --platform or --all.")
    recipes, checkout = choose_recipes(request.product, optional_paths(request.recipe), platforms), _Checkout(request)
    is_cross = _uses_the_cross_compiler(request, recipes)
    if not request.dry_run:
        return bundle_recipes(recipes, request, builder=checkout.build_all if is_cross else checkout.build_one)
    if is_cross:
        toolchain = Toolchain()
        return "".join(checkout.cross_build(recipe, (), toolchain).script() for recipe in recipes)
    return checkout.with_own_compiler(recipes[0], (), request.version or recipes[0].version)


build_paddle = as_function(BuildRequest, run)
