"""`pin`: fills in the hashes that a recipe lacks, and writes the lock file for its `packages`."""

from collections.abc import Iterator, MutableMapping
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
from tomlkit.items import Table

from packager.bundle.collector import Collector
from packager.bundle.solving import Locking, solution_for, with_next_revision
from packager.commands.requests import Option, PathText, as_function
from packager.conda.lock import NAME as LOCK_NAME
from packager.conda.lock import add_to_lock, read_lock
from packager.files import cache, disk
from packager.recipes.includes import included_files
from packager.recipes.keys import Source
from packager.recipes.products import load_recipes
from packager.recipes.syntax import mistake, parse
from packager.recipes.toml_editing import load, save
from packager.sources import download, registries

DOWNLOAD_KEYS = ("pypi", "conda", "maven", "url")
UNKNOWN_HASH = "0" * 64


def _sources(value: Any, key: str = "") -> Iterator[tuple[str, MutableMapping[str, Any]]]:
    """Yields each table that names a download, with its key.

    The product's `maven` table has a `url` of another kind.
    """
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _sources(item, f"{key}[{index}]")
    elif isinstance(value, MutableMapping):
        if key not in ("", "maven") and any(isinstance(value.get(name), str) for name in DOWNLOAD_KEYS):
            yield key, value
        for name, item in list(value.items()):
            yield from _sources(item, f"{key}.{name}" if key else name)


def _lacks_hash(table: MutableMapping[str, Any]) -> bool:
    """People leave it out, leave it empty, or type zeros."""
    return not str(table.get("sha256", "")).strip("0 ")


def _hash_of(path: Path, key: str, table: MutableMapping[str, Any]) -> tuple[str, str]:
    """Returns the file's name, and its hash."""
    names = {name: str(table[name]) for name in DOWNLOAD_KEYS if name in table}
    try:
        source = msgspec.convert(names | {"sha256": UNKNOWN_HASH}, Source)
    except msgspec.ValidationError as error:
        raise mistake(path, key, str(error).partition(" matching ")[0]) from None
    return registries.file_name(source), download.cache_unpinned(source)


def _set_hash(table: MutableMapping[str, Any], digest: str) -> None:
    """Adds the hash above any comment that follows the table, since that comment is about the next table."""
    body = table.value.body if isinstance(table, Table) else []
    following: list[Any] = []
    while body and body[-1][0] is None:  # a comment or a blank line has no key
        following.insert(0, body.pop())
    table["sha256"] = digest
    body += following


@dataclass(frozen=True)
class PinRequest:
    recipe: Annotated[PathText, Option("your own recipe or product file", "FILE")]
    _: KW_ONLY
    update: Annotated[bool, Option("solve `packages` again, for their newest versions")] = False


def _lock(path: Path, locking: Locking) -> dict[str, str]:
    """Returns the packages that are new in the lock file."""
    recipes = [recipe for recipe in load_recipes([path]) if recipe.packages]
    before = read_lock(path.with_name(LOCK_NAME))
    with cache.scratch() as scratch:
        collector = Collector(scratch)
        solutions = [solution_for(recipe, locking, collector) for recipe in recipes]
    if recipes and (revised := with_next_revision(recipes[0], before, solutions)):
        add_to_lock(path.with_name(LOCK_NAME), revised)
    known = {package for solution in before for package in solution.packages}
    return {each.conda: each.sha256 for solution in solutions for each in solution.packages if each not in known}


def _has_packages(table: object) -> bool:
    return isinstance(table, dict) and ("packages" in table or any(map(_has_packages, table.values())))


@cache.command()
def run(request: PinRequest) -> dict[str, str]:
    """Downloads each source that has no hash, and writes the hash into the file. Returns them, by file name."""
    path = disk.user_path(request.recipe)
    pinned = {}
    with cache.locking_users_file(path):
        document = load(path)
        for key, table in list(_sources(document)):
            if _lacks_hash(table):
                name, digest = _hash_of(path, key, table)
                _set_hash(table, digest)
                pinned[name] = digest
        if pinned:
            save(document.as_string(), path, expected=document.unwrap())
    # `pin` also takes files that only list sources, and are no recipes.
    included = map(parse, included_files(path) if "include" in document else ())
    if any(map(_has_packages, (document.unwrap(), *included))):
        pinned |= _lock(path, Locking.UPDATE if request.update else Locking.KEEP)
    return pinned


pin_recipe = as_function(PinRequest, run)
