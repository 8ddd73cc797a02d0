"""`packager.lock`: the exact packages that each product and platform is made from. It names no host."""

import json
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from packager.conda.channel import min_os_of
from packager.errors import RecipeError
from packager.files import cache, output
from packager.files.resources import Table
from packager.recipes.keys import NO_LICENSE, Conda, Sha256, Source
from packager.recipes.recipe import Recipe
from packager.recipes.syntax import read_recipe_text, without

NAME = "packager.lock"
FORMAT = 1
HEADING = "# Written by packager. Commit it beside the product file, and renew it with `packager pin --update`."


class LockedPackage(Table, frozen=True, kw_only=True):
    conda: Conda
    sha256: Sha256
    license: str = NO_LICENSE

    @property
    def label(self) -> str:
        """Returns the name, the version and the build, with hyphens between them."""
        return self.conda.partition("/")[2].removesuffix(".conda").removesuffix(".tar.bz2")

    @property
    def subdir(self) -> str:
        return self.conda.partition("/")[0]

    @property
    def name(self) -> str:
        return self.label.rsplit("-", 2)[0]

    @property
    def version(self) -> str:
        return self.label.rsplit("-", 2)[1]

    @property
    def source(self) -> Source:
        return Source(conda=self.conda, sha256=self.sha256)


class Solution(Table, frozen=True, kw_only=True):
    """What was asked for, and the packages that answer it."""

    product: str
    platform: str
    specs: tuple[str, ...]
    min_os: str
    deny_licenses: tuple[str, ...] = ()
    revises: str = ""  # a version that was locked with other packages before
    revision: int = 0
    packages: tuple[LockedPackage, ...] = ()

    @classmethod
    def asked_by(cls, recipe: Recipe) -> "Solution":
        return cls(
            product=recipe.product.name,
            platform=recipe.platform,
            specs=recipe.packages,
            min_os=min_os_of(recipe),
            deny_licenses=recipe.deny_licenses,
        )

    def answers(self, recipe: Recipe) -> bool:
        return msgspec.structs.replace(self, packages=(), revises="", revision=0) == Solution.asked_by(recipe)


class _LockFile(Table, frozen=True, kw_only=True):
    format: int
    solutions: tuple[Solution, ...] = ()


def lock_path(recipe: Recipe) -> Path | None:
    return Path(recipe.file).with_name(NAME) if recipe.file else None


def read_lock(path: Path) -> tuple[Solution, ...]:
    try:
        keys = tomllib.loads(read_recipe_text(path)) if path.exists() else {"format": FORMAT}
        if isinstance(keys.get("format"), int) and keys["format"] > FORMAT:
            raise RecipeError(f"has format {keys['format']}, which is too new", "Upgrade packager.", file=path)
        return msgspec.convert(keys, _LockFile).solutions
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        fix = "Restore it from version control, or delete it and run `packager pin`."
        raise RecipeError(f"is not a valid lock file: {error}", fix, file=path) from None


def _lines(solution: Solution) -> Iterator[str]:
    """A package has one line, so that a change shows well in a diff. JSON's strings and lists are valid TOML."""
    keys = msgspec.to_builtins(solution)
    keys = keys if solution.revision else without(keys, frozenset({"revises", "revision"}))
    yield "\n[[solutions]]"
    yield from (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in keys.items() if key != "packages")
    yield "packages = ["
    for package in keys["packages"]:
        pairs = ", ".join(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in package.items())
        yield f"    {{ {pairs} }},"
    yield "]"


def add_to_lock(path: Path, new: Sequence[Solution]) -> None:
    """The solutions of other products and platforms stay as they are."""
    with cache.locking_users_file(path):
        by_key = {(solution.product, solution.platform): solution for solution in (*read_lock(path), *new)}
        lines = (line for key in sorted(by_key) for line in _lines(by_key[key]))
        output.write(path, "\n".join([HEADING, f"format = {FORMAT}", *lines, ""]).encode())
