"""`jar`: writes jars for bundles that exist already, such as those that several machines have made."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from packager.bundle.install import Placement, install
from packager.bundle.job import jar_group_for
from packager.commands.requests import Dist, JarGroup, Option, ProductName, RecipeFile, as_function, optional_paths
from packager.errors import MissingError, PackagerError
from packager.files import disk, journal
from packager.formats.release_directory import bundles_in
from packager.recipes.products import choose_recipes


@dataclass(frozen=True, kw_only=True)
class JarRequest:
    product: ProductName = None
    recipe: RecipeFile = None
    version: Annotated[str | None, Option("the version (default: every one in the dist folder)", "V")] = None
    jar_group: JarGroup = None
    dist: Dist = "dist"


def run(request: JarRequest) -> list[Path]:
    """Writes the jars into the folder `maven` of `dist`, and returns their paths."""
    chosen = choose_recipes(request.product, optional_paths(request.recipe), ())[0].product
    folder, group = disk.user_path(request.dist), jar_group_for(chosen, request.jar_group)
    journal.recover(folder)
    placements = []
    for packed, bundle in bundles_in(folder):
        if bundle.name != chosen.name or request.version not in (None, bundle.version):
            continue
        if problem := packed.misplacement(any_directory_name=False):
            raise PackagerError(
                problem, "Move it there, or bundle it again.", file=packed.directory.label(packed.folder)
            )
        packed.check_gz_files()
        placements.append(
            Placement(Path(packed.directory.location).relative_to(folder).as_posix(), packed.folder, chosen, group)
        )
    if not placements:
        raise MissingError(f"holds no bundle of {chosen.name}", "Run `packager bundle` first.", file=request.dist)
    return install(placements, folder)


write_jars = as_function(JarRequest, run)
