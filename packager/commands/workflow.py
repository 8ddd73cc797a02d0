"""`workflow`: generates a GitHub Actions workflow that releases each platform on its own OS."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated

from packager.commands.requests import Option, PathText, ProductName, Several, as_function, one_or_many, optional_paths
from packager.credentials import has_credentials
from packager.errors import UsageError
from packager.files.resources import render
from packager.recipes.products import choose_recipes, pinning, smoke_of
from packager.recipes.recipe import Recipe
from packager.systems.kinds import Libc
from packager.systems.operating_systems import operating_system


def _yaml(text: str) -> str:
    if "${{" in text:
        raise UsageError(f"{text!r} holds ${{{{, which GitHub would evaluate", "Pass plain text.")
    return json.dumps(text, ensure_ascii=False)


def _job(recipe: Recipe, version: str | None, *, with_cuda: bool) -> dict[str, str]:
    has_pin = not recipe.needs_no_pin
    chosen, pin = recipe.pin(version) if has_pin else (version or "", None)  # with no version, the lock gives it
    ships_cuda, level = with_cuda and recipe.cuda is not None, pin.level if pin else "ran"
    # What holds such a pin at the static level is a CUDA library that the runner lacks.
    level = "ran" if ships_cuda and level == "static" else level
    if level == "ran" and smoke_of(recipe.product).main_class is None:
        level = "static" if recipe.programs and not (recipe.libraries or recipe.main) else "loaded"
    if recipe.target.libc == Libc.MUSL and level == "ran":  # no runner has a JVM for musl
        level = "loaded"
    return {
        "platform": recipe.platform,
        "version": chosen,
        "runner": operating_system(recipe.target.os).runners[recipe.target.arch],
        "require": level,
        "options": " ".join([*(["--with-cuda"] if ships_cuda else []), *(["--locked"] if recipe.packages else [])]),
    }


def _bundling_all(recipes: Sequence[Recipe], version: str | None) -> str:
    """Returns the options with which one machine compiles and bundles every platform."""
    options = ["--static", "--platform", *(each.platform for each in recipes)]
    options += [f"--version={version}"] if version else []
    return shlex.join([*options, *(["--locked"] if any(each.packages for each in recipes) else [])])


def _choice(product: str | None, recipe: str | Path | None) -> str:
    """Returns the option by which each command of the workflow names the product."""
    if recipe is None:
        return f" {shlex.quote(f'--product={product}')}" if product else ""
    if Path(recipe).is_absolute():
        raise UsageError(f"The workflow runs in a checkout, so give --recipe relative to its top, not as {recipe}.")
    return f" {shlex.quote(f'--recipe={Path(recipe).as_posix()}')}"


@dataclass(frozen=True)
class WorkflowRequest:
    platforms: Annotated[
        Several,
        Option("a platform (default: every one without CUDA)", "P", ("--platform",), takes_several_words=True),
    ] = None
    _: KW_ONLY
    product: ProductName = None
    recipe: Annotated[PathText | None, Option("your own recipe, relative to the top of the checkout", "FILE")] = None
    version: Annotated[str | None, Option("the version (default: the newest of each platform)", "V")] = None
    with_cuda: Annotated[bool, Option("ship the CUDA libraries in the CUDA jobs")] = False
    build: Annotated[str | None, Option("a shell command to run before bundling; it gets $PLATFORM", "COMMAND")] = None
    jar: Annotated[bool, Option("add a job that writes the jars; without --dest, publish nothing")] = False
    maven: Annotated[str | None, Option("publish the jars there; it implies --jar", "DEST")] = None
    dest: Annotated[str | None, Option("where to publish (default: the repository variable PACKAGER_DEST)")] = None
    install: Annotated[str, Option("what pip installs to get this tool (default: the checkout)", "SPEC")] = "."
    oidc: Annotated[bool, Option("assume the AWS role in the variable AWS_ROLE_ARN; no stored keys")] = False


def run(request: WorkflowRequest) -> str:
    """Returns the workflow's YAML."""
    named = one_or_many(request.platforms)
    recipes = choose_recipes(request.product, optional_paths(request.recipe), named)
    version, with_cuda, install, dest = request.version, request.with_cuda, request.install, request.dest
    if not named:
        recipes = [each for each in pinning(recipes, version) if with_cuda or each.cuda is None]
    if not recipes:
        raise UsageError(f"No CPU platform pins {version or 'a version'}", "Name the platforms with --platform.")
    if install.strip().lower() == "packager":
        raise UsageError("The package `packager` on PyPI is not this tool", "Give --install a path or a git URL.")
    for option, url in (("--install", install), ("--dest", dest or ""), ("--maven", request.maven or "")):
        if has_credentials(url.replace("ssh://git@", "ssh://")):
            fix = "Leave them out, and keep them in the repository's secrets."
            raise UsageError(f"{option} holds a user name or a password, which would go into the workflow", fix)
    choice = _choice(request.product, request.recipe)
    _yaml(choice)
    return render(
        "workflow.yml.j2",
        {"yaml": _yaml, "json": json.dumps},
        jobs=[_job(each, version, with_cuda=with_cuda) for each in recipes],
        choice=choice,
        bundles_once=_bundling_all(recipes, version) if all(each.compile for each in recipes) else None,
        product=recipes[0].product.name,
        build=request.build,
        jar=request.jar or bool(request.maven),
        maven=request.maven,
        publishes=bool(dest or request.oidc or not (request.jar or request.maven)),
        dest=dest,
        install=install,
        oidc=request.oidc,
    )


generate_workflow = as_function(WorkflowRequest, run)
