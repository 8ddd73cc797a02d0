"""The systems that the cross compiler compiles for. `platforms/systems/cross-targets.toml` explains the keys."""

from functools import cache

from packager.errors import UsageError
from packager.files.resources import Table, load_data
from packager.systems.cpus import COMMON_CPUS
from packager.systems.platforms import Platform


class CrossTarget(Table, frozen=True, kw_only=True):
    triple: str
    min_os: str | None = None
    cmake_name: str
    cmake_cpus: dict[str, str] = {}
    header_folders: tuple[str, ...]
    header_options: tuple[str, ...]
    link_options: tuple[str, ...] = ()
    idle_options: tuple[str, ...] = ()
    runtimes: tuple[str, ...]


class RuntimeLicense(Table, frozen=True, kw_only=True):
    title: str
    file: str


class Reason(Table, frozen=True, kw_only=True):
    pattern: str
    reason: str
    needs_packages: bool = False


class CrossFacts(Table, frozen=True, kw_only=True):
    targets: dict[str, CrossTarget]
    licenses: dict[str, RuntimeLicense]
    reasons: tuple[Reason, ...]


@cache
def cross_facts() -> CrossFacts:
    return load_data("systems/cross-targets.toml", CrossFacts)


def cross_target(platform: Platform) -> CrossTarget:
    if platform.arch not in COMMON_CPUS:
        fix = "Build it with a compiler of your own, and name the result under `path`."
        raise UsageError(f"The cross compiler serves {' and '.join(COMMON_CPUS)} only, and not {platform}", fix)
    return cross_facts().targets[platform.os_and_libc]
