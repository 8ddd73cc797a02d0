"""Gets the packages of each recipe: from its lock file, or from the solver."""

import logging
import re
from collections.abc import Sequence
from enum import Enum, auto
from pathlib import Path

from msgspec import structs

from packager.bundle.collect import collect
from packager.bundle.package_defaults import with_defaults
from packager.conda.environment import Environment, open_environment
from packager.conda.lock import LockedPackage, Solution, add_to_lock, lock_path, read_lock
from packager.conda.solver import ConflictError, Solver
from packager.conda.specs import name_in
from packager.errors import PackagerError, RecipeError
from packager.files import cache
from packager.recipes.licenses import is_denied
from packager.recipes.products import load_recipes, platforms_of
from packager.recipes.recipe import Recipe

log = logging.getLogger(__name__)


class Locking(Enum):
    KEEP = auto()  # solve only what the lock does not answer
    REQUIRE = auto()
    UPDATE = auto()


def environment_of(recipe: Recipe, packages: Sequence[LockedPackage]) -> Environment:
    return open_environment(packages, f"{' + '.join(recipe.packages)} for {recipe.platform}")


def _denied_and_shipped(recipe: Recipe, packages: Sequence[LockedPackage]) -> set[str]:
    """Much of a solution is never shipped, such as the readline of a dependency's shell. Its licence does not count."""
    denied = [package for package in packages if is_denied(package.license, recipe.deny_licenses)]
    if not denied:
        return set()
    environment = environment_of(recipe, packages)
    source = recipe.pin(None)[1] if recipe.versions else None
    try:
        with cache.scratch() as scratch:
            collection = collect(with_defaults(recipe, environment), source, scratch, environment=environment)
    except PackagerError:  # the product's own library may not have been built yet
        return {package.name for package in denied}
    shipped = {origin.source for origin in (*collection.origins.values(), *collection.data_origins.values())}
    return {package.name for package in denied if package.label in shipped}


def _solve(recipe: Recipe, *, with_new_index: bool) -> Solution:
    """A package with a denied licence stays if there is no way around it. Bundling then fails, and names it."""
    log.info("Solving %s for %s", ", ".join(recipe.packages), recipe.platform)
    solver = Solver(recipe, with_new_index=with_new_index)
    packages, steered, unavoidable = solver.solve(), set[str](), set[str]()
    while denied := _denied_and_shipped(recipe, packages) - unavoidable:
        name = min(denied, key=lambda each: (each not in map(name_in, recipe.packages), each))
        try:
            packages = solver.solve(steered | {name})
            steered.add(name)
        except ConflictError:
            unavoidable.add(name)
    return structs.replace(Solution.asked_by(recipe), packages=packages)


def solution_for(recipe: Recipe, locking: Locking) -> Solution:
    """A new solution is written to the lock file, if the recipe is a file."""
    path = lock_path(recipe)
    locked = next((each for each in read_lock(path) if each.answers(recipe)), None) if path else None
    if locked and locking != Locking.UPDATE:
        return locked
    if locking == Locking.REQUIRE:
        state = "does not exist" if path and not path.exists() else "has no solution for the product file as it now is"
        fix = "Run `packager pin --recipe FILE` and commit the lock, or leave --locked out."
        raise RecipeError(f"{state}, so the packages for {recipe.platform} are not locked", fix, file=path)
    solution = _solve(recipe, with_new_index=locking == Locking.UPDATE)
    if path and solution != locked:
        add_to_lock(path, [solution])
        log.info("Wrote %s", path)
    return solution


def first_package(solution: Solution) -> LockedPackage:
    name = name_in(solution.specs[0])
    if package := next((each for each in solution.packages if each.name == name), None):
        return package
    raise RecipeError(f"The lock file lacks {name} for {solution.platform}", "Run `packager pin --update`.")


def usual_version(recipe: Recipe, first_asked_for: Solution, locking: Locking) -> str:
    """Returns the version of the first package on the product's first platform.

    So all platforms are one release, even if each is bundled on a machine of its own.
    """
    recipes = load_recipes([Path(recipe.file)]) if recipe.file and platforms_of(Path(recipe.file)) else []
    first = next((each for each in recipes if each.packages), None)
    version = first_package(solution_for(first, locking) if first else first_asked_for).version
    return re.sub(r"[^\w.]", "_", version)
