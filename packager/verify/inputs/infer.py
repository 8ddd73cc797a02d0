"""Works out the entry library and the platform of a folder that has no manifest."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from packager.binary import Library, is_library_name, read_library
from packager.config.clients import Client, djl
from packager.config.platforms import Platform, is_host
from packager.config.recipe import Recipe, builtin_recipe, known_platforms
from packager.config.systems import OSES, load_system, matches
from packager.errors import UsageError
from packager.linker import base_name, fits
from packager.verify.inputs.targets import Subject
from packager.verify.results import some

_recipe = cache(builtin_recipe)


def _is_main(path: Path, pattern: str) -> bool:
    return matches(path.as_posix(), [f"*/{pattern}"])


def recipe_for(entry: Path, platform: Platform) -> Recipe | None:
    """The built-in recipe that knows this library, and with it what the library opens at run time."""
    name = str(platform) if str(platform) in known_platforms() else f"{platform.os}-cpu"
    recipe = _recipe(name)
    return recipe if any(_is_main(entry, base_name(pattern)) for pattern in recipe.main) else None


def platform_of(library: Library) -> Platform:
    """What the file is built for. For a file of no supported platform, the nearest one."""
    by_name = next((os for os in OSES if matches(library.name, [load_system(os).library_name.format("*")])), "linux")
    return Platform(library.os if library.os in OSES else by_name, "aarch64" if library.arch == "aarch64" else "x86_64")


def _reach(library: Library, by_name: dict[str, Library]) -> set[Library]:
    reached, pending = {library}, [library]
    while pending:
        for need in pending.pop().needs:
            target = by_name.get(base_name(need.name).lower())
            if target and target not in reached:
                reached.add(target)
                pending.append(target)
    return reached


def _root(libraries: list[Library], subject: Subject, suits: Callable[[Library], bool]) -> Library:
    """The library that reaches the most others."""
    libraries = list({library.path.resolve(): library for library in libraries}.values())
    by_name = {name.lower(): lib for lib in libraries for name in (base_name(lib.own_name), lib.name)}
    sizes = {library: len(_reach(library, by_name)) for library in libraries}
    most = max(sizes.values())
    best = [library for library in libraries if sizes[library] == most]
    best = list(filter(suits, best)) or best  # a jar may hold one library, built for every platform
    if len(best) > 1:
        names = some([library.path.relative_to(subject.folder).as_posix() for library in best], 8)
        raise UsageError(f"{subject.label} has several possible entries: {names}. Name one with --entry.")
    return best[0]


def wanted_names(subject: Subject, entry: str | None, client: Client | None, platform: Platform | None) -> list[str]:
    """The names that the entry must have, if anyone has said."""
    if entry:
        return [entry.replace("\\", "/")]
    if subject.manifest and not client:
        return [subject.manifest.main]
    clients = [client] if client else djl().clients if subject.for_djl else []
    oses = [platform.os] if platform else OSES
    return sorted({each.main_name(os) for each in clients for os in oses}, reverse=True)


def find_entry(subject: Subject, paths: list[Path], names: Sequence[str], platform: Platform | None) -> Library | None:
    arch = platform.arch if platform else "aarch64" if is_host(Platform("osx", "aarch64")) else "x86_64"
    if subject.entry:
        return read_library(subject.entry, arch)

    def suits(library: Library) -> bool:
        own = platform_of(library)
        return fits(library, platform) if platform else fits(library, own) and is_host(own)

    known = (pattern for os in OSES for pattern in _recipe(f"{os}-cpu").main)
    for pattern in names or known:
        named = (path for path in paths if _is_main(path, pattern) or (names and path == Path(pattern).resolve()))
        if found := [read_library(path, arch) for path in named]:
            return max(found, key=suits)
    libraries = [] if names else [read_library(path, arch) for path in paths if is_library_name(path.name)]
    libraries = [library for library in libraries if platform and library.os == platform.os] or libraries
    return _root(libraries, subject, suits) if libraries else None
