"""One bundle to make, and how to tell that it has been made already."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import Struct, structs

from packager import cache, dist
from packager.clients import Client
from packager.errors import PackagerError
from packager.recipe import Recipe, Source
from packager.sources.package import files_in, source_at, useful_to
from packager.tree import Tree
from packager.verify.results import Verdict


@dataclass(frozen=True)
class Job:
    """Everything that decides the bytes of one bundle."""

    recipe: Recipe
    source: Source | str
    version: str | None
    client: Client | None
    with_cuda: bool
    cuda_from: tuple[str, ...]
    jar_group: str | None
    compression: str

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


class Made(Struct, frozen=True):
    """What a job made. Names are relative to the output folder."""

    verdict: Verdict
    folder: str = ""
    digest: str = ""
    jar_files: dict[str, str] = {}
    static: bool = True  # no real load was asked for


def already_made(fingerprint: object, out: Path) -> Made | None:
    """An earlier result for the same inputs, if `out` still holds exactly its bytes."""
    made = cache.recall(fingerprint, Made) if fingerprint else None
    if made is None:
        return None
    name, _, folder = made.folder.partition("/")
    tree = Tree(str(out / name))
    try:
        intact = tree.bundle(folder, tree.index()).is_listed and dist.folder_digest(out / made.folder) == made.digest
        return made if intact and dist.digests(out, list(made.jar_files)) == made.jar_files else None
    except (OSError, PackagerError):
        return None
