"""Turns `--system`, `--platform` and `--all-platforms` into deployments."""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from packager.errors import UsageError
from packager.files import disk
from packager.images import registry
from packager.inputs.kinds import InputOptions
from packager.recipes.verify_table import SystemEntry
from packager.systems.conditions import Conditions
from packager.systems.cpus import COMMON_CPUS, CPUS, cpu_called
from packager.systems.deployment import Deployment, clean
from packager.systems.distributions import Distribution, distribution_names, find_distribution
from packager.systems.kinds import Libc, Os
from packager.systems.platforms import Platform, host_platform


def _name_and_cpu(text: str) -> tuple[str, str | None]:
    name, at, cpu = text.rpartition("@")
    if not at or disk.user_path(text).exists() or cpu.startswith("sha256:"):
        return text, None
    if known := cpu_called(cpu):
        return name, known.name
    raise UsageError(f"--system {text} names an unknown CPU", f"After @ comes one of: {', '.join(CPUS)}.")


def _distribution(name: str, arch: str | None, conditions: Conditions, scratch: Path) -> Distribution:
    if distribution := find_distribution(name):
        return distribution
    path = registry.pull(name, arch, scratch / "pulled") if name.startswith(registry.SCHEME) else disk.user_path(name)
    if not path.is_dir() and not path.is_file():
        known = ", ".join(distribution_names())
        raise UsageError(f"--system {name} is not a root folder, an image archive, or one of: {known}.")
    from packager.images.reading import read_system

    return read_system(path, name, arch, scratch, conditions)


def as_asked(deployment: Deployment, options: InputOptions, entry: SystemEntry | None = None) -> Deployment:
    """Applies --installed and the conditions, and what the configuration says about this system."""
    system, installed = deployment.distribution, (*options.installed, *(entry.installed if entry else ()))
    conditions = options.conditions_for(entry)
    return deployment._replace(
        distribution=system.with_packages(installed) if installed else system,
        conditions=conditions if system.os == Os.LINUX else conditions.without_the_container(),
    )


def _on(system: Distribution, cpu: str | None, options: InputOptions) -> Iterator[Deployment]:
    if options.platform:
        platforms = [options.platform]
    elif only := cpu or system.arch:
        platforms = [Platform(system.os, only)]
    elif options.all_platforms or system.os == Os.MACOS:  # Macs of both kinds are common
        platforms = [Platform(system.os, arch) for arch in COMMON_CPUS]
    else:
        platform = Platform(system.os, host_platform().arch, libc=system.libc)
        yield Deployment(platform, system.for_cpu(platform.cpu), is_cpu_open=True)
        return
    for platform in platforms:
        if not system.suits(platform) or cpu not in (None, platform.arch):
            name = f"{system.name}@{cpu}" if cpu else system.name
            cpus = ", ".join(each.name for each in CPUS.values() if system.runs_on(each))
            raise UsageError(f"--system {name} cannot run {platform}", f"That system exists for: {cpus}.")
        yield Deployment(platform._replace(libc=system.libc), system.for_cpu(platform.cpu))


def _clean_for_the_rest(named: Sequence[Deployment]) -> Iterator[Deployment]:
    taken = {(each.platform.os, each.platform.arch) for each in named}
    for os, arch in product(Os, COMMON_CPUS):
        if (os, arch) not in taken:
            yield from (clean(Platform(os, arch, libc=libc)) for libc in (Libc if os == Os.LINUX else [Libc.GLIBC]))


def deployments_for(systems: Sequence[SystemEntry], options: InputOptions, scratch: Path) -> list[Deployment]:
    """Returns the deployments to check. An image's files last as long as `scratch`."""
    by_place: dict[tuple[str | None, Platform], Deployment] = {}
    for number, ((name, cpu), entry) in enumerate({_name_and_cpu(each.name): each for each in systems}.items()):
        arch = cpu or (options.platform.arch if options.platform else None)
        system = _distribution(name, arch, options.conditions_for(entry), scratch / f"system-{number}")
        for each in _on(system, cpu, options):
            place = each.distribution.name, each.platform
            if not (each.is_cpu_open and place in by_place):
                by_place[place] = as_asked(each, options, entry)
    named = list(by_place.values())
    if options.all_platforms:
        return [*named, *(as_asked(each, options) for each in _clean_for_the_rest(named))]
    return named or [as_asked(clean(options.platform or host_platform()), options)]
