"""`workflow`: generates a GitHub Actions workflow that releases each platform on its own OS."""

import json
import shlex
from collections.abc import Iterable
from pathlib import Path

from packager.config.products import choose_recipes, pinning, smoke_of
from packager.config.recipe import Recipe
from packager.config.systems import load_system
from packager.credentials import has_credentials
from packager.errors import UsageError
from packager.support import disk
from packager.support.options import one_or_many
from packager.support.resources import render


def _yaml(text: str) -> str:
    if "${{" in text:
        raise UsageError(f"{text!r} holds ${{{{, which GitHub would evaluate", "Pass plain text.")
    return json.dumps(text, ensure_ascii=False)


def _job(recipe: Recipe, version: str | None, *, with_cuda: bool) -> dict[str, str]:
    chosen, pin = recipe.pin(version)
    ships_cuda = with_cuda and recipe.cuda is not None
    # What holds such a pin at the static level is a CUDA library that the runner lacks.
    level = "ran" if ships_cuda and pin.level == "static" else pin.level
    if level == "ran" and smoke_of(recipe.product).main_class is None:
        level = "loaded"
    return {
        "platform": recipe.platform,
        "version": chosen,
        "runner": load_system(recipe.target.os).runners[recipe.target.arch],
        "require": level,
        "options": "--with-cuda" if ships_cuda else "",
    }


def _choice(product: str | None, recipe: str | Path | None) -> str:
    """The option by which each command of the workflow names the product."""
    if recipe is None:
        return f" {shlex.quote(f'--product={product}')}" if product else ""
    if Path(recipe).is_absolute():
        raise UsageError(f"The workflow runs in a checkout, so give --recipe relative to its top, not as {recipe}.")
    return f" {shlex.quote(f'--recipe={Path(recipe).as_posix()}')}"


def generate_workflow(
    platforms: Iterable[str] = (),
    *,
    product: str | None = None,
    recipe: str | Path | None = None,
    version: str | None = None,
    with_cuda: bool = False,
    build: str | None = None,
    jar: bool = False,
    dest: str | None = None,
    install: str = ".",
    oidc: bool = False,
) -> str:
    """The workflow's YAML. With no `platforms`, it covers each CPU platform that pins the version.

    `build` is a shell command to run before bundling. With `jar` and no `dest`, nothing goes to a bucket.
    """
    named = one_or_many(platforms)
    recipes = choose_recipes(product, [disk.user_path(recipe)] if recipe else [], named)
    if not named:
        recipes = [each for each in pinning(recipes, version) if with_cuda or each.cuda is None]
    if not recipes:
        raise UsageError(f"No CPU platform pins {version or 'a version'}", "Name the platforms with --platform.")
    if install.strip().lower() == "packager":
        raise UsageError("The package `packager` on PyPI is not this tool", "Give --install a path or a git URL.")
    for option, url in (("--install", install), ("--dest", dest or "")):
        if has_credentials(url.replace("ssh://git@", "ssh://")):
            fix = "Leave them out, and keep them in the repository's secrets."
            raise UsageError(f"{option} holds a user name or a password, which would go into the workflow", fix)
    choice = _choice(product, recipe)
    _yaml(choice)
    return render(
        "workflow.yml.j2",
        {"yaml": _yaml, "json": json.dumps},
        jobs=[_job(each, version, with_cuda=with_cuda) for each in recipes],
        choice=choice,
        product=recipes[0].product.name,
        build=build,
        jar=jar,
        publishes=bool(dest or oidc or not jar),
        dest=dest,
        install=install,
        oidc=oidc,
    )
