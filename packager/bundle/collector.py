"""Collects each bundle once, although the solver tries a solution out before it is bundled."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from packager.bundle.collect import Collection, collect
from packager.bundle.package_defaults import with_data_of_dependencies, with_defaults
from packager.conda.environment import Environment, open_environment
from packager.conda.lock import LockedPackage
from packager.files import disk
from packager.recipes.keys import Source
from packager.recipes.recipe import Recipe
from packager.systems.kinds import Os


@dataclass(frozen=True)
class Wanted:
    """All that decides which files a bundle takes."""

    recipe: Recipe
    source: Source | str | None
    packages: tuple[LockedPackage, ...] = ()
    with_cuda: bool = False
    cuda_from: Sequence[str] = ()
    headers: bool = False


@dataclass
class Collector:
    """It keeps only the last collection, since each holds the symbol tables of all its libraries."""

    scratch: Path
    _last: tuple[Wanted, Collection] | None = None
    _filled: list[tuple[Wanted, Recipe]] = field(default_factory=list)
    _count: int = 0

    @staticmethod
    def _environment(wanted: Wanted) -> Environment:
        return open_environment(wanted.packages, f"{' + '.join(wanted.recipe.packages)} for {wanted.recipe.platform}")

    def recipe_with_defaults(self, wanted: Wanted, environment: Environment | None = None) -> Recipe:
        """Returns the recipe with the keys that its packages give it."""
        if known := next((recipe for each, recipe in self._filled if each == wanted), None):
            return known
        self._filled.append((wanted, with_defaults(wanted.recipe, environment or self._environment(wanted))))
        return self._filled[-1][1]

    def collection(self, wanted: Wanted) -> Collection:
        if self._last and self._last[0] == wanted:
            return self._last[1]
        self._last = None
        self._count += 1
        folder = self.scratch / f"sources-{self._count}"
        folder.mkdir()
        environment = self._environment(wanted) if wanted.packages else None
        recipe = self.recipe_with_defaults(wanted, environment) if environment else wanted.recipe
        collect_for = partial(
            collect,
            source=wanted.source,
            scratch=folder,
            environment=environment,
            with_cuda=wanted.with_cuda,
            cuda_from=wanted.cuda_from,
            headers=wanted.headers,
        )
        collection = collect_for(recipe)
        if environment and recipe.target.os == Os.WINDOWS:
            shipped = {origin.source for origin in collection.origins.values()}
            with_more = with_data_of_dependencies(recipe, environment, shipped)
            collection = collection if with_more == recipe else collect_for(with_more)
        self._last = wanted, collection
        return collection

    def forget_collection(self) -> None:
        """Frees the memory and the unpacked sources of what has been bundled."""
        self._last = None
        for folder in self.scratch.glob("sources-*"):
            disk.remove(folder)
