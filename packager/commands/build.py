"""`build`: builds a checkout with CMake, and bundles the result."""

from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from packager.bundle.cmake import build_checkout
from packager.commands.bundle import BundlingOptions, bundle_recipes
from packager.commands.requests import Option, PathText, RecipeFile, Several, as_function, one_or_many, optional_paths
from packager.files import cache, disk
from packager.recipes.products import choose_recipes
from packager.verify.results import Result


@dataclass(frozen=True)
class BuildRequest(BundlingOptions):
    source: Annotated[PathText, Option("a checkout with a CMakeLists.txt", "DIR")]
    platform: Annotated[str, Option("such as linux-cpu", "P")]
    _: KW_ONLY
    recipe: RecipeFile = None
    docker: Annotated[str | None, Option("build in this image", "IMAGE")] = None
    build_dir: Annotated[PathText | None, Option("default: build-<platform> in the checkout", "DIR")] = None
    define: Annotated[Several, Option("add or change a CMake option", "NAME=VALUE", ("-D", "--define"))] = None
    dry_run: Annotated[bool, Option("print the script and stop")] = False


@cache.command()
def run(request: BuildRequest) -> Result | str:
    """Builds any product and bundles it. A dry run returns the script instead."""
    (recipe,) = choose_recipes(request.product, optional_paths(request.recipe), [request.platform])
    checkout = disk.user_path(request.source).absolute()
    build = disk.user_path(request.build_dir or checkout / f"build-{recipe.platform}").absolute()
    defines = one_or_many(request.define)
    script = build_checkout(recipe, checkout, build, defines, request.version, request.docker, dry_run=request.dry_run)
    return script if request.dry_run else bundle_recipes([recipe], build, request)


build_paddle = as_function(BuildRequest, run)
