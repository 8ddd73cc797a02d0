"""Gets the packages of each recipe: from its lock file, or from the solver."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

from msgspec import structs

from packager.bundle.collect import Collection
from packager.bundle.collector import Collector, Wanted
from packager.bundle.contents import plain_name_of
from packager.conda.channel import subdir_for
from packager.conda.lock import LockedPackage, Solution, add_to_lock, lock_path, read_lock
from packager.conda.solver import ConflictError, Solver, unmet_spec
from packager.conda.specs import HEADERS_SUFFIX, name_in
from packager.errors import PackagerError, RecipeError
from packager.files import cache
from packager.linker.graph import base_name
from packager.recipes.licenses import is_denied
from packager.recipes.products import load_recipes, platforms_of
from packager.recipes.recipe import Recipe

log = logging.getLogger(__name__)


class Locking(Enum):
    KEEP = auto()  # solve only what the lock does not answer
    REQUIRE = auto()
    UPDATE = auto()


class _Search:
    """Looks for the best solution. It tries each one out, since only the files show what a bundle takes of it."""

    def __init__(self, recipe: Recipe, solver: Solver, collector: Collector) -> None:
        self._recipe, self._solver, self._collector = recipe, solver, collector
        self._steered: set[str] = set()  # the packages whose builds with a denied licence are not taken
        self._more: list[str] = []  # those that were added
        self.packages = solver.solve()
        self._collection = self._collected(self.packages)

    def _collected(self, packages: Sequence[LockedPackage]) -> Collection | None:
        """Returns None if that fails, as it does while the product's own library has not been built."""
        source = None if self._recipe.needs_no_pin else self._recipe.pin(None)[1]
        try:
            return self._collector.collection(Wanted(self._recipe, source, tuple(packages)))
        except PackagerError:
            return None

    def _denied(self) -> set[str]:
        """Much of a solution is never shipped, such as the readline of a dependency's shell."""
        denied = [each for each in self.packages if is_denied(each.license, self._recipe.deny_licenses)]
        if self._collection is None:
            return {package.name for package in denied}
        origins = (*self._collection.origins.values(), *self._collection.data_origins.values())
        return {package.name for package in denied if any(origin.source == package.label for origin in origins)}

    def avoid_denied_licenses(self) -> None:
        """A package stays if there is no way around it. Bundling then fails, and names it."""
        tried, named = set[str](), set(map(name_in, self._recipe.packages))
        while denied := self._denied() - tried:
            tried.add(name := min(denied, key=lambda each: (each not in named, each)))
            with suppress(ConflictError):
                self.packages = self._solver.solve(self._steered | {name}, self._more)
                self._steered.add(name)
                self._collection = self._collected(self.packages)

    def add_headers(self) -> None:
        """Adds the package that holds a named one's headers, if the recipe reads headers."""
        named = set(map(name_in, self._recipe.packages)) if self._recipe.headers or self._recipe.compile else set()
        for package in [each for each in self.packages if each.name in named]:
            spec = f"{package.name}{HEADERS_SUFFIX} =={package.version}"
            if self._solver.offers(name_in(spec)):
                with suppress(ConflictError):
                    self.packages = self._solver.solve(self._steered, [*self._more, spec])
                    self._more.append(spec)
                    self._collection = self._collected(self.packages)

    def add_forgotten_dependencies(self) -> None:
        """A package may link a library that it does not declare. The one that has it is usually named after it."""
        for library in sorted(_missing(self._collection)):
            stem = plain_name_of(library).lower()
            for name in filter(
                self._solver.offers, (f"lib{stem}", stem) if re.fullmatch(r"[a-z0-9_.-]+", stem) else ()
            ):
                with suppress(ConflictError):
                    packages = self._solver.solve(self._steered, [*self._more, name])
                    collection = self._collected(packages)
                    if collection and _missing(collection) < _missing(self._collection):
                        log.info("Adding %s, since %s is linked and no package asks for it", name, library)
                        self.packages, self._collection = packages, collection
                        self._more.append(name)
                        break

    def prefer_smaller_builds(self) -> None:
        """Some packages have builds of one version with and without a large dependency, such as ICU."""
        sizes = _sizes(self._collection)
        others = (name for name, _ in sizes.most_common() if name not in map(name_in, self._recipe.packages))
        with suppress(ConflictError, StopIteration):
            packages = self._solver.solve(self._steered, self._more, hidden=next(others))
            if {(each.name, each.version) for each in packages} <= {
                (each.name, each.version) for each in self.packages
            }:
                collection = self._collected(packages)
                is_whole = collection and _missing(collection) <= _missing(self._collection)
                if is_whole and _sizes(collection).total() < sizes.total():
                    self.packages, self._collection = packages, collection


def _sizes(collection: Collection | None) -> Counter[str]:
    """Returns the bytes of code that are taken from each package."""
    sizes = Counter[str]()
    for library, origin in collection.origins.items() if collection else ():
        sizes[origin.package_name] += library.path.stat().st_size if origin.package_url else 0
    return +sizes


def _missing(collection: Collection | None) -> set[str]:
    edges = collection.graph.edges if collection else ()
    return {base_name(edge.dependency.name) for edge in edges if edge.status == "missing"}


def _solve(recipe: Recipe, collector: Collector, *, with_new_index: bool) -> Solution:
    solver, asked = Solver(recipe, with_new_index=with_new_index), Solution.asked_by(recipe)
    key = ("solution", recipe, solver.index_stamps)
    packages = None if recipe.versions else cache.recall(key, tuple[LockedPackage, ...])
    if packages is None:
        log.info("Solving %s for %s", ", ".join(recipe.packages), recipe.platform)
        search = _Search(recipe, solver, collector)
        search.add_headers()
        search.add_forgotten_dependencies()
        search.avoid_denied_licenses()
        search.prefer_smaller_builds()
        cache.remember(key, packages := search.packages)
    return structs.replace(asked, packages=packages)


def _fault_in(answers: Sequence[Solution], recipe: Recipe) -> str:
    solution, subdirs = answers[0], (subdir_for(recipe.target), "noarch")
    if len(set(answers)) > 1:
        return "has two solutions"
    names = Counter(package.name for package in solution.packages)
    for package in solution.packages:
        if names[package.name] > 1:
            return f"has {package.name} more than once"
        if package.subdir not in subdirs:
            return f"has {package.conda}, which is not"
    if not cache.recall(key := ("meets its specs", solution), bool):  # the solver takes long to import
        if spec := unmet_spec(solution):
            return f"has no package that meets {spec!r}"
        cache.remember(key, True)
    return ""


def solution_for(recipe: Recipe, locking: Locking, collector: Collector) -> Solution:
    """A new solution is written to the lock file, if the recipe is a file."""
    path = lock_path(recipe)
    answers = [each for each in read_lock(path) if each.answers(recipe)] if path else []
    locked = answers[0] if len(answers) == 1 else None
    if answers and locking != Locking.UPDATE:
        if fault := _fault_in(answers, recipe):
            fix = "A merge may have kept both sides. Restore it from version control, or run `packager pin --update`."
            raise RecipeError(f"{fault} for {recipe.platform}", fix, file=path)
        return answers[0]
    if locking == Locking.REQUIRE:
        state = "does not exist" if path and not path.exists() else "has no solution for the product file as it now is"
        fix = "Run `packager pin --recipe FILE` and commit the lock, or leave --locked out."
        raise RecipeError(f"{state}, so the packages for {recipe.platform} are not locked", fix, file=path)
    solution = _solve(recipe, collector, with_new_index=locking == Locking.UPDATE)
    solution = structs.replace(solution, revision=locked.revision, revises=locked.revises) if locked else solution
    if path and solution != locked:
        add_to_lock(path, [solution])
        log.info("Wrote %s", path)
    return solution


def first_package(solution: Solution) -> LockedPackage:
    name = name_in(solution.specs[0])
    if package := next((each for each in solution.packages if each.name == name), None):
        return package
    raise RecipeError(f"The lock file lacks {name} for {solution.platform}", "Run `packager pin --update`.")


def _as_version(package: LockedPackage) -> str:
    return re.sub(r"[^\w.]", "_", package.version)


def usual_version(recipe: Recipe, first_asked_for: Solution, locking: Locking, collector: Collector) -> str:
    """Returns the version of the first package on the product's first platform.

    So all platforms are one release, even if each is bundled on a machine of its own.
    """
    recipes = load_recipes([Path(recipe.file)]) if recipe.file and platforms_of(Path(recipe.file)) else []
    first = next((each for each in recipes if each.packages), None)
    return _as_version(first_package(solution_for(first, locking, collector) if first else first_asked_for))


def with_next_revision(recipe: Recipe, before: Sequence[Solution], now: Sequence[Solution]) -> list[Solution]:
    """Gives a product's solutions a revision if packages have changed, and the release's version would not."""
    earlier = {each.platform: each for each in before if each.product == recipe.product.name}
    has_changed = any(each.platform in earlier and earlier[each.platform].packages != each.packages for each in now)
    if not has_changed or now[0].platform not in earlier:
        return []
    old, new = (recipe.version or _as_version(first_package(each)) for each in (earlier[now[0].platform], now[0]))
    if old != new or new.endswith("-SNAPSHOT"):
        return []
    revision = 1 + max((each.revision for each in earlier.values() if each.revises == new), default=0)
    log.warning("Its version is still %s, so `bundle` will release these packages as %s-%d.", new, new, revision)
    return [structs.replace(each, revision=revision, revises=new) for each in now]
