"""Chooses the packages for a platform with py-rattler, on any host. Nothing is installed."""

import difflib
import logging
import re
import sys
from collections.abc import Container, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING

from packager.conda.channel import channel_facts, index_of, min_os_of, subdir_for
from packager.conda.lock import LockedPackage, Solution
from packager.conda.specs import name_in
from packager.errors import DamagedError, MissingError, PackagerError, UsageError
from packager.files import cache, disk
from packager.files.names import filled_in
from packager.recipes.keys import NO_LICENSE
from packager.recipes.licenses import is_denied
from packager.recipes.recipe import Recipe
from packager.sources import tools
from packager.sources.conda_settings import CHANNEL
from packager.support.parallel import run_all
from packager.support.text import some
from packager.systems.operating_systems import operating_system
from packager.systems.platforms import host_platform

if TYPE_CHECKING:
    from rattler import GenericVirtualPackage, MatchSpec, PackageName, RepoDataRecord, SparseRepoData, Subdir

MOST_VERSIONS = 8
MOST_LINES = 8  # of the solver's own explanation

log = logging.getLogger(__name__)


class AbsentPackageError(MissingError):
    """The channel has no package of this name for the platform."""


class ConflictError(PackagerError):
    """The packages cannot be had together."""


def _require_rattler() -> None:
    """The runtime of the Maven and Gradle plug-ins comes without it, so that it stays small."""
    if find_spec("rattler") is None:
        pinned = tools.pinned_tools().get(f"solver-{host_platform().system}")
        if pinned is None:
            raise PackagerError("The solver is not installed", "Run `pip install py-rattler`.")
        sys.path.append(str(tools.install("solver", pinned)))


def _locked(record: "RepoDataRecord") -> LockedPackage:
    return LockedPackage(
        conda=f"{record.subdir}/{record.file_name}",
        sha256=(record.sha256 or b"").hex(),
        license=record.license or NO_LICENSE,
    )


class _Offer:
    """The channel as the solver sees it. Of the packages in `steered`, the builds with a denied licence are hidden."""

    def __init__(
        self, indexes: dict[str, "SparseRepoData"], denied: Sequence[str], steered: Container[str], hidden: str
    ) -> None:
        self._indexes, self._denied, self._steered, self._hidden = indexes, denied, steered, hidden

    async def fetch_package_records(self, platform: "Subdir", name: "PackageName") -> list["RepoDataRecord"]:
        records = self._indexes[str(platform)].load_records(name)
        if name.normalized in self._steered:  # a build that names no licence proves nothing
            records = [each for each in records if each.license and not is_denied(each.license, self._denied)]
        return [each for each in records if each.sha256 and name.normalized != self._hidden]

    def package_names(self, platform: "Subdir") -> list[str]:
        return self._indexes[str(platform)].package_names()


class Solver:
    def __init__(self, recipe: Recipe, *, with_new_index: bool) -> None:
        _require_rattler()
        from rattler import Channel, SparseRepoData

        self._recipe, subdirs = recipe, [subdir_for(recipe.target), "noarch"]
        self._specs = list(map(self.parsed, recipe.packages))
        paths = run_all(lambda subdir: index_of(subdir, must_be_new=with_new_index), subdirs)
        self.index_stamps = [disk.stamp(path) for path in paths]
        try:
            self._indexes = {
                subdir: SparseRepoData(Channel(CHANNEL), subdir, path)
                for subdir, path in zip(subdirs, paths, strict=True)
            }
        except OSError:
            for path in paths:
                path.unlink()
            raise DamagedError(f"The index of {subdirs[0]} is damaged", "Check the mirror, and try again.") from None

    @staticmethod
    def parsed(spec: str) -> "MatchSpec":
        from rattler import MatchSpec
        from rattler.exceptions import InvalidMatchSpecError

        try:
            return MatchSpec(spec)
        except InvalidMatchSpecError as error:
            raise UsageError(
                f"{spec!r} does not name a package: {error}", 'Write it as "proj" or "proj 9.*".'
            ) from None

    def _system(self) -> list["GenericVirtualPackage"]:
        from rattler import BuildString, GenericVirtualPackage, PackageName, Version

        recipe, platform = self._recipe, self._recipe.target
        versions = channel_facts().virtual_packages[platform.os] | ({"__cuda": recipe.cuda} if recipe.cuda else {})
        system = [(name, filled_in(version, {"min_os": min_os_of(recipe)}), "0") for name, version in versions.items()]
        return [
            GenericVirtualPackage(PackageName(name), Version(version), BuildString(build))
            for name, version, build in [*system, ("__archspec", "1", platform.arch)]  # so that any such CPU will do
        ]

    def newest_builds(self) -> list[LockedPackage]:
        """Returns the named packages without their dependencies."""
        found = []
        for text, spec in zip(self._recipe.packages, self._specs, strict=True):
            self._check_is_offered(text, spec)
            records = (record for index in self._indexes.values() for record in index.load_records(name_in(text)))
            found.append(
                _locked(max(filter(spec.matches, records), key=lambda each: (each.version, each.build_number)))
            )
        return found

    def _check_is_offered(self, text: str, spec: "MatchSpec") -> None:
        name, platform = name_in(text), self._recipe.platform
        records = [record for index in self._indexes.values() for record in index.load_records(name)]
        if not records:
            names = [each for index in self._indexes.values() for each in index.package_names()]
            near = difflib.get_close_matches(name, names, n=5)
            fix = "Check the name, or leave that platform out."
            fix += f" The nearest names there are: {', '.join(near)}." if near else ""
            raise AbsentPackageError(f"{CHANNEL} has no package {name} for {platform}", fix)
        if not any(map(spec.matches, records)):
            versions = dict.fromkeys(map(str, sorted((record.version for record in records), reverse=True)))
            fix = f"It has the versions {some(list(versions), MOST_VERSIONS)}."
            raise ConflictError(f"{CHANNEL} has no build of {name} for {platform} that matches {text!r}", fix)

    def require_named_packages(self) -> None:
        for text, spec in zip(self._recipe.packages, self._specs, strict=True):
            self._check_is_offered(text, spec)

    def offers(self, name: str) -> bool:
        return any(index.load_records(name) for index in self._indexes.values())

    def solve(
        self, steered: Container[str] = (), more: Sequence[str] = (), hidden: str = ""
    ) -> tuple[LockedPackage, ...]:
        import asyncio

        from rattler import Gateway, Subdir, solve
        from rattler.exceptions import SolverError

        recipe = self._recipe
        self.require_named_packages()
        offer = _Offer(self._indexes, recipe.deny_licenses, steered, hidden)
        with cache.scratch() as scratch:
            platforms = list(map(Subdir, self._indexes))
            solving = solve(
                [offer], [*self._specs, *more], Gateway(scratch), platforms, virtual_packages=self._system()
            )
            try:
                records = asyncio.run(solving)
            except SolverError as error:
                system = f"{operating_system(recipe.target.os).min_os_names[0]} {min_os_of(recipe)}"
                why = [line[:160] for line in str(error).partition("because of: ")[2].splitlines()[:MOST_LINES]]
                cause = f"{', '.join(recipe.packages)} cannot be solved for {recipe.platform} with {system}"
                fix = "\n  ".join(["Allow other versions, or raise `min_os`. The solver says:", *why])
                raise ConflictError(cause, fix) from None
        packages = map(_locked, records)
        return tuple(sorted(packages, key=lambda package: package.name))


def unmet_spec(solution: Solution) -> str | None:
    _require_rattler()
    from rattler import BuildString, PackageRecord

    by_name = {package.name: package for package in solution.packages}
    for spec in solution.specs:
        if (package := by_name.get(name_in(spec))) is None:
            return spec
        build = package.label.rpartition("-")[2]
        number = int(digits[0]) if (digits := re.search(r"\d{1,9}$", build)) else 0
        record = PackageRecord(package.name, package.version, BuildString(build), number, package.subdir)
        if not Solver.parsed(spec).matches(record):
            return spec
    return None


def absent_package(recipe: Recipe) -> AbsentPackageError | None:
    try:
        Solver(recipe, with_new_index=False).require_named_packages()
    except AbsentPackageError as error:
        return error
    return None
