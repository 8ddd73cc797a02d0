"""Chooses the files of a bundle: all that the main library links or opens, and nothing else."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packager.binary import Library, Need, is_library_name, read_library
from packager.bundle.origins import EarlierBundle, Origin, earlier_bundle, origin_of
from packager.bundle.pool import Pool
from packager.config.recipe import Recipe, Source
from packager.config.systems import load_system, matches
from packager.config.versions import numbers
from packager.errors import PackagerError
from packager.formats import manifest
from packager.linker import Graph, base_name, fits, link
from packager.linker.runtime import runtime_names
from packager.sources.package import Package

FACT_IN_NAME = re.compile(r"\{(\w+)\}")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Collection:
    recipe: Recipe
    main: Library
    graph: Graph
    added: tuple[str, ...]  # what the main library must be linked to
    runtime: tuple[str, ...]
    origins: Mapping[Library, Origin]
    facts: Mapping[str, str]
    earlier: EarlierBundle | None  # set if the source is itself a bundle


def _refuse_package(pool: Pool, main: Library | None) -> PackagerError:
    package, platform = pool.package, pool.recipe.target
    if main and not main.os:
        return PackagerError(f"{package.place}: {main.name} {main.defects[0].reason}. Get the package again.")
    names = [name for name in package.names if is_library_name(name)]
    sample = main or (read_library(package.file(names[0]), platform.arch) if names else None)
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


def _added_links(recipe: Recipe, main: Library, package: Package, facts: Mapping[str, str]) -> Iterator[str]:
    imported = {symbol.name for symbol in main.imports if not symbol.library}
    for entry in recipe.link:
        any_version = FACT_IN_NAME.sub("*", entry.name)
        is_linked = any(matches(base_name(need.name), [any_version]) for need in main.needs)
        if is_linked or entry.if_imports not in imported:
            continue
        if not facts.keys() >= set(FACT_IN_NAME.findall(entry.name)):
            raise PackagerError(
                f"{main.name} needs {entry.name}, and {package.place} does not record which. "
                "Pass the wheel itself, or a folder that holds its .dist-info."
            )
        yield FACT_IN_NAME.sub(lambda fact: facts[fact[1]], entry.name)


def _check_cuda_libraries(pool: Pool, main: Library, graph: Graph, *, with_cuda: bool) -> None:
    for library in graph.libraries:
        if pool.recipe.component(library.name).supplied_by == "cuda":
            if not with_cuda:
                raise PackagerError(f"{main.name} needs {library.name}, so it is a GPU build. Use a CUDA platform.")
            package, member = pool.origins[library]
            _check_flavor(pool.recipe, package, package.facts(pool.recipe, member))


def collect(
    recipe: Recipe, source: Source | str, scratch: Path, *, with_cuda: bool = False, cuda_from: Sequence[str] = ()
) -> Collection:
    """What no source has is left as a missing edge of the graph."""
    platform = recipe.target
    pool = Pool(recipe, source, cuda_from, scratch)
    found = pool.main()
    if found is None or not fits(found, platform):
        raise _refuse_package(pool, found)
    _, member = pool.origins[found]
    facts = pool.package.facts(recipe, member)
    if earlier := earlier_bundle(pool.package, member, platform):
        facts["version"] = earlier.manifest.version
        with_cuda = with_cuda or any(recipe.component(f.name).supplied_by == "cuda" for f in earlier.manifest.files)
    _check_flavor(recipe, pool.package, facts)
    added = tuple(_added_links(recipe, found, pool.package, facts))
    main = replace(found, needs=(*found.needs, *map(Need, added)))
    pool.substitute(found, main)

    def on_host(name: str) -> bool:
        component = recipe.component(name)
        if component.supplied_by == "cuda" and recipe.cuda:
            return not with_cuda or (component.optional and pool.named(name) is None)
        return component.supplied_by == "driver"

    linked = link(platform, pool, main, on_host=on_host)
    runtime = runtime_names(recipe, linked, facts, pool.named, earlier.manifest.runtime if earlier else None)
    graph = link(platform, pool, main, runtime=runtime, on_host=on_host)
    manifest.check_limits([(library.name, library.path.stat().st_size) for library in graph.libraries])
    _check_cuda_libraries(pool, main, graph, with_cuda=with_cuda)
    origins = {library: origin_of(library, pool.origins[library][0], recipe, earlier) for library in graph.libraries}
    log.info("Collected %d libraries for %s", len(origins), load_system(platform.os).title)
    return Collection(recipe, main, graph, added, runtime, origins, facts, earlier)
