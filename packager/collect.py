"""Chooses the files of a bundle: all that the main library links or opens, and nothing else."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packager.binary import Library, Need, is_library_name, read_library
from packager.cuda import cuda_names
from packager.errors import PackagerError
from packager.linker import Graph, base_name, fits, link
from packager.pool import Pool
from packager.recipe import Recipe, Source
from packager.sources.package import Package
from packager.systems import load_system, matches
from packager.target import numbers

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Collection:
    recipe: Recipe
    main: Library
    graph: Graph
    added: tuple[str, ...]  # what the main library must be linked to
    runtime: tuple[str, ...]
    packages: Mapping[Library, Package]
    facts: Mapping[str, str]


def runtime_names(
    recipe: Recipe, graph: Graph, facts: Mapping[str, str], present: Callable[[str], object]
) -> tuple[str, ...]:
    """The libraries that this build opens by name."""
    needed = {base_name(edge.need.name) for edge in graph.edges}
    declared = [
        entry.name
        for entry in recipe.runtime
        if not (entry.if_needs or entry.if_fact)
        or entry.if_fact in facts
        or any(matches(name, entry.if_needs) for name in needed)
        or (f"no_{entry.if_fact}" not in facts and present(entry.name))
    ]
    return (*declared, *cuda_names(recipe, for_pip="pip_cuda" in facts))


def _refuse_package(pool: Pool, main: Library | None) -> PackagerError:
    package, platform = pool.package, pool.recipe.target
    names = [name for name in package.names if is_library_name(name)]
    sample = main or (read_library(package.file(names[0]), platform.arch) if names else None)
    if main and not main.os:
        return PackagerError(f"{package.place}: {main.name} {main.defects[0].reason}. Get the package again.")
    if sample and sample.os and (main or sample.os != platform.os):
        return PackagerError(
            f"{package.place} is a package for {sample.os} on {sample.arch} (see {sample.name}), "
            f"not for {platform}. Use the right package, or another --platform."
        )
    return PackagerError(
        f"{package.place} has no main library: none of {', '.join(pool.recipe.main)}. Name a finished build or package."
    )


def _check_flavor(recipe: Recipe, package: Package, facts: Mapping[str, str]) -> None:
    if "gpu" in facts and recipe.cuda is None:
        kind = f"a CUDA {facts['cuda']} build" if "cuda" in facts else "a GPU build"
    elif "no_gpu" in facts and recipe.cuda:
        kind = "a CPU build"
    elif recipe.cuda and numbers(facts.get("cuda", recipe.cuda)) != numbers(recipe.cuda):
        kind = f"for CUDA {facts['cuda']}"
    else:
        return
    raise PackagerError(
        f"{package.place} is {kind} by its own record, so it does not suit {recipe.platform}. "
        "Use a matching package, or another --platform."
    )


def _added_links(recipe: Recipe, main: Library, package: Package, facts: Mapping[str, str]) -> Iterable[str]:
    imported = {symbol.name for symbol in main.imports if not symbol.library}
    for entry in recipe.link:
        if entry.if_imports in imported:
            try:
                name = entry.name.format_map(facts)
            except (KeyError, ValueError, IndexError):
                raise PackagerError(
                    f"{main.name} needs {entry.name}, and {package.place} does not record which. "
                    "Pass the wheel itself, or a folder that holds its .dist-info."
                ) from None
            if name not in (base_name(need.name) for need in main.needs):
                yield name


def collect(
    recipe: Recipe, source: Source | str, scratch: Path, *, with_cuda: bool = False, cuda_from: Sequence[str] = ()
) -> Collection:
    """What no source has is left as a missing edge of the graph."""
    platform = recipe.target
    pool = Pool(recipe, source, cuda_from, scratch)
    found = pool.main()
    if found is None or not fits(found, platform):
        raise _refuse_package(pool, found)
    facts = pool.package.facts(recipe, pool.origins[found][1])
    _check_flavor(recipe, pool.package, facts)
    added = tuple(_added_links(recipe, found, pool.package, facts))
    main = replace(found, needs=(*found.needs, *map(Need, added)))
    pool.substitute(found, main)

    def on_host(name: str) -> bool:
        component = recipe.component(name)
        if component.supplied_by == "cuda" and recipe.cuda:
            return not with_cuda or (component.optional and pool.named(name) is None)
        return component.supplied_by == "driver"

    runtime = runtime_names(recipe, link(platform, pool, main, on_host=on_host), facts, pool.named)
    graph = link(platform, pool, main, runtime=runtime, on_host=on_host)
    packages = {library: pool.origins[library][0] for library in graph.libraries}
    for library, package in packages.items():
        if recipe.component(library.name).supplied_by == "cuda":
            if not with_cuda:
                raise PackagerError(f"{main.name} needs {library.name}, so it is a GPU build. Use a CUDA platform.")
            _check_flavor(recipe, package, package.facts(recipe, pool.origins[library][1]))
    log.info("Collected %d libraries for %s", len(packages), load_system(platform.os).title)
    return Collection(recipe, main, graph, added, runtime, packages, facts)
