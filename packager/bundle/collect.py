"""Chooses the files of a bundle: all that its root libraries link or open, and nothing else."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packager.binary import Dependency, Library, is_library_name, read_library
from packager.bundle.origins import HASHED_NAME, EarlierBundle, Origin, earlier_bundle, origin_of
from packager.bundle.pool import Pool
from packager.errors import PackagerError
from packager.files.names import PLACEHOLDER, filled_in, matches
from packager.formats import manifest
from packager.linker import Graph, base_name, fits, link
from packager.recipes.keys import Source
from packager.recipes.products import find_product
from packager.recipes.recipe import Recipe
from packager.recipes.runtime_libraries import runtime_names
from packager.sources.package import Package, useful_to
from packager.support.versions import numbers
from packager.systems.kinds import Os
from packager.systems.operating_systems import operating_system

LARGE_LIBRARY = 1_000_000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Collection:
    recipe: Recipe
    main: Library
    roots: tuple[Library, ...]  # the others that are loaded for their own sake
    graph: Graph
    added: tuple[str, ...]  # what the main library must be linked to
    runtime: tuple[str, ...]
    origins: Mapping[Library, Origin]
    facts: Mapping[str, str]
    earlier: EarlierBundle | None  # set if the source is itself a bundle
    package: Package  # the one that holds the main library
    main_member: str
    left_out: tuple[tuple[str, int], ...]  # its large libraries that are not shipped, with their sizes

    @property
    def all_roots(self) -> tuple[Library, ...]:
        return (*self.roots, self.main)


def someone_elses_jar(place: str) -> PackagerError:
    return PackagerError(
        "is a jar with no main library of the built-in product",
        "To leave out other platforms, run `packager slim`; to load it where nothing can be extracted, `packager "
        "extract`. To bundle its library, write a product file (docs/guides/jni-library.md), and give --recipe.",
        file=place,
    )


def _refuse_package(pool: Pool, main: Library | None) -> PackagerError:
    package, platform = pool.package, pool.recipe.target
    if main and not main.format:
        return PackagerError(f"{package.place}: {main.name} {main.defects[0].reason}", "Get the package again.")
    names = [name for name in package.names if is_library_name(name)]
    sample = main or (read_library(package.file(names[0]), platform.arch) if names else None)
    if sample and sample.format and (main or sample.os != platform.os):
        return PackagerError(
            f"is a package for {sample.built_for} (see {sample.name}), not for {platform}",
            "Use the right package, or another --platform.",
            file=package.place,
        )
    if package.place.lower().endswith((".jar", ".war")) and find_product(pool.recipe.product.name):
        return someone_elses_jar(package.place)
    return PackagerError(
        f"has no main library: none of {', '.join(pool.recipe.main)}",
        "Name a finished build or package.",
        file=package.place,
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
        f"is {kind} by its own record, so it does not suit {recipe.platform}",
        "Use a matching package, or another --platform.",
        file=package.place,
    )


def _added_links(recipe: Recipe, main: Library, package: Package, facts: Mapping[str, str]) -> Iterator[str]:
    imported = {symbol.name for symbol in main.imports if not symbol.library}
    for entry in recipe.link:
        any_version = PLACEHOLDER.sub("*", entry.name)
        is_linked = any(matches(base_name(dependency.name), [any_version]) for dependency in main.dependencies)
        if is_linked or entry.if_imports not in imported:
            continue
        if not facts.keys() >= set(PLACEHOLDER.findall(entry.name)):
            raise PackagerError(
                f"needs {entry.name}, and {package.place} does not record which",
                "Pass the wheel itself, or a folder that holds its .dist-info.",
                file=main.name,
            )
        yield filled_in(entry.name, facts)


def _check_cuda_libraries(pool: Pool, main: Library, graph: Graph, *, with_cuda: bool) -> None:
    for name in filter(HASHED_NAME.search, graph.host_requirements):
        raise PackagerError(
            f"needs {name}, a name that only its own package has", "Bundle it --with-cuda.", file=main.name
        )
    for library in graph.libraries:
        if pool.recipe.component(library.name).supplied_by == "cuda":
            if not with_cuda:
                raise PackagerError(
                    f"needs {library.name}, so it is a GPU build", "Use a CUDA platform.", file=main.name
                )
            package, member = pool.members[library]
            _check_flavor(pool.recipe, package, package.facts(pool.recipe, member))


def _is_for_another_os(name: str, os: Os) -> bool:
    suffixes = [Path(operating_system(other).library_name).suffix for other in Os if other != os]
    return matches(name, [pattern for suffix in suffixes for pattern in (f"*{suffix}", f"*{suffix}.[0-9]*")])


def _roots(pool: Pool, main: Library) -> Iterator[Library]:
    platform = pool.recipe.target
    for pattern in pool.recipe.roots:
        root = pool.root(pattern)
        if root and fits(root, platform):
            if root is not main:
                yield root
        elif not _is_for_another_os(pattern, platform.os):
            raise PackagerError(
                f"has no {pattern} for {platform}", "Correct `roots`, or the package.", file=pool.package.place
            )


def _left_out(pool: Pool, graph: Graph) -> tuple[tuple[str, int], ...]:
    """Lists the large libraries that are not shipped. A file with a shipped file's name or size counts as a copy."""
    package, os = pool.package, pool.recipe.target.os
    shipped_names = {base_name(pool.members[library].name) for library in graph.libraries}
    shipped_sizes = {library.path.stat().st_size for library in graph.libraries}
    sizes = {base_name(member): package.files.stat(member).size for member in package.names if is_library_name(member)}
    left_out = [
        (name, size)
        for name, size in sizes.items()
        if size >= LARGE_LIBRARY and size not in shipped_sizes and name not in shipped_names
        if not _is_for_another_os(name, os)
    ]
    return tuple(sorted(left_out, key=lambda pair: pair[1], reverse=True))


def collect(
    recipe: Recipe,
    source: Source | str,
    scratch: Path,
    *,
    with_cuda: bool = False,
    cuda_from: Sequence[str] = (),
    headers: bool = False,
) -> Collection:
    """What no source has is left as a missing edge of the graph."""
    platform = recipe.target
    pool = Pool(recipe, source, cuda_from, useful_to(recipe, headers=headers), scratch)
    found = pool.main()
    if found is None or not fits(found, platform):
        raise _refuse_package(pool, found)
    package, member = pool.members[found]
    facts = package.facts(recipe, member)
    if earlier := earlier_bundle(package, member, platform):
        facts["version"] = earlier.manifest.version
        with_cuda = with_cuda or any(recipe.component(f.name).supplied_by == "cuda" for f in earlier.manifest.files)
    _check_flavor(recipe, package, facts)
    added = tuple(_added_links(recipe, found, package, facts))
    main = replace(found, dependencies=(*found.dependencies, *map(Dependency, added)))
    pool.substitute(found, main)
    roots = tuple(_roots(pool, main))

    def on_host(name: str) -> bool:
        component = recipe.component(name)
        if component.supplied_by == "cuda" and recipe.cuda:
            return not with_cuda or (component.optional and pool.named(name) is None)
        return component.supplied_by == "driver"

    linked = link(platform, pool, main, after=roots, on_host=on_host)
    runtime = runtime_names(recipe, linked, facts, pool.named, earlier.manifest.runtime if earlier else None)
    graph = link(platform, pool, main, after=roots, runtime=runtime, on_host=on_host)
    manifest.check_limits([(library.name, library.path.stat().st_size) for library in graph.libraries])
    _check_cuda_libraries(pool, main, graph, with_cuda=with_cuda)
    log.info("Collected %d libraries for %s", len(graph.libraries), operating_system(platform.os).title)
    return Collection(
        recipe=recipe,
        main=main,
        roots=roots,
        graph=graph,
        added=added,
        runtime=runtime,
        origins={each: origin_of(each, main, pool, earlier) for each in graph.libraries},
        facts=facts,
        earlier=earlier,
        package=package,
        main_member=member,
        left_out=_left_out(pool, graph),
    )
