"""One bundle to make, and how to tell that it has been made already."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import Struct, structs

from packager.config.clients import Client
from packager.config.recipe import Recipe, Source
from packager.config.versions import is_version
from packager.errors import PackagerError, UsageError
from packager.formats.compress import EFFORTS
from packager.formats.manifest import is_plain_name
from packager.formats.tree import Tree
from packager.sources.package import files_in, source_at, useful_to
from packager.support import cache
from packager.support.checksums import digest_of, hash_files
from packager.verify.results import Verdict

MAX_REVISION = 9999


@dataclass(frozen=True)
class Job:
    """Everything that decides the bytes of one bundle."""

    recipe: Recipe
    source: Source | str
    version: str | None
    revision: int | None
    client: Client | None
    with_cuda: bool
    cuda_from: tuple[str, ...]
    jar_group: str | None
    compression: str

    def __post_init__(self) -> None:
        if self.version and not (is_version(self.version) and is_plain_name(self.version)):
            raise UsageError(f"--version {self.version} may hold letters, digits and ._- only, and names a folder.")
        if self.revision is not None and not 0 < self.revision <= MAX_REVISION:
            raise UsageError(f"--revision takes a number from 1 to {MAX_REVISION}.")
        if self.jar_group and not re.fullmatch(r"[\w-]+(\.[\w-]+)*", self.jar_group):
            raise UsageError(f"--jar-group {self.jar_group} is not a Maven group such as com.example.")
        if self.compression not in EFFORTS:
            raise UsageError(f"--compression is one of: {', '.join(EFFORTS)}.")

    def released_as(self, source_version: str) -> str:
        version = source_version if self.revision is None else f"{source_version}-{self.revision}"
        if not is_version(version) or not is_plain_name(version):
            raise UsageError(f"{version} is too long for a version, or cannot name a folder. Give another --version.")
        return version

    def pinned(self) -> "Job":
        """The same job, from the recipe's own package."""
        version, pin = self.recipe.pin(self.version)
        recipe = structs.replace(self.recipe, min_os=pin.min_os or self.recipe.min_os)
        return replace(self, recipe=recipe, source=pin, version=version)

    def fingerprint(self) -> object | None:
        """The job with the state of its local files, or None if an input is an unpinned URL."""
        given = [source_at(s) if isinstance(s, str) else s for s in (self.source, *self.cuda_from)]
        if None in given:
            return None
        paths = [Path(text) for component in self.recipe.components.values() for text in component.texts]
        for place in (Path(s.path) for s in (*given, *self.recipe.sources.values()) if s and s.path):
            paths += [place / name for name in files_in(place, useful_to(self.recipe))] if place.is_dir() else [place]
        states = [(path, path.stat()) for path in paths if path.exists()]
        return self, [(os.fsencode(path), s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for path, s in states]


class BuiltBundle(Struct, frozen=True):
    """What a job made. Names are relative to the output folder."""

    verdict: Verdict
    folder: str = ""
    digest: str = ""
    jar_files: tuple[str, ...] = ()
    jar_digest: str = ""
    static: bool = True  # no real load was asked for


def already_built(fingerprint: object, out: Path) -> BuiltBundle | None:
    """An earlier result for the same inputs, if `out` still holds exactly its bytes."""
    built = cache.recall(fingerprint, BuiltBundle) if fingerprint else None
    if built is None or not all((out / name).is_file() for name in built.jar_files):
        return None
    tree_name, _, folder = built.folder.partition("/")
    tree = Tree(str(out / tree_name))
    try:
        is_intact = (
            tree.bundle(folder, tree.index()).is_listed
            and digest_of(hash_files(out / built.folder)) == built.digest
            and digest_of(hash_files(out, built.jar_files)) == built.jar_digest
        )
    except (OSError, PackagerError):
        return None
    return built if is_intact else None
