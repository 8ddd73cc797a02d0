"""The system that libraries will run on: a clean one, or one that `platforms/systems/distributions.toml` names."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

import msgspec

from packager.files.names import matches
from packager.files.resources import Table, load_data
from packager.systems.cpus import Cpu
from packager.systems.kinds import Libc, Os
from packager.systems.operating_systems import Symbols, gcompat_symbols, linux_symbols, musl_symbols, operating_system
from packager.systems.platforms import Platform

USUAL_PAGE_SIZE = 4096


class OnCpu(Table, frozen=True, kw_only=True):
    versions: dict[str, str] = {}
    markers: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Distribution:
    """The keys are explained in the data file."""

    title: str
    name: str | None = None  # None for the clean system
    os: Os = Os.LINUX
    arch: str | None = None  # set if it is for one CPU only
    libc: Libc = Libc.GLIBC
    versions: dict[str, str] = field(default_factory=dict)
    markers: tuple[str, ...] = ()
    on_cpus: dict[str, OnCpu] = field(default_factory=dict)
    lacks: tuple[str, ...] = ()
    has: tuple[str, ...] = ()
    fonts: bool | None = None
    lacks_symbols: tuple[str, ...] = ()
    installer: str = ""
    renamed_packages: str = ""
    arm_page_size: int = USUAL_PAGE_SIZE
    preloaded: tuple[str, ...] = ()  # the libraries that every process has in scope

    def runs_on(self, cpu: Cpu) -> bool:
        return self.arch == cpu.name if self.arch else cpu.runs(self.os, self.name)

    def for_cpu(self, cpu: Cpu) -> Self:
        own, listed = self.on_cpus.get(cpu.name, OnCpu()), _data().systems.get(self.name or "")
        system = (
            replace(self, versions=listed.versions | own.versions, markers=own.markers)
            if listed and self.on_cpus
            else self
        )
        return replace(system, lacks=(*self.lacks, *cpu.lacks)) if cpu.lacks and not self.arch else system

    @property
    def _package_family(self) -> str:
        installer = _data().installers.get(self.installer)
        return installer.packages if installer else ""

    def _package_with(self, packages: dict[str, str]) -> str:
        """Returns its name for one row of [packages]. The name is empty if it has no such package."""
        usual = packages.get(self._package_family, "")
        return _data().renamed.get(self.renamed_packages, {}).get(usual, usual)

    def suits(self, platform: Platform) -> bool:
        """musl loads many builds for glibc, and glibc none for musl."""
        return self.os == platform.os and self.runs_on(platform.cpu) and platform.libc in (self.libc, Libc.GLIBC)

    def page_size(self, platform: Platform) -> int:
        return self.arm_page_size if platform.cpu.has_large_pages else USUAL_PAGE_SIZE

    def provides(self, name: str) -> bool:
        """Tells whether it has a library, and that one's symbols are known."""
        system = operating_system(self.os)
        if self.libc == Libc.MUSL:
            is_known = name in system.libraries or matches(name, (*system.gcompat_names, *system.gcompat_stubs))
            return is_musl(name) or name in system.musl_others or (is_known and self.has_added(name))
        return system.provides(name) and (name not in self.lacks or self.has_added(name))

    def has_added(self, name: str) -> bool:
        """Tells whether an image's maker or --installed has added a library."""
        return matches(name, self.has)

    def with_packages(self, names: Collection[str]) -> Self:
        """Returns the system with these packages installed. Those of other package managers are ignored."""
        data, family = _data(), self._package_family
        names = {*names, *(other for name in names for other in data.brings.get(name, ()))}
        added = (
            library
            for library, packages in data.packages.items()
            if (own := self._package_with(packages)) and not names.isdisjoint((own, packages[family]))
        )
        has_fonts = family in data.font_packages and names >= set(data.font_packages[family])
        return replace(self, has=(*self.has, *added), fonts=has_fonts or self.fonts)

    def has_library_at(self, _path: str, _asking: Path) -> bool:
        """Tells whether a search path of the file `asking` leads to one of its libraries.

        The path may start with $ORIGIN.
        """
        return False

    def uncached_path(self, _name: str) -> str | None:
        """Returns where it has a library that its dynamic linker will find only after `ldconfig`."""
        return None

    def brought_by(self, name: str) -> tuple[str, ...]:
        """Returns the other system libraries that one of them brings into scope."""
        return operating_system(self.os).libraries.get(name, ())

    def symbols_of(self, name: str, arch: str) -> Symbols:
        linux = operating_system(Os.LINUX)
        if self.libc == Libc.MUSL and is_musl(name):
            return _musl_without(self.lacks_symbols)
        if self.libc == Libc.MUSL and matches(name, (*linux.gcompat_names, *linux.gcompat_stubs)):
            return gcompat_symbols() if name in linux.gcompat_names else {}
        return linux_symbols(arch).get(name, {})

    def install_command(self, library: str) -> str | None:
        data = _data()
        for pattern, packages in data.packages.items():
            if matches(library, [pattern]) and (package := self._package_with(packages)):
                return f"{data.installers[self.installer].command} {package}"
        return None

    def install_command_for(self, is_wanted: Callable[[str], bool]) -> str | None:
        """Does the same for the first library of any package that is wanted."""
        wanted = (name.rstrip("*") for name in _data().packages if is_wanted(name.rstrip("*")))
        return next(filter(None, map(self.install_command, wanted)), None)

    def font_install_command(self) -> str | None:
        packages = _data().font_packages.get(self._package_family)
        return f"{_data().installers[self.installer].command} {' '.join(packages)}" if packages else None


class _Installer(Table, frozen=True):
    command: str
    packages: str


class _Data(Table, frozen=True):
    installers: dict[str, _Installer]
    renamed: dict[str, dict[str, str]]
    font_packages: dict[str, list[str]]
    brings: dict[str, list[str]]
    packages: dict[str, dict[str, str]]
    systems: dict[str, Distribution]


@cache
def _data() -> _Data:
    data = load_data("systems/distributions.toml", dict[str, dict[str, Any]])
    systems, measured = data["systems"], load_data("systems/measured.toml", dict[str, dict[str, Any]])
    for name, keys in systems.items():  # each stands after the one that it is like
        inherited = systems[keys.pop("like")] if "like" in keys else {}
        more = keys.pop("also_has", ())
        systems[name] = inherited | keys | measured.get(name, {})
        systems[name]["has"] = [*systems[name].get("has", ()), *more]
    return msgspec.convert(data, _Data)


@cache
def _musl_without(patterns: tuple[str, ...]) -> Symbols:
    return {name: versions for name, versions in musl_symbols().items() if not matches(name, patterns)}


def package_names() -> set[str]:
    """Returns all that --installed knows."""
    data = _data()
    with_libraries = (name for packages in data.packages.values() for name in packages.values())
    renamed = (name for names in data.renamed.values() for name in names.values() if name)
    return {*with_libraries, *renamed, *data.brings, *(name for names in data.font_packages.values() for name in names)}


def _installer_of(command: str) -> str:
    return next(each.command for each in _data().installers.values() if command.startswith(f"{each.command} "))


def packages_in(command: str) -> list[str]:
    """Takes apart a command that `install_command` gave."""
    return command.removeprefix(_installer_of(command)).split()


def joined_install_command(commands: Collection[str]) -> str:
    """Makes one command from several that `install_command` gave for one system."""
    packages = {package for command in commands for package in packages_in(command)}
    return " ".join([_installer_of(next(iter(commands))), *sorted(packages)])


def is_musl(library_name: str) -> bool:
    return matches(library_name, operating_system(Os.LINUX).musl_names)


@cache
def clean_system(platform: Platform) -> Distribution:
    system = operating_system(platform.os)
    if platform.libc == Libc.MUSL:
        return Distribution(title="a clean Linux with musl", libc=Libc.MUSL, installer="apk")
    clean = Distribution(title=f"a clean {system.title}", os=platform.os, installer=system.usual_installer)
    return clean.for_cpu(platform.cpu)


def distribution_names(os: Os | None = None) -> list[str]:
    return [name for name, distribution in _data().systems.items() if os in (None, distribution.os)]


def plain_name(name: str) -> str:
    """People write centos-7, CentOS 7, centos7 and centos:7."""
    return re.sub(r"[-_: ]", "", name.lower())


def find_distribution(text: str) -> Distribution | None:
    for name, distribution in _data().systems.items():
        if plain_name(name) == plain_name(text):
            return replace(distribution, name=name)
    return None


def lacked_somewhere(library: str, platform: Platform) -> bool:
    """Tells whether a named system that could run the platform does not have one of a clean system's libraries."""
    systems = (each for each in _data().systems.values() if each.os == platform.os and each.libc == platform.libc)
    return any(library in system.lacks for system in systems)
