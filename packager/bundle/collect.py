"""Chooses the files of a bundle: all that its root libraries link or open, and nothing else."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packager.binary import Dependency, Library, is_library_name, read_library
from packager.bundle.contents import Contents, is_for_another_os, named_contents
from packager.bundle.discovery import Discovery
from packager.bundle.origins import HASHED_NAME, EarlierBundle, Origin, earlier_bundle, origin_of
from packager.bundle.pool import Member, Pool
from packager.errors import PackagerError
from packager.files.names import PLACEHOLDER, filled_in, matches
from packager.formats import manifest
from packager.images.roots import JVM
from packager.linker import Graph, base_name, fits, link
from packager.linker.minimum_versions import too_new_versions
from packager.recipes.keys import Source
from packager.recipes.products import find_product
from packager.recipes.recipe import Recipe
from packager.recipes.runtime_libraries import runtime_names
from packager.sources.package import Package, useful_to
from packager.support.versions import numbers
from packager.systems.distributions import Distribution, clean_system
from packager.systems.kinds import BinaryFormat, Os
from packager.systems.operating_systems import operating_system
from packager.systems.platforms import Platform

LARGE_LIBRARY = 1_000_000


@dataclass(frozen=True)
class Collection:
    recipe: Recipe
    main: Library  # without the key `main`, the first of `libraries` or of `programs`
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
    contents: Contents
    discovery: Discovery
    pool: Pool
    data_origins: Mapping[str, Origin]

    @property
    def all_roots(self) -> tuple[Library, ...]:
        """Returns the libraries that Java loads."""
        roots = dict.fromkeys([*self.roots, *self.contents.libraries.values(), self.main])
        return (*(root for root in roots if root is not self.main), *([] if self.main.is_run else [self.main]))

    def opened(self) -> dict[str, Library]:
        """Returns the libraries that are opened by name."""
        edges = (edge for edge in self.graph.edges if edge.dependency.name in self.runtime)  # it may be linked too
        return {edge.dependency.name: edge.target for edge in edges if edge.target}

    def is_kept(self, library: Library) -> bool:
        """Tells whether a licence or an Authenticode signature forbids any change."""
        components = map(self.recipe.component, (library.name, base_name(library.soname)))
        return any(each.keep for each in components) or (library.format == BinaryFormat.PE and library.vendor_signed)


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


def _roots(pool: Pool, main: Library) -> Iterator[Library]:
    platform = pool.recipe.target
    for pattern in pool.recipe.roots:
        root = pool.root(pattern)
        if root and fits(root, platform):
            if root is not main:
                yield root
        elif not is_for_another_os(pattern, platform.os):
            raise PackagerError(
                f"has no {pattern} for {platform}", "Correct `roots`, or the package.", file=pool.package.place
            )


def _left_out(pool: Pool, graph: Graph) -> tuple[tuple[str, int], ...]:
    """Lists the large libraries that are not shipped. A file with a shipped file's name or size counts as a copy."""
    package, os = pool.package, pool.recipe.target.os
    if pool.recipe.shape.has_data:  # its source is a whole system, most of which nobody has asked for
        return ()
    shipped_names = {base_name(pool.members[library].name) for library in graph.libraries}
    shipped_sizes = {library.path.stat().st_size for library in graph.libraries}
    sizes = {base_name(member): package.files.stat(member).size for member in package.names if is_library_name(member)}
    left_out = [
        (name, size)
        for name, size in sizes.items()
        if size >= LARGE_LIBRARY and size not in shipped_sizes and name not in shipped_names
        if not is_for_another_os(name, os)
    ]
    return tuple(sorted(left_out, key=lambda pair: pair[1], reverse=True))


def _main_and_contents(pool: Pool) -> tuple[Library, Contents]:
    recipe = pool.recipe
    main = pool.main()
    if recipe.main and (main is None or not fits(main, recipe.target)):
        raise _refuse_package(pool, main)
    if manifest.FILE_LIST in map(base_name, pool.package.names):
        cause = "is a whole package that has been bundled already"
        raise PackagerError(cause, "Name the source that it was made from.", file=pool.package.place)
    contents = named_contents(pool)
    named = [*filter(None, [main]), *contents.libraries.values(), *contents.programs.values()]
    for library in (*named, *contents.plugins.values()):
        if not fits(library, recipe.target):
            raise _refuse_package(pool, library)
    return named[0], contents


def _system_without(names: Iterable[str], platform: Platform) -> Distribution:
    """Returns a clean system that lacks some of its libraries, so that the bundle brings its own."""
    system = clean_system(platform)
    return replace(system, lacks=(*system.lacks, *names))


def _own_cpp_runtime(pool: Pool, graph: Graph) -> list[str]:
    """Returns the system's C++ libraries that are too old. With `min_os`, one is supplied if the source has none."""
    recipe, platform = pool.recipe, pool.recipe.target
    return [
        name
        for name in (operating_system(platform.os).cpp_runtime if platform.os == Os.LINUX else ())
        if graph.distribution.provides(name) and (pool.has_file(name) or recipe.min_os)
        if too_new_versions(name, platform, graph, recipe.min_os) and pool.named(name)
    ]


def collect(
    recipe: Recipe,
    source: Source | str | None,
    scratch: Path,
    *,
    environment: Package | None = None,
    with_cuda: bool = False,
    cuda_from: Sequence[str] = (),
    headers: bool = False,
) -> Collection:
    """What no source has is left as a missing edge of the graph."""
    platform = recipe.target
    pool = Pool(recipe, source, environment, cuda_from, useful_to(recipe, headers=headers), scratch)
    main, contents = _main_and_contents(pool)
    package, member = pool.members[main]
    facts = package.facts(recipe, member)
    if earlier := earlier_bundle(package, member, platform):
        facts["version"] = earlier.manifest.version
        with_cuda = with_cuda or any(recipe.component(f.name).supplied_by == "cuda" for f in earlier.manifest.files)
    _check_flavor(recipe, package, facts)
    if added := tuple(_added_links(recipe, main, package, facts)):
        found, main = main, replace(main, dependencies=(*main.dependencies, *map(Dependency, added)))
        pool.substitute(found, main)
        contents.libraries = {name: main if each is found else each for name, each in contents.libraries.items()}
    roots = tuple(_roots(pool, main))
    loads = [*roots, *contents.libraries.values()]

    def on_host(name: str) -> bool:
        component = recipe.component(name)
        if component.supplied_by == "cuda" and recipe.cuda:
            return not with_cuda or (component.optional and pool.named(name) is None)
        return component.supplied_by == "driver"

    # A whole package must work beside a JDK that brings none of these, so it takes those that its source has.
    own = [
        name
        for name in (*operating_system(platform.os).loaded_by_jdks, *([JVM] if contents.programs else []))
        if recipe.shape.has_private_names and pool.has_file(name)
    ]
    system, declared = _system_without(own, platform), tuple[str, ...]()
    if recipe.runtime or recipe.cuda or earlier:
        linked = link(platform, pool, main, after=loads, on_host=on_host, distribution=system)
        declared = runtime_names(recipe, linked, facts, pool.named, earlier.manifest.runtime if earlier else None)
    discovery = Discovery(pool, contents, system, on_host)
    shipped = filter(None, (pool.named(name) for name in declared if not on_host(name) and not system.provides(name)))
    discovery.follow(main, [*loads, *contents.programs.values(), *contents.plugins.values(), *shipped])
    runtime = tuple(dict.fromkeys([*declared, *discovery.opened]))

    def linked_on(distribution: Distribution) -> Graph:
        plugins, programs = list(contents.plugins.values()), list(contents.programs.values())
        return link(
            platform,
            pool,
            main,
            after=loads,
            runtime=runtime,
            plugins=plugins,
            programs=programs,
            on_host=on_host,
            distribution=distribution,
        )

    graph = linked_on(system)
    if newer := _own_cpp_runtime(pool, graph):
        graph = linked_on(_system_without([*own, *newer], platform))
    sizes = [(library.name, library.path.stat().st_size) for library in graph.libraries]
    sizes += [(place, each.package.files.stat(each.name).size) for place, each in contents.data.items()]
    manifest.check_limits(sizes, recipe.shape)
    _check_cuda_libraries(pool, main, graph, with_cuda=with_cuda)

    def origin(name: str, of: Member) -> Origin:
        return origin_of(name, of, pool.members[main], pool, earlier)

    return Collection(
        recipe=recipe,
        main=main,
        roots=roots,
        graph=graph,
        added=added,
        runtime=runtime,
        origins={each: origin(each.name, pool.members[each]) for each in graph.libraries},
        facts=facts,
        earlier=earlier,
        package=package,
        main_member=member,
        left_out=_left_out(pool, graph),
        contents=contents,
        discovery=discovery,
        pool=pool,
        data_origins={place: origin(base_name(place), each) for place, each in contents.data.items()},
    )
