"""Works out the entry library, the platform and the client of a folder, where nobody has said."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from packager.binary import Library, is_library_name
from packager.djl.cache import client_of_folder
from packager.errors import UsageError
from packager.files.names import matches
from packager.inputs.bundle import Bundle
from packager.linker import base_name, fits
from packager.linker.jni import jni_exports
from packager.recipes.clients import Client
from packager.recipes.products import builtin_recipe, find_product, known_platforms, product_ids
from packager.recipes.recipe import Recipe
from packager.support.text import some
from packager.systems.cpus import COMMON_CPUS, DEFAULT_CPU
from packager.systems.deployment import Deployment
from packager.systems.kinds import Os
from packager.systems.operating_systems import operating_system
from packager.systems.platforms import Platform, is_host, parse_platform
from packager.verify.options import Options

MOST_ENTRIES_NAMED = 8


def _ends_in(path: Path, pattern: str) -> bool:
    return matches(path.as_posix(), [f"*/{pattern}"])


def _builtin_recipes(platform: Platform) -> Iterator[Recipe]:
    """Yields each built-in product's recipe for a platform, or else its first for the CPU on that OS."""
    for product in product_ids():
        names = known_platforms(product)
        for_os = [name for name in names if name.startswith(platform.os) and name.endswith("-cpu")]
        if str(platform) in names or for_os:
            yield builtin_recipe(str(platform) if str(platform) in names else for_os[-1], product)


def recipe_for(entry: Path, platform: Platform) -> Recipe | None:
    """Returns the built-in recipe that knows this library, and with it what the library opens at run time."""
    for recipe in _builtin_recipes(platform):
        if any(_ends_in(entry, base_name(pattern)) for pattern in recipe.main):
            return recipe
    return None


def platform_of(library: Library) -> Platform:
    """Returns what the file is built for. For a file of no supported platform, the nearest one."""
    by_name = (os for os in Os if matches(library.name, [operating_system(os).library_name.format("*")]))
    os = library.os or next(by_name, Os.LINUX)
    return parse_platform(f"{os}-{library.arch}") or Platform(os)


def _reach(library: Library, by_name: dict[str, Library]) -> int:
    """Returns how many libraries it loads, itself included."""
    reached, pending = {library}, [library]
    while pending:
        for dependency in pending.pop().dependencies:
            target = by_name.get(base_name(dependency.name).lower())
            if target and target not in reached:
                reached.add(target)
                pending.append(target)
    return len(reached)


def _suits(library: Library, platform: Platform | None) -> bool:
    if platform:
        return fits(library, platform)
    return fits(library, platform_of(library)) and is_host(platform_of(library))


def _root(libraries: list[Library], bundle: Bundle, platform: Platform | None) -> Library:
    """Returns the library that reaches the most others."""
    libraries = list({library.path.resolve(): library for library in libraries}.values())
    by_name = {name.lower(): library for library in libraries for name in (base_name(library.soname), library.name)}
    # One that another needs reaches no more than that other does, so it need not be measured. Cycles aside.
    needed = {
        by_name.get(base_name(dependency.name).lower()) for library in libraries for dependency in library.dependencies
    }
    candidates = [library for library in libraries if library not in needed] or libraries
    reach = {library: _reach(library, by_name) for library in candidates}
    most = max(reach.values())
    best = [library for library in candidates if reach[library] == most]
    best = [library for library in best if _suits(library, platform)] or best  # it may be built for every platform
    if len(best) > 1 and not any(jni_exports(library).is_jni for library in best):  # those are all checked
        names = some([library.path.relative_to(bundle.folder).as_posix() for library in best], MOST_ENTRIES_NAMED)
        raise UsageError(f"has several possible entries: {names}", "Name one with --entry.", file=bundle.label)
    return next((library for library in best if jni_exports(library).is_jni), best[0])


def client_for(bundle: Bundle, options: Options) -> Client | None:
    name = bundle.product_name
    if bundle.whole_package:
        if options.clients:
            cause = f"is a whole package, and {next(iter(options.clients.values())).title} reads flat bundles only"
            raise UsageError(cause, "Leave --client out, and load it with its NativeLoader.", file=bundle.label)
        return None
    if name is not None and name in options.clients:
        return options.clients[name]
    is_another_builtin = name is not None and find_product(name) is not None
    if options.clients and not is_another_builtin:
        return next(iter(options.clients.values()))
    if bundle.in_cache and bundle.product:
        return client_of_folder(bundle.folder, bundle.product, bundle.version or "", has_manifest=bool(bundle.manifest))
    return None


def entry_names(bundle: Bundle, options: Options, platform: Platform | None) -> list[str]:
    """Returns the names that the entry must have, if anyone has said."""
    if options.entry:
        return [options.entry.replace("\\", "/")]
    if client := client_for(bundle, options):
        clients: Sequence[Client] = [client]
    elif bundle.manifest:
        return [bundle.manifest.main]
    else:
        clients = bundle.product.clients if bundle.product else []
    oses = [platform.os] if platform else list(Os)
    return sorted({each.main_name(os) for each in clients for os in oses}, reverse=True)


def find_entry(bundle: Bundle, options: Options, platform: Platform | None) -> Library | None:
    host_arch = next((arch for arch in COMMON_CPUS if is_host(Platform(Os.MACOS, arch))), DEFAULT_CPU)
    arch = platform.arch if platform else host_arch  # which slice of a fat file to read
    if bundle.entry:
        return bundle.library(bundle.entry, arch)
    if bundle.whole_package and not options.entry:
        main = bundle.folder / bundle.whole_package.main
        return bundle.library(main, arch) if main.is_file() else None
    paths, names = [path for path in bundle.paths if not options.ignores(path)], entry_names(bundle, options, platform)
    known = (pattern for os in Os for recipe in _builtin_recipes(Platform(os)) for pattern in recipe.main)
    for pattern in names or known:
        named = [path for path in paths if _ends_in(path, pattern) or (names and path == Path(pattern).resolve())]
        if found := [bundle.library(path, arch) for path in named]:
            return next((library for library in found if _suits(library, platform)), found[0])
    if names:
        return None
    libraries = [bundle.library(path, arch) for path in paths if is_library_name(path.name)]
    for_os = [library for library in libraries if platform and library.os == platform.os]
    return _root(for_os or libraries, bundle, platform) if libraries else None


def own_platform(bundle: Bundle, options: Options) -> Platform | None:
    """Returns a bundle's platform, or None if nothing shows it, not even an entry."""
    if platform := options.platform or bundle.platform:
        return platform
    entry = find_entry(bundle, options, None)
    return platform_of(entry) if entry else None


def deployment_taking(bundle: Bundle, options: Options, named: Deployment) -> Deployment | None:
    """Returns a named system with a bundle's CPU and flavor, if the bundle is for that system."""
    if not (options.platform or bundle.platform):  # loose files may be for several platforms, as a fat dylib is
        entry = find_entry(bundle, options, named.platform)
        if entry is None or fits(entry, named.platform):
            return named
    platform = own_platform(bundle, options) or named.platform
    # The generated loader and `fetch` ask for the system's own C library, and a client does not.
    product = find_product(bundle.manifest.name) if bundle.manifest else None
    is_taken_by_name = bundle.manifest and bundle.temporary and not (product and product.clients)
    if is_taken_by_name and not options.platform and platform.libc != named.platform.libc:
        return None
    return named.taking(platform)
