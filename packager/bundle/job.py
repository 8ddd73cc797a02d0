"""One bundle to make, and how to tell that it has been made already."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import Struct, structs

from packager.bundle.collector import Wanted
from packager.conda.lock import LockedPackage
from packager.errors import PackagerError, UsageError
from packager.files import cache, disk
from packager.files.checksums import digest_of, hash_files
from packager.files.names import is_plain_name
from packager.formats.compress import EFFORTS
from packager.formats.release_directory import ReleaseDirectory
from packager.recipes.bridges import bridge_of
from packager.recipes.clients import Client
from packager.recipes.keys import MAVEN_GROUP, Source
from packager.recipes.recipe import WHOLE_PACKAGE_KEYS, Product, Recipe
from packager.sources.package import files_in, source_at, useful_to
from packager.support.versions import is_version
from packager.verify.results import TargetResult

MAX_REVISION = 9999


@dataclass(frozen=True)
class Job:
    """Everything that decides the bytes of one bundle."""

    recipe: Recipe
    source: Source | str | None  # None if all comes from `packages`
    version: str | None
    revision: int | None
    client: Client | None
    with_cuda: bool
    cuda_from: tuple[str, ...]
    compression: str
    sdk: bool
    packages: tuple[LockedPackage, ...] = ()

    def __post_init__(self) -> None:
        if self.version and not (is_version(self.version) and is_plain_name(self.version)):
            raise UsageError(f"--version {self.version} may hold letters, digits and ._- only, and names a folder.")
        if self.revision is not None and not 0 < self.revision <= MAX_REVISION:
            raise UsageError(f"--revision takes a number from 1 to {MAX_REVISION}.")
        if self.client and self.recipe.shape.keeps_folders:
            raise UsageError(
                f"{self.client.title} reads flat bundles only, and this recipe makes a whole package",
                f"Leave --client out, or remove {', '.join(WHOLE_PACKAGE_KEYS)} from the recipe.",
            )
        if self.compression not in EFFORTS:
            raise UsageError(f"--compression is one of: {', '.join(EFFORTS)}.")

    @property
    def wanted(self) -> Wanted:
        return Wanted(self.recipe, self.source, self.packages, self.with_cuda, self.cuda_from, self.sdk)

    def released_as(self, source_version: str) -> str:
        version = source_version if self.revision is None else f"{source_version}-{self.revision}"
        if not is_version(version) or not is_plain_name(version):
            raise UsageError(
                "is too long for a version, or cannot name a folder", "Give another --version.", file=version
            )
        return version

    def _version_for_client(self) -> str | None:
        """Returns the newest pinned version that the client can call, if one was named."""
        client, bridge = self.client, bridge_of(self.recipe.product.name)
        if client is None or not client.versions or not self.recipe.versions:
            return None
        for version in self.recipe.pinned:
            if client.asks_for(version) or (bridge and bridge.can_serve(client, version)):
                return version
        raise UsageError(
            f"pins no version that {client.title} can call",
            f"Bundle {' or '.join(client.versions)} with --from and --version, or name another client.",
            file=self.recipe.platform,
        )

    def pinned(self) -> "Job":
        """Returns the same job, from the recipe's own package."""
        if self.recipe.needs_no_pin:
            return replace(self, source=None)
        version, pin = self.recipe.pin(self.version or self._version_for_client())
        recipe = structs.replace(self.recipe, min_os=pin.min_os or self.recipe.min_os)
        return replace(self, recipe=recipe, source=pin, version=version)

    def _given_sources(self) -> list[Source | None]:
        """Returns the sources that the user gave. None stands for a URL with no hash."""
        return [source_at(each) if isinstance(each, str) else each for each in (self.source, *self.cuda_from) if each]

    @property
    def takes_someone_elses_code(self) -> bool:
        """The files that a built-in recipe pins do not count."""
        given = [source_at(each) for each in (self.source, *self.cuda_from) if isinstance(each, str)]
        pinned = [*self._given_sources(), *self.recipe.sources.values()] if self.recipe.packages else []
        return bool(self.packages) or any(source is None or not source.path for source in (*given, *pinned))

    def local_sources(self) -> list[Path]:
        """Returns the files and folders on this machine that it takes libraries from."""
        sources = (*self._given_sources(), *self.recipe.sources.values())
        return [Path(source.path) for source in sources if source and source.path]

    def fingerprint(self) -> object | None:
        """Returns the job with the state of its local files.

        Returns None if an input is an unpinned URL, or if the product's own headers are read.
        """
        if None in self._given_sources() or self.sdk or (self.recipe.headers and self.recipe.main):
            return None
        paths = [Path(text) for component in self.recipe.components.values() for text in component.texts]
        for place in self.local_sources():
            paths += [place / name for name in files_in(place, useful_to(self.recipe))] or [place]
        return self, [disk.stamp(path) for path in paths if path.exists()]


def jar_group_for(product: Product, given: str | None) -> str:
    group = given or product.maven.group
    if group is None:
        raise UsageError(
            f"A jar of {product.name} needs a group", 'Add maven = { group = "com.example" }, or --jar-group.'
        )
    if not re.fullmatch(MAVEN_GROUP, group):
        raise UsageError(f"--jar-group {group} is not a Maven group such as com.example.")
    return group


class BuiltBundle(Struct, frozen=True):
    """What a job made."""

    result: TargetResult
    from_bundling: TargetResult  # the findings and notes that a later check of the same bytes cannot make
    directory: str = ""
    folder: str = ""
    digest: str = ""
    static: bool = True  # no load test was asked for
    extras: tuple[str, ...] = ()

    @property
    def place(self) -> str:
        """Returns the bundle's folder, relative to the output folder."""
        return f"{self.directory}/{self.folder}"


def already_built(fingerprint: object, out: Path) -> BuiltBundle | None:
    """Returns an earlier result for the same inputs, if `out` still holds exactly its bytes."""
    built = cache.recall(fingerprint, BuiltBundle) if fingerprint else None
    if built is None:
        return None
    directory = ReleaseDirectory(str(out / built.directory))
    try:
        is_listed = directory.bundle(built.folder, directory.index()).is_listed
        return built if is_listed and digest_of(hash_files(out / built.place)) == built.digest else None
    except (OSError, PackagerError):
        return None
