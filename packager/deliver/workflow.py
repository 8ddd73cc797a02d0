"""`workflow`: generates a GitHub Actions workflow that releases each platform on its own OS."""

import json
from collections.abc import Iterable

from packager.config.recipe import builtin_recipe, platforms_pinning
from packager.config.systems import load_system
from packager.errors import UsageError
from packager.support.resources import render


def _yaml(text: str) -> str:
    if "${{" in text:
        raise UsageError(f"{text!r} holds ${{{{, which GitHub would evaluate. Pass plain text.")
    return json.dumps(text, ensure_ascii=False)


def _job(platform: str, version: str | None, with_cuda: bool) -> dict[str, str]:
    recipe = builtin_recipe(platform)
    chosen, pin = recipe.pin(version)
    cuda = with_cuda and bool(recipe.cuda)
    return {
        "platform": recipe.platform,
        "version": chosen,
        "runner": load_system(recipe.target.os).runners[recipe.target.arch],
        # What holds such a pin at the static level is a CUDA library that the runner lacks.
        "require": "ran" if cuda and pin.level == "static" else pin.level,
        "options": "--with-cuda" if cuda else "",
    }


def generate_workflow(
    platforms: Iterable[str] = (),
    *,
    version: str | None = None,
    with_cuda: bool = False,
    dest: str | None = None,
    install: str = ".",
    oidc: bool = False,
) -> str:
    """The workflow's YAML. With no `platforms`, it covers each CPU platform that pins the version."""
    names = list(platforms) or [name for name in platforms_pinning(version) if with_cuda or name.endswith("-cpu")]
    jobs = {job["platform"]: job for job in (_job(name, version, with_cuda) for name in names)}
    if not jobs:
        raise UsageError(f"No CPU platform pins {version}. Name the platforms with --platform.")
    if install.strip().lower() == "packager":
        raise UsageError("The package `packager` on PyPI is not this tool. Give --install a path or a git URL.")
    return render("workflow.yml.j2", {"yaml": _yaml}, jobs=jobs.values(), dest=dest, install=install, oidc=oidc)
